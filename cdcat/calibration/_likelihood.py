"""The answers in sparse form, and the E-step over them."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.models import Floats
from cdcat._ext.backend import kernels
from cdcat.calibration._items import ItemModels
from cdcat.files._record import Record

CHUNK_WORK = 2**23  # answers times profiles: a few milliseconds, which is worth a thread
BLOCK_CELLS = 2**21  # the most posterior probabilities held at once


@dataclass(frozen=True)
class Answers:
    """Examinee i gave rows[starts[i]:starts[i + 1]], each of them offsets[item] + code.

    Where all items have two answers, that is 2 * item + code.
    """

    starts: NDArray[np.int64]
    rows: NDArray[np.int32]
    offsets: NDArray[np.int32]  # by item, and at the end the number of possible rows

    @classmethod
    def from_record(cls, record: Record, n_answers: Sequence[int]) -> "Answers":
        starts, items, codes = record.answers.sparse()
        offsets = np.cumsum([0, *n_answers], dtype=np.int32)
        return cls(starts, offsets[items] + codes, offsets)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def n_items(self) -> int:
        return len(self.offsets) - 1

    def per_row(self) -> Floats:
        return np.bincount(self.rows, minlength=self.offsets[-1]).astype(np.float64)

    def per_item(self) -> Floats:
        return np.add.reduceat(self.per_row(), self.offsets[:-1])

    def items(self) -> NDArray[np.int32]:
        """Return the item of each answer."""
        return np.arange(self.n_items, dtype=np.int32).repeat(np.diff(self.offsets))[self.rows]

    def unpacked(self) -> tuple[NDArray[np.intp], NDArray[np.int32], NDArray[np.int32]]:
        """Return the examinee, the item and the code of each answer."""
        examinees, items = np.arange(len(self)).repeat(np.diff(self.starts)), self.items()
        return examinees, items, self.rows - self.offsets[items]

    def only(self, chosen: NDArray[np.bool_]) -> "Answers":
        """Return the answers of the chosen examinees."""
        lengths = np.diff(self.starts)
        starts = np.concatenate([[0], np.cumsum(lengths[chosen])])
        return Answers(starts, self.rows[np.repeat(chosen, lengths)], self.offsets)


class Estimate(NamedTuple):
    success: Floats  # by cell of ItemModels
    proportions: Floats  # by profile


class Counts(NamedTuple):
    log_likelihood: float
    wrong: Floats  # expected answers, by cell
    right: Floats
    examinees: Floats  # expected examinees, by profile


class Likelihood:
    """The marginal likelihood of some answers under some item models."""

    def __init__(self, answers: Answers, items: ItemModels, threads: int) -> None:
        self.answers, self.items, self._threads = answers, items, threads
        self._kernels = kernels("estep")
        n_profiles = items.cells.shape[1]
        # Chunks depend on the data alone, so threads change no sum. Each has a table of counts
        # of its own, and needs enough answers to repay it.
        size = max(CHUNK_WORK // n_profiles, 256 * answers.n_items)
        cuts = np.searchsorted(answers.starts, np.arange(size, len(answers.rows), size))
        edges = np.unique([0, *cuts, len(answers)])
        self._chunks = [answers.starts[first : last + 1] for first, last in pairwise(edges)]

    def counts(self, estimate: Estimate) -> Counts:
        """Run the E-step."""
        table, log_prior = self._logs(estimate)
        n_cells, sources = self.items.n_cells, self.items.sources.ravel()

        def count(starts: NDArray[np.int64]) -> Floats:
            log_likelihood, by_row, examinees = self._kernels.expected_counts(
                table, log_prior, starts, self.answers.rows
            )
            by_outcome = self.items.breakdown.by_outcome(by_row)
            by_cell = np.bincount(sources, by_outcome.ravel(), 2 * n_cells)
            return np.concatenate([[log_likelihood], by_cell, examinees])

        if min(self._threads, len(self._chunks)) == 1:
            total = sum(map(count, self._chunks), np.zeros(1))
        else:
            with ThreadPoolExecutor(self._threads) as pool:
                total = sum(pool.map(count, self._chunks), np.zeros(1))
        wrong, right = total[1 : 1 + 2 * n_cells].reshape(2, n_cells)
        return Counts(float(total[0]), wrong, right, total[1 + 2 * n_cells :])

    def posteriors(
        self, estimate: Estimate, width: int = 0
    ) -> Iterator[tuple[NDArray[np.int64], Floats]]:
        """Yield blocks of `answers.starts` and their posteriors, with room for `width` columns."""
        table, log_prior = self._logs(estimate)
        step = BLOCK_CELLS // max(len(log_prior), width)
        for first in range(0, len(self.answers), step):
            starts = self.answers.starts[first : first + step + 1]
            yield starts, self._kernels.posteriors(table, log_prior, starts, self.answers.rows)

    def _logs(self, estimate: Estimate) -> tuple[Floats, Floats]:
        return self.items.log_chances(estimate.success), np.log(estimate.proportions)
