"""Standard errors from the outer product of gradients, and Wald tests of simpler models."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag, null_space
from scipy.special import chdtrc

from cdcat._bank.models import LINKS, TWO_LEVEL_MODELS, Floats, Positions, level_of
from cdcat._bank.profiles import Masks
from cdcat._util.options import one_of
from cdcat.calibration._breakdown import log_slopes
from cdcat.calibration._items import ItemModels
from cdcat.calibration._likelihood import Estimate, Likelihood
from cdcat.calibration._mstep import additive_design, link_slope
from cdcat.calibration._search import SUBMODELS
from cdcat.calibration._shrinkage import Prior, Shrinkage
from cdcat.errors import LimitError

INFORMATION = ("complete", "items", "itemwise")
MAX_JOINT_PARAMETERS = 2000
SIGNIFICANCE = 0.05
RIDGE = 1e-6  # what the data leave open gets a huge variance, rather than a singular matrix

WaldTest = tuple[float, int, float]  # statistic, degrees of freedom, p-value


def covariances(
    likelihood: Likelihood, estimate: Estimate, shrinkage: Shrinkage, information: str | None
) -> dict[int, Floats]:
    """Return the covariance matrix of the cells of each estimated item, over all its steps.

    `information` says what is inverted together. None is the most that the limit allows.
    """
    items, (success, proportions) = likelihood.items, estimate
    sizes = {
        "complete": items.n_parameters + len(proportions),
        "items": items.n_parameters,
        "itemwise": 0,
    }
    if information is None:
        information = next(kind for kind in INFORMATION if sizes[kind] <= MAX_JOINT_PARAMETERS)
    information = one_of(information, "information", INFORMATION)
    if sizes[information] > MAX_JOINT_PARAMETERS:
        raise LimitError(
            f"information={information!r} joins {sizes[information]:,} parameters and the limit "
            f"is {MAX_JOINT_PARAMETERS:,}; use 'itemwise'"
        )

    prior, jacobians, blocks = Prior(items, shrinkage), {}, {}
    for item in items.estimated():
        span, steps = items.item_span(item), items.breakdown.steps_of(item)
        parts = [items.shapes[step].jacobian(success[items.span(step)]) for step in steps]
        jacobians[item] = jacobian = parts[0] if len(parts) == 1 else block_diag(*parts)
        imagined = (prior.right[span] + prior.wrong[span]) / (success[span] * (1 - success[span]))
        blocks[item] = (jacobian.T * imagined) @ jacobian + RIDGE * np.eye(jacobian.shape[1])

    if information == "itemwise" or not blocks:
        for starts, posterior in likelihood.posteriors(estimate):
            for item, _, scores in _scores(likelihood, success, jacobians, starts, posterior):
                blocks[item] += scores.T @ scores
        inverses = {item: np.linalg.inv(block) for item, block in blocks.items()}
    else:
        edges = np.cumsum([0, *map(len, blocks.values())])
        spans = dict(zip(blocks, map(slice, edges[:-1], edges[1:]), strict=True))
        parts = list(blocks.values())
        if information == "complete":
            # The proportions' parameters are their logs. The ridge fixes their common level.
            parts.append(prior.information(proportions) + RIDGE * np.eye(len(proportions)))
        matrix = block_diag(*parts)
        for starts, posterior in likelihood.posteriors(estimate, len(matrix)):
            joint = np.zeros((len(posterior), len(matrix)))
            for item, who, scores in _scores(likelihood, success, jacobians, starts, posterior):
                joint[who, spans[item]] = scores
            if information == "complete":
                joint[:, edges[-1] :] = posterior - proportions
            matrix += joint.T @ joint
        inverse = np.linalg.inv(matrix)
        inverses = {item: inverse[span, span] for item, span in spans.items()}
    return {item: jacobian @ inverses[item] @ jacobian.T for item, jacobian in jacobians.items()}


def _scores(
    likelihood: Likelihood,
    success: Floats,
    jacobians: dict[int, Floats],
    starts: NDArray[np.int64],
    posterior: Floats,
) -> Iterator[tuple[int, Positions, Floats]]:
    """Yield each item, who in this block answered it, and their gradients by its parameters."""
    items, rows = likelihood.items, likelihood.answers.rows[starts[0] : starts[-1]]
    examinees = np.repeat(np.arange(len(posterior)), np.diff(starts))
    order = np.argsort(rows, kind="stable")
    offsets = likelihood.answers.offsets
    edges = np.searchsorted(rows[order], offsets)
    for item in np.flatnonzero(np.diff(edges)).tolist():
        if item in jacobians:
            given, span = order[edges[item] : edges[item + 1]], items.item_span(item)
            steps, own = items.breakdown.steps_of(item), success[span]
            step_of = np.arange(len(steps)).repeat(items.sizes[steps])
            membership = np.arange(span.start, span.stop) == items.cells[steps][step_of].T
            in_cell = posterior[examinees[given]] @ membership
            residuals = log_slopes(items.breakdown.paths[item][:, step_of], own)
            scores = in_cell * residuals[rows[given] - offsets[item]]
            yield item, examinees[given], scores @ jacobians[item]


def model_tests(
    items: ItemModels, success: Floats, covariances: dict[int, Floats]
) -> dict[int, dict[str, WaldTest]]:
    """Return the tests of each G-DINA step that could be simpler."""
    tests = {}
    for step in items.reducible():
        span = items.span_in_item(step)
        covariance = covariances[items.breakdown.owners[step]][span, span]
        tests[step] = wald_tests(items.reached[step], success[items.span(step)], covariance)
    return tests


def wald_tests(reached: Masks, success: Floats, covariance: Floats) -> dict[str, WaldTest]:
    """Test each simpler model against one G-DINA item, whose cells are the `reached` profiles.

    A model that a hierarchy leaves with a parameter for every cell is no simpler, and has no test.
    """
    tests = {}
    for model in SUBMODELS:
        if model in TWO_LEVEL_MODELS:
            design = np.eye(2)[level_of(model, int(reached[-1]), reached)]
            values, slope = success, np.ones(len(success))
        else:
            design = additive_design(reached)
            values, slope = LINKS[model][0](success), link_slope(model, success)
        contrasts = null_space(design.T).T
        if not len(contrasts):
            continue
        departure, gradient = contrasts @ values, contrasts / slope
        statistic = departure @ np.linalg.solve(gradient @ covariance @ gradient.T, departure)
        p_value = chdtrc(len(contrasts), np.maximum(statistic, 0))
        tests[model] = float(statistic), len(contrasts), float(p_value)
    return tests


def simplest_adequate(tests: dict[str, WaldTest]) -> str:
    """Among the models with the fewest parameters that are not rejected, take the likeliest."""
    adequate = {
        model: (degrees, p_value)
        for model, (_, degrees, p_value) in tests.items()
        if p_value > SIGNIFICANCE
    }
    return max(adequate, key=adequate.__getitem__, default="gdina")
