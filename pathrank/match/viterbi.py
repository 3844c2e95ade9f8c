"""The hidden Markov model: the likeliest states, given a trip's fixes. docs/matching.md has the reasons.

A fix's states are, in this order: places on nearby edges; places kept from the fix before, in case this
one is a stray; and one state for being off the roads.
"""

import numpy as np
from numba import njit

from pathrank.arrays import Ints
from pathrank.match.matcher import SECONDS_PER_NAT, MatchingGraph
from pathrank.match.records import Record, Records
from pathrank.match.search import ALONG, OFF_ROAD, ROUTED, STARTED, STRAY, TURNED_BACK, Hop, Scratch, search
from pathrank.match.settings import GAP, JUMP, UNBROKEN

# A fix stands for `count` rows of the input, from `number` on, which lie close together.
# Its `weight`, up to 1, scales the cost of its distance from a road.
FIX = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "arrive_s", "leave_s", "weight")),
        ("number", "i4"),
        ("count", "i4"),
    ],
    align=True,
)

MOST_PLACES, MOST_KEPT = 32, 8
MOST_STATES = MOST_PLACES + MOST_KEPT + 1

# Costs, in nats.
OFF_ROAD_COST = 8.0
STRAY_COST, LEAST_STRAY_COST = 10.0, 6.0  # any less, and a real drive up a side street would pass for strays
BREAK_COST = 16.0
BEAM = 10.0
KEPT_BEAM = 3.0

TAIL_DEGREES = 4.0  # of Student's t, for the distance from a fix to its road
DETOUR_M, DETOUR_M_PER_S = 30.0, 5.0  # a move this much longer is e times less likely
WINDING = 1.5  # a route may be this many times as long as the straight line, however fast that makes it
# A longer one must keep to this share of its first road's top speed, or a race round the block would
# replace a missing road.
WINDING_PACE = 0.5
STRAY_RUN_S = 10.0  # several fixes in a row may be strays if they lie within this time
LOST_S = 30.0  # a move that needs this much more time than passed, as the crow flies, is not even tried


