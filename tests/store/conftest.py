import os
import uuid

import pytest
import sqlalchemy as sql
from store_tools import as_text, query

from cdcat import Store


@pytest.fixture
def server():
    """The URL of a PostgreSQL server."""
    if not (address := os.environ.get("CDCAT_TEST_POSTGRES")):
        pytest.skip("needs a PostgreSQL server: run the tests under .ci/with-postgres")
    return sql.make_url(address).set(drivername="postgresql+psycopg")


@pytest.fixture
def postgresql(server):
    name = f"t{uuid.uuid4().hex}"
    query(server, f"CREATE SCHEMA {name}")
    options = {"options": f"-csearch_path={name}", "application_name": name}
    yield as_text(server.update_query_dict(options))
    query(server, f"DROP SCHEMA {name} CASCADE")


@pytest.fixture
def sqlite(tmp_path):
    return f"sqlite:///{tmp_path}/tests.db"


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def store(url):
    with Store(url) as store:
        yield store
