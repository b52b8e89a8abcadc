"""Priors: a probability for each profile, which is a string or has a column per attribute."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cdcat._bank.profiles import SUM_TOLERANCE
from cdcat._util.disk import FilePath, as_path
from cdcat._util.labelled import match_labels
from cdcat._util.options import some, unique_labels
from cdcat.errors import BankError, DataError
from cdcat.files._cells import ONE, is_profile, number, profile_strings, respelled
from cdcat.files._columns import ROW_NAMES, Column, take
from cdcat.files._source import Source
from cdcat.files._table import columns_of
from cdcat.files._totals import without_totals

PROFILE_NAMES = ("profile", "pattern", "class")
PROBABILITY_NAMES = ("probability", "prob", "prior", "proportion", "classprob", "p")


class Prior(NamedTuple):
    probabilities: dict[str, float]
    attributes: Sequence[str] | None  # of the digits, if the file names them

    def in_order(self, attributes: Sequence[str]) -> dict[str, float]:
        """Return the probabilities by profile strings whose digits are these attributes."""
        if self.attributes is None:
            return self.probabilities
        digits = match_labels(respelled(self.attributes, attributes), attributes, "the prior")
        return {
            "".join(profile[digit] for digit in digits): probability
            for profile, probability in self.probabilities.items()
        }


def read_prior(
    path: FilePath,
    *,
    attributes: Iterable[object] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> dict[str, float]:
    """Read the probability of each profile string. A bank makes them sum to exactly 1.

    If the file has a column per attribute, the digits follow `attributes`, or else those columns.
    """
    source = Source(path, sheet, encoding)
    prior = load_prior(source)
    source.notes.warn()
    if attributes is None:
        return prior.probabilities
    return prior.in_order(unique_labels(attributes, "attributes", BankError))


def read_distribution(path: FilePath) -> dict[str, float]:
    """Read a prior for banks that are not yet known, so that nothing can be matched by name."""
    prior = load_prior(source := Source(path))
    if prior.attributes is not None:
        raise DataError(
            f"{path}: a column per attribute is matched to one bank, as its prior; for a "
            "population, write profile strings such as '010'"
        )
    source.notes.warn()
    return prior.probabilities


def load_prior(source: Source) -> Prior:
    as_path(source.given)
    with source.table("prior", _is_header) as table:
        columns = without_totals(columns_of(table), source.notes)
        refuse_higher_order(columns)
        across = [column for column in columns if is_profile(column.name)]
        names = None
        if len(across) > 1:
            if len(across[0]) > 1:
                raise DataError("a prior has one row of probabilities under its profile strings")
            cells = [column.name for column in across]
            values = [float(column.numbers()[0]) for column in across]
        else:
            cells, names = _take_profiles(columns)
            values = _probabilities(columns).numbers().tolist()
        prior = dict(zip(profile_strings(cells), values, strict=True))
        for profile, value in prior.items():
            if not 0 <= value <= 1:
                raise BankError(f"{value} for {profile!r} is not a probability")
        if abs(sum(values) - 1) > SUM_TOLERANCE:
            raise BankError(f"the prior must sum to 1, not {sum(values):.6g}")
        return Prior(prior, names)


def refuse_higher_order(columns: list[Column]) -> None:
    if {column.key for column in columns}.issuperset(("slope", "intercept")):
        raise DataError(
            "this table has slopes and intercepts, as the attributes of a higher-order model do. "
            'For the prior of such a fit, export extract(fit, "posterior.prob") instead'
        )


def _is_header(cells: list[str], body: list[list[str]]) -> bool:
    filled = [cell for cell in cells if cell]
    is_entry = len(filled) == 2 and is_profile(filled[0]) and number(filled[1]) is not None
    return not is_entry or filled == ["0", "1"]


def _take_profiles(columns: list[Column]) -> tuple[list[str], list[str] | None]:
    """Remove the columns that hold the profiles; return those, and any names of their digits."""
    digits = [
        column
        for column in columns
        if column.key not in ("", *PROFILE_NAMES, *PROBABILITY_NAMES)
        and (column.flags <= ONE).all()
    ]
    if len(digits) > 1:
        columns[:] = [c for c in columns if c not in digits and c.key not in PROFILE_NAMES]
        rows = zip(*(column.flags.tolist() for column in digits), strict=True)
        return ["".join(map(str, row)) for row in rows], [column.name for column in digits]
    column = take(columns, PROFILE_NAMES)
    if column is None:
        mostly = [c for c in columns if 2 * sum(map(is_profile, c.cells)) > len(c)]
        if not mostly:
            raise DataError(
                "found no profile strings such as '010'. Programs list profiles in different "
                "orders, so each probability needs its label: use columns profile and probability"
            )
        column = mostly[0]
        columns.remove(column)
    for row, cell in enumerate(column.cells):
        if not is_profile(cell):
            raise column.error(row, "a profile string such as '010'")
    return column.cells, None


def _probabilities(columns: list[Column]) -> Column:
    column = take(columns, PROBABILITY_NAMES)
    if column is not None:
        return column
    rest = columns[1:] if len(columns) > 1 and columns[0].key in ROW_NAMES else columns
    if len(rest) != 1:
        names = some(column.name for column in rest) or "none"
        raise DataError(f"found no column named 'probability'; beside the profiles are: {names}")
    return rest[0]
