"""Routes and waypoints as OSRM writes them."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polyline
import shapely

from pathrank.arrays import Floats
from pathrank.db import Connection
from pathrank.score.asked import Route
from pathrank.score.output import range_properties
from pathrank.score.steps import Step
from pathrank.serve.osrm.maneuvers import EARTH, joined, osrm_steps, osrm_totals
from pathrank.serve.osrm.requests import ANNOTATIONS, LineOptions, Place, side_of_traffic
from pathrank.serve.routes import Json

OVERVIEW_PIXELS = 2000  # a simplified line is true to a pixel at this width


class Leg(NamedTuple):
    steps: list[Step]
    route: Route | None = None  # where the leg was ranked as a whole


def standstill(place: Place, before: Leg | None) -> Leg:
    """As in OSRM, a point leads to itself."""
    here = before.steps[-1].line.coords[-1] if before else place[:2]
    return Leg([Step(place.name, "road", 0, 0, 0, 0, 0, False, False, 0, shapely.LineString([here, here]))])


def route_reply(conn: Connection, legs: Sequence[Leg], options: LineOptions) -> Json:
    encode = partial(_geometry, options.geometries)
    side = side_of_traffic(conn, options) if options.steps else None
    steps = [step for leg in legs for step in leg.steps]
    route: Json = {**osrm_totals(steps), "weight_name": "preference", "legs": []}
    for leg in legs:
        told: Json = {
            "summary": _summary(leg.steps),
            "steps": osrm_steps(conn, leg.steps, encode, side) if side else [],
        }
        if options.annotations != "false":
            told["annotation"] = _annotation(leg.steps, options.annotations)
        if leg.route:
            told |= range_properties(leg.route.travel_time_p10_s, leg.route.travel_time_p90_s)
        route["legs"].append(osrm_totals(leg.steps) | told)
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


def _annotation(steps: list[Step], asked: str) -> Json:
    """By segment of the full line, with each step's figures spread over its length. Only junctions have node ids."""
    figures, nodes = [], [steps[0].source]
    for step in steps:
        points = joined([shapely.get_coordinates(step.line)])
        length_m = np.array(EARTH.line_lengths(*points.T.tolist()))
        share = length_m / length_m.sum() if length_m.any() else np.ones(1)
        figures.append(np.outer(share, [step.travel_time_s, step.length_m, step.cost_s + step.turn_cost_s]))
        nodes += [0] * (len(share) - 1) + [step.target]
    # Rounding the running totals keeps the sums right.
    totals = np.vstack([np.zeros(3), *figures]).cumsum(axis=0)
    time_s, length_m, weight = np.diff(totals.round(1), axis=0).round(1).T
    speed_m_s = (length_m / np.maximum(np.diff(totals[:, 0]), 1e-3)).round(1)
    values = time_s.tolist(), length_m.tolist(), speed_m_s.tolist(), weight.tolist(), [0] * len(weight), nodes
    annotation = {
        name: one for name, one in zip(ANNOTATIONS, values, strict=True) if name in asked or asked == "true"
    }
    return annotation | (
        {"metadata": {"datasource_names": ["pathrank"]}} if "datasources" in annotation else {}
    )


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


def waypoint(given: Sequence[float], lon: float, lat: float, name: str | None) -> Json:
    distance_m = round(EARTH.inv(given[0], given[1], lon, lat)[2], 1)
    return {
        "name": name or "",
        "location": [round(lon, 6), round(lat, 6)],
        "distance": distance_m,
        "hint": "",
    }
