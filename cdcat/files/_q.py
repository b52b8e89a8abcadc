"""Q-matrices from a table of their own, and matched to the items of a bank."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cdcat._bank.metadata import Value
from cdcat._bank.retired import state_word
from cdcat._util.disk import is_path
from cdcat._util.labelled import as_numbers, as_pandas, axis_labels, indexed, match_labels
from cdcat._util.options import unique_labels
from cdcat.errors import BankError, DataError
from cdcat.files import _attributes, _skills
from cdcat.files._cells import MISSING, ONE, ZERO, entry, flag, respelled
from cdcat.files._columns import (
    ITEM_NAMES,
    Column,
    counts_rows,
    item_ids,
    refuse_steps,
    take_item_column,
)
from cdcat.files._frames import FrameTable, column_of
from cdcat.files._notes import Notes
from cdcat.files._source import Source
from cdcat.files._table import Table, columns_of
from cdcat.files._totals import without_totals

if TYPE_CHECKING:
    import pandas as pd

METADATA = "metadata"  # in a Q-matrix's attrs: column -> item ID -> value
SETTLED = "attributes"  # in its attrs: attributes that are called "active" or the like

_ITEM_LIKE = re.compile(r"(?i)(item|question|i|q)[ ._]?\d+")
_TRANSPOSED = "transpose it, so that it has a row for each item and a column for each attribute"


def read_q(
    path: Any,
    *,
    attributes: Iterable[object] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a Q-matrix: a column per attribute, a list of skills per item, or a row per skill.

    Parameters
    ----------
    path
        A CSV, TSV or xlsx file, or a DataFrame in one of the same layouts.
    attributes
        The attributes, in the order wanted. By default they are all the columns of 0 and 1.
    encoding
        The code page of a file that is not in Unicode.
    sheet
        The sheet of a workbook.

    Returns
    -------
    DataFrame
        Items by attributes; an axis that the table does not label is 0, 1, 2, ... The table's other
        columns are in ``attrs["metadata"]``, and `calibrate` puts them in the bank.
    """
    source = Source(path, sheet, encoding)
    q = load_q(source, attributes)
    source.notes.warn()
    return q


def load_q(source: Source, attributes: Iterable[object] | None = None) -> pd.DataFrame:
    names = None if attributes is None else unique_labels(attributes, "attributes", BankError)
    if names == ():
        raise BankError("attributes must name at least one attribute")
    with source.table("q", _is_header) as table:
        columns = without_totals(_columns(table), source.notes)
        if names is None and table.has_header:
            _refuse_transposed_table(columns)
        ids = take_item_column(columns, table.has_header)
        if ids is None and columns and _is_pair(columns):
            ids = columns.pop(0)
        has_repeats = ids is not None and len(set(ids.labels())) < len(ids)
        skills = _skills.skill_column(columns, has_repeats)
        if skills is not None and not _are_columns(names, columns):
            columns.remove(skills)
            return _from_lists(ids, skills, columns, names, source.notes)
        return _from_matrix(item_ids(ids, columns), columns, names, table.has_header)


def as_q(source: Source, names: Sequence[str] | None = None) -> Any:
    """Return a Q-matrix that was given as a path or an object, with nothing but its entries."""
    if is_path(source.given):
        return load_q(source, names)
    table = as_pandas(source.given, "q")
    if getattr(table, "ndim", 0) == 2 and axis_labels(table, 1) is not None and len(table):
        is_described = any(dtype.kind not in "biuf" for dtype in table.dtypes) or any(
            _attributes.is_state(column) or column.key in (*ITEM_NAMES, "knowledgecode", "skill")
            for column in FrameTable(table.iloc[:1]).columns(range(table.shape[1]), 1) or ()
            if column.name not in table.attrs.get(SETTLED, ())
        )
        if is_described:
            return load_q(source.beside(table), names)
    return indexed(table, "q")


def given_q(q: Any) -> Any:
    """Return what `as_q` does, and give its warnings."""
    source = Source(q)
    q = as_q(source)
    source.notes.warn()
    return q


def answered_items(q: pd.DataFrame | None, fixed: Sequence[str] = ()) -> list[str] | None:
    """Return the items that responses may answer, or None if the Q-matrix has no IDs for them."""
    labels = None if q is None else axis_labels(q, 0)
    return None if labels is None else list(dict.fromkeys([*fixed, *labels]))


def metadata_of(q: Any) -> dict[str, list[Value]]:
    """Return the further columns that `read_q` found, for the rows that `q` has now."""
    described = getattr(q, "attrs", {}).get(METADATA)
    if not isinstance(described, Mapping):
        return {}
    items = [str(item) for item in q.index]
    return {
        column: list(map(values.get, items))
        for column, values in described.items()
        if isinstance(values, Mapping)
    }


def _columns(table: Table) -> list[Column]:
    columns = columns_of(table)
    if isinstance(table, FrameTable) and axis_labels(table.frame, 0) is not None:
        index = table.frame.index
        is_row_numbers = index.name is None and index.dtype.kind == "i"
        if not (is_row_numbers and any(column.key in ITEM_NAMES for column in columns)):
            columns.insert(0, column_of(index.to_flat_index(), "", index.to_numpy()))
            table.has_header = True
    if not columns:
        raise DataError("the table is empty")
    return columns


def _is_header(cells: list[str], body: list[list[str]]) -> bool:
    """Tell names from a first item, even one with a typing error. Attributes may be 1, 2, 3."""
    if cells[0].casefold() == "item" and body:
        return True
    names = [cell for cell in cells[len(cells) > 1 :] if flag(cell) != MISSING]
    if len(names) > 1 and names[0] in ("0", "1") and counts_rows(names):
        return names != ["0", "1"]
    has_entries = any(flag(cell) in (ZERO, ONE) for cell in names)
    return not has_entries and any(entry(cell) != ONE for cell in names)


