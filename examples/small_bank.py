"""What do the indices lose when the bank is small, or lacks some q-vectors?"""

import numpy as np

import cdcat
from cdcat.generate import kaplan_bank
from cdcat.study import vary


def reduced_bank(items_per_q, needs, seed):
    """Return a bank of Kaplan et al. (2015) with only the items that need this many attributes."""
    bank = kaplan_bank("dina", "HD-LV", items_per_q=items_per_q, seed=seed)
    return bank.subset(np.array(bank.items)[np.isin(bank.q.sum(axis=1), needs)])


needs = {"all q-vectors": [1, 2, 3, 4, 5], "no one-attribute items": [2, 3, 4, 5]}
study = cdcat.Study(
    banks=vary(reduced_bank, items_per_q=[1, 4, 40], needs=needs),
    designs=vary(cdcat.Design(max_items=10), index=["pwkl", "gdi"]),
    populations=500,
    replications=3,
)
# Without one-attribute items DINA cannot tell 00000 from 10000, and cdcat warns of it.
summary = study.run().summary()
print(summary.pivot(index=["needs", "items_per_q"], columns="index", values="pccr").round(3))
