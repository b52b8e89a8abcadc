"""The NumPy twin of `posterior.pxi` and `scores.pxi`."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cdcat._ext import common
from cdcat._ext.common import (
    SLACK,
    TIE,
    Counts,
    Estimator,
    Floats,
    Index,
    Ints,
    Keys,
    Reason,
    Rule,
    Stop,
    Stream,
    Tables,
    cell_of,
    uniform,
)

DENSE_CELLS = 2**20  # up to this size, a matrix product beats a loop in Python


class Engine:
    def __init__(self, tables: Tables, rule: Rule) -> None:
        self.tables, self.rule = tables, rule
        self.first_mastery = tables.cell_starts[-1]
        self.total_cell = self.first_mastery + tables.n_attributes
        # For each of the bank's levels: its item, its place among the masses, and its terms.
        self.offsets = tables.items.offsets[:-1]
        self.owners = np.arange(len(self.offsets)).repeat(np.diff(tables.items.offsets))
        cells = np.arange(len(self.owners)) - self.offsets[self.owners]
        groups = tables.group_of[self.owners]
        self.level_masses = tables.cell_starts[groups] + cells
        ranks = tables.slots[self.owners] - tables.member_starts[groups]
        places = tables.term_starts[groups] + cells * tables.strides[groups] + ranks
        self.terms = [term[places] for term in tables.terms]

    def levels_of(self, profiles: Ints, items: Ints | slice = slice(None)) -> Ints:
        required, targets = self.tables.items.required[items], self.tables.items.targets[items]
        return self.offsets[items] + cell_of(profiles, required, targets)

    @cached_property
    def dense_levels(self) -> Ints | None:
        """Each profile's level on each item, if that table is small."""
        profiles = self.tables.profiles
        is_small = len(profiles) * len(self.offsets) <= DENSE_CELLS
        return self.levels_of(profiles[:, None]) if is_small else None

    @cached_property
    def membership(self) -> Floats | None:
        """The plan as a matrix of profiles by masses, if that is small."""
        n_profiles = len(self.tables.profiles)
        is_small = n_profiles * self.tables.plan.size <= DENSE_CELLS
        return self.run_plan(np.eye(n_profiles)) if is_small else None

    @cached_property
    def profile_counts(self) -> Floats:
        return self.run_plan(np.ones((1, len(self.tables.profiles))))

    def run_plan(self, posterior: Floats) -> Floats:
        plan = self.tables.plan
        work = np.zeros((plan.size, len(posterior)))
        work[: posterior.shape[1]] = posterior.T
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


