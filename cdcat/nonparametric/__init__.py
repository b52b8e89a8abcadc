"""Diagnosis and adaptive tests from a Q-matrix, with a small pilot or none."""

from cdcat.nonparametric._banks import flat_bank
from cdcat.nonparametric._classify import Classification, classify

__all__ = ["Classification", "classify", "flat_bank"]
