"""Which columns of a table of items are attributes, and what the others hold."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.metadata import Value
from cdcat._bank.retired import NO, STATE_WORDS, YES, state_word, states
from cdcat._util.options import some
from cdcat.errors import BankError, DataError
from cdcat.files._cells import MISSING, ONE, OTHER, ZERO, flag, number, respelled, trimmed
from cdcat.files._columns import Column

if TYPE_CHECKING:
    import pandas as pd

KEY_NAMES = ("key", "answer", "answerkey", "correctanswer", "solution")
# Facts about an item that may be 0 and 1, or be what an attribute is called.
FLAG_NAMES = ("key", "answer", "answerkey", "anchor")
# Columns that are attributes only if they hold nothing but 0 and 1.
NUMBER_NAMES = ("points", "marks", "maxscore", "weight", "total", "sum", "difficulty", "position")
_FOR_TEXT = re.compile("note|comment|remark|text|content|descr")

ASK = "name the attributes with attributes="


def is_state(column: Column) -> bool:
    return state_word(column.name) is not None


def is_binary(column: Column) -> bool:
    return bool((column.entries != OTHER).all() and (column.entries != MISSING).any())


def resembles_attribute(column: Column) -> bool:
    """Mostly 0 and 1 is enough, so that a typing error is reported and no attribute is lost."""
    if is_state(column):
        return False
    if column.key in KEY_NAMES + NUMBER_NAMES:
        return is_binary(column)
    counts = np.bincount(column.entries, minlength=OTHER + 1)
    return bool(counts[ZERO] + counts[ONE] >= max(counts[OTHER], 1))


def q_columns(columns: Sequence[Column]) -> list[Column]:
    """Return the attributes of a Q-matrix's own file: all columns but plain descriptions."""
    free = [column for column in columns if not is_state(column)]
    has_zeros = any(is_binary(column) and ZERO in column.entries for column in free)
    # Among marks, an empty column is an attribute that no item needs.
    unused = [] if has_zeros else [column for column in free if column.is_empty]
    unused = [column for column in unused if not _FOR_TEXT.match(column.key)]
    own = [column for column in free if resembles_attribute(column) or column in unused]
    _refuse_flags(own)
    refuse_neighbours(columns, own, lambda column: may_be_skill(column) or _has_entries(column))
    return own


def may_be_skill(column: Column) -> bool:
    """Tell 0 and 1 under a name such as "active" or "status", which a skill may have too."""
    return column.key in STATE_WORDS and column.key != "retired" and is_binary(column)


def _has_entries(column: Column) -> bool:
    """Tell other marks, levels, weights or typing errors from a description of the items."""
    if is_state(column) or column.key in KEY_NAMES + NUMBER_NAMES:
        return False
    cells = {text.strip().casefold() for text in column.texts}
    fractions = {cell for cell in cells if 0 < (number(cell) or 0) < 1}
    others = cells - fractions  # a column of nothing but fractions holds rates, not weights
    return bool(others and (column.entries != MISSING).any()) and all(
        len(cell) == 1 or cell in YES + NO or flag(cell) != OTHER for cell in others
    )


def refuse_neighbours(
    columns: Sequence[Column], own: Collection[Column], is_doubtful: Callable[[Column], bool]
) -> None:
    """Refuse to make metadata of a doubtful column that stands next to an attribute."""
    listed = [column for column in columns if not is_state(column) or is_doubtful(column)]
    for left, right in pairwise(listed):
        other = right if left in own else left
        if (left in own) != (right in own) and is_doubtful(other):
            raise DataError(f"column {other.name!r} may or may not be an attribute; {ASK}")


def bank_columns(columns: list[Column], free: Collection[Column], guess: Column) -> list[Column]:
    """Return the block of neighbouring 0/1 columns among the `free` ones; two are ambiguous."""
    before = set(columns[: columns.index(guess)])
    listed = (column for column in columns if not is_state(column))
    groups = groupby(listed, lambda column: column in free and resembles_attribute(column))
    runs = [list(run) for alike, run in groups if alike]
    runs = [run for run in runs if any(column.key not in FLAG_NAMES for column in run)]
    blocks = [run for run in runs if run[0] in before or any(map(is_binary, run))]
    if len(blocks) > 1:
        named = " and ".join(f"[{some(column.name for column in run)}]" for run in blocks[:3])
        raise DataError(
            f"columns {named} all hold 0 and 1, so which are the attributes? Put the attributes "
            "side by side and write other columns in words, or pass attributes= or q="
        )
    block = (blocks or runs or [[]])[0]
    _refuse_flags(block)
    refuse_neighbours(columns, set(block), may_be_skill)
    return block


