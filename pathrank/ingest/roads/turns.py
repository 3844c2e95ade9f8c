"""The moves between edges, what they cost, and which edges can reach each other."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from pathrank.arrays import Bools, Floats, Ints
from pathrank.errors import PathRankError
from pathrank.ingest.roads.car import RoadAccess
from pathrank.ingest.roads.edges import Edges, edge_access, side_rule
from pathrank.ingest.roads.lines import RoadLines, runs
from pathrank.ingest.roads.restrictions import restrict_turns
from pathrank.ingest.roads.rules import Passage
from pathrank.ingest.roads.schedules import Schedule, unless
from pathrank.limits import MOST_EDGES_AT_JUNCTION

U_TURN_PENALTY_S = 120
DEAD_END_PENALTY_S = 40
FORBIDDEN_PENALTY_S = 30  # so that a trip is matched to a permitted road where the fixes fit both
ENTRY_PENALTY_S = np.array([0, 60, 900])  # by RoadAccess, for entering such a road or passing such a gate
# A group of edges smaller than both of these is a scrap.
ISLAND_SHARE = 0.1
ISLAND_LENGTH_M = 50_000


class ForbiddenTurns(NamedTuple):
    """Moves that a car could make: onto, along or off a forbidden road, or past a barrier that is too small."""

    from_edge: Ints
    to_edge: Ints
    angle_deg: Floats
    is_u_turn: Bools
    penalty_s: Floats
    barrier_ban: Ints  # a vehicle.Ban


class TimedBan(NamedTuple):
    """As in the table timed_ban, with rows of Edges."""

    edge: int
    from_edge: int | None
    schedule: Schedule
    penalty_s: float | None = None


class TurnGraph(NamedTuple):
    """`edges` ends with the copies that restrictions need. Turns are sorted by both their edges."""

    edges: Edges
    original: Ints
    component: Ints  # 0 on scraps and on forbidden edges
    from_edge: Ints
    to_edge: Ints
    angle_deg: Floats
    is_u_turn: Bools
    penalty_s: Floats
    restrictions_used: int
    forbidden: ForbiddenTurns
    timed_bans: list[TimedBan]


def build_turns(roads: RoadLines, edges: Edges) -> TurnGraph:
    barrier, barrier_ban = _barriers_at(roads, edges.target).T
    from_edge, to_edge = _adjacent_pairs(edges)
    is_open = (barrier[from_edge] != RoadAccess.CLOSED) | _is_u_turn(edges, from_edge, to_edge)
    from_edge, to_edge = from_edge[is_open], to_edge[is_open]
    is_dead_end = (
        np.bincount(from_edge, _is_permitted(edges, barrier_ban, from_edge, to_edge), len(edges.line)) == 1
    )

    original, used_count, timed_bans = np.arange(len(edges.line)), 0, []
    if roads.restrictions:
        original, from_edge, to_edge, used_count, timed = restrict_turns(roads, edges, from_edge, to_edge)
        edges, is_dead_end = edges.take(original), is_dead_end[original]
        barrier, barrier_ban = barrier[original], barrier_ban[original]
        timed_bans = [TimedBan(ahead, behind, schedule) for behind, ahead, schedule in timed]

    is_u_turn = _is_u_turn(edges, from_edge, to_edge)
    angle_deg = (edges.start_heading_deg[to_edge] - edges.end_heading_deg[from_edge] + 180) % 360 - 180
    angle_deg[is_u_turn] = 180
    access = edge_access(roads, edges)
    entered = np.maximum(access[to_edge], np.where(is_u_turn, 0, barrier[from_edge]))
    penalty_s = ENTRY_PENALTY_S[np.where(entered > access[from_edge], entered, 0)].astype(np.float64)
    penalty_s[is_u_turn] += np.where(is_dead_end[from_edge[is_u_turn]], DEAD_END_PENALTY_S, U_TURN_PENALTY_S)
    passed_ban = np.where(is_u_turn, 0, barrier_ban[from_edge])
    penalty_s[((edges.ban[from_edge] > 0) != (edges.ban[to_edge] > 0)) | (passed_ban > 0)] += (
        FORBIDDEN_PENALTY_S
    )

    is_permitted = _is_permitted(edges, barrier_ban, from_edge, to_edge)
    turns = from_edge, to_edge, angle_deg, is_u_turn, penalty_s
    forbidden = ForbiddenTurns._make(column[~is_permitted] for column in (*turns, passed_ban))
    from_edge, to_edge = from_edge[is_permitted], to_edge[is_permitted]
    component = _components(edges, from_edge, to_edge)
    # An edge that is only ever entered as its copy is still a place to start from.
    np.maximum.at(component, original, component * (component[original] == 0))
    angle_deg, is_u_turn, penalty_s = (
        angle_deg[is_permitted],
        is_u_turn[is_permitted],
        penalty_s[is_permitted],
    )
    timed_bans += _timed_bans(roads, edges, from_edge, to_edge)
    turns = from_edge, to_edge, angle_deg, is_u_turn, penalty_s
    return TurnGraph(edges, original, component, *turns, used_count, forbidden, timed_bans)


def _timed_bans(roads: RoadLines, edges: Edges, from_edge: Ints, to_edge: Ints) -> Iterator[TimedBan]:
    """Those of roads and barriers. Where only local traffic may go, a route pays as it comes from outside."""
    closed, local = (side_rule(roads, edges, name, object) for name in ("closed", "local"))
    for edge in np.flatnonzero(closed).tolist():
        yield TimedBan(edge, None, closed[edge])
    timed_nodes = [node for node, passage in roads.barriers.items() if passage.closed or passage.local]
    is_at_gate = np.isin(edges.target, np.array(timed_nodes, np.int64))
    is_local = edge_access(roads, edges) == RoadAccess.LOCAL
    turns = np.flatnonzero(is_at_gate[from_edge] | local.astype(bool)[to_edge])
    behind, ahead = from_edge[turns], to_edge[turns]
    passes = ~_is_u_turn(edges, behind, ahead)
    no_gate = Passage(RoadAccess.OPEN)
    for here, there, is_passing in zip(behind.tolist(), ahead.tolist(), passes.tolist(), strict=True):
        gate = roads.barriers.get(int(edges.target[here]), no_gate) if is_passing else no_gate
        if gate.closed:
            yield TimedBan(there, here, gate.closed)
        if not (is_local[here] or is_local[there] or gate.access == RoadAccess.LOCAL):
            for schedule in local[there], unless(gate.local, local[there]):
                if entering := unless(schedule, local[here]):
                    yield TimedBan(there, here, entering, float(ENTRY_PENALTY_S[RoadAccess.LOCAL]))


def _barriers_at(roads: RoadLines, nodes: Ints) -> Ints:
    """The access and the ban at each node."""
    barrier = np.zeros((len(nodes), 2), np.int8)
    rows = np.flatnonzero(np.isin(nodes, np.array(list(roads.barriers), np.int64)))
    barrier[rows] = np.reshape([roads.barriers[node][:2] for node in nodes[rows].tolist()], (-1, 2))
    return barrier


def _is_permitted(edges: Edges, barrier_ban: Ints, from_edge: Ints, to_edge: Ints) -> Bools:
    gets_past = (barrier_ban[from_edge] == 0) | _is_u_turn(edges, from_edge, to_edge)
    return gets_past & (edges.ban[from_edge] == 0) & (edges.ban[to_edge] == 0)


def _adjacent_pairs(edges: Edges) -> tuple[Ints, Ints]:
    by_source = np.argsort(edges.source, kind="stable").astype(np.int32)
    sources = edges.source[by_source]
    firsts = np.searchsorted(sources, edges.target)
    counts = np.searchsorted(sources, edges.target, side="right") - firsts
    if counts.max() > MOST_EDGES_AT_JUNCTION:
        raise PathRankError(
            f"{counts.max():,} roads leave junction {edges.target[counts.argmax()]}, and the limit is "
            f"{MOST_EDGES_AT_JUNCTION}. Check that the lines are roads, and that none is repeated."
        )
    return np.arange(len(counts), dtype=np.int32).repeat(counts), by_source[runs(firsts, counts)]


def _is_u_turn(edges: Edges, from_edge: Ints, to_edge: Ints) -> Bools:
    return edges.course[from_edge] ^ 1 == edges.course[to_edge]


def _components(edges: Edges, from_edge: Ints, to_edge: Ints) -> Ints:
    count = len(edges.line)
    arcs = csr_array((np.ones(len(from_edge), bool), (from_edge, to_edge)), shape=(count, count))
    _, group = connected_components(arcs, connection="strong")
    # An edge alone is on no round trip, however long it is.
    size_m = np.bincount(group, edges.length_m) * (np.bincount(group) > 1)
    by_size = np.argsort(-size_m, kind="stable")
    is_kept = size_m[by_size] > min(ISLAND_SHARE * size_m.max(), ISLAND_LENGTH_M)
    number = np.zeros(len(size_m), np.int64)
    number[by_size[is_kept]] = np.arange(1, is_kept.sum() + 1)
    return number[group]
