"""A study as a TOML file. docs/studies.md describes the keys."""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

from cdcat import generate
from cdcat._design.design import Design
from cdcat._util.disk import FilePath, as_path, naming, read_toml
from cdcat._util.options import one_of, suggestion
from cdcat.errors import DesignError, located
from cdcat.files import read_bank, read_prior
from cdcat.files._banks import read_true_bank
from cdcat.study._conditions import Label, by_label, combinations, describe
from cdcat.study._population import Population

SETTINGS = ("title", "seed", "replications", "details")
FILE_KEYS = ("file", "q", "prior", "model", "attributes", "hierarchy", "sheet", "true_file")
GENERATORS: dict[str, Callable[..., Any]] = {
    "random": generate.random_bank,
    "kaplan2015": generate.kaplan_bank,
    "sun2021": generate.sun_bank,
}


def read_options(path: FilePath) -> tuple[dict[str, Any], str]:
    """Return the arguments of `Study`, and the file's text."""
    source = as_path(path)
    builders: dict[str, Callable[[dict[str, Any]], Any]] = {
        "banks": partial(_bank, source.parent),
        "populations": partial(_population, source.parent),
        "designs": _design,
    }
    with naming(path):
        options, text = read_toml(source)
        _require_known(options, [*SETTINGS, *builders])
        for group, build in builders.items():
            if group in options:
                options[group] = _conditions(options[group], group, build)
            elif group != "populations":
                raise DesignError(f"a study needs at least one [[{group}]] table")
    return options, text


def _conditions(tables: Any, group: str, build: Callable[[dict[str, Any]], Any]) -> dict[str, Any]:
    labels: list[str] = []
    conditions = []
    for number, table in enumerate(tables if isinstance(tables, list) else [tables], start=1):
        if not isinstance(table, dict):
            raise DesignError(f"{group} must be tables, each under a line [[{group}]]")
        with located(f"[[{group}]] number {number}"):
            name, varied = str(table.pop("name", "")), table.pop("vary", {})
            if not isinstance(varied, dict):
                raise DesignError("vary must be a table, as in vary.index = ['gdi', 'pwkl']")
            for key in sorted(varied.keys() & table.keys()):
                raise DesignError(f"{key} is both set and varied")
            for label, chosen in combinations(varied, name):
                options = table | chosen
                # TOML has no null.
                nulls = {key: None for key, value in options.items() if value == "none"}
                conditions.append(build(options | nulls))
                labels.append(label or Label(options.get("file") or describe(conditions[-1])))
    return by_label(labels, conditions, group)


def _bank(folder: Path, options: dict[str, Any]) -> Any:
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
            options[key] = folder / as_path(options[key])
    path, true_path = options.pop("file"), options.pop("true_file", None)
    bank = read_bank(path, **options)
    return bank if true_path is None else (bank, read_true_bank(true_path, **options))


def _population(folder: Path, options: dict[str, Any]) -> Population:
    _require_known(options, [field.name for field in dataclasses.fields(Population)])
    if isinstance(options.get("distribution"), str):
        options["distribution"] = read_prior(folder / as_path(options["distribution"]))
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
