"""What edges and turns are like, as numbers of order 1. Through these, learning carries over to unseen roads."""

import numpy as np

from pathrank.arrays import Floats
from pathrank.network.graph import ROAD_CLASSES, RoadGraph, cached_per_graph
from pathrank.network.stretches import streets

# 0 for a motorway, 1 for the smallest roads.
_MINORNESS = {"motorway": 0.0, "trunk": 0.15, "primary": 0.3, "secondary": 0.45, "tertiary": 0.6, "road": 0.7}
MINORNESS = np.array([_MINORNESS.get(name.removesuffix("_link"), 1.0) for name in ROAD_CLASSES])


@cached_per_graph
def edge_attributes(graph: RoadGraph) -> Floats:
    """(edge, attribute). The road class is not among them: its users embed it."""
    length_m = np.maximum(graph.length_m, 1)
    speed_m_s = length_m / np.maximum(graph.travel_time_s, 0.1)
    first, last = graph.point_starts[:-1], graph.point_starts[1:] - 1
    crow_m = np.linalg.norm(graph.point_xy_m[first] - graph.point_xy_m[last], axis=1)
    street = streets(graph)
    street_m = np.bincount(street, length_m)[street]
    columns = [
        np.log(speed_m_s / 10),
        np.log(length_m / 100) / 2,
        np.log(street_m / 1000) / 2,
        graph.reverse_id == 0,
        np.clip(3 * (1 - crow_m / length_m), 0, 1),
        MINORNESS[graph.road_class] - 0.5,
    ]
    return np.stack(columns, axis=1, dtype=np.float32)


@cached_per_graph
def turn_attributes(graph: RoadGraph) -> Floats:
    """(turn, attribute)."""
    angle_deg, onward = graph.turn_angle_deg.astype(np.float32), ~graph.turn_is_u_turn
    edge_count = len(graph.length_m)
    exits = np.bincount(graph.turn_from, onward, edge_count)[graph.turn_from]
    entries = np.bincount(graph.turn_to, onward, edge_count)[graph.turn_to]
    has_choice = (exits > 1) | (entries > 1)
    minorness = MINORNESS.astype(np.float32)[graph.road_class]
    minor_from, minor_to = minorness[graph.turn_from], minorness[graph.turn_to]
    biggest_road = np.ones(edge_count, np.float32)
    np.minimum.at(biggest_road, graph.turn_from, minor_to)
    street = streets(graph)
    columns = [
        has_choice,
        exits > 2,
        has_choice & (street[graph.turn_from] != street[graph.turn_to]),
        has_choice * np.clip((angle_deg - 20) / 50, 0, 1) * onward,
        has_choice * np.clip((-angle_deg - 20) / 50, 0, 1) * onward,
        np.clip((np.abs(angle_deg) - 110) / 40, 0, 1) * onward,
        graph.turn_is_u_turn,
        2 * np.maximum(minor_to - minor_from, 0),
        2 * np.maximum(minor_from - minor_to, 0),
        2 * np.maximum(minor_from - biggest_road[graph.turn_from], 0),  # gives way to a bigger road
        has_choice * (minor_from - 0.5),
    ]
    return np.stack(columns, axis=1, dtype=np.float32)
