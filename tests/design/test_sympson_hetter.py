import itertools

import naive
import numpy as np
import pytest

import cdcat
from cdcat import Design, ExposureCounts, Session
from cdcat.constraints import AttributeMinimum
from cdcat.exposure import SympsonHetter
from cdcat.generate import random_bank

BANK = naive.mixed_bank(30, 3, seed=2)
LENGTH, RATE, N = 4, 0.25, 300


def naive_run(seed, overlap=None):
    """Give N tests by the definition, with NumPy's own draws. Return selections and exposure."""
    rng, success = np.random.default_rng(seed), BANK.success
    selected, given = np.zeros((2, len(BANK)))
    for n in range(1, N + 1):
        truth, posterior, left = rng.integers(8), BANK.prior, set(range(len(BANK)))
        for _ in range(LENGTH):
            information = (success - (success @ posterior)[:, None]) ** 2 @ posterior
            while left:
                item = max(left, key=information.__getitem__)
                left.remove(item)
                chance = target(given, item, n, overlap) * n / max(selected[item], 1e-9)
                selected[item] += 1
                if given[item] < RATE * n and rng.random() < chance:
                    break
            given[item] += 1
            is_right = rng.random() < success[item, truth]
            posterior = posterior * (success[item] if is_right else 1 - success[item])
            posterior /= posterior.sum()
    return selected / N, given / N


def target(given, item, n, goal):
    overlap, even = given @ (given - 1) / max(1, given.sum() * (n - 1)), LENGTH / len(BANK)
    if goal is None or overlap <= goal or given[item] / n <= even:
        return RATE
    return even + (given[item] / n - even) * ((goal - even) / (overlap - even)) ** 16


def live_run(seed, overlap=None):
    design = Design(max_items=LENGTH, exposure=SympsonHetter(RATE, overlap))
    counts, selected = ExposureCounts(BANK), np.zeros(len(BANK))
    for row, answers in enumerate(
        cdcat.generate.random_responses(BANK, N, seed).to_dict("records")
    ):
        session = Session(BANK, design, seed, row, counts)
        while (item := session.next_item()) is not None:
            session.answer(item, answers[item])
        touched = {*session.set_aside, *(step.item for step in session.history())}
        selected[[BANK.position(item) for item in touched]] += 1
    return selected / N, counts.rates


@pytest.mark.parametrize("overlap", [None, 0.16])
def test_selections_and_exposure_are_those_of_a_naive_simulation(overlap):
    expected = np.mean([naive_run(seed, overlap) for seed in range(3)], axis=0)
    selected, given = np.mean([live_run(seed, overlap) for seed in range(2)], axis=0)
    assert (expected[0] > 2 * RATE).sum() >= 3  # the lottery has work to do
    np.testing.assert_allclose(selected, expected[0], atol=0.1)
    np.testing.assert_allclose(given, expected[1], atol=0.06)


def test_the_favourite_is_given_by_chance_and_not_by_turns():
    design = Design(max_items=1, exposure=SympsonHetter(RATE))
    first = cdcat.simulate(BANK, design, 2000, seed=1).item_positions[:, 0]
    gaps = np.diff(np.flatnonzero(first == cdcat.item_scores(BANK, BANK.prior).argmax()))
    # A hard cap gives it to every fourth examinee; a lottery leaves geometric gaps.
    assert np.mean(gaps == 1) == pytest.approx(RATE, abs=0.07)
    assert gaps.std() == pytest.approx((1 - RATE) ** 0.5 / RATE, rel=0.2)


def test_exposure_is_held_to_the_rate():
    design = Design(max_items=LENGTH, exposure=SympsonHetter(RATE))
    assert 0.24 < cdcat.simulate(BANK, design, 400, seed=1).summary()["max_exposure"] <= RATE


@pytest.mark.parametrize("goal", [0.08, 0.12])
def test_the_overlap_meets_its_goal(goal):
    design = Design(max_items=5, exposure=SympsonHetter(0.3, goal))
    result = cdcat.simulate(random_bank(100, 3, "gdina", seed=1), design, 500, seed=1)
    assert result.summary()["overlap"] == pytest.approx(goal, rel=0.03)


@pytest.mark.parametrize("constraints", [(), [AttributeMinimum(2)]])
def test_items_stay_set_aside_in_a_restored_test(constraints):
    design = Design(max_items=LENGTH, exposure=SympsonHetter(RATE), constraints=constraints)
    result, counts = cdcat.simulate(BANK, design, 30, seed=1), ExposureCounts(BANK)
    for row, step in itertools.product(range(30), range(LENGTH)):
        if step == 0:
            session = Session(BANK, design, 1, row, counts)
        session = Session.from_json(session.to_json(), BANK, counts)
        assert session.next_item() == BANK.items[result.item_positions[row, step]]
        session.answer(session.next_item(), result.answers[row, step])
    assert session.set_aside


@pytest.mark.parametrize(
    ("rate", "start"), [(0.102, None), (0.11, None), (0.17, "one-per-attribute")]
)
def test_a_tight_rate_holds(rate, start):
    bank = cdcat.generate.random_bank(100, 4, model="gdina", seed=1)
    design = cdcat.Design(max_items=10, exposure=SympsonHetter(rate), start=start)
    assert cdcat.simulate(bank, design, 100, seed=1).item_counts.max() <= np.ceil(100 * rate)
