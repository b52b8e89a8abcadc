"""The design of an adaptive test: how it starts, picks items, stops and estimates."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import MISSING, dataclass, fields
from inspect import signature
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from cdcat._bank.bank import ItemBank
from cdcat._bank.models import Floats
from cdcat._design.identity import code_mark
from cdcat._design.stopping import RULES, StoppingRule
from cdcat._util.options import one_of, real_number, suggestion, unique_labels, whole_number
from cdcat.constraints import KINDS, Constraint
from cdcat.errors import DesignError
from cdcat.exposure import METHODS, ExposureMethod, RestrictiveProgressive

INDICES = ("gdi", "pwkl", "mpwkl", "kl", "mi", "she", "jsd", "random")
ESTIMATORS = ("map", "mle", "eap")
START_RULES = ("best", "random", "one-per-attribute")

IndexFunction = Callable[[ItemBank, Floats], ArrayLike]
Part = TypeVar("Part")


@dataclass(frozen=True, kw_only=True)
class Design:
    """An adaptive test's rules. What `simulate` runs with them is what a `Session` delivers.

    index: a name, or a function of (bank, posterior) that returns a score per item, best highest.
    max_items, min_items: the longest test, and the shortest that `stop` may end.
    stop: `ProfileThreshold`, `AttributeThreshold`, or None for fixed length.
    start: "best", "random", "one-per-attribute" or a list of item IDs. None leaves it to the
        exposure method, and otherwise means "best".
    exposure: a method from `cdcat.exposure`, or its short name.
    max_exposure: the largest share of examinees that may see one item.
    constraints: objects from `cdcat.constraints`.
    estimator: "map", "mle" or "eap".
    """

    index: str | IndexFunction = "gdi"
    max_items: int
    min_items: int = 1
    stop: StoppingRule | None = None
    start: str | Sequence[object] | None = None
    exposure: ExposureMethod | str | None = None
    max_exposure: float | None = None
    constraints: Sequence[Constraint] = ()
    estimator: str = "map"

    def __post_init__(self) -> None:
        checked: dict[str, object] = {
            "index": checked_index(self.index),
            "max_items": whole_number(self.max_items, "max_items", error=DesignError),
            "min_items": whole_number(self.min_items, "min_items", error=DesignError),
            "start": _checked_start(self.start),
            "exposure": _checked_exposure(self.exposure),
            "constraints": _checked_constraints(self.constraints),
            "estimator": one_of(self.estimator, "estimator", ESTIMATORS, DesignError),
        }
        if self.max_exposure is not None:
            cap = real_number(self.max_exposure, "max_exposure", 0, 1, "(]", DesignError)
            checked["max_exposure"] = cap
        self.__dict__.update(checked)
        if self.stop is not None and type(self.stop) not in RULES.values():
            raise DesignError(
                f"stop must be a ProfileThreshold, an AttributeThreshold or None, not {self.stop!r}"
            )
        if self.min_items > self.max_items:
            raise DesignError(f"min_items ({self.min_items}) is above max_items ({self.max_items})")
        if isinstance(self.start, tuple) and len(self.start) > self.max_items:
            raise DesignError(f"start lists {len(self.start)} items, more than max_items")
        if isinstance(self.exposure, RestrictiveProgressive) and self.max_exposure is None:
            raise DesignError("exposure 'rp' needs max_exposure, its r: try max_exposure=0.2")

    @property
    def method(self) -> ExposureMethod | None:
        """The exposure method as an object, however it was given."""
        return self.exposure if isinstance(self.exposure, ExposureMethod) else None

    @property
    def needs_counts(self) -> bool:
        """Whether one examinee's items depend on those that earlier examinees saw."""
        return self.max_exposure is not None or bool(self.method and self.method.needs_counts)

    @property
    def code_mark(self) -> str | None:
        """A digest of the user's own code in the design, if it has any."""
        return code_mark([] if isinstance(self.index, str) else [self.index])

    def replace(self, **changes: Any) -> Design:
        """Return a copy with some options changed."""
        options = {field.name: getattr(self, field.name) for field in fields(self)}
        return _build(type(self), options | changes)

    def to_dict(self) -> dict[str, Any]:
        """Return the options that are set, as JSON or TOML holds them.

        A user's own index appears as {"function": its name}.
        """
        data = {
            "index": self.index if isinstance(self.index, str) else {"function": _name(self.index)},
            "max_items": self.max_items,
            "min_items": self.min_items,
            "stop": self.stop and _tagged(self.stop, "rule", RULES),
            "start": list(self.start) if isinstance(self.start, tuple) else self.start,
            "exposure": self.method and _tagged(self.method, "method", METHODS),
            "max_exposure": self.max_exposure,
            "constraints": [_tagged(part, "kind", KINDS) for part in self.constraints],
            "estimator": self.estimator,
        }
        return {option: value for option, value in data.items() if value}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], index: IndexFunction | None = None) -> Design:
        """Undo `to_dict`. `index` supplies a user's own function again."""
        if not isinstance(data, Mapping):
            raise DesignError(f"a design must be a table of options, not {data!r}")
        options = dict(data)
        if isinstance(options.get("index"), Mapping):
            name = options["index"].get("function")
            if not callable(index):
                raise DesignError(f"this design uses your own index {name!r}: pass it as index=")
            if _name(index) != name:
                raise DesignError(f"this design uses the index {name!r}, not {_name(index)!r}")
            options["index"] = index
        elif index is not None:
            raise DesignError("index= is only for a design that uses your own index function")
        if isinstance(options.get("stop"), Mapping):
            options["stop"] = _untagged({"rule": "profile", **options["stop"]}, "rule", RULES)
        if isinstance(options.get("exposure"), Mapping):
            options["exposure"] = _untagged(options["exposure"], "method", METHODS)
        if isinstance(options.get("constraints"), list):
            options["constraints"] = [
                _untagged(part, "kind", KINDS) if isinstance(part, Mapping) else part
                for part in options["constraints"]
            ]
        return _build(cls, options)


