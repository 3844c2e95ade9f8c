"""Run a stage's batches side by side: on threads, on processes or on a Dask cluster.

Each batch commits its own work, on a connection of its own.
"""

import os
import pickle
import signal
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, TypeVar

import loky
import psycopg
from psycopg.conninfo import make_conninfo

from pathrank.db import Connection, connection_string, query
from pathrank.db.cluster import current_cluster
from pathrank.db.connection import open_connection
from pathrank.db.locks import Lock, announce
from pathrank.errors import PathRankError
from pathrank.progress import progress

Result = TypeVar("Result")
# A module-level function, or a functools.partial of one, that is harmless to run twice on a batch.
Task = Callable[[Connection, list[int]], Result]

MOST_DEFAULT_WORKERS = 8

# A Dask worker may have many threads. Tasks that work in Python share the process's graph, so they take turns.
_python_turn = threading.Lock()


def in_batches(ids: Sequence[int], size: int) -> list[list[int]]:
    return [list(ids[start : start + size]) for start in range(0, len(ids), size)]


def run_batches(
    conn: Connection,
    task: Task[Result],
    batches: Sequence[list[int]],
    *,
    label: str,
    workers: int | None = None,
    in_server: bool = False,
) -> list[Result]:
    """Call `task(connection, ids)` for each batch: on the cluster in use, or else `workers` at a time.

    By default there is a worker a core. A worker is a process, or a thread where the task only waits for
    work `in_server`. Each replica in use then has that many threads.
    """
    cluster = current_cluster()
    workers = workers or min(loky.cpu_count(), MOST_DEFAULT_WORKERS)
    servers = max(len(cluster.replicas), 1) if in_server else 1
    workers = min(workers * servers, len(batches))
    # No other connection would see the rows of an open transaction.
    is_private = conn.info.transaction_status != psycopg.pq.TransactionStatus.IDLE
    with progress(label, sum(map(len, batches))) as advance:
        if is_private or (workers <= 1 and not cluster.client):
            results = []
            for batch in batches:
                results.append(task(conn, batch))
                advance(len(batch))
            return results

        name = f"pathrank batch {uuid.uuid4().hex[:12]}"
        conninfo = make_conninfo(connection_string(conn), application_name=name)
        # Pickled once, and opaque to the Dask scheduler, which thus imports none of the stage's libraries.
        run = partial(_run, conninfo, pickle.dumps(task), in_server)
        pool: Any = cluster.client.get_executor(pure=False) if cluster.client else _pool(workers, in_server)
        sizes: dict[Future[Result], int] = {}
        try:
            for batch in batches:
                sizes[pool.submit(run, batch)] = len(batch)
            for future in as_completed(sizes):
                future.result()
                advance(sizes[future])
        except BaseException as error:
            _abandon(pool, list(sizes), name, [connection_string(conn), *cluster.replicas])
            if isinstance(error, BrokenExecutor):
                raise PathRankError(
                    "A worker process died, perhaps for lack of memory. Finished work is stored. "
                    "Run the command again, with fewer --workers if memory is short."
                ) from error
            raise
        _shut_down(pool)
        return [future.result() for future in sizes]


def _pool(workers: int, in_server: bool) -> Executor:
    if in_server:
        return ThreadPoolExecutor(workers)
    return loky.ProcessPoolExecutor(workers, initializer=_follow_parent, initargs=(os.getpid(),))


def _run(conninfo: str, pickled_task: bytes, in_server: bool, ids: list[int]) -> Any:
    with open_connection(conninfo) as conn:
        announce(conn, Lock.BATCH)
        with nullcontext() if in_server else _python_turn:
            return pickle.loads(pickled_task)(conn, ids)


def _shut_down(pool: Executor) -> None:
    if isinstance(pool, loky.ProcessPoolExecutor):
        pool.shutdown(kill_workers=True)
    else:
        pool.shutdown(wait=False)


def _abandon(pool: Executor, futures: Sequence[Future[Any]], name: str, servers: Sequence[str]) -> None:
    """Start no more batches, and end the sessions of those that run, which rolls them back."""
    # Only threads are waited for: processes are killed, and Dask's workers are not ours.
    running = [one for one in futures if not one.cancel()] if isinstance(pool, ThreadPoolExecutor) else []
    _shut_down(pool)
    while True:
        for server in servers:
            with suppress(PathRankError, psycopg.OperationalError), open_connection(server, 2) as conn:
                conn.execute(query("cluster.end_sessions"), [name])
        # A thread may have been about to connect.
        if not wait(running, timeout=0.2).not_done:
            return


def _follow_parent(parent_pid: int) -> None:
    """Leave Ctrl-C to the parent, and exit if the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
