"""The options that say how to read a file, and the readers' messages in those words."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from cdcat._bank.bank import ItemBank
from cdcat.cli import _designs
from cdcat.cli._output import printable
from cdcat.errors import DataError

if TYPE_CHECKING:
    from cdcat.files._request import Request
    from cdcat.files._source import Source

MEANINGS = {"1": 1, "0": 0, "none": None}


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("how the files are saved").add_argument
    add("--encoding", metavar="NAME", help="the code page of any file that is not in Unicode")
    add(
        "--sheet",
        action="append",
        metavar="[KIND=]NAME",
        help="the sheet of the first workbook; with KIND, that of the responses, key, q, bank or "
        "prior. Repeat for more",
    )


def add_bank_arguments(parser: argparse.ArgumentParser) -> None:
    _designs.add_bank_arguments(parser)
    add_file_arguments(parser)


def add_response_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("how to read the responses").add_argument
    add(
        "--columns",
        action="append",
        metavar="ROLE=NAME[,...]",
        help="the column of the examinee, item, answer or order, by its name or number",
    )
    add("--key", metavar="FILE|ID", help="score raw choices by this file, or by this row")
    add(
        "--codes",
        action="append",
        metavar="CELL=MEANING[,...]",
        help="what other cells mean: 1, 0, or none for not given, as in 9=none,-=0",
    )
    add("--attempt", metavar="first|last", help="which of an examinee's attempts counts")


def add_q_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--attributes", type=_names, metavar="NAME,NAME", help="those of the Q-matrix")
    add("--items", type=_names, metavar="ID,ID", help="the columns of the responses that are items")


def open_source(path: str, args: argparse.Namespace) -> Source:
    """Return a command's first file. The others are opened beside it, and share its notes."""
    from cdcat.files._source import Source

    return Source(path, sheets(args), args.encoding)


def sheets(args: argparse.Namespace) -> dict[str, str]:
    from cdcat.files._source import FIRST
    from cdcat.files._workbook import KINDS

    by_kind: dict[str, str] = {}
    between = rf",\s*(?=(?:{'|'.join(KINDS)})=)"
    for text in (part for given in args.sheet or () for part in re.split(between, given)):
        kind, _, name = text.partition("=")
        kind, name = (kind, name) if kind in KINDS and name else (FIRST, text)
        if by_kind.setdefault(kind, name) != name:
            raise DataError("give each file one sheet, as in --sheet NAME --sheet q=NAME")
    return by_kind


def load_bank(source: Source, args: argparse.Namespace) -> ItemBank:
    from cdcat.files import _banks

    return _banks.load_bank(source, **_designs.bank_options(args))


def bank_alone(args: argparse.Namespace) -> ItemBank:
    """Read the bank of a command that has no responses."""
    source = open_source(args.bank, args)
    bank = load_bank(source, args)
    report(source)
    return bank


def request_for(source: Source, items: Iterable[str] | None, args: argparse.Namespace) -> Request:
    from cdcat.files._request import Request

    columns, codes = _columns(args.columns), _codes(args.codes)
    return Request(source, items, columns, args.key, codes, args.attempt)


def report(source: Source) -> None:
    """Say what the readers left out."""
    for note in source.notes:
        kind = "warning" if note.is_warning else "note"
        print(f"cdcat: {kind}: {printable(note.text)}", file=sys.stderr)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _columns(given: list[str] | None) -> dict[str, str | None] | None:
    """Read examinee=Email,answer=points. A name may hold commas, and `none` says there is none."""
    if given is None:
        return None
    columns = {}
    for pair in (pair for text in given for pair in re.split(r",(?=\s*\w+=)", text)):
        role, is_pair, name = pair.partition("=")
        if not is_pair:
            raise DataError(f"--columns {pair!r} should look like examinee=Email,answer=points")
        columns[role.strip()] = None if name.strip().lower() in ("", "none") else name
    return columns


def _codes(given: list[str] | None) -> dict[str, int | None] | None:
    """Read 9=none,-=0. A cell may hold commas, as 1,00 does."""
    if given is None:
        return None
    codes: dict[str, Any] = {}
    for text in given:
        *parts, rest = re.split(r"(?i)=\s*(1|0|none)\s*(?:,|$)", text)
        if rest or not parts or any("=" in cell[1:] for cell in parts[::2]):
            raise DataError(
                f"--codes {text!r} should look like 9=none,-=0: each cell with 1 for right, "
                "0 for wrong or none for not given"
            )
        for cell, word in zip(parts[::2], parts[1::2], strict=True):
            if codes.setdefault(cell, MEANINGS[word.lower()]) != MEANINGS[word.lower()]:
                raise DataError(f"--codes gives {cell!r} two meanings")
    return codes
