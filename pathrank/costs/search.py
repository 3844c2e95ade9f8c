"""The compiled search inside cost fitting: where would the router go, and where did the driver?"""

import heapq
from typing import NamedTuple

import numpy as np
from numba import njit

from pathrank.arrays import Floats, Ints
from pathrank.graph import RoadGraph
from pathrank.history import History


class Steps(NamedTuple):
    """Paths as the turns that they take; a path's first edge is that of the route it was found for."""

    turn: Ints
    starts: Ints


@njit(cache=True, nogil=True)
def driven_steps(graph: RoadGraph, history: History, routes: Ints) -> Steps:
    starts = np.zeros(len(routes) + 1, np.int64)
    starts[1:] = np.cumsum(history.starts[routes + 1] - history.starts[routes] - 1)
    turns = np.empty(starts[-1], np.int32)
    for row, route in enumerate(routes):
        edges = history.edge_ids[history.starts[route] : history.starts[route + 1]]
        for step in range(len(edges) - 1):
            turn = graph.turn_starts[edges[step]]
            while turn + 1 < graph.turn_starts[edges[step] + 1] and graph.turn_to[turn] != edges[step + 1]:
                turn += 1
            turns[starts[row] + step] = turn
    return Steps(turns, starts)


@njit(cache=True, nogil=True)
def cheapest_steps(
    graph: RoadGraph,
    end_xy_m: Floats,
    stretch_id: Ints,
    edge_cost_s: Floats,
    turn_cost_s: Floats,
    history: History,
    routes: Ints,
    noise: Floats,
    noise_offsets: Ints,
    guide_per_m: float,
) -> Steps:
    """A* from each route's first edge to its last, each search with its own window onto `noise`."""
    best = np.full(len(graph.length_m), np.inf, np.float32)
    came_by = np.empty(len(best), np.int32)
    settled = np.zeros(len(best), np.bool_)
    touched = np.empty(len(best), np.int32)
    starts = np.zeros(len(routes) + 1, np.int64)
    turns = [np.int32(0)][:0]
    for row, route in enumerate(routes):
        first, last = history.edge_ids[history.starts[route]], history.edge_ids[history.starts[route + 1] - 1]
        edge_cost, turn_cost = edge_cost_s[history.slot[route]], turn_cost_s[history.slot[route]]
        factor = noise[noise_offsets[row] :]
        goal_x, goal_y = end_xy_m[last, 0], end_xy_m[last, 1]
        best[first], touched[0], touched_count = 0, first, 1
        frontier = [(np.float32(0), first)]
        while frontier:
            edge = heapq.heappop(frontier)[1]
            if settled[edge]:
                continue
            settled[edge] = True
            if edge == last:
                break
            for turn in range(graph.turn_starts[edge], graph.turn_starts[edge + 1]):
                onto = graph.turn_to[turn]
                cost = best[edge] + (turn_cost[turn] + edge_cost[onto]) * factor[stretch_id[onto]]
                if cost < best[onto] and not settled[onto]:
                    if best[onto] == np.inf:
                        touched[touched_count] = onto
                        touched_count += 1
                    best[onto], came_by[onto] = cost, turn
                    ahead_m = np.sqrt((end_xy_m[onto, 0] - goal_x) ** 2 + (end_xy_m[onto, 1] - goal_y) ** 2)
                    heapq.heappush(frontier, (np.float32(cost + guide_per_m * ahead_m), onto))
        edge = last
        while settled[last] and edge != first:
            turns.append(came_by[edge])
            edge = graph.turn_from[came_by[edge]]
        starts[row + 1] = len(turns)
        for edge in touched[:touched_count]:
            best[edge], settled[edge] = np.inf, False
    return Steps(np.array(turns), starts)
