import math
import pickle

import numpy as np
import pandas as pd
import pytest
from naive import mixed_bank, profile_matrix

import cdcat
from cdcat import CdcatError, ItemBank, LimitError

Q = np.array([[1, 0, 0], [1, 1, 0], [0, 1, 1], [1, 1, 1]])
LOW = np.array([0.1, 0.2, 0.15, 0.05])
EFFECTS = np.array([[0.7, 9, 9], [0.2, 0.4, 9], [9, 0.1, 0.5], [0.1, 0.3, 0.45]])


@pytest.mark.parametrize(
    ("bank", "formula"),
    [
        (ItemBank.dina(Q, LOW, 0.3), lambda j, a: 0.7 if all(a >= Q[j]) else LOW[j]),
        (ItemBank.dino(Q, LOW, 0.3), lambda j, a: 0.7 if any(a * Q[j]) else LOW[j]),
        (ItemBank.acdm(Q, LOW, EFFECTS), lambda j, a: LOW[j] + sum(EFFECTS[j] * Q[j] * a)),
        (
            ItemBank.llm(Q, -LOW, EFFECTS),
            lambda j, a: 1 / (1 + math.exp(LOW[j] - sum(EFFECTS[j] * Q[j] * a))),
        ),
        (
            ItemBank.rrum(Q, 1 - LOW, EFFECTS),
            lambda j, a: (1 - LOW[j]) * np.prod(EFFECTS[j] ** (Q[j] * (1 - a))),
        ),
    ],
)
def test_each_model_follows_its_formula(bank, formula):
    expected = [[formula(j, profile) for profile in profile_matrix(bank)] for j in range(len(Q))]
    np.testing.assert_allclose(bank.success, expected)


def test_reduced_profiles_list_the_required_attributes_in_order():
    given = {"10": 0.3, "11": 0.9, "00": 0.1, "01": 0.4}
    bank = ItemBank.gdina([[1, 0, 1]], [given])
    assert bank.to_frame().loc["item1", ["010", "110", "011", "101"]].tolist() == [
        0.1,
        0.3,
        0.4,
        0.9,
    ]
    assert bank.probabilities("item1") == given


def test_tables_priors_and_parameters_are_matched_by_label():
    bank = mixed_bank(12, 3)
    q = pd.DataFrame(bank.q, bank.items, bank.attributes)
    prior = dict(zip(bank.profiles[::-1], np.arange(1, 9) / 36, strict=True))
    again = ItemBank.from_profiles(q, bank.to_frame().iloc[::-1, ::-1], prior=prior)
    np.testing.assert_array_equal(again.success, bank.success)
    np.testing.assert_allclose(again.prior, np.arange(8, 0, -1) / 36)
    guess = pd.Series(np.arange(12) / 50, bank.items)
    assert ItemBank.dina(q, guess[::-1], 0.1) == ItemBank.dina(q, guess.to_numpy(), 0.1)


def test_a_rounded_prior_is_normalised():
    bank = ItemBank.dina([[1]], 0.1, 0.1, prior={"0": 0.4999, "1": 0.4999})
    assert bank.prior.tolist() == [0.5, 0.5]


def test_a_hierarchy_keeps_only_the_permitted_profiles():
    bank = ItemBank.dina(
        Q, 0.1, 0.1, attributes=["a", "b", "c"], hierarchy=[("c", "a"), ("c", "b")]
    )
    assert bank.profiles == ("000", "001", "011", "101", "111")
    assert ItemBank.from_profiles(
        Q, bank.to_frame(), hierarchy=[(2, 0), (2, 1)]
    ).success.tolist() == (bank.success.tolist())
    chain = ItemBank.dina(np.eye(60), 0.1, 0.1, hierarchy=[(k, k + 1) for k in range(59)])
    assert len(chain.profiles) == 61


def test_banks_split_join_and_pickle_whole():
    bank = mixed_bank(12, 3, hierarchy=[(0, 1)]).replace(metadata={"area": list("abc") * 4})
    assert ItemBank.concat([bank.subset(bank.items[:5]), bank.subset(bank.items[5:])]) == bank
    assert pickle.loads(pickle.dumps(bank)) == bank
    assert bank.subset(bank.items[::-1]) != bank


