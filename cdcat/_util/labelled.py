"""Users' arrays, mappings, frames and series, matched by label where they have any."""

from collections.abc import Mapping, Sequence, Set, Sized
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcat._util.options import ErrorType, shown, some, unique_labels
from cdcat.errors import BankError

# A type with one of these members is a frame or series, or has labels that NumPy would drop.
TABLE_MEMBERS = ("columns", "schema", "coords", "iloc", "__arrow_c_stream__", "__arrow_c_array__")
LABEL_COLUMNS = ("item", "examinee")


def is_pandas(value: object) -> bool:
    """Tell a Series or DataFrame; other values do not pay for the import of pandas."""
    if not hasattr(type(value), "iloc"):
        return False
    import pandas as pd

    return isinstance(value, pd.Series | pd.DataFrame)


def as_pandas(value: Any, name: str, error: ErrorType = BankError) -> Any:
    """Return a frame or series of any library as one of pandas, with all of its columns.

    Values without labels, mappings and paths come back as they are. Other containers with labels
    are refused.
    """
    is_records = isinstance(value, np.ndarray) and value.dtype.names is not None
    is_table = any(hasattr(type(value), member) for member in TABLE_MEMBERS)
    if is_pandas(value) or not (is_records or is_table):
        return value
    import pandas as pd

    try:
        return pd.DataFrame(value) if is_records else _through_narwhals(value)
    except (TypeError, ValueError, ImportError) as cause:
        raise error(
            f"{name}: cannot read the labels of this {type(value).__name__}; "
            "make it a pandas DataFrame or Series with distinct labels"
        ) from cause


def _through_narwhals(value: Any) -> Any:
    import narwhals as nw
    import pandas as pd

    table = nw.from_native(value, allow_series=True, pass_through=True)
    if isinstance(table, nw.LazyFrame):
        table = table.collect()
    if not isinstance(table, nw.DataFrame | nw.Series):
        # Narwhals wraps neither Arrow's plain arrays nor its batches of records.
        if hasattr(value, "__arrow_c_array__") and not hasattr(value, "schema"):
            return pd.Series(np.asarray(value))
        table = nw.from_arrow(value, backend="pyarrow")
    if not table.implementation.is_polars():
        return table.to_pandas()
    # Polars' own conversion needs pyarrow, which its users may lack.
    if isinstance(table, nw.Series):
        return pd.Series(table.to_numpy(), name=table.name)
    return pd.DataFrame({column.name: column.to_numpy() for column in table.iter_columns()})


def indexed(value: Any, name: str, error: ErrorType = BankError) -> Any:
    """Return what `as_pandas` does, with the labels of a frame's rows as its index.

    A frame without an index has them in a column `item` or `examinee`, or in its only column of
    text. Rows that are each a Series become a frame.
    """
    if isinstance(value, list | tuple | Mapping):
        return _joined_rows(value, name, error)
    frame = as_pandas(value, name, error)
    if not is_pandas(frame) or frame.ndim == 1 or frame.shape[1] < 2:
        return frame
    if axis_labels(frame, 0) is not None or not frame.columns.is_unique:
        return frame
    named = [column for column in frame.columns if str(column) in LABEL_COLUMNS]
    found = named or [column for column, cells in frame.items() if _is_text(cells)]
    return frame.set_index(found[0]) if len(found) == 1 else frame


def _is_text(cells: Any) -> bool:
    """Tell a column of labels from one of numbers, or of 0 and 1 that were read as text."""
    if cells.dtype.kind != "O" or not all(isinstance(cell, str) for cell in cells.dropna()):
        return False
    return str(cells.name) == "profile" or not set(cells.dropna()) <= {"0", "1"}


def _joined_rows(given: Any, name: str, error: ErrorType) -> Any:
    rows = list(given.values()) if isinstance(given, Mapping) else given
    if not rows or not is_pandas(rows[0]):
        return given
    import pandas as pd

    if not all(isinstance(row, pd.Series) and row.index.is_unique for row in rows):
        raise error(f"{name}: if one row is a Series, each must be, with distinct labels")
    return pd.DataFrame(rows, list(given) if isinstance(given, Mapping) else range(len(rows)))


