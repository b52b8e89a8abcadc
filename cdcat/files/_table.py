"""Finding the table in a file: its header, its rows, and what stands around them."""

import csv
import io
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, count, cycle, islice
from operator import getitem
from typing import Any, Protocol

import numpy as np

from cdcat._util.options import some, unique_labels
from cdcat.errors import DataError, LimitError
from cdcat.files import _bulk
from cdcat.files._cells import ONE, OTHER, ZERO, entry, flag, is_word, label
from cdcat.files._columns import Column, narrowed
from cdcat.files._notes import Notes
from cdcat.files._text import SAMPLE_ROWS, Row, Text, is_remark

MAX_TABLE_CELLS = 2**24
BULK_BYTES_PER_COLUMN = 2**10  # from here on, arrays are quicker than the csv module

HeaderTest = Callable[[list[str], list[list[str]]], bool]  # of a row, given some that follow it


class Table(Protocol):
    """Named columns of text, which are parsed only when asked for."""

    header: list[str]  # one name per column; all are blank unless `has_header`
    has_header: bool

    @property
    def sample(self) -> list[list[str]]:
        """The first rows."""

    def columns(
        self, places: Sequence[int], max_rows: int, keep_blank_rows: bool = False
    ) -> list[Column] | None:
        """Return the columns at these places, or None if they have over `max_rows` rows."""


