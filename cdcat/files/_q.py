"""Q-matrices: from a file of their own, or from columns of a bank's table."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cdcat._util.disk import FilePath, as_path, naming
from cdcat._util.labelled import as_numbers, axis_labels, match_labels
from cdcat._util.options import some, unique_labels
from cdcat.errors import BankError, DataError
from cdcat.files._cells import ONE, OTHER, ZERO, flag, number, respelled
from cdcat.files._columns import Column, columns_of, counts_rows, take_items
from cdcat.files._table import Table

if TYPE_CHECKING:
    import pandas as pd

# Columns that describe an item, and often do so with 0 and 1; then those that do so in words.
FLAG_NAMES = ("key", "answer", "answerkey", "anchor", "active", "retired")
TEXT_NAMES = ("content", "text", "description", "note", "notes", "comment", "comments", "remarks")


def read_q(path: FilePath, *, sheet: str | None = None) -> pd.DataFrame:
    """Read a Q-matrix: items by attributes. An axis that the file does not label is 0, 1, 2, ..."""
    import pandas as pd

    source = as_path(path)
    with naming(path):
        table = Table(source, sheet, "q", _is_header)
        columns = columns_of(table)
        items = take_items(columns, table.has_header)
        columns = [column for column in columns if not _is_description(column)]
        if not columns:
            raise DataError("found no attribute columns of 0 and 1")
        _refuse_flags(columns, "remove the column, or rename the attribute")
        matrix = q_matrix(columns, items)
        names = [column.name for column in columns]
        attributes = unique_labels(names, "attributes", DataError) if table.has_header else None
        index = None if items is None else pd.Index(items, name="item")
        return pd.DataFrame(matrix, index=index, columns=attributes)


def _is_header(cells: list[str]) -> bool:
    """Tell names from a first item, even one with a typing error. Attributes may be 1, 2, 3."""
    entries = [cell for cell in cells[len(cells) > 1 :] if cell not in ("", "x", "X")]
    if len(entries) > 1 and entries[0] in ("0", "1") and counts_rows(entries):
        return entries != ["0", "1"]
    return bool(entries) and not any(flag(cell) in (ZERO, ONE) for cell in entries)


def _is_description(column: Column) -> bool:
    if column.key in FLAG_NAMES + TEXT_NAMES:
        return not _resembles_attribute(column)
    texts = {cell.strip().casefold() for cell in column.cells} - {""}
    is_text = (column.flags > ONE).all() and all(number(text) is None for text in texts)
    return bool(is_text) and len(texts) > 2


def _entries(column: Column) -> NDArray[np.uint8]:
    entries = column.flags.copy()
    for row in np.flatnonzero(entries == OTHER).tolist():
        if column.cells[row].strip() in ("x", "X"):
            entries[row] = ONE
    return entries


def q_matrix(
    columns: Sequence[Column], items: Sequence[str] | None, hint: str = ""
) -> NDArray[np.int8]:
    """Return the entries. Blanks are zeros only in a matrix that marks nothing but its ones."""
    matrix = np.column_stack([_entries(column) for column in columns])
    if not (matrix == ZERO).any():
        blank = np.array([[not cell.strip() for cell in column.cells] for column in columns])
        matrix[blank.T] = ZERO
    for row, place in np.argwhere(matrix > ONE)[:1]:
        raise DataError(f"{columns[place].error(row, '0 or 1', items)}{hint}")
    for row in np.flatnonzero(~matrix.any(axis=1))[:1]:
        item = f"item {items[row]!r}" if items else f"the item in row {columns[0].lines[row]}"
        raise BankError(f"{item} requires no attribute: its row of q is all zero")
    return matrix.astype(np.int8)


def _resembles_attribute(column: Column) -> bool:
    """Mostly 0 and 1 is enough, so that a typing error is reported and no attribute is lost."""
    counts = np.bincount(_entries(column), minlength=OTHER + 1)
    return counts[ZERO] + counts[ONE] >= max(counts[OTHER], 1)


def _refuse_flags(columns: list[Column], advice: str) -> None:
    for column in columns:
        if column.key in FLAG_NAMES:
            raise DataError(f"column {column.name!r} may or may not be an attribute; {advice}")


def attribute_columns(columns: list[Column], free: set[Column], guess: Column) -> list[Column]:
    """Return the block of neighbouring 0/1 columns among the `free` ones; two are ambiguous."""
    before = set(columns[: columns.index(guess)])
    groups = groupby(columns, lambda column: column in free and _resembles_attribute(column))
    runs = [list(run) for alike, run in groups if alike]
    runs = [run for run in runs if any(column.key not in FLAG_NAMES for column in run)]
    blocks = [
        run
        for run in runs
        if run[0] in before or any((_entries(column) != OTHER).all() for column in run)
    ]
    if len(blocks) > 1:
        listed = " and ".join(f"[{some(column.name for column in run)}]" for run in blocks[:3])
        raise DataError(
            f"columns {listed} all hold 0 and 1, so which are the attributes? Put the attributes "
            "side by side and write other columns in words, or pass attributes= or q="
        )
    block = (blocks or runs or [[]])[0]
    _refuse_flags(block, "move it to the end, or name the attributes with attributes=")
    return block


def q_for(q: Any, items: Sequence[str] | None, n_items: int) -> pd.DataFrame:
    """Return a separate Q-matrix with its rows in the order, and under the IDs, of a bank's."""
    import pandas as pd

    matrix = as_numbers(q, "q")
    if matrix.ndim != 2 or matrix.size == 0:
        raise BankError(f"q must be a table of items by attributes, not shape {matrix.shape}")
    found = axis_labels(q, 0)
    labels = None if found is None else unique_labels(found, "q", BankError)
    if labels is not None and items is not None:
        spelled = respelled(labels, items)
        if set(spelled).isdisjoint(items):
            spelled = _by_number(spelled, items)
        matrix = matrix[match_labels(spelled, items, "q")]
    if len(matrix) != n_items:
        raise BankError(f"q has {len(matrix)} rows for {n_items} items")
    index = labels if items is None else tuple(items)
    return pd.DataFrame(matrix, index=index, columns=axis_labels(q, 1))


def _by_number(labels: list[str], items: Sequence[str]) -> list[str]:
    """Name the rows of a Q-matrix that R only numbered: "3" is "Item 3", or else the third."""
    serial = sorted(labels, key=lambda name: (len(name), name))
    if len(labels) != len(items) or not counts_rows(serial):
        return labels
    numbered = {re.sub(r"^\D*0*", "", item): item for item in items}
    if numbered.keys() == set(labels):
        return [numbered[name] for name in labels]
    return list(items) if labels == serial else labels
