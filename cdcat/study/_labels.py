"""A few words for an option or a condition that the user did not name."""

from __future__ import annotations

import dataclasses
import hashlib
import inspect
import itertools
import sys
from collections.abc import Iterator, Mapping, Set
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._design.design import Design
from cdcat._util.options import LARGEST_COUNT, shown
from cdcat.indices import GDI, Auto
from cdcat.parts import Exposure, Index

MAX_DEPTH = 6  # of objects within objects; one may hold itself
MAX_ENTRIES = 12
MAX_LISTED = 5  # in a design's start, or a population's profiles

Level = str | int | float


def describe(value: Any, depth: int = 0) -> str:
    """Name a value in the same words in every process: never by its address in memory."""
    if value is None:
        return "none"
    if isinstance(value, Level | np.generic | Enum):
        return shown(value) if _is_huge(value) else str(value)
    if depth > MAX_DEPTH:
        return "..."
    inner = partial(describe, depth=depth + 1)
    if isinstance(value, ItemBank):
        return f"{len(value):,} items ({value.fingerprint[:6]})"
    if isinstance(value, Design):
        return describe_options(value)
    if isinstance(value, partial):
        keywords = itertools.starmap(words, value.keywords.items())
        return ", ".join([inner(value.func), *map(inner, value.args), *keywords])
    if inspect.ismethod(value):
        return f"{inner(value.__self__)}.{value.__name__}"
    if callable(value) and isinstance(getattr(value, "__name__", None), str):
        return value.__name__
    if isinstance(value, Mapping):
        return _listed("{}", [f"{inner(key)}: {inner(entry)}" for key, entry in value.items()])
    if isinstance(value, Set):
        return _listed("{}", sorted(map(inner, value)))
    if isinstance(value, list | tuple):
        return _listed("[]", list(map(inner, value)))
    if hasattr(type(value), "__array__"):
        array = np.asarray(value)
        if array.size > MAX_ENTRIES and array.dtype != object:
            return f"[{_summed_up(array.size, array.tobytes())}]"
        return inner(array.tolist())
    return _describe_object(value, depth)


def describe_options(condition: Any) -> str:
    """Name a `Design` or a `Population` by the options that are not at their defaults."""
    options = dict(_changed_fields(condition))
    if isinstance(condition, Design):
        options = {"index": labelled_index(condition)} | options
    parts = [
        f"{len(value):,} {option}" if _is_long(value) else words(option, value)
        for option, value in options.items()
    ]
    return ", ".join(parts) or "default"


def labelled_index(design: Design) -> Any:
    """Labels are made before any bank, and call the default by its name on a binary one."""
    return GDI.name if design.index == Auto.name else design.index


def is_not_as_labelled(design: Design, bank: ItemBank) -> bool:
    return design.index == Auto.name and not isinstance(Auto.chosen_for(bank), GDI)


def level_of(value: Any) -> Level:
    """Return what stands for an option's value in a table."""
    plain = value.item() if isinstance(value, np.generic) else value
    return plain if isinstance(plain, Level) and not _is_huge(plain) else describe(plain)


def words(option: str, value: Any) -> str:
    """Return an option's part of a label. Its name is left out where the value speaks for it."""
    level = level_of(value)
    if level == "none":
        return "no control" if option == "exposure" else f"no {option}"
    return level if isinstance(level, str) and option != "start" else f"{option}={level}"


def _describe_object(value: Any, depth: int) -> str:
    kind = type(value)
    package = kind.__module__.partition(".")[0]
    if package in sys.stdlib_module_names and " at 0x" not in str(value):
        return str(value)  # such as a path or a date
    is_built_in = package == "cdcat" and dataclasses.is_dataclass(value)
    attributes = _public_attributes(value)
    if is_built_in:
        attributes = ((name, _thawed(entry)) for name, entry in _changed_fields(value))
    settings = [f"{name}={describe(entry, depth + 1)}" for name, entry in attributes]
    if is_built_in and isinstance(value, Index | Exposure):
        return " ".join([value.name, *settings])  # the short name that `Design` takes
    return f"{kind.__name__}({', '.join(settings)})" if settings else kind.__name__


def _thawed(entry: Any) -> Any:
    """Return the pairs in which a built-in part keeps a mapping as that mapping again."""
    is_pairs = isinstance(entry, tuple) and all(isinstance(one, tuple) for one in entry)
    return dict(entry) if is_pairs else entry


def _changed_fields(value: Any) -> Iterator[tuple[str, Any]]:
    for field in dataclasses.fields(value):
        entry = getattr(value, field.name)
        if not (isinstance(entry, Level | tuple | None) and entry == field.default):
            yield field.name, entry


def _public_attributes(value: Any) -> Iterator[tuple[str, Any]]:
    slots = inspect.getmembers(type(value), inspect.ismemberdescriptor)
    for name in [*getattr(value, "__dict__", ()), *dict(slots)]:
        if not name.startswith("_") and hasattr(value, name):
            yield name, getattr(value, name)


def _is_huge(value: Any) -> bool:
    """Tell a number that no table can hold, and that Python may refuse to spell out."""
    return isinstance(value, int) and abs(value) > LARGEST_COUNT


def _is_long(value: Any) -> bool:
    is_list = isinstance(value, list | tuple | Mapping) or np.ndim(value) > 0
    return is_list and len(value) > MAX_LISTED


def _listed(brackets: str, entries: list[str]) -> str:
    text = ", ".join(entries)
    if len(entries) > MAX_ENTRIES:
        text = _summed_up(len(entries), text.encode(errors="replace"))
    return brackets[0] + text + brackets[1]


def _summed_up(n_values: int, content: bytes) -> str:
    return f"{n_values:,} values ({hashlib.sha256(content).hexdigest()[:6]})"
