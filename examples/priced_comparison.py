"""Errors of priced selection at the overlap of each published method.

`python priced_comparison.py --full` makes the table in docs/exposure.md; it takes some minutes.
"""

import sys

import numpy as np

import cdcat
from cdcat.exposure import Priced
from cdcat.generate import kaplan_bank, random_bank, sun_bank

FULL = "--full" in sys.argv
ERRORS_WANTED = 300 if FULL else 1
FEWEST_EXAMINEES = 20_000 if FULL else 20
RIVALS = {"rp": 0.2, "rt": None, "sdbs": None, "brt": None}  # with their caps

CONDITIONS = {
    "Sun: RRUM, K=4, 25 of 480": (sun_bank("rrum", 4, seed=101), 25),
    "Sun: RRUM, K=6, 25 of 480": (sun_bank("rrum", 6, seed=102), 25),
    "Sun: DINA, K=4, 25 of 480": (sun_bank("dina", 4, seed=103), 25),
    "Sun: DINA, K=6, 25 of 480": (sun_bank("dina", 6, seed=104), 25),
    "G-DINA, K=5, 20 of 300": (random_bank(300, 5, "gdina", seed=105), 20),
    "G-DINA, K=8, 36 of 1,000": (random_bank(1000, 8, "gdina", seed=106), 36),
    "A-CDM, K=3, 12 of 150": (random_bank(150, 3, "acdm", seed=107), 12),
    "DINO, K=7, 30 of 600": (random_bank(600, 7, "dino", seed=108), 30),
    "RRUM, K=5, 40 of 800": (sun_bank("rrum", 5, 800, seed=109), 40),
    "Kaplan: DINA, K=5, 15 of 1,240": (kaplan_bank("dina", "LD-HV", seed=110), 15),
}


def errors_and_overlap(bank, design, n_examinees):
    summary = cdcat.simulate(bank, design, n_examinees, seed=1).summary()
    return round((1 - summary["pccr"]) * n_examinees), summary["overlap"]


def error_ratio(bank, length, method):
    rival = cdcat.Design(
        index="pwkl", max_items=length, exposure=method, max_exposure=RIVALS[method]
    )
    n_examinees = FEWEST_EXAMINEES
    while (found := errors_and_overlap(bank, rival, n_examinees))[0] < ERRORS_WANTED:
        n_examinees *= 2
    errors, overlap = found
    priced = cdcat.Design(max_items=length, exposure=Priced(max(overlap, length / len(bank))))
    return errors_and_overlap(bank, priced, n_examinees)[0] / errors


print(f"{'':32}", *(f"{method:>5}" for method in RIVALS))
ratios = []
for name, (bank, length) in list(CONDITIONS.items())[: None if FULL else 1]:
    ratios.append([error_ratio(bank, length, method) for method in RIVALS])
    print(f"{name:32}", *(f"{ratio:5.2f}" for ratio in ratios[-1]), flush=True)
print(f"geometric mean: {np.prod(ratios) ** (1 / np.size(ratios)):.2f}")
