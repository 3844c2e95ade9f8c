"""Today's tables, as SQLAlchemy models. Their comments become the database's own."""

from pathrank.db.tables import analysis, closures, learning, live, matching, ranking, roads, trips, upkeep
from pathrank.db.tables.base import Base

__all__ = [
    "Base",
    "analysis",
    "closures",
    "learning",
    "live",
    "matching",
    "ranking",
    "roads",
    "trips",
    "upkeep",
]
