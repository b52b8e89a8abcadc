"""A file or a table in memory, with the options that say how to open it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from cdcat._util.decoding import decoded
from cdcat._util.disk import as_path, is_path, naming, read_bytes
from cdcat._util.options import shown
from cdcat.errors import DataError
from cdcat.files._frames import FrameTable, as_frame
from cdcat.files._notes import Notes
from cdcat.files._table import FileTable, HeaderTest, Table
from cdcat.files._text import Text, long_cells
from cdcat.files._workbook import sheet_rows

ZIP_SIGNATURE = b"PK\x03\x04"


@dataclass
class Source:
    given: Any
    sheet: str | None = None
    encoding: str | None = None
    notes: Notes = field(default_factory=Notes)

    def __post_init__(self) -> None:
        optional_text(self.sheet, "sheet")
        optional_text(self.encoding, "encoding")

    @contextmanager
    def table(self, kind: str, is_header: HeaderTest) -> Iterator[Table]:
        """Open the table. Any error about it, until the block ends, names the file."""
        path = as_path(self.given) if is_path(self.given) else None
        with nullcontext() if path is None else naming(self.given), long_cells():
            if path is None:
                self._refuse_sheet()
                yield FrameTable(as_frame(self.given, kind))
            else:
                yield FileTable(self._content(read_bytes(path), kind), is_header, self.notes)

    def _content(self, data: bytes, kind: str) -> Text | list[list[str]]:
        if data.startswith(ZIP_SIGNATURE):
            return sheet_rows(data, self.sheet, kind)
        self._refuse_sheet()
        return Text(decoded(data, self.encoding).encode("utf-8", "backslashreplace"))

    def _refuse_sheet(self) -> None:
        if self.sheet is not None:
            raise DataError("sheet= is for .xlsx workbooks, and this is not one")


def optional_text(value: object, name: str) -> str | None:
    if value is not None and not isinstance(value, str):
        raise DataError(f"{name} must be a name, not {shown(value)}")
    return value
