"""How well each item tells each two profiles apart."""

from typing import NamedTuple

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._bank.levels import WORK_CELLS, bank_levels
from cdcat._bank.profiles import attribute_bits
from cdcat._ext.common import Floats, Ints
from cdcat.errors import LimitError

MAX_PAIR_CELLS = 2**26


class Pairs(NamedTuple):
    """Unordered pairs of profiles, u and v, as positions in `bank.profiles`."""

    u: Ints
    v: Ints
    distances: Floats  # the number of attributes in which they differ
    divergences: Floats  # pairs by items: KL(p_u ‖ p_v) + KL(p_v ‖ p_u)

    def weighted(self, posterior: Floats, weights: Floats) -> Floats:
        """Return Σ π_u π_v × weight × divergence over the pairs, as tests by items."""
        size = 1 + WORK_CELLS // len(self.u)
        batches = np.split(posterior, range(size, len(posterior), size))
        sums = [(own[:, self.u] * own[:, self.v] * weights) @ self.divergences for own in batches]
        return sums[0] if len(sums) == 1 else np.concatenate(sums)


def all_pairs(bank: ItemBank) -> Pairs:
    """Return every pair of permitted profiles."""

    def build() -> Pairs:
        n_profiles = len(bank.prior)
        _refuse_oversized(bank, n_profiles * (n_profiles - 1) // 2)
        return _pairs(bank, *np.triu_indices(n_profiles, 1))

    return bank.derived("all pairs", build)


def neighbours(bank: ItemBank) -> Pairs:
    """Return the pairs of permitted profiles that differ in one attribute."""

    def build() -> Pairs:
        masks, lower, upper = bank.layout.space.masks, [], []
        for bit in attribute_bits(len(bank.attributes)):
            has_neighbour = (masks & bit == 0) & np.isin(masks | bit, masks)
            lower.append(np.flatnonzero(has_neighbour))
            upper.append(np.searchsorted(masks, masks[has_neighbour] | bit))
            _refuse_oversized(bank, sum(map(len, lower)))
        return _pairs(bank, np.concatenate(lower), np.concatenate(upper))

    return bank.derived("neighbours", build)


def _pairs(bank: ItemBank, u: Ints, v: Ints) -> Pairs:
    levels = bank_levels(bank)
    by_profile = levels.of_profiles(np.arange(len(levels.profiles)))
    divergences = np.empty((len(u), len(bank)))
    for item, column in enumerate(divergences.T):  # one at a time, to keep the memory down
        codes, own = slice(bank.n_answers[item] - 1), by_profile[:, item]
        chances, odds = levels.chances[1:, 0][codes, own], levels.log_odds[codes, 0, own]
        column[:] = ((chances[:, u] - chances[:, v]) * (odds[:, u] - odds[:, v])).sum(axis=0)
    distances = np.bitwise_count(levels.profiles[u] ^ levels.profiles[v])
    return Pairs(u, v, distances.astype(float), divergences)


def _refuse_oversized(bank: ItemBank, n_pairs: int) -> None:
    if n_pairs * len(bank) > MAX_PAIR_CELLS:
        raise LimitError(
            f"this index compares profiles in pairs, and {len(bank.prior):,} profiles on "
            f"{len(bank):,} items are past its limit of {MAX_PAIR_CELLS:,} pairs times items; "
            "'gdi' and 'mpwkl' have no such limit"
        )
