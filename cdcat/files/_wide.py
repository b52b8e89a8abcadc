"""Wide tables of responses, with a row for each examinee and a column for each item."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.codes import MAX_ANSWERS, RIGHT_OR_WRONG, Scale
from cdcat._util.options import some, suggestion, unique_labels
from cdcat.errors import DataError, LimitError
from cdcat.files import _record
from cdcat.files._attempts import CHOOSE, chosen_rows
from cdcat.files._attributes import KEY_NAMES
from cdcat.files._cells import MISSING, OTHER, keyword, number, respelled, stem
from cdcat.files._columns import Column
from cdcat.files._examinees import id_columns, refuse_unused_ids, require_same_people
from cdcat.files._frames import FrameTable, column_of
from cdcat.files._record import Choices, Grid, Record
from cdcat.files._request import Request
from cdcat.files._roles import (
    EXAMINEE_NAMES,
    NAME_THE_LOG,
    ORDER_NAMES,
    RAW_NAMES,
    SCORED_NAMES,
    Roles,
    identities,
)
from cdcat.files._scoring import Key, comparable, not_a_response
from cdcat.files._table import Table
from cdcat.files._totals import without_totals

if TYPE_CHECKING:
    import pandas as pd

MOST_SPELLINGS = 4 * MAX_ANSWERS  # a column with more distinct cells holds no item's answers


@dataclass
class Scored:
    """A column that may be an item, with the meaning of each cell."""

    column: Column
    position: int
    scores: NDArray[np.uint8]
    is_keyed: bool
    scale: Scale
    examinees: pd.Index

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def is_valid(self) -> bool:
        return bool(self.scores.max() != OTHER)

    @property
    def n_answers(self) -> int:
        return int(np.count_nonzero(self.scores < MISSING))

    def error(self, advice: str = "") -> DataError:
        row = int(self.scores.argmax())
        place = f"row {self.column.lines[row]}"
        if self.column.values is not None:  # a frame has no lines to look up
            place = f"examinee {str(self.examinees[row])!r}"
        item = f"item {self.name!r}" if self.name else f"column {self.position + 1}"
        error = not_a_response(f"{place}, {item}", self.column.cell(row), self.is_keyed, self.scale)
        return DataError(f"{error}{advice}")


def read_wide(table: Table, roles: Roles, request: Request) -> Record:
    index = table.frame.index if isinstance(table, FrameTable) else None
    has_index = index is not None and _holds_ids(index)
    found, numbering = id_columns(table, roles, request, has_index)
    width = len(table.header)
    columns = table.columns(range(width), _record.MAX_RESPONSE_CELLS // width, found is None)
    if columns is None:
        raise LimitError(f"the table is past the limit of {_record.MAX_RESPONSE_CELLS:,} cells")
    if index is not None:
        columns.insert(0, column_of(index.to_flat_index(), "", columns[0].lines))
    columns = without_totals(columns, request.notes, are_examinees=True)
    row_names = columns.pop(0) if index is not None else None
    ids = columns[found] if found is not None else row_names if has_index else None
    if found is not None:
        for other in roles.other_ids(found):
            require_same_people(columns[found], columns[other], request)
    order = roles.find("order", ORDER_NAMES)
    times = None if order is None else columns[order]
    taken = {found, *numbering, roles.named.get("order")}
    candidates = {place: column for place, column in enumerate(columns) if place not in taken}

    rows, key = np.arange(len(columns[0])), None
    if ids is not None and (key_rows := request.key_rows(ids)):
        is_key = np.isin(ids.codes, key_rows)
        key = _key_in_row(list(candidates.values()), is_key, table.has_header)
        rows = rows[~is_key]
        if request.items is None and table.has_header:
            _refuse_described_key(key)
    elif request.key is None and ids is not None:
        _refuse_key_row(ids)
    labels = [_label(column, place, table.has_header) for place, column in candidates.items()]
    key = key or request.outside_key(labels)
    if table.has_header and key is None:
        _refuse_unnamed_log(list(candidates.values()), request)
    if ids is not None:
        rows, examinees = _one_row_each(ids, rows, times, "order" in roles.named, request)
    if ids is None or (ids is row_names and len(rows) == len(table.frame)):  # type: ignore[attr-defined]
        examinees = _row_labels(index, row_names, len(rows))
    if len(rows) < len(columns[0]):
        candidates = {place: column.only(rows) for place, column in candidates.items()}

    scales = _scales(list(candidates.values()), table.has_header, request)
    if key is not None:
        key.leave_out(_record.own_scales(labels, scales))
    scored = [
        Scored(column, place, *_scores(column, name, scale, key, request), scale, examinees)
        for (place, column), name, scale in zip(candidates.items(), labels, scales, strict=True)
    ]
    items = _named_items(scored, key, request) if table.has_header else _unnamed(scored, request)
    if not items:
        raise DataError("found no column of responses")
    if ids is None and "examinee" not in roles.named:
        kept = {item.position for item in items}
        unused = {one.position: one.column for one in scored if one.position not in kept}
        refuse_unused_ids(unused, request)
    names = [item.name for item in items]
    if not table.has_header:
        names = _record.numbered_items(len(items))
    choices = {}
    for name, item in zip(names, items, strict=True):
        if key is not None and item.is_keyed:
            given = np.flatnonzero(item.scores != MISSING)
            right = key.choices[_label(item.column, item.position, table.has_header)]
            choices[name] = Choices(right, given, item.column.codes[given], item.column.texts)
    grid = Grid(np.stack([item.scores for item in items]).T)
    own = _record.own_scales(names, [item.scale for item in items])
    return Record(examinees, names, grid, table.has_header, choices=choices, scales=own)


def clean_frame(table: FrameTable, roles: Roles) -> Record | None:
    """Return the answers of a frame that holds nothing else, without a look at each column."""
    frame = table.frame
    is_numeric = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in frame.dtypes)
    special = (*EXAMINEE_NAMES, *SCORED_NAMES, *RAW_NAMES, "", "x", "index", "unnamed:0")
    if not is_numeric or (table.has_header and not set(roles.keys).isdisjoint(special)):
        return None
    if _holds_ids(frame.index) and frame.index.dtype.kind not in "iu":
        return None
    _record.require_cells(*frame.shape)
    if frame.index.name is not None and frame.index.has_duplicates:
        return None
    cells = np.empty(frame.shape, dtype=np.uint8, order="F")
    width = 1 + 2**18 // (len(frame) + 1)  # columns at a time, which stay in the cache
    kind = None if frame.dtypes.nunique() == 1 else float
    for first in range(0, frame.shape[1], width):
        own = cells[:, first : first + width]
        values = frame.iloc[:, first : first + width].to_numpy(kind)
        own[:] = (values == 1).view(np.uint8) + (values != values).view(np.uint8) * MISSING
        if np.count_nonzero(values != 0) != np.count_nonzero(own):
            return None
    names = _record.numbered_items(frame.shape[1])
    if table.has_header:
        names = list(unique_labels(table.header, "the responses' columns", DataError))
    return Record(frame.index, names, Grid(cells), has_item_ids=table.has_header)


def _holds_ids(index: pd.Index) -> bool:
    """Tell IDs from row numbers, which repeat where frames were joined."""
    return any(index.names) or index.dtype.kind not in "iu"


def _row_labels(index: pd.Index | None, row_names: Column | None, n_rows: int) -> pd.Index:
    import pandas as pd

    if index is None or row_names is None:
        return pd.RangeIndex(n_rows)
    return index if len(index) == n_rows else pd.Index(row_names.lines, name=index.name)


def _label(column: Column, position: int, has_header: bool) -> str:
    return column.name if has_header else f"column {position + 1}"


def _key_in_row(columns: Sequence[Column], is_key: NDArray[np.bool_], has_header: bool) -> Key:
    if np.count_nonzero(is_key) > 1:
        raise DataError("more than one row holds the key")
    if is_key.all():
        raise DataError("the table holds nothing but the key")
    row = int(is_key.argmax())
    entries = {
        _label(column, place + 1, has_header): column.cell(row)
        for place, column in enumerate(columns)
        if column.key not in EXAMINEE_NAMES + ORDER_NAMES
        and keyword(column.cell(row)) not in KEY_NAMES
        and (column.name or not has_header)
    }
    return Key(entries, list(entries))


def _refuse_described_key(key: Key) -> None:
    """A row of single letters may also have a class or a date, like the rows of examinees."""
    lettered = [item for item, choice in key.choices.items() if len(choice) == 1]
    stems = set(map(stem, lettered)) - {None}
    others = [item for item in key.choices if item not in lettered and stem(item) not in stems]
    if 0 < len(others) <= len(lettered):
        raise DataError(
            f"the key's row has a value for {some(others)}, which may or may not be an item; "
            "clear those cells, or name the items with items="
        )


def _refuse_key_row(ids: Column) -> None:
    for row in (0, -1):
        if keyword(name := ids.cell(row)) in (
            "key",
            "answerkey",
            "correctanswer",
            "correctanswers",
        ):
            raise DataError(
                f"row {ids.lines[row]} ({name!r}) seems to hold the key; pass key={name.strip()!r} "
                "to score the other rows by it, or remove or rename it"
            )


def _refuse_unnamed_log(columns: Sequence[Column], request: Request) -> None:
    """Refuse a log whose items are under an unknown name, lest its answers pass for one item."""
    known = set(respelled([column.name for column in columns], request.items or ()))
    answers = [column for column in columns if column.key in SCORED_NAMES + RAW_NAMES]
    if not answers or not known.isdisjoint(request.items or ()) or len(columns) < 2:
        return
    others = (column for column in columns if column not in answers)
    n_items = sum(len(column.texts) <= 4 and OTHER not in column.flags for column in others)
    if n_items < 2 and OTHER not in answers[0].coded(request.meaning):
        raise DataError(
            f"this seems to be a log with its answers in {answers[0].name!r}, but none of "
            f"{some(column.name for column in columns)} is known to hold the items; {NAME_THE_LOG}"
        )


def _one_row_each(
    ids: Column, rows: NDArray[np.intp], times: Column | None, is_named: bool, request: Request
) -> tuple[NDArray[np.intp], pd.Index]:
    """Return the row that counts for each examinee, and the examinees."""
    own = ids if len(rows) == len(ids) else ids.only(rows)
    codes, examinees = identities(own, "examinee", request.notes)
    if len(examinees) == len(rows):
        return rows, examinees
    if request.attempt is None:
        column = f" in column {ids.name!r}" if ids.name else ""
        raise DataError(
            f"examinee {some(examinees[np.bincount(codes) > 1])} has more than one row{column}; "
            f"{CHOOSE}. If another column holds the IDs, or this is a log, {NAME_THE_LOG}"
        )
    request.notes.add(
        f"{len(rows) - len(examinees):,} repeated row(s) are left out, of "
        f"{some(examinees[np.bincount(codes) > 1])}; the {request.attempt} attempt counts"
    )
    order = None if times is None else times.only(rows)
    return rows[chosen_rows(codes.astype(np.int64), request.attempt, order, is_named)], examinees


def _scales(columns: Sequence[Column], has_header: bool, request: Request) -> list[Scale]:
    """Return each column's scale: by its name, or by its position if it has none of its own."""
    if request.is_binary:
        return [RIGHT_OR_WRONG] * len(columns)
    positions = [position for position, column in enumerate(columns) if column.name]
    names: Sequence[str] = [columns[position].name for position in positions]
    if not has_header:
        positions = list(range(len(columns))[_inside_margins(columns, request)])
        names = request.items or _record.numbered_items(len(positions))
    elif request.items is not None and _record.only_numbered(names, request.items):
        names = request.items
    found = dict(zip(positions, request.scales_of(names), strict=False))  # counted later
    return [found.get(position, RIGHT_OR_WRONG) for position in range(len(columns))]


