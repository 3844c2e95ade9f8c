"""Move learned costs by what new trips show, and by no more.

The old costs stand in for the old trips: a road's cost resists change by the number of trips that drove it, each
counting for less as it ages. Changes too small to mean anything are dropped, so that most routes stay as they are.
"""

import numpy as np
import torch
from torch import Tensor, nn

from pathrank.arrays import Bools, Floats, Ints
from pathrank.costs.preferences import PRIORS, ROUGH, TIME_ELASTICITY, TURN_SCALE_S, descend
from pathrank.costs.reach import driven_reach
from pathrank.costs.search import driven_steps
from pathrank.costs.sets import LEAST_TIME_S, SLOT_COUNT, Costs
from pathrank.costs.times.limits import is_at_limit, is_constant
from pathrank.costs.travel_times import TravelTimes
from pathrank.history.routes import History
from pathrank.network.graph import RoadGraph
from pathrank.network.stretches import stretches

HALF_LIFE_DAYS = 30
# What each old trip on a road or turn adds to its term's prior, as a share of that prior.
PRIOR_PRECISION_PER_TRIP = 0.1
# Roads that no one drove also owe their costs to old trips, which passed them by.
# A lower value learns sooner, but lets a day of a few dozen trips change many routes.
LEAST_PRIOR_PRECISION = 20
LEAST_COST_CHANGE, LEAST_TIME_CHANGE = 0.04, 0.05  # as logarithms
TRIPS_TO_MOVE_A_COST = 3  # on other roads, times only follow those of their class


def age_weights(history: History) -> Floats:
    """By route, 1 for the newest and for those with no time."""
    age_days = np.nan_to_num(np.nanmax(np.r_[history.day, 0]) - history.day)
    return 0.5 ** (age_days / HALF_LIFE_DAYS)


class CostShift(nn.Module):
    """Each term is in units of its prior's standard deviation, so that one learning rate suits them all."""

    def __init__(self, graph: RoadGraph, start: Costs, old: History, weights: Floats) -> None:
        super().__init__()
        steps = driven_steps(graph, old.edge_ids, old.starts[:-1], old.starts[1:])
        stretch, lengths = stretches(graph), np.diff(old.starts)
        on_edge = np.bincount(graph.original_id[old.edge_ids], np.repeat(weights, lengths), len(stretch))
        on_turn = np.bincount(steps.turn, np.repeat(weights, lengths - 1), len(graph.turn_to))
        on_stretch = np.zeros(stretch.max() + 1)
        np.maximum.at(on_stretch, stretch, on_edge)
        self.prior_std = [
            torch.as_tensor((LEAST_PRIOR_PRECISION + PRIOR_PRECISION_PER_TRIP * trips) ** -0.5).float()
            for trips in (on_stretch, on_edge, on_turn)
        ]
        self.by_stretch, self.by_edge, self.by_turn = (
            nn.Parameter(torch.zeros_like(one)) for one in self.prior_std
        )
        self.stretch, self.original = (
            torch.as_tensor(stretch).long(),
            torch.as_tensor(graph.original_id).long(),
        )
        self.edge_cost_s, self.turn_cost_s = (
            torch.as_tensor(start.edge_cost_s),
            torch.as_tensor(start.turn_cost_s[0]),
        )
        self.penalty_s = torch.as_tensor(graph.turn_penalty_s).float()

    def forward(self, least_change: float = 0) -> tuple[Tensor, Tensor]:
        """Seconds by (slot, edge) and by turn."""
        by_stretch, by_edge, by_turn = map(
            torch.mul, self.prior_std, (self.by_stretch, self.by_edge, self.by_turn)
        )
        shift = by_stretch.index_select(0, self.stretch) + by_edge.index_select(0, self.original)
        shift, by_turn = (change * (change.abs() >= least_change) for change in (shift, by_turn))
        least_turn_s = torch.minimum(self.penalty_s, self.turn_cost_s)
        return self.edge_cost_s * shift.exp(), (self.turn_cost_s + TURN_SCALE_S * by_turn).clamp(
            min=least_turn_s
        )


def follow_times(graph: RoadGraph, start: Costs, times: TravelTimes, trip_count: Ints) -> Costs:
    """Move the times and costs of the roads whose pace changed. `times` and `trip_count` are of the whole history."""
    is_limited = is_at_limit(graph, times.edge_s, times.profile)
    is_limited &= is_at_limit(graph, start.travel_time_s, start.time_profile)
    ratio = np.maximum(times.edge_s, LEAST_TIME_S) / np.maximum(start.travel_time_s, LEAST_TIME_S)
    # What all roads share is no reason to change a cost, and is followed however small it is.
    common = np.ma.median(np.ma.array(ratio, mask=is_limited), axis=1, keepdims=True).filled(1)
    is_changed = (np.abs(np.log(ratio / common)) >= LEAST_TIME_CHANGE) & ~is_limited
    cost_factor = (
        np.where(is_changed & (trip_count >= TRIPS_TO_MOVE_A_COST), ratio / common, 1) ** TIME_ELASTICITY
    )
    takes_new_time = is_changed | is_limited | is_constant(times.edge_s)
    return start._replace(
        edge_cost_s=(start.edge_cost_s * cost_factor).astype(np.float32),
        travel_time_s=np.where(takes_new_time, times.edge_s, common * start.travel_time_s),
        trip_count=trip_count,
    )


def follow_routes(graph: RoadGraph, costs: Costs, history: History, is_new: Bools) -> Costs:
    """Move the costs toward the routes that the new trips took."""
    if not is_new.any():
        return costs
    model = CostShift(graph, costs, history.subset(~is_new), age_weights(history)[~is_new])
    new = history.subset(is_new)
    descend(graph, new, model, PRIORS, ROUGH)
    with torch.no_grad():
        by_edge_s, by_turn_s = (values.numpy() for values in model(LEAST_COST_CHANGE))
    assert costs.reach_m is not None
    # Working it out again would take longer than all the rest.
    reach_m = np.maximum(costs.reach_m, driven_reach(graph, new))
    return costs._replace(
        reach_m=reach_m, edge_cost_s=by_edge_s, turn_cost_s=np.tile(by_turn_s, (SLOT_COUNT, 1))
    )
