"""Priors: a probability for each profile string, down a column or along a row."""

from cdcat._bank.profiles import SUM_TOLERANCE
from cdcat._util.disk import FilePath, as_path, naming
from cdcat._util.options import some
from cdcat.errors import BankError, DataError
from cdcat.files._cells import is_profile, number, profile_strings
from cdcat.files._columns import ROW_NAMES, Column, columns_of, take
from cdcat.files._table import Table

PROFILE_NAMES = ("profile", "pattern", "class")
PROBABILITY_NAMES = ("probability", "prob", "prior", "proportion", "classprob", "p")


def read_prior(path: FilePath, *, sheet: str | None = None) -> dict[str, float]:
    """Read the probability of each profile string. A bank makes them sum to exactly 1."""
    source = as_path(path)
    with naming(path):
        columns = columns_of(Table(source, sheet, "prior", _is_header))
        across = [column for column in columns if is_profile(column.name)]
        if len(across) > 1:
            if len(across[0].cells) > 1:
                raise DataError("a prior has one row of probabilities under its profile strings")
            cells = [column.name for column in across]
            values = [float(column.numbers()[0]) for column in across]
        else:
            cells = list(_take_profiles(columns).cells)
            values = _probabilities(columns).numbers().tolist()
        prior = dict(zip(profile_strings(cells), values, strict=True))
        for profile, value in prior.items():
            if not 0 <= value <= 1:
                raise BankError(f"{value} for {profile!r} is not a probability")
        if abs(sum(values) - 1) > SUM_TOLERANCE:
            raise BankError(f"the prior must sum to 1, not {sum(values):.6g}")
        return prior


def _is_header(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    is_entry = len(filled) == 2 and is_profile(filled[0]) and number(filled[1]) is not None
    return not is_entry or filled == ["0", "1"]


def _take_profiles(columns: list[Column]) -> Column:
    column = take(columns, PROFILE_NAMES)
    if column is None:
        mostly = [c for c in columns if 2 * sum(map(is_profile, c.cells)) > len(c.cells)]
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
    return column


def _probabilities(columns: list[Column]) -> Column:
    column = take(columns, PROBABILITY_NAMES)
    if column is not None:
        return column
    rest = columns[1:] if len(columns) > 1 and columns[0].key in ROW_NAMES else columns
    if len(rest) != 1:
        names = some(column.name for column in rest) or "none"
        raise DataError(f"found no column named 'probability'; beside the profiles are: {names}")
    return rest[0]
