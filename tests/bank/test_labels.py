"""Whatever carries labels is matched by them, also when they are only row numbers."""

import numpy as np
import pandas as pd
import pytest

import cdcat
from cdcat.generate import random_bank, random_examinees, random_responses

BANK = random_bank(12, 3, seed=1)
DESIGN = cdcat.Design(max_items=4)
RESPONSES = random_responses(BANK, 200, seed=1)
LONG = RESPONSES.melt(var_name="item", value_name="correct", ignore_index=False).reset_index()


def test_sorted_frames_keep_their_row_numbers():
    q, answers = pd.DataFrame(BANK.q), pd.DataFrame(RESPONSES.to_numpy())
    bank = cdcat.ItemBank.dina(q[::-1], pd.Series(np.arange(12) / 50), 0.1)
    assert bank.probabilities(3)["0" * BANK.q[3].sum()] == 3 / 50
    fits = [
        cdcat.calibrate(one, other, "dina", starts=0).log_likelihood
        for one, other in ((answers, q), (answers.iloc[:, ::-1], q), (answers, q[::-1]))
    ]
    assert fits == pytest.approx([fits[0]] * 3, abs=0.01)


def test_truth_and_weights_follow_the_examinees():
    truth = pd.DataFrame(random_examinees(BANK, 200, seed=1))
    for responses, profiles in ((RESPONSES[::-1], truth), (RESPONSES, truth[::-1])):
        result = cdcat.replay(BANK, DESIGN, responses, truth=profiles)
        np.testing.assert_array_equal(result.truth, truth.loc[responses.index])
    named = truth[:2].set_axis(["x", "y"])
    for weights in (pd.Series({"y": 1, "x": 9}), {"y": 1, "x": 9}):
        result = cdcat.simulate(BANK, DESIGN, named, weights=weights)
        assert dict(zip(result.to_frame().index, result.weights, strict=True)) == {"x": 9, "y": 1}


def test_a_hierarchy_names_numbered_attributes_by_label():
    bank = cdcat.ItemBank.dina(BANK.q, 0.1, 0.1, attributes=[1, 2, 3], hierarchy=[(1, 2)])
    assert bank.hierarchy == (("1", "2"),)
    assert bank.replace(attributes=[3, 2, 1]).hierarchy == (("3", "2"),)
    with pytest.raises(cdcat.BankError, match="unknown attribute 0"):
        bank.replace(hierarchy=[(0, 1)])


def test_a_long_table_gives_an_unlabelled_q_no_order():
    with pytest.raises(cdcat.DataError, match="add item IDs to q"):
        cdcat.calibrate(LONG, BANK.q)


@pytest.mark.parametrize("saved", [False, True])
def test_a_row_key_or_school_subject_is_not_the_examinee(saved, tmp_path):
    def read(person):
        table = LONG.rename(columns={"examinee": person}).assign(id=LONG.index)
        table = table.assign(subject="algebra") if person == "user" else table
        table.to_csv(tmp_path / "long.csv", index=False)
        return cdcat.read_responses(tmp_path / "long.csv" if saved else table)

    for person in ("user", "pupil"):
        np.testing.assert_array_equal(read(person), RESPONSES)
    with pytest.raises(cdcat.DataError, match="differs on every row"):
        read("email")


@pytest.mark.parametrize("blank", [pd.NA, pd.NaT, np.nan, None])
def test_a_missing_label_is_refused(blank):
    ids = pd.Index([blank, *BANK.items[1:]], dtype=object)
    for call in (
        lambda: cdcat.ItemBank.dina(BANK.q, 0.1, 0.1, items=ids),
        lambda: cdcat.ItemBank.dina(pd.DataFrame(BANK.q, ids), 0.1, 0.1),
        lambda: cdcat.ItemBank.dina(BANK.q, pd.Series(0.1, ids), 0.1),
        lambda: BANK.subset(ids),
        lambda: cdcat.read_responses(RESPONSES, items=ids),
    ):
        with pytest.raises(cdcat.CdcatError, match="label number 1 is blank"):
            call()


def test_missing_metadata_of_any_kind_is_none():
    years = pd.Series([2020, *[None] * 11], BANK.items, dtype="Int64")
    assert BANK.replace(metadata={"year": years}).metadata["year"] == (2020, *[None] * 11)


def test_banks_join_if_their_hierarchies_permit_the_same_profiles():
    chain = [("A1", "A2"), ("A2", "A3")]
    first = BANK.subset(BANK.items[:6]).replace(hierarchy=chain)
    second = BANK.subset(BANK.items[6:])
    for same in (chain[::-1], [("A1", "A3"), *chain]):
        joined = cdcat.ItemBank.concat([first, second.replace(hierarchy=same)])
        assert joined == BANK.replace(hierarchy=chain)
    with pytest.raises(cdcat.BankError, match="differ in their hierarchy"):
        cdcat.ItemBank.concat([first, second.replace(hierarchy=chain[:1])])
