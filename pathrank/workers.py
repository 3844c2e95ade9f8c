"""Run a stage's batches side by side. Each batch commits its own work."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from typing import TypeVar

import loky

from pathrank.db import Connection, connection_string
from pathrank.db.connection import open_connection
from pathrank.progress import progress

Result = TypeVar("Result")
# A module-level function, or a functools.partial of one, that is harmless to run twice on a batch.
Task = Callable[[Connection, list[int]], Result]

MOST_DEFAULT_WORKERS = 8


def in_batches(ids: Sequence[int], size: int) -> list[list[int]]:
    return [list(ids[start : start + size]) for start in range(0, len(ids), size)]


def run_batches(
    conn: Connection,
    task: Task[Result],
    batches: Sequence[list[int]],
    *,
    label: str,
    workers: int | None = None,
) -> list[Result]:
    """Call `task(connection, ids)` for each batch, on `workers` processes (by default one a core)."""
    workers = min(workers or min(loky.cpu_count(), MOST_DEFAULT_WORKERS), len(batches))
    with progress(label, sum(map(len, batches))) as advance:
        if workers <= 1:
            results = []
            for batch in batches:
                results.append(task(conn, batch))
                advance(len(batch))
            return results
        pool = loky.ProcessPoolExecutor(workers, initializer=_follow_parent, initargs=(os.getpid(),))
        try:
            sizes = {pool.submit(_run, connection_string(conn), task, ids): len(ids) for ids in batches}
            for future in as_completed(sizes):
                future.result()
                advance(sizes[future])
            return [future.result() for future in sizes]
        finally:
            pool.shutdown(kill_workers=True)


def _run(conninfo: str, task: Task[Result], ids: list[int]) -> Result:
    with open_connection(conninfo) as conn:
        return task(conn, ids)


def _follow_parent(parent_pid: int) -> None:
    """Leave Ctrl-C to the parent, and exit if the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
