"""A path as the steps of an OSRM reply. Clients such as Leaflet Routing Machine draw the route from them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyproj
import shapely

from pathrank.arrays import Floats
from pathrank.db import Connection
from pathrank.score.steps import Step
from pathrank.serve.osrm.guidance import Maneuver, find_maneuvers
from pathrank.serve.osrm.junctions import Junction, Road, look_around

EARTH = pyproj.Geod(ellps="WGS84")


def osrm_steps(
    conn: Connection, steps: list[Step], encode: Callable[[Floats], Any], driving_side: str
) -> list[dict[str, Any]]:
    """One for the departure, one for each maneuver, and one for the arrival."""
    roads, junctions = look_around(conn, steps)
    maneuvers = [Maneuver(0, "depart", "", roads[0]), *find_maneuvers(steps, roads, junctions)]
    maneuvers.append(Maneuver(len(steps), "arrive", "", roads[-1]))
    lines = [shapely.get_coordinates(step.line) for step in steps]
    result, heading = [], 0
    for maneuver, end in zip(maneuvers, [*(one.position for one in maneuvers[1:]), len(steps)], strict=True):
        start, road = maneuver.position, maneuver.road
        points = joined(lines[start:end] or [lines[-1][-1:]])
        if junction := junctions.get(start):
            before, after = (junction.behind.bearing + 180) % 360, junction.ahead.bearing
        else:
            before, after = heading, _bearing(*points[:2]) if start < end else 0
        made = {"type": maneuver.kind, "modifier": maneuver.modifier, "exit": maneuver.exit}
        first = _intersection(junction) if junction else _between_junctions(maneuver.kind, before, after)
        passed = [at for at in range(start + 1, end) if at in junctions and junctions[at].side_arms]
        signs = {"ref": road.ref, "destinations": road.destinations, "rotary_name": maneuver.rotary_name}
        result.append(
            {
                "maneuver": _given(made)
                | {"bearing_before": before, "bearing_after": after, "location": _location(points)},
                "intersections": [
                    first | {"location": _location(points)} | (_classes(roads[start]) if start < end else {}),
                    *(
                        _intersection(junctions[at])
                        | {"location": _location(lines[at])}
                        | _classes(roads[at])
                        for at in passed
                    ),
                ],
                "name": road.name or "",
                **_given(signs),
                "mode": "ferry" if road.is_ferry else "driving",
                "driving_side": driving_side,
                "geometry": encode(points),
                **osrm_totals(steps[start:end]),
            }
        )
        heading = _bearing(*points[-2:])
    return result


def joined(lines: list[Floats]) -> Floats:
    """The points of lines that follow each other, without repeats, and at least two."""
    points = np.concatenate(lines)
    points = points[np.r_[True, np.abs(np.diff(points, axis=0)).max(axis=1) > 1e-9]]
    return points if len(points) > 1 else points[[0, 0]]


def _bearing(start: Floats, end: Floats) -> int:
    return round(EARTH.inv(*start, *end)[0]) % 360


def _location(points: Floats) -> list[float]:
    return points[0].round(6).tolist()


def _given(members: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value}


def _intersection(junction: Junction) -> dict[str, Any]:
    arms = junction.arms
    return {
        "bearings": [arm.bearing for arm in arms],
        "entry": [arm.may_enter for arm in arms],
        "in": next(at for at, arm in enumerate(arms) if arm is junction.behind),
        "out": next(at for at, arm in enumerate(arms) if arm is junction.ahead),
    }


def _between_junctions(kind: str, before: int, after: int) -> dict[str, Any]:
    ways = {"in": (before + 180) % 360, "out": after}
    ways.pop({"depart": "in", "arrive": "out"}.get(kind, ""), None)
    return {"bearings": list(ways.values()), "entry": [True] * len(ways)} | {
        way: at for at, way in enumerate(ways)
    }


def _classes(road: Road) -> dict[str, Any]:
    flags = {"toll": road.is_toll, "motorway": road.road_class == "motorway", "ferry": road.is_ferry}
    return _given({"classes": list(_given(flags))})


def osrm_totals(steps: list[Step]) -> dict[str, float]:
    return {
        "distance": round(sum(step.length_m for step in steps), 1),
        "duration": round(sum(step.travel_time_s for step in steps), 1),
        "weight": round(sum(step.cost_s + step.turn_cost_s for step in steps), 1),
    }
