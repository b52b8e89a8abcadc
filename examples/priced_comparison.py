"""Errors of priced selection, as a share of another method's at the same overlap and index.

The banks are made here, not by `cdcat.generate`, on whose banks priced selection was tuned.
`python priced_comparison.py --full` makes the table in docs/exposure.md; it takes some minutes.
"""

import argparse
import itertools
import math

import numpy as np
import pandas as pd
from scipy.special import expit

import cdcat
from cdcat import exposure

# Attributes, test length and bank size. The gain depends most on the items per attribute.
SHAPES = [(4, 6, 120), (8, 12, 400), (4, 12, 120), (7, 21, 300), (4, 20, 200), (6, 30, 500)]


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


KINDS = [dina, lcdm, noisy_and, noisy_or, easy_and_hard]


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


def published(even):
    """Return the methods of Sun et al. (2021). RP's cap must leave room above even use."""
    return {
        "RP": {"exposure": "rp", "max_exposure": min(max(0.2, 1.5 * even), 1)},
        "RT": {"exposure": "rt"},
        "SDBS": {"exposure": "sdbs"},
        "BRT": {"exposure": "brt"},
    }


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
        "RP, tuned": (lambda x: {"exposure": "rp", "max_exposure": x}, rates),
        "RT, tuned": (lambda x: {"exposure": exposure.RestrictiveThreshold(x)}, betas),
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
    """Run a rival, and then priced selection with its index and at the overlap that it reached."""
    errors, overlap = errors_and_overlap(bank, rival, n_examinees)
    even = rival.max_items / len(bank)
    priced = rival.replace(exposure=exposure.Priced(max(overlap, even)), max_exposure=None)
    own_errors, own_overlap = errors_and_overlap(bank, priced, n_examinees)
    return {"rival": errors, "priced": own_errors, "overlap ratio": own_overlap / overlap}


def comparisons(conditions, index, n_examinees):
    for number, (bank, length) in enumerate(conditions):
        design, even = cdcat.Design(index=index, max_items=length), length / len(bank)
        rivals = {name: design.replace(**options) for name, options in published(even).items()}
        for name, (options, ends) in dials(even).items():
            rivals[name] = tuned(bank, design, options, *ends, 2 * even, n_examinees // 10)
        for method, rival in rivals.items():
            per_attribute = length / len(bank.attributes)
            labels = {"bank": number, "items per attribute": per_attribute, "method": method}
            yield labels | compared(bank, rival, n_examinees)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--full", action="store_true", help="every bank and length, 10,000 examinees"
    )
    parser.add_argument("--index", default="gdi")
    parser.add_argument("--bank", help="a bank file to use instead")
    args = parser.parse_args()
    if args.bank:
        bank = cdcat.read_bank(args.bank)
        conditions = [(bank, math.ceil(each * len(bank.attributes))) for each in (1.5, 3, 5)]
    else:
        shapes = enumerate(itertools.product(KINDS, SHAPES))
        conditions = [
            (make_bank(kind, n_attributes, n_items, seed), length)
            for seed, (kind, (n_attributes, length, n_items)) in shapes
        ]
    conditions, n_examinees = (conditions, 10_000) if args.full else (conditions[:1], 200)
    table = pd.DataFrame(comparisons(conditions, args.index, n_examinees))
    ratios = table["priced"] / table["rival"]
    closest = table.loc[ratios.groupby(table["bank"]).idxmax()].assign(method="closest rival")
    totals = (
        pd.concat([table, closest]).groupby(["method", "items per attribute"], sort=False).sum()
    )
    shares = (totals["priced"] / totals["rival"]).unstack(sort=False)
    print(f"Priced's errors as a share of each rival's\n{shares.round(2).to_string()}")
    print(f"Priced erred less in {(ratios < 1).sum()} of {len(ratios)} comparisons.")
    print(f"The largest share was {ratios.max():.2f}.")
    print(f"Its overlap was at most {table['overlap ratio'].max():.3f} times the rival's.")


if __name__ == "__main__":
    main()
