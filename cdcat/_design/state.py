"""What a part sees of a batch of running tests."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

import numpy as np
from numpy.typing import NDArray

from cdcat._design import returned
from cdcat._ext.common import TIE, Flags, Floats, Ints, Stream, TestArrays, uniform
from cdcat._util.labelled import read_only
from cdcat._util.options import whole_number
from cdcat.errors import DesignError

if TYPE_CHECKING:
    from cdcat._bank.bank import ItemBank
    from cdcat._design.design import Design, Parts
    from cdcat._design.tally import Tally

MAX_DRAWS = 2**28  # past this, one step's draws would repeat the next step's


class Tests(Protocol):
    """The running tests that a state describes. The engine provides them."""

    bank: ItemBank
    design: Design
    parts: Parts
    prior: Floats
    arrays: TestArrays
    previous_weights: Floats
    items: NDArray[np.int32]
    answers: NDArray[np.int8]
    step: int
    n_changes: int
    tally: Tally | None
    rates: Floats | None

    def mastery(self, rows: Ints) -> Floats: ...
    def usable_items(self, rows: Ints) -> Flags: ...
    def scores(self, index: Any, state: State, rows: Ints) -> Floats: ...


class State:
    """A batch of tests that have all been given the same number of items. Live, it is one test.

    Everything is read-only, has one row per test, and is computed when first asked for.
    `len(state)` is the number of tests.

    Attributes
    ----------
    bank : ItemBank
    design : Design
    step : int
        The number of items given so far, skipped ones included.
    prior : ndarray
        By profile, what the posterior began as.
    """

    bank: ItemBank
    design: Design
    step: int
    prior: Floats
    _tests: Tests
    _rows: Ints
    _stream: int
    _is_estimating: bool
    _open_items: Callable[[Ints], Flags] | None
    _n_changes: int

    def __init__(
        self,
        tests: Tests,
        rows: Ints,
        stream: int,
        open_items: Callable[[Ints], Flags] | None = None,
    ) -> None:
        vars(self).update(
            bank=tests.bank,
            design=tests.design,
            step=tests.step,
            prior=tests.prior,
            _tests=tests,
            _rows=rows,
            _stream=stream,
            _is_estimating=stream == Stream.ESTIMATE,
            _open_items=open_items,
            _n_changes=tests.n_changes,
        )

    @cached_property
    def posterior(self) -> Floats:
        """Tests by `bank.profiles`."""
        return _normalised(self._current.arrays.weights[self._rows])

    @cached_property
    def previous_posterior(self) -> Floats:
        """The posterior before the last answer; the prior if there has been none."""
        return _normalised(self._current.previous_weights[self._rows])

    @cached_property
    def mastery(self) -> Floats:
        """Tests by attributes: the probability of mastery."""
        return read_only(self._current.mastery(self._rows))

    @cached_property
    def estimate(self) -> Ints:
        """The design's own estimate, as a position in `bank.profiles`."""
        if self._is_estimating:
            raise DesignError(
                "an estimator cannot read state.estimate, which is its own result, nor use an "
                "index that does"
            )
        return returned.estimates(self._tests.parts.estimator, self._seen_by(Stream.ESTIMATE))

    @cached_property
    def progress(self) -> Floats:
        """x, from 0 to 1: the share of `max_items` given, or the stopping rule's if it is ahead."""
        shares = np.full(len(self), self.step / self.design.max_items)
        if (stop := self._tests.parts.stop) is not None:
            shares = np.maximum(shares, returned.progress(stop, self._seen_by(Stream.STOP)))
        shares[shares > 1 - TIE] = 1
        return read_only(shares)

    @cached_property
    def items(self) -> NDArray[np.int32]:
        """Tests by steps: the items given, as positions in `bank.items`."""
        return read_only(self._current.items[self._rows, : self.step])

    @cached_property
    def answers(self) -> NDArray[np.int8]:
        """Tests by steps: each answer's code, or -1 for a skip.

        That is 1 for right and 0 for wrong, a score, or a position in `bank.answers(item)`.
        """
        return read_only(self._current.answers[self._rows, : self.step])

    @cached_property
    def open(self) -> Flags:
        """Tests by items: true where an item may be given.

        For a stopping rule or an estimator, that leaves caps, constraints and the start aside.
        """
        usable_items = self._current.usable_items
        return read_only((self._open_items or usable_items)(self._rows))

    @cached_property
    def exposure_rates(self) -> Floats:
        """By item, the share of the examinees so far who have seen it."""
        rates = self._current.rates
        if rates is None or self._open_items is None:
            raise DesignError(
                "state.exposure_rates is only for an index or exposure method that sets "
                "needs_counts = True"
            )
        return rates

    @property
    def tally(self) -> Tally:
        """The counts themselves, for cdcat's own methods that keep more than rates."""
        tally = self._current.tally
        if tally is None:
            raise DesignError("this method needs counts: set needs_counts = True")
        return tally

    def scores(self, index: Any) -> Floats:
        """Return another index, as tests by items. It is a name, an `Index` or a function."""
        return self._current.scores(index, self._seen_by(Stream.INDEX), self._rows)

    def uniform(self, n: int) -> Floats:
        """Return tests by `n` draws from [0, 1).

        They depend only on the seed, the examinee, the step and the kind of part. So a second call
        repeats them: ask once for as many as you need.
        """
        counters = np.arange(whole_number(n, "n", 0, MAX_DRAWS, DesignError))
        keys = self._current.arrays.keys[self._rows, None]
        return uniform(keys, self._stream, self.step, counters)

    def __len__(self) -> int:
        return len(self._rows)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise DesignError(f"a State is read-only, so {name!r} cannot be set")

    def __repr__(self) -> str:
        return f"<State: {len(self):,} tests at step {self.step}>"

    @property
    def _current(self) -> Tests:
        if self._tests.n_changes != self._n_changes:
            raise DesignError(
                "these tests have moved on: read a State during the call that gets it"
            )
        return self._tests

    def _seen_by(self, stream: int) -> State:
        """Return this state for another kind of part, with what has been computed so far."""
        other = State.__new__(State)
        is_estimating = self._is_estimating or stream == Stream.ESTIMATE
        vars(other).update(vars(self), _stream=stream, _is_estimating=is_estimating)
        return other


def _normalised(weights: Floats) -> Floats:
    weights /= weights.sum(axis=1, keepdims=True)
    return read_only(weights)
