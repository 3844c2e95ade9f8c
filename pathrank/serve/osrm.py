"""OSRM's route service, so that its clients get PathRank's ranking.

An option that would change the route, and that is not served, is refused rather than ignored.
"""

import re
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import fastapi
import numpy as np
import polyline
import shapely
from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from pathrank.arrays import Floats
from pathrank.db import Connection, query
from pathrank.ingest.formats.geometries import decode_polyline
from pathrank.limits import MOST_ID_CHARACTERS, MOST_ROUTES, MOST_WAYPOINTS
from pathrank.queries import Query
from pathrank.score.stored import DEFAULT_K, Scorer
from pathrank.serve.maneuvers import EARTH, joined, osrm_steps, osrm_totals
from pathrank.serve.ranking import Path, SnapRule, Step, fresh_candidates, rank_candidates
from pathrank.serve.routes import Json, departure, driver_note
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
    overview: Literal["simplified", "full", "false", "by_legs"] = "simplified"
    steps: bool = False
    radiuses: str = Field("", pattern=rf"^({NUMBER}|unlimited)?(;({NUMBER}|unlimited)?)*$")
    bearings: str = Field("", pattern=rf"^({NUMBER},{NUMBER})?(;({NUMBER},{NUMBER})?)*$")
    approaches: str = Field("", pattern=r"^(unrestricted|curb|opposite)?(;(unrestricted|curb|opposite)?)*$")
    driving_side: Literal["right", "left"] = Field("right", description="PathRank's own: where the curb is.")
    skip_waypoints: bool = False
    continue_straight: Literal["default", "false", "true"] = Field(
        "default", description="Only false lets a route turn round at a waypoint."
    )
    depart_at: str = Field("", description="PathRank's own: when to leave; local unless it has an offset.")
    driver_id: str = Field(
        "", max_length=MOST_ID_CHARACTERS, pattern=r"^[^\x00]*$", description="PathRank's own."
    )
    hints: str = Field("", description="Ignored.")
    generate_hints: bool = Field(True, description="Ignored.")
    snapping: Literal["default", "any"] = Field("default", description="Ignored.")
    annotations: str = Field("false", description="Not served.")
    exclude: str = Field("", description="Not served.")
    waypoints: str = Field("", description="Not served.")


class Place(NamedTuple):
    lon: float
    lat: float
    name: str | None


class Leg(NamedTuple):
    steps: list[Step]
    score: float | None = None
    probability: float | None = None
    chance: float | None = None
    known_m: float = 0
    path: Path | None = None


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
    rules = _snap_rules(options, len(points))
    k = _route_count(options.alternatives) if len(points) == 2 else 1
    with service.connection() as conn:
        scorer, depart_at = service.scorer(conn), departure(conn, options.depart_at)
        places, arrival = _nearest_places(conn, points, rules), None
        by_leg: list[list[Leg]] = []
        for here in range(len(points) - 1):
            asked = Query("", *points[here], *points[here + 1], depart_at, options.driver_id or None)
            leaving = _onward(arrival, options) if arrival else rules[here]
            if _are_one_place(places[here], places[here + 1]):
                by_leg.append([_standstill(places[here], by_leg[-1][0] if by_leg else None)])
            else:
                by_leg.append(_legs(conn, scorer, asked, (leaving, rules[here + 1]), k))
                arrival = by_leg[-1][0].path
        note = driver_note(conn, options.driver_id)
    routes = list(zip(*by_leg, strict=True))
    reply: Json = {"code": "Ok", "routes": [_route(legs, options) for legs in routes], **note}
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
    points: list[tuple[float, float]] = []
    if encoded := re.fullmatch(r"polyline(6?)\((.+)\)", text):
        with suppress(ValueError):
            points = [(lon, lat) for lon, lat in decode_polyline(encoded[2], 6 if encoded[1] else 5).tolist()]
    elif re.fullmatch(rf"{NUMBER},{NUMBER}(;{NUMBER},{NUMBER})*", text):
        points = [(float(lon), float(lat)) for lon, lat in (pair.split(",") for pair in text.split(";"))]
    if not points:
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
        "exclude": options.exclude,
        "waypoints": options.waypoints not in ("", ";".join(map(str, range(point_count)))),
    }
    if names := [name for name, value in asked_for.items() if value]:
        raise OsrmError("InvalidOptions", f"PathRank does not serve {' or '.join(names)}.")


