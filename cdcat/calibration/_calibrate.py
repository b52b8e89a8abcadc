"""Validate the inputs of a calibration, run it, and build the bank."""

import warnings
from typing import Any

from cdcat._bank.bank import ItemBank, bank_of, require_bank
from cdcat._bank.metadata import Value
from cdcat._bank.profiles import Hierarchy
from cdcat._bank.structure import Structure, has_structure
from cdcat._util.labelled import axis_labels
from cdcat._util.options import one_of, real_number, some, thread_count, true_or_false, whole_number
from cdcat.calibration._em import Settings, Solution, climb
from cdcat.calibration._fit import Calibration
from cdcat.calibration._inference import covariances, model_tests, simplest_adequate
from cdcat.calibration._inputs import checked_max_scores, expected_scales, item_models, listed_items
from cdcat.calibration._items import ItemModels
from cdcat.calibration._likelihood import Answers, Likelihood
from cdcat.calibration._pilot import item_names, read_answers
from cdcat.calibration._search import solve
from cdcat.calibration._shrinkage import SHRINKAGE
from cdcat.calibration._unasked import with_unasked_attributes
from cdcat.errors import CdcatWarning, DataError
from cdcat.files._q import given_q, metadata_of
from cdcat.files._request import Request
from cdcat.files._responses import with_item_ids
from cdcat.files._source import Source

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
    max_scores: Any = None,
    starts: int = 20,
    seed: int = 0,
    tolerance: float = 1e-5,
    max_iterations: int = 5000,
    threads: int | None = None,
) -> Calibration:
    """Estimate items and the proportions of the profiles from responses, by marginal EM.

    responses: a path, DataFrame or array of examinees by items; NaN means not given.
    q: a path, DataFrame or array of items by attributes. With a column `step`, or `option` and
        `key`, an item has a row for each of those. Other columns become bank.metadata.
    model: a name, or "auto" for the simplest that a Wald test does not reject; or one per item,
        which may be a list by step. Multiple-choice items are "mcdina".
    monotone: mastering a further attribute never lowers the chance of success at an item or step,
        and no group chooses a multiple-choice item's key more often than the key's own group.
    method: "map" shrinks the estimates mildly away from 0 and 1; "ml" does not.
    hierarchy: (before, after) pairs of attributes.
    fixed: a bank whose items stay as they are. The items of `q` that it lacks join it.
    max_scores: the highest score of the items that have one row in `q`, which then serves all
        their steps. One number, or a mapping such as {"I1": 3}.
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
    q = with_item_ids(given_q(q), Request(Source(responses)))
    fixed = None if fixed is None else require_bank(fixed, "fixed")
    max_scores = checked_max_scores(max_scores)
    scales = None if axis_labels(q, 0) else expected_scales(q, hierarchy, fixed, max_scores)
    responses, names = item_names(responses, q, hierarchy, fixed, scales)
    listed = listed_items(q, names, hierarchy, fixed, max_scores)
    items, automatic = item_models(listed, model, monotone, fixed)

    answers, examinees = read_answers(responses, items.breakdown.layout, items.breakdown.scales)
    _require_answers(answers, items)
    metadata = _metadata(q, listed, fixed, items.breakdown.layout.items)

    solution, saturated = solve(answers, items, settings), None
    if automatic:
        bank = _bank(solution, fixed, metadata)
        saturated = Calibration(bank, solution, answers, examinees, settings)
        likelihood = Likelihood(answers, items, settings.threads)
        spread = covariances(likelihood, solution.estimate, settings.shrinkage, None)
        tests = model_tests(items, solution.estimate.success, spread)
        choices = {step: simplest_adequate(tests[step]) for step in automatic & tests.keys()}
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
    bank = _bank(solution, fixed, metadata)
    return Calibration(bank, solution, answers, examinees, settings, saturated)


def _require_answers(answers: Answers, items: ItemModels) -> None:
    breakdown, counts = items.breakdown, answers.per_item()
    names, estimated = breakdown.layout.items, items.estimated()
    if unanswered := [names[item] for item in estimated if not counts[item]]:
        raise DataError(
            f"nobody answered item {some(unanswered)}; "
            "leave such items out of q, or hold them fixed"
        )
    tries = breakdown.tries(answers.per_row())
    for item in estimated:
        own = tries[breakdown.steps_of(item)]
        if item not in items.groups and not own.all():
            highest = int(own.argmin()) - 1
            raise DataError(
                f"nobody scored more than {highest} on item {names[item]!r}, so nobody tried its "
                f"step {highest + 2}; give it fewer steps, in q or with max_scores="
            )


def _metadata(
    q: Any, listed: Structure, fixed: ItemBank | None, in_order: tuple[str, ...]
) -> dict[str, list[Value]]:
    """Return the further columns of the fixed bank, with the filled cells of those of `q`."""
    sources: list[tuple[Any, Any]] = [] if fixed is None else [(fixed.items, fixed.metadata)]
    if described := metadata_of(q):
        sources.append(
            (list(map(str, q.index)) if has_structure(q) else listed.layout.items, described)
        )
    cells: dict[str, dict[str, Value]] = {}
    for items, columns in sources:
        for column, values in columns.items():
            pairs = zip(items, values, strict=True)
            cells.setdefault(column, {}).update(pair for pair in pairs if pair[1] is not None)
    return {column: list(map(own.get, in_order)) for column, own in cells.items()}


def _bank(solution: Solution, fixed: ItemBank | None, metadata: dict[str, list[Value]]) -> ItemBank:
    items, (success, proportions) = solution.items, solution.estimate
    layout = items.breakdown.layout
    fitted = [
        fixed.item_at(fixed.positions[item])
        if fixed is not None and item in fixed.positions
        else items.item(position, success)
        for position, item in enumerate(layout.items)
    ]
    return bank_of(layout, fitted, {"prior": proportions, "metadata": metadata})
