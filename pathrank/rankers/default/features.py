"""What the sequence model sees of a batch of candidates."""

from typing import NamedTuple

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import softmax
from torch import Tensor

from pathrank.arrays import Floats, Ints
from pathrank.costs.sets import COST_SMOOTHING_S, LEAST_TIME_S, SLOT_COUNT, Costs, load_costs
from pathrank.db import Connection
from pathrank.history.routes import History
from pathrank.network.attributes import edge_attributes, turn_attributes
from pathrank.network.graph import ROAD_CLASSES, RoadGraph, load_graph
from pathrank.rankers.choices import Choices
from pathrank.rankers.default.costs import CostRanker, overlap
from pathrank.rankers.default.precedents import (
    BOTH_END_GROUPS,
    FLEET,
    GROUPS,
    PASSING_GROUPS,
    SAME_ENDS,
    Evidence,
    Precedents,
)
from pathrank.rankers.default.walk import walk_paths

# New features of moves and paths go last, as a stored network reads only as many as it was trained on.
END_GROUPS = GROUPS - PASSING_GROUPS
MOVE_FEATURES = 6 + 11 + len(ROAD_CLASSES) + 10 + 3 * PASSING_GROUPS + 2 * END_GROUPS
CHOICE_FEATURES = 13 + 2 * BOTH_END_GROUPS + 3 * PASSING_GROUPS + 2 + 5 * END_GROUPS
QUERY_FEATURES = 4 + SLOT_COUNT + PASSING_GROUPS + 2

# Stored networks were trained on these values. The other factors below only bring each feature to about 1.
PSEUDO_COUNT = 0.5  # trips, added to both sides of a share
END_PSEUDO_COUNT = 0.25  # the same for the trips that began or ended here, which are fewer
NEAR_END_M = 200  # nearness to a path's end falls to 1/e over this distance
LENGTH_SMOOTHING_M = 100  # added before a ratio of lengths is taken
LOG_RATIO_SCALE = 5


class Features(NamedTuple):
    """Moves and runs are as in walk.py."""

    moves: Tensor  # (move, MOVE_FEATURES), in half precision as it is most of a batch
    step_move: Tensor  # (step)
    step_length: Tensor  # (step), as a share of the query's cheapest path
    run_starts: Tensor  # (run), its first step
    run_counts: Tensor  # (path)
    paths: Tensor  # (path, CHOICE_FEATURES), relative to the rivals
    queries: Tensor  # (query, QUERY_FEATURES)
    is_path: Tensor  # (query, place)
    similarity: Tensor  # (query, place, place)
    utility: Tensor  # (query, place), by the learned costs alone
    offset: Tensor  # (query, place), the learned-cost score's terms other than overlap
    totals: Tensor  # (path, 3): log length, time and fuel against those of the cheapest path
    label: Tensor  # (query, place)
    precedents: Tensor  # (query), the past trips between the same two places, weighted by nearness


