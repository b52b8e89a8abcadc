"""What every test must contain, and must not."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.bank import ItemBank
from cdcat._design.fields import Counts, counts_by_label, frozen_counts
from cdcat._util.options import some, suggestion, unique_labels
from cdcat.errors import DesignError


class Quota(NamedTuple):
    """A test holds from `low` to `high` of these items."""

    description: str
    items: NDArray[np.intp]
    low: int = 0
    high: int | None = None


@dataclass(frozen=True)
class AttributeMinimum:
    """At least `count` items need each attribute. A mapping gives a count per attribute."""

    count: Counts

    def __post_init__(self) -> None:
        object.__setattr__(self, "count", frozen_counts(self.count, "count"))

    def quotas(self, bank: ItemBank) -> Iterator[Quota]:
        for attribute, low in counts_by_label(self.count, bank.attributes, "attribute").items():
            items = np.flatnonzero(bank.q[:, bank.attributes.index(attribute)])
            description = (
                f"at least {low} items of attribute {attribute!r} (the bank has {len(items)})"
            )
            yield Quota(description, items, low)


@dataclass(frozen=True)
class ContentRange:
    """From `minimum` to `maximum` items of each area that the metadata `column` names.

    Each is one count for all areas, or a mapping from area to count.
    """

    column: str = "content"
    minimum: Counts | None = None
    maximum: Counts | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.column, str):
            raise DesignError(f"column must name a column of item metadata, not {self.column!r}")
        if self.minimum is None and self.maximum is None:
            raise DesignError("ContentRange needs a minimum, a maximum or both")
        for field in ("minimum", "maximum"):
            if getattr(self, field) is not None:
                object.__setattr__(self, field, frozen_counts(getattr(self, field), field))

    def quotas(self, bank: ItemBank) -> Iterator[Quota]:
        if self.column not in bank.metadata:
            hint = suggestion(self.column, bank.metadata)
            raise DesignError(f"the bank has no metadata column {self.column!r}{hint}")
        members: dict[str, list[int]] = {}
        for item, area in enumerate(bank.metadata[self.column]):
            if area is not None:
                members.setdefault(str(area), []).append(item)
        lows = counts_by_label(self.minimum, members, self.column)
        highs = counts_by_label(self.maximum, members, self.column)
        for area in lows | highs:
            low, high = lows.get(area, 0), highs.get(area)
            wanted = f"at least {low}" if high is None else f"from {low} to {high}"
            description = (
                f"{wanted} items of {self.column} {area!r} (the bank has {len(members[area])})"
            )
            yield Quota(description, np.array(members[area]), low, high)


@dataclass(frozen=True)
class Enemies:
    """At most one of these items appears in a test."""

    items: Iterable[object]

    def __post_init__(self) -> None:
        labels = unique_labels(self.items, "Enemies", DesignError)
        if len(labels) < 2:
            raise DesignError("Enemies needs two or more items")
        object.__setattr__(self, "items", labels)

    def quotas(self, bank: ItemBank) -> Iterator[Quota]:
        items = np.array([bank.position(item, DesignError) for item in self.items])
        yield Quota(f"at most one of {some(self.items)}", items, high=1)


Constraint = AttributeMinimum | ContentRange | Enemies
KINDS: dict[str, type[Constraint]] = {
    "attribute-minimum": AttributeMinimum,
    "content-range": ContentRange,
    "enemies": Enemies,
}
