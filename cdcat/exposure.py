"""Methods that keep the best items from being shown to everyone.

In the formulas, x is the progress through the test, from 0 to 1, and *information* is the
design's index.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from cdcat._ext.common import Pick
from cdcat._util.options import real_number, whole_number
from cdcat.errors import DesignError


@dataclass(frozen=True)
class ExposureMethod:
    """Base of the built-in methods."""

    name: ClassVar[str]
    random_start: ClassVar[bool] = False
    needs_counts: ClassVar[bool] = False

    def _settings(self) -> dict[str, Any]:
        """Return this method's fields of the kernels' `Rule`."""
        raise NotImplementedError

    def _check_real(self, field: str, high: float, ends: str) -> None:
        checked = real_number(getattr(self, field), field, 0, high, ends, DesignError)
        object.__setattr__(self, field, checked)

    def _check_whole(self, field: str) -> None:
        checked = whole_number(getattr(self, field), field, 1, 1000, DesignError)
        object.__setattr__(self, field, checked)


@dataclass(frozen=True)
class _Weighted(ExposureMethod):
    """A method whose `beta` favours accuracy over even use as it grows."""

    random_start = True
    beta: float = 2.0

    def __post_init__(self) -> None:
        self._check_real("beta", 1000, "(]")


@dataclass(frozen=True)
class RestrictiveProgressive(_Weighted):
    """RP (Wang, Chang and Huebner, 2011). It needs the design's `max_exposure`, r.

    Picks the largest (1 - exposure / r) ((1 - x) R + beta x information), with R uniform between
    0 and the largest information.
    """

    name = "rp"
    needs_counts = True

    def _settings(self) -> dict[str, Any]:
        return {"pick": Pick.RESTRICTED, "beta": self.beta}


@dataclass(frozen=True)
class RestrictiveThreshold(_Weighted):
    """RT (Wang, Chang and Huebner, 2011).

    Draws among the items within (largest - smallest information) (1 - x)^beta of the best.
    """

    name = "rt"

    def _settings(self) -> dict[str, Any]:
        return {"pick": Pick.INTERVAL, "beta": self.beta}


@dataclass(frozen=True)
class BinaryRestrictiveThreshold(_Weighted):
    """BRT (Sun et al., 2021): RT among the items that split the posterior most evenly."""

    name = "brt"
    beta: float = 0.5

    def _settings(self) -> dict[str, Any]:
        return {"pick": Pick.INTERVAL, "beta": self.beta, "binary": True}


@dataclass(frozen=True)
class DynamicBinarySearch(ExposureMethod):
    """DBS (Zheng and Wang, 2017): draws among the items that split the posterior most evenly."""

    name = "dbs"
    random_start = True

    def _settings(self) -> dict[str, Any]:
        return {"pick": Pick.UNIFORM, "binary": True}


@dataclass(frozen=True)
class StratifiedDynamicBinarySearch(ExposureMethod):
    """SDBS (Zheng and Wang, 2017): DBS in `strata` stages, the least discriminating items first."""

    name = "sdbs"
    random_start = True
    strata: int = 5

    def __post_init__(self) -> None:
        self._check_whole("strata")

    def _settings(self) -> dict[str, Any]:
        return {"pick": Pick.UNIFORM, "binary": True, "n_strata": self.strata}


@dataclass(frozen=True)
class Randomesque(ExposureMethod):
    """Draws among the `size` most informative items, and any that tie with the last of them."""

    name = "randomesque"
    size: int = 5

    def __post_init__(self) -> None:
        self._check_whole("size")

    def _settings(self) -> dict[str, Any]:
        return {"n_best": self.size}


@dataclass(frozen=True)
class Progressive(ExposureMethod):
    """Picks the largest (1 - x) R + x information, with R uniform up to the largest information."""

    name = "progressive"

    def _settings(self) -> dict[str, Any]:
        return {"pick": Pick.PROGRESSIVE, "beta": 1.0}


@dataclass(frozen=True)
class SympsonHetter(ExposureMethod):
    """Gives the best item with chance `rate` / its selection rate, or else sets it aside.

    An item whose exposure has reached `rate` is set aside too. While two examinees share more than
    `overlap` of their items, the much used items get a lower target than `rate`.
    """

    name = "sympson-hetter"
    needs_counts = True
    rate: float = 0.2
    overlap: float | None = None

    def __post_init__(self) -> None:
        self._check_real("rate", 1, "(]")
        if self.overlap is not None:
            self._check_real("overlap", 1, "()")

    def _settings(self) -> dict[str, Any]:
        return {"accept_rate": self.rate, "goal": self.overlap or 0.0}


@dataclass(frozen=True)
class Priced(ExposureMethod):
    """Picks the largest information less a price that rises with the item's exposure.

    The prices adjust as tests are given, so that two examinees share on average `overlap` of their
    items. The default is twice the overlap of perfectly even use, test length / bank size.
    """

    name = "priced"
    needs_counts = True
    overlap: float | None = None

    def __post_init__(self) -> None:
        if self.overlap is not None:
            self._check_real("overlap", 1, "()")

    def _settings(self) -> dict[str, Any]:
        return {"pick": Pick.PRICED, "goal": self.overlap or 0.0}


METHODS: dict[str, type[ExposureMethod]] = {
    method.name: method
    for method in (
        RestrictiveProgressive,
        RestrictiveThreshold,
        StratifiedDynamicBinarySearch,
        BinaryRestrictiveThreshold,
        DynamicBinarySearch,
        Randomesque,
        Progressive,
        SympsonHetter,
        Priced,
    )
}
