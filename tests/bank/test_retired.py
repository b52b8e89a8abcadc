import naive
import numpy as np
import pytest

import cdcat
from cdcat import Design, DesignError
from cdcat.constraints import AttributeMinimum
from cdcat.exposure import METHODS

WHOLE = naive.mixed_bank(60, 3, seed=1)
IS_RETIRED = np.arange(60) % 4 == 0
BANK = WHOLE.replace(metadata={"retired": IS_RETIRED.astype(int)})


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("retired", [1, 0, None]),
        ("Retired", ["2026-05-01", "no", ""]),
        ("is_active", [False, True, None]),
        ("active", ["", "x", "x"]),
        ("status", ["Inactive", "live", "draft"]),
    ],
)
def test_the_usual_marks_are_understood(column, cells):
    bank = cdcat.ItemBank.dina(np.ones((3, 1)), 0.1, 0.1, metadata={column: cells})
    assert bank.retired.tolist() == [True, False, False]


@pytest.mark.parametrize(
    "options",
    [
        *({"exposure": method, "max_exposure": 0.3} for method in METHODS),
        {"index": "random"},
        {"index": lambda bank, posterior: IS_RETIRED},
        {"start": "one-per-attribute"},
        {"start": [BANK.items[IS_RETIRED.argmax()]]},
        {"constraints": [AttributeMinimum(2)]},
        {"max_items": 45},
    ],
)
def test_no_design_offers_a_retired_item(options):
    design = Design(**{"max_items": 6} | options)
    responses = cdcat.generate.random_responses(BANK, 20, seed=1)
    for result in cdcat.simulate(BANK, design, 20, 1), cdcat.replay(BANK, design, responses, 1):
        assert (result.lengths == design.max_items).all()
        assert not result.item_counts[IS_RETIRED].any()


def test_a_test_longer_than_the_items_in_service_is_refused():
    with pytest.raises(DesignError, match="45 items that are not retired"):
        cdcat.simulate(BANK, Design(max_items=46), 1)
