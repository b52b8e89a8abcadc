"""Call a part and check what it returns, so that an error names the part."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sized
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cdcat._ext.common import Flags, Floats, Ints
from cdcat._util.labelled import as_numbers, as_pandas, axis_labels, match_labels, read_only
from cdcat._util.options import shown
from cdcat.errors import DesignError

if TYPE_CHECKING:
    from cdcat._bank.bank import ItemBank
    from cdcat.parts import Estimator, Exposure, Index, Part, State, Stop

MAX_SCORE = 1e100
# The columns of a table of diagnoses, which a measure may not replace.
_TAKEN_NAMES = re.compile(
    "examinee|profile|probability|truth|correct|length|stop_reason|n_answered|n_skipped|items"
    "|(mastery|status|answered|right)_.*"
)


def scores(index: Index, state: State) -> Floats:
    table = _table(index, index.scores(state), state)
    if not np.vdot(table, table) <= MAX_SCORE**2:  # one quick pass finds a NaN or a huge score
        # An index may mark the closed items with -inf, but methods need a number for each item.
        is_marked = np.isneginf(table) & ~state.open
        lowest = table.min(axis=1, keepdims=True, where=np.isfinite(table), initial=0)
        table = np.where(is_marked, lowest, table)
        rule = f"lie within ±{MAX_SCORE:g}, and only an exposure method can close an item"
        _refuse_scores(index, table, ~(abs(table) <= MAX_SCORE), state, rule)
    return table


def rescored(method: Exposure, state: State, given: Floats) -> Floats:
    table = _table(method, method.rescore(state, given), state)
    if not table.max() < np.inf:
        is_bad = ~(table < np.inf) & state.open
        _refuse_scores(method, table, is_bad, state, "be numbers, or -inf to close an item")
    return table


def done(stop: Stop, state: State) -> Flags:
    return _per_test(stop, stop.done(state), state, "b", "True or False")


def progress(stop: Stop, state: State) -> Floats:
    shares = _per_test(stop, stop.progress(state), state, "biuf", "progress, as a number")
    if np.isnan(shares).any():
        raise DesignError(f"{named(stop)} returned a progress of nan")
    return shares


def estimates(estimator: Estimator, state: State) -> Ints:
    positions = _per_test(estimator, estimator.estimate(state), state, "iu", "whole number")
    n_profiles = len(state.prior)
    is_outside = (positions < 0) | (positions >= n_profiles)
    if is_outside.any():
        raise DesignError(
            f"{named(estimator)} returned {positions[is_outside][0]}, but the positions in "
            f"bank.profiles run from 0 to {n_profiles - 1}"
        )
    return read_only(positions.astype(np.int64))


def probabilities(estimator: Estimator, state: State) -> Floats:
    name, shape = named(estimator), (len(state), len(state.prior))
    table = as_numbers(estimator.probabilities(state), f"the probabilities of {name}", DesignError)
    if table.shape != shape or not ((table >= 0).all() and np.allclose(table.sum(axis=1), 1)):
        raise DesignError(f"{name} must return rows that sum to 1, as an array of shape {shape}")
    return table


def measures(
    index: Index, bank: ItemBank, items: NDArray[np.integer], answers: NDArray[np.integer]
) -> dict[str, Floats]:
    found = index.measures(bank, read_only(items.view()), read_only(answers.view()))
    if not isinstance(found, Mapping):
        raise DesignError(f"the measures of {named(index)} must be a dict, not {shown(found)}")
    for name in found:
        if not isinstance(name, str) or _TAKEN_NAMES.fullmatch(name):
            raise DesignError(f"{named(index)} cannot report a measure named {shown(name)}")
    return {
        name: _per_test(index, values, items, "biuf", f"{name!r}, as a number,").astype(float)
        for name, values in found.items()
    }


def lifted(scores: Floats) -> Floats:
    """Raise each test's scores until none is below 0, for methods that take 0 to mean useless."""
    return scores - scores.min(axis=1, keepdims=True, initial=0)


def name_of(part: object) -> str:
    return getattr(part, "__name__", type(part).__name__)


def named(part: Part) -> str:
    return f"the {part.kind} {name_of(part)!r}"


def _table(part: Part, result: Any, state: State) -> Floats:
    """Return a result as tests by items. Labelled columns are matched to the items."""
    if type(result) is not np.ndarray or result.dtype != np.float64:
        name = f"the result of {named(part)}"
        frame = as_pandas(result, name, DesignError)
        result, labels = as_numbers(frame, name, DesignError), axis_labels(frame, 1)
        if labels is not None:
            result = result[:, match_labels(labels, state.bank.items, name, DesignError)]
    shape = (len(state), len(state.bank))
    if result.shape != shape:
        raise DesignError(
            f"{named(part)} must return tests by items, of shape {shape}, not {result.shape}"
        )
    return np.ascontiguousarray(result)


def _refuse_scores(part: Part, table: Floats, is_bad: Flags, state: State, rule: str) -> None:
    if is_bad.any():
        test, item = np.argwhere(is_bad)[0]
        raise DesignError(
            f"{named(part)} returned {table[test, item]} for item {state.bank.items[item]!r} "
            f"at step {state.step}; scores must {rule}"
        )


def _per_test(part: Part, result: Any, tests: Sized, kinds: str, wanted: str) -> NDArray[Any]:
    """Return a result with one value per test, if its type is of one of NumPy's `kinds`."""
    try:
        values = np.asarray(result)
    except ValueError:  # rows of several lengths
        values = np.asarray(result, dtype=object)
    if values.shape != (len(tests),) or values.dtype.kind not in kinds:
        found = f"{values.dtype} of shape {values.shape}" if values.ndim else shown(result)
        raise DesignError(
            f"{named(part)} must return one {wanted} per test, of shape ({len(tests)},), "
            f"not {found}"
        )
    return values