def named_columns(columns: Sequence[Column], names: Sequence[str]) -> list[Column]:
    spelled = respelled([column.name for column in columns], names)
    by_name = dict(zip(spelled, columns, strict=True))
    if absent := [name for name in names if name not in by_name]:
        raise DataError(
            f"there is no column for attribute {some(absent)}; the columns are {some(by_name, 8)}"
        )
    return [by_name[name] for name in names]


def _refuse_flags(columns: Sequence[Column]) -> None:
    for column in columns:
        if column.key in FLAG_NAMES:
            raise DataError(f"column {column.name!r} may or may not be an attribute; {ASK}")


def refuse_constant(matrix: NDArray[np.int8], names: Sequence[str]) -> None:
    """Query columns of ones, such as points, if the table is a Q-matrix without them too."""
    is_constant = matrix.all(axis=0)
    if is_constant.any() and matrix[:, ~is_constant].any(axis=1).all():
        constant = [names[place] for place in np.flatnonzero(is_constant).tolist()]
        raise DataError(
            f"column {some(constant)} is the same for every item, so it may or may not be an "
            f"attribute; {ASK}"
        )


def q_entries(
    columns: Sequence[Column], items: Sequence[str] | None, are_named: bool
) -> NDArray[np.int8]:
    """Return the entries. Blanks are zeros only in a matrix that marks nothing but its ones."""
    matrix = np.column_stack([column.entries for column in columns])
    if not (matrix == ZERO).any():
        blank = [column.coded(lambda text: not text.strip()) for column in columns]
        matrix[np.column_stack(blank) != 0] = ZERO
    if (matrix > ONE).any():
        row, position = np.argwhere(matrix > ONE)[0]
        hint = "" if are_named else f"; if that column is no attribute, {ASK}"
        raise DataError(f"{columns[position].error(row, '0 or 1', items)}{hint}")
    return matrix.astype(np.int8)


def q_matrix(
    columns: Sequence[Column], items: Sequence[str] | None, are_named: bool
) -> NDArray[np.int8]:
    """Return the entries of a table with one row per item."""
    q = q_entries(columns, items, are_named)
    is_measuring = q.any(axis=1)
    if not is_measuring.all():
        row = int(is_measuring.argmin())
        item = f"item {items[row]!r}" if items else f"the item in row {columns[0].lines[row]}"
        raise BankError(f"{item} requires no attribute: its row of q is all zero")
    if not are_named and all(column.name for column in columns):
        refuse_constant(q, [column.name for column in columns])
    return q


def columns_if_named(columns: list[Column], names: Sequence[str], required: bool) -> list[Column]:
    spelled = respelled([column.name for column in columns], names)
    is_there = set(spelled).issuperset(names)
    return named_columns(columns, names) if is_there or required else []


def own_q(own: list[Column], items: list[str] | None, names: Sequence[str] | None) -> pd.DataFrame:
    import pandas as pd

    matrix = q_matrix(own, items, are_named=names is not None)
    return pd.DataFrame(matrix, index=items, columns=list(names or [c.name for c in own]))


def metadata(columns: Sequence[Column], attributes: Collection[Column]) -> dict[str, list[Value]]:
    others = [column for column in columns if column not in attributes]
    for column in others:
        if not column.name:
            row = next(row for row, cell in enumerate(column.cells) if cell.strip())
            raise column.error(row, "no value in a column that has no name")
        word = state_word(column.name)
        if word and None in (said := states(word, column.texts)):
            expected = "'active' or 'retired'" if word == "status" else "1 or 0"
            raise DataError(
                f"{column.error(column.first_row(said.index(None)), expected)}; rename the column "
                "unless it says which items are in service"
            )
    return {column.name: column.each(_typed(column)) for column in others}


def _typed(column: Column) -> list[Value]:
    """Return numbers, unless that would spoil keys or codes such as 007, or merge 1.1 with 1.10."""
    cells = {text for text in column.texts if flag(text) != MISSING}
    numbers = {cell: value for cell in cells if (value := number(cell)) is not None}
    is_code = any(
        re.match(r"\s*(0\d|[+']|[1-9]\d{0,2},\d{3}\b)", cell) or not abs(value) < 2**53
        for cell, value in numbers.items()
    )
    is_code |= all(any(mark in cell for cell in numbers) for mark in ",.")  # as 12,5 and 1.200
    if column.key in KEY_NAMES:  # a key is a number only if that spells it exactly
        is_code |= not all(re.fullmatch(r"0|-?[1-9]\d*|", text.strip()) for text in column.texts)
    if not cells or is_code or len(set(numbers.values())) < len(cells):
        return [trimmed(text) or None for text in column.texts]
    if all(value.is_integer() for value in numbers.values()):
        numbers = {cell: int(value) for cell, value in numbers.items()}
    return [numbers.get(text) for text in column.texts]
