"""Methods that keep the best items from being shown to everyone.

Each class holds its formula; those with `kernel_options` are compiled too. In the formulas, x is
the progress through the test, from 0 to 1, and *information* is the design's index. A method that
draws among items gives them equal scores, since the engine draws among ties.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._bank.groups import discrimination_strata, item_groups
from cdcat._bank.levels import bank_levels
from cdcat._design.fields import check_real, check_whole
from cdcat._design.tally import Tally
from cdcat._ext import common
from cdcat._ext.common import TIE, Flags, Floats, Pick, tie_floor
from cdcat.errors import DesignError
from cdcat.parts import Exposure, State

METHODS = Exposure.built_in
LARGEST_OPTION = 1000


class Proportional(Exposure):
    """A method that takes a score of 0 to mean no information; the engine lifts lower ones."""


class Online(Exposure):
    """A method that reads the counts afresh for every test, and may keep more than counts."""

    needs_counts = True
    holds_lottery = False  # if so, items at the cap are chosen too, and then set aside

    def admits(self, tally: Tally, item: int, draw: float) -> bool:
        """Return whether a chosen item is given. One that is not is set aside for that test."""
        return True

    def note_given(self, tally: Tally, item: int) -> None:
        """Learn from an item that has just been counted."""


@dataclass(frozen=True)
class _Weighted(Exposure):
    """A method whose `beta` favours accuracy over even use as it grows."""

    random_start = True
    beta: float = 2.0

    def __post_init__(self) -> None:
        check_real(self, "beta", 0, LARGEST_OPTION, "(]")


@dataclass(frozen=True)
class RestrictiveProgressive(_Weighted, Proportional, Online):
    """RP (Wang, Chang and Huebner, 2011). It needs the design's `max_exposure`, r.

    Picks the largest (1 - exposure / r) ((1 - x) R + beta x information), with R uniform between
    0 and the largest information.
    """

    name = "rp"

    def rescore(self, state: State, scores: Floats) -> Floats:
        most = (state.design.max_exposure or 1) * state.tally.n_examinees
        return (1 - state.tally.given / most) * _blended(state, scores, self.beta)

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return {"pick": Pick.RESTRICTED, "beta": self.beta}


@dataclass(frozen=True)
class RestrictiveThreshold(_Weighted):
    """RT (Wang, Chang and Huebner, 2011).

    Draws among the items within (largest - smallest information) (1 - x)^beta of the best.
    """

    name = "rt"

    def rescore(self, state: State, scores: Floats) -> Floats:
        return _evenly(_near_best(state, scores, state.open, self.beta))

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return {"pick": Pick.INTERVAL, "beta": self.beta}


@dataclass(frozen=True)
class _InStages(Exposure):
    """A method that goes through `strata` parts of the bank, the least discriminating first."""

    strata: int = 5

    def __post_init__(self) -> None:
        check_whole(self, "strata", LARGEST_OPTION)

    def check_bank(self, bank: ItemBank) -> None:
        if self.strata > len(bank):
            raise DesignError(f"strata is {self.strata}, but the bank has {len(bank)} items")


@dataclass(frozen=True)
class StratifiedDynamicBinarySearch(_InStages):
    """SDBS (Zheng and Wang, 2017): DBS within the present stage's stratum."""

    name = "sdbs"
    random_start = True

    def rescore(self, state: State, scores: Floats) -> Floats:
        return _evenly(_most_even_splits(state, _in_stratum(state, self.strata)))

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        strata = discrimination_strata(bank, self.strata)
        return {"pick": Pick.UNIFORM, "binary": True, "n_strata": self.strata, "strata": strata}


@dataclass(frozen=True)
class BinaryRestrictiveThreshold(_Weighted):
    """BRT (Sun et al., 2021): RT among the items that split the posterior most evenly."""

    name = "brt"
    beta: float = 0.5

    def rescore(self, state: State, scores: Floats) -> Floats:
        return _evenly(_near_best(state, scores, _most_even_splits(state, state.open), self.beta))

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return {"pick": Pick.INTERVAL, "beta": self.beta, "binary": True}


@dataclass(frozen=True)
class DynamicBinarySearch(Exposure):
    """DBS (Zheng and Wang, 2017): draws among the items that split the posterior most evenly."""

    name = "dbs"
    random_start = True

    def rescore(self, state: State, scores: Floats) -> Floats:
        return _evenly(_most_even_splits(state, state.open))

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return {"pick": Pick.UNIFORM, "binary": True}


@dataclass(frozen=True)
class Stratified(_InStages):
    """After Chang and Ying (1999): SDBS's strata and stages, with the most informative item."""

    name = "stratified"

    def rescore(self, state: State, scores: Floats) -> Floats:
        return np.where(_in_stratum(state, self.strata), scores, -np.inf)


@dataclass(frozen=True)
class Randomesque(Exposure):
    """Draws among the `size` most informative items, and any that tie with the last of them."""

    name = "randomesque"
    size: int = 5

    def __post_init__(self) -> None:
        check_whole(self, "size", LARGEST_OPTION)

    def rescore(self, state: State, scores: Floats) -> Floats:
        last = -min(self.size, scores.shape[1])
        floor = np.partition(np.where(state.open, scores, -np.inf), last, axis=1)[:, [last]]
        return _evenly(scores >= tie_floor(floor))

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return {"pick": Pick.BEST, "n_best": self.size}