def _scores(
    column: Column, name: str, scale: Scale, key: Key | None, request: Request
) -> tuple[NDArray[np.uint8], bool]:
    """Return the meaning of each cell, and whether the key gave it."""
    if scale != RIGHT_OR_WRONG:
        return column.coded(partial(request.answer, scale=scale)), False
    if key is None or name not in key.choices:
        return column.coded(request.scoring.scored), False
    meaning = partial(request.scoring.chosen, key=key.choices[name], are_letters=key.are_letters)
    return column.coded(meaning), True


def _inside_margins(columns: Sequence[Column], request: Request) -> slice:
    """Return the items of a table without a header: all columns but a file's empty margins."""
    if request.items is not None and len(columns) == len(request.items):
        return slice(None)
    used = [place for place, column in enumerate(columns) if not column.is_empty]
    is_file = bool(used) and columns[0].values is None
    return slice(used[0], used[-1] + 1) if is_file else slice(None)


def _unnamed(columns: list[Scored], request: Request) -> list[Scored]:
    columns = columns[_inside_margins([scored.column for scored in columns], request)]
    for scored in columns:
        if not scored.is_valid:
            is_distinct = len(scored.column.texts) == len(scored.column)
            naming = f"columns={{'examinee': {scored.position + 1}}}"
            raise scored.error(f". If these are IDs, pass {naming}" if is_distinct else "")
    return columns


