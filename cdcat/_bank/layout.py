"""A validated Q-matrix with its labels and permitted profiles."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.profiles import Hierarchy, Masks, ProfileSpace, to_masks
from cdcat._util.labelled import aligned, as_numbers, axis_labels, indexed, is_pandas, read_only
from cdcat._util.options import some, unique_labels
from cdcat.errors import BankError

STRUCTURE_COLUMNS = ["step", "option", "key"]  # of a Q-matrix in which items have several rows


class Layout:
    """Which item needs which attributes: all that a bank has before its probabilities."""

    def __init__(
        self,
        q: Any,
        items: Iterable[object] | None = None,
        attributes: Iterable[object] | None = None,
        hierarchy: Hierarchy | None = None,
    ) -> None:
        q = indexed(q, "q")
        _refuse_structure(q)
        matrix = as_numbers(q, "q")
        if matrix.ndim != 2 or matrix.size == 0:
            raise BankError(f"q must be a table of items by attributes, not shape {matrix.shape}")
        self.items = _labels(items, axis_labels(q, 0), "items", "item", len(matrix))
        self.attributes = _labels(attributes, axis_labels(q, 1), "attributes", "A", matrix.shape[1])
        self.space = ProfileSpace(self.attributes, hierarchy)
        matrix = aligned(q, "q", self.items, self.attributes)
        invalid = (matrix != 0) & (matrix != 1)
        if invalid.any():
            item, attribute = np.argwhere(invalid)[0]
            raise BankError(
                f"q must hold only 0 and 1, but item {self.items[item]!r} has "
                f"{matrix[item, attribute]:g} for {self.attributes[attribute]!r}"
            )
        self.q: NDArray[np.int8] = read_only(matrix.astype(np.int8))
        self.masks: Masks = read_only(to_masks(self.q))
        self.n_required: NDArray[np.int64] = read_only(self.q.sum(axis=1, dtype=np.int64))
        empty = np.flatnonzero(self.masks == 0)
        if len(empty):
            names = some(self.items[item] for item in empty)
            raise BankError(f"item {names} requires no attribute: its row of q is all zero")


def _refuse_structure(q: Any) -> None:
    if is_pandas(q) and q.ndim == 2 and {"step", "option"} & set(q) and not q.index.is_unique:
        raise BankError(
            "this q has steps or options, which only calibrate, ItemBank.from_steps and "
            "ItemBank.from_distributions take"
        )


@lru_cache(maxsize=4)  # a study makes many banks of one size
def _numbered(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in range(1, count + 1))


def _labels(
    given: Iterable[object] | None, own: list[Any] | None, name: str, prefix: str, count: int
) -> tuple[str, ...]:
    if given is None and own is None:
        return _numbered(prefix, count)
    labels = unique_labels(own if given is None else given, name, BankError)
    if len(labels) != count:
        raise BankError(f"{name} has {len(labels)} labels, but q has {count} {name}")
    return labels
