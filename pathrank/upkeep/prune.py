"""Delete what retraining has left behind."""

from dataclasses import astuple, dataclass

from psycopg.pq import TransactionStatus

from pathrank.db import Connection, exclusive, query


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
        if conn.info.transaction_status == TransactionStatus.IDLE and (shrink or any(astuple(report))):
            conn.execute(query("prune.vacuum").format(options="FULL" if shrink else "TRUNCATE false"))
    return report
