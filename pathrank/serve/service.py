"""What all requests share: read-only connections with a time limit, and the model in memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import Depends, Request
from psycopg import IsolationLevel
from psycopg_pool import ConnectionPool

from pathrank.db import Connection, connection_string, query
from pathrank.rankers.models import get_model
from pathrank.score.stored import Scorer

CONNECTIONS = 8
MOST_WAITING = 200
# For each of: the wait for a connection, the wait for a model that is loading, and a statement.
TIME_LIMIT_S = 10.0


class Service:
    def __init__(
        self, conn: Connection, *, by: str | None = None, time_limit_s: float = TIME_LIMIT_S
    ) -> None:
        """Load the active model, or the one named. `conn` is not kept."""
        self.by, self.time_limit_s = by, time_limit_s
        self._scorer, self._loading = Scorer(conn, get_model(conn, by)), threading.Lock()
        self._pool: ConnectionPool[Connection] = ConnectionPool(
            connection_string(conn),
            kwargs={"autocommit": True, "fallback_application_name": "pathrank serve"},
            min_size=1,
            max_size=CONNECTIONS,
            max_waiting=MOST_WAITING,
            timeout=time_limit_s,
            reconnect_timeout=time_limit_s,
            configure=self._set_up,
            check=self._check,
            open=True,
        )

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """It sees the database as at one instant, so a new map or model never meets half a request."""
        with self._pool.connection() as conn, conn.transaction():
            yield conn

    def scorer(self, conn: Connection) -> Scorer:
        """The model that is active now. The first request to see it new or changed loads it."""
        scorer, model = self._scorer, get_model(conn, self.by)
        if scorer.model.state == model.state:
            return scorer
        if not self._loading.acquire(timeout=self.time_limit_s):
            raise TimeoutError("A new model is loading.")
        try:
            if self._scorer.model.state != model.state:
                with conn.transaction(force_rollback=True):  # which restores the time limit
                    conn.execute("SET LOCAL statement_timeout = 0")
                    self._scorer = Scorer(conn, model)
            return self._scorer
        finally:
            self._loading.release()

    def close(self) -> None:
        self._pool.close()

    def _set_up(self, conn: Connection) -> None:
        conn.isolation_level = IsolationLevel.REPEATABLE_READ
        conn.execute(query("schema.set_up_session"))
        conn.execute(query("serve.set_up_session"), [f"{self.time_limit_s}s"])

    def _check(self, conn: Connection) -> None:
        try:
            ConnectionPool.check_connection(conn)
        except Exception:
            self._pool.check()  # after a restart all are broken, and the pool would pause after each
            raise


async def _service(request: Request) -> Service:
    return request.app.state.service


Served = Annotated[Service, Depends(_service)]