@dataclass(frozen=True)
class Progressive(Proportional):
    """Picks the largest (1 - x) R + x information, with R uniform up to the largest information."""

    name = "progressive"

    def rescore(self, state: State, scores: Floats) -> Floats:
        return _blended(state, scores, 1.0)

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return {"pick": Pick.PROGRESSIVE, "beta": 1.0}


@dataclass(frozen=True)
class SympsonHetter(Online):
    """Gives the best item with chance `rate` / its selection rate, or else sets it aside.

    An item whose exposure has reached `rate` is set aside too. While two examinees share more than
    `overlap` of their items, the much used items get a lower target than `rate`.
    """

    name = "sympson-hetter"
    holds_lottery = True
    rate: float = 0.2
    overlap: float | None = None

    def __post_init__(self) -> None:
        check_real(self, "rate", 0, 1, "(]")
        if self.overlap is not None:
            check_real(self, "overlap", 0, 1, "()")

    def rescore(self, state: State, scores: Floats) -> Floats:
        return scores

    def admits(self, tally: Tally, item: int, draw: float) -> bool:
        return bool(draw * tally.selections[item] < self._allowance(tally, item))

    def _allowance(self, tally: Tally, item: int) -> float:
        """Return how often the lottery aims to have given an item by now."""
        plain = self.rate * tally.n_examinees
        if self.overlap is None or tally.overlap <= self.overlap + TIE:
            return plain
        even, n_tests = min(self.overlap, tally.even_rate), tally.whole_tests + 1
        exposure = tally.given[item] / n_tests
        if exposure <= even + TIE:
            return plain
        kept = ((self.overlap - even) / (tally.overlap - even)) ** common.PULL
        return float(even + (exposure - even) * kept) * n_tests

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return {"pick": Pick.BEST, "accept_rate": self.rate, "goal": self.overlap or 0.0}


@dataclass(frozen=True)
class Priced(Proportional, Online):
    """Picks the largest information less a price that rises with the item's exposure.

    The prices adjust as tests are given, so that two examinees share on average `overlap` of their
    items. The default is twice the overlap of perfectly even use, test length / bank size.
    docs/exposure.md derives the formulas.
    """

    name = "priced"
    overlap: float | None = None

    def __post_init__(self) -> None:
        if self.overlap is not None:
            check_real(self, "overlap", 0, 1, "()")

    def rescore(self, state: State, scores: Floats) -> Floats:
        tally = state.tally
        second, top = np.partition(state.posterior, -2, axis=1)[:, -2:].T
        worth = np.exp(common.DISCOUNT * (state.progress - 1))
        worth /= np.maximum(second / top, common.TINY) ** 0.25
        price = tally.price / (tally.whole_tests + 1 + common.WARM_UP)
        return worth[:, None] * scores - price * tally.given

    def note_given(self, tally: Tally, item: int) -> None:
        """Raise the price after an item that many others have seen; lower it after a fresh one."""
        if (others := tally.whole_tests) < 1:
            return
        even = tally.even_rate
        goal = self.overlap or min(2 * even, (1 + even) / 2)
        miss = (tally.given[item] - 1) / others - goal + 2 * (tally.overlap - goal)
        if tally.fixed_length is None and others >= common.SETTLED:
            miss += common.STIFFNESS * max(0, tally.overlap - common.LEEWAY * goal)
        miss /= max(min(goal - even, 1 - goal), 0.05 * goal)
        change = common.PRICE_GAIN * miss / (tally.length * math.sqrt(others + common.WARM_UP))
        price = tally.price * (1 + change if change > 0 else 1 / (1 - change))
        tally.price = min(max(price, common.LEAST_PRICE), common.MOST_PRICE)

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return {"pick": Pick.PRICED, "goal": self.overlap or 0.0}


def _evenly(is_kept: Flags) -> Floats:
    """Return scores under which the kept items tie, and the others are closed."""
    return np.where(is_kept, 0.0, -np.inf)


def _largest(values: Floats, pool: Flags) -> Floats:
    return np.where(pool, values, -np.inf).max(axis=1, keepdims=True)


def _blended(state: State, scores: Floats, beta: float) -> Floats:
    """Return (1 - x) R + beta x information."""
    x = state.progress[:, None]
    draws = state.uniform(len(state.bank))[:, item_groups(state.bank).slots]
    return (1 - x) * _largest(scores, state.open) * draws + beta * x * scores


def _near_best(state: State, scores: Floats, pool: Flags, beta: float) -> Flags:
    """Flag the pool's items within (largest - smallest information) (1 - x)^beta of its best."""
    largest, smallest = _largest(scores, pool), -_largest(-scores, pool)
    width = (largest - smallest) * (1 - state.progress[:, None]) ** beta
    return pool & (scores >= tie_floor(largest) - width * (1 + TIE))


def _most_even_splits(state: State, pool: Flags) -> Flags:
    """Flag the pool's items with the lowest B: those whose lighter side holds the most mass."""
    levels, lighter = bank_levels(state.bank), np.empty(pool.shape)
    for tests in levels.batches(np.arange(len(state))):
        mass = levels.summing(state.posterior[tests])
        lighter[tests] = np.minimum(mass(levels.is_last + 0.0), mass(~levels.is_last + 0.0))
    return pool & (lighter >= tie_floor(_largest(lighter, pool)))


def _in_stratum(state: State, n_strata: int) -> Flags:
    """Flag the open items of each test's present stratum, or all open items if it has none."""
    stages = np.minimum((state.progress * n_strata + TIE).astype(int), n_strata - 1)
    pool = state.open & (discrimination_strata(state.bank, n_strata) == stages[:, None])
    return np.where(pool.any(axis=1, keepdims=True), pool, state.open)
