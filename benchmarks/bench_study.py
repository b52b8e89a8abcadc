"""A study against its bare `simulate` calls, its memory, and both papers in full."""

import time
import tracemalloc
from tempfile import TemporaryDirectory

import cdcat
from cdcat.generate import kaplan_bank, sun_bank
from cdcat.papers import PAPERS
from cdcat.study import Population, vary

INDICES = ["pwkl", "mpwkl", "gdi"]


def _study(grid, replications):
    if grid == "sun":
        banks = vary(sun_bank, model=["dina", "rrum"])
        base = cdcat.Design(index="pwkl", max_items=25)
        designs, population = vary(base, exposure=[None, "rt", "sdbs", "brt"]), 2000
    else:
        banks = vary(kaplan_bank, model=["dina", "acdm"])
        lengths = [10] if grid == "kaplan-short" else [10, 20, 40]
        designs = vary(cdcat.Design, index=INDICES, max_items=lengths, start=["random"])
        population = Population(per_profile=1000)
    return cdcat.Study(banks, designs, population, replications=replications)


class Overhead:
    """The study also makes its banks, sums up each cell and, if saved, writes every file."""

    params = (["kaplan", "kaplan-short", "sun"], [False, True])
    param_names = ("grid", "saved")
    timeout = 300

    def track_time_over_simulate(self, grid, saved):
        _study(grid, 1).run(progress=False)  # pays for the imports
        study, bare = _study(grid, 20), 0.0
        (population,) = study.populations.values()
        for seed in range(study.replications):
            for generator in study.banks.values():
                bank = generator(seed=seed)
                examinees, weights = population.draw(bank, seed)
                start = time.perf_counter()
                for design in study.designs.values():
                    cdcat.simulate(bank, design, examinees, seed, threads=1, weights=weights)
                bare += time.perf_counter() - start
        with TemporaryDirectory() as folder:
            start = time.perf_counter()
            study.run(folder if saved else None, workers=1, progress=False).summary()
            return (time.perf_counter() - start) / bare

    track_time_over_simulate.unit = "ratio"


class Memory:
    params = ([10, 200],)
    param_names = ("replications",)
    timeout = 300

    def track_peak_megabytes(self, replications):
        _study("kaplan-short", 1).run(progress=False)
        tracemalloc.start()
        _study("kaplan-short", replications).run(workers=1, progress=False)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / 1e6

    track_peak_megabytes.unit = "MB"


class Papers:
    """The full designs with five banks per condition, on every core, with all files written."""

    params = (list(PAPERS),)
    param_names = ("paper",)
    timeout = 900
    number = repeat = rounds = 1
    warmup_time = 0

    def time_reproduce(self, paper):
        with TemporaryDirectory() as folder:
            PAPERS[paper](folder, progress=False)
