"""Pilots and Q-matrices that mix binary items with scores and options, and could be misread."""

import io

import numpy as np
import pandas as pd
import pytest

import cdcat
from cdcat import BankError, CdcatWarning, DataError, ItemBank, read_q, read_responses
from cdcat.files import read_record
from cdcat.generate import random_bank, random_responses
from cdcat.nonparametric import flat_bank

DESIGN = cdcat.Design(max_items=3)


def mixed_q(options="ABC"):
    """B is binary, P has two steps, and the key of M is its first option."""
    key, *others = options
    text = f"item,step,option,key,a,b\nB,,,,1,0\nP,1,,,1,0\nP,2,,,0,1\nM,,{key},1,1,1\n"
    text += "".join(f"M,,{option},0,0,0\n" for option in others)
    return read_q(pd.read_csv(io.StringIO(text), dtype=str))


@pytest.fixture(params=["wide", "log"])
def pilot(request, file):
    def saved(**columns):
        frame = pd.DataFrame(columns).rename_axis("student").reset_index()
        if request.param == "log":
            frame = frame.melt("student", var_name="item", value_name="answer")
        return file(frame.to_csv(index=False))

    return saved


@pytest.mark.parametrize(("right", "wrong"), ["21", "TF"])
def test_codes_do_not_swap_two_options(pilot, right, wrong):
    cells, q = [wrong, right], mixed_q([wrong, right])
    read = read_responses(pilot(B=cells, M=cells), q=q, codes={wrong: 0, right: 1})
    assert (read.B.tolist(), read.M.tolist()) == ([0, 1], cells)


@pytest.mark.parametrize("codes", [{2: 0}, {1: 0, 2: 1}, {2: None}, {"c": None}])
def test_a_code_for_an_items_own_answer_has_two_readings(pilot, codes):
    with pytest.raises(DataError, match="own answers, and codes= gives it another meaning"):
        read_responses(pilot(P=[1, 2], M=["A", "C"]), q=mixed_q(), codes=codes)


@pytest.mark.parametrize("options", ["AB", "ABC"])
def test_an_omission_that_counts_as_wrong_is_no_option(pilot, options):
    path = pilot(B=["-", 1], P=["-", 2], M=["-", "B"])
    with pytest.warns(CdcatWarning, match="'-' is no option") as caught:
        read = read_responses(path, q=mixed_q(options), codes={"-": 0})
    assert read.to_csv(index=False).split() == ["B,P,M", "0.0,0.0,", "1.0,2.0,B"]
    assert read.attrs["left_out"] == [str(warning.message) for warning in caught]


@pytest.mark.parametrize("item", "PM")
def test_a_misnamed_column_of_scores_or_options_is_not_dropped(item):
    frame = pd.DataFrame({"id": ["Ann", "Bo"], "B": [0, 1], "P": [1, 2], "M": ["A", "C"]})
    with pytest.raises(DataError, match=f"'other', which no item is called, and lack '{item}'"):
        read_responses(frame.rename(columns={item: "other"}), q=mixed_q())
    with pytest.warns(CdcatWarning, match="'other' is left out"):
        read_responses(frame.assign(other=frame[item]), q=mixed_q())
    read = read_responses(frame.drop(columns=item).assign(age=[11, 12]), q=mixed_q())
    assert read.attrs["left_out"] == ["column 'age' is left out"]


@pytest.mark.parametrize(
    ("keys", "joined"), [(("4", "4"), "4;4"), (("4;5", "4;5"), "4;5"), (("4;5", ""), "4;5")]
)
def test_steps_may_have_the_same_right_answer(file, keys, joined):
    q = read_q(file("item,step,key,a,b\nP,1,{},1,0\nP,2,{},0,1\n".format(*keys)))
    assert q.attrs["metadata"]["key"] == {"P": joined}


def test_a_log_of_right_and_wrong_does_not_pass_for_scores(file):
    text = "student,item,correct\nAnn,B,1\nAnn,P,{}\n"
    with pytest.raises(DataError, match="'correct' says right or wrong, but item 'P'"):
        read_responses(file(text.format(1)), q=mixed_q())
    named = read_responses(file(text.format(1)), q=mixed_q(), columns={"answer": "correct"})
    assert named.P.tolist() == [1]
    assert read_responses(file(text.format("")), q=mixed_q()).B.tolist() == [1]


def test_a_top_score_that_nobody_has_gives_a_warning(pilot):
    with pytest.warns(CdcatWarning, match="top score of 'P'; the best on 'P' is 1 of 2"):
        read_responses(pilot(B=[0] * 21, P=[0, 1] * 10 + [None]), q=mixed_q())
    for scores in ([0, 1] * 9, [0, 1] * 10 + [2]):
        read_responses(pilot(B=0, P=scores), q=mixed_q())


