"""Diagnosis and adaptive tests from a Q-matrix, with a small pilot or none."""

from cdcat._design.nonparametric import GNPS, NPS, Nearest, StrictThreshold
from cdcat.nonparametric._adaptive import gnps, nps
from cdcat.nonparametric._banks import flat_bank
from cdcat.nonparametric._classify import Classification, classify

__all__ = [
    "GNPS",
    "NPS",
    "Classification",
    "Nearest",
    "StrictThreshold",
    "classify",
    "flat_bank",
    "gnps",
    "nps",
]
