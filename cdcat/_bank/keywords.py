"""The keywords that every constructor of a bank takes."""

from collections.abc import Iterable
from typing import Any, TypedDict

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
