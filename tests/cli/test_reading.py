"""From raw files to a bank by commands alone, with the options that the messages ask for."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import cdcat
from cdcat.cli import main

ITEMS = [f"I{number}" for number in range(1, 13)]
Q = np.array([[1, 0], [0, 1], [1, 1]] * 4)
KEY = dict(zip(ITEMS, "ABCD" * 3, strict=True))
N_STUDENTS = 300


@pytest.fixture
def command(tmp_path, monkeypatch, capsys, r_results):
    """Run a command among the sample files, and return its output and its messages."""
    shutil.copytree(r_results / "faults", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def call(line, status=0):
        ended = main(shlex.split(line))
        printed = capsys.readouterr()
        assert ended == status, printed.err
        return printed

    return call


@pytest.fixture
def scores(command):
    """Write an export of letters, its key and a workbook; return the last attempts' scores."""
    random = np.random.default_rng(1)
    masters = random.random((N_STUDENTS, 2)) < 0.5
    right = random.random((N_STUDENTS, 12)) < np.where(masters @ Q.T == Q.sum(axis=1), 0.9, 0.15)
    shifts = np.where(right, 0, random.integers(1, 4, right.shape))
    letters = np.array(list("ABCDabcd"))[
        (np.arange(12) + shifts) % 4 + 4 * random.integers(2, size=right.shape)
    ]
    letters[5, 3] = "-"
    right[5, 3] = False
    raw = pd.DataFrame(letters, columns=ITEMS)
    raw.insert(0, "Login", [f"s{number:03}" for number in range(N_STUDENTS)])
    raw.insert(0, "Class", "7b")
    earlier = raw.iloc[:4].assign(**dict.fromkeys(ITEMS, "c"))
    pd.concat([earlier, raw]).to_csv("raw.csv", sep=";", index=False)
    pd.Series(KEY, name="key").rename_axis("item").to_csv("key.csv")
    q = pd.DataFrame(Q, pd.Index(ITEMS, name="item"), ["add", "carry"])
    with pd.ExcelWriter("items.xlsx") as book:
        q.iloc[:, ::-1].head(3).to_excel(book, sheet_name="Draft")
        described = q.assign(text=[f"Question {item}?" for item in ITEMS], key=KEY.values())
        described.iloc[::-1].to_excel(book, sheet_name="Form A")
    return right


RAW = "raw.csv --columns examinee=Login --attempt last --codes -=0"


def test_from_a_raw_export_to_a_bank_with_its_texts(command, scores):
    line = "prepare raw.csv --key key.csv --out pilot.csv"
    assert "--columns examinee=Login" in command(line, 1).err
    assert "--attempt last" in command(f"{line} --columns examinee=Login", 1).err
    printed = command(f"prepare {RAW} --key key.csv --out pilot.csv").out
    assert printed.splitlines()[1].split() == ["300", "12", "3600", "0.000", f"{scores.mean():.3f}"]
    assert "4 repeated row(s)" in printed
    assert "Choices: '-', 'A', 'B', 'C', 'D'" in printed
    assert "'Class' is left out" in printed
    assert "Check the key" not in printed
    assert_array_equal(pd.read_csv("pilot.csv", index_col="examinee")[ITEMS], scores)

    line = "calibrate pilot.csv items.xlsx --model dina --out bank.json"
    assert "'Draft', 'Form A' holds the q? Name it with --sheet q=NAME" in command(line, 1).err
    command(f"{line} --sheet 'Form A'")
    bank = cdcat.read_bank("bank.json")
    assert bank.metadata["text"] == tuple(f"Question {item}?" for item in bank.items)
    assert bank.metadata["key"] == tuple(map(KEY.get, bank.items))
    assert np.mean(bank.levels, axis=0) == pytest.approx([0.15, 0.9], abs=0.03)


def test_calibrate_and_replay_read_a_raw_export_themselves(command, scores):
    sheets = "--sheet 'Form A' --sheet 'key=Form A'"
    line = f"calibrate {RAW} --q items.xlsx --key items.xlsx {sheets} --model dina --out bank.json"
    assert "note: 4 repeated row(s)" in command(line).err
    q = cdcat.read_q("items.xlsx", sheet="Form A")
    assert (
        cdcat.read_bank("bank.json")
        == cdcat.calibrate(pd.DataFrame(scores, columns=ITEMS), q, "dina").bank
    )
    printed = command(f"replay bank.json {RAW} --key key.csv --max-items 5").out
    assert "300 examinees" in printed
    assert "Attributes: add, carry" in printed


