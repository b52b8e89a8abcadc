"""The design of an adaptive test: how it starts, picks items, stops and estimates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

import cdcat._design.estimators
import cdcat._design.nonparametric
import cdcat._design.stopping  # noqa: F401  (defining a built-in part makes its name known)
from cdcat._bank.bank import ItemBank
from cdcat._design.identity import code_mark
from cdcat._design.naming import (
    IndexLike,
    as_index,
    built,
    checked_index,
    checked_part,
    from_table,
    own_code,
    plain_fields,
    shortest_form,
    to_table,
)
from cdcat._design.returned import name_of
from cdcat._util.options import one_of, real_number, shown, unique_labels, whole_number
from cdcat.constraints import KINDS, Constraint
from cdcat.errors import DesignError
from cdcat.exposure import RestrictiveProgressive
from cdcat.indices import Auto
from cdcat.parts import Estimator, Exposure, Index, Stop

START_RULES = ("best", "random", "one-per-attribute")


class Parts(NamedTuple):
    """A design's parts as objects, however they were given."""

    scoring: Index
    exposure: Exposure | None
    stop: Stop | None
    estimator: Estimator


@dataclass(frozen=True, kw_only=True)
class Design:
    """An adaptive test's rules. What `simulate` runs with them is what a `Session` delivers.

    Parameters
    ----------
    index : str, Index or function
        What makes an item informative: a name, a `cdcat.parts.Index`, or a function of
        (bank, posterior) that returns a score per item. The highest score wins. "auto" is GDI, or
        MI on a bank with items of more than two answers.
    max_items, min_items : int
        The longest test, and the shortest that `stop` may end.
    stop : Stop, optional
        A rule such as `ProfileThreshold`. Without one, the length is fixed.
    start : str or list of item IDs, optional
        "best", "random" or "one-per-attribute". None leaves it to the exposure method, and
        otherwise means "best".
    exposure : str or Exposure, optional
        A method from `cdcat.exposure`, its short name, or your own.
    max_exposure : float, optional
        The largest share of examinees that may see one item.
    constraints : list
        Objects from `cdcat.constraints`.
    estimator : str or Estimator
        "map", "mle", "eap", or your own.

    Examples
    --------
    >>> design = Design(index="pwkl", max_items=20, exposure="rt", max_exposure=0.3)
    """

    index: IndexLike = "auto"
    max_items: int
    min_items: int = 1
    stop: Stop | None = None
    start: str | Sequence[object] | None = None
    exposure: Exposure | str | None = None
    max_exposure: float | None = None
    constraints: Sequence[Constraint] = ()
    estimator: Estimator | str = "map"

    def __post_init__(self) -> None:
        checked: dict[str, object] = {
            "index": checked_index(self.index),
            "max_items": whole_number(self.max_items, "max_items", error=DesignError),
            "min_items": whole_number(self.min_items, "min_items", error=DesignError),
            "stop": _checked_stop(self.stop),
            "start": _checked_start(self.start),
            "exposure": _checked_exposure(self.exposure),
            "constraints": _checked_constraints(self.constraints),
            "estimator": shortest_form(self.estimator, Estimator),
        }
        if self.max_exposure is not None:
            cap = real_number(self.max_exposure, "max_exposure", 0, 1, "(]", DesignError)
            checked["max_exposure"] = cap
        self.__dict__.update(checked)
        if self.min_items > self.max_items:
            raise DesignError(f"min_items ({self.min_items}) is above max_items ({self.max_items})")
        if isinstance(self.start, tuple) and len(self.start) > self.max_items:
            raise DesignError(f"start lists {len(self.start)} items, more than max_items")
        if isinstance(self.exposure, RestrictiveProgressive) and self.max_exposure is None:
            raise DesignError("exposure 'rp' needs max_exposure, its r: try max_exposure=0.2")

    @property
    def parts(self) -> Parts:
        """The index, exposure method, stopping rule and estimator, as objects."""
        method = None if isinstance(self.exposure, str) else self.exposure
        estimator = self.estimator
        if isinstance(estimator, str):
            estimator = Estimator.built_in[estimator]()
        return Parts(as_index(self.index), method, self.stop, estimator)

    @property
    def needs_counts(self) -> bool:
        """Whether one examinee's items depend on those that earlier examinees saw."""
        options = (self.index, self.exposure)
        return bool(self.max_exposure) or any(getattr(one, "needs_counts", 0) for one in options)

    @property
    def own_code(self) -> list[object]:
        """The functions and parts in the design that are the user's own."""
        return list(own_code((self.index, self.exposure, self.stop, self.estimator)))

    @property
    def code_mark(self) -> str | None:
        """A digest of the user's own code in the design, if it has any."""
        return code_mark(self.own_code)

    def replace(self, **changes: Any) -> Design:
        """Return a copy with some options changed."""
        options = {field.name: getattr(self, field.name) for field in fields(self)}
        return built(type(self), options | changes)

    def saved_forms(self, bank: ItemBank) -> list[dict[str, Any]]:
        """Return each `to_dict` that means this design on a bank, where "auto" has two names."""
        names = Auto.name, Auto.chosen_for(bank).name
        data = self.to_dict()
        return [data | {"index": name} for name in names] if self.index in names else [data]

    def to_dict(self) -> dict[str, Any]:
        """Return the options that are set, as JSON or TOML holds them.

        A user's own code appears as {"function": its name} or {"class": its name}.
        """
        data = {
            "index": to_table(self.index, "name"),
            "max_items": self.max_items,
            "min_items": self.min_items,
            "stop": to_table(self.stop, "rule"),
            "start": list(self.start) if isinstance(self.start, tuple) else self.start,
            "exposure": to_table(self.exposure, "method"),
            "max_exposure": self.max_exposure,
            "constraints": [_constraint_table(constraint) for constraint in self.constraints],
            "estimator": to_table(self.estimator, "name"),
        }
        return {option: value for option, value in data.items() if value}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], index: IndexLike | None = None) -> Design:
        """Undo `to_dict`. `index` supplies a user's own index again."""
        if not isinstance(data, Mapping):
            raise DesignError(f"a design must be a table of options, not {data!r}")
        options = dict(data)
        if index is not None:
            options["index"] = _supplied_index(options.get("index"), checked_index(index))
        if isinstance(options.get("stop"), Mapping):
            stop = {"rule": "profile", **options["stop"]}
            options["stop"] = from_table(stop, "rule", Stop.built_in)
        if isinstance(options.get("exposure"), Mapping):
            options["exposure"] = from_table(options["exposure"], "method", Exposure.built_in)
        if isinstance(options.get("estimator"), Mapping):
            options["estimator"] = from_table(options["estimator"], "name", Estimator.built_in)
        if isinstance(options.get("constraints"), list):
            options["constraints"] = [
                from_table(part, "kind", KINDS) if isinstance(part, Mapping) else part
                for part in options["constraints"]
            ]
        return built(cls, options)


