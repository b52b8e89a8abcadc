"""The item response models: from their parameters to success probabilities.

An item's *levels* are its distinct chances of success. DINA and DINO items have two: guess and
1 - slip. Any other item has one per reduced profile, in ascending order of mask. A bank keeps the
levels of all its items end to end in one array.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.layout import Layout
from cdcat._bank.profiles import Masks, parse_label, reduced_profiles, to_label, to_matrix
from cdcat._util.labelled import aligned, as_numbers, as_series, axis_labels, per_label
from cdcat._util.options import one_of, some
from cdcat.errors import BankError, LimitError

MODELS = ("dina", "dino", "acdm", "llm", "rrum", "gdina")
TWO_LEVEL_MODELS = ("dina", "dino")
MAX_LEVELS = 2**23
PROBABILITY_FLOOR = 1e-10  # no answer is impossible, so contradictory answers survive
SAME_PROBABILITY = 1e-6  # in a table, a smaller difference is rounding

Floats = NDArray[np.float64]
Positions = NDArray[np.intp]


def logit(probability: Floats) -> Floats:
    success = np.maximum(probability, PROBABILITY_FLOOR)
    return np.log(success) - np.log(np.maximum(1 - probability, PROBABILITY_FLOOR))


def inverse_logit(log_odds: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -log_odds))


# The scale on which each additive model adds its effects, and the way back.
LINKS: dict[str, tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]] = {
    "acdm": (np.asarray, np.asarray),
    "llm": (logit, inverse_logit),
    "rrum": (lambda probability: np.log(np.maximum(probability, PROBABILITY_FLOOR)), np.exp),
}


def model_name(name: object, what: str = "model", known: Sequence[str] = MODELS) -> str:
    """Return the model that a name stands for. "A-CDM" and "acdm" are the same."""
    plain = name.replace("-", "").strip() if isinstance(name, str) else name
    return one_of(plain, what, known, BankError)


def model_names(model: Any, items: Sequence[str]) -> tuple[str, ...]:
    """Return each item's model from one name or one per item."""
    if isinstance(model, str):
        return (model_name(model),) * len(items)
    return tuple(
        str(name)
        if isinstance(name, str) and name in MODELS
        else model_name(name, f"model of item {item!r}:")
        for name, item in zip(per_label(model, "model", items), items, strict=True)
    )


def level_offsets(layout: Layout, models: Sequence[str]) -> Positions:
    """Return where each item's levels start, and at the end their total number."""
    two_level = np.fromiter(map(TWO_LEVEL_MODELS.__contains__, models), bool, len(models))
    sizes = np.where(two_level, 2.0, np.ldexp(1.0, layout.n_required))
    if sizes.sum() > MAX_LEVELS:
        largest = int(sizes.argmax())
        raise LimitError(
            f"the items have {sizes.sum():,.0f} success probabilities and the limit is "
            f"{MAX_LEVELS:,}; item {layout.items[largest]!r} alone has {sizes[largest]:,.0f}"
        )
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.intp)


def level_of(model: str, required: Masks | int, profiles: Masks) -> Masks:
    """Return which level of an item applies to each profile. The masks broadcast."""
    if model == "dina":
        return ((profiles & required) == required).astype(np.int64)
    if model == "dino":
        return ((profiles & required) != 0).astype(np.int64)
    return reduced_profiles(profiles, required)


def by_size(layout: Layout, chosen: NDArray[np.bool_]) -> Iterator[tuple[int, Positions]]:
    """Yield each number of required attributes among the chosen items, with those items."""
    for n_required in np.unique(layout.n_required[chosen]).tolist():
        yield n_required, np.flatnonzero(chosen & (layout.n_required == n_required))


def additive_levels(layout: Layout, model: str, intercept: Floats, effects: Floats) -> Floats:
    """Return the levels of A-CDM, LLM or RRUM items. Effects that q leaves out are ignored."""
    offsets = level_offsets(layout, [model] * len(layout.items))
    levels = np.empty(offsets[-1])
    for n_required, items in by_size(layout, layout.n_required > 0):
        own = effects[items][layout.q[items] == 1].reshape(len(items), n_required)
        table = intercept[items, None]
        for effect in own.T[::-1, :, None]:
            # RRUM's intercept is the chance with everything mastered; its effects are penalties.
            table = np.hstack(
                [table * effect, table] if model == "rrum" else [table, table + effect]
            )
        levels[offsets[items, None] + np.arange(2**n_required)] = table
    if model == "llm":
        return inverse_logit(levels)
    clipped = levels.clip(0, 1)
    return np.where(abs(levels - clipped) < 1e-12, clipped, levels)  # 0.1 + 0.2 + 0.7 exceeds 1


