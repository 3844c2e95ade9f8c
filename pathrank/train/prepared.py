"""Pass after pass over the same batches, streamed from PostgreSQL.

Making a batch's features takes longer than learning from them. So its tensors are left in a temporary table, which
ends with the session, and later passes read those.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any

import safetensors.torch

from pathrank.candidates.stage import Searched
from pathrank.db import Connection, connection_string, query
from pathrank.db.connection import open_connection
from pathrank.network.graph import load_graph
from pathrank.rankers.choices import Choices, choices_from, fetch_rows
from pathrank.rankers.stream import ahead, batches_of

Prepare = Callable[[Choices], Any]  # gives a named tuple of tensors


class PreparedBatches(ExitStack):
    def __init__(self, conn: Connection, prepare: Prepare) -> None:
        super().__init__()
        self.graph, self.prepare = load_graph(conn), prepare
        self.store = self.enter_context(open_connection(connection_string(conn)))
        self.store.execute(query("training.create_prepared"))
        self.types: dict[str, type] = {}  # by the key of each stored batch

    def read(
        self, samples: Sequence[Searched], batch_queries: int, seed: int, epoch: int = 0
    ) -> Iterator[Any]:
        """One pass. The seed forms the batches, and each epoch has its own order of them."""
        batches = ahead(self._batch, batches_of(samples, batch_queries, seed, epoch))
        return filter(
            None, self.enter_context(closing(batches))
        )  # its threads end before the connection does

    def _batch(self, ids: Searched) -> Any:
        if (key := str(ids)) in self.types:
            [(stored,)] = self.store.execute(query("training.prepared"), [key], binary=True)
            return self.types[key](**safetensors.torch.load(stored))
        if not (rows := fetch_rows(self.store, ids.candidate_set_id, ids.query_ids)):
            return None
        batch = self.prepare(choices_from(self.graph, rows))
        tensors = {name: tensor.contiguous() for name, tensor in batch._asdict().items()}
        self.store.execute(query("training.keep_prepared"), [key, safetensors.torch.save(tensors)])
        self.types[key] = type(batch)
        return batch
