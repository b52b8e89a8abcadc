"""What a test says about one examinee, for programs and for a teacher."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._design import returned
from cdcat._design.design import Design
from cdcat._design.naming import as_index
from cdcat._design.stopping import AttributeThreshold
from cdcat._ext.common import Floats
from cdcat._run.evidence import DEFAULT_CERTAINTY, Integers, attribute_columns
from cdcat.parts import Index

if TYPE_CHECKING:
    import pandas as pd

SHOWN_TIES = 5

_ENDINGS = {
    None: "The test is not finished.",
    "threshold": "The test stopped because the diagnosis was certain enough.",
    "max_items": "The test stopped at its full length.",
    "exhausted": "The test stopped because no suitable item was left.",
}


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """One examinee's result so far.

    Attributes
    ----------
    profile : str
        The estimated profile, such as "101". It also guesses at attributes that were not assessed.
    probability : float
        The posterior probability of that profile.
    mastery : dict
        Each attribute's posterior probability of mastery.
    status : dict
        Each attribute as "mastered", "not mastered" or "uncertain", or as "not assessed" if no
        answered item bears on it.
    evidence : dict
        For each attribute, how many items that need it were answered, and how many of them rightly.
    tied_profiles : tuple of str
        `profile` and the others that fit as well; empty if no other does.
    stop_reason : str or None
        "threshold", "max_items" or "exhausted"; None while the test goes on.
    n_answered, n_skipped : int
        The scored items of this test.
    certainty : float
        How probable mastery, or its absence, must be for `status` to say so.
    measures : dict
        Further numbers that the design's index reports, such as `theta`.
    """

    profile: str
    probability: float
    mastery: dict[str, float]
    status: dict[str, str]
    evidence: dict[str, tuple[int, int]]
    tied_profiles: tuple[str, ...]
    stop_reason: str | None
    n_answered: int
    n_skipped: int
    certainty: float
    measures: dict[str, float] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """Return every field, as JSON holds it."""
        return asdict(self) | {
            "evidence": {name: list(counts) for name, counts in self.evidence.items()},
            "tied_profiles": list(self.tied_profiles),
        }

    def _rows(self) -> list[tuple[str, str, str, str]]:
        """Return each attribute's name, status, right answers and chance of mastery."""
        rows = []
        for name, (answered, right) in self.evidence.items():
            status = self.status[name]
            chance = "-" if status == "not assessed" else _percent(self.mastery[name])
            rows.append((name, status, f"{right} of {answered}" if answered else "-", chance))
        return rows

    def _notes(self) -> list[str]:
        skipped = f", {self.n_skipped} skipped" if self.n_skipped else ""
        plural = "" if self.n_answered == 1 else "s"
        length = f"{self.n_answered} item{plural} answered{skipped}. {_ENDINGS[self.stop_reason]}"
        if set(self.status.values()) == {"not assessed"}:
            return [length]
        notes = [f"Profile {self.profile}, with probability {_percent(self.probability)}."]
        if "not assessed" in self.status.values():
            notes.append("The profile only guesses at the attributes that were not assessed.")
        if others := [profile for profile in self.tied_profiles if profile != self.profile]:
            more = f" and {len(others) - SHOWN_TIES:,} more" if len(others) > SHOWN_TIES else ""
            notes.append(f"The answers fit {', '.join(others[:SHOWN_TIES])}{more} just as well.")
        if self.measures:
            notes.append(", ".join(f"{name} {value:.3g}" for name, value in self.measures.items()))
        return [*notes, length]

    def __repr__(self) -> str:
        rows = [("Attribute", "Status", "Right answers", "Chance of mastery")]
        rows += [
            (row[0] if row[0].isprintable() else repr(row[0]), *row[1:]) for row in self._rows()
        ]
        width = max(len(row[0]) for row in rows)
        lines = [
            f"{name:{width}}  {status:12}  {right:>13}  {chance:>17}"
            for name, status, right, chance in rows
        ]
        return "\n".join([*lines, "", *self._notes()])

    def _repr_html_(self) -> str:
        left = 'style="text-align: left"'
        rows = "".join(
            f"<tr><td {left}>{escape(name)}</td><td {left}>{status}</td><td>{right}</td>"
            f"<td>{'' if status == 'not assessed' else self._meter(name)}</td>"
            f'<td style="text-align: right">{escape(chance)}</td></tr>'
            for name, status, right, chance in self._rows()
        )
        # The classes keep a notebook from reading dollar signs in a name as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore"><table><thead><tr>'
            f"<th {left}>Attribute</th><th {left}>Status</th><th>Right answers</th>"
            f'<th colspan="2" {left}>Chance of mastery</th></tr></thead><tbody>{rows}</tbody>'
            f"</table><p>{'<br>'.join(map(escape, self._notes()))}</p></div>"
        )

    def _meter(self, attribute: str) -> str:
        return (
            f'<meter value="{self.mastery[attribute]:.4f}" low="{1 - self.certainty:.4f}" '
            f'high="{self.certainty:.4f}" optimum="1"></meter>'
        )


def diagnosis_table(
    bank: ItemBank, diagnoses: Mapping[str, Diagnosis], certainty: float
) -> pd.DataFrame:
    """Return live tests' diagnoses, by examinee, with the columns of `Result.to_frame`."""
    import pandas as pd

    found, shape = diagnoses.values(), (len(diagnoses), len(bank.attributes))
    columns: dict[str, Any] = {
        "profile": [one.profile for one in found],
        "probability": [one.probability for one in found],
        "length": [one.n_answered + one.n_skipped for one in found],
        "stop_reason": [one.stop_reason for one in found],
        "n_answered": [one.n_answered for one in found],
        "n_skipped": [one.n_skipped for one in found],
    }
    mastery = np.reshape([[*one.mastery.values()] for one in found], shape)
    evidence = np.reshape([[*one.evidence.values()] for one in found], (*shape, 2))
    columns |= attribute_columns(bank, mastery, evidence[..., 0], evidence[..., 1], certainty)
    for name in next(iter(found)).measures if found else ():
        columns[name] = [one.measures[name] for one in found]
    return pd.DataFrame(columns, pd.Index(list(diagnoses), name="examinee"))


def measures_of(
    bank: ItemBank, design: Design, items: Integers, answers: Integers
) -> dict[str, Floats]:
    """Return what the design's index reports of tests with these steps, with one value per test."""
    index = as_index(design.index)
    if type(index).measures is Index.measures:
        return {}
    return returned.measures(index, bank, items, answers)


def default_certainty(design: Design) -> float:
    """Return how probable a verdict on an attribute must be, where the user does not say."""
    stop = design.stop
    return stop.threshold if isinstance(stop, AttributeThreshold) else DEFAULT_CERTAINTY


def _percent(chance: float) -> str:
    """Round, but never to a certainty that no test can give."""
    return ">99%" if chance > 0.99 else "<1%" if chance < 0.01 else f"{chance:.0%}"
