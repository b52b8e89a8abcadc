"""Rules that end a test once the diagnosis is certain enough."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._design.fields import check_real
from cdcat._ext.common import SLACK, Flags, Floats, StopCode
from cdcat.parts import State, Stop


@dataclass(frozen=True)
class ProfileThreshold(Stop):
    """Stop when the likeliest profile reaches `threshold`, and the next is at most `runner_up`."""

    name = "profile"
    threshold: float
    runner_up: float | None = None

    def __post_init__(self) -> None:
        check_real(self, "threshold", 0, 1, "()")
        if self.runner_up is not None:
            check_real(self, "runner_up", 0, 1, "()")

    def done(self, state: State) -> Flags:
        is_certain = state.posterior.max(axis=1) >= self.threshold - SLACK
        if self.runner_up is not None:
            second = np.partition(state.posterior, -2, axis=1)[:, -2]
            is_certain &= second <= self.runner_up + SLACK
        return is_certain

    def progress(self, state: State) -> Floats:
        return _share_of_way(state.posterior.max(axis=1), 1 / len(state.prior), self.threshold)

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        runner_up = self.runner_up or 1.0
        return {"stop": StopCode.PROFILE, "threshold": self.threshold, "runner_up": runner_up}


@dataclass(frozen=True)
class AttributeThreshold(Stop):
    """Stop when every attribute is mastered, or not mastered, with at least this probability."""

    name = "attribute"
    threshold: float

    def __post_init__(self) -> None:
        check_real(self, "threshold", 0.5, 1, "()")

    def done(self, state: State) -> Flags:
        return least_certainty(state) >= self.threshold - SLACK

    def progress(self, state: State) -> Floats:
        return _share_of_way(least_certainty(state), 0.5, self.threshold)

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return {"stop": StopCode.ATTRIBUTE, "threshold": self.threshold}


@dataclass(frozen=True)
class EntropyThreshold(Stop):
    """Stop when the entropy of the posterior, in nats, is at most `threshold`."""

    name = "entropy"
    threshold: float

    def __post_init__(self) -> None:
        check_real(self, "threshold", 0, math.inf, "()")

    def done(self, state: State) -> Flags:
        return _entropy(state) <= self.threshold + SLACK

    def progress(self, state: State) -> Floats:
        return _share_of_way(-_entropy(state), -math.log(len(state.prior)), -self.threshold)


def least_certainty(state: State) -> Floats:
    """Return how sure each test is about the attribute that it is least sure about."""
    return np.maximum(state.mastery, 1 - state.mastery).min(axis=1)


def _entropy(state: State) -> Floats:
    return -(state.posterior * np.log(state.posterior)).sum(axis=1)


def _share_of_way(values: Floats, flat: float, goal: float) -> Floats:
    """Return how far values have come, from that of a flat posterior to the goal."""
    return (values - flat) / (goal - flat) if goal > flat else np.zeros(len(values))
