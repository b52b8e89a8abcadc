"""Q-matrices from a table of their own, and matched to the items of a bank."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.codes import RIGHT_OR_WRONG, Scale
from cdcat._bank.layout import STRUCTURE_COLUMNS
from cdcat._bank.metadata import Value
from cdcat._bank.profiles import MAX_ATTRIBUTES
from cdcat._bank.retired import state_word
from cdcat._bank.structure import has_structure, rows_by_item, structure_frame, with_max_scores
from cdcat._util.disk import is_path
from cdcat._util.labelled import as_numbers, as_pandas, axis_labels, indexed, match_labels
from cdcat._util.options import some, unique_labels
from cdcat.errors import BankError, DataError, LimitError
from cdcat.files import _attributes, _skills, _steps
from cdcat.files._cells import MISSING, ONE, ZERO, entry, flag, keyword, respelled
from cdcat.files._columns import (
    ITEM_NAMES,
    Column,
    counts_rows,
    item_ids,
    take,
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
NUMBERED = "numbered"  # in its attrs: as in GDINA's Qc, items 1, 2, ... may stand for positions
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
        Items by attributes; an axis that the table does not label is 0, 1, 2, ... An item with
        steps or options has a row for each, as in `ItemBank.q_frame`. The table's other columns
        are in ``attrs["metadata"]``, and `calibrate` puts them in the bank.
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
        scores = take(columns, ["maxscore"])
        if (parts := _steps.take_parts(ids, columns)) is not None:
            return _from_parts(parts, columns, names, scores, source.notes)
        _steps.drop_unused_marks(columns, names)
        has_repeats = ids is not None and len(set(ids.labels())) < len(ids)
        skills = _skills.skill_column(columns, has_repeats)
        if skills is not None and not _are_columns(names, columns):
            columns.remove(skills)
            q = _from_lists(ids, skills, columns, names, source.notes)
        else:
            q = _from_matrix(item_ids(ids, columns), columns, names, table.has_header)
        return q if scores is None else _with_steps(q, ids, scores)


def as_q(source: Source, names: Sequence[str] | None = None) -> Any:
    """Return a Q-matrix that was given as a path or an object, with no descriptions among it."""
    if is_path(source.given):
        return load_q(source, names)
    table = as_pandas(source.given, "q")
    if getattr(table, "ndim", 0) == 2 and axis_labels(table, 1) is not None and len(table):
        is_read = METADATA in table.attrs and has_structure(table)
        if _needs_reading(table[attribute_names(table)] if is_read else table):
            return load_q(source.beside(table), names)
        if is_read and set(scales_of(table).values()) == {RIGHT_OR_WRONG}:
            table = table[attribute_names(table)]  # the binary items of a larger Q-matrix
    return indexed(table, "q")


def _needs_reading(table: pd.DataFrame) -> bool:
    words = (*ITEM_NAMES, *_steps.PART_NAMES, "maxscore", "knowledgecode", "skill")
    columns = FrameTable(table.iloc[:1]).columns(range(table.shape[1]), 1) or ()
    columns = [column for column in columns if column.name not in table.attrs.get(SETTLED, ())]
    return (
        any(dtype.kind not in "biuf" for dtype in table.dtypes)
        or any(_attributes.is_state(column) or column.key in words for column in columns)
        or _has_named_levels(table)
    )


def given_q(q: Any) -> Any:
    """Return what `as_q` does, and give its warnings."""
    source = Source(q)
    q = as_q(source)
    source.notes.warn()
    return q


def attribute_names(q: Any) -> list[Any] | None:
    labels = axis_labels(q, 1)
    if labels is None or not has_structure(q):
        return labels
    return [name for name in labels if name not in STRUCTURE_COLUMNS]


def answered_items(q: pd.DataFrame | None, fixed: Sequence[str] = ()) -> list[str] | None:
    """Return the items that responses may answer, or None if the Q-matrix has no IDs for them."""
    labels = None if q is None else axis_labels(q, 0)
    return None if labels is None else list(dict.fromkeys([*fixed, *map(str, labels)]))


def scales_of(q: Any) -> dict[str, Scale]:
    """Return the answers that each item takes, or nothing if all are right or wrong."""
    if not has_structure(q):
        return {}
    matrix = as_numbers(q[attribute_names(q)], "q") != 0
    rows = rows_by_item(q.reindex(columns=STRUCTURE_COLUMNS), matrix)
    return {item: own.scale for item, own in rows.items()}


def metadata_of(q: Any, items: Sequence[str] | None = None) -> dict[str, list[Value]]:
    """Return the further columns that `read_q` found, for these items or the rows of `q`."""
    described = getattr(q, "attrs", {}).get(METADATA)
    if not isinstance(described, Mapping):
        return {}
    items = items or [str(item) for item in q.index]
    return {
        column: list(map(values.get, items))
        for column, values in described.items()
        if isinstance(values, Mapping)
    }


def _columns(table: Table) -> list[Column]:
    if isinstance(table, FrameTable) and _has_named_levels(table.frame):
        table = FrameTable(table.frame.reset_index(allow_duplicates=True))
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


def _has_named_levels(frame: pd.DataFrame) -> bool:
    """Tell an index such as (item, step)."""
    return any(keyword(str(name)) in _steps.PART_NAMES for name in frame.index.names[1:])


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
    """Tell a first column of items, under any name, from the skills or steps beside it."""
    first = columns[0]
    if _skills.is_skill_column(first) or _attributes.is_binary(first):
        return False
    if any(column.key in _steps.PART_NAMES for column in columns[1:2]):
        return first.key not in _steps.PART_NAMES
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


def _from_parts(
    parts: _steps.Parts,
    columns: list[Column],
    names: Sequence[str] | None,
    scores: Column | None,
    notes: Notes,
) -> pd.DataFrame:
    """Read a row for each step or option."""
    free = [column for column in columns if column.key != _steps.OPTION_TEXT]
    own = _attributes.named_columns(free, names) if names else _attributes.q_columns(free)
    if not own:
        raise DataError("with steps or options, each attribute needs a column of 0 and 1")
    matrix = _steps.entries(parts, own, are_named=names is not None)
    if names is None:
        names = unique_labels([column.name for column in own], "attributes", DataError)
        _attributes.refuse_constant(matrix, names)
    highest = {} if scores is None else _steps.highest_scores(scores, parts.items)
    # A multiple-choice item is worth one point.
    highest = {item: top for item, top in highest.items() if top > 1 or item not in parts.listed}
    q = _structured(parts.marks(), matrix, names, highest)
    q.attrs[METADATA] = parts.described([column for column in columns if column not in own], notes)
    if parts.numbers is not None and parts.numbers.key == _steps.CATEGORY:
        q.attrs[NUMBERED] = True
    return q


def _with_steps(q: pd.DataFrame, ids: Column | None, scores: Column) -> pd.DataFrame:
    """Repeat each item's row for as many steps as it has points."""
    if ids is None:
        raise DataError(f"a Q-matrix with a column {scores.name!r} needs item IDs")
    highest = _steps.highest_scores(scores, ids.labels())
    if max(highest.values(), default=1) == 1:
        return q
    marks = q[[]].reindex(columns=STRUCTURE_COLUMNS)
    stepped = _structured(marks, q.to_numpy(), list(q.columns), highest)
    stepped.attrs[METADATA] = q.attrs.get(METADATA, {})
    return stepped


