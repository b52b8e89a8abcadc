"""Which index should choose the items when there are no parameters: NPS, GNPS or GDI?

Within a row, every method meets the same examinees and the same answers, which come from true
parameters that only the last column knows. The stopping rule and the estimator are the same too.
"""

import argparse

import numpy as np
import pandas as pd

import cdcat
from cdcat.nonparametric import gnps, nps

N_ITEMS, N_ATTRIBUTES, PILOT_SIZE = 100, 5, 30
# The true model, the gate assumed, and the range of guess and slip.
SETTINGS = {
    "DINA, good items": ("dina", "and", (0.05, 0.15)),
    "DINA, poor items": ("dina", "and", (0.15, 0.30)),
    "DINO": ("dino", "or", (0.05, 0.25)),
    "A-CDM": ("acdm", "and", (0.05, 0.25)),
}
LENGTHS = {"10 items": (10, None), "20 items": (20, None), "0.8, up to 30": (30, 0.8)}


def true_bank(random, model, noise):
    """Return items of one, two or three attributes, with one item for each attribute alone."""
    sizes = random.integers(1, 4, (N_ITEMS, 1))
    q = random.random((N_ITEMS, N_ATTRIBUTES)).argsort(axis=1) < sizes
    q[:N_ATTRIBUTES] = np.eye(N_ATTRIBUTES)
    return cdcat.ItemBank.from_guess_slip(q, *random.uniform(*noise, (2, N_ITEMS)), model)


def replication(seed, n_examinees):
    random = np.random.default_rng(seed)
    for setting, (model, gate, noise) in SETTINGS.items():
        truth = true_bank(random, model, noise)
        pilot = cdcat.generate.random_responses(truth, PILOT_SIZE, seed=seed)
        for length, (max_items, threshold) in LENGTHS.items():
            flat, by_nps = nps(truth.q, max_items, gate, threshold)
            piloted, by_gnps = gnps(pilot, truth.q, max_items, threshold, gate=gate)
            tests = {
                "NPS": (flat, by_nps),
                "GDI, flat": (flat, by_nps.replace(index="gdi")),
                "GNPS": (piloted, by_gnps),
                "GDI, piloted": (piloted, by_gnps.replace(index="gdi")),
            }
            if threshold is None:  # true probabilities would reach it on other terms
                tests["GDI, true"] = truth, cdcat.Design(max_items=max_items)
            for method, (bank, design) in tests.items():
                result = cdcat.simulate(bank, design, n_examinees, 1000 + seed, true_bank=truth)
                summary = result.summary()
                yield seed, setting, length, method, summary["pccr"], summary["mean_length"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--banks", type=int, default=3)
    parser.add_argument("--examinees", type=int, default=200)
    args = parser.parse_args()
    rows = [row for seed in range(args.banks) for row in replication(seed, args.examinees)]
    keys = ["bank", "truth", "test", "method"]
    runs = pd.DataFrame(rows, columns=[*keys, "accuracy", "length"]).set_index(keys)

    def by_setting(values):
        return values.unstack("method", sort=False).groupby(["truth", "test"], sort=False)

    print("Share of profiles right")
    print(by_setting(runs["accuracy"]).mean().round(3).to_string(na_rep="-"))
    print("\nMean length under the threshold")
    print(
        by_setting(runs["length"]).mean().xs("0.8, up to 30", level="test").dropna(axis=1).round(1)
    )
    print("\nGDI on the flat bank minus NPS, with its standard error over the banks")
    accuracy = runs["accuracy"].unstack("method", sort=False)
    gains = (accuracy["GDI, flat"] - accuracy["NPS"]).groupby(["truth", "test"], sort=False)
    print(gains.agg(["mean", "sem"]).round(3))


if __name__ == "__main__":
    main()
