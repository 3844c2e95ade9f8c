"""Routes that another router proposed: GeoJSON lines, GPX routes or tracks, or a saved OSRM reply."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from math import isnan
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from pathrank.arrays import Floats
from pathrank.errors import InputError
from pathrank.ingest.formats import geometries, values
from pathrank.ingest.formats.dates import TimeFormat
from pathrank.ingest.formats.documents import json_table, read_json
from pathrank.ingest.formats.files import format_suffix
from pathrank.ingest.formats.tables import Table, find_columns
from pathrank.ingest.formats.times import Clock, instant, with_now, zone_named
from pathrank.ingest.formats.tracks import gpx_table
from pathrank.ingest.queries import OPTIONAL
from pathrank.limits import MOST_FIXES_IN_TRIP
from pathrank.network.area import METRES_PER_DEGREE

SAME_PLACE_M = 100.0  # routers snap one point to different roads
VOCABULARY = {
    "query_id": ["query_id", "query"],
    "name": ["name", "route_id", "route", "title", "label", "id"],
    "depart_at": OPTIONAL["depart_at"],
    "driver_id": OPTIONAL["driver_id"],
    "geometry": ["geometry"],
}
OSRM_ROUTES = "routes", "matchings", "trips"


@dataclass(frozen=True, eq=False)
class Proposal:
    query_id: str
    name: str
    lon_lat: Floats  # (vertex, 2), in WGS 84 degrees
    depart_at: datetime | None = None
    driver_id: str | None = None


def read_proposals(
    file: Path | str,
    *,
    time_zone: str | ZoneInfo,
    encoding: str = "utf-8",
    time_format: TimeFormat | None = None,
) -> list[Proposal]:
    """Read routes that another router proposed.

    Parameters
    ----------
    file
        GeoJSON lines, GPX or a saved OSRM reply.
    time_zone
        That of times with no offset, such as "Europe/Lisbon".
    encoding
        That of a text file.
    time_format
        For times that do not explain themselves.

    Returns
    -------
    proposals
        In the file's order. Those with no `query_id` share one if their ends agree.
    """
    file = Path(file)
    if format_suffix(file) == ".gpx":
        proposals = list(_from_gpx(gpx_table(file)))
    else:
        document = read_json(file, encoding)
        replies = document if isinstance(document, list) else [document]
        if all(isinstance(reply, dict) and reply.keys() & {"code", *OSRM_ROUTES} for reply in replies):
            proposals = [proposal for reply in replies for proposal in _from_osrm(file, reply)]
        else:
            proposals = list(_from_features(json_table(file, document), zone_named(time_zone), time_format))
    if not proposals:
        raise InputError.at(
            file, "holds no routes. It needs GeoJSON lines, GPX routes or tracks, or an OSRM reply."
        )
    proposals = [replace(one, name=one.name or f"route {number}") for number, one in enumerate(proposals, 1)]
    for proposal in proposals:
        _check(file, proposal)
    return list(_with_query_ids(proposals))


def _from_features(table: Table, zone: ZoneInfo, time_format: TimeFormat | None) -> Iterator[Proposal]:
    columns = find_columns(table, VOCABULARY)
    if "geometry" not in columns:
        return
    clock = Clock(zone, time_format, lambda: (batch["depart_at"] for batch in table.batches(columns)))
    for batch in table.batches(columns):
        nothing = [None] * len(batch["geometry"].lines)
        query_ids, names, drivers = (
            values.ids(batch[role]).to_pylist() if role in batch else nothing
            for role in ("query_id", "name", "driver_id")
        )
        times = (
            map(_instant, clock.read(with_now(batch["depart_at"])).seconds)
            if "depart_at" in batch
            else nothing
        )
        lines = geometries.lines(batch["geometry"])
        for query_id, name, line, depart_at, driver in zip(
            query_ids, names, lines, times, drivers, strict=True
        ):
            if len(line) != 1:  # a point marks a stop
                lon_lat = np.column_stack(
                    geometries.to_degrees(table.source, table.crs)(line[:, 0], line[:, 1])
                )
                yield Proposal(query_id or "", name or "", lon_lat, depart_at, driver)


def _from_gpx(table: Table) -> Iterator[Proposal]:
    columns = {name: position for position, name in enumerate(table.header)}
    clock = Clock(ZoneInfo("UTC"), TimeFormat.YMD, list)
    names: dict[str, str | None] = {}
    parts = []
    for batch in table.batches(columns):
        names |= zip(batch["track"].values.to_pylist(), batch["name"].values.to_pylist(), strict=True)
        numbers = [values.coordinates(batch[role]) for role in ("track", "lon", "lat")]
        times_s = clock.read(batch["time"]).seconds if "time" in batch else np.full(len(numbers[0]), np.nan)
        parts.append(np.column_stack([*numbers, times_s]))
    points = np.concatenate(parts)
    for name, track in zip(
        names.values(), np.split(points, np.flatnonzero(np.diff(points[:, 0])) + 1), strict=True
    ):
        yield Proposal("", name or "", track[:, 1:3], _instant(track[0, 3]))


def _from_osrm(file: Path, reply: dict[str, Any]) -> Iterator[Proposal]:
    if reply.get("code", "Ok") != "Ok":
        raise InputError.at(
            file, f"is OSRM's error {reply['code']}: {reply.get('message', 'it holds no route')}"
        )
    try:
        stops = [
            stop["location"] for stop in reply.get("waypoints") or reply.get("tracepoints") or [] if stop
        ]
        for route in (route for key in OSRM_ROUTES for route in reply.get(key, [])):
            # The steps are exact, where the route's own line is simplified by default.
            steps = [step.get("geometry") for leg in route.get("legs", []) for step in leg.get("steps", [])]
            parts = steps if steps and all(steps) else [route.get("geometry")]
            if not parts[0]:
                raise InputError.at(file, "its routes have no geometry. Ask OSRM with overview=full.")
            line = np.concatenate([_osrm_line(part, stops) for part in parts])
            yield Proposal("", "", line[np.append(True, np.diff(line, axis=0).any(axis=1))])
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError.at(file, f"is not a whole OSRM reply ({error}).") from error


def _osrm_line(geometry: Any, stops: list[Any]) -> Floats:
    """A reply does not say whether a polyline has five decimals or six, but its waypoints show it."""
    if not isinstance(geometry, str) or not stops:
        return geometries.vertices_of(geometry)[:, :2]
    readings = (geometries.decode_polyline(geometry, precision) for precision in (5, 6))
    return min(readings, key=lambda line: float(np.abs(line[0] - np.array(stops[0], float)).sum()))


def _instant(seconds: float) -> datetime | None:
    return None if isnan(seconds) else instant(seconds)


def _check(file: Path, proposal: Proposal) -> None:
    if len(proposal.lon_lat) < 2:
        problem = "has fewer than two points."
    elif len(proposal.lon_lat) > MOST_FIXES_IN_TRIP:
        problem = f"has more than the limit of {MOST_FIXES_IN_TRIP:,} points."
    elif not (np.abs(proposal.lon_lat) <= (180, 90)).all():
        problem = "has a point that is not a longitude and a latitude, in that order and in degrees."
    else:
        return
    raise InputError.at(file, f"the route {proposal.name!r} {problem}")


def _with_query_ids(proposals: list[Proposal]) -> Iterator[Proposal]:
    taken = {proposal.query_id for proposal in proposals}
    free_ids = (str(number) for number in count(1) if str(number) not in taken)
    query_ids: list[str] = []
    query_ends = np.empty((len(proposals), 2, 2))
    for proposal in proposals:
        if proposal.query_id:
            yield proposal
            continue
        ends = query_ends[len(query_ids)] = proposal.lon_lat[[0, -1]]
        apart = (query_ends[: len(query_ids) + 1] - ends) * (np.cos(np.radians(ends[0, 1])), 1)
        apart_m = METRES_PER_DEGREE * np.linalg.norm(apart, axis=2).max(axis=1)
        first_near = int(np.argmax(apart_m <= SAME_PLACE_M))  # at the latest, its own
        if first_near == len(query_ids):
            query_ids.append(next(free_ids))
        yield replace(proposal, query_id=query_ids[first_near])
