"""Checks of single options, with messages that name the option."""

import difflib
import os
from collections import Counter
from collections.abc import Collection, Iterable
from numbers import Integral, Real

from cdcat.errors import CdcatError

ErrorType = type[CdcatError]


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
        if number >= minimum and (maximum is None or number <= maximum):
            return number
    bounds = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum:,}"
    raise error(f"{name} must be a whole number {bounds}, not {value!r}")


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
        number = float(value)
        above = number >= low if ends[0] == "[" else number > low
        below = number <= high if ends[1] == "]" else number < high
        if above and below:
            return number
    raise error(f"{name} must be a number in {ends[0]}{low:g}, {high:g}{ends[1]}, not {value!r}")


def one_of(
    value: object, name: str, choices: Collection[str], error: ErrorType = CdcatError
) -> str:
    """Return the choice that `value` names, in any letter case."""
    for choice in choices:
        if isinstance(value, str) and value.lower() == choice.lower():
            return choice
    raise error(
        f"unknown {name} {value!r}{suggestion(value, choices)} (choices: {', '.join(choices)})"
    )


def suggestion(value: object, choices: Iterable[str]) -> str:
    """Return "; did you mean ...?" if a choice is close to `value`, else nothing."""
    close = difflib.get_close_matches(str(value), list(choices), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


def some(labels: Iterable[object], most: int = 5) -> str:
    """List the first few labels, for a message."""
    listed = list(labels)
    shown = ", ".join(repr(str(label)) for label in listed[:most])
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most:,} more"


def unique_labels(values: object, name: str, error: ErrorType = CdcatError) -> tuple[str, ...]:
    """Return labels as text, refusing blanks and duplicates."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise error(f"{name} must be a list of labels, not {values!r}")
    labels = tuple("" if value is None or value != value else str(value) for value in values)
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
