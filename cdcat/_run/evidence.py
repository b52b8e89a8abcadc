"""What an examinee's answers say about each attribute, and the verdict that they support."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.bank import ItemBank
from cdcat._bank.profiles import attribute_bits
from cdcat._ext.common import SLACK, Floats

DEFAULT_CERTAINTY = 0.8
STATUSES = np.array(["not assessed", "uncertain", "mastered", "not mastered"], dtype=object)

Integers = NDArray[np.integer[Any]]


def count_evidence(
    bank: ItemBank, n_examinees: int, examinees: Integers, items: Integers, answers: Integers
) -> tuple[Integers, Integers]:
    """Return the items answered, and those right, as examinees by attributes.

    The last three arguments have one entry per answer, which is a code.
    """
    by_code = bank.derived("evidence", lambda: _evidence_masks(bank))
    found = by_code[:, np.asarray(answers, dtype=np.int8), items]
    bits = attribute_bits(len(bank.attributes))
    if n_examinees == 1:  # a live test, for which a loop would take most of the time
        asked, right = (found[:, None, :, None] & bits != 0).sum(axis=2)
        return asked, right
    counts = np.empty((2, n_examinees, len(bits)), dtype=np.int32)
    for attribute, bit in enumerate(bits.tolist()):
        for table, masks in zip(counts, found, strict=True):
            table[:, attribute] = np.bincount(examinees[masks & bit != 0], minlength=n_examinees)
    return counts[0], counts[1]


def _evidence_masks(bank: ItemBank) -> Integers:
    """Return, by code and item, the attributes that an answer bears on, and those it got right."""
    masks = np.zeros((2, bank.n_answers.max(), len(bank)), dtype=np.int64)
    masks[0, :2] = masks[1, 1] = bank.layout.masks
    for position, item in bank.several.items():
        masks[:, : len(item.scale), position] = item.evidence()
    return masks.astype(np.min_scalar_type(-(2 ** len(bank.attributes))))


def statuses(
    bank: ItemBank, mastery: Floats, answered: Integers, certainty: float
) -> NDArray[np.object_]:
    """Return the verdicts, as examinees by attributes."""
    is_unsure = np.maximum(mastery, 1 - mastery) < certainty - SLACK
    verdicts = np.where(is_unsure, 1, np.where(mastery > 0.5, 2, 3))
    return STATUSES[np.where(_assessed(bank, mastery, answered), verdicts, 0)]


def attribute_columns(
    bank: ItemBank, mastery: Floats, answered: Integers, right: Integers, certainty: float
) -> dict[str, NDArray[Any]]:
    """Return what every table of diagnoses says about each attribute."""
    tables = {
        "mastery": mastery,
        "status": statuses(bank, mastery, answered, certainty),
        "answered": answered,
        "right": right,
    }
    return {
        f"{kind}_{attribute}": column
        for kind, table in tables.items()
        for attribute, column in zip(bank.attributes, table.T, strict=True)
    }


def _assessed(bank: ItemBank, mastery: Floats, answered: Integers) -> NDArray[np.bool_]:
    """Flag the attributes that an answer bears on, directly or through the hierarchy."""
    assessed = answered > 0
    if bank.hierarchy:
        precedes = bank.layout.space.precedes
        assessed |= assessed @ precedes.T  # an item also needs its attributes' prerequisites
        # Lacking a prerequisite rules out what builds on it. Having it shows nothing.
        assessed |= (assessed & (mastery < 0.5 - SLACK)) @ precedes
    return assessed
