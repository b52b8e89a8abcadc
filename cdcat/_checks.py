"""What a bank can and cannot diagnose."""

import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from cdcat._bank.bank import ItemBank, require_bank
from cdcat._bank.groups import inseparable_profiles
from cdcat._bank.models import TWO_LEVEL_MODELS, Floats
from cdcat._bank.profiles import Masks, attribute_bits, reduced_profiles, to_matrix
from cdcat._design.design import Design
from cdcat._run.simulation import simulate
from cdcat._util.options import real_number

WEAK_BELOW = 0.2  # the gain in the chance of success from no required attribute to all
ROUNDING = 1e-6  # a smaller drop is no evidence against monotonicity
RARE_BELOW = 1e-3  # as a share of the uniform prior
LONGEST_TEST = 60


@dataclass(frozen=True, eq=False)
class BankCheck:
    """The findings of `check_bank`."""

    inseparable: list[tuple[str, ...]]  # classes of profiles that no item tells apart
    suggested_q: list[str]  # the q-vectors of new items that would separate them all
    accuracy_ceiling: float  # the profile accuracy that those classes allow at any length
    rare_profiles: list[str]  # their prior is too small for a test to overcome
    attributes: pd.DataFrame
    items: pd.DataFrame
    wanted_accuracy: float | None
    accuracy_by_length: pd.DataFrame | None
    needed_length: int | None  # None if no simulated length reaches the wanted accuracy

    @property
    def weak_items(self) -> list[str]:
        return self.items.index[self.items["weak"]].tolist()

    @property
    def non_monotone_items(self) -> list[str]:
        return self.items.index[~self.items["monotone"]].tolist()

    def summary(self) -> dict[str, Any]:
        """Return the findings other than the tables."""
        return {
            "inseparable": self.inseparable,
            "suggested_q": self.suggested_q,
            "accuracy_ceiling": self.accuracy_ceiling,
            "rare_profiles": self.rare_profiles,
            "weak_items": self.weak_items,
            "non_monotone_items": self.non_monotone_items,
            "wanted_accuracy": self.wanted_accuracy,
            "needed_length": self.needed_length,
        }


