"""A column of a table, and the columns that name the items."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcat._util.options import some, unique_labels
from cdcat.errors import DataError
from cdcat.files._cells import MISSING, OTHER, entry, flag, keyword, label, number

ITEM_NAMES = ("item", "itemid", "itemname", "itemcode", "items", "questionid", "id")
ROW_NAMES = ("", "x", "unnamed:0", "index")  # what R and pandas call a column of row names
CATEGORY_ROW = re.compile(r"(?i)(.+)[ ._]cat[ ._]?(\d+)")  # R's GDINA has rows such as Item 1 Cat 2

Codes = NDArray[np.integer[Any]]


def narrowed(codes: Codes, n_distinct: int) -> Codes:
    return codes.astype(np.uint8 if n_distinct <= 256 else np.int32)


@dataclass(eq=False)
class Column:
    """Each distinct text once, so that millions of cells cost a few conversions."""

    name: str
    texts: list[str]  # in order of first appearance
    codes: Codes  # each row's position in `texts`
    lines: NDArray[Any]  # each row's number in its file, or its label in its frame
    values: list[Any] | None = None  # the objects behind `texts`, if the table was in memory

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def key(self) -> str:
        return keyword(self.name)

    @property
    def is_empty(self) -> bool:
        return not any(map(str.strip, self.texts))

    @cached_property
    def cells(self) -> list[str]:
        return self.each(self.texts)

    @cached_property
    def flags(self) -> NDArray[np.uint8]:
        return self.coded(flag)

    @cached_property
    def entries(self) -> NDArray[np.uint8]:
        """The cells as entries of a Q-matrix."""
        return self.coded(entry)

    def coded(self, meaning: Callable[[str], int]) -> NDArray[np.uint8]:
        return np.frombuffer(bytes(map(meaning, self.texts)), dtype=np.uint8)[self.codes]

    def each(self, by_text: Sequence[Any]) -> list[Any]:
        """Turn a value for each distinct text into one for each row."""
        return list(map(by_text.__getitem__, self.codes.tolist()))

    def cell(self, row: int) -> str:
        return self.texts[self.codes[row]]

    def first_row(self, code: int) -> int:
        return int((self.codes == code).argmax())

    def only(self, rows: NDArray[Any] | slice) -> Column:
        """Return the column with just these rows, given as positions or as a mask."""
        import pandas as pd

        codes, used = pd.factorize(self.codes[rows])
        texts = [self.texts[code] for code in used.tolist()]
        values = self.values and [self.values[code] for code in used.tolist()]
        return Column(self.name, texts, narrowed(codes, len(texts)), self.lines[rows], values)

    def labels(self) -> list[str]:
        labels = list(map(label, self.texts))
        if "" in labels:
            raise self.error(self.first_row(labels.index("")), "a label")
        return self.each(labels)

    def numbers(self, items: Sequence[str] | None = None) -> NDArray[np.float64]:
        values = list(map(number, self.texts))
        if None in values:
            raise self.error(self.first_row(values.index(None)), "a number", items)
        return np.array(values, dtype=np.float64)[self.codes]

    def error(self, row: int, expected: str, items: Sequence[str] | None = None) -> DataError:
        place = f"row {self.lines[row]}" + (f" (item {items[row]!r})" if items else "")
        column = f", column {self.name!r}" if self.name else ""
        found = repr(self.cell(row)[:40]) if self.cell(row).strip() else "a blank cell"
        return DataError(f"{place}{column}: expected {expected}, not {found}")


def take(columns: list[Column], names: Collection[str]) -> Column | None:
    """Remove and return the column that has one of these names, if there is one."""
    found = [column for column in columns if column.key in names]
    if len(found) > 1:
        raise DataError(f"columns {some(column.name for column in found)} mean the same; keep one")
    if found:
        columns.remove(found[0])
    return found[0] if found else None


def take_item_column(columns: list[Column], has_header: bool = True) -> Column | None:
    """Remove the column of item IDs, and any row numbers before it, and return the former."""
    row_names = []
    while has_header and columns and _holds_row_names(columns[0]):
        row_names.append(columns.pop(0))
    column = next(filter(None, (take(columns, [name]) for name in ITEM_NAMES)), None)
    if column is None and row_names:
        column = row_names[-1]
    if column is None and columns and looks_like_ids(columns[0].cells):
        column = columns.pop(0)
    return column


def take_items(columns: list[Column]) -> list[str] | None:
    return item_ids(take_item_column(columns), columns)


def item_ids(column: Column | None, others: Sequence[Column]) -> list[str] | None:
    """Return the IDs of a table with one row per item."""
    if column is None:
        return None
    items = column.labels()
    refuse_steps(items, others)
    unique_labels(items, "item IDs", DataError)
    return items


def refuse_steps(items: Sequence[str], others: Sequence[Column]) -> None:
    """Refuse a table whose rows are the scores or the options of items."""
    parts = [column for column in others if column.key in ("step", "cat", "option")]
    if parts and len(set(items)) < len(items):
        evidence = f"column {parts[0].name!r}"
    elif category := next(filter(CATEGORY_ROW.fullmatch, items), None):
        evidence = repr(category)
    else:
        return
    raise DataError(
        f"the table has a row for each score or option of an item (see {evidence}). Those rows are "
        "not items, and this kind of table needs one row for each item"
    )


def _holds_row_names(column: Column) -> bool:
    return column.key in ROW_NAMES and (not column.name or OTHER in map(entry, column.texts))


def counts_rows(labels: Sequence[str]) -> bool:
    """Tell the row numbers of R, from 1, or of pandas, from 0."""
    first = 0 if labels[0].strip() == "0" else 1
    return all(name.strip() == str(count) for count, name in enumerate(labels, start=first))


def looks_like_ids(cells: Sequence[str], meaning: Callable[[str], int] = flag) -> bool:
    """Tell names or serial numbers from answers, probabilities and the entries of a Q-matrix."""
    others = {cell for cell in set(cells) if meaning(cell) > MISSING}
    values = [number(cell) for cell in others]
    if any(value is not None and 0 < value < 1 for value in values):
        return False
    return 2 * len(others) > len(cells) and (None in values or len(others) > 1)
