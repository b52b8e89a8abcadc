"""Frames and arrays, as tables of the same kind that files give."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cdcat._util.labelled import as_pandas, axis_labels
from cdcat._util.options import as_label, number_text
from cdcat.errors import DataError
from cdcat.files._cells import label
from cdcat.files._columns import Column, narrowed
from cdcat.files._text import SAMPLE_ROWS

if TYPE_CHECKING:
    import pandas as pd


class FrameTable:
    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.has_header = axis_labels(frame, 1) is not None
        names = frame.columns.tolist() if self.has_header else [""] * frame.shape[1]
        self.header = [label(as_text(name)) for name in names]

    @cached_property
    def sample(self) -> list[list[str]]:
        head = self.frame.iloc[:SAMPLE_ROWS].to_numpy(dtype=object)
        return [list(map(as_text, cells)) for cells in head.tolist()]

    def columns(
        self, places: Sequence[int], max_rows: int, keep_blank_rows: bool = False
    ) -> list[Column] | None:
        if len(self.frame) > max_rows:
            return None
        lines = self.frame.index.to_numpy()
        return [column_of(self.frame.iloc[:, place], self.header[place], lines) for place in places]


def column_of(cells: pd.Series | pd.Index, name: str, lines: Any) -> Column:
    try:
        codes, distinct = cells.factorize(use_na_sentinel=False)
    except (TypeError, NotImplementedError):  # lists, such as those of an item's skills
        codes, distinct = cells.map(as_text).factorize()
    values = np.asarray(distinct, dtype=object).tolist()
    return Column(name, list(map(as_text, values)), narrowed(codes, len(values)), lines, values)


def as_text(value: object) -> str:
    """Return a value as a file would hold it."""
    if isinstance(value, float) and abs(value) < 2**53:
        return number_text(value)
    if isinstance(value, list | set | np.ndarray):
        return f"[{', '.join(map(as_text, np.ravel(np.array(value, dtype=object)).tolist()))}]"
    return as_label(value, "a cell", DataError)


def as_frame(source: Any, kind: str) -> pd.DataFrame:
    import pandas as pd

    table = as_pandas(source, kind, DataError)
    if not isinstance(table, pd.DataFrame):
        if isinstance(table, Mapping):
            raise DataError(f"make a DataFrame of the {kind}, not {type(table).__name__}")
        try:
            values = table if isinstance(table, np.ndarray) else np.array(table)
        except ValueError:
            raise DataError(f"the rows of the {kind} differ in length") from None
        if values.ndim != 2:
            raise DataError(
                f"{kind} must be a path, a DataFrame or an array of rows, "
                f"not {type(source).__name__} of shape {values.shape}"
            )
        is_labelled = isinstance(table, list | tuple) and isinstance(table[0], pd.Series)
        table = pd.DataFrame(table if is_labelled else values, copy=False)
    if table.empty:
        raise DataError(f"the table of {kind} is empty: its shape is {table.shape}")
    return table
