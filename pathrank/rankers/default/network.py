"""The default ranker's network: a multi-task model of a path's roads and turns that corrects the learned-cost score.

Its last layers start at zero, so before any training it says exactly what the learned costs say.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag
from torch.nn.utils.rnn import pack_sequence, pad_packed_sequence

from pathrank.rankers.default.costs import NO_PATH_LOGIT
from pathrank.rankers.default.features import CHOICE_FEATURES, MOVE_FEATURES, QUERY_FEATURES, Features

# These bring a run's sums to about 1.
LENGTH_SCALE, USUAL_RUN_STEPS, RUN_SCALE = 4, 16, 0.25
FIRST_ROUTE_TEMPERATURE = 0.033  # in the loss, scores this close share the first place


@dataclass(frozen=True)
class NetworkSettings:
    width: int = 32
    choice_weight: float = 0.1  # of the error in which candidate was nearest to the driven route
    choice_temperature: float = 0.05
    totals_weight: float = 0.02  # of the error in length, time and fuel
    first_route_weight: float = 0.3  # of how far the best-scored candidate falls short of the best
    move_features: int = MOVE_FEATURES
    choice_features: int = CHOICE_FEATURES
    # Released models read the runs in order, with a GRU. It doubles the time of training, and ranks no better.
    is_recurrent: bool = False


class Output(NamedTuple):
    score: Tensor  # (query, place)
    log_weight: Tensor  # (query, place)
    totals: Tensor  # (path, 3)


class SequenceNetwork(nn.Module):
    def __init__(self, settings: NetworkSettings, overlap_weight: float) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.read_move = nn.Sequential(nn.Linear(settings.move_features, width), nn.ReLU())
        # Reads a run. Stored weights fix its name.
        self.read_leg = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU())
        self.gru = (
            nn.GRU(width, width // 2, batch_first=True, bidirectional=True) if settings.is_recurrent else None
        )
        self.read_path = nn.Sequential(
            nn.Linear(3 * width + settings.choice_features + QUERY_FEATURES, 2 * width),
            nn.SiLU(),
        )
        self.utility_head = _zero_linear(2 * width + settings.choice_features, 1)
        self.score_head = _zero_linear(4 * width + QUERY_FEATURES, 2)
        self.totals_head = nn.Linear(3 * width, 3)
        self.overlap_weight = nn.Parameter(torch.tensor(overlap_weight))

    def forward(self, batch: Features) -> Output:
        def padded(by_path: Tensor) -> Tensor:
            return by_path.new_zeros(batch.is_path.shape + by_path.shape[1:]).index_put(
                (batch.is_path,), by_path
            )

        path_query = batch.is_path.nonzero()[:, 0]
        encoded, paths = self._encode(batch), batch.paths[:, : self.settings.choice_features]
        encoded = encoded - padded(encoded)[path_query, 0]  # what sets a path apart from the cheapest
        hidden = self.read_path(torch.cat([encoded, paths, batch.queries[path_query]], dim=1))
        correction = self.utility_head(torch.cat([hidden, paths], dim=1)).squeeze(1)
        log_weight = (batch.utility + padded(correction)).log_softmax(dim=1)
        weight = log_weight.exp()[:, :, None]
        overlap = (batch.similarity @ weight).squeeze(2)
        rivals = (padded(hidden) * weight).sum(dim=1)
        context = torch.cat([hidden, rivals[path_query], batch.queries[path_query]], dim=1)
        shift, slope = padded(self.score_head(context)).unbind(dim=2)
        logit = (self.overlap_weight + slope) * overlap + batch.offset + shift
        return Output(logit.sigmoid(), log_weight, self.totals_head(encoded))

    def _encode(self, batch: Features) -> Tensor:
        """(path, 3 × width)."""
        move = self.read_move(batch.moves[:, : self.settings.move_features].float())
        # Roads count by their length, and turns by their number.
        by_length, by_number = (
            embedding_bag(batch.step_move, move, batch.run_starts, mode="sum", per_sample_weights=weights)
            for weights in (LENGTH_SCALE * batch.step_length, None)
        )
        runs = torch.cat([by_length, by_number / USUAL_RUN_STEPS], dim=1)  # (run, 2 × width)
        counts, read = batch.run_counts, self.read_leg(runs)

        def along(by_run: Tensor) -> Tensor:
            return by_run.new_zeros(len(counts), by_run.shape[1]).index_add(
                0, torch.repeat_interleave(counts), by_run
            )

        if self.gru is None:
            return torch.cat([along(runs), RUN_SCALE * along(read)], dim=1)
        states = self.gru(pack_sequence(read.split(counts.tolist()), enforce_sorted=False))[0]
        return torch.cat([along(runs), pad_packed_sequence(states)[0].sum(dim=0) / counts[:, None]], dim=1)

    def loss(self, batch: Features) -> Tensor:
        output, settings = self(batch), self.settings
        totals_error = nn.functional.smooth_l1_loss(output.totals, batch.totals)
        return self._ranking_error(batch, output) + settings.totals_weight * totals_error

    def error(self, batch: Features) -> Tensor:
        return self._ranking_error(batch, self(batch))

    def _ranking_error(self, batch: Features, output: Output) -> Tensor:
        settings = self.settings
        score_error = ((output.score - batch.label) ** 2 * batch.is_path).sum(dim=1) / batch.is_path.sum(
            dim=1
        )
        nearest = (
            (batch.label / settings.choice_temperature)
            .masked_fill(~batch.is_path, NO_PATH_LOGIT)
            .softmax(dim=1)
        )
        choice_error = -(nearest * output.log_weight).sum(dim=1)
        is_first = (
            (output.score / FIRST_ROUTE_TEMPERATURE).masked_fill(~batch.is_path, NO_PATH_LOGIT).softmax(dim=1)
        )
        shortfall = batch.label.amax(dim=1) - (is_first * batch.label).sum(dim=1)
        return (
            score_error + settings.choice_weight * choice_error + settings.first_route_weight * shortfall
        ).mean()


def _zero_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
