"""The terms that the compiled indices average, as `common.Terms` lists them, and their gains."""

import numpy as np

from cdcat._bank.groups import coordinates
from cdcat._ext.common import Floats, IndexCode, Terms

WITH_REFERENCE = (IndexCode.PWKL, IndexCode.KL, IndexCode.MI)  # their gains depend on its cell


def binary_terms(index: int, likelihoods: Floats) -> Terms:
    """Return an index's terms, from the chances of a wrong and of a right answer."""
    failure, success = likelihoods
    if index in (IndexCode.GDI, IndexCode.RANDOM, IndexCode.CUSTOM):  # the last two read no terms
        return Terms(f=success, g=success)
    log_failure, log_success = np.log(likelihoods)
    if index == IndexCode.MPWKL:
        return Terms(f=success, g=log_success - log_failure)
    if index == IndexCode.MI:
        negentropy = success * log_success + failure * log_failure
        return Terms(f=success, g=negentropy, f_factor=log_success - log_failure, failure=failure)
    if index in (IndexCode.PWKL, IndexCode.KL):
        return Terms(f=log_success, g=log_failure, f_factor=success, failure=failure)
    raise ValueError(f"index {index} has no terms")


def answer_terms(index: int, likelihoods: Floats) -> Terms:
    """Return an index's sets of terms, along a first axis, from the chances of over two answers."""
    if index in (IndexCode.GDI, IndexCode.RANDOM, IndexCode.CUSTOM):
        return Terms(*[coordinates(likelihoods)] * 2)
    logs = np.log(likelihoods)
    if index == IndexCode.MPWKL:
        return Terms(f=likelihoods[1:], g=logs[1:] - logs[0])
    if index == IndexCode.MI:
        return Terms(f=likelihoods, g=likelihoods * logs, f_factor=logs + 1)
    if index in (IndexCode.PWKL, IndexCode.KL):
        return Terms(f=logs, g=logs, f_factor=likelihoods)
    raise ValueError(f"index {index} has no terms")


def binary_gain(index: int, own: Terms, other: Terms) -> Floats:
    """Return an item's score per unit of mass in another cell; for MI, a bound on it.

    For GDI and MPWKL the unit is the product of the two cells' masses.
    """
    df, dg = other.f - own.f, other.g - own.g
    if index not in WITH_REFERENCE:
        return df * dg
    if index == IndexCode.MI:
        return np.maximum(dg - df * own.f_factor, 0)
    return np.maximum(-(own.f_factor * df + own.failure * dg), 0)


def answer_gain(index: int, own: Terms, other: Terms) -> Floats:
    """Return what `binary_gain` does, from `answer_terms`."""
    df, dg = other.f - own.f, other.g - own.g
    if index not in WITH_REFERENCE:
        gains = df * dg
    else:
        gains = dg - df * own.f_factor if index == IndexCode.MI else -own.f_factor * df
    return np.maximum(gains.sum(axis=0), 0)
