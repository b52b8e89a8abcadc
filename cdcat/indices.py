"""The built-in indices. Each class holds its formula; those with `kernel_options` are compiled too.

π is the posterior, P_x an item's chance of answer x by profile, E the mean under π, α̂ the estimate,
D(u, v) the divergence KL(P(u) ‖ P(v)) between two profiles' answers, and h the number of attributes
in which they differ. docs/methods.md gives the sources.
"""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.bank import ItemBank
from cdcat._bank.levels import Around, bank_levels
from cdcat._bank.pairs import all_pairs, neighbours
from cdcat._bank.two_parameter import two_parameter_items
from cdcat._design.fields import Counts, counts_by_label, frozen_counts
from cdcat._design.naming import IndexLike, as_index, checked_index
from cdcat._design.returned import lifted
from cdcat._ext.common import Floats, IndexCode, Ints
from cdcat._util.options import shown, whole_number
from cdcat.errors import DesignError
from cdcat.parts import Index, State


class _FromLeader(Index):
    """An index whose terms are measured from the likeliest profile, which keeps their digits."""

    def references(self, state: State) -> Ints:
        return state.posterior.argmax(axis=1)

    @abstractmethod
    def formula(self, around: Around) -> Floats:
        """Return the scores, as tests by items."""

    def scores(self, state: State) -> Floats:
        levels, scores = bank_levels(state.bank), np.empty((len(state), len(state.bank)))
        for tests, references in levels.by_reference(self.references(state)):
            found = self.formula(Around(levels, references, state.posterior[tests]))
            if found.min() < 0:  # by rounding
                found = found.clip(min=0)
            if len(found) == len(state):
                return found
            scores[tests] = found
        return scores


class _FromEstimate(_FromLeader):
    """An index that is defined by the design's estimate."""

    uses_estimate = True

    def references(self, state: State) -> Ints:
        return state.estimate


class GDI(_FromLeader):
    """The G-DINA discrimination index: ½ Σ_x Var(P_x), which for two answers is Var(P_1)."""

    name = "gdi"

    def formula(self, around: Around) -> Floats:
        gaps = around.gap(around.levels.coordinates)
        scores = around.mean((gaps**2).sum(axis=0))
        for gap in gaps:
            shift = around.mean(gap)
            scores -= np.square(shift, out=shift)
        return scores

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return {"index_code": IndexCode.GDI}


class PWKL(_FromEstimate):
    """Posterior-weighted Kullback-Leibler information: Σ π_c D(α̂, c)."""

    name = "pwkl"

    def formula(self, around: Around) -> Floats:
        return around.mean(around.divergence())

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return {"index_code": IndexCode.PWKL}


class MPWKL(_FromLeader):
    """Modified PWKL: Σ π_u π_v D(u, v), which equals Σ_x Cov(P_x, ln (P_x / P_0))."""

    name = "mpwkl"

    def formula(self, around: Around) -> Floats:
        gaps, odds_gaps = around.gap(around.levels.chances[1:]), around.gap(around.levels.log_odds)
        scores = around.mean((gaps * odds_gaps).sum(axis=0))
        for gap, odds_gap in zip(gaps, odds_gaps, strict=True):
            scores -= around.mean(gap) * around.mean(odds_gap)
        return scores

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return {"index_code": IndexCode.MPWKL}


class KL(_FromEstimate):
    """Kullback-Leibler information: Σ D(α̂, c)."""

    name = "kl"

    def formula(self, around: Around) -> Floats:
        return around.summing(np.ones_like(around.posterior[:1]))(around.divergence())

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return {"index_code": IndexCode.KL}


class MI(_FromLeader):
    """Mutual information: E KL(P ‖ E P), which is E KL(P ‖ R) − KL(E P ‖ R) for any R."""

    name = "mi"

    def formula(self, around: Around) -> Floats:
        chances = around.levels.chances
        scores = around.mean((chances * around.gap(around.levels.logs)).sum(axis=0))
        for chance, shift in zip(around.own(chances), around.shifts(), strict=True):
            scores -= (chance + shift) * np.log1p(shift / chance)
        return scores

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return {"index_code": IndexCode.MI}


# The least expected Shannon entropy and the largest Jensen-Shannon divergence pick as MI does.
Index.built_in.update(she=MI, jsd=MI)


