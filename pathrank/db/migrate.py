"""Run Alembic on a database, after checking that it has what the schema needs."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
import sqlalchemy
from alembic import command
from alembic.config import Config
from psycopg import sql

from pathrank.db.connection import Connection, open_connection
from pathrank.db.locks import Lock, holding
from pathrank.db.programs import OLDEST_POSTGRES
from pathrank.db.statements import RESOURCES, query, scalar
from pathrank.errors import PathRankError

OLDEST_EXTENSIONS = {"postgis": (3, 2), "pgrouting": (3, 4)}


def alembic_config(url: str) -> Config:
    config = Config(attributes={"url": url})
    config.set_main_option("script_location", str(RESOURCES / "db" / "migrations").replace("%", "%%"))
    return config


def upgrade(url: str) -> None:
    """Bring PathRank's schema to the newest revision."""
    command.upgrade(alembic_config(url), "head")


@contextmanager
def migration_connection(url: str) -> Iterator[sqlalchemy.Connection]:
    """A transaction on a database that has the extensions and the schema, held by one migrator at a time."""
    with open_connection(url) as conn, holding(conn, Lock.MIGRATION):
        _prepare(url, conn)
        conn.execute(query("schema.set_up_session"))
        conn.autocommit = False
        engine = sqlalchemy.create_engine(
            "postgresql+psycopg://", creator=lambda: conn, poolclass=sqlalchemy.NullPool
        )
        with engine.begin() as connection:
            conn.execute(query("code.act_as_owner"))
            yield connection


def _prepare(url: str, conn: Connection) -> None:
    if conn.info.server_version < OLDEST_POSTGRES * 10_000:
        raise PathRankError(f"PathRank needs PostgreSQL {OLDEST_POSTGRES} or newer.")
    # On the database's own search path, an extension lands where its administrator would put it.
    with psycopg.connect(url, autocommit=True) as plain:
        for extension in OLDEST_EXTENSIONS:
            _require_extension(plain, extension)
    role, database = (sql.Identifier(name).as_string(conn) for name in (conn.info.user, conn.info.dbname))
    if scalar(conn, "SELECT to_regnamespace('pathrank')") is None:
        try:
            conn.execute("CREATE SCHEMA pathrank")
        except psycopg.errors.InsufficientPrivilege as error:
            raise PathRankError(
                f"Role {role} may not create a schema. Ask the owner of {database} to run: "
                f"CREATE SCHEMA pathrank AUTHORIZATION {role};"
            ) from error
    if not scalar(conn, "SELECT has_schema_privilege('pathrank', 'CREATE')"):
        raise PathRankError(
            f"Role {role} may not create tables in the schema pathrank. Ask its owner to run: "
            f"GRANT USAGE, CREATE ON SCHEMA pathrank TO {role};"
        )


def _require_extension(conn: Connection, name: str) -> None:
    available = conn.execute(query("schema.extension_versions"), [name]).fetchone()
    if available is None:
        raise PathRankError(
            f"The server lacks the extension {name}. Install it there (on Debian and Ubuntu, the package "
            f"postgresql-{conn.info.server_version // 10_000}-pgrouting brings both that PathRank needs), "
            "or unset PATHRANK_DATABASE to use the embedded server."
        )
    if available[0] is None:
        try:
            conn.execute(sql.SQL("CREATE EXTENSION {}").format(sql.Identifier(name)))
        except (psycopg.errors.InsufficientPrivilege, psycopg.errors.InvalidSchemaName) as error:
            raise PathRankError(
                f"Role {conn.info.user} may not add the extension {name}. Ask a superuser to run, in the "
                f"database {conn.info.dbname}: CREATE EXTENSION pgrouting CASCADE;"
            ) from error
    major, minor = OLDEST_EXTENSIONS[name]
    version = scalar(conn, query("schema.extension_versions"), [name])
    if tuple(map(int, version.split(".")[:2])) < (major, minor):
        raise PathRankError(
            f"PathRank needs {name} {major}.{minor} or newer, and the database has {version}. "
            f"Install a newer one and run: ALTER EXTENSION {name} UPDATE;"
        )
