"""Locks between commands, which end with their session.

Any role can take any advisory lock, so a fixed key would let a mere reader block every writer. Instead a session
announces itself under a random key, and waits only for the announcements of roles that may write.
"""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from psycopg.pq import TransactionStatus

from pathrank.db.connection import Connection
from pathrank.db.statements import query, scalar
from pathrank.progress import say

MOST_PAUSE_MS = 200


class Lock(IntEnum):
    """The first key of each. It follows "path" in ASCII, which the replicas' seats have."""

    WRITER = 0x7061_7469
    BATCH = 0x7061_746A  # only announced, by the sessions of running batches
    MIGRATION = 0x7061_746B
    ASKING = 0x7061_746C


@contextmanager
def exclusive(conn: Connection) -> Iterator[None]:
    """Let one command at a time run a stage."""
    is_nested = conn.info.backend_pid in _holders(conn, Lock.WRITER)  # then any batches are our own
    with holding(conn, Lock.WRITER, "Waiting for another pathrank command on this database to finish."):
        # A killed command's batches may still be running on other machines.
        while not is_nested and _holders(conn, Lock.BATCH) - {conn.info.backend_pid}:
            _pause()
        yield


@contextmanager
def holding(conn: Connection, lock: Lock, while_waiting: str | None = None) -> Iterator[None]:
    """It nests. In an open transaction the lock lasts until that ends, as no one sees the work before."""
    if conn.info.backend_pid in _holders(conn, lock):
        yield
        return
    key = announce(conn, lock)
    while _holders(conn, lock) != {conn.info.backend_pid}:
        conn.execute("SELECT pg_advisory_unlock(%s, %s)", key)
        if while_waiting:
            say(while_waiting)
            while_waiting = None
        _pause()
        key = announce(conn, lock)
    if conn.info.transaction_status == TransactionStatus.INTRANS:
        conn.execute("SELECT pg_advisory_xact_lock(%s, %s), pg_advisory_unlock(%s, %s)", key + key)
        yield
        return
    try:
        yield
    finally:
        if conn.info.transaction_status == TransactionStatus.IDLE:
            conn.execute("SELECT pg_advisory_unlock(%s, %s)", key)


def announce(conn: Connection, lock: Lock) -> list[int]:
    """Returns the key, which is held until it is unlocked or the session ends."""
    while not scalar(conn, "SELECT pg_try_advisory_lock(%s, %s)", key := [lock.value, secrets.randbits(31)]):
        pass
    return key


def _holders(conn: Connection, lock: Lock) -> set[int]:
    conn.execute("SELECT pg_stat_clear_snapshot()")
    return {pid for (pid,) in conn.execute(query("cluster.lock_holders"), [lock.value])}


def _pause() -> None:
    """Of random length, so that two who met do not meet again."""
    time.sleep(secrets.randbelow(MOST_PAUSE_MS) / 1000)
