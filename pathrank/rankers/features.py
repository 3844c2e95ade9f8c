"""What the sequence model sees of a batch of candidates."""

from typing import NamedTuple

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from scipy.special import softmax
from torch import Tensor

from pathrank.arrays import Floats, Ints
from pathrank.attributes import edge_attributes, turn_attributes
from pathrank.costs.sets import SLOT_COUNT, Costs, load_costs
from pathrank.db import Connection
from pathrank.graph import ROAD_CLASSES, RoadGraph, load_graph
from pathrank.history import History
from pathrank.rankers.choices import Choices
from pathrank.rankers.costs import CostRanker, overlap
from pathrank.rankers.precedents import BOTH_END_GROUPS, GROUPS, Precedents

STEP_FEATURES = 6 + 11 + len(ROAD_CLASSES) + 10 + 3 * GROUPS
CHOICE_FEATURES = 13 + 2 * BOTH_END_GROUPS + 3 * GROUPS
QUERY_FEATURES = 4 + SLOT_COUNT + GROUPS


class Features(NamedTuple):
    """A leg is a run of a path's edges that the same rivals share: the model reads paths leg by leg."""

    steps: Tensor  # (step, STEP_FEATURES)
    step_length: Tensor  # (step), as a share of the query's cheapest path
    step_leg: Tensor  # (step)
    leg_counts: Tensor  # (path)
    paths: Tensor  # (path, CHOICE_FEATURES), relative to the rivals
    queries: Tensor  # (query, QUERY_FEATURES)
    is_path: Tensor  # (query, place)
    similarity: Tensor  # (query, place, place)
    utility: Tensor  # (query, place), by the learned costs alone
    offset: Tensor  # (query, place), the learned-cost score's terms other than overlap
    totals: Tensor  # (path, 3): log length, time and fuel against those of the cheapest path
    label: Tensor  # (query, place)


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

    def _bearings(self, choices: Choices, step_query: Ints) -> Floats:
        """(step, 3): how far each edge heads for the destination, and lies to the side of the straight line."""
        start, end = self.edge_ends[choices.edge_id].T
        origin, destination = (
            _as_complex(xy_m)[step_query] for xy_m in (choices.origin_xy_m, choices.destination_xy_m)
        )
        heading = (end - start) * np.conj(destination - start)
        heading /= np.abs(heading) + 1
        aside = ((end - origin) * np.conj(destination - origin)).imag / (
            np.abs(destination - origin) ** 2 + 1e4
        )
        return np.column_stack([heading.real, heading.imag, np.tanh(4 * np.abs(aside))])

    def __call__(self, choices: Choices) -> Features:
        graph, costs = self.graph, self.costs[choices.cost_set_id]
        edge, first_steps, path_query = choices.edge_id, choices.starts[:-1], choices.path_query()
        step_path = np.repeat(np.arange(len(path_query)), np.diff(choices.starts))
        step_query, slot = path_query[step_path], choices.step_slot()
        utility = self.prior.utility(choices)
        weight = softmax(utility, axis=1)
        turn, rival_share, starts_leg = _walk(graph, choices, weight)
        evidence = self.precedents.evidence(choices, turn)

        def along(by_step: Floats) -> Floats:
            return np.add.reduceat(by_step, first_steps)

        def against_cheapest(by_path: Floats) -> Floats:
            return by_path - choices.of_cheapest(by_path)

        step_m = (graph.length_m[edge] * choices.share).astype(np.float32)
        done_m = np.cumsum(step_m, dtype=np.float64) - step_m
        done_m -= done_m[first_steps][step_path]
        time_s = costs.travel_time_s[slot, edge] + 0.01
        turn_cost_s = np.where(turn < 0, 0, costs.turn_cost_s[slot, np.maximum(turn, 0)])
        edge_share = evidence.on_edge / (evidence.weight[step_query] + 0.5)
        # Of the past trips on the edge before, the share that turned this way; 1 where there were none.
        before = np.where(turn[:, None] < 0, 0, np.roll(evidence.on_edge, 1, axis=0))
        surprise = np.log(
            np.minimum((np.maximum(evidence.on_turn, 0) + 0.5) / (np.maximum(before, 0) + 0.5), 1)
        )
        log_count = np.log1p(np.maximum(evidence.on_edge, 0))
        steps = np.column_stack(
            [
                self.edge_attributes[edge],
                self.turn_attributes[turn],
                np.log((costs.edge_cost_s[slot, edge] + 0.01) / time_s),
                np.log(time_s / (graph.travel_time_s[edge] + 0.01)),
                np.log1p(turn_cost_s / 5),
                rival_share,
                np.exp(-done_m / 200),
                np.exp((done_m + step_m - choices.length_m[step_path]) / 200),
                done_m / (choices.length_m[step_path] + 1),
                self._bearings(choices, step_query),
                edge_share,
                surprise / 2,
                log_count / 4,
            ]
        )

        cheapest_m = choices.padded(choices.length_m)[:, 0] + 100
        totals = [
            choices.length_m + 100,
            choices.totals(costs.travel_time_s) + 10,
            choices.totals(graph.fuel_ml) + 10,
        ]
        log_totals = against_cheapest(np.log(np.column_stack(totals)))
        shared = overlap(choices, weight)
        length_share = (step_m / (choices.length_m[step_path] + 1))[:, None]
        both_ends = evidence.similarity / (evidence.weight[path_query, :BOTH_END_GROUPS, None] + 0.5)
        paths = np.column_stack(
            [
                5 * log_totals,
                5 * against_cheapest(np.log(choices.cost + 30)),
                np.log1p(against_cheapest(choices.cost).clip(0) / 30),
                np.log(choices.votes),
                np.log1p(choices.start_gap_m / 10),
                np.log1p(choices.end_gap_m / 10),
                np.tanh(_offsets_to_right(graph, choices) / 8),
                np.tanh(against_cheapest(along(turn_cost_s)) / 60),
                2 * weight[choices.is_path],
                2 * shared,
                4 * both_ends.reshape(len(path_query), -1),
                4 * against_cheapest(along(edge_share * length_share)),
                against_cheapest(along(surprise)) / 4,
                against_cheapest(along(log_count * length_share)),
            ]
        )
        crow_m = np.linalg.norm(choices.origin_xy_m - choices.destination_xy_m, axis=1) + 100
        log_km = np.log(cheapest_m / 1000)
        queries = np.column_stack(
            [
                log_km,
                np.log(cheapest_m / crow_m),
                np.log(choices.is_path.sum(axis=1)) / 2,
                choices.padded(shared).max(axis=1),
                np.eye(SLOT_COUNT)[choices.slot],
                # The size of the fleet is the same for all its queries, and grows at the refit.
                np.log1p(evidence.weight) / 3 * (np.arange(GROUPS) < GROUPS - 1),
            ]
        )

        def floats(values: Floats) -> Tensor:
            return torch.from_numpy(values.astype(np.float32))

        return Features(
            steps=floats(steps),
            step_length=floats(step_m / cheapest_m[step_query]),
            step_leg=torch.as_tensor(np.cumsum(starts_leg) - 1),
            leg_counts=torch.as_tensor(along(starts_leg)),
            paths=floats(paths),
            queries=floats(queries),
            is_path=torch.as_tensor(choices.is_path),
            similarity=floats(choices.similarity),
            utility=floats(utility),
            offset=floats(choices.padded(self.prior.offset(choices))),
            totals=floats(5 * log_totals),
            label=floats(choices.padded(choices.label)),
        )


