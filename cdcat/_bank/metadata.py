"""A bank's further columns, such as content area or text, as plain values by item."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cdcat._util.labelled import as_pandas, axis_labels, is_pandas, per_label
from cdcat._util.options import is_missing, shown, unique_labels
from cdcat.errors import BankError

if TYPE_CHECKING:
    import pandas as pd

Value = str | int | float | bool | None


def metadata_columns(metadata: Any, items: Sequence[str]) -> dict[str, tuple[Value, ...]]:
    if metadata is None:
        return {}
    metadata = as_pandas(metadata, "metadata")
    if is_pandas(metadata) and metadata.ndim == 2:
        metadata = _by_item_column(metadata.astype(object).where(metadata.notna(), None), items)
    elif not isinstance(metadata, Mapping):
        raise BankError("metadata must be a DataFrame, or a mapping from column name to values")
    names = unique_labels(metadata.keys(), "metadata columns", BankError)
    return {
        name: tuple(_plain(cell, name) for cell in per_label(cells, f"metadata {name!r}", items))
        for name, (_, cells) in zip(names, metadata.items(), strict=True)
    }


def _by_item_column(frame: pd.DataFrame, items: Sequence[str]) -> pd.DataFrame:
    """Label the rows of a frame without an index by the column that lists the items, if any."""
    if axis_labels(frame, 0) is not None:
        return frame
    for name, cells in frame.items():
        is_text = all(isinstance(cell, str) for cell in cells)
        if (str(name) == "item" or is_text) and set(map(str, cells)) == set(items):
            return frame.set_axis(cells.tolist())
    return frame


def _plain(cell: object, column: str) -> Value:
    value = cell.item() if isinstance(cell, np.generic) else cell
    if is_missing(value):
        return None
    if not isinstance(value, Value) or (
        isinstance(value, int | float) and abs(value) > sys.float_info.max
    ):
        raise BankError(f"metadata {column!r} must hold text or finite numbers, not {shown(cell)}")
    return value
