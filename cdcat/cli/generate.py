"""`cdcat generate`: write a random bank, and if asked its Q-matrix and answers to it."""

import argparse
from inspect import signature
from typing import Any

import numpy as np

from cdcat import generate
from cdcat._bank.models import MODELS
from cdcat._engine.seeds import checked_seed
from cdcat.cli._output import print_json, print_table
from cdcat.cli._paths import check_outputs
from cdcat.errors import BankError
from cdcat.files import write_bank, write_csv

GENERATORS: dict[str | None, Any] = {
    None: generate.random_bank,
    "kaplan2015": generate.kaplan_bank,
    "sun2021": generate.sun_bank,
}
BANK_OPTIONS = {
    "items": "n_items",
    "attributes": "n_attributes",
    "model": "model",
    "quality": "quality",
    "answers": "n_answers",
    "step_model": "step_model",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bank", metavar="BANK.json", help="where to write the bank")
    add("--paper", choices=[name for name in GENERATORS if name], help="follow this paper's design")
    add("--items", type=int, metavar="N", help="default: 300")
    add("--attributes", type=int, metavar="K", help="default: 5")
    models = ", ".join([*MODELS, *generate.SEVERAL_MODELS])
    add("--model", metavar="NAME[,NAME]", help=f"{models} (default: dina)")
    add(
        "--answers",
        type=int,
        metavar="N",
        help="the scores of a sequential item, counting 0, and the options of an mcdina item "
        f"(default: {generate.USUAL_ANSWERS})",
    )
    add("--step-model", metavar="NAME[,NAME]", help="of a sequential item's steps (default: dina)")
    add("--quality", help=f"{', '.join(generate.QUALITIES)} (default: guess and slip 0.05 to 0.25)")
    add("--q", metavar="FILE.csv", help="also write the Q-matrix")
    add("--responses", metavar="FILE.csv", help="also write examinees' answers to every item")
    add("--examinees", type=int, default=1000, metavar="N", help="default: 1000")
    add("--correlation", type=float, help="of the examinees' attributes (default: none)")
    add("--seed", type=int, help="default: a fresh one, which is printed")
    add("--force", action="store_true", help="replace files that exist")


def run(args: argparse.Namespace) -> None:
    outputs = [(args.bank, ".json"), (args.q, ".csv"), (args.responses, ".csv")]
    check_outputs([], outputs, replace=args.force)
    seed, generator = checked_seed(args.seed), GENERATORS[args.paper]
    options = {}
    for flag, keyword in BANK_OPTIONS.items():
        if getattr(args, flag) is not None:
            if keyword not in signature(generator).parameters:
                raise BankError(f"the design of {args.paper} fixes --{flag.replace('_', '-')}")
            options[keyword] = getattr(args, flag)
    for keyword in ("model", "step_model"):
        if "," in options.get(keyword, ""):
            options[keyword] = options[keyword].split(",")
    bank = generator(**options, seed=seed)
    if args.answers not in (None, bank.n_answers.max()):
        raise BankError(f"--answers needs --model {' or '.join(generate.SEVERAL_MODELS)}")
    if args.step_model and "sequential" not in bank.models:
        raise BankError("--step-model needs --model sequential, with 3 answers or more")
    tables = {}
    if args.q:
        tables[args.q] = bank.q_frame()
    if args.responses:
        # Under the same seed, `cdcat simulate` would meet these very examinees and answers.
        pilot_seed = int(np.random.default_rng([seed, *b"pilot"]).integers(2**63))
        truth = generate.random_examinees(bank, args.examinees, args.correlation, seed=pilot_seed)
        tables[args.responses] = generate.random_responses(bank, truth, pilot_seed)
    write_bank(bank, args.bank)
    for path, table in tables.items():
        write_csv(table, path)
    written = {
        "bank": args.bank,
        "items": len(bank),
        "attributes": len(bank.attributes),
        "seed": seed,
    }
    if args.json:
        print_json(written)
    else:
        print_table([written])
