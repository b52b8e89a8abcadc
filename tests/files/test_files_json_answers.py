"""Version 2 of the bank's own format, which holds steps, options and tables of answers."""

import json
from pathlib import Path

import numpy as np
import pytest
import several

import cdcat
from cdcat.generate import random_bank

STORED = Path(__file__).parents[1] / "stored" / "bank-v2.json"


@pytest.mark.parametrize("hierarchy", [None, [("A1", "A2")]])
@pytest.mark.parametrize("model", ["sequential", "mcdina", ["sequential", "mcdina", "llm"], None])
def test_a_bank_comes_back_whole(model, hierarchy, tmp_path):
    bank = several.table_bank(hierarchy=hierarchy)
    if model:
        options = {"hierarchy": hierarchy, "n_answers": 3, "step_model": ["gdina", "dino"]}
        bank = random_bank(30, 3, model, seed=1, **options)
    bank = bank.replace(metadata={"text": [f"é{item}" for item in bank.items]})
    cdcat.write_bank(bank, tmp_path / "bank.json")
    again = cdcat.read_bank(tmp_path / "bank.json")
    assert again == bank
    np.testing.assert_array_equal(again.chances, bank.chances)


def test_only_a_bank_that_needs_it_is_written_as_version_2(tmp_path):
    bank, path = cdcat.read_bank(STORED), tmp_path / "bank.json"
    cdcat.write_bank(bank, path)
    assert path.read_text() == STORED.read_text()
    cdcat.write_bank(bank.right_or_wrong(), path)
    assert json.loads(path.read_text())["version"] == 1


def test_the_stored_sample_means_what_the_manual_says():
    bank = cdcat.read_bank(STORED)
    assert bank.fingerprint == "e49dc286808e92817613244f2ecc3764"
    np.testing.assert_allclose(bank.distribution("steps")["10"], [0.1, 0.9 * 0.8, 0.9 * 0.2])
    assert bank.distribution("coded")["10"].to_dict() == {"A": 0.7, "B": 0.2, "C": 0.1}
    assert bank.distribution("scores")["01"].tolist() == [0.1, 0.3, 0.6]
    assert bank.distribution("words")["10"].to_dict() == {"yes": 0.8, "no": 0.2}
    assert [bank.answers(item)[-1] for item in bank.items] == [1, 2, "B", 2, "yes"]


@pytest.mark.parametrize(
    ("position", "change", "message"),
    [
        (1, {"q": [1, 0]}, "must join"),
        (1, {"steps": []}, "at least two answers"),
        (1, {"steps": [3, 4]}, "step 1 of item 'steps' must be a JSON object"),
        (1, {"levels": [0.1, 0.9]}, "unknown fields"),
        (2, {"key": "D"}, "none of"),
        (2, {"key": "C"}, "requires no attribute"),
        (2, {"option_q": [[1, 0], [1, 2], [0, 0]]}, "row of 0 and 1"),
        (2, {"chances": [[0.5, 0.5]] * 3}, "3 rows of 3"),
        (2, {"chances": [[0.5] * 3] * 3}, "sums to 1.5"),
        (3, {"chances": [[0.5, 0.5]] * 2}, "binary model"),
        (3, {"key": "A"}, "needs a field 'options'"),
        (4, {"options": ["yes", "YES"]}, "differ by more than their case"),
    ],
)
def test_a_damaged_item_is_refused(position, change, message, tmp_path):
    stored = json.loads(STORED.read_text())
    stored["items"][position] |= change
    (tmp_path / "bank.json").write_text(json.dumps(stored))
    with pytest.raises(cdcat.CdcatError, match=message):
        cdcat.read_bank(tmp_path / "bank.json")