def _named_items(columns: list[Scored], key: Key | None, request: Request) -> list[Scored]:
    """Return the columns of answers, and leave out those that describe the examinees."""
    for scored in columns:
        if not scored.name and not scored.column.is_empty:
            raise DataError(f"column {scored.position + 1} has values but no name in the header")
    columns = [scored for scored in columns if scored.name]
    names = [scored.name for scored in columns]
    wanted = request.items
    if wanted is not None and _record.only_numbered(names, wanted):
        wanted = tuple(names)
    if wanted is None:
        others = _descriptions(columns, key, request)
        keys = set() if key is None else set(key.choices.values())
        cells = (text for one in columns if one.name in others for text in one.column.texts)
        may_be_item = bool(keys) and not keys.isdisjoint(map(comparable, cells))
    else:
        others, may_be_item = _not_wanted(columns, wanted, request)
    kept = Counter(names) - Counter(others)
    unique_labels([name for name in names if name in kept], "the responses' columns", DataError)
    if others:
        request.notes.add(f"column {some(others, 20)} is left out", may_be_item)
    items = [scored for scored in columns if scored.name not in set(others)]
    unkeyed = [item.name for item in items if not item.is_keyed and item.scale == RIGHT_OR_WRONG]
    for scored in items:
        if not scored.is_valid and key is not None and scored.name in unkeyed:
            raise DataError(f"the key has no entry for item {scored.name!r}")
        if not scored.is_valid:
            raise scored.error("" if wanted else _if_no_item(scored.column))
    if key is not None and unkeyed:
        request.notes.add(f"{some(unkeyed)} has no key, and is read as already scored", True)
    return items


