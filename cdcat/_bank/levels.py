"""Sums over the profiles, for the NumPy formulas of the indices.

A *level* is one of an item's distinct distributions of answers. Formulas work on all the bank's
levels as one flat array, which stays small when a table of items by profiles would not fit.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._bank.groups import answer_likelihoods, coordinates, item_groups, kernel_items
from cdcat._bank.plan import plan_cells
from cdcat._ext.common import Floats, Ints, cell_of
from cdcat._ext.engine_twin import run_plan

DENSE_CELLS = 2**20  # up to this many items times profiles, a sum can be a matrix product
CHEAP_CELLS = 2**17  # Tuned: filling tables of this size costs less than summing onto cells
LEVEL_COST = 4  # Tuned: a level of one test costs as much as this many entries of such a table
WORK_CELLS = 2**23  # how many numbers a sum may hold at once


class Levels:
    """A bank's levels: the item of each, and the `chances` of its answers.

    The arrays are codes by 1 by levels, and the middle axis broadcasts over tests. Past an item's
    last code the chance is tiny and the same for every profile, so it adds nothing.
    """

    def __init__(self, bank: ItemBank) -> None:
        self._bank, self._source, groups = bank, kernel_items(bank), item_groups(bank)
        self.profiles = bank.layout.space.masks
        self.chances = answer_likelihoods(bank)[:, None]
        self.logs, self.coordinates = np.log(self.chances), coordinates(self.chances)
        self.log_odds = self.logs[1:] - self.logs[0]  # of each answer against the first
        self.items = groups.level_items
        self.is_last = np.r_[self.items[1:] != self.items[:-1], True][None]
        self._cells = groups.cell_starts[groups.group_of[self.items]] + groups.level_cells
        self._table_size = len(bank) * len(self.profiles)
        self._is_dense = self._table_size <= DENSE_CELLS

    def of_profiles(self, positions: Ints) -> Ints:
        """Return the level of each item, along the last axis, for positions in `bank.profiles`."""
        if self._is_dense:
            return self._by_profile[positions]
        return self._find(self.profiles[positions])

    def summing(self, weights: Floats, is_shared: bool = True) -> Callable[[Floats], Floats]:
        """Return a function from values by level to their weighted sum, as tests by items.

        The values have one row if the tests share them, and otherwise a row for each test.
        """
        if self._is_dense and is_shared:
            return lambda values: weights @ values[0].take(self._by_profile, mode="clip")
        masses = run_plan(plan_cells(self._bank)[0], weights)[:, self._cells]
        return lambda values: np.add.reduceat(masses * values, self._source.offsets[:-1], axis=1)

    def batches(self, tests: Ints, is_shared: bool = True) -> list[Ints]:
        """Split tests into as many as `summing` can take at once."""
        if self._is_dense and is_shared:
            return [tests]
        widest = max(self.chances.size, plan_cells(self._bank)[0].size)
        size = 1 + WORK_CELLS // widest
        return np.split(tests, range(size, len(tests), size))

    def by_reference(self, references: Ints) -> Iterator[tuple[Ints, Ints]]:
        """Yield tests with the one reference that they share, or else with one for each.

        A table of items by profiles pays only if enough tests share the reference that it is for.
        """
        if (references == references[0]).all() and self._table_size <= CHEAP_CELLS:
            yield np.arange(len(references)), references[:1]
            return
        distinct, kinds, counts = np.unique(references, return_inverse=True, return_counts=True)
        is_shared = counts * LEVEL_COST * len(self.items) >= self._table_size
        is_shared |= np.count_nonzero(~is_shared) * self._table_size <= CHEAP_CELLS
        is_shared &= self._is_dense
        for kind in np.flatnonzero(is_shared):
            yield np.flatnonzero(kinds == kind), distinct[[kind]]
        if not is_shared.all():
            for tests in self.batches(np.flatnonzero(~is_shared[kinds]), is_shared=False):
                yield tests, references[tests]

    @cached_property
    def _by_profile(self) -> Ints:
        return self._find(self.profiles)

    def _find(self, masks: Ints) -> Ints:
        groups = item_groups(self._bank)
        cells = cell_of(masks[:, None], groups.required, groups.targets)
        return self._source.offsets[:-1] + cells.take(groups.group_of, axis=1)


def bank_levels(bank: ItemBank) -> Levels:
    return bank.derived("levels", lambda: Levels(bank))


class Around:
    """Tests that each measure from a reference profile: one for all of them, or one each.

    Late in a test that profile holds nearly all the mass, and textbook sums cancel to noise. Sums
    of each term's gap from its value at the reference keep their digits.
    """

    def __init__(self, levels: Levels, references: Ints, posterior: Floats) -> None:
        self.levels, self.posterior = levels, posterior
        self._references, self._own_levels = references, levels.of_profiles(references)
        self._own_by_level = self._own_levels.take(levels.items, axis=1)

    def own(self, values: Floats) -> Floats:
        """Return, by item, the values at the reference."""
        return values[:, 0].take(self._own_levels, axis=1)

    def at_reference(self, values: Floats) -> Floats:
        """Return, by level, its item's value at the reference."""
        return values[:, 0].take(self._own_by_level, axis=1)

    def gap(self, values: Floats) -> Floats:
        """Return, by level, the values less their item's value at the reference."""
        return values - self.at_reference(values)

    def summing(self, weights: Floats) -> Callable[[Floats], Floats]:
        """Return a function from values by level to their weighted sum, as tests by items."""
        return self.levels.summing(weights, is_shared=len(self._references) == 1)

    @cached_property
    def mean(self) -> Callable[[Floats], Floats]:
        """That function for the posterior."""
        return self.summing(self.posterior)

    def shifts(self) -> list[Floats]:
        """Return, for each code, E P − P at the reference, as tests by items."""
        if len(self.levels.chances) == 2:  # one sum serves both
            shift = self.mean(self.gap(self.levels.chances[1:])[0])
            return [-shift, shift]
        return [self.mean(gap) for gap in self.gap(self.levels.chances)]

    def divergence(self) -> Floats:
        """Return, by level, KL(P̂ ‖ P), where P̂ is the item's level at the reference."""
        terms = self.at_reference(self.levels.chances) * self.gap(self.levels.logs)
        divergence: Floats = -terms.sum(axis=0)
        return divergence

    def distances(self) -> Ints:
        """Return, by profile, the number of attributes in which it differs from the reference."""
        profiles = self.levels.profiles
        return np.bitwise_count(profiles ^ profiles[self._references, None])
