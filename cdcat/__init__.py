"""Cognitive diagnosis computerized adaptive testing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cdcat import constraints, exposure, generate
from cdcat._backend import backend
from cdcat._version import __version__
from cdcat.bank import ItemBank
from cdcat.counts import ExposureCounts
from cdcat.design import Design
from cdcat.errors import (
    BankError,
    CdcatError,
    CdcatWarning,
    DataError,
    DesignError,
    LimitError,
    SessionError,
)
from cdcat.results import Result
from cdcat.simulation import item_scores, replay, simulate
from cdcat.stopping import AttributeThreshold, ProfileThreshold

if TYPE_CHECKING:
    from cdcat.calibration import calibrate
    from cdcat.checks import check_bank
    from cdcat.files import read_bank, read_prior, read_q, read_responses, write_bank
    from cdcat.session import Diagnosis, Session
    from cdcat.store import Store
    from cdcat.study import Study

# The upper layers need pandas, SciPy or an optional extra, so they load on first use.
_LAZY = {
    "Diagnosis": "session",
    "Session": "session",
    "Store": "store",
    "Study": "study",
    "calibrate": "calibration",
    "check_bank": "checks",
    "read_bank": "files",
    "read_prior": "files",
    "read_q": "files",
    "read_responses": "files",
    "write_bank": "files",
}

_LAZY_MODULES = ("calibration", "checks", "files", "papers", "plots", "study")

__all__ = [
    "AttributeThreshold",
    "BankError",
    "CdcatError",
    "CdcatWarning",
    "DataError",
    "Design",
    "DesignError",
    "Diagnosis",
    "ExposureCounts",
    "ItemBank",
    "LimitError",
    "ProfileThreshold",
    "Result",
    "Session",
    "SessionError",
    "Store",
    "Study",
    "__version__",
    "backend",
    "calibrate",
    "check_bank",
    "constraints",
    "exposure",
    "generate",
    "item_scores",
    "read_bank",
    "read_prior",
    "read_q",
    "read_responses",
    "replay",
    "simulate",
    "write_bank",
]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return import_module(f"cdcat.{name}")
    if name not in _LAZY:
        raise AttributeError(f"module 'cdcat' has no attribute {name!r}")
    return getattr(import_module(f"cdcat.{_LAZY[name]}"), name)
