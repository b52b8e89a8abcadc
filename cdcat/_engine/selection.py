"""From an index's scores to an item: the start rule, the cap, the exposure method and ties.

`Chooser` is the definition, and `KernelChooser` calls its compiled path, `selection.pxi`.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from cdcat._design import returned
from cdcat._design.state import State
from cdcat._engine.running import Running
from cdcat._ext.common import (
    CAPPED,
    GONE,
    RANDOM_TRIES,
    SET_ASIDE,
    VETOED,
    Flags,
    Floats,
    IndexCode,
    Ints,
    Pick,
    Stream,
    uniform,
)
from cdcat.exposure import Online

NONE_OPEN = -1
ALL_REFUSED = -2  # items were open, but the exposure method closed them all

Attempt = Callable[[Ints, Floats, Flags], Ints]  # of rows, scores and `must_go_on`


class Chooser:
    """Chooses items with the design's parts. `barred` holds the reasons that close an item."""

    def __init__(self, tests: Running) -> None:
        self.tests, self.rule, self.method = tests, tests.prepared.rule, tests.parts.exposure
        self._online = self.method if isinstance(self.method, Online) else None
        self._holds_lottery = bool(self._online and self._online.holds_lottery)
        self._is_dead_end = np.zeros(len(tests.items), dtype=bool)  # by row, for its last choice

    def choose(self, rows: Ints, scores: Floats, must_go_on: Flags) -> Ints:
        """Return each test's next item, or a negative number. Nothing is counted.

        Where `must_go_on`, an exposure method that closes every item gives way to the index.
        """
        self._capped = self.capped_items()
        attempts = self._attempts()
        items = next(attempts)(rows, scores, must_go_on)
        self._is_dead_end[rows] = False
        while (lacking := items == NONE_OPEN).any() and (attempt := next(attempts, None)):
            items[lacking] = attempt(rows[lacking], scores[lacking], must_go_on[lacking])
        return items

    def offer(self, row: int, item: int) -> bool:
        """Count the item that a test has just chosen, unless the lottery sets it aside."""
        tally = self.tests.tally
        if tally is None:
            return True
        if self._holds_lottery and not self._passes_lottery(row, item):
            return False
        tally.count(np.array([item]), int(self._is_dead_end[row]))
        if self._online:
            self._online.note_given(tally, item)
        return True

    @property
    def counts_in_bulk(self) -> bool:
        """Whether `choose_and_count` may be used."""
        return not self._online and not (self.rule.cap and len(self.rule.start_groups))

    def choose_and_count(self, rows: Ints, scores: Floats) -> Ints:
        """Do as if each test in turn chose and counted its item."""
        tally, items, first = self.tests.tally, np.empty(len(rows), dtype=np.int64), 0
        assert tally
        while first < len(rows):
            rest = rows[first:]
            chosen = self.choose(rest, scores[first:], np.zeros(len(rest), dtype=bool))
            chosen = chosen[: self._n_before_cap_changes(chosen)]
            is_given = chosen >= 0
            tally.count(chosen[is_given], self._is_dead_end[rest[: len(chosen)]][is_given].sum())
            items[first : first + len(chosen)] = chosen
            first += len(chosen)
        return items

    def capped_items(self) -> Flags | None:
        """Flag the items that the cap closes now."""
        tally, rule = self.tests.tally, self.rule
        if tally is None or not rule.cap:
            return None
        limit = tally.limit(rule.cap)
        is_capped: Flags = tally.given >= limit
        if self.tests.step >= len(rule.start_groups):
            # Keep enough of each start group for those who begin before the limit next rises.
            for group in rule.start_groups:
                in_group = (self.tests.prepared.tables.group_of == group) & ~rule.retired
                if (limit - tally.given[in_group]).clip(min=0).sum() <= math.ceil(1 / rule.cap):
                    is_capped |= in_group
        return is_capped

    def start_group(self) -> Flags | None:
        """Flag the items that the start rule wants at this step, if it wants a group."""
        if self.tests.step >= len(self.rule.start_groups):
            return None
        in_group: Flags = (
            self.tests.prepared.tables.group_of == self.rule.start_groups[self.tests.step]
        )
        return in_group

    @property
    def needs_scores(self) -> bool:
        """Whether the index plays any part in this step's choice."""
        is_start_group = self.tests.step < len(self.rule.start_groups)
        return self.rule.pick != Pick.UNIFORM and (is_start_group or not self._draws_blindly)

    @property
    def _draws_blindly(self) -> bool:
        rule = self.rule
        is_greedy = rule.pick == Pick.BEST and not rule.binary
        is_random_start = rule.random_start and self.tests.step == 0
        return is_random_start or (is_greedy and rule.index_code == IndexCode.RANDOM)

    def _attempts(self) -> Iterator[Attempt]:
        """Yield the ways to find an item, each for the tests that the earlier ones left without."""
        rule, step = self.rule, self.tests.step
        if step < len(rule.start_items):
            yield self._first_listed
        # Sympson-Hetter selects an item at the cap too, and counts that. Once it has set every
        # item aside, the best under the cap and its rate is given after all.
        reasons = (SET_ASIDE, CAPPED) if self._holds_lottery else (CAPPED,)
        bars = [GONE | VETOED | reason for reason in reasons]
        if (in_group := self.start_group()) is not None:
            yield from (partial(self._best, barred, in_group) for barred in bars)
        if self._draws_blindly:
            yield from (partial(self._drawn, barred) for barred in bars)
        else:
            yield from (partial(self._best, barred, None) for barred in bars)
        if rule.cap:
            yield self._least_exposed

    def _first_listed(self, rows: Ints, *_: object) -> Ints:
        listed = np.tile(self.rule.start_items, (len(rows), 1))
        return _first_open(listed, self._open(rows, GONE | VETOED))

    def _drawn(self, barred: int, rows: Ints, *_: object) -> Ints:
        """Draw evenly: first a few times blindly, which spares the kernels a look at each item."""
        tests, is_open = self.tests, self._open(rows, barred)
        draws = uniform(tests.arrays.keys[rows, None], Stream.TRY, tests.step, range(RANDOM_TRIES))
        items = _first_open((draws * len(tests.bank)).astype(np.int64), is_open)
        missed = items < 0
        items[missed] = self._pick(rows[missed], np.zeros(is_open[missed].shape), is_open[missed])
        return items

    def _best(
        self, barred: int, group: Flags | None, rows: Ints, scores: Floats, must_go_on: Flags
    ) -> Ints:
        is_open = self._open(rows, barred)
        if group is not None:
            is_open &= group
        if self.method is None:
            return self._pick(rows, scores, is_open)
        items, has_open = np.full(len(rows), NONE_OPEN), is_open.any(axis=1)
        if has_open.any():
            rows, is_open, plain = rows[has_open], is_open[has_open], scores[has_open]
            state = State(self.tests, rows, Stream.NOISE, lambda _: is_open)
            chosen = self._pick(rows, returned.rescored(self.method, state, plain), is_open)
            if (is_refused := chosen < 0).any():
                is_owed = must_go_on[has_open] | (group is not None)
                unaided = np.where(
                    is_owed, self._pick(rows, scores[has_open], is_open), ALL_REFUSED
                )
                chosen[is_refused] = unaided[is_refused]
            items[has_open] = chosen
        return items

    def _least_exposed(self, rows: Ints, *_: object) -> Ints:
        assert self.tests.tally
        self._is_dead_end[rows] = True
        scores = np.tile(-self.tests.tally.given.astype(float), (len(rows), 1))
        return self._pick(rows, scores, self._open(rows, GONE | VETOED))

    def _open(self, rows: Ints, barred: int) -> Flags:
        closed = self.tests.arrays.closed.take(rows, axis=0)
        closed &= barred
        is_open: Flags = closed == 0
        if barred & CAPPED and self._capped is not None:
            is_open &= ~self._capped
        return is_open

    def _pick(self, rows: Ints, scores: Floats, is_open: Flags) -> Ints:
        items: Ints = self.tests.kernel.pick(rows, self.tests.step, scores, is_open.view(np.uint8))
        return items

    def _passes_lottery(self, row: int, item: int) -> bool:
        tests, tally = self.tests, self.tests.tally
        assert tally
        assert self._online
        if tests.arrays.closed[row, item] & SET_ASIDE:
            return True
        slot = tests.prepared.tables.slots[item]
        draw = uniform(tests.arrays.keys[row : row + 1], Stream.ACCEPT, 0, slot)[0]
        is_listed = tests.step < len(self.rule.start_items) and item in self.rule.start_items
        is_capped = self._capped is not None and self._capped[item]
        passes = is_listed or (not is_capped and self._online.admits(tally, item, draw))
        tally.selections[item] += 1
        return passes

    def _n_before_cap_changes(self, chosen: Ints) -> int:
        """Count the choices up to the first that takes an item to the cap, or past it."""
        assert self.tests.tally
        if not self.rule.cap:
            return len(chosen)
        room = self.tests.tally.limit(self.rule.cap) - self.tests.tally.given
        for place, item in enumerate(chosen.tolist()):
            if item >= 0:
                room[item] -= 1
                if room[item] <= 0:
                    return place + 1
        return len(chosen)


class KernelChooser(Chooser):
    """The same on the kernels. The scores are None where those compute the index too."""

    def choose(self, rows: Ints, scores: Floats | None, must_go_on: Flags) -> Ints:
        items: Ints = self.tests.kernel.choose(rows, self.tests.step, scores, False)
        return items

    def offer(self, row: int, item: int) -> bool:
        return bool(self.tests.kernel.offer(item))

    @property
    def counts_in_bulk(self) -> bool:
        return True

    def choose_and_count(self, rows: Ints, scores: Floats | None) -> Ints:
        items: Ints = self.tests.kernel.choose(rows, self.tests.step, scores, True)
        return items


def _first_open(listed: Ints, is_open: Flags) -> Ints:
    """Return the first open one of each test's listed items."""
    flags = np.take_along_axis(is_open, listed, axis=1)
    first = listed[np.arange(len(listed)), flags.argmax(axis=1)]
    return np.where(flags.any(axis=1), first, NONE_OPEN)
