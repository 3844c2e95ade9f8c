"""OSRM's route service."""

from itertools import pairwise
from typing import Annotated, Literal

import fastapi
import numpy as np
from pydantic import Field

from pathrank.db import Connection
from pathrank.limits import MOST_ID_CHARACTERS, MOST_ROUTES, MOST_WAYPOINTS
from pathrank.queries import Query
from pathrank.score.fresh import Path, SnapRule, as_question, rank_fresh
from pathrank.score.output import range_properties
from pathrank.score.steps import path_steps
from pathrank.score.stored import DEFAULT_K, Scorer
from pathrank.serve.osrm.replies import Leg, route_reply, standstill, waypoint
from pathrank.serve.osrm.requests import (
    LineOptions,
    OsrmError,
    Place,
    nearest_places,
    positions,
    read_points,
    snap_rules,
)
from pathrank.serve.routes import Json, departure, driver_note
from pathrank.serve.service import Served

SAME_PLACE_DEG = 1e-5  # as in pathrank.why_no_route()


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

    `profile` is `driving`. `coordinates` is `LON,LAT;LON,LAT`, `polyline(...)` or `polyline6(...)`.
    """
    points = read_points(profile, coordinates, 2, MOST_WAYPOINTS)
    rules, stops = snap_rules(options, len(points)), positions(options, "waypoints", len(points))
    k = _route_count(options.alternatives) if len(points) == 2 else 1
    with service.connection() as conn:
        scorer, depart_at = service.scorer(conn), departure(conn, options.depart_at)
        places, arrival = nearest_places(conn, points, rules, depart_at), None
        by_leg: list[list[Leg]] = []
        for here in range(len(points) - 1):
            asked = Query("", *points[here], *points[here + 1], depart_at, options.driver_id or None)
            leaving = _onward(arrival, options) if arrival else rules[here]
            if _are_one_place(places[here], places[here + 1]):
                by_leg.append([standstill(places[here], by_leg[-1][0] if by_leg else None)])
            else:
                legs, arrival = _legs(
                    conn, scorer, asked, (leaving, rules[here + 1]), (here in stops, here + 1 in stops), k
                )
                by_leg.append(legs)
        note = driver_note(conn, options.driver_id)
    routes = list(zip(*by_leg, strict=True))
    reply: Json = {"code": "Ok", "routes": [_route(legs, stops, options) for legs in routes], **note}
    if not options.skip_waypoints:
        ends = [(leg.steps[0], 0) for leg in routes[0]] + [(routes[0][-1].steps[-1], -1)]
        found = [Place._make([*step.line.coords[end], step.name]) for step, end in ends]
        reply["waypoints"] = [waypoint(points[stop], *found[stop]) for stop in stops]
    return reply


def _route_count(alternatives: str) -> int:
    count = {"false": 1, "true": DEFAULT_K}.get(alternatives) or 1 + int(alternatives)
    if count > MOST_ROUTES:
        raise OsrmError("TooBig", f"The limit is {MOST_ROUTES - 1} alternatives.")
    return count


def _are_one_place(one: Place, other: Place) -> bool:
    return bool(np.hypot(one.lon - other.lon, one.lat - other.lat) <= SAME_PLACE_DEG)


def _onward(arrival: Path, options: RouteOptions) -> SnapRule:
    """A leg starts on the very edge where the last one ended, so that the turns from there are the legal ones."""
    return SnapRule(
        edge_id=arrival.edge_ids[-1],
        fraction=arrival.end_fraction,
        may_turn_round=options.continue_straight == "false",
    )


def _legs(
    conn: Connection,
    scorer: Scorer,
    asked: Query,
    rules: tuple[SnapRule, SnapRule],
    stops: tuple[bool, bool],
    k: int,
) -> tuple[list[Leg], Path]:
    """The ways between two successive points, best first, and the path of the best."""
    ranking = rank_fresh(conn, scorer, as_question(asked, rules), k)
    paths, legs = ranking.paths(ranking.offers.offered), []
    for path, steps, route in zip(
        paths,
        path_steps(conn, paths, scorer.model.cost_set_id, asked.depart_at, stops),
        ranking.routes(conn),
        strict=True,
    ):
        if path.start_fraction == 1:  # at a junction, so nothing of the first edge is driven
            steps[:2] = [steps[1]._replace(travel_time_s=steps[0].travel_time_s + steps[1].travel_time_s)]
        legs.append(Leg(steps, route))
    return legs, paths[0]


def _route(legs: tuple[Leg, ...], stops: list[int], options: RouteOptions) -> Json:
    between_stops = [
        legs[start] if end - start == 1 else Leg([step for leg in legs[start:end] for step in leg.steps])
        for start, end in pairwise(stops)
    ]
    ranked = [leg.route for leg in legs if leg.route]
    known_m = sum(route.length_m * (route.known_share or 0) for route in ranked)
    figures: Json = {"known_share": known_m / (sum(route.length_m for route in ranked) or 1)}
    if len(legs) == 1:
        figures |= {name: getattr(legs[0].route, name, None) for name in ("score", "probability", "chance")}
    # The legs of one drive are slow or quick together, so their ranges add up.
    share = sum(step.travel_time_s for leg in legs for step in leg.steps) / (
        sum(one.travel_time_s for one in ranked) or 1
    )
    low_s = share * sum(route.travel_time_p10_s or 0 for route in ranked)
    high_s = share * sum(route.travel_time_p90_s or 0 for route in ranked)
    return route_reply(between_stops, options) | figures | range_properties(low_s or None, high_s or None)
