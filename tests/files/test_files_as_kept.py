"""Small files as people keep them: each gives its value, or a message with the option it needs."""

import math
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import cdcat
from cdcat import CdcatError, CdcatWarning, read_bank, read_prior, read_q, read_responses
from cdcat.files import read_csv, write_csv

FOLDER = Path(__file__).parents[1] / "data" / "faults"
THREE = {"I1": [1, 0], "I2": [0, 1], "I3": [1, 1]}
FOUR = {"I1": [1, 0], "I2": [0, 1], "I3": [1, 1], "I4": [1, 0]}
SKILLS = ["add", "carry"]


@pytest.fixture(autouse=True)
def in_the_folder(monkeypatch):
    monkeypatch.chdir(FOLDER)


def rows(frame):
    """Return each row by its label, with None for a missing value."""
    cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return dict(zip(frame.index, cells, strict=True))


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("r_three.csv", {}, {"a": [1, 0, 1], "b": [0, 0, 0], "c": [1, 1, 1], "d": [0, 1, 0]}),
        ("r_blank_row.csv", {}, {0: [1, 1, 1], 1: [None] * 3, 2: [0, 0, 0]}),
        ("r_nbsp.csv", {}, {"Ann Lee": [1, 0], "Bo Chan": [0, None]}),
        ("order_log.csv", {"items": [1, 2, 3]}, {"u1": [0, 1, 1], "u2": [1, 0, 0]}),
        ("r_long_tf.csv", {"columns": {"answer": "points"}}, {"Ann": [1, 1], "Bo": [0, 1]}),
        ("r_long_tf.csv", {"key": {"I1": False, "I2": True}}, {"Ann": [1, 1], "Bo": [0, 1]}),
        ("r_task.csv", {"columns": {"item": "task"}}, {"07": [1, 0], "08": [1, None]}),
        ("r_problem_id.csv", {"columns": {"item": "problem_id"}}, {"7": [1, 0], "8": [1, None]}),
        (
            "r_mplus3.dat",
            {"columns": {"examinee": 4}},
            {"101": [1, 0, 1], "102": [0, 0, 1], "103": [1, 1, 0]},
        ),
        ("r_abcd.csv", {"key": "KEY"}, {"a": [1, 0], "b": [0, 1]}),
        ("r_9.csv", {"codes": {9: None, -99: None}}, {"a": [1, None], "b": [None, 0]}),
        (
            "r_gf.csv",
            {"codes": {"1.00 / 1": 1, "0.00 / 1": 0}},
            {"a@example.com": [1, 0], "b@example.com": [0, 1]},
        ),
        ("r_attempts.csv", {"attempt": "first"}, {"u1": [0], "u2": [1]}),
        ("r_attempts.csv", {"attempt": "last"}, {"u1": [1], "u2": [1]}),
        ("r_dup.csv", {"attempt": "first"}, {"7": [1, 0], "8": [0, 0]}),
        ("r_dup.csv", {"attempt": "last"}, {"7": [1, 1], "8": [0, 0]}),
        (
            "r_repeated_id.csv",
            {"attempt": "last"},
            {"1": [1, 1], "2": [0, 0], "3": [1, 1], "4": [0, 0]},
        ),
    ],
)
def test_responses(name, options, expected):
    assert rows(read_responses(name, **options)) == expected


