"""Reading a bank, whichever form its file has."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cdcat._bank.bank import BankOptions, ItemBank
from cdcat._bank.models import SAME_PROBABILITY, TWO_LEVEL_MODELS, Floats, model_names
from cdcat._bank.profiles import Hierarchy, ProfileSpace, attribute_bits
from cdcat._util.disk import FilePath, as_path, is_path, naming, read_bytes
from cdcat._util.labelled import aligned, axis_labels, match_labels
from cdcat._util.options import some, unique_labels
from cdcat.errors import BankError, DataError
from cdcat.files import _attributes, _cdm, _lcdm
from cdcat.files._cells import MISSING, is_profile, label, number, profile_strings, respelled
from cdcat.files._columns import Column, take, take_items
from cdcat.files._json import bank_from_json
from cdcat.files._priors import Prior, load_prior, refuse_higher_order
from cdcat.files._q import as_q, metadata_of, q_for
from cdcat.files._source import Sheet, Source
from cdcat.files._table import columns_of
from cdcat.files._totals import without_totals

if TYPE_CHECKING:
    import pandas as pd

GUESS_NAMES = ("guess", "guessing", "g")
SLIP_NAMES = ("slip", "slipping", "s")


class NoParametersError(DataError):
    """A table has no item parameters, though it may be a Q-matrix."""


def read_bank(
    path: FilePath,
    q: Any = None,
    prior: Any = None,
    model: Any = None,
    *,
    hierarchy: Hierarchy | None = None,
    attributes: Iterable[object] | None = None,
    encoding: str | None = None,
    sheet: Sheet = None,
) -> ItemBank:
    """Read a bank from cdcat's JSON, or from a table in CSV, TSV or xlsx.

    Parameters
    ----------
    path
        A table has a column per profile string, or `guess` and `slip` columns, or an `intercept`
        and the effects of the LCDM, or is the `probitem` of R's CDM package.
    q, prior
        Each a path or an object, where the file lacks it.
    model, hierarchy
        Where the file lacks them.
    attributes
        The attributes, in the order of a profile's digits.
    encoding
        The code page of any of these files that is not in Unicode.
    sheet
        The sheet of the first workbook, or a mapping such as {"bank": "A", "q": "B"}.

    Returns
    -------
    ItemBank
    """
    source = Source(path, sheet, encoding)
    bank = load_bank(source, q, prior, model, hierarchy, attributes)
    source.notes.warn()
    return bank


def load_bank(
    source: Source,
    q: Any = None,
    prior: Any = None,
    model: Any = None,
    hierarchy: Hierarchy | None = None,
    attributes: Iterable[object] | None = None,
) -> ItemBank:
    path = source.given
    is_json = as_path(path).suffix.lower() == ".json"
    names = None if attributes is None else unique_labels(attributes, "attributes", BankError)
    if names == ():
        raise BankError("attributes must name at least one attribute")
    q = None if q is None else as_q(source.beside(q), names)
    if names is None and (labels := axis_labels(q, 1)) is not None:
        names = unique_labels(labels, "attributes", BankError)
    if is_path(prior):
        prior = load_prior(source.beside(prior))
    if isinstance(prior, Prior) and prior.attributes is None:
        prior = prior.probabilities
    # A prior that names its attributes waits until the bank's order of them is known.
    is_by_name = isinstance(prior, Prior)
    options = BankOptions(
        prior=None if is_by_name else prior, hierarchy=hierarchy, attributes=names
    )
    if is_json:
        with naming(path):
            stored = bank_from_json(read_bytes(as_path(path)))
            if is_by_name:
                options["prior"] = prior.in_order(names or stored.attributes)
            return _amended(stored, q, model, options)
    with source.table("bank", _is_header) as table:
        columns = without_totals(columns_of(table), source.notes)
        bank = _table_bank(columns, q, model, names, options)
        return bank.replace(prior=prior.in_order(bank.attributes)) if is_by_name else bank


def read_true_bank(path: FilePath, **options: Any) -> ItemBank:
    """Read the bank that answers come from. A table may lack what the other bank's file lacked."""
    if as_path(path).suffix.lower() == ".json":
        return read_bank(path)
    return read_bank(path, **options)


def _is_header(cells: list[str], body: list[list[str]]) -> bool:
    return not any(0 < (number(cell) or 0) < 1 for cell in cells)


def _table_bank(
    columns: list[Column], q: Any, model: Any, names: Sequence[str] | None, options: BankOptions
) -> ItemBank:
    if _cdm.is_probitem(columns):
        return _agreeing(_cdm.probitem_bank(columns, names, options), q)
    _cdm.refuse_coefficients(columns)
    keys = {column.key for column in columns}
    if keys.intersection(GUESS_NAMES) and keys.intersection(SLIP_NAMES):
        return _guess_slip_bank(columns, q, model, names, options)
    if sum(is_profile(column.name) for column in columns) > 1:
        _refuse_numbered_pair(columns, model, is_named=names is not None or q is not None)
        return _profile_bank(columns, q, names, options)
    refuse_higher_order(columns)
    if _lcdm.is_lcdm(columns):
        return _agreeing(_lcdm.lcdm_bank(columns, model, names, options), q)
    raise NoParametersError(
        "a bank's header needs 'guess' and 'slip', 'intercept', or profile strings such as '010', "
        f"but it has {some(filter(None, (column.name for column in columns)), 8) or 'no names'}"
    )