def spanning_levels(layout: Layout, models: Sequence[str], low: Floats, high: Floats) -> Floats:
    """Return levels from `low` to `high`, with equal effects on each additive model's scale."""
    offsets = level_offsets(layout, models)
    levels = np.empty(offsets[-1])
    names = np.array(models)
    undetermined = (names == "gdina") & (layout.n_required > 1)
    if undetermined.any():
        item = undetermined.argmax()
        raise BankError(
            f"guess and slip do not determine G-DINA item {layout.items[item]!r}; "
            "give its probability for each profile"
        )
    for model, (link, inverse) in LINKS.items():
        for n_required, items in by_size(layout, names == model):
            cells = np.arange(2**n_required)
            share = to_matrix(cells, n_required).mean(axis=1)
            start, end = link(low[items, None]), link(high[items, None])
            levels[offsets[items, None] + cells] = inverse(start + share * (end - start))
    levels[offsets[:-1]], levels[offsets[1:] - 1] = low, high
    return levels


def listed_levels(layout: Layout, models: Sequence[str], probabilities: Any) -> Floats:
    """Return the levels from one entry per item: a list, or a mapping by reduced profile."""
    offsets = level_offsets(layout, models)
    levels = np.empty(offsets[-1])
    for item, entry in enumerate(per_label(probabilities, "probabilities", layout.items)):
        name = f"probabilities of item {layout.items[item]!r}"
        entry = as_series(entry, name)
        values, size = as_numbers(entry, name), offsets[item + 1] - offsets[item]
        labels = axis_labels(entry, 0)
        if labels is not None and values.ndim == 1 and models[item] not in TWO_LEVEL_MODELS:
            values = _by_reduced_profile(layout, item, dict(zip(labels, values, strict=True)), name)
        elif labels is not None or values.shape != (size,):
            raise BankError(f"{name}: expected a list of {size} numbers")
        levels[offsets[item] : offsets[item + 1]] = values
    return levels


def _by_reduced_profile(layout: Layout, item: int, given: Mapping[Any, float], name: str) -> Floats:
    n_required = int(layout.n_required[item])
    table, known = np.zeros(2**n_required), np.zeros(2**n_required, dtype=bool)
    cells = [parse_label(label, n_required, name) for label in given]
    table[cells], known[cells] = list(given.values()), True
    if not known.all():
        reachable = np.unique(reduced_profiles(layout.space.masks, layout.masks[item]))
        missing = [to_label(cell, n_required) for cell in reachable[~known[reachable]]]
        if missing:
            raise BankError(f"{name}: no value for {some(missing)}")
    return fill_unreachable(table, known)


def fill_unreachable(table: Floats, known: NDArray[np.bool_]) -> Floats:
    """Give each reduced profile that a hierarchy rules out the best level of those it contains.

    The table's last axis runs over the reduced profiles.
    """
    if known.all():
        return table
    best = np.ascontiguousarray(np.where(known, table, 0))
    for bit in range(len(known).bit_length() - 1):
        halves = best.reshape(-1, 2, 2**bit)
        np.maximum(halves[:, 0], halves[:, 1], out=halves[:, 1])
    return np.where(known, table, best)


def tabled_levels(layout: Layout, table: Any, columns: Sequence[Any]) -> Floats:
    """Return the levels of a DataFrame of items by these profile strings."""
    positions = layout.space.match(columns, "table")
    layout.space.require_all(positions, "table")
    values = aligned(table, "table", layout.items, columns)
    values = values[:, np.argsort(positions)[-len(layout.space) :]]
    owners = np.repeat(np.arange(len(values)), values.shape[1])
    require_probabilities(values.ravel(), "success probability", layout.items, owners)
    return reduced_levels(layout, values)


def reduced_levels(layout: Layout, table: Floats) -> Floats:
    """Return the levels of a table of items by permitted profiles, which must agree with q."""
    offsets = level_offsets(layout, ["gdina"] * len(layout.items))
    levels, space = np.empty(offsets[-1]), layout.space
    order = np.argsort(layout.masks, kind="stable")
    alike = np.split(order, np.flatnonzero(np.diff(layout.masks[order])) + 1)
    for items in sorted(alike, key=min):
        cells = reduced_profiles(space.masks, layout.masks[items[0]])
        own = np.zeros((len(items), 2 ** layout.n_required[items[0]]))
        reachable, firsts = np.unique(cells, return_index=True)
        own[:, reachable] = table[items[:, None], firsts]
        differs = abs(own[:, cells] - table[items]) > SAME_PROBABILITY
        if differs.any():
            row, profile = np.argwhere(differs)[0]
            first = space.masks[np.argmax(cells == cells[profile])]
            raise BankError(
                f"item {layout.items[items[row]]!r} has different probabilities for profiles "
                f"{space.label(first)} and {space.label(space.masks[profile])}, "
                "which its row of q does not tell apart"
            )
        known = np.bincount(cells, minlength=own.shape[1]) > 0
        levels[offsets[items, None] + np.arange(len(known))] = fill_unreachable(own, known)
    return levels


def require_probabilities(
    values: Floats, name: str, items: Sequence[str], owners: Positions | None = None
) -> None:
    invalid = ~((values >= 0) & (values <= 1))
    if invalid.any():
        position = int(invalid.argmax())
        item = items[position if owners is None else owners[position]]
        raise BankError(f"item {item!r} has {name} {values[position]:.10g}, which is not in [0, 1]")
