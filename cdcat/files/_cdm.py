"""The tables of R's CDM package."""

import re
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np

from cdcat._bank.bank import BankOptions, ItemBank
from cdcat._bank.models import MODELS
from cdcat._util.options import some
from cdcat.errors import DataError
from cdcat.files._columns import Column, take

PROBITEM = ("item", "nessskill", "skillcomb", "prob")


def is_probitem(columns: list[Column]) -> bool:
    return {column.key for column in columns}.issuperset(PROBITEM)


def refuse_coefficients(columns: list[Column]) -> None:
    """Say what to export in place of the tables that lack item names or probabilities."""
    keys = {column.key for column in columns}
    if keys.issuperset(("partype", "est")):
        raise DataError(
            "this is the coef table of CDM::gdina; export write.csv(fit$probitem, file) instead"
        )
    if "guessest" in keys or (keys == {"", "x"} and columns[0].cells[0].endswith("_guess")):
        raise DataError(
            "this table of CDM::din lacks the items' models; "
            "export write.csv(fit$item, file) instead"
        )


def take_rule(columns: list[Column]) -> Column | None:
    """Remove and return the column "type" or "rule", if it is there and names models."""
    for name in ("type", "rule"):
        for column in columns:
            if column.key == name and any(cell.strip().lower() in MODELS for cell in column.cells):
                return take(columns, [name])
    return None


def probitem_bank(
    columns: list[Column], attributes: Sequence[str] | None, options: BankOptions
) -> ItemBank:
    """Build a bank from one row per item and reduced profile, such as I5, A1-A3, A10, 0.62."""
    by_key = {column.key: column for column in columns}
    item_column, skill_column, cell_column, value_column = (by_key[key] for key in PROBITEM)
    items = item_column.labels()
    values = value_column.numbers(items).tolist()
    skills: dict[str, str] = {}
    tables: dict[str, dict[str, float]] = {}
    rows = zip(items, skill_column.labels(), cell_column.labels(), strict=True)
    for row, (item, joined, cell) in enumerate(rows):
        table = tables.setdefault(item, {})
        if skills.setdefault(item, joined) != joined:
            raise skill_column.error(row, repr(skills[item]), items)
        if not re.fullmatch("[Aa][01]+", cell) or cell[1:] in table:
            raise cell_column.error(row, "a new reduced profile such as 'A10'", items)
        table[cell[1:]] = values[row]
    required = {item: _split(joined, attributes or ()) for item, joined in skills.items()}
    for item, names in required.items():
        if {len(cell) for cell in tables[item]} != {len(set(names))}:
            raise DataError(
                f"the profiles of item {item!r} do not fit its attributes {skills[item]!r}; "
                "if the names contain hyphens, pass q="
            )
    order = list(attributes or _attribute_order(list(required.values()), options["prior"]))
    if unknown := set().union(*required.values()).difference(order):
        raise DataError(f"attribute {some(sorted(unknown))} is not among {some(order)}")
    probabilities = []
    for item, names in required.items():
        digits = np.argsort([order.index(name) for name in names])
        table = tables[item]
        probabilities.append({"".join(cell[d] for d in digits): table[cell] for cell in table})
    q = [[name in names for name in order] for names in required.values()]
    options["items"], options["attributes"] = list(required), order
    return ItemBank.gdina(q, probabilities, **options)


def _split(joined: str, known: Sequence[str]) -> list[str]:
    """Split at hyphens, except those inside a known attribute's name."""
    whole = [f"{re.escape(name)}(?=-|$)" for name in sorted(known, key=len, reverse=True)]
    return re.findall("|".join([*whole, "[^-]+"]), joined)


def _attribute_order(required: list[list[str]], prior: object) -> list[str]:
    """Recover the order of Q's columns, which each item's list of attributes follows."""
    names = list(dict.fromkeys(name for own in required for name in own))
    pairs = dict.fromkeys(pair for own in required for pair in pairwise(own))
    if len({name.rstrip("0123456789") for name in names}) == 1:
        numbered = sorted(names, key=lambda name: (len(name), name))
        place = {name: position for position, name in enumerate(numbered)}
        if all(place[before] < place[after] for before, after in pairs):
            return numbered
    sorter: TopologicalSorter[str] = TopologicalSorter({name: [] for name in names})
    for before, after in pairs:
        sorter.add(after, before)
    try:
        order = list(sorter.static_order())
    except CycleError:
        raise DataError("the items list their attributes in different orders; pass q=") from None
    if prior is not None and not all(pair in pairs for pair in pairwise(order)):
        raise DataError(
            "the file does not show the order of the attributes, on which the prior's profile "
            "strings depend; pass q= or attributes="
        )
    return order
