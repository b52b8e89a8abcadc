"""Cognitive diagnosis computerized adaptive testing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cdcat._version import __version__ as __version__

if TYPE_CHECKING:
    from cdcat import constraints as constraints
    from cdcat import exposure as exposure
    from cdcat import files as files
    from cdcat import generate as generate
    from cdcat import papers as papers
    from cdcat import plots as plots
    from cdcat import study as study
    from cdcat._backend import backend as backend
    from cdcat.bank import ItemBank as ItemBank
    from cdcat.calibration import calibrate as calibrate
    from cdcat.checks import check_bank as check_bank
    from cdcat.counts import ExposureCounts as ExposureCounts
    from cdcat.design import Design as Design
    from cdcat.diagnosis import Diagnosis as Diagnosis
    from cdcat.errors import BankError as BankError
    from cdcat.errors import CdcatError as CdcatError
    from cdcat.errors import CdcatWarning as CdcatWarning
    from cdcat.errors import DataError as DataError
    from cdcat.errors import DesignError as DesignError
    from cdcat.errors import LimitError as LimitError
    from cdcat.errors import SessionError as SessionError
    from cdcat.files import read_bank as read_bank
    from cdcat.files import read_prior as read_prior
    from cdcat.files import read_q as read_q
    from cdcat.files import read_responses as read_responses
    from cdcat.files import write_bank as write_bank
    from cdcat.results import Result as Result
    from cdcat.session import Session as Session
    from cdcat.simulation import item_scores as item_scores
    from cdcat.simulation import replay as replay
    from cdcat.simulation import simulate as simulate
    from cdcat.stopping import AttributeThreshold as AttributeThreshold
    from cdcat.stopping import ProfileThreshold as ProfileThreshold
    from cdcat.store import Store as Store
    from cdcat.store import StoreError as StoreError
    from cdcat.study import Study as Study

# Each name loads on first use, so that a program pays only for the parts that it calls.
_EXPORTS = {
    "_backend": "backend",
    "bank": "ItemBank",
    "calibration": "calibrate",
    "checks": "check_bank",
    "counts": "ExposureCounts",
    "design": "Design",
    "diagnosis": "Diagnosis",
    "errors": "BankError CdcatError CdcatWarning DataError DesignError LimitError SessionError",
    "files": "read_bank read_prior read_q read_responses write_bank",
    "results": "Result",
    "session": "Session",
    "simulation": "item_scores replay simulate",
    "stopping": "AttributeThreshold ProfileThreshold",
    "store": "Store StoreError",
    "study": "Study",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
_MODULES = ("constraints", "data", "exposure", "generate", "papers", "plots")

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __dir__() -> list[str]:
        return [*__all__, *_MODULES, "__version__"]

    def __getattr__(name: str) -> Any:
        if name in _HOMES:
            globals()[name] = getattr(import_module(f"cdcat.{_HOMES[name]}"), name)
            return globals()[name]
        if name in _MODULES or name in _EXPORTS:
            return import_module(f"cdcat.{name}")
        raise AttributeError(f"module 'cdcat' has no attribute {name!r}")
