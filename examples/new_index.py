"""Does a new index beat GDI and PWKL? This one looks a single answer ahead."""

import cdcat
from cdcat.generate import random_bank
from cdcat.study import vary


def expected_confidence(bank, posterior):
    """Return, for each item, the expected probability of the likeliest profile after its answer."""
    right = bank.success * posterior
    return right.max(axis=1) + (posterior - right).max(axis=1)


study = cdcat.Study(
    banks=vary(random_bank, n_items=[120], n_attributes=[4], model=["dina", "acdm"]),
    designs=vary(cdcat.Design(max_items=8), index=["gdi", "pwkl", expected_confidence]),
    populations=100,
    replications=3,
)
differences = study.run().differences("gdi")
print("Accuracy less GDI's:")
print(differences[["model", "index", "pccr", "pccr_se"]].round(3).to_string(index=False))
