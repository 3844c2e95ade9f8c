"""Match GPS tracks in memory, with no database."""

import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba import njit

from pathrank.arrays import Floats, Ints
from pathrank.match.matcher import Matcher, MatchingGraph
from pathrank.match.nearby import nearby_roads
from pathrank.match.records import Record, Records
from pathrank.match.search import OFF_ROAD, STARTED, Scratch, new_scratch
from pathrank.match.settings import OFF_MAP, UNBROKEN
from pathrank.match.trace import PIECE, SPAN, trace_piece
from pathrank.match.viterbi import FIX, MOST_STATES, advance
from pathrank.network.graph import to_metres

APART_ERRORS = 2.5  # a fix within this many GPS errors of the last one says nothing new about the road
INDEPENDENT_S, LEAST_WEIGHT = 25.0, 0.1  # fixes closer in time share their error, so each counts for less
ASSUMED_M_S, LONGEST_STEP_S = 10.0, 120.0  # for tracks that have no times
CREEPING_M_S = 5.0
FAR_AWAY_M = 1e8
# numba's cache watches only this file, but tells signatures apart, and a default argument is part of one.
SOURCES_CRC = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


class Matches(NamedTuple):
    """Pieces in order of trip and time. A piece's path is `spans[first_span:end_span]`."""

    pieces: Records
    spans: Records
    breaks: Ints  # for each trip, a reason why it is not one whole piece; or UNBROKEN


def match_tracks(matcher: Matcher, lon_lat: Floats, times_s: Floats, starts: Ints) -> Matches:
    """Match the tracks whose fixes are the rows `starts[i]:starts[i + 1]`, each in time order.

    A track whose times are all equal has none: its pieces' times are NaN. A piece's `trip` is the track's
    position, and its `first_fix` and `last_fix` are rows of the input.
    """
    graph, network = matcher.graph, matcher.network
    times_s, starts = np.array(times_s, np.float64), np.array(starts, np.int64)
    if (
        len(lon_lat) != len(times_s)
        or starts[0] != 0
        or starts[-1] != len(times_s)
        or (np.diff(starts) < 0).any()
    ):
        raise ValueError("The fixes, their times and the tracks' starts do not fit together.")
    xy = to_metres(graph.centre_lon, graph.centre_lat, lon_lat)
    xy[~np.isfinite(xy).all(axis=1)] = FAR_AWAY_M
    fixes, fix_starts = np.empty(len(xy), FIX), np.zeros_like(starts)
    _thin(xy, times_s, starts, APART_ERRORS * network.gps_error_m, fixes, fix_starts)
    fixes = fixes[: fix_starts[-1]]
    nearby = nearby_roads(matcher.grid, fixes)

    # The memory is sized for the worst case, but pages that are never written cost nothing.
    scratch = new_scratch(network, MOST_STATES * np.diff(fix_starts).max(initial=0) + 1)
    chosen, pieces = np.empty(len(fixes), np.int64), np.empty(len(fixes) + 1, PIECE)
    breaks, room = np.empty(len(starts) - 1, np.int64), 10_000 + 16 * len(fixes)
    while True:
        trail, spans = np.empty(room, np.int32), np.empty(room, SPAN)
        count = _match_all(network, scratch, fixes, nearby, fix_starts, trail, chosen, spans, pieces, breaks)
        if count >= 0:
            break
        room *= 4
        scratch.labels.fill(0)

    pieces = pieces[:count].copy()
    spans = _close_gaps(pieces, spans)
    is_untimed = times_s[starts[pieces["trip"]]] == times_s[starts[pieces["trip"] + 1] - 1]
    pieces["leave_s"][is_untimed], pieces["haste"][is_untimed] = np.nan, 0
    spans["enter_s"][np.repeat(is_untimed, pieces["end_span"] - pieces["first_span"])] = np.nan
    return Matches(pieces, spans, breaks)


def _close_gaps(pieces: Records, spans: Records) -> Records:
    counts = pieces["end_span"] - pieces["first_span"]
    ends = np.cumsum(counts)
    spans = spans[np.arange(counts.sum()) + np.repeat(pieces["end_span"] - ends, counts)]
    pieces["first_span"], pieces["end_span"] = ends - counts, ends
    return spans


