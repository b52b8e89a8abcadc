"""Prepare a bank for the kernels: everything that no answer changes is computed here, once."""

from functools import cache, partial

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._bank.groups import (
    ItemGroups,
    answer_likelihoods,
    coordinates,
    item_groups,
    kernel_items,
)
from cdcat._bank.models import PROBABILITY_FLOOR
from cdcat._bank.plan import plan_cells, plan_mastery
from cdcat._engine.terms import WITH_REFERENCE, answer_gain, answer_terms, binary_gain, binary_terms
from cdcat._ext.common import GENERAL, TILE, Floats, IndexCode, Ints, Tables, Terms, aligned_zeros

MAX_BOUNDED_CELLS = 32  # Tuned: past this, a bound on a group costs more than scoring it
SMALL_BANK = 128  # Tuned: up to this many items, groups of less than a tile go item by item
HEADROOM_BITS = 770  # from the least prior at the least total down to TINY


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
    n_terms = np.where(groups.n_answers > 2, groups.n_answers - (index not in WITH_REFERENCE), 0)
    terms, term_starts, strides = _tiled_terms(groups, index, likelihoods, n_terms)
    gains, ranked, ranked_gains = _ranked_gains(groups, index, likelihoods[:2], items.offsets)
    gaps, gap_starts = _gaps(groups, index, likelihoods, items.offsets)
    is_code = np.arange(len(likelihoods))[:, None] < bank.n_answers[groups.level_items]
    return Tables(
        profiles=bank.layout.space.masks,
        n_attributes=len(bank.attributes),
        items=items,
        likelihoods=likelihoods,
        safe_updates=int(HEADROOM_BITS / -np.log2(likelihoods.min(where=is_code, initial=1))),
        group_of=groups.group_of,
        members=groups.members,
        slots=groups.slots,
        member_starts=groups.starts,
        required=groups.required,
        targets=groups.targets,
        n_terms=n_terms,
        cell_starts=groups.cell_starts,
        plan=plan,
        mastery_plan=cache(partial(plan_mastery, bank.layout.space)),
        split_cells=split_cells,
        terms=terms,
        term_starts=term_starts,
        strides=strides,
        ranked=ranked,
        gains=gains,
        ranked_gains=ranked_gains,
        gaps=gaps,
        gap_starts=gap_starts,
        sums_of_squares=_sums_of_squares(groups, coordinates(likelihoods), items.offsets),
    )


def _sums_of_squares(groups: ItemGroups, values: Floats, offsets: Ints) -> Floats:
    """Return each group's largest sum of (value - its mean over that item's levels)^2."""
    means = np.add.reduceat(values, offsets[:-1], axis=1) / np.diff(offsets)
    sums = np.add.reduceat(((values - means[:, groups.level_items]) ** 2).sum(axis=0), offsets[:-1])
    return np.maximum.reduceat(sums[groups.members], groups.starts[:-1])


