"""Wide and long tables of responses as one matrix, before its columns are matched to items."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcat._util.labelled import as_pandas, axis_labels
from cdcat._util.options import some
from cdcat.errors import DataError, LimitError
from cdcat.files._cells import MISSING, OTHER, Flags, flag, keyword, label, number, respelled
from cdcat.files._columns import ITEM_NAMES, ROW_NAMES, counts_rows, looks_like_ids
from cdcat.files._table import SAMPLE_ROWS, Table

MAX_RESPONSE_CELLS = 2**28

_PEOPLE = ("examinee", "student", "person", "respondent", "participant", "candidate", "pupil")
EXAMINEE_NAMES = (
    *(
        f"{person}{ending}"
        for person in (*_PEOPLE, "user", "learner", "subject")
        for ending in ("id", "")
    ),
    "id",
    "name",
)
ANSWER_NAMES = ("correct", "iscorrect", "score", "answer", "response", "resp", "value")

# By the codes of `flag`. Infinity stands for a cell that is no response.
_VALUES = np.array([0, 1, np.nan, np.inf], dtype=np.float32)

Matrix = NDArray[np.float32]


@dataclass
class Answers:
    """Examinees by columns. `describe` gives the place and the content of a cell, for a message."""

    values: Matrix
    labels: list[str] | None
    examinees: Any
    describe: Callable[[int, int], tuple[str, object]]
    is_long: bool = False

    @cached_property
    def invalid(self) -> NDArray[np.bool_]:
        """Whether each column holds anything but 0, 1 and NaN."""
        invalid = np.zeros(self.values.shape[1], dtype=bool)
        step = max(2**20 // max(len(invalid), 1), 1)
        for start in range(0, len(self.values), step):
            invalid |= _is_invalid(self.values[start : start + step]).any(axis=0)
        return invalid

    def answered(self, column: int) -> int:
        return int(np.isin(self.values[:, column], (0, 1)).sum())

    def mostly_answers(self, column: int) -> bool:
        return self.answered(column) > 4 * _is_invalid(self.values[:, column]).sum()

    def is_text(self, column: int) -> bool:
        if not self.invalid[column] or self.answered(column):
            return False
        return number(str(self._first_invalid(column)[1])) is None

    def error(self, column: int) -> DataError:
        place, cell = self._first_invalid(column)
        item = f"column {column + 1}" if self.labels is None else f"item {self.labels[column]!r}"
        return _not_a_response(f"{place}, {item}", cell)

    def _first_invalid(self, column: int) -> tuple[str, object]:
        return self.describe(int(_is_invalid(self.values[:, column]).argmax()), column)


def _is_invalid(values: Matrix) -> NDArray[np.bool_]:
    return (values != 0) & (values != 1) & (values == values)


def _not_a_response(place: str, cell: object) -> DataError:
    return DataError(
        f"{place}: {str(cell)[:40]!r} is not a response; "
        "use 1 for right, 0 for wrong, and a blank or NA for not given"
    )


def require_cells(n_examinees: int, n_items: int) -> None:
    if n_examinees * n_items > MAX_RESPONSE_CELLS:
        raise LimitError(
            f"{n_examinees:,} examinees by {n_items:,} items are past the limit of "
            f"{MAX_RESPONSE_CELLS:,} cells"
        )


def from_file(path: Path, sheet: str | None, items: Sequence[str]) -> Answers:
    import pandas as pd

    table = Table(path, sheet, "responses", _is_header)
    sample = list(zip(*table.sample, strict=True))
    if long := _long_columns(table.header, items):
        return _long_file(table, *long)
    names = table.header if table.has_header else None
    id_columns = _id_columns(names, sample.__getitem__, len(sample), items)
    code, codes, ids, width = Flags().__getitem__, bytearray(), [], len(table.header)
    for count, (line, cells) in enumerate(table.rows(), start=1):
        require_cells(count, width)
        if id_columns:
            ids.append(_required(cells[id_columns[0]], line, "examinee"))
            cells = cells.copy()
            for column in id_columns:
                cells[column] = ""
        codes += bytes(map(code, cells))
    matrix = np.frombuffer(codes, dtype=np.uint8).reshape(-1, width)
    kept = [column for column in range(width) if column not in id_columns]
    if names is None and len(kept) != len(items):  # margins, or delimiters that end the rows
        used = [column for column in kept if (matrix[:, column] != MISSING).any()]
        margin = [column for column in kept if not used or not used[0] <= column <= used[-1]]
        kept = sorted(set(kept) - {column for column in margin if not any(sample[column])})

    def describe(row: int, column: int) -> tuple[str, object]:
        line, cells = next(islice(table.rows(), row, None))
        return f"row {line}", cells[kept[column]]

    labels = None if names is None else [names[column] for column in kept]
    examinees = _distinct(pd.Index(ids, name="examinee")) if id_columns else None
    return Answers(_VALUES[matrix.take(kept, axis=1)], labels, examinees, describe)


def _is_header(cells: list[str]) -> bool:
    """Tell item IDs, which may be numbers, from the first examinee's answers."""
    entries = [cell for cell in cells[len(cells) > 1 :] if cell]
    if keyword(cells[0]) in EXAMINEE_NAMES:
        return True
    names = [cell for cell in entries if flag(cell) == OTHER]
    if all(number(name) is not None for name in names) and len(set(entries)) < len(entries):
        return False
    if len(cells) > 1 and flag(cells[0]) != OTHER and cells[0]:
        return len(set(cells)) == len(cells) and len(names) >= max(len(cells) - 2, 1)
    return 2 * len(names) >= max(len(entries), 1)


