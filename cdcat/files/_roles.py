"""Which columns of a table of responses name the examinee and the item, and hold the answer."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from cdcat._util.options import as_label, one_of, shown, some, suggestion
from cdcat.errors import DataError
from cdcat.files._cells import keyword, label, look_alikes, respelled
from cdcat.files._columns import Codes, Column
from cdcat.files._notes import Notes
from cdcat.files._table import Table

if TYPE_CHECKING:
    import pandas as pd

ROLES = ("examinee", "item", "answer", "order")

_PEOPLE = (
    *("examinee", "student", "person", "respondent", "participant", "candidate", "pupil"),
    *("user", "learner"),
)
# In order of preference. The last may be something that examinees share, such as "algebra".
EXAMINEE_NAMES = (
    *(f"{person}{ending}" for person in _PEOPLE for ending in ("id", "")),
    *("subjectid", "id", "email", "emailaddress", "username", "studentname", "fullname"),
    *("name", "subject"),
)
LOGGED_ITEM_NAMES = ("item", "itemid", "itemname", "itemcode", "items", "questionid", "question")
RIGHT_OR_WRONG_NAMES = ("correct", "iscorrect")
SCORED_NAMES = (*RIGHT_OR_WRONG_NAMES, "score")
RAW_NAMES = ("answer", "response", "resp", "value", "choice")
ORDER_NAMES = (
    *("attempt", "attemptnumber", "orderid", "timestamp", "datetime", "startedon", "started"),
    *("startdate", "starttime", "submitted", "submittedat", "createdat", "time", "date"),
)

NAME_THE_LOG = "name its columns with columns={'examinee': ..., 'item': ..., 'answer': ...}"


def checked_roles(columns: object) -> dict[str, Any]:
    if columns is None:
        return {}
    if not isinstance(columns, Mapping):
        raise DataError(f"columns must be like {{'examinee': 'Email'}}, not {shown(columns)}")
    return {one_of(role, "role in columns", ROLES, DataError): columns[role] for role in columns}


@dataclass
class Roles:
    """The position of each column that the user named; None says that there is no such column."""

    named: dict[str, int | None]
    keys: list[str | None]  # each column's keyword, or None if it is an item or has a role

    @classmethod
    def of(cls, table: Table, columns: Mapping[str, Any], items: Sequence[str]) -> Roles:
        named = {role: _position(table, role, name) for role, name in columns.items()}
        taken = [place for place in named.values() if place is not None]
        if len(set(taken)) < len(taken):
            raise DataError("columns= gives one column two roles")
        known = set(items)
        keys = [
            None if name in known or place in taken else keyword(name)
            for place, name in enumerate(respelled(table.header, items))
        ]
        return cls(named, keys)

    def find(self, role: str, names: Iterable[str]) -> int | None:
        """Return the column that the user named, or else the first that has one of these names."""
        if role in self.named:
            return self.named[role]
        return next((self.keys.index(name) for name in names if name in self.keys), None)

    def other_ids(self, chosen: int) -> list[int]:
        """Return the columns that may name the examinees as well as the one that was recognised."""
        if "examinee" in self.named:
            return []
        # Beside "user_id", a column "id" or "name" is the row's key or a description.
        plain = [f"{person}id" for person in _PEOPLE]
        names = plain if self.keys[chosen] in plain else EXAMINEE_NAMES[:-1]
        return [place for place, key in enumerate(self.keys) if key in names and place != chosen]


def _position(table: Table, role: str, name: object) -> int | None:
    if name is None:
        return None
    text, width = label(as_label(name, f"the {role} in columns", DataError)), len(table.header)
    matches = [place for place, head in enumerate(table.header) if head == text]
    matches = matches or [
        place for place, head in enumerate(table.header) if head and keyword(head) == keyword(text)
    ]
    if len(matches) > 1:
        raise DataError(f"more than one column is called {text!r}")
    if matches:
        return matches[0]
    is_number = isinstance(name, Integral | str) and text.removeprefix("-").isdecimal()
    if is_number and len(text) < 10 and 0 < abs(int(text)) <= width:
        return int(text) - 1 if int(text) > 0 else width + int(text)
    listed = f"they are {some(table.header, 8)}" if table.has_header else f"use 1 to {width}"
    hint = suggestion(text, table.header)
    raise DataError(f"there is no column {shown(name)} for the {role}{hint} ({listed})")


def identities(column: Column, what: str, notes: Notes) -> tuple[Codes, pd.Index]:
    """Return each row's position among the distinct IDs of a column, and those IDs."""
    import pandas as pd

    labels = list(map(label, column.texts))
    if "" in labels:
        raise DataError(f"row {column.lines[column.first_row(labels.index(''))]} names no {what}")
    ids: list[Any] = labels
    if column.values is not None:  # a frame's numbers and other objects stay what they are
        pairs = zip(labels, column.values, strict=True)
        ids = [text if isinstance(value, str) else value for text, value in pairs]
    if alike := look_alikes(list(dict.fromkeys(labels)), str.casefold):
        notes.add(f"{some(alike)} differ only in letter case, and are read as different IDs", True)
    codes = column.codes
    if len(set(labels)) < len(labels):
        merged = pd.factorize(np.array(labels, dtype=object))[0]
        ids = [ids[first] for first in np.unique(merged, return_index=True)[1].tolist()]
        codes = merged.astype(np.int32)[codes]
    return codes, pd.Index(ids, name=what, tupleize_cols=False)
