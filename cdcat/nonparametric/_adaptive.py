"""Nonparametric adaptive tests, each as a bank and a design."""

from typing import Any

from cdcat._bank.bank import ItemBank
from cdcat._bank.profiles import Hierarchy
from cdcat._design.design import Design
from cdcat._design.nonparametric import StrictThreshold
from cdcat._engine.prepared import prepare
from cdcat.nonparametric._banks import flat_bank
from cdcat.nonparametric._classify import classify


def nps(
    q: Any,
    max_items: int = 20,
    gate: str = "and",
    threshold: float | None = None,
    *,
    hierarchy: Hierarchy | None = None,
) -> tuple[ItemBank, Design]:
    """Return a test that needs only a Q-matrix (Chang, Chiu and Tsai, 2019).

    Parameters
    ----------
    q
        A path, frame or array of items by attributes. Other columns become `bank.metadata`.
    max_items
        The longest test.
    gate
        "and" if an item needs all of its attributes, "or" if any one will do.
    threshold
        Stop, once past the start, when every attribute is more certain than this.
    hierarchy
        (before, after) pairs of attributes.

    Returns
    -------
    bank, design
        For `simulate`, `replay`, `Session` and `Store`. The bank is `flat_bank(q, gate)`.

    Examples
    --------
    >>> bank, design = nps([[1, 0], [0, 1], [1, 1]] * 5, max_items=10, threshold=0.8)
    """
    design = _design("nps", max_items, threshold)
    bank = flat_bank(q, gate, hierarchy=hierarchy)
    if design.stop is not None:
        design = design.replace(min_items=min(len(bank.attributes) + 1, design.max_items))
    prepare(bank, design)  # refuses a design that does not fit the bank
    return bank, design


def gnps(
    pilot: Any,
    q: Any,
    max_items: int = 20,
    threshold: float | None = None,
    *,
    gate: str = "and",
    hierarchy: Hierarchy | None = None,
) -> tuple[ItemBank, Design]:
    """Return a test on the ideal answers that GNPC finds in a pilot (Chiu and Chang, 2021).

    Parameters
    ----------
    pilot, q, gate, hierarchy
        As `classify` takes them.
    max_items
        The longest test.
    threshold
        Stop when every attribute is more certain than this.

    Returns
    -------
    bank, design
        For `simulate`, `replay`, `Session` and `Store`.

    Examples
    --------
    >>> bank, design = gnps([[1, 0, 0], [1, 1, 1]], [[1, 0], [0, 1], [1, 1]], max_items=2)
    """
    design = _design("gnps", max_items, threshold).replace(estimator="nearest")
    bank = classify(pilot, q, "gnpc", gate, hierarchy=hierarchy).bank
    prepare(bank, design)
    return bank, design


def _design(index: str, max_items: int, threshold: float | None) -> Design:
    stop = None if threshold is None else StrictThreshold(threshold)
    return Design(index=index, max_items=max_items, stop=stop)
