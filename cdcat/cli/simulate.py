"""`cdcat simulate`: compare designs on simulated examinees."""

import argparse
import sys

from cdcat._design.design import Design
from cdcat._engine.batch import refuse_oversized
from cdcat._engine.seeds import checked_seed
from cdcat._run.results import Result
from cdcat._run.simulation import simulate
from cdcat.cli import _designs, _reading
from cdcat.errors import BankError
from cdcat.generate import kaplan_bank, random_examinees


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bank", nargs="?", help="a bank file (default: a random bank of Kaplan et al., 2015)")
    add("--examinees", type=int, default=10_000, metavar="N", help="default: 10000")
    add("--correlation", type=float, help="of the attributes (default: draw from the prior)")
    add("--true-bank", metavar="FILE", help="the items as they really behave")
    _designs.add_run_arguments(parser)
    _designs.add_design_arguments(parser)
    _reading.add_bank_arguments(parser)


def run(args: argparse.Namespace) -> None:
    _designs.check_output(args)
    args.seed = checked_seed(args.seed)
    if args.bank:
        bank = _reading.bank_alone(args)
    elif args.q or args.prior or args.attributes or args.hierarchy:
        raise BankError("--q, --prior, --attributes and --hierarchy need a bank file")
    else:
        bank = kaplan_bank(args.model or "dina", seed=args.seed)
    true_bank, examinees = None, args.examinees
    if args.true_bank:
        from cdcat.files._banks import read_true_bank

        saved = {"sheet": _reading.sheets(args), "encoding": args.encoding}
        true_bank = read_true_bank(args.true_bank, **saved, **_designs.bank_options(args))
    if args.correlation is not None:
        for design in _designs.designs(args, bank).values():  # before the draw fills the memory
            refuse_oversized(examinees, bank, design)
        examinees = random_examinees(true_bank or bank, examinees, args.correlation, seed=args.seed)

    def one(design: Design, seed: int) -> Result:
        options = {"at_once": args.at_once, "progress": sys.stderr.isatty()}
        return simulate(bank, design, examinees, seed, args.threads, true_bank=true_bank, **options)

    _designs.compare(args, one, bank)
