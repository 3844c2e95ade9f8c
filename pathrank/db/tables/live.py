"""The present: positions and journeys that users write, and what `pathrank live` makes of them."""

from datetime import datetime
from typing import Any

from geoalchemy2 import WKBElement
from sqlalchemy import CheckConstraint, Index, SmallInteger, text
from sqlalchemy.orm import Mapped

from pathrank.db.tables.base import Base, column, geometry, identity, owner


class VehiclePosition(Base):
    __tablename__ = "vehicle_position"
    __table_args__ = (
        Index(None, "driver_id", "recorded_at"),
        {"comment": "Where a vehicle was. Insert in any order; `pathrank update` makes trips of the rows."},
    )

    driver_id: Mapped[str] = column("Your id of the driver or vehicle.")
    recorded_at: Mapped[datetime] = column("When it was there.", default="now()")
    geom: Mapped[WKBElement | None] = geometry("Where.", "POINT", nullable=True)
    # The table has no key, so that a position which comes twice is no error.
    __mapper_args__ = {"primary_key": [driver_id, recorded_at]}  # noqa: RUF012


class LiveFix(Base):
    __tablename__ = "live_fix"
    __table_args__ = (
        Index("live_fix_new_idx", "recorded_at", postgresql_where=text("role = 0")),
        Index("live_fix_moved_idx", "driver_id", "recorded_at", postgresql_where=text("role > 1")),
        Index(None, "recorded_at"),
        {"comment": "Each recent position once, with what it and those before it tell."},
    )

    driver_id: Mapped[str] = column("As trips have it.", primary_key=True)
    recorded_at: Mapped[datetime] = column("When it was there.", primary_key=True)
    geom: Mapped[WKBElement] = geometry("Where.", "POINT")
    role: Mapped[int] = column(
        "0 until it is taken in; then 1 if the vehicle stood, 2 if it moved, 3 if it ends a section.",
        SmallInteger,
        default="0",
    )
    edge_id: Mapped[int | None] = column("The edge that it was driving, if that is known.")
    fraction: Mapped[float | None] = column("How far along it, 0 to 1.")
    odometer_m: Mapped[float] = column("The length of the vehicle's sections so far.", default="0")
    odometer_s: Mapped[float] = column("Their usual time.", default="0")
    taken_s: Mapped[float | None] = column("The time of the section that it ends, if that tells of traffic.")
    usual_s: Mapped[float | None] = column("The time expected of that section at that hour.")
    edge_ids: Mapped[list[int] | None] = column("Its edges, with copies as their originals.")
    shares: Mapped[list[float] | None] = column("The share of each that was driven.")


class Traffic(Base):
    __tablename__ = "traffic"
    __table_args__ = (
        Index("traffic_stale_idx", "seen_at", postgresql_where=text("is_stale")),
        {
            "comment": "How much longer than usual the roads took, at the end of each minute in which vehicles drove."
        },
    )

    seen_at: Mapped[datetime] = column("No later position counts.", primary_key=True)
    is_stale: Mapped[bool] = column("Positions have changed since it was worked out.", default="true")
    vehicles: Mapped[int | None] = column("How many it rests on; null until it is worked out.")
    town: Mapped[float | None] = column("The logarithm of the whole town's factor.")
    town_variance: Mapped[float | None] = column("The doubt about it.")
    edge_ids: Mapped[list[int] | None] = column("The edges that several vehicles drove, in rising order.")
    roads: Mapped[list[float] | None] = column("The logarithm of each one's factor on top of the town's.")
    jammed_edge_ids: Mapped[list[int] | None] = column("Those of them that routes avoid.")
    town_half_life_s: Mapped[float | None] = column("How fast the town's factor fades.")
    road_half_life_s: Mapped[float | None] = column("How fast a road's does.")


class LiveProfile(Base):
    __tablename__ = "live_profile"
    __table_args__ = (
        CheckConstraint("id = 1", name="one_row"),
        {"comment": "What the history says of traffic and of vehicles under way. It names no one."},
    )

    id: Mapped[int] = column("Always 1.", primary_key=True, default="1", autoincrement=False)
    cost_set_id: Mapped[int] = column("Whose times it was measured against.")
    settings: Mapped[dict[str, Any]] = column(
        "Half-lives, priors, the range of a remaining time, and the usual detour."
    )


class Journey(Base):
    __tablename__ = "journey"
    __table_args__ = ({"comment": "A vehicle's destination. `pathrank live` keeps journey_status current."},)

    driver_id: Mapped[str] = column("As in vehicle_position.", index=True)
    destination: Mapped[WKBElement] = geometry(
        "Where it is going. A change starts the journey anew.", "POINT"
    )
    id: Mapped[int] = identity("Key.", big=True)


class JourneyState(Base):
    __tablename__ = "journey_state"
    __table_args__ = ({"comment": "What journey_status shows, and what the next position is compared with."},)

    journey_id: Mapped[int] = owner("The journey.", "journey.id", primary_key=True)
    vehicle: Mapped[str] = column("Its driver_id, as live_fix has it.")
    asked_at: Mapped[datetime] = column("When it was given.", default="now()")
    started_at: Mapped[datetime | None] = column("The time of the position that the first estimate is from.")
    position_at: Mapped[datetime | None] = column("That of the last position that it has seen.")
    updated_at: Mapped[datetime | None] = column("When it saw that.")
    searched_at: Mapped[datetime | None] = column(
        "That of the position from which the route was last searched."
    )
    causes: Mapped[list[str] | None] = column("The costs, closures and jams that this search knew of.")
    edge_ids: Mapped[list[int] | None] = column("The edges of the remaining route.")
    start_fraction: Mapped[float | None] = column("How far along its first edge it starts, 0 to 1.")
    end_fraction: Mapped[float | None] = column("How far along its last edge it ends, 0 to 1.")
    length_m: Mapped[float | None] = column("Its length.")
    arrive_at: Mapped[datetime | None] = column(
        "The median time of arrival; once it has arrived, the true one."
    )
    arrive_p10_at: Mapped[datetime | None] = column("1 vehicle in 10 arrives earlier.")
    arrive_p90_at: Mapped[datetime | None] = column("1 vehicle in 10 arrives later.")
    first_arrive_at: Mapped[datetime | None] = column("The first estimate.")
    late_at: Mapped[datetime | None] = column("The arrival from which it counts as late.")
    first_length_m: Mapped[float | None] = column("The length of the first route.")
    first_time_s: Mapped[float | None] = column("Its usual time.")
    start_odometer_m: Mapped[float | None] = column("live_fix.odometer_m at the start.")
    start_odometer_s: Mapped[float | None] = column("live_fix.odometer_s at the start.")
    excess: Mapped[float | None] = column(
        "The share by which it will be both longer and slower than the first route."
    )
    is_late: Mapped[bool] = column("It is expected after the p90 of the first estimate.", default="false")
    is_off_route: Mapped[bool] = column("Its excess is unusual for the fleet.", default="false")
    has_arrived: Mapped[bool] = column("It has reached the destination.", default="false")
    note: Mapped[str | None] = column("Why it has no route, or what was not as asked.")
    is_start_known: Mapped[bool] = column(
        "The first route starts in the vehicle's direction.", default="false"
    )
    astray_since: Mapped[datetime | None] = column("Since when its excess has been unusual.")