@pytest.mark.parametrize(
    ("read", "name", "message"),
    [
        (read_responses, "r_repeated_id.csv", "examinee '4' has more than one row.*attempt="),
        (read_responses, "r_dup.csv", "examinee '7' has more than one row.*attempt="),
        (read_responses, "r_attempts.csv", "'u1' has both .*attempt="),
        (read_responses, "r_long_tf.csv", "columns={'answer': 'points'}"),
        (read_responses, "r_task.csv", "'task'.*columns="),
        (read_responses, "r_problem_id.csv", "'problem_id'.*columns="),
        (read_responses, "r_mplus3.dat", "columns={'examinee': 4}"),
        (read_responses, "r_abcd.csv", "key='KEY'"),
        (read_responses, "r_9.csv", "'-99' is not a response.*codes="),
        (read_responses, "r_gf.csv", "codes="),
        (read_q, "q_tr_cp1254.csv", "encoding='cp1254'"),
        (read_q, "q_zh_gbk.csv", "encoding='gb18030'"),
        (read_bank, "bank_points.csv", "'points' is the same for every item.*attributes="),
        (read_bank, "bank_pandas_slip_guess.csv", "may be guess and slip"),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(read, name, message):
    with pytest.raises(CdcatError, match=f"{name}: .*{message}"):
        read(name, **({"model": "dina"} if read is read_bank else {}))


def test_a_row_of_points_is_no_student():
    with pytest.warns(CdcatWarning, match="'Points Possible'"):
        assert rows(read_responses("r_keyrow.csv")) == {"Ann": [1, 0, 1], "Bo": [0, 0, 1]}


def test_moodle_keeps_its_identities(file):
    expected = {"a@example.com": [1, 0], "b@example.com": [0, 1], "c@example.com": [1, 1]}
    with pytest.warns(CdcatWarning, match="'Overall average'"):
        assert rows(read_responses("r_moodle_avg.csv", codes={"-": 0})) == expected
    without_mean = file(Path("r_moodle_avg.csv").read_text().partition("Overall")[0])
    responses = read_responses(without_mean)
    assert rows(responses) == expected | {"a@example.com": [1, None]}
    assert responses.attrs["left_out"] == ["column 'Surname', 'First name', 'State' is left out"]


@pytest.mark.parametrize("read", [str, read_responses, cdcat.files.read_record])
def test_a_log_gives_no_order_to_the_rows_of_q(read):
    with pytest.raises(CdcatError, match="no order of items"):
        cdcat.calibrate(read("order_log.csv"), read_q("order_q.csv"))


@pytest.mark.parametrize(
    ("name", "options", "attributes", "expected"),
    [
        ("order_q.csv", {}, [0, 1], {0: [1, 0], 1: [0, 1], 2: [1, 1]}),
        ("q_long.csv", {}, SKILLS, THREE),
        ("q_type.csv", {}, SKILLS, THREE),
        ("q_codes.csv", {}, ["1", "2"], {"1": [1, 0], "2": [0, 1], "3": [1, 1]}),
        ("q_calculator.csv", {"attributes": SKILLS}, SKILLS, FOUR),
        (
            "q_marks.csv",
            {},
            [0, 1, 2],
            {"I1": [1, 0, 0], "I2": [0, 1, 0], "I3": [0, 0, 1], "I4": [1, 1, 0], "I5": [1, 1, 1]},
        ),
        (
            "q_tr_cp1254.csv",
            {"encoding": "cp1254"},
            ["çıkarma", "işlem"],  # noqa: RUF001
            {"M1": [1, 0], "M2": [0, 1], "M3": [1, 1]},
        ),
        (
            "q_zh_gbk.csv",
            {"encoding": "gbk"},
            ["加法", "减法"],
            {"第1题": [1, 0], "第2题": [0, 1], "第3题": [1, 1]},
        ),
    ],
)
def test_q_matrices(name, options, attributes, expected):
    q = read_q(name, **options)
    assert (list(q.columns), rows(q)) == (attributes, expected)


def test_a_row_of_totals_is_no_item():
    with pytest.warns(CdcatWarning, match="'Total'"):
        assert rows(read_q("q_totals.csv")) == THREE


@pytest.mark.parametrize("read", [str, read_q, pd.read_csv, lambda path: read_q(path).iloc[::-1]])
def test_the_other_columns_of_q_follow_their_items_into_the_bank(read):
    bank = cdcat.calibrate("r_three.csv", read("q_text.csv"), "dina", starts=0).bank
    assert dict(zip(bank.items, zip(*bank.metadata.values(), strict=True), strict=True)) == {
        "I1": ("whole numbers", "What is 2+3?"),
        "I2": ("decimals", "What is 1.9+0.1?"),
        "I3": ("decimals", "What is 19+3?"),
    }
    assert list(bank.metadata) == ["content", "text"]


def test_new_items_bring_their_columns_to_a_fixed_bank(file):
    fixed = read_bank(file("item,add,carry,guess,slip,text\nI1,1,0,.1,.1,old\n"), model="dina")
    q = file("item,add,carry,text,form\nI3,1,1,third,B\nI2,0,1,second,A\n", "q.csv")
    bank = cdcat.calibrate("r_three.csv", q, "dina", fixed=fixed, starts=0).bank
    assert bank.items == ("I1", "I3", "I2")
    assert dict(bank.metadata) == {"text": ("old", "third", "second"), "form": (None, "B", "A")}


@pytest.mark.parametrize(
    ("name", "metadata"),
    [
        ("bank_points.csv", {"points": (1, 1, 1, 1)}),
        ("bank_calc_after.csv", {"calculator": (0, 1, 0, 1)}),
    ],
)
def test_named_attributes_leave_the_other_columns_as_metadata(name, metadata):
    bank = read_bank(name, model="dina", attributes=SKILLS)
    assert (bank.q.tolist(), dict(bank.metadata)) == (list(FOUR.values()), metadata)


def test_keys_and_labels_stay_as_written():
    assert read_bank("bank_keys.csv").metadata["key"] == ("25%", "1,000", "7")
    bank = read_bank("bank_zh_utf8.csv", model="dina")
    assert (bank.items[0], bank.attributes) == ("第1题", ("加法", "减法"))


def test_a_retired_item_is_never_offered():
    session = cdcat.Session(read_bank("bank_retired.csv", model="dina"), cdcat.Design(max_items=2))
    while (item := session.next_item()) is not None:
        session.answer(item, True)
    assert {step.item for step in session.history()} == {"I2", "I3"}


def test_lcdm_terms_are_log_odds():
    bank = read_bank("bank_lcdm.csv")
    assert (bank.attributes, bank.q.tolist()) == (("add", "carry"), list(THREE.values()))
    log_odds = [[-1.5, -1.5, 1.5, 1.5], [-1, 1.5, -1, 1.5], [-2, -1, -1, 2]]
    expected = [[1 / (1 + math.exp(-value)) for value in row] for row in log_odds]
    assert bank.success == pytest.approx(np.array(expected))


def test_lcdm_terms_that_could_be_probabilities_need_a_model(file):
    path = file("item,intercept,add,carry\nI1,0.1,0.7,\nI2,0.2,,0.5\n")
    with pytest.raises(CdcatError, match="model='lcdm'"):
        read_bank(path)
    assert read_bank(path, model="gdina").success[0] == pytest.approx([0.1, 0.1, 0.8, 0.8])
    assert read_bank(path, model="lcdm").success[0, 0] == pytest.approx(1 / (1 + math.exp(-0.1)))


def test_a_prior_with_a_column_per_attribute_is_matched_by_name(file):
    assert read_prior("prior_columns.csv") == {"00": 0.4, "10": 0.2, "01": 0.1, "11": 0.3}
    assert read_prior("prior_columns.csv", attributes=SKILLS[::-1])["10"] == 0.1
    path = file("item,carry,add,guess,slip,model\nI1,1,0,.1,.1,dina\nI2,0,1,.1,.1,dina\n")
    assert read_bank(path, prior="prior_columns.csv").prior == pytest.approx([0.4, 0.2, 0.1, 0.3])


def test_a_stored_bank_takes_another_order_of_attributes_as_a_table_does(tmp_path):
    options = {"attributes": SKILLS[::-1], "prior": {"00": 0.4, "01": 0.3, "10": 0.2, "11": 0.1}}
    cdcat.write_bank(read_bank("bank_lcdm.csv"), tmp_path / "bank.json")
    stored, table = (
        read_bank(path, **options) for path in (tmp_path / "bank.json", "bank_lcdm.csv")
    )
    assert stored.attributes == table.attributes == ("carry", "add")
    assert stored.prior == pytest.approx([0.4, 0.3, 0.2, 0.1])
    assert_array_equal(stored.q, table.q)
    assert stored.success == pytest.approx(table.success)


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_bank, ",intercept,A1\nItem 1 Cat 1,-1,2\nItem 1 Cat 2,-1,3\n", "each score"),
        (read_prior, ",slope,intercept\nA1,1.2,0.3\nA2,0.9,-0.5\n", "higher-order"),
        (lambda q: cdcat.calibrate("r_three.csv", q), "1,0,1\n0,1,1\n", "transpose"),
        (lambda q: cdcat.calibrate("r_three.csv", q), ",x,y,z\nA1,1,0,0\nA2,0,1,1\n", "transpose"),
        (read_q, "skill,I1,I2,I3\nadd,1,0,1\ncarry,0,1,1\n", "transpose"),
        (read_q, ",Item 1,Item 2,Item 3\nadd,1,0,1\ncarry,0,1,1\n", "transpose"),
        (lambda q: cdcat.calibrate("r_three.csv", q), "I1,I2,I3\n1,0,1\n0,1,1\n", "transpose"),
        (
            lambda q: cdcat.calibrate("r_three.csv", q),
            ",I1,I2,I3\nA1,1,0,1\nA2,0,1,1\n",
            "transpose",
        ),
    ],
)
def test_a_table_of_another_kind_is_named_as_such(file, read, text, message):
    with pytest.raises(CdcatError, match=message):
        read(file(text))


