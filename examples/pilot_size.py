"""How accurate are tests that stop at 0.95, when the bank was calibrated on a pilot?

Each replication draws a true bank and a pilot, calibrates the bank with the defaults and by plain
maximum likelihood, and tests new examinees whose answers come from the true bank.
"""

import argparse

import numpy as np
import pandas as pd

import cdcat
from cdcat.generate import random_bank, random_examinees, random_responses

DESIGN = cdcat.Design(max_items=30, stop=cdcat.ProfileThreshold(0.95))
METHODS = {"default": {}, "plain ML": {"method": "ml", "monotone": False}}


def replication(seed, pilot_sizes, n_attributes, n_items):
    truth = random_bank(n_items, n_attributes, ["dina", "dino", "acdm", "gdina"], seed=seed)
    people = random_examinees(truth, 5000 + max(pilot_sizes), correlation=0.5, seed=seed)
    tested, pilot = people[:5000], random_responses(truth, people[5000:], seed=2 * seed)
    population = random_examinees(truth, 200_000, correlation=0.5, seed=seed)
    masks = population @ 2 ** np.arange(n_attributes)[::-1]  # profiles as binary numbers
    counts = np.bincount(masks, minlength=2**n_attributes)
    banks = {("none", "true bank"): truth.replace(prior=counts / counts.sum())}
    for size in pilot_sizes:
        for method, options in METHODS.items():
            banks[size, method] = cdcat.calibrate(pilot[:size], truth.q, **options).bank
    for (size, method), bank in banks.items():
        summary = cdcat.simulate(bank, DESIGN, tested, seed=2 * seed + 1, true_bank=truth).summary()
        yield size, method, summary["pccr"], summary["mean_length"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pilots", type=int, nargs="+", default=[300])
    parser.add_argument("--replications", type=int, default=3)
    parser.add_argument("--attributes", type=int, default=5)
    parser.add_argument("--items", type=int, default=60)
    args = parser.parse_args()
    rows = [
        row
        for seed in range(args.replications)
        for row in replication(seed, args.pilots, args.attributes, args.items)
    ]
    groups = pd.DataFrame(rows, columns=["pilot", "method", "accuracy", "length"]).groupby(
        ["pilot", "method"], sort=False
    )
    table = groups.agg(
        accuracy=("accuracy", "mean"), error=("accuracy", "sem"), length=("length", "mean")
    )
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
