"""Prepare a bank for the kernels: everything that no answer changes is computed here, once."""

from functools import partial

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._bank.groups import ItemGroups, answer_likelihoods, item_groups, kernel_items
from cdcat._bank.models import PROBABILITY_FLOOR
from cdcat._bank.plan import plan_cells, plan_mastery
from cdcat._ext.common import GENERAL, TILE, Floats, IndexCode, Ints, Tables, Terms, aligned_zeros

MAX_BOUNDED_CELLS = 32  # Tuned: past this, a bound on a group costs more than scoring it
SMALL_BANK = 128  # Tuned: up to this many items, groups of less than a tile go item by item
HEADROOM_BITS = 770  # from the least prior at the least total down to TINY
WITH_REFERENCE = (IndexCode.PWKL, IndexCode.KL, IndexCode.MI)  # their gains depend on its cell


def prepare_tables(bank: ItemBank, index: int, binary: bool) -> Tables:
    """Return the tables for an `IndexCode`. `binary` adds the masses that binary search needs."""
    return bank.derived(("tables", index, binary), partial(_tables, bank, index, binary))


def floored_prior(prior: Floats) -> Floats:
    """Keep every permitted profile within reach of the answers."""
    return np.maximum(prior, PROBABILITY_FLOOR / len(prior))


def _tables(bank: ItemBank, index: int, binary: bool) -> Tables:
    items, groups = kernel_items(bank), item_groups(bank)
    likelihoods = answer_likelihoods(bank)
    plan, split_cells = plan_cells(bank, binary)
    terms, term_starts, strides = _tiled_terms(groups, index, likelihoods)
    gains, ranked, ranked_gains = _ranked_gains(groups, index, likelihoods, items.offsets)
    gaps, gap_starts = _gaps(groups, index, likelihoods, items.offsets)
    return Tables(
        profiles=bank.layout.space.masks,
        n_attributes=len(bank.attributes),
        items=items,
        likelihoods=likelihoods,
        safe_updates=int(HEADROOM_BITS / -np.log2(likelihoods.min())),
        group_of=groups.group_of,
        members=groups.members,
        slots=groups.slots,
        member_starts=groups.starts,
        required=groups.required,
        targets=groups.targets,
        cell_starts=groups.cell_starts,
        plan=plan,
        mastery_plan=plan_mastery(bank),
        split_cells=split_cells,
        terms=terms,
        term_starts=term_starts,
        strides=strides,
        ranked=ranked,
        gains=gains,
        ranked_gains=ranked_gains,
        gaps=gaps,
        gap_starts=gap_starts,
        sums_of_squares=_sums_of_squares(groups, likelihoods[1], items.offsets),
    )


def _sums_of_squares(groups: ItemGroups, success: Floats, offsets: Ints) -> Floats:
    """Return each group's largest sum of (level - the mean of that item's levels)^2."""
    means = np.add.reduceat(success, offsets[:-1]) / np.diff(offsets)
    sums = np.add.reduceat((success - means[groups.level_items]) ** 2, offsets[:-1])
    return np.maximum.reduceat(sums[groups.members], groups.starts[:-1])


def _terms(index: int, likelihoods: Floats) -> Terms:
    """Return an index's terms, from the chances of a wrong and of a right answer."""
    failure, success = likelihoods
    if index in (IndexCode.GDI, IndexCode.RANDOM, IndexCode.CUSTOM):  # the last two read no terms
        return Terms(f=success, g=success)
    log_failure, log_success = np.log(likelihoods)
    if index == IndexCode.MPWKL:
        return Terms(f=success, g=log_success - log_failure)
    if index == IndexCode.MI:
        negentropy = success * log_success + failure * log_failure
        return Terms(f=success, g=negentropy, f_factor=log_success - log_failure, failure=failure)
    if index in (IndexCode.PWKL, IndexCode.KL):
        return Terms(f=log_success, g=log_failure, f_factor=success, failure=failure)
    raise ValueError(f"index {index} has no terms")


