import os
import socket
import traceback
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sql
from store_tools import BANK, CAPPED, as_text, finish, query, race

from cdcat import Store
from cdcat.store import StoreError
from cdcat.store._address import server_name, understand


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch, dead_port):
    """An empty folder, no default server and no look-up of a host, should an address be misread."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PGHOST", "127.0.0.1")
    monkeypatch.setenv("PGPORT", str(dead_port))

    def no_such_host(host, *_, **__):
        raise socket.gaierror(f"no host {host}")

    monkeypatch.setattr(socket, "getaddrinfo", no_such_host)


@pytest.fixture
def dead_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


@pytest.fixture
def new_database(server):
    name = f"t{uuid.uuid4().hex}"

    def create(encoding):
        query(server, f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
        return server.set(database=name)

    yield create
    query(server, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@pytest.mark.parametrize(
    "template",
    [
        "host=127.0.0.1 port={port} password=HEADxTAIL dbname=d",
        "host=127.0.0.1 port={port} password=HEAD TAIL",
        "host=127.0.0.1 port={port} dbname= password=HEADxTAIL",
        "Host=127.0.0.1;Port={port};Password=HEADxTAIL",
        "host=127.0.0.1;port={port};password=HEADxTAIL",
        "Server=127.0.0.1,{port};Pwd=HEADxTAIL",
        "postgresql://u:HEAD@TAIL@127.0.0.1:{port}/d",
        "postgresql://u:HEAD/TAIL@127.0.0.1:{port}/d",
        "postgresql://u:HEAD@x/TAIL@127.0.0.1:{port}/d",
        "postgresql://u:HEAD%zz#:TAIL@127.0.0.1:{port}/d",
        "postgresql://127.0.0.1:{port}/d?password=HEAD@TAIL",
        "postgresql://127.0.0.1:{port}/d?password=HEAD&TAIL=1",
        "postgresql://127.0.0.1:{port}/d&password=HEADxTAIL",
        "postgresql://u:HEADxTAIL/d",
        "postgresql:/u:HEADxTAIL@127.0.0.1:{port}/d",
        "postgresql//u:HEADxTAIL@127.0.0.1:{port}/d",
        "postgresql:///u:HEADxTAIL@127.0.0.1:{port}/d",
        "'postgresql://u:HEADxTAIL@127.0.0.1:{port}/d'",
        "jdbc:postgresql://127.0.0.1:{port}/d?password=HEADxTAIL",
        "DATABASE_URL=postgresql://u:HEADxTAIL@127.0.0.1:{port}/d",
        "u:HEADxTAIL@127.0.0.1:{port}",
        "mysql://u:HEADxTAIL@127.0.0.1:{port}/d",
        "sqlite://u:HEADxTAIL@127.0.0.1:{port}/d",
        "sqlite:///u:HEADxTAIL@127.0.0.1:{port}",
    ],
)
@pytest.mark.parametrize("kind", [str, str.encode, Path, lambda text: [text]])
def test_no_part_of_a_password_is_shown_or_becomes_a_file(template, kind, dead_port):
    address = kind(template.format(port=dead_port))
    with pytest.raises(StoreError) as caught:
        Store(address)
    shown = "".join(traceback.format_exception(caught.value)) + repr(caught.value)
    assert "HEAD" not in shown
    assert "TAIL" not in shown
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("address", "message"),
    [
        *((text, "variable") for text in ["$DATABASE_URL", "${DB}", "%DB_URL%", "sqlite:///$DB"]),
        *((text, "variable") for text in ["tests-$ENV.db", "sqlite:///tests-$ENV.db"]),
        *((text, "names its file") for text in ["sqlite://", "sqlite:///", "sqlite://tests.db"]),
        *((text, "should look like") for text in ["://", "sqlite:tests.db", ":memory", "file:x"]),
        *((value, "a path or a database URL") for value in ["", " ", "a\0", "\ud800", None, 1.5]),
        ("sqlite:///file:x?mode=memory&uri=true", "no options"),
        ("sqlite:///file:tests.db?nolock=1&uri=true", "no options"),
        ("mysql:///tests", "sqlite or postgresql"),
        ("absent/tests.db", "unable to open"),
        ("x" * 5000, "unable to open"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_what_names_no_database_is_refused(address, message):
    with pytest.raises(StoreError, match=message):
        Store(address)
    assert os.listdir() == []


@pytest.mark.parametrize(
    "name", ["user=3.db", "host=lab.sqlite3", "service=a.data", "user=3/tests", "user=3,exam=2.db"]
)
def test_a_name_that_could_be_a_file_or_a_keyword_is_refused(name):
    with pytest.raises(StoreError, match=r"put \./ before"):
        understand(name)
    assert understand(f"./{name}") == os.path.abspath(name)


@pytest.mark.parametrize(
    ("keywords", "name"),
    [
        ("dbname=tests", "/tests"),
        ("host=db.example", "db.example/"),
        ("dbname=tests.db port=5432", ":5432/tests.db"),
        ("host=one,two port=1,2 user=me password=secret dbname=d", "me@one:1,two:2/d"),
        ("host=one,::1 port=1", "one:1,[::1]:1/"),
        ("host=/run/db user=a@b", "a%40b@%2Frun%2Fdb/"),
    ],
)
def test_a_server_is_named_by_a_url_that_can_be_read_again(keywords, name):
    pytest.importorskip("psycopg")
    url = server_name(understand(keywords))
    assert url == server_name(understand(url)) == f"postgresql://{name}"


def test_what_is_no_database_is_left_alone():
    (notes := Path("notes.txt")).write_text("not a database\n" * 50)
    with pytest.raises(StoreError, match="not a database"):
        Store(notes)
    assert notes.read_text() == "not a database\n" * 50


@pytest.mark.parametrize(
    ("address", "files"),
    [
        *((name, [name]) for name in ["year=2026.db", "ada@school.db", "50% Größe$.db"]),
        ("sqlite+pysqlite:///a%20b.db?check_same_thread=false\n", ["a b.db"]),
        *((f"./{name}", [name]) for name in ["$kept", "a$b.db"]),
        (":memory:", []),
        ("sqlite:///:memory:", []),
    ],
)
def test_a_file_or_memory_is_used_as_named(address, files):
    with Store(address) as store:
        store.exam("quiz", BANK, CAPPED)
        assert store.exams() == ["quiz"]
    assert os.listdir() == files


@pytest.mark.parametrize(
    "template",
    [
        "postgresql+psycopg2://{login}@{host}:{port}/{name}",
        " postgres://{login}@{host}:{port}/{name}?sslmode=prefer\n",
        "postgresql://{login}@{host}:{dead},{host}:{port}/{name}?target_session_attrs=read-write",
        "postgresql://{login}@/{name}?host={host}:{dead}&host={host}:{port}",
        "postgresql://{login}@/{name}?host={host},{host}&port={dead},{port}",
        "host={host} port={port} user={user} password='{password}' dbname={name}",
    ],
)
def test_each_usual_form_reaches_the_server(template, server, postgresql, dead_port, monkeypatch):
    monkeypatch.setenv("PGOPTIONS", sql.make_url(postgresql).query["options"])
    parts = {"user": server.username, "password": server.password, "name": server.database}
    parts |= {"login": f"{server.username}:{server.password}", "dead": dead_port}
    with Store(template.format(host=server.host, port=server.port, **parts)) as store:
        store.exam("quiz", BANK, CAPPED)
        assert server.password not in repr(store) + repr(store.exam("quiz"))
    assert query(postgresql, "SELECT name FROM cdcat_exams") == [("quiz",)]


@pytest.mark.parametrize("written", ["p@s:s", "p%40s%3As"])
def test_a_password_may_hold_an_at_sign(server, postgresql, written):
    url, user = sql.make_url(postgresql), f"u{uuid.uuid4().hex}"
    query(server, f"CREATE USER {user} PASSWORD 'p@s:s' IN ROLE {server.username}")
    try:
        with Store(as_text(url.set(username=user, password="HERE")).replace("HERE", written)):
            assert query(url, "SELECT count(*) FROM cdcat_exams") == [(0,)]
    finally:
        query(server, f"DROP OWNED BY {user}; DROP USER {user}")


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_the_database_need_not_be_in_utf_8(new_database, encoding):
    url, bank = as_text(new_database(encoding)), BANK.replace(metadata={"text": ["分数🙂"] * 40})
    with Store(url) as store:
        finish(store.exam("Größen", bank, CAPPED), "Zoë")
    with Store(url) as store:
        exam = store.exam("Größen")
        assert (exam.bank, exam.responses().count(axis=1).to_dict()) == (bank, {"Zoë": 5})
        if encoding == "LATIN1":
            with pytest.raises(StoreError, match='no equivalent in encoding "LATIN1"'):
                exam.next_item("学生")


def test_a_store_works_behind_pgbouncer_in_transaction_mode(new_database):
    if not (pooler := os.environ.get("CDCAT_TEST_PGBOUNCER")):
        pytest.skip("needs PgBouncer: run the tests under .ci/with-postgres")
    direct = new_database("UTF8")
    url = as_text(sql.make_url(pooler).set(database=direct.database))

    def work(worker):
        with Store(url) as store:
            exam = store.exam("quiz", BANK, CAPPED)
            for examinee in range(worker, 24, 6):
                finish(exam, examinee)

    assert race(*(lambda worker=worker: work(worker) for worker in range(6))) == [None] * 6
    uses = query(direct, "SELECT count(answer) FROM cdcat_steps GROUP BY item")
    assert sum(n for (n,) in uses) == 24 * 5
    assert max(uses) == (24 * CAPPED.max_exposure,)
