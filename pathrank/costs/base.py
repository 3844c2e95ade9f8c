"""The cost set from ingest, by which the baselines rank."""

import numpy as np

from pathrank.costs.sets import SLOT_COUNT, Costs, store_costs
from pathrank.db import Connection
from pathrank.network.graph import load_graph, stored_edges


def store_base_costs(conn: Connection) -> int:
    graph = load_graph(conn)
    travel_time_s, penalty_s = (
        np.broadcast_to(values.astype(np.float32), (SLOT_COUNT, len(values)))
        for values in (graph.travel_time_s, graph.turn_penalty_s)
    )
    costs = Costs(
        edge_cost_s=travel_time_s,
        travel_time_s=travel_time_s,
        turn_cost_s=penalty_s,
        trip_count=np.zeros(len(graph.length_m), np.int32),
    )
    edges = stored_edges(graph)
    return store_costs(
        conn,
        graph,
        costs,
        purpose="ingest",
        digest="ingest",
        trip_ids=np.zeros(0, np.int64),
        cost_per_m=float(np.min(graph.travel_time_s[edges] / graph.length_m[edges])),
    )
