"""Long tables of responses, with a row for each answer."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.codes import RIGHT_OR_WRONG, Scale
from cdcat._util.options import some
from cdcat.errors import DataError
from cdcat.files._attempts import CHOOSE, chosen_rows
from cdcat.files._cells import MISSING, OTHER, flag, keyword, respelled
from cdcat.files._columns import Codes, Column
from cdcat.files._examinees import require_same_people
from cdcat.files._frames import as_text
from cdcat.files._record import CODE_BITS, Choices, Log, Record, own_scales
from cdcat.files._request import Request
from cdcat.files._roles import (
    EXAMINEE_NAMES,
    NAME_THE_LOG,
    ORDER_NAMES,
    RAW_NAMES,
    RIGHT_OR_WRONG_NAMES,
    SCORED_NAMES,
    Roles,
    identities,
)
from cdcat.files._scoring import AS_BINARY, Key, not_a_response
from cdcat.files._table import Table

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 2**31 - 1
BLOCK = 2**16
_SCORE_LIKE = re.compile("correct|score|point|mark|grade|credit|result|outcome|right")


def read_log(table: Table, roles: Roles, item: int, request: Request) -> Record:
    examinee = roles.find("examinee", EXAMINEE_NAMES)
    preferred = SCORED_NAMES + RAW_NAMES if request.key is None else RAW_NAMES
    answer = roles.find("answer", preferred)
    if examinee is None or answer is None:
        raise DataError(
            "responses need a column per item, or columns for the examinee, item and answer; "
            f"these are {some(table.header, 8)}. If this is a log, {NAME_THE_LOG}"
        )
    is_told = "answer" in roles.named or request.key is not None
    rivals = [] if is_told else _rivals(table, roles, answer, request.is_binary)
    order = roles.find("order", ORDER_NAMES) if request.attempt else None
    other_ids = roles.other_ids(examinee)
    places = list(dict.fromkeys([examinee, item, answer, *rivals, *other_ids, *_listed(order)]))
    columns = dict(zip(places, table.columns(places, MAX_ROWS) or (), strict=True))
    for rival in rivals:
        _require_agreement(columns[answer], columns[rival])
    used = {examinee, item, answer, roles.named.get("order")}
    if unused := [name for place, name in enumerate(table.header) if name and place not in used]:
        request.notes.add(f"column {some(unused, 20)} is left out")

    key = None
    if key_rows := request.key_rows(columns[examinee]):
        is_key = np.isin(columns[examinee].codes, key_rows)
        key = _key_in_rows(columns[item].only(is_key), columns[answer].only(is_key))
        if is_key.all():
            raise DataError("the table holds nothing but the key")
        columns = {place: column.only(~is_key) for place, column in columns.items()}
    rows, ids = identities(columns[examinee], "examinee", request.notes)
    if "examinee" not in roles.named:
        _require_people(columns[examinee], ids)
    for other in other_ids:
        if len(columns[other].texts) < len(columns[other]):  # or else it is the rows' own key
            require_same_people(columns[examinee], columns[other], request)
    items, labels = _items(columns[item], request)
    key = key or request.outside_key(labels)
    scales = request.scales_of(labels)
    own = own_scales(labels, scales)
    if own and roles.keys[answer] in RIGHT_OR_WRONG_NAMES:
        _refuse_right_or_wrong(columns[answer], items, labels, own)
    scores = _scores(columns[answer], items, labels, own, key, request)
    if scores.max() == OTHER:
        row = int(scores.argmax())
        place = f"row {columns[answer].lines[row]}, examinee {str(ids[rows[row]])!r}"
        cell = columns[answer].cell(row)
        place, scale = f"{place}, item {labels[items[row]]!r}", scales[items[row]]
        raise not_a_response(place, cell, key is not None, scale)

    given = np.flatnonzero(scores != MISSING) if MISSING in scores else slice(None)
    entries = Log.pack(rows[given], items[given], scores[given])
    entries.sort()
    if n_repeats := _count_repeats(entries):
        given = np.arange(len(rows))[given]
        if request.attempt is None:
            _require_same_answers(entries, ids, labels, scales)
        times = None if order is None else columns[order].only(given)
        groups = Log.pack(rows[given], items[given], np.uint8(0))
        given = given[
            chosen_rows(groups, request.attempt or "first", times, "order" in roles.named)
        ]
        entries = Log.pack(rows[given], items[given], scores[given])
        request.notes.add(f"{n_repeats:,} repeated answer(s) are left out")
    choices = {}
    if key is not None:
        choices = _choices(rows[given], items[given], labels, columns[answer].only(given), key)
    log = Log(entries, len(ids), len(labels))
    return Record(ids, labels, log, has_item_order=False, choices=choices, scales=own)


def _count_repeats(entries: NDArray[np.int64]) -> int:
    """Count the entries that differ from the one before in nothing but the answer."""
    blocks = (entries[start : start + BLOCK + 1] for start in range(0, len(entries), BLOCK))
    return sum(int(np.count_nonzero((block[1:] ^ block[:-1]) < 2**CODE_BITS)) for block in blocks)


def _listed(place: int | None) -> list[int]:
    return [] if place is None else [place]


def _rivals(table: Table, roles: Roles, answer: int, are_binary: bool) -> list[int]:
    """Return the other columns that may say who was right."""
    is_scored = roles.keys[answer] in SCORED_NAMES
    cells = {row[answer].strip().casefold() for row in table.sample}
    may_be_choices = not is_scored and not cells.isdisjoint(("true", "false"))

    def is_rival(place: int, key: str) -> bool:
        is_binary = all(flag(row[place]) != OTHER for row in table.sample)
        is_named_so = bool(_SCORE_LIKE.search(key)) and not re.search("max|possible", key)
        if not are_binary:  # a column of right and wrong must not pass for the scores beside it
            return is_named_so or key in RAW_NAMES
        if is_scored:
            return key in SCORED_NAMES and is_binary
        varies = len({flag(row[place]) for row in table.sample} - {MISSING}) > 1
        return is_named_so or (may_be_choices and is_binary and varies)

    known = EXAMINEE_NAMES + ORDER_NAMES
    return [
        place
        for place, key in enumerate(roles.keys)
        if key and place != answer and not key.startswith("item") and key not in known
        if is_rival(place, key)
    ]


def _require_agreement(answer: Column, rival: Column) -> None:
    if not rival.is_empty and not np.array_equal(answer.flags, rival.flags):
        raise DataError(
            f"columns {answer.name!r} and {rival.name!r} differ, and either may say who was right; "
            f"name the one that does, as in columns={{'answer': {rival.name!r}}}"
        )


def _refuse_right_or_wrong(
    answer: Column, items: Codes, labels: Sequence[str], own: Mapping[str, Scale]
) -> None:
    """A 1 for "right" must not pass for the first of several points."""
    answered = (labels[item] for item in np.unique(items[answer.flags != MISSING]).tolist())
    if OTHER not in answer.flags and (several := [item for item in answered if item in own]):
        raise DataError(
            f"column {answer.name!r} says right or wrong, but item {some(several)} takes scores or "
            f"options. If these are such answers, pass columns={{'answer': {answer.name!r}}}; if "
            f"not, {AS_BINARY}"
        )


def _require_people(column: Column, ids: pd.Index) -> None:
    is_row_key = column.key == "id" and len(ids) == len(column) > 1
    if is_row_key or (column.key == "subject" and len(ids) == 1):
        reason = "differs on every row" if is_row_key else "is the same on every row"
        raise DataError(
            f"column {column.name!r} {reason}, so it does not say who answered; name the column "
            "that does with columns={'examinee': ...}"
        )


def _items(column: Column, request: Request) -> tuple[Codes, list[str]]:
    """Return each row's item and the items, which are in the order wanted if they can be."""
    codes, ids = identities(column, "item", request.notes)
    labels, wanted = list(map(as_text, ids.tolist())), request.items
    if wanted is None:
        return codes, labels
    position = {item: place for place, item in enumerate(wanted)}
    ranks = [position.get(item, len(wanted)) for item in respelled(labels, wanted)]
    order = np.argsort(ranks, kind="stable")
    return np.argsort(order).astype(np.int32)[codes], [labels[place] for place in order.tolist()]


