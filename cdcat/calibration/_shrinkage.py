"""The prior of `method="map"`, as imagined data that pull the estimates away from 0 and 1."""

from typing import NamedTuple

import numpy as np

from cdcat._bank.models import Floats
from cdcat.calibration._items import ItemModels
from cdcat.calibration._likelihood import Counts, Estimate

SMALLEST_PROPORTION = 1e-12


class Shrinkage(NamedTuple):
    answers: float  # per item parameter; half of them are right
    examinees: float  # per tier, and per profile within its tier


SHRINKAGE = {"map": Shrinkage(answers=2, examinees=1), "ml": Shrinkage(answers=0, examinees=0)}


class Prior:
    """Beta priors on the items' cells, and a Dirichlet tree on the profiles.

    A *tier* is the profiles that master equally many attributes. The tiers' shares are smoothed,
    and so are the profiles' shares of their tier. One flat Dirichlet prior would, with many
    attributes, either drown the data's correlations or let each examinee own a profile.
    """

    def __init__(self, items: ItemModels, shrinkage: Shrinkage) -> None:
        # Each group of a multiple-choice item imagines as many choices of every option.
        self.right = shrinkage.answers / 2 * items.freedom
        self.wrong = self.right * items.rivals()
        self._examinees = shrinkage.examinees
        self._tiers = np.bitwise_count(items.layout.space.masks).astype(np.intp)
        self._tier_sizes = np.bincount(self._tiers)

    def log_density(self, estimate: Estimate) -> float:
        """Return it up to a constant."""
        success, proportions = estimate
        totals = np.bincount(self._tiers, proportions)
        shares = np.log(totals).sum() + np.log(proportions / totals[self._tiers]).sum()
        cells = self.right @ np.log(success) + self.wrong @ np.log1p(-success)
        return float(cells + self._examinees * shares)

    def proportions(self, counts: Counts) -> Floats:
        """Return the M-step's proportions of the profiles."""
        totals = np.bincount(self._tiers, counts.examinees)
        scale = (totals + self._examinees) / (totals + self._examinees * self._tier_sizes)
        return normalised((counts.examinees + self._examinees) * scale[self._tiers])

    def information(self, proportions: Floats) -> Floats:
        """Return the prior's information on the logs of the proportions."""
        within = proportions / np.bincount(self._tiers, proportions)[self._tiers]
        same_tier = self._tiers[:, None] == self._tiers
        matrix = (np.diag(within) - same_tier * np.outer(within, within)) * (
            self._tier_sizes[self._tiers] - 1
        )
        matrix += len(self._tier_sizes) * (
            np.diag(proportions) - np.outer(proportions, proportions)
        )
        return self._examinees * matrix


def normalised(weights: Floats) -> Floats:
    """Return positive proportions: EM could never refill a profile at 0."""
    floored = np.maximum(weights, SMALLEST_PROPORTION * weights.sum())
    return floored / floored.sum()
