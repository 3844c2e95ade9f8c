"""A road graph laid out for matching. Costs here are in nats: minus the logarithm of a likelihood."""

from typing import NamedTuple

import numpy as np

from pathrank.arrays import Floats
from pathrank.match.nearby import Grid, build_grid
from pathrank.match.records import Records
from pathrank.match.settings import MatchSettings
from pathrank.network.graph import RoadGraph, cached_per_graph, stored_edges

SECONDS_PER_NAT = 40.0  # a route that costs this much more is e times less likely
LENGTH_SHARE = 0.35  # of an edge's cost; drivers care less for fast roads than their speeds suggest
RIGHT_ANGLE_S = 20.0
STRAIGHT_ON_DEG = 20.0
# Penalties weigh more, or a wandering fix would buy a U-turn; but a few clear fixes can prove any turn.
PENALTY_S_PER_NAT, DEAREST_TURN = 12.0, 5.0
# The search assumes that the road ahead is among this cheapest share. It is inexact only on cheaper ones.
CHEAP_SHARE = 0.15
# Nobody keeps up more than this many times a road's speed, plus this.
SPEEDING, SPEEDING_M_S = 1.5, 12.0

EDGE = np.dtype(
    [
        *((name, "f4") for name in ("end_x", "end_y", "cost", "length_m", "u_turn_cost")),
        *((name, "f4") for name in ("time_s", "top_m_s")),
        *((name, "i4") for name in ("first_turn", "end_turn", "reverse")),
        ("twin", "i4"),  # the next edge on the same link: its other direction or a copy
        ("is_backward", "?"),  # runs against the edge that stands for its link in the grid
        ("is_copy", "?"),
    ],
    align=True,
)
TURN = np.dtype([("edge", "i4"), ("cost", "f4")], align=True)


class MatchingGraph(NamedTuple):
    """What the compiled code needs of the network and the settings."""

    edges: Records
    turns: Records
    low_cost_per_m: float
    usual_cost_per_m: float
    gps_error_m: float
    radius_m: float
    max_speed_m_s: float
    max_gap_s: float


class Matcher(NamedTuple):
    graph: RoadGraph
    settings: MatchSettings
    network: MatchingGraph
    grid: Grid
    point_places: Floats  # 2 × edge + fraction for each of the graph's points; it never falls


def _edge_costs(graph: RoadGraph) -> Floats:
    by_length_s = graph.length_m * (graph.travel_time_s.sum() / graph.length_m.sum())
    return ((1 - LENGTH_SHARE) * graph.travel_time_s + LENGTH_SHARE * by_length_s) / SECONDS_PER_NAT


def _turn_costs(graph: RoadGraph) -> Floats:
    """The penalty from ingest, and a reluctance to turn that grows with the angle."""
    sharpness = np.maximum(np.abs(graph.turn_angle_deg) - STRAIGHT_ON_DEG, 0) / (90 - STRAIGHT_ON_DEG)
    costs = graph.turn_penalty_s / PENALTY_S_PER_NAT + sharpness * RIGHT_ANGLE_S / SECONDS_PER_NAT
    return np.minimum(costs, DEAREST_TURN)


def prepare(graph: RoadGraph, settings: MatchSettings = MatchSettings()) -> Matcher:  # noqa: B008 (frozen)
    """Index a graph for matching. Nothing learned from trips goes in, so no trip colours another's match."""
    edge_cost, turns = _edge_costs(graph), np.empty(len(graph.turn_to), TURN)
    turns["edge"], turns["cost"] = graph.turn_to, _turn_costs(graph)

    ids = np.arange(len(graph.length_m))
    edges = np.zeros(len(ids), EDGE)
    edges["end_x"][1:], edges["end_y"][1:] = graph.point_xy_m[graph.point_starts[2:] - 1].T
    edges["cost"], edges["length_m"], edges["time_s"] = edge_cost, graph.length_m, graph.travel_time_s
    # A road of no known class may be a motorway, whatever speed ingest gave it.
    speeding_m_s = SPEEDING * graph.length_m / np.maximum(graph.travel_time_s, 1e-9) + SPEEDING_M_S
    edges["top_m_s"] = np.minimum(
        np.where(graph.road_class > 0, speeding_m_s, np.inf), settings.max_speed_m_s
    )
    edges["first_turn"], edges["end_turn"] = graph.turn_starts[:-1], graph.turn_starts[1:]
    opposite = graph.original_id[graph.reverse_id[graph.original_id]]
    turns_back = graph.original_id[graph.turn_to] == opposite[graph.turn_from]
    edges["reverse"][graph.turn_from[turns_back]] = graph.turn_to[turns_back]
    edges["u_turn_cost"][graph.turn_from[turns_back]] = turns["cost"][turns_back]

    link = np.where(opposite > 0, np.minimum(graph.original_id, opposite), graph.original_id)
    edges["is_backward"], edges["is_copy"] = graph.original_id != link, graph.original_id != ids
    order = np.lexsort((edges["is_backward"], edges["is_copy"], link))
    edges["twin"][order[:-1]] = np.where(np.diff(link[order]) == 0, order[1:], 0)

    edge_of_point = np.repeat(ids, np.diff(graph.point_starts))
    along_m = np.r_[0, np.cumsum(np.hypot(*np.diff(graph.point_xy_m, axis=0).T))]
    along_m -= along_m[graph.point_starts[edge_of_point]]
    fractions = along_m / np.maximum(along_m[graph.point_starts[edge_of_point + 1] - 1], 1e-9)

    cost_per_m = (edge_cost / np.maximum(graph.length_m, 1e-9))[stored_edges(graph)]
    network = MatchingGraph(
        edges,
        turns,
        low_cost_per_m=float(np.quantile(cost_per_m, CHEAP_SHARE)),
        usual_cost_per_m=float(np.median(cost_per_m)),
        gps_error_m=float(settings.gps_error_m),
        radius_m=float(settings.radius_m),
        max_speed_m_s=float(settings.max_speed_m_s),
        max_gap_s=float(settings.max_gap_s),
    )
    grid = build_grid(graph, edge_of_point, fractions, ids[link == ids], settings.radius_m)
    return Matcher(graph, settings, network, grid, 2 * edge_of_point + fractions)


prepared = cached_per_graph(prepare)
