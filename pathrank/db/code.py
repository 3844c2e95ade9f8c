"""Install the functions, views, types and triggers of `sql/` over those that a database has.

Each is replaced in place, which keeps its grants and what users built on it. Where PostgreSQL refuses that, as
when a function gains columns, the old one is set aside, and its grants and users' views move to the new one.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import psycopg

from pathrank.db.connection import Connection
from pathrank.db.statements import RESOURCES, query, scalar
from pathrank.errors import PathRankError


class Definition(NamedTuple):
    kind: str  # FUNCTION, VIEW, TYPE or TRIGGER
    name: str
    text: str  # the CREATE, and the comments and grants that follow it


def definitions() -> list[Definition]:
    """What `sql/` defines, in the order of its files' numbers."""
    text = "\n".join(file.read_text(encoding="utf-8") for file in sorted((RESOURCES / "sql").glob("*.sql")))
    found = re.finditer(
        r"^CREATE (\w+) (?:pathrank\.)?(\w+).*?(?=^CREATE |\Z)", text, re.MULTILINE | re.DOTALL
    )
    return [Definition(one[1], one[2], one[0]) for one in found]


def install(conn: Connection) -> None:
    """Call it in a transaction, which an error must roll back."""
    ours = definitions()
    theirs = conn.execute(query("code.users_objects"), [[one.name for one in ours]]).fetchall()
    for kind, name, text in ours:
        # A function with other arguments would be made beside the old one, and then its name is ambiguous.
        is_unique = f"SELECT 'pathrank.{name}'::regproc" if kind == "FUNCTION" else ""
        if kind == "TYPE" or not _succeeds(conn, text.replace("CREATE", "CREATE OR REPLACE", 1) + is_unique):
            grants = scalar(conn, query("code.grants"), {"kind": kind, "name": name})
            set_aside(conn, [name])
            conn.execute(text)
            conn.execute(grants or "")
        if kind == "VIEW":
            conn.execute(scalar(conn, query("code.inherit_comments"), [name, text]) or "")
    # Users' views may belong to other roles, whose rights the one who logged in may have.
    conn.execute("RESET ROLE")
    for address, statement in theirs:
        if scalar(conn, query("code.rests_on_old"), [address]):
            _succeeds(conn, statement)  # one that fails is named below, as it holds on to the old object
    _drop_set_aside(conn)


def uninstall(conn: Connection) -> None:
    ours = definitions()
    for kind, name, text in ours:
        if kind == "TRIGGER":
            conn.execute(f"DROP TRIGGER {name} ON {text.split(' ON ')[1].split()[0]}")
    set_aside(conn, [one.name for one in ours])
    _drop_set_aside(conn)


def set_aside(conn: Connection, names: Sequence[str]) -> None:
    """Free these names of functions, views or types. `install` drops the objects once nothing needs them."""
    conn.execute(scalar(conn, query("code.set_aside"), [list(names)]) or "")


def _drop_set_aside(conn: Connection) -> None:
    """Never by CASCADE, which would take users' objects along."""
    while drops := [statement for (statement,) in conn.execute(query("code.drops"))]:
        if not sum(_succeeds(conn, statement) for statement in drops):
            raise PathRankError(
                f"Nothing was changed, because this cannot be kept: {scalar(conn, query('code.obstacles'))}. "
                "It is built on something of PathRank's that has to go. Drop it, run the command again, "
                "and create it anew. A plain view of another role is kept if a superuser runs the command."
            )


def _succeeds(conn: Connection, statement: str) -> bool:
    try:
        with conn.transaction():
            conn.execute(statement)
    except (psycopg.ProgrammingError, psycopg.NotSupportedError, psycopg.InternalError):
        return False
    return True
