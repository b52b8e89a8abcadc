"""What any use of a pilot shares: matching its answers to the items, and its table of diagnoses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cdcat._bank.bank import ItemBank, require_bank
from cdcat._bank.codes import RIGHT_OR_WRONG, Scale
from cdcat._bank.layout import Layout
from cdcat._bank.models import Floats, Positions
from cdcat._bank.profiles import Hierarchy
from cdcat._bank.structure import has_structure
from cdcat._run.evidence import DEFAULT_CERTAINTY, attribute_columns, count_evidence
from cdcat._util.disk import is_path
from cdcat._util.labelled import as_pandas, axis_labels
from cdcat.calibration._likelihood import Answers
from cdcat.errors import DataError
from cdcat.files._q import refuse_transposed
from cdcat.files._record import Record, own_scales
from cdcat.files._request import Scales
from cdcat.files._responses import given_record


def item_names(
    responses: Any,
    q: Any,
    hierarchy: Hierarchy | None,
    fixed: ItemBank | None = None,
    scales: Scales | None = None,
) -> tuple[Any, list[str] | None]:
    """Return the responses, and their item IDs for the rows of `q` if it has none of its own."""
    responses = as_pandas(responses, "responses", DataError)
    if axis_labels(q, 0) is not None or has_structure(q) or not _has_item_ids(responses):
        return responses, None
    record = given_record(responses, scales=scales)
    refuse_transposed(q, None, len(record.items))
    return record, axis_labels(q, 0, record.items) or _new_item_ids(
        record, fixed, len(Layout(q, hierarchy=hierarchy).items)
    )


def read_answers(
    responses: Any, layout: Layout, scales: Sequence[Scale] | None = None
) -> tuple[Answers, pd.Index]:
    """Return the answers to these items, which by default are binary, and who gave them."""
    scales = scales or [RIGHT_OR_WRONG] * len(layout.items)
    record = given_record(responses, layout.items, scales=own_scales(layout.items, scales))
    answers = Answers.from_record(record, list(map(len, scales)))
    if not len(answers.rows):
        raise DataError("the responses hold no answers")
    return answers, record.examinees


def diagnoses_of(
    bank: ItemBank, answers: Answers, places: Positions, probability: Floats, mastery: Floats
) -> dict[str, Any]:
    """Return the columns of a table of diagnoses. `places` are positions in `bank.profiles`."""
    evidence = count_evidence(bank, len(answers), *answers.unpacked())
    return {
        "profile": np.array(bank.profiles)[places],
        "probability": probability,
        "n_answered": np.diff(answers.starts),
        **attribute_columns(bank, mastery, *evidence, DEFAULT_CERTAINTY),
    }


def _has_item_ids(responses: Any) -> bool:
    if isinstance(responses, Record):
        return responses.has_item_ids
    return is_path(responses) or axis_labels(responses, 1) is not None


def _new_item_ids(responses: Record, fixed: ItemBank | None, n_rows: int) -> list[str]:
    """Name the rows of a Q-matrix without labels after the columns of the responses."""
    if not responses.has_item_order:
        raise DataError("a long table of responses has no order of items: add item IDs to q")
    names = list(responses.items)
    if fixed is not None and len(names) != n_rows:
        known = set(require_bank(fixed, "fixed").items)
        names = [name for name in names if name not in known]
    if len(names) != n_rows:
        raise DataError(f"q has {n_rows} rows and no item IDs, but the responses need {len(names)}")
    return names
