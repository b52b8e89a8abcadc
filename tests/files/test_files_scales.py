"""Responses that are scores or options."""

import numpy as np
import pandas as pd
import pytest

from cdcat import DataError
from cdcat._bank.codes import Scale
from cdcat.files import write_csv
from cdcat.files._request import Request
from cdcat.files._responses import load_record
from cdcat.files._source import Source

ITEMS = ["right", "score", "choice"]
SCALES = {
    "score": Scale.of_scores(31, "score"),
    "choice": Scale.of_options(["A", "B", "None", "4"], "B", "choice"),
}
CODES = [[1, 2, 3], [0, 31, 1], [-1, 0, -1], [1, -1, 2]]  # the key comes last
BODY = "1,2,b\n0,31,none\n,0,NA\n1,,4.0\n"
LOG = (
    "examinee,item,answer\n1,right,1\n1,score,2\n1,choice,b\n2,choice,none\n2,score,31\n"
    "2,right,0\n3,score,0\n3,choice,\n4,right,1\n4,choice,4\n"
)


def read_record(source, items, **options):
    return load_record(Request(Source(source), items, **options))


@pytest.fixture
def read(tmp_path):
    def from_text(text, items=ITEMS, scales=SCALES, **options):
        (tmp_path / "answers.csv").write_text(text)
        return read_record(tmp_path / "answers.csv", items, scales=scales, **options)

    return from_text


def codes(record):
    return record.answers.dense(np.int8, -1).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "right,score,choice\n" + BODY,
        "Right,SCORE,choice\n" + BODY,
        "V1,V2,V3\n" + BODY,
        BODY,
        "".join(f",{line},\n" for line in BODY.splitlines()),
        "choice,id,score,right\nb,w,2,1\nNONE,x,31,0\n,y,0,\n4,z,,1\n",
        LOG,
    ],
)
def test_every_layout_gives_the_codes_and_writes_them_back(read, text, tmp_path):
    record = read(text)
    assert codes(record) == CODES
    assert record.to_frame().choice.dropna().tolist() == ["B", "None", "4"]
    assert codes(read_record(record.to_frame(), ITEMS, scales=SCALES)) == CODES
    write_csv(record.to_table(), tmp_path / "clean.csv")
    assert codes(read_record(tmp_path / "clean.csv", ITEMS, scales=SCALES)) == CODES


def test_options_that_are_0_and_1_are_not_wrong_and_right():
    scales = {"I": Scale.of_options([0, 1], 0, "I")}
    assert codes(read_record(pd.DataFrame({"I": [0, 1]}), ["I"], scales=scales)) == [[1], [0]]


def test_a_log_with_two_scores_needs_an_attempt(read):
    with pytest.raises(DataError, match="'1' has two different answers to item 'score'"):
        read(LOG + "1,score,16\n")
    assert codes(read(LOG + "1,score,16\n", attempt="last"))[0] == [1, 16, 3]


def test_right_and_wrong_beside_the_scores_of_a_log_is_queried(read):
    text, scales = "examinee,item,correct,score\n1,I,1,31\n2,I,0,2\n", {"I": SCALES["score"]}
    with pytest.raises(DataError, match="'correct' and 'score' differ"):
        read(text, ["I"], scales)
    assert codes(read(text, ["I"], scales, columns={"answer": "score"})) == [[31], [2]]


def test_codes_may_not_invent_an_option(read):
    assert codes(read("right,score,choice\n*,*,?\n", codes={"*": 0, "?": None})) == [[0, 0, -1]]
    with pytest.raises(DataError, match=r"item 'choice': '\*' is not a response"):
        read("right,score,choice\n*,1,*\n", codes={"*": 1})


@pytest.mark.parametrize(
    "text",
    ["right,score,choice\nC,2,A\n", "examinee,item,answer\n1,right,C\n1,score,2\n1,choice,A\n"],
)
def test_a_key_scores_only_the_binary_items(read, text):
    assert codes(read(text, key={"right": "C", "choice": "b"})) == [[1, 2, 0]]
    with pytest.raises(DataError, match="the key of item 'choice' is 'A'"):
        read(text, key={"right": "C", "choice": "A"})


def test_a_record_is_not_read_again_on_other_scales(read):
    with pytest.raises(DataError, match="were read as a score from 0 to 31"):
        read_record(read(BODY), ITEMS)
    with pytest.raises(DataError, match="item 'score' must be a score from 0 to 31"):
        read_record(read("1,1,0\n", scales=None), ITEMS, scales=SCALES)


def test_a_first_row_of_1_2_3_is_queried(read):
    scales = {None: Scale.of_scores(3, "any")}
    with pytest.raises(DataError, match="scores or the items' numbers"):
        read("1,2,3\n0,0,3\n", scales=scales)
    assert codes(read("1,2,3\n0,0,3\n", ["1", "2", "3"], scales)) == [[0, 0, 3]]
