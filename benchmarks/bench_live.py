"""Live tests on Kaplan's bank: in memory, restored from JSON, and through a store.

The stores include PostgreSQL where CDCAT_TEST_POSTGRES names a server; see .ci/with-postgres.
"""

import itertools
import os
import statistics
import time
import uuid
from tempfile import TemporaryDirectory

import sqlalchemy as sql

import cdcat
from cdcat.store._schema import sessions, steps

LENGTH = 20


class InMemory:
    params = ("dina", "gdina")
    param_names = ("model",)

    def setup(self, model):
        self.bank = cdcat.generate.kaplan_bank(model, seed=1)
        self.design = cdcat.Design(max_items=LENGTH, start="random")
        self.session = cdcat.Session(self.bank, self.design, seed=1)
        while (item := self.session.next_item()) is not None:
            self.session.answer(item, True)
        self.saved = self.session.to_json()
        cdcat.Session.from_json(self.saved, self.bank)

    def track_step(self, model):
        """`next_item` and `answer`, averaged over whole tests of simulated examinees."""
        answers = cdcat.simulate(self.bank, self.design, 500, seed=1).answers.astype(bool).tolist()
        times = []
        for examinee, row in enumerate(answers):
            session = cdcat.Session(self.bank, self.design, seed=1, examinee=examinee)
            start = time.perf_counter()
            for correct in row:
                session.answer(session.next_item(), correct)
            times.append(time.perf_counter() - start)
        return 1e6 * statistics.median(times) / LENGTH

    track_step.unit = "microseconds"

    def time_restore(self, model):
        cdcat.Session.from_json(self.saved, self.bank)

    def time_save(self, model):
        self.session.to_json()


class ThroughStore:
    params = (("sqlite", "postgresql"), (100, 100_000))
    param_names = ("database", "stored_examinees")
    timeout = 600

    def setup(self, database, n_stored):
        self.cleanups = []
        url = self.new_database(database)
        self.store = cdcat.Store(url)
        self.cleanups.append(self.store.close)
        bank = cdcat.generate.kaplan_bank("dina", seed=1)
        design = cdcat.Design(max_items=10, start="random", max_exposure=0.2)
        self.exam = self.store.exam("timed", bank, design, seed=1)
        self.engine = sql.create_engine(url)
        self.cleanups.append(self.engine.dispose)
        self.fill(cdcat.simulate(bank, design, n_stored, seed=1))
        self.bare = sql.Table("bare", sql.MetaData(), sql.Column("number", sql.Integer))
        self.bare.create(self.engine)
        self.examinees = (f"timed-{number}" for number in itertools.count())

    def new_database(self, database):
        if database == "sqlite":
            folder = TemporaryDirectory()
            self.cleanups.append(folder.cleanup)
            return f"sqlite:///{folder.name}/tests.db"
        if not (url := os.environ.get("CDCAT_TEST_POSTGRES")):
            raise NotImplementedError  # asv skips the case
        url, name = sql.make_url(url).set(drivername="postgresql+psycopg"), f"b{uuid.uuid4().hex}"
        server = sql.create_engine(url, isolation_level="AUTOCOMMIT").connect()
        server.exec_driver_sql(f"CREATE DATABASE {name}")
        self.cleanups += [server.close, lambda: server.exec_driver_sql(f"DROP DATABASE {name}")]
        return url.set(database=name).render_as_string(hide_password=False)

    def fill(self, result):
        """Store simulated tests in bulk: a million steps one by one would take too long."""
        exam, items, serials = self.exam, result.bank.items, itertools.count(1)
        totals = f"[{len(result)}, 0, 0, 0, 0.1]"
        with self.engine.begin() as connection:
            for first in range(0, len(result), 10_000):
                rows = range(first, min(first + 10_000, len(result)))
                keys = [{"exam": exam._id, "examinee": f"stored-{row}"} for row in rows]
                connection.execute(sessions.insert().values(background="{}"), keys)
                offers = [
                    key | {"item": items[place], "serial": next(serials), "answer": int(answer)}
                    for key, row in zip(keys, rows, strict=True)
                    for place, answer in zip(
                        result.item_positions[row], result.answers[row], strict=True
                    )
                ]
                connection.execute(steps.insert().values(selections=0, totals=totals), offers)
        exam.next_item("first")  # reads the counts

    def teardown(self, *params):
        for cleanup in reversed(self.cleanups):
            cleanup()

    def measure(self):
        """Return the median seconds of a step and of a committed one-row insert, taken in turns."""
        step_times, bare_times, insert = [], [], self.bare.insert()
        for examinee in itertools.islice(self.examinees, 100):
            start = time.perf_counter()
            for step in range(10):
                self.exam.answer(examinee, self.exam.next_item(examinee), step % 3 > 0)
            middle = time.perf_counter()
            for step in range(10):
                with self.engine.begin() as connection:
                    connection.execute(insert, {"number": step})
            step_times.append(middle - start)
            bare_times.append(time.perf_counter() - middle)
        return statistics.median(step_times) / 10, statistics.median(bare_times) / 10

    def track_step(self, *params):
        """`next_item` and `answer`: two transactions."""
        return 1e6 * self.measure()[0]

    track_step.unit = "microseconds"

    def track_step_over_bare_transaction(self, *params):
        step, bare = self.measure()
        return step / bare

    track_step_over_bare_transaction.unit = "ratio"
