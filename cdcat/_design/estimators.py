"""The ways to turn a posterior into one profile."""

from typing import Any

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._bank.profiles import attribute_bits
from cdcat._ext.common import TIE, EstimatorCode, Floats, Ints, tie_floor
from cdcat.parts import Estimator, State


class MAP(Estimator):
    """The profile with the largest posterior."""

    name = "map"

    def estimate(self, state: State) -> Ints:
        return _drawn_among_largest(np.asarray(self.probabilities(state)), state)

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return {"estimator": EstimatorCode.MAP}


class MLE(Estimator):
    """The profile with the largest likelihood."""

    name = "mle"

    def estimate(self, state: State) -> Ints:
        return _drawn_among_largest(state.posterior / state.prior, state)

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return {"estimator": EstimatorCode.MLE}


class EAP(Estimator):
    """The profile of the attributes that are more likely mastered than not."""

    name = "eap"

    def estimate(self, state: State) -> Ints:
        masks = (state.mastery > 0.5 + TIE) @ attribute_bits(len(state.bank.attributes))
        return np.searchsorted(state.bank.layout.space.masks, masks)

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return {"estimator": EstimatorCode.EAP}


def _drawn_among_largest(values: Floats, state: State) -> Ints:
    is_tied = values >= tie_floor(values.max(axis=1, keepdims=True))
    n_passed_over = (is_tied.sum(axis=1) * state.uniform(1)[:, 0]).astype(np.int64)
    return (is_tied.cumsum(axis=1) > n_passed_over[:, None]).argmax(axis=1)
