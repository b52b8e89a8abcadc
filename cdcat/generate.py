"""Random banks, examinees and answers: the designs of both papers, and your own."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.answers import Item, require_few_chances
from cdcat._bank.bank import MAX_ANSWER_CELLS, ItemBank, bank_of, require_bank
from cdcat._bank.codes import labelled_table
from cdcat._bank.groups import kernel_items
from cdcat._bank.layout import Layout
from cdcat._bank.models import MODELS, Floats, by_size, level_offsets, model_name, spanning_levels
from cdcat._bank.profiles import MAX_ATTRIBUTES, Hierarchy, examinee_masks, to_masks, to_matrix
from cdcat._bank.random_items import MOST_ANSWERS, random_options, random_steps
from cdcat._bank.steps import joined_steps, step_layout
from cdcat._engine.seeds import ProfileSampler, checked_seed, examinee_keys
from cdcat._ext.common import draw_answers
from cdcat._util.labelled import aligned, as_numbers, indexed
from cdcat._util.options import one_of, real_number, shown, whole_number
from cdcat.errors import BankError, DataError, LimitError

if TYPE_CHECKING:
    import pandas as pd

MAX_ITEMS = 10**6
ROUNDING = 1e-12
SEVERAL_MODELS = ("sequential", "mcdina")
USUAL_ANSWERS = 4

# The ranges of the lowest and the highest chance of success (Kaplan et al., 2015, Table 2).
QUALITIES = {
    "HD-LV": ((0.05, 0.15), (0.85, 0.95)),
    "HD-HV": ((0.00, 0.20), (0.80, 1.00)),
    "LD-LV": ((0.15, 0.25), (0.75, 0.85)),
    "LD-HV": ((0.10, 0.30), (0.70, 0.90)),
}

ModelMix = str | Sequence[str] | Mapping[str, float]
Quality = str | Sequence[Sequence[float]]


def random_bank(
    n_items: int = 300,
    n_attributes: int = 5,
    model: ModelMix = "dina",
    quality: Quality = ((0.05, 0.25), (0.75, 0.95)),
    max_required: int = 3,
    density: float | None = None,
    hierarchy: Hierarchy | None = None,
    seed: int | None = None,
    *,
    n_answers: int = USUAL_ANSWERS,
    step_model: ModelMix = "dina",
) -> ItemBank:
    """Return a bank of random items.

    model: a name, a list of names to mix evenly, or a mapping from name to share. Beside the
        binary models, "sequential" gives partial-credit items, and "mcdina" multiple-choice items.
    quality: a name in `QUALITIES`, or the ranges of the lowest and the highest chance of success.
        They apply to each step of a partial-credit item, and to the key of a multiple-choice item.
    max_required: items need 1 to this many attributes, equally often. The first items need one
        attribute each, so that the bank separates all profiles.
    density: instead, each item needs each attribute with this chance, and at least one.
    n_answers: how many scores, counting 0, or how many options those two kinds of item have,
        from 2 to 26.
    step_model: the binary models of the steps.
    """
    rng = _generator(seed, "bank")
    n_items, n_attributes = _checked_shape(n_items, n_attributes)
    if density is None:
        most = min(whole_number(max_required, "max_required"), n_attributes)
        ranks = rng.random((n_items, n_attributes)).argsort(axis=1)
        q = ranks < rng.integers(1, most + 1, size=(n_items, 1))
        q[:n_attributes] = np.eye(n_attributes, dtype=bool)[:n_items]
    else:
        q = _bernoulli_q(rng, n_items, n_attributes, real_number(density, "density", 0.001, 1))
    return _bank(rng, Layout(q, hierarchy=hierarchy), model, quality, n_answers, step_model)


def kaplan_bank(
    model: ModelMix = "dina",
    quality: Quality = "HD-LV",
    n_attributes: int = 5,
    items_per_q: int = 40,
    seed: int | None = None,
) -> ItemBank:
    """Return a bank of Kaplan et al. (2015): `items_per_q` items for every q-vector."""
    n_vectors = 2 ** whole_number(n_attributes, "n_attributes", 1, 20) - 1
    _checked_shape(n_vectors * whole_number(items_per_q, "items_per_q"), n_attributes)
    q = to_matrix(np.arange(1, n_vectors + 1).repeat(items_per_q), n_attributes)
    return _bank(_generator(seed, "bank"), Layout(q), model, quality)


def sun_bank(
    model: ModelMix = "dina", n_attributes: int = 4, n_items: int = 480, seed: int | None = None
) -> ItemBank:
    """Return a DINA or RRUM bank of Sun et al. (2021). Other models get DINA's ranges."""
    names, shares = _model_shares(model)
    if set(names[shares > 0]) != {"rrum"}:
        return random_bank(n_items, n_attributes, model, density=0.2, seed=seed)
    rng = _generator(seed, "bank")
    q = _bernoulli_q(rng, *_checked_shape(n_items, n_attributes), density=0.2)
    return ItemBank.rrum(q, rng.uniform(0.75, 0.95, len(q)), rng.uniform(0.2, 0.95, q.shape))


