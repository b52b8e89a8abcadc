"""Checks of single options, with messages that name the option."""

import difflib
import inspect
import os
from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np

from cdcat.errors import CdcatError

ErrorType = type[CdcatError]

LARGEST_COUNT = 2**63 - 1  # the most that NumPy and databases can hold
LONGEST_SHOWN = 100


def shown(value: object) -> str:
    """Return a value as a message can quote it: on one short line."""
    try:
        text = repr(value)
    except ValueError:  # Python spells out no integer of thousands of digits
        return "a value with too many digits"
    if "\n" in text:
        return f"a {type(value).__name__}"
    return text if len(text) <= LONGEST_SHOWN else f"{text[:LONGEST_SHOWN]}..."


def is_missing(value: Any) -> bool:
    """Tell None, NaN, and the NA and NaT of pandas."""
    if value is None:
        return True
    if not isinstance(value, Hashable):
        return False
    differs = value != value
    return bool(differs) if isinstance(differs, bool | np.bool_) else differs is value


def true_or_false(value: object, name: str, error: ErrorType = CdcatError) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise error(f"{name} must be True or False, not {shown(value)}")
    return bool(value)


def whole_number(
    value: object,
    name: str,
    minimum: int = 1,
    maximum: int | None = None,
    error: ErrorType = CdcatError,
) -> int:
    """Return `value` as an int within the bounds."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if maximum is None and number > LARGEST_COUNT:
            maximum = LARGEST_COUNT
        if number >= minimum and (maximum is None or number <= maximum):
            return number
    bounds = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum:,}"
    raise error(f"{name} must be a whole number {bounds}, not {shown(value)}")


def real_number(
    value: object,
    name: str,
    low: float,
    high: float,
    ends: str = "[]",
    error: ErrorType = CdcatError,
) -> float:
    """Return `value` as a float in an interval; `ends` is "[]", "(]", "[)" or "()"."""
    if isinstance(value, Real) and not isinstance(value, bool):
        try:
            number = float(value)
        except OverflowError:
            number = np.nan
        above = number >= low if ends[0] == "[" else number > low
        below = number <= high if ends[1] == "]" else number < high
        if above and below:
            return number
    interval = f"{ends[0]}{low:g}, {high:g}{ends[1]}"
    raise error(f"{name} must be a number in {interval}, not {shown(value)}")


def one_of(
    value: object, name: str, choices: Collection[str], error: ErrorType = CdcatError
) -> str:
    """Return the choice that `value` names, in any letter case."""
    for choice in choices:
        if isinstance(value, str) and value.lower() == choice.lower():
            return choice
    hint = suggestion(value, choices)
    raise error(f"unknown {name} {shown(value)}{hint} (choices: {', '.join(choices)})")


def suggestion(value: object, choices: Iterable[str]) -> str:
    """Return "; did you mean ...?" if a choice is close to `value`, else nothing."""
    text = value if isinstance(value, str) else shown(value)
    close = difflib.get_close_matches(text, list(choices), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


def some(labels: Iterable[object], most: int = 5) -> str:
    """List the first few labels, for a message."""
    listed = list(labels)
    first = ", ".join(repr(str(label)) for label in listed[:most])
    return first if len(listed) <= most else f"{first} and {len(listed) - most:,} more"


def as_list(values: Any, name: str, what: str, error: ErrorType = CdcatError) -> list[Any]:
    """Return the entries of a collection or iterator; text and single values are refused."""
    if isinstance(values, str | bytes) or not np.iterable(values):
        raise error(f"{name} must be a list of {what}, not {shown(values)}")
    # Arrow iterates over scalars of its own, which look neither missing nor like text.
    return values.to_pylist() if hasattr(values, "to_pylist") else list(values)


def as_label(value: object, name: str, error: ErrorType = CdcatError) -> str:
    """Return one label as text, which is empty if the value is missing."""
    if isinstance(value, str):
        return str(value)
    if is_missing(value):
        return ""
    if isinstance(value, Hashable):
        with suppress(ValueError):  # too many digits
            return str(value)
    raise error(f"{name}: {shown(value)} is not a label")


def number_text(value: object) -> str:
    """Return a number as text. Tables hold the number 2 as 2.0 wherever a column has a gap."""
    return "0" if value == 0 else str(value).removesuffix(".0")


def unique_labels(values: object, name: str, error: ErrorType = CdcatError) -> tuple[str, ...]:
    """Return labels as text, refusing blanks and duplicates."""
    labels = tuple(as_label(value, name, error) for value in as_list(values, name, "labels", error))
    for place, label in enumerate(labels, start=1):
        if not label.strip():
            raise error(f"{name}: label number {place} is blank")
    if len(set(labels)) < len(labels):
        repeated = [label for label, count in Counter(labels).items() if count > 1]
        raise error(f"{name}: duplicate label {some(repeated)}")
    return labels


def thread_count(threads: object) -> int:
    """Return the number of threads to use; None means every available core."""
    if threads is not None:
        return whole_number(threads, "threads")
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def require_callable(function: Any, name: str, /, *arguments: Any, **options: Any) -> None:
    """Refuse what cannot be called with these arguments, without calling it."""
    if not callable(function):
        raise CdcatError(f"{name} must be a function, not {shown(function)}")
    try:
        inspect.signature(function).bind(*arguments, **options)
    except (TypeError, ValueError) as error:
        raise CdcatError(f"{name} cannot be called as needed: {error}") from None
