"""The outcome of many adaptive tests."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.bank import MAX_ANSWER_CELLS, ItemBank
from cdcat._bank.codes import NO_ANSWER, labelled_table
from cdcat._bank.profiles import attribute_bits, to_matrix
from cdcat._design.design import Design
from cdcat._engine.batch import Progress, progress_bar
from cdcat._engine.retrace import Retraced
from cdcat._ext.common import Floats, Ints, Reason, Records
from cdcat._run.diagnosis import default_certainty, measures_of
from cdcat._run.evidence import attribute_columns, count_evidence
from cdcat._run.metrics import exposure_metrics, length_metrics
from cdcat._util.options import whole_number
from cdcat.errors import DataError, LimitError

if TYPE_CHECKING:
    import pandas as pd

STOP_REASONS = tuple(reason.name.lower() for reason in Reason)


class Result:
    """What `simulate` and `replay` return. Arrays have one row per examinee.

    item_positions, answers: by step, the item's place in `bank.items` and the answer's in
        `bank.answers(item)`, which is the score where there is one; -1 after the end.
    lengths: the number of items given.
    estimates, mastery, truth: by attribute, the diagnosis, its posterior probability of mastery,
        and the true profile (None if unknown).
    probabilities: the posterior probability of the estimated profile.
    seed: the seed that repeats this run.

    `weights`, if given, apply to accuracy and length. Exposure counts every test once.
    """

    def __init__(
        self,
        bank: ItemBank,
        design: Design,
        seed: int,
        records: Records,
        truth: Ints | None,
        dead_ends: int = 0,
        weights: Floats | None = None,
        examinees: Sequence[Any] | pd.Index[Any] | None = None,
    ) -> None:
        self.bank, self.design, self.seed = bank, design, seed
        self.item_positions, self.answers = records.items, records.answers
        self.lengths, self.mastery = records.lengths, records.mastery
        self.probabilities, self.dead_ends, self.weights = records.probabilities, dead_ends, weights
        self.examinees = range(len(self.lengths)) if examinees is None else examinees
        self._reasons, self._places, self._true_masks = records.reasons, records.estimates, truth

    @cached_property
    def estimates(self) -> NDArray[np.int8]:
        return to_matrix(self._masks, len(self.bank.attributes))

    @cached_property
    def truth(self) -> NDArray[np.int8] | None:
        if self._true_masks is None:
            return None
        return to_matrix(self._true_masks, len(self.bank.attributes))

    @property
    def stop_reasons(self) -> NDArray[np.object_]:
        """Why each test ended: "threshold", "max_items", or "exhausted" if no item was left."""
        return np.array(STOP_REASONS, dtype=object)[self._reasons]

    @cached_property
    def item_counts(self) -> Ints:
        """How many examinees saw each item."""
        counts = np.zeros(len(self.bank) + 1, dtype=np.int64)
        for rows in self._chunks():
            counts += np.bincount(self.item_positions[rows].ravel() + 1, minlength=len(counts))
        return counts[1:]

    def summary(self) -> dict[str, float]:
        """Return accuracy (if the truth is known), test length and exposure in a few numbers.

        `pccr` and `accr` are the shares of whole profiles and of single attributes classified
        correctly. `cut_off` is the share of tests that ended before the stopping rule was met,
        at `max_items` or for lack of items.
        """
        summary: dict[str, float] = {"n_examinees": len(self)}
        if self._true_masks is not None:
            summary["pccr"], summary["accr"] = map(float, self._accuracy(self._wrong))
        summary |= length_metrics(self.lengths, self.weights)
        cut_off = self._mean(self._reasons != Reason.THRESHOLD) if self.design.stop else 0
        summary["cut_off"] = float(cut_off)
        summary |= exposure_metrics(self.item_counts[~self.bank.retired], len(self))
        summary["dead_ends"] = self.dead_ends
        return summary

    def accuracy_by_attribute(self) -> pd.Series[float]:
        """Return the share of examinees classified correctly on each attribute."""
        import pandas as pd

        bits = attribute_bits(len(self.bank.attributes))
        shares = [self._mean((self._wrong & bit) == 0) for bit in bits]
        return pd.Series(shares, pd.Index(self.bank.attributes, name="attribute"), name="accr")

    def accuracy_by_profile(self) -> pd.DataFrame:
        """Return, for each true profile, its examinees, accuracy and mean test length."""
        import pandas as pd

        masks, kinds = np.unique(self._truth_needed(), return_inverse=True)
        weights = np.ones(len(self)) if self.weights is None else self.weights
        columns = {
            "pccr": self._wrong == 0,
            "accr": 1 - np.bitwise_count(self._wrong) / len(self.bank.attributes),
            "mean_length": self.lengths,
        }
        means = {
            name: np.bincount(kinds, weights * values) / np.bincount(kinds, weights)
            for name, values in columns.items()
        }
        index = pd.Index(self._labels(masks), name="profile")
        return pd.DataFrame({"n_examinees": np.bincount(kinds), **means}, index=index)

    def accuracy_by_length(self, progress: Progress = False) -> pd.DataFrame:
        """Return the accuracy had every test been cut after 1, 2, ... items.

        This takes the tests' steps again, so it has `simulate`'s option of `progress`.
        """
        import pandas as pd

        truth, profiles = self._truth_needed(), self.bank.layout.space.masks
        totals = np.zeros((2, self.answers.shape[1]))
        weights = np.ones(len(self)) if self.weights is None else self.weights
        with progress_bar(len(self), progress) as advance:
            for rows, places in self._retraced.estimates():
                n_wrong = np.bitwise_count(profiles[places] ^ truth[rows, None])
                totals += weights[rows] @ (n_wrong > 0), weights[rows] @ n_wrong
                advance(len(places))
        pccr, accr = 1 - totals / weights.sum() / [[1], [len(self.bank.attributes)]]
        index = pd.RangeIndex(1, len(pccr) + 1, name="length")
        return pd.DataFrame({"pccr": pccr, "accr": accr}, index=index)

    def item_usage(self) -> pd.DataFrame:
        """Return each item's q-vector, the number of examinees who saw it, and their share."""
        import pandas as pd

        columns = {
            "q": self._labels(self.bank.layout.masks),
            "count": self.item_counts,
            "rate": self.item_counts / len(self),
        }
        return pd.DataFrame(columns, index=pd.Index(self.bank.items, name="item"))

    def mastery_history(self, examinee: int) -> pd.DataFrame:
        """Return the mastery probabilities of the examinee in this row after 0, 1, ... items."""
        import pandas as pd

        row = whole_number(examinee, "examinee", 0, len(self) - 1, DataError)
        history = self._retraced.mastery(row)
        index = pd.RangeIndex(len(history), name="length")
        return pd.DataFrame(history, index=index, columns=list(self.bank.attributes))

    def posteriors(self) -> pd.DataFrame:
        """Return the final posteriors, as examinees by `bank.profiles`."""
        import pandas as pd

        masks = self.bank.layout.space.masks
        if len(self) * len(masks) > MAX_ANSWER_CELLS:
            raise LimitError(
                f"a table of {len(self):,} examinees by {len(masks):,} profiles is past the limit "
                f"of {MAX_ANSWER_CELLS:,} cells; run several smaller simulations"
            )
        columns = pd.Index(self._labels(masks), name="profile")
        return pd.DataFrame(self._retraced.posteriors(), self._index(), columns, copy=False)

    def responses(self) -> pd.DataFrame:
        """Return the scores and options as examinees by items, with NaN for an item not given."""
        if len(self) * len(self.bank) > MAX_ANSWER_CELLS:
            raise LimitError(
                f"a table of {len(self):,} examinees by {len(self.bank):,} items is past the limit "
                f"of {MAX_ANSWER_CELLS:,} cells; item_positions and answers hold the same data"
            )
        table = np.full((len(self), len(self.bank)), NO_ANSWER, dtype=np.int8)
        rows, steps = np.nonzero(self.item_positions >= 0)
        table[rows, self.item_positions[rows, steps]] = self.answers[rows, steps]
        scales = [self.bank.scale_at(position) for position in range(len(self.bank))]
        return labelled_table(table, scales, self._index(), self.bank.items)

    def to_frame(self) -> pd.DataFrame:
        """Return one row per examinee: the diagnosis, its evidence, and how the test ended."""
        import pandas as pd

        columns: dict[str, Any] = {
            "profile": self._labels(self._masks),
            "probability": self.probabilities,
        }
        if self._true_masks is not None:
            columns |= {"truth": self._labels(self._true_masks), "correct": self._wrong == 0}
        columns |= {"length": self.lengths, "stop_reason": self.stop_reasons}
        columns |= {"n_answered": self.lengths, "n_skipped": np.zeros_like(self.lengths)}
        is_given = self.item_positions >= 0
        examinees = np.arange(len(self)).repeat(self.lengths)
        evidence = count_evidence(
            self.bank, len(self), examinees, self.item_positions[is_given], self.answers[is_given]
        )
        certainty = default_certainty(self.design)
        columns |= attribute_columns(self.bank, self.mastery, *evidence, certainty)
        measures = [
            measures_of(self.bank, self.design, self.item_positions[rows], self.answers[rows])
            for rows in self._chunks()
        ]
        columns |= {name: np.concatenate([own[name] for own in measures]) for name in measures[0]}
        return pd.DataFrame(columns, index=self._index())

    @cached_property
    def _masks(self) -> Ints:
        return self.bank.layout.space.masks[self._places]

    @cached_property
    def _wrong(self) -> Ints:
        """Each examinee's misclassified attributes, as a mask."""
        return self._masks ^ self._truth_needed()

    @property
    def _retraced(self) -> Retraced:
        return Retraced(self.bank, self.design, self.seed, self.item_positions, self.answers)

    def _truth_needed(self) -> Ints:
        if self._true_masks is None:
            raise DataError("accuracy needs the true profiles: pass truth= to replay")
        return self._true_masks

    def _accuracy(self, wrong: Ints) -> tuple[float, float]:
        n_wrong = np.bitwise_count(wrong)
        return self._mean(n_wrong == 0), 1 - self._mean(n_wrong) / len(self.bank.attributes)

    def _mean(self, values: NDArray[Any]) -> float:
        return float(np.average(values, weights=self.weights))

    def _labels(self, masks: Ints) -> NDArray[np.object_]:
        distinct, kinds = np.unique(masks, return_inverse=True)
        return np.array(list(map(self.bank.layout.space.label, distinct.tolist())), object)[kinds]

    def _index(self) -> pd.Index[Any]:
        import pandas as pd

        return pd.Index(self.examinees, name="examinee")

    def _chunks(self) -> Iterator[slice]:
        size = max(1, 2**17 // max(self.answers.shape[1], 1))
        return (slice(start, start + size) for start in range(0, len(self), size))

    def __len__(self) -> int:
        return len(self.lengths)

    def __repr__(self) -> str:
        return f"<Result: {len(self):,} tests, seed {self.seed}; see summary() and to_frame()>"
