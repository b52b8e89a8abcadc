"""Who takes the tests of a study."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cdcat._bank.bank import ItemBank, require_bank
from cdcat._util.labelled import as_pandas, as_series, axis_labels, indexed, is_pandas
from cdcat._util.options import whole_number
from cdcat.errors import DataError
from cdcat.generate import kaplan_examinees, random_examinees
from cdcat.study._labels import level_of

DEFAULT_EXAMINEES = 1000


@dataclass(frozen=True, eq=False)
class Population:
    """Examinees, drawn afresh in each replication unless their profiles are given.

    examinees: how many to draw (default 1,000): from the bank's prior, or from one of the next two.
    correlation, mastery: attributes are normal traits with this correlation, cut at these rates.
    distribution: profile string -> probability.
    per_profile: instead, this many examinees of each weighted profile of Kaplan et al. (2015).
    profiles, weights: instead, these examinees, as strings or as rows of 0 and 1.
    at_once: with any of these, how many sit together, as in `simulate`. The default is one.
    """

    examinees: int | None = None
    correlation: float | None = None
    mastery: Any = None
    distribution: Any = None
    per_profile: int | None = None
    profiles: Any = None
    weights: Any = None
    at_once: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "profiles", indexed(self.profiles, "profiles", DataError))
        for name in ("mastery", "distribution", "weights"):
            object.__setattr__(self, name, as_series(getattr(self, name), name, DataError))
        given = self._given()
        kinds = (
            {"examinees", "correlation", "mastery"},
            {"examinees", "distribution"},
            {"per_profile"},
            {"profiles", "weights"},
        )
        who = [name for name in given if name != "at_once"]
        if not any(kind.issuperset(who) for kind in kinds):
            raise DataError(f"a population cannot combine {' and '.join(who)}")
        if self.weights is not None and self.profiles is None:
            raise DataError("a population's weights need its profiles")
        for name in given.keys() & {"examinees", "per_profile", "at_once"}:
            object.__setattr__(self, name, whole_number(given[name], name, error=DataError))

    def _n_drawn(self, bank: ItemBank) -> int:
        if self.per_profile is not None:
            return self.per_profile * (len(bank.attributes) + 1)
        return 0 if self.profiles is not None else self.examinees or DEFAULT_EXAMINEES

    def draw(self, bank: ItemBank, seed: int) -> tuple[Any, Any]:
        """Return the `examinees` and `weights` that `simulate` takes."""
        require_bank(bank)
        if self.profiles is not None:
            return self.profiles, self.weights
        if self.per_profile is not None:
            return kaplan_examinees(self.per_profile, len(bank.attributes))
        size, options = self._n_drawn(bank), self._given()
        options = {name: options[name] for name in options.keys() - {"examinees", "at_once"}}
        return random_examinees(bank, size, **options, seed=seed) if options else size, None

    def to_dict(self) -> dict[str, Any]:
        """Return the options that are set. Given profiles and weights appear as a digest."""
        options = {name: plain(value) for name, value in self._given().items()}
        for name in options.keys() & {"profiles", "weights"}:
            options[name] = {
                "sha256": hashlib.sha256(json.dumps(options[name]).encode()).hexdigest()
            }
        return options

    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


def plain(value: Any) -> Any:
    """Return options as JSON holds them, with the labels that they are matched by."""
    value = as_pandas(value, "a study's option", DataError)
    if isinstance(value, Mapping):
        return {str(label): plain(entry) for label, entry in value.items()}
    if is_pandas(value):
        rows, values = axis_labels(value, 0), plain(value.to_numpy())
        if rows is None and value.ndim == 1:
            return values
        if value.ndim == 1 and value.index.is_unique:
            return dict(zip(map(str, value.index), values, strict=True))
        return {"rows": plain(rows), "columns": plain(axis_labels(value, 1)), "values": values}
    if hasattr(type(value), "__array__"):
        array = np.asarray(value)
        return array.tolist() if array.dtype.kind in "biufU" else plain(array.tolist())
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    return None if value is None else level_of(value)