class Auto(Index):
    """The default: GDI, or MI if an item has more than two answers, where GDI is less accurate."""

    name = "auto"

    @staticmethod
    def chosen_for(bank: ItemBank) -> GDI | MI:
        return MI() if bank.several and bank.n_answers.max() > 2 else GDI()

    def scores(self, state: State) -> Floats:
        return self.chosen_for(state.bank).scores(state)

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return self.chosen_for(bank).kernel_options(bank)


class Random(Index):
    """Every open item is equally likely."""

    name = "random"

    def scores(self, state: State) -> Floats:
        return np.ones((len(state), len(state.bank)))

    def kernel_options(self, bank: ItemBank) -> dict[str, Any]:
        return {"index_code": IndexCode.RANDOM}


class HKL(_FromEstimate):
    """Hybrid Kullback-Leibler information: Σ π_c D(α̂, c) / h(α̂, c), over every c but α̂."""

    name = "hkl"

    def formula(self, around: Around) -> Floats:
        weights = around.posterior / np.maximum(around.distances(), 1)  # D(α̂, α̂) is 0
        return around.summing(weights)(around.divergence())


class Gini(_FromLeader):
    """The expected fall in 1 − Σ π², which is Σ_x Σ π² (P_x − E P_x)² / E P_x."""

    name = "gini"

    def formula(self, around: Around) -> Floats:
        chances, squares = around.levels.chances, around.posterior**2
        total, total_square = around.summing(squares), squares.sum(axis=1, keepdims=True)
        answers = zip(around.own(chances), around.gap(chances), around.shifts(), strict=True)
        shares = [
            (total(gap**2) - shift * (2 * total(gap) - shift * total_square)) / (chance + shift)
            for chance, gap, shift in answers
        ]
        return sum(shares[1:], shares[0])


class CDI(Index):
    """The cognitive diagnostic index: Σ D(u, v) / h(u, v), over Σ 1 / h(u, v)."""

    name = "cdi"

    def check_bank(self, bank: ItemBank) -> None:
        all_pairs(bank)

    def scores(self, state: State) -> Floats:
        return _for_every_test(self, state)

    def formula(self, bank: ItemBank, posterior: Floats) -> Floats:
        pairs = all_pairs(bank)
        return pairs.weighted(posterior, 1 / pairs.distances / (2 / pairs.distances).sum())


class ACDI(Index):
    """The attribute-level CDI: Σ D(u, v) over h(u, v) = 1, divided by 2^K. No answer moves it."""

    name = "acdi"

    def check_bank(self, bank: ItemBank) -> None:
        neighbours(bank)

    def scores(self, state: State) -> Floats:
        return _for_every_test(self, state)

    def formula(self, bank: ItemBank, posterior: Floats) -> Floats:
        pairs = neighbours(bank)
        return pairs.weighted(posterior, np.full(len(pairs.u), 0.5 ** len(bank.attributes)))


class PWCDI(CDI):
    """Posterior-weighted CDI: CDI with π_u π_v D(u, v) in place of D(u, v)."""

    name = "pwcdi"

    def scores(self, state: State) -> Floats:
        return self.formula(state.bank, state.posterior)


class PWACDI(ACDI):
    """Posterior-weighted ACDI: ACDI with π_u π_v D(u, v) in place of D(u, v)."""

    name = "pwacdi"

    def scores(self, state: State) -> Floats:
        return self.formula(state.bank, state.posterior)


def _for_every_test(index: CDI | ACDI, state: State) -> Floats:
    """Return an index's formula with a weight of 1 on every profile."""
    bank, ones = state.bank, np.ones((1, len(state.prior)))
    return bank.derived(type(index), lambda: index.formula(bank, ones)).repeat(len(state), axis=0)


class _Combined(Index):
    """An index that is built on others."""

    @abstractmethod
    def inner(self) -> Iterable[IndexLike]:
        """Return those others."""

    @property
    def needs_counts(self) -> bool:
        return any(as_index(index).needs_counts for index in self.inner())

    def check_bank(self, bank: ItemBank) -> None:
        for index in self.inner():
            as_index(index).check_bank(bank)

    def measures(
        self, bank: ItemBank, items: NDArray[np.integer], answers: NDArray[np.integer]
    ) -> dict[str, Floats]:
        found = (as_index(index).measures(bank, items, answers) for index in self.inner())
        return {name: values for measures in found for name, values in measures.items()}


