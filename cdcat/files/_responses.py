"""Responses from a file, a frame or an array, scored and matched to the items."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from cdcat._bank.bank import ItemBank
from cdcat._bank.structure import has_structure
from cdcat._util.labelled import as_numbers, axis_labels
from cdcat._util.options import shown, some
from cdcat.errors import DataError
from cdcat.files._cells import OTHER, keyword, number
from cdcat.files._columns import counts_rows
from cdcat.files._frames import FrameTable
from cdcat.files._log import read_log
from cdcat.files._q import (
    NUMBERED,
    answered_items,
    as_q,
    attribute_names,
    by_number,
    renamed,
    scales_of,
)
from cdcat.files._record import ORDERED, Record, for_items, own_scales
from cdcat.files._request import Request, Scales
from cdcat.files._review import unchosen_keys, unreached_scores
from cdcat.files._roles import EXAMINEE_NAMES, LOGGED_ITEM_NAMES, NAME_THE_LOG, Roles
from cdcat.files._source import Sheet, Source
from cdcat.files._table import Table
from cdcat.files._wide import clean_frame, read_wide

if TYPE_CHECKING:
    import pandas as pd


def read_responses(
    source: Any,
    items: Iterable[object] | None = None,
    *,
    q: Any = None,
    columns: Mapping[str, Any] | None = None,
    key: Any = None,
    codes: Mapping[Any, int | None] | None = None,
    attempt: str | None = None,
    encoding: str | None = None,
    sheet: Sheet = None,
) -> pd.DataFrame:
    """Read responses that have a column per item, or a row per answer.

    Parameters
    ----------
    source
        A CSV, TSV or xlsx file, a frame or a 2-D array.
    items
        The result's columns, matched by label; a source without labels is matched by position.
    q
        A Q-matrix, its path, or a bank. It says what the items are, and which of them take scores
        or options.
    columns
        The column that holds the "examinee", the "item", the "answer" or the "order" of attempts:
        its name, its number from 1, or None if there is none.
    key
        The right choices: a mapping from item to choice, a path, or the ID of a row.
    codes
        What other cells mean: 1 is right, 0 is wrong, and None is not given.
    attempt
        "first" or "last", where an examinee answered more than once.
    encoding
        The code page of a file that is not in Unicode.
    sheet
        The sheet of the first workbook, or a mapping such as {"responses": "A", "key": "B"}.

    Returns
    -------
    DataFrame
        Examinees by item IDs, as float32: 1 right, 0 wrong, NaN not given. An item with steps has
        its score, and one with options has those as text.

    Examples
    --------
    >>> read_responses("raw.csv", key={"I1": "B", "I2": "D"}, codes={9: None})  # doctest: +SKIP
    """
    request = Request(Source(source, sheet, encoding), items, columns, key, codes, attempt)
    frame = load_record(for_q(request, q)).to_frame()
    request.notes.warn(are_listed=True)
    return frame


def read_record(
    source: Any,
    items: Iterable[object] | None = None,
    *,
    q: Any = None,
    columns: Mapping[str, Any] | None = None,
    key: Any = None,
    codes: Mapping[Any, int | None] | None = None,
    attempt: str | None = None,
    encoding: str | None = None,
    sheet: Sheet = None,
) -> Record:
    """Read what `read_responses` does, but keep a log sparse, for `calibrate` and `replay`."""
    request = Request(Source(source, sheet, encoding), items, columns, key, codes, attempt)
    record = load_record(for_q(request, q))
    request.notes.warn(are_listed=True)
    return record


def given_record(
    responses: Any,
    items: Iterable[object] | None = None,
    *,
    q: Any = None,
    scales: Scales | None = None,
) -> Record:
    """Read the responses of a function whose result does not list what was left out."""
    request = Request(Source(responses), items, None, None, None, None, scales)
    record = load_record(for_q(request, q))
    request.notes.warn()
    return record


def for_q(request: Request, q: Any) -> Request:
    """Return the request for answers to the items of a Q-matrix or a bank, if there is one."""
    if q is None:
        return request
    if isinstance(q, ItemBank):
        return request.expecting(q.items, {q.items[at]: one.scale for at, one in q.several.items()})
    q = with_item_ids(as_q(request.source.beside(q)), request)
    if as_numbers(q[attribute_names(q)] if has_structure(q) else q, "q").ndim != 2:
        raise DataError(f"q must be a Q-matrix or a bank, not {shown(q)}")
    return request.expecting(answered_items(q), scales_of(q))


def with_item_ids(q: Any, request: Request) -> Any:
    """Give the items 1, 2, ... of GDINA's Qc the IDs of the columns that they stand for."""
    numbers = answered_items(q) if getattr(q, "attrs", {}).get(NUMBERED) else None
    if not numbers or numbers[0] != "1" or not counts_rows(numbers):
        return q
    widest, n_earlier = max(scales_of(q).values(), key=len), len(request.notes)
    record = load_record(request.expecting(None, {None: widest}))
    del request.notes[n_earlier:]  # they come again with the answers
    items = list(record.items)
    if not record.has_item_ids or set(numbers) <= set(items):
        return q
    if len(items) != len(numbers):
        raise DataError(
            f"q numbers its items 1 to {len(numbers)}, but the responses have {len(items)}: "
            f"{some(items)}; put the items' IDs in q"
        )
    names = by_number(items)
    if names.keys() != set(numbers):
        if not record.has_item_order:
            raise DataError("a long table of responses has no order of items: add item IDs to q")
        names = dict(zip(numbers, items, strict=True))
    elif record.has_item_order and list(names) != numbers:
        raise DataError(
            f"q numbers its items, which may mean the order of the columns {some(items)} or the "
            "numbers in their names; put the items' IDs in q"
        )
    return renamed(q, names)


