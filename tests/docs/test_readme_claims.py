"""The README's claims, on banks that `cdcat.generate` did not make."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest

import cdcat
from cdcat import Design
from cdcat.constraints import AttributeMinimum
from cdcat.exposure import METHODS

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "priced_comparison.py"))
KINDS, make_bank = SCRIPT["KINDS"], SCRIPT["make_bank"]
each_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)


@each_kind
def test_a_seed_gives_the_same_tests_on_any_back_end(kind, on_both_backends):
    designs = [Design(max_items=8, index=name) for name in ("gdi", "pwkl", "mpwkl", "kl", "mi")]
    designs += [Design(max_items=8, exposure=name, max_exposure=0.4) for name in METHODS]

    def tests():
        bank = make_bank(kind, 4, 60, seed=1)
        return [cdcat.simulate(bank, design, 20, seed=1).item_positions for design in designs]

    np.testing.assert_array_equal(*on_both_backends(tests))


@each_kind
def test_a_seed_gives_the_same_tests_on_any_number_of_threads(kind):
    bank, design = make_bank(kind, 3, 20, seed=1), Design(max_items=3, exposure="rt")
    one, three = (cdcat.simulate(bank, design, 2500, 1, threads) for threads in (1, 3))
    np.testing.assert_array_equal(one.item_positions, three.item_positions)


@each_kind
def test_caps_and_constraints_hold(kind):
    bank = make_bank(kind, 4, 100, seed=1)
    design = Design(max_items=8, max_exposure=0.25, constraints=[AttributeMinimum(2)])
    result = cdcat.simulate(bank, design, 30, seed=1)
    assert result.item_counts.max() == math.ceil(0.25 * 30)
    assert bank.q[result.item_positions].sum(axis=1).min() == 2


@pytest.mark.skipif(cdcat.backend() != "compiled", reason="too slow without the compiled kernels")
@pytest.mark.parametrize(("per_attribute", "fewer"), [(3, 1 / 5), (5, 1 / 3)])
def test_priced_errs_less_than_its_closest_rival_at_equal_overlap(per_attribute, fewer):
    closest = []
    for seed, kind in enumerate(KINDS, start=100):  # other banks than the manual's
        bank, design = make_bank(kind, 5, 250, seed), Design(max_items=5 * per_attribute)
        published = SCRIPT["published"](design.max_items / len(bank))
        rivals = [design.replace(**options) for options in published.values()]
        rows = [SCRIPT["compared"](bank, rival, 4000) for rival in rivals]
        assert max(row["overlap ratio"] for row in rows) < 1.01
        closest.append(max(rows, key=lambda row: row["priced"] / row["rival"]))
    share = sum(row["priced"] for row in closest) / sum(row["rival"] for row in closest)
    assert share < 1 - fewer
