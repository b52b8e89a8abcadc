"""Seeds and the examinees' keys. Every random choice in a test is a function of its key."""

import os

import numpy as np

from cdcat._ext.common import Floats, Ints, Keys, Stream, mix, uniform
from cdcat._util.options import whole_number

MAX_SEED = 2**63 - 1


def checked_seed(seed: object) -> int:
    """Return the seed, or for None a fresh one that JSON and spreadsheets keep exactly."""
    if seed is None:
        return int.from_bytes(os.urandom(6))
    return whole_number(seed, "seed", 0, MAX_SEED)


def examinee_keys(seed: int, first: int, count: int) -> Keys:
    """Return the keys of `count` examinees, numbered from `first`."""
    start = (int(mix(np.array([seed + 1], dtype=np.uint64))[0]) + first) % 2**64
    return mix(np.arange(count, dtype=np.uint64) + np.uint64(start))


class ProfileSampler:
    """Draws each examinee's true profile from a distribution, by their key."""

    def __init__(self, profiles: Ints, probabilities: Floats) -> None:
        self._profiles = profiles[probabilities > 0]
        self._is_flat = probabilities.min() == probabilities.max()
        self._cumulative = probabilities[probabilities > 0].cumsum()[:-1]

    def __call__(self, keys: Keys) -> Ints:
        draws = uniform(keys, Stream.TRUTH, 0)
        if self._is_flat:  # a search would cost a tenth of a whole test
            return self._profiles[(draws * len(self._profiles)).astype(np.intp)]
        return self._profiles[np.searchsorted(self._cumulative, draws, side="right")]
