"""The training loop of every neural ranker."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from pathrank.candidates.stage import Searched
from pathrank.optimizer import Adam
from pathrank.progress import progress
from pathrank.train.prepared import PreparedBatches

# An nn.Module with `loss(batch)` to descend and `error(batch)` to stop by. A batch is a named tuple of tensors.
Network = Any
MOST_GRADIENT_NORM = 1
LEAST_GAIN = 0.001  # the share by which the error must fall for training to go on


@dataclass(frozen=True)
class Schedule:
    most_epochs: int = 8
    patience: int = 2
    batch_queries: int = 32
    learning_rate: float = 0.005
    weight_decay: float = 0.05
    seed: int = 0


class Trainer:
    """Trains a network, on a GPU where there is one, and keeps a running average of its weights."""

    def __init__(self, network: Network, schedule: Schedule, steps_per_epoch: int) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network = network.to(self.device)
        self.optimizer, self.learning_rate = (
            Adam(network.parameters(), schedule.weight_decay),
            schedule.learning_rate,
        )
        self.average = AveragedModel(
            network, multi_avg_fn=get_ema_multi_avg_fn(1 - 2 / (steps_per_epoch + 2))
        )

    def learn(self, batches: Iterable[Any], advance: Callable[[int], None]) -> None:
        self.network.train()
        for batch in batches:
            self.network.loss(self._on_device(batch)).backward()
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), MOST_GRADIENT_NORM)
            self.optimizer.step(self.learning_rate)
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
    network: Network,
    batches: PreparedBatches,
    training: Sequence[Searched],
    validation: Searched,
    schedule: Schedule,
) -> int:
    """Train, and leave the network on the CPU with the weights that did best on validation.

    Returns their epoch, which is 0 if training did not help.
    """
    steps = _steps(training, schedule)
    trainer = Trainer(network, schedule, steps)
    read = partial(batches.read, batch_queries=schedule.batch_queries, seed=schedule.seed)
    errors, best_weights = [trainer.error(read([validation]))], trainer.weights()
    for epoch in range(1, schedule.most_epochs + 1):
        with progress(f"Training, epoch {epoch}", steps) as advance:
            trainer.learn(read(training, epoch=epoch), advance)
        errors.append(trainer.error(read([validation])))
        if errors[-1] < min(errors[:-1]):
            best_weights = trainer.weights()
        if min(errors) > (1 - LEAST_GAIN) * min(errors[: -schedule.patience], default=math.inf):
            break
    network.load_state_dict(best_weights)
    network.cpu()
    return errors.index(min(errors))


def fitted_once_more(
    network: Network, batches: PreparedBatches, samples: Sequence[Searched], schedule: Schedule
) -> Network:
    """A copy after one more epoch, with nothing to judge it by."""
    steps = _steps(samples, schedule)
    trainer = Trainer(copy.deepcopy(network), schedule, steps)
    with progress("Training on all samples", steps) as advance:
        trainer.learn(batches.read(samples, schedule.batch_queries, schedule.seed), advance)
    return trainer.average.module.cpu()


def _steps(samples: Sequence[Searched], schedule: Schedule) -> int:
    return sum(math.ceil(len(sample.query_ids) / schedule.batch_queries) for sample in samples)
