"""`cdcat take`: sit a test in the terminal."""

import argparse
import sys
from contextlib import redirect_stdout, suppress
from itertools import compress
from pathlib import Path

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._bank.ideal import holds_ideal_answers
from cdcat._design.design import Design
from cdcat._design.nonparametric import StrictThreshold
from cdcat._design.stopping import AttributeThreshold
from cdcat._engine.prepared import prepare
from cdcat._run.session import Session
from cdcat._util.disk import as_path, naming, read_bytes
from cdcat._util.options import some
from cdcat.cli import _designs, _reading
from cdcat.cli._output import print_json, printable
from cdcat.cli._questions import load_questions
from cdcat.constraints import AttributeMinimum
from cdcat.data import ARITHMETIC
from cdcat.errors import BankError, DesignError, SessionError
from cdcat.files import write_text
from cdcat.files._scoring import comparable, plain_number

SKIP = "?"
USUAL_LENGTH = 20
USUAL_CERTAINTY = 0.95
USUAL_SHARE = 0.8  # without parameters an answer counts for less, so 0.95 would be out of reach


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        f"Without --max-items or --design, a test has at most {USUAL_LENGTH} items, asks about "
        f"every attribute, and stops when each is {USUAL_CERTAINTY} certain. A Q-matrix with "
        "questions and keys needs no parameters; its test stops when each attribute is more than "
        f"{USUAL_SHARE} certain."
    )
    add = parser.add_argument
    add("bank", nargs="?", default=ARITHMETIC, help="a bank or Q-matrix (default: a demo)")
    add("--text", default="text", metavar="COLUMN", help="the questions (default: text)")
    add("--key", default="key", metavar="COLUMN", help="the right answers (default: key)")
    add(
        "--save", metavar="FILE", help="keep the test here (default: BANK.session.json, for a time)"
    )
    add("--seed", type=int, help="default: a fresh one")
    _designs.add_design_arguments(parser)
    _reading.add_bank_arguments(parser)


def run(args: argparse.Namespace) -> None:
    bank = load_questions(args)
    texts, keys = _column(bank, args.text, "--text"), _column(bank, args.key, "--key")
    path = as_path(args.save or f"{Path(args.bank).stem}.session.json")
    with redirect_stdout(sys.stderr if args.json else sys.stdout):
        session = _session(bank, args, path)
        if args.bank == ARITHMETIC:
            print(
                "An arithmetic demo. Its parameters are illustrative, not fitted to real answers."
            )
        if holds_ideal_answers(bank):
            print(f"Attributes: {printable(', '.join(bank.attributes))}.")
            print("These items have no fitted parameters, so the chances of mastery are rough.")
        try:
            _sit(session, texts, keys, path)
        except (KeyboardInterrupt, EOFError) as interruption:
            print(f"\nSaved in {printable(path)}. Run the same command to continue.")
            if isinstance(interruption, KeyboardInterrupt):
                raise
            raise SessionError("the input ended before the test did") from None
    if args.json:
        history = [step._asdict() for step in session.history()]
        print_json({"seed": session.seed, **session.diagnosis().to_dict(), "history": history})
    else:
        print(f"\n{session.diagnosis()}")
    if not args.save:
        sys.stdout.flush()  # the result must be out before the answers go
        path.unlink()


def _column(bank: ItemBank, name: str, option: str) -> dict[str, str]:
    if name not in bank.metadata:
        found = f"; it has {some(bank.metadata)}" if bank.metadata else ""
        raise BankError(
            f"the bank has no column {name!r}{found}. Add it, or name one with {option}"
        )
    cells = {
        item: "" if cell is None else str(cell).strip()
        for item, cell in zip(bank.items, bank.metadata[name], strict=True)
    }
    if blank := [item for item, cell in cells.items() if not cell]:
        raise BankError(f"column {name!r} is blank for item {some(blank)}")
    return cells


def _design(args: argparse.Namespace) -> Design:
    design, *others = _designs.designs(args).values()
    if others:
        raise DesignError("a test has one design: name one index and one exposure method")
    if design.needs_counts:
        raise DesignError("this design shares exposure among examinees, which takes a cdcat.Store")
    return design


def _asking_about_everything(design: Design, bank: ItemBank) -> Design:
    """Add an item of each attribute that the bank measures, if the test has room for them."""
    measured = compress(bank.attributes, np.count_nonzero(bank.in_service().q, axis=0))
    thorough = design.replace(constraints=[AttributeMinimum(dict.fromkeys(measured, 1))])
    with suppress(DesignError):
        prepare(bank, thorough)
        return thorough
    return design


def _usual_stop(bank: ItemBank) -> AttributeThreshold:
    if holds_ideal_answers(bank):
        return StrictThreshold(USUAL_SHARE)
    return AttributeThreshold(USUAL_CERTAINTY)


def _session(bank: ItemBank, args: argparse.Namespace, path: Path) -> Session:
    is_usual = args.max_items is None and not args.design
    if is_usual:
        args.max_items = min(USUAL_LENGTH, len(bank.in_service()))
    design = _design(args)
    if is_usual and design.stop is None:
        design = design.replace(stop=_usual_stop(bank))
    if isinstance(design.stop, StrictThreshold) and design.estimator == "map":
        design = design.replace(estimator="nearest")  # report the weights that the rule goes by
    if not path.exists():
        return Session(
            bank, _asking_about_everything(design, bank) if is_usual else design, args.seed
        )
    with naming(path):
        try:
            # The usual test goes on under the blueprint that it began with.
            session = Session.from_json(read_bytes(path), bank, design=None if is_usual else design)
            if is_usual and session.design.replace(constraints=()) != design:
                raise SessionError("this session was started with other options")
            if args.seed not in (None, session.seed):
                raise SessionError(f"this session has seed {session.seed}")
        except SessionError as error:
            raise SessionError(f"{error}. To start a new test, --save to another file") from None
    print(f"Continuing the test in {printable(path)}; delete that file to start again.")
    return session


def _sit(session: Session, texts: dict[str, str], keys: dict[str, str], path: Path) -> None:
    number = len(session.history())
    write_text(path, session.to_json())  # fails before the first answer, if it ever will
    if session.next_item() is not None:
        print(f"Type an answer and press Enter. {SKIP} skips a question, and Ctrl-C pauses.")
    while (item := session.next_item()) is not None:
        number += 1
        print(f"\n{number}.", "\n".join(map(printable, texts[item].expandtabs().splitlines())))
        if (correct := _ask(comparable(keys[item]))) is None:
            session.skip(item)
        else:
            session.answer(item, correct)
        write_text(path, session.to_json())


def _ask(key: str) -> bool | None:
    """Return whether the reply is right, or None for a skip. A slip of the finger is no answer."""
    needs_number = plain_number(key) is not None
    while True:
        try:
            reply = comparable(input("> "))
        except UnicodeDecodeError:
            reply = ""
        if reply == SKIP != key:
            return None
        if reply and not (needs_number and plain_number(reply) is None):
            return reply == key
        print(f"Type {'a number' if needs_number else 'an answer'}, or {SKIP} to skip.")
