"""Queries, their candidates and their ranked answers."""

from datetime import datetime

from geoalchemy2 import WKBElement
from sqlalchemy import (
    DDL,
    BigInteger,
    CheckConstraint,
    ForeignKeyConstraint,
    Index,
    UniqueConstraint,
    event,
    text,
)
from sqlalchemy.orm import Mapped

from pathrank.db.tables.base import Base, column, geometry, identity, owner


class RouteQuery(Base):
    __tablename__ = "route_query"
    __table_args__ = (
        CheckConstraint("status IN ('new', 'ranked', 'failed')", name="status"),
        CheckConstraint("trip_count >= 0 AND trip_count < 'Infinity'", name="trip_count"),
        CheckConstraint("from_heading BETWEEN 0 AND 360 AND to_heading BETWEEN 0 AND 360", name="headings"),
        CheckConstraint("exclude <@ '{toll,ferry,motorway}'", name="exclude"),
        UniqueConstraint("trip_id", "leg"),
        Index(
            "route_query_new_idx",
            "asked_by",
            "id",
            postgresql_where=text("status = 'new' AND trip_id IS NULL"),
        ),
        # With trips' names in it, EXPLAIN ANALYZE on asked_query would tell which of them exist.
        Index(None, "name", postgresql_where=text("trip_id IS NULL")),
        {
            "comment": "A question: which routes lead from here to there? Asked by a user, or made from a trip."
        },
    )

    id: Mapped[int] = identity("Key.", big=True)
    name: Mapped[str | None] = column("Your id of the query, or of its trip.")
    origin: Mapped[WKBElement] = geometry("Where to start.", "POINT")
    destination: Mapped[WKBElement] = geometry("Where to go.", "POINT")
    depart_at: Mapped[datetime | None] = column("When to leave; null for any time.")
    driver_id: Mapped[str | None] = column("Who drives; null or unknown for the whole fleet.")
    trip_count: Mapped[float] = column(
        "How many trips the query stands for, in predicted flows.", default="1"
    )
    trip_id: Mapped[int | None] = owner("The trip that it was made from; null if asked.", "trip.id")
    status: Mapped[str] = column("'new', 'ranked' or 'failed'.", default="'new'")
    reason: Mapped[str | None] = column("Why it has no route.")
    asked_by: Mapped[str] = column(
        "The role that stored it. Roles take turns in the queue.", default="CURRENT_USER"
    )
    from_heading: Mapped[float | None] = column(
        "The direction of travel at the origin, in degrees clockwise from north."
    )
    to_heading: Mapped[float | None] = column("The direction of travel at the destination.")
    leg: Mapped[int] = column(
        "As in driven_route. The queries of legs serve only to train and judge models.", default="0"
    )
    closed_roads: Mapped[list[str]] = column(
        "Values of edge.road_id that its routes may not use.", default="'{}'"
    )
    rules_in_force: Mapped[list[str]] = column(
        "The closures and timed bans that its search knew of; PathRank sets it.", default="'{}'"
    )
    exclude: Mapped[list[str]] = column(
        "Kinds of road that its routes may not use: 'toll', 'ferry' and 'motorway'.", default="'{}'"
    )


# The planner's estimates, which any reader of asked_query can see, would otherwise tell of trips.
WITHOUT_STATISTICS = ", ".join(
    f"ALTER {name} SET STATISTICS 0" for name in ("name", "depart_at", "driver_id")
)
event.listen(
    RouteQuery.__table__, "after_create", DDL(f"ALTER TABLE pathrank.route_query {WITHOUT_STATISTICS}")
)


class CandidateSearch(Base):
    __tablename__ = "candidate_search"
    __table_args__ = ({"comment": "A query whose candidates have been sought, and how that went."},)

    candidate_set_id: Mapped[int] = owner("The candidate set.", "candidate_set.id", primary_key=True)
    query_id: Mapped[int] = owner("The query.", "route_query.id", primary_key=True, index=True)
    found_count: Mapped[int] = column("How many candidates were found; it can be fewer than were sought.")
    is_outdated: Mapped[bool] = column(
        "It was made by an earlier release, and is made again when needed.", default="false"
    )


