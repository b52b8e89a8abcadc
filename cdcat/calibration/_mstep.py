"""The M-step, for many items of one shape at a time.

A *cell* is a set of profiles to which an item gives one chance of success. Arrays here are items
by cells, and `reduced` lists the cells' reduced profiles in ascending order.
"""

import numpy as np
from scipy.optimize import nnls

from cdcat._bank.models import LINKS, Floats
from cdcat._bank.profiles import Masks, to_matrix

BOUND = 1e-4  # estimates stay this far from 0 and 1, as in R's GDINA
ANCHOR = 1e-6  # a weight on the last estimate: it holds empty cells still, and moves no maximum


class Saturated:
    """Items with a free probability in each cell: G-DINA, DINA and DINO."""

    def __init__(self, reduced: Masks, monotone: bool) -> None:
        self.design = np.eye(len(reduced))
        # Each cell is at least as easy as those with one attribute fewer.
        gained = reduced[:, None] ^ reduced
        upper, lower = np.nonzero((np.bitwise_count(gained) == 1) & (reduced[:, None] > reduced))
        self._rules = (self.design[upper] - self.design[lower]) if monotone else None

    def maximise(self, success: Floats, wrong: Floats, right: Floats, in_model: bool) -> Floats:
        """Return the proportions correct, or their weighted isotonic regression."""
        total = wrong + right + ANCHOR
        best = (right + ANCHOR * success) / total
        if self._rules is not None:
            broken = np.flatnonzero((best @ self._rules.T < 0).any(axis=1))
            if len(broken):
                spread = self.design / np.sqrt(total[broken, None])
                best[broken] = _nearest(best[broken], spread, self._rules, 0.0)
        return best.clip(BOUND, 1 - BOUND)

    def jacobian(self, success: Floats) -> Floats:
        """Return the derivatives of one item's probabilities by its parameters."""
        return self.design


class Keyed(Saturated):
    """A step of multiple-choice items. No group's chance exceeds that of group `best`, if given."""

    def __init__(self, n_groups: int, best: int | None) -> None:
        self.design, self._rules = np.eye(n_groups), None
        if best is not None:
            self._rules = self.design[best] - np.delete(self.design, best, axis=0)


class Additive:
    """Items whose attributes add their effects on the scale of a link: A-CDM, LLM and RRUM."""

    def __init__(self, model: str, reduced: Masks, monotone: bool) -> None:
        self._model = model
        self._link, self._inverse = LINKS[model]
        self.design = design = additive_design(reduced)
        low, high = self._link(np.array([BOUND, 1 - BOUND]))
        if monotone:
            effects = np.eye(design.shape[1])[1:]
            self._rules = np.vstack([design[0], -design[-1], effects])
            self._limits = np.concatenate([[low, -high], np.zeros(len(effects))])
        else:
            self._rules = np.vstack([design, -design])
            self._limits = np.repeat([low, -high], len(design))

    def maximise(self, success: Floats, wrong: Floats, right: Floats, in_model: bool) -> Floats:
        """Take one Newton step within the constraints. From a point `in_model`, it never loses."""
        design, current = self.design, self._link(success)
        slope, curvature = self._derivatives(success, wrong, right)
        # Weighted least squares by QR: near the bounds, the weights differ by many powers of ten.
        weights = np.sqrt(curvature + ANCHOR)
        basis, triangle = np.linalg.qr(weights[..., None] * design)
        spread = np.linalg.inv(triangle)
        target = weights * current + slope / weights
        effects = (spread @ (basis.mT @ target[..., None]))[..., 0]
        broken = np.flatnonzero((effects @ self._rules.T < self._limits).any(axis=1))
        if len(broken):
            effects[broken] = _nearest(effects[broken], spread[broken], self._rules, self._limits)
        proposed = effects @ design.T
        best = self._inverse(proposed).clip(BOUND, 1 - BOUND)
        if in_model:
            floor = _log_likelihoods(success, wrong, right) - 1e-9
            for _ in range(10):
                worse = _log_likelihoods(best, wrong, right) < floor
                if not worse.any():
                    return best
                proposed[worse] = (proposed[worse] + current[worse]) / 2
                best = self._inverse(proposed).clip(BOUND, 1 - BOUND)
            best[worse] = success[worse]
        return best

    def jacobian(self, success: Floats) -> Floats:
        """Return the derivatives of one item's probabilities by its parameters."""
        return link_slope(self._model, success)[:, None] * self.design

    def _derivatives(self, success: Floats, wrong: Floats, right: Floats) -> tuple[Floats, Floats]:
        """Return the log-likelihood's slope and negated curvature on the scale of the link."""
        failure = 1 - success
        if self._model == "acdm":
            return right / success - wrong / failure, right / success**2 + wrong / failure**2
        if self._model == "llm":
            return right * failure - wrong * success, (right + wrong) * success * failure
        return right - wrong * success / failure, wrong * success / failure**2


def additive_design(reduced: Masks) -> Floats:
    """Return a column for the intercept, and one for each required attribute."""
    mastered = to_matrix(reduced, int(reduced[-1]).bit_length())
    return np.column_stack([np.ones(len(reduced)), mastered])


def link_slope(model: str, success: Floats) -> Floats:
    """Return the derivative of a probability by its value on an additive model's scale."""
    if model == "acdm":
        return np.ones_like(success)
    return success * (1 - success) if model == "llm" else success


def _log_likelihoods(success: Floats, wrong: Floats, right: Floats) -> Floats:
    return (right * np.log(success) + wrong * np.log1p(-success)).sum(axis=1)


def _nearest(points: Floats, spread: Floats, rules: Floats, limits: Floats | float) -> Floats:
    """Move each point by `spread @ step`, with the least step that gives rules @ point >= limits.

    This is least distance programming, which reduces to non-negative least squares.
    """
    directions, shortfall = rules @ spread, limits - points @ rules.T
    lengths = np.sqrt((directions**2).sum(axis=2))
    distances = shortfall / lengths
    scale = distances.max(axis=1, keepdims=True).clip(min=1e-6)  # the solver likes steps near 1
    columns = np.concatenate([directions / lengths[..., None], (distances / scale)[..., None]], 2)
    systems = np.ascontiguousarray(columns.transpose(0, 2, 1))
    goal = np.zeros(systems.shape[1])
    goal[-1] = 1
    weights = np.array([nnls(system, goal, maxiter=50 * len(rules))[0] for system in systems])
    fitted = (systems @ weights[..., None])[..., 0]
    steps = scale * fitted[:, :-1] / (1 - fitted[:, -1:])
    return points + (spread @ steps[..., None])[..., 0]
