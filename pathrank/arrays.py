"""Array types, and lists of lists laid out flat for compiled loops."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]


class Ragged(NamedTuple):
    """Row i is `values[starts[i]:starts[i + 1]]`."""

    values: NDArray[Any]
    starts: Ints


def starts_of(lengths: Sequence[int] | Ints | Bools) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def ragged(rows: Sequence[Sequence[Any]], dtype: DTypeLike = np.int32) -> Ragged:
    starts = starts_of([len(row) for row in rows])
    return Ragged(np.fromiter(chain.from_iterable(rows), dtype, starts[-1]), starts)


def unpack(arrays: Sequence[bytes], dtype: DTypeLike = np.int32) -> Ragged:
    """Values of integer[] or real[] as array_send() gives them, which spares a Python object for each number."""
    header_bytes = 20  # then a size and a value for each element
    pairs = np.frombuffer(b"".join(array[header_bytes:] for array in arrays), ">i4")
    lengths = [max(len(array) - header_bytes, 0) // 8 for array in arrays]
    return Ragged(pairs[1::2].astype(np.int32).view(dtype), starts_of(lengths))
