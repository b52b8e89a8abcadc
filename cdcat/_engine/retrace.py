"""Work out again what finished tests knew along the way, which is cheaper than keeping it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.bank import ItemBank
from cdcat._design.design import Design
from cdcat._engine.prepared import prepare
from cdcat._engine.running import Running, held_at_once
from cdcat._engine.seeds import examinee_keys
from cdcat._ext.common import Floats, Keys


class Retraced(NamedTuple):
    """The tests of a run. `items` and `answers` are tests by steps, with -1 past a test's end."""

    bank: ItemBank
    design: Design
    seed: int
    items: NDArray[np.int32]
    answers: NDArray[np.int8]

    def estimates(self) -> Iterator[tuple[slice, NDArray[np.int32]]]:
        """Yield rows with their estimate after each step. A test that has ended keeps its last."""
        prepared = prepare(self.bank, Design(max_items=1, estimator=self.design.estimator))
        if prepared.is_compiled:
            is_wide = prepared.side_by_side(len(self.items))
            batch = prepared.kernels.Batch(prepared.engine, prepared.prior, None, is_wide)
            for rows, keys in self._chunks():
                yield rows, batch.retrace(keys, self.items[rows], self.answers[rows])
            return
        for rows, keys in self._chunks():
            tests = Running(self.bank, self.design, keys)
            places = np.empty_like(self.items[rows])
            latest = np.array(tests.estimates(np.arange(len(keys))))
            for step, going in enumerate(tests.retrace(self.items[rows], self.answers[rows])):
                latest[going] = tests.estimates(going) if len(going) else 0
                places[:, step] = latest
            yield rows, places

    def posteriors(self) -> Floats:
        """Return the final posteriors, as tests by profiles."""
        posteriors = np.empty((len(self.items), len(self.bank.prior)))
        for rows, keys in self._chunks():
            tests = Running(self.bank, self.design, keys)
            for _ in tests.retrace(self.items[rows], self.answers[rows]):
                pass
            posteriors[rows] = tests.posterior(np.arange(len(keys)))
        return posteriors

    def mastery(self, row: int) -> Floats:
        """Return one test's probabilities of mastery after 0, 1, ... items."""
        test = Running(self.bank, self.design, examinee_keys(self.seed, row, 1))
        before = test.report(np.arange(1))[2]
        steps = test.retrace(self.items[[row]], self.answers[[row]])
        return np.concatenate([before, *(test.report(going)[2] for going in steps if len(going))])

    def _chunks(self) -> Iterator[tuple[slice, Keys]]:
        size, n_tests = held_at_once(self.bank, self.design), len(self.items)
        for first in range(0, n_tests, size):
            keys = examinee_keys(self.seed, first, min(size, n_tests - first))
            yield slice(first, first + size), keys
