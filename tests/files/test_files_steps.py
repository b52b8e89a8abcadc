"""Q-matrices with steps or options, and the responses that go with them."""

import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import cdcat
from cdcat import CdcatError, CdcatWarning, DataError, read_q, read_responses
from cdcat.cli import main

MIXED = """Item,STEP,Option,Key,add,carry,text,Option text
B,,,12,1,0,5 + 7,
P,1,,9,1,0,"4 + 5, then 9 + 3",
,2,,12,1,1,,
M,,a,,1,0,19 + 3,12
,,b,x,1,1,,22
,,c,,,,,193
"""
PLAIN = "item,step,option,key,add,carry\nB,,,,1,0\nP,1,,,1,0\nP,2,,,1,1\n"
PLAIN += "M,,a,0,1,0\nM,,b,1,1,1\nM,,c,0,0,0\n"
DESCRIBED = {
    "text": {"B": "5 + 7", "P": "4 + 5, then 9 + 3", "M": "19 + 3"},
    "key": {"B": "12", "P": "9;12"},
    "a": {"M": "12"},
    "b": {"M": "22"},
    "c": {"M": "193"},
}
QC = ",Item,Cat,A1,A2\n1,1,1,1,0\n2,1,2,0,1\n3,2,1,0,1\n"


def as_text(q):
    return q.to_csv(lineterminator="\n")


def workbook(folder):
    book = openpyxl.Workbook()
    frame = pd.read_csv(io.StringIO(MIXED))
    for row in [frame.columns, *frame.to_numpy()]:
        book.active.append([None if pd.isna(cell) else cell for cell in row])
    for area in ("A3:A4", "A5:A7", "G3:G4", "G5:G7"):
        book.active.merge_cells(area)
    book.save(folder / "q.xlsx")
    return folder / "q.xlsx"


@pytest.mark.parametrize("form", ["csv", "xlsx", "frame", "indexed", "levels", "saved again"])
def test_a_mixed_q_matrix_as_people_keep_it(form, file, tmp_path):
    frame = pd.read_csv(file(MIXED))
    given = {
        "csv": lambda: file(MIXED),
        "xlsx": lambda: workbook(tmp_path),
        "frame": lambda: frame,
        "indexed": lambda: frame.set_index("Item"),
        "levels": lambda: frame.set_index(["Item", "STEP", "Option"]),
        "saved again": lambda: file(frame.convert_dtypes().to_csv(na_rep="NA")),
    }
    q = read_q(given[form]())
    assert as_text(q) == PLAIN
    assert q.attrs["metadata"] == DESCRIBED


@pytest.mark.parametrize("keys", [("2", "", ""), ("2", "2", "2"), (0, 1, 0), ("", "TRUE", "")])
def test_the_key_is_marked_or_named(file, keys):
    text = "item,option,key,A,B\nM,1.0,{},1,0\nM,2.0,{},0,1\nM,3.0,{},0,0\n".format(*keys)
    assert as_text(read_q(file(text))) == "item,option,key,A,B\nM,1,0,1,0\nM,2,1,0,1\nM,3,0,0,0\n"


