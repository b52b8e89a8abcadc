"""Bringing a bank in line with the Q-matrix and the attributes that were given beside it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cdcat._bank.answers import Binary, Item, Options, Steps, Table
from cdcat._bank.bank import BankOptions, ItemBank, bank_of
from cdcat._bank.keywords import layout_of
from cdcat._bank.models import TWO_LEVEL_MODELS, Floats
from cdcat._bank.profiles import Masks, to_masks, to_matrix
from cdcat._bank.structure import has_structure, rows_of, structure_of
from cdcat._util.labelled import aligned, match_labels
from cdcat.errors import BankError
from cdcat.files._cells import respelled
from cdcat.files._priors import Prior
from cdcat.files._q import metadata_of, q_for


def agreeing(bank: ItemBank, q: Any) -> ItemBank:
    """Check a separate Q-matrix against the bank's own, and take over its further columns."""
    if q is None:
        return bank
    matched = q_for(q, bank.items, len(bank))
    joined = _joined_q(bank, matched) if has_structure(matched) else matched
    differs = (aligned(joined, "q", bank.items, bank.attributes) != bank.q).any(axis=1)
    if differs.any():
        item = bank.items[differs.argmax()]
        raise BankError(f"q and the file differ on the attributes of {item!r}")
    described = metadata_of(matched, bank.items)
    return bank.replace(metadata={**described, **bank.metadata}) if described else bank


def _joined_q(bank: ItemBank, q: Any) -> Any:
    """Return one row per item, once the steps and options of `q` prove to be the bank's."""
    layout, listed = structure_of(q, bank.items, bank.attributes, bank.hierarchy)
    for position, rows in enumerate(listed):
        item = bank.item_at(position)
        agrees = rows.scale == item.scale if isinstance(item, Table) else rows == rows_of(item)
        if len(rows.masks) > 1 and not agrees:
            name = bank.items[position]
            raise BankError(
                f"q and the file differ on the steps or options of {name!r}, or on their order"
            )
    return layout.q


def reordered(bank: ItemBank, names: Sequence[str]) -> ItemBank:
    """Return the same bank, with its attributes in another order."""
    spelled = respelled(names, bank.attributes)
    order = np.argsort(match_labels(spelled, bank.attributes, "attributes"))
    if tuple(spelled) == bank.attributes:
        return bank
    prior = Prior(dict(zip(bank.profiles, bank.prior.tolist(), strict=True)), bank.attributes)
    options = BankOptions(
        items=bank.items,
        attributes=spelled,
        hierarchy=bank.hierarchy,
        prior=prior.in_order(spelled),
        metadata=bank.metadata,
    )
    items = [_permuted(bank.item_at(position), order) for position in range(len(bank))]
    return bank_of(layout_of(bank.q[:, order], options), items, options)


def _permuted(item: Any, order: Masks) -> Item:
    def moved(*masks: int) -> list[int]:
        return list(map(int, to_masks(to_matrix(np.array(masks), len(order))[:, order])))

    def by_cell(table: Floats) -> Floats:
        row = to_matrix(np.array([item.required]), len(order))[0]
        digits = (row.cumsum() - 1)[order][row[order] == 1]
        cells = np.arange(table.shape[-1]).reshape([2] * len(digits)).transpose(digits)
        return table.take(cells.ravel(), axis=-1)

    if isinstance(item, Steps):
        steps: Any = tuple(_permuted(step, order) for step in item.steps)
        return replace(item, steps=steps)
    if isinstance(item, Options):
        return replace(item, coding=tuple(moved(*item.coding)))
    if isinstance(item, Table):
        return Table(item.scale, moved(item.required)[0], by_cell(item.chances))
    levels = item.levels if item.model in TWO_LEVEL_MODELS else by_cell(item.levels)
    return Binary(moved(item.required)[0], item.model, levels)
