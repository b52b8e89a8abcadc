"""All that the user said about a table of responses, checked once."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from numbers import Integral
from typing import Any

from cdcat._bank.codes import RIGHT_OR_WRONG, Scale
from cdcat._util.disk import as_path, is_path
from cdcat._util.options import one_of, shown, some, unique_labels
from cdcat.errors import DataError
from cdcat.files._attempts import ATTEMPTS
from cdcat.files._cells import MISSING, ZERO, label, respelled
from cdcat.files._columns import Column
from cdcat.files._frames import as_text
from cdcat.files._notes import Note
from cdcat.files._roles import checked_roles
from cdcat.files._scoring import Key, Scoring, given_key
from cdcat.files._source import Source

# By item ID. None stands for all the items not listed, which are otherwise right or wrong.
Scales = Mapping[Any, Scale]


class Request:
    def __init__(
        self,
        source: Source,
        items: Iterable[object] | None = None,
        columns: Any = None,
        key: Any = None,
        codes: Any = None,
        attempt: Any = None,
        scales: Scales | None = None,
    ) -> None:
        self.source, self.notes = source, source.notes
        self.items = None if items is None else unique_labels(items, "items", DataError)
        if self.items == ():
            raise DataError("items must name at least one item")
        self.columns = checked_roles(columns)
        self.scoring = Scoring(codes)
        self._use(scales or {})
        self.attempt = None if attempt is None else one_of(attempt, "attempt", ATTEMPTS, DataError)
        self.key = key
        self._key_source = source.beside(key)
        self.is_plain = all(option is None for option in (columns, key, codes, attempt))
        # Text may be a path or the ID of a row; only the table can tell.
        self.key_row = label(as_text(key)) if isinstance(key, str | Integral) else None

    def _use(self, scales: Scales) -> None:
        self.scales = dict(scales)
        self._distinct_scales = {RIGHT_OR_WRONG, *self.scales.values()}
        self.is_binary = len(self._distinct_scales) == 1

    def expecting(self, items: Sequence[str] | None, scales: Scales) -> Request:
        """Return the same request with these scales, and these items unless it names its own."""
        other = copy(self)
        other.items = self.items or (None if items is None else tuple(items))
        other._use(scales)
        return other

    def scales_of(self, labels: Sequence[str]) -> list[Scale]:
        """Return the scales of the items that a table spells like this."""
        otherwise = self.scales.get(None, RIGHT_OR_WRONG)
        known = self.items or [item for item in self.scales if item is not None]
        return [self.scales.get(item, otherwise) for item in respelled(labels, known)]

    def meaning(self, cell: str) -> int:
        """Return what a cell means to some item, which is OTHER only if no item takes it."""
        return min(self.scoring.on_scale(cell, scale) for scale in self._distinct_scales)

    def answer(self, cell: str, scale: Scale) -> int:
        """Return what a cell means to one item, with a note if a wrong answer is lost on it."""
        code = self.scoring.on_scale(cell, scale)
        if code == MISSING and self.scoring.code_of(cell) == ZERO:
            text = f"{label(cell)!r} is no option, so on items with options it counts as not given"
            if Note(text, True) not in self.notes:
                self.notes.add(text, True)
        return code

    def is_key_row(self, cell: str) -> bool:
        return self.key_row is not None and label(cell).casefold() == self.key_row.casefold()

    def key_rows(self, ids: Column | None) -> list[int]:
        """Return the positions among a column's distinct IDs of the one that holds the key."""
        if ids is None or self.key_row is None:
            return []
        found = [code for code, text in enumerate(ids.texts) if self.is_key_row(text)]
        exact = [code for code in found if label(ids.texts[code]) == self.key_row]
        if found and self._key_is_file():
            raise DataError(
                f"key {self.key!r} is both a row and a file; for the file, write './{self.key}'"
            )
        return exact or found

    def outside_key(self, labels: Sequence[str]) -> Key | None:
        """Return the key, given that no row of the table holds it."""
        key = self.key
        if key is None:
            return None
        if self.key_row is not None and not self._key_is_file():
            raise DataError(f"key {shown(key)} is neither a file nor the ID of a row")
        if is_path(key):
            key = self._key_source
        found = given_key(key, labels)
        if unused := found.unused(labels):
            self.notes.add(f"the key of {some(unused)} is left out, as nobody was asked that", True)
        return found

    def _key_is_file(self) -> bool:
        return isinstance(self.key, str) and bool(self.key) and os.path.exists(as_path(self.key))
