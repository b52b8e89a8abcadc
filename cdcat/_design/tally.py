"""The exposure counts as the methods read them, and the rules for keeping them."""

import math

import numpy as np

from cdcat._ext.common import (
    DEAD_ENDS,
    EXAMINEES,
    ITEMS_GIVEN,
    PRICE,
    SHARED_PAIRS,
    TIE,
    Counts,
    Ints,
)


class Tally:
    """Counts under one design. `fixed_length` is None if the design has a stopping rule.

    Attributes
    ----------
    given, selections : ndarray
        By item: how often it was given, and how often Sympson-Hetter selected it.
    """

    def __init__(self, counts: Counts, fixed_length: int | None, n_in_service: int) -> None:
        self.given, self.selections, self._totals = counts
        self.fixed_length, self._n_in_service = fixed_length, n_in_service

    @property
    def n_examinees(self) -> float:
        """Those who have begun, the present ones included."""
        return float(self._totals[EXAMINEES])

    @property
    def whole_tests(self) -> float:
        """How many other tests the items so far amount to.

        That is fewer than the other examinees while they sit together, and rates per examinee
        would then look too low until the tests had ended.
        """
        if self.fixed_length is None:
            return self.n_examinees - 1
        return min(self.n_examinees - 1, float(self._totals[ITEMS_GIVEN] // self.fixed_length))

    @property
    def length(self) -> float:
        """The length of the others' tests. There must be others."""
        return self.fixed_length or max(1.0, self._totals[ITEMS_GIVEN] / (self.n_examinees - 1))

    @property
    def even_rate(self) -> float:
        """Every item's exposure, and the overlap, if the bank were used perfectly evenly."""
        return min(1.0, self.length / self._n_in_service)

    @property
    def overlap(self) -> float:
        """The share of their items that two tests have in common, on average."""
        most_pairs = max(1.0, self._totals[ITEMS_GIVEN] * self.whole_tests)
        return float(2 * self._totals[SHARED_PAIRS] / most_pairs)

    @property
    def price(self) -> float:
        """The λ of priced selection."""
        return float(self._totals[PRICE])

    @price.setter
    def price(self, value: float) -> None:
        self._totals[PRICE] = value

    def limit(self, cap: float) -> int:
        """Return the count at which a cap closes an item."""
        return math.ceil(cap * self.n_examinees - TIE)

    def enrol(self, n_examinees: int) -> None:
        self._totals[EXAMINEES] += n_examinees

    def count(self, items: Ints, n_dead_ends: int) -> None:
        """Count items that were given, to one test each."""
        before = self.given[items]
        np.add.at(self.given, items, 1)
        # A giving pairs with each earlier one of that item, those in this call included.
        self._totals[SHARED_PAIRS] += (before + self.given[items] - 1).sum() / 2
        self._totals[ITEMS_GIVEN] += len(items)
        self._totals[DEAD_ENDS] += n_dead_ends
