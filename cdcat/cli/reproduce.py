"""`cdcat reproduce`: run the simulation study of a paper."""

import argparse

from cdcat._util.options import whole_number
from cdcat.cli import version
from cdcat.cli._output import print_json, print_table
from cdcat.cli.study import add_run_arguments, print_where, run_options
from cdcat.papers import PAPERS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paper", choices=PAPERS)
    add("--banks", type=int, default=5, metavar="N", help="random banks per condition (default: 5)")
    add("--examinees", type=int, metavar="N", help="per bank and design (default: the paper's)")
    add("--seed", type=int, default=1, help="default: 1")
    add_run_arguments(parser)


def run(args: argparse.Namespace) -> None:
    whole_number(args.banks, "--banks")
    size = {} if args.examinees is None else {"examinees": args.examinees}
    reproduction = PAPERS[args.paper](
        args.out, banks=args.banks, seed=args.seed, **size, **run_options(args)
    )
    tables = {name: table.to_dict("records") for name, table in reproduction.tables.items()}
    if args.json:
        print_json({"version": version(), "seed": args.seed, "tables": tables})
        return
    print(f"{version()}; seed {args.seed}; banks per condition: {args.banks}\n")
    print_table(tables["findings"])  # type: ignore[arg-type]
    print_where(args.out)
