"""Plan how to sum a posterior over many sets of profiles at once.

Attributes are summed out one at a time, from the first. After each, a set is a *row*: its mass
for every way in which the remaining attributes can continue. Sets that agree so far share the row.
Only additions occur, so a mass of 1e-25 beside one near 1 keeps all its digits.
"""

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.bank import ItemBank
from cdcat._bank.groups import item_groups
from cdcat._bank.profiles import ProfileSpace, attribute_bits, expanded_profiles
from cdcat._ext.common import GENERAL, TILE, Ints, Plan

EMPTY = -1  # the address of a row without mass
CACHED_SINGLES = 2048  # so few additions keep their results in the processor's cache
MAX_SINGLES = 2**21


def plan_cells(bank: ItemBank, binary: bool = False) -> tuple[Plan, Ints]:
    """Plan the masses of each group's cells, then each attribute's mastery, then the total.

    Also return, by group, the first of the two masses that binary search compares. A general group
    has those only if `binary`, and they come last.
    """
    return bank.derived(("plan", binary), lambda: _plan_cells(bank, binary))


def plan_mastery(space: ProfileSpace) -> Plan:
    """Plan the masses of each attribute's mastery, then the total."""
    sets = np.r_[attribute_bits(len(space.attributes)), 0]
    return plan_masses(space.masks, len(space.attributes), sets, sets, np.zeros(len(sets), bool))


def _plan_cells(bank: ItemBank, binary: bool) -> tuple[Plan, Ints]:
    groups = item_groups(bank)
    owners = np.arange(len(groups)).repeat(groups.n_cells)
    cells = np.arange(len(owners)) - groups.cell_starts[owners]
    required, targets = groups.required[owners], groups.targets[owners]
    is_general = targets == GENERAL
    targets[is_general] = expanded_profiles(cells[is_general], required[is_general])
    mastery_and_total = np.r_[attribute_bits(len(bank.attributes)), 0]

    split_cells = groups.cell_starts[:-1].copy()
    unsplit = np.flatnonzero((groups.targets == GENERAL) & binary)
    split_cells[unsplit] = len(cells) + len(mastery_and_total) + 2 * np.arange(len(unsplit))
    splits = groups.required[unsplit].repeat(2)

    plan = plan_masses(
        bank.layout.space.masks,
        len(bank.attributes),
        required=np.r_[required, mastery_and_total, splits],
        targets=np.r_[targets, mastery_and_total, splits],
        negated=np.r_[
            ~is_general & (cells == 0), mastery_and_total < 0, np.arange(len(splits)) % 2 == 0
        ],
    )
    return plan, split_cells