@pytest.mark.parametrize(
    "text",
    [
        "item,A,B,Max Score\nP,1,1,2\nB,0,1,1\nC,1,0,\n",
        "item,skills,max_score\nP,A;B,2\nB,B,1\nC,A,1\n",
        "item,step,A,B,max_score\nP,2,1,1,2\nP,1,1,1,\nB,,0,1,1\nC,1,1,0,1\n",
    ],
)
def test_max_score_gives_all_steps_one_q_vector(file, text):
    assert as_text(read_q(file(text))) == "item,step,A,B\nP,1,1,1\nP,2,1,1\nB,,0,1\nC,,1,0\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,step,A,B\nP,1,1,0\n,2,0,1\n,1,1,1\n", "steps must be 1 to 3"),
        ("item,step,A,B\nP,0,1,0\nP,1,0,1\n", "steps must be 1 to 2"),
        ("item,step,A,B\nP,1,1,0\n,,0,1\n", "row 3, column 'item': expected a label"),
        ("item,step,A,B\n,1,1,0\nP,2,0,1\n", "row 2, column 'item': expected a label"),
        ("item,step,A,B\nP,1,1,0\nP,2,,\nQ,1,0,1\n", "step 2 of item 'P' requires no"),
        ("item,step,A,B\nP,1,1,0\nP,2,0,1\nQ,,0,0\n", "'Q' requires no attribute"),
        ("item,step,A,B\nP,1,1,0\nP,2,,1\n", "row 3 .item 'P'., column 'A'"),
        ("item,step,A,B,points\nP,1,1,0,1\nP,2,0,1,1\n", "'points' is the same"),
        ("item,step,skill\nP,1,add\nP,2,carry\n", "each attribute needs a column"),
        ("item,option,A,B\nM,a,1,0\nM,b,0,1\n", "needs a column 'key'"),
        ("item,option,key,A,B\nM,a,1,1,0\nM,b,1,0,1\n", "needs a column 'key'"),
        ("item,option,key,A,B\nM,w,x,1,0\nM,x,,0,1\n", "needs a column 'key'"),
        ("item,option,key,A,B\nM,a,1,1,0\nM,A,0,0,1\n", "more than their case"),
        ("item,option,key,A,B,option_text\nM,A,1,1,0,2\nM,,0,0,1,3\n", "not blank"),
        ("item,option,key,X,Y,option_text,a\nM,a,1,1,0,p,algebra\nM,b,0,0,1,r,algebra\n", "rename"),
        ("item,step,A,B,max_score\nP,1,1,0,3\nP,2,0,1,3\n", "gives item 'P' 3"),
        ("item,step,A,B,max_score\nP,1,1,0,1\nP,2,0,1,2\n", "as on the item's other rows"),
        ("item,A,B,max_score\nP,1,0,1.5\nQ,0,1,2\n", "a whole number from 1 to 31"),
        ("A,B,max_score\n1,0,2\n0,1,2\n", "needs item IDs"),
    ],
)
def test_rows_that_make_no_item_are_refused_with_the_files_name(file, text, message):
    with pytest.raises(CdcatError, match=rf"table\.csv.*{message}"):
        read_q(file(text))


def test_a_column_that_differs_within_an_item_is_left_out_with_a_warning(file):
    with pytest.warns(CdcatWarning, match="'note' is left out"):
        read_q(file("item,step,A,B,note\nP,1,1,0,first\nP,2,0,1,second\n"))


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("sum,gap\n2,1\n", ["sum", "gap"]),
        ("id,S01,S02\nAnn,2,1\n", ["S01", "S02"]),
        ("examinee,item,score\nAnn,I2,1\nAnn,I1,2\n", ["I1", "I2"]),
        ("student,2,1\nAnn,1,2\n", ["1", "2"]),
    ],
)
def test_the_numbered_items_of_qc_take_the_ids_of_the_responses(file, text, items):
    read = read_responses(file(text), q=file(QC, "qc.csv"))
    assert (list(read.columns), read.iloc[0].tolist()) == (items, [2, 1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("I2,I1\n1,1\n", "the order of the columns"),
        ("grade,sum,gap\n1,2,1\n", "the responses have 3"),
        ("examinee,item,score\nAnn,sum,1\nAnn,gap,1\n", "no order of items"),
        ("sum,gap\n1,2\n", "item 'gap': '2' is not a response"),
    ],
)
def test_qc_is_not_matched_where_that_would_be_a_guess(file, text, message):
    with pytest.raises(DataError, match=message):
        read_responses(file(text), q=file(QC, "qc.csv"))


def test_gdinas_qc_gives_rs_fit_under_the_responses_ids(reference):
    folder = reference / "sequential"
    fit = cdcat.calibrate(folder / "responses.csv", folder / "r_qc.csv", "dina", False, "ml")
    expected = json.loads((folder / "fits.json").read_text())["models"]["DINA"]
    assert fit.log_likelihood == pytest.approx(expected["log_likelihood"], abs=0.01)
    assert fit.bank.q_frame().iloc[:34].equals(read_q(folder / "q.csv").iloc[:34])


@pytest.fixture
def pilot(file):
    generator = np.random.default_rng(1)
    answers = {"B": [0, 1], "P": [0, 1, 2], "M": list("aBc")}
    frame = pd.DataFrame({item: generator.choice(own, 60) for item, own in answers.items()})
    return file(frame.to_csv(index=False), "pilot.csv")


@pytest.mark.filterwarnings("ignore::cdcat.CdcatWarning")
@pytest.mark.parametrize("read", [read_q, str])
def test_the_texts_follow_into_the_bank(file, pilot, read):
    bank = cdcat.calibrate(pilot, read(file(MIXED)), "dina", starts=0).bank
    assert as_text(bank.q_frame()) == PLAIN
    assert dict(bank.metadata) == {
        column: tuple(map(own.get, "BPM")) for column, own in DESCRIBED.items()
    }


