"""Run a stage's batches side by side: on threads, on processes or on a Dask cluster.

Each batch commits its own work, on a connection of its own.
"""

import os
import pickle
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence, Sized
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any, TypeVar

import loky
import psutil
import psycopg
from psycopg.conninfo import make_conninfo

from pathrank.db import Connection, connection_string, query
from pathrank.db.cluster import current_cluster
from pathrank.db.connection import open_connection
from pathrank.db.locks import Lock, announce
from pathrank.errors import PathRankError
from pathrank.progress import progress

Batch = TypeVar("Batch", bound=Sized)  # progress counts their lengths
Item = TypeVar("Item")
Result = TypeVar("Result")
# A module-level function, or a functools.partial of one, that is harmless to run twice on a batch.
Task = Callable[[Connection, Batch], Result]

MOST_DEFAULT_WORKERS = 8

# A Dask worker may have many threads. Tasks that work in Python share the process's graph, so they take turns.
_python_turn = threading.Lock()


def in_batches(items: Sequence[Item], size: int) -> list[list[Item]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def run_batches(
    conn: Connection,
    task: Task[Batch, Result],
    batches: Sequence[Batch],
    *,
    label: str,
    workers: int | None = None,
    in_server: bool = False,
    is_light: bool = False,
) -> list[Result]:
    """Call `task(connection, batch)` for each batch: on the cluster in use, or else `workers` at a time.

    By default there is a worker a core. A worker is a process, or a thread where the task only waits for
    work `in_server`. Each replica in use then has that many threads. Unless workers are asked for, threads also do
    work that `is_light` on the interpreter: it is compiled, or over before a process would have started.
    """
    cluster = current_cluster()
    servers = max(len(cluster.replicas), 1) if in_server else 1
    count = min(_count(workers) * servers, len(batches))
    is_local = count <= 1 or in_server or (is_light and not workers)
    if (is_local and not cluster.client) or _is_private(conn):
        return run_on_threads(conn, task, batches, label=label, workers=max(count, 1))
    pool = cluster.client.get_executor(pure=False) if cluster.client else _processes(count)
    # Pickled once, and opaque to the Dask scheduler, which thus imports none of the stage's libraries.
    return _results(conn, pool, partial(_run_pickled, pickle.dumps(task), in_server), batches, label)


def run_on_threads(
    conn: Connection, task: Task[Batch, Result], batches: Sequence[Batch], *, label: str, workers: int | None
) -> list[Result]:
    """As `run_batches`, but always in this process, so the task may be any function."""
    count = min(_count(workers), len(batches))
    if count > 1 and not _is_private(conn):
        return _results(conn, ThreadPoolExecutor(count), task, batches, label)
    results = []
    with progress(label, sum(map(len, batches))) as advance:
        for batch in batches:
            results.append(task(conn, batch))
            advance(len(batch))
    return results


@contextmanager
def meanwhile(
    conn: Connection, task: Task[Batch, Any], batches: Sequence[Batch], *, label: str, workers: int | None
) -> Iterator[None]:
    """Work ahead on the cores that the block leaves idle, and finish on all. With none idle, do nothing."""
    if _count(workers) == 1 or _is_private(conn) or current_cluster().replicas:
        yield
        return
    idle_cores = threading.Semaphore(_count(workers) - 1)

    def on_idle_core(conn: Connection, batch: Batch) -> None:
        with idle_cores:
            task(conn, batch)

    with _submitted(conn, ThreadPoolExecutor(_count(workers)), on_idle_core, batches) as futures:
        yield
        idle_cores.release()
        with progress(label, len(futures)) as advance:
            for future in as_completed(futures):
                future.result()
                advance(1)


def _count(workers: int | None) -> int:
    return workers or min(loky.cpu_count(), MOST_DEFAULT_WORKERS)


def _is_private(conn: Connection) -> bool:
    """No other connection would see the rows of an open transaction."""
    return conn.info.transaction_status != psycopg.pq.TransactionStatus.IDLE


def _results(
    conn: Connection, pool: Executor, task: Task[Batch, Result], batches: Sequence[Batch], label: str
) -> list[Result]:
    with progress(label, sum(map(len, batches))) as advance, _submitted(conn, pool, task, batches) as futures:
        sizes = dict(zip(futures, map(len, batches), strict=True))
        for future in as_completed(futures):
            future.result()
            advance(sizes[future])
    return [future.result() for future in futures]


@contextmanager
def _submitted(
    conn: Connection, pool: Executor, task: Task[Batch, Result], batches: Sequence[Batch]
) -> Iterator[list[Future[Result]]]:
    name = f"pathrank batch {uuid.uuid4().hex[:12]}"
    conninfo = make_conninfo(connection_string(conn), application_name=name)
    futures: list[Future[Result]] = []
    try:
        for batch in batches:
            futures.append(pool.submit(_run, conninfo, task, batch))
        yield futures
    except BaseException as error:
        _abandon(pool, futures, name, [connection_string(conn), *current_cluster().replicas])
        if isinstance(error, BrokenExecutor):
            raise PathRankError(
                "A worker process died, perhaps for lack of memory. Finished work is stored. "
                "Run the command again, with fewer --workers if memory is short."
            ) from error
        raise
    _shut_down(pool)


def _processes(count: int) -> Executor:
    return loky.ProcessPoolExecutor(count, initializer=_follow_parent, initargs=(os.getpid(),))


def _run(conninfo: str, task: Task[Batch, Result], batch: Batch) -> Result:
    with open_connection(conninfo) as conn:
        announce(conn, Lock.BATCH)
        return task(conn, batch)


def _run_pickled(pickled_task: bytes, in_server: bool, conn: Connection, batch: Sized) -> Any:
    with nullcontext() if in_server else _python_turn:
        return pickle.loads(pickled_task)(conn, batch)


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
        # On Windows an orphan keeps its parent's id, so it is the process itself that is watched.
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
