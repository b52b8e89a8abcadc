"""Name the banks, populations and designs of a study, and cross their options."""

from __future__ import annotations

import dataclasses
import itertools
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, MutableMapping
from functools import partial
from inspect import Parameter, signature
from typing import Any, NamedTuple

from cdcat._design.design import Design
from cdcat._util.options import shown, suggestion, unique_labels
from cdcat.errors import DesignError, LimitError
from cdcat.study._digest import code_digest
from cdcat.study._labels import Level, describe, describe_options, labelled_index, level_of, words
from cdcat.study._population import Population

MAX_CELLS = 10**6
STARRED = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Condition(NamedTuple):
    """A bank, population or design, with the options that it was made from.

    name: its label, unless another condition has the same name.
    varied, fixed: the levels of the options that were varied, which may be the user's own labels,
        and of all options that the value holds.
    """

    name: str
    value: Any
    varied: Mapping[str, Level] = {}
    fixed: Mapping[str, Level] = {}

    @property
    def levels(self) -> dict[str, Level]:
        return {**self.varied, **self.fixed}


class Grid(MutableMapping[str, Any]):
    """A mapping from label to bank, population or design, which knows the options of each.

    Joining a grid and any mapping with `|` keeps every condition of both. Those that would share a
    label get the options that tell them apart added to it, and are refused if there are none.
    """

    def __init__(self, conditions: Iterable[Condition] = (), group: str = "conditions") -> None:
        listed = list(conditions)
        labels = _labels(listed)
        unique_labels(labels, f"{group} need different names", DesignError)
        levels = [level for one in listed for level in (*one.varied.values(), *one.fixed.values())]
        if re.search("[\ud800-\udfff]", "".join(map(str, [*labels, *levels]))):
            raise DesignError(f"{group}: a label holds a lone surrogate, which is not text")
        self.conditions = dict(zip(labels, listed, strict=True))

    def columns(self) -> dict[str, list[Level]]:
        """Return each option that is varied, or that differs, with its level in each condition."""
        conditions = list(self.conditions.values())
        varied = [option for condition in conditions for option in condition.varied]
        return {
            option: _column(option, conditions)
            for option in dict.fromkeys([*varied, *_differing(conditions)])
        }

    def __getitem__(self, label: str) -> Any:
        return self.conditions[label].value

    def __setitem__(self, label: str, value: Any) -> None:
        self.conditions[label] = _named(label, value)

    def __delitem__(self, label: str) -> None:
        del self.conditions[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self.conditions)

    def __len__(self) -> int:
        return len(self.conditions)

    def __or__(self, other: Mapping[str, Any]) -> Grid:
        return self.copy().__ior__(other)

    def __ror__(self, other: Mapping[str, Any]) -> Grid:
        return Grid() | other | self

    def __ior__(self, other: Mapping[str, Any]) -> Grid:
        self.update(other)
        return self

    def update(self, other: Any = (), /, **named: Any) -> None:
        try:
            added = _conditions_of(other if isinstance(other, Mapping) else dict(other))
        except (TypeError, ValueError):
            raise DesignError(f"a grid joins a mapping of conditions, not {shown(other)}") from None
        both = [*self.conditions.items(), *added, *_conditions_of(named)]
        # A condition may be in both under its label, its shorter name, or its new label.
        kept = _each_once([one for _, one in both], [label for label, _ in both])
        kept = _each_once(kept, [one.name for one in kept])
        self.conditions = Grid(_each_once(kept, _labels(kept))).conditions

    def copy(self) -> Grid:
        grid = Grid()
        grid.conditions = dict(self.conditions)
        return grid

    __copy__ = copy

    def __repr__(self) -> str:
        return f"Grid({dict(self)!r})"


