"""OSRM's table service."""

from typing import Annotated, Literal

import fastapi
import numpy as np
from psycopg.types.json import Jsonb
from pydantic import Field

from pathrank.db import query
from pathrank.limits import MOST_TABLE_COORDINATES
from pathrank.score.asked import joined_notes
from pathrank.score.fresh import conditions
from pathrank.serve.osrm.maneuvers import EARTH
from pathrank.serve.osrm.replies import waypoint
from pathrank.serve.osrm.requests import (
    POSITIONS,
    Options,
    OsrmError,
    conditions_of,
    nearest_places,
    positions,
    read_points,
    snap_rules,
)
from pathrank.serve.routes import Json
from pathrank.serve.service import Served


class TableOptions(Options):
    sources: str = Field("all", pattern=rf"^(all|{POSITIONS})$")
    destinations: str = Field("all", pattern=rf"^(all|{POSITIONS})$")
    annotations: str = Field("duration", pattern=r"^(duration|distance)(,(duration|distance))?$")
    fallback_speed: float | None = Field(
        None, ge=1e-3, le=1e6, description="In m/s, for pairs with no route."
    )
    fallback_coordinate: Literal["input", "snapped"] = "input"
    scale_factor: float = Field(1, gt=0, le=1e6)


def osrm_table(
    service: Served, profile: str, coordinates: str, options: Annotated[TableOptions, fastapi.Query()]
) -> Json:
    """The mean times and lengths of `travel_time_matrix()`, in OSRM's format."""
    points = read_points(profile, coordinates, 2, MOST_TABLE_COORDINATES)
    rules = [rule._replace(is_passed=False) for rule in snap_rules(options, len(points))]
    sources, destinations = (positions(options, name, len(points)) for name in ("sources", "destinations"))
    if max(len(sources), len(destinations)) > MOST_TABLE_COORDINATES:
        raise OsrmError("TooBig", f"The limit is {MOST_TABLE_COORDINATES} sources and as many destinations.")
    with service.connection() as conn:
        question = conditions(*conditions_of(conn, options))
        places = nearest_places(conn, points, rules, question)
        params = dict(zip(("lon", "lat"), np.transpose(points).tolist(), strict=True)) | {
            "rules": [Jsonb(rule._asdict()) for rule in rules],
            "sources": sources,
            "destinations": destinations,
            "question": question,
        }
        ((*figures, notes),) = conn.execute(query("matrix.table"), params, binary=True)
    time_s, length_m = np.array(figures, float).reshape(2, len(sources), len(destinations))
    reply: Json = {"code": "Ok"} | ({"note": joined_notes(*notes)} if notes else {})
    if options.fallback_speed:
        ends = np.array(points if options.fallback_coordinate == "input" else [place[:2] for place in places])
        rows, columns = cells = np.nonzero(np.isnan(time_s))
        length_m[cells] = EARTH.inv(*ends[sources][rows].T.tolist(), *ends[destinations][columns].T.tolist())[
            2
        ]
        time_s[cells] = length_m[cells] / options.fallback_speed
        reply["fallback_speed_cells"] = np.transpose(cells).tolist()
    for name, values in ("duration", options.scale_factor * time_s), ("distance", length_m):
        if name in options.annotations:
            reply[f"{name}s"] = np.where(np.isnan(values), np.array(None), values.round(1)).tolist()
    if not options.skip_waypoints:
        for name, chosen in ("sources", sources), ("destinations", destinations):
            reply[name] = [waypoint(points[one], *places[one]) for one in chosen]
    return reply
