"""A bank's items, grouped by how they split the profiles."""

import warnings

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.bank import ItemBank
from cdcat._bank.models import PROBABILITY_FLOOR
from cdcat._bank.profiles import Masks
from cdcat._ext.common import GENERAL, Floats, Ints, Items, cell_of, mix
from cdcat.errors import CdcatWarning


def kernel_items(bank: ItemBank) -> Items:
    """Return the items as the kernels take them.

    Any item with the shape of DINA or DINO becomes two-level, whatever its model is called.
    """
    return bank.derived("items", lambda: _kernel_items(bank))


def _kernel_items(bank: ItemBank) -> Items:
    required, levels = bank.layout.masks, bank.flat_levels
    first, last = bank.level_offsets[:-1], bank.level_offsets[1:] - 1
    sizes = last - first + 1
    like_first = np.add.reduceat(levels == levels[first].repeat(sizes), first)
    like_last = np.add.reduceat(levels == levels[last].repeat(sizes), first)
    ends_equal = levels[first] == levels[last]
    conjunctive = like_first - ends_equal == sizes - 1  # all levels but the last are the same
    disjunctive = like_last - ends_equal == sizes - 1
    conjunctive &= (np.array(bank.models) != "dino") | (bank.layout.n_required == 1)
    shapes = [bank.n_answers > 2, conjunctive, disjunctive]
    targets = np.select(shapes, [GENERAL, required, 0], GENERAL)

    keep = (targets == GENERAL).repeat(sizes)
    keep[first] = keep[last] = True
    offsets = np.concatenate([[0], np.where(targets == GENERAL, sizes, 2).cumsum()])
    kept = levels[keep]
    any_of = offsets[:-1][targets == 0]  # these match when nothing is mastered
    kept[any_of], kept[any_of + 1] = kept[any_of + 1], kept[any_of]
    chances = np.zeros((bank.n_answers.max(), len(kept)))
    chances[:2] = 1 - kept, kept
    for position, item in bank.several.items():
        if len(item.scale) > 2:
            chances[: len(item.scale), offsets[position] : offsets[position + 1]] = item.chances
    return Items(required, targets, offsets, kept, chances)


def answer_likelihoods(bank: ItemBank) -> Floats:
    """Return each level's chance of each answer, as codes by levels, kept off 0 and 1."""
    return kernel_items(bank).chances.clip(PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR)


def coordinates(chances: Floats) -> Floats:
    """Return one row fewer than there are answers, whose variances add up to ½ Σ_x Var(P_x).

    The chances sum to 1, so Helmert's contrasts lose nothing. For two answers this is success.
    """
    if len(chances) == 2:
        return chances[1:]
    counts = np.arange(1, len(chances)).reshape(-1, *[1] * (chances.ndim - 1))
    contrasts: Floats = counts * chances[1:] - chances.cumsum(axis=0)[:-1]
    return contrasts / np.sqrt(2 * counts * (counts + 1))


def discrimination_strata(bank: ItemBank, n_strata: int) -> Ints:
    """Cut the bank into equal parts by discrimination; a hash, not the order, breaks ties."""

    def build() -> Ints:
        levels, offsets = bank.flat_levels, bank.level_offsets
        discrimination = levels[offsets[1:] - 1] - levels[offsets[:-1]]
        hashes = mix(np.arange(1, len(bank) + 1, dtype=np.uint64))
        return np.argsort(np.lexsort((hashes, discrimination.round(12)))) * n_strata // len(bank)

    return bank.derived(("strata", n_strata), build)


