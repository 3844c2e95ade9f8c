"""How far from a route's ends each turn can matter.

Loading the graph is most of a pgRouting call, and most turns lie on a good route only near its start or end:
those of dead ends, car parks and side streets. A single query leaves such turns out when they are far from both.
"""

import numpy as np
from numba import njit

from pathrank.arrays import Floats, Ints
from pathrank.costs.search import (
    NOISE_WINDOWS,
    Router,
    Steps,
    cheapest_steps,
    driven_steps,
    grow_tree,
    new_router,
)
from pathrank.history.routes import History
from pathrank.network.area import Area
from pathrank.network.graph import RoadGraph

FIRST_RADIUS_M, GROWTH = 1000.0, 3  # of the trees, round after round
# Fewer trees miss more turns that matter in only some layers of noise. More make a far query slower.
TREES_PER_EDGE, LARGE_TREES_PER_EDGE, LARGE_RADIUS_M = 50, 12, 10_000
NOISE = 0.7
SAMPLED_ROUTES = 2000


def turn_reach(graph: RoadGraph, edge_cost_s: Floats, turn_cost_s: Floats) -> Floats:
    """By turn, the most metres that it lay from the nearer end of a path, in a sample of noisy route trees.

    Each round grows larger trees, and fewer, so that its work grows only in step with the map.
    """
    random, reach_m = np.random.default_rng(0), np.zeros(len(graph.turn_to), np.float32)
    router, radius_m = new_router(graph, NOISE, random), FIRST_RADIUS_M
    width_m = np.ptp(graph.point_xy_m, axis=0).max()
    while radius_m < 2 * max(width_m, FIRST_RADIUS_M):
        roots = random.permutation(np.flatnonzero(graph.component)).astype(np.int32)
        windows = random.integers(NOISE_WINDOWS, size=len(roots), dtype=np.int32)
        trees = LARGE_TREES_PER_EDGE if radius_m > LARGE_RADIUS_M else TREES_PER_EDGE
        _raise_reach(
            reach_m, router, graph.length_m, edge_cost_s, turn_cost_s, roots, windows, radius_m, trees
        )
        radius_m *= GROWTH
    return reach_m


def driven_reach(graph: RoadGraph, history: History) -> Floats:
    """The same, on a sample of the driven routes."""
    routes = np.arange(0, len(history.trip_id), 1 + len(history.trip_id) // SAMPLED_ROUTES)
    return _reach_on(
        graph, driven_steps(graph, history.edge_ids, history.starts[routes], history.starts[routes + 1])
    )


def learned_reach(
    graph: RoadGraph,
    area: Area,
    history: History,
    edge_cost_s: Floats,
    turn_cost_s: Floats,
    guide_per_m: float,
) -> Floats:
    """The same by learned costs, in the fleet's area: from trees, and from good routes between its trips' ends."""
    random = np.random.default_rng(0)
    routes, windows = (
        random.integers(count, size=SAMPLED_ROUTES) for count in (len(history.trip_id), NOISE_WINDOWS)
    )
    ends = history.edge_ids[history.starts[routes]], history.edge_ids[history.starts[routes + 1] - 1]
    router, slots = new_router(graph, NOISE / 2, random), history.slot[routes]
    reach_m = _reach_on(
        graph, cheapest_steps(router, edge_cost_s, turn_cost_s, slots, *ends, windows, guide_per_m)
    )
    in_trees_m = turn_reach(area.graph, edge_cost_s[0, area.edge_ids], turn_cost_s[area.turns])
    reach_m[area.turns] = np.maximum(reach_m[area.turns], in_trees_m)
    return reach_m


def _reach_on(graph: RoadGraph, paths: Steps) -> Floats:
    path = paths.path()
    along_m = np.r_[0, np.cumsum(graph.length_m[graph.turn_to[paths.turn]])]
    behind_m, ahead_m = (
        along_m[1:] - along_m[paths.starts[path]],
        along_m[paths.starts[path + 1]] - along_m[:-1],
    )
    reach_m = np.zeros(len(graph.turn_to), np.float32)
    np.maximum.at(reach_m, paths.turn, np.minimum(behind_m, ahead_m))
    return reach_m


@njit(cache=True, nogil=True)
def _raise_reach(
    reach_m: Floats,
    router: Router,
    length_m: Floats,
    edge_cost_s: Floats,
    turn_cost_s: Floats,
    roots: Ints,
    windows: Ints,
    radius_m: float,
    trees_per_edge: int,
) -> None:
    settled, came_by, turn_from = router.settled, router.came_by, router.turn_from
    behind_m, ahead_m = np.zeros(len(length_m)), np.zeros(len(length_m))
    trees = np.zeros(len(length_m), np.int32)
    for tree, root in enumerate(roots):
        if trees[root] >= trees_per_edge:  # in the country, nearly every edge is a root
            continue
        count = grow_tree(router, edge_cost_s, turn_cost_s, windows[tree], root, np.int32(0), 0.0, radius_m)
        for edge in settled[:count]:
            behind_m[edge] = length_m[edge] + (
                behind_m[turn_from[came_by[edge]]] if came_by[edge] >= 0 else 0
            )
            ahead_m[edge], trees[edge] = 0, trees[edge] + 1
        for edge in settled[:count][::-1]:
            turn, onward_m = came_by[edge], ahead_m[edge] + length_m[edge]
            if turn >= 0:
                reach_m[turn] = max(reach_m[turn], min(behind_m[turn_from[turn]], onward_m))
                ahead_m[turn_from[turn]] = max(ahead_m[turn_from[turn]], onward_m)
