"""Parts as a user would write them, and designs without a compiled path."""

from time import perf_counter

import numpy as np

import cdcat
from cdcat.parts import Exposure, Index, Stop


class Spread(Index):
    """GDI as two matrix products. It keeps its own time."""

    seconds = 0.0

    def check_bank(self, bank):
        self.first, self.second = bank.success.T.copy(), bank.success.T.copy() ** 2

    def scores(self, state):
        began = perf_counter()
        mean = state.posterior @ self.first
        scores = state.posterior @ self.second
        scores -= np.square(mean, out=mean)
        self.seconds += perf_counter() - began
        return scores


class Gap:
    """A function of one posterior. It keeps its own time."""

    seconds = 0.0

    def __call__(self, bank, posterior):
        began = perf_counter()
        scores = -abs(bank.success @ posterior - 0.5)
        self.seconds += perf_counter() - began
        return scores


class Rested(Exposure):
    needs_counts = True

    def rescore(self, state, scores):
        return scores * (1 - state.exposure_rates)


class Settled(Stop):
    """So strict that the tests are as long as the baseline's."""

    def done(self, state):
        return abs(state.posterior - state.previous_posterior).max(axis=1) < 1e-9


DESIGNS = {
    "Your GDI": {"index": Spread()},
    "Your stopping rule": {"stop": Settled()},
    "Your exposure method, 64 at once": {"exposure": Rested(), "at_once": 64},
    "Your exposure method, one at a time": {"exposure": Rested()},
    "hkl": {"index": "hkl"},
    "gini": {"index": "gini"},
    "pwacdi": {"index": "pwacdi"},
    "pwcdi": {"index": "pwcdi"},
    "stratified": {"exposure": "stratified"},
}


def timed(bank, index, size):
    """Return the µs per test of a whole simulation, and of those the µs inside the index."""
    design, began = cdcat.Design(index=index, max_items=10, start="random"), perf_counter()
    cdcat.simulate(bank, design, size, seed=1, threads=1)
    return (perf_counter() - began) / size * 1e6, index.seconds / size * 1e6
