"""Check a design against its bank, and turn it into numbers for the kernels."""

import math
from typing import Any

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._bank.groups import item_groups
from cdcat._design.design import Design
from cdcat._design.naming import is_compiled
from cdcat._ext.common import FROM_ESTIMATE, IndexCode, Ints, Pick, Rule, StopCode
from cdcat._util.options import some
from cdcat.errors import DesignError
from cdcat.exposure import SympsonHetter


def prepare_rule(bank: ItemBank, design: Design) -> Rule:
    if design.max_items > (size := len(bank.in_service())):
        kind = "items" if size == len(bank) else "items that are not retired"
        raise DesignError(f"max_items is {design.max_items}, but the bank has {size} {kind}")
    listed = design.start if isinstance(design.start, tuple) else ()
    start_items = np.array([bank.position(item, DesignError) for item in listed], dtype=np.int64)
    start_items = start_items[~bank.retired[start_items]]
    start_groups = _start_groups(bank, design)
    method = design.parts.exposure
    rule = Rule(
        min_items=max(design.min_items, len(start_items), len(start_groups)),
        max_items=design.max_items,
        start_items=start_items,
        start_groups=start_groups,
        random_start=design.start == "random"
        or bool(design.start is None and method and method.random_start),
        retired=bank.retired,
        cap=design.max_exposure or 0.0,
        **_options_of_parts(bank, design),
    )
    _check_exposure_limits(bank, rule)
    return rule


def with_lottery_cap(rule: Rule, design: Design) -> Rule:
    """Close items at Sympson-Hetter's rate as at a cap. Unlike a cap, it need not be safe."""
    if isinstance(design.exposure, SympsonHetter):
        return rule._replace(cap=min(rule.cap or 1, design.exposure.rate))
    return rule


def _options_of_parts(bank: ItemBank, design: Design) -> dict[str, Any]:
    """Return what the parts tell the kernels. Those without a compiled path are CUSTOM."""
    options: dict[str, Any] = {
        "pick": Pick.BEST if design.exposure is None else Pick.CUSTOM,
        "stop": StopCode.FIXED if design.stop is None else StopCode.CUSTOM,
    }
    for part in design.parts:
        if part is not None and is_compiled(part):
            options |= part.kernel_options(bank)
    if options.get("index_code") in FROM_ESTIMATE and "estimator" not in options:
        options["index_code"] = IndexCode.CUSTOM  # Python must supply the estimates
    return options


def _start_groups(bank: ItemBank, design: Design) -> Ints:
    if design.start != "one-per-attribute":
        return np.zeros(0, dtype=np.int64)
    if design.max_items < len(bank.attributes):
        raise DesignError(
            f"start='one-per-attribute' takes {len(bank.attributes)} items, more than max_items"
        )
    alone = (bank.q == 1) & ((bank.layout.n_required == 1) & ~bank.retired)[:, None]
    lacking = [
        name for name, items in zip(bank.attributes, alone.T, strict=True) if not items.any()
    ]
    if lacking:
        raise DesignError(f"start='one-per-attribute', but no item needs only {some(lacking)}")
    return item_groups(bank).group_of[alone.argmax(axis=0)]


def _check_exposure_limits(bank: ItemBank, rule: Rule) -> None:
    """Refuse a cap, rate or goal that even perfectly even use of the bank would exceed."""
    n_fixed, size = len(rule.start_items), len(bank.in_service())
    pool_sizes = np.bincount(item_groups(bank).group_of, ~bank.retired)[rule.start_groups]
    # A cap must hold even if every test runs to its end; the soft goals need only be possible.
    usual_length = rule.max_items if rule.stop == StopCode.FIXED else rule.min_items

    def lowest_rate(length: int) -> float:
        return max([(length - n_fixed) / max(size - n_fixed, 1), *(1 / pool_sizes)])

    # Listed start items weigh less in a longer test, so the shortest need not overlap least.
    lengths = np.arange(usual_length, rule.max_items + 1)
    overlaps = (n_fixed + (lengths - n_fixed) ** 2 / max(size - n_fixed, 1)) / lengths
    for option, wanted, length, lowest in (
        ("max_exposure", rule.cap, rule.max_items, lowest_rate(rule.max_items)),
        ("rate", rule.accept_rate, usual_length, lowest_rate(usual_length)),
        ("overlap", rule.goal, lengths[overlaps.argmin()], overlaps.min()),
    ):
        if 0 < wanted < lowest * (1 - 1e-12):
            rounded_up = math.ceil(lowest * 1e6 - 1e-6) / 1e6
            start = " and this start rule" if n_fixed or len(pool_sizes) else ""
            raise DesignError(
                f"{option}={wanted:g} cannot be met: with tests of {length} items, a bank of "
                f"{size}{start}, the lowest possible is {rounded_up:g}"
            )