def test_a_bank_cannot_be_changed_through_its_inputs_or_outputs():
    guess = np.full(4, 0.1)
    bank = ItemBank.dina(Q, guess, 0.1)
    guess[0] = 0.5
    assert bank.levels[0][0] == 0.1
    for array in (bank.q, bank.prior, bank.success, bank.levels[0]):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"guess": [0.1, 1.22, 0.1, 0.1]}, "'item2' has guess 1.22"),
        ({"slip": [0.1, 0.1, -0.0001, 0.1]}, "'item3' has slip -0.0001"),
        ({"slip": [0.1, 0.1, 0.1, np.nan]}, "'item4' has slip nan"),
        ({"guess": [0.1, 0.2]}, "guess must have shape"),
        ({"guess": "low"}, "guess must hold only numbers"),
        ({"q": [[1, 0], [0, 0]]}, "'item2' requires no attribute"),
        ({"q": [[1, 0], [2, 0]]}, "'item2' has 2 for 'A1'"),
        ({"q": [1, 0]}, "table of items by attributes"),
        ({"items": list("abca")}, "duplicate label 'a'"),
        ({"items": list("abc")}, "3 labels"),
        ({"prior": {"000": 0.5, "111": 0.5}}, "omits 6 of the permitted profiles"),
        ({"prior": [0.1] * 8}, "sum to 1, not 0.8"),
        ({"prior": {"00": 1}}, "not a profile string"),
        ({"prior": {"010": 1}, "hierarchy": [(0, 1)]}, "'010', which the hierarchy rules out"),
        ({"hierarchy": [("A1", "A2"), ("A2", "A1")]}, "cycle"),
        ({"hierarchy": [("A1", "A9")]}, "unknown attribute 'A9'"),
        ({"metadata": {"area": ["a"]}}, "1 entries for 4 items"),
        ({"priors": None}, "did you mean 'prior'"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(CdcatError, match=message):
        ItemBank.dina(**{"q": Q, "guess": 0.1, "slip": 0.1} | options)


def test_tables_must_be_labelled_complete_and_agree_with_q():
    table = ItemBank.dina(Q, 0.1, 0.1).to_frame()
    with pytest.raises(CdcatError, match="profile strings"):
        ItemBank.from_profiles(Q, table.to_numpy())
    with pytest.raises(CdcatError, match=r"omits 1 .* '101'"):
        ItemBank.from_profiles(Q, table.drop(columns="101"))
    with pytest.raises(CdcatError, match="'item1' has different probabilities"):
        ItemBank.from_profiles(Q[:, ::-1], table)
    with pytest.raises(CdcatError, match="'item1': no value for '01'"):
        ItemBank.gdina([[1, 1]], [{"00": 0.1, "10": 0.5, "11": 0.9}])
    with pytest.raises(CdcatError, match=r"'item1' has success probability 1\.1"):
        ItemBank.acdm([[1, 1]], 0.1, 0.5)


@pytest.mark.parametrize("n_attributes", [21, 40, 63, 500])
def test_too_many_attributes_are_refused_with_the_limit(n_attributes):
    with pytest.raises(LimitError, match="limit is"):
        ItemBank.dina(np.eye(n_attributes), 0.1, 0.1)


def test_too_many_probabilities_are_refused():
    with pytest.raises(LimitError, match="8,388,608"):
        ItemBank.acdm(np.ones((1000, 16)), 0.1, 0.01)


def test_inseparable_profiles_are_announced_before_the_run():
    bank = ItemBank.dina([[1, 0], [1, 1]], 0.1, 0.1)
    with pytest.warns(cdcat.CdcatWarning, match="00 and 01"):
        cdcat.simulate(bank, cdcat.Design(max_items=2), 5)


@pytest.mark.parametrize("seed", range(20))
def test_inseparable_profiles_are_those_with_equal_columns(seed):
    bank = mixed_bank(2 + seed, 6, seed, density=0.5)
    classes = {}
    for profile, column in enumerate(bank.success.T):
        classes.setdefault(tuple(column), []).append(profile)
    found = [masks.tolist() for masks in cdcat._bank.groups.inseparable_profiles(bank)]
    assert found == [members for members in classes.values() if len(members) > 1]
