"""`cdcat calibrate`: fit a bank to pilot responses."""

import argparse
from collections import Counter
from pathlib import Path

import pandas as pd

from cdcat.calibration import calibrate
from cdcat.cli._output import print_json, print_table
from cdcat.errors import DataError
from cdcat.files import read_bank, write_bank, write_csv
from cdcat.models import MODELS

PASSED_ON = ("method", "starts", "seed", "max_iterations", "threads", "hierarchy")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("responses", help="a file of answers, matched to the Q-matrix by item ID")
    q = parser.add_mutually_exclusive_group(required=True).add_argument
    q("q_file", nargs="?", metavar="Q", help="the Q-matrix")
    q("--q", metavar="FILE", help="the same, as an option")
    add("--out", metavar="BANK.json", help="write the bank")
    add("--parameters", metavar="FILE.csv", help="write the probabilities and standard errors")
    add("--mastery", metavar="FILE.csv", help="write each examinee's diagnosis")
    add(
        "--model",
        default="gdina",
        metavar="NAME[,NAME]",
        help=f"{', '.join(MODELS)} or auto; or one per row of the Q-matrix (default: gdina)",
    )
    add("--method", help="map, which shrinks the estimates mildly, or ml (default: map)")
    add("--no-monotone", action="store_true", help="let mastery lower the chance of success")
    add(
        "--hierarchy",
        action="append",
        nargs=2,
        metavar=("BEFORE", "AFTER"),
        help="one attribute is a prerequisite of another; repeat for more",
    )
    add("--fixed", metavar="BANK", help="a bank whose items stay as they are; new ones join it")
    add("--starts", type=int, metavar="N", help="the most random starts (default: 20)")
    add("--seed", type=int, help="of the random starts (default: 0)")
    add("--max-iterations", type=int, metavar="N", help="default: 5000")
    add("--threads", type=int, metavar="N", help="default: every core")


def run(args: argparse.Namespace) -> None:
    _check_outputs(args)
    fit = calibrate(
        args.responses,
        args.q or args.q_file,
        model=args.model.split(",") if "," in args.model else args.model,
        monotone=not args.no_monotone,
        fixed=read_bank(args.fixed) if args.fixed else None,
        **{name: getattr(args, name) for name in PASSED_ON if getattr(args, name) is not None},
    )
    if args.out:
        write_bank(fit.bank, args.out)
    if args.parameters:
        write_csv(fit.parameters(), args.parameters)
    if args.mastery:
        write_csv(pd.concat([fit.diagnoses, fit.mastery], axis=1), args.mastery)
    if args.json:
        print_json(
            fit.summary()
            | {
                "accuracy_by_attribute": fit.accuracy.by_attribute.to_dict(),
                "prior": dict(zip(fit.bank.profiles, fit.bank.prior, strict=True)),
                "estimates": fit.parameters().reset_index().to_dict("records"),
            }
        )
        return
    print_table([fit.summary()])
    print()
    prevalence, accuracy = fit.mastery.mean(), fit.accuracy.by_attribute
    print_table(
        [
            {"attribute": name, "prevalence": prevalence[name], "accuracy": accuracy[name]}
            for name in fit.bank.attributes
        ]
    )
    counts = Counter(fit.bank.models).most_common()
    print(f"\nItems: {', '.join(f'{count:,} {model}' for model, count in counts)}.")
    if not args.out:
        print("The bank was not saved: add --out BANK.json.")


def _check_outputs(args: argparse.Namespace) -> None:
    """Refuse before a long fit what would fail after it, or would overwrite the pilot's data."""
    taken = {Path(path).expanduser().resolve() for path in (args.responses, args.q or args.q_file)}
    for path, suffix in ((args.out, ".json"), (args.parameters, ".csv"), (args.mastery, ".csv")):
        if path:
            target = Path(path).expanduser().resolve()
            if Path(path).suffix.lower() != suffix:
                raise DataError(f"{path}: give this file a name that ends in {suffix}")
            if not target.parent.is_dir():
                raise DataError(f"{path}: its folder does not exist")
            if target in taken:
                raise DataError(f"{path} is already an input or output, and would be overwritten")
            taken.add(target)
