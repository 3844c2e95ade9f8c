"""Roads that users close."""

from datetime import datetime

from geoalchemy2 import WKBElement
from sqlalchemy import CheckConstraint, ForeignKey
from sqlalchemy.orm import Mapped

from pathrank.db.tables.base import Base, column, geometry, identity


class Closure(Base):
    __tablename__ = "closure"
    __table_args__ = (
        CheckConstraint("starts_at < ends_at", name="period"),
        CheckConstraint("speed_factor BETWEEN 0.01 AND 1", name="speed_factor"),
        {"comment": "A place that is closed, or slow, for a vehicle that would be there in the period."},
    )

    id: Mapped[int] = identity("Key.")
    road_id: Mapped[str | None] = column(
        "A value of edge.road_id. Without geom, the whole road is the place."
    )
    starts_at: Mapped[datetime | None] = column("When it closes; null for already.")
    ends_at: Mapped[datetime | None] = column("When it opens again; null for when the row is deleted.")
    note: Mapped[str | None] = column("Anything that you want to remember.")
    geom: Mapped[WKBElement | None] = geometry(
        "A line closes the roads that it runs along, a polygon those inside it, and a point the link under it.",
        "GEOMETRY",
        nullable=True,
    )
    both_ways: Mapped[bool] = column("If false, only the direction of the line.", default="true")
    speed_factor: Mapped[float | None] = column("Null closes the road; 0.5 leaves it open at half its speed.")


class ClosureEdge(Base):
    __tablename__ = "closure_edge"
    __table_args__ = ({"comment": "The parts of edges that each closure covers. PathRank fills it."},)

    closure_id: Mapped[int] = column(
        "The closure.", ForeignKey("closure.id", ondelete="CASCADE", onupdate="CASCADE"), primary_key=True
    )
    edge_id: Mapped[int] = column("Refers to edge.id.", primary_key=True)
    from_fraction: Mapped[float] = column("How far along the edge the part starts, 0 to 1.")
    to_fraction: Mapped[float] = column("How far along the edge it ends.")
