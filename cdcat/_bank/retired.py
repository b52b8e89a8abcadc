"""Which items a bank's metadata takes out of service."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

RETIRED_WORDS = ("retired", "inactive", "disabled")
ACTIVE_WORDS = ("active", "enabled")
STATE_WORDS = (*RETIRED_WORDS, *ACTIVE_WORDS, "status")
TICKS = {"x", "✓", "✔"}
YES = ("1", "1.0", "true", "t", "yes", "y", "ja", "oui", "sí", "si")
NO = ("0", "0.0", "false", "f", "no", "n", "nein", "non")
_BLANK = ("", "-", "na", "n/a", "nan")
_DATE = re.compile(r"\d{4}\b|\d+[-./]\d+[-./]\d")


def state_word(name: str) -> str | None:
    """Return the word in a name such as IsActive, "Retired?" or "Item Status", if it is one."""
    word = re.sub(r"[\W_]", "", name.casefold()).removeprefix("item").removeprefix("is")
    return word if word in STATE_WORDS else None


def states(word: str, values: Iterable[object]) -> list[bool | None]:
    """Return whether each value in a column called `word` retires its item, or None if unclear."""
    cells = ["" if value is None else str(value).strip().casefold() for value in values]
    known: dict[str, bool | None] = dict.fromkeys(RETIRED_WORDS, True)
    known |= dict.fromkeys((*ACTIVE_WORDS, "live", "operational", *_BLANK), False)
    if word != "status":  # where 1 could mean either
        known |= dict.fromkeys((*YES, *TICKS), word in RETIRED_WORDS)
        known |= dict.fromkeys(NO, word in ACTIVE_WORDS)
    if word in RETIRED_WORDS:
        known |= dict.fromkeys(filter(_DATE.match, cells), True)
    elif word in ACTIVE_WORDS and TICKS.intersection(cells):  # among ticks, a blank says no
        known |= dict.fromkeys(_BLANK, True)
    elif word in ACTIVE_WORDS and set(cells).isdisjoint(NO) and set(cells).intersection(YES):
        known |= dict.fromkeys(_BLANK)  # among ones alone, it may
    return list(map(known.get, cells))


def retired_items(metadata: Mapping[str, Sequence[object]], n_items: int) -> NDArray[np.bool_]:
    """Flag the items that a column `retired`, `active` or `status`, or one like it, marks.

    The readers of tables refuse an unclear value. A stored bank must open, so here it counts as a
    mark under `retired`, and as none elsewhere.
    """
    retired = np.zeros(n_items, dtype=bool)
    for name, values in metadata.items():
        if word := state_word(name):
            unclear = word in RETIRED_WORDS
            retired |= [unclear if state is None else state for state in states(word, values)]
    return retired
