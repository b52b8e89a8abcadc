"""Banks from tables with a column for each profile, and a row for each item or answer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cdcat._bank.bank import BankOptions, ItemBank, bank_of
from cdcat._bank.distributions import items_from_tables
from cdcat._bank.keywords import labelling
from cdcat._bank.models import SAME_PROBABILITY
from cdcat._bank.profiles import ProfileSpace, attribute_bits
from cdcat._bank.steps import as_steps
from cdcat._bank.structure import structure_of
from cdcat.errors import BankError, DataError
from cdcat.files import _attributes, _steps
from cdcat.files._cells import MISSING, is_profile, profile_strings
from cdcat.files._columns import Column, take_items
from cdcat.files._matching import agreeing
from cdcat.files._notes import Notes
from cdcat.files._q import q_for

if TYPE_CHECKING:
    import pandas as pd


def profile_bank(
    columns: list[Column], q: Any, names: Sequence[str] | None, options: BankOptions
) -> ItemBank:
    import pandas as pd

    by_profile = _take_profiles(columns)
    items = take_items(columns)
    table = _table(by_profile, items)
    own = _own_columns(columns, table, names, q)
    if own:
        matrix = _attributes.own_q(own, items, names or [column.name for column in own])
    elif q is not None:
        matrix = q_for(q, items, len(table))
    else:
        matrix = pd.DataFrame(_inferred_q(table, names, options), index=items)
    options["metadata"] = _attributes.metadata(columns, set(own))
    return agreeing(ItemBank.from_profiles(matrix, table, **options), q)


def answers_bank(
    parts: _steps.Parts,
    columns: list[Column],
    q: Any,
    names: Sequence[str] | None,
    options: BankOptions,
    notes: Notes,
) -> ItemBank:
    """Read the chance of each answer. An item is sequential or MC-DINA if `q` has rows for that."""
    import pandas as pd

    if parts.numbers is not None and parts.numbers.key == "step":
        raise DataError(
            "a row for a step may hold the chance of passing it, or that of its score; name the "
            "column 'score', and give the chance of each score from 0 up"
        )
    table = _table(_take_profiles(columns), parts.items)
    own, joined = _own_columns(columns, table, names, q), None
    if own or q is None:
        by_row = _steps.entries(parts, own, True) if own else _inferred_q(table, names, options)
        heads = list(names or [column.name for column in own]) if own else None
        joined = pd.DataFrame(by_row, parts.items, heads).groupby(level=0, sort=False).max()
    options["items"] = items = list(parts.rows)
    layout, rows = structure_of(
        joined if q is None else q_for(q, items, len(items)), *labelling(options)
    )
    tables = [_distribution(parts, item, table) for item in items]
    coded = {item for item, listed in zip(items, rows, strict=True) if listed.scale.has_options}
    read = items_from_tables(layout, rows, tables, parts.right_options(optional=coded))
    read = [as_steps(layout, at, rows[at], item) for at, item in enumerate(read)]
    options["metadata"] = parts.metadata([one for one in columns if one not in own], notes)
    return agreeing(agreeing(bank_of(layout, read, options), joined), q)


def _distribution(parts: _steps.Parts, item: str, table: pd.DataFrame) -> pd.DataFrame:
    own = table.iloc[parts.rows[item]].set_axis(parts.answers(item))
    is_from_r = parts.numbers is not None and parts.numbers.key == _steps.CATEGORY
    if is_from_r and "0" not in own.index:
        own.loc["0"] = (1 - own.sum()).clip(0, 1)  # rounding can take it below 0
    return own


def _take_profiles(columns: list[Column]) -> list[Column]:
    by_profile = [column for column in columns if is_profile(column.name)]
    columns[:] = [column for column in columns if not is_profile(column.name)]
    return by_profile


def _table(by_profile: list[Column], items: list[str] | None) -> pd.DataFrame:
    import pandas as pd

    profiles = profile_strings([column.name for column in by_profile])
    values = np.column_stack([column.numbers(items) for column in by_profile])
    return pd.DataFrame(values, columns=profiles)


def _own_columns(
    columns: list[Column], table: pd.DataFrame, names: Sequence[str] | None, q: Any
) -> list[Column]:
    """Return the columns of the attributes, if the file has them."""
    n_attributes = len(table.columns[0])
    if names is None:
        own = [column for column in columns if _is_plain_attribute(column)]
        if len(own) < n_attributes and q is None:
            _attributes.refuse_neighbours(columns, own, _attributes.may_be_skill)
        return own if len(own) == n_attributes and q is None else []
    if len(names) != n_attributes:
        raise BankError(f"the profiles have {n_attributes} digits for {len(names)} attributes")
    return _attributes.columns_if_named(columns, names, required=False)


def _is_plain_attribute(column: Column) -> bool:
    is_fact = column.key in _attributes.FLAG_NAMES or _attributes.is_state(column)
    return bool(column.name) and not is_fact and bool((column.flags < MISSING).all())


def _inferred_q(table: pd.DataFrame, names: Sequence[str] | None, options: BankOptions) -> Any:
    """An item requires an attribute if mastering it, and nothing else, ever changes its chance."""
    values, profiles = table.to_numpy(), list(table.columns)
    attributes = names or [f"A{place + 1}" for place in range(len(profiles[0]))]
    space = ProfileSpace(tuple(attributes), options["hierarchy"])
    options["hierarchy"] = space.hierarchy
    places = space.match(profiles, "the table")
    space.require_all(places, "the table")
    ordered = values[:, np.argsort(places)[-len(space) :]]
    q = np.zeros((len(values), len(space.attributes)), dtype=np.int8)
    for attribute, bit in enumerate(attribute_bits(len(space.attributes))):
        without = space.positions(space.masks ^ bit)
        pairs = np.flatnonzero((space.masks & bit != 0) & (without >= 0))
        same = np.isclose(ordered[:, pairs], ordered[:, without[pairs]], 0, SAME_PROBABILITY)
        q[:, attribute] = ~same.all(axis=1)
    return q
