"""Named queries from `sql/queries/`, and the two ways of running SQL that every stage needs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql

_PACKAGE = Path(__file__).parents[1]
# A wheel carries sql/ and db/ inside the package; a checkout has them beside it.
RESOURCES = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent


@cache
def query(name: str) -> str:
    """The statement under `-- name: NAME` in `sql/queries/TOPIC.sql`, given `TOPIC.NAME`."""
    topic, statement = name.split(".")
    text = (RESOURCES / "sql" / "queries" / f"{topic}.sql").read_text(encoding="utf-8")
    parts = re.split(r"^-- name: (\w+)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))[statement].strip().removesuffix(";")


def scalar(
    conn: psycopg.Connection[Any], statement: str, params: Sequence[Any] | Mapping[str, Any] | None = None
) -> Any:
    """The first value of the first row, or None where there is no row."""
    row = conn.execute(statement, params).fetchone()
    return None if row is None else row[0]


def copy_rows(
    conn: psycopg.Connection[Any], table: str, column_types: Mapping[str, str], rows: Iterable[Sequence[Any]]
) -> None:
    """Load rows by binary COPY. Give a geometry column the type `bytea` and its value as (E)WKB."""
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT BINARY)").format(
        sql.Identifier(table), sql.SQL(", ").join(map(sql.Identifier, column_types))
    )
    with conn.cursor().copy(statement) as copy:
        copy.set_types(list(column_types.values()))
        for row in rows:
            copy.write_row(row)
