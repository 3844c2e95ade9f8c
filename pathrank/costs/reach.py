"""How far from a route's ends each turn can matter.

Loading the graph is most of a pgRouting call, and most turns lie on a good route only near its start or end:
those of dead ends, car parks and side streets. A single query leaves such turns out when they are far from both.
"""

import numpy as np
from numba import njit

from pathrank.arrays import Floats, Ints
from pathrank.costs.search import NOISE_WINDOWS, Router, grow_tree, new_router
from pathrank.network.graph import RoadGraph

EDGES_A_TREE = 60
FEWEST_TREES = (
    1500  # a tenth of that misses a turn of the cheapest path for one query in five, in a street grid
)
TREE_RADIUS_M = 2700.0
THROUGH_ROUTE_M = 1200.0  # a turn that matters this far out matters at any distance
NOISE = 0.5


def turn_reach(graph: RoadGraph, edge_cost_s: Floats, turn_cost_s: Floats) -> Floats:
    """By turn, the most metres that it lay from the nearer end of a path, in a sample of noisy route trees."""
    random = np.random.default_rng(0)
    routable = np.flatnonzero(graph.component).astype(np.int32)
    roots = random.permutation(routable)[: max(FEWEST_TREES, len(routable) // EDGES_A_TREE)]
    windows = random.integers(NOISE_WINDOWS, size=len(roots))
    router = new_router(graph, NOISE, random)
    reach_m = _reach(router, graph.length_m, edge_cost_s, turn_cost_s, roots, windows)
    return np.where(reach_m >= THROUGH_ROUTE_M, np.inf, reach_m)


@njit(cache=True, nogil=True)
def _reach(
    router: Router, length_m: Floats, edge_cost_s: Floats, turn_cost_s: Floats, roots: Ints, windows: Ints
) -> Floats:
    settled, came_by, turn_from = router.settled, router.came_by, router.turn_from
    reach_m, behind_m, ahead_m = np.zeros(len(turn_cost_s)), np.zeros(len(length_m)), np.zeros(len(length_m))
    for tree, root in enumerate(roots):
        count = grow_tree(
            router, edge_cost_s, turn_cost_s, windows[tree], root, np.int32(0), 0.0, TREE_RADIUS_M
        )
        for edge in settled[:count]:
            behind_m[edge] = length_m[edge] + (
                behind_m[turn_from[came_by[edge]]] if came_by[edge] >= 0 else 0
            )
            ahead_m[edge] = 0
        for edge in settled[:count][::-1]:
            turn, onward_m = came_by[edge], ahead_m[edge] + length_m[edge]
            if turn >= 0:
                reach_m[turn] = max(reach_m[turn], min(behind_m[turn_from[turn]], onward_m))
                ahead_m[turn_from[turn]] = max(ahead_m[turn_from[turn]], onward_m)
    return reach_m
