"""General nonparametric classification (Chiu, Sun and Bian, 2018)."""

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._bank.ideal import are_nearest, distance_blocks, ideal_answers, squared_gaps, to_chances
from cdcat._bank.layout import Layout
from cdcat._bank.models import Floats, Positions, level_of, level_offsets
from cdcat._bank.profiles import reduced_profiles
from cdcat.calibration._likelihood import Answers

LEAST_VARIANCE = 0.05 * 0.95  # an item that nearly everyone gets right, or wrong, weighs no more


def fitted_bank(flat: ItemBank, answers: Answers) -> ItemBank:
    """Return the flat bank with the ideal answers on which the classification settles.

    As in k-means, every round lowers the sum of the examinees' distances, so the rounds end.
    """
    layout = flat.layout
    offsets = level_offsets(layout, ["gdina"] * len(flat))
    # A group is those who have the same ones of an item's attributes.
    groups = offsets[:-1, None] + reduced_profiles(layout.space.masks, layout.masks[:, None])
    gated = _gated_answers(layout, flat.models[0])
    is_partial = np.ones(len(gated), dtype=bool)
    is_partial[offsets[:-1]] = is_partial[offsets[1:] - 1] = False
    examinees, items, right = answers.unpacked()

    blocks = distance_blocks(weighted_gaps(flat, answers), answers.starts, answers.rows)
    profiles = np.concatenate([are_nearest(block).argmax(axis=1) for block in blocks])
    while True:
        own = groups[items, profiles[examinees]]
        n_given, n_right = np.bincount(own, None, len(gated)), np.bincount(own, right, len(gated))
        ideal = np.where(is_partial & (n_given > 0), n_right / np.maximum(n_given, 1), gated)
        previous, profiles = profiles, _reclassified(profiles, ideal[groups], answers)
        if np.array_equal(previous, profiles):
            break
    return ItemBank.from_levels(
        flat.q,
        np.split(to_chances(ideal), offsets[1:-1]),
        "gdina",
        items=flat.items,
        attributes=flat.attributes,
        hierarchy=flat.hierarchy,
        metadata=flat.metadata,
    )


def weighted_gaps(flat: ItemBank, answers: Answers) -> Floats:
    """Return NPC's gaps, with each item weighted by 1 / (p (1 − p)) for its share p of right."""
    counts = np.bincount(answers.rows, minlength=2 * len(flat)).reshape(-1, 2)
    shares = counts[:, 1] / np.maximum(counts.sum(axis=1), 1)
    variances = np.maximum(shares * (1 - shares), LEAST_VARIANCE)
    return squared_gaps(ideal_answers(flat)) / variances.repeat(2)[:, None]


def _gated_answers(layout: Layout, model: str) -> Floats:
    """Return each group's ideal answer under the gate, which a group without answers keeps."""
    sizes = (2**layout.n_required).tolist()
    return np.concatenate([level_of(model, n - 1, np.arange(n)) for n in sizes]).astype(float)


def _reclassified(profiles: Positions, ideal: Floats, answers: Answers) -> Positions:
    """Move examinees to their nearest profile. A tie moves nobody, or the rounds could cycle."""
    moved, first = profiles.copy(), 0
    for block in distance_blocks(squared_gaps(ideal), answers.starts, answers.rows):
        is_nearest, own = are_nearest(block), moved[first : first + len(block)]
        is_stale = ~is_nearest[np.arange(len(own)), own]
        own[is_stale] = block[is_stale].argmin(axis=1)
        first += len(block)
    return moved
