"""What a query's candidates have in common.

A move is an edge with the turn onto it. Most of a query's moves lie on several of its paths, and are described
once. A run is a sequence of a path's steps that the same rival paths share.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from pathrank.arrays import Floats, Ints
from pathrank.network.graph import RoadGraph
from pathrank.rankers.choices import Choices

LEAST_SHARE_CHANGE = 0.01  # in the rivals' share of an edge, that starts a new run


class Walk(NamedTuple):
    step_turn: Ints  # -1 for a path's first step
    step_move: Ints
    first_step: Ints  # by move: where the cheapest path that has it makes it
    rival_share: Floats  # by move: the weight of the paths that use its edge
    run_starts: Ints  # by run: its first step


@njit(cache=True, nogil=True)
def walk_paths(graph: RoadGraph, choices: Choices, weight: Floats) -> Walk:
    """`weight` is by (query, place)."""
    count = len(choices.edge_id)
    step_turn, step_move = np.full(count, -1, np.int32), np.empty(count, np.int64)
    first_step, rival_share = np.empty(count, np.int64), np.empty(count, np.float32)
    starts_run = np.zeros(count, np.bool_)
    share = np.zeros(len(graph.length_m), np.float32)
    move_of = np.zeros(len(graph.turn_to), np.int32)  # by turn, plus 1
    first_path = moves = 0
    for row in range(len(choices.query_id)):
        starts, first_move = choices.starts[first_path : first_path + choices.is_path[row].sum() + 1], moves
        for place in range(len(starts) - 1):
            for step in range(starts[place], starts[place + 1]):
                share[choices.edge_id[step]] += weight[row, place]
        for place in range(len(starts) - 1):
            for step in range(starts[place], starts[place + 1]):
                edge, previous = choices.edge_id[step], choices.edge_id[step - 1]
                starts_run[step] = (
                    step == starts[place] or abs(share[edge] - share[previous]) > LEAST_SHARE_CHANGE
                )
                if step > starts[place]:
                    for onto in range(graph.turn_starts[previous], graph.turn_starts[previous + 1]):
                        if graph.turn_to[onto] == edge:
                            step_turn[step] = onto
                turn = step_turn[step]
                if turn >= 0 and move_of[turn] > first_move:
                    step_move[step] = move_of[turn] - 1
                    continue
                step_move[step], first_step[moves], rival_share[moves] = moves, step, share[edge]
                moves += 1
                if turn >= 0:
                    move_of[turn] = moves
        for step in range(starts[0], starts[-1]):
            share[choices.edge_id[step]] = 0
        first_path += len(starts) - 1
    return Walk(step_turn, step_move, first_step[:moves], rival_share[:moves], np.flatnonzero(starts_run))
