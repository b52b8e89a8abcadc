import runpy
from itertools import cycle
from pathlib import Path

import pytest

import cdcat
from cdcat.data import ARITHMETIC

EXAMPLE = Path(__file__).parents[2] / "examples" / "web_backend.py"
ADA = "/examinees/ada"


@pytest.fixture
def workers(tmp_path):
    create_app = runpy.run_path(str(EXAMPLE))["create_app"]
    return cycle([create_app(tmp_path / "tests.db").test_client() for _ in range(3)])


def test_any_worker_can_serve_any_request(workers):
    bank = cdcat.read_bank(ARITHMETIC)
    keys = dict(zip(bank.items, bank.metadata["key"], strict=True))
    while (question := next(workers).post(f"{ADA}/next").json)["item"]:
        assert set(question) == {"item", "text"}
        assert next(workers).get(f"{ADA}/diagnosis").status_code == 409
        reply = keys[question["item"]] + ("×" in question["text"])
        for _ in range(2):  # a client may retry
            put = next(workers).put(f"{ADA}/answers/{question['item']}", json=reply)
            assert put.status_code == 204
    diagnosis = next(workers).get(f"{ADA}/diagnosis").json
    assert (diagnosis["profile"], diagnosis["stop_reason"]) == ("11011", "threshold")
    assert diagnosis["status"]["multiplication"] == "not mastered"


def test_bad_requests_are_refused(workers):
    client = next(workers)
    item = client.post(f"{ADA}/next").json["item"]
    assert client.put(f"{ADA}/answers/{item}", json="12").status_code == 400
    assert client.put(f"{ADA}/answers/absent", json=12).status_code == 404
    assert client.put(f"/examinees/bo/answers/{item}", json=12).status_code == 409
    assert client.post(f"{ADA}/next").json["item"] == item