def kaplan_examinees(
    n_per_profile: int = 1000, n_attributes: int = 5
) -> tuple[NDArray[np.int8], Floats]:
    """Return the profiles and weights of Kaplan et al. (2015), for `simulate`.

    One profile stands for all that master as many attributes, so the weights make them uniform.
    """
    _checked_size(n_per_profile, (whole_number(n_attributes, "n_attributes", 1, 20) + 1) ** 2)
    profiles = np.tri(n_attributes + 1, n_attributes, -1, dtype=np.int8)
    weights = np.array([math.comb(n_attributes, mastered) for mastered in range(n_attributes + 1)])
    return profiles.repeat(n_per_profile, axis=0), (weights / 2**n_attributes).repeat(n_per_profile)


def random_examinees(
    bank: ItemBank,
    n_examinees: int,
    correlation: Any = None,
    mastery: Any = None,
    distribution: Any = None,
    seed: int | None = None,
) -> NDArray[np.int8]:
    """Return profiles as rows of 0 and 1.

    They follow the bank's prior, or `distribution` (profile string -> probability). Given
    `correlation` (one number, or a matrix of attributes by attributes) or `mastery` (one rate, or
    one per attribute; default 0.5), attributes are instead normal traits with that correlation, cut
    at those rates. Under a hierarchy an attribute then counts only if its prerequisites are
    mastered too.
    """
    space, width = require_bank(bank).layout.space, len(bank.attributes)
    size = _checked_size(n_examinees, width)
    if correlation is None and mastery is None:
        shares = bank.prior
        if distribution is not None:
            shares = space.distribution(distribution, "distribution", False, DataError)
        keys = examinee_keys(checked_seed(seed), 0, size)
        return to_matrix(ProfileSampler(space.masks, shares)(keys), width)
    if distribution is not None:
        raise DataError("give a distribution, or correlation and mastery, but not both")
    from statistics import NormalDist

    root = _correlation_root(0 if correlation is None else correlation, bank.attributes)
    rates = aligned(
        0.5 if mastery is None else mastery, "mastery", bank.attributes, error=DataError
    )
    cuts = [
        NormalDist().inv_cdf(real_number(rate, "mastery", 0, 1, "()")) for rate in rates.tolist()
    ]
    traits = _generator(seed, "examinees").standard_normal((size, width)) @ root
    profiles = (traits < cuts).astype(np.int8)
    place = bank.attributes.index
    while (space.positions(to_masks(profiles)) < 0).any():
        for before, after in bank.hierarchy:
            profiles[:, place(after)] &= profiles[:, place(before)]
    return profiles


