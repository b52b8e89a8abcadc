"""Attribute profiles: bit masks, their labels, hierarchies and distributions.

A profile's mask is its label read as a binary number, so the first attribute is the highest bit.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cdcat._ext.common import reduced_profiles as reduced_profiles
from cdcat._util.labelled import (
    as_numbers,
    as_pandas,
    as_series,
    axis_labels,
    indexed,
    is_pandas,
    match_labels,
    read_only,
)
from cdcat._util.options import ErrorType, as_label, as_list, shown, some, suggestion
from cdcat.errors import BankError, DataError, LimitError

MAX_ATTRIBUTES = 62
MAX_PROFILES = 2**20
SUM_TOLERANCE = 0.02  # rounded tables miss 1 by far less; a larger gap means a mistake

Masks = NDArray[np.int64]
Hierarchy = Iterable[tuple[str | int, str | int]]


def attribute_bits(n_attributes: int) -> Masks:
    """Return the mask of each attribute alone."""
    return np.int64(1) << np.arange(n_attributes - 1, -1, -1, dtype=np.int64)


def to_masks(matrix: NDArray[Any]) -> Masks:
    """Turn rows of 0 and 1 into masks."""
    masks = np.zeros(len(matrix), dtype=np.int64)
    for column in matrix.T:
        masks <<= 1
        masks |= column != 0
    return masks


def to_matrix(masks: Masks, n_attributes: int) -> NDArray[np.int8]:
    """Turn masks into rows of 0 and 1."""
    matrix = np.empty((len(masks), n_attributes), dtype=np.int8)
    for attribute, bit in enumerate(attribute_bits(n_attributes)):
        matrix[:, attribute] = (masks & bit) != 0
    return matrix


def to_label(mask: int, n_attributes: int) -> str:
    return format(mask, f"0{n_attributes}b")


def parse_label(label: object, n_attributes: int, name: str, error: ErrorType = BankError) -> int:
    """Return the mask of a profile string."""
    if not isinstance(label, str) or len(label) != n_attributes or label.strip("01"):
        example = "1".ljust(n_attributes, "0")
        raise error(f"{name}: {shown(label)} is not a profile string like {example!r}")
    return int(label, 2)


def expanded_profiles(reduced: ArrayLike, required: ArrayLike) -> Masks:
    """Undo `reduced_profiles`, with the other attributes not mastered."""
    cells, remaining = np.asarray(reduced), np.array(required, dtype=np.int64)
    masks = np.zeros(np.broadcast_shapes(cells.shape, remaining.shape), dtype=np.int64)
    while remaining.any():
        lowest = remaining & -remaining
        masks += (cells & 1) * lowest
        remaining ^= lowest
        cells = cells >> 1
    return masks


class ProfileSpace:
    """The profiles that a hierarchy permits, in ascending order of mask."""

    def __init__(self, attributes: tuple[str, ...], hierarchy: Hierarchy | None = None) -> None:
        if len(attributes) > MAX_ATTRIBUTES:
            raise LimitError(
                f"{len(attributes)} attributes are too many: the limit is 20 without a hierarchy, "
                f"and {MAX_ATTRIBUTES} with one"
            )
        self.attributes = attributes
        self.hierarchy = _named_pairs(hierarchy, attributes)
        self.masks: Masks = read_only(_permitted(attributes, self.hierarchy))

    def __len__(self) -> int:
        return len(self.masks)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(self.label, self.masks.tolist()))

    @cached_property
    def precedes(self) -> NDArray[np.bool_]:
        """Attributes by attributes: true where the second cannot be mastered without the first."""
        direct = np.eye(len(self.attributes), dtype=bool)
        for before, after in self.hierarchy:
            direct[self.attributes.index(before), self.attributes.index(after)] = True
        return read_only(np.linalg.matrix_power(direct, len(direct)))

    def label(self, mask: int) -> str:
        return to_label(mask, len(self.attributes))

    def positions(self, masks: Masks) -> NDArray[np.intp]:
        """Return each mask's place among the permitted ones, or -1."""
        places = np.searchsorted(self.masks, masks).clip(max=len(self) - 1)
        return np.where(self.masks[places] == masks, places, -1)

    def match(
        self, labels: Iterable[object], name: str, error: ErrorType = BankError
    ) -> NDArray[np.intp]:
        """Return each label's place among the permitted profiles, or -1. Repeats are refused."""
        width = len(self.attributes)
        masks = np.array([parse_label(label, width, name, error) for label in labels], np.int64)
        distinct, counts = np.unique(masks, return_counts=True)
        if (counts > 1).any():
            raise error(f"{name} repeats profile {some(map(self.label, distinct[counts > 1]))}")
        return self.positions(masks)

    def require_all(
        self, places: NDArray[np.intp], name: str, error: ErrorType = BankError
    ) -> None:
        """Refuse a result of `match` that leaves out a permitted profile."""
        absent = np.delete(self.masks, places[places >= 0])
        if len(absent):
            raise error(
                f"{name} omits {len(absent):,} of the permitted profiles, such as "
                f"{some(map(self.label, absent[:3]))}; add them, or rule them out with a hierarchy"
            )

    def distribution(
        self, given: Any, name: str, complete: bool = True, error: ErrorType = BankError
    ) -> NDArray[np.float64]:
        """Return probabilities in profile order, from a labelled or an ordered collection.

        Unless `complete`, a profile that is left out has probability 0.
        """
        given = as_series(given, name, error)
        values = as_numbers(given, name, error)
        labels = axis_labels(given, 0)
        if values.ndim != 1 or (labels is None and len(values) != len(self)):
            raise error(f"{name} must give a probability for each of the {len(self):,} profiles")
        invalid = np.flatnonzero(~((values >= 0) & (values <= 1 + SUM_TOLERANCE)))
        if len(invalid):
            profile = self.label(self.masks[invalid[0]]) if labels is None else labels[invalid[0]]
            raise error(f"{name}: {values[invalid[0]]} for {profile!r} is not a probability")
        if labels is not None:
            values = self._in_order(labels, values, name, complete, error)
        total = values.sum()
        if abs(total - 1) > SUM_TOLERANCE:
            raise error(f"{name} must sum to 1, not {total:.6g}")
        # Dividing again would change the last bits of a distribution that was saved and read.
        return values.copy() if abs(total - 1) < 1e-12 else values / total

    def _in_order(
        self,
        labels: list[Any],
        values: NDArray[np.float64],
        name: str,
        complete: bool,
        error: ErrorType,
    ) -> NDArray[np.float64]:
        places = self.match(labels, name, error)
        forbidden = np.flatnonzero((places < 0) & (values > 0))
        if len(forbidden):
            raise error(
                f"{name} gives probability to {some(labels[place] for place in forbidden)}, "
                "which the hierarchy rules out"
            )
        if complete:
            self.require_all(places, name, error)
        ordered = np.zeros(len(self))
        ordered[places[places >= 0]] = values[places >= 0]
        return ordered


