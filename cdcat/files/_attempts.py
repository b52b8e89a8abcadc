"""Choosing one of an examinee's repeated attempts."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcat.errors import DataError
from cdcat.files._cells import number
from cdcat.files._columns import Column

ATTEMPTS = ("first", "last")
CHOOSE = "choose one with attempt='first' or attempt='last'"


def chosen_rows(
    groups: NDArray[Any], attempt: str, order: Column | None, is_order_named: bool
) -> NDArray[np.intp]:
    """Return the row of each group's first or last attempt, in ascending order of group.

    Attempts follow a column that the user named, or else the rows. If a column that looks like a
    time may give them another order than the rows do, only the user can say which holds.
    """
    by_group = np.argsort(groups, kind="stable")
    is_new = np.concatenate([[True], np.diff(groups[by_group]) != 0])
    is_final = np.append(is_new[1:], True)
    is_chosen = is_new if attempt == "first" else is_final
    by_row = by_group[is_chosen]
    if order is None:
        return by_row
    is_repeated = ~(is_new & is_final)
    rows, choices = by_group[is_repeated], []
    for times in _readings(order.only(rows)):
        by_time = by_group.copy()
        by_time[is_repeated] = rows[np.lexsort((times, groups[rows]))]
        choices.append(by_time[is_chosen])
    if not choices or not np.array_equal(choices[0], choices[-1]):
        raise DataError(
            f"column {order.name!r} does not put the attempts in order; it needs numbers, or dates "
            "written as 2026-03-04. To go by the rows, pass columns={'order': None}"
        )
    if not is_order_named and not np.array_equal(choices[0], by_row):
        raise DataError(
            f"the rows and column {order.name!r} put the attempts in different orders; pass "
            f"columns={{'order': {order.name!r}}} to go by that column, or "
            "columns={'order': None} to go by the rows"
        )
    return choices[0]


def _readings(column: Column) -> list[NDArray[Any]]:
    """Return the cells as numbers or as times; a date such as 03/04/2026 has two readings."""
    import pandas as pd

    numbers = list(map(number, column.texts))
    if None not in numbers:
        return [np.array(numbers)[column.codes]]
    times = pd.to_datetime(column.texts, format="ISO8601", utc=True, errors="coerce")
    readings = [times]
    if times.hasnans:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the formats and zones that pandas infers
            readings = [
                pd.to_datetime(column.texts, dayfirst=is_first, utc=True, errors="coerce")
                for is_first in (False, True)
            ]
    return [times.asi8[column.codes] for times in readings if not times.hasnans]
