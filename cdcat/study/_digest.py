"""Tell whether a design, with the user's code in it, is that of a saved cell."""

import dataclasses
import dis
import hashlib
import io
import os
import pickle
import sys
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._design.design import Design
from cdcat._design.identity import is_library
from cdcat._design.naming import IndexLike
from cdcat._run.simulation import item_scores
from cdcat.study._labels import labelled_index

CLASS_MACHINERY = ("__dict__", "__weakref__", "__slotnames__", "_abc_impl")


class Digest(NamedTuple):
    text: str
    has_own_code: bool


def code_digest(value: object) -> Digest:
    """Digest a value, with the user's functions and classes in it and all that they refer to.

    What cannot be digested gets a value that never recurs, so that its cells are run again.
    """
    stream = io.BytesIO()
    describer = _Describer(stream)
    try:
        describer.dump(value)
    except Exception:  # pickling runs the user's code, which may raise anything
        return Digest(os.urandom(16).hex(), has_own_code=True)
    return Digest(hashlib.sha256(stream.getvalue()).hexdigest(), describer.met_own_code)


def design_digest(design: Design) -> Digest:
    """Digest every option of a design, so that a user's object counts wherever it sits."""
    options = {field.name: getattr(design, field.name) for field in dataclasses.fields(design)}
    return code_digest([*(options | {"index": labelled_index(design)}).values()])


def score_digest(index: IndexLike, bank: ItemBank) -> str:
    """Digest an index's scores on some posteriors, to notice a change in a file that it reads."""
    rng, digest = np.random.default_rng(0), hashlib.sha256()
    for sharpness in (0, 1, 4, 16):
        posterior = bank.prior * rng.uniform(0.1, 1, len(bank.prior)) ** sharpness
        digest.update(item_scores(bank, posterior / posterior.sum(), index).tobytes())
    return digest.hexdigest()


class _Describer(pickle.Pickler):
    """Writes the user's code by content, where pickle would write its name. Never read back."""

    met_own_code = False

    def persistent_id(self, value: Any) -> Any:
        # The order of a set of strings differs from process to process.
        if type(value) in (set, frozenset) and all(type(entry) is str for entry in value):
            return sorted(value)
        # Pickle would tell a string met twice from two equal ones, as code and TOML give.
        if type(value) is str:
            return value.encode(errors="surrogatepass")
        return None

    def reducer_override(self, value: Any) -> Any:
        content = _content(value)
        self.met_own_code |= content is not None
        # As state, the content may refer back to the value.
        return NotImplemented if content is None else (tuple, (), [content])


def _content(value: Any) -> Any:
    if isinstance(value, FunctionType):
        is_nested = "<locals>" in value.__code__.co_qualname  # it may enclose the user's values
        is_fixed = is_library(value.__globals__.get("__name__")) and not is_nested
        return None if is_fixed else _function(value)
    if isinstance(value, CodeType):
        return (
            sys.version_info[:2],
            value.co_code,
            value.co_consts,
            value.co_names,
            value.co_varnames,
        )
    if isinstance(value, ModuleType):
        if is_library(value.__name__):
            return value.__name__
        return {name: entry for name, entry in vars(value).items() if not name.startswith("__")}
    if isinstance(value, type):
        if is_library(value.__module__):
            return None
        members = {name: one for name, one in vars(value).items() if name not in CLASS_MACHINERY}
        return value.__bases__, members
    if isinstance(value, MappingProxyType):
        return dict(value)
    if isinstance(value, property):
        return value.fget
    if isinstance(value, cached_property):
        return value.func
    # A cache, a static method or a class method.
    if hasattr(value, "__wrapped__") and not is_library(getattr(value, "__module__", None)):
        return value.__wrapped__, getattr(value, "__self__", None), _public_state(value)
    return None


def _public_state(value: Any) -> dict[str, Any]:
    state = getattr(value, "__dict__", {})
    return {name: entry for name, entry in state.items() if not name.startswith("__")}


def _function(function: FunctionType) -> tuple[Any, ...]:
    steps, known = list(_instructions(function.__code__)), function.__globals__
    used = (step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    return (
        function.__code__,
        function.__defaults__,
        function.__kwdefaults__,
        vars(function),
        [cell.cell_contents for cell in function.__closure__ or ()],
        {name: known[name] for name in used if name in known},
        [import_module(step.argval) for step in steps if step.opname == "IMPORT_NAME"],
    )


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