@njit(error_model="numpy")
def advance(
    network: MatchingGraph,
    scratch: Scratch,
    fixes: Records,
    nearby: Records,
    fix: int,
    first_source: int,
    first: int,
    trail: Ints,
    trail_size: int,
) -> tuple[int, int]:
    """Add the states of `fix` from `first` on. Returns where they end, and the trail's new size.

    A size beyond the trail's length means that it needs more room.
    """
    edges, states, now = network.edges, scratch.states, fixes[fix]
    off_road = first - 1
    last = fixes[states[off_road]["fix"]]
    straight_m = np.sqrt((now["x"] - last["x"]) ** 2 + (now["y"] - last["y"]) ** 2)
    elapsed_s = max(now["arrive_s"] - last["leave_s"], straight_m / network.max_speed_m_s)
    cost_per_m = 1 / (DETOUR_M + DETOUR_M_PER_S * elapsed_s)
    weight = now["weight"]

    # The best way here that follows no road, which is how a piece starts.
    start_score, start_before, best_kept = np.inf, off_road, np.inf
    for source in range(first_source, first):
        state = states[source]
        then = fixes[state["fix"]]
        straight_m = np.sqrt((now["x"] - then["x"]) ** 2 + (now["y"] - then["y"]) ** 2)
        elapsed_s = max(now["arrive_s"] - then["leave_s"], 0.0)
        winding_m = WINDING_PACE * edges[state["edge"]]["top_m_s"] * elapsed_s
        state["reach_m"] = max(WINDING * straight_m, winding_m) + network.radius_m
        forced = forced_break(network, then, now)
        if source == off_road or forced:
            state["reach_m"] = -1
        score = state["score"] + WINDING * straight_m * cost_per_m
        score += max(elapsed_s / SECONDS_PER_NAT, WINDING * straight_m * network.usual_cost_per_m)
        # The score so far, the move included, makes states of different fixes comparable.
        may_stay = source != off_road and now["arrive_s"] - fixes[state["fix"] + 1]["arrive_s"] <= STRAY_RUN_S
        state["outlook"] = score if may_stay else np.inf
        best_kept = min(best_kept, state["outlook"])
        if source != off_road and (forced != GAP or state["move"] == STRAY):
            score += BREAK_COST
        if score < start_score:
            start_score, start_before = score, source

    end = first
    for slot in range(nearby.shape[1]):
        road = nearby[fix, slot]
        edge, misfit = road["edge"], weight * _misfit(road["distance_m"] ** 2, network.gps_error_m)
        while edge and end < first + MOST_PLACES:
            place = states[end]
            place["edge"], place["fix"], place["distance_m"] = edge, fix, road["distance_m"]
            place["fraction"] = 1 - road["fraction"] if edges[edge]["is_backward"] else road["fraction"]
            place["misfit"], place["move"], place["before"] = misfit, STARTED, start_before
            # A copy of an edge stands for having come a certain way, so nothing starts on it.
            place["score"] = np.inf if edges[edge]["is_copy"] else start_score + misfit
            place["unpaid"] = 0.0
            edge = edges[edge]["twin"]
            end += 1

    # Moves that pass no junction.
    for source in range(first_source, off_road):
        state = states[source]
        along = edges[state["edge"]]
        for target in range(first, end):
            place = states[target]
            if place["edge"] == state["edge"]:
                move, score, share = ALONG, state["score"], place["fraction"] - state["fraction"]
            elif place["edge"] == along["reverse"]:
                move, score = TURNED_BACK, state["score"] + along["u_turn_cost"]
                share = abs(1 - place["fraction"] - state["fraction"])
            else:
                continue
            if share >= 0:
                score += share * (along["cost"] + cost_per_m * along["length_m"]) + place["misfit"]
            else:  # The vehicle stood still; the two fixes share the error along the road.
                squared = place["distance_m"] ** 2 + (share * along["length_m"]) ** 2 / 2
                score += weight * _misfit(squared, network.gps_error_m)
                if squared > network.radius_m**2:
                    continue
            if score < place["score"] and abs(share) * along["length_m"] <= state["reach_m"]:
                place["score"], place["move"], place["before"] = score, move, source

    if end > first:
        step = Hop(fix + 1, first_source, first, end, now["x"], now["y"], cost_per_m, BEAM)
        search(network, scratch, step)

    best, end_places = np.inf, end
    for target in range(first, end_places):
        best = min(best, states[target]["score"])
    end = first
    for target in range(first, end_places):
        if states[target]["score"] <= best + BEAM:
            states[end] = states[target]
            place = states[end]
            if place["move"] == ALONG:
                place["fraction"] = max(place["fraction"], states[place["before"]]["fraction"])
            place["first_passed"], edge = trail_size, place["via"]
            while place["move"] == ROUTED and scratch.labels[edge]["before"]:
                trail[min(trail_size, len(trail) - 1)] = edge
                trail_size, edge = trail_size + 1, scratch.labels[edge]["before"]
            place["end_passed"] = trail_size
            end += 1

    end_places = end
    for source in range(first_source, off_road):
        if states[source]["outlook"] < best_kept + KEPT_BEAM and end < end_places + MOST_KEPT:
            states[end] = states[source]
            states[end]["unpaid"] = states[end]["outlook"] - states[end]["score"]
            states[end]["score"] += max(weight * STRAY_COST, LEAST_STRAY_COST)
            states[end]["move"], states[end]["before"] = STRAY, source
            end += 1

    state = states[end]
    state["edge"], state["fix"], state["fraction"], state["unpaid"] = 0, fix, 0.0, 0.0
    state["score"], state["move"], state["before"] = (
        start_score + weight * OFF_ROAD_COST,
        OFF_ROAD,
        start_before,
    )
    return end + 1, trail_size


@njit(error_model="numpy")
def forced_break(network: MatchingGraph, then: Record, now: Record) -> int:
    """Why no route may be guessed between two fixes, whatever the roads; or UNBROKEN."""
    straight_m = np.sqrt((now["x"] - then["x"]) ** 2 + (now["y"] - then["y"]) ** 2)
    elapsed_s = now["arrive_s"] - then["leave_s"]
    if elapsed_s > network.max_gap_s and straight_m > 2 * network.radius_m:
        return GAP
    return JUMP if straight_m > network.max_speed_m_s * (elapsed_s + LOST_S) else UNBROKEN


@njit(inline="always")
def _misfit(squared_m: float, gps_error_m: float) -> float:
    return (TAIL_DEGREES + 1) / 2 * np.log(1 + squared_m / (TAIL_DEGREES * gps_error_m**2))
