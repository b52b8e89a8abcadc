"""Classify examinees by the distance of their answers from each profile's ideal ones."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cdcat._bank.bank import ItemBank
from cdcat._bank.distributions import MAX_TABLE_CELLS
from cdcat._bank.ideal import (
    are_nearest,
    distance_blocks,
    ideal_answers,
    require_within_limit,
    squared_gaps,
    weights_of,
)
from cdcat._bank.models import Floats
from cdcat._bank.profiles import Hierarchy, to_matrix
from cdcat._util.options import one_of
from cdcat.calibration._likelihood import Answers
from cdcat.calibration._pilot import diagnoses_of, item_names, read_answers
from cdcat.errors import LimitError
from cdcat.nonparametric._banks import binary_q, flat_bank
from cdcat.nonparametric._gnpc import fitted_bank

METHODS = ("npc", "gnpc")


def classify(
    responses: Any,
    q: Any,
    method: str = "npc",
    gate: str = "and",
    *,
    hierarchy: Hierarchy | None = None,
) -> "Classification":
    """Give each examinee the profile whose ideal answers are nearest to theirs.

    Parameters
    ----------
    responses
        A path, frame or array of examinees by items; NaN means not given.
    q
        A path, frame or array of items by attributes.
    method
        "npc" takes the ideal answers from the gate, and serves even one examinee. "gnpc" starts
        there, and learns from the responses how those with some of an item's attributes do.
    gate
        "and" if an item needs all of its attributes, "or" if any one will do.
    hierarchy
        (before, after) pairs of attributes.

    Returns
    -------
    Classification

    Examples
    --------
    >>> classify([[1, 0, 0]], [[1, 0], [0, 1], [1, 1]]).diagnoses["profile"].tolist()
    ['10']
    """
    method, q = one_of(method, "method", METHODS), binary_q(q)
    responses, names = item_names(responses, q, hierarchy)
    bank = flat_bank(q, gate, hierarchy=hierarchy)
    if names is not None:
        bank = bank.replace(items=names)
    require_within_limit(bank.layout)
    answers, examinees = read_answers(responses, bank.layout)
    if method == "gnpc":
        bank = fitted_bank(bank, answers)
    return Classification(bank, answers, examinees)


class Classification:
    """What `classify` returns.

    Attributes
    ----------
    bank : ItemBank
        The items with their ideal answers, for an adaptive test.
    """

    def __init__(self, bank: ItemBank, answers: Answers, examinees: pd.Index) -> None:
        self.bank = bank
        self._answers, self._examinees = answers, examinees

    @cached_property
    def diagnoses(self) -> pd.DataFrame:
        """A calibration's columns, with `distance` and the number of profiles at it, `n_nearest`.

        The probabilities are shares of the weights 2^−distance. Of tied profiles, `profile` is the
        first in `bank.profiles`.
        """
        mastered = to_matrix(self.bank.layout.space.masks, len(self.bank.attributes))

        def summary(distances: Floats) -> tuple[Any, ...]:
            is_nearest, weights = are_nearest(distances), weights_of(distances)
            nearest = is_nearest.argmax(axis=1), weights.max(axis=1), weights @ mastered
            return *nearest, distances.min(axis=1), is_nearest.sum(axis=1)

        columns = map(np.concatenate, zip(*map(summary, self._blocks()), strict=True))
        places, probability, mastery, distance, n_nearest = columns
        table = diagnoses_of(self.bank, self._answers, places, probability, mastery.clip(0, 1))
        return pd.DataFrame(table | {"distance": distance, "n_nearest": n_nearest}, self._examinees)

    @cached_property
    def mastery(self) -> pd.DataFrame:
        """Examinees by attributes: the share of the weight on the profiles that master each."""
        names = list(self.bank.attributes)
        return self.diagnoses[[f"mastery_{name}" for name in names]].set_axis(names, axis=1)

    @cached_property
    def distances(self) -> pd.DataFrame:
        """Examinees by profiles."""
        n_examinees, n_profiles = len(self._examinees), len(self.bank.prior)
        if n_examinees * n_profiles > MAX_TABLE_CELLS:
            raise LimitError(
                f"{n_examinees:,} examinees by {n_profiles:,} profiles are past the limit of "
                f"{MAX_TABLE_CELLS:,} cells; diagnoses has each examinee's least distance"
            )
        table = np.concatenate(list(self._blocks()))
        return pd.DataFrame(table, self._examinees, list(self.bank.profiles), copy=False)

    @cached_property
    def ideal(self) -> pd.DataFrame:
        """Items by profiles: the ideal answers, from 0 to 1."""
        items = pd.Index(self.bank.items, name="item")
        return pd.DataFrame(ideal_answers(self.bank), items, list(self.bank.profiles), copy=True)

    def _blocks(self) -> Iterator[Floats]:
        gaps = squared_gaps(ideal_answers(self.bank))
        return distance_blocks(gaps, self._answers.starts, self._answers.rows)

    def __repr__(self) -> str:
        return f"<Classification: {len(self.bank):,} items, {len(self._examinees):,} examinees>"