def plan_masses(
    profiles: Ints, n_attributes: int, required: Ints, targets: Ints, negated: NDArray[np.bool_]
) -> Plan:
    """Plan the mass of the profiles with `profile & required == target`, or of all the others.

    One of the sets must hold every profile.
    """
    bits = [1 << shift for shift in reversed(range(n_attributes))]
    symbols = [_symbols(required, targets, bit) for bit in bits]
    # In this order the rows form a depth-first walk, so one scratch row per depth is enough.
    order = np.lexsort([*reversed(symbols), negated])
    negated = negated[order]
    halves = _halves(profiles, bits)
    zero = len(profiles)
    scratch = (zero // TILE + 1) * TILE  # rows that start on a cache line add faster
    first_mass = scratch + 2 * sum(len(pairs) for pairs in halves[:-1])

    addresses = np.where(negated, EMPTY, 0)
    starts_row = np.r_[True, negated[1:] != negated[:-1]]
    n_pairs = 0
    sums, owners, kept_pairs = [], [], [np.empty((0, 2), dtype=np.int32)]
    for depth, pairs in enumerate(halves):
        symbol, length, is_last = symbols[depth][order], len(pairs), depth == n_attributes - 1
        starts_row[1:] |= is_last | (symbol[1:] != symbol[:-1])
        rows = np.flatnonzero(starts_row)
        # A profile that misses the target adds nothing to a set, and all its mass to a negation.
        missed = np.where(negated[rows], addresses[0], EMPTY)
        left = np.where(symbol[rows] == 2, missed, addresses[rows])
        right = np.where(symbol[rows] == 1, missed, addresses[rows])
        out = first_mass + order if is_last else np.where(rows == 0, scratch, scratch + length)
        if (pairs >= 0).all():  # a free attribute: its halves are contiguous
            right = np.where(right == EMPTY, EMPTY, right + length)
            needed = is_last | ((left != EMPTY) & (right != EMPTY))
            unchanged, first_pair = np.maximum(left, right), -1
            left, right = (np.where(side == EMPTY, zero, side) for side in (left, right))
        else:
            needed = is_last | (left != EMPTY) | (right != EMPTY)
            unchanged, first_pair = np.full(len(rows), EMPTY), n_pairs
            kept_pairs.append(pairs)
            n_pairs += length
        columns = np.broadcast_arrays(out, left, right, length, first_pair)
        sums.append(np.stack(columns, axis=1, dtype=np.int32)[needed])
        owners.append(rows[needed])
        addresses = np.where(needed, out, unchanged)[starts_row.cumsum() - 1]
        scratch += 2 * length
    walk = np.argsort(np.concatenate(owners), kind="stable")
    ordered, all_pairs = np.concatenate(sums)[walk], np.concatenate(kept_pairs)
    singles = _singles(ordered, all_pairs, zero, first_mass)
    return Plan(ordered, all_pairs, singles, zero, first_mass, first_mass + len(required))


def _singles(
    sums: NDArray[np.int32], pairs: NDArray[np.int32], zero: int, first_mass: int
) -> NDArray[np.int32]:
    """Spell out a plan of short rows, whose loops would cost more than their additions."""
    lengths = sums[:, 3]
    if lengths.sum() > np.clip(2.5 * len(sums), CACHED_SINGLES, MAX_SINGLES):
        return np.empty((0, 2), dtype=np.int32)
    rows = sums.repeat(lengths, axis=0)
    times = np.arange(len(rows))
    places = np.tile((times - (lengths.cumsum() - lengths).repeat(lengths))[:, None], 3)
    paired = rows[:, 4] >= 0
    places[paired, 1:] = pairs[rows[paired, 4] + places[paired, 0]]
    addresses = np.where((rows[:, :3] | places) >= 0, rows[:, :3] + places, zero)
    outs, operands = addresses[:, 0], addresses[:, 1:]
    # Longest rows first and the masses last, so that no addition waits for the one before it.
    order = np.argsort(np.where(outs >= first_mass, outs, -rows[:, 3]), kind="stable")
    # An operand in scratch is the result of the latest addition that wrote there.
    writes = np.sort(outs * len(rows) + times)
    writers = writes[np.searchsorted(writes, operands * len(rows) + times[:, None]) - 1] % len(rows)
    renamed = np.where(operands > zero, zero + 1 + np.argsort(order)[writers], operands)
    return renamed[order].astype(np.int32)


def _symbols(required: Ints, targets: Ints, bit: int) -> NDArray[np.int8]:
    """Return 0 where a set ignores the attribute, 1 where it wants it absent, 2 where present."""
    return ((required & bit) != 0).astype(np.int8) + ((targets & bit) != 0)


def _halves(profiles: Ints, bits: list[int]) -> list[NDArray[np.int32]]:
    """For each attribute and continuation, return its place without and with that attribute."""
    halves, tails = [], profiles
    for bit in bits:
        if len(tails) == 2 * bit:
            halves.append(np.arange(2 * bit, dtype=np.int32).reshape(2, bit).T)
            tails = tails[:bit]
            continue
        sides = (tails >= bit).astype(np.intp)
        tails, places = np.unique(tails & (bit - 1), return_inverse=True)
        pairs = np.full((len(tails), 2), EMPTY, dtype=np.int32)
        pairs[places, sides] = np.arange(len(places))
        halves.append(pairs)
    return halves
