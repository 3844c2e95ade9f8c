"""Group edges into streets, and streets into stretches.

Drivers favour or shun a street, not one block of it. Noise drawn edge by edge would also average out
along a route, and never send a search down another street.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pathrank.arrays import Ints
from pathrank.network.graph import RoadGraph

STRAIGHT_DEG = 35
STRETCH_M = 500


def stretches(graph: RoadGraph, cell_m: float = STRETCH_M) -> Ints:
    """A number for each edge, shared along the straightest continuation within a square cell."""
    bend_deg = np.abs(graph.turn_angle_deg)
    bend_deg += 15 * (graph.road_class[graph.turn_from] != graph.road_class[graph.turn_to])
    straightest_first = np.argsort(bend_deg, kind="stable")
    continues = bend_deg < STRAIGHT_DEG
    for edge_of_turn in graph.turn_from, graph.turn_to:
        is_straightest = np.zeros_like(continues)
        first = np.unique(edge_of_turn[straightest_first], return_index=True)[1]
        is_straightest[straightest_first[first]] = True
        continues &= is_straightest
    cell = np.floor(graph.point_xy_m[graph.point_starts[1:] - 1] / cell_m)
    continues &= (cell[graph.turn_from] == cell[graph.turn_to]).all(axis=1)
    count = len(graph.length_m)
    links = graph.turn_from[continues], graph.turn_to[continues]
    joined = coo_array((np.ones(continues.sum()), links), shape=(count, count))
    return connected_components(joined, directed=False)[1][graph.original_id].astype(np.int32)
