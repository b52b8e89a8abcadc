"""Scored answers: a grid for a wide table, and a sorted list for a log, which stays sparse."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.codes import MAX_ANSWERS, NO_ANSWER, RIGHT_OR_WRONG, Scale, labelled_table
from cdcat._util.options import some, suggestion, unique_labels
from cdcat.errors import DataError, LimitError
from cdcat.files._cells import MISSING, respelled
from cdcat.files._columns import Codes

if TYPE_CHECKING:
    import pandas as pd

    from cdcat.files._notes import Notes

MAX_RESPONSE_CELLS = 2**28
CODE_BITS = (MAX_ANSWERS - 1).bit_length()
ORDERED = "ordered"  # in a frame's attrs: False if its items stand in no meaningful order


class Sparse(NamedTuple):
    """Examinee i's answers are those from starts[i] to starts[i + 1], in the order of the items."""

    starts: NDArray[np.int64]
    items: NDArray[np.int32]
    codes: NDArray[np.uint8]

    def examinees(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


class Choices(NamedTuple):
    """What the examinees chose on one item, before it was scored."""

    key: str
    examinees: NDArray[Any]
    codes: Codes  # positions in `texts`
    texts: Sequence[str]


@dataclass(frozen=True)
class Grid:
    cells: NDArray[np.uint8]  # examinees by items: the code of an answer, or MISSING

    def per_item(self) -> NDArray[np.intp]:
        return np.count_nonzero(self.cells != MISSING, axis=0)

    def highest(self) -> NDArray[np.uint8]:
        return np.asarray(self.cells.max(axis=0, where=self.cells != MISSING, initial=0))

    def taken(self, sources: NDArray[np.intp]) -> Grid:
        """Return the items at these positions; -1 is one that nobody answered."""
        require_cells(len(self.cells), len(sources))
        cells = self.cells[:, sources]
        cells[:, sources < 0] = MISSING
        return Grid(cells)

    def dense(self, dtype: Any, absent: float) -> NDArray[Any]:
        table = self.cells.astype(dtype)
        np.copyto(table, absent, where=self.cells == MISSING, casting="unsafe")
        return table

    def sparse(self) -> Sparse:
        cells = np.ascontiguousarray(self.cells)
        given = cells != MISSING
        items = np.broadcast_to(np.arange(cells.shape[1], dtype=np.int32), cells.shape)
        starts = np.concatenate([[0], np.cumsum(given.sum(axis=1))]).astype(np.int64)
        return Sparse(starts, items[given], cells[given])


@dataclass(frozen=True)
class Log:
    entries: NDArray[np.int64]  # from `pack`, in ascending order
    n_examinees: int
    n_items: int

    @staticmethod
    def pack(examinees: NDArray[Any], items: NDArray[Any], codes: Any) -> NDArray[np.int64]:
        """Return one integer per answer, so that a single sort orders by examinee and item."""
        entries = examinees.astype(np.int64)
        entries <<= 32 - CODE_BITS
        entries |= items
        entries <<= CODE_BITS
        entries |= codes
        return entries

    def per_item(self) -> NDArray[np.intp]:
        return np.bincount(self._items(), minlength=self.n_items)

    def highest(self) -> NDArray[np.uint8]:
        highest = np.zeros(self.n_items, dtype=np.uint8)
        np.maximum.at(highest, self._items(), self._codes())
        return highest

    def taken(self, sources: NDArray[np.intp]) -> Log:
        renamed = np.full(self.n_items, -1, dtype=np.int32)
        renamed[sources[sources >= 0]] = np.flatnonzero(sources >= 0)
        items = renamed[self._items()]
        entries = self.pack(self.entries >> 32, items, self._codes())[items >= 0]
        entries.sort(kind="stable")  # quick where the order has not changed
        return Log(entries, self.n_examinees, len(sources))

    def dense(self, dtype: Any, absent: float) -> NDArray[Any]:
        require_cells(self.n_examinees, self.n_items)
        table = np.full((self.n_examinees, self.n_items), absent, dtype=dtype)
        table[self.entries >> 32, self._items()] = self._codes()
        return table

    def sparse(self) -> Sparse:
        starts = np.searchsorted(self.entries, np.arange(self.n_examinees + 1) << 32)
        return Sparse(starts.astype(np.int64), self._items(), self._codes())

    def rows(self) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.uint8]]:
        """Return examinees, items and scores; one that has no answer gets a row that is MISSING."""
        examinees, items = self.entries >> 32, self._items()
        absent = np.flatnonzero(np.bincount(examinees, minlength=self.n_examinees) == 0)
        unasked = np.flatnonzero(self.per_item() == 0)
        examinees = np.concatenate([examinees, absent, np.zeros_like(unasked)])
        items = np.concatenate([items, np.zeros_like(absent), unasked])
        scores = np.full(len(items), MISSING, dtype=np.uint8)
        scores[: len(self.entries)] = self._codes()
        order = np.argsort(examinees, kind="stable")
        return examinees[order], items[order].astype(np.int64), scores[order]

    def _codes(self) -> NDArray[np.uint8]:
        return self.entries.astype(np.uint8) & (2**CODE_BITS - 1)

    def _items(self) -> NDArray[np.int32]:
        items = self.entries.astype(np.uint32)
        items >>= CODE_BITS
        return items.view(np.int32)


