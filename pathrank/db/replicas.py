"""Run a read-only statement on the least busy replica that is up to date, or else on the primary."""

import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any, NamedTuple

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from pathrank.db.connection import CannotConnect, Connection, open_connection
from pathrank.db.statements import query, scalar
from pathrank.errors import PathRankError

CONNECT_TIMEOUT_S = 3
MOST_LAG_S = 5
SEAT_LOCKS = 0x7061_7468  # "path" in ASCII: the first key of the advisory locks that count a replica's users


class Replicas(NamedTuple):
    urls: tuple[str, ...] = ()
    # A replica replays commits in order, so one that sees this transaction sees all that came before.
    after_xid: str = ""

    @classmethod
    def as_of_now(cls, primary: Connection, urls: Sequence[str]) -> "Replicas":
        """The replicas, each to be used once it holds all that the primary has committed so far."""
        if not urls or primary.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
            return cls()
        return cls(tuple(urls), scalar(primary, "SELECT pg_current_xact_id()::text"))


def read_value(
    primary: Connection, replicas: Replicas, statement: str, params: Mapping[str, Any]
) -> tuple[Any, dict[str, str]]:
    """The statement's one value, and the reason for each replica that had to be passed over."""
    pool = _Pool(primary)
    with closing(pool.sessions):
        for url in replicas.urls:
            pool.join(url)
        ready = pool.caught_up(replicas.after_xid)
        # Seat 0 of every replica is taken before seat 1 of any, whichever machine the batches run on.
        for seat in itertools.count():
            if not pool.open.keys() & ready:
                break
            for url in filter(pool.open.__contains__, ready):
                with pool.passing_over(url):
                    if scalar(pool.open[url], "SELECT pg_try_advisory_lock(%s, %s)", [SEAT_LOCKS, seat]):
                        return scalar(pool.open[url], statement, params), pool.troubles
    return scalar(primary, statement, params), pool.troubles


class _Pool:
    """One batch's connections to the replicas that have not failed it."""

    def __init__(self, primary: Connection) -> None:
        self.primary = primary
        self.sessions = ExitStack()
        self.open: dict[str, Connection] = {}
        self.troubles: dict[str, str] = {}

    def join(self, url: str) -> None:
        with self.passing_over(url):
            # Under the batch's name, so that an abandoned batch is ended there too.
            name = self.primary.info.parameter_status("application_name")
            replica = open_connection(make_conninfo(url, application_name=name), CONNECT_TIMEOUT_S)
            self.open[url] = self.sessions.enter_context(closing(replica))
            ours, theirs = (scalar(conn, query("cluster.identity")) for conn in (self.primary, replica))
            if ours != theirs or not scalar(replica, "SELECT pg_is_in_recovery()"):
                raise PathRankError(f"{_name(url)} is not a streaming replica of this database.")

    def caught_up(self, xid: str) -> list[str]:
        """Wait a while for any replica to replay the transaction. Returns those that have."""
        deadline = time.monotonic() + MOST_LAG_S
        while self.open:
            ready = []
            for url in list(self.open):
                with self.passing_over(url):
                    if scalar(self.open[url], query("cluster.has_replayed"), [xid]):
                        ready.append(url)
            if ready:
                return ready
            if time.monotonic() > deadline:
                self.troubles |= dict.fromkeys(map(_name, self.open), f"it is over {MOST_LAG_S} s behind")
                break
            time.sleep(0.05)
        return []

    @contextmanager
    def passing_over(self, url: str) -> Iterator[None]:
        """Drop the replica if it is down, or cancels a statement that conflicts with its recovery."""
        try:
            yield
        except (CannotConnect, psycopg.OperationalError) as error:
            self.open.pop(url, None)
            self.troubles[_name(url)] = str(error.__cause__ or error).splitlines()[0].rstrip(".")


def _name(url: str) -> str:
    """How messages call a replica: without its password."""
    parts = conninfo_to_dict(url)
    return f"{parts.get('host', '')}:{parts.get('port', 5432)}/{parts.get('dbname', '')}"
