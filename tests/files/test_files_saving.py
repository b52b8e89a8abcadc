"""Files as people save them, damaged files, limits, and what cdcat writes."""

import io
import json
import os
import random
import re
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cdcat
from cdcat import CdcatError, LimitError
from cdcat._util import disk
from cdcat.files import _table, _workbook, read_csv, write_csv, write_text

STORED = Path(__file__).parents[1] / "stored" / "bank-v1.json"


def bank(path):
    read = cdcat.read_bank(path)
    return read.items, read.attributes, read.success.tolist()


def q(path):
    return cdcat.read_q(path).to_dict()


def responses(path):
    return cdcat.read_responses(path).fillna(-1).to_dict()


ANSWERS = {"I1": {"José": 1, "Ann Lee": 0}, "I2": {"José": -1, "Ann Lee": 1}}
SAMPLES = [
    (
        bank,
        "item,Größe,guess,slip,model\nI1,1,0.1,0.5,dina\nI2,1,0.25,0.125,dino\n",
        (("I1", "I2"), ("Größe",), [[0.1, 0.5], [0.25, 0.875]]),
    ),
    (
        bank,
        "item,00,01,10,11\nÍtem 1,0.1,0.2,0.3,0.9\nI2,0.2,0.2,0.8,0.8\n",
        (("Ítem 1", "I2"), ("A1", "A2"), [[0.1, 0.2, 0.3, 0.9], [0.2, 0.2, 0.8, 0.8]]),
    ),
    (
        bank,
        "item,nessskill,skillcomb,prob\nI1,año,A0,0.1\nI1,año,A1,0.9\n",
        (("I1",), ("año",), [[0.1, 0.9]]),
    ),
    (q, "item,año,b\nI1,1,0\nI2,1,1\n", {"año": {"I1": 1, "I2": 1}, "b": {"I1": 0, "I2": 1}}),
    (cdcat.read_prior, "profile,probability\n00,0.25\n11,0.75\n", {"00": 0.25, "11": 0.75}),
    (responses, "id,I1,I2\nJosé,1,\nAnn Lee,0,1\n", ANSWERS),
    (responses, "examinee,item,answer\nJosé,I1,1\nAnn Lee,I1,0\nAnn Lee,I2,1\n", ANSWERS),
]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, text in sheets.items():
        sheet = book.create_sheet(title)
        for line in text.splitlines():
            cells = line.split(",")
            sheet.append([float(c) if c.replace(".", "").isdigit() else c or None for c in cells])
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def german(text):
    return text.replace(",", ";").replace(".", ",")


WAYS = {
    "plain": str.encode,
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "German Excel": lambda text: german(text).replace("\n", "\r\n").encode("cp1252"),
    "Unicode text": lambda text: text.replace(",", "\t").encode("utf-16"),
    "old Mac": lambda text: text.replace("\n", "\r").encode(),
    "title": lambda text: f"Pilot study 2\n\n{text}".encode(),
    "title with a comma": lambda text: f"Pilot, spring\n{german(text)}".encode(),
    "padded title": lambda text: (
        "Pilot" + "," * text.split()[0].count(",") + "\n" + text
    ).encode(),
    "comments": lambda text: f"# made by R, version 4, on Monday\n{text}# end\n".encode(),
    "workbook with footnotes": lambda text: workbook(
        Sheet1=f"{text}\nSource: pilot\nAll of form A"
    ),
    "delimiter hint": lambda text: f"sep=;\n{german(text)}".encode(),
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n").encode(),
    "spaces": lambda text: text.replace(",", " , ").encode(),
    "trailing commas": lambda text: text.replace("\n", ",,\n").encode(),
    "margin": lambda text: "".join(f",{line}\n" for line in text.splitlines()).encode(),
    "repeated header": lambda text: f"{text}{text.splitlines()[0]}".encode(),
    "workbook": lambda text: workbook(Sheet1=text),
    "workbook with notes": lambda text: workbook(
        Notes="Read me", Data=f"Pilot\n\n{text}", Empty=""
    ),
}


@pytest.mark.filterwarnings("ignore:row .* is left out, (above the table|as a remark)")
@pytest.mark.parametrize("way", WAYS)
def test_ways_of_saving(tmp_path, way):
    for read, text, expected in SAMPLES:
        (tmp_path / "saved").write_bytes(WAYS[way](text))
        assert read(tmp_path / "saved") == expected


