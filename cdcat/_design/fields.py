"""Check a field of a frozen part, and keep it in its plain form."""

from collections.abc import Iterable, Mapping
from typing import Any

from cdcat._util.options import real_number, suggestion, whole_number
from cdcat.errors import DesignError

Counts = int | Mapping[str, int] | tuple[tuple[str, int], ...]


def check_real(part: object, field: str, low: float, high: float, ends: str) -> None:
    vars(part)[field] = real_number(getattr(part, field), field, low, high, ends, DesignError)


def check_whole(part: object, field: str, high: int) -> None:
    vars(part)[field] = whole_number(getattr(part, field), field, 1, high, DesignError)


def frozen_counts(counts: Any, name: str) -> Counts:
    """Return one count for all labels, or a mapping as sorted pairs, which can be hashed."""

    def checked(count: object, what: str) -> int:
        return whole_number(count, what, 0, 10**9, DesignError)

    def is_pair(entry: object) -> bool:
        return isinstance(entry, tuple) and len(entry) == 2

    if isinstance(counts, tuple) and all(map(is_pair, counts)):
        counts = {str(label): count for label, count in counts}
    if not isinstance(counts, Mapping):
        return checked(counts, name)
    return tuple(
        sorted(
            (str(label), checked(count, f"{name} of {label!r}")) for label, count in counts.items()
        )
    )


def counts_by_label(counts: Counts | None, labels: Iterable[str], name: str) -> dict[str, int]:
    if isinstance(counts, int):
        return dict.fromkeys(labels, counts)
    chosen = dict(counts or ())
    if unknown := sorted(chosen.keys() - set(labels)):
        raise DesignError(f"the bank has no {name} {unknown[0]!r}{suggestion(unknown[0], labels)}")
    return chosen
