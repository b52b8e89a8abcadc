import json

import golden_runs
import pytest

import cdcat

BANK = cdcat.read_bank(golden_runs.BANK)
CASES = json.loads(golden_runs.RUNS.read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["seed"])
def test_a_seed_gives_the_tests_of_release_0_1_0(case):
    assert golden_runs.run(BANK, case) == case["tests"], case["design"]
