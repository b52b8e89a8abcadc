"""Every item as binary steps, which is all that EM needs to know.

A partial-credit item has its own steps. Any distribution over options is a chain of steps too:
"was the key chosen?", then "if not, was the last distractor?", and so on. Where each group of
profiles has a free chance at each step, that chain is MC-DINA under other parameters.
"""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import block_diag, csr_array

from cdcat._bank.codes import Scale
from cdcat._bank.layout import Layout
from cdcat._bank.models import Floats
from cdcat._bank.steps import step_layout
from cdcat._bank.structure import Rows

FAILED, PASSED, UNTRIED = 0, 1, -1

Path = NDArray[np.int64]  # codes by steps: what each answer to an item did at each of its steps


class Breakdown:
    """The steps of some items, end to end. A binary item is one step.

    `layout` and `rows` describe the items, and `steps` is a layout with a row for each step. An
    item that is only a table has one mask in its `rows`, whatever its scale.
    """

    def __init__(self, layout: Layout, rows: Sequence[Rows]) -> None:
        self.layout, self.rows = layout, tuple(rows)
        self.scales = [own.scale for own in rows]
        self.paths = [_path(len(scale), scale.has_options) for scale in self.scales]
        n_steps = np.array([path.shape[1] for path in self.paths])
        self.offsets = np.concatenate([[0], np.cumsum(n_steps)])
        self.owners = np.arange(len(rows)).repeat(n_steps)
        self._is_binary = bool((n_steps == 1).all())
        self.steps = layout
        if not self._is_binary:
            self.steps = step_layout(layout, list(map(_step_rows, rows, layout.masks.tolist())))

    def steps_of(self, item: int) -> range:
        return range(self.offsets[item], self.offsets[item + 1])

    def by_answer(self, by_outcome: Floats) -> Floats:
        """Sum rows 2 * step + outcome along each answer's path, giving a row per item and code."""
        return by_outcome if self._is_binary else self._incidence @ by_outcome

    def by_outcome(self, by_answer: Floats) -> Floats:
        """Add the row of each item and code to the rows 2 * step + outcome on its path."""
        return by_answer if self._is_binary else self._transposed @ by_answer

    def tries(self, by_answer: Floats) -> Floats:
        """Return how often each step was tried, from how often each answer was given."""
        return self.by_outcome(by_answer).reshape(-1, 2).sum(axis=1)

    @cached_property
    def _incidence(self) -> csr_array:
        blocks = [
            np.stack([path == FAILED, path == PASSED], axis=2).reshape(len(path), -1)
            for path in self.paths
        ]
        matrix = csr_array(block_diag(blocks, dtype=np.float64))
        matrix.eliminate_zeros()
        return matrix

    @cached_property
    def _transposed(self) -> csr_array:
        return csr_array(self._incidence.T)


def answer_chances(path: Path, passing: Floats) -> Floats:
    """Return an item's chances as codes by cells, from those of passing, as steps by cells."""
    outcomes = path[:, :, None]
    factors = np.select([outcomes == PASSED, outcomes == FAILED], [passing, 1 - passing], 1.0)
    return np.asarray(factors.prod(axis=1))


def passing_chances(path: Path, chances: Floats) -> Floats:
    """Undo `answer_chances`. A step that cannot be reached gets one half."""
    passed, tried = (path == PASSED).T @ chances, (path != UNTRIED).T @ chances
    return np.divide(passed, tried, out=np.full(tried.shape, 0.5), where=tried > 0)


def log_slopes(path: Path, passing: Floats) -> Floats:
    """Return the derivative of the log of each code's chance by each step's chance of passing."""
    return np.where(path == UNTRIED, 0, (path - passing) / (passing * (1 - passing)))


def points_of(scale: Scale) -> Floats:
    """Return what each code is worth: its score, or 1 for the key and 0 for a distractor."""
    codes = np.arange(len(scale), dtype=np.float64)
    return codes // codes[-1] if scale.has_options else codes


@cache
def _path(n_answers: int, has_options: bool) -> Path:
    codes, steps = np.arange(n_answers)[:, None], np.arange(n_answers - 1)
    if has_options:  # the chain ends at the first step passed
        last = n_answers - 1 - codes
        return np.select([steps < last, steps == last], [FAILED, PASSED], UNTRIED)
    return np.select([steps < codes, steps == codes], [PASSED, FAILED], UNTRIED)


def _step_rows(rows: Rows, required: int) -> Rows:
    """Return a mask for each step. Only a partial-credit item's steps differ in what they need."""
    if rows.scale.has_options or len(rows.masks) == 1:
        return Rows(rows.scale, (required,) * (len(rows.scale) - 1))
    return rows
