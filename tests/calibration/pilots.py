"""Small banks and pilots, drawn without cdcat's generators."""

from itertools import product

import numpy as np
import pandas as pd

from cdcat import ItemBank

Q = np.array([row for row in product([0, 1], repeat=3) if any(row)] * 3)
MIXED = (["dina", "dino", "acdm", "llm", "rrum"] * 5)[: len(Q)]


def make_bank(model=MIXED, q=Q, **options):
    random = np.random.default_rng(1)
    guess, slip = random.uniform(0.05, 0.25, (2, len(q)))
    return ItemBank.from_guess_slip(q, guess, slip, model, **options)


def answers_to(bank, n_examinees, seed=1, missing=0.0):
    random = np.random.default_rng(seed)
    success = bank.success.T[random.choice(len(bank.prior), n_examinees, p=bank.prior)]
    answers = (random.random(success.shape) < success).astype(float)
    answers[random.random(success.shape) < missing] = np.nan
    return pd.DataFrame(answers, columns=bank.items)


def q_of(bank):
    return pd.DataFrame(bank.q, bank.items, bank.attributes)
