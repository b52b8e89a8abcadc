"""A bank's items under the two-parameter logistic model: P(right) = 1 / (1 + exp(−a (θ − b)))."""

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.bank import ItemBank
from cdcat._ext.common import Floats, Ints
from cdcat._util.options import shown, suggestion
from cdcat.errors import DesignError

ABILITIES = np.linspace(-8, 8, 321)  # the grid on which the posterior of θ is kept
LARGEST_PARAMETER = 20  # past this, a column is on another scale than a standard normal θ


class TwoParameterItems:
    def __init__(self, discrimination: Floats, difficulty: Floats, full_credit: Ints) -> None:
        self._full_credit = full_credit  # by item, the code that counts as right
        self.discrimination, self.difficulty = discrimination, difficulty
        # By answer, item and ability. An item's rows take memory only once it has been given.
        # The last table, which an answer of -1 finds, stays 0.
        self._log_likelihoods = np.zeros((3, len(difficulty), len(ABILITIES)))
        self._is_filled = np.zeros(len(difficulty), dtype=bool)

    def ability(
        self, items: NDArray[np.integer], answers: NDArray[np.integer]
    ) -> tuple[Floats, Floats]:
        """Return each test's posterior mean of θ and its spread, under a standard normal prior."""
        new = np.unique(items[~self._is_filled[items]])
        logits = self.discrimination[new, None] * (ABILITIES - self.difficulty[new, None])
        self._log_likelihoods[:2, new] = -np.logaddexp(0, [logits, -logits])
        self._is_filled[new] = True
        logs = np.tile(-(ABILITIES**2) / 2, (len(items), 1))
        scored = np.where(answers < 0, -1, answers == self._full_credit[items])
        for step_items, step_answers in zip(items.T, scored.T, strict=True):
            logs += self._log_likelihoods[step_answers, step_items]
        posterior = np.exp(logs - logs.max(axis=1, keepdims=True))
        posterior /= posterior.sum(axis=1, keepdims=True)
        mean = (posterior * ABILITIES).sum(axis=1)
        return mean, np.sqrt((posterior * (ABILITIES - mean[:, None]) ** 2).sum(axis=1))

    def information(self, theta: Floats, radius: float) -> Floats:
        """Return ∫ KL(P(θ̂) ‖ P(θ)) dθ over θ̂ ± radius, as tests by items.

        With z the logit and s(z) = ln(1 + e^z), the divergence is s(z) − s(ẑ) less a term that is
        odd around ẑ and so adds nothing. The integral of s is −Li₂(−e^z).
        """
        from scipy.special import spence

        logits = -abs(self._logits(theta))  # the result is even, and s keeps its digits below 0
        reach = self.discrimination * radius
        area = spence(1 + np.exp(logits - reach)) - spence(1 + np.exp(logits + reach))
        return np.maximum(area / self.discrimination - 2 * radius * np.log1p(np.exp(logits)), 0)

    def _logits(self, theta: Floats) -> Floats:
        return self.discrimination * (theta[:, None] - self.difficulty)


def two_parameter_items(bank: ItemBank, discrimination: str, difficulty: str) -> TwoParameterItems:
    """Return the items whose parameters stand in these two columns of the metadata."""

    def build() -> TwoParameterItems:
        return TwoParameterItems(
            _column(bank, discrimination, lowest=0),
            _column(bank, difficulty, lowest=-LARGEST_PARAMETER),
            bank.n_answers - 1,
        )

    return bank.derived(("2PL", discrimination, difficulty), build)


def _column(bank: ItemBank, name: str, lowest: float) -> Floats:
    if name not in bank.metadata:
        raise DesignError(
            f"the bank has no metadata column {name!r} of 2PL parameters"
            f"{suggestion(name, bank.metadata)}"
        )
    for item, value in zip(bank.items, bank.metadata[name], strict=True):
        if not (isinstance(value, int | float) and lowest < value < LARGEST_PARAMETER):
            raise DesignError(
                f"column {name!r} must hold 2PL parameters between {lowest} and "
                f"{LARGEST_PARAMETER}, but item {item!r} has {shown(value)}"
            )
    return np.array(bank.metadata[name], dtype=float)
