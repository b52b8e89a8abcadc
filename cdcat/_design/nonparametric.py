"""The parts of the nonparametric tests. They need a bank that holds ideal answers.

A profile's distance is Σ (x − η)² over the answers x so far and its ideal answers η, and its weight
is 2^−distance.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.bank import ItemBank
from cdcat._bank.ideal import (
    distance_blocks,
    holds_ideal_answers,
    ideal_answers,
    require_within_limit,
    squared_gaps,
    weights_of,
)
from cdcat._bank.models import TWO_LEVEL_MODELS
from cdcat._bank.profiles import to_matrix
from cdcat._design.estimators import MAP
from cdcat._design.stopping import AttributeThreshold
from cdcat._ext.common import TIE, Flags, Floats
from cdcat.errors import DesignError
from cdcat.parts import Index, State

RANKED_DIGITS = 6  # distances that agree to so many decimals are tied


@dataclass(frozen=True)
class GNPS(Index):
    """General nonparametric selection: (η₁ − η₂)², for the two nearest profiles.

    The first item is drawn evenly. Where no open item separates the two, the next in rank stands in
    for the second. Each diagnosis reports their distances, as `distance` and `second_distance`.
    """

    name = "gnps"

    def check_bank(self, bank: ItemBank) -> None:
        _require_ideal_answers(bank, f"the index {self.name!r}")
        require_within_limit(bank.layout)

    def scores(self, state: State) -> Floats:
        if state.step == 0:
            return np.ones((len(state), len(state.bank)))
        shares = weights(state)
        distances = -np.log2(shares / shares.max(axis=1, keepdims=True))
        draws = state.uniform(distances.shape[1])
        nearest, *rivals = np.lexsort((draws, distances.round(RANKED_DIGITS))).T
        ideal, scores = ideal_answers(state.bank).T, np.zeros(state.open.shape)
        tests = np.flatnonzero(state.open.any(axis=1))
        for rival in rivals:
            scores[tests] = (ideal[nearest[tests]] - ideal[rival[tests]]) ** 2
            tests = tests[~(state.open[tests] & (scores[tests] > 0)).any(axis=1)]
            if not len(tests):
                break
        return scores

    def measures(
        self, bank: ItemBank, items: NDArray[np.integer], answers: NDArray[np.integer]
    ) -> dict[str, Floats]:
        is_answered = answers >= 0
        starts = np.r_[0, is_answered.sum(axis=1).cumsum()]
        gaps = bank.derived("squared gaps", lambda: squared_gaps(ideal_answers(bank)))
        blocks = distance_blocks(gaps, starts, (2 * items + answers)[is_answered])
        least = np.concatenate([np.partition(block, 1)[:, :2] for block in blocks])
        return {"distance": least[:, 0], "second_distance": least[:, 1]}


@dataclass(frozen=True)
class NPS(GNPS):
    """Nonparametric selection: GNPS on ideal answers of 0 and 1, after a start of K items.

    Item k needs attribute k, and otherwise only attributes whose own start items were answered
    rightly. If no such item is open, it needs as few others as can be.
    """

    name = "nps"

    def check_bank(self, bank: ItemBank) -> None:
        super().check_bank(bank)
        if not _is_gated(bank):
            raise DesignError("the index 'nps' needs ideal answers of 0 and 1; use 'gnps' here")

    def scores(self, state: State) -> Floats:
        q, step = state.bank.q, state.step
        if step >= q.shape[1]:
            return super().scores(state)
        is_barred = np.ones((len(state), q.shape[1]))
        is_barred[:, :step] = (state.answers != 1) | (q[state.items, np.arange(step)] == 0)
        is_barred[:, step] = 0
        return q[:, step] / (1 + is_barred @ q.T)


@dataclass(frozen=True)
class StrictThreshold(AttributeThreshold):
    """Stop when, for every attribute, more than this share of the weight is on one side."""

    name = "strict"

    def check_bank(self, bank: ItemBank) -> None:
        _require_ideal_answers(bank, "the stopping rule 'strict'")

    def done(self, state: State) -> Flags:
        # The share is often exactly 4/5, so rounding must not carry it over.
        return abs(_mastery(state) - 0.5).min(axis=1) > self.threshold - 0.5 + TIE


class Nearest(MAP):
    """The profile at the least distance. Probabilities are shares of the weights."""

    name = "nearest"

    def check_bank(self, bank: ItemBank) -> None:
        _require_ideal_answers(bank, "the estimator 'nearest'")

    def probabilities(self, state: State) -> Floats:
        return weights(state)


def weights(state: State) -> Floats:
    """Return 2^−distance, times the prior, as shares of each test's total.

    The bank's chance of an answer is its weight over the sum of both answers' weights. That sum is
    the same for η of 0 and 1, and then the shares are the posterior. Otherwise it is put back.
    """
    bank = state.bank
    if _is_gated(bank):
        return state.posterior
    log_sums = bank.derived("log sums of weights", lambda: _log_sums(ideal_answers(bank)))
    distances = -np.log2(state.posterior)
    for items, answers in zip(state.items.T, state.answers.T, strict=True):
        distances -= log_sums[items] * (answers >= 0)[:, None]
    return weights_of(distances)


def _log_sums(ideal: Floats) -> Floats:
    return np.logaddexp2(-(ideal**2), -((1 - ideal) ** 2))


def _mastery(state: State) -> Floats:
    if _is_gated(state.bank):
        return state.mastery
    return weights(state) @ to_matrix(state.bank.layout.space.masks, len(state.bank.attributes))


def _is_gated(bank: ItemBank) -> bool:
    return bank.derived("is gated", lambda: set(bank.models) <= set(TWO_LEVEL_MODELS))


def _require_ideal_answers(bank: ItemBank, part: str) -> None:
    if not holds_ideal_answers(bank):
        raise DesignError(
            f"{part} needs a bank from cdcat.nonparametric, and this one has parameters of its "
            "own; to simulate answers from them, pass it as true_bank"
        )