def _as_complex(xy_m: Floats) -> NDArray[np.complex128]:
    return xy_m[:, 0] + 1j * xy_m[:, 1]


@njit(cache=True, nogil=True)
def _walk(graph: RoadGraph, choices: Choices, weight: Floats) -> tuple[Ints, Floats, Ints]:
    """For each step: the turn onto it, the weight of the paths that use its edge, and whether a leg starts."""
    turn = np.full(len(choices.edge_id), -1, np.int32)
    rival_share = np.zeros(len(turn), np.float32)
    starts_leg = np.zeros(len(turn), np.int64)
    share = np.zeros(len(graph.length_m), np.float32)
    first_path = 0
    for row in range(len(choices.query_id)):
        starts = choices.starts[first_path : first_path + choices.is_path[row].sum() + 1]
        for place in range(len(starts) - 1):
            for step in range(starts[place], starts[place + 1]):
                share[choices.edge_id[step]] += weight[row, place]
        for place in range(len(starts) - 1):
            for step in range(starts[place], starts[place + 1]):
                edge, previous = choices.edge_id[step], choices.edge_id[step - 1]
                rival_share[step] = share[edge]
                starts_leg[step] = step == starts[place] or abs(share[edge] - share[previous]) > 0.01
                if step > starts[place]:
                    for onto in range(graph.turn_starts[previous], graph.turn_starts[previous + 1]):
                        if graph.turn_to[onto] == edge:
                            turn[step] = onto
        for step in range(starts[0], starts[-1]):
            share[choices.edge_id[step]] = 0
        first_path += len(starts) - 1
    return turn, rival_share, starts_leg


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