@dataclass(frozen=True)
class Record:
    """Who answered which item, and how. `calibrate` and `replay` take one as their responses."""

    examinees: pd.Index
    items: Sequence[str]
    answers: Grid | Log
    has_item_ids: bool = True  # if not, the items are item1, item2, ..., and go by position
    has_item_order: bool = True  # a log's items stand only in the order of their first answers
    choices: Mapping[str, Choices] = field(default_factory=dict)  # by item, if a key scored them
    left_out: Sequence[str] = ()
    scales: Mapping[str, Scale] = field(default_factory=dict)  # of the items that are not binary

    def listed_scales(self) -> list[Scale]:
        return [self.scales.get(item, RIGHT_OR_WRONG) for item in self.items]

    def to_frame(self) -> pd.DataFrame:
        """Return examinees by items: scores as float32, options as text, and NaN if not given."""
        import pandas as pd

        if self.scales:
            codes = self.answers.dense(np.int8, NO_ANSWER)
            frame = labelled_table(codes, self.listed_scales(), self.examinees, self.items)
        else:
            values = self.answers.dense(np.float32, np.nan)
            frame = pd.DataFrame(values, index=self.examinees, columns=list(self.items), copy=False)
        if not self.has_item_order:
            frame.attrs[ORDERED] = False
        if self.left_out:
            frame.attrs["left_out"] = list(self.left_out)
        return frame

    def to_table(self) -> pd.DataFrame:
        """Return a table to write, which reads back as these answers. A log stays a log."""
        import pandas as pd

        if isinstance(self.answers, Log):
            examinees, items, scores = self.answers.rows()
            labels: dict[str, Any] = {"item": np.array(self.items, dtype=object)[items]}
            if self.scales:
                labels["answer"] = self._labels()[items, scores]
            else:
                labels["correct"] = pd.arrays.IntegerArray(scores, scores == MISSING)
            return pd.DataFrame(labels, index=self.examinees[examinees].rename("examinee"))
        index = self.examinees.rename("examinee")
        names = list(self.items if self.has_item_ids else _unnamed(len(self.items)))
        if self.scales:
            answers = self._labels()[np.arange(len(names)), self.answers.cells]
            return pd.DataFrame(answers, index, names)
        cells = pd.DataFrame(self.answers.cells, index, names)
        return cells.astype("UInt8").mask(cells == MISSING)

    def _labels(self) -> NDArray[np.object_]:
        """Return the answers as items by codes, with None for MISSING."""
        labels = np.full((len(self.items), MISSING + 1), None, dtype=object)
        for own, scale in zip(labels, self.listed_scales(), strict=True):
            own[: len(scale)] = scale.labels
        return labels

    def __repr__(self) -> str:
        return f"<Record: {len(self.examinees):,} examinees, {len(self.items):,} items>"


