"""Parts by their names, and as the plain tables of JSON and TOML."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import MISSING, fields, is_dataclass
from inspect import signature
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from cdcat._bank.bank import ItemBank
from cdcat._design.returned import name_of
from cdcat._ext.common import Floats
from cdcat._util.labelled import aligned
from cdcat._util.options import one_of, shown, suggestion
from cdcat.errors import DesignError
from cdcat.parts import Index, Part, State

IndexFunction = Callable[[ItemBank, Floats], ArrayLike]
IndexLike = str | Index | IndexFunction
Built = TypeVar("Built")


class FunctionIndex(Index):
    """A function of (bank, posterior), called for one test at a time."""

    def __init__(self, function: IndexFunction) -> None:
        self.function, self.__name__ = function, name_of(function)

    def scores(self, state: State) -> Floats:
        bank, scores = state.bank, np.empty((len(state), len(state.bank)))
        plain = scores.dtype, (len(bank),)
        for row, posterior in zip(scores, state.posterior, strict=True):
            result = self.function(bank, posterior)
            if type(result) is not np.ndarray or (result.dtype, result.shape) != plain:
                result = self._by_item(result, bank)
            row[:] = result
        return scores

    def _by_item(self, result: Any, bank: ItemBank) -> Floats:
        name = f"the result of the index {self.__name__!r}"
        if not np.iterable(result):
            raise DesignError(f"{name} must be one score per item, not {shown(result)}")
        return aligned(result, name, bank.items, error=DesignError)


def is_built_in(part: object) -> bool:
    """Tell cdcat's own parts from users', subclasses of the former included."""
    return isinstance(part, Part) and type(part) in part.built_in.values()


def is_compiled(part: Part) -> bool:
    """Tell whether the kernels can do this part's work."""
    return "kernel_options" in vars(type(part)) and is_built_in(part)


def own_code(option: object) -> Iterator[object]:
    """Yield the user's own functions and parts in an option of a design, however deep."""
    if option is None or type(option) is str:
        return
    if isinstance(option, tuple):
        for entry in option:
            yield from own_code(entry)
    elif is_built_in(option):
        yield from own_code(tuple(vars(option).values()))
    elif isinstance(option, Part) or callable(option):
        yield option


def checked_part(given: Any, kind: type[Part]) -> Any:
    """Return a part of this kind, from an object or a built-in one's name."""
    if isinstance(given, kind):
        return given
    if isinstance(given, type) and issubclass(given, kind):
        raise DesignError(f"the {kind.kind} must be an object: write {given.__name__}()")
    if not isinstance(given, str):
        raise DesignError(
            f"unknown {kind.kind} {shown(given)}: give a name, or a cdcat.parts.{kind.__name__}"
        )
    return built(kind.built_in[one_of(given, kind.kind, kind.built_in, DesignError)], {})


def shortest_form(given: Any, kind: type[Part]) -> Any:
    """Check a part, and return its name if that says everything."""
    part = checked_part(given, kind)
    if not is_built_in(part) or is_dataclass(part):
        return part
    return given.lower() if isinstance(given, str) else part.name


def checked_index(index: Any) -> IndexLike:
    if isinstance(index, Mapping):
        return from_table(index, "name", Index.built_in)
    is_part_class = isinstance(index, type) and issubclass(index, Part)
    if isinstance(index, Part) or is_part_class or not callable(index):
        return shortest_form(index, Index)
    try:
        with suppress(ValueError):  # a compiled function may have no signature
            signature(index).bind("bank", "posterior")
    except TypeError:
        raise DesignError(f"the index {name_of(index)!r} must take (bank, posterior)") from None
    return index


def as_index(index: IndexLike) -> Index:
    """Return a checked index as an object."""
    if isinstance(index, str):
        return Index.built_in[index]()
    return index if isinstance(index, Index) else FunctionIndex(index)


def to_table(option: Any, tag: str) -> Any:
    """Return an option as plain data. A built-in part's name stands under `tag`."""
    if option is None or type(option) is str:
        return option
    if is_built_in(option):
        return {tag: option.name} | plain_fields(option)
    if isinstance(option, Part):
        return {"class": name_of(option)}
    return {"function": name_of(option)} if callable(option) else option


def plain_fields(part: object) -> dict[str, Any]:
    """Return the fields that are set. A tuple of pairs is a frozen mapping."""
    table: dict[str, Any] = {}
    for field, value in vars(part).items():
        if isinstance(value, tuple) and all(isinstance(pair, tuple) for pair in value):
            table[field] = {str(key): to_table(entry, "name") for key, entry in value}
        elif value is not None:
            table[field] = list(value) if isinstance(value, tuple) else to_table(value, "name")
    return table


def from_table(table: Mapping[str, Any], tag: str, classes: Mapping[str, type[Built]]) -> Built:
    """Undo `to_table`."""
    options = dict(table)
    if own := options.get("class", options.get("function")):
        kind = getattr(next(iter(classes.values())), "kind", "constraint")
        advice = "it as index=, or the whole design" if kind == Index.kind else "the design"
        raise DesignError(
            f"this design uses your own {kind} {shown(own)}: pass {advice} as design="
        )
    return built(classes[one_of(options.pop(tag, None), tag, classes, DesignError)], options)


def built(kind: type[Built], options: Mapping[str, Any]) -> Built:
    """Call a class with options from a file, refusing unknown and missing ones by name."""
    known = {field.name: field.default for field in (fields(kind) if is_dataclass(kind) else ())}
    if unknown := [option for option in options if option not in known]:
        hint = suggestion(unknown[0], known)
        raise DesignError(f"{kind.__name__} has no option {shown(unknown[0])}{hint}")
    if missing := [name for name in known if known[name] is MISSING and name not in options]:
        raise DesignError(f"{kind.__name__} needs {missing[0]}")
    return kind(**options)