def as_series(value: Any, name: str, error: ErrorType = BankError) -> Any:
    """Return what `indexed` does, but a frame of one column or one row as a Series."""
    frame = indexed(value, name, error)
    if not is_pandas(frame) or frame.ndim == 1:
        return frame
    if frame.shape[1] == 1 and (len(frame) > 1 or axis_labels(frame, 0) is not None):
        return frame.iloc[:, 0]
    return frame.iloc[0] if len(frame) == 1 else frame


def axis_labels(value: Any, axis: int, wanted: Sequence[str] = ()) -> list[Any] | None:
    """Return the labels along an axis, or None if there are only positions 0, 1, 2, ...

    Those do count as labels where the `wanted` ones are the same numbers, as after sorting a frame.
    """
    if isinstance(value, Mapping) and axis == 0:
        return list(value)
    if not is_pandas(value):
        value = indexed(value, "the table")
    if not is_pandas(value) or axis >= value.ndim:
        return None
    labels = value.axes[axis].tolist()
    if not all(isinstance(label, Real) for label in labels) or labels != list(range(len(labels))):
        return labels
    return labels if "0" in wanted and set(wanted) == set(map(str, labels)) else None


def match_labels(
    found: Sequence[Any], wanted: Sequence[str], name: str, error: ErrorType = BankError
) -> NDArray[np.intp]:
    """Return where each wanted label stands among those found; the two sets must be equal."""
    place = {label: position for position, label in enumerate(unique_labels(found, name, error))}
    missing = [label for label in wanted if label not in place]
    if missing:
        raise error(f"{name} has no entry for {some(missing)}; its labels are {some(place)}")
    if len(place) > len(wanted):
        raise error(f"{name} has unknown labels: {some(sorted(set(place) - set(wanted)))}")
    return np.array([place[label] for label in wanted], dtype=np.intp)


def as_numbers(value: Any, name: str, error: ErrorType = BankError) -> NDArray[np.float64]:
    if not is_pandas(value):
        value = indexed(value, name, error)
    try:
        if is_pandas(value):
            return np.asarray(value.to_numpy(dtype=np.float64, na_value=np.nan))
        plain = list(value.values()) if isinstance(value, Mapping) else value
        if isinstance(plain, np.ndarray | np.generic) and np.iscomplexobj(plain):
            raise TypeError("these are complex")
        if isinstance(plain, np.ma.MaskedArray):
            return np.ma.filled(plain.astype(np.float64), np.nan)
        return np.asarray(plain, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as cause:
        is_frame = is_pandas(value) and value.ndim == 2
        hint = "; keep one column of IDs, and no other text" if is_frame else ""
        raise error(f"{name} must hold only numbers, in a regular shape: {cause}{hint}") from None


def aligned(
    value: Any, name: str, *axes: Sequence[str], error: ErrorType = BankError
) -> NDArray[np.float64]:
    """Return numbers with one entry per label of each axis. Scalars broadcast."""
    value = as_series(value, name, error) if len(axes) == 1 else indexed(value, name, error)
    numbers = as_numbers(value, name, error)
    shape = tuple(len(labels) for labels in axes)
    if numbers.ndim == 0:
        return np.full(shape, numbers)
    for axis, labels in enumerate(axes[: numbers.ndim]):
        found = axis_labels(value, axis, labels)
        if found is not None:
            numbers = numbers.take(match_labels(found, labels, name, error), axis=axis)
    if numbers.shape != shape:
        raise error(f"{name} must have shape {shape}, not {numbers.shape}")
    return numbers


def per_label(value: Any, name: str, labels: Sequence[str]) -> list[Any]:
    """Return one object per label, from a sequence or from something labelled."""
    if not isinstance(value, list | tuple | Mapping):
        value = indexed(value, name)
    is_collection = np.iterable(value) and isinstance(value, Sized)
    if isinstance(value, str | bytes | Set) or not is_collection:
        raise BankError(f"{name} must have one entry per item, not {shown(value)}")
    if is_pandas(value) and value.ndim == 2:
        entries = [row.iloc[0] if len(row) == 1 else row for _, row in value.iterrows()]
    else:
        entries = list(value.values() if isinstance(value, Mapping) else value)
    found = None if isinstance(value, list | tuple) else axis_labels(value, 0, labels)
    if found is not None:
        return [entries[position] for position in match_labels(found, labels, name)]
    if len(entries) != len(labels):
        raise BankError(f"{name} has {len(entries)} entries for {len(labels)} items")
    return entries


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array
