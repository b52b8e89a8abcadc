import json

import golden_runs
import pytest

import cdcat

BANK = cdcat.read_bank(golden_runs.BANK)
CASES = json.loads(golden_runs.RUNS.read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["seed"])
def test_a_seed_gives_the_tests_of_release_0_1_0(case):
    # That release's Sympson-Hetter was a hard cap, so those runs must differ, and only those.
    is_mended = "sympson-hetter" in str(case["design"]["exposure"])
    assert (golden_runs.run(BANK, case) != case["tests"]) == is_mended, case["design"]
