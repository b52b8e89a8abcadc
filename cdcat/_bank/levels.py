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
from cdcat._ext.common import Floats, Ints, levels_of
from cdcat._ext.engine_twin import run_plan

DENSE_CELLS = 2**20  # up to this many items times profiles, a matrix product is the quicker sum
WORK_CELLS = 2**23  # how many numbers a sum may hold at once


class Levels:
    """A bank's levels: the item of each, and the `chances` of its answers, as codes by levels.

    Past an item's last code the chance is tiny and the same for every profile, so it adds nothing.
    """

    def __init__(self, bank: ItemBank) -> None:
        self._bank, self._source, groups = bank, kernel_items(bank), item_groups(bank)
        self.profiles = bank.layout.space.masks
        self.chances = answer_likelihoods(bank)
        self.logs, self.coordinates = np.log(self.chances), coordinates(self.chances)
        self.log_odds = self.logs[1:] - self.logs[0]  # of each answer against the first
        self.items = groups.level_items
        self.is_last = np.r_[self.items[1:] != self.items[:-1], True]
        self._cells = groups.cell_starts[groups.group_of[self.items]] + groups.level_cells
        self._is_dense = len(bank) * len(self.profiles) <= DENSE_CELLS

    def of_profiles(self, places: Ints | int) -> Ints:
        """Return the level of each item, along the last axis, for positions in `bank.profiles`."""
        if self._is_dense:
            return self._by_profile[places]
        return self._find(self.profiles[places])

    def summing(self, weights: Floats) -> Callable[[Floats], Floats]:
        """Return a function from values by level to their weighted sum, as tests by items."""
        if self._is_dense:
            return lambda values: weights @ values.take(self._by_profile)
        masses = run_plan(plan_cells(self._bank)[0], weights)[:, self._cells]
        return lambda values: np.add.reduceat(masses * values, self._source.offsets[:-1], axis=1)

    def batches(self, tests: Ints) -> Iterator[Ints]:
        """Split tests into as many as `summing` can take at once."""
        if self._is_dense:
            yield tests
            return
        size = 1 + WORK_CELLS // max(len(self.items), plan_cells(self._bank)[0].size)
        yield from np.split(tests, range(size, len(tests), size))

    @cached_property
    def _by_profile(self) -> Ints:
        return self._find(self.profiles)

    def _find(self, masks: Ints) -> Ints:
        return levels_of(self._source, np.asarray(masks)[..., None], np.arange(len(self._bank)))


def bank_levels(bank: ItemBank) -> Levels:
    return bank.derived("levels", lambda: Levels(bank))


class Around:
    """Tests that measure from the same reference profile.

    Late in a test that profile holds nearly all the mass, and textbook sums cancel to noise. Sums
    of each term's gap from its value at the reference keep their digits.
    """

    def __init__(self, levels: Levels, reference: int, posterior: Floats) -> None:
        self.levels, self.posterior = levels, posterior
        self._reference, self._own_levels = reference, levels.of_profiles(reference)

    def own(self, values: Floats) -> Floats:
        """Return, by item, the values at the reference."""
        return values.take(self._own_levels, axis=-1)

    def at_reference(self, values: Floats) -> Floats:
        """Return, by level, its item's value at the reference."""
        return values.take(self._own_levels[self.levels.items], axis=-1)

    def gap(self, values: Floats) -> Floats:
        """Return, by level, the values less their item's value at the reference."""
        return values - self.at_reference(values)

    @cached_property
    def mean(self) -> Callable[[Floats], Floats]:
        """A function from values by level to their posterior mean, as tests by items."""
        return self.levels.summing(self.posterior)

    def shifts(self) -> list[Floats]:
        """Return, for each code, E P − P at the reference, as tests by items."""
        gaps = self.gap(self.levels.chances)
        if len(gaps) == 2:  # one product serves both
            shift = self.mean(gaps[1])
            return [-shift, shift]
        return [self.mean(gap) for gap in gaps]

    def divergence(self) -> Floats:
        """Return, by level, KL(P̂ ‖ P), where P̂ is the item's level at the reference."""
        terms = self.at_reference(self.levels.chances) * self.gap(self.levels.logs)
        divergence: Floats = -terms.sum(axis=0)
        return divergence

    def distances(self) -> Ints:
        """Return, by profile, the number of attributes in which it differs from the reference."""
        return np.bitwise_count(self.levels.profiles ^ self.levels.profiles[self._reference])
