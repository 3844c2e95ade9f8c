"""The training loop of every neural ranker."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from pathrank.candidates import Searched
from pathrank.db import Connection
from pathrank.progress import progress
from pathrank.rankers.choices import Choices
from pathrank.train.stream import stream

# An nn.Module with `loss(batch)` to descend and `error(batch)` to stop by. A batch is a named tuple of tensors.
Network = Any
Prepare = Callable[[Choices], Any]


@dataclass(frozen=True)
class Schedule:
    most_epochs: int = 8
    patience: int = 2
    batch_queries: int = 32
    learning_rate: float = 0.005
    weight_decay: float = 0.05
    seed: int = 0


class Descent:
    """Trains a network, on a GPU where there is one, and keeps a running average of its weights."""

    def __init__(self, network: Network, schedule: Schedule, steps_an_epoch: int) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network = network.to(self.device)
        self.optimizer = torch.optim.AdamW(
            network.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
        )
        self.average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(1 - 2 / (steps_an_epoch + 2)))

    def learn(self, batches: Iterable[Any], advance: Callable[[int], None]) -> None:
        self.network.train()
        for batch in batches:
            self.optimizer.zero_grad()
            self.network.loss(self._on_device(batch)).backward()
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1)
            self.optimizer.step()
            self.average.update_parameters(self.network)
            advance(1)

    def error(self, batches: Iterable[Any]) -> float:
        averaged: Network = self.average.module.eval()
        with torch.no_grad():
            errors = [averaged.error(self._on_device(batch)).item() for batch in batches]
        return sum(errors) / max(len(errors), 1)

    def weights(self) -> dict[str, torch.Tensor]:
        return copy.deepcopy(self.average.module.state_dict())

    def _on_device(self, batch: Any) -> Any:
        return batch._make(tensor.to(self.device) for tensor in batch)


def fit(
    conn: Connection,
    network: Network,
    prepare: Prepare,
    training: Sequence[Searched],
    validation: Searched | None,
    schedule: Schedule,
) -> int:
    """Train, and leave the network on the CPU with the weights that did best on validation.

    Returns their epoch, which is 0 if training did not help. With no validation, every epoch is kept.
    """
    steps = sum(math.ceil(len(sample.query_ids) / schedule.batch_queries) for sample in training)
    descent = Descent(network, schedule, steps)

    def error(epoch: int) -> float:
        return -epoch if validation is None else descent.error(stream(conn, [validation], prepare))

    best_error, best_epoch, best_weights = error(0), 0, descent.weights()
    for epoch in range(1, schedule.most_epochs + 1):
        seed = 1000 * schedule.seed + epoch
        with progress(f"Training, epoch {epoch}", steps) as advance:
            descent.learn(
                stream(conn, training, prepare, batch_queries=schedule.batch_queries, seed=seed), advance
            )
        if (latest := error(epoch)) < best_error:
            best_error, best_epoch, best_weights = latest, epoch, descent.weights()
        elif epoch - best_epoch >= schedule.patience:
            break
    network.load_state_dict(best_weights)
    network.cpu()
    return best_epoch