@pytest.mark.parametrize("name", ["é", "Müller", "Peña", "Søren", "Adição", "œuvre", "it’s", "5€"])  # noqa: RUF001
def test_short_western_files_are_not_garbled(tmp_path, name):
    (tmp_path / "q.csv").write_bytes(f"item,{name}\nI1,1\n".encode("cp1252"))
    assert list(cdcat.read_q(tmp_path / "q.csv").columns) == [name]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"id,I1,I2\n", "no rows"),
        ("id,I1\nZoë Müller,1\nJosé,".encode() + b"\xe9\n", "not in utf-8"),
        (b"id,I1,I2\nann,1,0\nbo,1", "row 3 has 2 cells"),
        (b"id,I1,I2\nann,1,0\nbo,1,0,1\n", "row 3 has 4 cells"),
        (b'id,I1,I2\nann,1,0\n"bo,1,0\ncy,1,1\n', "row 3 .* quotation marks"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), r"\.xlsx"),
        (workbook(A="id,I1\nann,1")[:-40], "not a readable .xlsx"),
        (workbook(A="id,I1\nann,=1*1"), "cell B2 has no saved value"),
        (workbook(A="id,I1\nann,1", B="id,I1\nann,0"), "sheets 'A', 'B'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_files(tmp_path, data, message):
    (tmp_path / "saved").write_bytes(data)
    with pytest.raises(CdcatError, match=f"saved: .*{message}"):
        cdcat.read_responses(tmp_path / "saved")


def test_formulas_give_their_saved_values(tmp_path):
    whole = io.BytesIO(workbook(A="id,I1,I2\nann,=1*1,=T(1)"))
    with zipfile.ZipFile(whole) as old, zipfile.ZipFile(tmp_path / "r.xlsx", "w") as new:
        for name in old.namelist():
            part = re.sub(rb"(?<=1\*1</f>)<v ?(/|></v)>", b"<v>1</v>", old.read(name))
            new.writestr(name, part.replace(b'r="C2"', b'r="C2" t="str"'))
    assert responses(tmp_path / "r.xlsx") == {"I1": {"ann": 1}, "I2": {"ann": -1}}


@pytest.mark.filterwarnings("ignore:sheet 'Old' is left out")
def test_a_sheet_is_chosen_by_name(tmp_path):
    path = tmp_path / "study.xlsx"
    path.write_bytes(workbook(Responses="id,I1\nann,1", Q="item,a\nI1,1", Old="item,b\nI1,1"))
    assert (responses(path), q(path)) == ({"I1": {"ann": 1}}, {"a": {"I1": 1}})
    assert list(cdcat.read_q(path, sheet="old").columns) == ["b"]


@pytest.mark.parametrize("read", [bank, q, responses, cdcat.read_prior, read_csv])
def test_paths_that_are_no_files(tmp_path, read):
    for path in (tmp_path / "absent.csv", tmp_path, "a\0b", 0):
        with pytest.raises(CdcatError):
            read(path)


@pytest.mark.parametrize(
    ("module", "limit", "value", "way"),
    [
        (disk, "MAX_FILE_BYTES", 10, "plain"),
        (disk, "MAX_FILE_BYTES", 8000, "workbook"),  # more than it takes packed
        (_table, "MAX_TABLE_CELLS", 5, "plain"),
        (_workbook, "MAX_SHEET_CELLS", 5, "workbook"),
    ],
)
def test_limits(tmp_path, monkeypatch, module, limit, value, way):
    (tmp_path / "q").write_bytes(WAYS[way]("item,a,b\nI1,1,0\nI2,1,1\n"))
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(LimitError, match="limit of"):
        cdcat.read_q(tmp_path / "q")


SCRAPS = [*(bytes([byte]) for byte in b",;\t\n\r\" 012.-%x#'\0\xff"), b"", b"NA", b"inf", b"item"]


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 5)):
        start = rng.randint(0, len(data))
        elsewhere = data[rng.randint(0, len(data)) :][:12]
        data[start : start + rng.choice([0, 1, 1, 3, 20])] = rng.choice([*SCRAPS, elsewhere])
    return bytes(data)


def count_results(read, path, contents):
    """Any exception but a CdcatError fails the test."""
    n_results = 0
    for data in contents:
        path.write_bytes(data)
        with suppress(CdcatError):
            read(path)
            n_results += 1
    return n_results


