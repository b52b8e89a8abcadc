"""Observed against expected correlations between the items' scores."""

import numpy as np
from scipy.sparse import csr_array, triu

from cdcat._bank.models import Floats, Positions
from cdcat.calibration._breakdown import points_of
from cdcat.calibration._items import ItemModels
from cdcat.calibration._likelihood import BLOCK_CELLS, Answers, Estimate

MIN_PAIR_ANSWERS = 30  # the correlation among fewer examinees is mostly noise


def srmsr(answers: Answers, items: ItemModels, estimate: Estimate) -> float:
    """Options have no order, so a multiple-choice item scores 1 for its key and otherwise 0."""
    points = np.concatenate([points_of(scale) for scale in items.breakdown.scales])
    first, second, observed = _observed(answers, points)
    if not len(observed):
        return float("nan")
    chances, proportions = np.exp(items.log_chances(estimate.success)), estimate.proportions
    squares = np.add.reduceat(points**2 * (chances @ proportions), answers.offsets[:-1])
    chances *= points[:, None]
    scores = np.add.reduceat(chances, answers.offsets[:-1])
    means = scores @ proportions
    scores = (scores - means[:, None]) * np.sqrt(proportions / (squares - means**2)[:, None])
    step = BLOCK_CELLS // len(proportions)
    expected = [
        np.vecdot(scores[first[start : start + step]], scores[second[start : start + step]])
        for start in range(0, len(observed), step)
    ]
    return float(np.sqrt(np.mean((observed - np.concatenate(expected)) ** 2)))


def _observed(answers: Answers, points: Floats) -> tuple[Positions, Positions, Floats]:
    """Return pairs of items, and the correlation of each among those who answered both."""
    shape, scores = (len(answers), answers.n_items), points[answers.rows]
    given = csr_array((np.ones(len(scores)), answers.items(), answers.starts), shape)
    scored = csr_array((scores, given.indices, given.indptr), shape)
    pairs = triu(given.T @ given, k=1, format="coo")
    enough = pairs.data >= MIN_PAIR_ANSWERS
    first, second = pairs.row[enough].astype(np.intp), pairs.col[enough].astype(np.intp)
    count = pairs.data[enough]
    if not len(count):
        return first, second, count

    def means(left: csr_array, right: csr_array) -> Floats:
        """Return the mean product for each pair, and for each pair reversed."""
        sums = (left.T @ right).tocsr()
        sums.sort_indices()
        return np.array([sums[first, second] / count, sums[second, first] / count])

    own = means(scored, given)
    squares = own if points.max() == 1 else means(scored.power(2), given)
    spread = np.sqrt((squares - own**2).clip(min=0).prod(axis=0))
    covariance, varies = means(scored, scored)[0] - own.prod(axis=0), spread > 0
    return first[varies], second[varies], covariance[varies] / spread[varies]
