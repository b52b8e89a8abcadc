"""Rules that end a test once the diagnosis is certain enough."""

from dataclasses import dataclass

from cdcat._util.options import real_number
from cdcat.errors import DesignError


@dataclass(frozen=True)
class ProfileThreshold:
    """Stop when the likeliest profile reaches `threshold`, and the next is at most `runner_up`."""

    threshold: float
    runner_up: float | None = None

    def __post_init__(self) -> None:
        checked = real_number(self.threshold, "threshold", 0, 1, "()", DesignError)
        object.__setattr__(self, "threshold", checked)
        if self.runner_up is not None:
            checked = real_number(self.runner_up, "runner_up", 0, 1, "()", DesignError)
            object.__setattr__(self, "runner_up", checked)


@dataclass(frozen=True)
class AttributeThreshold:
    """Stop when every attribute is mastered, or not mastered, with at least this probability."""

    threshold: float

    def __post_init__(self) -> None:
        checked = real_number(self.threshold, "threshold", 0.5, 1, "()", DesignError)
        object.__setattr__(self, "threshold", checked)


StoppingRule = ProfileThreshold | AttributeThreshold
RULES: dict[str, type[StoppingRule]] = {
    "profile": ProfileThreshold,
    "attribute": AttributeThreshold,
}
