"""The search among the local maxima of the likelihood."""

from itertools import product

import numpy as np
import pytest
from pilots import Q, answers_to, make_bank
from scipy.special import logsumexp, softmax

from cdcat import ItemBank, calibrate
from cdcat.calibration._items import ItemModels

PROFILES = np.array(list(product([0, 1], repeat=3)))
TANGLED = Q[Q.sum(axis=1) > 1]  # no item needs one attribute alone, so there are many maxima


def plain_em(answers, q, n_starts):
    """Return the log-likelihood of G-DINA that textbook EM reaches from each random start."""
    reduced = PROFILES * q[:, None]
    same_cell = (reduced[:, :, None] == reduced[:, None]).all(axis=3)
    posterior = np.random.default_rng(0).dirichlet(np.ones(8), (n_starts, len(answers)))
    for _ in range(200):
        right = np.einsum("jab,sjb->sja", same_cell, answers.T @ posterior)
        given = np.einsum("jab,sb->sja", same_cell, posterior.sum(axis=1))
        success = (right / given).clip(1e-4, 1 - 1e-4)
        joint = answers @ np.log(success) + (1 - answers) @ np.log1p(-success)
        joint += np.log(posterior.mean(axis=1, keepdims=True))
        posterior = softmax(joint, axis=2)
    return logsumexp(joint, axis=2).sum(axis=1)


@pytest.mark.parametrize("seed", [7, 11])
def test_random_starts_find_maxima_that_the_planned_ones_miss(seed):
    responses = answers_to(make_bank("acdm", TANGLED), 100, seed)
    # Which maximum is the very best is luck; a search should beat nine single starts in ten.
    good = np.quantile(plain_em(responses.to_numpy(), TANGLED, 30), 0.9)
    planned = calibrate(responses, TANGLED, monotone=False, method="ml", starts=0)
    default = calibrate(responses, TANGLED, monotone=False, method="ml")
    assert planned.log_likelihood < good <= default.log_likelihood


def test_without_monotonicity_attributes_keep_their_sense(monkeypatch):
    bank = ItemBank.acdm(TANGLED, 0.1, np.tile([0.3, 0.3, 0.2], (len(TANGLED), 1)))
    responses = answers_to(bank, 150, seed=11)

    def advantages_of_masters():
        fit = calibrate(responses, TANGLED, monotone=False, method="ml")
        return fit.bank.success.mean(axis=0) @ (2 * PROFILES - 1)

    assert (advantages_of_masters() > 0).all()
    # On these data a start does reach a higher maximum with masters and non-masters swapped.
    monkeypatch.setattr(ItemModels, "reverses", lambda *_: False)
    assert (advantages_of_masters() < 0).any()
