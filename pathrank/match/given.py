"""Trips that came already matched: from the user's road ids to edges."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import groupby
from typing import NamedTuple

import numpy as np

from pathrank.match.settings import NO_ROUTE, UNBROKEN, UNKNOWN_ROAD
from pathrank.match.trace import PIECE, SPAN
from pathrank.match.tracks import Matches
from pathrank.network.graph import RoadGraph

# A move: the edge entered and what it costs.
Move = tuple[int, float]


class Roads(NamedTuple):
    """The edges of the roads that a batch of trips names."""

    edges_of: dict[str, list[int]]  # without copies, on which no path starts
    moves: dict[tuple[int, str], list[Move]]  # from an edge onto a road
    onward: dict[int, int]  # the edge that carries on along the same road


def index_roads(graph: RoadGraph, road_of_edge: dict[int, str]) -> Roads:
    roads = Roads({}, {}, {})
    for edge, road in sorted(road_of_edge.items()):
        if graph.original_id[edge] == edge:
            roads.edges_of.setdefault(road, []).append(edge)
        for turn in range(graph.turn_starts[edge], graph.turn_starts[edge + 1]):
            entered = int(graph.turn_to[turn])
            if entered in road_of_edge:
                cost_s = float(graph.turn_penalty_s[turn] + graph.travel_time_s[entered])
                roads.moves.setdefault((edge, road_of_edge[entered]), []).append((entered, cost_s))
                if road_of_edge[entered] == road and graph.target[entered] != graph.source[edge]:
                    roads.onward[edge] = entered
    return roads


def match_given(graph: RoadGraph, roads: Roads, trips: Sequence[Sequence[str]]) -> Matches:
    found = [
        (trip, edges, reason)
        for trip, road_ids in enumerate(trips)
        for edges, reason in _pieces(roads, [road for road, _ in groupby(road_ids)])
    ]
    counts = np.array([len(edges) for _, edges, _ in found], np.int64)
    spans = np.zeros(counts.sum(), SPAN)
    spans["edge"] = [edge for _, edges, _ in found for edge in edges]
    spans["end"], spans["enter_s"] = 1, np.nan
    pieces = np.zeros(len(found), PIECE)
    pieces["trip"] = [trip for trip, _, _ in found]
    pieces["break_reason"] = [reason for _, _, reason in found]
    pieces["end_span"] = np.cumsum(counts)
    pieces["first_span"] = pieces["end_span"] - counts
    pieces["length_m"] = np.add.reduceat(graph.length_m[spans["edge"]], pieces["first_span"])
    pieces["closeness"], pieces["leave_s"] = 1, np.nan
    breaks = np.array([UNBROKEN if road_ids[0] in roads.edges_of else UNKNOWN_ROAD for road_ids in trips])
    np.maximum.at(breaks, pieces["trip"], pieces["break_reason"])
    return Matches(pieces, spans, breaks)


def _pieces(roads: Roads, road_ids: list[str]) -> Iterator[tuple[list[int], int]]:
    position = 0
    while position < len(road_ids):
        if road_ids[position] not in roads.edges_of:
            position += 1
            continue
        edges, end = _follow(roads, road_ids, position)
        edges = _with_whole_ends(roads, edges, road_ids[position])
        position = end
        if position == len(road_ids):
            yield edges, UNBROKEN
        else:
            yield edges, NO_ROUTE if road_ids[position] in roads.edges_of else UNKNOWN_ROAD


def _follow(roads: Roads, road_ids: list[str], first: int) -> tuple[list[int], int]:
    """The quickest path along as many roads as connect, from `first` on, and the first road left over."""
    # Dijkstra's algorithm over pairs of a position in the list and an edge of that road.
    start = (-1, 0)
    queue = [(0.0, (first, edge), start) for edge in roads.edges_of[road_ids[first]]]
    before: dict[tuple[int, int], tuple[int, int]] = {}
    farthest = start
    while queue and farthest[0] < len(road_ids) - 1:
        cost_s, here, previous = heappop(queue)
        if here in before:
            continue
        before[here] = previous
        position, edge = here
        if position > farthest[0]:
            farthest = here
        for onto in range(position, min(position + 2, len(road_ids))):
            for entered, move_s in roads.moves.get((edge, road_ids[onto]), ()):
                heappush(queue, (cost_s + move_s, (onto, entered), here))
    edges, here = [], farthest
    while here != start:
        edges.append(here[1])
        here = before[here]
    return edges[::-1], farthest[0] + 1


def _with_whole_ends(roads: Roads, edges: list[int], first_road: str) -> list[int]:
    """Take the first and last roads whole, as the list says nothing of where on them the trip was."""
    while (edge := roads.onward.get(edges[-1])) and edge not in edges:
        edges.append(edge)
    leading_to = {roads.onward.get(edge): edge for edge in roads.edges_of[first_road]}
    while (edge := leading_to.get(edges[0])) and edge not in edges:
        edges.insert(0, edge)
    return edges
