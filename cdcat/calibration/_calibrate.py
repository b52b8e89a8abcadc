"""Validate the inputs of a calibration, run it, and build the bank."""

import warnings
from typing import Any

import numpy as np

from cdcat._bank.bank import ItemBank, require_bank
from cdcat._bank.layout import Layout
from cdcat._bank.metadata import Value
from cdcat._bank.models import level_offsets, model_names
from cdcat._bank.profiles import Hierarchy
from cdcat._util.options import one_of, real_number, some, thread_count, true_or_false, whole_number
from cdcat.calibration._em import Settings, Solution, climb
from cdcat.calibration._fit import Calibration
from cdcat.calibration._items import ItemModels
from cdcat.calibration._likelihood import Answers
from cdcat.calibration._pilot import item_names, read_answers
from cdcat.calibration._search import solve
from cdcat.calibration._shrinkage import SHRINKAGE
from cdcat.calibration._unasked import require_measured, with_unasked_attributes
from cdcat.errors import BankError, CdcatWarning, DataError, LimitError
from cdcat.files._q import given_q, metadata_of

MAX_PROFILES = 2**15
MAX_CELLS = 2**24  # items times profiles
MAX_SEED = 2**128 - 1  # as much entropy as NumPy's generator keeps


def calibrate(
    responses: Any,
    q: Any,
    model: Any = "gdina",
    monotone: bool = True,
    method: str = "map",
    hierarchy: Hierarchy | None = None,
    *,
    fixed: ItemBank | None = None,
    starts: int = 20,
    seed: int = 0,
    tolerance: float = 1e-5,
    max_iterations: int = 5000,
    threads: int | None = None,
) -> Calibration:
    """Estimate items and the proportions of the profiles from responses, by marginal EM.

    responses: a path, DataFrame or array of examinees by items; NaN means not given.
    q: a path, DataFrame or array of items by attributes. Other columns become bank.metadata.
    model: one name, one per item, or "auto" for the simplest that a Wald test does not reject.
    monotone: mastering a further attribute never lowers the chance of success.
    method: "map" shrinks the estimates mildly away from 0 and 1; "ml" does not.
    hierarchy: (before, after) pairs of attributes.
    fixed: a bank whose items stay as they are. The items of `q` that it lacks join it.
    starts, seed: the most random starts to try besides the planned ones, and their seed.
    tolerance, max_iterations: EM ends when it gains less log-likelihood than `tolerance`, or
        with a warning after `max_iterations`.
    """
    monotone = true_or_false(monotone, "monotone")
    settings = Settings(
        shrinkage=SHRINKAGE[one_of(method, "method", SHRINKAGE)],
        tolerance=real_number(tolerance, "tolerance", 0, 1, "(]"),
        max_iterations=whole_number(max_iterations, "max_iterations", 2),
        starts=whole_number(starts, "starts", 0),
        seed=whole_number(seed, "seed", 0, MAX_SEED),
        threads=thread_count(threads),
    )
    q = given_q(q)
    responses, names = item_names(responses, q, hierarchy, fixed)
    automatic = isinstance(model, str) and model.lower() == "auto"
    items = _item_models(q, names, "gdina" if automatic else model, monotone, hierarchy, fixed)

    answers, examinees = read_answers(responses, items.layout)
    _require_answers(answers, items)
    metadata = _metadata(q, fixed, items.layout)

    solution, saturated = solve(answers, items, settings), None
    if automatic:
        saturated = Calibration(_bank(solution, metadata), solution, answers, examinees, settings)
        tests = saturated.model_tests()
        choices = {saturated.bank.position(item): name for item, name in tests.index[tests.chosen]}
        simpler = items.with_models(choices, monotone)
        converged = solution.converged
        solution = climb(answers, simpler, solution.as_start(simpler), settings)
        solution = solution._replace(converged=converged and solution.converged)
    if fixed is not None:
        solution = with_unasked_attributes(solution, answers, fixed)
    if not solution.converged:
        warnings.warn(
            f"the calibration did not converge in {max_iterations:,} iterations, so its estimates "
            "may be off; raise max_iterations",
            CdcatWarning,
            stacklevel=2,
        )
    return Calibration(_bank(solution, metadata), solution, answers, examinees, settings, saturated)


