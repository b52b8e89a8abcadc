"""Large files: the quick path gives what the csv module does, and a log stays sparse."""

import csv
import io
import random
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import cdcat
from cdcat.files import _bulk, _table, read_record
from cdcat.files._source import Source

CELLS = ["", "0", "1", "NA", "Zoë", "12345678", "123456789", "x" * 64, "y" * 65, "a b", "# no"]
QUOTED = ["a,b;c\td", 'say "hi"', '"', "two\nlines", "two\r\nlines"]
DAMAGE = ['"', '5" disk', " ", "\r", "\n", "\n\n", ",", "\0", '"a"b', ",,\n", "h0,h1,h2\n"]


def random_text(rng):
    delimiter, stream = rng.choice(",,;\t"), io.StringIO()
    pools = [rng.sample(CELLS + QUOTED, rng.randint(1, 6)) for _ in range(3)]
    rows = [["h0", "h1", "h2"], *([rng.choice(pool) for pool in pools] for _ in range(90))]
    quoting, ending = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n"])
    csv.writer(stream, delimiter=delimiter, quoting=quoting, lineterminator=ending).writerows(rows)
    text = stream.getvalue().removesuffix(ending) + ending * rng.randrange(3)
    for _ in range(rng.choice([0, 0, 1, 2])):
        cut = rng.choice([rng.randrange(len(text)), text.find("\n", len(text) // 2) + 1])
        text = text[:cut] + rng.choice(DAMAGE) + text[cut:]
    return text


def cells_of(path, places):
    try:
        with Source(path).table("responses", lambda *_: True) as table:
            columns = table.columns([at for at in places if at < len(table.header)], 1000)
            return [(one.texts, one.cells, one.lines.tolist()) for one in columns]
    except cdcat.CdcatError as error:
        return str(error)


def test_the_quick_path_agrees_with_the_csv_module(file, monkeypatch):
    quick, in_bulk = [], _table.FileTable._in_bulk

    def recorded(*arguments):
        quick.append(in_bulk(*arguments))
        return quick[-1]

    monkeypatch.setattr(_table.FileTable, "_in_bulk", recorded)
    monkeypatch.setattr(_bulk, "CHUNK_BYTES", 300)
    monkeypatch.setattr(_bulk, "CHUNK_BYTES_PER_COLUMN", 1)
    for seed in range(300):
        rng = random.Random(seed)
        path, places = file(random_text(rng)), [0, *rng.sample([1, 2], rng.randint(0, 2))]
        monkeypatch.setattr(_table, "BULK_BYTES_PER_COLUMN", 2**30)
        expected = cells_of(path, places)
        monkeypatch.setattr(_table, "BULK_BYTES_PER_COLUMN", 0)
        assert cells_of(path, places) == expected, seed
    assert sum(columns is not None for columns in quick) > 80


def test_cells_with_one_digest_stay_apart(monkeypatch):
    monkeypatch.setattr(_bulk, "_MIXER", np.uint64(1))  # then these two words give the same sum
    ((texts, codes),) = _bulk.read_columns(b"a0000000b\nb0000000_\n", 0, ",", 1, [0], 10)
    assert (texts, codes.tolist()) == (["a0000000b", "b0000000_"], [0, 1])


def test_a_log_stays_sparse_from_its_file_to_a_fit(tmp_path):
    n_examinees, n_items = 40_000, 8_000  # as a table of bytes, 320 MB
    rng, rows = np.random.default_rng(1), np.arange(2 * n_examinees)
    log = pd.DataFrame({"user": rows // 2, "item": rows % n_items + 1})
    log["correct"] = rng.integers(2, size=len(log))
    log.sample(frac=1, random_state=1).to_csv(tmp_path / "log.csv", index=False)
    q = pd.DataFrame({"add": 1}, index=range(1, n_items + 1))
    tracemalloc.start()
    try:
        record = read_record(tmp_path / "log.csv", q.index)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 30e6
    with pytest.warns(cdcat.CdcatWarning, match="did not converge"):
        fit = cdcat.calibrate(tmp_path / "log.csv", q, "dina", starts=0, max_iterations=2)
    assert list(fit.diagnoses.index) == list(record.examinees)
    n_right = fit.diagnoses["right_add"].rename(int).sort_index()
    assert n_right.tolist() == log.groupby("user").correct.sum().tolist()
