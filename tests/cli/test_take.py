import io
import json
import os
import signal
import subprocess
import sys

import pytest

import cdcat
from cdcat.cli import main
from cdcat.data import ARITHMETIC

BANK = cdcat.read_bank(ARITHMETIC)
KEYS = dict(zip(BANK.metadata["text"], BANK.metadata["key"], strict=True))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def take(monkeypatch, capsys):
    def run(replies, *words):
        monkeypatch.setattr(sys, "stdin", io.StringIO(replies))
        return main(["take", *words]), *capsys.readouterr()

    return run


def one_item(text, key):
    metadata = {"text": [text], "key": [key]}
    cdcat.write_bank(cdcat.ItemBank.dina([[1]], 0.1, 0.1, metadata=metadata), "one.json")
    return "one.json"


def test_the_arithmetic_is_right_and_labelled_illustrative():
    sums = [(row, text) for row, text in enumerate(KEYS) if text.startswith("What is")]
    assert len(sums) == len(BANK) - 4
    for row, text in sums:
        assert eval(text[8:-1].replace("×", "*").replace("÷", "/")) == KEYS[text]
        assert [f" {sign} " in text for sign in "+-×÷"] == BANK.q[row, :4].tolist()
    assert set(BANK.metadata["parameters"]) == {"illustrative"}


def test_a_pupil_who_cannot_divide_is_found_out(monkeypatch, capsys):
    shown = []

    def pupil(prompt):
        shown.append(capsys.readouterr().out)
        question = shown[-1].splitlines()[-1].split(". ", 1)[1]
        return str(KEYS[question] + ("÷" in question))

    monkeypatch.setattr("builtins.input", pupil)
    assert main(["take", "--seed", "1"]) == 0
    report = capsys.readouterr().out
    assert "illustrative" in shown[0]
    assert "division          not mastered" in report
    assert "Profile 11101" in report
    assert os.listdir() == []


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_pauses_and_the_same_command_continues(take):
    words, pipe = ["--max-items", "3", "--index", "random"], subprocess.PIPE
    code = (  # a shell's background job inherits an ignored SIGINT
        "import signal, sys, cdcat.cli; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "sys.exit(cdcat.cli.main())"
    )
    command = [sys.executable, "-X", "utf8", "-u", "-c", code, "take", *words]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8") as child:
        print("1000", file=child.stdin, flush=True)
        second = next(line for line in child.stdout if line.startswith("2. "))
        child.send_signal(signal.SIGINT)
        assert child.wait() == 130
        assert child.stderr.read() == "cdcat: interrupted\n"
    status, out, err = take("?\n1000\n", *words, "--json")
    assert status == 0
    assert second in err
    assert [step["correct"] for step in json.loads(out)["history"]] == [False, None, False]


def test_a_saved_test_is_kept_and_never_overwritten(take, tmp_path):
    words = ["--max-items", "2", "--save", "mine.json"]
    status, _, err = take("1\n", *words)
    assert (status, err) == (1, "cdcat: error: the input ended before the test did\n")
    before = (tmp_path / "mine.json").read_text()
    for change in (["--max-items", "3"], ["--seed", "1"]):
        status, _, err = take("1\n", *words, *change)
        assert status == 1
        assert "--save to another file" in err
    assert (tmp_path / "mine.json").read_text() == before
    assert "2 items answered" in take("1\n", *words)[1]
    assert "2 items answered" in take("", *words)[1]


@pytest.mark.parametrize(
    ("key", "replies", "correct"),
    [
        (-7, "\nseven\n − 7x\n−7.0", True),
        (0.5, " .50 ", True),
        (0, "1e999999999", False),
        ("1,000", "1000", True),
        ("1,000", "1", False),
        ("0,5", "0.5", True),
        ("25%", "25 %", True),
        ("1/2", "2/4", False),
        ("New  York", "\nnew york", True),
        ("NaN", "nan", True),
        ("?", "?", True),
        ("B", "?", None),
    ],
)
def test_replies_are_marked_as_a_person_would(take, key, replies, correct):
    _, out, _ = take(replies + "\n", one_item("Well?", key), "--json")
    assert json.loads(out)["history"][0]["correct"] is correct


def test_keys_in_a_table_are_marked_as_they_were_written(take, r_results):
    bank = str(r_results / "faults" / "bank_keys.csv")
    _, out, _ = take("25%\n1000\n7\n", bank, "--start", "I1,I2,I3", "--max-items", "3", "--json")
    assert [step["correct"] for step in json.loads(out)["history"]] == [True] * 3


def test_item_text_cannot_command_the_terminal(take):
    _, out, _ = take("a\n", one_item("\x1b[2JChoose:\na) this", "a"))
    assert "1. \\x1b[2JChoose:\na) this\n" in out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--key", "answer"], "no column 'answer'; it has 'text', 'key'"),
        (["--index", "gdi,pwkl"], "one design"),
        (["--exposure", "priced"], "cdcat.Store"),
        (["--save", "absent/test.json"], "absent/test.json"),
        (["one.json"], "'key' is blank for item 'item1'"),
    ],
)
def test_bad_input_gets_one_message_before_any_question(take, words, message):
    one_item("Well?", None)
    status, out, err = take("", *words)
    assert (status, err.count("\n")) == (1, 1)
    assert message in err
    assert "1. " not in out
