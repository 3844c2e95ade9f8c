"""What OSRM's services share: the coordinates, and the options that say how to snap them."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from pathrank.db import Connection
from pathrank.errors import PathRankError
from pathrank.ingest.formats.geometries import decode_polyline
from pathrank.limits import MOST_REQUEST_BYTES
from pathrank.network.driving_side import DrivingSide, driving_side
from pathrank.network.local_time import roads_time_zone
from pathrank.queries import exclusions
from pathrank.score.asked import listed_roads
from pathrank.score.fresh import SnapRule
from pathrank.serve.routes import departure

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
UNLIMITED_M = 1e9
POSITIONS = r"[0-9]{1,9}(;[0-9]{1,9})*"
ANNOTATIONS = "duration", "distance", "speed", "weight", "datasources", "nodes"


class OsrmError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", str_max_length=MOST_REQUEST_BYTES)

    radiuses: str = Field("", pattern=rf"^({NUMBER}|unlimited)?(;({NUMBER}|unlimited)?)*$")
    bearings: str = Field("", pattern=rf"^({NUMBER},{NUMBER})?(;({NUMBER},{NUMBER})?)*$")
    approaches: str = Field("", pattern=r"^(unrestricted|curb|opposite)?(;(unrestricted|curb|opposite)?)*$")
    driving_side: DrivingSide | None = Field(
        None, description="PathRank's own. By default that of the map's country."
    )
    skip_waypoints: bool = False
    depart_at: str = Field("", description="PathRank's own: when to leave; local unless it has an offset.")
    hints: str = Field("", description="Ignored.")
    generate_hints: bool = Field(True, description="Ignored.")
    snapping: Literal["default", "any"] = Field("default", description="Ignored.")
    exclude: str = Field("", pattern=r"^[a-z,]*$", description="toll, ferry and motorway, with commas.")
    closed_roads: str = Field(
        "", pattern=r"^[^\x00]*$", description="PathRank's own: ids of roads to avoid, with commas."
    )


class LineOptions(Options):
    """Those of the services that return routes."""

    geometries: Literal["polyline", "polyline6", "geojson"] = "polyline"
    overview: Literal["simplified", "full", "false", "by_legs"] = "simplified"
    steps: bool = False
    annotations: str = Field("false", pattern="^(true|false|({0})(,({0}))*)$".format("|".join(ANNOTATIONS)))
    waypoints: str = Field("", pattern=rf"^({POSITIONS})?$", description="The coordinates at which legs end.")


class Place(NamedTuple):
    lon: float
    lat: float
    name: str | None


def read_points(coordinates: str, fewest: int, most: int) -> list[tuple[float, float]]:
    """`coordinates` is `LON,LAT;LON,LAT`, `polyline(...)` or `polyline6(...)`."""
    text = coordinates.removesuffix(".json")
    points: list[tuple[float, float]] = []
    if encoded := re.fullmatch(r"polyline(6?)\((.+)\)", text):
        with suppress(ValueError):
            points = [(lon, lat) for lon, lat in decode_polyline(encoded[2], 6 if encoded[1] else 5).tolist()]
    elif re.fullmatch(rf"{NUMBER},{NUMBER}(;{NUMBER},{NUMBER})*", text):
        points = [(float(lon), float(lat)) for lon, lat in (pair.split(",") for pair in text.split(";"))]
    if not points:
        raise OsrmError("InvalidQuery", "Give the coordinates as LON,LAT;LON,LAT.")
    if len(points) < fewest or len(points) > most == 1:
        raise OsrmError(
            "InvalidOptions", "Give one coordinate." if most == 1 else "Give at least two coordinates."
        )
    if len(points) > most:
        raise OsrmError("TooBig", f"The limit is {most:,} coordinates.")
    if not all(abs(lon) <= 180 and abs(lat) <= 90 for lon, lat in points):
        raise OsrmError("InvalidValue", "A coordinate is not a longitude and a latitude in degrees.")
    return points


def positions(options: Options, name: str, count: int) -> list[int]:
    """The coordinates that an option lists; by default all."""
    text = getattr(options, name)
    chosen = list(range(count)) if text in ("", "all") else [int(one) for one in text.split(";")]
    if max(chosen) >= count:
        raise OsrmError("InvalidOptions", f"{name}: there is no coordinate {max(chosen)}.")
    if name == "waypoints" and chosen != sorted({0, *chosen, count - 1}):
        raise OsrmError("InvalidValue", "waypoints must rise from the first coordinate to the last.")
    return chosen


def snap_rules(conn: Connection, options: Options, count: int) -> list[SnapRule]:
    """What `radiuses`, `bearings` and `approaches` say of each coordinate."""
    lists = []
    for name in "radiuses", "bearings", "approaches":
        text = getattr(options, name)
        lists.append(text.split(";") if text else [""] * count)
        if len(lists[-1]) != count:
            raise OsrmError("InvalidOptions", f"Give as many {name} as coordinates.")
    curb = -1 if options.approaches and side_of_traffic(conn, options) == "left" else 1
    rules = []
    for number, (radius, bearing, approach) in enumerate(zip(*lists, strict=True)):
        radius_m = (
            UNLIMITED_M if radius == "unlimited" else min(float(radius), UNLIMITED_M) if radius else None
        )
        heading, within_deg = map(float, bearing.split(",")) if bearing else (None, None)
        if (radius_m or 0) < 0 or not (0 <= (heading or 0) <= 360 and 0 <= (within_deg or 0) <= 180):
            raise OsrmError(
                "InvalidOptions", "A radius is at least 0, a bearing 0 to 360, and its range 0 to 180."
            )
        side = {"curb": curb, "opposite": -curb}.get(approach)
        rules.append(SnapRule(heading, within_deg, radius_m, side, is_passed=0 < number < count - 1))
    return rules


class Conditions(NamedTuple):
    depart_at: datetime | None
    closed_roads: list[str]
    exclude: tuple[str, ...]


def conditions_of(conn: Connection, options: Options) -> Conditions:
    try:
        exclude = exclusions(options.exclude)
    except PathRankError as error:
        raise OsrmError("InvalidValue", str(error)) from error
    return Conditions(departure(conn, options.depart_at), listed_roads(conn, [options.closed_roads]), exclude)


def side_of_traffic(conn: Connection, options: Options) -> DrivingSide:
    return options.driving_side or driving_side(roads_time_zone(conn))
