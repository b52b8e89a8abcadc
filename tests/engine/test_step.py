"""One step serves every mix of parts, whatever the batch, the back end or the interface."""

import naive
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from own_parts import Noisy, OwnGDI, OwnRT, Rested, Sampled, Settled

import cdcat
from cdcat import Design, EntropyThreshold, ExposureCounts, ProfileThreshold, Session
from cdcat.constraints import AttributeMinimum, Enemies
from cdcat.exposure import METHODS, Priced, SympsonHetter
from cdcat.generate import random_responses, sun_bank
from cdcat.indices import Balanced, Staged

pytestmark = pytest.mark.filterwarnings("ignore::cdcat.CdcatWarning")

BANK = naive.mixed_bank(60, 3, seed=3)
INDICES = ["gdi", "pwkl", "random", "hkl", "pwcdi", "gini", OwnGDI(), Noisy()]
INDICES += [Balanced("pwkl", 2), Staged({0: "random", 2: "kl"})]
mixed = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])


@st.composite
def designs(draw):
    def one_of(*values):
        return draw(st.sampled_from(values))

    method = one_of(None, None, OwnRT(), Rested(), SympsonHetter(0.5, 0.25), *METHODS)
    return Design(
        index=one_of(*INDICES),
        max_items=6,
        exposure=SympsonHetter(0.4) if method == "sympson-hetter" else method,
        max_exposure=0.4 if method == "rp" else one_of(None, 0.4),
        stop=one_of(None, ProfileThreshold(0.8), EntropyThreshold(0.6), Settled()),
        start=one_of(None, "random", "one-per-attribute", ["item5"]),
        estimator=one_of("map", "eap", Sampled()),
        constraints=one_of([], [], [AttributeMinimum(2), Enemies(BANK.items[:9])]),
    )


def assert_same(one, other):
    for name in ("item_positions", "estimates", "mastery", "probabilities", "stop_reasons"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name), name)
    assert one.dead_ends == other.dead_ends


@settings(mixed, max_examples=120)
@given(design=designs(), at_once=st.sampled_from([1, 5, 14]))
def test_the_back_end_changes_nothing(on_both_backends, design, at_once):
    assert_same(*on_both_backends(lambda: cdcat.simulate(BANK, design, 14, 1, at_once=at_once)))


@mixed
@given(design=designs(), at_once=st.sampled_from([1, 7]))
def test_batches_and_threads_change_nothing(monkeypatch, design, at_once):
    whole = cdcat.simulate(BANK, design, 20, 1, threads=1, at_once=at_once)
    with monkeypatch.context() as patch:
        patch.setattr("cdcat._engine.step.TURN_CELLS", 2 * len(BANK))
        patch.setattr("cdcat._engine.running.MAX_HELD", 9)
        assert_same(whole, cdcat.simulate(BANK, design, 20, 1, threads=3, at_once=at_once))


def take_live(design, responses, at_once):
    """Give the tests live, a sitting at a time; return the sessions."""
    counts = ExposureCounts(BANK)
    sessions = [Session(BANK, design, 1, row, counts) for row in range(len(responses))]
    for first in range(0, len(sessions), at_once):
        for _ in range(design.max_items + 1):
            for row in range(first, first + at_once):
                if item := sessions[row].next_item():
                    sessions[row].answer(item, bool(responses[item].iloc[row]))
    return sessions


def assert_follow(sessions, result):
    for session, (_, row), items in zip(
        sessions, result.to_frame().iterrows(), result.item_positions, strict=True
    ):
        assert [step.item for step in session.history()] == [BANK.items[i] for i in items if i >= 0]
        diagnosis = session.diagnosis()
        found = diagnosis.profile, diagnosis.probability, diagnosis.stop_reason
        assert found == (row["profile"], row["probability"], row["stop_reason"])


@mixed
@given(design=designs())
def test_a_live_test_follows_its_replay_and_its_simulation(design):
    simulated, responses = cdcat.simulate(BANK, design, 6, 1), random_responses(BANK, 6, seed=1)
    assert_same(simulated, cdcat.replay(BANK, design, responses, 1))
    assert_follow(take_live(design, responses, 1), simulated)


@pytest.mark.parametrize("method", [None, "rt", "priced", SympsonHetter(0.3), OwnRT(), Rested()])
def test_a_sitting_is_live_tests_that_take_turns(method):
    # Live examinees count from their first item, so a listed start lets all begin before any picks.
    design = Design(max_items=6, exposure=method, max_exposure=0.25, start=["item1"])
    responses = random_responses(BANK, 24, seed=1)
    together = cdcat.replay(BANK, design, responses, 1, at_once=8)
    assert (
        together.item_positions != cdcat.replay(BANK, design, responses, 1).item_positions
    ).any()
    if method != "priced":  # whose price also moves with the start item
        assert_follow(take_live(design, responses, 8), together)
    assert together.item_counts[1:].max() <= 6


def test_sitting_together_changes_nothing_without_counts():
    design = Design(max_items=6, exposure="rt")
    assert_same(*(cdcat.simulate(BANK, design, 50, 1, at_once=n) for n in (1, 20)))


@pytest.mark.parametrize("stop", [None, ProfileThreshold(0.9)])
@pytest.mark.parametrize("at_once", [30, 1000])
def test_priced_selection_holds_its_goal_when_many_sit_together(at_once, stop):
    if cdcat.backend() == "numpy":
        pytest.skip("takes seconds without the kernels, which give the same tests")
    design = Design(max_items=25, exposure=Priced(0.08), stop=stop)
    for size in (1000, 2000):
        result = cdcat.simulate(sun_bank("rrum", 5, seed=3), design, size, 1, at_once=at_once)
        assert result.summary()["overlap"] == pytest.approx(0.08, rel=0.02)


def test_both_back_ends_stiffen_the_price_alike(on_both_backends):
    design = Design(max_items=4, exposure=Priced(0.12), stop=ProfileThreshold(0.8))
    assert_same(*on_both_backends(lambda: cdcat.simulate(BANK, design, 220, 1, at_once=220)))


def test_a_sitting_past_the_limit_is_refused():
    with pytest.raises(cdcat.LimitError, match="at_once"):
        cdcat.simulate(BANK, Design(max_items=1, exposure="priced"), 2 * 10**7, at_once=2 * 10**7)


@pytest.mark.parametrize("stop", [None, ProfileThreshold(0.8)])
def test_a_result_gives_the_final_posteriors(stop):
    result = cdcat.simulate(BANK, Design(max_items=9, stop=stop), 30, seed=1)
    posteriors = result.posteriors()
    assert tuple(posteriors.columns) == BANK.profiles
    for row, length in enumerate(result.lengths):
        steps = result.item_positions[row, :length], result.answers[row, :length]
        np.testing.assert_allclose(posteriors.iloc[row], naive.posterior(BANK, *steps))
