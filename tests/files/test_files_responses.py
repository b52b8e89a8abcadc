"""Responses from files, DataFrames and arrays."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from cdcat import CdcatError, CdcatWarning, LimitError, read_responses

ITEMS = ["I1", "I2", "I3"]
EXPECTED = [[1, 0, np.nan], [0, 1, 1]]


@pytest.fixture(params=["file", "frame"])
def source(request, tmp_path):
    """The same table as a file, and as the DataFrame that pandas makes of it."""

    def make(text):
        if request.param == "frame":
            return pd.read_csv(io.StringIO(text))
        (tmp_path / "responses.csv").write_text(text)
        return tmp_path / "responses.csv"

    return make


@pytest.mark.parametrize("items", [None, ITEMS])
@pytest.mark.parametrize(
    "text",
    [
        "id,I1,I2,I3\nann,1,0,\nbo,0,1,1\n",
        "I1,I2,Student ID,I3\n1.0,FALSE,ann,.\n0,TRUE,bo,1\n",
        "pupil,school,I1,I2,I3\nann,north,1,0,NA\nbo,north,0,1,1\n",
        ",examinee,I1,I2,I3\n1,ann,1,0,NA\n2,bo,0,1,1\n",
        "examinee,item,answer\nann,I1,1\nbo,I2,1\nann,I2,0\nbo,I1,0\nbo,I3,1\nbo ,I3,1\nann,I3,\n",
        "Item,Answer,Correct,User\nI1,A,1,ann\nI2,C,0,ann\nI1,B,0,bo\nI2,A,1,bo\nI3,D,1,bo\n",
    ],
)
def test_forms_of_one_table(source, text, items):
    responses = read_responses(source(text), items)
    assert (list(responses.index), list(responses.columns)) == (["ann", "bo"], ITEMS)
    assert set(responses.dtypes) == {np.dtype("float32")}
    assert_array_equal(responses, EXPECTED)


def test_columns_are_matched_by_label(source):
    responses = read_responses(source("i3,age,I1,I2\n,12,1,0\n1,13,0,1\n"), [*ITEMS, "unused"])
    assert_array_equal(responses, [[*row, np.nan] for row in EXPECTED])


def test_items_may_be_numbers_or_have_the_name_of_another_column(source):
    assert_array_equal(read_responses(source("3,1,2\n,1,0\n1,0,1\n"), [1, 2, 3]), EXPECTED)
    names = ["id", "item", "score"]
    assert_array_equal(read_responses(source("id,item,score\n1,0,\n0,1,1\n"), names), EXPECTED)
    assert_array_equal(read_responses(source("X1,X2,X3\n1,0,\n0,1,1\n"), [1, 2, 3]), EXPECTED)


def test_responses_to_further_items_are_left_out_aloud(source):
    with pytest.warns(CdcatWarning, match="'I3'"):
        responses = read_responses(source("I1,I2,I3\n1,0,\n0,1,1\n"), ["I2", "I1"])
    assert_array_equal(responses, [[0, 1], [1, 0]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,I1,I2,I3\nann,1,1,1\nbo,1,2,1\n", "(row 3|examinee 'bo'), item 'I2': '2' is not a"),
        ("I1,I2,I3\n1,0,0.5\n", "item 'I3': '0.5'"),
        ("I1,I2,I3\n1,0,B\n", "item 'I3': 'B'"),
        ("examinee,item,answer\nann,I1,1\nbo,I2,2\n", "(row 3|examinee 'bo'), item 'I2': '2'"),
        ("examinee,item,answer\nann,I1,1\nann,I1,0\n", "'ann' has both .* 'I1'"),
        ("examinee,item,answer\nann,I1,1\n,I2,0\n", "names no examinee"),
        ("examinee,item,answer\nann,I1,1\nann,J2,0\n", "'J2'.*lack 'I2'"),
        ("E1,E2,E3\n1,0,1\n", "no item is in the responses.*'E1'.*'I1'"),
        ("I1,I2,I33\n1,0,1\n", "'I33'.*did you mean 'I3'"),
        ("I1,I2,I33\n1,0,1\n1,0,2\n0,0,2\n", "'I33'.*did you mean 'I3'"),
        ("I1,i_2,I-2,I3\n1,0,1,1\n", "'i_2', 'I-2'"),
        ("id,I1,I2,I3\nann,1,1,1\nann,1,0,1\n", "'ann' has more than one row"),
        ("item,ann,bo\nI1,1,0\n", "a column per item"),
    ],
)
def test_bad_responses(source, text, message):
    with pytest.raises(CdcatError, match=message):
        read_responses(source(text), ITEMS)


@pytest.mark.parametrize("text", ["I1,I2\n2,1\n1,1\n2,1\n", "I1,I2\n2,1\n", "I1,I2\n1,2\n2,1\n"])
def test_answers_coded_1_and_2_are_not_taken_for_ids(source, text):
    with pytest.raises(CdcatError, match="item 'I1': '2'"):
        read_responses(source(text))


@pytest.mark.parametrize(
    "text",
    ["1,0,\n0,1,1\n", "ann,1,0,NA\nbo,0,1,1\n", "V1,V2,V3\n1,0,\n0,1,1\n", "0,1,2\n1,0,\n0,1,1\n"],
)
def test_unlabelled_files_go_by_position(tmp_path, text):
    (tmp_path / "r.csv").write_text(text)
    assert_array_equal(read_responses(tmp_path / "r.csv", ITEMS), EXPECTED)
    with pytest.raises(CdcatError, match="3 columns without item IDs, for 2 items"):
        read_responses(tmp_path / "r.csv", ITEMS[:2])


@pytest.mark.parametrize(
    "values",
    [
        np.array(EXPECTED),
        [[True, False, None], [0, 1, "1"]],
        pd.DataFrame(EXPECTED).astype("Int8"),
        np.ma.masked_equal([[1, 0, 9], [0, 1, 1]], 9),
    ],
)
def test_arrays_go_by_position(values):
    assert_array_equal(read_responses(values, ITEMS), EXPECTED)
    assert list(read_responses(values).columns) == ["item1", "item2", "item3"]
    with pytest.raises(CdcatError, match="3 columns"):
        read_responses(values, ITEMS[:2])


@pytest.mark.parametrize(
    "values", [None, 3, [1, 0], [[1, 0], [1]], np.empty((0, 3)), {"I1": [1]}, [[1, 0, 1e300]]]
)
def test_other_objects_are_refused(values):
    with pytest.raises(CdcatError):
        read_responses(values, ITEMS)


def test_the_source_is_left_alone_and_a_result_reads_as_itself():
    frame = pd.DataFrame(EXPECTED, index=[7, 7], columns=ITEMS, dtype="float32")
    responses = read_responses(frame, ITEMS)
    pd.testing.assert_frame_equal(responses, frame)
    responses.iloc[0, 0] = 0
    assert_array_equal(frame, EXPECTED)


def test_a_sparse_log_is_refused_before_it_fills_memory():
    log = pd.DataFrame({"examinee": range(20_000), "item": range(20_000), "answer": 1})
    with pytest.raises(LimitError, match="20,000 examinees by 20,000 items"):
        read_responses(log)
