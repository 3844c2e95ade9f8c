"""Lay each position on the roads, and cut a vehicle's drive into timed sections.

A fix is matched together with the few before it, and never with later ones. So what is known of a moment is the same
whether its positions came as they were recorded, late, or with the whole day.
"""

from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numba import njit
from scipy.sparse import csr_array, vstack

from pathrank.arrays import Bools, Floats, Ints, Ragged, starts_of
from pathrank.costs.sets import load_costs
from pathrank.costs.times.timings import Pieces, cut_into_sections
from pathrank.costs.travel_times import TravelTimes, section_times
from pathrank.db import Connection
from pathrank.match import Matcher, Matches, MatchSettings, match_tracks
from pathrank.match.matcher import prepared
from pathrank.match.tracks import confidence
from pathrank.network.forbidden import load_matching_graph
from pathrank.network.graph import RoadGraph, load_graph, to_metres
from pathrank.network.local_time import roads_time_zone

# What a fix is to its vehicle's drive, as in live_fix.role.
NEW, STANDING, MOVED, SECTION_END = range(4)
# A fix nearer than this to the last that moved is GPS noise. A vehicle that stands gives noise many more chances.
MOVED_M, PULLED_AWAY_M = 25.0, 50.0
SECTION_S, SECTION_M = 30.0, 50.0  # a section has at least this much time and this much between its ends
LONGEST_SECTION_S = 200.0  # one that took longer holds a stop, and says nothing of the traffic
MOST_SECTION_FIXES = 60
FIXES_PER_MATCH = 20_000
DISTRICT_M = 1000
MONDAY_S = 4 * 86400  # since 1970
CLOCK_STEP_S = 900  # clocks change only at multiples of this

FIX = np.dtype(
    [
        *((name, "i8") for name in ("vehicle", "role", "edge")),  # edge 0: on no road
        *((name, "f8") for name in ("time_s", "lon", "lat", "fraction")),
        *((name, "f8") for name in ("odometer_m", "odometer_s")),  # length and usual time driven so far
    ]
)
Fixes = np.ndarray


class Layout(NamedTuple):
    """By edge."""

    length_m: Floats
    districts: csr_array  # (edge, corner): weights on the four corners of its cell in a coarse grid


class Roads(NamedTuple):
    """The map, with the times that are in force."""

    cost_set_id: int
    graph: RoadGraph
    matcher: Matcher
    times: TravelTimes
    zone: ZoneInfo
    layout: Layout


class Sections(NamedTuple):
    """What vehicles took against what is usual at that hour."""

    vehicle: Ints
    end_s: Floats  # since 1970
    taken_s: Floats
    usual_s: Floats
    edges: csr_array  # (section, edge): the share driven, with copies counted as their originals

    def take(self, rows: Ints | Bools | slice) -> "Sections":
        return Sections._make(column[rows] for column in self)


def load_roads(conn: Connection, cost_set_id: int) -> Roads:
    costs = load_costs(conn, cost_set_id)
    assert costs.turn_delay_s is not None
    # Sections have no ends at which to pull away or up.
    profile = costs.time_profile and costs.time_profile | {"ends_s": 0}
    return Roads(
        cost_set_id,
        graph := load_graph(conn),
        prepared(load_matching_graph(conn), MatchSettings()),
        TravelTimes(costs.travel_time_s, costs.turn_delay_s, profile),
        ZoneInfo(roads_time_zone(conn)),
        Layout(graph.length_m, _districts(graph)),
    )


def _districts(graph: RoadGraph) -> csr_array:
    xy = graph.point_xy_m[graph.point_starts[1:] - 1] / DISTRICT_M
    corners = np.floor(xy)[:, None] + [[0, 0], [0, 1], [1, 0], [1, 1]]
    _, corner = np.unique(corners @ [2**20, 1], return_inverse=True)
    weights = (1 - np.abs(corners - xy[:, None])).prod(axis=2)
    return csr_array((weights.ravel(), corner.ravel(), 4 * np.arange(len(xy) + 1)))