def _structured(
    marks: pd.DataFrame, matrix: Any, names: Sequence[str], highest: Mapping[str, int]
) -> pd.DataFrame:
    """Return the rows as `ItemBank.q_frame` has them, once they are known to make up items."""
    if len(names) > MAX_ATTRIBUTES:
        raise LimitError(f"{len(names):,} attributes are past the limit of {MAX_ATTRIBUTES}")
    if taken := [name for name in names if name in STRUCTURE_COLUMNS]:
        raise DataError(f"beside steps or options, no attribute can be called {some(taken)}")
    rows = with_max_scores(rows_by_item(marks, matrix), highest, "max_score")
    if idle := [item for item, own in rows.items() if not any(own.masks)]:
        raise BankError(f"item {some(idle)} requires no attribute: its row of q is all zero")
    q: pd.DataFrame = structure_frame(rows, names)
    return q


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
    if has_structure(q) and items is not None:
        listed = answered_items(q) or []
        return renamed(q, {listed[at]: items[to] for to, at in enumerate(_order(listed, items))})
    matrix = as_numbers(q, "q")
    if matrix.ndim != 2 or matrix.size == 0:
        raise BankError(f"q must be a table of items by attributes, not shape {matrix.shape}")
    if len(matrix) != n_items:
        refuse_transposed(q, items, n_items)
    found = axis_labels(q, 0)
    labels = None if found is None else unique_labels(found, "q", BankError)
    order = np.arange(len(matrix)) if labels is None or items is None else _order(labels, items)
    if len(matrix) != n_items:
        raise BankError(f"q has {len(matrix)} rows for {n_items} items")
    described = {
        column: [values[row] for row in order] for column, values in metadata_of(q).items()
    }
    ids = labels if items is None else items
    return _frame(matrix[order], list(ids) if ids else None, axis_labels(q, 1), described)


def renamed(q: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    described = {
        column: {new: values.get(old) for old, new in names.items()}
        for column, values in q.attrs.get(METADATA, {}).items()
    }
    q = q.rename(index=lambda item: names[str(item)])
    q.attrs = {METADATA: described}
    return q


def _order(labels: Sequence[str], items: Sequence[str]) -> NDArray[np.intp]:
    """Return where each item stands among the labels of a Q-matrix."""
    spelled = respelled(labels, items)
    if set(spelled).isdisjoint(items):
        spelled = _named_by_number(spelled, items)
    return match_labels(spelled, items, "q")


def by_number(items: Iterable[str]) -> dict[str, str]:
    """Return items such as "Item 3" or "S03" by their numbers, as text."""
    return {re.sub(r"^\D*0*", "", item): item for item in items}


def _named_by_number(labels: list[str], items: Sequence[str]) -> list[str]:
    """Name the rows of a Q-matrix that R only numbered: "3" is "Item 3", or else the third."""
    serial = sorted(labels, key=lambda name: (len(name), name))
    if len(labels) != len(items) or not counts_rows(serial):
        return labels
    numbered = by_number(items)
    if numbered.keys() == set(labels):
        return [numbered[name] for name in labels]
    return list(items) if labels == serial else labels
