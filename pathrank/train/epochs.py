"""Pass after pass over the same batches, streamed from PostgreSQL.

Making a batch's features takes longer than learning from them. So the first pass leaves its tensors in a
temporary table, which ends with the session, and later passes read those.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
import safetensors.torch

from pathrank.candidates.stage import Searched
from pathrank.db import Connection, connection_string, query
from pathrank.db.connection import open_connection
from pathrank.rankers.choices import Choices
from pathrank.rankers.stream import ahead, stream

Prepare = Callable[[Choices], Any]  # gives a named tuple of tensors


@contextmanager
def epochs(
    conn: Connection,
    samples: Sequence[Searched],
    prepare: Prepare,
    *,
    batch_queries: int = 128,
    seed: int = 0,
) -> Iterator[Iterator[Iterator[Any]]]:
    """Endless passes, each in a new order of the batches. Finish one before taking the next."""
    with open_connection(connection_string(conn)) as store:
        store.execute(query("training.create_prepared"))
        types: list[type] = []  # by batch

        def prepare_and_keep(choices: Choices) -> Any:
            batch = prepare(choices)
            tensors = {name: tensor.contiguous() for name, tensor in batch._asdict().items()}
            store.execute(query("training.keep_prepared"), [len(types), safetensors.torch.save(tensors)])
            types.append(type(batch))
            return batch

        def read(number: int) -> Any:
            [(stored,)] = store.execute(query("training.prepared"), [number], binary=True)
            return types[number](**safetensors.torch.load(stored))

        def passes() -> Generator[Iterator[Any], None, None]:
            batches = stream(conn, samples, prepare_and_keep, batch_queries=batch_queries, seed=seed)
            random = np.random.default_rng(seed)
            while True:
                with closing(batches):  # its thread must end before the connection does
                    yield batches
                batches = ahead(read, random.permutation(len(types)).tolist())

        with closing(passes()) as endless:
            yield endless
