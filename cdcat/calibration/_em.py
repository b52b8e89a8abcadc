"""Accelerated EM from one start."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cdcat._bank.models import Floats
from cdcat.calibration._items import ItemModels
from cdcat.calibration._likelihood import Answers, Estimate, Likelihood
from cdcat.calibration._mstep import BOUND
from cdcat.calibration._shrinkage import Prior, Shrinkage, normalised


@dataclass(frozen=True)
class Settings:
    shrinkage: Shrinkage
    tolerance: float
    max_iterations: int
    starts: int
    seed: int
    threads: int


class Solution(NamedTuple):
    items: ItemModels
    estimate: Estimate
    log_likelihood: float
    objective: float  # with the log density of the prior
    iterations: int
    converged: bool

    def as_start(self, items: ItemModels) -> Estimate:
        success = items.converted(self.items, *self.estimate)
        return Estimate(items.holding(success), self.estimate.proportions)


def climb(answers: Answers, items: ItemModels, start: Estimate, settings: Settings) -> Solution:
    """Run EM from one start, with the squared extrapolation of Varadhan and Roland (SQUAREM)."""
    likelihood = Likelihood(answers, items, settings.threads)
    prior = Prior(items, settings.shrinkage)
    iterations = 0

    def step(estimate: Estimate, in_model: bool = True) -> tuple[Solution, Estimate]:
        """Return an estimate with its fit, and the next one."""
        nonlocal iterations
        iterations += 1
        counts = likelihood.counts(estimate)
        wrong, right = counts.wrong + prior.wrong, counts.right + prior.right
        success = items.maximise(estimate.success, wrong, right, in_model)
        following = Estimate(success, prior.proportions(counts))
        objective = counts.log_likelihood + prior.log_density(estimate)
        return Solution(items, estimate, counts.log_likelihood, objective, 0, False), following

    current, first = step(step(start, in_model=False)[1])
    longest, stalls = 4.0, 0
    while stalls < 2 and iterations + 4 <= settings.max_iterations:
        plain, second = step(first)
        origin, middle, end = map(_coordinates, (current.estimate, first, second))
        change, bend = middle - origin, end - 2 * middle + origin
        length = float(np.clip(np.sqrt((change @ change) / (bend @ bend + 1e-300)), 1, longest))
        leap = origin + 2 * length * change + length**2 * bend
        success = leap[: items.n_cells].clip(BOUND, 1 - BOUND)
        landing = Estimate(items.holding(success), normalised(leap[items.n_cells :] ** 2))
        reached, first = step(step(landing, in_model=False)[1])
        if reached.objective < plain.objective:
            reached, first = step(second)
            longest = max(length / 4, 2)
        elif length == longest:
            longest *= 4
        # A single leap can gain little by bad luck, so it takes two in a row.
        stalls = stalls + 1 if reached.objective - current.objective < settings.tolerance else 0
        current = reached
    return current._replace(iterations=iterations, converged=stalls == 2)


def _coordinates(estimate: Estimate) -> Floats:
    """Square roots keep the proportions positive, however far they are extrapolated."""
    return np.concatenate([estimate.success, np.sqrt(estimate.proportions)])