class ItemGroups:
    """Items with one q-vector and one shape share their cells, and so their posterior masses.

    Groups are numbered by their number of answers and then of cells, so the two-level ones come
    first.
    """

    def __init__(self, bank: ItemBank) -> None:
        items = kernel_items(bank)
        sizes = np.diff(items.offsets)
        self.members = np.lexsort((items.targets, items.required, sizes, bank.n_answers))
        required, targets = items.required[self.members], items.targets[self.members]
        n_answers = bank.n_answers[self.members]
        is_first = np.r_[True, np.diff([required, targets, n_answers]).any(axis=0)]
        self.n_answers = n_answers[is_first]
        self.starts = np.r_[np.flatnonzero(is_first), len(bank)]
        self.required, self.targets = required[is_first], targets[is_first]
        self.n_cells = sizes[self.members[is_first]]
        self.cell_starts = np.r_[0, self.n_cells.cumsum()]
        self.slots = np.argsort(self.members)
        self.group_of = (is_first.cumsum() - 1)[self.slots]
        # For each of the bank's levels: its item, and its cell within that item.
        self.level_items = np.arange(len(bank)).repeat(sizes)
        self.level_cells = np.arange(len(items.levels)) - items.offsets[self.level_items]

    def __len__(self) -> int:
        return len(self.required)


def item_groups(bank: ItemBank) -> ItemGroups:
    return bank.derived("groups", lambda: ItemGroups(bank))


def inseparable_profiles(bank: ItemBank) -> list[Masks]:
    """Return each class of two or more permitted profiles that no item tells apart."""
    profiles, signatures = bank.derived("inseparable", lambda: _unseparated(bank))
    order = np.argsort(signatures, kind="stable")
    classes = np.split(profiles[order], np.flatnonzero(np.diff(signatures[order])) + 1)
    return sorted(classes, key=lambda masks: masks[0]) if len(profiles) else []


def warn_if_undiagnosable(bank: ItemBank) -> None:
    """Say before a run which profiles it cannot be trusted to find."""
    bank, space = bank.in_service(), bank.layout.space
    if len(ruled_out := bank.derived("ruled out", lambda: space.masks[bank.prior == 0])):
        warnings.warn(
            f"the prior is 0 for {len(ruled_out):,} profile(s), such as "
            f"{space.label(ruled_out[0])}: only a very long test can diagnose them",
            CdcatWarning,
            stacklevel=3,
        )
    profiles, signatures = bank.derived("inseparable", lambda: _unseparated(bank))
    if len(profiles):
        example = " and ".join(map(space.label, profiles[signatures == signatures[0]][:2]))
        warnings.warn(
            f"the bank cannot separate {len(profiles):,} profiles from others, such as {example}: "
            "only the prior, or a draw, chooses among them (see check_bank)",
            CdcatWarning,
            stacklevel=3,
        )


def _unseparated(bank: ItemBank) -> tuple[Masks, NDArray[np.uint64]]:
    """Hash each profile's chances of each answer, dropping profiles as they become unique."""
    items, groups = kernel_items(bank), item_groups(bank)
    single = bank.layout.n_required == 1
    informative = items.levels[items.offsets[:-1]] != items.levels[items.offsets[:-1] + 1]
    settled = np.bitwise_or.reduce(items.required[single & informative])
    profiles = bank.layout.space.masks
    if settled == 2 ** len(bank.attributes) - 1:
        profiles = profiles[:0]
    signatures = mix((profiles & settled).astype(np.uint64))

    hashes = mix(groups.level_items.astype(np.uint64))
    for chances in items.chances[1:]:
        hashes = mix((chances + 0.0).view(np.uint64) + hashes)
    cell_hashes = np.zeros(groups.cell_starts[-1], dtype=np.uint64)
    level_groups = groups.group_of[groups.level_items]
    np.add.at(cell_hashes, groups.cell_starts[level_groups] + groups.level_cells, hashes)
    unsettled = np.flatnonzero(groups.required & ~settled)
    # Varied groups split the profiles sooner than neighbouring ones.
    unsettled = unsettled[np.argsort(mix(unsettled.astype(np.uint64)))]
    done = 0
    while len(profiles):
        for group in unsettled[done : 2 * done + 16]:
            cells = cell_of(profiles, groups.required[group], groups.targets[group])
            signatures += cell_hashes[groups.cell_starts[group] + cells]
        _, kinds, counts = np.unique(signatures, return_inverse=True, return_counts=True)
        profiles, signatures = profiles[counts[kinds] > 1], signatures[counts[kinds] > 1]
        done = 2 * done + 16
        if done >= len(unsettled):
            break
    return profiles, signatures
