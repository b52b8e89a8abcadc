"""The one test step, for any parts: ask the stopping rule, score the items, choose and count.

Where every part is compiled, `Test` and `Batch` in `engine.pyx` are its fast path.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cdcat._design import returned
from cdcat._design.naming import is_compiled
from cdcat._design.state import State
from cdcat._engine.blueprint import Completion
from cdcat._engine.running import Running
from cdcat._engine.selection import Chooser, KernelChooser
from cdcat._ext.common import (
    GONE,
    SET_ASIDE,
    VETOED,
    Counts,
    Flags,
    Floats,
    IndexCode,
    Ints,
    Reason,
    Stream,
)
from cdcat._util.labelled import read_only
from cdcat.exposure import Priced, Proportional

TURN_CELLS = 2**18  # Tuned: tests times items that a part scores at once, to stay in the cache.
# Tests that sit together see the same exposure rates, but only so many of them that no rate is
# further than this behind what a live test would see.
RATE_LAG = 0.02


class Stepper:
    """Takes running tests through their steps. `rows` always says which tests are meant."""

    def __init__(self, tests: Running) -> None:
        self.tests, prepared = tests, tests.prepared
        self.earliest_stop = prepared.rule.min_items
        self.set_aside: list[int] = []  # in order, if one test runs at a time
        self._chooser = (KernelChooser if prepared.chooses_in_kernel else Chooser)(tests)
        self._kernel_scores = (
            prepared.chooses_in_kernel and prepared.rule.index_code != IndexCode.CUSTOM
        )
        index, method = tests.parts[:2]
        reads_rates = method and method.needs_counts and not is_compiled(method)
        self._needs_rates = bool(index.needs_counts or reads_rates)
        self._completions: dict[int, Completion] = {}
        self._only_minima_left = np.zeros(len(tests.items), dtype=bool)

    def seat(self, row: int, excluded: Ints, given: Sequence[int] = ()) -> None:
        """Close items to a test, and plan how it meets the constraints after those `given`."""
        self.tests.arrays.closed[row, excluded] |= GONE
        if blueprint := self.tests.prepared.blueprint:
            self._completions[row] = Completion(blueprint, given, excluded)

    def note_skip(self, row: int, item: int) -> None:
        """Only answers count toward `min_items` and the minima, and only an answer ends a test."""
        self.earliest_stop = max(self.earliest_stop, self.tests.step) + 1
        if row in self._completions:
            self._completions[row].note_skip(item)

    def stop_reasons(self, rows: Ints) -> Ints:
        """Return why each test ends here, as far as that shows without choosing an item."""
        tests, stop = self.tests, self.tests.parts.stop
        is_full = tests.step >= tests.design.max_items
        reasons = np.full(len(rows), Reason.MAX_ITEMS if is_full else Reason.GOING)
        if stop is not None and tests.step >= self.earliest_stop:
            reasons[returned.done(stop, State(tests, rows, Stream.STOP))] = Reason.THRESHOLD
        if self._completions:
            self._only_minima_left[rows] = (reasons != Reason.GOING) & self._owes_minima(rows)
            reasons[self._only_minima_left[rows]] = Reason.GOING
        return reasons

    def next_items(self, rows: Ints) -> Ints:
        """Choose and count an item for each test, after `stop_reasons`; negative for none."""
        tests, tally = self.tests, self.tests.tally
        items, size = np.empty(len(rows), dtype=np.int64), len(rows)
        if tally is not None and self._needs_rates:
            size = max(1, int(RATE_LAG * tally.n_examinees))
        for first in range(0, len(rows), size):
            if tally is not None and self._needs_rates:
                tests.rates = read_only(tally.given / max(tally.n_examinees, 1))
            # The index sees the cap as it is now, so that the size of a turn cannot matter.
            capped = None if self._kernel_scores else self._chooser.capped_items()
            own_rows, own_items = rows[first : first + size], items[first : first + size]
            for turn in self._turns(own_rows):
                own_items[turn] = self._take_turn(own_rows[turn], capped)
        return items

    def _turns(self, rows: Ints) -> Iterator[Ints | slice]:
        size = 1 + TURN_CELLS // len(self.tests.bank)
        if self._kernel_scores or len(rows) <= size:
            yield slice(None)
            return
        alike = [np.arange(len(rows))]
        if self.tests.tally is None:  # the built-in formulas share work among tests with one leader
            alike = self._by_leader(rows, fewest=size // 4)
        for positions in filter(len, alike):
            yield from np.array_split(positions, -(-len(positions) // size))

    def _by_leader(self, rows: Ints, fewest: int) -> list[Ints]:
        """Group positions by leader or estimate. Groups of under `fewest` are put together."""
        tests = self.tests
        if tests.parts.scoring.uses_estimate:
            leaders = tests.estimates(rows)
        else:
            leaders = tests.arrays.weights[rows].argmax(axis=1)
        order = leaders.argsort(kind="stable")
        is_common = np.bincount(leaders)[leaders[order]] >= fewest
        common = order[is_common]
        return [*np.split(common, np.flatnonzero(np.diff(leaders[common])) + 1), order[~is_common]]

    def _take_turn(self, rows: Ints, capped: Flags | None) -> Ints:
        chooser, is_counted = self._chooser, self.tests.tally is not None
        if self._completions:
            for row in rows.tolist():
                self._veto(row)
        scores: Any = None if self._kernel_scores else self._index_scores(rows, capped)
        must_go_on = self._owes_minima(rows)
        if not self._completions:
            if not is_counted:
                return chooser.choose(rows, scores, must_go_on)
            if len(rows) > 1 and chooser.counts_in_bulk:
                return chooser.choose_and_count(rows, scores)

        def choose(position: int) -> int:
            one = slice(position, position + 1)
            own_scores: Any = None if scores is None else scores[one]
            return int(chooser.choose(rows[one], own_scores, must_go_on[one])[0])

        # Without counts the tests are independent, so their first choices can be made together.
        firsts = None if is_counted else chooser.choose(rows, scores, must_go_on)
        items = np.empty_like(rows)
        for position, row in enumerate(rows.tolist()):
            item = choose(position) if firsts is None else int(firsts[position])
            while item >= 0 and not self._give(row, item):
                item = choose(position)
            items[position] = item
        return items

    def _give(self, row: int, item: int) -> bool:
        """Give a chosen item, or close it because the constraints or the lottery turn it down."""
        completion = self._completions.get(row)
        outlook = completion.after(item) if completion else None
        if completion and not outlook:
            self._veto(row)
            return False
        if not self._chooser.offer(row, item):
            self.tests.arrays.closed[row, item] |= SET_ASIDE
            self.set_aside.append(item)
            return False
        if completion and outlook:
            completion.advance(outlook)
        return True

    def _veto(self, row: int) -> None:
        """Close the items that the constraints rule out for a test's next step."""
        allowed = self._completions[row].candidates(self._only_minima_left[row])
        closed = self.tests.arrays.closed[row]
        closed[:] = closed & ~np.uint8(VETOED) | ~allowed * np.uint8(VETOED)

    def _owes_minima(self, rows: Ints) -> Flags:
        if not self._completions:
            return np.zeros(len(rows), dtype=bool)
        return np.array([not self._completions[row].minima_met() for row in rows.tolist()])

    def _index_scores(self, rows: Ints, capped: Flags | None) -> Floats:
        tests, (index, method, *_) = self.tests, self.tests.parts
        if not self._chooser.needs_scores:
            return np.zeros((len(rows), len(tests.bank)))

        def open_items(rows: Ints) -> Flags:
            is_open: Flags = tests.arrays.closed[rows] == 0
            if capped is not None:
                is_open &= ~capped
            if (in_group := self._chooser.start_group()) is not None:
                is_open[(is_open & in_group).any(axis=1)] &= in_group
            return is_open

        scores = tests.scores(index, State(tests, rows, Stream.INDEX, open_items), rows)
        if isinstance(method, Proportional) and not is_compiled(index):
            return returned.lifted(scores) / self._unit
        return scores

    @cached_property
    def _unit(self) -> float:
        """The price has a ceiling, so an index of large numbers is scaled down to meet it."""
        bank, design = self.tests.bank, self.tests.design
        if not isinstance(design.exposure, Priced):
            return 1.0
        fresh = Running(bank, design, np.zeros(1, dtype=np.uint64), Counts.empty(len(bank)))
        return max(1.0, abs(first_scores(fresh)).max() / 10)


def first_scores(test: Running) -> Floats:
    """Return the index of each item for a lone test that has not begun, with nothing counted."""
    rows = np.zeros(1, dtype=np.int64)
    test.rates = read_only(np.zeros(len(test.bank)))
    state = State(test, rows, Stream.INDEX, test.usable_items)
    scores: Floats = test.scores(test.parts.scoring, state, rows)[0]
    return scores
