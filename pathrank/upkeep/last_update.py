"""How the last update went, which monitors ask."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Literal, NamedTuple

import psycopg

from pathrank.db import Connection, query
from pathrank.db.locks import Lock


class LastUpdate(NamedTuple):
    outcome: Literal["running", "succeeded", "failed", "interrupted"]
    started_at: datetime
    finished_at: datetime | None
    error: str | None

    @property
    def has_failed(self) -> bool:
        return self.outcome in ("failed", "interrupted")


def last_update(conn: Connection) -> LastUpdate | None:
    row = conn.execute(query("update.last"), [Lock.WRITER.value]).fetchone()
    return LastUpdate(*row) if row else None


@contextmanager
def recording_update(conn: Connection) -> Iterator[None]:
    """Use it within `exclusive`. An update that is killed leaves a start with no end."""
    conn.execute(query("update.start"))
    try:
        yield
    except Exception as error:
        message = str(error).strip().partition("\n")[0] or type(error).__name__
        with suppress(psycopg.Error):  # the connection may be what failed
            conn.execute(
                query("update.finish"), [message.encode(errors="replace").replace(b"\0", b"").decode()]
            )
        raise
    conn.execute(query("update.finish"), [None])
