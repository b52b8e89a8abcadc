"""The result of a calibration."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cdcat._bank.bank import ItemBank
from cdcat._bank.models import Floats, Positions
from cdcat._bank.profiles import to_matrix
from cdcat.calibration import _correlations, _inference, _tables
from cdcat.calibration._em import Settings, Solution
from cdcat.calibration._likelihood import Answers, Likelihood
from cdcat.calibration._pilot import diagnoses_of
from cdcat.calibration._unasked import observed_classes


class Accuracy(NamedTuple):
    """The expected share of right classifications when the likeliest profile is reported."""

    profile: float
    by_attribute: pd.Series
    by_profile: pd.Series


class _Classification(NamedTuple):
    places: Positions
    probability: Floats
    mastery: Floats
    sizes: Floats


class Calibration:
    """A fitted bank, and how well it fits. `cdcat.calibrate` returns one.

    The statistics that need another pass over the answers are computed when first asked for.
    """

    def __init__(
        self,
        bank: ItemBank,
        solution: Solution,
        answers: Answers,
        examinees: pd.Index,
        settings: Settings,
        saturated: "Calibration | None" = None,
    ) -> None:
        self.bank = bank
        self.log_likelihood = solution.log_likelihood
        self.converged = solution.converged
        self.iterations = solution.iterations
        n_classes = observed_classes(solution.items.breakdown, answers).max() + 1
        self.n_parameters = solution.items.n_parameters + int(n_classes) - 1
        self.n_examinees = int(np.count_nonzero(np.diff(answers.starts)))
        self._items, self._estimate = solution.items, solution.estimate
        self._answers, self._examinees, self._settings = answers, examinees, settings
        self._saturated = saturated  # the G-DINA fit from which "auto" chose the models

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return float(np.log(self.n_examinees)) * self.n_parameters - 2 * self.log_likelihood

    @cached_property
    def srmsr(self) -> float:
        """The root mean square of observed minus expected correlations between items.

        A pair counts if at least 30 examinees answered both items, and their answers to each
        vary. The result is NaN if no pair does. A partial-credit item enters with its score, and a
        multiple-choice item as right or wrong.
        """
        return _correlations.srmsr(self._answers, self._items, self._estimate)

    @cached_property
    def accuracy(self) -> Accuracy:
        """How often the pilot test itself is expected to classify its examinees rightly."""
        places, probability, mastery, sizes = self._classification
        tested = np.diff(self._answers.starts) > 0
        reported = to_matrix(self._items.layout.space.masks[places], len(self.bank.attributes))
        agreement = np.where(reported, mastery, 1 - mastery)[tested].mean(axis=0)
        found = np.bincount(places[tested], probability[tested], len(sizes))
        return Accuracy(
            float(probability[tested].mean()),
            pd.Series(agreement, index=pd.Index(self.bank.attributes, name="attribute")),
            pd.Series(found / sizes, index=pd.Index(self.bank.profiles, name="profile")),
        )

    @cached_property
    def mastery(self) -> pd.DataFrame:
        """Each examinee's probability of mastering each attribute."""
        columns = list(self.bank.attributes)
        return pd.DataFrame(self._classification.mastery, self._examinees, columns, copy=True)

    @cached_property
    def diagnoses(self) -> pd.DataFrame:
        """Each examinee's likeliest profile, and each attribute's status with its evidence."""
        places, probability, mastery, _ = self._classification
        columns = diagnoses_of(self.bank, self._answers, places, probability, mastery)
        return pd.DataFrame(columns, self._examinees)

    def parameters(self, information: str | None = None) -> pd.DataFrame:
        """Return each estimated item's probabilities and standard errors, by reduced profile.

        DINA and DINO items have two rows, for none and for all of their attributes. The errors
        come from the outer product of gradients, for all parameters together ("complete"), the
        items' together ("items") or one item at a time ("itemwise"). The default is the first of
        these with at most 2,000 parameters. An error is NaN if the data leave the value open.

        A partial-credit item has rows for each `step`, with the chance of passing it for those who
        try it. A multiple-choice item has a row for each `option` in each group, and the profile
        is the group's q-vector.
        """
        tries = self._items.breakdown.tries(self._answers.per_row())
        covariances = self._covariances(information)
        return _tables.parameter_table(self._items, self._estimate.success, covariances, tries)

    def model_tests(self, information: str | None = None) -> pd.DataFrame:
        """Return Wald tests of the five simpler models for each G-DINA item or step.

        After `model="auto"` these are tests of the G-DINA fit that came first, and those with the
        default `information` made the choice. Multiple-choice items have no simpler model.
        """
        if self._saturated is not None:
            return self._saturated.model_tests(information)
        covariances = self._covariances(information)
        tests = _inference.model_tests(self._items, self._estimate.success, covariances)
        return _tables.wald_table(self._items, tests)

    def summary(self) -> dict[str, Any]:
        return {
            "examinees": self.n_examinees,
            "items": len(self.bank),
            "parameters": self.n_parameters,
            "log_likelihood": self.log_likelihood,
            "aic": self.aic,
            "bic": self.bic,
            "srmsr": self.srmsr,
            "accuracy": self.accuracy.profile,
            "converged": self.converged,
        }

    def _likelihood(self) -> Likelihood:
        return Likelihood(self._answers, self._items, self._settings.threads)

    def _covariances(self, information: str | None) -> dict[int, Floats]:
        shrinkage = self._settings.shrinkage
        return _inference.covariances(self._likelihood(), self._estimate, shrinkage, information)

    @cached_property
    def _classification(self) -> _Classification:
        mastered = to_matrix(self._items.layout.space.masks, len(self.bank.attributes))
        blocks, sizes = [], np.zeros(len(mastered))
        for starts, posterior in self._likelihood().posteriors(self._estimate):
            blocks.append((posterior.argmax(axis=1), posterior.max(axis=1), posterior @ mastered))
            sizes += (np.diff(starts) > 0) @ posterior
        places, probability, mastery = map(np.concatenate, zip(*blocks, strict=True))
        return _Classification(places, probability, mastery.clip(0, 1), sizes)

    def __repr__(self) -> str:
        warning = "" if self.converged else ", not converged"
        return (
            f"<Calibration: {len(self.bank):,} items, {self.n_examinees:,} examinees, "
            f"log-likelihood {self.log_likelihood:.2f}{warning}>"
        )
