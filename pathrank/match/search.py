"""One step of the Viterbi algorithm as a single A* search on the turn graph.

A move's cost is a sum over its edges and turns, so one search that starts from all states of a fix, each
at its own score, finds the best way into every state of the next fix.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from pathrank.arrays import Ints
from pathrank.match.matcher import MatchingGraph
from pathrank.match.records import Records
from pathrank.network.heap import EDGE_BITS, pop, push

# How a state was reached from the one before it.
STARTED, ALONG, TURNED_BACK, ROUTED, STRAY, OFF_ROAD = range(6)

STATE = np.dtype(
    [
        ("score", "f8"),
        ("outlook", "f8"),  # the score with a guess at the next move, if the next fix may be a stray
        ("fraction", "f8"),
        ("distance_m", "f4"),  # from the fix
        ("misfit", "f4"),  # the cost of that distance
        ("reach_m", "f4"),  # the longest believable move to the next fix
        ("unpaid", "f4"),  # a guess at the moves that stray fixes have put off, owed if the trip ends here
        ("edge", "i4"),
        ("fix", "i4"),  # a stray fix's state keeps the place and the fix of the state before it
        ("move", "i4"),
        ("before", "i4"),
        ("via", "i4"),  # the edge from which a ROUTED move entered this one
        ("first_passed", "i4"),  # the whole edges of that move are a run of the trip's trail, last first
        ("end_passed", "i4"),
    ],
    align=True,
)
# The best way known to the end of an edge, valid while `search` is the number of the current search.
# `before` is the edge before it, or 0 if the way starts here, at the state `origin`.
LABEL = np.dtype(
    [
        ("score", "f8"),
        ("reach_m", "f4"),
        *((name, "i4") for name in ("search", "origin", "before", "target")),
    ],
    align=True,
)
HEAP_KEY_SCALE = 2**18


class Scratch(NamedTuple):
    labels: Records
    queue: Ints
    states: Records


class Hop(NamedTuple):
    """A search from the states `first_source:first_target` to `first_target:end_target`, about x, y."""

    number: int
    first_source: int
    first_target: int
    end_target: int
    x: float
    y: float
    cost_per_m: float  # on top of the edges' own costs
    beam: float  # targets that score this much worse than the best are given up


def new_scratch(network: MatchingGraph, state_count: int) -> Scratch:
    return Scratch(
        np.zeros(len(network.edges), LABEL),
        np.empty(len(network.turns) + state_count + 1, np.int64),
        np.empty(state_count, STATE),
    )


@njit(cache=True, nogil=True, error_model="numpy")
def search(network: MatchingGraph, scratch: Scratch, step: Hop) -> None:
    """Improve the targets' scores. The labels hold the ways to them until the next search."""
    edges, turns = network.edges, network.turns
    labels, queue, states = scratch
    pace = network.low_cost_per_m + step.cost_per_m
    for target in range(step.first_target, step.end_target):
        labels[states[target]["edge"]]["target"] = target + 1

    size, base = 0, states[step.first_target]["score"]  # keys are relative, to fit the heap
    for source in range(step.first_source, step.first_target):
        state = states[source]
        edge, label = edges[state["edge"]], labels[state["edge"]]
        rest = 1 - state["fraction"]
        score = state["score"] + rest * (edge["cost"] + step.cost_per_m * edge["length_m"])
        reach_m = state["reach_m"] - rest * edge["length_m"]
        if reach_m >= 0 and (label["search"] != step.number or score < label["score"]):
            label["search"], label["score"], label["reach_m"] = step.number, score, reach_m
            label["origin"], label["before"] = source, 0
            ahead_m = np.sqrt((edge["end_x"] - step.x) ** 2 + (edge["end_y"] - step.y) ** 2)
            push(queue, size, HEAP_KEY_SCALE * (score - base + pace * ahead_m), state["edge"])
            size += 1

    bound, is_bound_stale = 0.0, True
    while size:
        if is_bound_stale:
            bound, is_bound_stale = _last_useful_key(states, step, pace) - base, False
        if queue[0] >> EDGE_BITS >= HEAP_KEY_SCALE * bound:
            break
        size -= 1
        here = pop(queue, size)
        settled = labels[here]
        score_here, reach_here_m = settled["score"], settled["reach_m"]
        if score_here == -np.inf:
            continue
        settled["score"] = -np.inf
        for turn in range(edges[here]["first_turn"], edges[here]["end_turn"]):
            there = turns[turn]["edge"]
            edge, label = edges[there], labels[there]
            entry = score_here + turns[turn]["cost"]
            cost = edge["cost"] + step.cost_per_m * edge["length_m"]
            if label["target"]:
                state = states[label["target"] - 1]
                score = entry + state["fraction"] * cost + state["misfit"]
                if score < state["score"] and state["fraction"] * edge["length_m"] <= reach_here_m:
                    state["score"], state["move"] = score, ROUTED
                    state["before"], state["via"] = settled["origin"], here
                    is_bound_stale = True
            score = entry + cost
            if label["search"] == step.number and score >= label["score"]:
                continue
            ahead_m = np.sqrt((edge["end_x"] - step.x) ** 2 + (edge["end_y"] - step.y) ** 2)
            key, reach_m = score - base + pace * ahead_m, reach_here_m - edge["length_m"]
            if key < bound and reach_m >= max(ahead_m - network.radius_m, 0.0):
                label["search"], label["score"], label["reach_m"] = step.number, score, reach_m
                label["origin"], label["before"] = settled["origin"], here
                push(queue, size, HEAP_KEY_SCALE * key, there)
                size += 1

    for target in range(step.first_target, step.end_target):
        labels[states[target]["edge"]]["target"] = 0


@njit(inline="always")
def _last_useful_key(states: Records, step: Hop, pace: float) -> float:
    """No edge with a higher key leads to a better score for a target within the beam."""
    best = np.inf
    for target in range(step.first_target, step.end_target):
        best = min(best, states[target]["score"])
    key = -np.inf
    for target in range(step.first_target, step.end_target):
        state = states[target]
        key = max(key, min(state["score"], best + step.beam) - state["misfit"] + pace * state["distance_m"])
    return key
