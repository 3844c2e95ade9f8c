"""OSRM's table service."""

from typing import Annotated, Literal

import fastapi
import numpy as np
from psycopg.types.json import Jsonb
from pydantic import Field

from pathrank.db import Connection, query
from pathrank.limits import MOST_TABLE_SIDE
from pathrank.score.asked import joined_notes
from pathrank.score.fresh import conditions
from pathrank.serve.osrm.maneuvers import EARTH
from pathrank.serve.osrm.placing import Placed, Point, no_segment, place_points
from pathrank.serve.osrm.replies import waypoint
from pathrank.serve.osrm.requests import (
    POSITIONS,
    UNLIMITED_M,
    Options,
    OsrmError,
    conditions_of,
    positions,
    read_points,
    snap_rules,
)
from pathrank.serve.routes import Json
from pathrank.serve.service import Served

MOST_NOTES = 3
PLACES_PER_TIME_LIMIT = 100  # a table with more on a side gets more time


class TableOptions(Options):
    sources: str = Field("all", pattern=rf"^(all|{POSITIONS})$")
    destinations: str = Field("all", pattern=rf"^(all|{POSITIONS})$")
    annotations: str = Field("duration", pattern=r"^(true|(duration|distance)(,(duration|distance))?)$")
    fallback_speed: float | None = Field(
        None, ge=1e-3, le=1e6, description="In m/s, for pairs with no route."
    )
    fallback_coordinate: Literal["input", "snapped"] = "input"
    scale_factor: float = Field(1, gt=0, le=1e6)


def osrm_table(
    service: Served, profile: str, coordinates: str, options: Annotated[TableOptions, fastapi.Query()]
) -> Json:
    """The mean times and lengths of `travel_time_matrix()`, in OSRM's format."""
    points = read_points(coordinates, 2, 2 * MOST_TABLE_SIDE)
    sources, destinations = (positions(options, name, len(points)) for name in ("sources", "destinations"))
    if (side := max(len(sources), len(destinations))) > MOST_TABLE_SIDE:
        raise OsrmError("TooBig", f"The limit is {MOST_TABLE_SIDE:,} sources and as many destinations.")
    with service.connection(time_limits=max(1, side / PLACES_PER_TIME_LIMIT)) as conn:
        question = conditions(*conditions_of(conn, options))
        placed = _placed(conn, points, question, options)
        params = dict(zip(("lon", "lat"), np.transpose(placed.points).tolist(), strict=True)) | {
            "rules": [Jsonb(rule._asdict()) for rule in placed.rules],
            "sources": sources,
            "destinations": destinations,
            "question": question,
        }
        ((*figures, notes),) = conn.execute(query("matrix.table"), params, binary=True)
    time_s, length_m = np.array(figures, float).reshape(2, len(sources), len(destinations))
    notes = list(dict.fromkeys(part for note in notes or () for part in note.split("; ")))
    more = f"and {len(notes) - MOST_NOTES:,} more notes" * (len(notes) > MOST_NOTES)
    places, note = placed.places, joined_notes(placed.note, *notes[:MOST_NOTES], more)
    reply: Json = {"code": "Ok"} | ({"note": note} if note else {})
    if options.fallback_speed:
        ends = np.array(points if options.fallback_coordinate == "input" else [place[:2] for place in places])
        rows, columns = cells = np.nonzero(np.isnan(time_s))
        length_m[cells] = EARTH.inv(*ends[sources][rows].T.tolist(), *ends[destinations][columns].T.tolist())[
            2
        ]
        time_s[cells] = length_m[cells] / options.fallback_speed
        reply["fallback_speed_cells"] = np.transpose(cells).tolist()
    for name, values in ("duration", options.scale_factor * time_s), ("distance", length_m):
        if name in options.annotations or options.annotations == "true":
            reply[f"{name}s"] = np.where(np.isnan(values), np.array(None), values.round(1)).tolist()
    if not options.skip_waypoints:
        for name, chosen in ("sources", sources), ("destinations", destinations):
            reply[name] = [waypoint(points[one], *places[one]) for one in chosen]
    return reply


def _placed(conn: Connection, points: list[Point], question: Jsonb, options: TableOptions) -> Placed:
    """One far point must not fail a table. With no radius it goes to the nearest road, or else gets the fallback."""
    given = snap_rules(conn, options, len(points))
    usual_m = None if options.fallback_speed else UNLIMITED_M
    rules = [
        one._replace(is_passed=False, radius_m=usual_m if one.radius_m is None else one.radius_m)
        for one in given
    ]
    placed = place_points(conn, points, rules, question, may_be_off_road=bool(options.fallback_speed))
    # As when longitude and latitude are swapped.
    has_no_radius = all(one.radius_m is None for one in given)
    is_none_near = len(placed.off_road) + len(placed.moved) == len(points)
    if has_no_radius and is_none_near:
        raise no_segment(0)
    return placed
