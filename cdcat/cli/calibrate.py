"""`cdcat calibrate`: fit a bank to pilot responses."""

import argparse
from collections import Counter

import pandas as pd

from cdcat._bank.bank import ItemBank
from cdcat._bank.models import MODELS
from cdcat.calibration import calibrate
from cdcat.calibration._inputs import checked_max_scores, expected_scales
from cdcat.cli import _designs, _reading
from cdcat.cli._output import print_json, print_table
from cdcat.cli._paths import check_outputs
from cdcat.errors import DataError
from cdcat.files import write_bank, write_csv
from cdcat.files._banks import load_bank
from cdcat.files._q import answered_items, load_q
from cdcat.files._responses import load_record, with_item_ids
from cdcat.files._source import Source

PASSED_ON = ("method", "starts", "seed", "max_iterations", "threads", "hierarchy", "max_scores")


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
        help=f"{', '.join(MODELS)} or auto; or one per item, with dina/acdm for its steps and "
        "mcdina for options (default: gdina)",
    )
    add(
        "--max-scores",
        type=_max_scores,
        metavar="N|ID=N[,...]",
        help="the highest score of items whose one row of the Q-matrix serves all their steps",
    )
    add("--method", help="map, which shrinks the estimates mildly, or ml (default: map)")
    add("--no-monotone", action="store_true", help="let mastery lower the chance of success")
    _designs.add_hierarchy_argument(add)
    add("--fixed", metavar="BANK", help="a bank whose items stay as they are; new ones join it")
    add("--starts", type=int, metavar="N", help="the most random starts (default: 20)")
    add("--seed", type=int, help="of the random starts (default: 0)")
    add("--max-iterations", type=int, metavar="N", help="default: 5000")
    add("--threads", type=int, metavar="N", help="default: every core")
    _reading.add_q_arguments(parser)
    _reading.add_response_arguments(parser)
    _reading.add_file_arguments(parser)


def _max_scores(text: str) -> int | dict[str, int]:
    pairs = [pair.rpartition("=") for pair in text.split(",")]
    try:
        if "=" not in text:
            return int(text)
        scores = {item.strip(): int(score) for item, _, score in pairs}
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} should look like 3, or I1=3,I2=2") from None
    if len(scores) < len(pairs):
        raise argparse.ArgumentTypeError(f"{text!r} names an item twice")
    return scores


def _models(text: str) -> str | list[str | list[str]]:
    if "," not in text and "/" not in text:
        return text
    return [entry.split("/") if "/" in entry else entry for entry in text.split(",")]


def run(args: argparse.Namespace) -> None:
    outputs = [(args.out, ".json"), (args.parameters, ".csv"), (args.mastery, ".csv")]
    check_outputs([args.responses, args.q or args.q_file, args.fixed, args.key], outputs)
    source = _reading.open_source(args.responses, args)
    q = load_q(source.beside(args.q or args.q_file), args.attributes)
    request = _reading.request_for(source, args.items, args)
    q = with_item_ids(q, request)
    fixed = _fixed_bank(source.beside(args.fixed), args) if args.fixed else None
    items = answered_items(q, fixed.items if fixed else ())
    scales = expected_scales(q, args.hierarchy, fixed, checked_max_scores(args.max_scores))
    responses = load_record(request.expecting(items, scales))
    _reading.report(source)
    fit = calibrate(
        responses,
        q,
        model=_models(args.model),
        monotone=not args.no_monotone,
        fixed=fixed,
        **{name: getattr(args, name) for name in PASSED_ON if getattr(args, name) is not None},
    )
    if args.out:
        write_bank(fit.bank, args.out)
    if args.parameters:
        write_csv(fit.parameters(), args.parameters)
    if args.mastery:
        likeliest = fit.diagnoses[["profile", "probability"]]
        repeated = [f"mastery_{name}" for name in fit.bank.attributes]
        evidence = fit.diagnoses.drop(columns=[*likeliest.columns, *repeated])
        write_csv(pd.concat([likeliest, fit.mastery, evidence], axis=1), args.mastery)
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


def _fixed_bank(source: Source, args: argparse.Namespace) -> ItemBank:
    try:
        return load_bank(source, attributes=args.attributes)
    except DataError as error:
        if "model=" not in str(error) and " q=" not in str(error):
            raise
        raise DataError(
            f"{args.fixed}: a fixed bank's file must hold its own attributes and a column 'model', "
            "since --q and --model describe the new items"
        ) from None
