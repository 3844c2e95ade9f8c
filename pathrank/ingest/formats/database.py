"""A user's own tables, in the database that PathRank works in or in another."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import psycopg
import pyarrow as pa
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict

from pathrank.db import Connection, query, scalar
from pathrank.db.connection import open_connection, plain_url
from pathrank.errors import InputError, PathRankError
from pathrank.ingest.formats.geometries import Box, bounds_in
from pathrank.ingest.formats.tables import BATCH_BYTES, BATCH_ROWS, Batch, Table

TABLE_PREFIX, DATABASE_FORM = "table:", "PostGIS"
# PostgreSQL's transaction ids wrap around after twice this many, and then no longer say which is older.
MOST_TRANSACTIONS_APART = 2**30
FIRST_FETCH_ROWS = 100
# Geometries come as WKB in one coordinate system. All else is text, with times and arrays as JSON spells them.
GEOMETRY = """ST_AsEWKB(ST_CurveToLine(
    CASE WHEN ST_SRID({0}::geometry) = 0 THEN {0}::geometry ELSE ST_Transform({0}::geometry, {1}) END
))"""
TEXT = "to_jsonb({0}) #>> '{{}}'"
Bookmark = dict[str, Any]


@dataclass
class Relation:
    """A table or view in the database."""

    source: str
    schema: str
    rows: sql.Composable
    header: list[str]
    geometries: list[str]
    primary_key: list[str]


def is_table(source: object) -> bool:
    return isinstance(source, str) and source.startswith(TABLE_PREFIX)


@contextmanager
def database_of_tables(conn: Connection, url: str | None, sources: Iterable[object]) -> Iterator[Connection]:
    """`conn` itself, or a transaction on the database at `url` that can change nothing and sees one moment."""
    if url is None:
        yield conn
        return
    if not any(map(is_table, sources)):
        raise PathRankError(
            f"--from-database is for sources like {TABLE_PREFIX}SCHEMA.NAME, and none is given."
        )
    with open_connection(_checked_url(url)) as other:
        other.read_only, other.isolation_level = True, psycopg.IsolationLevel.REPEATABLE_READ
        with other.transaction():
            yield other


def address_of(url: str) -> str:
    """What tells a database from others, with no user or password."""
    parts = conninfo_to_dict(_checked_url(url))
    return f"{parts.get('host', '')}:{parts.get('port', 5432)}/{parts.get('dbname', '')}"


def _checked_url(url: str) -> str:
    try:
        conninfo_to_dict(plain := plain_url(url) or "?")
    except psycopg.ProgrammingError:  # whose message would quote the password
        raise PathRankError("--from-database takes a URL like postgresql://user@host/name.") from None
    return plain


def find_relation(conn: Connection, name: str) -> Relation:
    """`name` is `SCHEMA.TABLE`, or a name that only one schema has."""
    source = f"table {name}"
    found = conn.execute(query("layers.find_table"), [name]).fetchall()
    if len(found) != 1:
        problem = "several schemas have one; give SCHEMA.NAME" if found else "there is none in this database"
        tables = scalar(conn, query("layers.list_tables")) or "none"
        raise InputError.at(source, f"{problem}. Tables with geometry: {tables}.")
    ((schema, table, header, geometries, key),) = found
    return Relation(source, schema, sql.Identifier(schema, table), header, geometries or [], key or [])


def bookmark_of(conn: Connection, relation: Relation) -> Bookmark | None:
    """It stands for the rows that are committed by now. None where rows keep no such record, as in a view."""
    return scalar(conn, query("layers.bookmark"), [relation.rows.as_string(conn)])


def rows_since(relation: Relation, earlier: Bookmark, now: Bookmark) -> Relation:
    """At least the rows that were written since, however old their times or ids, and whenever they committed."""
    transactions_apart = now["oldest_open"] - earlier["oldest_open"]
    if earlier["server"] != now["server"] or not 0 <= transactions_apart < MOST_TRANSACTIONS_APART:
        return relation
    rows = sql.SQL(query("layers.rows_since")).format(
        rows=relation.rows,
        parts=sql.Literal(earlier["parts"]),
        oldest_open=sql.Literal(str(earlier["oldest_open"] % 2**32)),
        most_apart=MOST_TRANSACTIONS_APART,
    )
    return replace(relation, rows=rows)


def database_table(
    conn: Connection,
    relation: Relation,
    *,
    order: list[str] | None = None,
    bbox: Box | None = None,
    crs: str | None = None,
) -> Table:
    """Read it in a transaction. `bbox` picks rows by the first of the geometries; `crs` overrides their SRID."""
    source, header, geometries = relation.source, relation.header, relation.geometries
    srid, rest = 0, sql.SQL(" FROM {} AS given").format(relation.rows)
    if geometries:
        first = sql.Identifier(geometries[0])
        with _database_errors(source):
            found = conn.execute(
                sql.SQL(query("layers.table_crs")).format(geometry=first, rows=relation.rows)
            )
        srid, own_crs = found.fetchone() or (0, None)
        crs = crs or (None if srid == 4326 else own_crs)
        if bbox:
            box = sql.SQL("ST_MakeEnvelope({}, {}, {}, {}, {})").format(*bounds_in(source, crs, bbox), srid)
            rest += sql.SQL(" WHERE {}::geometry && {}").format(first, box)
    if order := order or relation.primary_key:
        keys = (sql.Identifier("given", name) for name in order)
        rest += sql.SQL(" ORDER BY {}").format(sql.SQL(", ").join(keys))

    def read(positions: list[int]) -> Iterator[Batch]:
        names = [header[at] for at in positions]
        kinds = [pa.binary() if name in geometries else pa.string() for name in names]
        cells = sql.SQL(", ").join(
            sql.SQL(GEOMETRY if name in geometries else TEXT).format(sql.Identifier(name), srid or 4326)
            for name in names
        )
        line, fetch_rows = 1, FIRST_FETCH_ROWS
        with _database_errors(source), conn.cursor(f"pathrank_{uuid.uuid4().hex}", binary=True) as cursor:
            cursor.execute(sql.SQL("SELECT ") + cells + rest)
            while rows := cursor.fetchmany(fetch_rows):
                columns = list(map(pa.array, zip(*rows, strict=True), kinds))
                yield np.arange(line, line + len(rows)), columns
                line += len(rows)
                fetch_rows = min(BATCH_ROWS, 1 + BATCH_BYTES * len(rows) // sum(c.nbytes for c in columns))

    key = relation.primary_key[0] if len(relation.primary_key) == 1 else None
    return Table(source, DATABASE_FORM, header, read, crs=crs, geometries=geometries, key=key)


@contextmanager
def _database_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (psycopg.DataError, psycopg.InternalError, psycopg.ProgrammingError) as error:
        raise InputError.at(source, f"cannot be read: {error.diag.message_primary}") from error
