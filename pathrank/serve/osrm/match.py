"""OSRM's match service, by the matcher that lays trips on the roads."""

from itertools import pairwise
from typing import Annotated, Literal

import fastapi
import numpy as np
import shapely
from pydantic import Field

from pathrank.arrays import Floats, Ints
from pathrank.db import Connection
from pathrank.limits import MOST_MATCH_COORDINATES
from pathrank.match import Matcher, MatchSettings, match_tracks
from pathrank.match.geometry import piece_lines, points_at
from pathrank.match.matcher import prepared
from pathrank.match.records import Records
from pathrank.match.tracks import confidence
from pathrank.network.forbidden import load_matching_graph
from pathrank.network.graph import to_metres
from pathrank.score.fresh import Path, conditions
from pathrank.score.steps import path_steps
from pathrank.serve.osrm.replies import Leg, route_reply, standstill, waypoint
from pathrank.serve.osrm.requests import (
    UNLIMITED_M,
    LineOptions,
    OsrmError,
    Place,
    positions,
    read_points,
    snap_rules,
)
from pathrank.serve.routes import Json, departure
from pathrank.serve.service import Served

SETTINGS = MatchSettings()


class MatchOptions(LineOptions):
    timestamps: str = Field("", pattern=r"^([0-9]{1,11}(;[0-9]{1,11})*)?$", description="Seconds since 1970.")
    gaps: Literal["split", "ignore"] = Field("split", description="split: at a silence of over five minutes.")
    tidy: bool = Field(False, description="Ignored: fixes that lie close together always count as one.")


def osrm_match(
    service: Served, profile: str, coordinates: str, options: Annotated[MatchOptions, fastapi.Query()]
) -> Json:
    """The roads that a GPS track drove, with their expected times. `radiuses` are the errors of its fixes."""
    points = np.array(read_points(coordinates, 2, MOST_MATCH_COORDINATES))
    times_s, kept = _times(options, len(points)), positions(options, "waypoints", len(points))
    with service.connection() as conn:
        scorer, depart_at = service.scorer(conn), departure(conn, options.depart_at)
        matcher = _matcher(conn, prepared(load_matching_graph(conn), SETTINGS), options, len(points))
        matches = match_tracks(matcher, points, times_s, np.array([0, len(points)]))
        if not len(matches.pieces):
            raise OsrmError("NoMatch", "Could not match the trace.")
        tracepoints: list[Json | None] = [None] * len(points)
        matchings: list[Json] = []
        for piece, line, sure in zip(
            matches.pieces, piece_lines(matcher, matches), confidence(matches.pieces), strict=True
        ):
            spans = matches.spans[piece["first_span"] : piece["end_span"]]
            fixes = np.arange(piece["first_fix"], piece["last_fix"] + 1)
            fixes, at_m = _along(matcher, spans, line, fixes, points)
            is_stop = np.isin(fixes, kept)
            is_stop[[0, -1]] = True
            places = _places(conn, matcher, spans, at_m)
            for fix, place, index, stops in zip(
                fixes, places, np.cumsum(is_stop).tolist(), is_stop, strict=True
            ):
                tracepoints[fix] = waypoint(points[fix].tolist(), *place) | {
                    "matchings_index": len(matchings),
                    "waypoint_index": index - 1 if stops else None,
                    "alternatives_count": 0,
                }
            by_leg = [_paths(matcher, spans, *ends) for ends in pairwise(at_m[is_stop])]
            parts = [path for paths in by_leg for path in paths]
            steps = iter(
                path_steps(
                    conn,
                    parts,
                    scorer.model.cost_set_id,
                    conditions(depart_at, is_past=True),
                    stops=(False, False),
                )
            )
            legs = [
                Leg([step for _ in paths for step in next(steps)])
                if paths
                else standstill(places[start], None)
                for paths, start in zip(by_leg, np.flatnonzero(is_stop), strict=False)
            ]
            matchings.append(route_reply(conn, legs, options) | {"confidence": round(float(sure), 3)})
    return {"code": "Ok", "matchings": matchings} | (
        {} if options.skip_waypoints else {"tracepoints": tracepoints}
    )


def _times(options: MatchOptions, count: int) -> Floats:
    times_s = np.array(options.timestamps.split(";"), float) if options.timestamps else np.zeros(count)
    if len(times_s) != count or (np.diff(times_s) < 0).any():
        raise OsrmError("InvalidOptions", "Give as many timestamps as coordinates, in rising order.")
    return times_s - times_s[0]


