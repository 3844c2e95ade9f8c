"""Roads that the vehicle may not use. They have no turns, so no search finds them; but trips may have driven them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pathrank.arrays import starts_of
from pathrank.db import Connection, query, scalar
from pathrank.network.graph import RoadGraph, load_graph

FORBIDDEN_ROAD = "forbidden road"  # the reason for which a trip or a proposed route is left out

_loaded: list[tuple[RoadGraph, RoadGraph]] = []


def load_matching_graph(conn: Connection) -> RoadGraph:
    """The stored network with the forbidden turns among the others, so that its turns' positions are not ids."""
    graph = load_graph(conn)
    if not (_loaded and _loaded[0][0] is graph):
        _loaded[:] = [(graph, _with_forbidden_turns(conn, graph))]
    return _loaded[0][1]


def is_forbidden(graph: RoadGraph, edge_ids: Sequence[int]) -> bool:
    """Whether a path on the matching graph uses a forbidden road, or passes a barrier that is too small."""
    if not len(graph.forbidden_moves):
        return False
    path = np.array([edge_ids[0], *edge_ids], np.int64)
    moves = path[:-1] << 32 | path[1:]
    at = np.searchsorted(graph.forbidden_moves, moves).clip(max=len(graph.forbidden_moves) - 1)
    return bool((graph.forbidden_moves[at] == moves).any())


def _with_forbidden_turns(conn: Connection, graph: RoadGraph) -> RoadGraph:
    rows = conn.execute(query("roads.forbidden_turns"), binary=True).fetchall()
    if not rows:
        return graph
    names = "turn_from", "turn_to", "turn_angle_deg", "turn_is_u_turn", "turn_penalty_s"
    added = dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
    turns: dict[str, Any] = {
        name: np.append(own := getattr(graph, name), added[name]).astype(own.dtype) for name in names
    }
    edges = np.array(
        scalar(conn, "SELECT ARRAY(SELECT id FROM edge WHERE forbidden_by IS NOT NULL)"), np.int64
    )
    order = np.lexsort((turns["turn_to"], turns["turn_from"]))
    return graph._replace(
        **{name: turns[name][order] for name in names},
        turn_starts=starts_of(np.bincount(turns["turn_from"], minlength=len(graph.source))),
        forbidden_moves=np.union1d(added["turn_from"] << 32 | added["turn_to"], edges << 32 | edges),
    )
