"""The items under calibration: their cells, their parameters, and the way back to a bank."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from cdcat._bank.layout import Layout
from cdcat._bank.models import (
    LINKS,
    PROBABILITY_FLOOR,
    TWO_LEVEL_MODELS,
    Floats,
    Positions,
    fill_unreachable,
    level_of,
)
from cdcat._bank.profiles import Masks, to_matrix
from cdcat.calibration._mstep import Additive, Saturated, additive_design
from cdcat.errors import LimitError

MAX_GDINA_CELLS = 2**7


class ItemModels:
    """A model for each item. Its cells are those of its levels that a permitted profile reaches.

    The cells of all items lie end to end. `held` gives the levels of items that are not estimated,
    by their position.
    """

    def __init__(
        self, layout: Layout, models: Sequence[str], monotone: bool, held: Mapping[int, Floats]
    ) -> None:
        self.layout, self.models, self.monotone, self.held = layout, tuple(models), monotone, held

        @cache
        def partition(model: str, mask: int) -> tuple[Masks, Positions]:
            return np.unique(level_of(model, mask, layout.space.masks), return_inverse=True)

        parts = list(map(partition, models, layout.masks.tolist()))
        self.reached = [levels for levels, _ in parts]
        self.sizes = np.array([len(levels) for levels in self.reached])
        self.offsets = np.concatenate([[0], np.cumsum(self.sizes)])
        self.n_cells = int(self.offsets[-1])
        self.cells = np.array([cells for _, cells in parts]) + self.offsets[:-1, None]

        alike = defaultdict(list)
        for item, (model, levels) in enumerate(zip(models, self.reached, strict=True)):
            if item not in held:
                is_additive = model in LINKS and len(levels) > 2
                alike[model if is_additive else "gdina", levels.tobytes()].append(item)
        self.shapes: dict[int, Saturated | Additive] = {}
        self.freedom = np.zeros(self.n_cells)  # each cell's share of its item's parameters
        self._groups = []
        for (model, _), members in alike.items():
            shape = self._shape(model, members[0])
            places = self.offsets[members, None] + np.arange(len(shape.design))
            self.shapes.update(dict.fromkeys(members, shape))
            self.freedom[places] = shape.design.shape[1] / len(shape.design)
            self._groups.append((shape, places))
        self.n_parameters = round(self.freedom.sum())
        self._held_success = np.zeros(self.n_cells)
        for item, chances in held.items():
            own = chances[self.reached[item]]
            self._held_success[self.span(item)] = own.clip(PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR)

    def _shape(self, model: str, item: int) -> Saturated | Additive:
        if model in LINKS:
            return Additive(model, self.reached[item], self.monotone)
        if self.sizes[item] > MAX_GDINA_CELLS:
            raise LimitError(
                f"item {self.layout.items[item]!r} has {self.sizes[item]:,} probabilities under "
                f"G-DINA, and calibration's limit is {MAX_GDINA_CELLS}; give it a simpler model"
            )
        return Saturated(self.reached[item], self.monotone)

    def span(self, item: int) -> slice:
        return slice(self.offsets[item], self.offsets[item + 1])

    def reducible(self) -> list[int]:
        """Return the estimated G-DINA items for which a simpler model would be a different one."""
        return [
            item
            for item in sorted(self.shapes)
            if self.models[item] == "gdina" and self.sizes[item] > 2
        ]

    def with_models(self, changes: Mapping[int, str], monotone: bool) -> "ItemModels":
        models = [changes.get(item, model) for item, model in enumerate(self.models)]
        return ItemModels(self.layout, models, monotone, self.held)

    def rising(self, low: Floats, high: Floats) -> Floats:
        """Return probabilities that rise evenly from each item's `low` to its `high`."""
        mastered = np.bitwise_count(np.concatenate(self.reached))
        owners = np.repeat(np.arange(len(self.sizes)), self.sizes)
        share = mastered / mastered[self.offsets[1:] - 1][owners]
        return low[owners] + share * (high - low)[owners]

    def holding(self, success: Floats) -> Floats:
        """Return these probabilities, but with the held items at their own."""
        return np.where(self.freedom > 0, success, self._held_success)

    def reverses(self, success: Floats) -> bool:
        """Tell whether the masters of some attribute score less than the others, on the whole."""
        space, scores = self.layout.space, success[self.cells].mean(axis=0)
        mastered = to_matrix(space.masks, len(space.attributes))
        return bool(((scores - scores.mean()) @ mastered < -1e-9).any())

    def converted(self, other: "ItemModels", success: Floats, proportions: Floats) -> Floats:
        """Return the mean in each cell of these items' probabilities under other models."""
        weights = np.broadcast_to(proportions, self.cells.shape)
        cells = self.cells.ravel()
        right = np.bincount(cells, (success[other.cells] * weights).ravel())
        return right / np.bincount(cells, weights.ravel())

    def maximise(self, success: Floats, wrong: Floats, right: Floats, in_model: bool) -> Floats:
        """Run the M-step. `in_model` says that `success` keeps to the models and constraints."""
        best = success.copy()
        for shape, places in self._groups:
            best[places] = shape.maximise(success[places], wrong[places], right[places], in_model)
        return best

    def levels(self, item: int, success: Floats) -> Floats:
        """Return an item's levels as a bank holds them, with those that no profile reaches."""
        if item in self.held:
            return self.held[item]
        model, reached, own = self.models[item], self.reached[item], success[self.span(item)]
        if self.monotone:  # the solver leaves equal neighbours a rounding error apart
            own = _exactly_monotone(own, reached)
        if model in TWO_LEVEL_MODELS or len(reached) == reached[-1] + 1:
            return own
        every = np.arange(reached[-1] + 1)
        levels = np.zeros(len(every))
        if model in LINKS:
            link, inverse = LINKS[model]
            effects = np.linalg.lstsq(additive_design(reached), link(own))[0]
            levels = inverse(additive_design(every) @ effects).clip(0, 1)
        levels[reached] = own
        return levels if model in LINKS else fill_unreachable(levels, np.isin(every, reached))


def _exactly_monotone(success: Floats, reached: Masks) -> Floats:
    raised = success.copy()
    for bit in 1 << np.arange(int(reached[-1]).bit_length()):
        below = np.searchsorted(reached, reached & ~bit)
        exists = reached[below] == reached & ~bit
        raised[exists] = np.maximum(raised[exists], raised[below[exists]])
    return raised
