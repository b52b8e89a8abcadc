"""The files that R's packages write, against the values that R says they hold."""

import json

import numpy as np
import pandas as pd
import pytest

import cdcat

REFUSED = {
    "cdm_gdina_coef.csv": r"fit\$probitem",
    "cdm_din_coef.csv": r"fit\$item",
    "cdm_din_guess_slip.csv": r"fit\$item",
    "cdm_gdina_probitem_out_of_range.csv": "I09",
}


@pytest.fixture
def exports(r_results):
    folder = r_results / "r-exports"
    listed = json.loads((folder / "expected.json").read_text())["exports"]

    def of_kind(kind):
        found = [(folder / name, entry) for name, entry in listed.items() if entry["kind"] == kind]
        assert found
        return [(path, entry) for path, entry in found if path.name not in REFUSED]

    return of_kind


def test_banks_with_every_q_matrix(exports):
    for path, expected in exports("bank"):
        q_files = [q for q, _ in exports("q")]
        for q in q_files if expected["needs_q"] else [None, *q_files]:
            if "probitem" in path.name and q and q.name in ("q_default.csv", "q_no_rownames.csv"):
                continue  # these call the attributes V1 to V4, and the fit calls them A1 to A4
            bank = cdcat.read_bank(path, q=q, model="dina" if "_gs" in path.name else None)
            assert bank.q.tolist() == expected["q"], path
            assert expected["items"] in (None, list(bank.items)), path
            table = np.array([expected["probabilities"][profile] for profile in bank.profiles])
            assert abs(bank.success - table.T).max() <= expected["tolerance"], path


def test_q_matrices(exports):
    for path, expected in exports("q"):
        q = cdcat.read_q(path)
        assert q.to_numpy().tolist() == expected["q"], path
        assert list(q.index) == (expected["items"] or list(range(12))), path
        assert list(q.columns) == (expected["attributes"] or list(range(4))), path


def test_priors(exports):
    for path, expected in exports("prior"):
        assert cdcat.read_prior(path) == pytest.approx(
            expected["probabilities"], abs=expected["tolerance"]
        )


@pytest.mark.parametrize(("name", "message"), REFUSED.items())
def test_refusals_say_what_to_do(r_results, name, message):
    with pytest.raises(cdcat.CdcatError, match=message):
        cdcat.read_bank(r_results / "r-exports" / name)


@pytest.mark.parametrize("folder", ["real/ecpe", "real/fraction", "real/timss11", "cdcatR"])
def test_real_responses(request, folder):
    root = request.getfixturevalue("reference" if folder.startswith("real") else "r_results")
    q = cdcat.read_q(root / folder / "q.csv")
    path = root / folder / "responses.csv"
    expected = pd.read_csv(path)[list(q.index)].astype("float32")
    pd.testing.assert_frame_equal(cdcat.read_responses(path, q.index), expected, check_names=False)