def _tiled_terms(
    groups: ItemGroups, index: int, likelihoods: Floats, n_terms: Ints
) -> tuple[Terms, Ints, Ints]:
    """Lay each group's terms out cell by cell, so that a vector load takes a tile of items."""
    n_members = np.diff(groups.starts)
    # Padding a tiny group would waste memory, so its tile reads on into the next cell instead.
    strides = np.where(n_members < TILE // 2, n_members, _whole_tiles(n_members))
    blocks = strides * groups.n_cells
    term_starts = np.r_[0, _whole_tiles(blocks * np.maximum(n_terms, 1)).cumsum()]
    in_group = groups.slots - groups.starts[groups.group_of]
    owners = groups.group_of[groups.level_items]
    positions = term_starts[owners] + groups.level_cells * strides[owners]
    positions += in_group[groups.level_items]

    def tile(term: Floats) -> Floats:
        tiled = aligned_zeros(term_starts[-1] + TILE)
        tiled[:] = term[0]  # the padding is scored too, so it must be a valid level
        tiled[positions] = term
        return tiled

    terms = binary_terms(index, likelihoods[:2])
    f = tile(terms.f)
    tiled = Terms(f, f if terms.g is terms.f else tile(terms.g))
    if index in WITH_REFERENCE:
        tiled = tiled._replace(f_factor=tile(terms.f_factor), failure=tile(terms.failure))
    for n_answers in np.unique(groups.n_answers[groups.n_answers > 2]):
        levels = np.flatnonzero(groups.n_answers[owners] == n_answers)
        sets = answer_terms(index, likelihoods[:n_answers, levels])
        own = positions[levels] + np.arange(len(sets.f))[:, None] * blocks[owners[levels]]
        for target, values in zip(tiled, sets, strict=True):
            if values.size:
                target[own] = values
    return tiled, term_starts, strides


def _whole_tiles(sizes: Ints) -> Ints:
    return -(-sizes // TILE) * TILE


def _ranked_gains(
    groups: ItemGroups, index: int, likelihoods: Floats, offsets: Ints
) -> tuple[Floats, Ints, Floats]:
    """Rank the items of each two-level group. No posterior changes that order, except under MI.

    Return `gains`, `ranked` and `ranked_gains` of `Tables`.
    """
    members = groups.members[: groups.starts[np.count_nonzero(groups.targets != GENERAL)]]
    sides = [binary_terms(index, likelihoods[:, offsets[members] + cell]) for cell in (0, 1)]
    gains = np.array([binary_gain(index, sides[cell], sides[1 - cell]) for cell in (0, 1)])
    order = np.array([np.lexsort((-side, groups.group_of[members])) for side in gains])
    return np.pad(gains, [(0, 0), (0, TILE)]), order, np.take_along_axis(gains, order, axis=1)


def _gaps(
    groups: ItemGroups, index: int, likelihoods: Floats, offsets: Ints
) -> tuple[Floats, Ints]:
    """Return the best gain between each two cells of each small general group, and the starts."""
    is_general, is_binary = groups.targets == GENERAL, groups.n_answers == 2
    gap_starts, blocks, used = np.where(is_general, -1, 0), [np.zeros(1)], 1
    is_bounded = is_general & (groups.n_cells <= MAX_BOUNDED_CELLS)
    shapes = np.array([groups.n_answers, groups.n_cells]).T
    for n_answers, n_cells in sorted({*map(tuple, shapes[is_bounded].tolist())}):
        sized = np.flatnonzero((shapes == (n_answers, n_cells)).all(axis=1))
        terms_of, gain = (
            (binary_terms, binary_gain) if n_answers == 2 else (answer_terms, answer_gain)
        )
        members = groups.members[groups.starts[sized[0]] : groups.starts[sized[-1] + 1]]
        firsts = groups.starts[sized] - groups.starts[sized[0]]
        levels = offsets[members] + np.arange(n_cells)[:, None]  # cells by members
        terms = terms_of(index, likelihoods[:n_answers, levels])
        block = np.empty((len(sized), n_cells, n_cells))
        for cell in range(n_cells):
            gains = gain(index, terms_of(index, likelihoods[:n_answers, levels[[cell]]]), terms)
            block[:, cell] = np.maximum.reduceat(gains, firsts, axis=1).T
        gap_starts[sized] = used + n_cells**2 * np.arange(len(sized))
        blocks.append(block.ravel())
        used += block.size
    # Tuned: a few items are bounded better one by one, above all if a test uses half the bank.
    few = np.maximum(groups.n_cells // 8, TILE - 1 if len(groups.members) <= SMALL_BANK else 0)
    is_scored_by_item = is_binary & (is_general | (index == IndexCode.MI))
    gap_starts[(np.diff(groups.starts) <= few) & is_scored_by_item] = -1
    return np.concatenate(blocks), gap_starts
