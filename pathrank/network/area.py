"""A part of the network as a graph of its own, so that work on it does not grow with the rest of the map."""

from typing import NamedTuple

import numpy as np

from pathrank.arrays import Ints, starts_of
from pathrank.network.graph import RoadGraph, cached_per_graph

METRES_PER_DEGREE = 111_195
# A larger part is not worth cutting out.
MOST_SHARE = 0.5

Bounds = tuple[float, float, float, float]  # west, south, east and north


class Area(NamedTuple):
    graph: RoadGraph
    edge_ids: Ints  # by edge of that graph, its id in the whole; rising
    turns: Ints  # the same for turns, as places

    def renumbered(self, edge_ids: Ints) -> Ints:
        """From the whole network's ids to the area's."""
        return np.searchsorted(self.edge_ids, edge_ids).astype(np.int32)


def whole_area(graph: RoadGraph) -> Area:
    return Area(graph, np.arange(len(graph.length_m)), np.arange(len(graph.turn_to)))


@cached_per_graph
def area_around(graph: RoadGraph, bounds: Bounds, margin_m: float) -> Area:
    """The edges with a point near the bounds. All, if those are most."""
    low, high = np.reshape(bounds, (2, 2))
    margin_deg = margin_m / METRES_PER_DEGREE / np.array([np.cos(np.radians(graph.centre_lat)), 1])
    is_near = ((graph.point_lon_lat >= low - margin_deg) & (graph.point_lon_lat <= high + margin_deg)).all(
        axis=1
    )
    is_kept = np.diff(starts_of(is_near)[graph.point_starts]) > 0
    if is_kept.mean() > MOST_SHARE:
        return whole_area(graph)
    is_kept[0] = True  # the padding
    edges, turns = np.flatnonzero(is_kept), np.flatnonzero(is_kept[graph.turn_from] & is_kept[graph.turn_to])
    number = ((np.cumsum(is_kept) - 1) * is_kept).astype(np.int32)
    counts, turn_from = np.diff(graph.point_starts), number[graph.turn_from[turns]]
    points = np.repeat(is_kept, counts)
    same = ["source", "target", "component", "road_class", "length_m"]
    same += ["travel_time_s", "fuel_ml", "least_time_s", "is_ferry"]
    part = graph._replace(
        **{name: getattr(graph, name)[edges] for name in same},
        reverse_id=number[graph.reverse_id[edges]],
        original_id=number[graph.original_id[edges]],
        point_starts=starts_of(counts[edges]),
        point_lon_lat=graph.point_lon_lat[points],
        point_xy_m=graph.point_xy_m[points],
        turn_starts=starts_of(np.bincount(turn_from, minlength=len(edges))),
        turn_from=turn_from,
        turn_to=number[graph.turn_to[turns]],
        turn_angle_deg=graph.turn_angle_deg[turns],
        turn_is_u_turn=graph.turn_is_u_turn[turns],
        turn_penalty_s=graph.turn_penalty_s[turns],
    )
    return Area(part, edges, turns)
