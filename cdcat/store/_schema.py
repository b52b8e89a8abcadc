"""The store's tables. docs/store.md describes them, and `_migrations` leads to them."""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Integer,
    MetaData,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
)

VERSION = 2

metadata = MetaData()

schema = Table("cdcat_schema", metadata, Column("version", Integer, nullable=False))

exams = Table(
    "cdcat_exams",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False, unique=True),
    Column("seed", BigInteger, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("design", Text, nullable=False),
    Column("pilot", Text, nullable=False),
    Column("bank", Text, nullable=False),
    Column("position", Integer),
    Column("code", Text),
)

sessions = Table(
    "cdcat_sessions",
    metadata,
    Column("exam", ForeignKey(exams.c.id), primary_key=True),
    Column("examinee", Text, primary_key=True),
    Column("background", Text, nullable=False),
    sqlite_with_rowid=False,
)

# An offer's row also holds what it did to the exposure counts, so one insert records both.
steps = Table(
    "cdcat_steps",
    metadata,
    Column("exam", Integer, primary_key=True),
    Column("examinee", Text, primary_key=True),
    Column("item", Text, primary_key=True),
    Column("serial", BigInteger, nullable=False),
    Column("answer", SmallInteger),
    Column("selections", Double),
    Column("totals", Text, nullable=False),
    Column("set_aside", Text),
    Column("mark", BigInteger),
    ForeignKeyConstraint(["exam", "examinee"], [sessions.c.exam, sessions.c.examinee]),
    UniqueConstraint("exam", "serial"),
    sqlite_with_rowid=False,
)

snapshots = Table(
    "cdcat_counts",
    metadata,
    Column("exam", ForeignKey(exams.c.id), primary_key=True),
    Column("serial", BigInteger, nullable=False),
    Column("counts", Text, nullable=False),
)
