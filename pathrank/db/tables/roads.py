"""The road network, as ingest leaves it."""

from datetime import date
from uuid import UUID

from geoalchemy2 import WKBElement
from sqlalchemy import BigInteger, CheckConstraint, Index
from sqlalchemy.orm import Mapped

from pathrank.db.tables.base import Base, column, geometry, identity, owner


class RoadNetwork(Base):
    __tablename__ = "network"
    __table_args__ = (CheckConstraint("id = 1", name="one_row"), {"comment": "The loaded roads; one row."})

    id: Mapped[int] = column("Always 1.", primary_key=True, autoincrement=False, default="1")
    version: Mapped[UUID] = column("Changes when the roads are replaced.", default="gen_random_uuid()")
    source: Mapped[str] = column("The file or table that the roads came from.")
    digest: Mapped[str] = column("Fingerprint of the roads, by which a second load is recognised.")
    time_zone: Mapped[str] = column("IANA time zone, for local times and time slots.")
    centre_lon: Mapped[float] = column("Longitude of the middle of the network.")
    centre_lat: Mapped[float] = column("Latitude of the middle of the network.")
    last_edge_id: Mapped[int] = column(
        "The highest id of any earlier map's edges; none is used again.", default="0"
    )
    vehicle_height_m: Mapped[float | None] = column("The vehicle's height; null for a car's.")
    vehicle_width_m: Mapped[float | None] = column("The vehicle's width; null for a car's.")
    vehicle_length_m: Mapped[float | None] = column("The vehicle's length; null for a car's.")
    vehicle_weight_t: Mapped[float | None] = column("The vehicle's laden weight in tonnes; null for a car's.")
    reader_version: Mapped[int] = column("Which rules the source was read by.", default="1")


class Edge(Base):
    __tablename__ = "edge"
    __table_args__ = (
        Index(None, "geom", postgresql_using="gist"),
        Index(
            "edge_excludable_idx",
            "id",
            postgresql_where="is_toll OR is_ferry OR road_class IN ('motorway', 'motorway_link')",
        ),
        {"comment": "One direction of a link, which is the road between two junctions."},
    )

    id: Mapped[int] = column(
        "Key. It outlasts a newer map while the line stays the same.", primary_key=True, autoincrement=False
    )
    road_id: Mapped[str] = column("Your id of the road, or the OSM way.", index=True)
    source: Mapped[int] = column("The junction where the edge starts.", BigInteger)
    target: Mapped[int] = column("The junction where the edge ends.", BigInteger)
    reverse_id: Mapped[int | None] = column("The same link in the other direction; null on a one-way.")
    original_id: Mapped[int] = column(
        "Equal to id, except on a copy that carries a turn restriction through a way: then the edge copied."
    )
    component: Mapped[int | None] = column(
        "Edges with the same number can all reach each other; 1 is the largest group. Null on dangling "
        "ramps and scraps, which trips may use but queries never snap to."
    )
    name: Mapped[str | None] = column("The road's name.")
    road_class: Mapped[str] = column("The OSM highway class, or 'road' where it is unknown.")
    is_local_access: Mapped[bool] = column("Open only to traffic that starts or ends here.")
    length_m: Mapped[float] = column("Length on the ellipsoid.")
    travel_time_s: Mapped[float] = column("Time at the speed from ingest.")
    fuel_ml: Mapped[float] = column("Estimated fuel at that speed.")
    geom: Mapped[WKBElement] = geometry("The line, in the direction of travel.", "LINESTRING")
    is_grade_separated: Mapped[bool] = column(
        "In a tunnel or on a bridge, where nobody boards.", default="false"
    )
    forbidden_by: Mapped[str | None] = column(
        "Why the vehicle may not use it: 'height', 'width', 'length', 'weight' or 'access'; null where it may. "
        "Trips are matched to such an edge, but no turn leads onto it or off it."
    )
    is_toll: Mapped[bool] = column("The vehicle pays a toll here.", default="false")
    is_ferry: Mapped[bool] = column("A ferry or a car train.", default="false")
    least_time_s: Mapped[float] = column(
        "Time at the highest speed that a heavy vehicle may drive here; 0 for others.", default="0"
    )
    ref: Mapped[str | None] = column("The road's number, such as A1.")
    destinations: Mapped[str | None] = column("Where its signs say that it leads.")
    is_roundabout: Mapped[bool] = column("Part of a roundabout.", default="false")


class Turn(Base):
    __tablename__ = "turn"
    __table_args__ = ({"comment": "Each permitted move from one edge to the next."},)

    id: Mapped[int] = column(
        "Numbered from 1 without gaps, in order of from_edge and to_edge.",
        primary_key=True,
        autoincrement=False,
    )
    from_edge: Mapped[int] = column("The edge that is left.", index=True)
    to_edge: Mapped[int] = column("The edge that is entered.", index=True)
    angle_deg: Mapped[float] = column("Change of heading, -180 to 180; positive is to the right.")
    is_u_turn: Mapped[bool] = column("Turns back onto the same link.")
    penalty_s: Mapped[float] = column(
        "Added to every cost, never to a time: keeps routes from U-turns and from local-access roads."
    )


class ForbiddenTurn(Base):
    __tablename__ = "forbidden_turn"
    __table_args__ = (
        {"comment": "A move that a car may make and the vehicle may not. Only matching uses it."},
    )

    from_edge: Mapped[int] = column("The edge that is left.", primary_key=True)
    to_edge: Mapped[int] = column("The edge that is entered.", primary_key=True)
    angle_deg: Mapped[float] = column("As in turn.")
    is_u_turn: Mapped[bool] = column("As in turn.")
    penalty_s: Mapped[float] = column("As in turn, and more at the border of what is permitted.")
    forbidden_by: Mapped[str | None] = column(
        "As in edge, for a barrier between the edges; null where there is none."
    )


class Schedule(Base):
    __tablename__ = "schedule"
    __table_args__ = ({"comment": "The times at which some of the map's rules hold."},)

    id: Mapped[int] = column("Key. A newer map numbers them anew.", primary_key=True, autoincrement=False)
    hours: Mapped[str] = column("In words and OSM's opening hours, in local time.")


class ScheduleSpan(Base):
    __tablename__ = "schedule_span"
    __table_args__ = ({"comment": "A part of the day, and the days on which a schedule holds in it."},)

    schedule_id: Mapped[int] = owner("Refers to schedule.id.", "schedule.id", primary_key=True)
    from_minute: Mapped[int] = column("Its start on the local clock, from midnight.", primary_key=True)
    to_minute: Mapped[int] = column("Its end; at most 1440.", primary_key=True)
    first_day: Mapped[date] = column("The day of bit 0.")
    days: Mapped[bytes] = column("A bit for each day of 28 years, after which the calendar repeats.")


class TimedBan(Base):
    __tablename__ = "timed_ban"
    __table_args__ = ({"comment": "An edge or a turn that the vehicle may not use at certain times."},)

    id: Mapped[int] = identity("Key.")
    edge_id: Mapped[int] = column("The edge that is closed, or that the turn enters.")
    from_edge: Mapped[int | None] = column(
        "The edge that the turn leaves; null where the whole edge is closed."
    )
    schedule_id: Mapped[int] = owner("When it holds.", "schedule.id", index=True)
    penalty_s: Mapped[float | None] = column(
        "What the turn then costs more, as it is for local traffic only; null for a ban."
    )
