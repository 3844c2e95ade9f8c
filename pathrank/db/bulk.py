"""Millions of rows, to and from numeric arrays."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from psycopg import sql

from pathrank.arrays import Ints, Ragged, starts_of, unpack
from pathrank.db.connection import Connection

ROWS_PER_WRITE, ROWS_PER_READ = 20_000, 5000
SIGNATURE, END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
INTEGER_OID, REAL_OID = 23, 700

Columns = dict[str, NDArray[Any]]


def copy_arrays(conn: Connection, table: str, keys: Ints, columns_of: Callable[[Ints], Columns]) -> None:
    """Write a row for each key, in order. Only a batch of rows is made at a time.

    Integers fill `integer` columns, floats `real`, and rows of floats `real[]`.
    """
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT BINARY)").format(
        sql.Identifier(table), sql.SQL(", ").join(map(sql.Identifier, columns_of(keys[:0])))
    )
    with conn.cursor().copy(statement) as copy:
        copy.write(SIGNATURE)
        for start in range(0, len(keys), ROWS_PER_WRITE):
            columns = columns_of(keys[start : start + ROWS_PER_WRITE])
            words = np.hstack([_field(values) for values in columns.values()])
            rows = np.empty(len(words), [("field_count", ">i2"), ("words", ">i4", words.shape[1:])])
            rows["field_count"], rows["words"] = len(columns), words
            copy.write(rows.tobytes())
        copy.write(END)


def read_arrays(
    conn: Connection, statement: str, params: Any, types: Sequence[DTypeLike], list_types: Sequence[DTypeLike]
) -> tuple[list[NDArray[Any]], list[Ragged]]:
    """The columns of numbers, and the last ones, of lists from array_send(). Only a batch of rows is held at a time."""
    numbers = [[np.zeros(0, dtype)] for dtype in types]
    lists = [[unpack([], dtype)] for dtype in list_types]
    with conn.transaction(), conn.cursor("arrays", binary=True) as cursor:
        cursor.execute(statement, params)
        while columns := list(zip(*cursor.fetchmany(ROWS_PER_READ), strict=True)):
            for parts, values, dtype in zip(numbers, columns, types, strict=False):
                parts.append(np.array(values, dtype))
            for rows, values, dtype in zip(lists, columns[len(types) :], list_types, strict=True):
                rows.append(unpack(values, dtype))
    return list(map(np.concatenate, numbers)), list(map(_joined, lists))


def _joined(parts: list[Ragged]) -> Ragged:
    lengths = np.concatenate([np.diff(part.starts) for part in parts])
    return Ragged(np.concatenate([part.values for part in parts]), starts_of(lengths))


def id_list(ids: Sequence[int] | Ints) -> str:
    """An SQL array's text. psycopg takes ten times as long over a list."""
    return "{" + ",".join(map(str, np.asarray(ids, np.int64).tolist())) + "}"


def binary_arrays(values: NDArray[Any], starts: Ints) -> list[bytes]:
    """An integer[] or real[] for each row of a ragged array; much quicker than having psycopg walk lists."""
    data, headers = _elements(values).astype(">i4").tobytes(), _headers(values, np.diff(starts)).astype(">i4")
    return [
        header.tobytes() + data[8 * first : 8 * end]
        for header, (first, end) in zip(headers, pairwise(starts.tolist()), strict=True)
    ]


def _field(values: NDArray[Any]) -> Ints:
    """(row, word): each value as the binary format has it, its size in bytes first."""
    elements = _elements(values).reshape(len(values), -1)
    if values.ndim == 1:
        return elements
    counts = np.full(len(values), values.shape[1], np.int32)
    return np.column_stack([20 + 8 * counts, _headers(values, counts), elements])


def _elements(values: NDArray[Any]) -> Ints:
    bits = values.astype(np.int32 if values.dtype.kind == "i" else np.float32, order="C").view(np.int32)
    return np.stack([np.full_like(bits, 4), bits], axis=-1)


def _headers(values: NDArray[Any], counts: Ints) -> Ints:
    """(array, word): one dimension, no nulls, the element type, the length, and the first index."""
    oid = INTEGER_OID if values.dtype.kind == "i" else REAL_OID
    return np.column_stack(np.broadcast_arrays(1, 0, oid, counts, 1)).astype(np.int32)