def _refuse_numbered_pair(columns: list[Column], model: Any, is_named: bool) -> None:
    """Pandas calls two columns without names 0 and 1, which are also one attribute's profiles."""
    heads = [column.name for column in columns if column.name]
    is_pair = [head for head in heads if is_profile(head)] == ["0", "1"]
    if is_pair and (model is not None or (len(heads) == 2 and not is_named)):
        raise DataError(
            "the columns '0' and '1' may be guess and slip, in either order, or the two profiles "
            "of one attribute; rename them 'guess' and 'slip', or name the attribute with "
            "attributes= and give no model"
        )


def _amended(bank: ItemBank, q: Any, model: Any, options: BankOptions) -> ItemBank:
    """Give a stored bank another prior, hierarchy or order of attributes; the rest must agree."""
    if model is not None:
        _models(bank.models, model, bank.items)
    if options["attributes"] is not None:
        bank = _reordered(bank, list(map(str, options["attributes"])))
    changes = BankOptions()
    if options["prior"] is not None:
        changes["prior"] = options["prior"]
    if options["hierarchy"] is not None:
        changes["hierarchy"] = options["hierarchy"]
    return _agreeing(bank.replace(**changes) if changes else bank, q)


def _reordered(bank: ItemBank, names: Sequence[str]) -> ItemBank:
    """Return the same bank, with its attributes in another order."""
    spelled = respelled(names, bank.attributes)
    order = np.argsort(match_labels(spelled, bank.attributes, "attributes"))
    if tuple(spelled) == bank.attributes:
        return bank
    levels = []
    for own, model, row in zip(bank.levels, bank.models, bank.q, strict=True):
        digits = (row.cumsum() - 1)[order][row[order] == 1]
        is_table = model not in TWO_LEVEL_MODELS
        levels.append(own.reshape([2] * len(digits)).transpose(digits).ravel() if is_table else own)
    prior = Prior(dict(zip(bank.profiles, bank.prior.tolist(), strict=True)), bank.attributes)
    return ItemBank.from_levels(
        bank.q[:, order],
        levels,
        bank.models,
        items=bank.items,
        attributes=spelled,
        hierarchy=bank.hierarchy,
        prior=prior.in_order(spelled),
        metadata=bank.metadata,
    )


def _agreeing(bank: ItemBank, q: Any) -> ItemBank:
    """Check a separate Q-matrix against the bank's own, and take over its further columns."""
    if q is None:
        return bank
    matched = q_for(q, bank.items, len(bank))
    differs = (aligned(matched, "q", bank.items, bank.attributes) != bank.q).any(axis=1)
    if differs.any():
        item = bank.items[differs.argmax()]
        raise BankError(f"q and the file differ on the attributes of {item!r}")
    described = metadata_of(matched)
    return bank.replace(metadata={**described, **bank.metadata}) if described else bank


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
        own = _attributes.bank_columns(layout, set(columns), guess)
    else:
        own = []
    if q is None and not own:
        raise DataError("the file has no attribute columns of 0 and 1; give a Q-matrix with q=")
    matrix = _own_q(own, items, names) if own else q_for(q, items, len(guess))
    ids = items or axis_labels(matrix, 0) or [f"item{n + 1}" for n in range(len(matrix))]
    if model_column is None and model is None:
        raise DataError(
            "guess and slip mean different things in DINA and DINO, and the file names no model; "
            "add a 'model' column, or pass model='dina' or another model"
        )
    stated = (
        [""] * len(ids)
        if model_column is None
        else model_column.each(list(map(label, model_column.texts)))
    )
    options["metadata"] = _attributes.metadata(columns, set(own))
    bank = ItemBank.from_guess_slip(
        matrix, guess.numbers(items), slip.numbers(items), _models(stated, model, ids), **options
    )
    return _agreeing(bank, q)


def _named_columns(columns: list[Column], names: Sequence[str], required: bool) -> list[Column]:
    spelled = respelled([column.name for column in columns], names)
    is_there = set(spelled).issuperset(names)
    return _attributes.named_columns(columns, names) if is_there or required else []


def _own_q(own: list[Column], items: list[str] | None, names: Sequence[str] | None) -> pd.DataFrame:
    import pandas as pd

    matrix = _attributes.q_matrix(own, items, are_named=names is not None)
    return pd.DataFrame(matrix, index=items, columns=list(names or [c.name for c in own]))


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
        own = [column for column in columns if _is_plain_attribute(column)]
        if len(own) < n_attributes and q is None:
            _attributes.refuse_neighbours(columns, own, _attributes.may_be_skill)
        own = own if len(own) == n_attributes and q is None else []
        names = [column.name for column in own] or None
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
    options["metadata"] = _attributes.metadata(columns, set(own))
    bank = ItemBank.from_profiles(matrix, pd.DataFrame(values, columns=profiles), **options)
    return _agreeing(bank, q)


def _is_plain_attribute(column: Column) -> bool:
    is_fact = column.key in _attributes.FLAG_NAMES or _attributes.is_state(column)
    return bool(column.name) and not is_fact and bool((column.flags < MISSING).all())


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
