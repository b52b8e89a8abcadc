"""Which items a calibration has, of which kinds and models, and which of them it holds fixed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cdcat._bank.answers import (
    Binary,
    Item,
    Options,
    Steps,
    Table,
    cell_profiles,
    require_few_chances,
)
from cdcat._bank.bank import ItemBank
from cdcat._bank.codes import MAX_ANSWERS, RIGHT_OR_WRONG, Scale
from cdcat._bank.layout import Layout
from cdcat._bank.models import level_offsets, model_name
from cdcat._bank.profiles import Hierarchy
from cdcat._bank.steps import by_step
from cdcat._bank.structure import Rows, Structure, rows_of, structure_of, with_max_scores
from cdcat._util.labelled import as_series, axis_labels, per_label
from cdcat._util.options import shown, unique_labels, whole_number
from cdcat.calibration._breakdown import Breakdown, passing_chances
from cdcat.calibration._items import ItemModels
from cdcat.calibration._unasked import require_measured
from cdcat.errors import BankError, LimitError
from cdcat.files._request import Scales

MAX_PROFILES = 2**15
MAX_CELLS = 2**24  # steps times profiles
AUTO = "auto"

MaxScores = int | dict[str, int]


def checked_max_scores(given: Any) -> MaxScores:
    """Return one highest score for all items, or those of some by their IDs."""
    if given is None or isinstance(given, str) or not np.iterable(given):
        return whole_number(1 if given is None else given, "max_scores", 1, MAX_ANSWERS - 1)
    given = given if isinstance(given, Mapping) else as_series(given, "max_scores")
    if not hasattr(given, "items"):
        raise BankError(f"max_scores must be a number, or like {{'I1': 3}}, not {shown(given)}")
    items = unique_labels(list(given.keys()), "max_scores", BankError)
    return {
        item: whole_number(score, f"max_scores of item {item!r}", 1, MAX_ANSWERS - 1)
        for item, (_, score) in zip(items, given.items(), strict=True)
    }


def expected_scales(
    q: Any, hierarchy: Hierarchy | None, fixed: ItemBank | None, max_scores: MaxScores
) -> Scales:
    """Return the scales to read the responses by. A `q` without IDs has yet to get theirs."""
    if axis_labels(q, 0) is not None:
        layout, rows = all_items(listed_items(q, None, hierarchy, fixed, max_scores), fixed)
        return {item: own.scale for item, own in zip(layout.items, rows, strict=True)}
    highest: Mapping[Any, int] = {None: max_scores} if isinstance(max_scores, int) else max_scores
    scales = {item: Scale.of_scores(score, item) for item, score in highest.items()}
    if fixed is not None:
        scales |= {item: fixed.scale_at(position) for item, position in fixed.positions.items()}
    return scales


def listed_items(
    q: Any,
    names: list[str] | None,
    hierarchy: Hierarchy | None,
    fixed: ItemBank | None,
    max_scores: MaxScores,
) -> Structure:
    """Return the items of `q`. One with a single row has that q-vector for all of its steps."""
    if fixed is not None and hierarchy is None:
        hierarchy = fixed.hierarchy
    layout, listed = structure_of(q, names, None if fixed is None else fixed.attributes, hierarchy)
    rows = dict(zip(layout.items, listed, strict=True))
    if isinstance(max_scores, int):
        known = {} if fixed is None else fixed.positions
        plain = (item for item, own in rows.items() if len(own.masks) == 1 and item not in known)
        max_scores = dict.fromkeys(plain if max_scores > 1 else (), max_scores)
    return Structure(layout, tuple(with_max_scores(rows, max_scores, "max_scores").values()))


def all_items(listed: Structure, fixed: ItemBank | None) -> Structure:
    """Return the fixed items that `q` does not list, followed by all that it does."""
    if fixed is None:
        return listed
    q = dict(zip(fixed.items, fixed.q, strict=True))
    rows = {item: _held_rows(fixed.item_at(place)) for item, place in fixed.positions.items()}
    for item, row, own in zip(listed.layout.items, listed.layout.q, listed.rows, strict=True):
        if not np.array_equal(q.pop(item, row), row):
            raise BankError(f"item {item!r} needs other attributes in q than in the fixed bank")
        q[item] = row
        held = rows.setdefault(item, own)
        if len(own.masks) > 1 and not _agree(held, own):
            raise BankError(f"item {item!r} has other steps or options in q than in the fixed bank")
    layout = Layout(list(q.values()), q, listed.layout.attributes, listed.layout.space.hierarchy)
    return Structure(layout, tuple(rows[item] for item in q))


def _held_rows(item: Item) -> Rows:
    """A table has a single row, as it says nothing of its steps' or options' attributes."""
    return Rows(item.scale, (item.required,)) if isinstance(item, Table) else rows_of(item)


def _agree(held: Rows, listed: Rows) -> bool:
    """Compare two descriptions of an item, which may list its options in different orders."""
    first, second = held.scale, listed.scale
    if first.key != second.key or set(first.listed) != set(second.listed):
        return False
    if len(held.masks) > 1 and first.has_options:
        return tuple(held.masks[first.listed.index(one)] for one in second.listed) == listed.masks
    return len(held.masks) == 1 or held.masks == listed.masks


def item_models(
    listed: Structure, model: Any, monotone: bool, fixed: ItemBank | None
) -> tuple[ItemModels, set[int]]:
    """Return the models, and the steps that have G-DINA only until a test has chosen for them."""
    breakdown = Breakdown(*all_items(listed, fixed))
    layout = breakdown.layout
    _require_within_limits(breakdown)
    require_measured(layout)
    chosen = _listed_models(listed, model, fixed)
    models, held = list[str](), {}
    for item, path in zip(layout.items, breakdown.paths, strict=True):
        if fixed is None or item not in fixed.positions:
            models += chosen[item]
            continue
        for step in _held_steps(fixed.item_at(fixed.positions[item]), path):
            held[len(models)] = step.levels
            models.append(step.model)
    automatic = {step for step, name in enumerate(models) if name == AUTO}
    models = ["gdina" if name == AUTO else name for name in models]
    _require_storable(breakdown, models)
    return ItemModels(breakdown, models, monotone, held), automatic


def _held_steps(item: Item, path: Any) -> tuple[Binary, ...]:
    if isinstance(item, Binary):
        return (item,)
    if isinstance(item, Steps):
        return item.steps
    passing = passing_chances(path, item.chances)
    return tuple(Binary(item.required, "gdina", levels) for levels in passing)


def _listed_models(listed: Structure, model: Any, fixed: ItemBank | None) -> dict[str, list[str]]:
    """Return the model of each step, by item. One name for all leaves out multiple-choice items."""
    items, is_shared = listed.layout.items, isinstance(model, str)
    if is_shared and not _is_named(model, Options.model):
        model = _step_model(model, "model")
    entries = [model] * len(items) if is_shared else per_label(model, "model", items)
    models = {}
    for item, rows, entry in zip(items, listed.rows, entries, strict=True):
        if fixed is not None and fixed.positions.get(item) in fixed.several:
            continue
        if rows.scale.has_options:
            if not (is_shared or _is_named(entry, Options.model)):
                raise BankError(
                    f"item {item!r} has options, so its model must be 'mcdina', not {shown(entry)}"
                )
            models[item] = [Options.model] * (len(rows.scale) - 1)
        elif is_shared and not _is_named(entry, Options.model):
            models[item] = [entry] * len(rows.masks)
        else:
            names = by_step(item, rows, entry, "model") if np.iterable(entry) else [entry]
            models[item] = [_step_model(name, f"model of item {item!r}:") for name in names]
    return models


def _step_model(name: object, what: str) -> str:
    return AUTO if _is_named(name, AUTO) else model_name(name, what)


def _is_named(given: object, name: str) -> bool:
    return isinstance(given, str) and given.replace("-", "").strip().lower() == name


def _require_within_limits(breakdown: Breakdown) -> None:
    n_items, n_steps = len(breakdown.rows), len(breakdown.owners)
    n_profiles = len(breakdown.layout.space)
    if n_profiles > MAX_PROFILES:
        raise LimitError(
            f"calibration cannot estimate the proportions of {n_profiles:,} profiles: its limit is "
            f"{MAX_PROFILES:,}, which is 15 attributes, or more under a hierarchy"
        )
    if n_steps * n_profiles > MAX_CELLS:
        counted = "" if n_steps == n_items else f" with {n_steps:,} steps or distractors"
        raise LimitError(
            f"{n_items:,} items{counted} by {n_profiles:,} profiles are past calibration's limit "
            f"of {MAX_CELLS:,} cells; calibrate the items in parts, with fixed= to link them"
        )


def _require_storable(breakdown: Breakdown, models: list[str]) -> None:
    """Refuse now what the bank would refuse after the fit."""
    by_item = [models[first] for first in breakdown.offsets[:-1].tolist()]
    for item, scale in enumerate(breakdown.scales):
        if scale != RIGHT_OR_WRONG:
            cell_profiles(int(breakdown.layout.masks[item]))
            by_item[item] = "gdina"  # the bank keeps a level for each of its cells
    n_levels = int(level_offsets(breakdown.layout, by_item)[-1])
    require_few_chances(max(map(len, breakdown.scales)), n_levels)
