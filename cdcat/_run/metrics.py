"""Measures of item exposure and test length."""

import math

import numpy as np
from numpy.typing import NDArray

from cdcat._ext.common import Floats, Ints

UNDERUSED_PERCENT = 2
OVERUSED_PERCENT = 20


def exposure_metrics(counts: Ints, n_examinees: int) -> dict[str, float]:
    """Return the measures of Sun et al. (2021), with the mean length in place of a fixed one.

    `overlap` is the mean number of items that two examinees share, over the mean length. A measure
    that has no meaning yet, such as the overlap of one test, is NaN.
    """
    n_given = int(counts.sum())
    rates = counts / max(n_examinees, 1)
    shared = float(counts @ (counts - 1.0))
    return {
        "chi2": float(rates.var() * len(rates) / rates.mean()) if n_given else math.nan,
        "overlap": shared / (n_given * (n_examinees - 1))
        if n_given and n_examinees > 1
        else math.nan,
        "underused": float(np.mean(100 * counts < UNDERUSED_PERCENT * n_examinees)),
        "overused": float(np.mean(100 * counts > OVERUSED_PERCENT * n_examinees)),
        "max_exposure": float(rates.max()),
    }


def length_metrics(lengths: NDArray[np.int32], weights: Floats | None) -> dict[str, float]:
    """Return the mean, spread and range of test lengths."""
    frequencies = np.bincount(lengths, weights)
    seen = np.flatnonzero(frequencies)
    mean = float(np.average(seen, weights=frequencies[seen]))
    deviation = math.sqrt(np.average((seen - mean) ** 2, weights=frequencies[seen]))
    return {
        "mean_length": mean,
        "sd_length": deviation,
        "cv_length": deviation / mean if mean else math.nan,
        "min_length": int(seen[0]),
        "max_length": int(seen[-1]),
    }
