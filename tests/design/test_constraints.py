import itertools

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cdcat
from cdcat import Design, DesignError, ProfileThreshold
from cdcat.constraints import AttributeMinimum, ContentRange, Enemies
from cdcat.exposure import METHODS
from cdcat.generate import random_responses

pytestmark = pytest.mark.filterwarnings("ignore::cdcat.CdcatWarning")

BANK = naive.mixed_bank(45, 4).replace(metadata={"content": list("abc") * 15})
ENEMIES = [["item1", "item2", "item3"], ["item3", "item4"]]


def is_valid(bank, items, per_attribute, low, high, enemies):
    areas = [bank.metadata["content"][item] for item in items]
    names = {bank.items[item] for item in items}
    return (
        bank.q[list(items)].sum(axis=0).min() >= per_attribute
        and all(low <= areas.count(area) <= high for area in "abc")
        and all(len(names & set(group)) <= 1 for group in enemies)
    )


def blueprint(per_attribute, low, high, enemies):
    return [
        AttributeMinimum(per_attribute),
        ContentRange("content", low, high),
        *map(Enemies, enemies),
    ]


@given(
    method=st.sampled_from([None, *METHODS]),
    per_attribute=st.integers(0, 4),
    low=st.integers(0, 2),
    stop=st.sampled_from([None, ProfileThreshold(0.3)]),
    seed=st.integers(0, 1000),
)
def test_every_test_meets_its_blueprint(method, per_attribute, low, stop, seed):
    limits = (per_attribute, low, 3, ENEMIES)
    cap = 0.7 if method == "rp" or seed % 2 else None
    design = Design(
        max_items=8, exposure=method, max_exposure=cap, stop=stop, constraints=blueprint(*limits)
    )
    if method == "sympson-hetter":
        design = design.replace(exposure=METHODS[method](0.5))
    result = cdcat.simulate(BANK, design, 5, seed)
    for items, length in zip(result.item_positions, result.lengths, strict=True):
        assert len(set(items[:length])) == length
        assert stop or length == 8
        assert is_valid(BANK, items[:length], *limits)


@pytest.mark.parametrize("seed", range(12))
def test_each_pick_is_the_best_item_of_any_valid_test(seed):
    bank = naive.mixed_bank(12, 4, seed).replace(metadata={"content": list("abc") * 4})
    limits = (2 + seed % 2, 1, 2, ENEMIES)
    valid = [
        set(test) for test in itertools.combinations(range(12), 5) if is_valid(bank, test, *limits)
    ]
    design = Design(max_items=5, constraints=blueprint(*limits))
    if not valid:
        with pytest.raises(DesignError, match="no test meets"):
            cdcat.simulate(bank, design, 4, seed)
        return
    result = cdcat.simulate(bank, design, 4, seed)
    for row in range(4):
        for _, item, before, posterior in naive.steps(result, row):
            possible = set().union(*(test for test in valid if test >= set(before))) - set(before)
            scores = cdcat.item_scores(bank, posterior)
            assert item in possible
            assert scores[item] == pytest.approx(scores[list(possible)].max())


def test_a_start_item_is_chosen_so_that_the_later_ones_stay_possible():
    q = [[1, 0], [1, 0], [0, 1], [1, 1], [1, 1]]
    bank = cdcat.ItemBank.dina(q, [0.05, 0.3, 0.1, 0.1, 0.1], 0.1)
    design = Design(
        max_items=3, start="one-per-attribute", constraints=[Enemies(["item1", "item3"])]
    )
    assert (cdcat.simulate(bank, design, 5).item_positions[:, :2] == [1, 2]).all()


def test_a_certain_test_goes_on_only_to_fill_its_minima():
    design = Design(
        max_items=20, stop=ProfileThreshold(0.01), constraints=[ContentRange(minimum={"b": 3})]
    )
    result = cdcat.simulate(BANK, design.replace(start=["item1"]), 5, seed=1)
    assert (result.lengths == 4).all()
    assert (result.stop_reasons == "threshold").all()


def test_replay_meets_the_minima_with_the_answered_items_or_names_the_row():
    responses = random_responses(BANK, 3, seed=1).astype(float)
    responses.iloc[1, 5:] = np.nan
    design = Design(max_items=8, constraints=[ContentRange(minimum=1), Enemies(["item1", "item4"])])
    assert cdcat.replay(BANK, design, responses).lengths.tolist() == [8, 4, 8]
    with pytest.raises(DesignError, match="row 2"):
        cdcat.replay(BANK, design.replace(constraints=[ContentRange(minimum=2)]), responses)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"constraints": [AttributeMinimum({"A2": 44})], "max_items": 45},
            r"hold: at least 44 .* 'A2' \(the bank has \d+\)$",
        ),
        ({"constraints": [ContentRange(minimum=3)]}, "'a'.*'b'.*'c'.*a test of 8 items"),
        ({"constraints": [ContentRange(maximum=2)]}, "from 0 to 2 .*a test of 8 items"),
        ({"constraints": [ContentRange(minimum=3, maximum=2)]}, "from 3 to 2"),
        (
            {"constraints": [Enemies(["item1", "item2"])], "start": ["item2", "item1"]},
            "at most one of .*; the start items",
        ),
        (
            {"constraints": [ContentRange(minimum={"a": 6})], "max_exposure": 0.3},
            "too low.*at least 6",
        ),
        ({"constraints": [ContentRange("contents", 1)]}, "did you mean 'content'"),
        ({"constraints": [ContentRange(minimum={"z": 1})]}, "no content 'z'"),
        ({"constraints": [Enemies(["item1", "nope"])]}, "no item 'nope'"),
    ],
)
def test_an_impossible_blueprint_is_refused_with_the_reason(options, message):
    with pytest.raises(DesignError, match=message):
        cdcat.simulate(BANK, Design(**{"max_items": 8} | options), 1)


def test_a_constraint_that_never_binds_changes_nothing_under_a_start_rule_and_a_cap():
    q = np.vstack([np.eye(3).repeat(4, axis=0), np.tile(1 - np.eye(3), (12, 1))])
    bank = cdcat.ItemBank.dina(q, np.random.default_rng(0).uniform(0.05, 0.25, len(q)), 0.1)
    design = Design(
        max_items=12, start="one-per-attribute", max_exposure=0.25, stop=cdcat.ProfileThreshold(0.8)
    )
    responses = cdcat.generate.random_responses(bank, 60, seed=1).astype(float)
    responses.iloc[::3, :3] = np.nan
    free, bound = (
        cdcat.replay(bank, own, responses, seed=1)
        for own in (design, design.replace(constraints=[AttributeMinimum(0)]))
    )
    np.testing.assert_array_equal(bound.item_positions, free.item_positions)
    assert bound.dead_ends == 0
