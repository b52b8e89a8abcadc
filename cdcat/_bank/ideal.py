"""Ideal answers, on which the nonparametric methods rest, and how a bank holds them.

An ideal answer η lies from 0 to 1. An answer x is at distance (x − η)² from it, and has the weight
2^−distance. A bank holds η as the chance of success whose odds are the ratio of the weights of a
right and a wrong answer, 2^(2η − 1). So 0 is a chance of 1/3, and 1 a chance of 2/3.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.bank import ItemBank
from cdcat._bank.layout import Layout
from cdcat._bank.models import Floats, logit
from cdcat._util.labelled import read_only
from cdcat.errors import LimitError

MAX_CELLS = 2**24  # items times profiles
BLOCK_CELLS = 2**21  # the most distances held at once
DIGITS = 12  # fewer than a chance keeps, so that 0 and 1 come back exactly
SAME_DISTANCE = 1e-9


def to_chances(ideal: Floats) -> Floats:
    odds = np.exp2(2 * ideal - 1)
    return odds / (1 + odds)


def from_chances(success: Floats) -> Floats:
    return ((logit(success) / np.log(2) + 1) / 2).round(DIGITS) + 0.0  # and no -0.0


def holds_ideal_answers(bank: ItemBank) -> bool:
    """Tell whether each item's ideal answers run from 0, with no attribute, to 1, with all."""
    ideal, offsets = from_chances(bank.flat_levels), bank.level_offsets
    has_ends = (ideal[offsets[:-1]] == 0).all() and (ideal[offsets[1:] - 1] == 1).all()
    return not bank.several and bool(has_ends and ideal.min() == 0 and ideal.max() == 1)


def ideal_answers(bank: ItemBank) -> Floats:
    """Return the ideal answers that a bank holds, as items by profiles."""
    require_within_limit(bank.layout)
    return bank.derived("ideal answers", lambda: read_only(from_chances(bank.success)))


def require_within_limit(layout: Layout) -> None:
    n_items, n_profiles = len(layout.items), len(layout.space)
    if n_items * n_profiles > MAX_CELLS:
        raise LimitError(
            f"{n_items:,} items by {n_profiles:,} profiles are past the nonparametric methods' "
            f"limit of {MAX_CELLS:,} cells"
        )


def squared_gaps(ideal: Floats) -> Floats:
    """Return the distance of each answer from each profile's, in row 2 * item + answer."""
    return np.hstack([ideal**2, (1 - ideal) ** 2]).reshape(-1, ideal.shape[1])


def distance_blocks(
    gaps: Floats, starts: NDArray[np.integer], rows: NDArray[np.integer]
) -> Iterator[Floats]:
    """Yield examinees by profiles. Examinee i gave the answers rows[starts[i]:starts[i + 1]]."""
    from scipy.sparse import csr_array

    size = max(BLOCK_CELLS // gaps.shape[1], 1)
    for first in range(0, len(starts) - 1, size):
        edges = starts[first : first + size + 1]
        own = rows[edges[0] : edges[-1]]
        shape = len(edges) - 1, len(gaps)
        yield csr_array((np.ones(len(own)), own, edges - edges[0]), shape) @ gaps


def weights_of(distances: Floats) -> Floats:
    """Return 2^−distance, scaled so that each row sums to 1."""
    weights = np.exp2(distances.min(axis=1, keepdims=True) - distances)
    return weights / weights.sum(axis=1, keepdims=True)


def are_nearest(distances: Floats) -> NDArray[np.bool_]:
    return distances <= distances.min(axis=1, keepdims=True) + SAME_DISTANCE
