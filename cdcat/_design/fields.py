"""Check a field of a frozen part, and keep it in its plain form."""

from cdcat._util.options import real_number, whole_number
from cdcat.errors import DesignError


def check_real(part: object, field: str, low: float, high: float, ends: str) -> None:
    vars(part)[field] = real_number(getattr(part, field), field, low, high, ends, DesignError)


def check_whole(part: object, field: str, high: int) -> None:
    vars(part)[field] = whole_number(getattr(part, field), field, 1, high, DesignError)
