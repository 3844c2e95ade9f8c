"""Which roads drivers take more often, or less, than the fastest routes between their ends would."""

import numpy as np

from pathrank.arrays import Ints
from pathrank.costs.preferences import between_junctions
from pathrank.costs.search import Steps, driven_steps, noiseless_steps
from pathrank.costs.sets import load_costs
from pathrank.db import Connection, scalar
from pathrank.db.bulk import Columns, copy_arrays
from pathrank.db.workers import in_batches, run_on_threads
from pathrank.history.routes import History, load_history
from pathrank.network.graph import load_graph

MOST_ROUTES, ROUTES_PER_BATCH = 20_000, 2500
GUIDE_QUANTILE = 0.01  # of the driven edges' seconds per metre, as the heuristic of A*


def count_road_use(conn: Connection, history: History, workers: int | None) -> None:
    """Fill `edge_use`, by the travel times in force."""
    graph, time_s = load_graph(conn), load_costs(conn, scalar(conn, "SELECT _time_set()")).travel_time_s
    history = load_history(conn, history.sample(history.trip_id > 0, MOST_ROUTES))
    (begins, ends), edges = between_junctions(history), np.unique(history.edge_ids)
    guide_per_m = float(np.quantile(time_s[:, edges] / graph.length_m[edges], GUIDE_QUANTILE))

    def counts(steps: Steps) -> Ints:
        return np.bincount(graph.original_id[steps.edges(graph)], minlength=len(graph.length_m))

    def fastest(_: Connection, routes: list[int]) -> Ints:
        firsts, lasts = history.edge_ids[begins[routes]], history.edge_ids[ends[routes] - 1]
        penalty_s = graph.turn_penalty_s.astype(np.float32)
        return counts(
            noiseless_steps(graph, time_s, penalty_s, history.slot[routes], firsts, lasts, guide_per_m)
        )

    batches = in_batches(range(len(begins)), ROUTES_PER_BATCH)
    driven_count = counts(driven_steps(graph, history.edge_ids, begins, ends))
    fastest_count = np.sum(run_on_threads(conn, fastest, batches, label="Road use", workers=workers), axis=0)

    def columns(edges: Ints) -> Columns:
        return {"edge_id": edges, "driven_count": driven_count[edges], "fastest_count": fastest_count[edges]}

    with conn.transaction():
        conn.execute("DELETE FROM edge_use")
        copy_arrays(conn, "edge_use", np.flatnonzero(driven_count + fastest_count), columns)
