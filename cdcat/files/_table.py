"""Finding the table in a CSV, TSV or xlsx file: its delimiter, its header and its rows."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from cdcat._util.disk import as_text, read_bytes
from cdcat.errors import DataError
from cdcat.files._cells import ONE, OTHER, ZERO, flag, label, number
from cdcat.files._workbook import sheet_rows

SAMPLE_ROWS = 60

Row = tuple[int, list[str]]  # the row's number in the file, and its cells


class Table:
    """A table whose rows are parsed as they are used, so that a large one is never held as text.

    `header` has one name per column. All are blank if `is_header` says that the first row is data.
    """

    def __init__(
        self, path: Path, sheet: str | None, kind: str, is_header: Callable[[list[str]], bool]
    ) -> None:
        self._all_rows = _row_source(read_bytes(path), sheet, kind)
        sample = _without_titles(list(islice(self._filled_rows(), SAMPLE_ROWS)))
        if not sample:
            raise DataError("the file is empty")
        self._start, first = sample[0]
        self.header = [label(cell) for cell in (first[0].removeprefix("# "), *first[1:])]
        self.has_header = is_header(self.header)
        is_unlike_data = self.has_header and any(flag(cell) == OTHER for cell in first)
        self._header_row = first if is_unlike_data else None
        if self.has_header:
            self._start += 1
            body = [cells for _, cells in sample[1:]]
            if all(len(cells) == len(first) + 1 for cells in body) and any(
                cells[-1].strip() for cells in body
            ):
                self.header.insert(0, "")  # R's write.table gives the row names no heading
        else:
            self.header = [""] * len(first)
        self._n_needed = _extent(self.header if self.has_header else first)
        self.sample = [cells for _, cells in islice(self.rows(), SAMPLE_ROWS)]
        if not self.sample:
            raise DataError("the file has a header but no rows")

    def rows(self) -> Iterator[Row]:
        """Yield the rows of data, each as wide as the header."""
        width, previous = len(self.header), 0
        for line, cells in self._filled_rows():
            if line > previous + 1 and width > 1 and _is_footnote(cells):
                continue
            previous = line
            if line < self._start or cells == self._header_row:  # joined files repeat the header
                continue
            if len(cells) != width:
                if len(cells) < self._n_needed or _extent(cells) > width:
                    raise DataError(
                        f"row {line} has {len(cells)} cells where the table has {width} columns; "
                        f"it starts with {cells[0][:40]!r}"
                    )
                cells = (cells + [""] * width)[:width]
            yield line, cells

    def _filled_rows(self) -> Iterator[Row]:
        return (row for row in self._all_rows() if any(map(str.strip, row[1])))


def parsed(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as cause:
        raise DataError(f"row {line} cannot be read; check its quotation marks ({cause})") from None
    except UnicodeError:
        raise DataError("the text is in an unknown encoding; save it as CSV UTF-8") from None


def _row_source(data: bytes, sheet: str | None, kind: str) -> Callable[[], Iterator[Row]]:
    if data.startswith(b"PK\x03\x04"):
        rows = sheet_rows(data, sheet, kind)
        return lambda: enumerate(rows, start=1)
    if sheet is not None:
        raise DataError("sheet= is for .xlsx workbooks, and this file is not one")
    text = as_text(data)

    def split_by(delimiter: str) -> Iterator[Row]:
        text.seek(0)
        return parsed(text, delimiter)

    delimiter = _delimiter(split_by)
    return lambda: (row for row in split_by(delimiter) if not _is_remark(row[1]))


def _delimiter(split_by: Callable[[str], Iterator[Row]]) -> str:
    """Return the delimiter that splits the most rows alike. A comma may be a decimal mark."""

    def agreement(delimiter: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(DataError):
            rows = (cells for _, cells in split_by(delimiter) if cells and not _is_remark(cells))
            widths.update(map(len, islice(rows, SAMPLE_ROWS)))
        return max((count for width, count in widths.items() if width > 1), default=0)

    scores = {delimiter: agreement(delimiter) for delimiter in "\t;,|"}
    best = max(scores, key=scores.__getitem__)
    if agreement(" ") > max(2 * scores[best], 1):
        return " "
    return best if scores[best] else ","


def _is_remark(cells: list[str]) -> bool:
    """Tell a comment, or the line that names the delimiter for Excel."""
    if not cells or len(cells) > 2:
        return False
    return bool(re.match(r"# |sep=.?$", cells[0])) and not "".join(cells[1:])


def _is_footnote(cells: list[str]) -> bool:
    """Tell a lone sentence, which counts as a note if an empty row sets it off from the table."""
    words = [cell for cell in cells if cell.strip()]
    return len(words) == 1 and (": " in words[0] or len(words[0].split()) > 3)


def _without_titles(rows: list[Row]) -> list[Row]:
    """Drop the leading rows that hold a few words and stop short of the table's width."""
    filled = [[cell for cell in cells if cell.strip()] for _, cells in rows]
    most = max(map(len, filled), default=0)
    extent = max((_extent(cells) for _, cells in rows), default=0)
    for place, words in enumerate(filled):
        is_sparse = 2 * len(words) <= most and _extent(rows[place][1]) < extent
        # NumPy writes its header as a comment: as wide as the table, and right above the numbers.
        following = filled[place + 1 : place + 2] or [[]]
        is_header = len(words) == most and not all(map(_is_word, following[0]))
        is_comment = words[0].startswith("# ") and not is_header
        if not (is_sparse or is_comment) or not _is_word(words[0]):
            return rows[place:]
        if any(flag(word) in (ZERO, ONE) for word in words) and not is_comment:
            return rows[place:]
    return rows


def _is_word(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and number(cell) is None and flag(cell) == OTHER


def _extent(cells: Sequence[str]) -> int:
    """Return the number of cells up to the last that is not blank."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1].strip()), 0)
