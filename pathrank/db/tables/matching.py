"""What matching makes of trips."""

from datetime import datetime

from geoalchemy2 import WKBElement
from sqlalchemy import Index, text
from sqlalchemy.orm import Mapped

from pathrank.db.tables.base import Base, column, geometry, identity, owner


class MatchedPiece(Base):
    __tablename__ = "matched_piece"
    __table_args__ = (
        {"comment": "An unbroken piece of a trip, laid on the roads. The view matched_path adds its line."},
    )

    id: Mapped[int] = identity("Key.", big=True)
    trip_id: Mapped[int] = owner("The trip.", "trip.id", index=True)
    piece: Mapped[int] = column("Position in the trip, from 1.")
    edge_ids: Mapped[list[int]] = column("The edges driven, in order.")
    start_fraction: Mapped[float] = column("How far along its first edge the piece starts, 0 to 1.")
    end_fraction: Mapped[float] = column("How far along its last edge the piece ends, 0 to 1.")
    times_s: Mapped[list[float] | None] = column(
        "Seconds after departure at which each edge was entered, then the time of leaving the last."
    )
    length_m: Mapped[float] = column("Length driven.")
    confidence: Mapped[float] = column("0 to 1, from the distance to the fixes and the speed needed.")
    break_reason: Mapped[str | None] = column("Why the piece ends before its trip does.")
    fix_count: Mapped[int] = column("Fixes that lie on the piece; 0 if the trip came matched.", default="0")
    stray_fix_count: Mapped[int] = column("Fixes in between that were left out as errors.", default="0")
    own_line: Mapped[WKBElement | None] = geometry(
        "The line driven, where the edges do not give it: after a U-turn in mid-road.",
        "LINESTRING",
        nullable=True,
    )


class DrivenRoute(Base):
    __tablename__ = "driven_route"
    __table_args__ = (
        Index(None, "edge_ids", postgresql_using="gin"),
        Index(
            "driven_route_rematched_idx", "rematched_at", postgresql_where=text("rematched_at IS NOT NULL")
        ),
        {
            "comment": "A route that a usable trip teaches: its path with short spurs erased, or one leg of a round."
        },
    )

    trip_id: Mapped[int] = owner("The trip.", "trip.id", primary_key=True)
    edge_ids: Mapped[list[int]] = column("The edges, in order; a permitted turn joins each to the next.")
    start_fraction: Mapped[float] = column("How far along its first edge the route starts, 0 to 1.")
    end_fraction: Mapped[float] = column("How far along its last edge the route ends, 0 to 1.")
    origin: Mapped[WKBElement] = geometry("The route's first fix, or its start if it has none.", "POINT")
    destination: Mapped[WKBElement] = geometry("The route's last fix, or its end if it has none.", "POINT")
    rematched_at: Mapped[datetime | None] = column(
        "When it took the place of a route that may have been learned."
    )
    leg: Mapped[int] = column(
        "0 for a whole trip; the legs of a round count from 1.", primary_key=True, default="0"
    )
    start_s: Mapped[float] = column("Seconds after the trip's departure at which the leg began.", default="0")
