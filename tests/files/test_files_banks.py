"""Banks, Q-matrices and priors from files."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cdcat
from cdcat import CdcatError, ItemBank, LimitError
from cdcat.files import write_csv

STORED = Path(__file__).parents[1] / "stored" / "bank-v1.json"
GUESS_SLIP = "item,add,carry,guess,slip,model\nI1,1,0,0.1,0.2,dina\nI2,1,1,0.25,0.5,DINO\n"
PROFILES = "item,11,01,10,00\nI1,0.8,0.1,0.8,0.1\nI2,0.5,0.5,0.5,0.25\n"
SUCCESS = [[0.1, 0.1, 0.8, 0.8], [0.25, 0.5, 0.5, 0.5]]


def stored_bank():
    return ItemBank.from_levels(
        [[1, 0, 0], [0, 1, 1], [1, 1, 0], [1, 0, 1], [0, 0, 1], [0, 1, 1]],
        [[0, 1], [0.2, 0.9], [0.1, 0.3, 0.5, 0.7], [0.1, 0.25, 0.5, 0.75], [1 / 3, 0.9], [0.2] * 4],
        ["dina", "dino", "acdm", "llm", "rrum", "gdina"],
        items=["007", "NA", "Größe", "=1+1", "分数", "last"],
        attributes=["add", "carry", "borrow"],
        hierarchy=[("add", "carry")],
        prior={"000": 0.3, "001": 0.05, "100": 0.15, "101": 0.1, "110": 0.15, "111": 0.25},
        metadata={"mixed": ["a\nb", 1, 1.0, True, None, ""], "content": list("aabbcc")},
    )


def test_a_bank_stored_by_version_1_opens():
    assert cdcat.read_bank(STORED) == stored_bank()


@given(seed=st.integers(0, 2**32), items=st.sets(st.text(min_size=1).filter(str.strip), min_size=1))
def test_json_loses_nothing(tmp_path_factory, seed, items):
    rng, items = np.random.default_rng(seed), sorted(items)
    q = rng.integers(1, 8, size=(len(items), 1)) >> np.arange(3) & 1
    bank = ItemBank.gdina(
        q,
        [rng.random(2 ** row.sum()) for row in q],
        items=items,
        prior=rng.dirichlet(np.ones(8)),
        metadata={"text": items},
    )
    path = tmp_path_factory.mktemp("json") / "bank.json"
    cdcat.write_bank(bank, path)
    assert cdcat.read_bank(path) == bank


def test_json_needs_no_pandas():
    code = "import sys, cdcat; cdcat.read_bank(sys.argv[1]); sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, STORED]).returncode == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "version 3.*upgrade"),
        ({"format": "other"}, "not a bank"),
        ({"priors": {}}, "unknown fields: 'priors'"),
        ({"items": [{"id": "a"}]}, "item number 1 needs a field 'model'"),
    ],
)
def test_damaged_json(file, change, message):
    stored = json.loads(STORED.read_bytes()) | change
    with pytest.raises(CdcatError, match=message):
        cdcat.read_bank(file(json.dumps(stored), "bank.json"))


def test_json_takes_a_new_prior_but_no_other_q():
    bank = stored_bank()
    uniform = dict.fromkeys(bank.profiles, 1 / 6)
    assert cdcat.read_bank(STORED, q=bank.q, prior=uniform).prior == pytest.approx([1 / 6] * 6)
    with pytest.raises(CdcatError, match="differ on the attributes of '007'"):
        cdcat.read_bank(STORED, q=bank.q[::-1])


def test_a_bank_is_not_written_as_a_table(tmp_path):
    with pytest.raises(CdcatError, match=r"written as \.json"):
        cdcat.write_bank(stored_bank(), tmp_path / "bank.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text",
    [
        GUESS_SLIP,
        PROFILES,
        "Slip,Guess,Model,add,carry,Item ID\n20%,10%,dina,x,,I1\n0.5,0.25,dino,x,x,I2\n",
        ",11,1,10,0\nI1,0.8,0.1,0.8,0.1\nI2,0.5,0.5,0.5,0.25\n",
        "item,a,b,11,01,10,00\nI1,1,0,0.8,0.1,0.8,0.1\nI2,1,1,0.5,0.5,0.5,0.25\n",
    ],
)
def test_forms_of_one_bank(file, text):
    bank = cdcat.read_bank(file(text))
    assert (bank.items, bank.q.tolist(), dict(bank.metadata)) == (
        ("I1", "I2"),
        [[1, 0], [1, 1]],
        {},
    )
    assert bank.success.tolist() == SUCCESS


def test_further_columns_are_metadata(file):
    path = file(
        "item,add,guess,slip,model,key,code,standard,seconds,text\n"
        'I1,1,0.1,0.2,dina,0,007,1.1,12.5,"1, 2 or\n3?"\nI2,1,0.1,0.2,dina,1,12,1.10,NA,NA\n'
    )
    assert dict(cdcat.read_bank(path).metadata) == {
        "key": (0, 1),
        "code": ("007", "12"),
        "standard": ("1.1", "1.10"),
        "seconds": (12.5, None),
        "text": ("1, 2 or\n3?", "NA"),
    }


def test_a_second_block_of_zeros_and_ones_is_not_guessed_at(file):
    path = file("item,add,guess,slip,model,calculator\nI1,1,0.1,0.2,dina,0\nI2,1,0.1,0.2,dina,1\n")
    with pytest.raises(CdcatError, match=r"'add'.*'calculator'.*attributes="):
        cdcat.read_bank(path)
    assert dict(cdcat.read_bank(path, attributes=["add"]).metadata) == {"calculator": (0, 1)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GUESS_SLIP.replace("I2,1,1", "I2,1,l"), r"row 3 \(item 'I2'\), column 'carry'.*'l'"),
        (GUESS_SLIP.replace("I2,1,1", "I2,11,1"), "column 'add'.*'11'"),
        (GUESS_SLIP.replace("I2,1,1", "I2,1,"), "column 'carry'.*blank"),
        (GUESS_SLIP.replace("I2,1,1", "I2,0,0"), "'I2' requires no attribute"),
        (GUESS_SLIP.replace("carry", "key"), "'key' may or may not be an attribute"),
        (GUESS_SLIP.replace("I2", "I1"), "duplicate label 'I1'"),
        (GUESS_SLIP.replace("0.25", "1.22"), "'I2' has guess 1.22"),
        (GUESS_SLIP.replace("DINO", ""), "model of item 'I2'"),
        (GUESS_SLIP.replace("model", "note"), "names no model"),
        ("item,guess,slip,model\nI1,0.1,0.2,dina\n", "q="),
        (PROFILES.replace("0.25", "-0.0001"), "'I2' has success probability -0.0001"),
        (PROFILES.replace("0.25", "NaN"), "item 'I2'.*'NaN'"),
        (PROFILES.replace("0.25", "0.5"), "'I2' requires no attribute"),
        (PROFILES.replace(",01,", ",001,"), "'001' does not have 2 digits"),
        (PROFILES.replace(",01,", ",O1,"), "omits 1 .*'01'"),
        ("0.1,0.1,0.8,0.8\n0.25,0.5,0.5,0.5\n", "profile strings"),
        ("item,V1,V2,V3,V4\nI1,0.1,0.1,0.8,0.8\n", "profile strings"),
    ],
)
def test_bad_banks(file, text, message):
    with pytest.raises(CdcatError, match=f"table.csv: .*{message}"):
        cdcat.read_bank(file(text))


def test_model_fills_blanks_but_contradicts_nothing(file):
    assert cdcat.read_bank(file(GUESS_SLIP.replace("dina", "")), model="acdm").models == (
        "acdm",
        "dino",
    )
    with pytest.raises(CdcatError, match="'I2' is dino in the file"):
        cdcat.read_bank(file(GUESS_SLIP), model="dina")


def test_one_attribute_and_certain_answers(file):
    assert cdcat.read_bank(file("item,0,1\nI1,0,1\n")).success.tolist() == [[0, 1]]


def test_too_many_attributes(file):
    with pytest.raises(LimitError, match="limit"):
        cdcat.read_bank(file(f"item,{'0' * 40},{'1' * 40}\nI1,0.1,0.9\n"))


def test_a_table_of_some_profiles_needs_its_hierarchy(file):
    path = file("item,00,10,11\nI1,0.1,0.9,0.9\nI2,0.2,0.2,0.8\n")
    with pytest.raises(CdcatError, match=r"'01'.*hierarchy"):
        cdcat.read_bank(path)
    bank = cdcat.read_bank(path, attributes=["a", "b"], hierarchy=iter([("a", "b")]))
    assert (bank.profiles, bank.q.tolist()) == (("00", "10", "11"), [[1, 0], [0, 1]])


@given(seed=st.integers(0, 2**32))
def test_q_is_inferred_from_profiles_in_any_order(tmp_path_factory, seed):
    rng = np.random.default_rng(seed)
    q = rng.integers(1, 16, size=(6, 1)) >> np.arange(4) & 1
    bank = ItemBank.gdina(q, [rng.random(2 ** row.sum()) for row in q])
    path = tmp_path_factory.mktemp("profiles") / "bank.csv"
    write_csv(bank.to_frame().iloc[:, rng.permutation(16)], path)
    assert cdcat.read_bank(path) == bank


@pytest.mark.parametrize("q_text", ["item,a,b\nITEM.2,1,1\nItem 1,1,0\n", ",a,b\n2,1,1\n1,1,0\n"])
def test_rows_of_q_are_matched_by_label(file, q_text):
    path = file(",guess,slip\nItem 2,0.25,0.5\nItem 1,0.1,0.2\n")
    bank = cdcat.read_bank(path, q=file(q_text, "q.csv"), model="dina")
    assert (bank.items, bank.q.tolist()) == (("Item 2", "Item 1"), [[1, 1], [1, 0]])


def test_a_q_for_other_items_is_refused(file):
    q = pd.DataFrame([[1, 0], [1, 1]], index=["I1", "I3"])
    with pytest.raises(CdcatError, match="no entry for 'I2'"):
        cdcat.read_bank(file(PROFILES), q=q)


def test_probitem_follows_the_order_of_q(file):
    path = file(
        "item,nessskill,skillcomb,prob\nI1,b,A0,0.1\nI1,b,A1,0.9\nI2,two-step,A0,0.2\n"
        "I2,two-step,A1,0.8\nI3,b-two-step,A00,0.1\nI3,b-two-step,A10,0.3\n"
        "I3,b-two-step,A01,0.5\nI3,b-two-step,A11,0.7\n"
    )
    with pytest.raises(CdcatError, match="hyphens"):
        cdcat.read_bank(path)
    bank = cdcat.read_bank(path, attributes=["two-step", "b"])
    assert bank.probabilities("I3") == {"00": 0.1, "01": 0.3, "10": 0.5, "11": 0.7}


def test_probitem_does_not_guess_the_order_that_a_prior_depends_on(file):
    path = file("item,nessskill,skillcomb,prob\nI,b,A0,.1\nI,b,A1,.9\nJ,a,A0,.2\nJ,a,A1,.8\n")
    with pytest.raises(CdcatError, match="order of the attributes"):
        cdcat.read_bank(path, prior={"00": 0.1, "01": 0.2, "10": 0.3, "11": 0.4})


@pytest.mark.parametrize(
    ("text", "items", "attributes"),
    [
        ("item,a,b\nNA,1,0\n007,1,1\n", ["NA", "007"], ["a", "b"]),
        ("task,a,b,text\nI1,TRUE,FALSE,one\nI2,1.0,1,two\n", ["I1", "I2"], ["a", "b"]),
        ("a,b\n1,\n1,1\n", [0, 1], ["a", "b"]),
        ("item,1,2\nI1,1,0\nI2,1,1\n", ["I1", "I2"], ["1", "2"]),
        ("I1,1,0\nI2,1,1\n", ["I1", "I2"], [0, 1]),
        ("item,content,text\nI1,1,0\nI2,1,1\n", ["I1", "I2"], ["content", "text"]),
        ("# a,b\n1,0\n1,1\n", [0, 1], ["a", "b"]),
        ("1 0\n1 1\n", [0, 1], [0, 1]),
    ],
)
def test_forms_of_q(file, text, items, attributes):
    q = cdcat.read_q(file(text))
    assert (list(q.index), list(q.columns)) == (items, attributes)
    assert q.to_numpy().tolist() == [[1, 0], [1, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,l,0\n0,1,1\n", "row 1.*'l'"),
        ("a,b\nl,0\n1,1\n0,1\n", "row 2, column 'a'"),
        ("item,a,b\nI1,1,ja\nI2,1,nein\n", "'b' may or may not be an attribute"),
        ("item,a,anchor\nI1,1,0\n", "'anchor' may or may not be an attribute"),
        ("item,a,a\nI1,1,0\n", "duplicate label 'a'"),
        ("item,a,b\nI1,1,0\nI1,0,1\n", "duplicate label 'I1'"),
        ("item,a,b\nI1,1,0\nI2,0,0\n", "'I2' requires no attribute"),
    ],
)
def test_bad_q(file, text, message):
    with pytest.raises(CdcatError, match=message):
        cdcat.read_q(file(text))


@pytest.mark.parametrize(
    "text",
    [
        "profile,probability\n10,0.3\n00,0.0998\n11,0.4\n01,0.2\n",
        "10;0,3\n0;0,0998\n11;0,4\n1;0,2\n",
        "X10,X00,X11,X01\n0.3,0.0998,0.4,0.2\n",
        ",n,prob,pattern\n0,30,0.3,10\n1,10,0.0998,00\n2,40,0.4,11\n3,20,0.2,01\n",
    ],
)
def test_a_prior_is_matched_by_label_and_normalised(file, text):
    bank = cdcat.read_bank(file(PROFILES), prior=file(text, "prior.csv"))
    assert bank.prior == pytest.approx(np.array([0.0998, 0.2, 0.3, 0.4]) / 0.9998)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.1\n0.2\n0.3\n0.4\n", "needs its label"),
        (",x\n1,0.1\n2,0.2\n3,0.3\n4,0.4\n", "needs its label"),
        ("00,0.1\n01,0.2\n10,0.3\n11,0.3\n", "sum to 1, not 0.9"),
        ("00,0.5\n01,0.2\n11,0.3\n", "omits 1 .*'10'"),
        ("00,0.5\n01,0.2\n01,0.3\n", "'01' is listed more than once"),
        ("00,0.6\n01,0.2\n10,-0.1\n11,0.3\n", "-0.1 for '10'"),
    ],
)
def test_bad_priors(file, text, message):
    with pytest.raises(CdcatError, match=message):
        cdcat.read_bank(file(PROFILES), prior=file(text, "prior.csv"))
