"""Other machines: a Dask cluster for a stage's batches, and read replicas for pgRouting's searches."""

import concurrent.futures
import importlib.metadata
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from pathrank.db.connection import plain_url
from pathrank.errors import PathRankError
from pathrank.progress import say

SCHEDULER_TIMEOUT_S = 10


@dataclass(frozen=True)
class Cluster:
    client: Any = None  # a distributed.Client
    replicas: tuple[str, ...] = ()


_current = ContextVar("cluster", default=Cluster())  # noqa: B039 (frozen)


def current_cluster() -> Cluster:
    return _current.get()


@contextmanager
def use_cluster(scheduler: str | None = None, *, replicas: Iterable[str] = ()) -> Iterator[None]:
    """Within this block, stages run their batches on a Dask cluster, and pgRouting searches on replicas.

    Parameters
    ----------
    scheduler
        The address of a Dask scheduler, if there is one.
    replicas
        The URLs of the database on streaming replicas.
    """
    urls = tuple(map(_replica_url, [replicas] if isinstance(replicas, str) else replicas))
    with ExitStack() as stack:
        client = stack.enter_context(_connect(scheduler)) if scheduler else None
        stack.callback(_current.reset, _current.set(Cluster(client, urls)))
        yield


def _replica_url(text: str) -> str:
    if url := plain_url(text):
        with suppress(psycopg.ProgrammingError):
            conninfo_to_dict(url)
            return url
    raise PathRankError("A replica is given as a URL, such as postgresql://USER@HOST:5432/DATABASE.")


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    try:
        import distributed
    except ImportError as error:
        raise PathRankError("A scheduler needs Dask: pip install 'pathrank[cluster]'") from error
    try:
        client = distributed.Client(address, timeout=SCHEDULER_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PathRankError(f"Cannot reach the Dask scheduler at {address}: {error}") from error
    with client:
        _check_installations(client)
        try:
            yield client
        except distributed.KilledWorker as error:
            raise PathRankError(
                "Several Dask workers died on one batch, perhaps for lack of memory. Finished work is "
                "stored. Raise their --memory-limit, and run the command again."
            ) from error
        except concurrent.futures.CancelledError as error:
            raise PathRankError(
                f"Lost the Dask scheduler at {address}. Finished work is stored. Run the command again."
            ) from error


def _check_installations(client: Any) -> None:
    version = importlib.metadata.version("pathrank")
    try:
        workers = client.run(importlib.metadata.version, "pathrank")
        found = {client.run_on_scheduler(importlib.metadata.version, "pathrank"), *workers.values()}
    except ImportError:
        found = {None}
    if found != {version}:
        raise PathRankError(f"Install pathrank[cluster]=={version} for the Dask scheduler and every worker.")
    if not workers:
        say("The Dask scheduler has no workers yet. Batches will wait for one.")
