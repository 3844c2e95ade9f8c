"""Stop the database's work on a request whose client has gone, so that it delays no other."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

import psycopg
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pathrank.db import Connection

# A cancellation that arrives between two statements is lost, so it is repeated.
CANCEL_EVERY_S = 0.05
CANCEL_TIMEOUT_S = 2


class Abandoned(Exception):
    """No one waits for the answer."""


class Client:
    """Whether a request is still wanted, and the connection that works on it."""

    def __init__(self) -> None:
        self.has_gone = False
        self._conn: Connection | None = None
        self._lock = threading.Lock()  # so that no cancellation meets the connection's next request

    @contextmanager
    def cancelling(self, conn: Connection | None) -> Iterator[None]:
        """Within the block this connection's statements end when the client goes; with None, no one's do."""
        with self._lock:
            earlier, self._conn = self._conn, conn
        try:
            if conn and self.has_gone:
                raise Abandoned
            yield
        except psycopg.errors.QueryCanceled as error:
            if self.has_gone:
                raise Abandoned from error
            raise
        finally:
            with self._lock:
                self._conn = earlier

    async def cancel_from_now_on(self) -> None:
        self.has_gone = True
        while True:
            if self._conn:
                await asyncio.to_thread(self._cancel)
            await asyncio.sleep(CANCEL_EVERY_S)

    def _cancel(self) -> None:
        with self._lock, suppress(psycopg.OperationalError):
            if self._conn:
                self._conn.cancel_safe(timeout=CANCEL_TIMEOUT_S)


_client: ContextVar[Client | None] = ContextVar("client", default=None)


def current_client() -> Client:
    """Outside a request, one that never goes."""
    return _client.get() or Client()


class WatchClient:
    """An endpoint that runs on a thread does not listen to its client, so this does."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        client, messages = Client(), asyncio.Queue[Message]()

        async def watch() -> None:
            while (message := await receive())["type"] != "http.disconnect":
                messages.put_nowait(message)
            messages.put_nowait(message)
            await client.cancel_from_now_on()

        watcher, earlier = asyncio.create_task(watch()), _client.set(client)
        try:
            await self.app(scope, messages.get, send)
        finally:
            watcher.cancel()
            _client.reset(earlier)
