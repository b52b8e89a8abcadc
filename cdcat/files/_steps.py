"""Tables in which an item has a row for each of its steps, scores or options."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.codes import MAX_ANSWERS
from cdcat._bank.metadata import Value
from cdcat._util.options import some
from cdcat.errors import DataError, LimitError
from cdcat.files import _attributes, _skills
from cdcat.files._cells import (
    BLANKS,
    MISSING,
    ONE,
    OTHER,
    ZERO,
    entry,
    flag,
    keyword,
    label,
    number,
    trimmed,
)
from cdcat.files._columns import CATEGORY_ROW, Column, take
from cdcat.files._frames import as_text
from cdcat.files._notes import Notes
from cdcat.files._table import MAX_TABLE_CELLS

if TYPE_CHECKING:
    import pandas as pd

CATEGORY = "cat"  # what R's GDINA calls a step, and the score that passing it gives
PART_NAMES = ("step", CATEGORY, "option")
ANSWER = "answer"  # a column of both scores and options, as in `ItemBank.distribution`
OPTION_TEXT = "optiontext"
BETWEEN_STEPS = ";"  # in the key of an item that has several

Described = dict[str, dict[str, Value]]  # column -> item ID -> value


@dataclass
class Parts:
    """The item of each row, and which part of it the row is."""

    items: list[str]
    numbers: Column | None  # of steps or scores
    options: Column | None
    keys: Column | None  # marks an item's right option, or holds another item's right answer

    @cached_property
    def rows(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, item in enumerate(self.items):
            rows.setdefault(item, []).append(row)
        return rows

    @cached_property
    def listed(self) -> dict[str, list[str]]:
        """The options of the items that have any."""
        listed = {}
        for item, rows in self.rows.items():
            cells, answers = _cells(self.options, rows), _cells(self.numbers, rows)
            is_either = self.numbers is not None and self.numbers.key == ANSWER
            if is_either and any(isinstance(_part_number(cell), str) for cell in answers):
                cells = answers
            if any(flag(cell) != MISSING for cell in cells):
                listed[item] = cells
        return listed

    def answers(self, item: str) -> list[str]:
        scores = map(_part_number, _cells(self.numbers, self.rows[item]))
        return self.listed.get(item) or list(map(as_text, scores))

    def right_options(self, optional: Collection[str] = ()) -> dict[str, str]:
        """Return the key of each item with options, but for `optional` ones that have no mark."""
        marked = {item: _cells(self.keys, self.rows[item]) for item in self.listed}
        return {
            item: _right_option(item, self.listed[item], cells)
            for item, cells in marked.items()
            if item not in optional or set(cells).difference(BLANKS)
        }

    def marks(self) -> pd.DataFrame:
        """Return the columns `step`, `option` and `key`, as `structure_of` takes them."""
        import pandas as pd

        marks = np.full((len(self.items), 3), None, dtype=object)
        if self.numbers is not None:
            marks[:, 0] = self.numbers.each(list(map(_part_number, self.numbers.texts)))
        for item, key in self.right_options().items():
            rows, options = self.rows[item], self.listed[item]
            marks[rows, 1] = options
            marks[rows, 2] = [int(option == key) for option in options]
        return pd.DataFrame(marks, pd.Index(self.items, name="item"), ["step", "option", "key"])

    def described(self, columns: list[Column], notes: Notes) -> Described:
        """Return what the other columns say of whole items, in the form that `cdcat take` shows."""
        columns = list(columns)
        texts = take(columns, [OPTION_TEXT])
        place = {item: position for position, item in enumerate(self.rows)}
        owners = np.array([place[item] for item in self.items])
        values = _attributes.metadata(_skills.one_row_each(owners, columns, notes), ())
        described = {name: dict(zip(place, own, strict=True)) for name, own in values.items()}
        if answers := self._right_answers():
            described["key"] = answers
        by_option = {} if texts is None else self._option_texts(texts)
        if shared := sorted(by_option.keys() & described.keys()):
            raise DataError(f"{some(shared)} names both an option and a column; rename the column")
        return described | by_option

    def metadata(self, columns: list[Column], notes: Notes) -> dict[str, list[Value]]:
        described = self.described(columns, notes)
        return {column: list(map(own.get, self.rows)) for column, own in described.items()}

    def _right_answers(self) -> dict[str, Value]:
        """Return the keys of the items without options. Those of several steps are joined."""
        answers: dict[str, Value] = {}
        for item, rows in self.rows.items():
            steps = [number(cell) or 0 for cell in _cells(self.numbers, rows)]
            keys = [key for _, key in sorted(zip(steps, _cells(self.keys, rows), strict=True))]
            filled = [key for key in keys if key not in BLANKS]
            if filled and item not in self.listed:
                # A key is the whole item's if it is alone, already joined, or beside a score of 0.
                is_whole = len(filled) == 1 or BETWEEN_STEPS in filled[0] or 0 in steps
                is_whole &= len(set(filled)) == 1
                answers[item] = filled[0] if is_whole else BETWEEN_STEPS.join(keys)
        return answers

    def _option_texts(self, texts: Column) -> Described:
        by_option: Described = {}
        for item, options in self.listed.items():
            for option, row in zip(options, self.rows[item], strict=True):
                by_option.setdefault(option, {})[item] = trimmed(texts.cell(row)) or None
        if len(by_option) * len(self.items) > MAX_TABLE_CELLS:
            raise LimitError(f"the options' texts are past the limit of {MAX_TABLE_CELLS:,} cells")
        return by_option


def take_parts(
    ids: Column | None, columns: list[Column], numbered: tuple[str, ...] = ("step",)
) -> Parts | None:
    """Remove the columns that tell an item's rows apart, if any item has several."""
    keys = {column.key for column in columns}
    if keys.isdisjoint((*numbered, "option")):
        numbered = (CATEGORY,)  # beside steps or options, this is more likely a content area
    if ids is None or keys.isdisjoint((*numbered, "option")):
        return None
    labels = ids.each(list(map(label, ids.texts)))
    if len(set(labels).difference(BLANKS)) == len(labels):
        return None
    numbers, options = take(columns, numbered), take(columns, ["option"])
    marks = [column for column in (numbers, options) if column is not None]
    for row, item in enumerate(labels):
        is_part = any(label(column.cell(row)) not in BLANKS for column in marks)
        if item in BLANKS and not (row and is_part):
            raise ids.error(row, "a label")
    items: list[str] = list(accumulate(labels, lambda above, own: above if own in BLANKS else own))
    options = None if options is None else _as_typed(options)
    return Parts(items, numbers, options, take(columns, ["key"]))