def _is_pair(columns: list[Column]) -> bool:
    """Tell a first column of items, under any name, from the skills beside it."""
    first = columns[0]
    if _skills.is_skill_column(first) or _attributes.is_binary(first):
        return False
    return _skills.skill_column(columns[1:], has_repeats=False) is not None


def _are_columns(names: Sequence[str] | None, columns: list[Column]) -> bool:
    found = respelled([column.name for column in columns], names or ())
    return names is not None and set(found).issuperset(names)


def _refuse_transposed_table(columns: list[Column]) -> None:
    first, *others = columns
    if not others or not all(map(_attributes.is_binary, others)):
        return
    has_item_heads = all(_ITEM_LIKE.fullmatch(column.name) for column in others)
    has_items = any(map(_ITEM_LIKE.fullmatch, first.texts)) or first.key in ITEM_NAMES
    is_wide = has_item_heads and not has_items and len(others) >= max(len(first), 2)
    is_named_so = _skills.is_skill_column(first) and not _attributes.is_binary(first)
    if is_wide or (is_named_so and len(others) >= len(first)):
        raise DataError(
            f"the Q-matrix seems to have its items, such as {others[0].name!r}, in columns; "
            f"{_TRANSPOSED}. If it is right as it is, {_attributes.ASK}"
        )


def refuse_transposed(q: Any, items: Sequence[str] | None, n_items: int) -> None:
    """Name the cause if a Q-matrix has a column, and not a row, for each of the items."""
    shape = as_numbers(q, "q").shape
    if len(shape) != 2:
        return
    heads = respelled(list(map(str, axis_labels(q, 1) or ())), items or ())
    names_items = 2 * len(set(heads).intersection(items or ())) > shape[1]
    if shape[0] < shape[1] and (names_items or shape[1] == n_items):
        raise BankError(f"q has a column for each item; {_TRANSPOSED}")


def _from_matrix(
    items: list[str] | None, columns: list[Column], names: Sequence[str] | None, has_header: bool
) -> pd.DataFrame:
    if not any(column.name for column in columns):
        own, has_header = columns, False
        if names is not None and len(names) != len(own):
            raise BankError(f"attributes has {len(names)} names for {len(own)} columns")
    elif names is None:
        own = _attributes.q_columns(columns)
    else:
        own = _attributes.named_columns(columns, names)
    if not own:
        raise DataError("found no attribute columns of 0 and 1, and no column 'skill'")
    matrix = _attributes.q_matrix(own, items, are_named=names is not None or not has_header)
    if names is None and has_header:
        names = unique_labels([column.name for column in own], "attributes", DataError)
    return _frame(matrix, items, names, _attributes.metadata(columns, set(own)))


def _from_lists(
    ids: Column | None,
    skills: Column,
    others: list[Column],
    names: Sequence[str] | None,
    notes: Notes,
) -> pd.DataFrame:
    items, rows = None, np.arange(len(skills))
    if ids is not None:
        labels = ids.labels()
        refuse_steps(labels, others)
        position = {item: row for row, item in enumerate(dict.fromkeys(labels))}
        items, rows = list(position), np.array([position[item] for item in labels])
    matrix, attributes = _skills.listed_q(rows, skills, others, names)
    described = _attributes.metadata(_skills.one_row_each(rows, others, notes), ())
    return _frame(matrix, items, attributes, described)


def _frame(
    matrix: Any,
    items: list[str] | None,
    attributes: Sequence[str] | None,
    described: dict[str, list[Value]],
) -> pd.DataFrame:
    import pandas as pd

    index = None if items is None else pd.Index(items, name="item")
    q = pd.DataFrame(matrix, index=index, columns=list(attributes) if attributes else None)
    if settled := [name for name in attributes or () if state_word(str(name))]:
        q.attrs[SETTLED] = settled
    if described:
        keys = items or list(map(str, range(len(matrix))))
        q.attrs[METADATA] = {
            column: dict(zip(keys, values, strict=True)) for column, values in described.items()
        }
    return q


def q_for(q: Any, items: Sequence[str] | None, n_items: int) -> pd.DataFrame:
    """Return a separate Q-matrix with its rows in the order, and under the IDs, of a bank's."""
    matrix = as_numbers(q, "q")
    if matrix.ndim != 2 or matrix.size == 0:
        raise BankError(f"q must be a table of items by attributes, not shape {matrix.shape}")
    if len(matrix) != n_items:
        refuse_transposed(q, items, n_items)
    found = axis_labels(q, 0)
    labels = None if found is None else unique_labels(found, "q", BankError)
    order = np.arange(len(matrix))
    if labels is not None and items is not None:
        spelled = respelled(labels, items)
        if set(spelled).isdisjoint(items):
            spelled = _by_number(spelled, items)
        order = match_labels(spelled, items, "q")
    if len(matrix) != n_items:
        raise BankError(f"q has {len(matrix)} rows for {n_items} items")
    described = {
        column: [values[row] for row in order] for column, values in metadata_of(q).items()
    }
    ids = labels if items is None else items
    return _frame(matrix[order], list(ids) if ids else None, axis_labels(q, 1), described)


def _by_number(labels: list[str], items: Sequence[str]) -> list[str]:
    """Name the rows of a Q-matrix that R only numbered: "3" is "Item 3", or else the third."""
    serial = sorted(labels, key=lambda name: (len(name), name))
    if len(labels) != len(items) or not counts_rows(serial):
        return labels
    numbered = {re.sub(r"^\D*0*", "", item): item for item in items}
    if numbered.keys() == set(labels):
        return [numbered[name] for name in labels]
    return list(items) if labels == serial else labels
