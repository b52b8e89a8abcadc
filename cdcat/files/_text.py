"""Delimited text as rows of cells."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Literal

from cdcat._util.disk import MAX_FILE_BYTES
from cdcat.errors import DataError

SAMPLE_ROWS = 60

Row = tuple[int, list[str]]  # the row's number, as a spreadsheet would show it, and its cells
Quoting = Literal[0, 3]  # csv.QUOTE_MINIMAL or csv.QUOTE_NONE


class Text:
    """The content of a CSV or TSV file, in UTF-8. Each pass over it parses it anew."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.quoting: Quoting = csv.QUOTE_MINIMAL
        # Most programs that write tabs quote nothing, so a cell may begin with a quotation.
        if b"\t" in data and re.search(rb'(?m)(?:^|\t)"[^"\t\n]*"[^"\t\r\n]', data):
            try:
                deque(self._split("\t"), maxlen=0)
            except DataError:
                self.quoting = csv.QUOTE_NONE
        self.delimiter = self._delimiter()
        if self.delimiter != "\t":
            self.quoting = csv.QUOTE_MINIMAL

    def rows(self) -> Iterator[Row]:
        return self._split(self.delimiter)

    def _split(self, delimiter: str) -> Iterator[Row]:
        lines = io.TextIOWrapper(io.BytesIO(self.data), "utf-8", newline="")
        return parsed(lines, delimiter, self.quoting if delimiter == "\t" else csv.QUOTE_MINIMAL)

    def _delimiter(self) -> str:
        """Return the delimiter that splits the most rows alike. A comma may be a decimal mark."""
        scores = {delimiter: self._agreement(delimiter) for delimiter in "\t;,|"}
        best = max(scores, key=scores.__getitem__)
        if self._agreement(" ") > max(2 * scores[best], 1):
            return " "
        return best if scores[best] else ","

    def _agreement(self, delimiter: str) -> int:
        if delimiter.encode() not in self.data[: 2**20]:
            return 0
        widths: list[int] = []
        with suppress(DataError):
            rows = (cells for _, cells in self._split(delimiter) if cells and not is_remark(cells))
            widths.extend(map(len, islice(rows, SAMPLE_ROWS)))
        if len(widths) == 2 and widths[1] == widths[0] + 1 > 2:
            return 2  # R's write.table gives the row names no heading
        return max((count for width, count in Counter(widths).items() if width > 1), default=0)


def parsed(
    lines: Iterable[str], delimiter: str, quoting: Quoting = csv.QUOTE_MINIMAL
) -> Iterator[Row]:
    reader = csv.reader(
        lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True
    )
    line = 0
    try:
        for line, cells in enumerate(reader, start=1):
            yield line, cells
    except csv.Error as cause:
        raise DataError(
            f"row {line + 1} cannot be read; check its quotation marks ({cause})"
        ) from None


@contextmanager
def long_cells() -> Iterator[None]:
    """Lift the csv module's limit on the length of a cell, which is a setting of the process."""
    before = csv.field_size_limit(MAX_FILE_BYTES)
    try:
        yield
    finally:
        if before != MAX_FILE_BYTES:  # otherwise another reader lifted it, and will put it back
            csv.field_size_limit(before)


def is_remark(cells: list[str]) -> bool:
    """Tell a comment, or the line that names the delimiter for Excel."""
    return bool(cells and re.match(r"# |sep=.?$", cells[0])) and not "".join(cells[1:]).strip()
