"""Delete what retraining has left behind."""

from contextlib import suppress
from dataclasses import astuple, dataclass

from psycopg import errors
from psycopg.pq import TransactionStatus

from pathrank.db import Connection, exclusive, query, scalar

LOCK_WAIT = "3s"  # long enough for autovacuum to give way


@dataclass(frozen=True)
class PruneReport:
    models: int
    candidate_sets: int
    cost_sets: int

    def __str__(self) -> str:
        return f"Deleted {self.models} models, {self.candidate_sets} candidate sets and {self.cost_sets} cost sets."


def prune(conn: Connection, *, earlier: int = 0, shrink: bool = False) -> PruneReport:
    """Keep the active model, the newest of each name and so many `earlier` ones, with all that they need.

    The space of the rest is reused. To `shrink` gives it back to the system, and makes readers wait meanwhile.
    """
    with exclusive(conn):
        # Each step commits, or it could deadlock with a user who deletes a query.
        parts = "models", "candidates", "costs"
        report = PruneReport(
            *(conn.execute(query(f"prune.{part}"), {"earlier": earlier}).rowcount for part in parts)
        )
        is_any_freed = _trim_folds(conn) or any(astuple(report))
        if conn.info.transaction_status == TransactionStatus.IDLE and (shrink or is_any_freed):
            conn.execute(query("prune.vacuum").format(options="FULL" if shrink else "TRUNCATE false"))
            if shrink:
                conn.execute("VACUUM FULL trip")
    return report


def compact(conn: Connection, *, has_just_trained: bool = False) -> None:
    """Give back the space that a training needed, once. A table that is in use, or has no room for a copy, stays."""
    freed_rows = _trim_folds(conn)  # a large fleet has no fold
    if not (freed_rows or has_just_trained) or conn.info.transaction_status != TransactionStatus.IDLE:
        return
    tables = ["trip"]  # matching and splitting each left an old copy of every row
    if sum(freed_rows) > scalar(conn, "SELECT max(id) FROM turn"):  # on a large map, folds are a small part
        tables += "edge_cost", "turn_cost"
    usual_wait = scalar(conn, "SHOW lock_timeout")
    conn.execute("SELECT set_config('lock_timeout', %s, false)", [LOCK_WAIT])
    try:
        for table in tables:
            with suppress(errors.LockNotAvailable, errors.DeadlockDetected, errors.DiskFull):
                # The second restores the visibility map, which index-only scans need.
                for options in "FULL", "TRUNCATE false":
                    conn.execute(f"VACUUM ({options}) {table}")
    finally:
        if not conn.closed:
            conn.execute("SELECT set_config('lock_timeout', %s, false)", [usual_wait])


def _trim_folds(conn: Connection) -> list[int]:
    """Returns how many turns each lost."""
    with conn.transaction():
        folds = conn.execute(query("prune.folds")).fetchall()
        return [conn.execute(query("prune.trim"), {"id": set_id}).rowcount for (set_id,) in folds]