def load_record(request: Request) -> Record:
    given, n_earlier = request.source.given, len(request.notes)
    if isinstance(given, Record):
        if not request.is_plain:
            raise DataError("these responses are already read and scored")
        if request.items is not None:
            given = for_items(given, request.items, request.notes)
            _require_same_scales(given, request)
        return given
    with request.source.table("responses", partial(_is_header, request)) as table:
        record = _read(table, request)
        if request.items is not None:
            record = for_items(record, request.items, request.notes)
            record = replace(
                record, scales=own_scales(record.items, request.scales_of(record.items))
            )
        doubts = unchosen_keys(record) + unreached_scores(record)
    record = replace(record, left_out=[note.text for note in request.notes[n_earlier:]])
    for text in doubts:
        request.notes.add(text, True)
    return record


def _require_same_scales(record: Record, request: Request) -> None:
    """Codes mean something only on the scale that they were read by."""
    pairs = zip(record.listed_scales(), request.scales_of(record.items), strict=True)
    for position, (found, wanted) in enumerate(pairs):
        if found != wanted and record.answers.per_item()[position]:
            is_reordered = found.key == wanted.key and set(found.listed) == set(wanted.listed)
            advice = "; read them with the options in the same order" if is_reordered else ""
            raise DataError(
                f"the answer to item {record.items[position]!r} must be {wanted}, with "
                f"{wanted.key!r} for full credit, but these responses were read as {found}{advice}"
            )


def _read(table: Table, request: Request) -> Record:
    items: Sequence[str] = request.items or ()
    if isinstance(table, FrameTable) and not table.has_header:
        numbers = axis_labels(table.frame, 1, items)
        if numbers is not None:  # the items are 0, 1, 2, ... too
            table.header, table.has_header = list(map(str, numbers)), True
    roles = Roles.of(table, request.columns, items)
    item = roles.find("item", LOGGED_ITEM_NAMES)
    if item is not None:
        return read_log(table, roles, item, request)
    if roles.named.get("answer") is not None:
        raise DataError(f"a table with a column of answers is a log; {NAME_THE_LOG}")
    if not isinstance(table, FrameTable):
        return read_wide(table, roles, request)
    record = clean_frame(table, roles) if request.is_plain and request.is_binary else None
    record = record or read_wide(table, roles, request)
    return replace(record, has_item_order=table.frame.attrs.get(ORDERED) is not False)


def _is_header(request: Request, cells: list[str], body: list[list[str]]) -> bool:
    """Tell item IDs, which may be numbers, from the first examinee's answers."""
    meaning = request.meaning
    names = [cell for cell in cells if meaning(cell) == OTHER]
    told = {keyword(name) for name in request.columns.values() if isinstance(name, str)}
    told = {name for name in told if not name.removeprefix("-").isdigit()}
    if keyword(cells[0]) in EXAMINEE_NAMES or told.intersection(map(keyword, names)):
        return True
    if not request.is_binary and request.items and set(request.items) <= set(cells):
        return True  # items may be called A and B, or 1 and 2, as their answers are
    if request.key is not None:
        return not any(map(request.is_key_row, cells))
    entries = [cell for cell in cells[len(cells) > 1 :] if cell]

    def heads_answers(place: int) -> bool:
        below = [meaning(row[place]) for row in body if len(row) == len(cells)]
        return 2 * below.count(OTHER) < max(len(below), 1)

    if any(number(name) is None for name in names if name in entries):
        if request.columns and len(body) > 1:  # IDs may stand anywhere, but not above answers
            return any(heads_answers(cells.index(name)) for name in names)
        return 2 * sum(meaning(cell) == OTHER for cell in entries) >= len(entries)
    # Numbers are IDs of items if they differ, and one of them is no answer yet heads answers.
    if len(set(entries)) < len(entries) or ("0" in entries and not counts_rows(entries)):
        return False
    if not names and len(cells) > 2 and counts_rows(cells) and not request.is_binary:
        raise DataError("the first row may hold scores or the items' numbers; add the items' IDs")
    return any(heads_answers(cells.index(name)) for name in names if name in entries) or (
        len(cells) > 2 and counts_rows(cells)
    )
