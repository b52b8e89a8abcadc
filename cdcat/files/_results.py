"""Result tables as CSV that is safe to open in a spreadsheet, and reads back unchanged."""

from __future__ import annotations

import io
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from cdcat._util.decoding import in_utf8
from cdcat._util.disk import FilePath, as_path, naming, read_bytes, write_text
from cdcat._util.labelled import as_pandas, axis_labels, is_pandas
from cdcat.errors import DataError
from cdcat.files._cells import guarded, unguarded
from cdcat.files._source import optional_text
from cdcat.files._text import long_cells, parsed

if TYPE_CHECKING:
    import pandas as pd

_QUOTED = re.compile(r'(?<![^,\r\n])"((?:[^"]++|"")*+")')
_TEXT_MARK = "\ufdd0"  # a code point that Unicode reserves for a program's own use


def write_csv(frame: pd.DataFrame, path: FilePath) -> None:
    """Write a table atomically, with its index unless that only numbers the rows from 0.

    Text is quoted and numbers are not. Text that a spreadsheet would run as a formula gets a
    leading apostrophe, which cdcat's readers remove.
    """
    frame = as_pandas(frame, "the table", DataError)
    if not is_pandas(frame) or frame.ndim != 2:
        raise DataError(f"write_csv needs a DataFrame, not {type(frame).__name__}")
    if as_path(path).suffix.lower() in (".xlsx", ".xls", ".json", ".tsv"):
        raise DataError(f"{path}: this table is written as CSV; give it a name that ends in .csv")
    columns: list[tuple[Any, Any]] = list(frame.items())
    if any(frame.index.names) or axis_labels(frame, 0) is not None:
        levels = enumerate(frame.index.names)
        columns[:0] = [(name or "", frame.index.get_level_values(level)) for level, name in levels]
    header = ",".join(_quoted(str(name)) for name, _ in columns)
    rows = map(",".join, zip(*(_cells(values) for _, values in columns), strict=True))
    text = "\n".join([header, *rows, ""])
    # Excel takes a file for UTF-8 only if it has a byte order mark.
    write_text(path, text if text.isascii() else f"\ufeff{text}")


def _cells(values: Any) -> list[str]:
    from pandas.api.types import infer_dtype

    if values.dtype == np.float64:
        return [repr(value) if value == value else "" for value in values.tolist()]
    if infer_dtype(values) in ("integer", "boolean", "string"):  # these repeat, and 1 is not True
        codes, distinct = values.factorize()
        return np.array([*map(_cell, distinct.tolist()), ""], dtype=object)[codes].tolist()
    pairs = zip(values.tolist(), values.isna().tolist(), strict=True)
    return ["" if is_missing else _cell(value) for value, is_missing in pairs]


def _cell(value: object) -> str:
    plain = value.item() if isinstance(value, np.number | np.bool_) else value
    return str(plain) if isinstance(plain, int | float) else _quoted(str(value))


def _quoted(text: str) -> str:
    return '"' + guarded(text).replace('"', '""') + '"'


def read_csv(path: FilePath, *, encoding: str | None = None) -> pd.DataFrame:
    """Read a table that `write_csv` wrote. An index comes back as the first column or columns."""
    import pandas as pd

    source = as_path(path)
    with naming(path), long_cells():
        text = in_utf8(read_bytes(source), optional_text(encoding, "encoding")).decode()
        # The csv module does not say which cells were quoted, and "007" must stay text.
        marked = _QUOTED.sub(f'"{_TEXT_MARK}\\1', text)
        rows = parsed(io.StringIO(marked, newline=""), ",")
        _, header = next(rows, (0, []))
        if not header:
            raise DataError("the file has no header")
        if not header[0].startswith(_TEXT_MARK) and re.search("[;\t]", header[0]):
            raise DataError("the cells are set apart by semicolons or tabs; save it with commas")
        records = []
        for line, cells in rows:
            if not cells and len(header) > 1:
                continue
            if max(len(cells), 1) != len(header):
                raise DataError(f"row {line} has {len(cells)} cells for {len(header)} columns")
            records.append([_value(cell) for cell in cells or [""]])
        return pd.DataFrame(records, columns=[_text(name) for name in header])


def _text(cell: str) -> str:
    return unguarded(cell.removeprefix(_TEXT_MARK))


def _value(cell: str) -> object:
    if cell in ("True", "False"):
        return cell == "True"
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,99})", cell):
        return int(cell)
    if re.fullmatch(r"|-?(inf|[0-9]+\.[0-9]+(e[-+]?[0-9]+)?|[0-9]e[-+][0-9]+)", cell):
        return float(cell or "nan")
    return _text(cell)
