"""Calibration on simulated data, in the shapes of well-known data sets and larger."""

import numpy as np

import cdcat

# Examinees, items, attributes, and the most attributes that one item needs.
SHAPES = {
    "ecpe": (2922, 28, 3, 2),
    "fraction": (536, 20, 8, 5),
    "large": (20_000, 60, 8, 3),
}


def pilot(n_examinees, n_items, n_attributes, most_required, n_given=None):
    """Return answers from examinees with correlated attributes, and the Q-matrix."""
    random = np.random.default_rng(1)
    ranks = random.random((n_items, n_attributes)).argsort(axis=1)
    q = ranks <= np.arange(n_items)[:, None] % most_required
    guess, slip = random.uniform(0.05, 0.3, (2, n_items))
    models = random.choice(["dina", "dino", "acdm", "llm", "rrum"], n_items).tolist()
    bank = cdcat.ItemBank.from_guess_slip(q, guess, slip, models)
    mastery = random.normal(size=(n_examinees, 1)) > random.normal(size=(n_examinees, n_attributes))
    success = bank.success.T.astype(np.float32)[mastery @ 2 ** np.arange(n_attributes)]
    answers = (random.random(success.shape, dtype=np.float32) < success).astype(np.float32)
    if n_given is not None:
        answers[random.random(success.shape, dtype=np.float32) > n_given / n_items] = np.nan
    return answers, bank.q


class _Calibration:
    number, repeat, rounds, warmup_time, timeout = 1, 3, 1, 0, 600

    def prepare(self, *shape):
        self.calibrate = cdcat.calibrate  # imports SciPy and pandas, outside the timing
        self.responses, self.q = pilot(*shape)


class DefaultFit(_Calibration):
    params = (("ecpe", "fraction"), ("gdina", "acdm"))
    param_names = ("shape", "model")

    def setup(self, shape, model):
        self.prepare(*SHAPES[shape])

    def time_calibrate(self, shape, model):
        self.calibrate(self.responses, self.q, model, threads=1)


class LargeUnconstrainedFit(_Calibration):
    params = ([20_000, 200_000],)
    param_names = ("examinees",)

    def setup(self, examinees):
        self.prepare(examinees, *SHAPES["large"][1:])

    def time_calibrate(self, examinees):
        self.calibrate(self.responses, self.q, monotone=False, threads=1)

    peakmem_calibrate = time_calibrate


class SparseFit(_Calibration):
    """About 20 answers per examinee and 200 per item, as in the logs of adaptive tests."""

    params = ([200, 2000],)
    param_names = ("items",)

    def setup(self, items):
        self.prepare(10 * items, items, 6, 3, 20)

    def time_calibrate(self, items):
        self.calibrate(self.responses, self.q, threads=1)


class SeveralAnswers(_Calibration):
    """3,000 examinees on 30 items of four answers each, with 5 attributes."""

    params = (("sequential", "mcdina"),)
    param_names = ("kind",)

    def setup(self, kind):
        bank = cdcat.generate.random_bank(30, 5, kind, seed=1)
        self.calibrate, self.q = cdcat.calibrate, bank.q_frame()
        self.responses = cdcat.generate.random_responses(bank, 3000, seed=1)

    def time_calibrate(self, kind):
        self.calibrate(self.responses, self.q, threads=1)
