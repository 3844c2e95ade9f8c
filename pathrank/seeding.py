"""Make torch give the same numbers every time."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """Seed torch, and give it and numpy one thread: that sums in one order, and leaves the other cores free."""
    threads = torch.get_num_threads()
    with torch.random.fork_rng(), threadpool_limits(1, "blas"):
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
