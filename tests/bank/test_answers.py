"""Items with steps, options or any table of answers."""

import pickle

import numpy as np
import pandas as pd
import pytest
import several

import cdcat
from cdcat import BankError, ItemBank

STEPS = pd.DataFrame(
    {"step": [2, 1, None], "add": [0, 1, 1], "carry": [1, 0, 1]}, ["sum", "sum", "plain"]
)
LEVELS = {"sum": [[0.2, 0.9], [0.1, 0.8]], "plain": [[0.1, 0.7]]}
OPTIONS = pd.DataFrame(
    {"option": list("ABCD"), "key": [0, 0, 1, 0], "add": [1, 0, 1, 0], "carry": [0, 1, 1, 0]},
    ["pick"] * 4,
)
TABLE = pd.DataFrame(
    {"00": [0.25] * 4, "01": [0.1, 0.7, 0.1, 0.1], "10": [0.7, 0.1, 0.1, 0.1], "11": [0, 0, 1, 0]},
    list("ABCD"),
)
PLAIN_Q = pd.DataFrame({"add": [1], "carry": [1]}, ["pick"])


def test_steps_multiply_out_to_scores():
    bank = ItemBank.from_steps(STEPS, LEVELS, "dina")
    assert (bank.items, bank.models) == (("sum", "plain"), ("sequential", "dina"))
    assert bank.q.tolist() == [[1, 1], [1, 1]]
    np.testing.assert_allclose(bank.distribution("sum")["10"], [0.1, 0.9 * 0.9, 0.9 * 0.1])
    np.testing.assert_allclose(bank.success[0], [0.02, 0.16, 0.09, 0.72])
    np.testing.assert_allclose(bank.distribution("plain")["11"], [0.3, 0.7])


@pytest.mark.parametrize(("q", "keys"), [(OPTIONS, None), (PLAIN_Q, {"pick": "c"})])
def test_a_table_comes_back_as_given_and_success_is_the_key(q, keys):
    bank = ItemBank.from_distributions(q, {"pick": TABLE.iloc[:, ::-1]}, keys)
    pd.testing.assert_frame_equal(bank.distribution("pick"), TABLE + 0.0, check_names=False)
    assert bank.answers("pick") == ("A", "B", "D", "C")
    np.testing.assert_array_equal(bank.success[0], TABLE.loc["C"])
    np.testing.assert_array_equal(bank.chances[:, 0], TABLE.loc[list("ABDC")])
    np.testing.assert_array_equal(bank.right_or_wrong().distribution("pick").loc[1], TABLE.loc["C"])


def test_equal_options_go_to_the_key_and_then_to_the_first_listed():
    q = OPTIONS.assign(add=[1, 0, 0, 0], carry=[0, 0, 1, 0])
    for key, like in (([0, 0, 1, 0], "01"), ([1, 0, 0, 0], "10")):
        ItemBank.from_distributions(
            q.assign(key=key), {"pick": TABLE.assign(**{"11": TABLE[like]})}
        )
    with pytest.raises(BankError, match="differs between profiles 01 and 11"):
        ItemBank.from_distributions(q, {"pick": TABLE.assign(**{"11": TABLE["10"]})})


def test_every_way_to_another_bank_keeps_the_answers():
    bank = several.table_bank(hierarchy=[(0, 1)])
    turned = bank.subset(bank.items[::-1])
    halves = [bank.subset(bank.items[:9]), bank.subset(bank.items[9:])]
    assert ItemBank.concat(halves) == pickle.loads(pickle.dumps(bank)) == bank.replace() == bank
    assert bank != bank.right_or_wrong()
    for item in bank.items:
        pd.testing.assert_frame_equal(turned.distribution(item), bank.distribution(item))
    with pytest.raises(BankError, match="right_or_wrong"):
        bank.to_frame()


def test_the_fingerprint_sees_the_distractors_and_their_names():
    def fingerprint(table):
        return ItemBank.from_distributions(PLAIN_Q, {"pick": table}, {"pick": "C"}).fingerprint

    tables = [TABLE, TABLE.rename({"A": "E"}), TABLE.rename({"A": "B", "B": "A"}).sort_index()]
    assert len(set(map(fingerprint, tables))) == 3


def test_distractors_separate_profiles_that_the_key_does_not():
    table = TABLE.assign(**{"00": [0.3, 0.3, 0.1, 0.3]})
    bank = ItemBank.from_distributions(OPTIONS, {"pick": table})
    cdcat.simulate(bank, cdcat.Design(max_items=1), 1)
    with pytest.warns(cdcat.CdcatWarning, match="cannot separate 3 profiles"):
        cdcat.simulate(bank.right_or_wrong(), cdcat.Design(max_items=1), 1)


@pytest.mark.parametrize(
    ("q", "table", "keys", "message"),
    [
        (PLAIN_Q, TABLE, None, "name the right one in keys="),
        (PLAIN_Q, TABLE.set_axis([1, 2, 3, 4]), None, "not scores from 0 up"),
        (PLAIN_Q, TABLE, {"pick": "E"}, "is none of"),
        (PLAIN_Q, TABLE, {"pock": "A"}, "keys names 'pock'"),
        (PLAIN_Q, TABLE.rename({"A": "b"}), {"pick": "C"}, "more than their case"),
        (PLAIN_Q, TABLE * 0.9, {"pick": "C"}, "sums to 0.9"),
        (PLAIN_Q, TABLE.replace(0.25, np.nan), {"pick": "C"}, "holds nan"),
        (PLAIN_Q, TABLE.drop(columns="01"), {"pick": "C"}, "no column for profile 01"),
        (PLAIN_Q.assign(carry=0), TABLE, {"pick": "C"}, "differs between profiles 00 and 01"),
        (PLAIN_Q, TABLE.to_numpy(), None, "must be a DataFrame"),
        (OPTIONS, TABLE, {"pick": "A"}, "has the key 'C' in q"),
        (OPTIONS, TABLE.rename({"A": "E"}), None, "one row for each"),
        (OPTIONS.assign(key=[1, 0, 1, 0]), TABLE, None, "exactly one option"),
        (OPTIONS.assign(key=[0, 0, 0, 1]), TABLE, None, "key of item 'pick' requires no attribute"),
        (OPTIONS.assign(add=[2, 0, 1, 0]), TABLE, None, "only 0 and 1"),
        (OPTIONS.assign(step=1), TABLE, None, "both steps and options"),
    ],
)
def test_a_faulty_table_is_refused_by_its_cause(q, table, keys, message):
    with pytest.raises(BankError, match=message):
        ItemBank.from_distributions(q, {"pick": table}, keys)


@pytest.mark.parametrize(
    ("q", "levels", "message"),
    [
        (STEPS.assign(step=[1, 3, 1]), LEVELS, "steps must be 1 to 2"),
        (STEPS.assign(carry=0), LEVELS, "step 2 of item 'sum' requires no attribute"),
        (STEPS, LEVELS | {"sum": [[0.2, 0.9]]}, "must list its 2 step"),
        (
            STEPS,
            LEVELS | {"sum": [[0.2, 0.9], [0.1, 1.2]]},
            "'sum, step 2' has success probability",
        ),
    ],
)
def test_faulty_steps_are_refused_by_their_cause(q, levels, message):
    with pytest.raises(BankError, match=message):
        ItemBank.from_steps(q, levels, "dina")


def test_a_binary_constructor_does_not_take_steps_for_an_attribute():
    with pytest.raises(BankError, match="from_steps"):
        ItemBank.dina(STEPS, 0.1, 0.1)
