"""Telling which database an address means.

An address that is not understood may hold a password anywhere, so no message here repeats any of
it, nor any library's complaint about it.
"""

import os
import re
from itertools import cycle
from typing import Any
from urllib.parse import parse_qs, quote, unquote

from cdcat.store._errors import StoreError

MEMORY = ":memory:"

_URL = re.compile(r"\s*(?P<scheme>\w+)(?:\+\w+)?://(?P<rest>.*?)\s*", re.DOTALL)
_KEYWORD = re.compile(r"(?:^|[\s;,&?'\"])(?:host|hostaddr|dbname|user|service)\s*=", re.IGNORECASE)
# One keyword whose value looks like the rest of a file's name. A host has dots or slashes anyway.
_KEYWORD_OR_FILE = re.compile(r"\s*(?:(?!host)\w+\s*=\s*[^\s./]*[./]\S*|\S*\.(?i:db|sqlite)\d?)\s*")
_PASSWORD = re.compile(r"(?:password|pwd)\s*=|:.*@", re.IGNORECASE | re.DOTALL)
_VARIABLE = re.compile(r"^\$|\$[{(]|%[A-Za-z_]\w+%|\{\{")
_BROKEN_URL = re.compile(r"^\W*(?:[A-Za-z][\w+.]+)?:|^postgres(?:ql)?//|://")
_SQLITE_OPTIONS = {"timeout", "check_same_thread"}  # common in a shared URL; the store has its own


def understand(address: object) -> str | dict[str, Any]:
    """Return the absolute path of a SQLite file, `MEMORY`, or libpq's connection parameters."""
    text = os.fspath(address) if isinstance(address, os.PathLike) else address
    if not isinstance(text, str):
        raise StoreError(f"a store needs a path or a database URL, not {type(text).__name__}")
    if not text.strip() or re.search("[\0\ud800-\udc7f\udd00-\udfff]", text):
        raise StoreError("a store needs a path or a database URL, not blank or damaged text")
    if url := _URL.fullmatch(text):
        scheme = url["scheme"].lower()
        if scheme == "sqlite":
            return _sqlite_url(url["rest"])
        if scheme in ("postgres", "postgresql"):
            return _postgres_url(url["rest"])
        raise StoreError(f"a store's URL starts with sqlite or postgresql, not {scheme!r}")
    if _KEYWORD.search(text):
        if _KEYWORD_OR_FILE.fullmatch(text):
            raise StoreError(
                "the store's address could be a file's name or a keyword for PostgreSQL: put ./ "
                "before a file's name, or add a second keyword, such as port=5432"
            )
        return _parameters(text)
    if text != MEMORY and _BROKEN_URL.search(text):
        raise _malformed()
    return _file(text)


def server_name(parameters: dict[str, Any]) -> str:
    """Return the URL of a PostgreSQL database, without its password or options."""
    user, database = (quote(parameters.get(name, ""), safe="") for name in ("user", "dbname"))
    hosts, ports = (parameters.get(name, "").split(",") for name in ("host", "port"))
    servers = [
        (f"[{host}]" if ":" in host else quote(host, safe="")) + (port and f":{port}")
        for host, port in zip(hosts, cycle(ports))  # one port serves every host
    ]
    return f"postgresql://{user and f'{user}@'}{','.join(servers)}/{database}"


def _malformed() -> StoreError:
    return StoreError(
        "the store's address should look like tests.db, sqlite:///tests.db, "
        "postgresql://user:password@host:5432/name or host=... dbname=..., with only options that "
        "libpq knows; it is not shown here, since it may hold a password"
    )


def _file(path: str) -> str:
    if path == MEMORY:
        return MEMORY
    if _PASSWORD.search(os.path.splitdrive(path)[1]):
        raise _malformed()
    folder, name = os.path.split(path)
    is_literal = os.path.basename(folder) == os.curdir
    if _VARIABLE.search(path) or (re.search(r"\$[A-Za-z_]", name) and not is_literal):
        raise StoreError(
            "the store's address holds a variable that was not replaced by its value; in Python, "
            "read it from os.environ"
        )
    return os.path.abspath(os.path.expanduser(path))


def _sqlite_url(rest: str) -> str:
    location, _, query = rest.partition("?")
    if not location.startswith("/") or not location[1:].strip():
        raise StoreError(
            "a SQLite URL names its file after three slashes, as in sqlite:///tests.db; "
            f"for a store that is not kept, use {MEMORY}"
        )
    if not parse_qs(query).keys() <= _SQLITE_OPTIONS:
        raise StoreError("a SQLite URL takes no options: the store sets those that keep it safe")
    return _file(unquote(location[1:]))


def _postgres_url(rest: str) -> dict[str, Any]:
    """Read a URL as libpq or SQLAlchemy writes it. Its password may hold a plain @ or /."""
    user, password = "", ""
    if login := re.fullmatch(r"([^:/?]*)(?::(.*))?@([^@]*)", rest, re.DOTALL):
        user, password, rest = login.groups("")
        if re.search(r"@.*[/?]|\?\w+=", password):  # the last @ may be in a name or an option
            raise StoreError("the store's URL can be read in two ways: write each extra @ as %40")
    location, _, query = rest.partition("?")
    hosts, _, database = location.partition("/")
    options = parse_qs(query)
    listed = options.get("host", [])
    if len(listed) > 1 or any(re.fullmatch(r"[\w.-]+:\d+", host) for host in listed):
        hosts = ",".join(quote(host, safe=":[]") for host in options.pop("host"))
    named = {"user": unquote(user), "password": unquote(password), "dbname": unquote(database)}
    given = {name: value for name, value in named.items() if value}
    given |= {name: values[-1] for name, values in options.items()}
    return _parameters(f"postgresql://{hosts}", given)


def _parameters(conninfo: str, more: dict[str, Any] | None = None) -> dict[str, Any]:
    try:
        from psycopg import ProgrammingError
        from psycopg.conninfo import conninfo_to_dict, make_conninfo
    except ImportError:
        raise StoreError(
            "PostgreSQL needs psycopg: install cdcat with its extra, cdcat[postgres]"
        ) from None
    try:
        parameters = conninfo_to_dict(make_conninfo(conninfo, **(more or {})))
    except (ProgrammingError, TypeError, UnicodeError):
        raise _malformed() from None
    # A slip of punctuation can move a password into a value that messages show.
    shown = [str(value) for name, value in parameters.items() if not name.endswith("password")]
    ports = str(parameters.get("port", ""))
    if any(map(_PASSWORD.search, shown)) or not re.fullmatch(r"\d{0,5}(,\d{0,5})*", ports):
        raise _malformed()
    return parameters
