"""A table of items or profiles, held by column."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from cdcat._util.options import some, unique_labels
from cdcat.errors import DataError, LimitError
from cdcat.files._cells import MISSING, OTHER, Flags, flag, keyword, label, number
from cdcat.files._table import Table

MAX_TABLE_CELLS = 2**24

ITEM_NAMES = ("item", "itemid", "itemname", "itemcode", "items", "questionid", "id")
ROW_NAMES = ("", "x", "unnamed:0", "index")  # what R and pandas call a column of row names


@dataclass(eq=False)
class Column:
    name: str
    cells: Sequence[str]
    lines: Sequence[int]

    @cached_property
    def key(self) -> str:
        return keyword(self.name)

    @cached_property
    def flags(self) -> NDArray[np.uint8]:
        return np.frombuffer(bytes(map(Flags().__getitem__, self.cells)), dtype=np.uint8)

    def labels(self) -> list[str]:
        labels = [label(cell) for cell in self.cells]
        if "" in labels:
            raise self.error(labels.index(""), "a label")
        return labels

    def numbers(self, items: Sequence[str] | None = None) -> NDArray[np.float64]:
        values = list(map({cell: number(cell) for cell in set(self.cells)}.get, self.cells))
        if None in values:
            raise self.error(values.index(None), "a number", items)
        return np.array(values, dtype=np.float64)

    def error(self, row: int, expected: str, items: Sequence[str] | None = None) -> DataError:
        place = f"row {self.lines[row]}" + (f" (item {items[row]!r})" if items else "")
        column = f", column {self.name!r}" if self.name else ""
        found = repr(self.cells[row][:40]) if self.cells[row].strip() else "a blank cell"
        return DataError(f"{place}{column}: expected {expected}, not {found}")


def columns_of(table: Table) -> list[Column]:
    """Return the columns, without those that have neither a name nor a value."""
    most = MAX_TABLE_CELLS // len(table.header)
    rows = list(islice(table.rows(), most + 1))
    if len(rows) > most:
        raise LimitError(f"the table is past the limit of {MAX_TABLE_CELLS:,} cells")
    lines = [line for line, _ in rows]
    by_column = zip(*(cells for _, cells in rows), strict=True)
    unique_labels(filter(None, table.header), "the header", DataError)
    return [
        Column(name, cells, lines)
        for name, cells in zip(table.header, by_column, strict=True)
        if name or any(map(str.strip, cells))
    ]


def take(columns: list[Column], names: Collection[str]) -> Column | None:
    """Remove and return the column that has one of these names, if there is one."""
    found = [column for column in columns if column.key in names]
    if len(found) > 1:
        raise DataError(f"columns {some(column.name for column in found)} mean the same; keep one")
    if found:
        columns.remove(found[0])
    return found[0] if found else None


def take_items(columns: list[Column], has_header: bool = True) -> list[str] | None:
    """Remove the column of item IDs, and any row numbers before it, and return the IDs."""
    row_names = []
    while has_header and columns and _holds_row_names(columns[0]):
        row_names.append(columns.pop(0))
    column = next(filter(None, (take(columns, [name]) for name in ITEM_NAMES)), None)
    if column is None and row_names:
        column = row_names[-1]
    if column is None and columns and looks_like_ids(columns[0].cells):
        column = columns.pop(0)
    if column is None:
        return None
    items = column.labels()
    unique_labels(items, "item IDs", DataError)
    return items


def _holds_row_names(column: Column) -> bool:
    return column.key in ROW_NAMES and (not column.name or (column.flags == OTHER).any())


def counts_rows(labels: Sequence[str]) -> bool:
    """Tell the row numbers of R, from 1, or of pandas, from 0."""
    first = 0 if labels[0].strip() == "0" else 1
    return all(name.strip() == str(count) for count, name in enumerate(labels, start=first))


def looks_like_ids(cells: Sequence[str]) -> bool:
    """Tell names or serial numbers from answers, probabilities and the entries of a Q-matrix."""
    others = {cell for cell in cells if flag(cell) > MISSING}
    values = [number(cell) for cell in others]
    if any(value is not None and 0 < value < 1 for value in values):
        return False
    return 2 * len(others) > len(cells) and (None in values or len(others) > 1)
