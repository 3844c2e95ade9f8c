"""Lay lines on our roads: one that another router drew, or those that trips drove on an earlier map."""

import numpy as np
import shapely

from pathrank.arrays import Floats, starts_of
from pathrank.match.matcher import Matcher, prepared
from pathrank.match.records import Records
from pathrank.match.routes import MatchedRoute, piece_route
from pathrank.match.settings import BREAK_REASONS, NO_ROUTE, MatchSettings
from pathrank.match.tracks import ASSUMED_M_S, INDEPENDENT_S, LONGEST_STEP_S, Matches, match_tracks
from pathrank.network.area import METRES_PER_DEGREE
from pathrank.network.graph import RoadGraph, to_metres

SPACING_M = 50.0
LONGEST_LINE_M = 5e6
FAITHFUL_CLOSENESS = 0.8
# A simplified line cuts corners, so the path through its vertices may be this much longer than it.
CUT_CORNERS = 1.25


def match_line(
    graph: RoadGraph,
    lon_lat: Floats,
    *,
    settings: MatchSettings = MatchSettings(),  # noqa: B008 (frozen)
) -> MatchedRoute | str:
    """The route along the (n, 2) vertices, from end to end and with its loops, or the reason why none."""
    matcher, lon_lat = prepared(graph, settings), np.asarray(lon_lat, np.float64).reshape(-1, 2)
    xy = to_metres(graph.centre_lon, graph.centre_lat, lon_lat)
    if not np.isfinite(xy).all():
        return "off the map"
    along_m = np.r_[0, np.cumsum(np.hypot(*np.diff(xy, axis=0).T))]
    if not 0 < along_m[-1] <= LONGEST_LINE_M:
        return "too long" if along_m[-1] else "too short"

    # A long segment is a straight road, or else a simplification; then only the vertices are on the route.
    stops_m = np.union1d(along_m, np.arange(0, along_m[-1], SPACING_M))
    dense = np.column_stack([np.interp(stops_m, along_m, values) for values in lon_lat.T])
    reason = "off the map"
    attempts = (dense, stops_m, FAITHFUL_CLOSENESS), (lon_lat, along_m, settings.min_confidence)
    for points, at_m, least_closeness in attempts:
        # A drawn line has no wandering error, so its points are spaced in time to count in full.
        steps_s = np.clip(np.diff(at_m, prepend=0) / ASSUMED_M_S, INDEPENDENT_S, LONGEST_STEP_S)
        matches = match_tracks(matcher, points, np.cumsum(steps_s), np.array([0, len(points)]))
        if len(matches.pieces) == 0:
            reason = BREAK_REASONS[matches.breaks[0]] or "too short"
            continue
        piece = matches.pieces[0]
        if (
            piece["break_reason"] == NO_ROUTE
            or piece["length_m"] > CUT_CORNERS * along_m[-1] + settings.radius_m
        ):
            reason = str(BREAK_REASONS[NO_ROUTE])
        elif (piece["first_fix"], piece["last_fix"]) == (0, len(points) - 1):
            if piece["closeness"] >= least_closeness:
                return piece_route(matches, piece)
            reason = "far from the roads"
    return reason


def match_earlier_lines(matcher: Matcher, multilines: Records) -> Matches:
    """As far as the roads allow, and like paths that came matched: with no times and no fixes."""
    parts, trip = shapely.get_parts(multilines, return_index=True)
    lon_lat, part = shapely.get_coordinates(
        shapely.segmentize(parts, SPACING_M / METRES_PER_DEGREE), return_index=True
    )
    steps_s = np.where(np.diff(part, prepend=-1) > 0, 2 * matcher.settings.max_gap_s, INDEPENDENT_S)
    matches = match_tracks(matcher, lon_lat, np.cumsum(steps_s), starts_of(np.bincount(trip[part])))
    matches.spans["enter_s"] = matches.pieces["leave_s"] = np.nan
    for count in "haste", "places", "fix_count", "strays":
        matches.pieces[count] = 0
    return matches
