"""Run a design on simulated examinees or on recorded answers."""

import warnings
from collections.abc import Mapping
from numbers import Number
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np

from cdcat._bank.bank import ItemBank, require_bank
from cdcat._bank.codes import NO_ANSWER
from cdcat._bank.groups import kernel_items, warn_if_undiagnosable
from cdcat._bank.profiles import examinee_masks
from cdcat._design.design import Design, require_design
from cdcat._design.naming import IndexLike
from cdcat._engine.batch import Progress, Run, refuse_oversized
from cdcat._engine.drivers import Answers, Simulated
from cdcat._engine.running import Running
from cdcat._engine.seeds import ProfileSampler, checked_seed
from cdcat._engine.step import first_scores
from cdcat._ext.common import Floats, Ints, Items
from cdcat._run.counts import ExposureCounts
from cdcat._run.results import Result
from cdcat._util.labelled import (
    as_numbers,
    as_series,
    axis_labels,
    indexed,
    is_pandas,
    match_labels,
)
from cdcat._util.options import thread_count, whole_number
from cdcat.errors import CdcatWarning, DataError, DesignError
from cdcat.exposure import Priced, SympsonHetter


class _Options(NamedTuple):
    seed: int | None
    threads: int | None
    progress: Progress
    at_once: int


def simulate(
    bank: ItemBank,
    design: Design,
    examinees: Any = 1000,
    seed: int | None = None,
    threads: int | None = None,
    *,
    true_bank: ItemBank | None = None,
    weights: Any = None,
    at_once: int = 1,
    progress: Progress = False,
) -> Result:
    """Give adaptive tests to simulated examinees.

    examinees: how many to draw from the prior, or their profiles as rows of 0 and 1 or as strings.
    seed: fixes the profiles, the answers and every draw; None takes a fresh one, `result.seed`.
        Designs run with one seed meet the same examinees, who give the same answers.
    threads: None uses every core. It never changes the result.
    true_bank: the items as they really behave, if `bank` only estimates them. The answers and the
        drawn profiles come from it.
    weights: one positive weight per examinee, for accuracy and length.
    at_once: how many examinees sit together, take each step in turn and share the exposure counts.
    progress: show a progress bar on long runs. A function is instead called with the number of
        tests in each chunk that ends, and may raise to stop the run.
    """
    require_bank(bank), require_design(design)
    source = bank if true_bank is None else require_bank(true_bank, "true_bank")
    items = _items_in_order(source, bank)
    examinees = indexed(examinees, "examinees", DataError)
    weights = as_series(weights, "weights", DataError)
    if isinstance(examinees, Number):
        size = whole_number(examinees, "examinees", error=DataError)
        refuse_oversized(size, bank, design)
        sampler = ProfileSampler(source.layout.space.masks, source.prior)
        answers = Simulated(items, np.empty(size, dtype=np.int64), sampler)
    else:
        refuse_oversized(length_hint(examinees), bank, design)
        answers = Simulated(items, examinee_masks(examinees, source.layout.space, "examinees"))
    checked = None
    if weights is not None:
        checked = _checked_weights(weights, len(answers.truth))
        checked = _by_examinee(checked, weights, examinees, "weights")
    warn_if_undiagnosable(bank)
    labels = examinees.index if is_pandas(examinees) else None
    options = _Options(seed, threads, progress, at_once)
    return _run(bank, design, answers, answers.truth, options, labels, checked)


def replay(
    bank: ItemBank,
    design: Design,
    responses: Any,
    seed: int | None = None,
    threads: int | None = None,
    *,
    truth: Any = None,
    at_once: int = 1,
    progress: bool = False,
) -> Result:
    """Give adaptive tests that take their answers from a record, as a DataFrame or a file.

    Columns are matched to the bank by item ID, and only answered items are eligible. An item with
    steps takes a score, and one with options takes those. `truth`, the examinees' profiles in the
    same order, adds accuracy to the result. The other options are those of `simulate`.
    """
    from cdcat.files._responses import given_record  # `simulate` does without the readers

    require_bank(bank), require_design(design)
    record = given_record(responses, q=bank)
    recorded = np.ascontiguousarray(record.answers.dense(np.int8, NO_ANSWER))
    examinees = record.examinees
    masks = None
    if truth is not None:
        truth = indexed(truth, "truth", DataError)
        masks = examinee_masks(truth, bank.layout.space, "truth", permitted_only=False)
        if len(masks) != len(examinees):
            raise DataError(f"truth has {len(masks)} profiles for {len(examinees)} examinees")
        masks = _by_examinee(masks, truth, examinees.to_frame(), "truth")
    warn_if_undiagnosable(bank)
    options = _Options(seed, threads, progress, at_once)
    return _run(bank, design, recorded, masks, options, examinees)


