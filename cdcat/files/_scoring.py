"""What the cells of a table of responses mean, given the user's codes and key."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any

import numpy as np

from cdcat._bank.codes import RIGHT_OR_WRONG, Scale
from cdcat._util.labelled import as_series, is_pandas
from cdcat._util.options import shown, some, unique_labels
from cdcat.errors import DataError
from cdcat.files._attributes import KEY_NAMES
from cdcat.files._cells import (
    MISSING,
    ONE,
    OTHER,
    ZERO,
    flag,
    is_word,
    keyword,
    label,
    number,
    respelled,
)
from cdcat.files._columns import Column, item_ids, take_item_column
from cdcat.files._frames import as_text
from cdcat.files._source import Source
from cdcat.files._table import columns_of

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")  # 1,000, unlike 0,125
_MAY_BE_KEYS = ("None", "none", "NONE", "Na")  # though they are also words for a missing value
AS_BINARY = "give each item one row in the Q-matrix, or use bank.right_or_wrong()"
MOST_MARKS = 3  # where the keys are letters, a cell with more letters is a word or a phrase


def comparable(cell: str) -> str:
    """Return a choice or a code without regard to letter case, spaces, or the 0 of 9.0 and 9,0."""
    text = " ".join(label(cell).casefold().split()).replace("−", "-").replace(" %", "%")
    value = plain_number(text)
    return text if value is None or abs(value) >= 2**53 else as_text(value)


def plain_number(text: str) -> float | None:
    """Read an answer as a number. A question may well ask for 25% and not 0.25, or for 1,000."""
    value = number(text.replace(",", "") if _GROUPED.fullmatch(text) else text)
    return value if any(map(str.isdigit, text)) and "%" not in text else None


def own_answer(cell: str, scale: Scale) -> int | None:
    """Return the code of the score or option in a cell. A number may be spelled in any way."""
    code = scale.find(label(cell))
    if code is None and _spellings(scale).count(text := comparable(cell)) == 1:
        return _spellings(scale).index(text)
    return code


@lru_cache(maxsize=2**12)
def _spellings(scale: Scale) -> list[str]:
    return [comparable(str(answer)) for answer in scale.labels]


class Scoring:
    """Turns a cell into the code of an answer, MISSING, or OTHER if nothing says what it means."""

    def __init__(self, codes: Any) -> None:
        if codes is not None and not isinstance(codes, Mapping):
            raise DataError(f"codes must be like {{9: None, '-': 0}}, not {shown(codes)}")
        self._codes: dict[str, int] = {}
        for cell, value in (codes or {}).items():
            meaning = _meaning_of_code(cell, value)
            if self._codes.setdefault(comparable(as_text(cell)), meaning) != meaning:
                raise DataError(f"codes gives {shown(cell)} two meanings")

    def code_of(self, cell: str) -> int | None:
        """Return the meaning that the user gave a cell, if any."""
        return self._codes.get(comparable(cell))

    def scored(self, cell: str) -> int:
        """Return the meaning of a cell that is already right or wrong."""
        return self._codes.get(comparable(cell), flag(cell)) if self._codes else flag(cell)

    def on_scale(self, cell: str, scale: Scale) -> int:
        """Return the meaning of a score or an option."""
        if scale == RIGHT_OR_WRONG:
            return self.scored(cell)
        own, meaning = own_answer(cell, scale), self.code_of(cell)
        if meaning is None:
            return own if own is not None else MISSING if flag(cell) == MISSING else OTHER
        if own is not None:
            # Only the key makes an option right or wrong, but any other code is a second reading.
            return own if meaning == own or (scale.has_options and meaning != MISSING) else OTHER
        if meaning == ONE:  # that could be one point or all of them
            return OTHER
        return MISSING if scale.has_options else meaning  # "wrong" names no option

    def chosen(self, cell: str, key: str, are_letters: bool) -> int:
        """Return the meaning of a raw choice. Among letters, a 9 or a * is a code, not a choice."""
        choice = comparable(cell)
        if choice == key:
            return ONE
        if choice in self._codes:
            return self._codes[choice]
        if flag(cell) == MISSING:  # where the choices are words, "None" may be one of them
            return OTHER if choice == "none" and len(key) > 1 and is_word(key) else MISSING
        if choice.startswith('{"importid"'):  # the last of Qualtrics' three rows of headings
            return OTHER
        return (
            OTHER if are_letters and not 0 < sum(map(str.isalpha, choice)) <= MOST_MARKS else ZERO
        )


def _meaning_of_code(cell: object, value: Any) -> int:
    if isinstance(value, Real | np.bool_) and value in (0, 1):
        return ONE if value else ZERO
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return MISSING
    raise DataError(f"codes: {shown(cell)} must stand for 1, 0 or None, not {shown(value)}")


def not_a_response(place: str, cell: str, is_keyed: bool, scale: Scale) -> DataError:
    if scale != RIGHT_OR_WRONG:
        if own_answer(cell, scale) is not None:
            return DataError(
                f"{place}: {cell[:40]!r} is one of the item's own answers, and codes= gives it "
                "another meaning; drop that code, and change the cells that it was meant for"
            )
        advice = f"an answer is {scale}, or blank. With codes=, other values can mean 0 or None"
    elif is_keyed:
        advice = "say with codes= whether it is a wrong choice or no answer, or remove any headings"
    elif number(cell) is not None:
        advice = (
            "an answer is 1 for right, 0 for wrong, or blank, with no partial credit. Say what "
            "other values mean with codes=, score raw choices with key=, or give the item its "
            "steps or options in the Q-matrix"
        )
    else:
        advice = (
            "an answer is 1 for right, 0 for wrong, or blank. Score raw choices with key=, or say "
            "what other values mean with codes="
        )
    return DataError(f"{place}: {cell[:40]!r} is not a response; {advice}")


class Key:
    """The right choice for each item, spelled as `comparable` does."""

    def __init__(self, entries: Mapping[str, str], labels: Sequence[str]) -> None:
        items = unique_labels(respelled(list(entries), labels), "the key", DataError)
        pairs = zip(items, entries.values(), strict=True)
        self.choices = {
            item: comparable(cell)
            for item, cell in pairs
            if flag(cell) != MISSING or cell.strip() in _MAY_BE_KEYS
        }
        if set(self.choices).isdisjoint(labels):
            raise DataError(
                f"the key is for {some(self.choices) or 'no item'}, but the responses have "
                f"{some(labels)}"
            )

    @cached_property
    def are_letters(self) -> bool:
        return all(len(key) == 1 and key.isalpha() for key in self.choices.values())

    def leave_out(self, scales: Mapping[str, Scale]) -> None:
        """An item with a scale of its own is read by that, so a key can only repeat it."""
        for item, scale in scales.items():
            choice = self.choices.pop(item, None)
            if choice is not None and choice != _spellings(scale)[-1]:
                raise DataError(
                    f"the key of item {item!r} is {choice.upper()!r}, but its answer is {scale}, "
                    f"and full credit is {scale.key!r}"
                )

    def unused(self, labels: Collection[str]) -> list[str]:
        known = set(labels)
        return [item for item in self.choices if item not in known]


def given_key(key: Any, labels: Sequence[str]) -> Key:
    """Return the key in a file, a mapping, a Series or a frame."""
    if isinstance(key, Source):
        return Key(_key_table(key, labels), labels)
    entries: Any = key if isinstance(key, Mapping) else as_series(key, "key", DataError)
    if is_pandas(entries) and entries.ndim == 2:
        return Key(_key_table(Source(key), labels), labels)
    if not (isinstance(entries, Mapping) or is_pandas(entries)):
        raise DataError(
            f"key must be like {{'I1': 'B'}}, or a path, or the ID of a row, not {shown(key)}"
        )
    items = unique_labels([label(as_text(item)) for item in entries.keys()], "the key", DataError)  # noqa: SIM118
    cells = [cell for _, cell in entries.items()]
    for item, cell in zip(items, cells, strict=True):
        if isinstance(cell, list | tuple | set):
            raise DataError(f"the key of item {item!r} must be one choice, not {shown(cell)}")
    return Key(dict(zip(items, map(as_text, cells), strict=True)), labels)


def _key_table(source: Source, labels: Sequence[str]) -> dict[str, str]:
    """Read a row per item with its key, or one row of keys under the items' IDs."""

    def count_items(cells: Sequence[str]) -> int:
        return len(set(respelled(list(map(label, cells)), labels)).intersection(labels))

    def is_header(cells: list[str], body: list[list[str]]) -> bool:
        is_across = len(body) == 1 and count_items(cells) > count_items([cells[0], body[0][0]])
        return is_across or len(cells) == 1 or not count_items(cells[:1])

    with source.table("key", is_header) as table:
        columns = columns_of(table)
        named = [column for column in columns if column.key in (*KEY_NAMES, "correct")]
        if not named and len(columns[0]) == 1 and count_items(table.header):
            return {column.name: column.cell(0) for column in columns if _is_item(column)}
        others = [column for column in columns if column not in named]
        ids = take_item_column(others, table.has_header) or (others.pop(0) if others else None)
        keys = named or others
        if ids is None or len(keys) != 1:
            raise DataError(
                "a key has the columns 'item' and 'key', or one row under the items' IDs; "
                f"these are {some(column.name for column in columns)}"
            )
        return dict(zip(item_ids(ids, others) or (), keys[0].cells, strict=True))


def _is_item(column: Column) -> bool:
    """Tell an item from a first cell such as "KEY", which only names the row."""
    return bool(column.name) and keyword(column.cell(0)) not in KEY_NAMES
