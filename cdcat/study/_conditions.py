"""Name the banks, populations and designs of a study, and cross their options."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from inspect import Parameter, signature
from typing import Any

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._design.design import Design
from cdcat._util.options import suggestion, unique_labels
from cdcat.errors import DesignError, LimitError
from cdcat.exposure import ExposureMethod
from cdcat.study._population import Population

MAX_CELLS = 10**6
STARRED = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)

Level = str | int | float


class Label(str):
    """A condition's name that remembers the varied options, which become columns of the result."""

    factors: Mapping[str, Level] = {}


def vary(base: Any, **options: Any) -> dict[str, Any]:
    """Return every combination of the options, by label, for a `Study`.

    base: a `Design` or `Population` to change, or a function or class that makes a condition from
        the options. A function that takes `seed` is a bank generator, which the study calls later.
    options: each a list of values, or a mapping from your own label to a value.
    """
    make: Callable[..., Any]
    if callable(base):
        make = partial(partial, base) if "seed" in signature(base).parameters else base
    elif isinstance(base, Design | Population):
        make = partial(dataclasses.replace, base)
    else:
        raise DesignError(f"vary needs a Design, a Population or a function, not {base!r}")
    known = signature(base if callable(base) else type(base)).parameters
    if all(one.kind not in STARRED for one in known.values()):
        for option in sorted(options.keys() - known.keys()):
            raise DesignError(f"there is no option {option!r} to vary{suggestion(option, known)}")
    if "seed" in options:
        raise DesignError("the study sets each bank's seed; for more banks, raise replications")
    for option in known.keys() - {"seed", *options} if callable(base) else ():
        if known[option].default is Parameter.empty and known[option].kind not in STARRED:
            raise DesignError(f"vary needs {option} too, as a list of one value or more")
    return {label: make(**chosen) for label, chosen in combinations(options)}


def combinations(
    options: Mapping[str, Any], name: str = ""
) -> Iterator[tuple[Label, dict[str, Any]]]:
    """Yield the label and the values of each combination. `name` goes in front of the label."""
    axes = {option: _levels(option, values) for option, values in options.items()}
    require_few_cells(math.prod(map(len, axes.values())))
    telling = [option for option, axis in axes.items() if len(axis) > 1] or list(axes)
    for levels in itertools.product(*axes.values()):
        factors = dict(zip(axes, levels, strict=True))
        words = [_words(option, factors[option]) for option in telling]
        label = Label(", ".join([name, *words] if name else words))
        label.factors = factors
        yield label, {option: axes[option][level] for option, level in factors.items()}


def require_few_cells(n_cells: int) -> None:
    if n_cells > MAX_CELLS:
        raise LimitError(f"a study of {n_cells:,} cells is past the limit of {MAX_CELLS:,}")


def labelled(given: Any, name: str, checked: Callable[[Any], Any]) -> dict[str, Any]:
    """Return one condition, a list or a mapping of them as checked conditions by label."""
    listed = given if isinstance(given, list | tuple) else [given]
    entries = list(map(checked, given.values() if isinstance(given, Mapping) else listed))
    if not entries:
        raise DesignError(f"{name} is empty; a study needs at least one")
    if isinstance(given, Mapping):
        return by_label(list(given), entries, name)
    return by_label(list(map(describe, entries)), entries, name)


def by_label(labels: list[Any], entries: list[Any], name: str) -> dict[str, Any]:
    texts = unique_labels(labels, f"{name} need different names", DesignError)
    return {
        label if isinstance(label, Label) else text: entry
        for label, text, entry in zip(labels, texts, entries, strict=True)
    }


def describe(value: Any) -> str:
    """Return a few words for an option or a condition that the user did not name."""
    if isinstance(value, Design):
        return ", ".join([describe(value.index), *_changed(value, but="index")])
    if isinstance(value, ExposureMethod):
        return " ".join([value.name, *_changed(value)])
    if dataclasses.is_dataclass(value):
        return ", ".join(_changed(value)) or "default"
    if isinstance(value, partial):
        return ", ".join([describe(value.func), *itertools.starmap(_words, value.keywords.items())])
    if callable(value):
        return getattr(value, "__name__", type(value).__name__)
    if isinstance(value, Mapping):  # as TOML spells a stopping rule or an exposure method
        return " ".join(itertools.starmap(_words, value.items()))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(describe, value))}]"
    if isinstance(value, ItemBank):
        return f"{len(value):,} items ({value.fingerprint[:6]})"
    return "none" if value is None else str(value)


def _changed(options: Any, but: str = "") -> Iterator[str]:
    for field in dataclasses.fields(options):
        value = getattr(options, field.name)
        is_simple = isinstance(value, Level | tuple | None)
        if field.name == but or (is_simple and value == field.default):
            continue
        is_long = not isinstance(value, str) and hasattr(value, "__len__") and len(value) > 5
        yield f"{len(value):,} {field.name}" if is_long else _words(field.name, value)


def _words(option: str, value: Any) -> str:
    if value is None or (isinstance(value, str) and value == "none"):
        return f"no {option}" if option != "exposure" else "no control"
    is_telling = not isinstance(value, int | float) and option != "start"
    return describe(value) if is_telling else f"{option}={describe(value)}"


def _levels(option: str, values: Any) -> dict[Level, Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise DesignError(f"to vary {option}, give a list of values, not {values!r}")
    if isinstance(values, Mapping):
        pairs = list(values.items())
    else:
        listed = list(itertools.islice(values, MAX_CELLS + 1))
        require_few_cells(len(listed))
        pairs = [(value, value) for value in listed]
    if not pairs:
        raise DesignError(f"to vary {option}, give at least one value")
    plain = [level.item() if isinstance(level, np.generic) else level for level, _ in pairs]
    levels = [level if isinstance(level, Level) else describe(level) for level in plain]
    unique_labels(levels, f"the values of {option}", DesignError)
    return dict(zip(levels, (value for _, value in pairs), strict=True))
