"""COPY straight from numeric arrays, for tables with millions of rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from psycopg import sql

from pathrank.db.connection import Connection

ROWS_A_WRITE = 50_000
SIGNATURE, END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
REAL_OID = 700


def copy_arrays(conn: Connection, table: str, order: NDArray[Any], **columns: NDArray[Any]) -> None:
    """Write the rows in this order. Integers fill `integer` columns, floats `real`, and rows of floats `real[]`."""
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT BINARY)").format(
        sql.Identifier(table), sql.SQL(", ").join(map(sql.Identifier, columns))
    )
    with conn.cursor().copy(statement) as copy:
        copy.write(SIGNATURE)
        for start in range(0, len(order), ROWS_A_WRITE):
            words = np.hstack(
                [_field(values[order[start : start + ROWS_A_WRITE]]) for values in columns.values()]
            )
            rows = np.empty(len(words), [("field_count", ">i2"), ("words", ">i4", words.shape[1:])])
            rows["field_count"], rows["words"] = len(columns), words
            copy.write(rows.tobytes())
        copy.write(END)


def _field(values: NDArray[Any]) -> NDArray[np.int32]:
    """(row, word): each value as the binary format has it, its size in bytes first."""
    bits = values.astype(np.int32 if values.dtype.kind == "i" else np.float32, order="C").view(np.int32)
    sized = np.stack([np.full_like(bits, 4), bits], axis=-1).reshape(len(bits), -1)
    if values.ndim == 1:
        return sized
    count = values.shape[1]
    # The size, one dimension, no nulls, the element type, the length, and the first index.
    header = np.array([20 + 8 * count, 1, 0, REAL_OID, count, 1], np.int32)
    return np.hstack([np.tile(header, (len(bits), 1)), sized])