def own_scales(items: Sequence[str], scales: Sequence[Scale]) -> dict[str, Scale]:
    """Return the scales as a record keeps them."""
    return {item: own for item, own in zip(items, scales, strict=True) if own != RIGHT_OR_WRONG}


def require_cells(n_examinees: int, n_items: int) -> None:
    if n_examinees * n_items > MAX_RESPONSE_CELLS:
        raise LimitError(
            f"{n_examinees:,} examinees by {n_items:,} items are past the limit of "
            f"{MAX_RESPONSE_CELLS:,} cells; only `calibrate` takes a log of that size"
        )


def numbered_items(n_items: int) -> list[str]:
    return [f"item{number}" for number in range(1, n_items + 1)]


def _unnamed(n_items: int) -> list[str]:
    return [f"V{number}" for number in range(1, n_items + 1)]


def only_numbered(labels: Sequence[str], wanted: Sequence[str]) -> bool:
    """Tell the names that R (V1, V2) and pandas (0, 1) give to columns that have none."""
    defaults = _unnamed(len(labels)), list(map(str, range(len(labels))))
    return list(labels) in defaults and set(respelled(labels, wanted)).isdisjoint(wanted)


def for_items(record: Record, wanted: Sequence[str], notes: Notes) -> Record:
    """Return the answers to exactly these items, matched by label where there are any."""
    is_log = isinstance(record.answers, Log)
    if not record.has_item_ids or (not is_log and only_numbered(record.items, wanted)):
        if len(wanted) != len(record.items):
            raise DataError(
                f"the responses have {len(record.items)} columns without item IDs, for "
                f"{len(wanted)} items; label the columns, or name one of IDs with columns="
            )
        spelled: Sequence[str] = wanted
    else:
        spelled = respelled(record.items, wanted)
    answers = record.answers
    if list(spelled) != list(wanted):
        unique_labels(spelled, "the responses' items", DataError)
        position = {item: place for place, item in enumerate(spelled)}
        _check_strays(position, answers.per_item(), wanted, notes)
        answers = answers.taken(np.array([position.get(item, -1) for item in wanted]))
    renamed = dict(zip(record.items, spelled, strict=True))
    choices = {renamed[item]: own for item, own in record.choices.items()}
    return replace(
        record,
        items=wanted,
        answers=answers,
        has_item_ids=True,
        has_item_order=True,
        choices=choices,
        scales={renamed[item]: own for item, own in record.scales.items()},
    )


def _check_strays(
    position: Mapping[str, int], counts: NDArray[np.intp], wanted: Sequence[str], notes: Notes
) -> None:
    known = set(wanted)
    absent = [item for item in wanted if item not in position]
    unknown = [name for name in position if name not in known]
    if len(absent) == len(wanted):
        raise no_item_error(unknown, wanted)
    strays = [name for name in unknown if counts[position[name]]]
    if strays and absent:
        raise stray_error(strays, absent)
    if strays:
        notes.add(f"responses to {some(strays)} are left out, as there are no such items", True)


def no_item_error(found: Sequence[str], wanted: Sequence[str]) -> DataError:
    hint = ". If those are attributes, transpose the Q-matrix" if len(wanted) < len(found) else ""
    return DataError(
        f"no item is in the responses: they have {some(found)}, and the items are "
        f"{some(wanted)}{hint}"
    )


def stray_error(strays: Sequence[str], absent: Sequence[str]) -> DataError:
    return DataError(
        f"the responses have {some(strays)}, which no item is called, and lack {some(absent)}"
        f"{suggestion(strays[0], absent)}"
    )
