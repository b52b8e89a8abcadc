"""The options that name a bank and describe designs, and the table that compares their results."""

import argparse
import itertools
from collections.abc import Callable
from typing import Any

from cdcat._bank.bank import ItemBank
from cdcat._design.design import START_RULES, Design
from cdcat._engine.seeds import checked_seed
from cdcat._run.results import Result
from cdcat.cli import version
from cdcat.cli._output import print_json, print_table, printable
from cdcat.cli._paths import check_outputs
from cdcat.errors import DesignError
from cdcat.indices import Auto
from cdcat.parts import Estimator, Exposure, Index

SHOWN = ("pccr", "accr", "mean_length", "cut_off", "chi2", "overlap", "max_exposure", "dead_ends")


def add_bank_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("where the bank's file lacks them")
    group.add_argument("--q", metavar="FILE", help="the Q-matrix")
    group.add_argument("--prior", metavar="FILE", help="the probability of each profile")
    group.add_argument("--model", help="the model of a table of guess and slip")
    group.add_argument("--attributes", type=_names, metavar="NAME,NAME", help="their names")
    add_hierarchy_argument(group.add_argument)


def add_hierarchy_argument(add: Callable[..., object]) -> None:
    add(
        "--hierarchy",
        action="append",
        nargs=2,
        metavar=("BEFORE", "AFTER"),
        help="one attribute is a prerequisite of another; repeat for more",
    )


def bank_options(args: argparse.Namespace) -> dict[str, Any]:
    return {
        name: getattr(args, name) for name in ("q", "prior", "model", "attributes", "hierarchy")
    }


def add_design_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("design")
    add = group.add_argument
    add("--design", metavar="FILE", help="a design in TOML; the options below override it")
    add("--max-items", type=int, metavar="N", help="the longest test (required)")
    add("--min-items", type=int, metavar="N", help="the shortest test")
    add(
        "--index",
        type=_names,
        metavar="NAME[,NAME]",
        help=f"{', '.join(Index.built_in)} (default: auto); set parameters as in "
        "balanced:index=pwkl:minimum=3 or staged:0=mi:5=pwkl",
    )
    stop = group.add_mutually_exclusive_group().add_argument
    stop("--threshold", type=float, metavar="P", help="stop when one profile is this probable")
    stop("--attribute-threshold", type=float, metavar="P", help="stop when every attribute is")
    stop("--entropy-threshold", type=float, metavar="NATS", help="stop at this posterior entropy")
    add(
        "--runner-up", type=float, metavar="P", help="and the next profile is at most this probable"
    )
    add("--start", metavar="RULE", help=f"{', '.join(START_RULES)}, or item IDs with commas")
    add(
        "--exposure",
        type=_names,
        metavar="NAME[,NAME]",
        help=f"none, {', '.join(Exposure.built_in)}; set a parameter as in priced:overlap=0.08",
    )
    add("--max-exposure", type=float, metavar="RATE", help="a hard cap on any item's exposure")
    add("--estimator", help=f"{', '.join(Estimator.built_in)} (default: map)")


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, help="default: a fresh one, which is printed")
    parser.add_argument("--threads", type=int, metavar="N", help="default: every core")
    parser.add_argument(
        "--at-once", type=int, default=1, metavar="N", help="how many examinees sit together"
    )
    parser.add_argument("--out", metavar="FILE.csv", help="write one row per examinee and design")