def test_calibrate_and_replay_query_a_pilot_of_0_and_1():
    bank = random_bank(8, 2, "sequential", seed=1, n_answers=3)
    responses = random_responses(bank.right_or_wrong(), 100, seed=1)
    with pytest.warns(CdcatWarning, match="If these answers are right or wrong"):
        cdcat.replay(bank, DESIGN, responses)
    with pytest.warns(CdcatWarning, match="If these answers are right or wrong"):
        cdcat.calibrate(responses, bank.q_frame(), "dina", starts=0)


def test_a_key_may_repeat_the_top_score(pilot):
    options = {"q": mixed_q(), "key": "0"}
    read = read_responses(pilot(B=["D", "D", "C"], P=[2, 1, 2]), **options)
    assert (read.B.tolist(), read.P.tolist()) == ([1, 0], [1, 2])
    with pytest.raises(DataError, match="the key of item 'P' is '1'"):
        read_responses(pilot(B=["D", "D"], P=[1, 1]), **options)
    with pytest.raises(DataError, match="'9' is not a response"):  # the other keys are letters
        read_responses(pilot(B=["D", "D", "9"], P=[2, 1, 2]), **options)


@pytest.mark.parametrize("read", [read_q, lambda path: cdcat.read_bank(path, model="dina")])
def test_an_item_with_one_row_has_no_second_step(file, read):
    with pytest.raises(DataError, match=r"row 2, column 'step'.*'max_score'"):
        read(file("item,step,a,b,guess,slip\nI1,2,1,0,.1,.1\nI2,1,0,1,.1,.1\n"))


@pytest.mark.parametrize(
    ("text", "attributes"),
    [
        ("item,step,a,b\nI1,1,1,0\nI2,1,0,1\n", ["a", "b"]),
        ("item,step,option,key,a,b\nI1,1,,,1,0\nI2,,,,0,1\n", ["a", "b"]),
        ("item,step,b\nI1,1,0\nI2,0,1\n", ["step", "b"]),
        ("item,step,b\nI1,1,\nI2,,1\n", ["step", "b"]),
    ],
)
def test_binary_items_may_be_their_own_first_step(file, text, attributes):
    q = read_q(file(text))
    assert (list(q.columns), q.to_numpy().tolist(), q.attrs) == (attributes, [[1, 0], [0, 1]], {})


def test_the_binary_items_of_a_mixed_q_matrix_make_a_flat_bank(file):
    q = read_q(file("item,step,a,b,text\nI1,,1,0,add\nI2,,0,1,sum\nP,1,1,0,both\nP,2,0,1,\n"))
    bank = flat_bank(q.loc[["I1", "I2"]])
    assert (bank.q.tolist(), dict(bank.metadata)) == ([[1, 0], [0, 1]], {"text": ("add", "sum")})
    q.attrs = {}
    assert flat_bank(q.loc[["I1", "I2"]]).attributes == ("a", "b")


def test_an_option_called_1_0_keeps_its_name():
    q = mixed_q(["1.0", "0.5"])
    assert read_responses(pd.DataFrame({"M": [0.5, 1.0]}), q=q).M.tolist() == ["0.5", "1.0"]


def test_the_q_frame_of_tables_calibrates_their_answers():
    chances = pd.DataFrame({"0": [0.7, 0.2, 0.1], "1": [0.1, 0.1, 0.8]})
    tables = {"P": chances, "Q": chances, "M": chances.set_axis(list("xyz"))}
    bank = ItemBank.from_distributions(pd.DataFrame({"a": 1}, list(tables)), tables, {"M": "z"})
    responses = random_responses(bank, 4000, seed=1)
    fitted = cdcat.calibrate(responses, bank.q_frame(), starts=0).bank
    assert fitted.models == ("sequential", "sequential", "mcdina")
    np.testing.assert_allclose(fitted.chances, bank.chances, atol=0.05)
    held = cdcat.calibrate(responses, bank.q_frame(), fixed=bank.subset(["P", "M"]), starts=0)
    assert held.bank.models == ("table", "sequential", "table")


def test_options_in_another_order():
    bank = random_bank(8, 2, "mcdina", seed=1)
    q, responses = bank.q_frame(), random_responses(bank, 200, seed=1)
    fixed, turned = bank.subset(bank.items[:-1]), q.sort_values("option", ascending=False)
    turned = turned.loc[list(bank.items)]
    fits = [cdcat.calibrate(responses, one, fixed=fixed, starts=0) for one in (q, turned)]
    assert fits[1].log_likelihood == pytest.approx(fits[0].log_likelihood, abs=0.01)
    with pytest.raises(BankError, match="other steps or options"):
        cdcat.calibrate(responses, turned.assign(option=q.option.to_numpy()), fixed=fixed)
    with pytest.raises(DataError, match="options in the same order"):
        cdcat.replay(bank, DESIGN, read_record(responses, q=turned))
