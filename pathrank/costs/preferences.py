"""Fit edge and turn costs under which a router, seeing them through noise, drives as the drivers did.

Each step routes a batch of trips, raises the cost of what only the router used, and lowers that of what
only the driver used. Terms for a street, an edge, a turn and a time slot sit under a prior, so they stay
near zero until enough trips speak for them, and attributes decide until then.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pathrank.arrays import Floats, Ints
from pathrank.costs.map_prior import MapPrior
from pathrank.costs.search import NOISE_WINDOWS, Steps, cheapest_steps, driven_steps, new_router
from pathrank.costs.sets import COST_SMOOTHING_S, LEAST_TIME_S, SLOT_COUNT
from pathrank.history.routes import History
from pathrank.network.area import Area, whole_area
from pathrank.network.attributes import edge_attributes, turn_attributes
from pathrank.network.graph import ROAD_CLASSES, RoadGraph, stored_edges
from pathrank.network.stretches import streets, stretches
from pathrank.optimizer import Adam

TRIPS_PER_STEP = 96  # or more, once the steps are at their limit
FEWEST_BATCHES, LEAST_BATCH_TRIPS = 4, 16  # a small history gets smaller batches
MOST_STEPS, MOST_SEARCHES = 400, 100_000  # but every trip is searched once
TIME_ELASTICITY = 0.5  # of an edge's cost with respect to its observed time, where the fit starts
# A turn costs TURN_SCALE_S * softplus(TURN_TERM_SCALE * its terms + TURN_START_LOGIT), which starts at 1.6 s.
TURN_SCALE_S, TURN_TERM_SCALE, TURN_START_LOGIT = 8, 2, -1.5
SCALING_ROUTES = 5000  # the sample on which costs are scaled to seconds
NOISE = 0.55  # without it, the fit would stop as soon as the driven route was barely the cheapest
ODD_TRIP_EXCESS = 0.3  # a trip dearer than the router's route by this log ratio counts half
# The weight of each term's pull toward zero, in trips.
PRIORS = {
    "by_street": 2,
    "by_stretch": 0.4,
    "by_edge": 0.4,
    "by_turn": 0.04,
    "by_slot_class": 1,
    "by_slot_stretch": 1,
}
ATTRIBUTE_PRIOR = 0.1
MAP_PRIOR = 500  # the weight of the imagined journeys


class Effort(NamedTuple):
    passes: float  # over the trips
    fewest_steps: int


# Noise decides each search, so costs improve for many passes. Those that answer users' queries get the most.
ROUGH, USUAL, LONG = Effort(2.4, 40), Effort(2.4, 80), Effort(8, 250)


class Descent(NamedTuple):
    learning_rate: float  # divided by the square root of the number of steps, and falling linearly to 0
    guide_share: float  # of the mean cost of a metre, as A*'s heuristic; with more, fewer detours are tried


GENTLE, THOROUGH = Descent(0.4, 0.8), Descent(0.8, 0.6)
FEWEST_THOROUGH_ROUTES = 4000  # fewer can be overfitted


class CostModel(nn.Module):
    def __init__(self, graph: RoadGraph, travel_time_s: Floats, typical: float | None = None) -> None:
        super().__init__()
        ingest_s = np.maximum(graph.travel_time_s, LEAST_TIME_S)
        slowness = np.log(np.maximum(travel_time_s, LEAST_TIME_S) / ingest_s, order="C")
        self.typical = typical = (
            float(np.median(slowness[0, stored_edges(graph)])) if typical is None else typical
        )
        self.log_time = torch.as_tensor(np.log(ingest_s) + typical).float()
        self.slowness = torch.as_tensor(slowness - typical).float()
        self.edge_attributes = torch.as_tensor(edge_attributes(graph))
        self.turn_attributes = torch.as_tensor(turn_attributes(graph))
        self.road_class = torch.as_tensor(graph.road_class).long()
        self.original = torch.as_tensor(graph.original_id).long()
        self.stretch = torch.as_tensor(stretches(graph)).long()
        self.street = torch.as_tensor(streets(graph)).long()
        self.penalty_s = torch.as_tensor(graph.turn_penalty_s).float()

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
        """Seconds by (slot, edge) and by turn."""
        any_time = (
            self.log_time
            + self.edge_attributes @ self.edge_weights
            + self.by_class.index_select(0, self.road_class)
            + self.by_street.index_select(0, self.street)
            + self.by_stretch.index_select(0, self.stretch)
            + self.by_edge.index_select(0, self.original)
        )
        by_slot = (
            (TIME_ELASTICITY + self.slowness_weight) * self.slowness
            + self.by_slot_class.index_select(1, self.road_class)
            + self.by_slot_stretch.index_select(1, self.stretch)
        )
        turn_logit = (
            TURN_TERM_SCALE * (self.turn_attributes @ self.turn_weights + self.turn_bias + self.by_turn)
            + TURN_START_LOGIT
        )
        return torch.exp(any_time + by_slot), TURN_SCALE_S * nn.functional.softplus(
            turn_logit
        ) + self.penalty_s

    @torch.no_grad()
    def beyond(self, area: Area, graph: RoadGraph, travel_time_s: Floats) -> "CostModel":
        """This model of an area, for the whole graph. Outside the area, only attributes and classes count."""
        whole, edges = CostModel(graph, travel_time_s, self.typical), torch.as_tensor(area.edge_ids)
        for name, values in whole.named_parameters():
            if name not in PRIORS or name == "by_slot_class":
                values.copy_(self.get_parameter(name))
        whole.by_street[whole.street[edges]] = self.by_street[self.street]
        whole.by_stretch[whole.stretch[edges]] = self.by_stretch[self.stretch]
        whole.by_slot_stretch[:, whole.stretch[edges]] = self.by_slot_stretch[:, self.stretch]
        whole.by_edge[edges], whole.by_turn[torch.as_tensor(area.turns)] = self.by_edge, self.by_turn
        return whole


def fit_preferences(
    graph: RoadGraph,
    history: History,
    travel_time_s: Floats,
    area: Area | None = None,
    effort: Effort = USUAL,
) -> tuple[Floats, Floats]:
    """Costs by (slot, edge) and by (slot, turn), scaled so that the driven routes cost what they take.

    The fit keeps to the `area`, which must hold the routes. A rough one serves only queries like those routes.
    """
    area = area or whole_area(graph)
    within = history._replace(edge_ids=area.renumbered(history.edge_ids))
    model = CostModel(area.graph, travel_time_s[:, area.edge_ids])
    priors = {name: PRIORS.get(name, ATTRIBUTE_PRIOR) for name, _ in model.named_parameters()}
    map_prior = (
        MapPrior(area.graph, within) if (area.graph.component == 1).any() and effort != ROUGH else None
    )
    descent = THOROUGH if len(history.trip_id) >= FEWEST_THOROUGH_ROUTES else GENTLE
    routes = descend(area.graph, within, model, priors, effort, descent, map_prior)
    routes = routes[:SCALING_ROUTES]
    if area.graph is not graph:
        model = model.beyond(area, graph, travel_time_s)
    begins, ends = between_junctions(history)
    sample = driven_steps(graph, history.edge_ids, begins[routes], ends[routes])
    return _in_seconds(graph, model, travel_time_s, sample, history.slot[routes])


def descend(
    graph: RoadGraph,
    history: History,
    model: nn.Module,
    priors: dict[str, float],
    effort: Effort,
    descent: Descent = GENTLE,
    map_prior: MapPrior | None = None,
) -> Ints:
    """Fit a model that gives costs as CostModel does. Returns the routes in a random order."""
    random, count = np.random.default_rng(0), len(history.trip_id)
    searches = max(min(effort.passes * count, MOST_SEARCHES), count)
    step_count = int(np.clip(searches // TRIPS_PER_STEP, effort.fewest_steps, MOST_STEPS))
    batch_size = max(
        min(TRIPS_PER_STEP, count // FEWEST_BATCHES + LEAST_BATCH_TRIPS), int(searches // step_count) + 1
    )
    order = np.concatenate(
        [random.permutation(count) for _ in range(math.ceil(batch_size * step_count / count))]
    )
    optimizer = Adam(model.parameters())
    router, (begins, ends) = new_router(graph, NOISE, random), between_junctions(history)
    for step, routes in enumerate(order[: batch_size * step_count].reshape(step_count, batch_size)):
        edge_cost_s, turn_cost_s = model()
        slots, driven = (
            history.slot[routes],
            driven_steps(graph, history.edge_ids, begins[routes], ends[routes]),
        )
        driven_s = _path_costs(graph, edge_cost_s, turn_cost_s, driven, slots)
        driven_m = graph.length_m[driven.edges(graph)].sum()
        guide_per_m = descent.guide_share * driven_s.sum().item() / driven_m
        found = cheapest_steps(
            router,
            edge_cost_s.detach().numpy(),
            turn_cost_s.detach().numpy(),
            slots,
            driven.first_edge,
            history.edge_ids[ends[routes] - 1],
            random.integers(NOISE_WINDOWS, size=batch_size),
            guide_per_m,
        )
        excess = torch.log(
            (driven_s + COST_SMOOTHING_S)
            / (_path_costs(graph, edge_cost_s, turn_cost_s, found, slots) + COST_SMOOTHING_S)
        )
        weight = 1 / (1 + (excess.detach().clamp(min=0) / ODD_TRIP_EXCESS) ** 2)
        loss = (weight * excess).mean()
        if map_prior:
            loss += MAP_PRIOR / count * _map_loss(graph, map_prior, edge_cost_s, turn_cost_s, guide_per_m)
        loss.backward()
        for name, values in model.named_parameters():
            assert values.grad is not None
            values.grad.add_(values.detach(), alpha=priors[name] / count)
        optimizer.step(descent.learning_rate / math.sqrt(step_count) * (1 - step / step_count))
    return order[:count]


def _map_loss(
    graph: RoadGraph, prior: MapPrior, edge_cost_s: Tensor, turn_cost_s: Tensor, guide_per_m: float
) -> Tensor:
    """How much dearer the map's fastest route seems than a detour that the costs prefer."""
    slots, *paths, detour_weight = prior.journeys(
        edge_cost_s.detach().numpy(), turn_cost_s.detach().numpy(), guide_per_m
    )
    by_map_s, by_costs_s = (
        _path_costs(graph, edge_cost_s, turn_cost_s, steps, slots) + COST_SMOOTHING_S for steps in paths
    )
    return (torch.as_tensor(detour_weight).float() * torch.log(by_map_s / by_costs_s)).mean()


