"""The one translation between the answers that people give and the codes that cdcat keeps.

An item's codes run from 0 to its number of answers less 1, and the last is full credit. So a score
is its own code, and a binary item has 0 for wrong and 1 for right. A multiple-choice item has its
distractors in their listed order, and then its key. `NO_ANSWER` is a skip, or an item not given.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcat._util.options import ErrorType, is_missing, number_text, shown, some
from cdcat.errors import BankError, LimitError

NO_ANSWER = -1
MAX_ANSWERS = 32

Label = int | str


@dataclass(frozen=True)
class Scale:
    """The answers that an item takes: scores from 0 up, or options, one of which is the key."""

    listed: tuple[Label, ...]
    key: Label

    @classmethod
    def of_scores(cls, highest: int, item: str) -> "Scale":
        _require_count(highest + 1, item)
        return cls(tuple(range(highest + 1)), highest)

    @classmethod
    def of_options(cls, options: Sequence[object], key: object, item: str) -> "Scale":
        _require_count(len(options), item)
        listed = tuple(map(_as_text, options))
        folded = [option.casefold() for option in listed]
        if "" in folded or len(set(folded)) < len(folded):
            raise BankError(
                f"item {item!r} needs options that are not blank, and that differ by more than "
                f"their case, not {some(listed, MAX_ANSWERS)}"
            )
        if _as_text(key).casefold() not in folded:
            raise BankError(f"the key of item {item!r}, {shown(key)}, is none of {some(listed)}")
        return cls(listed, listed[folded.index(_as_text(key).casefold())])

    @property
    def has_options(self) -> bool:
        return isinstance(self.key, str)

    @cached_property
    def labels(self) -> tuple[Label, ...]:
        """The answers by code."""
        return (*(label for label in self.listed if label != self.key), self.key)

    def find(self, answer: object) -> int | None:
        """Return the code of a score, or of an option in any case; None if it is neither.

        True and False are right and wrong for a binary item, and otherwise options of those names.
        """
        if self.has_options:
            return self._of(answer)
        if isinstance(answer, bool | np.bool_):
            return int(answer) if len(self) == 2 else None
        return self._of(answer) if isinstance(answer, Real) else None

    def code(self, answer: object, item: object, error: ErrorType) -> int:
        """Return what `find` does, or raise an error that says what the item takes."""
        code = self.find(answer)
        if code is None:
            raise error(f"the answer to item {shown(item)} must be {self}, not {shown(answer)}")
        return code

    def _of(self, answer: object) -> int | None:
        return self._codes.get(_as_text(answer).casefold())

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {str(label).casefold(): code for code, label in enumerate(self.labels)}

    def __len__(self) -> int:
        return len(self.listed)

    def __str__(self) -> str:
        if self.has_options:
            return f"one of {some(self.listed, MAX_ANSWERS)}"
        return "True, False, 1 or 0" if len(self) == 2 else f"a score from 0 to {self.key}"


RIGHT_OR_WRONG = Scale((0, 1), 1)


def labelled_table(
    codes: NDArray[np.integer], scales: Sequence[Scale], index: Any, columns: Sequence[str]
) -> Any:
    """Return examinees-by-items codes as a DataFrame of scores and options, with NaN for none."""
    import pandas as pd

    numbers = np.where(codes == NO_ANSWER, np.float32("nan"), codes.astype(np.float32))
    frame = pd.DataFrame(numbers, index, list(columns), copy=False)
    options = {
        column: np.array([*scale.labels, np.nan], dtype=object)[own]
        for column, scale, own in zip(columns, scales, codes.T, strict=True)
        if scale.has_options
    }
    if not options:
        return frame
    parts = frame.drop(columns=list(options)), pd.DataFrame(options, frame.index)
    return pd.concat(parts, axis=1)[list(columns)]


def _as_text(label: object) -> str:
    """Return a label as text. Tables hold the number 2 as 2.0 wherever a column has a gap."""
    if isinstance(label, bool | np.bool_ | str):
        return str(label).strip()
    if isinstance(label, Integral):
        return str(label) if abs(int(label)) < 2**63 else ""
    if not isinstance(label, Real) or is_missing(label):
        return ""
    return number_text(label)


def _require_count(n_answers: int, item: str) -> None:
    if n_answers < 2:
        raise BankError(f"item {item!r} needs at least two answers")
    if n_answers > MAX_ANSWERS:
        raise LimitError(f"item {item!r} has {n_answers:,} answers; the limit is {MAX_ANSWERS}")