class CandidatePath(Base):
    __tablename__ = "candidate_path"
    __table_args__ = (
        ForeignKeyConstraint(
            ["candidate_set_id", "query_id"],
            ["candidate_search.candidate_set_id", "candidate_search.query_id"],
            ondelete="CASCADE",
        ),
        {"comment": "An alternative for a query, from pgRouting or from past trips."},
    )

    candidate_set_id: Mapped[int] = column("The candidate set.", primary_key=True)
    query_id: Mapped[int] = column("The query.", BigInteger, primary_key=True)
    position: Mapped[int] = column("Place among the query's candidates by cost, from 1.", primary_key=True)
    votes: Mapped[int] = column("How many searches found this path; 0 if only past trips drove it.")
    cost: Mapped[float] = column("What the search made least: seconds, unless the strategy says otherwise.")
    start_fraction: Mapped[float] = column("How far along its first edge the path starts, 0 to 1.")
    end_fraction: Mapped[float] = column("How far along its last edge the path ends, 0 to 1.")
    start_gap_m: Mapped[float] = column("Distance from the origin to the path's start.")
    end_gap_m: Mapped[float] = column("Distance from the path's end to the destination.")
    label: Mapped[float | None] = column("Similarity to the driven route, 0 to 1, where that is known.")
    edge_ids: Mapped[list[int]] = column("The edges, in order.")
    start_error_deg: Mapped[float | None] = column(
        "Between the path's start and the heading, if one was used."
    )
    end_error_deg: Mapped[float | None] = column("Between the path's end and the heading, if one was used.")
    layer_bits: Mapped[int] = column("Bit n is set if layer n of the search found it, up to 30.", default="1")


class RankedPath(Base):
    __tablename__ = "ranked_path"
    __table_args__ = (
        UniqueConstraint("query_id", "model_id", "rank"),
        {"comment": "The routes offered for a query by a model, best first."},
    )

    id: Mapped[int] = identity("Key.", big=True)
    query_id: Mapped[int] = owner("The query.", "route_query.id")
    model_id: Mapped[int] = owner("The model.", "model.id", index=True)
    ranker: Mapped[str] = column("The model's name.")
    rank: Mapped[int] = column("1 is the best.")
    score: Mapped[float | None] = column(
        "Expected similarity, 0 to 1, to the route that a driver would take. Null from a baseline."
    )
    probability: Mapped[float | None] = column(
        "Share of drivers expected on this route or one most like it; sums to 1 over a query's routes."
    )
    in_sample: Mapped[bool] = column(
        "The costs that found it, or the network that ranked it, learned from the query's trip, and so flatter it."
    )
    length_m: Mapped[float] = column("Length.")
    travel_time_s: Mapped[float] = column("Expected time.")
    fuel_ml: Mapped[float] = column("Estimated fuel.")
    start_fraction: Mapped[float] = column("How far along its first edge the route starts, 0 to 1.")
    end_fraction: Mapped[float] = column("How far along its last edge the route ends, 0 to 1.")
    edge_ids: Mapped[list[int]] = column("The edges, in order.")
    geom: Mapped[WKBElement] = geometry("From the snapped origin to the snapped destination.", "LINESTRING")
    chance: Mapped[float | None] = column(
        "That a driver takes this very route; it does not depend on the other routes."
    )
    known_share: Mapped[float | None] = column("The share of its length that at least 3 trips drove.")
    travel_time_p10_s: Mapped[float | None] = column("1 trip in 10 takes less; null until times are learned.")
    travel_time_p90_s: Mapped[float | None] = column("1 trip in 10 takes more; null until times are learned.")
    travel_time_mean_s: Mapped[float | None] = column("The mean time, which is the one to add up.")
    note: Mapped[str | None] = column("What was not done as asked, such as an end that was moved.")
