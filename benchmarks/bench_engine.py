"""Time, memory and accuracy of simulation, on both back ends."""

import os
from time import perf_counter

import cdcat
from cdcat import Design, ProfileThreshold
from cdcat.constraints import AttributeMinimum, ContentRange
from cdcat.generate import kaplan_bank, random_bank, random_responses, sun_bank

from .baseline import batched_gdi

BACKENDS = ["compiled", "numpy"]
# Listed here, since asv matches the parameters of two commits by their position.
METHODS = "rp rt sdbs brt dbs randomesque progressive sympson-hetter priced stratified"


def best_time(function):
    times = []
    for _ in range(3):
        began = perf_counter()
        function()
        times.append(perf_counter() - began)
    return min(times)


class Simulation:
    """Subclasses say what to run. The fallback gets fewer examinees, to keep the suite short."""

    def prepare(self, backend, bank, design, n_compiled, n_numpy):
        os.environ["CDCAT_BACKEND"] = backend
        self.bank, self.design = bank, design
        self.size = n_compiled if backend == "compiled" else n_numpy
        cdcat.simulate(bank, design, 1, seed=0)

    def run(self, threads=1):
        return cdcat.simulate(self.bank, self.design, self.size, seed=1, threads=threads)

    def speedup(self):
        size = min(self.size, 1024)
        yardstick = best_time(lambda: batched_gdi(self.bank.success, size, self.design.max_items))
        return (yardstick / size) / (best_time(self.run) / self.size)


class Kaplan(Simulation):
    """1,240 items, K=5, 10 items from a random start."""

    params = (BACKENDS, ["dina", "dino", "acdm", "gdina"], ["gdi", "pwkl", "mpwkl", "mi"])
    param_names = ("backend", "model", "index")

    def setup(self, backend, model, index):
        design = Design(index=index, max_items=10, start="random")
        self.prepare(backend, kaplan_bank(model, seed=1), design, 20_000, 1000)

    def time_simulate(self, *_):
        self.run()

    def track_error_rate(self, *_):
        return 1 - self.run().summary()["pccr"]


class Baseline(Simulation):
    """cdcat's time as a share of the baseline's, measured in one process."""

    params = (BACKENDS, ["dina", "gdina"])
    param_names = ("backend", "model")

    def setup(self, backend, model):
        self.prepare(
            backend, kaplan_bank(model, seed=1), Design(max_items=10, start="random"), 20_000, 4000
        )

    def track_share_of_baseline_time(self, *_):
        return 1 / self.speedup()


class Exposure(Simulation):
    """480 RRUM items, K=6, 25 items."""

    params = (BACKENDS, METHODS.split())
    param_names = ("backend", "method")

    def setup(self, backend, method):
        cap = 0.2 if method == "rp" else None
        design = Design(index="pwkl", max_items=25, exposure=method, max_exposure=cap)
        self.prepare(backend, sun_bank("rrum", 6, seed=1), design, 2000, 20)

    def time_simulate(self, *_):
        self.run()

    def track_error_rate(self, *_):
        return 1 - self.run().summary()["pccr"]


SHAPES = {
    "50,000 items": lambda: (random_bank(50_000, 5, seed=1), Design(max_items=20), 10_000, 20),
    "K=10": lambda: (random_bank(1000, 10, "gdina", seed=1), Design(max_items=20), 2000, 50),
    "K=20": lambda: (random_bank(2000, 20, "gdina", seed=1), Design(max_items=10), 2, 1),
    "four answers": lambda: (
        random_bank(600, 5, ["sequential", "mcdina"], seed=1),
        Design(max_items=10, start="random"),
        20_000,
        500,
    ),
    "variable length": lambda: (
        kaplan_bank("dina", "LD-LV", seed=1),
        Design(max_items=100, stop=ProfileThreshold(0.95)),
        20_000,
        500,
    ),
    "constraints": lambda: (
        random_bank(300, 5, seed=1).replace(metadata={"content": list("abc") * 100}),
        Design(max_items=15, constraints=[AttributeMinimum(4), ContentRange(minimum=4, maximum=6)]),
        200,
        20,
    ),
}


class Shapes(Simulation):
    params = (BACKENDS, list(SHAPES))
    param_names = ("backend", "shape")

    def setup(self, backend, shape):
        self.prepare(backend, *SHAPES[shape]())

    def time_simulate(self, *_):
        self.run()

    def peakmem_simulate(self, *_):
        self.run()


class ManyExaminees(Simulation):
    params = (BACKENDS,)
    param_names = ("backend",)

    def setup(self, backend):
        self.prepare(
            backend, kaplan_bank(seed=1), Design(max_items=10, start="random"), 10**6, 10_000
        )

    def time_two_threads(self, _):
        self.run(threads=2)

    def peakmem_simulate_and_summarise(self, _):
        self.run().summary()


class Replay(Simulation):
    params = (BACKENDS,)
    param_names = ("backend",)

    def setup(self, backend):
        self.prepare(backend, sun_bank("rrum", 6, seed=1), Design(max_items=25), 10_000, 500)
        self.responses = random_responses(self.bank, self.size, seed=1)

    def time_replay(self, _):
        cdcat.replay(self.bank, self.design, self.responses, seed=1, threads=1).summary()


class LargeLattice:
    """A live test on 2,000 G-DINA items with K=20."""

    def setup(self):
        bank = random_bank(2000, 20, "gdina", seed=1)
        self.session = cdcat.Session(bank, Design(max_items=2000), seed=1)

    def time_step(self):
        self.session.answer(self.session.next_item(), correct=True)

    time_step.number, time_step.warmup_time = 20, 0
    peakmem_step = time_step


def timeraw_import_the_engine():
    return "from cdcat import Design, ItemBank, simulate"


def timeraw_command_line():
    return """
    import contextlib, io, cdcat.cli
    with contextlib.redirect_stdout(io.StringIO()):
        cdcat.cli.main("simulate --max-items 10 --seed 1".split())
    """