def confidence(pieces: Records) -> Floats:
    """The fixes' closeness to the path, halved where its speed is as much as can be forgiven."""
    return pieces["closeness"] * 0.5 ** np.minimum(pieces["haste"] ** 2, 100)


@njit(cache=True, nogil=True, error_model="numpy")
def _thin(
    xy: Floats, times_s: Floats, starts: Ints, apart_m: float, fixes: Records, fix_starts: Ints
) -> None:
    """Keep each track's ends and the fixes that lie apart. The others say how long the vehicle stayed."""
    size = 0
    for track in range(len(starts) - 1):
        first, end = starts[track], starts[track + 1]
        for row in range(first, end):
            time_s = times_s[row]
            if row > first:
                kept = fixes[size - 1]
                distance_m = np.sqrt((xy[row, 0] - kept["x"]) ** 2 + (xy[row, 1] - kept["y"]) ** 2)
                if times_s[first] == times_s[end - 1]:
                    time_s = kept["arrive_s"] + min(distance_m / ASSUMED_M_S, LONGEST_STEP_S)
                if distance_m < apart_m and row < end - 1:
                    kept["leave_s"] = max(kept["leave_s"], time_s - distance_m / CREEPING_M_S)
                    kept["count"] += 1
                    continue
            fix = fixes[size]
            fix["x"], fix["y"], fix["number"], fix["count"] = xy[row, 0], xy[row, 1], row, 1
            fix["arrive_s"] = fix["leave_s"] = time_s
            fix["weight"] = 1.0
            if first < row < end - 1:
                since_s = time_s - fixes[size - 1]["arrive_s"]
                fix["weight"] = min(max(since_s / INDEPENDENT_S, LEAST_WEIGHT), 1.0)
            size += 1
        fix_starts[track + 1] = size


@njit(cache=True, nogil=True, error_model="numpy")
def _match_all(
    network: MatchingGraph,
    scratch: Scratch,
    fixes: Records,
    nearby: Records,
    starts: Ints,
    trail: Ints,
    chosen: Ints,
    spans: Records,
    pieces: Records,
    breaks: Ints,
    _sources_crc: int = SOURCES_CRC,
) -> int:
    """Returns the number of pieces, or -1 if the trail or the spans need more room."""
    states = scratch.states
    zero = int(np.int64(0))  # not a literal, for which numba would compile the functions below twice
    piece_count = span_count = zero
    for trip in range(len(starts) - 1):
        first_fix, end_fix = starts[trip], starts[trip + 1]
        states[0]["score"], states[0]["move"], states[0]["fix"] = 0.0, OFF_ROAD, first_fix
        states[0]["edge"], states[0]["fraction"] = 0, 0.0
        first, end, trail_size = zero, zero + 1, zero
        for fix in range(first_fix, end_fix):
            added_end, trail_size = advance(
                network, scratch, fixes, nearby, fix, first, end, trail, trail_size
            )
            first, end = end, added_end
        if span_count + trail_size + end_fix - first_fix > len(spans):
            return -1

        state = first
        for rival in range(first, end):
            if _final_score(states[rival]) < _final_score(states[state]):
                state = rival
        for fix in range(end_fix - 1, first_fix - 1, -1):
            chosen[fix], state = state, states[state]["before"]

        starts_off_map = first_fix < end_fix and states[chosen[first_fix]]["move"] == OFF_ROAD
        breaks[trip] = OFF_MAP if starts_off_map else UNBROKEN
        for fix in range(first_fix, end_fix):
            if states[chosen[fix]]["move"] == STARTED:
                piece = pieces[piece_count]
                trace_piece(network, fixes, states, trail, chosen, fix, end_fix, spans, span_count, piece)
                breaks[trip] = max(breaks[trip], piece["break_reason"])
                if piece["end_span"] > piece["first_span"]:
                    piece["trip"], span_count = trip, piece["end_span"]
                    piece_count += 1
    return piece_count


@njit(inline="always")
def _final_score(state: Record) -> float:
    return state["score"] + state["unpaid"]
