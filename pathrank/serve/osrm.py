"""OSRM's route service, so that its clients get PathRank's ranking.

An option that would change the route, and that is not served, is refused rather than ignored.
"""

import re
from collections import Counter
from functools import partial
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple

import fastapi
import numpy as np
import polyline
import shapely
from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from pathrank.arrays import Floats
from pathrank.db import Connection, query
from pathrank.limits import MOST_ID_CHARACTERS, MOST_ROUTES, MOST_WAYPOINTS
from pathrank.queries import Query
from pathrank.score.stored import DEFAULT_K, Scorer, nan_as_none
from pathrank.serve.maneuvers import EARTH, joined, osrm_steps, osrm_totals
from pathrank.serve.ranking import Step, rank_query
from pathrank.serve.routes import Json, departure
from pathrank.serve.service import Served

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
PROFILES = "driving", "car"
SAME_PLACE_DEG = 1e-5  # as in pathrank.why_no_route()
OVERVIEW_PIXELS = 2000  # a simplified line is true to a pixel at this width

router = APIRouter()


class OsrmError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", str_max_length=4000)

    alternatives: str = Field(
        "false", pattern=r"^(true|false|[0-9]{1,9})$", description="true gives up to two."
    )
    geometries: Literal["polyline", "polyline6", "geojson"] = "polyline"
    overview: Literal["simplified", "full", "false"] = "simplified"
    steps: bool = False
    radiuses: str = Field("", pattern=rf"^({NUMBER}|unlimited)?(;({NUMBER}|unlimited)?)*$")
    skip_waypoints: bool = False
    continue_straight: Literal["default", "false", "true"] = Field(
        "default", description="true: two points only."
    )
    depart_at: str = Field("", description="PathRank's own: when to leave; local unless it has an offset.")
    driver_id: str = Field(
        "", max_length=MOST_ID_CHARACTERS, pattern=r"^[^\x00]*$", description="PathRank's own."
    )
    hints: str = Field("", description="Ignored.")
    generate_hints: bool = Field(True, description="Ignored.")
    snapping: Literal["default", "any"] = Field("default", description="Ignored.")
    annotations: str = Field("false", description="Not served.")
    bearings: str = Field("", description="Not served.")
    approaches: str = Field("", description="Not served.")
    exclude: str = Field("", description="Not served.")
    waypoints: str = Field("", description="Not served.")


class Place(NamedTuple):
    lon: float
    lat: float
    gap_m: float
    name: str | None


class Leg(NamedTuple):
    steps: list[Step]
    score: float | None = None
    probability: float | None = None


@router.get("/route/v1/{profile}/{coordinates:path}")
def osrm_route(
    service: Served, profile: str, coordinates: str, options: Annotated[Options, fastapi.Query()]
) -> Json:
    """Routes in OSRM's format, in the order of PathRank's ranking.

    `profile` is `driving`. `coordinates` is `LON,LAT;LON,LAT`, `polyline(...)` or `polyline6(...)`.
    """
    if profile not in PROFILES:
        raise OsrmError("InvalidUrl", "The only profile is driving.")
    points = _points(coordinates.removesuffix(".json"))
    _refuse_what_is_not_served(options, len(points))
    k = _route_count(options.alternatives) if len(points) == 2 else 1
    with service.connection() as conn:
        scorer, depart_at = service.scorer(conn), departure(conn, options.depart_at)
        places = _nearest_places(conn, points, options.radiuses)
        by_leg = [
            _legs(conn, scorer, Query("", *start, *end, depart_at, options.driver_id or None), ends, k)
            for (start, end), ends in zip(pairwise(points), pairwise(places), strict=True)
        ]
    routes = list(zip(*by_leg, strict=True))
    reply: Json = {"code": "Ok", "routes": [_route(legs, options) for legs in routes]}
    if not options.skip_waypoints:
        ends = [(leg.steps[0], 0) for leg in routes[0]] + [(routes[0][-1].steps[-1], -1)]
        reply["waypoints"] = [_waypoint(point, *end) for point, end in zip(points, ends, strict=True)]
    return reply


@router.get("/{name}/v{version:int}/{profile}/{coordinates:path}", include_in_schema=False)
async def other_services(name: str) -> None:
    if name == "route":
        raise OsrmError("InvalidVersion", "The only version is v1.")
    raise OsrmError("InvalidService", "The only service is route.")


