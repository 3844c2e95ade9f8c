"""Group edges into streets, and streets into stretches.

Drivers favour or shun a street, not one block of it. Noise drawn edge by edge would also average out
along a route, and never send a search down another street.
"""

import numpy as np
import scipy  # its parts then load when they are used

from pathrank.arrays import Ints
from pathrank.network.graph import RoadGraph, cached_per_graph

STRAIGHT_DEG = 35
STRETCH_M = 500


@cached_per_graph
def streets(graph: RoadGraph) -> Ints:
    """A number for each edge, shared along the straightest continuation."""
    return _joined(graph, _continuations(graph))


@cached_per_graph
def stretches(graph: RoadGraph) -> Ints:
    """The same within a square cell."""
    turns, cell = _continuations(graph), np.floor(graph.point_xy_m[graph.point_starts[1:] - 1] / STRETCH_M)
    return _joined(graph, turns[(cell[graph.turn_from[turns]] == cell[graph.turn_to[turns]]).all(axis=1)])


@cached_per_graph
def _continuations(graph: RoadGraph) -> Ints:
    """The turns that are the straightest way both out of an edge and into one."""
    bend_deg = np.abs(graph.turn_angle_deg)
    bend_deg += 15 * (graph.road_class[graph.turn_from] != graph.road_class[graph.turn_to])
    turns = np.flatnonzero(bend_deg < STRAIGHT_DEG)
    turns = turns[np.argsort(bend_deg[turns], kind="stable")]
    leaving, entering = (
        np.unique(edge[turns], return_index=True)[1] for edge in (graph.turn_from, graph.turn_to)
    )
    return turns[np.intersect1d(leaving, entering, assume_unique=True)]


def _joined(graph: RoadGraph, turns: Ints) -> Ints:
    count = len(graph.length_m)
    links = scipy.sparse.coo_array(
        (np.ones(len(turns)), (graph.turn_from[turns], graph.turn_to[turns])), shape=(count, count)
    )
    _, numbers = scipy.sparse.csgraph.connected_components(links, directed=False)
    return numbers[graph.original_id].astype(np.int32)
