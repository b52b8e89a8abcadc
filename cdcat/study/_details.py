"""Tables beyond the summary: how to measure each on one run, and to average it over many."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd  # loaded up front: cells on several threads must not race to import it

from cdcat._engine.batch import Progress
from cdcat._ext.common import Floats
from cdcat._run.results import Result

PERIOD = 5


class Table(NamedTuple):
    """Rows of numbers. Without labels, the rows are numbered from 1."""

    labels: list[tuple[Any, ...]] | None
    values: Floats


class Detail(NamedTuple):
    keys: tuple[str, ...]
    measures: tuple[str, ...]
    measure: Callable[[Result, Progress], Table]  # a slow one reports its progress
    absent_is_zero: bool = False


def _by_attribute(result: Result, _: Progress) -> Table:
    shares = result.accuracy_by_attribute()
    return Table([(name,) for name in shares.index], np.asarray(shares, np.float64)[:, None])


def _by_profile(result: Result, _: Progress) -> Table:
    frame = result.accuracy_by_profile()
    values = frame[["pccr", "accr", "mean_length"]].to_numpy()
    return Table([(profile,) for profile in frame.index], values)


def _by_length(result: Result, progress: Progress) -> Table:
    values = result.accuracy_by_length(progress).to_numpy()
    # Once every test has ended, accuracy stays as it is.
    return Table(None, np.pad(values, ((0, result.design.max_items - len(values)), (0, 0)), "edge"))


def _test_lengths(result: Result, _: Progress) -> Table:
    totals = np.bincount(result.lengths, result.weights)
    return Table(None, totals[1:, None] / totals.sum())


def _exposure_rates(result: Result, _: Progress) -> Table:
    return Table(None, np.sort(result.item_counts)[::-1, None] / len(result))


def _usage_by_q(result: Result, _: Progress) -> Table:
    vectors, (shares,) = _usage(result, result.design.max_items)
    return Table([(vector,) for vector in vectors], shares[:, None])


def _usage_by_period(result: Result, _: Progress) -> Table:
    vectors, shares = _usage(result, PERIOD)
    labels = [(period + 1, vector) for period in range(len(shares)) for vector in vectors]
    return Table(labels, np.concatenate(shares)[:, None])


def _usage(result: Result, period: int) -> tuple[list[str], list[Floats]]:
    """Return the q-vectors, and for each period their shares of the items given in it."""
    masks, kinds = np.unique(result.bank.layout.masks, return_inverse=True)
    shares = []
    for start in range(0, result.item_positions.shape[1], period):
        given = result.item_positions[:, start : start + period]
        weights = None if result.weights is None else result.weights.repeat(given.shape[1])
        uses = np.bincount(given.ravel() + 1, weights, len(kinds) + 1)[1:]
        shares.append(np.bincount(kinds, uses) / uses.sum())
    return list(map(result.bank.layout.space.label, masks.tolist())), shares


DETAILS = {
    "accuracy_by_attribute": Detail(("attribute",), ("accr",), _by_attribute),
    "accuracy_by_profile": Detail(("profile",), ("pccr", "accr", "mean_length"), _by_profile),
    "accuracy_by_length": Detail(("length",), ("pccr", "accr"), _by_length),
    "test_lengths": Detail(("length",), ("share",), _test_lengths, absent_is_zero=True),
    "exposure_rates": Detail(("rank",), ("rate",), _exposure_rates),
    "usage_by_q": Detail(("q",), ("share",), _usage_by_q, absent_is_zero=True),
    "usage_by_period": Detail(("period", "q"), ("share",), _usage_by_period, absent_is_zero=True),
}


class Average:
    """The running mean of one detail over replications, whose rows need not be the same."""

    def __init__(self, detail: Detail) -> None:
        self.detail = detail
        # By all keys but the last: a period counts only the replications that reach it.
        self._n_added: Counter[tuple[Any, ...]] = Counter()
        self._rows: dict[tuple[Any, ...], int] = {}
        self._sums = np.zeros((3, 0, len(detail.measures)))  # of 1, the values and their squares

    def add(self, table: Table) -> Average:
        labels, values = table
        rows: Any = slice(len(values))
        if labels is not None:
            rows = [self._rows.setdefault(label, len(self._rows)) for label in labels]
        lacking = max(len(values), len(self._rows)) - self._sums.shape[1]
        if lacking > 0:
            new_rows = np.zeros((3, lacking, values.shape[1]))
            self._sums = np.concatenate([self._sums, new_rows], axis=1)
        self._sums[0, rows] += 1
        self._sums[1, rows] += values
        self._sums[2, rows] += values**2
        self._n_added.update({label[:-1] for label in labels or [()]})
        return self

    def columns(self) -> dict[str, Any]:
        """Return the keys, then each measure's mean and its standard error."""
        counts, sums, squares = self._sums
        if self.detail.absent_is_zero:
            counts = np.array([[self._n_added[label[:-1]]] for label in self._rows or [()]])
        means = sums / counts
        variances = np.maximum(squares / counts - means**2, 0)
        errors = np.sqrt(variances / np.where(counts > 1, counts - 1, np.nan))
        keys: Any = zip(*self._rows, strict=True) if self._rows else [np.arange(len(sums)) + 1]
        columns = dict(zip(self.detail.keys, map(np.array, keys), strict=True))
        for name, mean, error in zip(self.detail.measures, means.T, errors.T, strict=True):
            columns |= {name: mean, f"{name}_se": error}
        return columns


def stacked(averages: list[Average]) -> tuple[pd.DataFrame, Any]:
    """Return the averages as one table, and for each row the place of its average."""
    parts = [average.columns() for average in averages]
    frame = pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})
    sizes = [len(next(iter(part.values()))) for part in parts]
    return frame, np.arange(len(parts)).repeat(sizes)
