"""The parts of a design. To add a method, subclass one and write its single method.

That method sees a batch of running tests, as a `State`, and must be a pure function of it: one
test's result may not depend on the others in the batch, and all chance comes from `state.uniform`.
Caps, constraints, start rules and ties remain the engine's business.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cdcat._design.state import State
from cdcat._ext.common import Floats, Stream

if TYPE_CHECKING:
    from cdcat._bank.bank import ItemBank

__all__ = ["Estimator", "Exposure", "Index", "State", "Stop"]


class Part(ABC):
    """What all parts share. A class of cdcat's own that sets `name` is known by it everywhere."""

    name: ClassVar[str]
    kind: ClassVar[str]  # what messages call such a part
    built_in: ClassVar[dict[str, Any]]  # this kind's classes, by name
    stream: ClassVar[int]  # each kind has its own draws

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("cdcat.") and "name" in vars(cls):
            cls.built_in[cls.name] = cls

    def check_bank(self, bank: ItemBank) -> None:  # noqa: B027
        """Raise a `DesignError` if this part cannot serve the bank. It runs before any test."""

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        """Return the fields of the kernels' `Rule` that make them do as this part does.

        They hold only for the class that states them, since a subclass may have another formula.
        """
        return {}

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Index(Part):
    """Says how much each item would tell about each examinee.

    Examples
    --------
    >>> class Spread(Index):
    ...     def scores(self, state):
    ...         mean = state.posterior @ state.bank.success.T
    ...         return state.posterior @ (state.bank.success**2).T - mean**2
    """

    kind = "index"
    built_in: ClassVar[dict[str, Any]] = {}
    stream = Stream.INDEX
    uses_estimate = False  # a hint to batch the tests by their estimate, not their leader

    @property
    def needs_counts(self) -> bool:
        """Set this to True in a subclass that reads `state.exposure_rates`."""
        return False

    @abstractmethod
    def scores(self, state: State) -> ArrayLike:
        """Return finite scores, as tests by items. The highest open item wins."""

    def measures(
        self, bank: ItemBank, items: NDArray[np.integer], answers: NDArray[np.integer]
    ) -> dict[str, Floats]:
        """Return further numbers to report with each diagnosis, by name, with one value per test.

        `items` and `answers` are tests by steps, as in `State`, with -1 past a test's end. In a
        live test they are all that the diagnosis rests on: earlier answers too, but no skips.
        """
        return {}


class Exposure(Part):
    """Changes the index's scores, so that the best items are not shown to everyone.

    Attributes
    ----------
    needs_counts : bool
        Set this to True in a subclass that reads `state.exposure_rates`.
    random_start : bool
        Whether the first item is drawn evenly, where the design names no start.

    Examples
    --------
    >>> class Rested(Exposure):
    ...     needs_counts = True
    ...     def rescore(self, state, scores):
    ...         return scores * (1 - state.exposure_rates)
    """

    kind = "exposure method"
    built_in: ClassVar[dict[str, Any]] = {}
    stream = Stream.NOISE
    needs_counts: ClassVar[bool] = False
    random_start: ClassVar[bool] = False

    @abstractmethod
    def rescore(self, state: State, scores: Floats) -> ArrayLike:
        """Return new scores, as tests by items. -inf closes an item, and ties are drawn evenly."""


class Stop(Part):
    """Says when a test may end. It is first asked at the design's `min_items`.

    Examples
    --------
    >>> class Settled(Stop):
    ...     def done(self, state):
    ...         return abs(state.posterior - state.previous_posterior).max(axis=1) < 0.01
    """

    kind = "stopping rule"
    built_in: ClassVar[dict[str, Any]] = {}
    stream = Stream.STOP

    @abstractmethod
    def done(self, state: State) -> ArrayLike:
        """Return True or False for each test."""

    def progress(self, state: State) -> ArrayLike:
        """Return how near each test is to this rule's end, from 0 to 1.

        `state.progress` is the larger of this and the share of `max_items` given.
        """
        return np.zeros(len(state))


class Estimator(Part):
    """Names the profile to report, which the KL indices also measure from.

    Examples
    --------
    >>> class Likeliest(Estimator):
    ...     def estimate(self, state):
    ...         return state.posterior.argmax(axis=1)
    """

    kind = "estimator"
    built_in: ClassVar[dict[str, Any]] = {}
    stream = Stream.ESTIMATE

    @abstractmethod
    def estimate(self, state: State) -> ArrayLike:
        """Return one position in `bank.profiles` for each test."""

    def probabilities(self, state: State) -> ArrayLike:
        """Return what a diagnosis's probabilities come from, as tests by profiles."""
        return state.posterior