def random_responses(bank: ItemBank, examinees: Any, seed: int | None = None) -> pd.DataFrame:
    """Return every examinee's answer to every item: those that `simulate` draws with this seed.

    `examinees` is a number to draw from the prior, or their profiles. An answer is a score, or the
    label of an option.
    """
    import pandas as pd

    seed = checked_seed(seed)
    if np.isscalar(examinees):
        _checked_size(examinees, len(require_bank(bank)))
        examinees = random_examinees(bank, examinees, seed=seed)  # type: ignore[arg-type]
    truth = examinee_masks(examinees, require_bank(bank).layout.space, "examinees")
    keys = examinee_keys(seed, 0, _checked_size(len(truth), len(bank)))
    answers = np.empty((len(truth), len(bank)), dtype=np.int8)
    size = max(1, 2**16 // len(bank))
    for rows in (slice(start, start + size) for start in range(0, len(truth), size)):
        answers[rows] = draw_answers(
            kernel_items(bank), keys[rows, None], truth[rows, None], np.arange(len(bank))
        )
    table = pd.DataFrame(answers, columns=list(bank.items)).rename_axis("examinee")
    chosen = [position for position, item in bank.several.items() if item.scale.has_options]
    if not chosen:
        return table
    items, scales = [bank.items[at] for at in chosen], [bank.scale_at(at) for at in chosen]
    options = labelled_table(answers[:, chosen], scales, table.index, items)
    return pd.concat([table.drop(columns=items), options], axis=1)[list(bank.items)]


def _correlation_root(correlation: Any, attributes: Sequence[str]) -> Floats:
    """Return the symmetric square root of the attributes' correlation matrix."""
    correlation, width = indexed(correlation, "correlation", DataError), len(attributes)
    if np.iterable(correlation) and not isinstance(correlation, str):
        matrix = aligned(correlation, "correlation", attributes, attributes, error=DataError)
    else:
        shared = real_number(correlation, "correlation", -1 / max(width - 1, 1), 1)
        matrix = np.where(np.eye(width), 1, shared)
    is_bounded = (abs(matrix) <= 1 + ROUNDING).all()
    if not (is_bounded and np.allclose(matrix, matrix.T) and np.allclose(matrix.diagonal(), 1)):
        raise DataError("correlation must be symmetric, within [-1, 1], with 1 on its diagonal")
    variances, directions = np.linalg.eigh(matrix)
    if variances[0] < -ROUNDING:
        raise DataError("no traits have these correlations: the matrix has a negative eigenvalue")
    return (directions * np.sqrt(np.where(variances < ROUNDING, 0, variances))) @ directions.T


def _generator(seed: int | None, purpose: str) -> np.random.Generator:
    """Return a stream of its own for each purpose, so that one seed can serve them all."""
    return np.random.default_rng([checked_seed(seed), *purpose.encode()])


def _checked_shape(n_items: object, n_attributes: object) -> tuple[int, int]:
    return (
        whole_number(n_items, "n_items", 1, MAX_ITEMS),
        whole_number(n_attributes, "n_attributes", 1, MAX_ATTRIBUTES),
    )


def _checked_size(n_examinees: object, width: int) -> int:
    size = whole_number(n_examinees, "the number of examinees", error=DataError)
    if size * width > MAX_ANSWER_CELLS:
        raise LimitError(f"{size:,} examinees are past the limit of {MAX_ANSWER_CELLS:,} cells")
    return size


def _bernoulli_q(
    rng: np.random.Generator, n_items: int, n_attributes: int, density: float
) -> NDArray[np.bool_]:
    q = np.zeros((n_items, n_attributes), dtype=bool)
    empty = np.arange(n_items)
    while len(empty):
        q[empty] = rng.random((len(empty), n_attributes)) < density
        empty = empty[~q[empty].any(axis=1)]
    return q


def _bank(
    rng: np.random.Generator,
    layout: Layout,
    mix: ModelMix,
    quality: Quality,
    n_answers: int = USUAL_ANSWERS,
    step_model: ModelMix = "dina",
) -> ItemBank:
    n_answers = whole_number(n_answers, "n_answers", 2, MOST_ANSWERS)
    step_shares = _model_shares(step_model, "step_model", MODELS)
    low, high = _extremes(rng, quality, len(layout.items))
    models = _mixed_models(rng, *_model_shares(mix), len(layout.items))
    stepped, chosen = (np.flatnonzero(np.array(models) == name) for name in SEVERAL_MODELS)
    stand_ins = tuple("dina" if model in SEVERAL_MODELS else model for model in models)
    binary = _binary_bank(rng, layout, stand_ins, low, high)
    if stand_ins == models:
        return binary

    require_few_chances(n_answers, level_offsets(layout, models)[-1])
    options = random_options(rng, layout, chosen, n_answers, low, high)
    several: dict[int, Item] = dict(zip(chosen.tolist(), options, strict=True))
    if rows := random_steps(rng, layout, stepped, n_answers - 1):
        own = Layout(layout.q[stepped], None, layout.attributes, layout.space.hierarchy)
        n_steps = len(rows) * (n_answers - 1)
        step_models = _mixed_models(rng, *step_shares, n_steps)
        extremes = _extremes(rng, quality, n_steps)
        steps = _binary_bank(rng, step_layout(own, rows), step_models, *extremes)
        joined = joined_steps(rows, map(steps.item_at, range(n_steps)))  # type: ignore[arg-type]
        several |= zip(stepped.tolist(), joined, strict=True)
    return bank_of(layout, [several.get(at) or binary.item_at(at) for at in range(len(binary))], {})


def _extremes(rng: np.random.Generator, quality: Quality, size: int) -> tuple[Floats, Floats]:
    """Draw the lowest and the highest chance of success of so many items."""
    if isinstance(quality, str):
        quality = QUALITIES[one_of(quality, "quality", QUALITIES, BankError)]
    ranges = as_numbers(quality, "quality")
    if (
        ranges.shape != (2, 2)
        or not (np.diff(np.r_[0, ranges.ravel(), 1]) >= 0)[[0, 1, 3, 4]].all()
    ):
        raise BankError(
            "quality must be two ranges of probabilities, as ((0.05, 0.25), (0.75, 0.95))"
        )
    low, high = (rng.uniform(start, end, size) for start, end in ranges)
    return low, high


def _binary_bank(
    rng: np.random.Generator, layout: Layout, models: tuple[str, ...], low: Floats, high: Floats
) -> ItemBank:
    additive = [model.replace("gdina", "acdm") for model in models]
    levels, offsets = spanning_levels(layout, additive, low, high), level_offsets(layout, models)
    for n_required, items in by_size(layout, np.array(models) == "gdina"):
        # Uniform draws, sorted so that mastering more attributes never lowers the chance.
        inner = np.arange(1, 2**n_required - 1)
        order = (np.bitwise_count(inner) + rng.random((len(items), len(inner)))).argsort(axis=1)
        shares = np.sort(rng.random(order.shape), axis=1)
        levels[offsets[items, None] + inner[order]] = (
            low[items, None] + (high - low)[items, None] * shares
        )
    return ItemBank(layout, models, levels, {})


def _mixed_models(
    rng: np.random.Generator, names: NDArray[np.object_], shares: Floats, n_items: int
) -> tuple[str, ...]:
    counts = np.diff(np.r_[0, (shares.cumsum() / shares.sum() * n_items).round()]).astype(int)
    return tuple(rng.permutation(names.repeat(counts)).tolist())


def _model_shares(
    mix: ModelMix, what: str = "model", known: Sequence[str] = (*MODELS, *SEVERAL_MODELS)
) -> tuple[NDArray[np.object_], Floats]:
    listed = (
        list(mix) if isinstance(mix, Sequence | Mapping) and not isinstance(mix, str) else [mix]
    )
    names = [model_name(name, what, known) for name in listed]
    shares = as_numbers(mix, what) if isinstance(mix, Mapping) else np.ones(len(names))
    if shares.ndim != 1 or not (np.isfinite(shares) & (shares >= 0)).all() or not shares.any():
        raise BankError(f"{what} must name models, with positive shares if any, not {shown(mix)}")
    return np.array(names, dtype=object), shares
