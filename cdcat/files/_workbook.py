"""The cells of an .xlsx workbook, as text."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from decimal import Decimal
from itertools import islice
from typing import Any

from cdcat._util.disk import require_size
from cdcat._util.options import one_of, some
from cdcat.errors import CdcatError, DataError, LimitError
from cdcat.files._cells import keyword, number
from cdcat.files._notes import Notes

MAX_SHEET_CELLS = 2**25
KINDS = ("responses", "key", "q", "bank", "prior")

_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_PADDED = re.compile(r"""(?:0|[- ]|\\.|"[^"0]*")+""")  # formats such as 000 and "S"0000


def sheet_rows(
    data: bytes, sheet: str | None, kind: str, option: str, notes: Notes
) -> list[list[str]]:
    """Return the rows of the named sheet, the only one with a table, or the one called `kind`."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            require_size(sum(part.file_size for part in archive.infolist()), "unpacked, the file")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles, never values
            return _read(data, sheet, kind, option, notes)
    except (CdcatError, MemoryError):
        raise
    except Exception as cause:  # openpyxl passes on whatever zipfile, zlib or the XML parser raise
        raise DataError(f"this is not a readable .xlsx workbook ({cause})") from None


def _read(data: bytes, sheet: str | None, kind: str, option: str, notes: Notes) -> list[list[str]]:
    from openpyxl.reader.excel import ExcelReader, load_workbook

    reader = ExcelReader(io.BytesIO(data), read_only=True)
    reader.read()
    book = reader.wb
    title = (
        _choose(book, kind, option, notes)
        if sheet is None
        else one_of(sheet, "sheet", book.sheetnames, DataError)
    )
    rows, formulas = [], {}
    for place, cells in enumerate(_cells(book[title])):
        rows.append([_text(cell) for cell in cells])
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
                rows[place][column] = _text(cell)
    width = max(map(len, rows), default=0)
    _require_cells(width * len(rows))
    for row in rows:
        row.extend([""] * (width - len(row)))
    # A sheet that is read row by row does not list its merged cells.
    part = next(link.target for one, link in reader.parser.find_sheets() if one.name == title)
    _spread(rows, _MERGED.findall(reader.archive.read(part)))
    while rows and not any(rows[-1]):
        rows.pop()
    return rows


def _spread(rows: list[list[str]], merged: list[bytes]) -> None:
    """Give each of some merged cells the value that they show. Text across columns is a heading."""
    from openpyxl.utils import range_boundaries

    n_cells = 0
    for area in merged:
        left, top, right, bottom = (edge or 1 for edge in range_boundaries(area.decode()))
        if top > len(rows) or left > len(rows[0]):
            continue
        value = rows[top - 1][left - 1]
        if right > left and number(value) is None:
            continue
        width = min(right, len(rows[0])) - left + 1
        for row in rows[top - 1 : bottom]:
            row[left - 1 : right] = [value] * width
            _require_cells(n_cells := n_cells + width)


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


def _choose(book: Any, kind: str, option: str, notes: Notes) -> str:
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if len(visible) == 1:
        return visible[0].title
    titles = [sheet.title for sheet in visible if _holds_table(sheet)]
    named = [title for title in titles if _kind_of(title) == kind]
    if len(named or titles) != 1:
        raise DataError(
            f"which of the sheets {some(sheet.title for sheet in visible)} holds the {kind}? "
            f"Name it with {option}, or call that sheet {kind!r}"
        )
    if named and (others := [title for title in titles if _kind_of(title) not in KINDS]):
        notes.add(f"sheet {some(others)} is left out; name a sheet with {option}", True)
    return (named or titles)[0]


def _kind_of(title: str) -> str:
    return keyword(title).removesuffix("matrix")


def _holds_table(sheet: Any) -> bool:
    filled = (sum(cell.value is not None for cell in row) for row in islice(_cells(sheet), 100))
    return sum(count > 1 for count in filled) > 1


def _text(cell: Any) -> str:
    """Return what the cell shows, but never rounded."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return _unescaped(value) if "_x" in value else value
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if type(value) not in (int, float):
        return str(value)
    style = cell.number_format
    if style.endswith("0%"):
        return f"{Decimal(repr(value)).scaleb(2):f}%"
    if value % 1:
        return str(value)
    if value >= 0 and "00" in style and _PADDED.fullmatch(style):
        return _padded(int(value), style)
    return str(int(value))


def _unescaped(text: str) -> str:
    from openpyxl.utils.escape import unescape

    return unescape(text).replace("\r\n", "\n").replace("\r", "\n")


def _padded(value: int, style: str) -> str:
    """Put a number's digits in place of the zeros of a format; the first takes any surplus."""
    template = re.sub(r'["\\]', "", style)
    n_places = template.count("0")
    digits = str(value).zfill(n_places)
    n_first = len(digits) - n_places + 1
    pieces = iter([digits[:n_first], *digits[n_first:]])
    return re.sub("0", lambda _: next(pieces), template)
