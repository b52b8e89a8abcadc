"""Partial-credit items, as the binary items that their steps are."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from cdcat._bank.answers import Binary, Item, Steps, Table
from cdcat._bank.distributions import ROUNDED_SUM, chances_by_profile
from cdcat._bank.layout import Layout
from cdcat._bank.models import (
    fill_unreachable,
    level_offsets,
    listed_levels,
    model_names,
    require_probabilities,
)
from cdcat._bank.profiles import reduced_profiles, to_matrix
from cdcat._bank.structure import Rows
from cdcat._util.labelled import per_label
from cdcat._util.options import as_list
from cdcat.errors import BankError


def step_name(item: object, step: object, n_steps: int) -> str:
    return str(item) if n_steps == 1 else f"{item}, step {step}"


def step_layout(layout: Layout, rows: Sequence[Rows]) -> Layout:
    """Return a layout with a row for each step. A binary item is one step, under its own ID."""
    names = [
        step_name(item, step, len(own.masks))
        for item, own in zip(layout.items, rows, strict=True)
        for step in range(1, len(own.masks) + 1)
    ]
    masks = np.array([mask for own in rows for mask in own.masks])
    q = to_matrix(masks, len(layout.attributes))
    return Layout(q, names, layout.attributes, layout.space.hierarchy)


def joined_steps(rows: Sequence[Rows], steps: Iterable[Binary]) -> list[Item]:
    """Return the items that these steps make up, in the order of `step_layout`."""
    remaining = iter(steps)
    by_item = [tuple(islice(remaining, len(own.masks))) for own in rows]
    pairs = zip(rows, by_item, strict=True)
    return [found[0] if len(found) == 1 else Steps(own.scale, found) for own, found in pairs]


def as_steps(layout: Layout, position: int, rows: Rows, item: Item) -> Item:
    """Return a table of scores as the steps that `rows` lists, and any other item as it is."""
    if not isinstance(item, Table) or len(rows.masks) == 1:
        return item
    profiles = layout.space.masks
    chances = chances_by_profile(item, profiles)
    reaching = chances[::-1].cumsum(axis=0)[::-1]
    steps = []
    for mask, tried, passed in zip(rows.masks, reaching, reaching[1:], strict=False):
        # Pooling the profiles that a step cannot tell apart evens out a table's rounding.
        cells, n_cells = reduced_profiles(profiles, mask), 2 ** mask.bit_count()
        tries, passes = (np.bincount(cells, mass, n_cells) for mass in (tried, passed))
        levels = fill_unreachable(passes / np.where(tries > 0, tries, 1), tries > 0)
        steps.append(Binary(mask, "gdina", levels))
    stepped = Steps(rows.scale, tuple(steps))
    if abs(chances_by_profile(stepped, profiles) - chances).max() > ROUNDED_SUM * len(chances):
        raise BankError(
            f"the chances of item {layout.items[position]!r} do not follow from its steps in q"
        )
    return stepped


def items_from_steps(layout: Layout, rows: Sequence[Rows], levels: Any, model: Any) -> list[Item]:
    for item, own in zip(layout.items, rows, strict=True):
        if own.scale.has_options:
            raise BankError(f"item {item!r} has options: give its table to from_distributions")
    steps = step_layout(layout, rows)
    if not isinstance(model, str):
        model = _by_step(layout, rows, model, "model")
    models = model_names(model, steps.items)
    flat = listed_levels(steps, models, _by_step(layout, rows, levels, "levels"))
    offsets = level_offsets(steps, models)
    owners = np.arange(len(models)).repeat(np.diff(offsets))
    require_probabilities(flat, "success probability", steps.items, owners)
    return joined_steps(
        rows, map(Binary, steps.masks.tolist(), models, np.split(flat, offsets[1:-1]))
    )


def by_step(item: str, rows: Rows, entry: Any, name: str) -> list[Any]:
    """Return one value per step of an item, from a list of them. A name serves all its steps."""
    what, n_steps = f"{name} of item {item!r}", len(rows.masks)
    if isinstance(entry, str):
        return [entry] * n_steps
    values = as_list(entry, what, "steps", BankError)
    if len(values) != n_steps:
        raise BankError(f"{what} must list its {n_steps} step(s), but has {len(values)} entries")
    return values


def _by_step(layout: Layout, rows: Sequence[Rows], given: Any, name: str) -> list[Any]:
    """Return one value per step of all the items, from an entry for each item."""
    entries = zip(layout.items, rows, per_label(given, name, layout.items), strict=True)
    return [value for item, own, entry in entries for value in by_step(item, own, entry, name)]
