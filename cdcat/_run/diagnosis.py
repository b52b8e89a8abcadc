"""What a test says about one examinee, for programs and for a teacher."""

from dataclasses import asdict, dataclass
from html import escape
from typing import Any

from cdcat._ext.common import SLACK

DEFAULT_CERTAINTY = 0.8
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

    profile, probability: the estimated profile, such as "101", and its posterior probability.
    mastery: each attribute's posterior probability of mastery, by name.
    tied_profiles: `profile` and the others that fit as well; empty if no other does.
    stop_reason: "threshold", "max_items" or "exhausted"; None while the test goes on.
    n_answered, n_skipped: the scored items of this test.
    certainty: how probable mastery, or its absence, must be for `status` to say so.
    """

    profile: str
    probability: float
    mastery: dict[str, float]
    tied_profiles: tuple[str, ...]
    stop_reason: str | None
    n_answered: int
    n_skipped: int
    certainty: float

    @property
    def status(self) -> dict[str, str]:
        """Each attribute as "mastered", "not mastered" or "uncertain"."""
        return {name: self._verdict(chance) for name, chance in self.mastery.items()}

    def to_dict(self) -> dict[str, Any]:
        """Return every field, and `status`, as JSON holds them."""
        return asdict(self) | {"tied_profiles": list(self.tied_profiles), "status": self.status}

    def _verdict(self, chance: float) -> str:
        if max(chance, 1 - chance) < self.certainty - SLACK:
            return "uncertain"
        return "mastered" if chance > 0.5 else "not mastered"

    def _notes(self) -> list[str]:
        skipped = f", {self.n_skipped} skipped" if self.n_skipped else ""
        plural = "" if self.n_answered == 1 else "s"
        notes = [
            f"Profile {self.profile}, with probability {_percent(self.probability)}.",
            f"{self.n_answered} item{plural} answered{skipped}. {_ENDINGS[self.stop_reason]}",
        ]
        if others := [profile for profile in self.tied_profiles if profile != self.profile]:
            more = f" and {len(others) - SHOWN_TIES:,} more" if len(others) > SHOWN_TIES else ""
            notes.insert(1, f"The answers fit {', '.join(others[:SHOWN_TIES])}{more} just as well.")
        return notes

    def __repr__(self) -> str:
        rows = [("Attribute", "Status", "Chance of mastery")] + [
            (name if name.isprintable() else repr(name), self._verdict(chance), _percent(chance))
            for name, chance in self.mastery.items()
        ]
        width = max(len(row[0]) for row in rows)
        lines = [f"{name:{width}}  {status:12}  {chance:>17}" for name, status, chance in rows]
        return "\n".join([*lines, "", *self._notes()])

    def _repr_html_(self) -> str:
        left = 'style="text-align: left"'
        rows = "".join(
            f"<tr><td {left}>{escape(name)}</td><td {left}>{self._verdict(chance)}</td>"
            f'<td><meter value="{chance:.4f}" low="{1 - self.certainty:.4f}" '
            f'high="{self.certainty:.4f}" optimum="1"></meter></td>'
            f'<td style="text-align: right">{escape(_percent(chance))}</td></tr>'
            for name, chance in self.mastery.items()
        )
        # The classes keep a notebook from reading dollar signs in a name as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore"><table><thead><tr>'
            f'<th {left}>Attribute</th><th {left}>Status</th><th colspan="2" {left}>'
            f"Chance of mastery</th></tr></thead><tbody>{rows}</tbody></table>"
            f"<p>{'<br>'.join(map(escape, self._notes()))}</p></div>"
        )


def _percent(chance: float) -> str:
    """Round, but never to a certainty that no test can give."""
    return ">99%" if chance > 0.99 else "<1%" if chance < 0.01 else f"{chance:.0%}"
