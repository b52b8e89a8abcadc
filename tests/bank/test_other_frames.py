"""Frames and series of polars and pyarrow are matched by label, as those of pandas are."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import cdcat
from cdcat import ItemBank
from cdcat.generate import random_bank, random_examinees, random_responses
from cdcat.study import Population

BANK = random_bank(12, 3, seed=1)
DESIGN = cdcat.Design(max_items=4)
ITEMS, ATTRIBUTES = list(BANK.items), list(BANK.attributes)
Q = pd.DataFrame(BANK.q, ITEMS, ATTRIBUTES)
PEOPLE = [f"p{number}" for number in range(60)]
TRUTH = pd.DataFrame(random_examinees(BANK, 60, seed=1), PEOPLE, ATTRIBUTES)
RESPONSES = random_responses(BANK, TRUTH, seed=1).set_axis(PEOPLE)
LIBRARIES = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "table": pa.table,
    "batch": pa.record_batch,
    "records": lambda columns: np.rec.fromarrays(list(columns.values()), names=list(columns)),
}


@pytest.fixture(params=LIBRARIES)
def backwards(request):
    """Turn a pandas object into a frame without an index, its rows and columns reversed."""

    def convert(table, label="name"):
        frame = pd.DataFrame(table).iloc[::-1, ::-1].rename(columns=str)
        return LIBRARIES[request.param](frame.reset_index(names=label).to_dict("list"))

    return convert


def test_a_bank_takes_q_and_parameters_by_label(backwards):
    effects = Q * np.array([0.1, 0.2, 0.3])
    intercept = pd.Series(np.arange(12) / 50, ITEMS)
    prior = pd.Series(np.arange(1, 9) / 36, BANK.profiles)
    expected = ItemBank.acdm(BANK.q, intercept.values, effects.values, prior=prior.values)
    bank = ItemBank.acdm(
        backwards(Q),
        backwards(intercept),
        backwards(effects),
        items=ITEMS,
        attributes=ATTRIBUTES,
        prior=backwards(prior),
    )
    assert bank == expected
    assert ItemBank.dina(backwards(Q), 0.1, 0.1).items == BANK.items[::-1]
    assert ItemBank.dina(backwards(Q), 0.1, 0.1).attributes == BANK.attributes[::-1]


def test_a_bank_takes_tables_models_and_metadata_by_label(backwards):
    models = pd.Series(["dina"] * 4 + ["dino"] * 8, ITEMS)
    texts = pd.DataFrame({"text": list("abcdefghijkl"), "year": range(12)}, ITEMS)
    bank = ItemBank.from_guess_slip(
        Q, 0.1, 0.2, backwards(models, "item"), metadata=backwards(texts)
    )
    assert bank.models == tuple(models)
    assert bank.metadata["text"] == tuple("abcdefghijkl")
    tabled = ItemBank.from_profiles(Q, backwards(BANK.to_frame()))
    np.testing.assert_array_equal(tabled.success, BANK.success)


def test_examinees_truth_and_weights_are_matched_by_label(backwards):
    weights = pd.Series(np.arange(1, 61), PEOPLE)
    result = cdcat.simulate(BANK, DESIGN, backwards(TRUTH), weights=backwards(weights[::-1]))
    assert list(result.to_frame().index) == PEOPLE[::-1]
    np.testing.assert_array_equal(result.truth, TRUTH[::-1])
    np.testing.assert_array_equal(result.weights, weights[::-1])
    strings = TRUTH.astype(str).sum(axis=1).rename("profile")
    for truth in (backwards(TRUTH), backwards(strings, "examinee")):
        np.testing.assert_array_equal(
            cdcat.replay(BANK, DESIGN, RESPONSES, truth=truth).truth, TRUTH
        )
    profiles, _ = Population(profiles=backwards(TRUTH)).draw(BANK, 1)
    np.testing.assert_array_equal(cdcat.simulate(BANK, DESIGN, profiles).truth, TRUTH[::-1])


def test_calibration_takes_responses_and_q_by_label(backwards):
    expected = cdcat.calibrate(RESPONSES, Q, "dina", starts=0)
    fit = cdcat.calibrate(backwards(RESPONSES, "examinee"), backwards(Q), "dina", starts=0)
    np.testing.assert_allclose(fit.mastery.loc[PEOPLE, ATTRIBUTES], expected.mastery, atol=0.01)


def test_earlier_answers_and_rates_are_matched_by_label(backwards):
    answers = {"item1": 1, "item2": 0, "item3": 0}
    expected = cdcat.Session(BANK, DESIGN, seed=1, answers=answers).diagnosis().mastery
    for given in (backwards(pd.Series(answers)), pl.DataFrame([answers])):
        assert cdcat.Session(BANK, DESIGN, seed=1, answers=given).diagnosis().mastery == expected
    rates = backwards(pd.Series([0.01, 0.5, 0.99], ATTRIBUTES))
    drawn = random_examinees(BANK, 2000, mastery=rates, seed=1)
    np.testing.assert_allclose(drawn.mean(axis=0), [0.01, 0.5, 0.99], atol=0.04)


def test_tables_are_written_as_those_of_pandas(backwards, tmp_path):
    expected = Q.iloc[::-1, ::-1].reset_index(names="name")
    cdcat.files.write_csv(backwards(Q), tmp_path / "q.csv")
    assert cdcat.files.read_csv(tmp_path / "q.csv").to_dict() == expected.to_dict()
    assert cdcat.study.Section("Q", table=backwards(Q)).table.to_dict() == expected.to_dict()


def test_a_hierarchy_in_a_frame_is_read_by_its_column_names():
    bank = BANK.replace(hierarchy=pl.DataFrame({"after": ["A2"], "before": ["A1"]}))
    assert bank.hierarchy == (("A1", "A2"),)


@pytest.mark.parametrize("series", [pl.Series, pa.array, lambda cells: pa.chunked_array([cells])])
def test_a_series_without_an_index_is_read_in_order(series):
    guess, models = (np.arange(12) / 50).tolist(), ["dina", "dino"] * 6
    bank = ItemBank.from_guess_slip(BANK.q, series(guess), 0.1, series(models), items=series(ITEMS))
    assert bank == ItemBank.from_guess_slip(BANK.q, guess, 0.1, models)
    with pytest.raises(cdcat.BankError, match="'item12' has guess nan"):
        ItemBank.dina(BANK.q, series([*guess[:-1], None]), 0.1)


@pytest.mark.parametrize("dtype", ["category", "str"])
def test_a_column_of_0_and_1_is_no_column_of_labels(dtype):
    q = Q.reset_index(drop=True).astype({"A1": dtype})
    assert ItemBank.dina(q, 0.1, 0.1) == ItemBank.dina(BANK.q, 0.1, 0.1)


def test_rows_that_are_series_are_matched_by_label():
    rows = {item: row[::-1] for item, row in Q.iterrows()}
    np.testing.assert_array_equal(ItemBank.dina(rows, 0.1, 0.1, attributes=ATTRIBUTES).q, BANK.q)


def test_a_container_whose_labels_cannot_be_read_is_refused():
    class LabelledArray:
        coords = (ITEMS, ATTRIBUTES[::-1])

        def __array__(self, dtype=None, copy=None):
            return BANK.q[:, ::-1].astype(dtype)

    with pytest.raises(cdcat.BankError, match="q: cannot read the labels of this LabelledArray"):
        ItemBank.dina(LabelledArray(), 0.1, 0.1)


@pytest.mark.parametrize(
    ("setup", "check"),
    [
        ("q = [[1, 0], [0, 1]]", "not {'pandas', 'narwhals'} & set(sys.modules)"),
        (
            "sys.modules['pyarrow'] = None; import polars; "
            "q = polars.DataFrame({'id': ['x', 'y'], 'a': [1, 0], 'b': [0, 1]})",
            "bank.items == ('x', 'y')",
        ),
    ],
    ids=["arrays need no library of frames", "polars needs no pyarrow"],
)
def test_only_the_needed_libraries_are_imported(setup, check):
    run = "bank = cdcat.ItemBank.dina(q, 0.1, 0.1); cdcat.simulate(bank, cdcat.Design(max_items=2))"
    script = f"import sys, cdcat; {setup}; {run}; assert {check}"
    subprocess.run([sys.executable, "-c", script], check=True)
