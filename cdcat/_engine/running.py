"""Tests under way: what they have learnt, and all that a `State` reads."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.bank import ItemBank
from cdcat._bank.profiles import to_matrix
from cdcat._design import returned
from cdcat._design.design import Design
from cdcat._design.naming import as_index, checked_index, is_compiled
from cdcat._design.state import State
from cdcat._design.tally import Tally
from cdcat._engine.prepared import prepare
from cdcat._ext.common import (
    FROM_ESTIMATE,
    GONE,
    LOAN_BITS,
    Counts,
    Flags,
    Floats,
    Ints,
    Keys,
    Stream,
    TestArrays,
)
from cdcat._util.labelled import read_only
from cdcat.parts import Estimator, Index

HELD_BYTES = 2**24  # of tests that run together, unless more must sit together
MAX_HELD = 8192


class Running:
    """Tests, one per row of every array. Those that are in progress are all at `step`.

    `prior` is by profile, in place of the bank's.
    """

    def __init__(
        self,
        bank: ItemBank,
        design: Design,
        keys: Keys,
        counts: Counts | None = None,
        prior: Floats | None = None,
    ) -> None:
        self.bank, self.design, self.parts = bank, design, design.parts
        self.prepared = prepared = prepare(bank, design)
        self.prior = read_only(np.array(prepared.prior if prior is None else prior))
        weights = np.repeat(self.prior[None], len(keys), axis=0)
        closed = np.repeat(bank.retired[None] * np.uint8(GONE), len(keys), axis=0)
        self.arrays = TestArrays(keys, weights, np.zeros(weights.shape, np.int32), closed)
        self.previous_weights = weights.copy()
        self.items = np.full((len(keys), design.max_items), -1, dtype=np.int32)
        self.answers = np.full(self.items.shape, -1, dtype=np.int8)

        self.tally: Tally | None = None
        self.rates: Floats | None = None
        if counts is not None:
            fixed_length = design.max_items if design.stop is None else None
            self.tally = Tally(counts, fixed_length, len(bank.in_service()))
        self._is_wide = counts is None and prepared.side_by_side(len(keys))
        self.kernel = self._kernel_of(prepared.engine, counts)
        estimator = type(self.parts.estimator)
        self._has_own_probabilities = estimator.probabilities is not Estimator.probabilities
        self._scorers: dict[str, Any] = {}
        self._checked: dict[int, object] = {}  # the indices that parts have asked for, by `id`
        self.n_changes = 0  # tells a `State` that it is out of date
        self.begin()

    def begin(self) -> None:
        """Turn to tests that have not begun."""
        self.step = self._n_updates = 0
        self.n_changes += 1

    def record(self, rows: Ints, items: Ints, answers: NDArray[np.int8]) -> None:
        """Take a step, with an item and an answer for each test. Only a lone test can skip."""
        self.items[rows, self.step], self.answers[rows, self.step] = items, answers
        self.step += 1
        self.learn(rows, items, answers)

    def learn(self, rows: Ints, items: Ints, answers: NDArray[np.int8]) -> None:
        """Close the items, and update the posteriors."""
        self.arrays.closed[rows, items] |= GONE
        self.n_changes += 1
        if answers[0] >= 0:
            self.previous_weights[rows] = self.arrays.weights[rows]
            self.kernel.learn(rows, items, answers, self._n_updates)
            self._n_updates += 1

    def retrace(self, items: NDArray[np.int32], answers: NDArray[np.int8]) -> Iterator[Ints]:
        """Take the steps of finished tests again. After each, yield the rows that took it."""
        for step_items, step_answers in zip(items.T, answers.T, strict=True):
            rows = np.flatnonzero(step_items >= 0)
            if len(rows):
                self.record(rows, step_items[rows].astype(np.int64), step_answers[rows])
            yield rows

    def posterior(self, rows: Ints) -> Floats:
        """Return the posteriors with their loans repaid, which may round the least to 0.

        An estimator with probabilities of its own supplies them instead.
        """
        if self._has_own_probabilities:
            return returned.probabilities(self.parts.estimator, State(self, rows, Stream.ESTIMATE))
        weights = self.arrays.weights[rows]
        scaled = weights / self.kernel.mastery(rows)[1][:, None]
        return np.ldexp(scaled, -LOAN_BITS * self.arrays.loans[rows])

    def mastery(self, rows: Ints) -> Floats:
        mastery: Floats = self.kernel.mastery(rows)[0]
        return mastery

    def estimates(self, rows: Ints) -> Ints:
        return returned.estimates(self.parts.estimator, State(self, rows, Stream.ESTIMATE))

    def report(self, rows: Ints) -> tuple[Ints, Floats, Floats]:
        """Return the estimates' places among the profiles, their probabilities, and the mastery."""
        estimates = self.estimates(rows)
        if self._has_own_probabilities:
            own = self.posterior(rows)
            mastered = to_matrix(self.bank.layout.space.masks, len(self.bank.attributes))
            return estimates, own[np.arange(len(rows)), estimates], (own @ mastered).clip(0, 1)
        mastery, totals = self.kernel.mastery(rows)
        return estimates, self.arrays.weights[rows, estimates] / totals, mastery

    def usable_items(self, rows: Ints) -> Flags:
        is_usable: Flags = self.arrays.closed[rows] & GONE == 0
        return is_usable

    def scores(self, index: Any, state: State, rows: Ints) -> Floats:
        """Return any index as tests by items, from the kernels if they have it."""
        part = index if isinstance(index, Index) else as_index(checked_index(index))
        if not (self.prepared.has_kernels and is_compiled(part)):
            if part is not self.parts.scoring and id(index) not in self._checked:
                part.check_bank(self.bank)
                self._checked[id(index)] = index
            return returned.scores(part, state)
        if part.name not in self._scorers:
            scoring = prepare(self.bank, Design(index=part.name, max_items=1))
            needs_estimates = scoring.rule.index_code in FROM_ESTIMATE
            self._scorers[part.name] = self._kernel_of(scoring.engine, None), needs_estimates
        scorer, needs_estimates = self._scorers[part.name]
        scores: Floats = scorer.item_scores(rows, state.estimate if needs_estimates else None)
        return scores

    def _kernel_of(self, engine: Any, counts: Counts | None) -> Any:
        return self.prepared.kernels.Tests(engine, self.prior, counts, self.arrays, self._is_wide)


def bytes_per_test(bank: ItemBank, design: Design) -> int:
    """Return what `Running` holds for each test, with room for copies of the posterior."""
    return len(bank) + 40 * len(bank.prior) + 5 * design.max_items


def held_at_once(bank: ItemBank, design: Design) -> int:
    """Return how many tests one `Running` should hold."""
    return min(MAX_HELD, 1 + HELD_BYTES // bytes_per_test(bank, design))