def track(roads: Roads, fixes: Fixes) -> tuple[Ints, Sections]:
    """Fill in the NEW fixes. Returns the sections that tell of traffic, after the rows of their last fixes.

    The fixes are in order of vehicle and time. A vehicle's NEW ones come after those that are known: at least all that
    moved since its last section began, and the very last.
    """
    lon_lat = np.column_stack([fixes["lon"], fixes["lat"]])
    xy = np.nan_to_num(to_metres(roads.graph.centre_lon, roads.graph.centre_lat, lon_lat), posinf=0, neginf=0)
    is_new = fixes["role"] == NEW
    anchor, members, starts = _windows(fixes["vehicle"], fixes["time_s"], xy, fixes["role"])
    matched = np.flatnonzero(np.diff(starts))
    driven_m, usual_s = np.zeros((2, len(fixes)))
    is_timed, shares = np.zeros(len(fixes), bool), []
    for rows in np.split(matched, np.arange(FIXES_PER_MATCH, len(matched), FIXES_PER_MATCH)):
        if not len(rows):
            break
        first, end = starts[rows[0]], starts[rows[-1] + 1]
        some = members[first:end]
        matches = match_tracks(
            roads.matcher, lon_lat[some], fixes["time_s"][some], np.r_[starts[rows], end] - first
        )
        rows, is_whole, paths = _last_moves(fixes, anchor, rows, some, matches)
        edges, usual_s[rows] = _usual_times(roads, paths, fixes["time_s"][rows])
        is_far = np.hypot(*(xy[rows] - xy[anchor[rows]]).T) >= SECTION_M
        driven_m[rows], usual_s[rows] = is_far * (edges @ roads.graph.length_m), is_far * usual_s[rows]
        is_timed[rows] = (
            is_whole
            & (usual_s[rows] > 0)
            & (fixes["role"][rows] == SECTION_END)
            & (fixes["time_s"][rows] - fixes["time_s"][anchor[rows]] <= LONGEST_SECTION_S)
        )
        shares.append(edges[is_timed[rows]])
    _carry_forward(fixes, is_new, anchor, driven_m, usual_s)
    rows, time_s = np.flatnonzero(is_timed), fixes["time_s"]
    edges = vstack([csr_array((0, len(roads.graph.length_m))), *shares], format="csr")
    taken_s = time_s[rows] - time_s[anchor[rows]]
    return rows, Sections(fixes["vehicle"][rows], time_s[rows], taken_s, usual_s[rows], edges)


@njit(cache=True, nogil=True)
def _windows(vehicle: Ints, time_s: Floats, xy: Floats, role: Ints) -> tuple[Ints, Ints, Ints]:
    """Give the NEW fixes their roles. Returns where each one's section began, and the fixes to match it with."""
    anchor, starts = np.arange(len(role)), np.zeros(len(role) + 1, np.int64)
    moved = np.empty(len(role), np.int64)
    members = [0][:0]
    count = begun = begun_before = 0  # positions in `moved`
    for row in range(len(role)):
        is_first = row == 0 or vehicle[row] != vehicle[row - 1]
        if is_first:
            begun = begun_before = count
            role[row] = SECTION_END
        elif role[row] == NEW:
            last, anchor[row] = moved[count - 1], moved[begun]
            role[row] = STANDING
            if np.hypot(xy[row, 0] - xy[last, 0], xy[row, 1] - xy[last, 1]) >= (
                MOVED_M if last == row - 1 else PULLED_AWAY_M
            ):
                since_s = time_s[row] - time_s[anchor[row]]
                apart_m = np.hypot(xy[row, 0] - xy[anchor[row], 0], xy[row, 1] - xy[anchor[row], 1])
                is_overdue = since_s > LONGEST_SECTION_S or count - begun >= MOST_SECTION_FIXES
                is_full = since_s >= SECTION_S and apart_m >= SECTION_M
                role[row] = SECTION_END if is_full or is_overdue else MOVED
                members.extend(moved[begun_before:count])
                if last != row - 1:  # it tells a vehicle that stood from one that was silent
                    members.append(row - 1)
                members.append(row)
        starts[row + 1] = len(members)
        if role[row] == SECTION_END:
            begun_before, begun = begun, count
        if role[row] != STANDING:
            moved[count], count = row, count + 1
    return anchor, np.array(members, np.int64), starts


class _Paths(NamedTuple):
    edges: Ragged
    start_fraction: Floats
    end_fraction: Floats