def vary(base: Any, **options: Any) -> Grid:
    """Return every combination of the options, by label, for a `Study`.

    base: a `Design` or `Population` to change, or a function or class that makes a condition from
        the options. A function that takes `seed` is a bank generator, which the study calls later.
    options: each a list of values, or a mapping from your own label to a value.
    """
    if "seed" in options:
        raise DesignError("the study sets each bank's seed; for more banks, raise replications")
    if not options:
        raise DesignError("vary needs an option to vary, as in vary(design, index=['gdi', 'kl'])")
    if isinstance(base, Design | Population):
        _require_arguments(type(base), options, complete=False)
        return Grid(crossed(options, partial(dataclasses.replace, base)))
    if not callable(base):
        raise DesignError(f"vary needs a Design, a Population or a function, not {shown(base)}")
    is_generator = "seed" in _require_arguments(base, options, complete=True)
    if is_generator or base in (Design, Population):
        return Grid(crossed(options, partial(partial, base) if is_generator else base))
    # What the user's function makes of its options is its own affair.
    fixed = _levels_within(base)
    return Grid(condition._replace(fixed=fixed) for condition in crossed(options, base))


def crossed(
    options: Mapping[str, Any], make: Callable[..., Any], name: str = ""
) -> Iterator[Condition]:
    """Yield the condition that `make` gives for each combination. `name` goes in front."""
    axes = {option: _axis(option, values) for option, values in options.items()}
    require_few_cells(math.prod(map(len, axes.values())))
    telling = [option for option, axis in axes.items() if len(axis) > 1] or list(axes)
    for levels in itertools.product(*axes.values()):
        varied = dict(zip(axes, levels, strict=True))
        chosen = {option: axes[option][level] for option, level in varied.items()}
        value = make(**chosen)
        fixed = _levels_within(value)
        for option, given in chosen.items():
            # A part that TOML spells as a table is named as the object that it stands for.
            if isinstance(given, Mapping | list) and not isinstance(options[option], Mapping):
                varied[option] = fixed.get(option, varied[option])
        parts = [words(option, varied[option]) for option in telling]
        label = ", ".join([name, *parts] if name else parts)
        yield Condition(label, value, varied, fixed)


def require_few_cells(n_cells: int) -> None:
    if n_cells > MAX_CELLS:
        raise LimitError(f"the study is past the limit of {MAX_CELLS:,} cells")


def as_grid(given: Any, group: str, checked: Callable[[Any], Any]) -> Grid:
    """Return one condition, a list or a mapping of them as a grid of checked conditions."""
    if isinstance(given, Grid):
        conditions = [
            one._replace(name=label, value=checked(one.value))
            if one.levels
            else _named(label, checked(one.value))
            for label, one in given.conditions.items()
        ]
    elif isinstance(given, Mapping):
        names = unique_labels(list(given), f"{group} need different names", DesignError)
        conditions = list(map(_named, names, map(checked, given.values())))
    else:
        values = list(map(checked, given if isinstance(given, list | tuple) else [given]))
        conditions = [_named(default_name(value), value) for value in values]
    if not conditions:
        raise DesignError(f"{group} is empty; a study needs at least one")
    return Grid(conditions, group)


def with_auto_named(designs: Grid, labels: Collection[str]) -> Grid:
    """Call the default index "auto" in these conditions, since it was not GDI on every bank."""
    conditions = []
    for label, one in designs.conditions.items():
        if label in labels:
            label = re.sub("(^|, )gdi(?=,|$)", r"\1auto", label)
            one = one._replace(fixed={**one.fixed, "index": "auto"})
        conditions.append(one._replace(name=label))
    return Grid(conditions, "designs")


def default_name(value: Any) -> str:
    return describe_options(value) if isinstance(value, Population) else describe(value)


def _named(name: str, value: Any) -> Condition:
    return Condition(name, value, fixed=_levels_within(value))


def _conditions_of(mapping: Mapping[str, Any]) -> Iterable[tuple[str, Condition]]:
    if isinstance(mapping, Grid):
        return mapping.conditions.items()
    return [(str(label), _named(str(label), value)) for label, value in mapping.items()]


def _levels_within(value: Any) -> dict[str, Level]:
    """Return the options that a design, a population or a function holds."""
    if isinstance(value, Design | Population):
        options = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, Design):
            options["index"] = labelled_index(value)
    elif isinstance(value, partial):
        options = {"generator": partial(value.func, *value.args), **value.keywords}
    else:
        options = {"generator": value} if callable(value) else {}
    return {option: level_of(entry) for option, entry in options.items()}


