"""Today's tables, as SQLAlchemy models. Their comments become the database's own."""

from pathrank.db.models import learning, matching, ranking, roads, trips
from pathrank.db.models.base import Base

__all__ = ["Base", "learning", "matching", "ranking", "roads", "trips"]
