"""Tell whether a user's own code is that which a saved test began with, without running it.

The code and its settings count. The globals and libraries that it calls do not, since those change
for reasons that have nothing to do with the test. Nor do caches: whatever the code itself changes
as it works, and attributes that start with an underscore and are no argument of `__init__`.
"""

import dis
import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from inspect import ismemberdescriptor
from itertools import pairwise
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat.parts import Part

PYTHON = sys.implementation.cache_tag
LIBRARIES = sys.stdlib_module_names | {"cdcat", "numpy", "pandas", "scipy"}
CALLED_BY_ENGINE = {"__call__", "check_bank", "scores", "measures", "rescore", "admits"}
CALLED_BY_ENGINE |= {"note_given", "done", "progress", "estimate", "probabilities"}
MUTATORS = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "clear", "fill"}
MAX_DEPTH = 24


def code_mark(own: Iterable[object]) -> str | None:
    """Return a digest of these functions or objects, tagged with this version of Python."""
    described = [_described(one, ()) for one in own]
    if not described:
        return None
    return f"{PYTHON} {hashlib.sha256(repr(described).encode()).hexdigest()[:16]}"


def marks_differ(saved: str | None, given: str | None) -> bool:
    """Compare two marks. Those of different versions of Python say nothing about each other."""
    return saved is not None and saved.startswith(f"{PYTHON} ") and saved != given


def is_library(module: object) -> bool:
    return str(module).partition(".")[0] in LIBRARIES


def _described(value: Any, within: tuple[int, ...]) -> Any:
    """Return what is lasting about a value, as data whose `repr` is the same in every process."""
    if id(value) in within or len(within) > MAX_DEPTH:  # a function may refer to itself
        return None
    inner = partial(_described, within=(*within, id(value)))
    if isinstance(value, str | bytes | int | float | None) and not isinstance(value, np.generic):
        return value
    if isinstance(value, list | tuple):
        return [*map(inner, value)]
    if isinstance(value, Mapping | Set):
        entries = value.items() if isinstance(value, Mapping) else value
        return sorted(repr(inner(entry)) for entry in entries)
    if isinstance(value, partial):
        return inner((value.func, value.args, value.keywords))
    if isinstance(value, MethodType):
        return inner((value.__func__, dict(_settings(value.__self__, {value.__name__}))))
    if isinstance(value, CodeType):
        return _code_digest(value)
    if isinstance(value, FunctionType):
        if is_library(value.__module__) and "<locals>" not in value.__qualname__:
            return value.__name__
        return inner((value.__code__, value.__defaults__, value.__kwdefaults__, *_enclosed(value)))
    return _described_object(value, inner)


def _described_object(value: Any, inner: partial[Any]) -> Any:
    kind = type(value)
    if isinstance(value, ItemBank):
        return value.fingerprint
    if isinstance(value, type | ModuleType):
        return value.__name__
    if isinstance(value, Part) or not is_library(kind.__module__):
        methods = [*_methods(kind).values()] if isinstance(value, Part) or callable(value) else []
        name = value.name if isinstance(value, Part) and hasattr(kind, "name") else None
        return inner((name, methods, dict(_settings(value, CALLED_BY_ENGINE))))
    if hasattr(kind, "__array__"):
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            return inner(array.tolist())
        with np.errstate(over="ignore"):  # single precision hides other machines' rounding
            return hashlib.sha256(array.astype("<f4").tobytes()).hexdigest()
    if hasattr(value, "__wrapped__"):  # by a cache
        return inner(value.__wrapped__)
    return getattr(value, "__name__", kind.__name__)


@lru_cache(maxsize=256)
def _code_digest(code: CodeType) -> str:
    """Digest what a function does. Its comments, docstring and local names play no part."""
    named = {*dis.hasconst, *dis.hasname}
    steps = [
        (step.opname, _described(step.argval, ()) if step.opcode in named else step.arg)
        for step in dis.get_instructions(code)
    ]
    return hashlib.sha256(repr(steps).encode()).hexdigest()


@lru_cache(maxsize=256)
def _changed_by(code: CodeType) -> frozenset[str]:
    """Return the attributes and enclosed variables that this code assigns to or alters in place."""
    steps = list(dis.get_instructions(code))
    changed = {step.argval for step in steps if step.opname in ("STORE_ATTR", "STORE_DEREF")}
    loads = [step for step in steps if step.opname in ("LOAD_ATTR", "LOAD_DEREF")]
    # In `self.table[key] = value`, the load of `table` starts where the store does.
    stores = {_start(step) for step in steps if step.opname in ("STORE_SUBSCR", "STORE_SLICE")}
    changed |= {step.argval for step in loads if _start(step) in stores}
    for load, step in pairwise(steps):
        if step.opname in ("LOAD_METHOD", "LOAD_ATTR") and step.argval in MUTATORS:
            changed.add(str(load.argval))
    if {"setattr", "__setattr__"} & set(code.co_names):
        changed |= {constant for constant in code.co_consts if isinstance(constant, str)}
    return frozenset(changed)


def _start(step: dis.Instruction) -> object:
    return step.positions and (step.positions.lineno, step.positions.col_offset)


def _enclosed(function: FunctionType) -> Iterator[Any]:
    """Yield the values that a nested function takes from around it, but for those it changes."""
    changed = _changed_by(function.__code__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name not in changed:
            with suppress(ValueError):  # it has no value yet
                yield cell.cell_contents


def _settings(value: object, called: Set[str]) -> Iterator[tuple[str, Any]]:
    """Yield an object's constants and attributes, less what the `called` methods change."""
    members, methods = _members(type(value)), _methods(type(value))
    skipped = {name for name, one in members.items() if hasattr(one, "__get__")}
    skipped -= {name for name, one in members.items() if ismemberdescriptor(one)}  # slots
    waiting = [*called & methods.keys()]
    for name in waiting:  # which grows by the methods that these call
        code = methods[name].__code__
        skipped |= _changed_by(code)
        waiting += [other for other in code.co_names if other in methods and other not in waiting]
    initialiser = getattr(type(value).__init__, "__code__", None)
    arguments = (
        initialiser.co_varnames[: initialiser.co_argcount + initialiser.co_kwonlyargcount]
        if initialiser
        else ()
    )
    for name in {*members, *getattr(value, "__dict__", ())} - skipped:
        if not name.startswith("_") or name.lstrip("_") in arguments:
            yield name, getattr(value, name, None)


def _members(kind: type) -> dict[str, Any]:
    """Return what the user's own classes define, without Python's machinery."""
    own = [base for base in reversed(kind.__mro__) if not is_library(base.__module__)]
    members = {name: member for base in own for name, member in vars(base).items()}
    return {
        name: members[name] for name in sorted(members) if name == "__call__" or name[:2] != "__"
    }


def _methods(kind: type) -> dict[str, FunctionType]:
    found = {}
    for name, member in _members(kind).items():
        if isinstance(member, property):
            member = member.fget
        elif isinstance(member, cached_property):
            member = member.func
        member = getattr(member, "__wrapped__", member)  # a static, class or cached method
        if isinstance(member, FunctionType):
            found[name] = member
    return found