def check_bank(
    bank: ItemBank,
    accuracy: float | None = 0.9,
    design: Design | None = None,
    *,
    examinees: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> BankCheck:
    """Find a bank's gaps and poor items, and simulate the test length that an accuracy needs.

    Retired items take no part.

    accuracy: the wanted share of examinees whose whole profile is right. None skips the simulation.
    design: the test to simulate. The default is GDI on up to 60 items.
    examinees: how many to simulate. The default is 5,000, or fewer beyond 11 attributes.
    """
    whole, bank = bank, require_bank(bank).in_service()
    space = bank.layout.space
    by_length, needed = None, None
    if accuracy is not None:
        accuracy = real_number(accuracy, "accuracy", 0, 1, "(]")
        if design is None:
            design = Design(max_items=min(len(bank), LONGEST_TEST))
        if examinees is None:
            examinees = int(np.clip(2**24 // len(space), 200, 5000))
        with warnings.catch_warnings():
            # The findings report both in full.
            warnings.filterwarnings("ignore", "the bank cannot separate|the prior is 0")
            result = simulate(whole, design, examinees=examinees, seed=seed, threads=threads)
        by_length = result.accuracy_by_length()
        needed = min(by_length.index[by_length["pccr"] >= accuracy].tolist(), default=None)

    classes = inseparable_profiles(bank)
    priors = [bank.prior[space.positions(masks)] for masks in classes]
    gains, drops = _attribute_effects(bank)
    return BankCheck(
        inseparable=[tuple(map(space.label, masks.tolist())) for masks in classes],
        suggested_q=[space.label(bit) for bit in _separating_bits(classes, len(bank.attributes))],
        accuracy_ceiling=float(1 - sum(prior.sum() - prior.max() for prior in priors)),
        rare_profiles=[
            space.label(mask) for mask in space.masks[bank.prior * len(space) < RARE_BELOW]
        ],
        attributes=_attribute_table(bank, gains),
        items=_item_table(bank, drops),
        wanted_accuracy=accuracy,
        accuracy_by_length=by_length,
        needed_length=needed,
    )


def _separating_bits(classes: list[Masks], n_attributes: int) -> list[int]:
    """Choose attributes greedily until the profiles in each class differ in one of them.

    An item that needs one attribute alone splits the profiles on it under every model.
    """
    if not classes:
        return []
    masks = np.concatenate(classes)
    groups = np.repeat(np.arange(len(classes)), [len(members) for members in classes])
    bits, chosen = attribute_bits(n_attributes).tolist(), []
    while groups.max() + 1 < len(masks):
        sizes = np.bincount(groups)
        masters = (np.bincount(groups, masks & bit != 0) for bit in bits)
        chosen.append(bits[np.argmax([count @ (sizes - count) for count in masters])])
        groups = np.unique(2 * groups + (masks & chosen[-1] != 0), return_inverse=True)[1]
    return sorted(chosen, reverse=True)


def _attribute_effects(bank: ItemBank) -> tuple[Floats, Floats]:
    """Return the largest gain and drop that mastering each attribute brings on each item.

    On an item with options, the gain is the share of answers that move, to whichever option. A
    distractor is meant to draw those with some of the attributes away from the key, so a drop
    counts only if it is to the full masters' chance of the key.
    """
    layout = bank.layout

    @cache
    def reachable(mask: int) -> Masks:
        if not bank.hierarchy:
            return np.arange(2 ** mask.bit_count())
        return np.unique(reduced_profiles(layout.space.masks, mask))

    gains, drops = np.zeros((2, *bank.q.shape))
    for item, levels in enumerate(bank.levels):
        required = np.flatnonzero(bank.q[item])
        model = bank.models[item]
        if model in TWO_LEVEL_MODELS:
            # Only an attribute that can come last tips DINA, and one that can come first DINO.
            order = layout.space.precedes[np.ix_(required, required)]
            tipping = required[order.sum(axis=1 if model == "dina" else 0) == 1]
            gains[item, tipping] = levels[1] - levels[0]
            drops[item, tipping] = levels[0] - levels[1]
            continue
        cells = reachable(int(layout.masks[item]))
        has_options = bank.scale_at(item).has_options
        chances = bank.several[item].chances if has_options else _credit_chances(bank, item)
        for attribute, bit in zip(required, attribute_bits(len(required)), strict=True):
            without = cells[(cells & bit == 0) & np.isin(cells | bit, cells)]
            changes = chances[:, without | bit] - chances[:, without]
            if has_options:
                gains[item, attribute] = changes.clip(0).sum(axis=0).max()
                drops[item, attribute] = levels[without].max() - levels[-1]
            else:
                gains[item, attribute], drops[item, attribute] = changes.max(), -changes.min()
    return gains, drops


def _credit_chances(bank: ItemBank, item: int) -> Floats:
    """Return, by level, the chance of the key, or that of reaching each score above 0."""
    if item not in bank.several or bank.scale_at(item).has_options:
        return bank.levels[item][None]
    return bank.several[item].chances[:0:-1].cumsum(axis=0)


def _attribute_table(bank: ItemBank, gains: Floats) -> pd.DataFrame:
    layout = bank.layout
    mastered = to_matrix(layout.space.masks, len(bank.attributes))
    columns = {
        "items": bank.q.sum(axis=0),
        "alone": bank.q[layout.n_required == 1].sum(axis=0),
        "strong": (gains >= WEAK_BELOW - ROUNDING).sum(axis=0),
        "prevalence": [bank.prior @ column for column in mastered.T],
    }
    return pd.DataFrame(columns, pd.Index(bank.attributes, name="attribute"))


def _item_table(bank: ItemBank, drops: Floats) -> pd.DataFrame:
    guess, mastered = np.array([levels[[0, -1]] for levels in bank.levels]).T
    credits = (_credit_chances(bank, item) for item in range(len(bank)))
    discrimination = np.array([(chances[:, -1] - chances[:, 0]).max() for chances in credits])
    columns = {
        "model": bank.models,
        "guess": guess,
        "slip": 1 - mastered,
        "discrimination": discrimination,
        "weak": discrimination < WEAK_BELOW - ROUNDING,
        "monotone": drops.max(axis=1) <= ROUNDING,
        "answers": bank.n_answers,
    }
    return pd.DataFrame(columns, pd.Index(bank.items, name="item"))