def _points(text: str) -> list[tuple[float, float]]:
    points: list[tuple[float, float]]
    if encoded := re.fullmatch(r"polyline(6?)\(((?:[_-~]{0,6}[?-^][_-~]{0,6}[?-^])+)\)", text):
        points = polyline.decode(encoded[2], 6 if encoded[1] else 5, geojson=True)
    elif re.fullmatch(rf"{NUMBER},{NUMBER}(;{NUMBER},{NUMBER})*", text):
        points = [(float(lon), float(lat)) for lon, lat in (pair.split(",") for pair in text.split(";"))]
    else:
        raise OsrmError("InvalidQuery", "Give the coordinates as LON,LAT;LON,LAT.")
    if len(points) < 2:
        raise OsrmError("InvalidOptions", "Give at least two coordinates.")
    if len(points) > MOST_WAYPOINTS:
        raise OsrmError("TooBig", f"The limit is {MOST_WAYPOINTS} coordinates.")
    if not all(abs(lon) <= 180 and abs(lat) <= 90 for lon, lat in points):
        raise OsrmError("InvalidValue", "A coordinate is not a longitude and a latitude in degrees.")
    return points


def _refuse_what_is_not_served(options: Options, point_count: int) -> None:
    asked_for = {
        "annotations": options.annotations != "false",
        "bearings": options.bearings.strip(";"),
        "approaches": options.approaches.replace("unrestricted", "").strip(";"),
        "exclude": options.exclude,
        "waypoints": options.waypoints not in ("", ";".join(map(str, range(point_count)))),
        "continue_straight": options.continue_straight == "true" and point_count > 2,
    }
    if names := [name for name, value in asked_for.items() if value]:
        raise OsrmError("InvalidOptions", f"PathRank does not serve {' or '.join(names)}.")


def _route_count(alternatives: str) -> int:
    count = {"false": 1, "true": DEFAULT_K}.get(alternatives) or 1 + int(alternatives)
    if count > MOST_ROUTES:
        raise OsrmError("TooBig", f"The limit is {MOST_ROUTES - 1} alternatives.")
    return count


def _nearest_places(conn: Connection, points: list[tuple[float, float]], radiuses: str) -> list[Place]:
    given = radiuses.split(";") if radiuses else [""] * len(points)
    if len(given) != len(points):
        raise OsrmError("InvalidOptions", "Give as many radiuses as coordinates.")
    places = [
        Place(*row) for row in conn.execute(query("serve.nearest_roads"), np.transpose(points).tolist())
    ]
    for number, (place, radius) in enumerate(zip(places, given, strict=True)):
        if place.gap_m is None or (radius not in ("", "unlimited") and place.gap_m > float(radius)):
            raise OsrmError("NoSegment", f"Could not find a matching segment for coordinate {number}.")
    return places


def _legs(conn: Connection, scorer: Scorer, asked: Query, ends: tuple[Place, Place], k: int) -> list[Leg]:
    """The ways between two successive points, best first. As in OSRM, a point leads to itself."""
    start, end = ends
    if np.hypot(start.lon - end.lon, start.lat - end.lat) <= SAME_PLACE_DEG:
        nowhere = shapely.LineString([start[:2], start[:2]])
        return [Leg([Step(start.name, "road", 0, 0, 0, 0, 0, False, False, 0, nowhere)])]
    ranking = rank_query(conn, scorer, asked, k)
    scores, shares = nan_as_none(ranking.offers.score), nan_as_none(ranking.offers.probability)
    return list(map(Leg, ranking.steps(conn, ranking.offered()), scores, shares))


def _route(legs: tuple[Leg, ...], options: Options) -> Json:
    encode = partial(_geometry, options.geometries)
    steps = [step for leg in legs for step in leg.steps]
    route: Json = {
        **osrm_totals(steps),
        "weight_name": "preference",
        "legs": [
            {
                **osrm_totals(leg.steps),
                "summary": _summary(leg.steps),
                "steps": osrm_steps(leg.steps, encode) if options.steps else [],
            }
            for leg in legs
        ],
    }
    if len(legs) == 1:
        route |= {"score": legs[0].score, "probability": legs[0].probability}
    if options.overview != "false":
        points = joined([shapely.get_coordinates(step.line) for step in steps])
        if options.overview == "simplified":
            tolerance_deg = np.ptp(points, axis=0).max() / OVERVIEW_PIXELS
            points = shapely.get_coordinates(shapely.LineString(points).simplify(tolerance_deg))
        route["geometry"] = encode(points)
    return route


def _geometry(kind: str, points: Floats) -> Any:
    if kind == "geojson":
        return {"type": "LineString", "coordinates": points.round(6).tolist()}
    return polyline.encode(points.tolist(), 6 if kind == "polyline6" else 5, geojson=True)


def _summary(steps: list[Step]) -> str:
    """The two roads that are driven longest, in their order."""
    length_m: Counter[str] = Counter()
    for step in steps:
        if step.name:
            length_m[step.name] += round(step.length_m)
    longest = dict(length_m.most_common(2))
    return ", ".join(name for name in length_m if name in longest)


def _waypoint(given: tuple[float, float], step: Step, end: int) -> Json:
    lon, lat = step.line.coords[end]
    distance_m = round(EARTH.inv(*given, lon, lat)[2], 1)
    return {
        "name": step.name or "",
        "location": [round(lon, 6), round(lat, 6)],
        "distance": distance_m,
        "hint": "",
    }
