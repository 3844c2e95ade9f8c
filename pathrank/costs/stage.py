"""Learn the cost sets that the plan calls for, each on a core of its own."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pathrank.arrays import Ints
from pathrank.costs.preferences import fit_preferences
from pathrank.costs.road_use import count_road_use
from pathrank.costs.sets import Costs, cost_set_of, find_cost_set, store_costs
from pathrank.costs.times.errors import describe_times, store_time_errors
from pathrank.costs.times.timings import load_pieces
from pathrank.costs.travel_times import learn_travel_times, with_times
from pathrank.db import Connection, exclusive, query, scalar
from pathrank.db.workers import run_batches
from pathrank.history.plan import Part, make_plan
from pathrank.history.routes import History, load_history
from pathrank.network.graph import RoadGraph, load_graph
from pathrank.seeding import repeatable

GUIDE_QUANTILE = 0.05


@dataclass(frozen=True)
class CostsReport:
    trips: int
    times: str

    def __str__(self) -> str:
        return f"Costs: learned from {self.trips:,} trips.\n{self.times}"


def learn_costs(conn: Connection, *, workers: int | None = None) -> CostsReport:
    """Learn travel times and preferences from the usable trips, unless that is done for these trips.

    Parameters
    ----------
    conn
        From `connect`. The trips must be matched.
    workers
        Cost sets to learn at once; by default one a core.

    Returns
    -------
    report
        With the number of `trips`, and how well their `times` are foreseen.
    """
    with exclusive(conn):
        plan = make_plan(conn)
        if learn_sets(conn, [plan.final, plan.held_out, *plan.folds], workers):
            if scalar(conn, "SELECT _time_set()") == cost_set_of(conn, plan.final):
                conn.execute(query("times.refresh"), [True])
            conn.execute("DELETE FROM edge_use")
        if not scalar(conn, "SELECT count(*) FROM edge_use"):
            count_road_use(conn, plan.history)
        return CostsReport(len(plan.final.learns_from), describe_times(conn))


def learn_sets(conn: Connection, parts: list[Part], workers: int | None) -> bool:
    """Returns whether any was missing."""
    missing = [part for part in parts if not find_cost_set(conn, part)]
    batches = [[index] for index in range(len(missing))]
    run_batches(conn, partial(_learn_set, missing), batches, label="Cost sets", workers=workers)
    return bool(missing)


def _learn_set(parts: list[Part], conn: Connection, indexes: list[int]) -> None:
    part = parts[indexes[0]]
    if find_cost_set(conn, part):
        return
    graph, history = load_graph(conn), load_history(conn, part.learns_from.tolist())
    times = learn_travel_times(graph, load_pieces(conn, history.trips()), with_range=part.purpose != "fold")
    with repeatable(seed=0):
        edge_cost_s, turn_cost_s = fit_preferences(graph, history, times.edge_s)
    costs = with_times(
        graph, Costs(edge_cost_s, times.edge_s, turn_cost_s, trip_counts(graph, history)), times
    )
    with conn.transaction():
        cost_set_id = store_costs(
            conn,
            graph,
            costs,
            purpose=part.purpose,
            digest=part.fingerprint,
            trip_ids=history.trips(),
            cost_per_m=_low_cost_per_m(graph, history, costs),
        )
        if part.purpose == "held_out":
            store_time_errors(conn, cost_set_id)


def trip_counts(graph: RoadGraph, history: History) -> Ints:
    """A round that drives an edge on several legs counts once."""
    edge_count, edges = len(graph.length_m), graph.original_id[history.edge_ids]
    trip_of_step = np.repeat(history.trip_id, np.diff(history.starts))
    is_round = np.isin(trip_of_step, history.trip_id[1:][np.diff(history.trip_id) == 0])
    passed = np.unique(trip_of_step[is_round] * edge_count + edges[is_round]) % edge_count
    counts = np.bincount(np.r_[edges[~is_round], passed], minlength=edge_count)
    return counts[graph.original_id].astype(np.int32)


def _low_cost_per_m(graph: RoadGraph, history: History, costs: Costs) -> float:
    """What a metre costs on the cheapest driven routes."""
    cost_s, length_m = history.totals(costs.edge_cost_s[0]), history.totals(graph.length_m)
    return float(np.quantile(cost_s / length_m, GUIDE_QUANTILE))
