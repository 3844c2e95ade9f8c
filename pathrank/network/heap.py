"""The binary heap of the compiled searches. An entry is one integer: a whole key above the bits of an edge."""

import numpy as np
from numba import njit

from pathrank.arrays import Ints

EDGE_BITS = 28
EDGE_MASK = 2**EDGE_BITS - 1
MOST_KEY = 2.0**34


@njit(inline="always")
def push(heap: Ints, size: int, key: float, edge: int) -> None:
    """`size` is that before. The key loses its fraction, so scale it first."""
    entry = np.int64(max(min(key, MOST_KEY), -MOST_KEY)) << EDGE_BITS | edge
    while size and heap[(size - 1) >> 1] > entry:
        heap[size], size = heap[(size - 1) >> 1], (size - 1) >> 1
    heap[size] = entry


@njit(inline="always")
def pop(heap: Ints, size: int) -> int:
    """The edge with the least key. `size` is that afterwards."""
    edge, slot, child = heap[0] & EDGE_MASK, 0, 1
    while child < size:
        child += heap[child + 1] < heap[child]
        if heap[child] >= heap[size]:
            break
        heap[slot], slot, child = heap[child], child, 2 * child + 1
    heap[slot] = heap[size]
    return edge
