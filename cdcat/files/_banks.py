"""Reading a bank, whichever form its file has."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cdcat._bank.bank import BankOptions, ItemBank, Value
from cdcat._bank.models import SAME_PROBABILITY, Floats, model_names
from cdcat._bank.profiles import Hierarchy, ProfileSpace, attribute_bits
from cdcat._util.disk import FilePath, as_path, is_path, naming, read_bytes
from cdcat._util.labelled import aligned, axis_labels, indexed, match_labels
from cdcat._util.options import some, unique_labels
from cdcat.errors import BankError, DataError
from cdcat.files import _cdm
from cdcat.files._cells import MISSING, is_profile, label, number, profile_strings, respelled
from cdcat.files._columns import Column, columns_of, take, take_items
from cdcat.files._json import bank_from_json
from cdcat.files._priors import read_prior
from cdcat.files._q import FLAG_NAMES, attribute_columns, q_for, q_matrix, read_q
from cdcat.files._table import Table

if TYPE_CHECKING:
    import pandas as pd

GUESS_NAMES = ("guess", "guessing", "g")
SLIP_NAMES = ("slip", "slipping", "s")


def read_bank(
    path: FilePath,
    q: Any = None,
    prior: Any = None,
    model: Any = None,
    *,
    hierarchy: Hierarchy | None = None,
    attributes: Iterable[object] | None = None,
    sheet: str | None = None,
) -> ItemBank:
    """Read a bank from cdcat's JSON, or from a table in CSV, TSV or xlsx.

    A table has a column per profile string, or `guess` and `slip` columns, or is the `probitem`
    of R's CDM package. `q` and `prior`, each a path or an object, `model`, `hierarchy` and
    `attributes` supply what the file lacks.
    """
    source = as_path(path)
    q = read_q(q) if is_path(q) else indexed(q, "q")
    prior = read_prior(prior) if is_path(prior) else prior
    names = None if attributes is None else unique_labels(attributes, "attributes", BankError)
    if names is None and (labels := axis_labels(q, 1)) is not None:
        names = unique_labels(labels, "attributes", BankError)
    options = BankOptions(prior=prior, hierarchy=hierarchy, attributes=names)
    with naming(path):
        if source.suffix.lower() == ".json":
            return _amended(bank_from_json(read_bytes(source)), q, model, options)
        columns = columns_of(Table(source, sheet, "bank", _is_header))
        if _cdm.is_probitem(columns):
            return _agreeing(_cdm.probitem_bank(columns, names, options), q)
        _cdm.refuse_coefficients(columns)
        keys = {column.key for column in columns}
        if keys.intersection(GUESS_NAMES) and keys.intersection(SLIP_NAMES):
            return _guess_slip_bank(columns, q, model, names, options)
        if sum(is_profile(column.name) for column in columns) > 1:
            return _profile_bank(columns, q, names, options)
        raise DataError(
            "a bank's header needs 'guess' and 'slip', or profile strings such as '010', but it "
            f"has {some(filter(None, (column.name for column in columns)), 8) or 'no names'}"
        )


def read_true_bank(path: FilePath, **options: Any) -> ItemBank:
    """Read the bank that answers come from. A table may lack what the other bank's file lacked."""
    return (
        read_bank(path) if as_path(path).suffix.lower() == ".json" else read_bank(path, **options)
    )


def _is_header(cells: list[str]) -> bool:
    return not any(0 < (number(cell) or 0) < 1 for cell in cells)


def _amended(bank: ItemBank, q: Any, model: Any, options: BankOptions) -> ItemBank:
    """Give a stored bank another prior or hierarchy. Whatever else is given must agree with it."""
    if model is not None:
        _models(bank.models, model, bank.items)
    if (names := options["attributes"]) is not None:
        match_labels(
            respelled(list(map(str, names)), bank.attributes), bank.attributes, "attributes"
        )
    changes = BankOptions()
    if options["prior"] is not None:
        changes["prior"] = options["prior"]
    if options["hierarchy"] is not None:
        changes["hierarchy"] = options["hierarchy"]
    return _agreeing(bank.replace(**changes) if changes else bank, q)


def _agreeing(bank: ItemBank, q: Any) -> ItemBank:
    if q is not None:
        given = aligned(q_for(q, bank.items, len(bank)), "q", bank.items, bank.attributes)
        for place in np.flatnonzero((given != bank.q).any(axis=1))[:1]:
            raise BankError(f"q and the file differ on the attributes of {bank.items[place]!r}")
    return bank


