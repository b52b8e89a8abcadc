"""The items under calibration: their cells, their parameters, and the way back to a bank."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, cached_property

import numpy as np

from cdcat._bank.answers import Binary, Item, Options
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
from cdcat._bank.steps import joined_steps
from cdcat.calibration._breakdown import Breakdown, points_of
from cdcat.calibration._mstep import Additive, Keyed, Saturated, additive_design
from cdcat.calibration._options import Groups
from cdcat.errors import LimitError

MAX_GDINA_CELLS = 2**7


class ItemModels:
    """A model for each step of `breakdown`. Its cells are the levels that permitted profiles reach.

    The cells of all steps lie end to end, and `layout` is that of the steps. `held` gives the
    levels of steps that are not estimated, by their position. `groups` has, by item, the cells of
    each multiple-choice item that is estimated.
    """

    def __init__(
        self,
        breakdown: Breakdown,
        models: Sequence[str],
        monotone: bool,
        held: Mapping[int, Floats],
    ) -> None:
        self.breakdown, self.layout = breakdown, breakdown.steps
        self.models, self.monotone, self.held = tuple(models), monotone, held
        self.groups = {
            item: Groups(breakdown, item)
            for item, first in enumerate(breakdown.offsets[:-1].tolist())
            if models[first] == Options.model
        }

        @cache
        def partition(model: str, mask: int) -> tuple[Masks, Positions]:
            return np.unique(level_of(model, mask, self.layout.space.masks), return_inverse=True)

        owned = map(self.groups.get, breakdown.owners.tolist())
        parts = [
            partition(model, mask) if groups is None else (groups.reached, groups.cells)
            for model, mask, groups in zip(models, self.layout.masks.tolist(), owned, strict=True)
        ]
        self.reached = [levels for levels, _ in parts]
        self.sizes = np.array([len(levels) for levels in self.reached])
        self.offsets = np.concatenate([[0], np.cumsum(self.sizes)])
        self.n_cells = int(self.offsets[-1])
        self.cells = np.array([cells for _, cells in parts]) + self.offsets[:-1, None]

        alike = defaultdict(list)
        for step in range(len(models)):
            if step not in held:
                alike[self._kind(step)].append(step)
        self.shapes: dict[int, Saturated | Additive] = {}
        self.freedom = np.zeros(self.n_cells)  # each cell's share of its step's parameters
        self._batches = []
        for members in alike.values():
            shape = self._shape(members[0])
            places = self.offsets[members, None] + np.arange(len(shape.design))
            self.shapes.update(dict.fromkeys(members, shape))
            self.freedom[places] = shape.design.shape[1] / len(shape.design)
            self._batches.append((shape, places))
        self.n_parameters = round(self.freedom.sum())
        self._held_success = np.zeros(self.n_cells)
        for step, chances in held.items():
            own = chances[self.reached[step]]
            self._held_success[self.span(step)] = own.clip(PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR)

    def _kind(self, step: int) -> tuple[object, ...]:
        """Return what steps must share to go through the M-step together."""
        model, levels = self.models[step], self.reached[step]
        if model == Options.model:
            return model, len(levels), self._best_group(step)
        return model if model in LINKS and len(levels) > 2 else "gdina", levels.tobytes()

    def _shape(self, step: int) -> Saturated | Additive:
        model = self.models[step]
        if model == Options.model:
            return Keyed(self.sizes[step], self._best_group(step))
        if model in LINKS and self.sizes[step] > 2:
            return Additive(model, self.reached[step], self.monotone)
        if self.sizes[step] > MAX_GDINA_CELLS:
            raise LimitError(
                f"item {self.layout.items[step]!r} has {self.sizes[step]:,} probabilities under "
                f"G-DINA, and calibration's limit is {MAX_GDINA_CELLS}; give it a simpler model"
            )
        return Saturated(self.reached[step], self.monotone)

    def _best_group(self, step: int) -> int | None:
        """Under monotonicity, no group chooses the key more often than the key's own group.

        More cannot be asked: a distractor is meant to draw those who know a little off the key.
        """
        item = int(self.breakdown.owners[step])
        is_key = step == self.breakdown.offsets[item]
        return self.groups[item].key if self.monotone and is_key else None

    def span(self, step: int) -> slice:
        return slice(self.offsets[step], self.offsets[step + 1])

    def item_span(self, item: int) -> slice:
        """Return where the cells of all an item's steps are."""
        return slice(*self.offsets[self.breakdown.offsets[item : item + 2]])

    def span_in_item(self, step: int) -> slice:
        first = self.item_span(self.breakdown.owners[step]).start
        return slice(self.offsets[step] - first, self.offsets[step + 1] - first)

    def estimated(self) -> list[int]:
        """Return the items that are not held."""
        return np.unique(self.breakdown.owners[list(self.shapes)]).tolist()

    def reducible(self) -> list[int]:
        """Return the estimated G-DINA steps for which a simpler model would be a different one."""
        return [
            step
            for step in sorted(self.shapes)
            if self.models[step] == "gdina" and self.sizes[step] > 2
        ]

    def with_models(self, changes: Mapping[int, str], monotone: bool) -> "ItemModels":
        models = [changes.get(step, model) for step, model in enumerate(self.models)]
        return ItemModels(self.breakdown, models, monotone, self.held)

    def rising(self, low: Floats, high: Floats) -> Floats:
        """Return chances that rise evenly from each step's `low` to its `high`, or as coded."""
        mastered = np.bitwise_count(np.concatenate(self.reached))
        owners = np.repeat(np.arange(len(self.sizes)), self.sizes)
        share = mastered / mastered[self.offsets[1:] - 1][owners]
        success = low[owners] + share * (high - low)[owners]
        for item, groups in self.groups.items():
            success[self.item_span(item)] = groups.start.ravel()
        return success

    def rivals(self) -> Floats:
        """Return, by cell, how many options failing the step leaves open; 1 for other items."""
        by_step = np.ones(len(self.sizes))
        for item in self.groups:
            steps = self.breakdown.steps_of(item)
            by_step[steps] = np.arange(len(steps), 0, -1)
        return by_step.repeat(self.sizes)

    def holding(self, success: Floats) -> Floats:
        """Return these probabilities, but with the held items at their own."""
        return np.where(self.freedom > 0, success, self._held_success)

    @cached_property
    def sources(self) -> Positions:
        """Where each outcome, by profile, is in [failure, success]. Rows are 2 * step + outcome."""
        return np.hstack([self.cells, self.cells + self.n_cells]).reshape(-1, self.cells.shape[1])

    def log_chances(self, success: Floats) -> Floats:
        """Return the logs of the answers' chances, with a row per item and code, by profile."""
        logs = np.concatenate([np.log1p(-success), np.log(success)])
        return self.breakdown.by_answer(logs.take(self.sources))

    def reverses(self, success: Floats) -> bool:
        """Tell whether the masters of some attribute score less than the others, on the whole."""
        credit = [
            self.groups[item].credit if item in self.groups else points_of(scale)
            for item, scale in enumerate(self.breakdown.scales)
        ]
        scores = np.concatenate(credit) @ np.exp(self.log_chances(success)) / len(credit)
        space = self.layout.space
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
        for shape, places in self._batches:
            best[places] = shape.maximise(success[places], wrong[places], right[places], in_model)
        return best

    def item(self, item: int, success: Floats) -> Item:
        """Return an estimated item as a bank holds it."""
        if item in self.groups:
            return self.groups[item].item(self.passing(item, success))
        steps = (
            Binary(int(self.layout.masks[step]), self.models[step], self.levels(step, success))
            for step in self.breakdown.steps_of(item)
        )
        return joined_steps([self.breakdown.rows[item]], steps)[0]

    def passing(self, item: int, success: Floats) -> Floats:
        """Return the chances of a multiple-choice item, as steps by groups."""
        own = success[self.item_span(item)].reshape(-1, len(self.groups[item].reached)).copy()
        best = self._best_group(self.breakdown.offsets[item])
        if best is not None:  # the solver leaves equal groups a rounding error apart
            own[0, best] = own[0].max()
        return own

    def levels(self, step: int, success: Floats) -> Floats:
        """Return a step's levels as a bank holds them, with those that no profile reaches."""
        model, reached, own = self.models[step], self.reached[step], success[self.span(step)]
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
