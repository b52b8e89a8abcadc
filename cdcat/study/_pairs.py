"""Which condition each other one is compared with."""

from collections.abc import Collection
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


def default_partners(conditions: pd.DataFrame) -> Partners:
    """Compare with the first level of the first varied option, at equal values of the others.

    Test length comes last, since it is seldom the question. Designs that this leaves out are
    paired by the next option, and in the end with the first design.
    """
    options = [name for name in conditions.columns[3:] if group_of(conditions, name) == "design"]
    found = np.full(len(conditions), -1)
    for column in [*sorted(options, key=lambda name: name in LENGTHS), "design"]:
        levels = conditions[column]
        is_base = levels.isin(levels.dropna()[:1]).to_numpy()
        is_left = (found < 0) & ~np.isin(np.arange(len(found)), found)
        found[is_left] = partners(conditions, [column], is_base)[is_left]
    return found


def group_of(conditions: pd.DataFrame, column: str) -> str:
    """Return whether a column describes the bank, the population or the design."""
    if column in GROUPS:
        return column
    for group in ("design", "population"):
        if conditions.groupby(group)[column].nunique(dropna=False).max() == 1:
            return group
    return "bank"
