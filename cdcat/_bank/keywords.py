"""The keywords that every constructor of a bank takes."""

from collections.abc import Iterable, Sequence
from typing import Any, TypedDict

import numpy as np

from cdcat._bank.layout import Layout
from cdcat._bank.profiles import Hierarchy
from cdcat._util.options import suggestion
from cdcat.errors import BankError


class BankOptions(TypedDict, total=False):
    items: Iterable[object] | None
    attributes: Iterable[object] | None
    prior: Any
    hierarchy: Hierarchy | None
    metadata: Any


def layout_of(q: Any, options: BankOptions) -> Layout:
    return Layout(q, *labelling(options))


def labelling(options: BankOptions) -> tuple[Any, Any, Hierarchy | None]:
    """Return the options that a layout takes, after refusing any that no bank does."""
    if unknown := sorted(options.keys() - BankOptions.__annotations__.keys()):
        hint = suggestion(unknown[0], BankOptions.__annotations__)
        raise BankError(f"a bank takes no option {unknown[0]!r}{hint}")
    return options.get("items"), options.get("attributes"), options.get("hierarchy")


def joined_options(options: Sequence[BankOptions], layouts: Sequence[Layout]) -> BankOptions:
    """Return the keywords of one bank with the items of several, which must agree on the rest."""
    shared: dict[str, list[Any]] = {
        "attributes": [layout.attributes for layout in layouts],
        "hierarchy": [layout.space.masks for layout in layouts],  # the profiles that it permits
        "prior": [own["prior"] for own in options],
    }
    for name, (first, *others) in shared.items():
        if not all(np.array_equal(first, other) for other in others):
            raise BankError(f"banks cannot be joined: they differ in their {name}")
    metadata: dict[str, list[Any]] = {column: [] for own in options for column in own["metadata"]}
    for own, layout in zip(options, layouts, strict=True):
        for column, cells in metadata.items():
            cells += own["metadata"].get(column, [None] * len(layout.items))
    items = [item for layout in layouts for item in layout.items]
    return options[0] | BankOptions(items=items, metadata=metadata)
