"""Items from tables of answers by profiles, and those tables back."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from cdcat._bank.answers import Binary, Item, Options, Table, group_of, option_groups
from cdcat._bank.codes import RIGHT_OR_WRONG, Scale
from cdcat._bank.layout import Layout
from cdcat._bank.models import SAME_PROBABILITY, Floats, fill_unreachable, level_of
from cdcat._bank.profiles import Masks, expanded_profiles, parse_label, reduced_profiles
from cdcat._bank.structure import Rows
from cdcat._util.labelled import as_numbers, as_pandas, as_series, is_pandas, per_label
from cdcat._util.options import is_missing, shown, some
from cdcat.errors import BankError, LimitError

MAX_TABLE_CELLS = 2**27
ROUNDED_SUM = 0.005  # per answer: a table printed to two decimals is still a distribution


def items_from_tables(layout: Layout, rows: Sequence[Rows], tables: Any, keys: Any) -> list[Item]:
    keys = {} if keys is None else as_series(keys, "keys")
    if not hasattr(keys, "items"):
        raise BankError(f"keys must map item IDs to options, not {shown(keys)}")
    by_item = {str(item): key for item, key in keys.items() if not is_missing(key)}
    if unknown := sorted(by_item.keys() - set(layout.items)):
        raise BankError(f"keys names {some(unknown)}, which q does not have")
    return [
        _item(layout, position, rows[position], table, by_item.get(layout.items[position]))
        for position, table in enumerate(per_label(tables, "tables", layout.items))
    ]


def _item(layout: Layout, position: int, rows: Rows, table: Any, key: object) -> Item:
    """Return an item from its table. With coded options it is MC-DINA, and the table must agree."""
    item, required = layout.items[position], int(layout.masks[position])
    name = f"the table of item {item!r}"
    frame = as_pandas(table, name)
    if not is_pandas(frame) or frame.ndim != 2:
        raise BankError(f"{name} must be a DataFrame of answers by profile strings")
    if "answer" in frame.columns:
        frame = frame.set_index("answer")
    scale = _scale(item, rows, list(frame.index), key)
    labels = frame.index if scale.has_options else map(_as_number, frame.index)
    codes = [scale.find(label) for label in labels]
    if len(codes) != len(scale) or set(codes) != set(range(len(scale))):
        wanted = some(scale.listed)
        raise BankError(f"{name} needs one row for each of {wanted}, not {some(frame.index)}")
    values = checked_distributions(as_numbers(frame, name)[np.argsort(np.array(codes))], name)
    profiles = _profiles(layout, required, list(frame.columns), name)

    if rows.scale.has_options:
        groups = option_groups(scale, rows.masks)
        kinds, reason = group_of(groups, profiles), "the q-vectors of its options"
        by_group, known = _by_kind(layout, values, profiles, kinds, len(groups), name, reason)
        by_group[:, ~known] = by_group[:, [-1]]  # no permitted profile is in these groups
        return Options(scale, rows.masks, by_group)
    cells, n_cells = reduced_profiles(profiles, required), 2 ** required.bit_count()
    chances, known = _by_kind(layout, values, profiles, cells, n_cells, name, "its row of q")
    # A cell that a hierarchy rules out is like the best of those that it contains.
    order = np.argsort(chances[-1], kind="stable")
    ranks = fill_unreachable(np.argsort(order).astype(float), known).astype(int)
    chances = chances.take(order[ranks], axis=1)
    if scale == RIGHT_OR_WRONG:
        return Binary(required, "gdina", chances[1])
    return Table(scale, required, chances)


def full_table(items: Iterable[Item], shape: tuple[int, int, int], profiles: Masks) -> Floats:
    """Return the chance of each answer, as codes by items by profiles."""
    require_small_table(shape)
    table = np.zeros(shape)
    for position, item in enumerate(items):
        chances = chances_by_profile(item, profiles)
        table[: len(chances), position] = chances
    return table


def require_small_table(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_TABLE_CELLS:
        raise LimitError(
            f"a table of {shape[-2]:,} items by {shape[-1]:,} profiles is past the limit of "
            f"{MAX_TABLE_CELLS:,} cells; bank.levels holds the same probabilities"
        )


def chances_by_profile(item: Item, profiles: Masks) -> Floats:
    """Return the chance of each answer, as codes by these profiles."""
    if isinstance(item, Binary):
        success = item.levels[level_of(item.model, item.required, profiles)]
        return np.array([1 - success, success])
    return item.chances[:, reduced_profiles(profiles, item.required)]


def _scale(item: str, rows: Rows, labels: list[Any], key: object) -> Scale:
    if len(rows.masks) > 1:
        if key is not None and rows.scale.find(key) != len(rows.scale) - 1:
            raise BankError(f"item {item!r} has the key {rows.scale.key!r} in q, not {shown(key)}")
        return rows.scale
    if key is not None:
        return Scale.of_options(labels, key, item)
    scale = Scale.of_scores(len(labels) - 1, item)
    if any(scale.find(_as_number(label)) is None for label in labels):
        raise BankError(
            f"item {item!r} has the answers {some(labels)}, which are not scores from 0 up; "
            "if they are options, name the right one in keys="
        )
    return scale


def _as_number(label: object) -> object:
    return int(label) if isinstance(label, str) and label.isdecimal() and len(label) < 9 else label


def checked_distributions(values: Floats, name: str) -> Floats:
    is_invalid = ~((values >= 0) & (values <= 1))
    if is_invalid.any():
        raise BankError(f"{name} holds {values[is_invalid][0]:.10g}, which is not in [0, 1]")
    sums = values.sum(axis=0)
    is_off = abs(sums - 1) > ROUNDED_SUM * len(values)
    if is_off.any():
        raise BankError(f"{name} has a column that sums to {sums[is_off][0]:.6g}, not 1")
    return values / np.where(abs(sums - 1) < 1e-12, 1, sums)  # an exact table keeps its bits


def _profiles(layout: Layout, required: int, labels: list[Any], name: str) -> Masks:
    """Return the masks of columns that name whole profiles, or the item's own attributes alone."""
    n_required, n_attributes = required.bit_count(), len(layout.attributes)
    is_reduced = all(isinstance(label, str) and len(label) == n_required for label in labels)
    width = n_required if is_reduced else n_attributes
    masks = np.array([parse_label(label, width, name) for label in labels], dtype=np.int64)
    if len(set(masks.tolist())) < len(masks):
        raise BankError(f"{name} lists a profile twice")
    masks = expanded_profiles(masks, required) if is_reduced else masks
    if len(missing := np.setdiff1d(layout.space.masks & required, masks & required)):
        example = layout.space.masks[layout.space.masks & required == missing[0]][0]
        raise BankError(f"{name} has no column for profile {layout.space.label(example)}")
    return masks


def _by_kind(
    layout: Layout, values: Floats, profiles: Masks, kinds: Masks, size: int, name: str, reason: str
) -> tuple[Floats, Any]:
    """Return one column for each kind of profile, whose columns must agree, and which occur."""
    table = np.zeros((len(values), size))
    present, firsts = np.unique(kinds, return_index=True)
    table[:, present] = values[:, firsts]
    differs = (abs(table[:, kinds] - values) > SAME_PROBABILITY).any(axis=0)
    if differs.any():
        pair = profiles[[np.argmax(kinds == kinds[differs][0]), differs.argmax()]]
        raise BankError(
            f"{name} differs between profiles {' and '.join(map(layout.space.label, pair))}, "
            f"which {reason} cannot tell apart"
        )
    return table, np.bincount(kinds, minlength=size) > 0