def _item_models(
    q: Any,
    names: list[str] | None,
    model: Any,
    monotone: bool,
    hierarchy: Hierarchy | None,
    fixed: ItemBank | None,
) -> ItemModels:
    if fixed is None:
        layout = listed = Layout(q, names, hierarchy=hierarchy)
    else:
        require_bank(fixed, "fixed")
        hierarchy = fixed.hierarchy if hierarchy is None else hierarchy
        listed = Layout(q, names, fixed.attributes, hierarchy)
        layout = _joined(fixed, listed)
    _require_within_limits(layout)
    require_measured(layout)
    models = dict(zip(listed.items, model_names(model, listed.items), strict=True))
    held = {}
    if fixed is not None:
        models.update(zip(fixed.items, fixed.models, strict=True))
        levels = dict(zip(fixed.items, fixed.levels, strict=True))
        held = {place: levels[item] for place, item in enumerate(layout.items) if item in levels}
    in_order = [models[item] for item in layout.items]
    level_offsets(layout, in_order)  # refuse now what the bank would refuse after the fit
    return ItemModels(layout, in_order, monotone, held)


def _joined(fixed: ItemBank, listed: Layout) -> Layout:
    """Return the fixed items that `q` does not list, followed by all that it does."""
    rows = dict(zip(fixed.items, fixed.q, strict=True))
    for item, row in zip(listed.items, listed.q, strict=True):
        if not np.array_equal(rows.pop(item, row), row):
            raise BankError(f"item {item!r} needs other attributes in q than in the fixed bank")
        rows[item] = row
    return Layout(list(rows.values()), rows, listed.attributes, listed.space.hierarchy)


def _require_within_limits(layout: Layout) -> None:
    n_items, n_profiles = len(layout.items), len(layout.space)
    if n_profiles > MAX_PROFILES:
        raise LimitError(
            f"calibration cannot estimate the proportions of {n_profiles:,} profiles: its limit is "
            f"{MAX_PROFILES:,}, which is 15 attributes, or more under a hierarchy"
        )
    if n_items * n_profiles > MAX_CELLS:
        raise LimitError(
            f"{n_items:,} items by {n_profiles:,} profiles are past calibration's limit of "
            f"{MAX_CELLS:,} cells; calibrate the items in parts, with fixed= to link them"
        )


def _require_answers(answers: Answers, items: ItemModels) -> None:
    layout, counts = items.layout, answers.per_item()
    unanswered = [layout.items[item] for item in sorted(items.shapes) if not counts[item]]
    if unanswered:
        raise DataError(
            f"nobody answered item {some(unanswered)}; "
            "leave such items out of q, or hold them fixed"
        )


def _metadata(q: Any, fixed: ItemBank | None, layout: Layout) -> dict[str, list[Value]]:
    """Return the further columns of the fixed bank, with the filled cells of those of `q`."""
    sources: list[tuple[Any, Any]] = [] if fixed is None else [(fixed.items, fixed.metadata)]
    if described := metadata_of(q):
        sources.append((layout.items[-len(q) :], described))  # the items of q come last
    cells: dict[str, dict[str, Value]] = {}
    for items, columns in sources:
        for column, values in columns.items():
            pairs = zip(items, values, strict=True)
            cells.setdefault(column, {}).update(pair for pair in pairs if pair[1] is not None)
    return {column: list(map(own.get, layout.items)) for column, own in cells.items()}


def _bank(solution: Solution, metadata: dict[str, list[Value]]) -> ItemBank:
    items, (success, proportions) = solution.items, solution.estimate
    layout = items.layout
    return ItemBank.from_levels(
        layout.q,
        [items.levels(item, success) for item in range(len(layout.items))],
        items.models,
        items=layout.items,
        attributes=layout.attributes,
        hierarchy=layout.space.hierarchy,
        prior=proportions,
        metadata=metadata,
    )
