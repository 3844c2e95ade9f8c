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

BATCHES_AHEAD = 4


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
    random = np.random.default_rng(seed)
    batches = [
        (sample.candidate_set_id, query_ids)
        for sample in samples
        for query_ids in in_batches(
            sample.query_ids if seed is None else random.permutation(sample.query_ids).tolist(), batch_queries
        )
    ]
    if seed is not None:
        batches = [batches[index] for index in random.permutation(len(batches))]
    graph = load_graph(conn)
    with open_connection(connection_string(conn)) as reader:

        def read(ids: tuple[int, list[int]]) -> list[Batch]:
            rows = fetch_rows(reader, *ids)
            return [prepare(choices_from(graph, rows))] if rows else []

        with closing(ahead(read, batches)) as results:
            for found in results:
                yield from found


def ahead(read: Callable[[Key], Batch], keys: Sequence[Key]) -> Generator[Batch, None, None]:
    """Like `map`, but a second thread keeps a few results ready."""
    with ThreadPoolExecutor(1) as thread:
        pending: deque[Future[Batch]] = deque()
        for key in keys:
            pending.append(thread.submit(read, key))
            if len(pending) > BATCHES_AHEAD:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()