def _differing(conditions: list[Condition]) -> list[str]:
    """Return the options that are not at one level in all conditions that have options."""
    known = [condition.levels for condition in conditions if condition.levels]
    options = dict.fromkeys(option for levels in known for option in levels)
    return [option for option in options if len({levels.get(option) for levels in known}) > 1]


def _column(option: str, conditions: list[Condition]) -> list[Level]:
    """Return an option's levels: the user's own labels, unless one stands for several values."""
    values = [one.levels.get(option, math.nan) for one in conditions]
    pairs = {(one.varied[option], one.levels[option]) for one in conditions if option in one.varied}
    if len(dict(pairs)) < len(pairs):
        return values
    return [one.varied.get(option, value) for one, value in zip(conditions, values, strict=True)]


def _labels(conditions: list[Condition]) -> list[str]:
    """Return the names, with the options added that tell conditions of one name apart."""
    labels = [condition.name for condition in conditions]
    for _ in range(2):  # a longer label may in turn be another condition's name
        for alike in _positions(labels).values():
            telling = _differing([conditions[position] for position in alike])
            for position in alike:
                levels = conditions[position].levels
                added = [words(option, levels[option]) for option in telling if option in levels]
                label = labels[position]
                new = [part for part in added if f", {part}, " not in f", {label}, "]
                labels[position] = ", ".join([label, *new])
    return labels


def _positions(labels: list[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for position, label in enumerate(labels):
        positions.setdefault(label, []).append(position)
    return positions


def _each_once(conditions: list[Condition], labels: list[str]) -> list[Condition]:
    """Of equal conditions under one label, keep the one that knows best how it was made."""
    kept: dict[int, Condition] = {}
    for alike in _positions(labels).values():
        for position in alike:
            one = conditions[position]
            same = (at for at in alike if at in kept and _is_same(kept[at], one))
            first = next(same, position)
            twins = kept.get(first, one), one
            kept[first] = min(twins, key=lambda twin: (not twin.varied, len(twin.name)))
    return [kept[position] for position in sorted(kept)]


def _is_same(one: Condition, other: Condition) -> bool:
    return one.value is other.value or code_digest(one.value) == code_digest(other.value)


def _require_arguments(make: Any, options: Mapping[str, Any], complete: bool) -> Mapping[str, Any]:
    """Refuse options that `make` does not take, or lacks. Return its parameters."""
    try:
        known = signature(make).parameters
    except ValueError:
        raise DesignError(f"vary cannot tell which options {describe(make)} takes") from None
    unknown = [
        option
        for option in options
        if option not in known or known[option].kind is Parameter.POSITIONAL_ONLY
    ]
    if unknown and all(one.kind is not Parameter.VAR_KEYWORD for one in known.values()):
        hint = suggestion(unknown[0], known)
        raise DesignError(f"there is no option {unknown[0]!r} to vary{hint}")
    for option, one in known.items():
        is_needed = complete and one.default is Parameter.empty and one.kind not in STARRED
        if is_needed and option not in ("seed", *options):
            raise DesignError(f"vary needs {option} too, as a list of one value or more")
    return known


def _axis(option: str, values: Any) -> dict[Level, Any]:
    """Return an option's values by their levels."""
    is_scalar = isinstance(values, str | bytes) or getattr(values, "ndim", 1) == 0
    if is_scalar or not isinstance(values, Iterable):
        raise DesignError(f"to vary {option}, give a list of values, not {shown(values)}")
    listed = list(itertools.islice(values, MAX_CELLS + 1))
    require_few_cells(len(listed))
    if not listed:
        raise DesignError(f"to vary {option}, give at least one value")
    levels = list(map(level_of, listed))
    unique_labels(levels, f"the values of {option}", DesignError)
    axis = dict(
        zip(levels, values.values() if isinstance(values, Mapping) else listed, strict=True)
    )
    if len(axis) < len(levels):  # as 1 and 1.0
        raise DesignError(f"the values of {option} must differ, and {describe(listed)} do not")
    return axis
