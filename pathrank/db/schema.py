"""Open a database whose schema is the one that this PathRank needs."""

from contextlib import suppress

import psycopg

from pathrank.db.connection import Connection, database_url, open_connection
from pathrank.db.statements import query, scalar
from pathrank.errors import PathRankError

SCHEMA_REVISION = "0003"


def connect(database: str | None = None, *, create: bool = True) -> Connection:
    """Open the database, creating PathRank's schema if it has none.

    Parameters
    ----------
    database
        A PostgreSQL URL, or the name of a database on the embedded server. By default `PATHRANK_DATABASE`, or else
        the embedded database `pathrank`.
    create
        Whether to create a missing schema, or a database that the embedded server lacks. If not, that is an error.

    Returns
    -------
    conn
        An autocommitting psycopg connection, with the schema on its search path.
    """
    url = database_url(database, create=create)
    conn = open_connection(url)
    try:
        revision = _stored_revision(conn)
        if revision is None:
            if not create:
                raise PathRankError(
                    f"The database {conn.info.dbname!r} has no tables of PathRank's. `pathrank run` creates them."
                )
            from pathrank.db.migrate import upgrade  # Alembic is slow to import

            upgrade(url)
            conn.execute(query("schema.set_up_session"))
        elif revision != SCHEMA_REVISION:
            advice = (
                "Run `pathrank db upgrade`." if revision < SCHEMA_REVISION else "Install a newer PathRank."
            )
            raise PathRankError(
                f"The database has schema revision {revision}, and this PathRank needs {SCHEMA_REVISION}. {advice}"
            )
        keep_local_clock(conn)
    except BaseException:
        conn.close()
        raise
    return conn


def keep_local_clock(conn: Connection) -> None:
    """Have SQL read a time with no offset on the roads' clock, as every other interface does."""
    # A role may lack the right to read the roads, and another command may be making the same change.
    with (
        suppress(psycopg.errors.InsufficientPrivilege, psycopg.errors.UniqueViolation, psycopg.InternalError),
        conn.transaction(),
    ):
        if statement := scalar(conn, query("schema.keep_local_clock")):
            conn.execute(statement)


def _stored_revision(conn: Connection) -> str | None:
    try:
        return scalar(conn, "SELECT version_num FROM pathrank.alembic_version")
    except psycopg.errors.UndefinedTable:
        return None
    except psycopg.errors.InsufficientPrivilege as error:
        raise PathRankError(
            f"Role {conn.info.user} may not use the schema pathrank. Connect as the schema's owner, or "
            "have that role granted to yours."
        ) from error
