"""What the store's tests share."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import sqlalchemy as sql

import cdcat
from cdcat import Design, SessionError

BANK = cdcat.generate.random_bank(40, 3, seed=1)
CAPPED = Design(max_items=5, max_exposure=0.25)


def connect(url):
    """Connect without cdcat."""
    return sql.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sql.NullPool).connect()


def query(url, statement):
    with connect(url) as connection:
        result = connection.exec_driver_sql(statement)
        return result.all() if result.returns_rows else None


def as_text(url):
    return url.render_as_string(hide_password=False)


def finish(exam, examinee, answer=lambda item: True):
    while (item := exam.next_item(examinee)) is not None:
        exam.answer(examinee, item, answer(item))


def race(*calls):
    barrier = Barrier(len(calls))

    def run(call):
        barrier.wait()
        try:
            return call()
        except SessionError as error:
            return error

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))