class FeatureMaker:
    def __init__(
        self, conn: Connection, history: History, cost_set_ids: list[int], prior: CostRanker
    ) -> None:
        self.graph = graph = load_graph(conn)
        self.prior = prior
        self.precedents = Precedents(graph, history)
        self.costs: dict[int, Costs] = {set_id: load_costs(conn, set_id) for set_id in cost_set_ids}
        classes = np.eye(len(ROAD_CLASSES), dtype=np.float32)[graph.road_class]
        self.edge_attributes = np.hstack([edge_attributes(graph), classes])
        self.edge_ends = _as_complex(graph.point_xy_m)[
            np.c_[graph.point_starts[:-1], graph.point_starts[1:] - 1]
        ]
        # A path's first step has the turn -1, which is this last row.
        self.turn_attributes = np.pad(turn_attributes(graph), ((0, 1), (0, 0)))

    def _bearings(self, choices: Choices, edge: Ints, query: Ints) -> list[Floats]:
        """How far each edge heads for the destination, and lies to the side of the straight line."""
        start, end = self.edge_ends[edge].T
        origin, destination = (
            _as_complex(xy_m)[query] for xy_m in (choices.origin_xy_m, choices.destination_xy_m)
        )
        heading = (end - start) * np.conj(destination - start)
        heading /= np.abs(heading) + 1
        aside = ((end - origin) * np.conj(destination - origin)).imag / (
            np.abs(destination - origin) ** 2 + 1e4
        )
        return [heading.real, heading.imag, np.tanh(4 * np.abs(aside))]

    def __call__(self, choices: Choices) -> Features:
        graph, costs, path_query = self.graph, self.costs[choices.cost_set_id], choices.path_query()
        utility = self.prior.utility(choices)
        weight = softmax(utility, axis=1)
        walk = walk_paths(graph, choices, weight)
        evidence = self.precedents.evidence(choices, walk.step_turn)
        step = walk.first_step  # by move, as are the arrays below
        path = np.searchsorted(choices.starts, step, side="right") - 1
        edge, turn, query = choices.edge_id[step], walk.step_turn[step], path_query[path]
        slot, path_m = choices.slot[query], choices.length_m[path]

        step_m = (graph.length_m[choices.edge_id] * choices.share).astype(np.float32)
        done_m = np.cumsum(step_m, dtype=np.float64) - step_m
        done_m = done_m[step] - done_m[choices.starts[path]]
        time_s = costs.travel_time_s[slot, edge] + LEAST_TIME_S
        turn_cost_s = np.where(turn < 0, 0, costs.turn_cost_s[slot, np.maximum(turn, 0)])
        end_share, end_log_probability = _end_shares(evidence, step, turn, query)
        passing = slice(PASSING_GROUPS)
        on_edge, on_turn = evidence.on_edge[step, passing].clip(0), evidence.on_turn[step, passing].clip(0)
        edge_share = on_edge / (evidence.weight[query, passing] + PSEUDO_COUNT)
        # Of the past trips on the edge before, the share that turned this way; 1 where there were none.
        before = np.where(turn[:, None] < 0, 0, evidence.on_edge[step - 1, passing].clip(0))
        turn_log_probability = np.log(np.minimum((on_turn + PSEUDO_COUNT) / (before + PSEUDO_COUNT), 1))
        log_count = np.log1p(on_edge)
        measures = [
            np.log((costs.edge_cost_s[slot, edge] + LEAST_TIME_S) / time_s),
            np.log(time_s / (graph.travel_time_s[edge] + LEAST_TIME_S)),
            np.log1p(turn_cost_s / 5),
            walk.rival_share,
            np.exp(-done_m / NEAR_END_M),
            np.exp((done_m + step_m[step] - path_m) / NEAR_END_M),
            done_m / (path_m + 1),
            *self._bearings(choices, edge, query),
        ]
        moves = np.hstack(
            [
                self.edge_attributes[edge],
                self.turn_attributes[turn],
                np.transpose(measures),
                edge_share,
                turn_log_probability / 2,
                log_count / 4,
                end_share,
                end_log_probability / 2,
            ],
            dtype=np.float32,
        )

        def against_cheapest(by_path: Floats) -> Floats:
            return by_path - choices.of_cheapest(by_path)

        def sum_along(by_move: Floats) -> Floats:
            return csr_array((np.ones_like(step_m), walk.step_move, choices.starts)) @ by_move

        def mean_along(by_move: Floats) -> Floats:
            metres = csr_array((step_m, walk.step_move, choices.starts))
            return metres @ by_move / (choices.length_m[:, None] + 1)

        cheapest_m = choices.padded(choices.length_m)[:, 0] + LENGTH_SMOOTHING_M
        totals = [
            choices.length_m + LENGTH_SMOOTHING_M,
            choices.totals(costs.travel_time_s) + 10,
            choices.totals(graph.fuel_ml) + 10,
        ]
        log_totals = against_cheapest(np.log(np.column_stack(totals)))
        shared = overlap(choices, weight)
        both_ends = evidence.similarity / (evidence.weight[path_query, :BOTH_END_GROUPS, None] + PSEUDO_COUNT)
        paths = np.column_stack(
            [
                LOG_RATIO_SCALE * log_totals,
                LOG_RATIO_SCALE * against_cheapest(np.log(choices.cost + COST_SMOOTHING_S)),
                np.log1p(against_cheapest(choices.cost).clip(0) / 30),
                choices.log_votes(),
                np.log1p(choices.start_gap_m / 10),
                np.log1p(choices.end_gap_m / 10),
                np.tanh(_offsets_to_right(graph, choices) / 8),
                np.tanh(against_cheapest(sum_along(turn_cost_s)) / 60),
                2 * weight[choices.is_path],
                2 * shared,
                4 * both_ends.reshape(len(path_query), -1),
                4 * against_cheapest(mean_along(edge_share)),
                against_cheapest(sum_along(turn_log_probability)) / 4,
                against_cheapest(mean_along(log_count)),
                np.log1p(np.nan_to_num(np.c_[choices.start_error_deg, choices.end_error_deg]) / 10),
                4 * against_cheapest(mean_along(end_share)),
                against_cheapest(sum_along(end_log_probability)) / 4,
                2 * end_share[walk.step_move[choices.starts[:-1]]],
                2 * end_share[walk.step_move[choices.starts[1:] - 1]],
                np.log1p(evidence.weight[path_query, PASSING_GROUPS:]) / 3,
            ]
        )
        straight_m = (
            np.linalg.norm(choices.origin_xy_m - choices.destination_xy_m, axis=1) + LENGTH_SMOOTHING_M
        )
        log_km = np.log(cheapest_m / 1000)
        queries = np.column_stack(
            [
                log_km,
                np.log(cheapest_m / straight_m),
                np.log(choices.is_path.sum(axis=1)) / 2,
                choices.padded(shared).max(axis=1),
                np.eye(SLOT_COUNT)[choices.slot],
                # The size of the fleet is the same for all its queries, and grows at the refit.
                np.log1p(evidence.weight[:, passing]) / 3 * (np.arange(PASSING_GROUPS) != FLEET),
                choices.padded(choices.has_headings())[:, 0],
            ]
        )

        def floats(values: Floats) -> Tensor:
            return torch.from_numpy(values.astype(np.float32, copy=False))

        return Features(
            moves=floats(moves).half(),
            step_move=torch.as_tensor(walk.step_move),
            step_length=floats(step_m / cheapest_m[query][walk.step_move]),
            run_starts=torch.as_tensor(walk.run_starts),
            run_counts=torch.as_tensor(np.diff(np.searchsorted(walk.run_starts, choices.starts))),
            paths=floats(paths),
            queries=floats(queries),
            is_path=torch.as_tensor(choices.is_path),
            similarity=floats(choices.similarity),
            utility=floats(utility),
            offset=floats(choices.padded(self.prior.offset(choices))),
            totals=floats(LOG_RATIO_SCALE * log_totals),
            label=floats(choices.padded(choices.label)),
            precedents=floats(evidence.weight[:, SAME_ENDS]),
        )


