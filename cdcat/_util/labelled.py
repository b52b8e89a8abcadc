"""Users' arrays, mappings and pandas objects as arrays, matched by label where they have any."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcat._util.options import ErrorType, some, unique_labels
from cdcat.errors import BankError


def is_pandas(value: object) -> bool:
    """Tell a Series or DataFrame without paying for the import of pandas."""
    return hasattr(value, "iloc") and hasattr(value, "axes")


def axis_labels(value: Any, axis: int, wanted: Sequence[str] = ()) -> list[Any] | None:
    """Return the labels along an axis, or None if there are only positions 0, 1, 2, ...

    Those do count as labels where the `wanted` ones are the same numbers, as after sorting a frame.
    """
    if isinstance(value, Mapping) and axis == 0:
        return list(value)
    if not is_pandas(value) or axis >= value.ndim:
        return None
    labels = value.axes[axis].tolist()
    if labels != list(range(len(labels))):
        return labels
    return labels if "0" in wanted and set(wanted) == set(map(str, labels)) else None


def match_labels(
    found: Sequence[Any], wanted: Sequence[str], name: str, error: ErrorType = BankError
) -> NDArray[np.intp]:
    """Return where each wanted label stands among those found; the two sets must be equal."""
    place = {label: position for position, label in enumerate(unique_labels(found, name, error))}
    missing = [label for label in wanted if label not in place]
    if missing:
        raise error(f"{name} has no entry for {some(missing)}; its labels are {some(place)}")
    if len(place) > len(wanted):
        raise error(f"{name} has unknown labels: {some(sorted(set(place) - set(wanted)))}")
    return np.array([place[label] for label in wanted], dtype=np.intp)


def as_numbers(value: Any, name: str, error: ErrorType = BankError) -> NDArray[np.float64]:
    try:
        if is_pandas(value):
            return np.asarray(value.to_numpy(dtype=np.float64, na_value=np.nan))
        plain = list(value.values()) if isinstance(value, Mapping) else value
        return np.asarray(plain, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as cause:
        hint = "; make a column of IDs the index" if is_pandas(value) and value.ndim == 2 else ""
        raise error(f"{name} must hold only numbers, in a regular shape: {cause}{hint}") from None


def aligned(
    value: Any, name: str, *axes: Sequence[str], error: ErrorType = BankError
) -> NDArray[np.float64]:
    """Return numbers with one entry per label of each axis. Scalars broadcast."""
    numbers = as_numbers(value, name, error)
    shape = tuple(len(labels) for labels in axes)
    if numbers.ndim == 0:
        return np.full(shape, numbers)
    for axis, labels in enumerate(axes[: numbers.ndim]):
        found = axis_labels(value, axis, labels)
        if found is not None:
            numbers = numbers.take(match_labels(found, labels, name, error), axis=axis)
    if numbers.shape != shape:
        raise error(f"{name} must have shape {shape}, not {numbers.shape}")
    return numbers


def per_label(value: Any, name: str, labels: Sequence[str]) -> list[Any]:
    """Return one object per label, from a sequence or from something labelled."""
    if isinstance(value, str) or not hasattr(value, "__len__"):
        raise BankError(f"{name} must have one entry per item, not {value!r}")
    entries = list(value.values() if isinstance(value, Mapping) else value)
    found = axis_labels(value, 0, labels)
    if found is not None:
        return [entries[position] for position in match_labels(found, labels, name)]
    if len(entries) != len(labels):
        raise BankError(f"{name} has {len(entries)} entries for {len(labels)} items")
    return entries


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array
