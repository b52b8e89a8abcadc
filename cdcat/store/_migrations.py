"""From no tables, or those of any earlier release, to today's.

To change the schema, edit `_schema`, raise its VERSION, and add the statements here. They are
written out, so that they stay the same whatever `_schema` becomes.
"""

import sqlalchemy as sql

from cdcat.store import _schema

# By the version that they start from. Each alters cdcat_exams before cdcat_steps, the order in
# which a running worker locks them, so that the two cannot deadlock.
_STATEMENTS = {
    1: (
        "ALTER TABLE cdcat_exams ADD COLUMN position INTEGER",
        "ALTER TABLE cdcat_exams ADD COLUMN code TEXT",
        "UPDATE cdcat_exams SET position = id",
        # The new name also stops a worker of 0.1.0 that is still running from offering an item.
        "ALTER TABLE cdcat_steps RENAME COLUMN demand TO selections",
        "ALTER TABLE cdcat_steps ADD COLUMN set_aside TEXT",
        "ALTER TABLE cdcat_steps ADD COLUMN mark BIGINT",
        # That leaves no mark only on the steps that 0.1.0 completed, and may have ended a test on.
        "UPDATE cdcat_steps SET mark = 0 WHERE answer IS NULL",
    ),
}


def upgrade(connection: sql.Connection, version: int | None) -> None:
    """Do the work inside the caller's transaction, which holds the lock on the whole store."""
    if version is None:
        _schema.metadata.create_all(connection, checkfirst=False)
        connection.execute(_schema.schema.insert(), {"version": _schema.VERSION})
        return
    for older in range(version, _schema.VERSION):
        for statement in _STATEMENTS[older]:
            connection.exec_driver_sql(statement)
        connection.execute(_schema.schema.update().values(version=older + 1))