def require_design(design: object) -> Design:
    if not isinstance(design, Design):
        raise DesignError(f"design must be a Design, not {type(design).__name__}")
    return design


def _supplied_index(saved: object, index: IndexLike) -> IndexLike:
    if not isinstance(saved, Mapping) or not list(own_code(index)):
        raise DesignError("index= is only for a design that uses your own index")
    if to_table(index, "name") != saved:
        name = saved.get("function", saved.get("class", saved))
        raise DesignError(f"this design uses the index {shown(name)}, not {name_of(index)!r}")
    return index


def _checked_stop(stop: object) -> Stop | None:
    if not isinstance(stop, Stop | type | None):
        raise DesignError(
            f"stop must be a rule such as ProfileThreshold(0.8), or a cdcat.parts.Stop, "
            f"not {shown(stop)}"
        )
    return None if stop is None else checked_part(stop, Stop)


def _checked_start(start: object) -> str | tuple[str, ...] | None:
    if start is None:
        return None
    if isinstance(start, str):
        return one_of(start, "start rule (item IDs go in a list)", START_RULES, DesignError)
    return unique_labels(start, "start", DesignError) or None


def _checked_exposure(exposure: object) -> Exposure | None:
    if isinstance(exposure, str):
        exposure = one_of(exposure, Exposure.kind, [*Exposure.built_in, "none"], DesignError)
        return None if exposure == "none" else checked_part(exposure, Exposure)
    return None if exposure is None else checked_part(exposure, Exposure)


def _checked_constraints(constraints: Any) -> tuple[Constraint, ...]:
    parts = tuple(constraints) if np.iterable(constraints) else (constraints,)
    for part in parts:
        if not isinstance(part, Constraint):
            raise DesignError(f"constraints must come from cdcat.constraints, not {part!r}")
    return parts


def _constraint_table(constraint: Constraint) -> dict[str, Any]:
    kind = next(name for name, kind in KINDS.items() if isinstance(constraint, kind))
    return {"kind": kind} | plain_fields(constraint)
