"""Where to start EM. These likelihoods have many local maxima, some far below the best."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cdcat._bank.models import MODELS
from cdcat.calibration._em import Settings, Solution, climb
from cdcat.calibration._items import ItemModels
from cdcat.calibration._likelihood import Answers, Estimate

SUBMODELS = tuple(model for model in MODELS if model != "gdina")
ROUGH_TOLERANCE = 0.01
SAMPLE_ANSWERS = 1500  # per item: enough to tell good starts from bad
SAME_MAXIMUM = 0.05  # rough fits this close have found one maximum
UNANIMOUS = 4  # so many random starts that all agree end the search


def solve(answers: Answers, items: ItemModels, settings: Settings) -> Solution:
    """Compare starts roughly, on a sample if the data are many, and refine the best."""
    random = np.random.default_rng(settings.seed)
    typical = np.median(answers.per_item()[items.estimated()]) if items.shapes else 0
    sample = answers
    if typical > 2 * SAMPLE_ANSWERS:
        sample = answers.only(random.random(len(answers)) < SAMPLE_ANSWERS / typical)
    rough = replace(settings, tolerance=max(settings.tolerance, ROUGH_TOLERANCE))
    found = (climb(sample, items, start, rough) for start in _planned_starts(sample, items, rough))
    best = max(found, key=lambda solution: solution.objective)

    unanimous = True
    for attempt in range(settings.starts):
        if unanimous and attempt == UNANIMOUS:
            break
        start = _random_start(items, random)
        if attempt % 3 == 2:  # keep the best items, and refill the classes that have emptied
            start = start._replace(success=best.estimate.success)
        rival = climb(sample, items, start, rough)
        gain = rival.objective - best.objective
        unanimous &= abs(gain) < SAME_MAXIMUM
        # Without monotonicity, swapping an attribute's masters and non-masters fits as well.
        if gain > SAME_MAXIMUM and not items.reverses(rival.estimate.success):
            best = rival
    return climb(answers, items, best.estimate, settings)


def _planned_starts(answers: Answers, items: ItemModels, settings: Settings) -> Iterator[Estimate]:
    """Yield a plain start and, for G-DINA, the best fit among the models that it contains."""
    yield _plain_start(items)
    reducible = items.reducible()
    if reducible:
        nested = [
            items.with_models(dict.fromkeys(reducible, model), items.monotone)
            for model in SUBMODELS
        ]
        if not items.monotone:
            nested.append(items.with_models({}, monotone=True))
        fits = (climb(answers, other, _plain_start(other), settings) for other in nested)
        yield max(fits, key=lambda solution: solution.log_likelihood).as_start(items)


def _plain_start(items: ItemModels) -> Estimate:
    n_steps, n_profiles = items.cells.shape
    success = items.rising(np.full(n_steps, 0.2), np.full(n_steps, 0.8))
    return Estimate(items.holding(success), np.full(n_profiles, 1 / n_profiles))


def _random_start(items: ItemModels, random: np.random.Generator) -> Estimate:
    n_steps, n_profiles = items.cells.shape
    success = items.rising(random.uniform(0.05, 0.35, n_steps), random.uniform(0.65, 0.95, n_steps))
    success = (success + random.uniform(-0.3, 0.3, len(success))).clip(0.02, 0.98)
    weights = random.gamma(0.3, size=n_profiles) + 1e-3
    return Estimate(items.holding(success), weights / weights.sum())
