"""Responses from a file, a DataFrame or an array, validated and matched to the items."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from itertools import dropwhile
from typing import TYPE_CHECKING, Any

import numpy as np

from cdcat._util.disk import as_path, is_path, naming
from cdcat._util.options import some, suggestion, unique_labels
from cdcat.errors import CdcatWarning, DataError
from cdcat.files._answers import Answers, from_file, from_memory, require_cells
from cdcat.files._cells import respelled

if TYPE_CHECKING:
    import pandas as pd

UNORDERED = "cdcat_unordered"  # marks a frame whose columns stand in no meaningful order


def read_responses(
    source: Any, items: Iterable[object] | None = None, *, sheet: str | None = None
) -> pd.DataFrame:
    """Return examinees by item IDs as float32: 1 right, 0 wrong, NaN not given.

    `source` is a path, a DataFrame or a 2-D array. A table is wide, with a column per item, or
    long, with columns examinee, item and answer. With `items`, the result has exactly those
    columns, matched by label; a source without labels is matched by position.
    """
    import pandas as pd

    wanted = None if items is None else unique_labels(items, "items", DataError)
    path = as_path(source) if is_path(source) else None
    with nullcontext() if path is None else naming(source):
        known = wanted or ()
        answers = from_memory(source, known) if path is None else from_file(path, sheet, known)
        if answers.labels is None or (wanted and _only_numbered(answers.labels, wanted)):
            places = _by_position(answers, wanted)
        else:
            places = _by_label(answers, answers.labels, wanted)
        if not places:
            raise DataError("found no column of responses coded 0 and 1")
        for place in places.values():
            if answers.invalid[place]:
                raise answers.error(place)
        columns = list(wanted or places)
        values = answers.values
        if [places.get(item) for item in columns] != list(range(values.shape[1])):
            require_cells(len(values), len(columns))
            values = values.take([places.get(item, 0) for item in columns], axis=1)
            values[:, [item not in places for item in columns]] = np.nan
        frame = pd.DataFrame(values, index=answers.examinees, columns=columns, copy=False)
        if answers.is_long and wanted is None:
            frame.attrs[UNORDERED] = True
        return frame


def _only_numbered(labels: Sequence[str], wanted: Sequence[str]) -> bool:
    """Tell the names that R (V1, V2) and pandas (0, 1) give to columns that have none."""
    numbers = range(len(labels))
    defaults = [f"V{place + 1}" for place in numbers], [str(place) for place in numbers]
    return list(labels) in defaults and set(respelled(labels, wanted)).isdisjoint(wanted)


def _by_position(answers: Answers, wanted: Sequence[str] | None) -> dict[str, int]:
    n_columns = answers.values.shape[1]
    if wanted is not None and len(wanted) != n_columns:
        raise DataError(
            f"the responses have {n_columns} columns without item IDs, for {len(wanted)} items; "
            "label the columns"
        )
    names = wanted or [f"item{place + 1}" for place in range(n_columns)]
    return {name: place for place, name in enumerate(names)}


def _by_label(answers: Answers, labels: list[str], wanted: Sequence[str] | None) -> dict[str, int]:
    """Return the column of each item, leaving out those that describe the examinees."""
    for place, name in enumerate(labels):
        if not name.strip() and (answers.answered(place) or answers.invalid[place]):
            raise DataError("a column has values but no name in the header")
    spelled = labels if wanted is None else respelled(labels, wanted)
    unique_labels(filter(str.strip, spelled), "the responses' columns", DataError)
    places = {name: place for place, name in enumerate(spelled) if name.strip()}
    if wanted is None:
        return dict(dropwhile(lambda entry: answers.is_text(entry[1]), places.items()))
    known = set(wanted)
    absent = [item for item in wanted if item not in places]
    unknown = [name for name in places if name not in known]
    if len(absent) == len(wanted):
        raise DataError(
            f"no item is in the responses: they have {some(unknown)}, "
            f"and the items are {some(wanted)}"
        )
    # Other values must not pass a misspelt item off as a column like age or school.
    strays = [
        name
        for name in unknown
        if answers.mostly_answers(places[name])
        or (answers.answered(places[name]) and suggestion(name, absent))
    ]
    if strays and absent:
        raise DataError(
            f"the responses have {some(strays)}, which no item is called, and lack {some(absent)}"
            f"{suggestion(strays[0], absent)}"
        )
    if strays:
        message = f"responses to {some(strays)} are left out, as there are no such items"
        warnings.warn(message, CdcatWarning, stacklevel=3)
    return {item: places[item] for item in wanted if item in places}
