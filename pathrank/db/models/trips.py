"""Trips, as ingest leaves them."""

from datetime import datetime

from geoalchemy2 import WKBElement
from sqlalchemy import CheckConstraint, Index, text
from sqlalchemy.orm import Mapped

from pathrank.db.models.base import Base, column, geometry, identity


class Trip(Base):
    __tablename__ = "trip"
    __table_args__ = (
        CheckConstraint("status IN ('new', 'usable', 'unused')", name="status"),
        CheckConstraint("split IN ('training', 'validation', 'test')", name="split"),
        Index("trip_new_idx", "id", postgresql_where=text("status = 'new'")),
        {"comment": "One journey of one vehicle: GPS fixes, or a path that was already matched."},
    )

    id: Mapped[int] = identity("PathRank's id.", big=True)
    name: Mapped[str] = column("Your id of the trip, or one made from its driver and time.", index=True)
    driver_id: Mapped[str | None] = column("Your id of the driver or vehicle.")
    depart_at: Mapped[datetime | None] = column("When it began.")
    status: Mapped[str] = column(
        "'new' until matched, then 'usable' for learning or 'unused'.", default="'new'"
    )
    reason: Mapped[str | None] = column("Why it is unused.")
    split: Mapped[str | None] = column("'training', 'validation' or 'test'; set once, on usable trips.")
    road_ids: Mapped[list[str] | None] = column("The roads driven, where the trip came already matched.")
    fixes: Mapped[WKBElement | None] = geometry(
        "The fixes in time order; M is seconds since the first.", "MULTIPOINTM", nullable=True
    )
