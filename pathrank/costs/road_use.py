"""Which roads drivers take more often, or less, than the fastest routes between their ends would."""

import numpy as np

from pathrank.arrays import Ints
from pathrank.costs.preferences import between_junctions
from pathrank.costs.search import Steps, driven_steps, noiseless_steps
from pathrank.costs.sets import load_costs
from pathrank.db import Connection, scalar
from pathrank.db.bulk import Columns, copy_arrays
from pathrank.history.routes import History, load_history
from pathrank.network.graph import load_graph

MOST_ROUTES = 20_000


def count_road_use(conn: Connection, history: History) -> None:
    """Fill `edge_use`, by the travel times in force."""
    graph, time_s = load_graph(conn), load_costs(conn, scalar(conn, "SELECT _time_set()")).travel_time_s
    history = load_history(conn, history.sample(history.trip_id > 0, MOST_ROUTES))
    begins, ends = between_junctions(history)
    driven, edges = driven_steps(graph, history.edge_ids, begins, ends), np.unique(history.edge_ids)
    fastest = noiseless_steps(
        graph,
        time_s,
        graph.turn_penalty_s.astype(np.float32),
        history.slot,
        driven.first_edge,
        history.edge_ids[ends - 1],
        float(np.quantile(time_s[:, edges] / graph.length_m[edges], 0.01)),
    )

    def counts(steps: Steps) -> Ints:
        return np.bincount(graph.original_id[steps.edges(graph)], minlength=len(graph.length_m))

    driven_count, fastest_count = counts(driven), counts(fastest)

    def columns(edges: Ints) -> Columns:
        return {"edge_id": edges, "driven_count": driven_count[edges], "fastest_count": fastest_count[edges]}

    with conn.transaction():
        conn.execute("DELETE FROM edge_use")
        copy_arrays(conn, "edge_use", np.flatnonzero(driven_count + fastest_count), columns)
