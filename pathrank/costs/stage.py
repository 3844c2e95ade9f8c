"""Learn the cost sets that the plan calls for, each on a core of its own."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pathrank.arrays import Floats
from pathrank.costs.preferences import LONG, ROUGH, USUAL, fit_preferences
from pathrank.costs.reach import driven_reach, learned_reach
from pathrank.costs.road_use import count_road_use
from pathrank.costs.sets import Costs, cost_set_of, find_cost_set, ingest_reach, store_costs
from pathrank.costs.times.errors import describe_times, store_time_errors
from pathrank.costs.times.timings import load_pieces
from pathrank.costs.travel_times import learn_travel_times, with_times
from pathrank.db import Connection, exclusive, query, scalar
from pathrank.db.workers import run_batches
from pathrank.history.plan import MOST_FINAL_TRIPS, MOST_FITTED_TRIPS, Part, make_plan
from pathrank.history.routes import History, count_trips, load_history, trip_counts
from pathrank.network.area import Area, Bounds, area_around, whole_area
from pathrank.network.graph import RoadGraph, load_graph
from pathrank.seeding import repeatable

GUIDE_QUANTILE = 0.05
AREA_MARGIN_M = 4000
EFFORTS = {"fold": ROUGH, "held_out": USUAL, "final": LONG}
GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples spread a sample evenly over the ids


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
                conn.execute(query("times.refresh"), {"with_trips": True, "with_departed": False})
            conn.execute("DELETE FROM edge_use")
        if not scalar(conn, "SELECT count(*) FROM edge_use"):
            count_road_use(conn, plan.history, workers)
        return CostsReport(len(plan.final.learns_from), describe_times(conn))


def learn_sets(conn: Connection, parts: list[Part], workers: int | None) -> bool:
    """Returns whether any was missing."""
    if not (missing := {part.fingerprint: part for part in parts if not find_cost_set(conn, part)}):
        return False
    ((*bounds,),) = conn.execute(query("costs.driven_bounds"))
    task = partial(_learn_set, tuple(bounds), ingest_reach(conn, load_graph(conn)))
    batches = [[part] for part in missing.values()]
    with repeatable(seed=0):
        run_batches(conn, task, batches, label="Cost sets", workers=workers, is_light=True)
    return True


def restore_folds(conn: Connection, folds: list[Part], workers: int | None) -> None:
    """Learn trimmed folds again, for further searches. They keep their candidates."""
    trimmed_ids = [cost_set_of(conn, fold) for fold in folds]
    conn.execute("UPDATE cost_set SET fingerprint = 'trimmed ' || id WHERE id = ANY (%s)", [trimmed_ids])
    learn_sets(conn, folds, workers)
    with conn.transaction():
        for fold, old_id in zip(folds, trimmed_ids, strict=True):
            conn.execute(
                "UPDATE candidate_set SET cost_set_id = %s WHERE cost_set_id = %s",
                [cost_set_of(conn, fold), old_id],
            )
        conn.execute("DELETE FROM cost_set WHERE id = ANY (%s)", [trimmed_ids])


def _learn_set(bounds: Bounds, ingest_reach_m: Floats, conn: Connection, batch: list[Part]) -> None:
    (part,) = batch
    if find_cost_set(conn, part):
        return
    whole = load_graph(conn)
    area = area_around(whole, bounds, AREA_MARGIN_M)
    # A fold serves only past trips, so it ends with their area.
    covered = area if part.purpose == "fold" else whole_area(whole)
    with repeatable(seed=0):
        costs, history = _fit(conn, part, covered, area)
    graph = covered.graph
    cost_per_m = _low_cost_per_m(graph, history, costs)
    reach_m = np.maximum(driven_reach(graph, history), ingest_reach_m[covered.turns])
    if part.purpose == "final":  # single queries need more than the others, which are searched in bulk
        reach_m = np.maximum(
            reach_m, learned_reach(graph, area, history, costs.edge_cost_s, costs.turn_cost_s[0], cost_per_m)
        )
    with conn.transaction():
        cost_set_id = store_costs(
            conn,
            graph,
            costs._replace(reach_m=reach_m),
            purpose=part.purpose,
            digest=part.fingerprint,
            trip_ids=part.learns_from,
            cost_per_m=cost_per_m,
            area=covered,
        )
        if part.purpose == "held_out":
            store_time_errors(conn, cost_set_id)


def _fit(conn: Connection, part: Part, covered: Area, driven: Area) -> tuple[Costs, History]:
    """Also returns the routes that it was fitted to. They are loaded after the times, which take the most memory."""
    graph, is_fold = covered.graph, part.purpose == "fold"
    most_trips = MOST_FINAL_TRIPS if part.purpose == "final" else MOST_FITTED_TRIPS
    fitted = part.learns_from[np.argsort(part.learns_from * GOLDEN_RATIO % 1)[:most_trips]]
    times = learn_travel_times(
        graph, load_pieces(conn, part.learns_from).within(covered), with_range=not is_fold
    )
    history = load_history(conn, fitted)
    history = history._replace(edge_ids=covered.renumbered(history.edge_ids))
    edge_cost_s, turn_cost_s = fit_preferences(
        graph, history, times.edge_s, None if is_fold else driven, EFFORTS[part.purpose]
    )
    counts = trip_counts(graph, history)
    if not is_fold:
        counts += count_trips(conn, graph, np.setdiff1d(part.learns_from, history.trips()))
    return with_times(graph, Costs(edge_cost_s, times.edge_s, turn_cost_s, counts), times), history


def _low_cost_per_m(graph: RoadGraph, history: History, costs: Costs) -> float:
    """What a metre costs on the cheapest driven routes."""
    cost_s, length_m = history.totals(costs.edge_cost_s[0]), history.totals(graph.length_m)
    return float(np.quantile(cost_s / length_m, GUIDE_QUANTILE))