def item_scores(bank: ItemBank, posterior: Any, index: IndexLike = "auto", seed: int = 0) -> Floats:
    """Return every item's index for a posterior, given in the order of `bank.profiles` or labelled.

    The KL indices take the likeliest profile as the estimate; `seed` breaks a tie for it.
    """
    design = Design(index=index, max_items=1)
    space = require_bank(bank).layout.space
    masses = space.distribution(posterior, "posterior", complete=False, error=DataError)
    if design.index == "random":
        raise DesignError("the index 'random' has no scores: every item is equally likely")
    keys = np.array([checked_seed(seed) + 1], dtype=np.uint64)
    return first_scores(Running(bank, design, keys, prior=masses))


def _run(
    bank: ItemBank,
    design: Design,
    answers: Answers,
    truth: Ints | None,
    options: _Options,
    labels: Any,
    weights: Floats | None = None,
) -> Result:
    seed = checked_seed(options.seed)
    at_once = whole_number(options.at_once, "at_once")
    counts = ExposureCounts(bank) if design.needs_counts else None
    run = Run(bank, design, answers, seed, counts.tally if counts else None, at_once)
    records = run.execute(thread_count(options.threads), options.progress)
    if counts and isinstance(design.exposure, Priced | SympsonHetter):
        _warn_if_goal_missed(design.exposure, counts)
    dead_ends = counts.dead_ends if counts else 0
    return Result(bank, design, seed, records, truth, dead_ends, weights, labels)


def _warn_if_goal_missed(method: Priced | SympsonHetter, counts: ExposureCounts) -> None:
    """Variable length, constraints or missing answers can put a goal out of reach unforeseeably."""
    reached = counts.summary()["overlap"]
    if method.overlap and counts.n_examinees >= 200 and reached > 1.05 * method.overlap:
        message = f"overlap={method.overlap:g} was out of reach; the tests overlap by {reached:.3g}"
        warnings.warn(message, CdcatWarning, stacklevel=4)


def _items_in_order(source: ItemBank, bank: ItemBank) -> Items:
    if source.attributes != bank.attributes:
        raise DataError("true_bank must have the bank's attributes, in the same order")
    if source is not bank and source.items != bank.items:
        if missing := set(bank.items) - set(source.items):
            raise DataError(f"true_bank has no item {min(missing)!r}")
        source = source.subset(bank.items)
    items = kernel_items(source)
    if source is bank or not (source.several or bank.several):
        return items
    chances = items.chances.copy()
    for position in source.several.keys() | bank.several.keys():
        scale, true_scale = bank.scale_at(position), source.scale_at(position)
        if (set(scale.listed), scale.key) != (set(true_scale.listed), true_scale.key):
            raise DataError(
                f"item {bank.items[position]!r} takes {scale} with the key {scale.key!r} in the "
                f"bank, but {true_scale} with {true_scale.key!r} in true_bank; both need the same "
                "answers and key"
            )
        levels = slice(*items.offsets[position : position + 2])
        order = [true_scale.labels.index(label) for label in scale.labels]
        chances[: len(scale), levels] = items.chances[order, levels]
    return items._replace(chances=chances)


def _by_examinee(values: Any, given: Any, examinees: Any, name: str) -> Any:
    """Put values in the examinees' order, if what was given and the examinees share labels."""
    if isinstance(given, Mapping) and is_pandas(examinees):
        import pandas as pd

        given = pd.Series(given)
    if not (is_pandas(given) and is_pandas(examinees)) or given.index.equals(examinees.index):
        return values
    own, wanted = (list(map(str, table.index)) for table in (given, examinees))
    if axis_labels(given, 0, wanted) and axis_labels(examinees, 0, own):
        return values[match_labels(own, wanted, name, DataError)]
    return values


def _checked_weights(weights: Any, n_examinees: int) -> Floats:
    values = as_numbers(weights, "weights", DataError)
    if values.shape != (n_examinees,) or not (np.isfinite(values) & (values > 0)).all():
        raise DataError(f"weights must be {n_examinees:,} positive numbers, one per examinee")
    return values
