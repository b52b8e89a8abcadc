"""The bank of `cdcat take`, whose file may be a Q-matrix with no parameters."""

import argparse
from collections.abc import Iterable

from cdcat._bank.bank import ItemBank
from cdcat._bank.models import model_name
from cdcat.cli import _reading
from cdcat.errors import BankError
from cdcat.files._cells import respelled


def load_questions(args: argparse.Namespace) -> ItemBank:
    from cdcat.files._banks import NoParametersError

    try:
        bank = _reading.bank_alone(args)
    except NoParametersError as lack:
        return _flat_bank(args, lack)
    _respell_columns(args, bank.metadata)
    return bank


def _respell_columns(args: argparse.Namespace, columns: Iterable[str]) -> None:
    """Let --text and --key find their columns in any letter case."""
    args.text, args.key = respelled([args.text, args.key], list(columns))


def _flat_bank(args: argparse.Namespace, lack: Exception) -> ItemBank:
    from cdcat.files._q import load_q, metadata_of
    from cdcat.nonparametric._banks import GATES, flat_bank

    if args.q or args.prior:
        raise BankError(f"{lack}. A file without parameters takes neither --q nor --prior")
    gates, model = {model: gate for gate, model in GATES.items()}, model_name(args.model or "dina")
    if model not in gates:
        raise BankError(f"{lack}. Without parameters, --model is dina or dino")
    source = _reading.open_source(args.bank, args)
    q = load_q(source, args.attributes)
    _respell_columns(args, metadata_of(q))
    for column, cells in metadata_of(q).items():
        has_fractions = any(isinstance(cell, float) for cell in cells)
        if has_fractions and column not in (args.text, args.key):
            raise BankError(
                f"{lack}. Column {column!r} may hold parameters: rename it, or remove it to test "
                "without any"
            )
    _reading.report(source)
    return flat_bank(q, gates[model], hierarchy=args.hierarchy)