def _matcher(conn: Connection, usual: Matcher, options: MatchOptions, count: int) -> Matcher:
    rules = snap_rules(conn, options, count)
    if (
        any(rule.heading is not None or rule.side for rule in rules)
        or options.exclude
        or options.closed_roads
    ):
        raise OsrmError(
            "InvalidOptions",
            "PathRank does not serve bearings, approaches, exclude or closed_roads in a match.",
        )
    error_m = np.median(
        [(rule.radius_m != UNLIMITED_M and rule.radius_m) or SETTINGS.gps_error_m for rule in rules]
    )
    network = usual.network._replace(
        gps_error_m=float(np.clip(error_m, SETTINGS.gps_error_m / 2, SETTINGS.radius_m / 2)),
        max_gap_s=1e12 if options.gaps == "ignore" else usual.network.max_gap_s,
    )
    return usual._replace(network=network)


def _bounds_m(matcher: Matcher, spans: Records) -> Floats:
    return np.r_[0, np.cumsum((spans["end"] - spans["start"]) * matcher.graph.length_m[spans["edge"]])]


def _along(
    matcher: Matcher, spans: Records, line: shapely.LineString, fixes: Ints, points: Floats
) -> tuple[Ints, Floats]:
    """The fixes that lie on the path, and how far along it: the nearest places that keep their order."""
    graph = matcher.graph
    corners, xy = (
        to_metres(graph.centre_lon, graph.centre_lat, lon_lat) @ [1, 1j]
        for lon_lat in (shapely.get_coordinates(line), points[fixes])
    )
    sides = np.diff(corners)
    side_m, offsets = np.maximum(np.abs(sides), 1e-9), xy[:, None] - corners[:-1]
    share = ((offsets * sides.conj()).real / side_m**2).clip(0, 1)
    gap_m = np.abs(offsets - share * sides)
    is_on = gap_m.min(axis=1) <= SETTINGS.radius_m
    is_on[[0, -1]] = True
    along_m = np.r_[0, np.cumsum(side_m)][:-1] + share[is_on] * side_m
    total_m = gap_m[is_on]  # becomes the least sum of gaps with which a fix can lie on a side
    # Two fixes on one side may be out of order, at the price of their distance.
    backward_m = np.maximum(-np.diff(along_m, axis=0), 0)
    for row, before_m in enumerate(total_m[:-1]):
        earlier_m = np.r_[np.inf, np.minimum.accumulate(before_m)[:-1]]
        total_m[row + 1] += np.minimum(earlier_m, before_m + backward_m[row])
    side = np.full(len(total_m), len(sides) - 1)
    for row in reversed(range(len(total_m) - 1)):
        last = side[row + 1]
        side[row] = np.r_[total_m[row, :last], total_m[row, last] + backward_m[row, last]].argmin()
    at_m = along_m[np.arange(len(side)), side]
    at_m[[0, -1]] = 0, side_m.sum()
    return fixes[is_on], np.maximum.accumulate(at_m) * _bounds_m(matcher, spans)[-1] / side_m.sum()


def _on_spans(matcher: Matcher, spans: Records, at_m: Floats) -> tuple[Ints, Floats]:
    bounds_m = _bounds_m(matcher, spans)
    span = (np.searchsorted(bounds_m, at_m, "right") - 1).clip(0, len(spans) - 1)
    fraction = spans["start"][span] + (at_m - bounds_m[span]) / matcher.graph.length_m[spans["edge"][span]]
    return span, np.minimum(fraction, spans["end"][span])


def _places(conn: Connection, matcher: Matcher, spans: Records, at_m: Floats) -> list[Place]:
    span, fraction = _on_spans(matcher, spans, at_m)
    edges = spans["edge"][span].tolist()
    names: dict[int, str | None] = dict(
        conn.execute("SELECT id, name FROM edge WHERE id = ANY (%s::integer[])", [edges]).fetchall()
    )
    lon_lat = points_at(matcher, matcher.graph.point_lon_lat, spans["edge"][span], fraction).tolist()
    return [Place(lon, lat, names.get(edge)) for (lon, lat), edge in zip(lon_lat, edges, strict=True)]


def _paths(matcher: Matcher, spans: Records, from_m: float, to_m: float) -> list[Path]:
    """What lies between two places along the spans. A U-turn in mid-road starts a new path."""
    (first, last), fractions = _on_spans(matcher, spans, np.array([from_m, to_m]))
    part = spans[first : last + 1].copy()
    part["start"][0], part["end"][-1] = fractions
    part = part[part["end"] - part["start"] > 1e-9]
    runs = np.split(part, np.flatnonzero((part["start"][1:] > 0) | (part["end"][:-1] < 1)) + 1)
    return [
        Path(run["edge"].tolist(), float(run["start"][0]), float(run["end"][-1])) for run in runs if len(run)
    ]
