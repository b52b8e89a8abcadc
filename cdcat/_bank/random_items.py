"""How `cdcat.generate` spreads an item's attributes over its steps or options."""

from functools import cache
from itertools import pairwise
from string import ascii_uppercase

import numpy as np

from cdcat._bank.answers import Options, cell_profiles, option_groups
from cdcat._bank.codes import Scale
from cdcat._bank.layout import Layout
from cdcat._bank.models import Floats, Positions
from cdcat._bank.profiles import Masks, attribute_bits, to_masks
from cdcat._bank.structure import Rows

MOST_ANSWERS = len(ascii_uppercase)


def random_steps(
    rng: np.random.Generator, layout: Layout, positions: Positions, n_steps: int
) -> list[Rows]:
    """Deal each item's attributes to its steps in random order, but prerequisites first.

    With fewer attributes than steps, neighbouring steps need the same one.
    """
    bits, depths = attribute_bits(len(layout.attributes)), layout.space.precedes.sum(axis=0)
    scale, rows = Scale.of_scores(n_steps, "generated"), []
    for row in layout.q[positions] == 1:
        order = bits[row][np.argsort(depths[row] + rng.random(row.sum()))].tolist()
        edges = [step * len(order) // n_steps for step in range(n_steps + 1)]
        parts = (order[start : max(end, start + 1)] for start, end in pairwise(edges))
        rows.append(Rows(scale, tuple(map(sum, parts))))
    return rows


def random_options(
    rng: np.random.Generator,
    layout: Layout,
    positions: Positions,
    n_options: int,
    low: Floats,
    high: Floats,
) -> list[Options]:
    """Return MC-DINA items whose key, by its chances `low` and `high`, is a DINA item.

    As many distractors as can be are coded, each with another part of the key's attributes.
    """
    bits, prerequisites = attribute_bits(len(layout.attributes)), to_masks(layout.space.precedes.T)

    @cache
    def parts_of(required: int) -> Masks:
        """Return the sets of some, but not all, of these attributes that a profile can have."""
        parts = cell_profiles(required)[1:-1]
        for bit, needed in zip(bits, prerequisites & required, strict=True):
            parts = parts[(parts & bit == 0) | (parts & needed == needed)]
        return parts

    letters, items = ascii_uppercase[:n_options], []
    for position in positions:
        required = int(layout.masks[position])
        coded = rng.permutation(parts_of(required))[: n_options - 1].tolist()
        coding = rng.permutation([required, *coded, *[0] * (n_options - 1 - len(coded))]).tolist()
        scale = Scale(tuple(letters), letters[coding.index(required)])
        chances = _group_chances(scale, tuple(coding), low[position], high[position])
        items.append(Options(scale, tuple(coding), chances))
    return items


def _group_chances(scale: Scale, coding: tuple[int, ...], low: float, high: float) -> Floats:
    """Of a group's wrong answers, the share `high` go to its own distractor, the rest to any."""
    groups = np.array(option_groups(scale, coding))  # the key's comes first
    distractors = np.delete(coding, scale.listed.index(scale.key))
    is_own = (distractors[:, None] == groups) & (groups != 0)
    drawn = high * is_own
    right = np.where(groups == groups[0], high, low)
    wrong = drawn + (1 - drawn.sum(axis=0)) / len(distractors)
    return np.vstack([wrong * (1 - right), right])
