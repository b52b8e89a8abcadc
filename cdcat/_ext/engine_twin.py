"""The NumPy definitions of the kernels that no part of a design defines."""

import numpy as np
from numpy.typing import NDArray

from cdcat._ext import common
from cdcat._ext.common import Counts, Floats, Ints, Plan, Rule, Stream, Tables, TestArrays, uniform
from cdcat._ext.common import draw_answers as draw_answers


class Engine:
    def __init__(self, tables: Tables, rule: Rule) -> None:
        self.tables = tables


class Tests:
    """Works on `TestArrays`; `rows` always says which tests are meant."""

    def __init__(
        self,
        engine: Engine,
        prior: Floats,
        counts: Counts | None,
        arrays: TestArrays,
        side_by_side: bool,
    ) -> None:
        self.tables, self.arrays = engine.tables, arrays

    def learn(self, rows: Ints, items: Ints, answers: NDArray[np.int8], n_earlier: int) -> None:
        """Multiply each test's weights by the likelihood of an answer, after `n_earlier` others."""
        tables, weights = self.tables, self.arrays.weights[rows]
        distinct, kinds = np.unique(items, return_inverse=True)
        levels = common.levels_of(tables.items, tables.profiles, distinct[:, None])
        likelihoods = tables.likelihoods[:, levels][answers, kinds]
        likelihoods[weights.sum(axis=1) * common.RESCALE < 1] *= common.RESCALE
        weights *= likelihoods
        if n_earlier + 1 >= tables.safe_updates:
            can_repay = weights > np.ldexp(common.TINY, common.LOAN_BITS)
            repaid = (self.arrays.loans[rows] > 0) & can_repay
            change = (weights < common.TINY).astype(np.int32) - repaid
            weights = np.ldexp(weights, common.LOAN_BITS * change)
            self.arrays.loans[rows] += change
        self.arrays.weights[rows] = weights

    def mastery(self, rows: Ints) -> tuple[Floats, Floats]:
        """Return each attribute's probability of mastery, and the total of the weights."""
        # Summing out one attribute at a time, as any plan does, gives the compiled bits.
        masses = run_plan(self.tables.mastery_plan(), self.arrays.weights[rows])
        totals = masses[:, -1]
        return np.minimum(masses[:, :-1] * (1 / totals[:, None]), 1), totals

    def pick(self, rows: Ints, step: int, scores: Floats, is_open: NDArray[np.uint8]) -> Ints:
        """Return each test's open item with the top score, drawn among ties; -1 if none has one."""
        scores = scores.copy()
        np.putmask(scores, is_open == 0, -np.inf)  # quicker than `where` when few are closed
        top = scores.max(axis=1, keepdims=True)
        floor = np.where(top > -np.inf, common.tie_floor(top), np.inf)
        tests, tied = np.divmod(np.flatnonzero(scores >= floor), scores.shape[1])
        draws = uniform(self.arrays.keys[rows[tests]], Stream.DRAW, step, self.tables.slots[tied])
        highest, chosen = np.zeros(len(rows)), np.full(len(rows), -1)
        np.maximum.at(highest, tests, draws)
        has_won = draws == highest[tests]
        chosen[tests[has_won]] = tied[has_won]
        return chosen


def run_plan(plan: Plan, weights: Floats) -> Floats:
    """Return the plan's masses of weights that are tests by profiles, as tests by masses."""
    work = np.zeros((plan.size, len(weights)))
    work[: weights.shape[1]] = weights.T
    for out, left, right, length, first_pair in plan.sums.tolist():
        if first_pair < 0:
            sides = [work[start : start + length] for start in (left, right)]
        else:
            pairs = plan.pairs[first_pair : first_pair + length].T
            sides = [
                work[np.where((start | places) >= 0, start + places, plan.zero)]
                for start, places in zip((left, right), pairs, strict=True)
            ]
        np.add(sides[0], sides[1], out=work[out : out + length])
    return work[plan.first_mass :].T.copy()
