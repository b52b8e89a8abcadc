"""Exports that could be scored, merged or trimmed wrongly without a word."""

import openpyxl
import pandas as pd
import pytest

import cdcat
from cdcat import CdcatError, CdcatWarning, read_bank, read_q, read_responses
from cdcat._util.disk import read_toml
from cdcat.files import read_csv

BANK = "item,a,b,guess,slip,model,{}\nI1,1,0,.1,.1,dina,{}\nI2,0,1,.1,.1,dina,{}\n"
PILOT = "id,I1,I2,I3\na,1,0,1\nb,0,0,0\nc,1,1,1\nd,0,1,0\n"


@pytest.fixture
def table(file):
    return lambda text, name="table.csv": file(text.replace(" / ", "\n"), name)


def rows(frame):
    return dict(zip(frame.index, frame.fillna(-1).to_numpy().tolist(), strict=True))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (
            "id;I1;I2 / a;1,00;9,00 / b;2,00;3,00",
            {"key": {"I1": 1, "I2": 3}, "codes": {9: None}},
            {"a": [1, -1], "b": [0, 1]},
        ),
        ("id;I1 / a;1,00 / b;0,00", {"codes": {1: 0, 0: 1}}, {"a": [0], "b": [1]}),
        ("id;I1 / a;0,50 / b;50%", {"key": {"I1": 0.5}}, {"a": [1], "b": [0]}),
        ("id;I1 / a;1,000 / b;1", {"key": {"I1": 1000}}, {"a": [1], "b": [0]}),
        ("id,I1 / a,Na / b,K", {"key": {"I1": "Na"}}, {"a": [1], "b": [0]}),
        ("id,I1 / a,B / b,AB", {"key": {"I1": "B"}}, {"a": [1], "b": [0]}),
        ("id,name,I1 / 1,Ann,1 / 2,Ann,0", {}, {"1": [1], "2": [0]}),
        ("id,user_id,item,correct / 1,a,I1,1 / 2,a,I2,0", {}, {"a": [1, 0]}),
        ("student,email,item,correct / a,a@x,I1,1 / a,,I2,0", {}, {"a": [1, 0]}),
        ("Timestamp,I1 / 2026-03-01,1 / 2026-03-02,0", {}, {0: [1], 1: [0]}),
        ("id,date,I1 / a,01/03/2026,1 / a,02/03/2026,0", {"attempt": "last"}, {"a": [0]}),
        (
            "id,7: Sum?,1.0,8: Half?,1.0 / a,4,1.0,5,0.0 / b,3,0.0,6,1.0",
            {"items": ["7: Sum?", "8: Half?"], "key": {"7: Sum?": 4, "8: Half?": 6}},
            {"a": [1, 0], "b": [0, 1]},
        ),
        (
            "id,I1,I1 [Score],I1 [Feedback] / a,B,1.00/1, / b,C,0.00/1,",
            {"key": {"I1": "B"}},
            {"a": [1], "b": [0]},
        ),
    ],
)
def test_what_an_export_plainly_says_is_read(table, text, options, expected):
    assert rows(read_responses(table(text), **options)) == expected


@pytest.mark.parametrize(
    ("text", "key", "message"),
    [
        ("id,I1 / a,B / b,A", 2, "nobody chose the key of any item"),
        ("id,I1 / a,B. 12 / b,C. 13", "B", "nobody chose the key of any item"),
        ("user,item,answer / a,I1,B / b,I1,A", 2, "nobody chose the key of any item"),
        ("id,I1 / a,TRUE / b,FALSE", "T", "'TRUE' is not a response"),
        ("id,I1 / a,NA / b,B", "NA", "the key is for no item"),
        ("id,I1 / Response ID,What is it / a,B", "B", "row 2.*remove any headings"),
        ('id,I1 / x,"{""ImportId"":""QID1""}" / a,2', 2, "row 2.*remove any headings"),
    ],
)
def test_a_key_that_does_not_fit_is_refused(table, text, key, message):
    with pytest.raises(CdcatError, match=message):
        read_responses(table(text), key={"I1": key})


def test_a_key_that_nobody_chose_is_warned_of(table):
    with pytest.warns(CdcatWarning, match="nobody chose the key of 'I2';"):
        read_responses(table("id,I1,I2,I3 / a,A,B,"), key={"I1": "A", "I2": "C", "I3": "A"})