def _if_no_item(column: Column) -> str:
    advice = ". If it is no item, name the items with items="
    if len(column.texts) == len(column) > 2:
        advice += f"; if these are IDs, pass columns={{'examinee': {column.name!r}}}"
    return advice


def _descriptions(columns: list[Scored], key: Key | None, request: Request) -> list[str]:
    """Return the columns that are no items, where nobody has said which the items are."""
    answers = [scored for scored in columns if scored.is_valid and scored.n_answers]
    stems = {stem(scored.name) for scored in answers} - {None}

    def is_description(scored: Scored) -> bool:
        if scored.name.endswith(" [Feedback]"):  # beside each item of Google Forms, often empty
            return True
        if scored.is_keyed or stem(scored.name) in stems:
            return False
        if scored.column.key in EXAMINEE_NAMES + ORDER_NAMES:
            return not scored.is_valid or not scored.n_answers or scored.column.key == "attempt"
        if scored.is_valid:
            return False
        is_text = number(scored.column.cell(int(scored.scores.argmax()))) is None
        return key is not None or (is_text and not scored.n_answers)

    if not answers:
        unread = [scored for scored in columns if not scored.is_valid]
        if unread:
            raise next((scored for scored in unread if scored.n_answers), unread[-1]).error()
    return [scored.name for scored in columns if is_description(scored)]


def _not_wanted(
    columns: list[Scored], wanted: Sequence[str], request: Request
) -> tuple[list[str], bool]:
    """Return the columns of other data, and whether one of them holds only scores or options.

    A few odd values must not pass an item off as other data.
    """
    spelled = respelled([scored.name for scored in columns], wanted)
    known, found = set(wanted), Counter(spelled)
    absent = [item for item in wanted if item not in found]
    if len(absent) == len(wanted):
        raise _record.no_item_error(spelled, wanted)
    others = [
        scored
        for scored, name in zip(columns, spelled, strict=True)
        if name not in known and (not scored.is_valid or found[name] > 1)
    ]
    scales = set(request.scales_of(absent or wanted)) - {RIGHT_OR_WRONG}
    reread = [_reread(scored, scales, request) for scored in others]
    strays = [
        scored.name
        for scored in reread
        if scored.n_answers > 4 * np.count_nonzero(scored.scores == OTHER)
        or (scored.n_answers and suggestion(scored.name, absent))
    ]
    if strays and absent:
        raise _record.stray_error(strays, absent)
    may_be_item = bool(scales) and any(one.is_valid and one.n_answers for one in reread)
    return [scored.name for scored in others], may_be_item


def _reread(scored: Scored, scales: set[Scale], request: Request) -> Scored:
    """Return a column with each cell as an answer, if it is one on any of these scales too."""
    if not scales or len(scored.column.texts) > MOST_SPELLINGS:
        return scored
    own = scored.column.coded(lambda cell: min(request.scoring.on_scale(cell, s) for s in scales))
    return replace(scored, scores=np.minimum(scored.scores, own))
