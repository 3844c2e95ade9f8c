"""The compiled search inside cost fitting: where would the router go, and where did the driver?"""

from typing import NamedTuple

import numpy as np
from numba import njit

from pathrank.arrays import Floats, Ints, starts_of
from pathrank.network.graph import RoadGraph, number_junctions
from pathrank.network.heap import EDGE_MASK, pop, push
from pathrank.network.stretches import stretches

HEAP_KEY_SCALE = 64  # the heap orders whole numbers, so costs are compared to 1/64 s
SETTLED = -1  # in place of a cost: no way to the edge can then be cheaper
NOISE_WINDOWS = 2**16


class Steps(NamedTuple):
    """Paths as their first edge and the turns that follow."""

    first_edge: Ints
    turn: Ints
    starts: Ints

    def path(self) -> Ints:
        """By step, the path that it is of."""
        return np.repeat(np.arange(len(self.first_edge)), np.diff(self.starts))

    def edges(self, graph: RoadGraph) -> Ints:
        """Those of all paths, in no order."""
        return np.r_[self.first_edge, graph.turn_to[self.turn]]

    def totals(self, graph: RoadGraph, by_edge: Floats, by_turn: Floats | None = None) -> Floats:
        by_step = by_edge[graph.turn_to[self.turn]] + (0 if by_turn is None else by_turn[self.turn])
        return by_edge[self.first_edge] + np.bincount(self.path(), by_step, len(self.first_edge))


class Router(NamedTuple):
    """What searches read, and the tree that the last one grew."""

    turn_starts: Ints
    turn_from: Ints
    turn_to: Ints
    stretch_id: Ints  # by edge
    source: Ints  # by edge; junctions are numbered from 0 without gaps
    target: Ints
    exit_starts: Ints  # junction j has the edges exits[exit_starts[j]:exit_starts[j + 1]]
    exits: Ints
    end_xy_m: Floats
    noise: Floats  # each search reads its stretches' factors through its own window
    cost: Floats  # by edge; infinite between searches
    came_by: Ints
    settled: Ints  # edges, in the order of settling
    heap: Ints


def new_router(graph: RoadGraph, noise: float, random: np.random.Generator) -> Router:
    """`noise` bounds the logarithm of the factor on a stretch's cost."""
    count = len(graph.length_m)
    source, target = number_junctions(graph)
    originals = np.flatnonzero(graph.original_id == np.arange(count))[1:]
    return Router(
        graph.turn_starts.astype(np.int32),
        graph.turn_from,
        graph.turn_to,
        stretches(graph),
        source.astype(np.int32),
        target.astype(np.int32),
        starts_of(np.bincount(source[originals], minlength=max(source.max(), target.max()) + 1)),
        originals[np.argsort(source[originals], kind="stable")].astype(np.int32),
        graph.point_xy_m[graph.point_starts[1:] - 1].astype(np.float32),
        np.exp(random.uniform(-noise, noise, count + NOISE_WINDOWS)).astype(np.float32),
        np.full(count, np.inf, np.float32),
        np.zeros(count, np.int32),
        np.zeros(count, np.int32),
        np.zeros(len(graph.turn_to) + count, np.int64),
    )


