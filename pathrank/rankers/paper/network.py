"""The paper's ranker: a bidirectional GRU over a path's junctions, with heads for its score and its totals.

It sees one path at a time, and nothing of the roads but which junctions they join.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from pathrank.arrays import Floats
from pathrank.costs.sets import SLOT_COUNT
from pathrank.db import Connection
from pathrank.network.graph import RoadGraph, load_graph, number_junctions
from pathrank.rankers.base import Prediction
from pathrank.rankers.choices import Choices
from pathrank.rankers.models import Model, model_weights
from pathrank.rankers.paper.options import PaperSettings, Variant

CONTEXT_SIZE = 8
# Training hides this share of drivers and times, so that the row for "unknown" comes to mean the whole fleet.
CONTEXT_DROPOUT = 0.15


class Paths(NamedTuple):
    """A batch with no padding. Steps lie in order of time, and within a time the longest paths come first."""

    vertices: Tensor  # the different junctions of the batch
    steps: Tensor  # (2, step), rows of `vertices`: the paths read forwards, and backwards
    step_path: Tensor  # (step)
    paths_at_time: Tensor  # (time)
    driver: Tensor  # (path), as in History
    slot: Tensor  # (path)
    totals: Tensor  # (path, 3): log distance, time and fuel
    label: Tensor  # (path)


def log_totals(graph: RoadGraph, choices: Choices) -> Floats:
    return np.log1p(
        np.column_stack([choices.length_m, *map(choices.totals, (graph.travel_time_s, graph.fuel_ml))])
    )


class PathReader:
    def __init__(self, graph: RoadGraph) -> None:
        self.graph, self.junctions = graph, number_junctions(graph)

    def __call__(self, choices: Choices) -> Paths:
        first_steps, lengths = choices.starts[:-1], np.diff(choices.starts) + 1
        source, target = (side[choices.edge_id] for side in self.junctions)
        vertices, rows = np.unique(np.insert(target, first_steps, source[first_steps]), return_inverse=True)
        longest_first = np.argsort(-lengths, kind="stable")
        time, place = np.nonzero(np.arange(lengths.max())[:, None] < lengths[longest_first])
        path = longest_first[place]
        start = first_steps[path] + path
        steps = rows[np.stack([start + time, start + lengths[path] - 1 - time])]
        query = choices.path_query()
        whole = vertices, steps, path, np.bincount(time), choices.driver[query], choices.slot[query]
        real = log_totals(self.graph, choices), choices.label
        return Paths(*map(torch.from_numpy, whole), *(torch.tensor(x, dtype=torch.float32) for x in real))


class PaperNetwork(nn.Module):
    driver_keys: Tensor
    totals_mean: Tensor
    totals_scale: Tensor

    def __init__(self, settings: PaperSettings, vertex_count: int, driver_keys: Tensor) -> None:
        """`driver_keys` are sorted, and start with the 0 that stands for an unknown driver."""
        super().__init__()
        self.settings, width = settings, 2 * settings.hidden_size
        self.embedding = nn.Embedding(vertex_count, settings.embedding_size)
        self.embedding.requires_grad_(settings.variant != Variant.PR_A1)
        self.gru = nn.GRU(settings.embedding_size, settings.hidden_size, bidirectional=True)
        self.driver = nn.Embedding.from_pretrained(torch.zeros(len(driver_keys), CONTEXT_SIZE), freeze=False)
        self.slot = nn.Embedding.from_pretrained(torch.zeros(SLOT_COUNT, CONTEXT_SIZE), freeze=False)
        self.score_head = nn.Sequential(
            nn.Linear(width + 2 * CONTEXT_SIZE, width), nn.ReLU(), nn.Linear(width, 1)
        )
        self.totals_head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 3))
        self.register_buffer("driver_keys", driver_keys)
        self.register_buffer("totals_mean", torch.zeros(3))
        self.register_buffer("totals_scale", torch.ones(3))

    def forward(self, batch: Paths) -> tuple[Tensor, Tensor]:
        """Each path's score, and its totals on their scale."""
        encoded = self.encode(batch)
        row = torch.searchsorted(self.driver_keys, batch.driver).clamp(max=len(self.driver_keys) - 1)
        driver = self._or_unknown(row * (self.driver_keys[row] == batch.driver), self.settings.driver_context)
        slot = self._or_unknown(batch.slot, self.settings.time_context)
        score = self.score_head(torch.cat([encoded, self.driver(driver), self.slot(slot)], dim=1))
        return score.squeeze(1).sigmoid(), self.totals_head(encoded)

    def _or_unknown(self, rows: Tensor, is_used: bool) -> Tensor:
        # Drawn whether used or not, so that models with and without context train alike in all else.
        is_kept = torch.rand(len(rows), device=rows.device) >= CONTEXT_DROPOUT if self.training else True
        return rows * is_kept * is_used

    def encode(self, batch: Paths) -> Tensor:
        """(path, 2 × hidden): the most that each of the GRU's outputs reaches.

        This is what `self.gru` computes from a packed sequence, in a third of the time on a CPU: each
        junction is projected once for the whole batch, and both directions advance together.
        """
        size, path_count = self.settings.hidden_size, len(batch.label)
        input_weight, state_weight, input_bias, state_bias = (
            torch.stack([getattr(self.gru, f"{name}_l0"), getattr(self.gru, f"{name}_l0_reverse")])
            for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        # (2, vertex, 3 × hidden)
        by_vertex = self.embedding(batch.vertices) @ input_weight.mT + input_bias[:, None]
        rows = torch.cat([batch.steps[0], batch.steps[1] + len(batch.vertices)])
        by_step = by_vertex.flatten(0, 1).index_select(0, rows).unflatten(0, (2, -1))
        state, states = by_step.new_zeros(2, path_count, size), []
        state_weight, state_bias = state_weight.mT, state_bias[:, None]
        for inputs in by_step.split(batch.paths_at_time.tolist(), dim=1):
            state = state[:, : inputs.shape[1]]
            input_gates, input_new = inputs.split([2 * size, size], dim=2)
            state_gates, state_new = torch.baddbmm(state_bias, state, state_weight).split(
                [2 * size, size], dim=2
            )
            reset, update = (input_gates + state_gates).sigmoid().chunk(2, dim=2)
            state = torch.lerp(torch.addcmul(input_new, reset, state_new).tanh(), state, update)
            states.append(state)
        outputs = torch.cat(states, dim=1).transpose(0, 1).flatten(1)  # (step, 2 × hidden)
        floor = outputs.new_full((path_count, 2 * size), -2.0)  # below every output
        return floor.scatter_reduce(0, batch.step_path[:, None].expand_as(outputs), outputs, "amax")

    def loss(self, batch: Paths) -> Tensor:
        score, totals = self(batch)
        totals_error = nn.functional.mse_loss(totals, (batch.totals - self.totals_mean) / self.totals_scale)
        alpha = self.settings.alpha
        return (1 - alpha) * nn.functional.mse_loss(score, batch.label) + alpha * totals_error

    def error(self, batch: Paths) -> Tensor:
        return nn.functional.mse_loss(self(batch)[0], batch.label)


@dataclass(frozen=True)
class PaperRanker:
    network: PaperNetwork
    reader: PathReader

    def predict(self, choices: Choices) -> Prediction:
        with torch.inference_mode():
            score, _ = self.network.eval()(self.reader(choices))
        return Prediction(score.numpy(), is_score=True)


def load(conn: Connection, model: Model) -> PaperRanker:
    weights = safetensors.torch.load(model_weights(conn, model))
    settings = PaperSettings(**model.settings["network"])
    network = PaperNetwork(settings, len(weights["embedding.weight"]), weights["driver_keys"])
    network.load_state_dict(weights)
    return PaperRanker(network, PathReader(load_graph(conn)))
