"""The database layer: connections, named queries and COPY."""

from pathrank.db.connection import Connection, connection_string, database_url
from pathrank.db.locks import exclusive
from pathrank.db.schema import connect
from pathrank.db.statements import copy_rows, query, scalar

__all__ = [
    "Connection",
    "connect",
    "connection_string",
    "copy_rows",
    "database_url",
    "exclusive",
    "query",
    "scalar",
]