@torch.no_grad()
def _in_seconds(
    graph: RoadGraph, model: CostModel, travel_time_s: Floats, driven: Steps, slots: Ints
) -> tuple[Floats, Floats]:
    edge_cost_s, turn_cost_s = model()
    turn_cost_s, no_cost = turn_cost_s - model.penalty_s, torch.zeros_like(turn_cost_s)
    time_s = _path_costs(graph, torch.as_tensor(travel_time_s), no_cost, driven, slots).sum()
    scale = time_s / _path_costs(graph, edge_cost_s, turn_cost_s, driven, slots).sum()
    by_edge_s, by_turn_s = (scale * edge_cost_s).numpy(), (scale * turn_cost_s).numpy()
    # What every way out of an edge costs belongs to the edge, so that edge costs mean something on their own.
    least_exit_s = np.full(len(graph.length_m), np.inf, np.float32)
    np.minimum.at(least_exit_s, graph.turn_from, by_turn_s)
    least_exit_s[np.isinf(least_exit_s)] = 0
    by_turn_s += graph.turn_penalty_s - least_exit_s[graph.turn_from]
    return by_edge_s + least_exit_s, np.tile(by_turn_s, (SLOT_COUNT, 1))


def between_junctions(history: History) -> tuple[Ints, Ints]:
    """Where each route begins and ends in `edge_ids` once its ends are moved to the nearer junction.

    Between junctions the router chooses its own first and last road, as it must in use.
    """
    begins = np.minimum(history.starts[:-1] + (history.start_fraction > 0.5), history.starts[1:] - 1)
    return begins, np.maximum(history.starts[1:] - (history.end_fraction < 0.5), begins + 1)


def _path_costs(
    graph: RoadGraph, edge_cost_s: Tensor, turn_cost_s: Tensor, steps: Steps, slots: Ints
) -> Tensor:
    def edges_s(edges: Ints, slots: Ints) -> Tensor:
        positions = slots.astype(np.int64) * edge_cost_s.shape[1] + edges
        return edge_cost_s.flatten().index_select(0, torch.as_tensor(positions))

    path = steps.path()
    step_s = edges_s(graph.turn_to[steps.turn], slots[path]) + turn_cost_s.index_select(
        0, torch.as_tensor(steps.turn)
    )
    return edges_s(steps.first_edge, slots).index_add(0, torch.as_tensor(path), step_s)