@pytest.mark.parametrize(
    ("text", "attempt", "column", "expected"),
    [
        ("student,id,item,correct / Ann,1,I1,1 / Ann,1,I3,1 / Ann,2,I2,0", None, "id", ["1", "2"]),
        ("Student,ID,I1 / Ann Lee,11,1 / Ann Lee,12,0", "last", "ID", ["11", "12"]),
        ("ID,Email,I1 / 11,a@x,1 / 12,a@x,0", "last", "Email", ["a@x"]),
        ("Timestamp,Your name,I1 / 9:01,Ann,1 / 9:02,Bo,0", None, "Your name", ["Ann", "Bo"]),
        ("Login,I1 / ann,1 / bo,0 / ann,0", "last", "Login", ["ann", "bo"]),
    ],
)
def test_the_column_of_ids_is_not_guessed(table, text, attempt, column, expected):
    with pytest.raises(CdcatError, match=f"columns={{'examinee': '{column}'}}"):
        read_responses(table(text), attempt=attempt)
    read = read_responses(table(text), attempt=attempt, columns={"examinee": column})
    assert list(read.index) == expected


def test_ids_in_the_last_column_are_offered(table):
    with pytest.raises(CdcatError, match=r"columns=\{'examinee': 'code'\}"):
        read_responses(table("I1,I2,code / 1,0,1001 / 0,1,1002 / 1,1,1003"))


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("attempt", "2", ""),
        ("date", "5. März 2026", "1. März 2026"),
        ("date", "03/04/2026", "04/03/2026"),
        ("Started on", "5 March 2026 9:00 AM", "1 March 2026 9:00 AM"),
    ],
)
def test_attempts_go_by_the_rows_only_if_every_reading_agrees(table, name, first, second):
    path = table(f"id,{name},I1 / a,{first},1 / a,{second},0")
    with pytest.raises(CdcatError, match=r"columns=\{'order': None\}"):
        read_responses(path, ["I1"], attempt="last")
    assert rows(read_responses(path, ["I1"], attempt="last", columns={"order": None})) == {"a": [0]}


@pytest.mark.parametrize("name", ["Points", "Out of"])
def test_a_row_of_points_is_no_student_but_may_be_an_item(table, name):
    with pytest.warns(CdcatWarning, match=name):
        assert rows(read_responses(table(f"id,I1 / {name},1 / Max,0"))) == {"Max": [0]}
    assert list(read_q(table(f"item,a,b / {name},1,0 / Lines,0,1")).index) == [name, "Lines"]


@pytest.mark.parametrize(
    "cells",
    [
        ("IsActive", 0, 1),
        ("Is Retired", 1, 0),
        ("Retired?", "yes", "no"),
        ("Item Status", "Retired", "Active"),
        ("retired", "ja", "nein"),
        ("active", "nein", "ja"),
        ("retired", "2026-05-01", "NA"),
    ],
)
def test_a_retired_item_is_recognised(file, cells):
    assert read_bank(file(BANK.format(*cells))).retired.tolist() == [True, False]


@pytest.mark.parametrize(
    "cells",
    [("status", 0, 1), ("status", "old", "live"), ("retired", "nej", "ja"), ("active", "", 1)],
)
def test_an_unclear_state_is_refused_in_a_table_but_opens_when_stored(file, tmp_path, cells):
    with pytest.raises(CdcatError, match=f"row 2, column '{cells[0]}'.*in service"):
        read_bank(file(BANK.format(*cells)))
    bank = cdcat.ItemBank.dina([[1], [1]], 0.1, 0.1, metadata={cells[0]: cells[1:]})
    cdcat.write_bank(bank, tmp_path / "bank.json")
    assert read_bank(tmp_path / "bank.json").retired.tolist() == [cells[0] == "retired"] * 2


@pytest.mark.parametrize(
    "text",
    [
        "item,active,a,b / I1,1,0,1 / I2,0,1,0",
        "item,a,status,b / I1,1,0,0 / I2,0,1,1",
        "item,a,b,c / I1,1,0,0.5 / I2,0,1,0.5 / I3,1,1,0",
        "item,a,b,c / I1,x,,P / I2,,x,S / I3,x,x,",
        "item,a,c,b / I1,1,O,0 / I2,0,O,1 / I3,1,l,1",
    ],
)
def test_a_doubtful_column_among_the_attributes_is_queried(table, text):
    with pytest.raises(CdcatError, match=r"may or may not be an attribute.*attributes="):
        read_q(table(text))


