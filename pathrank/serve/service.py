"""What all requests share: read-only connections with a time limit, and the model in memory."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Annotated, Any, Self

from fastapi import Depends, Request
from psycopg import IsolationLevel
from psycopg_pool import ConnectionPool

from pathrank.db import Connection, connection_string, embedded, query
from pathrank.rankers.models import get_model
from pathrank.score.stored import Scorer
from pathrank.serve.abandoning import current_client

CONNECTIONS = 8
MOST_WAITING = 200
# For each of: the wait for a connection, the wait for a model that is loading, and a statement.
TIME_LIMIT_S = 10.0
MONITORS_CONNECTIONS, MONITORS_WAIT_S = 2, 3.0


class Service:
    def __init__(
        self, conn: Connection, *, by: str | None = None, time_limit_s: float = TIME_LIMIT_S
    ) -> None:
        """Load the active model, or the one named. `conn` is not kept."""
        self.by, self.time_limit_s = by, time_limit_s
        self._scorer, self._loading = Scorer(conn, get_model(conn, by)), threading.Lock()
        conninfo = connection_string(conn)
        self._pool = _pool(conninfo, CONNECTIONS, wait_s=time_limit_s, statement_s=time_limit_s)
        # Monitors have their own, so that a busy server is not taken for a dead one.
        self._monitors_pool = _pool(
            conninfo, MONITORS_CONNECTIONS, wait_s=MONITORS_WAIT_S, statement_s=time_limit_s
        )

    @contextmanager
    def connection(self, *, time_limits: float = 1) -> Iterator[Connection]:
        """It sees the database as at one instant, so a new map or model never meets half a request.

        A statement may take that many `time_limits`.
        """
        with self._pool.connection() as conn, conn.transaction(), current_client().cancelling(conn):
            if time_limits != 1:
                conn.execute(query("serve.allow_time"), [f"{time_limits * self.time_limit_s:.3f}s"])
            yield conn

    def monitors_connection(self) -> AbstractContextManager[Connection]:
        return self._monitors_pool.connection()

    @property
    def waiting_count(self) -> int:
        return self._pool.get_stats()["requests_waiting"]

    def scorer(self, conn: Connection) -> Scorer:
        """The model that is active now. The first request to see it new or changed loads it."""
        scorer, model = self._scorer, get_model(conn, self.by)
        if scorer.model.state == model.state:
            return scorer
        if not self._loading.acquire(timeout=self.time_limit_s):
            raise TimeoutError("A new model is loading.")
        try:
            if self._scorer.model.state != model.state:
                # The rollback restores the time limit. The next request needs the model, even if this client goes.
                with current_client().cancelling(None), conn.transaction(force_rollback=True):
                    conn.execute("SET LOCAL statement_timeout = 0")
                    self._scorer = Scorer(conn, model)
            return self._scorer
        finally:
            self._loading.release()

    def close(self) -> None:
        self._pool.close()
        self._monitors_pool.close()


class _RevivingConnection(Connection):
    @classmethod
    def connect(cls, conninfo: str = "", **options: Any) -> Self:
        embedded.revive(conninfo)
        return super().connect(conninfo, **options)


def _pool(conninfo: str, size: int, *, wait_s: float, statement_s: float) -> ConnectionPool[Connection]:
    def set_up(conn: Connection) -> None:
        conn.isolation_level = IsolationLevel.REPEATABLE_READ
        conn.execute(query("schema.set_up_session"))
        conn.execute(query("serve.set_up_session"), [f"{statement_s}s"])

    def check(conn: Connection) -> None:
        try:
            ConnectionPool.check_connection(conn)
        except Exception:
            pool.check()  # after a restart all are broken, and the pool would pause after each
            raise

    pool: ConnectionPool[Connection] = ConnectionPool(
        conninfo,
        connection_class=_RevivingConnection,
        kwargs={"autocommit": True, "fallback_application_name": "pathrank serve"},
        min_size=1,
        max_size=size,
        max_waiting=MOST_WAITING,
        timeout=wait_s,
        reconnect_timeout=wait_s,
        configure=set_up,
        check=check,
        open=True,
    )
    return pool


async def _service(request: Request) -> Service:
    return request.app.state.service


Served = Annotated[Service, Depends(_service)]
