"""The bank of a Q-matrix that has no parameters."""

from typing import Any

from cdcat._bank.bank import ItemBank
from cdcat._bank.profiles import Hierarchy
from cdcat._bank.structure import has_structure
from cdcat._util.options import one_of, shown
from cdcat.calibration._unasked import require_measured
from cdcat.errors import BankError
from cdcat.files._q import given_q, metadata_of

GATES = {"and": "dina", "or": "dino"}


def flat_bank(q: Any, gate: str = "and", *, hierarchy: Hierarchy | None = None) -> ItemBank:
    """Return the items of a Q-matrix, each with a guess and a slip of 1/3.

    On this bank a profile's posterior is proportional to 2^−distance, where the distance counts
    the answers that differ from the profile's ideal ones.

    Parameters
    ----------
    q
        A path, frame or array of items by attributes. Other columns become `bank.metadata`.
    gate
        "and" if an item needs all of its attributes, "or" if any one will do.
    hierarchy
        (before, after) pairs of attributes.

    Examples
    --------
    >>> flat_bank([[1, 0], [0, 1], [1, 1]])
    <ItemBank: 3 items (dina), 2 attributes, 4 profiles>
    """
    model, q = GATES[one_of(gate, "gate", GATES)], binary_q(q)
    bank = ItemBank.from_guess_slip(
        q, 1 / 3, 1 / 3, model, hierarchy=hierarchy, metadata=metadata_of(q)
    )
    require_measured(bank.layout)
    return bank


def binary_q(q: Any) -> Any:
    """Read a Q-matrix, in which no item may have steps or options."""
    q = given_q(q)
    if has_structure(q) and not q.index.is_unique:
        raise BankError(
            f"item {shown(q.index[q.index.duplicated()][0])} has steps or options, and the "
            "nonparametric methods know only right and wrong: give each item one row and score "
            "it 0 or 1, or calibrate the items"
        )
    return q