@pytest.mark.usefixtures("scores")
def test_a_wrong_key_is_pointed_out(command):
    Path("key.csv").write_text(f"{','.join(ITEMS)}\n{','.join('ACCD' + 'ABCE' + 'ABCD')}\n")
    assert json.loads(command(f"prepare {RAW} --key key.csv --json").out)["doubts"] == [
        "I2: those who chose 'B' did better on the other items than those who chose the key 'C'",
        "nobody chose the key of 'I8'; 'I8' has the key 'E' and answers such as 'D'",
    ]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("user,item,score\n=b,I2,1\nnone,I3,\n007,I1,0\n=b,I1,1\n007,I2,\n", ""),
        ("id,I1,I2\n007,1,\n=b,,\n1,0,1\n", ""),
        ("I1,I2\n1,9\n9,9\n", "--codes 9=none"),
        ("1 0 1\n0 . 1\n", ""),
    ],
)
def test_the_clean_file_holds_what_was_read(command, text, options):
    Path("raw.csv").write_text(text)
    command(f"prepare raw.csv --out clean.csv {options}")
    items = ["I1", "I2", "I3"]
    clean, raw = (
        cdcat.read_responses("clean.csv", items),
        cdcat.read_responses("raw.csv", items, codes={9: None}),
    )
    assert list(clean.index) == list(map(str, raw.index))
    assert_array_equal(clean, raw)


@pytest.mark.parametrize(
    "line",
    [
        "prepare r_abcd.csv",
        "prepare r_dup.csv",
        "prepare r_long_tf.csv",
        "prepare r_mplus3.dat",
        "prepare r_three.csv --q q_tr_cp1254.csv --items I1,I2",
    ],
)
def test_the_option_in_a_message_can_be_typed_as_it_stands(command, line):
    option = re.findall(r"--\w+ [\w=]+", command(line, 1).err)[0]
    command(f"{line} {option}")


@pytest.mark.filterwarnings("ignore::cdcat.CdcatWarning")
@pytest.mark.parametrize("name", ["check", "simulate --max-items 2 --examinees 5"])
def test_a_command_shows_the_attributes_and_takes_their_names(command, name):
    assert "calculator" in command(f"{name} bank_calc_after.csv --model dina").out
    assert "with --attributes" in command(f"{name} bank_points.csv --model dina", 1).err
    printed = command(f"{name} bank_calc_after.csv --model dina --attributes add,carry").out
    assert "carry" in printed
    assert "calculator" not in printed


def test_codes_may_hold_minus_signs_and_commas(command):
    Path("raw.csv").write_text("id;I1;I2\na;0,5;-99\nb;2;0\n")
    read = json.loads(command("prepare raw.csv --codes -99=none,0,5=0 --codes 2=1 --json").out)
    assert (read["share_missing"], read["share_right"]) == (0.25, pytest.approx(1 / 3))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("prepare r_9.csv --codes 9=2,-99=0", "should look like 9=none"),
        ("prepare r_9.csv --columns id", "should look like examinee="),
        ("prepare r_9.csv --columns 'examinee=a key= b'", "no column 'a key= b'"),
        ("calibrate r_three.csv q_long.csv --fixed bank_retired.csv", "a column 'model', since"),
        ("prepare r_9.csv --sheet A", "only an .xlsx workbook takes --sheet"),
        ("prepare r_three.csv --out r_three.csv", "would be overwritten"),
        ("prepare r_abcd.csv --key q_text.csv --out q_text.csv", "would be overwritten"),
        ("replay bank_lcdm.csv r_9.csv --key q_text.csv --out q_text.csv", "would be overwritten"),
        ("calibrate r_9.csv q_long.csv --key q_text.csv --mastery q_text.csv", "overwritten"),
    ],
)
def test_bad_options_get_a_message(command, line, message):
    assert message in command(line, 1).err


def test_prepare_names_an_item_of_q_that_has_no_column(command):
    Path("raw.csv").write_text("id,I1,I3\na,1,0\n")
    assert "no column or no answers: 'I2'" in command("prepare raw.csv --q q_text.csv").out


@pytest.mark.usefixtures("scores")
def test_one_option_names_several_sheets(command):
    line = f"prepare {RAW} --q items.xlsx --key items.xlsx --sheet 'q=Form A,key=Form A' --json"
    assert json.loads(command(line).out)["items"] == len(ITEMS)


@pytest.mark.parametrize(("names", "cells"), [("", ""), (",guess,slip,model", ",.1,.1,dina")])
def test_take_finds_its_columns_in_any_letter_case(command, monkeypatch, names, cells):
    Path("own.csv").write_text(f"item,add,Text,KEY{names}\nI1,1,Half of 1?,0.5{cells}\n")
    monkeypatch.setattr("builtins.input", lambda prompt: "0,50")
    assert "Half of 1?" in command("take own.csv").out
