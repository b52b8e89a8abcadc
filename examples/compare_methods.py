"""Which exposure method gives the most accuracy for the overlap that it allows?"""

from functools import partial

import cdcat
from cdcat.generate import sun_bank
from cdcat.study import vary

study = cdcat.Study(
    banks=partial(sun_bank, "rrum"),
    designs=vary(cdcat.Design(max_items=15), exposure=[None, "rt", "brt", "sdbs", "priced"]),
    populations=200,
    replications=3,
)
result = study.run()
columns = ["design", "pccr", "pccr_se", "overlap", "overlap_se"]
print(result.summary()[columns].round(3).to_string(index=False))
print("\nLess BRT, on the same examinees and answers:")
print(result.differences("brt")[columns].round(3).to_string(index=False))