def _end_shares(evidence: Evidence, step: Ints, turn: Ints, query: Ints) -> tuple[Floats, Floats]:
    """By move, of the trips that began or ended here: the share on its edge, and the log of that which chose it."""
    groups, is_first = slice(PASSING_GROUPS, None), turn[:, None] < 0
    on_edge, weight = evidence.on_edge[step, groups], evidence.weight[query, groups]
    chose = np.where(is_first, on_edge, evidence.on_turn[step, groups]) + END_PSEUDO_COUNT
    could_choose = np.where(is_first, weight, evidence.on_edge[step - 1, groups]) + END_PSEUDO_COUNT
    return on_edge / (weight + END_PSEUDO_COUNT), np.log(np.minimum(chose / could_choose, 1))


def _as_complex(xy_m: Floats) -> NDArray[np.complex128]:
    return xy_m[:, 0] + 1j * xy_m[:, 1]


@njit(cache=True, nogil=True)
def _offsets_to_right(graph: RoadGraph, choices: Choices) -> Floats:
    """(path, end): how far the query's point lies to the right of the road. The kerb hints at the heading."""
    offsets_m = np.zeros((len(choices.cost), 2))
    xy, path_query = graph.point_xy_m, np.nonzero(choices.is_path)[0]
    for path, row in enumerate(path_query):
        for end in range(2):
            edge = choices.edge_id[choices.starts[path + end] - end]
            x, y = choices.destination_xy_m[row] if end else choices.origin_xy_m[row]
            left_m = graph.length_m[edge] * (
                choices.end_fraction[path] if end else choices.start_fraction[path]
            )
            for point in range(graph.point_starts[edge], graph.point_starts[edge + 1] - 1):
                east_m, north_m = xy[point + 1, 0] - xy[point, 0], xy[point + 1, 1] - xy[point, 1]
                segment_m = np.hypot(east_m, north_m) + 1e-6
                offsets_m[path, end] = (
                    (x - xy[point, 0]) * north_m - (y - xy[point, 1]) * east_m
                ) / segment_m
                left_m -= segment_m
                if left_m <= 0:
                    break
    return offsets_m
