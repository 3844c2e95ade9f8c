"""Roads that users close."""

from datetime import datetime

from sqlalchemy import CheckConstraint
from sqlalchemy.orm import Mapped

from pathrank.db.tables.base import Base, column, identity


class Closure(Base):
    __tablename__ = "closure"
    __table_args__ = (
        CheckConstraint("starts_at < ends_at", name="period"),
        {"comment": "A road that no route may use, in either direction, if it departs in the period."},
    )

    id: Mapped[int] = identity("Key.")
    road_id: Mapped[str] = column("A value of edge.road_id.")
    starts_at: Mapped[datetime | None] = column("When it closes; null for already.")
    ends_at: Mapped[datetime | None] = column("When it opens again; null for when the row is deleted.")
    note: Mapped[str | None] = column("Anything that you want to remember.")
