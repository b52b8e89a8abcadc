"""Reading a bank, whichever form its file has."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from cdcat._bank.bank import BankOptions, ItemBank, bank_of
from cdcat._bank.codes import RIGHT_OR_WRONG
from cdcat._bank.keywords import labelling
from cdcat._bank.models import model_names
from cdcat._bank.profiles import Hierarchy
from cdcat._bank.steps import joined_steps, step_layout, step_name
from cdcat._bank.structure import rows_by_item, structure_of, with_max_scores
from cdcat._util.disk import FilePath, as_path, is_path, naming, read_bytes
from cdcat._util.labelled import axis_labels
from cdcat._util.options import some, unique_labels
from cdcat.errors import BankError, DataError
from cdcat.files import _attributes, _cdm, _lcdm, _steps
from cdcat.files._cells import is_profile, label, number
from cdcat.files._columns import Column, take, take_item_column, take_items
from cdcat.files._frames import column_of
from cdcat.files._json import bank_from_json
from cdcat.files._matching import agreeing, reordered
from cdcat.files._notes import Notes
from cdcat.files._priors import Prior, load_prior, refuse_higher_order
from cdcat.files._profile_banks import answers_bank, profile_bank
from cdcat.files._q import as_q, attribute_names, q_for, scales_of
from cdcat.files._source import Sheet, Source
from cdcat.files._table import columns_of
from cdcat.files._totals import without_totals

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
        and the effects of the LCDM, or is the `probitem` of R's CDM package. An item may have a row
        for each of its answers by profile, or for each of its steps with `guess` and `slip`.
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
    if names is None and (labels := attribute_names(q)) is not None:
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
        bank = _table_bank(columns, q, model, names, options, source.notes)
        return bank.replace(prior=prior.in_order(bank.attributes)) if is_by_name else bank


def read_true_bank(path: FilePath, **options: Any) -> ItemBank:
    """Read the bank that answers come from. A table may lack what the other bank's file lacked."""
    if as_path(path).suffix.lower() == ".json":
        return read_bank(path)
    return read_bank(path, **options)


def _is_header(cells: list[str], body: list[list[str]]) -> bool:
    return not any(0 < (number(cell) or 0) < 1 for cell in cells)


def _table_bank(
    columns: list[Column],
    q: Any,
    model: Any,
    names: Sequence[str] | None,
    options: BankOptions,
    notes: Notes,
) -> ItemBank:
    if _cdm.is_probitem(columns):
        return agreeing(_cdm.probitem_bank(columns, names, options), q)
    _cdm.refuse_coefficients(columns)
    keys = {column.key for column in columns}
    if keys.intersection(GUESS_NAMES) and keys.intersection(SLIP_NAMES):
        if parts := _take_parts(columns, ("step",), q):
            return _steps_bank(parts, columns, q, model, names, options, notes)
        _steps.drop_unused_marks(columns, names)
        return _guess_slip_bank(columns, q, model, names, options)
    if sum(is_profile(column.name) for column in columns) > 1:
        _refuse_numbered_pair(columns, model, is_named=names is not None or q is not None)
        if parts := _take_parts(columns, ("step", "score", _steps.ANSWER), q):
            return answers_bank(parts, columns, q, names, options, notes)
        return profile_bank(columns, q, names, options)
    refuse_higher_order(columns)
    if _lcdm.is_lcdm(columns):
        return agreeing(_lcdm.lcdm_bank(columns, model, names, options), q)
    raise NoParametersError(
        "a bank's header needs 'guess' and 'slip', 'intercept', or profile strings such as '010', "
        f"but it has {some(filter(None, (column.name for column in columns)), 8) or 'no names'}"
    )


def _take_parts(columns: list[Column], numbered: tuple[str, ...], q: Any) -> _steps.Parts | None:
    """Remove the IDs and marks of a table in which items have several rows, if this is one."""
    rest = list(columns)
    ids = take_item_column(rest)
    if parts := _steps.categories(ids) or _steps.take_parts(ids, rest, numbered):
        columns[:] = rest
        return parts
    for column in rest if ids is None else ():
        if column.key in (*numbered, "option") and not _attributes.is_binary(column):
            raise DataError(
                f"a bank with a column {column.name!r} needs its IDs in a column 'item'"
            )
    if several := [item for item, scale in scales_of(q).items() if scale != RIGHT_OR_WRONG]:
        raise BankError(f"q gives {some(several)} steps or options, but the file has one row each")
    return None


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
        bank = reordered(bank, list(map(str, options["attributes"])))
    changes = BankOptions()
    if options["prior"] is not None:
        changes["prior"] = options["prior"]
    if options["hierarchy"] is not None:
        changes["hierarchy"] = options["hierarchy"]
    return agreeing(bank.replace(**changes) if changes else bank, q)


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
        own = _attributes.columns_if_named(columns, names, required=q is None)
    elif q is None:
        own = _attributes.bank_columns(layout, set(columns), guess)
    else:
        own = []
    if q is None and not own:
        raise DataError("the file has no attribute columns of 0 and 1; give a Q-matrix with q=")
    matrix = _attributes.own_q(own, items, names) if own else q_for(q, items, len(guess))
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
    return agreeing(bank, q)


def _steps_bank(
    parts: _steps.Parts,
    columns: list[Column],
    q: Any,
    model: Any,
    names: Sequence[str] | None,
    options: BankOptions,
    notes: Notes,
) -> ItemBank:
    """Read each step as an item of its own, with the chance of passing it, and join them."""
    import pandas as pd

    if parts.listed:
        raise DataError(
            f"guess and slip do not determine the options of item {some(parts.listed)}; give "
            "each option's chance for each profile"
        )
    items, marks = list(parts.rows), parts.marks()
    rows_by_item(marks, np.ones((len(marks), 1)))  # checks how the steps are numbered
    counts = {item: len(rows) for item, rows in parts.rows.items()}
    ids = [
        step_name(item, step, counts[item])
        for item, step in zip(parts.items, marks["step"], strict=True)
    ]
    by_step = None
    if q is not None:
        layout, rows = structure_of(q_for(q, items, len(items)), items, *labelling(options)[1:])
        listed = with_max_scores(dict(zip(items, rows, strict=True)), counts, "the file")
        layout = step_layout(layout, list(listed.values()))
        by_step = pd.DataFrame(layout.q, layout.items, layout.attributes)
    if not (model is None or isinstance(model, str)):
        model = list(map(dict(zip(items, model_names(model, items), strict=True)).get, parts.items))
    named = column_of(pd.Index(ids), "item", columns[0].lines)
    steps = _guess_slip_bank([named, *columns], by_step, model, names, options)
    frame = pd.concat([marks, pd.DataFrame(steps.q, marks.index, list(steps.attributes))], axis=1)
    layout, rows = structure_of(frame, hierarchy=steps.hierarchy)
    in_order: list[Any] = [
        steps.item_at(steps.position(name)) for name in step_layout(layout, rows).items
    ]
    others = [column for column in columns if column.name in steps.metadata]
    options = BankOptions(prior=steps.prior, metadata=parts.metadata(others, notes))
    return agreeing(bank_of(layout, joined_steps(rows, in_order), options), q)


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
