"""Batches of labelled candidates, read from PostgreSQL while the last ones are being used."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

import numpy as np

from pathrank.candidates.stage import Searched
from pathrank.db import Connection, connection_string
from pathrank.db.connection import open_connection
from pathrank.db.workers import in_batches
from pathrank.network.graph import load_graph
from pathrank.rankers.choices import Choices, choices_from, fetch_rows

Batch = TypeVar("Batch")
Key = TypeVar("Key")

READERS, BATCHES_AHEAD = 2, 4


def unchanged(choices: Choices) -> Choices:
    return choices


def stream(
    conn: Connection,
    samples: Sequence[Searched],
    prepare: Callable[[Choices], Batch],
    *,
    batch_queries: int = 128,
    seed: int | None = None,
) -> Generator[Batch, None, None]:
    """One pass over the samples, shuffled if there is a seed. Only ids and a few batches are in memory."""
    graph = load_graph(conn)
    with open_connection(connection_string(conn)) as reader:

        def read(ids: Searched) -> list[Batch]:
            rows = fetch_rows(reader, ids.candidate_set_id, ids.query_ids)
            return [prepare(choices_from(graph, rows))] if rows else []

        with closing(ahead(read, batches_of(samples, batch_queries, seed))) as results:
            for found in results:
                yield from found


def batches_of(samples: Sequence[Searched], size: int, seed: int | None, epoch: int = 0) -> list[Searched]:
    """A seed shuffles each sample in a way of its own, so its batches are the same among any other samples."""

    def shuffled(items: list[Key], salt: int) -> list[Key]:
        if seed is None:
            return items
        return [items[place] for place in np.random.default_rng([salt, seed]).permutation(len(items))]

    batches = [
        Searched(sample.candidate_set_id, query_ids)
        for sample in samples
        for query_ids in in_batches(shuffled(sample.query_ids, 0), size)
    ]
    return shuffled(batches, 1 + epoch)


def ahead(read: Callable[[Key], Batch], keys: Sequence[Key]) -> Generator[Batch, None, None]:
    """Like `map`, but other threads keep a few results ready."""
    with ThreadPoolExecutor(READERS) as threads:
        pending: deque[Future[Batch]] = deque()
        for key in keys:
            pending.append(threads.submit(read, key))
            if len(pending) > BATCHES_AHEAD:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()