class FileTable:
    """The table in a text file or a worksheet."""

    def __init__(self, content: Text | list[list[str]], is_header: HeaderTest, notes: Notes):
        self._content, self._notes = content, notes
        filled = (row for row in self._all_rows() if _extent(row[1]) and not _is_hint(row[1]))
        head = list(islice(filled, SAMPLE_ROWS))
        if not head:
            raise DataError("the file is empty")
        n_titles = _count_titles(head, is_header)
        for line, cells in head[:n_titles]:
            self._note(line, cells, "above the table")
        self._start, first = head[n_titles]
        body = [cells for _, cells in head[n_titles + 1 :] if not is_remark(cells)]
        self.header = _names(first)
        self.has_header = is_header(self.header, body)
        is_unlike_data = self.has_header and any(flag(cell) == OTHER for cell in first)
        self._header_row = first if is_unlike_data else None
        if self.has_header:
            self._start += 1
            is_one_longer = all(len(cells) == len(first) + 1 for cells in body)
            if is_one_longer and any(cells[-1].strip() for cells in body):
                self.header.insert(0, "")  # R's write.table gives the row names no heading
        else:
            self.header = [""] * len(first)
            self._start = head[n_titles - 1][0] + 1 if n_titles else 1
        self._n_needed = _extent(self.header if self.has_header else first)
        self._first_filled = head[n_titles][0]
        self._noted: set[int] = set()
        self.sample = [cells for _, cells in islice(self._rows(False), SAMPLE_ROWS)]
        if not self.sample:
            raise DataError("the file has a header but no rows")

    def columns(
        self, places: Sequence[int], max_rows: int, keep_blank_rows: bool = False
    ) -> list[Column] | None:
        columns = self._in_bulk(places, max_rows)
        if columns is None:
            return self._row_by_row(places, max_rows, keep_blank_rows)
        return columns if len(columns[0]) <= max_rows else None

    def _in_bulk(self, places: Sequence[int], max_rows: int) -> list[Column] | None:
        """Return the columns of a large text, unless some row of it needs care."""
        text, width = self._content, len(self.header)
        if not isinstance(text, Text) or text.quoting == csv.QUOTE_NONE or text.delimiter == " ":
            return None
        if len(text.data) < BULK_BYTES_PER_COLUMN * max(width, 16):
            return None
        above = list(islice(io.BytesIO(text.data), self._start - 1))
        if any(line.count(b'"') % 2 or b"\r" in line.removesuffix(b"\r\n") for line in above):
            return None  # lines are not rows
        start = sum(map(len, above))
        found = _bulk.read_columns(text.data, start, text.delimiter, width, places, max_rows)
        if found is None:
            return None
        lines = np.arange(self._start, self._start + len(found[0][1]), dtype=np.int32)
        columns = {
            place: Column(self.header[place], *own, lines)
            for place, own in zip(places, found, strict=True)
        }
        return None if self._has_other_rows(columns) else list(columns.values())

    def _has_other_rows(self, columns: dict[int, Column]) -> bool:
        """Tell whether a row may be blank, a remark or the header again."""

        def has_row(matches: Callable[[int, str], bool]) -> bool:
            is_so: Any = True
            for place, column in sorted(columns.items(), key=lambda pair: len(pair[1].texts)):
                if not any(map(partial(matches, place), column.texts)):
                    return False
                is_so = is_so & column.coded(partial(matches, place))
            return bool(is_so.any())

        def is_no_data(place: int, text: str) -> bool:
            return not text.strip() or (place == 0 and is_remark([text]))

        header = self._header_row or []
        may_repeat = len(header) == len(self.header)
        return has_row(is_no_data) or (may_repeat and has_row(lambda at, text: text == header[at]))

    def _row_by_row(
        self, places: Sequence[int], max_rows: int, keep_blank_rows: bool
    ) -> list[Column] | None:
        is_whole = list(places) == list(range(len(self.header)))
        vocabularies: list[dict[str, int]] = [defaultdict(count().__next__) for _ in places]
        rows, lines, blocks = self._rows(keep_blank_rows), array("i"), []
        while block := list(islice(rows, 2**14 // len(self.header) + 1)):
            lines.extend([line for line, _ in block])
            if len(lines) > max_rows:
                return None
            if is_whole:
                cells = chain.from_iterable([row for _, row in block])
            else:
                cells = chain([row[place] for _, row in block for place in places])
            codes = map(getitem, cycle(vocabularies), cells)
            blocks.append(np.fromiter(codes, np.int32, len(block) * len(places)))
        by_column = np.concatenate(blocks).reshape(-1, len(places)).T
        numbers = np.asarray(lines)
        return [
            Column(self.header[place], list(texts), narrowed(own, len(texts)), numbers)
            for place, texts, own in zip(places, vocabularies, by_column, strict=True)
        ]

    def _all_rows(self) -> Iterator[Row]:
        content = self._content
        return content.rows() if isinstance(content, Text) else enumerate(content, start=1)

    def _rows(self, keep_blank_rows: bool) -> Iterator[Row]:
        """Yield the rows of data, each as wide as the header.

        A row of empty cells is an examinee where rows have no IDs, but an empty line never is.
        """
        width, is_after_gap = len(self.header), False
        blank_rows: list[Row] = []  # held back, as they may only set off a note
        for line, cells in islice(self._all_rows(), self._start - 1, None):
            if not any(map(str.strip, cells)):
                is_after_gap = True
                if keep_blank_rows and max(len(cells), 1) == width and self._is_within(line):
                    blank_rows.append((line, [""] * width))
                continue
            is_footnote = is_after_gap and width > 1 and _is_footnote(cells)
            if is_footnote or (cells[0].startswith(("#", "sep=")) and is_remark(cells)):
                blank_rows.clear()
                self._skip(line, cells)
                continue
            is_after_gap = False
            if blank_rows:
                yield from blank_rows
                blank_rows.clear()
            if cells != self._header_row:  # joined files repeat the header
                yield line, cells if len(cells) == width else self._fitted(line, cells)
        if width > 1:
            yield from blank_rows

    def _is_within(self, line: int) -> bool:
        """Tell a row of the table from the margin above one that has no header."""
        is_first_in_text = isinstance(self._content, Text) and self._start == 1
        return self.has_header or line > self._first_filled or is_first_in_text

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        width = len(self.header)
        if len(cells) < self._n_needed or _extent(cells) > width:
            raise DataError(
                f"row {line} has {len(cells)} cells where the table has {width} columns; "
                f"it starts with {cells[0][:40]!r}"
            )
        return (cells + [""] * width)[:width]

    def _skip(self, line: int, cells: list[str]) -> None:
        if line not in self._noted and not _is_hint(cells):
            self._noted.add(line)
            self._note(line, cells, "as a remark")

    def _note(self, line: int, cells: list[str], reason: str) -> None:
        words = some([cell[:40] for cell in cells if cell.strip()], 2)
        self._notes.add(f"row {line} ({words}) is left out, {reason}")


def columns_of(table: Table) -> list[Column]:
    """Return the columns of a table of items or profiles, but for empty ones with no name."""
    width = len(table.header)
    columns = table.columns(range(width), MAX_TABLE_CELLS // width)
    if columns is None:
        raise LimitError(f"the table is past the limit of {MAX_TABLE_CELLS:,} cells")
    unique_labels(filter(None, table.header), "the header", DataError)
    return [column for column in columns if column.name or not column.is_empty]


def _names(cells: list[str]) -> list[str]:
    return [label(cell) for cell in (cells[0].removeprefix("# "), *cells[1:])]


def _is_hint(cells: list[str]) -> bool:
    return cells[0].startswith("sep=") and is_remark(cells)


def _is_footnote(cells: list[str]) -> bool:
    """Tell a lone sentence, which counts as a note if an empty row sets it off from the table."""
    words = [cell for cell in cells if cell.strip()]
    return len(words) == 1 and (": " in words[0] or len(words[0].split()) > 3)


def _count_titles(rows: list[Row], is_header: HeaderTest) -> int:
    """Count the leading rows that are comments, or a few words that cannot be rows of the table."""
    filled = [[cell for cell in cells if cell.strip()] for _, cells in rows]
    most, extent = max(map(len, filled)), max(_extent(cells) for _, cells in rows)

    def is_comment(place: int) -> bool:
        # NumPy writes its header as a comment: as wide as the table, and right above the numbers.
        is_names = len(filled[place]) == most > 1 and not all(map(is_word, filled[place + 1]))
        return filled[place][0].startswith("# ") and not is_names

    def is_title(place: int) -> bool:
        words = filled[place]
        is_sparse = 2 * len(words) <= most and _extent(rows[place][1]) < extent
        return is_sparse and is_word(words[0]) and {ZERO, ONE}.isdisjoint(map(entry, words))

    n_titles = 0
    while n_titles + 1 < len(rows) and (is_comment(n_titles) or is_title(n_titles)):
        n_titles += 1
    first, *body = (cells for _, cells in rows[n_titles:])
    if not n_titles or is_header(_names(first), body):
        return n_titles
    # With no header under it, "Ann,," is an examinee unless an empty row sets it off.
    while n_titles:
        (line, cells), (next_line, _) = rows[n_titles - 1 : n_titles + 1]
        if is_comment(n_titles - 1) or len(cells) < len(first) or next_line > line + 1:
            break
        n_titles -= 1
    return n_titles


def _extent(cells: Sequence[str]) -> int:
    """Return the number of cells up to the last that is not blank."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1].strip()), 0)