@dataclass(frozen=True)
class Staged(_Combined):
    """One index after another: `Staged({0: "mi", 5: "pwkl"})` turns to PWKL after five items."""

    name = "staged"
    stages: Mapping[int, IndexLike] | tuple[tuple[int, IndexLike], ...]

    def __post_init__(self) -> None:
        given = self.stages
        if isinstance(given, tuple) and all(isinstance(p, tuple) and len(p) == 2 for p in given):
            given = dict(given)
        if not isinstance(given, Mapping):
            raise DesignError(f"stages must map steps to indices, not {shown(given)}")
        stages = {_step_number(step): checked_index(index) for step, index in given.items()}
        if 0 not in stages or len(stages) < len(given):
            raise DesignError("stages must give the index for step 0, and name no step twice")
        vars(self)["stages"] = tuple(sorted(stages.items()))

    def inner(self) -> Iterable[IndexLike]:
        return dict(self.stages).values()

    def scores(self, state: State) -> Floats:
        stages = dict(self.stages)
        return state.scores(stages[max(step for step in stages if step <= state.step)])


def _step_number(step: object) -> int:
    if isinstance(step, str) and step.isdecimal() and len(step) < 10:  # a key of JSON or TOML
        step = int(step)
    return whole_number(step, "a stage's step", 0, error=DesignError)


@dataclass(frozen=True)
class Balanced(_Combined):
    """Favours the attributes that are short of `minimum` items, which may map names to counts.

    With b_k of B_k items given, the index is multiplied by max(0, (B_k − b_k) / B_k) for each of an
    item's attributes. Where that leaves no open item above 0, the index stands alone.
    """

    name = "balanced"
    index: IndexLike = "auto"
    minimum: Counts = 1

    def __post_init__(self) -> None:
        vars(self).update(
            index=checked_index(self.index), minimum=frozen_counts(self.minimum, "minimum")
        )

    def inner(self) -> Iterable[IndexLike]:
        return [self.index]

    def check_bank(self, bank: ItemBank) -> None:
        super().check_bank(bank)
        self._minima(bank)

    def scores(self, state: State) -> Floats:
        q, minima, plain = state.bank.q, self._minima(state.bank), state.scores(self.index)
        shortfalls = np.maximum(minima - q[state.items].sum(axis=1), 0) / np.maximum(minima, 1)
        if not shortfalls.any():
            return plain
        balanced = lifted(plain)
        for shortfall, needs_it in zip(shortfalls.T, q.T == 1, strict=True):
            balanced[:, needs_it] *= shortfall[:, None]
        return np.where(((balanced > 0) & state.open).any(axis=1, keepdims=True), balanced, plain)

    def _minima(self, bank: ItemBank) -> Ints:
        minima = counts_by_label(self.minimum, bank.attributes, "attribute")
        return np.array([minima.get(attribute, 0) for attribute in bank.attributes])


@dataclass(frozen=True)
class DualObjective(_Combined):
    """Learns an overall ability θ too: the index times ∫ D(θ̂, θ) dθ, over θ̂ ± 3 / √t after t items.

    `discrimination` and `difficulty` name the columns of the bank's metadata that hold each item's
    2PL parameters. The diagnosis reports θ̂ and its standard error, as `theta` and `theta_se`.
    """

    name = "dual"
    index: IndexLike = "auto"
    discrimination: str = "a"
    difficulty: str = "b"

    def __post_init__(self) -> None:
        vars(self)["index"] = checked_index(self.index)
        for column in (self.discrimination, self.difficulty):
            if not isinstance(column, str):
                raise DesignError(f"name a column of the item metadata, not {shown(column)}")

    def inner(self) -> Iterable[IndexLike]:
        return [self.index]

    def check_bank(self, bank: ItemBank) -> None:
        super().check_bank(bank)
        two_parameter_items(bank, self.discrimination, self.difficulty)

    def scores(self, state: State) -> Floats:
        items = two_parameter_items(state.bank, self.discrimination, self.difficulty)
        theta, _ = items.ability(state.items, state.answers)
        radius = 3 / max(state.step, 1) ** 0.5
        return lifted(state.scores(self.index)) * items.information(theta, radius)

    def measures(
        self, bank: ItemBank, items: NDArray[np.integer], answers: NDArray[np.integer]
    ) -> dict[str, Floats]:
        parameters = two_parameter_items(bank, self.discrimination, self.difficulty)
        theta, error = parameters.ability(items, answers)
        return super().measures(bank, items, answers) | {"theta": theta, "theta_se": error}
