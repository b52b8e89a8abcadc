"""Parts as a user would write them."""

import numpy as np

from cdcat.parts import Estimator, Exposure, Index, Stop


class OwnGDI(Index):
    def scores(self, state):
        mean = state.posterior @ state.bank.success.T
        return state.posterior @ (state.bank.success**2).T - mean**2


class OwnPWKL(Index):
    def scores(self, state):
        p = state.bank.success.T
        at = p[state.estimate]
        if_right = at * (np.log(at) - state.posterior @ np.log(p))
        return if_right + (1 - at) * (np.log(1 - at) - state.posterior @ np.log(1 - p))


class OwnRT(Exposure):
    random_start = True

    def rescore(self, state, scores):
        best = scores.max(axis=1, where=state.open, initial=-np.inf)
        worst = scores.min(axis=1, where=state.open, initial=np.inf)
        floor = best - (best - worst) * (1 - state.progress) ** 2
        return np.where(scores >= floor[:, None], state.uniform(len(state.bank)), -np.inf)


class OwnThreshold(Stop):
    def __init__(self, threshold):
        self.threshold = threshold

    def done(self, state):
        return state.posterior.max(axis=1) >= self.threshold


class Noisy(Index):
    def scores(self, state):
        return state.scores("pwkl") * (1 + state.uniform(len(state.bank))) * state.open


class Rested(Exposure):
    needs_counts = True

    def rescore(self, state, scores):
        return scores * (1 - state.exposure_rates)


class Settled(Stop):
    def done(self, state):
        return abs(state.posterior - state.previous_posterior).max(axis=1) < 0.05


class Sampled(Estimator):
    def estimate(self, state):
        return (state.posterior.cumsum(axis=1)[:, :-1] <= state.uniform(1)).sum(axis=1)
