"""Designs that Python steps: a user's own parts, and the methods without a kernel."""

import cdcat
from cdcat.generate import kaplan_bank

from . import own_parts


class Parts:
    """1,240 DINA items, K=5, 10 items from a random start."""

    params = (list(own_parts.DESIGNS),)
    param_names = ("design",)

    def setup(self, label):
        options = dict(own_parts.DESIGNS[label])
        self.bank, self.at_once = kaplan_bank(seed=1), options.pop("at_once", 1)
        self.design = cdcat.Design(max_items=10, start="random", **options)

    def time_simulate(self, _):
        cdcat.simulate(self.bank, self.design, 1024, seed=1, threads=1, at_once=self.at_once)
