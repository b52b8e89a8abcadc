"""What the engine's kernels take and give, and the keyed draws that Python shares with them.

`constants.pxi` repeats the codes and the draws for the compiled side. docs/kernels.md has a
glossary.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Keys = NDArray[np.uint64]
Flags = NDArray[np.bool_]

TILE = 8  # items scored side by side: one vector of AVX-512
LANES = 16  # Tuned: examinees tested side by side
GENERAL = -1  # the target of an item with one level per reduced profile

# Scores or probabilities this close to the best, relatively, are tied. It is no round number, so
# that round probabilities cannot put a score on the very edge, where rounding would decide.
TIE = 1e-9 * 2 ** (1 / 64)
SLACK = 1e-12  # rounding must not decide whether a threshold is reached
RANDOM_TRIES = 8  # Tuned: blind draws from the whole bank before listing the open items

# Powers of two rescale exactly. A profile below TINY borrows a factor LOAN, and repays it on
# recovering, so that no length or order of answers can underflow it.
RESCALE = 2.0**40
TINY = 2.0**-900
LOAN_BITS = 100

# Why an item is closed to a test.
GONE, VETOED, CAPPED, SET_ASIDE = 1, 2, 4, 8

# The positions in `Counts.totals`.
EXAMINEES, ITEMS_GIVEN, SHARED_PAIRS, DEAD_ENDS, PRICE = range(5)

# Priced selection; docs/exposure.md derives it. PRICE_GAIN, DISCOUNT and WARM_UP are tuned.
FIRST_PRICE, LEAST_PRICE = 0.1, 1e-60
MOST_PRICE = 1e6  # past this, information would not even break ties among the least used items
PRICE_GAIN = 2.0  # how fast the price follows a missed goal
DISCOUNT = 1.25  # information at a test's start is worth exp(-DISCOUNT) of that at its end
WARM_UP = 20  # imagined earlier examinees, who keep the first few from swinging the price
# Tuned: at variable length, from SETTLED examinees on, overlap past LEEWAY times its goal counts
# STIFFNESS times more. Without that, tests that run together settle a fifth above the goal.
SETTLED, LEEWAY, STIFFNESS = 200, 1.01, 100

# Tuned: how hard Sympson-Hetter pulls toward even use. At 1, the overlap settles 10% too high.
PULL = 16

# The compiled path of each part. CUSTOM stands for any part that has none.
IndexCode = IntEnum("IndexCode", "GDI MPWKL PWKL KL MI RANDOM CUSTOM", start=0)
Pick = IntEnum("Pick", "BEST UNIFORM INTERVAL PROGRESSIVE RESTRICTED PRICED CUSTOM", start=0)
EstimatorCode = IntEnum("EstimatorCode", "MAP MLE EAP CUSTOM", start=0)
StopCode = IntEnum("StopCode", "FIXED PROFILE ATTRIBUTE CUSTOM", start=0)
FROM_ESTIMATE = (IndexCode.PWKL, IndexCode.KL)  # the others measure from the likeliest profile

Reason = IntEnum("Reason", "GOING THRESHOLD MAX_ITEMS EXHAUSTED", start=0)
Stream = IntEnum("Stream", "ANSWER DRAW TRY ESTIMATE NOISE ACCEPT TRUTH PILOT INDEX STOP", start=0)


class Items(NamedTuple):
    """Each item's levels: its chance of success in cell c is `levels[offsets[item] + c]`.

    A two-level item has cell 1 where `profile & required == target`, and cell 0 elsewhere. A
    general item has a cell for each combination of the attributes that it requires. An
    item with more than two answers is always general, and success is its last answer.
    """

    required: Ints
    targets: Ints
    offsets: Ints
    levels: Floats
    chances: Floats  # (codes, levels): of each answer, and 0 past the item's last code


class Plan(NamedTuple):
    """Additions that turn the weights, at the start of a work array, into masses at its end."""

    # Each sum is (out, left, right, length, first pair): it adds the ranges that begin at two
    # addresses of the work array. If the first pair is -1 they are contiguous; otherwise `pairs`
    # gives the offsets within them. An address or offset of -1 holds nothing.
    sums: NDArray[np.int32]
    pairs: NDArray[np.int32]
    # If the ranges are short, the same again as the (left, right) of single additions. Their
    # results fill the addresses after `zero` in turn, and end with the masses.
    singles: NDArray[np.int32]
    zero: int  # an address that stays 0
    first_mass: int
    size: int

    @property
    def compiled_size(self) -> int:
        """The size of the work array in the kernels, which run `singles` if there are any."""
        return self.zero + 1 + len(self.singles) if len(self.singles) else self.size


class Terms(NamedTuple):
    """The functions of a level p that an index is made of; `score_from_means` combines them.

    The kernels average `f` and `g` over an item's cells. They read `f_factor` and `failure` in the
    reference cell only, and GDI and MPWKL leave those empty.

    ========  =====  ==========  ========  =======
    Index     f      g           f_factor  failure
    ========  =====  ==========  ========  =======
    GDI       p      p
    MPWKL     p      logit p
    PWKL, KL  log p  log(1 - p)  p         1 - p
    MI        p      -H(p)       logit p   1 - p
    ========  =====  ==========  ========  =======

    An item with more than two answers has several sets of terms, whose scores add up. With P_x
    the chance of answer x, there is a set for each x, or for each but the first:

    ========  ===========  ===============  ===========
    Index     f            g                f_factor
    ========  ===========  ===============  ===========
    GDI       coordinates  coordinates
    MPWKL     P_x          log (P_x / P_0)
    PWKL, KL  log P_x                       P_x
    MI        P_x          P_x log P_x      log P_x + 1
    ========  ===========  ===============  ===========
    """

    f: Floats
    g: Floats
    f_factor: Floats = np.zeros(0)
    failure: Floats = np.zeros(0)


class Tables(NamedTuple):
    """A bank, prepared for one index."""

    profiles: Ints
    n_attributes: int
    items: Items
    likelihoods: Floats  # (codes, levels): `items.chances`, kept off 0 and 1
    safe_updates: int  # no profile can fall below TINY in this many answers
    # Groups of items that share their cells.
    group_of: Ints  # by item
    members: Ints  # the items by group; an item's position here is its slot
    slots: Ints  # by item
    member_starts: Ints  # by group, as are the next four: its first slot
    required: Ints
    targets: Ints
    n_terms: Ints  # how many sets of terms a group with more than two answers has; else 0
    cell_starts: Ints  # the position of its first cell among the masses
    # The masses: each group's cells, each attribute's mastery, the total, then any extra splits.
    plan: Plan
    mastery_plan: Callable[[], Plan]  # mastery and the total alone, which only the fallback needs
    split_cells: Ints  # per group, the first of its two masses for binary search
    # The index's terms, at `term_starts[group] + cell * strides[group] + member`, where the
    # members of a group count from 0. A group's further sets of terms follow as further cells.
    terms: Terms
    term_starts: Ints
    strides: Ints
    # Two-level groups, for a reference in cell 0 and in cell 1: gains by slot; then each group's
    # slots and gains from the best down.
    gains: Floats
    ranked: Ints
    ranked_gains: Floats
    # Other groups: the largest gain between each two cells. A group whose start is -1 is bounded
    # item by item instead.
    gaps: Floats
    gap_starts: Ints
    sums_of_squares: Floats  # per group, the largest of an item's levels about their mean


class Rule(NamedTuple):
    """A design, as numbers. A cap, rate or goal of 0 means none."""

    min_items: int
    max_items: int
    start_items: Ints
    start_groups: Ints
    random_start: bool
    retired: Flags  # by item
    cap: float
    index_code: int = IndexCode.CUSTOM
    estimator: int = EstimatorCode.CUSTOM
    stop: int = StopCode.FIXED
    threshold: float = 0.0
    runner_up: float = 1.0
    pick: int = Pick.BEST
    beta: float = 0.0
    n_best: int = 1
    binary: bool = False
    n_strata: int = 0
    strata: Ints = np.zeros(1, dtype=np.int64)  # by item
    accept_rate: float = 0.0
    goal: float = 0.0


class Counts(NamedTuple):
    """Exposure so far, which the kernels update in place."""

    given: Ints
    selections: Floats  # how often Sympson-Hetter selected each item, given or not
    totals: Floats

    @classmethod
    def empty(cls, n_items: int) -> "Counts":
        totals = np.zeros(PRICE + 1)
        totals[PRICE] = FIRST_PRICE
        return cls(np.zeros(n_items, dtype=np.int64), np.zeros(n_items), totals)


class TestArrays(NamedTuple):
    """Tests under way, one per row, which the kernels update in place."""

    keys: Keys
    weights: Floats  # by profile: the posterior, not normalised
    loans: NDArray[np.int32]  # by profile: how often its weight has borrowed
    closed: NDArray[np.uint8]  # by item: why it is closed, or 0


class Records(NamedTuple):
    """Where a batch writes its results, one row per examinee."""

    items: NDArray[np.int32]
    answers: NDArray[np.int8]
    lengths: NDArray[np.int32]
    reasons: NDArray[np.int8]
    estimates: NDArray[np.int32]  # positions among the permitted profiles
    probabilities: Floats
    mastery: Floats

    def view(self, rows: slice) -> "Records":
        return Records._make(array[rows] for array in self)


def aligned_zeros(size: int) -> Floats:
    """Return zeros that start on a cache line, where vector loads are fastest."""
    padded = np.zeros(size + 8)
    start = -padded.__array_interface__["data"][0] % 64 // 8
    return padded[start : start + size]


def reduced_profiles(profiles: ArrayLike, required: ArrayLike) -> Ints:
    """Keep only the `required` bits of each profile, packed together. The two broadcast."""
    masks, remaining = np.asarray(profiles), np.array(required, dtype=np.int64)
    reduced = np.zeros(np.broadcast_shapes(masks.shape, remaining.shape), dtype=np.int64)
    unit = 1
    while remaining.any():
        lowest = remaining & -remaining
        reduced += ((masks & lowest) != 0) * unit
        remaining ^= lowest
        unit *= 2
    return reduced


def cell_of(profiles: Any, required: Any, targets: Any) -> Ints:
    """Return the cell of each profile on each item. The arguments broadcast."""
    general = reduced_profiles(profiles, np.where(targets == GENERAL, required, 0))
    return general + ((profiles & required) == targets)


def levels_of(source: Items, profiles: Any, items: Any) -> Ints:
    """Return where in `source.levels` each profile's chance on each item is. The two broadcast."""
    return source.offsets[items] + cell_of(profiles, source.required[items], source.targets[items])