@pytest.mark.parametrize(
    "text",
    [
        "item,active,passive,guess,slip / I1,1,0,.1,.1 / I2,0,1,.1,.1",
        "item,active,passive,00,01,10,11 / I1,1,0,.1,.1,.9,.9 / I2,0,1,.1,.9,.1,.9",
    ],
)
def test_a_bank_may_have_an_attribute_called_active(table, text):
    with pytest.raises(CdcatError, match="'active' may or may not"):
        read_bank(table(text), model="dina")
    bank = read_bank(table(text), model="dina", attributes=["active", "passive"])
    assert (bank.q.tolist(), bank.retired.any()) == ([[1, 0], [0, 1]], False)


def test_an_attribute_called_active_reaches_the_calibrated_bank(table, file):
    names = ("active", "passive")
    q = read_q(table("item,active,passive / I1,1,0 / I2,0,1 / I3,1,1"), attributes=names)
    assert cdcat.calibrate(file(PILOT), q, "dina", starts=0).bank.attributes == names


def test_a_column_that_plainly_retires_may_stand_beside_the_attributes(table):
    assert list(read_q(table("item,a,b,retired / I1,1,0,1 / I2,0,1,0")).columns) == ["a", "b"]


def test_lists_and_rows_of_skills_may_be_mixed(table):
    q = read_q(table("item,skill / I1,add / I2,add; carry / I3,carry / I3,borrow"))
    assert rows(q) == {"I1": [1, 0, 0], "I2": [1, 1, 0], "I3": [0, 1, 1]}


@pytest.mark.parametrize("skill", ["NA", "-", "Mean, median and mode", "Numbers to 1,000"])
def test_a_doubtful_skill_is_queried(table, skill):
    path = table(f'item,skill / I1,Mean / I2,"{skill}"')
    with pytest.raises(CdcatError, match="attributes="):
        read_q(path)
    assert rows(read_q(path, attributes=["Mean", skill])) == {"I1": [1, 0], "I2": [0, 1]}


def test_a_result_that_lists_nothing_warns_of_all_that_is_left_out(file):
    path = file(PILOT.replace("\n", ",school\n"), "pilot.csv")
    with pytest.warns(CdcatWarning, match="'Form A'"):
        q = read_q(file("Form A\nitem,a,b\nI1,1,0\nI2,0,1\nI3,1,1\n"))
    with pytest.warns(CdcatWarning, match="'school' is left out"):
        bank = cdcat.calibrate(path, q, "dina", starts=0).bank
    with pytest.warns(CdcatWarning, match="'school' is left out"):
        cdcat.replay(bank, cdcat.Design(max_items=2), path)


def test_another_sheet_with_a_table_is_warned_of(tmp_path):
    book = openpyxl.Workbook()
    for title in ("Responses", "Q-matrix", "Class B"):
        sheet = book.create_sheet(title)
        sheet.append(["id", "I1"]), sheet.append(["a", 1])
    book.save(tmp_path / "pilot.xlsx")
    with pytest.warns(CdcatWarning, match="^sheet 'Class B' is left out"):
        read_responses(tmp_path / "pilot.xlsx")


@pytest.mark.parametrize(
    "name", ["Chloé", "Niccolò", "x²", "m³", "CAFÉ", "œuf", "Ann\xa0Lee", "Nicolò Calò Mosè Gesù"]
)
def test_western_words_are_read(tmp_path, name):
    (tmp_path / "r.csv").write_bytes(f"id,I1\n{name},1\nBob,0\n".encode("cp1252"))
    assert read_responses(tmp_path / "r.csv").index[0] == name.replace("\xa0", " ")


def test_a_refusal_of_a_code_page_offers_the_western_one_too(tmp_path):
    (tmp_path / "r.csv").write_bytes("id,I1\nÞórður,1\n".encode("cp1252"))
    with pytest.raises(CdcatError, match="encoding='cp1252'"):
        read_responses(tmp_path / "r.csv")
    assert read_responses(tmp_path / "r.csv", encoding="cp1252").index[0] == "Þórður"


@pytest.mark.parametrize("name", ["Chloé", "Þórður"])
def test_toml_which_has_no_encoding_option_is_never_queried(tmp_path, name):
    (tmp_path / "d.toml").write_bytes(f"# {name}\nmax_items = 3".encode("cp1252"))
    assert read_toml(tmp_path / "d.toml")[0] == {"max_items": 3}


def test_a_result_table_saved_again_with_semicolons_is_refused(file, tmp_path):
    with pytest.raises(CdcatError, match="semicolons"):
        read_csv(file("examinee;n\nann;1\n"))
    cdcat.files.write_csv(pd.DataFrame({"a;b": [1]}), tmp_path / "own.csv")
    assert list(read_csv(tmp_path / "own.csv").columns) == ["a;b"]
