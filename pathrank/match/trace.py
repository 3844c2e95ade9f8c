"""Read a trip's likeliest states back as pieces of path, with times."""

import numpy as np
from numba import njit

from pathrank.arrays import Ints
from pathrank.match.matcher import MatchingGraph
from pathrank.match.records import Record, Records
from pathrank.match.search import ALONG, OFF_ROAD, ROUTED, STARTED, STRAY
from pathrank.match.settings import GAP, NO_ROUTE, OFF_MAP, UNBROKEN
from pathrank.match.viterbi import forced_break

# The part of an edge that was driven. Only a piece's ends and U-turns in mid-road leave part of one out.
SPAN = np.dtype([("edge", "i4"), ("start", "f8"), ("end", "f8"), ("enter_s", "f8")], align=True)
PIECE = np.dtype(
    [
        *((name, "i8") for name in ("trip", "first_span", "end_span", "first_fix", "last_fix")),
        ("places", "i8"),  # fixes that were laid on the road apart from each other
        ("fix_count", "i8"),  # those, and the fixes taken together with them
        ("strays", "i8"),
        ("break_reason", "i8"),
        *((name, "f8") for name in ("leave_s", "length_m", "closeness")),
        ("haste", "f8"),  # how far it ever ran ahead of the fastest believable car, over what is forgiven
    ],
    align=True,
)

NO_LENGTH_M = 0.01
CLOSE_ERRORS = 3.0  # a fix this many GPS errors from its road has a closeness of 0.61
# Fixes lost in a tunnel or stamped late make a trip run ahead by a little; but by no more than this share.
FORGIVEN_S, FORGIVEN_SHARE = 15.0, 0.1


@njit(error_model="numpy")
def trace_piece(
    network: MatchingGraph,
    fixes: Records,
    states: Records,
    trail: Ints,
    chosen: Ints,
    first_fix: int,
    end_fix: int,
    spans: Records,
    size: int,
    piece: Record,
) -> None:
    """Fill in the piece that starts at `first_fix`, adding its spans from `size` on."""
    edges, then = network.edges, states[chosen[first_fix]]
    first = size
    spans[size]["edge"], spans[size]["enter_s"] = then["edge"], fixes[first_fix]["arrive_s"]
    spans[size]["start"] = spans[size]["end"] = then["fraction"]
    size += 1
    close_m = CLOSE_ERRORS * network.gps_error_m
    closeness = np.exp(-((then["distance_m"] / close_m) ** 2) / 2)
    places, fix_count, strays = 1, fixes[first_fix]["count"], 0
    length_m = ahead_s = most_ahead_s = 0.0

    fix = first_fix + 1
    while (
        fix < end_fix and states[chosen[fix]]["move"] != STARTED and states[chosen[fix]]["move"] != OFF_ROAD
    ):
        state = states[chosen[fix]]
        fix += 1
        if state["move"] == STRAY:
            continue
        left = size - 1
        if state["move"] == ALONG:
            spans[left]["end"] = state["fraction"]
        else:
            if state["move"] == ROUTED:
                spans[left]["end"], start = 1.0, 0.0
                for passed in range(state["end_passed"] - 1, state["first_passed"] - 1, -1):
                    added = spans[size]
                    added["edge"], added["start"], added["end"] = trail[passed], 0.0, 1.0
                    size += 1
            else:
                spans[left]["end"] = max(then["fraction"], 1 - state["fraction"])
                start = min(1 - then["fraction"], state["fraction"])
            added = spans[size]
            added["edge"], added["start"], added["end"] = state["edge"], start, state["fraction"]
            size += 1

        # Share the time between the two fixes among the edges, by their travel times.
        moved_s = 0.0
        for span in range(left, size):
            share = spans[span]["end"] - (then["fraction"] if span == left else spans[span]["start"])
            if span > left:
                spans[span]["enter_s"] = moved_s
            edge = edges[spans[span]["edge"]]
            length_m += share * edge["length_m"]
            moved_s += share * edge["time_s"]
            ahead_s += share * edge["length_m"] / edge["top_m_s"]
        leave_s = fixes[then["fix"]]["leave_s"]
        elapsed_s = fixes[state["fix"]]["arrive_s"] - leave_s
        for span in range(left + 1, size):
            spans[span]["enter_s"] = leave_s + elapsed_s * (spans[span]["enter_s"] / max(moved_s, 1e-9))
        ahead_s = max(ahead_s - (fixes[state["fix"]]["arrive_s"] - fixes[then["fix"]]["arrive_s"]), 0.0)
        most_ahead_s = max(most_ahead_s, ahead_s)
        closeness += np.exp(-((state["distance_m"] / close_m) ** 2) / 2)
        places += 1
        fix_count += fixes[state["fix"]]["count"]
        strays += fixes[state["fix"]]["number"] - fixes[then["fix"]]["number"] - fixes[then["fix"]]["count"]
        then = state

    last_fix, leave_s = then["fix"], fixes[then["fix"]]["arrive_s"]
    while first < size and _length_m(edges, spans[first]) < NO_LENGTH_M:
        first += 1
    while first < size and _length_m(edges, spans[size - 1]) < NO_LENGTH_M:
        size -= 1
        leave_s = spans[size]["enter_s"]

    if last_fix == end_fix - 1:
        piece["break_reason"] = UNBROKEN
    else:
        forced = forced_break(network, fixes[last_fix], fixes[last_fix + 1])
        is_off_map = forced != GAP and states[chosen[last_fix + 1]]["move"] != STARTED
        piece["break_reason"] = OFF_MAP if is_off_map else forced if forced else NO_ROUTE
    piece["first_span"], piece["end_span"] = first, size
    piece["first_fix"], piece["last_fix"] = fixes[first_fix]["number"], fixes[last_fix]["number"]
    piece["fix_count"], piece["places"], piece["strays"] = fix_count, places, strays
    piece["leave_s"], piece["length_m"] = leave_s, length_m
    piece["closeness"] = closeness / (last_fix - first_fix + 1)
    duration_s = fixes[last_fix]["arrive_s"] - fixes[first_fix]["arrive_s"]
    piece["haste"] = most_ahead_s / min(FORGIVEN_S, 1 + FORGIVEN_SHARE * duration_s)


@njit(inline="always")
def _length_m(edges: Records, span: Record) -> float:
    return (span["end"] - span["start"]) * edges[span["edge"]]["length_m"]
