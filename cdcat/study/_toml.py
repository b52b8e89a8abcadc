"""A study as a TOML file. docs/studies.md describes the keys."""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any, NamedTuple

from cdcat import generate
from cdcat._design.design import Design
from cdcat._util.disk import FilePath, as_path, naming, read_toml
from cdcat._util.options import one_of, suggestion
from cdcat.errors import DesignError, located
from cdcat.files import read_bank
from cdcat.files._banks import read_true_bank
from cdcat.files._priors import read_distribution
from cdcat.study._conditions import Condition, Grid, crossed, default_name
from cdcat.study._population import Population

SETTINGS = ("title", "seed", "replications", "details")
FILE_KEYS = (
    "file",
    "q",
    "prior",
    "model",
    "attributes",
    "hierarchy",
    "sheet",
    "encoding",
    "true_file",
)
GENERATORS: dict[str, Callable[..., Any]] = {
    "random": generate.random_bank,
    "kaplan2015": generate.kaplan_bank,
    "sun2021": generate.sun_bank,
}


class StudyFile(NamedTuple):
    """The arguments of `Study`, the file's text, and the path of every file that was read."""

    options: dict[str, Any]
    text: str
    inputs: list[Path]


def read_study(path: FilePath) -> StudyFile:
    source = as_path(path)
    inputs = [source.absolute()]

    def locate(name: str) -> Path:
        found = source.parent / as_path(name)
        inputs.append(found.absolute())
        return found

    builders: dict[str, Callable[[dict[str, Any]], Any]] = {
        "banks": partial(_bank, locate),
        "populations": partial(_population, locate),
        "designs": _design,
    }
    with naming(path):
        options, text = read_toml(source)
        _require_known(options, [*SETTINGS, *builders])
        for group, build in builders.items():
            if group in options:
                options[group] = Grid(_conditions(options[group], group, build), group)
            elif group != "populations":
                raise DesignError(f"a study needs at least one [[{group}]] table")
    return StudyFile(options, text, inputs)


def _conditions(tables: Any, group: str, build: Callable[[dict[str, Any]], Any]) -> list[Condition]:
    conditions = []
    for number, table in enumerate(tables if isinstance(tables, list) else [tables], start=1):
        if not isinstance(table, dict):
            raise DesignError(f"{group} must be tables, each under a line [[{group}]]")
        with located(f"[[{group}]] number {number}"):
            name, varied = str(table.pop("name", "")), table.pop("vary", {})
            if not isinstance(varied, dict):
                raise DesignError("vary must be a table, as in vary.index = ['gdi', 'pwkl']")
            if both := sorted(varied.keys() & table.keys()):
                raise DesignError(f"{both[0]} is both set and varied")
            for condition in crossed(varied, partial(_built, build, table), name):
                label = condition.name or table.get("file") or default_name(condition.value)
                if varied and "file" in table:  # a bank does not know the file that it came from
                    condition = condition._replace(fixed={"file": table["file"]})
                conditions.append(condition._replace(name=label))
    return conditions


def _built(build: Callable[[dict[str, Any]], Any], table: dict[str, Any], /, **chosen: Any) -> Any:
    # TOML has no null.
    return build({key: None if one == "none" else one for key, one in (table | chosen).items()})


def _bank(locate: Callable[[str], Path], options: dict[str, Any]) -> Any:
    if "generator" in options:
        generator = GENERATORS[one_of(options.pop("generator"), "generator", GENERATORS)]
        _require_known(options, [key for key in signature(generator).parameters if key != "seed"])
        return partial(generator, **options)
    if "file" not in options:
        keys = {key for one in GENERATORS.values() for key in signature(one).parameters}
        _require_known(options, ["generator", *FILE_KEYS, *sorted(keys)])
        raise DesignError(f"a bank needs a file, or a generator ({', '.join(GENERATORS)})")
    _require_known(options, FILE_KEYS)
    for key in options.keys() & {"file", "q", "prior", "true_file"}:
        if isinstance(options[key], str):
            options[key] = locate(options[key])
    path, true_path = options.pop("file"), options.pop("true_file", None)
    bank = read_bank(path, **options)
    return bank if true_path is None else (bank, read_true_bank(true_path, **options))


def _population(locate: Callable[[str], Path], options: dict[str, Any]) -> Population:
    _require_known(options, [field.name for field in dataclasses.fields(Population)])
    if isinstance(options.get("distribution"), str):
        options["distribution"] = read_distribution(locate(options["distribution"]))
    return Population(**options)


def _design(options: dict[str, Any]) -> Design:
    _require_known(options, [field.name for field in dataclasses.fields(Design)])
    return Design.from_dict(options)


def _require_known(options: Mapping[str, Any], known: Collection[str]) -> None:
    for key in options:
        if key in known:
            continue
        hint = suggestion(key, [*known, "name", "vary"] if key not in ("name", "vary") else known)
        if key in SETTINGS:
            hint = "; it belongs at the top of the file, above the first table"
        raise DesignError(f"unknown key {key!r}{hint} (keys: {', '.join(known)})")
