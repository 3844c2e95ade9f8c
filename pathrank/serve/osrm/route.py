"""OSRM's route service."""

from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Literal

import fastapi
from psycopg.types.json import Jsonb
from pydantic import Field

from pathrank.db import Connection
from pathrank.limits import MOST_ID_CHARACTERS, MOST_ROUTES, MOST_WAYPOINTS
from pathrank.queries import Query
from pathrank.score.fresh import NoRoute, as_question, conditions, rank_fresh
from pathrank.score.output import range_properties
from pathrank.score.steps import path_steps
from pathrank.score.stored import DEFAULT_K, Scorer
from pathrank.score.tours import Leg as TourLeg
from pathrank.score.tours import drive
from pathrank.serve.osrm.placing import place_points
from pathrank.serve.osrm.replies import Leg, route_reply, standstill, waypoint
from pathrank.serve.osrm.requests import (
    LineOptions,
    OsrmError,
    Place,
    conditions_of,
    positions,
    read_points,
    snap_rules,
)
from pathrank.serve.routes import Json, note_of
from pathrank.serve.service import Served


class RouteOptions(LineOptions):
    alternatives: str = Field(
        "false", pattern=r"^(true|false|[0-9]{1,9})$", description="true gives up to two."
    )
    continue_straight: Literal["default", "false", "true"] = Field(
        "default", description="Only false lets a route turn round at a waypoint."
    )
    driver_id: str = Field(
        "", max_length=MOST_ID_CHARACTERS, pattern=r"^[^\x00]*$", description="PathRank's own."
    )


def osrm_route(
    service: Served, profile: str, coordinates: str, options: Annotated[RouteOptions, fastapi.Query()]
) -> Json:
    """Routes in OSRM's format, in the order of PathRank's ranking.

    `profile` is any name. `coordinates` is `LON,LAT;LON,LAT`, `polyline(...)` or `polyline6(...)`.
    """
    given = read_points(coordinates, 2, MOST_WAYPOINTS)
    stops = positions(options, "waypoints", len(given))
    k = _route_count(options.alternatives) if len(given) == 2 else 1
    with service.connection() as conn:
        when = conditions_of(conn, options)
        placed = place_points(conn, given, snap_rules(conn, options, len(given)), conditions(*when))
        points, rules, places = placed.points, placed.rules, placed.places
        if len(points) == 2:
            asked = Query("", *points[0], *points[1], when.depart_at, options.driver_id or None)
            question = as_question(
                replace(asked, closed_roads=when.closed_roads, exclude=when.exclude), (rules[0], rules[1])
            )
            routes = [[leg] for leg in _alternatives(conn, service.scorer(conn), question, places[0], k)]
            ranges = [
                (leg.route.travel_time_p10_s, leg.route.travel_time_p90_s) if leg.route else None
                for (leg,) in routes
            ]
        else:
            tour = drive(conn, points, conditions(*when), None, rules, options.continue_straight == "false")
            routes, ranges = [_through(conn, tour, places, stops, bool(when.depart_at))], [_range_s(tour)]
        note = note_of(
            conn, options.driver_id, placed.note, *(leg.route.note for leg in routes[0] if leg.route)
        )
        told = [
            _route(conn, legs, stops, range_s, options) for legs, range_s in zip(routes, ranges, strict=True)
        ]
    reply: Json = {"code": "Ok", "routes": told, **note}
    if not options.skip_waypoints:
        ends = [(leg.steps[0], 0) for leg in routes[0]] + [(routes[0][-1].steps[-1], -1)]
        found = [Place._make([*step.line.coords[end], step.name]) for step, end in ends]
        reply["waypoints"] = [waypoint(given[stop], *found[stop]) for stop in stops]
    return reply


def _route_count(alternatives: str) -> int:
    count = {"false": 1, "true": DEFAULT_K}.get(alternatives) or 1 + int(alternatives)
    if count > MOST_ROUTES:
        raise OsrmError("TooBig", f"The limit is {MOST_ROUTES - 1} alternatives.")
    return count


def _alternatives(conn: Connection, scorer: Scorer, question: Jsonb, origin: Place, k: int) -> list[Leg]:
    """The ways between two points, best first."""
    try:
        ranking = rank_fresh(conn, scorer, question, k)
    except NoRoute as error:
        if "the same place" in str(error):
            return [standstill(origin, None)]
        raise
    steps = path_steps(conn, ranking.paths(ranking.offers.offered), scorer.model.cost_set_id, question)
    return list(map(Leg, steps, ranking.routes(conn)))


def _through(
    conn: Connection, tour: list[TourLeg], places: list[Place], stops: list[int], has_hour: bool
) -> list[Leg]:
    legs: list[Leg] = []
    for here, leg in enumerate(tour):
        if leg.arrive_at is None:
            raise NoRoute(str(leg.note).removeprefix("no route: "))
        steps = leg.steps(conn, has_hour, (here in stops, here + 1 in stops))
        if leg.path and leg.path.start_fraction == 1:  # at a junction, so nothing of the first edge is driven
            steps[:2] = [steps[1]._replace(travel_time_s=steps[0].travel_time_s + steps[1].travel_time_s)]
        legs.append(Leg(steps, leg.route) if steps else standstill(places[here], legs[-1] if legs else None))
    return legs


def _range_s(tour: list[TourLeg]) -> tuple[float | None, float | None] | None:
    start, early, late = tour[0].depart_at, tour[-1].arrive_p10_at, tour[-1].arrive_p90_at
    return (
        ((early - start).total_seconds(), (late - start).total_seconds())
        if start and early and late
        else None
    )


def _route(
    conn: Connection,
    legs: list[Leg],
    stops: list[int],
    range_s: tuple[float | None, float | None] | None,
    options: RouteOptions,
) -> Json:
    between_stops = [
        legs[start] if end - start == 1 else Leg([step for leg in legs[start:end] for step in leg.steps])
        for start, end in pairwise(stops)
    ]
    ranked = [leg.route for leg in legs if leg.route]
    known_m = sum(route.length_m * (route.known_share or 0) for route in ranked)
    figures: Json = {"known_share": known_m / (sum(route.length_m for route in ranked) or 1)}
    if len(legs) == 1:
        figures |= {name: getattr(legs[0].route, name, None) for name in ("score", "probability", "chance")}
    # Where the vehicle drives through a point, it spends no time on pulling up and away.
    share = sum(step.travel_time_s for leg in legs for step in leg.steps) / (
        sum(one.travel_time_mean_s or 0 for one in ranked) or 1
    )
    low_s, high_s = (share * bound_s if bound_s else None for bound_s in range_s or (None, None))
    return route_reply(conn, between_stops, options) | figures | range_properties(low_s, high_s)
