"""Delete what retraining has left behind."""

from dataclasses import dataclass

from pathrank.db import Connection, exclusive, query


@dataclass(frozen=True)
class PruneReport:
    models: int
    candidate_sets: int
    cost_sets: int

    def __str__(self) -> str:
        return f"Deleted {self.models} models, {self.candidate_sets} candidate sets and {self.cost_sets} cost sets."


def prune(conn: Connection) -> PruneReport:
    """Keep the active model and the newest of each name, with all that they need. Delete the rest."""
    with exclusive(conn), conn.transaction():
        return PruneReport(
            *(conn.execute(query(f"prune.{part}")).rowcount for part in ("models", "candidates", "costs"))
        )
