"""Tables of the log-linear model: an intercept, main effects and interactions for each item."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from cdcat._bank.bank import BankOptions, ItemBank
from cdcat._bank.layout import Layout
from cdcat._bank.models import Floats, inverse_logit, level_offsets
from cdcat._bank.profiles import to_matrix
from cdcat._util.options import one_of
from cdcat.errors import DataError
from cdcat.files import _attributes
from cdcat.files._cells import MISSING, ZERO, flag, keyword, number
from cdcat.files._columns import Column, take, take_items

_JOINT = re.compile(r"\s*[_:*×.]\s*|\s+x\s+|\s+")
_STANDARD_ERROR = re.compile(r"(?i)se([\W_].*)?|.*[\W_]se")


def is_lcdm(columns: list[Column]) -> bool:
    return any(column.key == "intercept" for column in columns)


def lcdm_bank(
    columns: list[Column], model: Any, names: Sequence[str] | None, options: BankOptions
) -> ItemBank:
    """Build saturated items. A blank or a zero is a term that the item does not have."""
    intercept_column = take(columns, ["intercept"])
    assert intercept_column is not None
    items = take_items(columns)
    intercepts = intercept_column.numbers(items)
    if names is None:
        numeric = [column for column in columns if _may_be_term(column)]
        all_names = [column.key for column in numeric]
        main = [column for column in numeric if not _factors(column.name, all_names)]
    else:
        main = _attributes.named_columns(columns, names)
    if not main:
        raise DataError("the table has intercepts, but no column of main effects")
    heads = [column.name for column in main]
    terms = {column: [place] for place, column in enumerate(main)}
    for column in columns:
        if column not in main and (factors := _factors(column.name, [one.key for one in main])):
            terms[column] = factors
    effects = np.column_stack([_effects(column, items) for column in terms])
    doubtful = [one for one in columns if one not in terms and _may_be_term(one)]
    _refuse_unnamed_interaction([*doubtful, *([] if names else main)], main)
    involves = np.array([np.isin(range(len(main)), factors) for factors in terms.values()])
    q = ((effects != 0) @ involves).astype(np.int8)
    if names is None:
        _attributes.refuse_constant(q, heads)
    options["items"], options["attributes"] = items, names or heads
    options["metadata"] = _attributes.metadata(columns, terms)
    layout = Layout(q, items, options["attributes"], options["hierarchy"])
    options["hierarchy"] = layout.space.hierarchy
    level_offsets(layout, ["gdina"] * len(q))  # refuses too many levels before they are made
    sums = [
        intercept + _sums(own, involves, needed != 0)
        for intercept, own, needed in zip(intercepts, effects, q, strict=True)
    ]
    if _is_log_odds(sums, model):
        sums = [inverse_logit(log_odds) for log_odds in sums]
    return ItemBank.from_levels(q, sums, "gdina", **options)


def _may_be_term(column: Column) -> bool:
    if _attributes.is_state(column) or _STANDARD_ERROR.fullmatch(column.name):
        return False
    if column.key in _attributes.KEY_NAMES + _attributes.NUMBER_NAMES or not column.name:
        return False
    filled = [text for text in column.texts if flag(text) != MISSING]
    return 2 * sum(number(text) is not None for text in filled) >= max(len(filled), 1)


def _factors(name: str, keys: Sequence[str]) -> list[int]:
    """Return the attributes that an interaction's name joins, or none if it is no such name."""
    for joint in _JOINT.finditer(name):
        first, rest = keyword(name[: joint.start()]), name[joint.end() :]
        if first in keys and keyword(rest) in keys:
            return [keys.index(first), keys.index(keyword(rest))]
        if first in keys and (others := _factors(rest, keys)):
            return [keys.index(first), *others]
    return []


def _refuse_unnamed_interaction(doubtful: list[Column], main: list[Column]) -> None:
    """A column such as l12 has values just where two main effects have: it is no third one."""

    def has_value(column: Column) -> Any:
        return column.coded(lambda text: flag(text) not in (MISSING, ZERO)) != 0

    for column in doubtful:
        own = has_value(column)
        shared = [one.name for one in main if one is not column and has_value(one)[own].all()]
        if len(shared) > 1 and own.any() and not own.all():
            way_out = f", or if it is an attribute, {_attributes.ASK}" if column in main else ""
            raise DataError(
                f"column {column.name!r} may be an interaction; call it {':'.join(shared)!r} if it "
                f"is{way_out}"
            )


def _effects(column: Column, items: Sequence[str] | None) -> Floats:
    texts = ["0" if flag(text) == MISSING else text for text in column.texts]
    effects = Column(column.name, texts, column.codes, column.lines).numbers(items)
    if not np.isfinite(effects).all():
        raise column.error(int(np.isfinite(effects).argmin()), "a finite number", items)
    return effects


def _sums(effects: Floats, involves: Any, needed: Any) -> Floats:
    """Return, for each reduced profile, the sum of the terms whose attributes it masters."""
    n_needed = int(needed.sum())
    lacks = 1 - to_matrix(np.arange(2**n_needed), n_needed)
    own = effects != 0
    return (lacks @ involves[own][:, needed].T == 0) @ effects[own]


def _is_log_odds(sums: list[Floats], model: Any) -> bool:
    if model is not None:
        return one_of(model, "model", ("lcdm", "llm", "gdina", "acdm"), DataError) in (
            "lcdm",
            "llm",
        )
    if all(((own > -0.01) & (own < 1.01)).all() for own in sums):
        raise DataError(
            "these terms add up to between 0 and 1, so they may be log odds or probabilities; pass "
            "model='lcdm' for log odds, or model='gdina' for probabilities"
        )
    return True
