"""Reading and writing large responses and banks."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import cdcat
from cdcat.files import write_csv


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
