"""Do the indices rank the same when one bank mixes several models?"""

import cdcat
from cdcat.generate import kaplan_bank
from cdcat.study import Population, vary

models = {"dina": "dina", "acdm": "acdm", "mixed": ["dina", "dino", "acdm", "gdina"]}
study = cdcat.Study(
    banks=vary(kaplan_bank, model=models, items_per_q=[10]),
    designs=vary(cdcat.Design(max_items=10, start="random"), index=["pwkl", "mpwkl", "gdi"]),
    populations=Population(per_profile=100),
    replications=3,
)
summary = study.run().summary()
print(summary.pivot(index="model", columns="index", values=["pccr", "pccr_se"]).round(3))
