"""The papers' formulas, written to be checked by eye. They take floats or mpmath numbers."""

import itertools

import mpmath
import numpy as np

from cdcat.generate import random_bank

ALL_MODELS = ["dina", "dino", "acdm", "llm", "rrum", "gdina"]


def mixed_bank(n_items=40, n_attributes=4, seed=0, **options):
    return random_bank(n_items, n_attributes, ALL_MODELS, seed=seed, **options)


def divergence(p, q):
    return p * mpmath.log(p / q) + (1 - p) * mpmath.log((1 - p) / (1 - q))


def entropy(masses):
    return -sum(mass * mpmath.log(mass) for mass in masses if mass)


def gdi(success, posterior, estimate):
    mean = sum(w * p for w, p in zip(posterior, success, strict=True))
    return sum(w * (p - mean) ** 2 for w, p in zip(posterior, success, strict=True))


def pwkl(success, posterior, estimate):
    return sum(
        w * divergence(success[estimate], p) for w, p in zip(posterior, success, strict=True)
    )


def kl(success, posterior, estimate):
    return sum(divergence(success[estimate], p) for p in success)


def mpwkl(success, posterior, estimate):
    pairs = itertools.product(zip(posterior, success, strict=True), repeat=2)
    return sum(w * v * divergence(p, q) for (w, p), (v, q) in pairs)


def mi(success, posterior, estimate):
    """The posterior's entropy, less its expected entropy after the answer."""
    expected = 0
    for chances in (success, [1 - p for p in success]):
        joint = [w * p for w, p in zip(posterior, chances, strict=True)]
        expected += sum(joint) * entropy([mass / sum(joint) for mass in joint])
    return entropy(posterior) - expected


INDICES = {"gdi": gdi, "pwkl": pwkl, "kl": kl, "mpwkl": mpwkl, "mi": mi}


def scores(bank, posterior, index):
    with mpmath.workdps(80):
        exact = [mpmath.mpf(mass) for mass in posterior]
        exact = [mass / sum(exact) for mass in exact]
        rows = [[mpmath.mpf(p) for p in row] for row in bank.success]
        return np.array([float(INDICES[index](row, exact, np.argmax(posterior))) for row in rows])


def posterior(bank, items, answers):
    success = bank.success[list(items)].clip(1e-10, 1 - 1e-10)
    right = np.array(answers, dtype=bool)[:, None]
    logs = np.log(bank.prior) + np.log(np.where(right, success, 1 - success)).sum(axis=0)
    masses = np.exp(logs - logs.max())
    return masses / masses.sum()


def profile_matrix(bank):
    return np.array([[int(digit) for digit in profile] for profile in bank.profiles])


def steps(result, row):
    """Yield each step of one test: its number, the item, the items before and the posterior."""
    items, answers = result.item_positions[row], result.answers[row]
    for step in range(result.lengths[row]):
        yield step, items[step], items[:step], posterior(result.bank, items[:step], answers[:step])


def lowest_b(bank, posterior, pool):
    """Return the items of the pool with the lowest index for binary search."""
    profiles = profile_matrix(bank)
    index = {}
    for item in pool:
        mastered = profiles[:, bank.q[item] == 1]
        side = mastered.any(axis=1) if bank.models[item] == "dino" else mastered.all(axis=1)
        index[item] = abs(posterior[side].sum() - 0.5)
    return [item for item in pool if index[item] <= min(index.values()) + 1e-12]
