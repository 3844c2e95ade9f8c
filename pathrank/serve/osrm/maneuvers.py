"""A path as the steps of an OSRM reply. Clients such as Leaflet Routing Machine draw the route from them."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import pyproj
import shapely

from pathrank.arrays import Floats
from pathrank.score.steps import Step

EARTH = pyproj.Geod(ellps="WGS84")


def osrm_steps(steps: list[Step], encode: Callable[[Floats], Any]) -> list[dict[str, Any]]:
    """One for the departure, one for each turn or change of name, and one for the arrival."""
    runs = [[steps[0]]]
    for previous, step in pairwise(steps):
        if step.is_turn or step.name != previous.name:
            runs.append([])
        runs[-1].append(step)
    result, heading = [], 0
    for run in runs:
        points = joined([shapely.get_coordinates(step.line) for step in run])
        maneuver = {"type": "depart"} if run is runs[0] else _maneuver(run[0])
        bearings = {"bearing_before": heading, "bearing_after": _bearing(*points[:2])}
        result.append(_step(maneuver | bearings, run[0].name, points, run, encode))
        heading = _bearing(*points[-2:])
    arrival = {"type": "arrive", "bearing_before": heading, "bearing_after": 0}
    return [*result, _step(arrival, steps[-1].name, points[[-1, -1]], [], encode)]


def joined(lines: list[Floats]) -> Floats:
    """The points of lines that follow each other, without repeats, and at least two."""
    points = np.concatenate(lines)
    points = points[np.r_[True, np.abs(np.diff(points, axis=0)).max(axis=1) > 1e-9]]
    return points if len(points) > 1 else points[[0, 0]]


def _maneuver(step: Step) -> dict[str, Any]:
    size, side = abs(step.turn_angle_deg), "right" if step.turn_angle_deg > 0 else "left"
    if step.is_u_turn:
        return {"type": "continue", "modifier": "uturn"}
    modifier = (
        "straight"
        if size < 20
        else f"slight {side}"
        if size < 45
        else side
        if size < 135
        else f"sharp {side}"
    )
    return {"type": "turn" if step.has_choice and size >= 20 else "new name", "modifier": modifier}


def _bearing(start: Floats, end: Floats) -> int:
    return round(EARTH.inv(*start, *end)[0]) % 360


def _step(
    maneuver: dict[str, Any],
    name: str | None,
    points: Floats,
    run: list[Step],
    encode: Callable[[Floats], Any],
) -> dict[str, Any]:
    location = points[0].round(6).tolist()
    # Of the junction's roads, only those of the route are listed.
    ways = {"in": (maneuver["bearing_before"] + 180) % 360, "out": maneuver["bearing_after"]}
    ways.pop({"depart": "in", "arrive": "out"}.get(maneuver["type"], ""), None)
    junction = {"location": location, "bearings": list(ways.values()), "entry": [True] * len(ways)}
    return {
        "maneuver": maneuver | {"location": location},
        "intersections": [junction | {way: position for position, way in enumerate(ways)}],
        "name": name or "",
        "mode": "driving",
        "geometry": encode(points),
        **osrm_totals(run),
    }


def osrm_totals(steps: list[Step]) -> dict[str, float]:
    return {
        "distance": round(sum(step.length_m for step in steps), 1),
        "duration": round(sum(step.travel_time_s for step in steps), 1),
        "weight": round(sum(step.cost_s + step.turn_cost_s for step in steps), 1),
    }
