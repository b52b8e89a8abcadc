"""Which condition each other one is compared with."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

GROUPS = ["bank", "population", "design"]
LENGTHS = ("max_items", "min_items")

# For each condition, the position of its baseline in the table of conditions, or -1.
Partners = Any


def partners(conditions: pd.DataFrame, compared: Collection[str], is_base: Any) -> Partners:
    """Pair conditions with the baseline that differs from them only in the `compared` columns."""
    groups = {column: group_of(conditions, column) for column in conditions.columns}
    free = {*compared, *(groups[column] for column in compared)}
    # A whole label is compared with all its options; a single option, at equal values of the rest.
    held = [name for name in groups if name not in free and groups[name] not in compared]
    kinds = np.zeros(len(conditions), dtype=int)
    if held:
        kinds = conditions.groupby(held, sort=False, dropna=False).ngroup().to_numpy()
    based_kinds, firsts = np.unique(kinds[is_base], return_index=True)
    base_of_kind = np.full(len(conditions), -1)
    base_of_kind[based_kinds] = np.flatnonzero(is_base)[firsts]
    has_options = conditions[list(compared)].notna().all(axis=1).to_numpy()
    return np.where(has_options & ~is_base, base_of_kind[kinds], -1)


def default_partners(conditions: pd.DataFrame, designs: Mapping[str, Any]) -> Partners:
    """Compare with the first level of the first varied option, at equal values of the others.

    Designs that this leaves out are paired by the next option, and then with the first design.
    All of that is tried within each test length first, since length is seldom the question.
    """
    options = [name for name in conditions.columns[3:] if group_of(conditions, name) == "design"]
    spans = {label: str([*map(design.get, LENGTHS)]) for label, design in designs.items()}
    lengths = conditions["design"].map(spans).to_numpy()
    by_option = [_with_first_level(conditions, name) for name in options]
    rows = pd.Series(np.arange(len(conditions)))
    settings = [conditions[group].to_numpy() for group in GROUPS[:2]]
    firsts = rows.groupby([*settings, lengths]).transform("first").to_numpy()
    found = np.full(len(conditions), -1)
    for bases in (
        *(np.where(lengths[bases] == lengths, bases, -1) for bases in by_option),
        np.where(firsts == rows, -1, firsts),
        *by_option,
        _with_first_level(conditions, "design"),
    ):
        is_left = (found < 0) & ~np.isin(rows, found)
        found[is_left] = bases[is_left]
    return found


def _with_first_level(conditions: pd.DataFrame, column: str) -> Partners:
    levels = conditions[column]
    return partners(conditions, [column], levels.isin(levels.dropna()[:1]).to_numpy())


def group_of(conditions: pd.DataFrame, column: str) -> str:
    """Return whether a column describes the bank, the population or the design."""
    if column in GROUPS:
        return column
    for group in ("design", "population"):
        if conditions.groupby(group)[column].nunique(dropna=False).max() == 1:
            return group
    return "bank"
