"""Fit edge and turn costs under which a router, seeing them through noise, drives as the drivers did.

Each step routes a batch of trips, raises the cost of what only the router used, and lowers that of what
only the driver used. Terms for a street, an edge, a turn and a time slot sit under a prior, so they stay
near zero until enough trips speak for them, and attributes decide until then.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from pathrank.arrays import Floats, Ints
from pathrank.attributes import edge_attributes, turn_attributes
from pathrank.costs.search import NOISE_WINDOWS, Steps, cheapest_steps, driven_steps, new_router
from pathrank.costs.sets import SLOT_COUNT
from pathrank.costs.stretches import stretches
from pathrank.graph import ROAD_CLASSES, RoadGraph
from pathrank.history import History


@dataclass(frozen=True)
class CostSettings:
    steps: int = 0
    least_batch: int = 96
    noise: float = 0.4
    learning_rate: float = 0.04
    edge_prior: float = 0.5
    stretch_prior: float = 0.5
    street_prior: float = 0.5
    turn_prior: float = 0.1
    slot_prior: float = 1
    shared_prior: float = 0.1
    guide: float = 0.6
    ratio: bool = True
    robust: float = 0.3
    passes: float = 1
    seed: int = 0


class CostModel(nn.Module):
    def __init__(self, graph: RoadGraph, travel_time_s: Floats) -> None:
        super().__init__()
        as_tensor = torch.as_tensor
        ingest_s = np.maximum(graph.travel_time_s, 0.01)
        slowness = np.log(np.maximum(travel_time_s, 0.01) / ingest_s)
        typical = np.median(slowness[0])
        self.log_time = as_tensor(np.log(ingest_s) + typical, dtype=torch.float32)
        self.slowness = as_tensor(slowness - typical, dtype=torch.float32)
        self.edge_attributes, self.turn_attributes = as_tensor(edge_attributes(graph)), as_tensor(turn_attributes(graph))
        self.road_class, self.original = as_tensor(graph.road_class).long(), as_tensor(graph.original_id).long()
        self.stretch, self.street = (as_tensor(stretches(graph, cell_m)).long() for cell_m in (500, np.inf))
        self.penalty_s = as_tensor(graph.turn_penalty_s, dtype=torch.float32)

        def zeros(*shape: int) -> nn.Parameter:
            return nn.Parameter(torch.zeros(shape))

        self.slowness_weight = zeros(1)
        self.edge_weights = zeros(self.edge_attributes.shape[1])
        self.turn_weights = zeros(self.turn_attributes.shape[1])
        self.turn_bias = zeros(1)
        self.by_class = zeros(len(ROAD_CLASSES))
        self.by_street = zeros(int(self.street.max()) + 1)
        self.by_stretch = zeros(int(self.stretch.max()) + 1)
        self.by_edge = zeros(len(ingest_s))
        self.by_turn = zeros(len(graph.turn_to))
        self.by_slot_class = zeros(SLOT_COUNT, len(ROAD_CLASSES))
        self.by_slot_stretch = zeros(SLOT_COUNT, len(self.by_stretch))

    def forward(self) -> tuple[Tensor, Tensor]:
        any_time = (
            self.log_time
            + self.edge_attributes @ self.edge_weights
            + self.by_class.index_select(0, self.road_class)
            + self.by_street.index_select(0, self.street)
            + self.by_stretch.index_select(0, self.stretch)
            + self.by_edge.index_select(0, self.original)
        )
        by_slot = (
            (0.5 + self.slowness_weight) * self.slowness
            + self.by_slot_class.index_select(1, self.road_class)
            + self.by_slot_stretch.index_select(1, self.stretch)
        )
        turn_level = 2 * (self.turn_attributes @ self.turn_weights + self.turn_bias + self.by_turn) - 1.5
        # (slot, edge), (turn)
        return torch.exp(any_time + by_slot), 8 * nn.functional.softplus(turn_level) + self.penalty_s


def fit_preferences(
    graph: RoadGraph, history: History, travel_time_s: Floats, settings: CostSettings, advance: Callable[[int], None]
) -> tuple[Floats, Floats]:
    """Costs by (slot, edge) and by (slot, turn), scaled so that the driven routes cost what they take."""
    model = CostModel(graph, travel_time_s)
    random = np.random.default_rng(settings.seed)
    count = len(history.trip_id)
    settings = replace(settings, steps=settings.steps or int(np.clip(count // 100, 80, 300)))
    priors = {
        "by_street": settings.street_prior,
        "by_stretch": settings.stretch_prior,
        "by_edge": settings.edge_prior,
        "by_turn": settings.turn_prior,
        "by_slot_stretch": settings.slot_prior,
        "by_slot_class": settings.slot_prior,
    }
    optimizer = torch.optim.Adam(
        [
            {"params": [values], "weight_decay": priors.get(name, settings.shared_prior) / count}
            for name, values in model.named_parameters()
        ],
        lr=settings.learning_rate,
        fused=True,
    )
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, settings.steps)
    batch_size = max(settings.least_batch, math.ceil(settings.passes * count / settings.steps))
    passes = math.ceil(batch_size * settings.steps / count)
    order = np.concatenate([random.permutation(count) for _ in range(passes)])
    router = new_router(graph, settings.noise, random)
    for routes in order[: batch_size * settings.steps].reshape(settings.steps, batch_size):
        edge_cost_s, turn_cost_s = model()
        driven = driven_steps(graph, history, routes)
        driven_s = _path_costs(graph, edge_cost_s, turn_cost_s, driven, history.slot[routes])
        per_m = driven_s.detach().sum().item() / max(graph.length_m[graph.turn_to[driven.turn]].sum(), 1)
        step_cost_s = edge_cost_s.detach().numpy().take(graph.turn_to, axis=1) + turn_cost_s.detach().numpy()
        windows = random.integers(NOISE_WINDOWS, size=batch_size)
        found = cheapest_steps(router, step_cost_s, history, routes, windows, settings.guide * per_m)
        found_s = _path_costs(graph, edge_cost_s, turn_cost_s, found, history.slot[routes])
        excess = torch.log(driven_s + 30) - torch.log(found_s + 30)
        weight = 1 / (1 + (excess.detach().clamp(min=0) / settings.robust) ** 2)
        if not settings.ratio:
            excess = (driven_s - found_s) / (driven_s.detach() + 30)
        optimizer.zero_grad()
        (weight * excess).mean().backward()
        optimizer.step()
        schedule.step()
        advance(1)

    with torch.no_grad():
        edge_cost_s, turn_cost_s = model()
        routes = order[: min(count, 5000)]
        driven, slots = driven_steps(graph, history, routes), history.slot[routes]
        cost_s = _path_costs(graph, edge_cost_s, turn_cost_s, driven, slots).sum().item()
        time_s = _path_costs(graph, torch.as_tensor(travel_time_s), model.penalty_s, driven, slots).sum().item()
        scale = time_s / cost_s if cost_s else 1
        edge_cost_s, turn_cost_s = (scale * edge_cost_s).numpy(), (scale * (turn_cost_s - model.penalty_s)).numpy()
    # What every way out of an edge costs belongs to the edge, so that edge costs mean something on their own.
    least_exit_s = np.full(len(graph.length_m), np.inf, np.float32)
    np.minimum.at(least_exit_s, graph.turn_from, turn_cost_s)
    least_exit_s[np.isinf(least_exit_s)] = 0
    turn_cost_s += graph.turn_penalty_s - least_exit_s[graph.turn_from]
    return edge_cost_s + least_exit_s, np.tile(turn_cost_s, (SLOT_COUNT, 1))


def _path_costs(graph: RoadGraph, edge_cost_s: Tensor, turn_cost_s: Tensor, steps: Steps, slots: Ints) -> Tensor:
    path = np.repeat(np.arange(len(slots)), np.diff(steps.starts))
    slot_edge = slots[path].astype(np.int64) * edge_cost_s.shape[1] + graph.turn_to[steps.turn]
    step_s = edge_cost_s.flatten().index_select(0, torch.as_tensor(slot_edge)) + turn_cost_s.index_select(
        0, torch.as_tensor(steps.turn).long()
    )
    return torch.zeros(len(slots)).index_add(0, torch.as_tensor(path), step_s)
