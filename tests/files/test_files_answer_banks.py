"""Banks from tables with a row for each answer or step of an item."""

import json

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import cdcat
from cdcat import CdcatError, DataError, read_bank
from cdcat.generate import random_bank

KINDS = ["dina", "sequential", "mcdina"]
STEPS = """item,step,add,carry,guess,slip,model,text
P,2,1,1,0.2,0.3,dino,Two parts
,1,1,0,0.1,0.1,dina,
B,,0,1,0.25,0.05,dina,One part
"""
ANSWERS = """item,score,option,key,00,01,10,11,text,option_text
P,0,,,.8,.8,.1,.1,Two parts,
,1,,,.1,.1,.7,.1,,
,2,,,.1,.1,.2,.8,,
M,,a,1,.3,.9,.3,.9,Choose,yes
,,b,0,.7,.1,.7,.1,,no
"""
TABLE = "item,score,0,1\nP,0,.8,.1\nP,1,.1,.1\nP,2,.1,.8\n"


def distributions(bank):
    return pd.concat({item: bank.distribution(item) for item in bank.items}, names=["item"])


@pytest.mark.parametrize("q", [None, "r_qc.csv"])
@pytest.mark.parametrize("digits", [17, 4])
def test_gdinas_lc_prob_gives_rs_chances_of_each_score(reference, tmp_path, q, digits):
    folder = reference / "sequential"
    expected = json.loads((folder / "fits.json").read_text())["models"]["GDINA"]
    pd.read_csv(folder / "r_lcprob.csv", index_col=0).round(digits).to_csv(tmp_path / "lc.csv")
    bank = read_bank(tmp_path / "lc.csv", q and folder / q, folder / "r_lambda.csv")
    tolerance = 1e-6 if digits > 4 else 2e-4
    assert bank.items == tuple(f"Item {number}" for number in range(1, 21))
    assert bank.models == ("sequential" if q else "table",) * 15 + ("gdina",) * 5
    bank = bank.replace(items=list(expected["score_probabilities"]))
    for item, table in expected["score_probabilities"].items():
        assert_allclose(bank.distribution(item)[list(table)], pd.DataFrame(table), atol=tolerance)
    shares = expected["class_probabilities"]
    assert_allclose(bank.prior, [shares[profile] for profile in bank.profiles], atol=1e-4)
    listed = cdcat.read_q(folder / "q.csv").drop(columns="step")
    assert bank.q.tolist() == listed.groupby(level=0).max().to_numpy().tolist()
    for position, item in enumerate(bank.items[:15] if q else ()):
        for number, step in enumerate(bank.item_at(position).steps, start=1):
            levels = expected["step_probabilities"][item][str(number)]
            assert_allclose(step.levels, [levels[cell] for cell in sorted(levels)], atol=1e-3)


def test_lc_prob_has_no_row_for_a_score_of_0(file):
    text = ",0,1\nItem 1 Cat 1,.1,.2\nItem 1 Cat 2,.1,.7\nItem 2 Cat 1,.2,.9\n"
    bank = read_bank(file(text), attributes=["A"])
    assert_allclose(bank.distribution("Item 1"), [[0.8, 0.1], [0.1, 0.2], [0.1, 0.7]])
    assert bank.probabilities("Item 2") == {"0": 0.2, "1": 0.9}


def test_a_row_for_each_score_or_option(file):
    bank = read_bank(file(ANSWERS))
    assert (bank.q.tolist(), bank.answers("M")) == ([[1, 1], [0, 1]], ("b", "a"))
    assert_allclose(bank.distribution("P")["10"], [0.1, 0.7, 0.2])
    assert_allclose(bank.distribution("M")["01"], [0.9, 0.1])
    texts = {"text": ("Two parts", "Choose"), "a": (None, "yes"), "b": (None, "no")}
    assert dict(bank.metadata) == texts


@pytest.mark.parametrize("seed", range(6))
def test_a_banks_own_tables_read_back(seed, tmp_path):
    hierarchy = [("A1", "A2")] if seed % 2 else None
    bank = random_bank(12, 3, KINDS, hierarchy=hierarchy, seed=seed, step_model="gdina")
    cdcat.files.write_csv(distributions(bank).reset_index(), tmp_path / "table.csv")
    cdcat.files.write_csv(bank.q_frame(), tmp_path / "q.csv")
    for q in (tmp_path / "q.csv", bank.q_frame()):
        read = read_bank(tmp_path / "table.csv", q, hierarchy=hierarchy)
        assert read.q_frame().equals(bank.q_frame())
        assert_allclose(read.chances, bank.chances)


