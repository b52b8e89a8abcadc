"""Errors of priced selection, as a share of another method's at the same overlap and index.

The banks are made here, not by `cdcat.generate`, on whose banks priced selection was tuned.
`python priced_comparison.py --full` makes the tables in docs/exposure.md; it takes some minutes.
"""

import argparse
import itertools
import math

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import gmean

import cdcat
from cdcat import exposure

SHAPES = [(4, 12, 120), (5, 25, 500), (7, 24, 300)]  # attributes, test length, bank size
PUBLISHED = {
    "RP": {"exposure": "rp", "max_exposure": 0.2},
    "RT": {"exposure": "rt"},
    "SDBS": {"exposure": "sdbs"},
    "BRT": {"exposure": "brt"},
}


# Each kind of item returns the chances of success, items by profiles.
def dina(rng, q, profiles):
    """Skewed guesses and slips, with a few poor items."""
    guess, slip = rng.beta(2, 8, (2, len(q), 1)).clip(0.01, 0.45)
    return np.where(q @ profiles.T == q.sum(axis=1, keepdims=True), 1 - slip, guess)


def lcdm(rng, q, profiles):
    """Log odds with main effects, and an interaction for mastering all that the item needs."""
    effects = q * rng.lognormal(0.8, 0.4, q.shape) / q.sum(axis=1, keepdims=True)
    has_all = q @ profiles.T == q.sum(axis=1, keepdims=True)
    interactions = rng.exponential(1, (len(q), 1)) * has_all
    return expit(rng.normal(-1.5, 0.7, (len(q), 1)) + effects @ profiles.T + interactions)


def noisy_and(rng, q, profiles):
    """Each attribute that is needed can fail on its own, mastered or not."""
    with_it, without = rng.beta(18, 1.5, q.shape), rng.beta(3, 6, q.shape)
    steps = np.where(profiles, with_it[:, None], np.minimum(without, with_it)[:, None])
    return np.prod(steps ** q[:, None], axis=2)


def noisy_or(rng, q, profiles):
    """Each attribute that is mastered, and luck, can solve the item on its own."""
    misses = np.log1p(-q * rng.beta(7, 3, q.shape)) @ profiles.T
    return 1 - (1 - rng.beta(2, 9, (len(q), 1))) * np.exp(misses)


def easy_and_hard(rng, q, profiles):
    """Logistic items whose difficulties vary widely, so that many say little."""
    shares = q @ profiles.T / q.sum(axis=1, keepdims=True)
    slopes = rng.lognormal(1.3, 0.35, (len(q), 1))
    return expit(slopes * (shares - 0.5) - rng.normal(0, 1.2, (len(q), 1)))


def make_bank(kind, n_attributes, n_items, seed):
    """Return a bank with unevenly used attributes, which one ability makes correlated."""
    rng = np.random.default_rng(seed)
    profiles = np.array(list(itertools.product([0, 1], repeat=n_attributes)))
    popularity = rng.dirichlet(np.full(n_attributes, 8))
    q = np.zeros((n_items, n_attributes), dtype=int)
    for row, size in zip(q, rng.choice([1, 2, 3], n_items, p=[0.4, 0.4, 0.2]), strict=True):
        row[rng.choice(n_attributes, size, replace=False, p=popularity)] = 1
    mastery = expit(rng.normal(0, 1, (2000, 1, 1)) - rng.normal(0, 0.6, n_attributes))
    prior = np.where(profiles, mastery, 1 - mastery).prod(axis=2).mean(axis=0)
    labels = ["".join(map(str, profile)) for profile in profiles]
    table = pd.DataFrame(kind(rng, q, profiles), columns=labels)
    return cdcat.ItemBank.from_profiles(q, table, prior=dict(zip(labels, prior, strict=True)))


def dials(even):
    """Return each method's options as a function of one number, and the range of that number.

    Overlap rises with the number. `even` is the overlap of perfectly even use.
    """
    rates, betas = (1.05 * even, 1), (0.01, 100)
    return {
        "cap": (lambda x: {"max_exposure": x}, rates),
        "Sympson-Hetter": (lambda x: {"exposure": exposure.SympsonHetter(x)}, rates),
        "randomesque": (lambda x: {"exposure": exposure.Randomesque(round(1 / x))}, (0.002, 1)),
        "progressive": (lambda x: {"exposure": "progressive", "max_exposure": x}, rates),
        "RP": (lambda x: {"exposure": "rp", "max_exposure": x}, rates),
        "RT": (lambda x: {"exposure": exposure.RestrictiveThreshold(x)}, betas),
    }


def errors_and_overlap(bank, design, n_examinees):
    summary = cdcat.simulate(bank, design, n_examinees, seed=1).summary()
    return round((1 - summary["pccr"]) * n_examinees), summary["overlap"]


def tuned(bank, design, options, low, high, goal, n_examinees):
    """Return the design with the options that bring its overlap nearest to the goal."""
    for _ in range(9):
        middle = math.sqrt(low * high)
        rival = design.replace(**options(middle))
        is_above = errors_and_overlap(bank, rival, n_examinees)[1] > goal
        low, high = (low, middle) if is_above else (middle, high)
    return rival


def compared(bank, rival, n_examinees):
    errors, overlap = errors_and_overlap(bank, rival, n_examinees)
    even = rival.max_items / len(bank)
    priced = rival.replace(exposure=exposure.Priced(max(overlap, even)), max_exposure=None)
    own_errors, own_overlap = errors_and_overlap(bank, priced, n_examinees)
    return {
        "errors": errors,
        "ratio": own_errors / errors,
        "overlap over even": overlap / even,
        "priced's overlap over it": own_overlap / overlap,
    }


def comparisons(conditions, index, n_examinees):
    for seed, (kind, (n_attributes, length, n_items)) in enumerate(conditions):
        bank, even = make_bank(kind, n_attributes, n_items, seed), length / n_items
        design = cdcat.Design(index=index, max_items=length)
        rivals = {("defaults", name): design.replace(**one) for name, one in PUBLISHED.items()}
        for name, (options, ends) in dials(even).items():
            rivals["tuned", name] = tuned(bank, design, options, *ends, 2 * even, n_examinees // 10)
        for (setting, method), rival in rivals.items():
            labels = {"items": kind.__name__, "bank": seed, "setting": setting, "method": method}
            yield labels | compared(bank, rival, n_examinees)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="15 banks and 20,000 examinees")
    parser.add_argument("--index", default="gdi")
    args = parser.parse_args()
    conditions = list(itertools.product([dina, lcdm, noisy_and, noisy_or, easy_and_hard], SHAPES))
    conditions, n_examinees = (conditions, 20_000) if args.full else (conditions[:1], 200)
    table = pd.DataFrame(comparisons(conditions, args.index, n_examinees))
    for setting, part in table.groupby("setting"):
        ratios = part.pivot_table("ratio", "items", "method", gmean, margins=True, sort=False)
        print(f"\nRivals {setting}; geometric means\n{ratios.round(2).to_string()}")
        closest = part.groupby("bank")["ratio"].max()
        print(f"Against each bank's closest rival: {gmean(closest):.2f}")
        print(part.drop(columns="bank").describe().loc[["min", "max"]].round(3).to_string())


if __name__ == "__main__":
    main()