def tie_floor(best: Floats) -> Floats:
    """Return the least value that ties with `best`."""
    return best - TIE * abs(best)


def mix(values: Keys) -> Keys:
    """Scramble 64-bit integers, with the output function of Steele et al.'s SplitMix64."""
    mixed = values * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(30)
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> np.uint64(27)
    mixed *= np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def uniform(keys: Keys, stream: int, step: int, items: ArrayLike = 0) -> Floats:
    """Return the draw in [0, 1) for an examinee's key, a purpose, a step and an item."""
    counters = np.asarray(items).astype(np.uint64) + np.uint64(stream << 56 | step << 28)
    bits = (mix(keys + counters) >> np.uint64(11)).view(np.int64)
    return np.multiply(bits, 2.0**-53, dtype=np.float64)


def draw_answers(source: Items, keys: Keys, truth: Ints, items: Ints) -> NDArray[np.int8]:
    """Return the answers of examinees with these keys and profiles. The arguments broadcast.

    The lowest draws give the last code, so an item has full credit exactly when it would be right.
    """
    levels, draws = levels_of(source, truth, items), uniform(keys, Stream.ANSWER, 0, items)
    answers = np.zeros(draws.shape, dtype=np.int8)
    for chances in source.chances[:0:-1]:
        draws -= chances[levels]
        answers += draws < 0
    return answers
