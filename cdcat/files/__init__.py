"""Banks, Q-matrices, priors, responses and result tables, to and from files."""

from cdcat._util.disk import write_text
from cdcat.files._banks import read_bank
from cdcat.files._json import write_bank
from cdcat.files._priors import read_prior
from cdcat.files._q import read_q
from cdcat.files._responses import read_record, read_responses
from cdcat.files._results import read_csv, write_csv

__all__ = [
    "read_bank",
    "read_csv",
    "read_prior",
    "read_q",
    "read_record",
    "read_responses",
    "write_bank",
    "write_csv",
    "write_text",
]
