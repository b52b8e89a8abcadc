import os
from pathlib import Path

import pytest
from hypothesis import settings

import cdcat

DATA = Path(__file__).resolve().parent / "data"
REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_report_header():
    return f"cdcat back end: {cdcat.backend()}"


@pytest.fixture(scope="session")
def r_results():
    """The folder of simulated data, with what the R packages make of them."""
    return DATA


@pytest.fixture(scope="session")
def reference():
    """The folder of other people's data, which cdcat may not distribute."""
    if not REFERENCE.is_dir():
        reason = "needs data that belong to others and are not distributed: ../shared/reference"
        if os.environ.get("CDCAT_REQUIRE_DATA"):
            pytest.fail(reason)
        pytest.skip(reason)
    return REFERENCE


@pytest.fixture
def on_both_backends(monkeypatch):
    """Call a function on the compiled kernels, then on the twin; the twin never stands in."""
    if cdcat.backend() != "compiled":
        pytest.skip("needs the compiled kernels")

    def call(function):
        compiled = function()
        with monkeypatch.context() as patch:
            patch.setenv("CDCAT_BACKEND", "numpy")
            return compiled, function()

    return call