def _tiled_terms(groups: ItemGroups, index: int, likelihoods: Floats) -> tuple[Terms, Ints, Ints]:
    """Lay each group's terms out cell by cell, so that a vector load takes a tile of items."""
    n_members = np.diff(groups.starts)
    # Padding a tiny group would waste memory, so its tile reads on into the next cell instead.
    strides = np.where(n_members < TILE // 2, n_members, _whole_tiles(n_members))
    term_starts = np.r_[0, _whole_tiles(strides * groups.n_cells).cumsum()]
    in_group = groups.slots - groups.starts[groups.group_of]
    owners = groups.group_of[groups.level_items]
    positions = term_starts[owners] + groups.level_cells * strides[owners]
    positions += in_group[groups.level_items]

    def tile(term: Floats) -> Floats:
        tiled = aligned_zeros(term_starts[-1] + TILE)
        tiled[:] = term[0]  # the padding is scored too, so it must be a valid level
        tiled[positions] = term
        return tiled

    terms = _terms(index, likelihoods)
    f = tile(terms.f)
    g = f if terms.g is terms.f else tile(terms.g)
    if index in WITH_REFERENCE:
        return Terms(f, g, tile(terms.f_factor), tile(terms.failure)), term_starts, strides
    return Terms(f, g), term_starts, strides


def _whole_tiles(sizes: Ints) -> Ints:
    return -(-sizes // TILE) * TILE


def _gain(index: int, own: Terms, other: Terms) -> Floats:
    """Return an item's score per unit of mass in another cell; for MI, a bound on it.

    For GDI and MPWKL the unit is the product of the two cells' masses.
    """
    df, dg = other.f - own.f, other.g - own.g
    if index not in WITH_REFERENCE:
        return df * dg
    if index == IndexCode.MI:
        return np.maximum(dg - df * own.f_factor, 0)
    return np.maximum(-(own.f_factor * df + own.failure * dg), 0)


def _ranked_gains(
    groups: ItemGroups, index: int, likelihoods: Floats, offsets: Ints
) -> tuple[Floats, Ints, Floats]:
    """Rank the items of each two-level group. No posterior changes that order, except under MI.

    Return `gains`, `ranked` and `ranked_gains` of `Tables`.
    """
    members = groups.members[: groups.starts[np.count_nonzero(groups.targets != GENERAL)]]
    sides = [_terms(index, likelihoods[:, offsets[members] + cell]) for cell in (0, 1)]
    gains = np.array([_gain(index, sides[cell], sides[1 - cell]) for cell in (0, 1)])
    order = np.array([np.lexsort((-side, groups.group_of[members])) for side in gains])
    return np.pad(gains, [(0, 0), (0, TILE)]), order, np.take_along_axis(gains, order, axis=1)


def _gaps(
    groups: ItemGroups, index: int, likelihoods: Floats, offsets: Ints
) -> tuple[Floats, Ints]:
    """Return the best gain between each two cells of each small general group, and the starts."""
    gap_starts, blocks, used = np.where(groups.n_cells == 2, 0, -1), [np.zeros(1)], 1
    for n_cells in 2 ** np.arange(2, MAX_BOUNDED_CELLS.bit_length()):
        sized = np.flatnonzero(groups.n_cells == n_cells)
        if not len(sized):
            continue
        members = groups.members[groups.starts[sized[0]] : groups.starts[sized[-1] + 1]]
        firsts = groups.starts[sized] - groups.starts[sized[0]]
        levels = offsets[members] + np.arange(n_cells)[:, None]  # cells by members
        terms = _terms(index, likelihoods[:, levels])
        block = np.empty((len(sized), n_cells, n_cells))
        for cell in range(n_cells):
            gains = _gain(index, _terms(index, likelihoods[:, levels[cell]]), terms)
            block[:, cell] = np.maximum.reduceat(gains, firsts, axis=1).T
        gap_starts[sized] = used + n_cells**2 * np.arange(len(sized))
        blocks.append(block.ravel())
        used += block.size
    # Tuned: a few items are bounded better one by one, above all if a test uses half the bank.
    few = np.maximum(groups.n_cells // 8, TILE - 1 if len(groups.members) <= SMALL_BANK else 0)
    is_scored_by_item = (groups.n_cells > 2) | (index == IndexCode.MI)
    gap_starts[(np.diff(groups.starts) <= few) & is_scored_by_item] = -1
    return np.concatenate(blocks), gap_starts
