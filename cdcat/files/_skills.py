"""Q-matrices that name each item's skills: in a list, or on a row for each skill."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cdcat._util.options import some
from cdcat.errors import BankError, DataError, LimitError
from cdcat.files._attributes import ASK, is_binary, is_state
from cdcat.files._cells import (
    BLANKS,
    MISSING,
    ONE,
    flag,
    label,
    look_alikes,
    loosely,
    respelled,
    stem,
)
from cdcat.files._columns import Column
from cdcat.files._notes import Notes
from cdcat.files._table import MAX_TABLE_CELLS

_SKILL_COLUMN = re.compile(r"(skill|attribute|knowledge|concept|kc)s?(id|code|name|list)?s?")
_FURTHER_SKILL = re.compile(
    rf"(second(ary)?|other){_SKILL_COLUMN.pattern}|{_SKILL_COLUMN.pattern}2"
)
_BETWEEN = re.compile("[;|]|~~")
_BRACKETS = re.compile(r"c?[\[({](.*)[\])}]", re.DOTALL)


def is_skill_column(column: Column) -> bool:
    return _SKILL_COLUMN.fullmatch(column.key) is not None


def skill_column(columns: Sequence[Column], has_repeats: bool) -> Column | None:
    """Return the column that names the skills, unless it only describes the items of a matrix."""
    named = [column for column in columns if is_skill_column(column)]
    if not named or (not has_repeats and all(map(is_binary, named))):
        return None
    binary = [column for column in columns if is_binary(column) and not is_state(column)]
    marks = [column.entries == ONE for column in binary]
    if not has_repeats and len(marks) > 1 and np.any(marks, axis=0).all():
        return None
    for column in columns:
        if _FURTHER_SKILL.fullmatch(column.key) and not column.is_empty:
            raise DataError(
                f"columns {named[0].name!r} and {column.name!r} both name skills; list all of an "
                "item's skills in one column, with semicolons between them"
            )
    return named[0]


def listed_q(
    rows: NDArray[np.intp],
    skills: Column,
    others: list[Column],
    names: Sequence[str] | None,
) -> tuple[NDArray[np.int8], list[str]]:
    """Return the matrix and its attributes. `rows` has the item of each row of the table."""
    n_items = int(rows.max()) + 1
    lists = _lists(skills, names or ())
    found = list(dict.fromkeys(skill for own in lists for skill in own))
    if names is None:
        _refuse_doubtful(found)
    attributes = list(names or _in_order(found))
    position = {name: place for place, name in enumerate(attributes)}
    spelled = {one: one if one in position else respelled([one], attributes)[0] for one in found}
    if unknown := [skill for skill in found if spelled[skill] not in position]:
        raise DataError(f"skill {some(unknown)} is not among the attributes {some(attributes)}")
    if n_items * len(attributes) > MAX_TABLE_CELLS:
        raise LimitError(f"the Q-matrix is past the limit of {MAX_TABLE_CELLS:,} cells")
    matrix = np.zeros((n_items, len(attributes)), dtype=np.int8)
    needed = _take_entries(rows, others, matrix.size)
    for item, own, is_needed in zip(rows.tolist(), skills.each(lists), needed, strict=True):
        for skill in own if is_needed else ():
            matrix[item, position[spelled[skill]]] = 1
    if not matrix.any(axis=1).all():
        row = int((rows == matrix.any(axis=1).argmin()).argmax())
        raise BankError(f"the item in row {skills.lines[row]} requires no attribute")
    return matrix, attributes


def _refuse_doubtful(skills: list[str]) -> None:
    """Refuse two spellings of what may be one skill, and a name that may join two others."""
    if alike := look_alikes(skills, loosely):
        raise DataError(f"{some(alike)} may be one skill or several; {ASK}")
    known = set(skills)
    for skill in skills:
        if flag(skill) == MISSING:
            raise DataError(f"{skill!r} may be a skill or stand for none; remove it, or {ASK}")
        parts = [part.strip() for part in re.split(r"[-+&/_.]| and ", skill)]
        if any(len(own) > 1 and known.issuperset(own) for own in (parts, skill.split())):
            raise DataError(
                f"{skill!r} may be one skill or several; put semicolons between skills, or {ASK}"
            )


def one_row_each(rows: NDArray[np.intp], columns: list[Column], notes: Notes) -> list[Column]:
    """Return the columns that describe whole items, with one row for each."""
    varying = [column for column in columns if _varies(column, rows)]
    if varying:
        names = some(column.name for column in varying)
        notes.add(f"column {names} is left out, as it differs between the rows of an item", True)
    firsts = np.unique(rows, return_index=True)[1]
    return [column.only(firsts) for column in columns if column not in varying]


def _varies(column: Column, rows: NDArray[np.intp]) -> bool:
    firsts = np.unique(rows, return_index=True)[1]
    own = column.codes != column.codes[firsts][rows]
    return bool((own & (column.coded(lambda text: text.strip() not in BLANKS) != 0)).any())


def _take_entries(rows: NDArray[np.intp], others: list[Column], n_cells: int) -> list[bool]:
    """Remove the column of 0 and 1 of a matrix that lists every cell, and return its entries."""
    binary = [column for column in others if is_binary(column) and _varies(column, rows)]
    if not binary:
        return [True] * len(rows)
    if len(binary) > 1 or len(rows) != n_cells:
        raise DataError(
            f"column {binary[0].name!r} may say whether an item needs the skill on that row; "
            "keep only the rows of skills that are needed, and remove the column"
        )
    others.remove(binary[0])
    return (binary[0].entries == ONE).tolist()


def _lists(skills: Column, known: Sequence[str]) -> list[list[str]]:
    """Return the skills in each distinct cell."""
    texts = [label(text) for text in skills.texts]
    if len(texts[0]) > 1 and all(re.fullmatch(f"[01]{{{len(texts[0])}}}", text) for text in texts):
        raise DataError(
            f"column {skills.name!r} holds strings such as {texts[0]!r}; "
            "give each attribute a column"
        )
    lists = [_split(text, known) for text in texts]
    alone = {*known, *(own[0] for own in lists if len(own) == 1)}
    for text, own in zip(texts, lists, strict=True):
        is_phrase = " " in text and not (_BRACKETS.fullmatch(text) or _BETWEEN.search(text))
        are_codes = all(stem(skill) and " " not in skill for skill in own)
        if is_phrase and not are_codes and not alone.issuperset(own):  # a name may hold a comma
            raise DataError(
                f"{text!r} may be one skill or several; put semicolons between skills, or {ASK}"
            )
    return lists


def _split(text: str, known: Sequence[str]) -> list[str]:
    if text in known:
        return [text]
    if listed := _BRACKETS.fullmatch(text):
        text = listed[1]
    is_numbers = re.fullmatch(r"[\d\s,;|]*", text)
    parts = re.split(r"[\s,;|]" if is_numbers else _BETWEEN if _BETWEEN.search(text) else ",", text)
    return [skill for part in parts if (skill := part.strip(" '\""))]


def _in_order(skills: list[str]) -> list[str]:
    """Sort codes such as 2 and 10, or A2 and A10. Names keep the order in which they came."""
    stems = set(map(stem, skills))
    if len(stems) > 1 or None in stems:
        return skills
    return sorted(skills, key=lambda code: [(len(n), n) for n in re.findall(r"\d+", code)])
