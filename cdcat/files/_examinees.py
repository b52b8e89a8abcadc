"""The column that identifies the examinees of a wide table."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from cdcat.errors import DataError
from cdcat.files._cells import is_word, label, number, stem
from cdcat.files._columns import ROW_NAMES, Column, counts_rows, looks_like_ids
from cdcat.files._request import Request
from cdcat.files._roles import EXAMINEE_NAMES, ORDER_NAMES, Roles
from cdcat.files._table import Table

MOST_ATTEMPTS = 4  # a column whose values repeat more often than this on average holds groups


def id_columns(
    table: Table, roles: Roles, request: Request, has_index: bool
) -> tuple[int | None, list[int]]:
    """Return the position of the examinees' IDs, if any, and of columns that only number rows."""
    columns = list(zip(*table.sample, strict=True))
    used = [
        place
        for place, cells in enumerate(columns)
        if table.header[place] or "".join(cells).strip()
    ]
    free = [place for place in used if roles.keys[place] is not None]
    numbering = []
    if table.has_header and used and roles.keys[first := used[0]] in ROW_NAMES:
        is_row_names = not table.header[first] or counts_rows(columns[first])
        numbering = [free.pop(0)] if is_row_names else []
    found = roles.find("examinee", EXAMINEE_NAMES[:-1])
    if found is not None or "examinee" in roles.named:
        return found, numbering
    holding_key = [place for place in free if any(map(request.is_key_row, columns[place]))]
    if holding_key:
        return holding_key[0], numbering
    if has_index:
        return None, numbering
    if not table.has_header:
        is_counted = request.items is not None and len(used) == len(request.items)
        is_ids = bool(free) and not is_counted and _are_labels(columns[free[0]], request)
        return free[0] if is_ids else None, []
    if numbering and not counts_rows(columns[numbering[0]]):
        return numbering[0], []

    items = _item_like(table.header, request)
    free = [place for place in free if roles.keys[place] not in ORDER_NAMES]
    labelled = [
        place for place in free if place not in items and _are_labels(columns[place], request)
    ]
    names = [place for place in labelled if any(map(is_word, columns[place]))]
    if subject := [place for place in labelled if roles.keys[place] == "subject"]:
        return subject[0], numbering
    leading = used[len(numbering) :][:1]
    if leading and leading[0] in (names if numbering else labelled):
        if request.attempt is not None:  # no row may be left out on the strength of a guess
            raise _may_identify(table.header[leading[0]])
        return leading[0], numbering
    return numbering[0] if numbering else None, []


def refuse_unused_ids(left_out: Mapping[int, Column], request: Request) -> None:
    """Refuse to number the examinees while a column that may name them is left out."""
    for place, column in sorted(left_out.items(), key=lambda pair: -len(pair[1].texts)):
        is_varied = 1 < len(column.texts) >= len(column) / MOST_ATTEMPTS
        is_candidate = column.key not in ORDER_NAMES and is_varied
        if is_candidate and (place == 0 or any(map(is_word, column.texts))):
            raise _may_identify(column.name)
    if request.attempt is not None:
        raise DataError(
            "attempts need a column of IDs to tell them by; name it with columns={'examinee': ...}"
        )


def _may_identify(name: str) -> DataError:
    return DataError(
        f"column {name!r} may identify the examinees; name the column that does, as "
        f"in columns={{'examinee': {name!r}}}, or pass columns={{'examinee': None}}"
    )


def require_same_people(ids: Column, other: Column, request: Request) -> None:
    """Refuse IDs that join rows which another column of IDs sets apart.

    Namesakes with IDs of their own stay apart, unless their rows could be the attempts asked about.
    """
    import pandas as pd

    filled = other.coded(lambda text: bool(label(text))) != 0
    own, others = (
        pd.Index(list(map(label, column.texts))).factorize()[0][column.codes[filled]]
        for column in (ids, other)
    )
    for first, second in [(own, others), (others, own)][: 2 if request.attempt else 1]:
        partner = np.zeros(first.max(initial=0) + 1, dtype=second.dtype)
        partner[first] = second
        if (partner[first] != second).any():
            raise DataError(
                f"columns {ids.name!r} and {other.name!r} differ on which rows are one examinee's; "
                f"name the one with the IDs, as in columns={{'examinee': {other.name!r}}}"
            )


def _item_like(header: Sequence[str], request: Request) -> set[int]:
    """Return the columns that are numbered like their neighbours, as I1 and I2 are."""
    stems = [stem(name) for name in header]
    shared = {own for own, following in pairwise(stems) if own == following}
    keyed = request.key if isinstance(request.key, dict) else ()
    return {
        place
        for place, own in enumerate(stems)
        if (own is not None and own in shared) or header[place] in keyed
    }


def _are_labels(cells: Sequence[str], request: Request) -> bool:
    is_decimal = any((value := number(cell)) is not None and value % 1 > 0 for cell in set(cells))
    if is_decimal and not any(map(is_word, cells)):
        return False
    return looks_like_ids(cells, request.meaning) or (len(cells) > 2 and counts_rows(cells))