def _route_count(alternatives: str) -> int:
    count = {"false": 1, "true": DEFAULT_K}.get(alternatives) or 1 + int(alternatives)
    if count > MOST_ROUTES:
        raise OsrmError("TooBig", f"The limit is {MOST_ROUTES - 1} alternatives.")
    return count


def _snap_rules(options: Options, count: int) -> list[SnapRule]:
    """What `radiuses`, `bearings` and `approaches` say of each coordinate."""
    lists = []
    for name in "radiuses", "bearings", "approaches":
        text = getattr(options, name)
        lists.append(text.split(";") if text else [""] * count)
        if len(lists[-1]) != count:
            raise OsrmError("InvalidOptions", f"Give as many {name} as coordinates.")
    curb = 1 if options.driving_side == "right" else -1
    rules = []
    for number, (radius, bearing, approach) in enumerate(zip(*lists, strict=True)):
        radius_m = None if radius in ("", "unlimited") else min(float(radius), 1e9)
        heading, within_deg = map(float, bearing.split(",")) if bearing else (None, None)
        if (radius_m or 0) < 0 or not (0 <= (heading or 0) <= 360 and 0 <= (within_deg or 0) <= 180):
            raise OsrmError(
                "InvalidOptions", "A radius is at least 0, a bearing 0 to 360, and its range 0 to 180."
            )
        side = {"curb": curb, "opposite": -curb}.get(approach)
        rules.append(SnapRule(heading, within_deg, radius_m, side, is_passed=0 < number < count - 1))
    return rules


def _nearest_places(
    conn: Connection, points: list[tuple[float, float]], rules: list[SnapRule]
) -> list[Place]:
    params = [*np.transpose(points).tolist(), [rule.as_json() for rule in rules]]
    places = [Place(*row) for row in conn.execute(query("serve.nearest_roads"), params)]
    for number, place in enumerate(places):
        if place.lon is None:
            raise OsrmError("NoSegment", f"Could not find a matching segment for coordinate {number}.")
    return places


def _are_one_place(one: Place, other: Place) -> bool:
    return bool(np.hypot(one.lon - other.lon, one.lat - other.lat) <= SAME_PLACE_DEG)


def _standstill(place: Place, before: Leg | None) -> Leg:
    """As in OSRM, a point leads to itself."""
    here = before.steps[-1].line.coords[-1] if before else place[:2]
    return Leg([Step(place.name, "road", 0, 0, 0, 0, 0, False, False, 0, shapely.LineString([here, here]))])


def _onward(arrival: Path, options: Options) -> SnapRule:
    """A leg starts on the very edge where the last one ended, so that the turns from there are the legal ones."""
    return SnapRule(
        edge_id=arrival.edge_ids[-1],
        fraction=arrival.end_fraction,
        may_turn_round=options.continue_straight == "false",
    )


def _legs(
    conn: Connection, scorer: Scorer, asked: Query, rules: tuple[SnapRule, SnapRule], k: int
) -> list[Leg]:
    """The ways between two successive points, best first."""
    ranking = rank_candidates(scorer, fresh_candidates(conn, scorer, asked, rules=rules), k)
    paths = ranking.offered()
    return [
        # A leg that starts at a junction has driven nothing of its first edge.
        Leg(
            steps[path.start_fraction == 1 :],
            route.score,
            route.probability,
            route.chance,
            route.length_m * (route.known_share or 0),
            path,
        )
        for path, steps, route in zip(paths, ranking.steps(conn, paths), ranking.routes(conn), strict=True)
    ]


def _route(legs: tuple[Leg, ...], options: Options) -> Json:
    encode = partial(_geometry, options.geometries)
    steps = [step for leg in legs for step in leg.steps]
    length_m, known_m = sum(step.length_m for step in steps), sum(leg.known_m for leg in legs)
    route: Json = {
        **osrm_totals(steps),
        "weight_name": "preference",
        "known_share": known_m / length_m if length_m else 0,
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
        route |= {"score": legs[0].score, "probability": legs[0].probability, "chance": legs[0].chance}
    if options.overview == "by_legs":
        for told, leg in zip(route["legs"], legs, strict=True):
            told["geometry"] = encode(_line(leg.steps))
    elif options.overview != "false":
        points = _line(steps)
        if options.overview == "simplified":
            tolerance_deg = np.ptp(points, axis=0).max() / OVERVIEW_PIXELS
            points = shapely.get_coordinates(shapely.LineString(points).simplify(tolerance_deg))
        route["geometry"] = encode(points)
    return route


def _line(steps: list[Step]) -> Floats:
    return joined([shapely.get_coordinates(step.line) for step in steps])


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
