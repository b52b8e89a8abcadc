"""One object per kind of item. Each says which answers it takes, and how likely each one is.

A *cell* is a combination of the attributes that the item requires, numbered as a reduced profile.
Masks span all the attributes of the bank.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from cdcat._bank.codes import Scale
from cdcat._bank.models import MAX_LEVELS, Floats, level_of
from cdcat._bank.profiles import Masks, expanded_profiles
from cdcat.errors import LimitError

MAX_REQUIRED = 16


class Binary(NamedTuple):
    """An item, or a step of one, that is right or wrong."""

    required: int
    model: str
    levels: Floats  # as `ItemBank.levels` has them


class Several:
    """An item with a scale of its own.

    Attributes
    ----------
    chances : ndarray
        Codes by cells. Each column sums to 1.
    """

    model: str
    scale: Scale
    required: int
    chances: Floats

    @property
    def levels(self) -> Floats:
        """The chance of full credit, by cell."""
        full_credit: Floats = self.chances[-1]
        return full_credit

    def evidence(self) -> tuple[Masks, Masks]:
        """Return, by code, the attributes that the answer bears on, and those that it got right."""
        asked = np.full(len(self.scale), self.required)
        return asked, np.where(np.arange(len(asked)) == len(asked) - 1, asked, 0)

    def described(self) -> list[Any]:
        """Return everything that defines the item, as JSON holds it."""
        return [self.scale.listed, self.scale.key, self.chances.tolist()]


@dataclass(frozen=True, eq=False)
class Table(Several):
    """Any distribution of the answers for each cell."""

    model = "table"
    scale: Scale
    required: int
    chances: Floats


@dataclass(frozen=True, eq=False)
class Options(Several):
    """MC-DINA: the key and some distractors have q-vectors, and each *group* its own distribution.

    `coding` has a mask for each option as listed, 0 if it is not coded. `by_group` is codes by
    `option_groups`.
    """

    model = "mcdina"
    scale: Scale
    coding: tuple[int, ...]
    by_group: Floats

    @cached_property
    def required(self) -> int:  # type: ignore[override]
        return reduce(or_, self.coding)

    @cached_property
    def chances(self) -> Floats:  # type: ignore[override]
        groups = option_groups(self.scale, self.coding)
        return self.by_group[:, group_of(groups, cell_profiles(self.required))]

    def described(self) -> list[Any]:
        return [self.scale.listed, self.scale.key, self.coding, self.by_group.tolist()]


@dataclass(frozen=True, eq=False)
class Steps(Several):
    """Sequential G-DINA: step s is passed with chance S_s, and P(x) = (1 − S_{x+1}) Π_{s≤x} S_s."""

    model = "sequential"
    scale: Scale
    steps: tuple[Binary, ...]

    @cached_property
    def required(self) -> int:  # type: ignore[override]
        return reduce(or_, (step.required for step in self.steps))

    @cached_property
    def chances(self) -> Floats:  # type: ignore[override]
        profiles = cell_profiles(self.required)
        passing = [
            step.levels[level_of(step.model, step.required, profiles)] for step in self.steps
        ]
        reaching = np.cumprod([np.ones(len(profiles)), *passing], axis=0)
        reaching[:-1] *= 1 - np.array(passing)
        return reaching

    def evidence(self) -> tuple[Masks, Masks]:
        """A score bears on the steps that were tried, and is right about all but the one failed."""
        failed = np.array([*(step.required for step in self.steps), 0])
        asked = np.bitwise_or.accumulate(failed)
        return asked, asked & ~failed

    def described(self) -> list[Any]:
        return [[step.required, step.model, step.levels.tolist()] for step in self.steps]


Item = Binary | Several


def require_few_chances(most_answers: int, n_levels: int) -> None:
    """The kernels keep a chance for each of a bank's levels and each code that any item has."""
    if most_answers * n_levels > 2 * MAX_LEVELS:
        raise LimitError(
            f"the bank has {n_levels:,} success probabilities and an item with {most_answers} "
            f"answers; the limit on their product is {2 * MAX_LEVELS:,}"
        )


def cell_profiles(required: int) -> Masks:
    """Return, for each cell of an item, the profile that has nothing else."""
    if required.bit_count() > MAX_REQUIRED:
        raise LimitError(
            f"an item with steps or options needs {required.bit_count()} attributes in all; "
            f"the limit is {MAX_REQUIRED}"
        )
    return expanded_profiles(np.arange(2 ** required.bit_count()), required)


def option_groups(scale: Scale, coding: tuple[int, ...]) -> list[int]:
    """Return the distinct masks of the coded options in their order of precedence, and last 0.

    More attributes go first. Among equally many the key does, and then the option listed earlier.
    """
    is_distractor = [label != scale.key for label in scale.listed]
    ranked = sorted(
        zip(coding, is_distractor, strict=True), key=lambda o: (-o[0].bit_count(), o[1])
    )
    return list(dict.fromkeys([*(mask for mask, _ in ranked), 0]))


def group_of(groups: list[int], profiles: Masks) -> Masks:
    """Return the position of each profile's group: the first whose attributes it has."""
    masks = np.array(groups)
    first: Masks = (profiles[:, None] & masks == masks).argmax(axis=1)
    return first
