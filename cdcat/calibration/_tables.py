"""A fit's estimates and tests, as tables."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cdcat._bank.models import TWO_LEVEL_MODELS, Floats
from cdcat._bank.profiles import to_label
from cdcat.calibration._breakdown import UNTRIED, answer_chances, log_slopes
from cdcat.calibration._inference import WaldTest, simplest_adequate
from cdcat.calibration._items import ItemModels

Row = tuple[Any, ...]


def parameter_table(
    items: ItemModels, success: Floats, covariances: Mapping[int, Floats], tries: Floats
) -> pd.DataFrame:
    """Return a row for each cell of each step, and for each group and option."""
    rows = []
    for item, covariance in covariances.items():
        describe = _option_rows if item in items.groups else _step_rows
        label = items.breakdown.layout.items[item]
        rows += [(label, *row) for row in describe(items, item, success, covariance, tries)]
    columns = ["profile", "step", "option", "model", "answers", "probability", "standard_error"]
    return _table(rows, columns)


def wald_table(items: ItemModels, tests: Mapping[int, dict[str, WaldTest]]) -> pd.DataFrame:
    rows = []
    for step, own in tests.items():
        label = items.breakdown.layout.items[items.breakdown.owners[step]]
        number, chosen = _number(items, step), simplest_adequate(own)
        rows += [(label, model, number, *test, model == chosen) for model, test in own.items()]
    return _table(rows, ["model", "step", "statistic", "df", "p_value", "chosen"])


def _table(rows: list[Row], columns: list[str]) -> pd.DataFrame:
    """Like a Q-matrix, it has the columns `step` and `option` only if some item needs them."""
    table = pd.DataFrame(rows, columns=["item", *columns]).astype({"step": "Int64"})
    unused = [name for name in ("step", "option") if name in table and table[name].isna().all()]
    return table.drop(columns=unused).set_index(["item", columns[0]])


def _number(items: ItemModels, step: int) -> int | None:
    steps = items.breakdown.steps_of(items.breakdown.owners[step])
    return steps.index(step) + 1 if len(steps) > 1 else None


def _step_rows(
    items: ItemModels, item: int, success: Floats, covariance: Floats, tries: Floats
) -> Iterator[Row]:
    for step in items.breakdown.steps_of(item):
        model, width = items.models[step], int(items.layout.n_required[step])
        reached, number = items.reached[step], _number(items, step)
        profiles = reached * (2**width - 1) if model in TWO_LEVEL_MODELS else reached
        errors = _errors(covariance.diagonal()[items.span_in_item(step)])
        values = items.levels(step, success)[reached]
        for profile, value, error in zip(profiles, values, errors, strict=True):
            yield to_label(profile, width), number, None, model, int(tries[step]), value, error


def _option_rows(
    items: ItemModels, item: int, success: Floats, covariance: Floats, tries: Floats
) -> Iterator[Row]:
    """The errors of the options' chances follow from those of the steps by the delta method."""
    path, scale = items.breakdown.paths[item], items.breakdown.scales[item]
    first, reached = items.breakdown.offsets[item], items.groups[item].reached
    passing = items.passing(item, success)
    chances, width = answer_chances(path, passing), int(items.layout.n_required[first])
    for cell, group in enumerate(reached):
        own, block = passing[:, cell], covariance[cell :: len(reached), cell :: len(reached)]
        slopes = chances[:, [cell]] * log_slopes(path, own)
        errors = _errors(np.vecdot(slopes @ block, slopes))
        errors[(path != UNTRIED) @ np.isnan(_errors(block.diagonal()))] = np.nan
        for option in scale.listed:
            code = scale.labels.index(option)
            figures = int(tries[first]), chances[code, cell], errors[code]
            yield to_label(group, width), None, option, items.models[first], *figures


def _errors(variances: Floats) -> Floats:
    return np.sqrt(np.where((variances >= 0) & (variances < 1), variances, np.nan))
