"""Reading and writing large responses and banks."""

import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import cdcat
from cdcat.files import read_record, write_csv


class _InFolder:
    timeout = 300

    def make_folder(self):
        self.scratch = TemporaryDirectory()
        self.folder = Path(self.scratch.name)

    def teardown(self, *params):
        self.scratch.cleanup()


class Responses(_InFolder):
    """100,000 examinees by 200 items; the long table has a million rows."""

    def setup(self):
        self.make_folder()
        answers = np.random.default_rng(1).integers(2, size=(100_000, 200), dtype=np.int8)
        self.items = [f"item{number}" for number in range(200)]
        self.frame = pd.DataFrame(answers, columns=self.items).rename_axis("examinee")
        write_csv(self.frame, self.folder / "wide.csv")
        long = self.frame.iloc[:, :10].melt(
            var_name="item", value_name="answer", ignore_index=False
        )
        write_csv(long, self.folder / "long.csv")

    def time_wide_csv(self):
        cdcat.read_responses(self.folder / "wide.csv", self.items)

    def peakmem_wide_csv(self):
        cdcat.read_responses(self.folder / "wide.csv", self.items)

    def time_long_csv(self):
        cdcat.read_responses(self.folder / "long.csv", self.items)

    def time_data_frame(self):
        cdcat.read_responses(self.frame, self.items)


class LargeLog(_InFolder):
    """Five million answers by 100,000 examinees to 10,000 items."""

    def setup(self):
        self.make_folder()
        rng = np.random.default_rng(1)
        self.items = [f"I{number}" for number in range(10_000)]
        asked = (rng.integers(10_000, size=(100_000, 1)) + 199 * np.arange(50)).ravel() % 10_000
        log = pd.DataFrame({"student": np.repeat([f"s{n}" for n in range(100_000)], 50)})
        log["item"], log["correct"] = np.array(self.items)[asked], rng.integers(2, size=len(log))
        self.path = self.folder / "log.csv"
        log.to_csv(self.path, index=False)

    def time_up_to_the_fit(self):
        read_record(self.path, self.items).answers.sparse()

    def track_peak_megabytes(self):
        tracemalloc.start()  # asv's own measure would count the making of the log
        try:
            self.time_up_to_the_fit()
            return tracemalloc.get_traced_memory()[1] / 1e6
        finally:
            tracemalloc.stop()

    def time_pandas_read_csv(self):
        pd.read_csv(self.path)


class Banks(_InFolder):
    """50,000 items on five attributes."""

    params = ("guess-slip.csv", "profiles.csv", "bank.json")
    param_names = ("form",)

    def setup(self, form):
        self.make_folder()
        rng = np.random.default_rng(1)
        q = rng.integers(1, 32, size=(50_000, 1)) >> np.arange(5) & 1
        guess, slip = rng.uniform(0.05, 0.25, size=(2, len(q)))
        bank = cdcat.ItemBank.dina(q, guess, slip)
        self.path = self.folder / form
        if form == "bank.json":
            cdcat.write_bank(bank, self.path)
        elif form == "profiles.csv":
            write_csv(bank.to_frame(), self.path)
        else:
            table = pd.DataFrame(q, index=bank.items, columns=bank.attributes)
            write_csv(table.assign(guess=guess, slip=slip, model="dina"), self.path)

    def time_read_bank(self, form):
        cdcat.read_bank(self.path)