def drop_unused_marks(columns: list[Column], attributes: Sequence[str] | None) -> None:
    """Remove the columns `step` and `option` from a table whose items have one row each."""
    has_zeros = any(_attributes.is_binary(column) and ZERO in column.entries for column in columns)
    marks = [column for column in columns if column.key in ("step", "option")]
    for column in marks:
        if column.key in map(keyword, attributes or ()):
            continue
        steps = [number(text) for text in column.texts]
        if column.key == "step" and (odd := [step for step in steps if step not in (None, 0, 1)]):
            raise DataError(
                f"{column.error(column.first_row(steps.index(odd[0])), '1 or a blank')}. Give an "
                "item a row for each of its steps, or rename the column: to 'max_score' if it "
                "counts the steps"
            )
        # Among marks and blanks, a column with ones is an attribute.
        unused = (MISSING, ONE) if has_zeros and column.key == "step" else (MISSING,)
        if np.isin(column.flags, unused).all():
            columns.remove(column)
    if not set(marks).issubset(columns):
        columns[:] = [one for one in columns if not (one.key == "key" and one.is_empty)]


def categories(ids: Column | None) -> Parts | None:
    """Return the parts that rows such as "Item 1 Cat 2" stand for, if all are named so."""
    matches = [] if ids is None else [CATEGORY_ROW.fullmatch(label(text)) for text in ids.texts]
    found = [match for match in matches if match]
    if ids is None or len(found) < len(matches):
        return None
    numbers = replace(ids, name=CATEGORY, texts=[match[2] for match in found])
    return Parts(ids.each([match[1] for match in found]), numbers, None, None)


def entries(parts: Parts, columns: list[Column], are_named: bool) -> NDArray[np.int8]:
    """Return the q-vector of each row. A distractor that says nothing may be left blank."""
    is_coded = np.any([column.entries != MISSING for column in columns], axis=0)
    matrix = np.zeros((len(is_coded), len(columns)), dtype=np.int8)
    items = [parts.items[row] for row in np.flatnonzero(is_coded).tolist()]
    coded = [column.only(is_coded) for column in columns]
    matrix[is_coded] = _attributes.q_entries(coded, items, are_named)
    return matrix


def highest_scores(column: Column, items: list[str]) -> dict[str, int]:
    """Return the filled cells of the column `max_score`, by item."""
    scores: dict[str, int] = {}
    for row, (item, cell) in enumerate(zip(items, column.cells, strict=True)):
        if flag(cell) == MISSING:
            continue
        score: Any = number(cell)
        if score not in range(1, MAX_ANSWERS):
            raise column.error(row, f"a whole number from 1 to {MAX_ANSWERS - 1}", items)
        if scores.setdefault(item, int(score)) != score:
            raise column.error(row, f"{scores[item]}, as on the item's other rows", items)
    return scores


def _cells(column: Column | None, rows: list[int]) -> list[str]:
    return ["" if column is None else label(column.cell(row)) for row in rows]


def _as_typed(options: Column) -> Column:
    """Undo the 2.0 that pandas writes for 2 throughout a column of numbers that has gaps."""
    filled = (label(text) for text in options.texts if flag(text) != MISSING)
    if not all(text.endswith(".0") and number(text) is not None for text in filled):
        return options
    return replace(options, texts=[as_text(number(text)) for text in options.texts])


def _part_number(cell: str) -> object:
    """Odd text stays as it is, for the message about it."""
    value = number(cell)
    if value is None:
        return None if flag(cell) == MISSING else cell
    return int(value) if value.is_integer() else value


def _right_option(item: str, options: list[str], cells: list[str]) -> str:
    """Return the option that is marked, or that the item's first row names."""
    marks = list(map(entry, cells))
    readings = set()
    if marks.count(ONE) == 1 and OTHER not in marks:
        readings.add(marks.index(ONE))
    if set(cells).difference(BLANKS) == {cells[0]}:
        names = {cells[0].casefold(), as_text(number(cells[0]))} - {""}
        readings.update(at for at, option in enumerate(options) if option.casefold() in names)
    if len(readings) != 1:
        raise DataError(
            f"item {item!r} needs a column 'key' with 1 for its right option and 0 for the "
            f"others, not {some(cells, MAX_ANSWERS)}"
        )
    return options[readings.pop()]
