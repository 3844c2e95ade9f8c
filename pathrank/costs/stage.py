"""Learn the cost sets that the plan calls for, each on a core of its own."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pathrank.arrays import Ints
from pathrank.costs.preferences import fit_preferences
from pathrank.costs.sets import Costs, cost_set_of, find_cost_set, store_costs
from pathrank.costs.travel_times import observe_travel_times, travel_time_errors
from pathrank.db import Connection, exclusive
from pathrank.db.workers import run_batches
from pathrank.history.plan import Part, make_plan
from pathrank.history.routes import History, load_history
from pathrank.network.graph import RoadGraph, load_graph
from pathrank.seeding import repeatable

GUIDE_QUANTILE = 0.05


@dataclass(frozen=True)
class CostsReport:
    trips: int
    time_errors: dict[str, float]

    def __str__(self) -> str:
        text, errors = f"Costs: learned from {self.trips:,} trips.", self.time_errors
        if not errors["timed_trips"]:
            return f"{text} They have no times, so travel times stay those from ingest."
        return (
            f"{text} On {errors['timed_trips']:,} test trips, observed travel times are off by "
            f"{errors['observed_mae_s']:.0f} s ({errors['observed_mape']:.0%}) on average, and the speeds from "
            f"ingest by {errors['ingest_mae_s']:.0f} s ({errors['ingest_mape']:.0%})."
        )


def learn_costs(conn: Connection, *, workers: int | None = None) -> CostsReport:
    """Learn travel times and preferences from the usable trips, unless that is done for these trips."""
    with exclusive(conn):
        plan = make_plan(conn)
        parts = [part for part in (plan.final, plan.held_out, *plan.folds) if not find_cost_set(conn, part)]
        batches = [[index] for index in range(len(parts))]
        run_batches(conn, partial(_learn_set, parts), batches, label="Cost sets", workers=workers)
        return CostsReport(
            len(plan.final.learns_from), travel_time_errors(conn, cost_set_of(conn, plan.held_out))
        )


def _learn_set(parts: list[Part], conn: Connection, indexes: list[int]) -> None:
    part = parts[indexes[0]]
    if find_cost_set(conn, part):
        return
    graph, history = load_graph(conn), load_history(conn, part.learns_from.tolist())
    travel_time_s = observe_travel_times(conn, graph, history.trip_id)
    with repeatable(seed=0):
        edge_cost_s, turn_cost_s = fit_preferences(graph, history, travel_time_s)
    costs = Costs(edge_cost_s, travel_time_s, turn_cost_s, trip_counts(graph, history))
    store_costs(
        conn,
        graph,
        costs,
        purpose=part.purpose,
        digest=part.fingerprint,
        trip_ids=history.trip_id,
        cost_per_m=_low_cost_per_m(graph, history, costs),
    )


def trip_counts(graph: RoadGraph, history: History) -> Ints:
    counts = np.bincount(graph.original_id[history.edge_ids], minlength=len(graph.length_m))
    return counts[graph.original_id].astype(np.int32)


def _low_cost_per_m(graph: RoadGraph, history: History, costs: Costs) -> float:
    """What a metre costs on the cheapest driven routes."""
    cost_s, length_m = history.totals(costs.edge_cost_s[0]), history.totals(graph.length_m)
    return float(np.quantile(cost_s / length_m, GUIDE_QUANTILE))