def _named_pairs(
    hierarchy: Hierarchy | None, attributes: tuple[str, ...]
) -> tuple[tuple[str, str], ...]:
    def named(attribute: object) -> str:
        if as_label(attribute, "hierarchy", BankError) in attributes:
            return str(attribute)
        is_position = isinstance(attribute, int | np.integer) and not any(
            map(str.isdigit, attributes)
        )
        if is_position and attribute in range(len(attributes)):
            return attributes[cast(int, attribute)]
        hint = suggestion(attribute, attributes)
        raise BankError(f"hierarchy: unknown attribute {shown(attribute)}{hint}")

    if hierarchy is None:
        return ()
    if isinstance(hierarchy, Mapping):
        raise BankError("hierarchy must be a list of (before, after) pairs, not a mapping")
    table, pairs = as_pandas(hierarchy, "hierarchy"), []
    if is_pandas(table) and table.ndim == 2:
        if set(table.columns) != {"before", "after"}:
            raise BankError("hierarchy: a frame needs the columns 'before' and 'after'")
        table = table[["before", "after"]].to_numpy().tolist()
    for entry in as_list(table, "hierarchy", "(before, after) pairs", BankError):
        pair = entry.tolist() if isinstance(entry, np.ndarray) else entry
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise BankError(f"hierarchy: {shown(pair)} is not a (before, after) pair")
        pairs.append((named(pair[0]), named(pair[1])))
    return tuple(dict.fromkeys(pairs))


def _permitted(attributes: tuple[str, ...], hierarchy: tuple[tuple[str, str], ...]) -> Masks:
    bit = dict(zip(attributes, attribute_bits(len(attributes)).tolist(), strict=True))
    prerequisites: dict[str, list[str]] = {attribute: [] for attribute in reversed(attributes)}
    for before, after in hierarchy:
        prerequisites[after].append(before)
    try:
        order = list(TopologicalSorter(prerequisites).static_order())
    except CycleError as cycle:
        raise BankError(f"hierarchy has a cycle: {' -> '.join(cycle.args[1])}") from None
    masks = np.zeros(1, dtype=np.int64)
    for attribute in order:
        needed = sum(bit[before] for before in prerequisites[attribute])
        ready = (masks & needed) == needed
        if len(masks) + np.count_nonzero(ready) > MAX_PROFILES:
            raise LimitError(
                f"{len(attributes)} attributes give too many profiles: the limit is "
                f"{MAX_PROFILES:,}, which is 20 attributes, or more under a hierarchy"
            )
        masks = np.concatenate([masks, masks[ready] | bit[attribute]])
    return np.sort(masks)


def examinee_masks(
    given: Any, space: ProfileSpace, name: str, permitted_only: bool = True
) -> Masks:
    """Return the masks of profiles given as rows of 0 and 1, or as strings."""
    width = len(space.attributes)
    given = indexed(given, name, DataError)
    if is_pandas(given) and given.ndim == 2 and list(map(str, given)) == ["profile"]:
        given = given["profile"]
    try:
        table = np.asarray(given)
    except ValueError:
        raise DataError(f"{name}: the rows differ in length") from None
    if table.ndim == 1 and len(table) and isinstance(table[0], str):
        masks = np.array([parse_label(label, width, name, DataError) for label in table.tolist()])
    else:
        if table.ndim != 2 or table.shape[1] != width or not len(table):
            raise DataError(f"{name} must be rows of {width} attributes, not shape {table.shape}")
        if table.dtype.kind not in "biuf":
            table = as_numbers(given, name, DataError)
        if labels := axis_labels(given, 1, space.attributes):
            table = table[:, match_labels(labels, space.attributes, name, DataError)]
        invalid = (table != 0) & (table != 1)
        if invalid.any():
            row, column = np.argwhere(invalid)[0]
            raise DataError(
                f"{name}: row {row + 1} has {table[row, column]:g} for "
                f"{space.attributes[column]!r}; a profile holds only 0 and 1"
            )
        masks = to_masks(table)
    if permitted_only and space.hierarchy:
        forbidden = space.positions(masks) < 0
        if forbidden.any():
            row = forbidden.argmax()
            profile = space.label(masks[row])
            raise DataError(f"{name}: the hierarchy rules out {profile}, in row {row + 1}")
    return masks
