"""The moves that the turn graph lacks or bans for now, as sequences of edges for other routers to avoid."""

from collections import defaultdict, deque
from collections.abc import Iterator

import numpy as np

from pathrank.arrays import Bools
from pathrank.network.graph import RoadGraph


def banned_sequences(graph: RoadGraph, is_banned: Bools) -> Iterator[tuple[int, ...]]:
    """Original edges that may not be driven in this order: two for a turn, more for a ban through a way."""
    original, starts, turn_to = (
        graph.original_id.tolist(),
        graph.turn_starts.tolist(),
        np.where(is_banned, 0, graph.turn_to).tolist(),
    )
    originals = np.flatnonzero(graph.original_id == np.arange(len(original)))[1:]
    leaving = defaultdict(set)
    for edge, junction in zip(originals.tolist(), graph.source[originals].tolist(), strict=True):
        leaving[junction].add(edge)

    def onward(edge: int) -> list[int]:
        return [entered for entered in turn_to[starts[edge] : starts[edge + 1]] if entered]

    def permitted(edge: int) -> set[int]:
        return {original[entered] for entered in onward(edge)}

    for edge, junction in zip(originals.tolist(), graph.target[originals].tolist(), strict=True):
        yield from ((edge, entered) for entered in sorted(leaving[junction] - permitted(edge)))

    # A copy stands for the shortest sequence that leads onto it.
    sequences: dict[int, tuple[int, ...]] = {}
    before_copies = np.intersect1d(
        graph.turn_from[graph.original_id[graph.turn_to] != graph.turn_to], originals
    )
    waiting: deque[tuple[int, tuple[int, ...]]] = deque((edge, (edge,)) for edge in before_copies.tolist())
    while waiting:
        edge, sequence = waiting.popleft()
        for copy in onward(edge):
            if original[copy] != copy and copy not in sequences:
                sequences[copy] = (*sequence, original[copy])
                waiting.append((copy, sequences[copy]))
                banned = permitted(original[copy]) - permitted(copy)
                yield from ((*sequences[copy], entered) for entered in sorted(banned))
