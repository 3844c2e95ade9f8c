"""The compiled search inside cost fitting: where would the router go, and where did the driver?"""

from typing import NamedTuple

import numpy as np
from numba import njit

from pathrank.arrays import Floats, Ints
from pathrank.costs.stretches import stretches
from pathrank.graph import RoadGraph
from pathrank.history import History

EDGE_BITS = 28  # a heap entry is one integer: the priority in 1/64 s, then the edge
NOISE_WINDOWS = 2**16


class Steps(NamedTuple):
    """Paths as the turns that they take; a path's first edge is that of the route it was found for."""

    turn: Ints
    starts: Ints


class Router(NamedTuple):
    """What searches read, and the tree that the last one grew."""

    turn_starts: Ints
    turn_from: Ints
    turn_to: Ints
    stretch_id: Ints  # by turn, of the edge entered
    end_xy_m: Floats
    noise: Floats  # each search reads its stretches' factors through its own window
    cost: Floats  # by edge; infinite between searches
    came_by: Ints
    settled: Ints  # edges, in the order of settling
    heap: Ints


def new_router(graph: RoadGraph, noise: float, random: np.random.Generator) -> Router:
    """`noise` bounds the logarithm of the factor on a stretch's cost."""
    count = len(graph.length_m)
    return Router(
        graph.turn_starts.astype(np.int32),
        graph.turn_from,
        graph.turn_to,
        stretches(graph)[graph.turn_to],
        graph.point_xy_m[graph.point_starts[1:] - 1].astype(np.float32),
        np.exp(random.uniform(-noise, noise, count + NOISE_WINDOWS)).astype(np.float32),
        np.full(count, np.inf, np.float32),
        np.zeros(count, np.int32),
        np.zeros(count, np.int32),
        np.zeros(len(graph.turn_to) + 2, np.int64),
    )


@njit(cache=True, nogil=True, fastmath={"contract", "afn"})
def grow_tree(
    router: Router, step_cost_s: Floats, window: int, root: int, goal: int, guide_per_m: float, radius_m: float
) -> int:
    """A* from the root until the goal is settled, or everything within the radius. Returns how many were."""
    turn_starts, _, turn_to, stretch_id, xy, noise, cost, came_by, settled, heap = router
    cost[root], heap[0], size, count = 0, root, 1, 0
    goal_x, goal_y = xy[goal or root, 0], xy[goal or root, 1]
    while size:
        edge = heap[0] & (2**EDGE_BITS - 1)
        size -= 1
        slot, child = 0, 1
        while child < size:
            child += heap[child + 1] < heap[child]
            if heap[child] >= heap[size]:
                break
            heap[slot], slot, child = heap[child], child, 2 * child + 1
        heap[slot] = heap[size]
        so_far = cost[edge]
        if so_far < 0:
            continue
        cost[edge], settled[count], count = -1, edge, count + 1
        if edge == goal:
            break
        for turn in range(turn_starts[edge], turn_starts[edge + 1]):
            onto = turn_to[turn]
            further = so_far + step_cost_s[turn] * noise[window + stretch_id[turn]]
            if further < cost[onto]:
                ahead_m = np.sqrt((xy[onto, 0] - goal_x) ** 2 + (xy[onto, 1] - goal_y) ** 2)
                if ahead_m < radius_m:
                    cost[onto], came_by[onto] = further, turn
                    entry = np.int64(64 * min(further + guide_per_m * ahead_m, 1e8)) << EDGE_BITS | onto
                    slot, size = size, size + 1
                    while slot and heap[(slot - 1) >> 1] > entry:
                        heap[slot], slot = heap[(slot - 1) >> 1], (slot - 1) >> 1
                    heap[slot] = entry
    for index in range(size):
        cost[heap[index] & (2**EDGE_BITS - 1)] = np.inf
    for index in range(count):
        cost[settled[index]] = np.inf
    return count


@njit(cache=True, nogil=True)
def driven_steps(graph: RoadGraph, history: History, routes: Ints) -> Steps:
    edge_ids, route_starts, turn_starts, turn_to = history.edge_ids, history.starts, graph.turn_starts, graph.turn_to
    starts = np.zeros(len(routes) + 1, np.int64)
    for row, route in enumerate(routes):
        starts[row + 1] = starts[row] + route_starts[route + 1] - route_starts[route] - 1
    turns, count = np.empty(starts[-1], np.int32), 0
    for route in routes:
        for step in range(route_starts[route], route_starts[route + 1] - 1):
            turn = turn_starts[edge_ids[step]]
            while turn + 1 < turn_starts[edge_ids[step] + 1] and turn_to[turn] != edge_ids[step + 1]:
                turn += 1
            turns[count], count = turn, count + 1
    return Steps(turns, starts)


@njit(cache=True, nogil=True)
def cheapest_steps(
    router: Router, step_cost_s: Floats, history: History, routes: Ints, windows: Ints, guide_per_m: float
) -> Steps:
    """The cheapest way from each route's first edge to its last, in its time slot. The turns come last first."""
    starts = np.zeros(len(routes) + 1, np.int64)
    turns = [np.int32(0)][:0]
    for row, route in enumerate(routes):
        first, edge = history.edge_ids[history.starts[route]], history.edge_ids[history.starts[route + 1] - 1]
        count = grow_tree(router, step_cost_s[history.slot[route]], windows[row], first, edge, guide_per_m, np.inf)
        if router.settled[count - 1] == edge:
            while edge != first:
                turns.append(router.came_by[edge])
                edge = router.turn_from[turns[-1]]
        starts[row + 1] = len(turns)
    return Steps(np.array(turns), starts)