@njit(cache=True, nogil=True, fastmath={"contract", "afn"})
def grow_tree(
    router: Router,
    edge_cost_s: Floats,
    turn_cost_s: Floats,
    window: int,
    first: int,
    last: int,
    guide_per_m: float,
    radius_m: float,
) -> int:
    """A* from where `first` starts to where `last` ends or, if that is 0, to all within the radius.

    Returns how many edges were settled. The tree's roots have -1 for `came_by`.
    """
    turn_starts, turn_to, stretch_id = router.turn_starts, router.turn_to, router.stretch_id
    source, target, exit_starts, exits = router.source, router.target, router.exit_starts, router.exits
    xy, noise, heap = router.end_xy_m, router.noise, router.heap
    cost, came_by, settled = router.cost, router.came_by, router.settled
    goal, goal_x, goal_y = target[last] if last else -1, xy[last or first, 0], xy[last or first, 1]
    size = count = 0
    for edge in exits[exit_starts[source[first]] : exit_starts[source[first] + 1]]:
        cost[edge], came_by[edge] = edge_cost_s[edge] * noise[window + stretch_id[edge]], -1
        ahead_m = np.hypot(xy[edge, 0] - goal_x, xy[edge, 1] - goal_y)
        push(heap, size, HEAP_KEY_SCALE * (cost[edge] + guide_per_m * ahead_m), edge)
        size += 1
    while size:
        size -= 1
        edge = pop(heap, size)
        so_far = cost[edge]
        if so_far == SETTLED:
            continue
        cost[edge], settled[count], count = SETTLED, edge, count + 1
        if target[edge] == goal:
            break
        if not last and (xy[edge, 0] - goal_x) ** 2 + (xy[edge, 1] - goal_y) ** 2 > radius_m**2:
            continue
        for turn in range(turn_starts[edge], turn_starts[edge + 1]):
            onto = turn_to[turn]
            further = so_far + (turn_cost_s[turn] + edge_cost_s[onto]) * noise[window + stretch_id[onto]]
            if further < cost[onto]:
                ahead_m = np.sqrt((xy[onto, 0] - goal_x) ** 2 + (xy[onto, 1] - goal_y) ** 2)
                cost[onto], came_by[onto] = further, turn
                push(heap, size, HEAP_KEY_SCALE * (further + guide_per_m * ahead_m), onto)
                size += 1
    for index in range(size):
        cost[heap[index] & EDGE_MASK] = np.inf
    for index in range(count):
        cost[settled[index]] = np.inf
    return count


@njit(cache=True, nogil=True)
def driven_steps(graph: RoadGraph, edge_ids: Ints, begins: Ints, ends: Ints) -> Steps:
    """The paths `edge_ids[begins[i]:ends[i]]`."""
    turn_starts, turn_to = graph.turn_starts, graph.turn_to
    starts = np.zeros(len(begins) + 1, np.int64)
    starts[1:] = np.cumsum(ends - begins - 1)
    turns, count = np.empty(starts[-1], np.int32), 0
    for row in range(len(begins)):
        for step in range(begins[row], ends[row] - 1):
            turn = turn_starts[edge_ids[step]]
            while turn + 1 < turn_starts[edge_ids[step] + 1] and turn_to[turn] != edge_ids[step + 1]:
                turn += 1
            turns[count], count = turn, count + 1
    return Steps(edge_ids[begins], turns, starts)


@njit(cache=True, nogil=True)
def cheapest_steps(
    router: Router,
    edge_cost_s: Floats,
    turn_cost_s: Floats,
    slots: Ints,
    firsts: Ints,
    lasts: Ints,
    windows: Ints,
    guide_per_m: float,
) -> Steps:
    """For each row, the cheapest way from where its first edge starts to where its last ends, last turn first."""
    first_edge, starts = firsts.copy(), np.zeros(len(slots) + 1, np.int64)
    turns = [np.int32(0)][:0]
    for row, slot in enumerate(slots):
        count = grow_tree(
            router, edge_cost_s[slot], turn_cost_s, windows[row], firsts[row], lasts[row], guide_per_m, np.inf
        )
        edge = router.settled[count - 1]
        while router.came_by[edge] >= 0:
            turns.append(router.came_by[edge])
            edge = router.turn_from[turns[-1]]
        first_edge[row], starts[row + 1] = edge, len(turns)
    return Steps(first_edge, np.array(turns), starts)


def noiseless_steps(
    graph: RoadGraph,
    edge_cost_s: Floats,
    turn_cost_s: Floats,
    slots: Ints,
    firsts: Ints,
    lasts: Ints,
    guide_per_m: float,
) -> Steps:
    """As `cheapest_steps`, by the costs as they are."""
    router, windows = new_router(graph, 0, np.random.default_rng(0)), np.zeros(len(slots), np.int64)
    return cheapest_steps(router, edge_cost_s, turn_cost_s, slots, firsts, lasts, windows, guide_per_m)