def require_design(design: object) -> Design:
    if not isinstance(design, Design):
        raise DesignError(f"design must be a Design, not {type(design).__name__}")
    return design


def checked_index(index: Any) -> str | IndexFunction:
    if not callable(index):
        return one_of(index, "index", INDICES, DesignError)
    try:
        with suppress(ValueError):  # a compiled function may have no signature
            signature(index).bind("bank", "posterior")
    except TypeError:
        raise DesignError(f"the index {_name(index)!r} must take (bank, posterior)") from None
    return index


def _checked_start(start: object) -> str | tuple[str, ...] | None:
    if start is None:
        return None
    if isinstance(start, str):
        return one_of(start, "start rule (item IDs go in a list)", START_RULES, DesignError)
    return unique_labels(start, "start", DesignError) or None


def _checked_exposure(exposure: object) -> ExposureMethod | None:
    if exposure is None or type(exposure) in METHODS.values():
        return exposure  # type: ignore[return-value]
    name = one_of(exposure, "exposure method", [*METHODS, "none"], DesignError)
    return METHODS[name]() if name in METHODS else None


def _checked_constraints(constraints: Any) -> tuple[Constraint, ...]:
    parts = tuple(constraints) if np.iterable(constraints) else (constraints,)
    for part in parts:
        if not isinstance(part, Constraint):
            raise DesignError(f"constraints must come from cdcat.constraints, not {part!r}")
    return parts


def _name(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _tagged(part: Any, tag: str, classes: Mapping[str, type]) -> dict[str, Any]:
    data = {tag: next(name for name, kind in classes.items() if isinstance(part, kind))}
    for field, value in vars(part).items():
        if isinstance(value, tuple):
            value = list(value) if field == "items" else dict(value)
        if value is not None:
            data[field] = value
    return data


def _untagged(data: Mapping[str, Any], tag: str, classes: Mapping[str, type[Part]]) -> Part:
    options = dict(data)
    return _build(classes[one_of(options.pop(tag, None), tag, classes, DesignError)], options)


def _build(kind: type[Part], options: Mapping[str, Any]) -> Part:
    known = {field.name: field.default for field in fields(kind)}  # type: ignore[arg-type]
    for option in options.keys() - known.keys():
        raise DesignError(f"{kind.__name__} has no option {option!r}{suggestion(option, known)}")
    for option, default in known.items():
        if default is MISSING and option not in options:
            raise DesignError(f"{kind.__name__} needs {option}")
    return kind(**options)
