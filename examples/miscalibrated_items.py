"""Do tests that stop at 0.95 keep their promise when the items' parameters are only estimates?"""

import numpy as np

import cdcat
from cdcat.generate import random_bank
from cdcat.study import vary


def estimated_bank(error, seed):
    """Return a bank whose guess and slip have this standard error, and the true bank."""
    true_bank = random_bank(200, 4, "dina", seed=seed)
    noise = np.random.default_rng(seed).normal(0, error, (len(true_bank), 2))
    low, high = np.clip(np.array(true_bank.levels) + noise, 0.01, 0.99).T
    return cdcat.ItemBank.dina(true_bank.q, guess=low, slip=1 - high), true_bank


study = cdcat.Study(
    banks=vary(estimated_bank, error=[0, 0.05, 0.1]),
    designs=cdcat.Design(max_items=30, stop=cdcat.ProfileThreshold(0.95)),
    populations=1000,
    replications=5,
)
summary = study.run().summary()
print(summary[["error", "pccr", "pccr_se", "mean_length"]].round(3).to_string(index=False))
