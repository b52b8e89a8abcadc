"""Rows that sum a table up, or give its items' points, and so are no examinee or item."""

import re
from collections.abc import Sequence

import numpy as np

from cdcat.files._cells import ONE, OTHER, ZERO, flag, is_word, label
from cdcat.files._columns import Column
from cdcat.files._notes import Notes

_SUMMARY = re.compile(
    r"(?i)((grand|overall|group|class|item|column) )?(totals?|sum|mean|averages?|avg)( score)?:?"
    r"|(percent|%|proportion|number) (correct|right)"
)
_POINTS = re.compile(r"(?i)points possible|possible points|max(imum|\.)? (points|score|marks?)")
_NO_PERSON = ("points", "out of")  # an item or its topic may be called so
_EDGE = 5  # such rows are among this many at the top or the bottom


def without_totals(
    columns: Sequence[Column], notes: Notes, are_examinees: bool = False
) -> list[Column]:
    """Return the columns without closing rows of totals or means, and rows of points possible."""
    n_rows = len(columns[0])
    found = {}
    for row in range(n_rows - 1, max(n_rows - _EDGE, 1) - 1, -1):
        name = _row_name(columns, row)
        if not (_SUMMARY.fullmatch(name) and _sums_up(columns, row)):
            break
        found[row] = name
    for row in {*range(min(_EDGE, n_rows)), n_rows - 1}:
        name = _row_name(columns, row)
        if _POINTS.fullmatch(name) or (are_examinees and name.casefold() in _NO_PERSON):
            found[row] = name
    if not 0 < len(found) < n_rows:
        return list(columns)
    for row, name in sorted(found.items()):
        notes.add(f"row {columns[0].lines[row]} ({name!r}) is left out, as a summary", True)
    kept = np.delete(np.arange(n_rows), list(found))
    return [column.only(kept) for column in columns]


def _row_name(columns: Sequence[Column], row: int) -> str:
    cells = (column.cell(row) for column in columns)
    return label(next(filter(is_word, cells), ""))


def _sums_up(columns: Sequence[Column], row: int) -> bool:
    """An item may be called "Mean". Its entries are 0 and 1, and need not agree with the others."""
    sums = means = True
    for column in columns:
        own = flag(column.cell(row))
        if is_word(column.cell(row)) or len(column.texts) > 20:
            continue
        above = column.entries[:row]
        n_ones, n_zeros = np.count_nonzero(above == ONE), np.count_nonzero(above == ZERO)
        if own == OTHER and 2 * (n_ones + n_zeros) > np.count_nonzero(above == OTHER):
            return True
        if own in (ZERO, ONE):
            sums &= n_ones == own
            means &= (n_zeros if own == ONE else n_ones) == 0
    return bool(sums or means)
