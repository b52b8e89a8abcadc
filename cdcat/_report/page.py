"""Tables and figures as one HTML page that needs no other file."""

from __future__ import annotations

import base64
import io
import json
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from cdcat._util.disk import FilePath
from cdcat._util.labelled import as_pandas, is_pandas
from cdcat._util.options import as_label, as_list, is_missing, require_callable, shown, whole_number
from cdcat.errors import DataError
from cdcat.files import write_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MAX_DIGITS = 17
SPREADS = ("_se", "_sd")
DIGITS = {"length": 2, "chi2": 1, "dead_ends": 1}  # by the end of a column's name; otherwise 3


@runtime_checkable
class Recorded(Protocol):
    """A result that says what was run, as a `StudyResult` does."""

    record: dict[str, Any]


@dataclass(frozen=True)
class Section:
    """One part of a report.

    table: a column `x_se` or `x_sd` is shown beside `x`.
    across: a column of the table whose values are laid out side by side.
    keys: with `across`, how many of the other columns, from the left, identify a row.
    digits: the decimals shown, if not those that suit each measure.
    draw: returns the figure. It is not called if matplotlib is missing.
    """

    title: str
    text: str = ""
    table: pd.DataFrame | None = None
    across: str | None = None
    keys: int = 0
    digits: int | None = None
    draw: Callable[[], Figure] | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.title, str) and isinstance(self.text, str)):
            raise DataError("a section's title and text must be text")
        if self.draw is not None:
            require_callable(self.draw, "a section's draw")
        whole_number(self.keys, "keys", 0, error=DataError)
        if self.digits is not None:
            whole_number(self.digits, "digits", 0, MAX_DIGITS, DataError)
        object.__setattr__(self, "table", as_pandas(self.table, "table", DataError))
        columns = [] if self.table is None else _checked_columns(self.table)
        if self.across is not None and not (
            isinstance(self.across, str | int) and self.across in set(columns)
        ):
            raise DataError(f"across must be a column of the table, not {shown(self.across)}")

    @cached_property
    def svg(self) -> str | None:
        """The figure, or None if there is none or matplotlib is missing."""
        if self.draw is None or find_spec("matplotlib") is None:
            return None
        import matplotlib

        stream = io.StringIO()
        # Text is left to the browser, which has glyphs for more scripts than matplotlib's font.
        with (
            matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "cdcat"}),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = self.draw()
            if not hasattr(figure, "savefig"):
                raise DataError(f"draw must return a Figure, not {type(figure).__name__}")
            figure.savefig(stream, format="svg", metadata={"Date": None})
        return stream.getvalue()


def write_report(
    path: FilePath, title: str, sections: Iterable[Section], results: Iterable[Recorded] = ()
) -> None:
    """Write the sections as one HTML page, which ends with the record of each of the `results`."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cdcat._report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    environment.filters["json"] = lambda value: json.dumps(value, ensure_ascii=False)
    page = environment.get_template("report.html.j2").render(
        title=as_label(title, "title", DataError),
        sections=_all_of(sections, "sections", Section, "Section objects"),
        records=[
            result.record for result in _all_of(results, "results", Recorded, "results of studies")
        ],
        layout=_layout,
    )
    write_text(path, page)


def _all_of(given: Any, name: str, kind: Any, what: str) -> list[Any]:
    listed = as_list(given, name, what, DataError)
    if not all(isinstance(entry, kind) for entry in listed):
        raise DataError(f"{name} must be a list of {what}")
    return listed


def _checked_columns(table: Any) -> list[Any]:
    if not (is_pandas(table) and table.ndim == 2 and table.columns.is_unique):
        raise DataError("a section's table must be a DataFrame with distinct columns")
    return list(table.columns)


def _layout(section: Section) -> dict[str, Any]:
    """Return a table's headings, and its cells as (text, spread, whether it is a number)."""
    table: Any = section.table
    names = [
        name
        for name in table.columns
        if name != section.across and not (str(name).endswith(SPREADS) and name[:-3] in table)
    ]
    is_number = {name: table[name].dtype.kind in "iuf" for name in names}
    keys, values = names[: section.keys], names[section.keys :]
    has_groups = section.across is not None
    groups = list(dict.fromkeys(map(str, table[section.across]))) if has_groups else [""]
    rows: dict[Any, dict[Any, list[tuple[str, str, bool]]]] = {}
    for place, record in enumerate(table.to_dict("records")):
        key = tuple(str(record[name]) for name in keys)
        cells = [(*_cell(record, name, section.digits), is_number[name]) for name in values]
        row = rows.setdefault((None if has_groups else place, key), {})
        row[str(record.get(section.across, ""))] = cells
    blank = [("–", "", True)] * len(values)
    return {
        "keys": keys,
        "groups": groups if has_groups else [],
        "values": [(name, is_number[name]) for name in values],
        "rows": [(key, [row.get(one, blank) for one in groups]) for (_, key), row in rows.items()],
    }


def _cell(record: dict[str, Any], name: str, digits: int | None) -> tuple[str, str]:
    value = record[name]
    if is_missing(value):
        return "–", ""
    if not isinstance(value, float):
        return str(value), ""
    if digits is None:
        digits = next((count for end, count in DIGITS.items() if str(name).endswith(end)), 3)
    spreads = (record.get(f"{name}{end}") for end in SPREADS)
    spread = next(
        (f"{one:.{digits}f}" for one in spreads if isinstance(one, int | float) and one == one), ""
    )
    return f"{value:z.{digits}f}".replace("-", "−"), spread