def _guess_slip_bank(
    columns: list[Column], q: Any, model: Any, names: Sequence[str] | None, options: BankOptions
) -> ItemBank:
    layout = list(columns)
    # A column called "g" or "s" is an attribute if the parameter is also there under its full name.
    guess = take(columns, GUESS_NAMES[:-1]) or take(columns, GUESS_NAMES)
    slip = take(columns, SLIP_NAMES[:-1]) or take(columns, SLIP_NAMES)
    assert guess is not None
    assert slip is not None
    model_column = take(columns, ["model"]) or _cdm.take_rule(columns)
    items = take_items(columns)
    if names is not None:
        own = _named_columns(columns, names, required=q is None)
    elif q is None:
        own = attribute_columns(layout, set(columns), guess)
    else:
        own = []
    if q is None and not own:
        raise DataError("the file has no attribute columns of 0 and 1; give a Q-matrix with q=")
    matrix = _own_q(own, items, names) if own else q_for(q, items, len(guess.cells))
    ids = items or axis_labels(matrix, 0) or [f"item{n + 1}" for n in range(len(matrix))]
    if model_column is None and model is None:
        raise DataError(
            "guess and slip mean different things in DINA and DINO, and the file names no model; "
            "add a 'model' column, or pass model='dina' or another model"
        )
    stated = [""] * len(ids) if model_column is None else list(map(label, model_column.cells))
    options["metadata"] = _metadata(columns, set(own))
    bank = ItemBank.from_guess_slip(
        matrix, guess.numbers(items), slip.numbers(items), _models(stated, model, ids), **options
    )
    return _agreeing(bank, q if own else None)


def _named_columns(columns: list[Column], names: Sequence[str], required: bool) -> list[Column]:
    spelled = respelled([column.name for column in columns], names)
    by_name = dict(zip(spelled, columns, strict=True))
    absent = [name for name in names if name not in by_name]
    if absent and required:
        raise DataError(f"there is no column for attribute {some(absent)}")
    return [] if absent else [by_name[name] for name in names]


def _own_q(own: list[Column], items: list[str] | None, names: Sequence[str] | None) -> pd.DataFrame:
    import pandas as pd

    hint = "" if names else "; if that column is no attribute, name those that are with attributes="
    attributes = names or [column.name for column in own]
    return pd.DataFrame(q_matrix(own, items, hint), index=items, columns=list(attributes))


def _models(stated: Sequence[str], model: Any, items: Sequence[str]) -> tuple[str, ...]:
    """Return the file's models; `model` fills its blanks, and may not contradict it."""
    if model is None:
        return model_names(stated, items)
    given = model_names(model, items)
    models = model_names([own or other for own, other in zip(stated, given, strict=True)], items)
    fills_blanks = isinstance(model, str) and not all(stated)
    for item, own, other in zip(items, models, given, strict=True):
        if own != other and not fills_blanks:
            raise BankError(f"item {item!r} is {own} in the file, but model= says {other}")
    return models


def _profile_bank(
    columns: list[Column], q: Any, names: Sequence[str] | None, options: BankOptions
) -> ItemBank:
    import pandas as pd

    by_profile = [column for column in columns if is_profile(column.name)]
    columns = [column for column in columns if not is_profile(column.name)]
    profiles = profile_strings([column.name for column in by_profile])
    n_attributes = len(profiles[0])
    items = take_items(columns)
    values = np.column_stack([column.numbers(items) for column in by_profile])
    if names is None:
        own = [c for c in columns if c.key not in FLAG_NAMES and (c.flags < MISSING).all()]
        own = own if len(own) == n_attributes and q is None else []
    elif len(names) != n_attributes:
        raise BankError(f"the profiles have {n_attributes} digits for {len(names)} attributes")
    else:
        own = _named_columns(columns, names, required=False)
    if own:
        matrix = _own_q(own, items, names)
    elif q is not None:
        matrix = q_for(q, items, len(values))
    else:
        attributes = names or [f"A{place + 1}" for place in range(n_attributes)]
        space = ProfileSpace(tuple(attributes), options["hierarchy"])
        options["hierarchy"] = space.hierarchy
        matrix = pd.DataFrame(_inferred_q(values, profiles, space), index=items)
    options["metadata"] = _metadata(columns, set(own))
    bank = ItemBank.from_profiles(matrix, pd.DataFrame(values, columns=profiles), **options)
    return _agreeing(bank, q if own else None)


def _inferred_q(values: Floats, profiles: list[str], space: ProfileSpace) -> Any:
    """An item requires an attribute if mastering it, and nothing else, ever changes its chance."""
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


def _metadata(columns: list[Column], attributes: set[Column]) -> dict[str, list[Value]]:
    for column in columns:
        if not column.name:
            row = next(row for row, cell in enumerate(column.cells) if cell.strip())
            raise column.error(row, "no value in a column that has no name")
    return {column.name: _typed(column) for column in columns if column not in attributes}


def _typed(column: Column) -> list[Value]:
    """Return numbers, unless that would spoil codes such as 007, or merge 1.1 with 1.10."""
    cells = {cell for cell, code in zip(column.cells, column.flags, strict=True) if code != MISSING}
    numbers = {cell: value for cell in cells if (value := number(cell)) is not None}
    is_code = any(
        re.match(r"\s*(0\d|[+']|[1-9]\d{0,2},\d{3}\b)", cell) or not abs(value) < 2**53
        for cell, value in numbers.items()
    )
    if not cells or is_code or len(set(numbers.values())) < len(cells):
        return [label(cell) or None for cell in column.cells]
    if all(value.is_integer() for value in numbers.values()):
        numbers = {cell: int(value) for cell, value in numbers.items()}
    return [numbers.get(cell) for cell in column.cells]