def test_the_posterior_that_write_table_saves(file):
    path = file('"00" "10" "01" "11"\n"1" 0.4 0.2 0.1 0.3\n')
    assert read_prior(path) == {"00": 0.4, "10": 0.2, "01": 0.1, "11": 0.3}


def test_a_cell_between_tabs_may_begin_with_a_quotation(file):
    responses = read_responses(file('name\tI1\n"Bud" Smith\t1\nAnn\t0\n'))
    assert rows(responses) == {'"Bud" Smith': [1], "Ann": [0]}


def test_a_very_long_cell_reads_back(tmp_path):
    table = pd.DataFrame(
        {"item": ["I1", "I2"], "add": 1, "text": ["long " * 28_000 + ".", "short"]}
    )
    write_csv(table, tmp_path / "q.csv")
    assert read_csv(tmp_path / "q.csv").equals(table)
    assert read_q(tmp_path / "q.csv").attrs["metadata"]["text"]["I1"] == table.text[0]


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["item", "add", "guess", "slip", "model", "text"])
    sheet.append([7, 1, 0.1, 0.1, "dino", "two_x000D_\nlines"])
    sheet.append([12, 1, 0.1, 0.1, None, "one"])
    sheet["A2"].number_format = sheet["A3"].number_format = "000"
    sheet.merge_cells("E2:E3")
    book.save(tmp_path / "bank.xlsx")
    bank = read_bank(tmp_path / "bank.xlsx")
    assert (bank.items, bank.models) == (("007", "012"), ("dino", "dino"))
    assert bank.metadata["text"] == ("two\nlines", "one")


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("cp1254", "Ayşe Doğan Çağla"),
        ("cp1250", "Łukasz Wałęsa Dvořák"),
        ("cp1251", "Иван Мария Петров"),
        ("cp1257", "Jānis Kazlauskaitė Bērziņš"),
        ("cp932", "田中さくら 鈴木ゆうと 高橋"),
        ("mac_roman", "Müller Jürgen Köhler"),
    ],
)
def test_a_few_names_in_another_code_page_are_never_garbled(tmp_path, page, names):
    everyone = [*(f"s{number}" for number in range(200)), *names.split()]
    path = tmp_path / "responses.csv"
    path.write_bytes("".join(["id,I1\n", *(f"{name},1\n" for name in everyone)]).encode(page))
    with pytest.raises(CdcatError, match=r"looks like code page .*encoding="):
        read_responses(path)
    assert list(read_responses(path, encoding=page).index) == everyone


def test_an_attribute_that_no_item_needs_is_named():
    with pytest.raises(CdcatError, match="'fractions'"):
        cdcat.calibrate("unmeasured_r.csv", "unmeasured_q.csv")


@pytest.mark.parametrize("library", ["pandas.DataFrame", "polars.DataFrame", "pyarrow.table"])
def test_frames_of_any_library_take_the_layouts_and_options_of_files(library):
    module, name = library.split(".")
    frame = getattr(pytest.importorskip(module), name)
    q = read_q(frame({"item": list(THREE), "skills": [["add"], ["carry"], SKILLS]}))
    assert (list(q.columns), rows(q)) == (SKILLS, THREE)
    log = frame({"who": ["a", "a", "b", "a"], "item": [7, 8, 8, 7], "choice": ["c", "D", "9", "b"]})
    key = frame({"item": [8, 7], "key": ["D", "B"]})
    options = {"columns": {"examinee": "who"}, "codes": {9: None}, "attempt": "last"}
    assert rows(read_responses(log, key=key, **options)) == {"a": [1, 1], "b": [None, None]}