def _required(cell: str, line: int, what: str) -> str:
    text = label(cell)
    if not text:
        raise DataError(f"row {line} names no {what}")
    return text


def _distinct(examinees: Any) -> Any:
    if examinees.has_duplicates:
        raise DataError(
            f"examinee {some(examinees[examinees.duplicated()].unique())} has more than one row; "
            "a long table needs columns named examinee, item and answer"
        )
    return examinees


def _first_named(keys: Sequence[str | None], names: Iterable[str]) -> int | None:
    return next((keys.index(name) for name in names if name in keys), None)


def _free_keys(names: Sequence[str], items: Sequence[str]) -> list[str | None]:
    """Return the columns' keywords, with None for those that are items."""
    known = set(items)
    return [None if name in known else keyword(name) for name in respelled(names, items)]


def _long_columns(names: Sequence[str], items: Sequence[str]) -> tuple[int, int, int] | None:
    keys = _free_keys(names, items)
    item = _first_named(keys, (*ITEM_NAMES[:-1], "question"))
    if item is None:
        return None
    examinee, answer = _first_named(keys, EXAMINEE_NAMES), _first_named(keys, ANSWER_NAMES)
    if examinee is None or answer is None:
        raise DataError(
            "responses need a column per item, or columns named examinee, item and answer; "
            f"these are {some(names)}"
        )
    return examinee, item, answer


def _id_columns(
    names: Sequence[str] | None,
    sample: Callable[[int], Sequence[str]],
    width: int,
    items: Sequence[str],
) -> list[int]:
    """Return the column that identifies the examinees, then any that only number the rows."""
    if names is None:
        return [0] if width != len(items) and looks_like_ids(sample(0)) else []
    keys = _free_keys(names, items)
    used = (column for column in range(width) if names[column] or any(sample(column)))
    first = next(used, 0)
    found = []
    for name in EXAMINEE_NAMES:
        # "subject" or "name" may be something that examinees share.
        if name in keys:
            cells = sample(column := keys.index(name))
            if name in ("examinee", "id") or name.endswith("id") or len(set(cells)) == len(cells):
                found.append(column)
                break
    if keys[first] is not None and first not in found:
        cells = sample(first)
        is_row_name = keys[first] in ROW_NAMES and (not names[first] or counts_rows(cells))
        if is_row_name or (not found and len(set(cells)) == len(cells) and looks_like_ids(cells)):
            found.append(first)
    return found


def _long_file(table: Table, examinee: int, item: int, answer: int) -> Answers:
    examinees: dict[str, int] = {}
    items: dict[str, int] = {}
    rows, columns, codes, flags = array("i"), array("i"), bytearray(), Flags()
    for line, cells in table.rows():
        person, name = cells[examinee], cells[item]
        if person not in examinees:
            _required(person, line, "examinee")
        if name not in items:
            _required(name, line, "item")
        rows.append(examinees.setdefault(person, len(examinees)))
        columns.append(items.setdefault(name, len(items)))
        codes.append(flags[cells[answer]])
        if codes[-1] == OTHER:
            raise _not_a_response(f"row {line}, item {label(name)!r}", cells[answer])
    return _pivoted(
        _labelled_codes(rows, examinees),
        _labelled_codes(columns, items),
        _VALUES[np.frombuffer(codes, dtype=np.uint8)],
        table.header[examinee],
    )


def _labelled_codes(codes: Any, cells: Iterable[object]) -> tuple[NDArray[np.intp], Any]:
    """Merge the cells that are one label but for stray spaces."""
    import pandas as pd

    labels = pd.Index([label(cell) if isinstance(cell, str) else cell for cell in cells])
    merged, distinct = labels.factorize()
    return merged[np.asarray(codes)], distinct


