"""Turn restrictions, built into the turn graph so that no path through it can break one.

Each restriction becomes sequences of edges that are banned. A sequence of two is a turn to leave
out. A longer one needs memory of how its middle was entered, so those edges are copied: a copy
stands for "on this edge, having come that way", as a state does in Aho and Corasick's string search.
A sequence that is banned only at some hours keeps its last turn, with the schedule.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pathrank.arrays import Ints
from pathrank.ingest.roads.edges import Edges
from pathrank.ingest.roads.lines import Restriction, RoadLines
from pathrank.ingest.roads.schedules import ALWAYS, Schedule

MAX_VIA_EDGES = 200
ALIKE_WITHIN_DEG = 45  # of two turns whose angles fit a sign this equally, either may be meant

EdgeSequence = tuple[int, ...]


class RestrictedTurns(NamedTuple):
    original: Ints  # for each edge, and then for each copy, the edge that it stands for
    from_edge: Ints
    to_edge: Ints
    used_count: int
    timed: list[tuple[int, int, Schedule]]  # turns, from edge to edge, and when they are banned


class _Junctions:
    """Look-ups on the unrestricted turns, which are sorted by the edge that they leave."""

    def __init__(self, roads: RoadLines, edges: Edges, from_edge: Ints, to_edge: Ints) -> None:
        self.edges = edges
        self._to_edge = to_edge
        self._starts = np.searchsorted(from_edge, np.arange(len(edges.line) + 1))
        named = {way for r in roads.restrictions for way in (*r.from_ways, *r.via_ways, *r.to_ways)}
        is_named = np.fromiter((way in named for way in roads.road_ids), bool)
        self._edges_of_way = defaultdict(set)
        for edge in np.flatnonzero(is_named[edges.line]).tolist():
            self._edges_of_way[roads.road_ids[edges.line[edge]]].add(edge)

    def after(self, edge: int) -> list[int]:
        return self._to_edge[self._starts[edge] : self._starts[edge + 1]].tolist()

    def of_ways(self, ways: tuple[str, ...], is_forward: bool | None = None) -> set[int]:
        edges = {edge for way in ways for edge in self._edges_of_way[way]}
        first, last = self.edges.first_point, self.edges.last_point
        return {edge for edge in edges if is_forward in (None, first[edge] < last[edge])}

    def turns_back(self, edge: int, following: int) -> bool:
        return self.edges.course[edge] ^ 1 == self.edges.course[following]

    def as_signed(
        self, moves: list[EdgeSequence], restriction: Restriction, turn_deg: float
    ) -> list[EdgeSequence]:
        """Where a way runs on through the junction, its members allow several moves, and the sign says which."""
        edges = self.edges

        def misfit_deg(move: EdgeSequence, heading_deg: float) -> float:
            return abs((heading_deg - edges.end_heading_deg[move[0]] - turn_deg + 180) % 360 - 180)

        misfits = [misfit_deg(move, edges.start_heading_deg[move[-1]]) for move in moves]
        # The sign may be about a turn against a one-way, which is no move.
        wrong_ways = [
            misfit_deg(move, edges.end_heading_deg[arriving] + 180)
            for move in moves
            for arriving in self.of_ways(restriction.to_ways)
            if edges.target[arriving] == edges.source[move[-1]]
        ]
        most_deg = min(misfits + wrong_ways, default=0) + ALIKE_WITHIN_DEG
        return [move for move, misfit in zip(moves, misfits, strict=True) if misfit <= most_deg]


def restrict_turns(roads: RoadLines, edges: Edges, from_edge: Ints, to_edge: Ints) -> RestrictedTurns:
    junctions = _Junctions(roads, edges, from_edge, to_edge)
    banned: dict[EdgeSequence, set[Schedule]] = defaultdict(set)
    used_count = 0
    for restriction in roads.restrictions:
        sequences = _banned_sequences(restriction, junctions)
        used_count += sequences is not None
        for sequence in sequences or ():
            banned[sequence].add(restriction.schedule)

    prefixes = sorted({sequence[:end] for sequence in banned for end in range(2, len(sequence))})
    edge_count = len(edges.line)
    copy_of = {prefix: edge_count + position for position, prefix in enumerate(prefixes)}
    entries = sorted({sequence[0] for sequence in banned})
    new_turns, timed = [], []
    for state, history in [(edge, (edge,)) for edge in entries] + [(c, p) for p, c in copy_of.items()]:
        for following in junctions.after(history[-1]):
            endings = [(*history[start:], following) for start in range(len(history))]
            schedules = {schedule for ending in endings for schedule in banned.get(ending, ())}
            if ALWAYS not in schedules:
                turn = state, next((copy_of[e] for e in endings if e in copy_of), following)
                new_turns.append(turn)
                timed += [(*turn, schedule) for schedule in sorted(schedules)]

    is_untouched = ~np.isin(from_edge, entries)
    added = np.array(new_turns, from_edge.dtype).reshape(-1, 2)
    from_edge = np.concatenate([from_edge[is_untouched], added[:, 0]])
    to_edge = np.concatenate([to_edge[is_untouched], added[:, 1]])
    order = np.lexsort((to_edge, from_edge))
    original = np.concatenate([np.arange(edge_count), np.array([p[-1] for p in prefixes], np.int64)])
    return RestrictedTurns(original, from_edge[order], to_edge[order], used_count, timed)


def _banned_sequences(restriction: Restriction, junctions: _Junctions) -> list[EdgeSequence] | None:
    """None where the restriction describes no move that these roads have."""
    approaches = list(_approaches(restriction, junctions))
    exits = junctions.of_ways(restriction.to_ways, restriction.ends_forward)
    moves = [
        (*approach, following)
        for approach in approaches
        for following in junctions.after(approach[-1])
        if following in exits
    ]
    if restriction.from_ways == restriction.to_ways and not restriction.via_ways:
        # From a way onto itself is either back or onward, and only the tag says which.
        moves = [m for m in moves if junctions.turns_back(*m) == restriction.is_u_turn] or moves
    if restriction.turn_deg is not None and len(restriction.from_ways) == len(restriction.to_ways) == 1:
        moves = junctions.as_signed(moves, restriction, restriction.turn_deg)
    if not restriction.is_only:
        return moves or None
    if exits and not moves:
        return None
    # With no exits, the one legal way on lies outside the extract; the others are still banned.
    allowed = {move[:end] for move in moves or approaches for end in range(1, len(move) + 1)}
    on_the_way = allowed.difference(moves)
    steps = [(*prefix, following) for prefix in on_the_way for following in junctions.after(prefix[-1])]
    return [step for step in steps if step not in allowed] if allowed else None


def _approaches(restriction: Restriction, junctions: _Junctions) -> Iterator[EdgeSequence]:
    """Each way of driving off the `from` member and along the `via` members."""
    starts = sorted(junctions.of_ways(restriction.from_ways, restriction.starts_forward))
    if restriction.via_node is not None or not restriction.via_ways:
        starts = [edge for edge in starts if junctions.edges.target[edge] == restriction.via_node]
    if not restriction.via_ways:
        yield from ((edge,) for edge in starts)
        return
    via = junctions.of_ways(restriction.via_ways)
    members = [junctions.of_ways((way,)) for way in restriction.via_ways]
    for start in starts:
        pending: list[EdgeSequence] = [(start,)]
        # Each edge is walked once, so a tangle of via ways cannot multiply the paths.
        seen = {start}
        while pending:
            path = pending.pop()
            if not any(member.isdisjoint(path[1:]) for member in members):
                yield path
            for following in junctions.after(path[-1]):
                is_onward = following in via and not junctions.turns_back(path[-1], following)
                if is_onward and following not in seen and len(path) <= MAX_VIA_EDGES:
                    seen.add(following)
                    pending.append((*path, following))
