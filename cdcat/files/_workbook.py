"""The cells of an .xlsx workbook, as text."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

from cdcat._util.disk import require_size
from cdcat._util.options import one_of, some
from cdcat.errors import CdcatError, DataError, LimitError
from cdcat.files._cells import keyword

MAX_SHEET_CELLS = 2**25


def sheet_rows(data: bytes, sheet: str | None, kind: str) -> list[list[str]]:
    """Return the rows of the named sheet, the only one with a table, or the one called `kind`."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            require_size(sum(part.file_size for part in archive.infolist()), "unpacked, the file")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles, never values
            return _read(data, sheet, kind)
    except (CdcatError, MemoryError):
        raise
    except Exception as cause:  # openpyxl passes on whatever zipfile, zlib or the XML parser raise
        raise DataError(f"this is not a readable .xlsx workbook ({cause})") from None


def _read(data: bytes, sheet: str | None, kind: str) -> list[list[str]]:
    from openpyxl import load_workbook

    book = load_workbook(io.BytesIO(data), read_only=True)
    title = (
        _choose(book, kind) if sheet is None else one_of(sheet, "sheet", book.sheetnames, DataError)
    )
    rows, formulas = [], {}
    for place, cells in enumerate(_cells(book[title])):
        rows.append([_text(cell.value) for cell in cells])
        if columns := [column for column, cell in enumerate(cells) if cell.data_type == "f"]:
            formulas[place] = columns
    if formulas:
        saved = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for place, cells in enumerate(_cells(saved[title])):
            for column in formulas.get(place, ()):
                cell = cells[column]
                if cell.value is None and cell.data_type == "n":
                    raise DataError(
                        f"the formula in cell {cell.coordinate} has no saved value; "
                        "open the workbook in a spreadsheet and save it"
                    )
                rows[place][column] = _text(cell.value)
    width = max(map(len, rows), default=0)
    _require_cells(width * len(rows))
    for row in rows:
        row.extend([""] * (width - len(row)))
    return rows


def _cells(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
    n_cells = 0
    for row in sheet.iter_rows():
        n_cells += len(row) + 32 * (not row)  # so that a run of empty rows ends too
        _require_cells(n_cells)
        yield row


def _require_cells(n_cells: int) -> None:
    if n_cells > MAX_SHEET_CELLS:
        raise LimitError(f"the sheet is past the limit of {MAX_SHEET_CELLS:,} cells; use CSV")


def _choose(book: Any, kind: str) -> str:
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if len(visible) == 1:
        return visible[0].title
    titles = [sheet.title for sheet in visible if _holds_table(sheet)]
    named = [title for title in titles if keyword(title) in (kind, f"{kind}matrix")]
    if len(named or titles) != 1:
        raise DataError(
            f"which of the sheets {some(sheet.title for sheet in visible)} is meant? "
            f"Name that sheet {kind!r}, or pass sheet="
        )
    return (named or titles)[0]


def _holds_table(sheet: Any) -> bool:
    filled = (sum(cell.value is not None for cell in row) for row in islice(_cells(sheet), 100))
    return sum(count > 1 for count in filled) > 1


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)
