"""`cdcat take` on items with steps or options."""

import io
import json
import sys
from pathlib import Path

import pytest

import cdcat
from cdcat.cli import main

SAMPLE = cdcat.read_bank(Path(__file__).parents[1] / "stored" / "bank-v2.json")


@pytest.fixture
def take(tmp_path, monkeypatch, capsys):
    """Give one item of the sample. Return its answer, or the exit status, and all that is shown."""
    monkeypatch.chdir(tmp_path)

    def run(item, replies, **columns):
        metadata = {name: [cell] for name, cell in ({"text": "Well?"} | columns).items()}
        cdcat.write_bank(SAMPLE.subset([item]).replace(metadata=metadata), "one.json")
        monkeypatch.setattr(sys, "stdin", io.StringIO(replies))
        status = main(["take", "one.json", "--json"])
        printed, shown = capsys.readouterr()
        return ("refused" if status else json.loads(printed)["history"][0]["answer"]), shown

    return run


pytestmark = pytest.mark.filterwarnings("ignore:the bank cannot separate")


def test_options_are_shown_and_a_letter_is_taken_in_any_case(take):
    answer, shown = take("coded", "d\n\n41\n c \n", A=31, B=41, C="\x1b[2J311")
    assert answer == "C"
    assert "  A) 31\n  B) 41\n  C) " in shown
    assert "\x1b" not in shown
    assert shown.count("Type one of 'A', 'B', 'C', or ? to skip.") == 3


def test_options_without_texts_are_named(take):
    answer, shown = take("words", "NO\n", key="Yes")
    assert answer == "no"
    assert "Choose yes, no." in shown
    assert take("coded", "?\n")[0] is None


@pytest.mark.parametrize(
    ("replies", "score"),
    [("12\nthree\n", 2), ("12\nfour\n", 1), ("11\nthree\n", 0), ("12\n?\n", 1), ("?\n", None)],
)
def test_an_item_with_a_key_for_each_step_scores_those_before_the_first_miss(take, replies, score):
    answer, shown = take("steps", replies, key="12; Three")
    assert answer == score
    assert ("Part 2 of 2> " in shown) == (score is not None)


def test_an_item_without_a_key_asks_for_its_score(take):
    answer, shown = take("scores", "3\n-1\n1.5\n²\n1\n")
    assert answer == 1
    assert shown.count("Type a score from 0 to 2, or ? to skip.") == 4


@pytest.mark.parametrize(
    ("item", "key", "message"),
    [
        ("steps", "12", "needs 2 answers"),
        ("steps", "12;", "needs 2 answers"),
        ("coded", "a", "have the key 'B'"),
        ("plain", "", "blank for item 'plain'"),
    ],
)
def test_a_key_that_does_not_fit_its_item_is_refused_before_the_test(take, item, key, message):
    answer, shown = take(item, "1\n", key=key)
    assert answer == "refused"
    assert message in shown
    assert "Well?" not in shown
