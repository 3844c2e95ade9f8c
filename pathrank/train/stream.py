"""Batches of labelled candidates, read from PostgreSQL while the last ones are being used."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from pathrank.candidates import Searched
from pathrank.db import Connection, connection_string
from pathrank.db.connection import open_connection
from pathrank.graph import load_graph
from pathrank.rankers.choices import Choices, choices_from, fetch_rows
from pathrank.workers import in_batches

Batch = TypeVar("Batch")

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
) -> Iterator[Batch]:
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
    with open_connection(connection_string(conn)) as reader, ThreadPoolExecutor(1) as thread:

        def read(candidate_set_id: int, query_ids: list[int]) -> list[Batch]:
            rows = fetch_rows(reader, candidate_set_id, query_ids)
            return [prepare(choices_from(graph, rows))] if rows else []

        ahead: deque[Future[list[Batch]]] = deque()
        for batch in batches:
            ahead.append(thread.submit(read, *batch))
            if len(ahead) > BATCHES_AHEAD:
                yield from ahead.popleft().result()
        for future in ahead:
            yield from future.result()
