"""Cognitive diagnosis computerized adaptive testing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cdcat._backend import backend
from cdcat._version import __version__
from cdcat.bank import ItemBank
from cdcat.errors import (
    BankError,
    CdcatError,
    CdcatWarning,
    DataError,
    DesignError,
    LimitError,
    SessionError,
)

if TYPE_CHECKING:
    from cdcat.calibration import calibrate
    from cdcat.checks import check_bank
    from cdcat.files import read_bank, read_prior, read_q, read_responses, write_bank

# The upper layers need pandas, SciPy or an optional extra, so they load on first use.
_LAZY = {
    "calibrate": "calibration",
    "check_bank": "checks",
    "read_bank": "files",
    "read_prior": "files",
    "read_q": "files",
    "read_responses": "files",
    "write_bank": "files",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'cdcat' has no attribute {name!r}")
    return getattr(import_module(f"cdcat.{_LAZY[name]}"), name)
