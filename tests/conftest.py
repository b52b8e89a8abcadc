from pathlib import Path

import pytest
from hypothesis import settings

import cdcat

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_report_header():
    return f"cdcat back end: {cdcat.backend()}"


@pytest.fixture(scope="session")
def reference():
    """The folder of real data and of the R packages' results."""
    if not REFERENCE.is_dir():
        pytest.skip("the reference data is not part of the repository, and is absent here")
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