@pytest.mark.filterwarnings("ignore::cdcat.CdcatWarning")
@pytest.mark.parametrize(("read", "text"), [sample[:2] for sample in SAMPLES])
def test_damaged_text_gives_a_result_or_a_clear_error(tmp_path, read, text):
    rng = random.Random(text)
    saved = [WAYS[way](text) for way in WAYS if "workbook" not in way]
    contents = [damaged(rng.choice(saved), rng) for _ in range(200)]
    assert 0 < count_results(read, tmp_path / "saved", contents) < 200
    for other in (bank, q, cdcat.read_prior, read_csv, lambda p: cdcat.read_responses(p, ["I1"])):
        count_results(other, tmp_path / "saved", contents[:40])


def test_damaged_workbooks_give_a_result_or_a_clear_error(tmp_path):
    rng, whole = random.Random(1), workbook(Sheet1=SAMPLES[0][1])

    def with_damaged_part():
        stream = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(whole)) as old, zipfile.ZipFile(stream, "w") as new:
            chosen = rng.choice(old.namelist())
            for name in old.namelist():
                new.writestr(
                    name, damaged(old.read(name), rng) if name == chosen else old.read(name)
                )
        return stream.getvalue()

    contents = [damaged(whole, rng) for _ in range(40)] + [with_damaged_part() for _ in range(60)]
    assert 0 < count_results(bank, tmp_path / "saved.xlsx", contents) < 100


def test_damaged_json_gives_a_result_or_a_clear_error(tmp_path):
    rng, whole = random.Random(1), STORED.read_bytes()

    def with_another_value():
        node = stored = json.loads(whole)
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not isinstance(node[key], dict | list) or not node[key] or rng.random() < 0.2:
                node[key] = rng.choice([None, True, -1, 10**400, 1e999, "", "x", [], [[1]], {}])
                return json.dumps(stored).encode()
            node = node[key]

    contents = [damaged(whole, rng) for _ in range(200)] + [
        with_another_value() for _ in range(400)
    ]
    assert 0 < count_results(bank, tmp_path / "bank.json", [b"[" * 100_000, *contents]) < 600


AWKWARD = [
    "=1+1",
    "+x",
    "-x",
    "@x",
    "\t=x",
    " a ",
    "007",
    "NA",
    "'x",
    "'=x",
    "# 1",
    'a,"b"\nc',
    "é",
]


def test_formulas_stay_text_in_a_spreadsheet(tmp_path):
    write_csv(pd.DataFrame({"=a": AWKWARD[:5], "n": -1.5}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().splitlines() == [
        '"\'=a","n"',
        *(f'"\'{text}",-1.5' for text in AWKWARD[:5]),
    ]


def test_every_reader_gets_labels_back(tmp_path):
    path = tmp_path / "t.csv"
    ones = pd.DataFrame(1, index=AWKWARD, columns=AWKWARD)
    write_csv(ones, path)
    for read in (cdcat.read_q, cdcat.read_responses):
        assert (list(read(path).index), list(read(path).columns)) == (AWKWARD, AWKWARD)
    write_csv(ones.assign(guess=0.1, slip=0.2, model="dina", text=AWKWARD), path)
    read = cdcat.read_bank(path)
    assert read.items == read.attributes == read.metadata["text"] == tuple(AWKWARD)


@given(
    name=st.text().filter(lambda name: name not in ("real", "whole", "flag")),
    rows=st.lists(
        st.tuples(
            st.sampled_from([*AWKWARD, "1", "True", ""]) | st.text(),
            st.floats(),
            st.integers(-(2**63), 2**63 - 1),
            st.booleans(),
        ),
        min_size=1,
    ),
)
def test_result_tables_read_back_unchanged(tmp_path_factory, name, rows):
    frame = pd.DataFrame(rows, columns=[name, "real", "whole", "flag"])
    path = tmp_path_factory.mktemp("results") / "t.csv"
    write_csv(frame, path)
    pd.testing.assert_frame_equal(read_csv(path), frame, check_exact=True)


def test_an_index_and_missing_values_are_written(tmp_path):
    frame = pd.DataFrame({"p": [np.nan, 0.1]}, index=pd.Index(["010", "100"], name="profile"))
    write_csv(frame, tmp_path / "t.csv")
    pd.testing.assert_frame_equal(read_csv(tmp_path / "t.csv"), frame.reset_index())
    write_csv(frame.reset_index(drop=True), tmp_path / "t.csv")
    pd.testing.assert_frame_equal(read_csv(tmp_path / "t.csv"), frame.reset_index(drop=True))


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    write_text(tmp_path / "a.txt", "old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(CdcatError, match=r"a\.txt: No space"):
        write_text(tmp_path / "a.txt", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")
def test_writing_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    write_text(link, "new")
    assert (link.is_symlink(), target.read_text()) == (True, "new")
    assert target.stat().st_mode & 0o777 == 0o600