class Lanes:
    """Tests that are all at the same step, one per row."""

    def __init__(self, engine: Engine, prior: Floats, counts: Counts | None, keys: Keys) -> None:
        self.engine, self.rule, self.tables = engine, engine.rule, engine.tables
        self.prior, self.counts, self.keys = prior, counts, keys
        self.posterior = np.tile(prior, (len(keys), 1))
        self.loans = np.zeros(self.posterior.shape, dtype=np.int32)
        self.closed = np.tile(self.rule.retired * np.uint8(common.GONE), (len(keys), 1))
        self.step = self.n_updates = 0
        self.earliest_stop = self.rule.min_items
        self.dead_end = False
        self._sum_masses()

    def keep(self, rows: NDArray[np.bool_]) -> None:
        for name in ("keys", "posterior", "loans", "closed", "masses", "total"):
            setattr(self, name, getattr(self, name)[rows])

    def learn(
        self, items: NDArray[np.integer], answers: NDArray[np.integer], is_step: bool = True
    ) -> None:
        engine, items = self.engine, items.astype(np.int64)
        self.closed[np.arange(len(items)), items] |= common.GONE
        if engine.dense_levels is None:
            levels = engine.levels_of(self.tables.profiles, items[:, None])
        else:
            levels = engine.dense_levels.T[items]
        factors = self.tables.likelihoods[answers[:, None], levels]
        factors[self.total * common.RESCALE < 1] *= common.RESCALE
        factors[answers < 0] = 1
        self.posterior *= factors
        self.step += is_step
        self.n_updates += 1
        if self.n_updates >= self.tables.safe_updates:
            repaying = (self.loans > 0) & (self.posterior > np.ldexp(common.TINY, common.LOAN_BITS))
            change = (self.posterior < common.TINY).astype(np.int32) - repaying
            self.posterior = np.ldexp(self.posterior, common.LOAN_BITS * change)
            self.loans += change
        self._sum_masses()

    def _sum_masses(self) -> None:
        matrix = self.engine.membership
        self.masses = (
            self.engine.run_plan(self.posterior) if matrix is None else self.posterior @ matrix
        )
        self.total = self.masses[:, self.engine.total_cell].copy()
        self.masses *= 1 / self.total[:, None]

    def mastery(self) -> Floats:
        return self.masses[:, self.engine.first_mastery : self.engine.total_cell]

    def two_largest(self) -> tuple[Floats, Floats]:
        ordered = np.partition(self.posterior, -2, axis=1)
        return ordered[:, -1] / self.total, ordered[:, -2] / self.total

    def estimates(self) -> Ints:
        if self.rule.estimator == Estimator.EAP:
            bits = 1 << np.arange(self.tables.n_attributes)[::-1]
            return np.searchsorted(self.tables.profiles, (self.mastery() > 0.5 + TIE) @ bits)
        weights = self.posterior
        if self.rule.estimator == Estimator.MLE:
            weights = weights / self.prior
        seen = (weights >= tie_floor(weights.max(axis=1, keepdims=True))).cumsum(axis=1)
        ahead = (seen[:, -1] * uniform(self.keys, Stream.ESTIMATE, self.step)).astype(np.int64)
        return (seen > ahead[:, None]).argmax(axis=1)

    def references(self) -> Ints:
        if self.rule.index_code in (Index.PWKL, Index.KL):
            return self.estimates()
        return self.posterior.argmax(axis=1)

    def certainty(self) -> Floats:
        if self.rule.stop == Stop.PROFILE:
            return self.posterior.max(axis=1) / self.total
        return np.maximum(self.mastery(), 1 - self.mastery()).min(axis=1)

    def stop_reasons(self) -> Ints:
        rule = self.rule
        at_end = self.step >= rule.max_items
        reasons = np.full(len(self.keys), Reason.MAX_ITEMS if at_end else Reason.GOING)
        if rule.stop != Stop.FIXED and self.step >= self.earliest_stop:
            certain = self.certainty() >= rule.threshold - SLACK
            if rule.runner_up < 1:
                certain &= self.two_largest()[1] <= rule.runner_up + SLACK
            reasons[certain] = Reason.THRESHOLD
        return reasons

    def report(self, rows: Ints) -> tuple[Ints, Floats, Floats]:
        # The plan adds in the compiled order, so these numbers agree to the last bit.
        masses = self.engine.run_plan(self.posterior[rows])
        total, places = masses[:, self.engine.total_cell], self.estimates()[rows]
        mastery = masses[:, self.engine.first_mastery : self.engine.total_cell] * (
            1 / total[:, None]
        )
        return places, self.posterior[rows, places] / total, np.minimum(mastery, 1)

    def scores(self, rows: Ints, reference: int) -> Floats:
        """Return the index of every item, for rows that share their reference profile."""
        engine, index, dense = self.engine, self.rule.index_code, self.engine.dense_levels
        own = (
            engine.levels_of(self.tables.profiles[reference]) if dense is None else dense[reference]
        )
        first, second, third, fourth = engine.terms
        first_gap = first - first[own][engine.owners]
        second_gap = second - second[own][engine.owners]

        def mean(values: Floats) -> Floats:
            if index == Index.KL:
                weights = engine.profile_counts
            elif dense is not None and 4 * len(rows) >= dense.size / len(values):
                return (self.posterior[rows] / self.total[rows, None]) @ values[dense]
            else:
                weights = self.masses[rows]
            return np.add.reduceat(weights[:, engine.level_masses] * values, engine.offsets, axis=1)

        if index in (Index.PWKL, Index.KL):
            scores = mean(
                -(third[own][engine.owners] * first_gap + fourth[own][engine.owners] * second_gap)
            )
        elif index == Index.MI:
            shift, success, failure = mean(first_gap), first[own], fourth[own]
            scores = mean(second_gap) - shift * third[own]
            scores -= (success + shift) * np.log1p(shift / success)
            scores -= (failure - shift) * np.log1p(-shift / failure)
        else:
            scores, shift = mean(first_gap * second_gap), mean(first_gap)
            shift *= shift if index == Index.GDI else mean(second_gap)
            scores -= shift
        scores[scores < 0] = 0
        return scores.repeat(len(rows), axis=0) if index == Index.KL else scores


def tie_floor(best: Floats) -> Floats:
    return best - TIE * abs(best)
