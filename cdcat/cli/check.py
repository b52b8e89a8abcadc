"""`cdcat check`: report what a bank can and cannot diagnose."""

import argparse
from typing import Any

import pandas as pd

from cdcat._checks import LONGEST_TEST, WEAK_BELOW, BankCheck, check_bank
from cdcat._design.design import Design
from cdcat._util.options import some
from cdcat.cli import _reading
from cdcat.cli._output import print_json, print_table, printable

MOST_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bank", help="a bank file")
    add(
        "--accuracy", type=float, default=0.9, metavar="P", help="wanted, by profile (default: 0.9)"
    )
    add("--max-items", type=int, metavar="N", help=f"the longest test (default: {LONGEST_TEST})")
    add("--no-simulation", action="store_true", help="skip the search for a test length")
    add("--examinees", type=int, metavar="N", help="default: 5000, or fewer past 11 attributes")
    add("--seed", type=int, default=0, help="default: 0")
    add("--threads", type=int, metavar="N", help="default: every core")
    _reading.add_bank_arguments(parser)


def run(args: argparse.Namespace) -> None:
    check = check_bank(
        _reading.bank_alone(args),
        None if args.no_simulation else args.accuracy,
        None if args.max_items is None else Design(max_items=args.max_items),
        examinees=args.examinees,
        seed=args.seed,
        threads=args.threads,
    )
    if args.json:
        tables = ("attributes", "items", "accuracy_by_length")
        print_json(check.summary() | {name: _records(getattr(check, name)) for name in tables})
        return
    print_table(_records(check.attributes))
    print()
    for line in (*_profile_findings(check), *_item_findings(check), *_length_findings(check)):
        print(printable(line))


def _records(table: pd.DataFrame | None) -> list[Any]:
    return [] if table is None else table.reset_index().to_dict("records")


def _profile_findings(check: BankCheck) -> list[str]:
    lines = ["The items separate all profiles."]
    if check.inseparable:
        lines = [
            f"No item separates the profiles within {len(check.inseparable):,} class(es), so no "
            f"test is right more often than {check.accuracy_ceiling:.3f}:",
            *(f"  {some(profiles)}" for profiles in check.inseparable[:MOST_SHOWN]),
            *(["  ... (--json lists them all)"] if len(check.inseparable) > MOST_SHOWN else []),
            f"Items with these q-vectors would fix that: {', '.join(check.suggested_q)}",
        ]
    if check.rare_profiles:
        lines.append(f"The prior all but rules out {some(check.rare_profiles)}.")
    return lines


def _item_findings(check: BankCheck) -> list[str]:
    return [
        f"{kind}: {some(items, MOST_SHOWN) or 'none'}."
        for kind, items in (
            (f"Weak items (discrimination below {WEAK_BELOW})", check.weak_items),
            ("Non-monotone items", check.non_monotone_items),
        )
    ]


def _length_findings(check: BankCheck) -> list[str]:
    if check.accuracy_by_length is None:
        return []
    wanted, curve = f"A profile accuracy of {check.wanted_accuracy}", check.accuracy_by_length.pccr
    if check.needed_length is None:
        return [f"{wanted} is not reached: {len(curve)} items give {curve.iloc[-1]:.3f}."]
    return [f"{wanted} needs a test of length {check.needed_length}, if the estimates are right."]
