"""What is believed of journeys that no one has made: a driver does not go far out of the map's way.

A road that a shuttle drives all day is learned to be cheap, and would then draw in routes from all over town. So
the fit of costs also sees imagined journeys between random places. Together they weigh as much as a fixed number
of trips, which a habit that many trips show outweighs.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from pathrank.arrays import Floats, Ints
from pathrank.costs.search import Steps, cheapest_steps, new_router
from pathrank.costs.sets import COST_SMOOTHING_S
from pathrank.history.routes import History
from pathrank.network.graph import RoadGraph

JOURNEYS_PER_STEP = 24
SAME_PLACE_M = 300
# Log ratios of time on the map: a detour has no weight up to the first, and a weight of 1 at the second.
USUAL_DETOUR, ODD_DETOUR = 0.1, 0.3
GUIDE_QUANTILE = 0.25  # of the trips' seconds per metre, as the heuristic of A*


class Journeys(NamedTuple):
    slot: Ints
    by_map: Steps
    by_costs: Steps
    detour_weight: Floats  # how far the route by the costs goes out of the map's way


class MapPrior:
    def __init__(self, graph: RoadGraph, history: History) -> None:
        self.graph, self.slots, self.random = graph, history.slot, np.random.default_rng(0)
        self.router = new_router(graph, 0, self.random)
        is_original = graph.original_id == np.arange(len(graph.original_id))
        self.edges = np.flatnonzero((graph.component == 1) & is_original).astype(np.int32)
        self.places = KDTree(graph.point_xy_m[graph.point_starts[self.edges]])
        first, last = (history.edge_ids[steps] for steps in (history.starts[:-1], history.starts[1:] - 1))
        origins, destinations = self._ends_m(first, last)
        self.spans_m, self.trips = np.hypot(*(destinations - origins).T), KDTree(np.c_[origins, destinations])
        self.map_s, self.penalty_s = (
            values.astype(np.float32) for values in (graph.travel_time_s, graph.turn_penalty_s)
        )
        self.map_per_m = float(
            np.quantile(history.totals(self.map_s) / history.totals(graph.length_m), GUIDE_QUANTILE)
        )

    def journeys(self, edge_cost_s: Floats, turn_cost_s: Floats, guide_per_m: float) -> Journeys:
        """New ones, as long as the fleet's trips and at its hours, in any place and direction."""
        like = self.random.integers(len(self.slots), size=JOURNEYS_PER_STEP)
        start = self.random.integers(len(self.edges), size=JOURNEYS_PER_STEP)
        angle = self.random.uniform(0, 2 * np.pi, JOURNEYS_PER_STEP)
        away_m = self.spans_m[like, None] * np.c_[np.cos(angle), np.sin(angle)]
        ends = self.edges[start], self.edges[self.places.query(self.places.data[start] + away_m)[1]]
        slot, windows = self.slots[like], np.zeros(JOURNEYS_PER_STEP, np.int64)
        by_costs = cheapest_steps(self.router, edge_cost_s, turn_cost_s, slot, *ends, windows, guide_per_m)
        by_map = cheapest_steps(
            self.router, self.map_s[None], self.penalty_s, 0 * slot, *ends, windows, self.map_per_m
        )
        by_costs_s, by_map_s = (steps.totals(self.graph, self.map_s) for steps in (by_costs, by_map))
        detour = np.log((by_costs_s + COST_SMOOTHING_S) / (by_map_s + COST_SMOOTHING_S))
        detour_weight = (detour - USUAL_DETOUR).clip(0) / (ODD_DETOUR - USUAL_DETOUR)
        # Where real trips have the same ends, there is nothing to imagine.
        trips = self.trips.query_ball_point(
            np.hstack(self._ends_m(*ends)), SAME_PLACE_M, p=np.inf, return_length=True
        )
        return Journeys(slot, by_map, by_costs, detour_weight / (1 + trips))

    def _ends_m(self, first: Ints, last: Ints) -> tuple[Floats, Floats]:
        return self.graph.point_xy_m[self.graph.point_starts[first]], self.router.end_xy_m[last]
