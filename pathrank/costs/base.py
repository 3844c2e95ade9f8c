"""The cost set from ingest, and the baselines that rank by it until a model does better."""

import numpy as np

from pathrank.costs.sets import SLOT_COUNT, Costs, store_costs
from pathrank.db import Connection, query
from pathrank.network.graph import load_graph


def store_base_costs(conn: Connection) -> None:
    graph = load_graph(conn)
    travel_time_s = np.tile(graph.travel_time_s.astype(np.float32), (SLOT_COUNT, 1))
    costs = Costs(
        edge_cost_s=travel_time_s,
        travel_time_s=travel_time_s,
        turn_cost_s=np.tile(graph.turn_penalty_s.astype(np.float32), (SLOT_COUNT, 1)),
        trip_count=np.zeros(len(graph.length_m), np.int32),
    )
    cost_set_id = store_costs(
        conn,
        graph,
        costs,
        purpose="ingest",
        digest="ingest",
        trip_ids=np.zeros(0, np.int64),
        cost_per_m=float(np.min(graph.travel_time_s[1:] / graph.length_m[1:])),
    )
    conn.execute(query("costs.add_baselines"), [cost_set_id])