def test_responses_keep_their_scores_and_options(file):
    read = read_responses(file("m,P,B\nB,2,1\nc,,0\n", "raw.csv"), q=file(MIXED))
    assert read.to_csv(index=False).split() == ["B,P,M", "1.0,2.0,b", "0.0,,c"]


@pytest.mark.parametrize(("row", "item"), [("2,2,a", "B"), ("1,3,a", "P"), ("1,2,1", "M")])
def test_an_answer_that_its_item_does_not_take_is_refused(file, row, item):
    with pytest.raises(DataError, match=f"item '{item}': '.' is not a response"):
        read_responses(file(f"B,P,M\n0,0,a\n{row}\n", "raw.csv"), q=file(MIXED))


def test_prepare_keeps_scores_and_options(file, tmp_path, capsys):
    raw = file("name,B,P,M\nAnn,12,2,B\nBo,13,1,c\nCy,12,-,a\n", "raw.csv")
    options = ["--q", file(MIXED), "--key", file("item,key\nB,12\n", "key.csv"), "--json"]
    assert main(list(map(str, ["prepare", raw, *options, "--out", tmp_path / "out.csv"]))) == 0
    shown = json.loads(capsys.readouterr().out)
    assert (shown["attributes"], shown["share_right"]) == (["add", "carry"], 4 / 8)
    written = (tmp_path / "out.csv").read_text(encoding="utf-8-sig").replace('"', "").split()
    assert written == ["examinee,B,P,M", "Ann,1,2,b", "Bo,0,1,c", "Cy,1,,a"]


def test_prepare_doubts_the_key_among_options(file, capsys):
    raw = file("B,P,M\n" + "1,2,a\n0,1,b\n0,0,c\n" * 10, "raw.csv")
    assert main(["prepare", str(raw), "--q", str(file(MIXED)), "--json"]) == 0
    doubts = json.loads(capsys.readouterr().out)["doubts"]
    assert [doubt[:22] for doubt in doubts] == ["M: those who chose 'A'"]


@pytest.mark.filterwarnings("ignore::cdcat.CdcatWarning")
def test_a_simulation_replays_to_the_same_tests(tmp_path, capsys):
    bank = cdcat.generate.random_bank(30, 3, ["dina", "sequential", "mcdina"], seed=1)
    design = cdcat.Design(max_items=6)
    result = cdcat.simulate(bank, design, 50, seed=2)
    cdcat.files.write_csv(result.responses(), tmp_path / "answers.csv")
    for responses in (result.responses(), tmp_path / "answers.csv"):
        again = cdcat.replay(bank, design, responses, seed=2)
        assert_array_equal(again.item_positions, result.item_positions)
        assert_array_equal(again.answers, result.answers)
    assert result.answers.max() > 1
    cdcat.write_bank(bank, tmp_path / "bank.json")
    paths = [str(tmp_path / name) for name in ("bank.json", "answers.csv", "out.csv")]
    assert main(["replay", *paths[:2], "--max-items", "6", "--seed", "2", "--out", paths[2]]) == 0
    found = cdcat.files.read_csv(paths[2])["probability"]
    assert found.tolist() == pytest.approx(result.probabilities)


def test_replay_refuses_a_2_for_a_binary_item():
    bank = cdcat.generate.random_bank(8, 2, ["dina", "sequential"], seed=1)
    responses = pd.DataFrame(2, [0], bank.items)
    with pytest.raises(DataError, match=f"{bank.items[bank.models.index('dina')]}': '2' is not"):
        cdcat.replay(bank, cdcat.Design(max_items=2), responses)


@pytest.mark.filterwarnings("ignore::cdcat.CdcatWarning")
def test_the_command_calibrates_from_qc(file, tmp_path):
    pilot = file("sum,gap\n" + "2,1\n1,0\n0,0\n0,1\n" * 10, "pilot.csv")
    assert main(["calibrate", str(pilot), str(file(QC)), "--out", str(tmp_path / "b.json")]) == 0
    bank = cdcat.read_bank(tmp_path / "b.json")
    assert as_text(bank.q_frame()) == "item,step,A1,A2\nsum,1,1,0\nsum,2,0,1\ngap,,0,1\n"
    assert cdcat.calibrate(pd.read_csv(pilot), pd.read_csv(file(QC), index_col=0)).bank == bank
