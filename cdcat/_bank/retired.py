"""Which items a bank's metadata takes out of service."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

RETIRED_WORDS = ("retired", "inactive", "disabled")
ACTIVE_WORDS = ("active", "enabled")
NO = ("0", "0.0", "false", "f", "no", "n")
TICKS = {"x", "✓", "✔"}


def retired_items(metadata: Mapping[str, Sequence[object]], n_items: int) -> NDArray[np.bool_]:
    """Flag the items that a column `retired`, `active` or `status`, or one like it, marks."""
    retired = np.zeros(n_items, dtype=bool)
    for name, values in metadata.items():
        column = name.strip().casefold().removeprefix("is_")
        if column not in (*RETIRED_WORDS, *ACTIVE_WORDS, "status"):
            continue
        cells = ["" if value is None else str(value).strip().casefold() for value in values]
        if column in RETIRED_WORDS:  # any other entry, such as a date, is a mark
            retired |= np.isin(cells, ("", "-", *NO, *ACTIVE_WORDS), invert=True)
        elif column == "status":
            retired |= np.isin(cells, RETIRED_WORDS)
        elif TICKS.intersection(cells):  # in a column of ticks, a blank says no
            retired |= np.isin(cells, ("", *NO))
        else:
            retired |= np.isin(cells, (*NO, *RETIRED_WORDS))
    return retired
