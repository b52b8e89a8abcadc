from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cdcat
from cdcat import ItemBank, check_bank


def classes_by_eye(bank):
    alike = defaultdict(list)
    for profile, column in zip(bank.profiles, bank.success.T, strict=True):
        alike[tuple(column)].append(profile)
    return [tuple(profiles) for profiles in alike.values() if len(profiles) > 1]


def test_a_dina_bank_that_never_asks_for_an_attribute_alone():
    prior = {"00": 0.1, "01": 0.2, "10": 0.3, "11": 0.4}
    check = check_bank(ItemBank.dina([[1, 0], [1, 1]] * 10, 0.1, 0.1, prior=prior), accuracy=0.95)
    assert check.inseparable == [("00", "01")]
    assert check.suggested_q == ["01"]
    assert check.accuracy_ceiling == pytest.approx(0.9)
    assert check.accuracy_by_length["pccr"].iloc[-1] == pytest.approx(0.9, abs=0.02)
    assert check.needed_length is None
    assert check.attributes[["items", "alone"]].to_numpy().tolist() == [[20, 10], [10, 0]]
    assert check.attributes["prevalence"].tolist() == pytest.approx([0.7, 0.6])


@given(
    st.lists(st.integers(1, 15), min_size=1, max_size=5),
    st.sampled_from(["dina", "dino", "acdm"]),
    st.sampled_from([None, [(0, 1)], [(2, 1), (2, 3)]]),
)
def test_the_suggested_items_separate_everything(masks, model, hierarchy):
    def build(rows):
        q = [list(map(int, row)) for row in rows]
        return ItemBank.from_guess_slip(q, 0.2, 0.1, model, hierarchy=hierarchy)

    rows = [f"{mask:04b}" for mask in masks]
    check = check_bank(build(rows), accuracy=None)
    assert check.inseparable == classes_by_eye(build(rows))
    assert bool(check.suggested_q) == bool(check.inseparable)
    assert classes_by_eye(build(rows + check.suggested_q)) == []


def test_weak_and_non_monotone_items():
    levels = {
        "good": [0.1, 0.4, 0.5, 0.9],
        "weak": [0.5, 0.5, 0.6, 0.6],
        "dips": [0.3, 0.1, 0.5, 0.9],
        "miskeyed": [0.9, 0.5, 0.5, 0.1],
        "ignores A2": [0.1, 0.1, 0.3, 0.3],
    }
    bank = ItemBank.gdina(np.ones((5, 2)), levels, items=levels)
    check = check_bank(bank, accuracy=None)
    assert check.weak_items == ["weak", "miskeyed"]
    assert check.non_monotone_items == ["dips", "miskeyed"]
    assert check.attributes["strong"].tolist() == [3, 2]
    assert check.accuracy_by_length is None
    # The dip is at a profile that this hierarchy rules out.
    ordered = bank.replace(hierarchy=[("A1", "A2")])
    assert check_bank(ordered, accuracy=None).non_monotone_items == ["miskeyed"]
    assert check_bank(ItemBank.dino([[1, 1]], 0.7, 0.6), None).non_monotone_items == ["item1"]


def test_a_profile_with_almost_no_prior_is_reported():
    bank = ItemBank.dina(np.eye(2), 0.1, 0.1, prior=[0.5, 3.5e-8, 0.01, 0.49])
    assert check_bank(bank, accuracy=None).rare_profiles == ["01"]


def test_needed_length_follows_the_binomial():
    # A majority of 1, 3 and 5 such answers is right with chance 0.8, 0.896 and 0.942.
    bank = ItemBank.dina(np.ones((9, 1)), 0.2, 0.2)
    needed = [check_bank(bank, accuracy).needed_length for accuracy in (0.75, 0.85, 0.92)]
    assert needed == [1, 3, 5]
    assert check_bank(bank, 0.92, cdcat.Design(max_items=4)).needed_length is None


def test_bad_input():
    with pytest.raises(cdcat.CdcatError, match="accuracy must be"):
        check_bank(ItemBank.dina([[1]], 0.1, 0.1), accuracy=90)
    with pytest.raises(cdcat.CdcatError, match="must be an ItemBank"):
        check_bank("bank.json")


@given(
    st.lists(st.integers(1, 7), min_size=1, max_size=5),
    st.sampled_from(["dina", "dino"]),
    st.sampled_from([None, [(0, 1)], [(0, 1), (1, 2)], [(2, 0), (2, 1)]]),
    st.sampled_from([(0.1, 0.2), (0.8, 0.7)]),
)
def test_findings_follow_the_table_whatever_its_model_is_called(masks, model, hierarchy, rates):
    q = [list(map(int, f"{mask:03b}")) for mask in masks]
    bank = ItemBank.from_guess_slip(q, *rates, model, hierarchy=hierarchy)
    tabled = ItemBank.from_profiles(q, bank.to_frame(), hierarchy=hierarchy)
    named, general = check_bank(bank, None), check_bank(tabled, None)
    assert named.attributes.equals(general.attributes)
    assert named.summary() == general.summary()


def test_retired_items_take_no_part():
    bank = ItemBank.dina(
        [[1, 0], [1, 1], [0, 1]], 0.1, [0.1, 0.1, 0.8], metadata={"retired": [0, 0, 1]}
    )
    check = check_bank(bank, examinees=100)
    assert check.inseparable == [("00", "01")]
    assert check.weak_items == []
    assert check.attributes["items"].tolist() == [2, 1]
    assert len(check.accuracy_by_length) == 2


def test_a_partial_credit_item_is_judged_at_every_score():
    q = pd.DataFrame({"step": [1, 2] * 2, "A": [1, 0] * 2, "B": [0, 1] * 2}, list("hhbb"))
    # Hardly anyone finishes "h", but its first step shows A. On "b", A hinders the first step.
    levels = {"h": [[0.1, 0.9], [0.05, 0.1]], "b": [[0.9, 0.8], [0, 0]]}
    check = check_bank(ItemBank.from_steps(q, levels, "dina"), None)
    assert check.items["discrimination"]["h"] == pytest.approx(0.8)
    assert check.items["answers"].tolist() == [3, 3]
    assert (check.weak_items, check.non_monotone_items) == (["b"], ["b"])
    assert check.attributes["strong"].tolist() == [1, 0]


def test_a_distractor_may_draw_answers_from_the_key_but_a_wrong_key_shows():
    q = pd.DataFrame({"option": list("XYZ"), "key": [1, 0, 0], "A": [1, 1, 0], "B": [1, 0, 0]})
    table = {"00": [0.3, 0.3, 0.4], "01": [0.3, 0.3, 0.4], "10": [0.1, 0.8, 0.1]}
    tables = {
        "good": pd.DataFrame(table | {"11": [0.4, 0.6, 0]}, list("XYZ")),
        "miskeyed": pd.DataFrame(table | {"11": [0.15, 0.8, 0.05]}, list("XYZ")),
    }
    q = pd.concat([q.assign(item=item) for item in tables])
    check = check_bank(ItemBank.from_distributions(q, tables), None)
    assert check.non_monotone_items == ["miskeyed"]
    assert check.items["discrimination"].tolist() == pytest.approx([0.1, -0.15])
    assert check.attributes["strong"].tolist() == [2, 1]
    assert check.inseparable == [("00", "01")]