def _key_in_rows(items: Column, answers: Column) -> Key:
    entries: dict[str, str] = {}
    for item, cell in zip(items.labels(), answers.cells, strict=True):
        if keyword(entries.setdefault(item, cell)) != keyword(cell):
            raise DataError(f"item {item!r} has two keys")
    return Key(entries, list(entries))


def _scores(
    column: Column,
    items: Codes,
    labels: Sequence[str],
    own: Mapping[str, Scale],
    key: Key | None,
    request: Request,
) -> NDArray[np.uint8]:
    import pandas as pd

    scoring = request.scoring
    if key is None and not own:
        return column.coded(scoring.scored)
    if key is not None:
        key.leave_out(own)
        if unkeyed := [item for item in labels if item not in key.choices and item not in own]:
            raise DataError(f"the key has no entry for item {some(unkeyed)}")

    def meaning(item: int, text: int) -> int:
        if key is None or labels[item] in own:
            return request.answer(column.texts[text], own.get(labels[item], RIGHT_OR_WRONG))
        return scoring.chosen(column.texts[text], key.choices[labels[item]], key.are_letters)

    codes, pairs = pd.factorize(items.astype(np.int64) * len(column.texts) + column.codes)
    meanings = bytes(meaning(*divmod(pair, len(column.texts))) for pair in pairs.tolist())
    return np.frombuffer(meanings, dtype=np.uint8)[codes]


def _require_same_answers(
    entries: NDArray[np.int64], ids: pd.Index, labels: Sequence[str], scales: Sequence[Scale]
) -> None:
    changes = entries[1:] ^ entries[:-1]
    differs = (changes > 0) & (changes < 2**CODE_BITS)
    if differs.any():
        examinee, rest = divmod(int(entries[differs.argmax()]), 2**32)
        item = rest >> CODE_BITS
        is_binary = scales[item] == RIGHT_OR_WRONG
        both = "both a right and a wrong answer" if is_binary else "two different answers"
        raise DataError(
            f"examinee {str(ids[examinee])!r} has {both} to item {labels[item]!r}; {CHOOSE}"
        )


def _choices(
    rows: NDArray[Any], items: Codes, labels: Sequence[str], answers: Column, key: Key
) -> dict[str, Choices]:
    by_item = np.argsort(items, kind="stable")
    ends = np.cumsum(np.bincount(items, minlength=len(labels)))
    return {
        item: Choices(key.choices[item], rows[own], answers.codes[own], answers.texts)
        for item, own in zip(labels, np.split(by_item, ends[:-1]), strict=True)
        if item in key.choices
    }
