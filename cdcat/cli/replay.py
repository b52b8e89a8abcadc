"""`cdcat replay`: run designs on recorded answers."""

import argparse
import sys

from cdcat._design.design import Design
from cdcat._run.results import Result
from cdcat._run.simulation import replay
from cdcat.cli import _designs, _reading
from cdcat.files._responses import for_q, load_record


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bank", help="a bank file")
    parser.add_argument("responses", help="a file of answers, matched to the bank by item ID")
    _designs.add_run_arguments(parser)
    _designs.add_design_arguments(parser)
    _reading.add_response_arguments(parser)
    _reading.add_bank_arguments(parser)


def run(args: argparse.Namespace) -> None:
    _designs.check_output(args)
    source = _reading.open_source(args.bank, args)
    answers = source.beside(args.responses)
    bank = _reading.load_bank(source, args)
    responses = load_record(for_q(_reading.request_for(answers, None, args), bank))
    _reading.report(source)

    def one(design: Design, seed: int) -> Result:
        options = {"at_once": args.at_once, "progress": sys.stderr.isatty()}
        return replay(bank, design, responses, seed, args.threads, **options)

    _designs.compare(args, one, bank)