@pytest.mark.parametrize("has_q", [False, True])
def test_a_row_for_each_step_with_guess_and_slip(file, has_q):
    q = file("item,step,carry,add\nB,1,1,0\nP,1,0,1\nP,2,1,1\n", "q.csv") if has_q else None
    bank = read_bank(file(STEPS), q, attributes=["add", "carry"])
    assert (bank.items, bank.metadata["text"]) == (("P", "B"), ("Two parts", "One part"))
    assert_allclose(bank.distribution("P")["01"], [0.9, 0.1 * 0.3, 0.1 * 0.7])
    assert_allclose(bank.distribution("P")["10"], [0.1, 0.9 * 0.3, 0.9 * 0.7])
    assert bank.probabilities("B") == {"0": 0.25, "1": 0.95}


def test_one_row_of_q_serves_all_the_steps_of_the_file(file):
    text = ",guessing,slip\nItem 1 Cat 1,.1,.2\nItem 1 Cat 2,.3,.4\n"
    bank = read_bank(
        file(text), file(",A,B\n1,1,1\n", "q.csv"), model=["dino"], attributes=["A", "B"]
    )
    assert_allclose(bank.distribution("Item 1")["01"], [0.2, 0.8 * 0.4, 0.8 * 0.6])


@pytest.mark.parametrize(
    ("text", "q", "message"),
    [
        (",00,01,10,11\nItem 1 Cat 1,.1,.1,.8,.8\nItem 1 Cat 2,.1,.7,.1,.7\n", None, "sums to 1.5"),
        (",0,1,text\nfirst,.1,.2,a\nItem 1 Cat 2,.1,.7,b\n", None, "see 'Item 1 Cat 2'"),
        (TABLE.replace("P,0,.8,.1\n", ""), None, "not scores from 0 up"),
        (TABLE.replace("P,2", "P,1"), None, "one row for each"),
        (TABLE.replace("score", "step"), None, "chance of passing it"),
        (TABLE.replace("item", "Aufgabe"), None, "IDs in a column 'item'"),
        (TABLE.replace("score", "option"), None, "needs a column 'key'"),
        (ANSWERS, "item,step,A,B\nP,1,0,1\nP,2,1,0\nM,,0,1\n", "do not follow from its steps"),
        (ANSWERS, "item,option,key,A,B\nP,,,1,1\nM,a,0,0,0\nM,b,1,0,1\n", "has the key 'b' in q"),
        (STEPS, "item,step,add,carry\nP,1,1,1\nP,2,1,0\nB,,0,1\n", "differ on the attributes"),
        (STEPS, "item,add,carry,max_score\nP,1,1,3\nB,0,1,1\n", "the file gives item 'P' 2"),
        (STEPS.replace("P,2", "P,3"), None, "steps must be 1 to 2"),
        ("item,option,key,A,guess,slip\nM,a,1,1,.1,.1\nM,b,0,0,.1,.1\n", None, "do not determine"),
        ("item,guess,slip,model\nP,.1,.1,dina\n", "item,A,B,max_score\nP,1,0,2\n", "one row each"),
    ],
)
def test_a_table_that_is_no_such_bank_is_refused(file, text, q, message):
    with pytest.raises(CdcatError, match=message):
        read_bank(file(text), q and file(q, "q.csv"))


def test_a_stored_bank_takes_its_q_matrix_with_the_attributes_in_another_order(tmp_path, file):
    parts = [random_bank(12, 3, KINDS, seed=3, step_model="gdina")]
    table = distributions(parts[0]).loc[[parts[0].items[parts[0].models.index("sequential")]]]
    parts.append(read_bank(file(table.to_csv())).replace(items=["tabled"]))
    bank = cdcat.ItemBank.concat(parts)
    cdcat.write_bank(bank, tmp_path / "bank.json")
    q = bank.q_frame()[["step", "option", "key", "A3", "A1", "A2"]]
    read = read_bank(tmp_path / "bank.json", q)
    assert (read.attributes, read.models) == (("A3", "A1", "A2"), bank.models)
    moved = distributions(bank).rename(columns=lambda profile: profile[2] + profile[:2])
    assert_allclose(distributions(read), moved[list(read.profiles)])
    with pytest.raises(CdcatError, match="differ on the steps or options"):
        read_bank(tmp_path / "bank.json", q.assign(option=q.option + "!"))


def test_only_json_is_written(tmp_path):
    with pytest.raises(DataError, match=r"written as \.json"):
        cdcat.write_bank(random_bank(6, 2, KINDS, seed=1), tmp_path / "bank.csv")
    assert not list(tmp_path.iterdir())


def test_an_attribute_may_be_called_step(file):
    q = file("item,step,option\nI1,1,0\nI2,0,1\n", "q.csv")
    bank = read_bank(file("item,guess,slip\nI1,.1,.2\nI2,.1,.2\n"), q, model="dina")
    assert (bank.attributes, bank.q.tolist()) == (("step", "option"), [[1, 0], [0, 1]])