def _last_moves(
    fixes: Fixes, anchor: Ints, rows: Ints, members: Ints, matches: Matches
) -> tuple[Ints, Bools, _Paths]:
    """Store the places of those `rows` that lie on a road. Returns them, whether each was followed well all the way
    from its anchor, and those paths."""
    pieces, spans, _ = matches
    owner = np.repeat(np.arange(len(pieces)), pieces["end_span"] - pieces["first_span"])
    is_passed = spans["enter_s"] <= fixes["time_s"][anchor[rows[pieces["trip"]]]][owner]
    first = pieces["first_span"] + np.maximum(np.bincount(owner, is_passed, len(pieces)).astype(int) - 1, 0)
    is_last = members[pieces["last_fix"]] == rows[pieces["trip"]]
    pieces, first = pieces[is_last], first[is_last]
    rows, last = rows[pieces["trip"]], pieces["end_span"] - 1
    fixes["edge"][rows], fixes["fraction"][rows] = spans["edge"][last], spans["end"][last]

    # A section starts where the one before it ended or, if that match was mistaken, where the clock puts the vehicle.
    head, begun = spans[first], fixes[anchor[rows]]
    left_s = np.where(first < last, spans["enter_s"][np.minimum(first + 1, last)], pieces["leave_s"])
    part = np.clip((begun["time_s"] - head["enter_s"]) / np.maximum(left_s - head["enter_s"], 1e-9), 0, 1)
    start = np.where(
        begun["edge"] == head["edge"],
        np.clip(begun["fraction"], head["start"], head["end"]),
        head["start"] + part * (head["end"] - head["start"]),
    )
    starts = starts_of(last + 1 - first)
    edges = spans["edge"][np.arange(starts[-1]) + np.repeat(first - starts[:-1], np.diff(starts))]
    is_whole = (members[pieces["first_fix"]] <= anchor[rows]) & (
        confidence(pieces) >= MatchSettings().min_confidence
    )
    return rows, is_whole, _Paths(Ragged(edges, starts), start, spans["end"][last])


def _usual_times(roads: Roads, paths: _Paths, time_s: Floats) -> tuple[csr_array, Floats]:
    """The share of each edge that each path drives, and the time that is expected of it with no word of the traffic."""
    if not (count := len(time_s)):
        return csr_array((0, len(roads.graph.length_m))), np.zeros(0)
    steps, step = np.unique(time_s // CLOCK_STEP_S, return_inverse=True)
    offsets = [datetime.fromtimestamp(one * CLOCK_STEP_S, roads.zone).utcoffset() for one in steps.tolist()]
    local_s = time_s + np.array([offset.total_seconds() if offset else 0 for offset in offsets])[step]
    numbers = np.arange(count)
    pieces = Pieces(
        trip_id=numbers,
        vehicle=numbers,
        sample_key=np.zeros(count),
        hour=(local_s - MONDAY_S) / 3600,
        is_direct=np.ones(count, bool),
        times_s=Ragged(np.zeros(count), np.arange(count + 1)),
        **paths._asdict(),
    )
    timings = cut_into_sections(roads.graph, pieces)
    # A vehicle may leave a road that it should not be on, and that so has no turns.
    timings.turns.indices.clip(max=len(roads.graph.turn_to) - 1, out=timings.turns.indices)
    if roads.times.profile is None:
        return timings.edges, timings.edges @ roads.times.edge_s[0]
    return timings.edges, np.maximum(section_times(roads.times, timings), 0)


@njit(cache=True, nogil=True)
def _carry_forward(fixes: Fixes, is_new: Bools, anchor: Ints, driven_m: Floats, usual_s: Floats) -> None:
    """Run the odometers on. A vehicle that stands keeps its road and its direction."""
    for row in np.flatnonzero(is_new):
        fix = fixes[row]
        before = fixes[row - 1 if fix["role"] == STANDING else anchor[row]]
        fix["odometer_m"] = before["odometer_m"] + driven_m[row]
        fix["odometer_s"] = before["odometer_s"] + usual_s[row]
        if fix["role"] == STANDING:
            fix["edge"], fix["fraction"] = before["edge"], before["fraction"]
