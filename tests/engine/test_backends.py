import subprocess
import sys

import naive
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import cdcat
from cdcat import AttributeThreshold, Design, ProfileThreshold
from cdcat._ext.backend import _usable_instruction_sets
from cdcat.exposure import METHODS
from cdcat.generate import kaplan_bank, random_responses

pytestmark = pytest.mark.filterwarnings("ignore::cdcat.CdcatWarning")

BANKS = [
    naive.mixed_bank(60, 4),
    naive.mixed_bank(70, 7, max_required=7, hierarchy=[(0, 1), (1, 2), (4, 3)]),
    naive.mixed_bank(64, 3, quality=((0, 0), (1, 1))),
    cdcat.ItemBank.dino(kaplan_bank(n_attributes=3, items_per_q=9).q, 0.1, 0.1),
    kaplan_bank("gdina", n_attributes=3, items_per_q=17, seed=1),
]


def assert_same(one, other):
    for name in (
        "item_positions",
        "answers",
        "estimates",
        "mastery",
        "probabilities",
        "stop_reasons",
    ):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name), name)
    assert one.dead_ends == other.dead_ends


@pytest.mark.parametrize("exposure", [None, *METHODS])
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    bank=st.sampled_from(BANKS),
    index=st.sampled_from([*naive.INDICES, "random"]),
    stop=st.sampled_from([None, ProfileThreshold(0.9, 0.04), AttributeThreshold(0.9)]),
    start=st.sampled_from([None, "best", "random", "one-per-attribute", ["item5", "item2"]]),
    estimator=st.sampled_from(["map", "mle", "eap"]),
    capped=st.booleans(),
    gaps=st.booleans(),
    seed=st.integers(0, 2**63 - 1),
)
def test_both_back_ends_give_the_same_tests(
    on_both_backends, exposure, bank, capped, gaps, seed, index, stop, start, estimator
):
    cap = (1 if start == "one-per-attribute" else 0.17) if capped or exposure == "rp" else None
    if exposure == "sympson-hetter" and start == "one-per-attribute":
        exposure = METHODS[exposure](0.5)  # some attributes have only two items of their own
    design = Design(
        index=index,
        max_items=10,
        stop=stop,
        start=start,
        estimator=estimator,
        exposure=exposure,
        max_exposure=cap,
    )
    size = 12 if design.needs_counts else 70
    responses = random_responses(bank, size, seed).astype(float)
    responses = responses.where(np.random.default_rng(seed).random(responses.shape) < 0.25)
    assert_same(
        *on_both_backends(
            lambda: (
                cdcat.replay(bank, design, responses, seed)
                if gaps
                else cdcat.simulate(bank, design, size, seed)
            )
        )
    )


@pytest.mark.parametrize("index", naive.INDICES)
def test_long_tests_and_large_lattices_agree(on_both_backends, index):
    for bank, length, size in ((BANKS[2], 64, 20), (naive.mixed_bank(60, 15), 6, 2)):
        design = Design(index=index, max_items=length)
        assert_same(*on_both_backends(lambda: cdcat.simulate(bank, design, size, seed=1)))  # noqa: B023


@pytest.mark.parametrize("instructions", _usable_instruction_sets())
@pytest.mark.parametrize("index", naive.INDICES)
def test_every_instruction_set_agrees(on_both_backends, monkeypatch, instructions, index):
    monkeypatch.setenv("CDCAT_INSTRUCTIONS", instructions)
    design = Design(index=index, max_items=20, start="random")
    assert_same(*on_both_backends(lambda: cdcat.simulate(BANKS[0], design, 200, seed=1)))


@pytest.mark.parametrize("stop", [None, ProfileThreshold(0.8)])
@pytest.mark.parametrize("exposure", [None, "brt"])
def test_threads_and_batch_size_change_nothing(stop, exposure):
    design = Design(index="pwkl", max_items=12, stop=stop, exposure=exposure)
    one, many = (cdcat.simulate(BANKS[0], design, 5000, 1, threads) for threads in (1, 3))
    assert_same(one, many)
    few = cdcat.simulate(BANKS[0], design, 3, 1)
    np.testing.assert_array_equal(few.mastery, one.mastery[:3])


def test_the_environment_chooses_the_back_end(monkeypatch):
    monkeypatch.setenv("CDCAT_BACKEND", "numpy")
    assert cdcat.backend() == "numpy"
    monkeypatch.setenv("CDCAT_BACKEND", "fast")
    with pytest.raises(cdcat.CdcatError, match="CDCAT_BACKEND"):
        cdcat.backend()
    monkeypatch.setenv("CDCAT_BACKEND", "compiled")
    monkeypatch.setattr("cdcat._ext.backend._built", lambda module: False)
    with pytest.raises(cdcat.CdcatError, match="not built"):
        cdcat.backend()


def test_a_simulation_imports_no_heavy_library():
    program = (
        "import sys, cdcat; bank = cdcat.generate.sun_bank();"
        "cdcat.simulate(bank, cdcat.Design(max_items=2), 5).summary();"
        "print({'pandas', 'scipy', 'matplotlib', 'sqlalchemy', 'tqdm'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
