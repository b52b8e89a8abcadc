"""Tell whether a user's own code is that which a saved test began with, without running it.

Only the code itself and its plain settings count, not the globals or libraries that it calls:
those change for reasons that have nothing to do with the test.
"""

import dis
import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from inspect import signature
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from cdcat.parts import Part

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
    if isinstance(value, Part):
        built_in_name = getattr(value, "name", None)
        return inner((built_in_name, tuple(_methods(type(value))), tuple(_settings(value))))
    if isinstance(value, MethodType):
        return inner(value.__func__)
    return inner(tuple(_methods(type(value)))) if not within else None


def _enclosed(function: FunctionType) -> Iterator[Any]:
    """Yield the values that a nested function takes from around it, but for those it changes."""
    changed = _stored(function, "STORE_DEREF")
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name not in changed:
            with suppress(ValueError):  # it has no value yet
                yield cell.cell_contents


def _settings(part: Part) -> Iterator[tuple[str, Any]]:
    """Yield a part's constants and attributes, but for those that it changes as it works."""
    members = _members(type(part))
    changed = {name for name, member in members.items() if isinstance(member, cached_property)}
    for method in _methods(type(part)):
        changed |= _stored(method, "STORE_ATTR")
    arguments = signature(type(part).__init__).parameters
    for name in sorted({*members, *getattr(part, "__dict__", ())} - changed):
        if not isinstance(members.get(name), property | FunctionType):
            value = getattr(part, name, None)
            yield name, _frozen(value) if name.lstrip("_") in arguments else value


def _frozen(argument: Any) -> Any:
    """Return a container that the user passed in as one that counts, since it is no cache."""
    if isinstance(argument, Mapping):
        return tuple(sorted(map(_frozen, argument.items()), key=lambda pair: str(pair[0])))
    if isinstance(argument, list | tuple):
        return tuple(map(_frozen, argument))
    if isinstance(argument, set):
        return frozenset(argument)
    return np.asarray(argument) if hasattr(argument, "__array__") else argument


def _stored(function: FunctionType, instruction: str) -> set[str]:
    return {step.argval for step in dis.get_instructions(function) if step.opname == instruction}


def _members(kind: type) -> dict[str, Any]:
    """Return what the user's own classes define, without Python's machinery."""
    own = [base for base in reversed(kind.__mro__) if not base.__module__.startswith("cdcat.")]
    members = {name: member for base in own for name, member in vars(base).items()}
    return {
        name: members[name]
        for name in sorted(members)
        if name == "__call__" or not name.startswith(("__", "_abc_"))
    }


def _methods(kind: type) -> Iterator[FunctionType]:
    for member in _members(kind).values():
        function = member.fget if isinstance(member, property) else member
        function = getattr(function, "__func__", function)  # of a static or class method
        if isinstance(function, FunctionType):
            yield function