def designs(args: argparse.Namespace, bank: ItemBank) -> dict[str, Design]:
    """Return a design for each index and exposure method that was listed, by a short label."""
    options = _read_design(args.design) if args.design else {}
    for name in ("max_items", "min_items", "max_exposure", "estimator"):
        if getattr(args, name) is not None:
            options[name] = getattr(args, name)
    if "max_items" not in options:
        raise DesignError("give --max-items, the length of the longest test")
    if args.start:
        options["start"] = args.start if args.start in START_RULES else _names(args.start)
    if args.threshold is not None:
        options["stop"] = {"threshold": args.threshold, "runner_up": args.runner_up}
    elif args.runner_up is not None:
        raise DesignError("--runner-up needs --threshold")
    elif args.attribute_threshold is not None:
        options["stop"] = {"rule": "attribute", "threshold": args.attribute_threshold}
    elif args.entropy_threshold is not None:
        options["stop"] = {"rule": "entropy", "threshold": args.entropy_threshold}
    found = {}
    for index, method in itertools.product(args.index or [None], args.exposure or [None]):
        own = options | ({"index": _index(index)} if index else {})
        design = Design.from_dict(own | ({"exposure": _exposure(method)} if method else {}))
        if design.index == Auto.name:
            design = design.replace(index=Auto.chosen_for(bank).name)
        name = design.index if isinstance(design.index, str) else index or design.parts.scoring.name
        found[f"{name} {method}" if method else name] = design
    return found


def check_output(args: argparse.Namespace) -> None:
    """Refuse an --out that cannot be written or is an input, before anything is read."""
    inputs = ("bank", "responses", "q", "prior", "true_bank", "design", "key")
    check_outputs([vars(args).get(name) for name in inputs], [(args.out, ".csv")])


def compare(args: argparse.Namespace, run: Callable[[Design, int], Result], bank: ItemBank) -> None:
    """Run every design with one seed, and print or write the results."""
    seed, rows, frames = checked_seed(args.seed), [], {}
    for label, design in designs(args, bank).items():
        result = run(design, seed)
        rows.append({"design": label, **result.summary(), "options": design.to_dict()})
        if args.out or (args.json and result.truth is None):
            frames[label] = result.to_frame()
            frames[label]["items"] = [
                [bank.items[item] for item in positions[:length]]
                for positions, length in zip(
                    result.item_positions.tolist(), result.lengths, strict=True
                )
            ]
            if result.truth is None:
                rows[-1]["examinees"] = frames[label].reset_index().to_dict("records")
    if args.out:
        _write(frames, args.out)
    if args.json:
        print_json(
            {"version": version(), "seed": seed, "attributes": bank.attributes, "results": rows}
        )
        return
    print(f"{version()}; seed {seed}")
    size = rows[0]["n_examinees"]
    print(f"{size:,} examinees, {len(bank):,} items, {len(bank.attributes)} attributes")
    print(f"Attributes: {printable(', '.join(bank.attributes))}\n")
    unused = [name for name in ("cut_off", "dead_ends") if not any(row[name] for row in rows)]
    columns = ["design", *(name for name in SHOWN if name in rows[0] and name not in unused)]
    print_table([{name: row[name] for name in columns} for row in rows])


def _write(frames: dict[str, Any], path: str) -> None:
    import pandas as pd

    from cdcat.files import write_csv

    table = pd.concat(frames, names=["design"])
    write_csv(table.assign(items=table["items"].map("; ".join)), path)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _index(text: str) -> str | dict[str, Any]:
    name, settings = _with_settings(text, "--index", "balanced:index=pwkl:minimum=3")
    if name.lower() == "staged":
        settings = {"stages": settings}
    return {**settings, "name": name} if settings else name


def _exposure(text: str) -> str | dict[str, Any]:
    name, settings = _with_settings(text, "--exposure", "priced:overlap=0.08")
    return {**settings, "method": name} if settings else name


def _with_settings(text: str, option: str, example: str) -> tuple[str, dict[str, Any]]:
    """Split `name:key=value:key=value`."""
    name, *parameters = text.split(":")
    pairs = [parameter.split("=") for parameter in parameters]
    settings = {pair[0].strip(): _number_or_text(pair[-1].strip()) for pair in pairs}
    if any(len(pair) != 2 for pair in pairs) or len(settings) < len(pairs):
        raise DesignError(f"{option} {text!r} should look like {example}")
    return name, settings


def _number_or_text(text: str) -> int | float | str:
    try:
        return int(text) if text.isdigit() else float(text)
    except ValueError:
        return text


def _read_design(path: str) -> dict[str, Any]:
    from cdcat._util.disk import as_path, naming, read_toml

    with naming(path):
        return read_toml(as_path(path))[0]
