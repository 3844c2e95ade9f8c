"""From the user's settings to an open connection."""

import os
import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from pathrank.db import embedded
from pathrank.db.statements import query
from pathrank.errors import PathRankError

Connection = psycopg.Connection[tuple[Any, ...]]

# Notice within two minutes that the server's machine is gone. A URL's own values come first.
KEEPALIVES = {"keepalives_idle": 60, "keepalives_interval": 10}


class CannotConnect(PathRankError):
    pass


def plain_url(text: str) -> str | None:
    """The text as libpq takes it, if it is a PostgreSQL URL. SQLAlchemy's spelling also names a driver."""
    return re.sub(r"^(\w+)\+\w+", r"\1", text) if re.match(r"postgres(ql)?(\+\w+)?://", text) else None


def database_url(database: str | None = None, *, create: bool = True) -> str:
    """Find a database, starting the embedded server if it lives there.

    Parameters
    ----------
    database
        A PostgreSQL URL, or the name of a database on the embedded server. By default `PATHRANK_DATABASE`, or else
        the embedded database `pathrank`.
    create
        Whether to create a database that the embedded server lacks. If not, that is an error.

    Returns
    -------
    url
        For psql, psycopg or QGIS.
    """
    database = database or os.environ.get("PATHRANK_DATABASE") or "pathrank"
    if url := plain_url(database):
        return url
    if not re.fullmatch(r"\w[\w-]{0,62}", database, re.ASCII):
        raise PathRankError(
            "The database must be a URL that starts with postgresql://, or a name of up to 63 "
            "letters, digits, '_' and '-' for a database on the embedded server."
        )
    return embedded.database_url(database, create=create)


def open_connection(conninfo: str, timeout_s: int = 30) -> Connection:
    """An autocommitting connection with PathRank, PostGIS and pgRouting on its search path."""
    try:
        defaults: dict[str, Any] = {"fallback_application_name": "pathrank", "connect_timeout": timeout_s}
        defaults |= KEEPALIVES
        conn = psycopg.connect(make_conninfo("", **defaults | conninfo_to_dict(conninfo)), autocommit=True)
    except (psycopg.OperationalError, psycopg.ProgrammingError) as error:
        raise CannotConnect(f"Cannot connect to the database: {error}".strip()) from error
    try:
        conn.execute(query("schema.set_up_session"))
        conn.execute(query("cluster.watch_client"))
    except BaseException:
        conn.close()
        raise
    return conn


def connection_string(conn: Connection) -> str:
    """What another process needs to reach the same database, password included."""
    return make_conninfo(conn.info.dsn, password=conn.info.password or None)
