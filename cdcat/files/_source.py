"""A file or a table in memory, with the options that say how to open it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

from cdcat._util.decoding import in_utf8
from cdcat._util.disk import as_path, is_path, naming, read_bytes
from cdcat._util.options import shown, some
from cdcat.errors import DataError
from cdcat.files._frames import FrameTable, as_frame
from cdcat.files._notes import Notes
from cdcat.files._table import FileTable, HeaderTest, Table
from cdcat.files._text import Text, long_cells
from cdcat.files._workbook import KINDS, sheet_rows

ZIP_SIGNATURE = b"PK\x03\x04"
FIRST = ""  # stands for the first workbook of a call, whatever its kind

Sheet = str | Mapping[str, str] | None


class Source:
    def __init__(self, given: Any, sheet: Sheet = None, encoding: str | None = None) -> None:
        self.given, self.notes = given, Notes()
        self._encoding = optional_text(encoding, "encoding")
        self._sheet_option = "sheet="  # how a message asks for this file's sheet
        by_kind = sheet if isinstance(sheet, Mapping) else {FIRST: sheet}
        self._sheets = {kind: optional_text(name, "sheet") for kind, name in by_kind.items()}
        if unknown := [kind for kind in self._sheets if kind not in (FIRST, *KINDS)]:
            raise DataError(f"sheet has the key {shown(unknown[0])}; its keys are {some(KINDS)}")

    def beside(self, given: Any) -> Source:
        """Return a further file of the same call, which shares its options and its notes."""
        other = Source(given, None, self._encoding)
        other.notes, other._sheet_option = self.notes, "sheet={{'{kind}': ...}}"
        other._sheets = {kind: name for kind, name in self._sheets.items() if kind != FIRST}
        if _is_workbook(given) and not _is_workbook(self.given):
            other._sheets[FIRST] = self._sheets.pop(FIRST, None)
        return other

    @contextmanager
    def table(self, kind: str, is_header: HeaderTest) -> Iterator[Table]:
        """Open the table. Any error about it, until the block ends, names the file."""
        path = as_path(self.given) if is_path(self.given) else None
        with nullcontext() if path is None else naming(self.given), long_cells():
            if path is None:
                self._refuse_sheet(kind)
                yield FrameTable(as_frame(self.given, kind))
            else:
                yield FileTable(self._content(read_bytes(path), kind), is_header, self.notes)

    def _content(self, data: bytes, kind: str) -> Text | list[list[str]]:
        if data.startswith(ZIP_SIGNATURE):
            option = self._sheet_option.format(kind=kind)
            return sheet_rows(data, self._sheet(kind), kind, option, self.notes)
        self._refuse_sheet(kind)
        return Text(in_utf8(data, self._encoding))

    def _sheet(self, kind: str) -> str | None:
        return self._sheets.get(kind, self._sheets.get(FIRST))

    def _refuse_sheet(self, kind: str) -> None:
        if self._sheet(kind) is not None:
            raise DataError("only an .xlsx workbook takes sheet=, and this is not one")


def _is_workbook(given: Any) -> bool:
    return is_path(given) and str(given).lower().endswith((".xlsx", ".xlsm"))


def optional_text(value: object, name: str) -> str | None:
    if value is not None and not isinstance(value, str):
        raise DataError(f"{name} must be a name, not {shown(value)}")
    return value
