"""A Q-matrix in which an item may have several rows: one for each step, or for each option."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cdcat._bank.answers import Item, Options, Steps, Table
from cdcat._bank.codes import RIGHT_OR_WRONG, Scale
from cdcat._bank.layout import STRUCTURE_COLUMNS, Layout
from cdcat._bank.profiles import Hierarchy, to_masks, to_matrix
from cdcat._util.labelled import as_numbers, as_pandas, axis_labels, is_pandas
from cdcat._util.options import as_label, is_missing, shown, some, suggestion
from cdcat.errors import BankError


class Rows(NamedTuple):
    """What a Q-matrix says of one item."""

    scale: Scale
    masks: tuple[int, ...]  # by step, or by option as listed; a binary item has one


class Structure(NamedTuple):
    """`layout` has one row per item, which joins the attributes of all its `rows`."""

    layout: Layout
    rows: tuple[Rows, ...]


def has_structure(q: Any) -> bool:
    """Tell whether a Q-matrix has a column `step` or `option` that is not an attribute."""
    frame = as_pandas(q, "q")
    if not is_pandas(frame) or frame.ndim != 2:
        return False
    marks = frame.loc[:, frame.columns.isin(["step", "option"])]
    if marks.empty:
        return False
    ids = frame["item"] if "item" in frame.columns else frame.index
    return bool(ids.duplicated().any() or not marks.isin([0]).any(axis=None))


def structure_of(
    q: Any, items: Any = None, attributes: Any = None, hierarchy: Hierarchy | None = None
) -> Structure:
    """Read any Q-matrix. With steps or options, its index or its column `item` names the items."""
    if not has_structure(q):
        layout = Layout(q, items, attributes, hierarchy)
        return Structure(layout, tuple(Rows(RIGHT_OR_WRONG, (m,)) for m in layout.masks.tolist()))
    import pandas as pd

    frame = as_pandas(q, "q")
    frame = frame.set_index("item") if "item" in frame.columns else frame
    if axis_labels(frame, 0) is None or not frame.columns.is_unique:
        raise BankError("a q with steps or options needs item IDs, and distinct names of columns")
    marks = frame.reindex(columns=STRUCTURE_COLUMNS)
    frame = frame.drop(columns=list(STRUCTURE_COLUMNS), errors="ignore")
    matrix, places = as_numbers(frame, "q"), _places(frame)
    joined = pd.DataFrame([_joined(matrix[at]) for at in places.values()], [*places], frame.columns)
    layout = Layout(joined, items, attributes, hierarchy)
    order = [[*map(str, frame.columns)].index(name) for name in layout.attributes]
    rows = rows_by_item(marks, matrix[:, order])
    return Structure(layout, tuple(rows[item] for item in layout.items))


def rows_by_item(marks: Any, matrix: Any) -> dict[str, Rows]:
    """Return the items of a frame of the `STRUCTURE_COLUMNS`, given its rows' entries of Q."""
    cells, masks = marks.to_numpy(dtype=object), to_masks(matrix.astype(np.int8))
    return {item: _rows(item, cells[at], masks[at].tolist()) for item, at in _places(marks).items()}


def with_max_scores(
    rows: Mapping[str, Rows], max_scores: Mapping[str, int], name: str
) -> dict[str, Rows]:
    """Return the items with these highest scores. A single row then serves all of the steps."""
    rows = dict(rows)
    for item, highest in max_scores.items():
        if item not in rows:
            raise BankError(f"{name} names {item!r}, which q lacks{suggestion(item, rows)}")
        scale = Scale.of_scores(highest, item)
        if len(rows[item].masks) == 1:
            rows[item] = Rows(scale, rows[item].masks * highest)
        elif rows[item].scale != scale:
            raise BankError(
                f"{name} gives item {item!r} {highest}, but by q its answer is {rows[item].scale}"
            )
    return rows


def rows_of(item: Item) -> Rows:
    """Return an item's rows. A table has all its attributes on each step, or on its key."""
    if isinstance(item, Steps):
        return Rows(item.scale, tuple(step.required for step in item.steps))
    if isinstance(item, Options):
        return Rows(item.scale, item.coding)
    if isinstance(item, Table):
        scale = item.scale
        if scale.has_options:
            return Rows(scale, tuple(item.required * (one == scale.key) for one in scale.listed))
        return Rows(scale, (item.required,) * (len(scale) - 1))
    return Rows(RIGHT_OR_WRONG, (item.required,))


def structure_frame(rows: Mapping[str, Rows], attributes: Sequence[str]) -> Any:
    """Undo `structure_of`. Columns that no item uses are left out."""
    import pandas as pd

    marks, index = list[tuple[Any, ...]](), []
    for item, (scale, masks) in rows.items():
        index += [item] * len(masks)
        if len(masks) == 1:
            marks.append((None, None, None))
        elif scale.has_options:
            marks += [(None, option, int(option == scale.key)) for option in scale.listed]
        else:
            marks += [(step, None, None) for step in scale.listed[1:]]
    labels = pd.Index(index, name="item")
    front = pd.DataFrame(marks, labels, STRUCTURE_COLUMNS).astype({"step": "Int64", "key": "Int64"})
    all_masks = np.array([mask for own in rows.values() for mask in own.masks])
    matrix = pd.DataFrame(to_matrix(all_masks, len(attributes)), labels, list(attributes))
    return pd.concat([front.dropna(axis=1, how="all"), matrix], axis=1)


def _places(frame: Any) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for row, label in enumerate(frame.index):
        places.setdefault(as_label(label, "item", BankError), []).append(row)
    return places


def _joined(rows: Any) -> Any:
    """Return the attributes of any row, or else a row with an odd entry, for `Layout` to name."""
    is_odd = (rows != 0) & (rows != 1)
    return rows[is_odd.any(axis=1).argmax()] if is_odd.any() else rows.max(axis=0)


def _rows(item: str, marks: Any, masks: list[int]) -> Rows:
    steps, options, keys = marks.T
    if not all(map(_is_blank, options)):
        if not all(map(_is_blank, steps)):
            raise BankError(f"item {item!r} has both steps and options")
        return _option_rows(item, options, keys, masks)
    if len(masks) == 1 and _is_blank(steps[0]):
        return Rows(RIGHT_OR_WRONG, (masks[0],))
    scale = Scale.of_scores(len(masks), item)
    numbers = [None if isinstance(step, bool) else scale.find(step) for step in steps]
    if set(numbers) != set(scale.listed[1:]):
        raise BankError(
            f"item {item!r} has {len(masks)} rows, so its steps must be 1 to {len(masks)}, "
            f"not {some(steps)}"
        )
    if not all(masks):
        raise BankError(f"step {numbers[masks.index(0)]} of item {item!r} requires no attribute")
    return Rows(scale, tuple(masks[numbers.index(step)] for step in range(1, len(masks) + 1)))


def _option_rows(item: str, options: Any, keys: Any, masks: list[int]) -> Rows:
    flags = [0 if _is_blank(key) else RIGHT_OR_WRONG.find(key) for key in keys]
    if None in flags or flags.count(1) != 1:
        raise BankError(
            f"item {item!r} needs a 1 in the column `key` for exactly one option, "
            f"not {shown(list(keys))}"
        )
    if not masks[flags.index(1)]:
        raise BankError(f"the key of item {item!r} requires no attribute")
    return Rows(Scale.of_options(options, options[flags.index(1)], item), tuple(masks))


def _is_blank(cell: object) -> bool:
    return is_missing(cell) or (isinstance(cell, str) and not cell.strip())
