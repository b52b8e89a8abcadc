"""Prepare a bank for the kernels: everything that no answer changes is computed here, once."""

from functools import partial

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._bank.groups import ItemGroups, answer_likelihoods, item_groups, kernel_items
from cdcat._bank.models import PROBABILITY_FLOOR
from cdcat._bank.plan import plan_cells, plan_mastery
from cdcat._ext.common import GENERAL, TILE, Floats, IndexCode, Ints, Tables, aligned_zeros

MAX_BOUNDED_CELLS = 32  # past this, a bound on a group costs more than scoring it
SMALL_BANK = 128
HEADROOM_BITS = 770  # from the least prior at the least total down to TINY


def prepare_tables(bank: ItemBank, index: int, binary: bool) -> Tables:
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
    means = np.add.reduceat(success, offsets[:-1]) / np.diff(offsets)
    sums = np.add.reduceat((success - means[groups.level_items]) ** 2, offsets[:-1])
    return np.maximum.reduceat(sums[groups.members], groups.starts[:-1])


def _terms(index: int, likelihoods: Floats) -> list[Floats]:
    """Return what an index averages (two terms), then what it reads at the reference profile."""
    failure, success = likelihoods
    if index not in (IndexCode.MPWKL, IndexCode.PWKL, IndexCode.KL, IndexCode.MI):
        return [success]
    log_failure, log_success = np.log(likelihoods)
    if index == IndexCode.MPWKL:
        return [success, log_success - log_failure]
    if index == IndexCode.MI:
        negentropy = success * log_success + failure * log_failure
        return [success, negentropy, log_success - log_failure, failure]
    return [log_success, log_failure, success, failure]


def _tiled_terms(
    groups: ItemGroups, index: int, likelihoods: Floats
) -> tuple[tuple[Floats, Floats, Floats, Floats], Ints, Ints]:
    """Lay each group's terms out cell by cell, so that a vector load takes a tile of items."""
    n_members = np.diff(groups.starts)
    # Padding a tiny group would waste memory, so its tile reads on into the next cell instead.
    strides = np.where(n_members < TILE // 2, n_members, _whole_tiles(n_members))
    term_starts = np.r_[0, _whole_tiles(strides * groups.n_cells).cumsum()]
    ranks = groups.slots - groups.starts[groups.group_of]
    owners = groups.group_of[groups.level_items]
    places = term_starts[owners] + groups.level_cells * strides[owners] + ranks[groups.level_items]
    tiled = []
    for term in _terms(index, likelihoods):
        tiled.append(aligned_zeros(term_starts[-1] + TILE))
        tiled[-1][:] = term[0]  # the padding is scored too, so it must be a valid level
        tiled[-1][places] = term
    first, second, third, fourth = (tiled + tiled[-1:] * 3)[:4]
    return (first, second, third, fourth), term_starts, strides


def _whole_tiles(sizes: Ints) -> Ints:
    return -(-sizes // TILE) * TILE


def _gain(index: int, own: list[Floats], other: list[Floats]) -> Floats:
    """Return an item's score per unit of mass in another cell; for MI, a bound on it."""
    first = other[0] - own[0]
    if len(own) < 4:
        return first * (other[-1] - own[-1])
    second = other[1] - own[1]
    gain = second - first * own[2] if index == IndexCode.MI else -(own[2] * first + own[3] * second)
    return np.maximum(gain, 0)


def _ranked_gains(
    groups: ItemGroups, index: int, likelihoods: Floats, offsets: Ints
) -> tuple[Floats, Ints, Floats]:
    """Rank the items of each two-level group. No posterior changes that order, except under MI."""
    members = groups.members[: groups.starts[np.count_nonzero(groups.targets != GENERAL)]]
    sides = [_terms(index, likelihoods[:, offsets[members] + cell]) for cell in (0, 1)]
    gains = np.array([_gain(index, sides[cell], sides[1 - cell]) for cell in (0, 1)])
    order = np.array([np.lexsort((-side, groups.group_of[members])) for side in gains])
    return np.pad(gains, [(0, 0), (0, TILE)]), order, np.take_along_axis(gains, order, axis=1)


def _gaps(
    groups: ItemGroups, index: int, likelihoods: Floats, offsets: Ints
) -> tuple[Floats, Ints]:
    """Return the best gain between each two cells of each small general group."""
    gap_starts, blocks, used = np.where(groups.n_cells == 2, 0, -1), [np.zeros(1)], 1
    for n_cells in 2 ** np.arange(2, MAX_BOUNDED_CELLS.bit_length()):
        sized = np.flatnonzero(groups.n_cells == n_cells)
        if not len(sized):
            continue
        members = groups.members[groups.starts[sized[0]] : groups.starts[sized[-1] + 1]]
        firsts = groups.starts[sized] - groups.starts[sized[0]]
        terms = _terms(index, likelihoods[:, offsets[members] + np.arange(n_cells)[:, None]])
        block = np.empty((len(sized), n_cells, n_cells))
        for cell in range(n_cells):
            gains = _gain(index, [term[cell] for term in terms], terms)
            block[:, cell] = np.maximum.reduceat(gains, firsts, axis=1).T
        gap_starts[sized] = used + n_cells**2 * np.arange(len(sized))
        blocks.append(block.ravel())
        used += block.size
    # A few items are bounded better one by one, above all in a bank that a test half uses up.
    few = np.maximum(groups.n_cells // 8, TILE - 1 if len(groups.members) <= SMALL_BANK else 0)
    is_scored_by_item = (groups.n_cells > 2) | (index == IndexCode.MI)
    gap_starts[(np.diff(groups.starts) <= few) & is_scored_by_item] = -1
    return np.concatenate(blocks), gap_starts
