"""Tell whether a user's own code is that which a saved test began with, without running it.

Only the code itself and its plain settings count, not the globals or libraries that it calls:
those change for reasons that have nothing to do with the test.
"""

import dis
import hashlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

PYTHON = sys.implementation.cache_tag


def code_mark(own: Iterable[object]) -> str | None:
    """Return a digest of these functions or objects, tagged with this version of Python."""
    described = [_described(one, ()) for one in own]
    if not described:
        return None
    return f"{PYTHON} {hashlib.sha256(repr(described).encode()).hexdigest()[:16]}"


def marks_differ(saved: str | None, given: str | None) -> bool:
    """Compare two marks. Those of different versions of Python say nothing about each other."""
    return saved is not None and saved.startswith(f"{PYTHON} ") and saved != given


def _described(value: Any, within: tuple[int, ...]) -> Any:
    """Return what is lasting about a value. Lists and mappings may be caches, so they give None."""
    if id(value) in within:  # a function may refer to itself
        return None
    inner = partial(_described, within=(*within, id(value)))
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        with np.errstate(over="ignore"):  # single precision hides other machines' rounding
            return hashlib.sha256(value.astype("<f4").tobytes()).hexdigest()
    if isinstance(value, str | bytes | int | float | None):
        return value
    if isinstance(value, tuple):
        return [*map(inner, value)]
    if isinstance(value, frozenset):
        return sorted(repr(inner(entry)) for entry in value)
    if isinstance(value, partial):
        return inner((value.func, value.args, tuple(sorted(value.keywords.items()))))
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, inner(value.co_consts)]
    if isinstance(value, FunctionType):
        defaults = (value.__defaults__, tuple(sorted((value.__kwdefaults__ or {}).items())))
        return inner((value.__code__, defaults, tuple(_enclosed(value))))
    if isinstance(value, MethodType):
        return inner(value.__func__)
    return inner(tuple(_methods(type(value)))) if not within else None


def _enclosed(function: FunctionType) -> Iterator[Any]:
    """Yield the values that a nested function takes from around it, but for those it changes."""
    changed = {
        step.argval for step in dis.get_instructions(function) if step.opname == "STORE_DEREF"
    }
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name not in changed:
            with suppress(ValueError):  # it has no value yet
                yield cell.cell_contents


def _methods(kind: type) -> Iterator[FunctionType]:
    for base in kind.__mro__:
        if not base.__module__.startswith("cdcat."):
            members = sorted(vars(base).items())
            yield from (
                member
                for name, member in members
                if isinstance(member, FunctionType) and (name == "__call__" or name[:2] != "__")
            )
