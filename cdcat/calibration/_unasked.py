"""Attributes that a pilot does not ask about. EM would make up how many examinees master them."""

from itertools import compress

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._bank.layout import Layout
from cdcat._bank.models import Positions
from cdcat._util.options import some
from cdcat.calibration._breakdown import Breakdown
from cdcat.calibration._em import Solution
from cdcat.calibration._likelihood import Answers
from cdcat.calibration._shrinkage import normalised
from cdcat.errors import BankError


def require_measured(layout: Layout) -> None:
    unmeasured = list(compress(layout.attributes, layout.q.sum(axis=0) == 0))
    if unmeasured:
        raise BankError(
            f"no item needs attribute {some(unmeasured)}, so the responses say nothing about it; "
            "remove it from q, or mark the items that need it"
        )


def observed_classes(breakdown: Breakdown, answers: Answers) -> Positions:
    """Number the profiles, alike where they agree on each attribute that a tried step needs."""
    layout = breakdown.steps
    asked = np.bitwise_or.reduce(layout.masks[breakdown.tries(answers.per_row()) > 0])
    return np.unique(layout.space.masks & asked, return_inverse=True)[1]


def with_unasked_attributes(solution: Solution, answers: Answers, fixed: ItemBank) -> Solution:
    """Divide each class that the answers cannot split as the fixed bank's prior divides it."""
    layout, fitted = solution.items.layout, solution.estimate.proportions
    classes = observed_classes(solution.items.breakdown, answers)
    if classes.max() + 1 == len(classes):
        return solution
    positions = fixed.layout.space.positions(layout.space.masks)
    known = normalised(np.where(positions >= 0, fixed.prior[positions], 0))
    proportions = known * (np.bincount(classes, fitted) / np.bincount(classes, known))[classes]
    return solution._replace(estimate=solution.estimate._replace(proportions=proportions))