def _pivoted(
    examinees: tuple[NDArray[np.intp], Any],
    items: tuple[NDArray[np.intp], Any],
    values: Matrix,
    id_column: str,
) -> Answers:
    (rows, ids), (columns, names) = examinees, items
    if keyword(id_column) == "id" and len(ids) == len(values) > 1:
        raise DataError(
            f"column {id_column!r} differs on every row, so it does not say who answered; "
            "name the examinees' column examinee"
        )
    require_cells(len(ids), len(names))
    given = ~np.isnan(values)
    rows, columns, values = rows[given], columns[given], values[given]
    matrix = np.full((len(ids), len(names)), np.nan, dtype=np.float32)
    matrix[rows, columns] = values
    labels = [str(name) for name in names]
    for entry in np.flatnonzero(matrix[rows, columns] != values)[:1]:
        raise DataError(
            f"examinee {str(ids[rows[entry]])!r} has both a right and a wrong answer to item "
            f"{labels[columns[entry]]!r}"
        )
    return Answers(matrix, labels, ids.rename("examinee"), lambda row, column: ("", None), True)


def from_memory(source: Any, items: Sequence[str]) -> Answers:
    import pandas as pd

    source = as_pandas(source, "responses", DataError)
    frame = source if isinstance(source, pd.DataFrame) else _as_frame(source)
    if frame.empty:
        raise DataError(f"the responses are empty: their shape is {frame.shape}")
    labels = axis_labels(source, 1, items)
    names = None if labels is None else [str(name) for name in labels]
    examinees = frame.index
    if names is not None:
        if long := _long_columns(names, items):
            return _long_frame(frame, *long)
        head = frame.iloc[:SAMPLE_ROWS]
        id_columns = _id_columns(
            names, lambda column: list(map(str, head.iloc[:, column])), len(names), items
        )
        if id_columns:
            examinees = _distinct(pd.Index(frame.iloc[:, id_columns[0]], name="examinee"))
            kept = [column for column in range(len(names)) if column not in id_columns]
            frame, names = frame.iloc[:, kept], [names[column] for column in kept]
    require_cells(*frame.shape)

    def describe(row: int, column: int) -> tuple[str, object]:
        return f"examinee {str(examinees[row])!r}", frame.iat[row, column]

    return Answers(_as_matrix(frame), names, examinees, describe)


def _as_frame(source: Any) -> Any:
    import pandas as pd

    if hasattr(source, "columns") or isinstance(source, dict):  # np.asarray would drop the labels
        raise DataError(f"make a pandas DataFrame of the responses, not {type(source).__name__}")
    try:
        values = source if isinstance(source, np.ndarray) else np.array(source)
    except ValueError:
        raise DataError("the rows of the responses differ in length") from None
    if values.ndim != 2:
        raise DataError(
            "responses must be a path, a DataFrame or an array of examinees by items, "
            f"not {type(source).__name__} of shape {values.shape}"
        )
    return pd.DataFrame(values, copy=False)


def _as_matrix(frame: Any) -> Matrix:
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes):
        with np.errstate(over="ignore"):
            return frame.to_numpy(dtype=np.float32, copy=True)
    matrix = np.empty(frame.shape, dtype=np.float32, order="F")
    for place, (name, column) in enumerate(frame.items()):
        codes, distinct = _factorized(column, name)
        flags = [*(flag(str(cell)) for cell in distinct), MISSING]  # a missing cell's code is -1
        matrix[:, place] = _VALUES[flags][codes]
    return matrix


def _factorized(column: Any, name: object) -> tuple[NDArray[np.intp], Any]:
    try:
        return column.factorize()
    except TypeError:
        raise DataError(f"column {name!r} must hold single values, not collections") from None


def _long_frame(frame: Any, examinee: int, item: int, answer: int) -> Answers:
    axes = []
    for what, place in (("examinee", examinee), ("item", item)):
        codes, distinct = _factorized(frame.iloc[:, place], what)
        for row in np.flatnonzero(codes < 0)[:1]:
            raise DataError(f"row {frame.index[row]} names no {what}")
        axes.append(_labelled_codes(codes, distinct))
    values = _as_matrix(frame.iloc[:, [answer]])[:, 0]
    for row in np.flatnonzero(_is_invalid(values))[:1]:
        place_name = (
            f"examinee {str(frame.iat[row, examinee])!r}, item {str(frame.iat[row, item])!r}"
        )
        raise _not_a_response(place_name, frame.iat[row, answer])
    return _pivoted(axes[0], axes[1], values, str(frame.columns[examinee]))
