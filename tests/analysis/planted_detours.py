"""Detours to be found: 2% of the matched trips, and all of one driver's, take a route half as long again."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

import pathrank
from pathrank.db import Connection, scalar
from pathrank.network.graph import load_graph

LONGER = 1.5
PATHS = """
    SELECT trip.id, driver_id, edge_ids, length_m FROM trip JOIN matched_path ON trip_id = trip.id
    WHERE status = 'usable' AND piece = 1 AND break_reason IS NULL AND length_m > 500
      AND EXISTS (SELECT FROM driven_route WHERE trip_id = trip.id AND leg = 0)
    ORDER BY 1
"""
# As a path of road ids, to be matched again.
REPLACE = """
    WITH unmatched AS (DELETE FROM matched_path WHERE trip_id = %(id)s),
         untaught AS (DELETE FROM driven_route WHERE trip_id = %(id)s)
    UPDATE trip SET road_ids = _road_ids(%(edges)s::integer[]), fixes = NULL, arrive_at = depart_at, status = 'new'
    WHERE id = %(id)s
"""


def plant(conn: Connection, share: float = 0.02) -> tuple[list[int], str]:
    """Returns the trips with a planted detour, less those of the driver who always takes one, and that driver."""
    graph, random, trips = load_graph(conn), np.random.default_rng(0), conn.execute(PATHS).fetchall()
    count = len(graph.length_m)
    onward = csr_array(
        (graph.length_m[graph.turn_to] + 1000 * graph.turn_penalty_s, (graph.turn_from, graph.turn_to)),
        shape=(count, count),
    )
    drivers, counts = np.unique([driver for _, driver, *_ in trips], return_counts=True)
    habitual = str(drivers[np.argmin(np.abs(counts - 0.01 * len(trips)) + 1e6 * (counts < 8))])
    planted = []
    for trip_id, driver, edges, length_m in trips:
        if driver != habitual and random.random() >= share:
            continue
        (from_start_m, before), (to_end_m, after) = (
            dijkstra(arcs, indices=edge, return_predecessors=True)
            for arcs, edge in ((onward, edges[0]), (onward.T, edges[-1]))
        )
        fitting = np.flatnonzero(np.abs(from_start_m + to_end_m - LONGER * length_m) < 0.03 * length_m)
        if len(fitting):
            path = [int(random.choice(fitting))]
            while path[0] != edges[0]:
                path.insert(0, int(before[path[0]]))
            while path[-1] != edges[-1]:
                path.append(int(after[path[-1]]))
            conn.execute(REPLACE, {"id": trip_id, "edges": path})
            planted += [trip_id] * (driver != habitual)
    pathrank.match_trips(conn, workers=1)
    return planted, habitual


def found(conn: Connection, planted: list[int], habitual: str) -> tuple[float, str | None]:
    """The share of these among the most unusual 5% of trips, and the driver who comes first.

    The habitual driver's trips are left out of the first figure, as they alone could fill the 5%.
    """
    first = scalar(conn, "SELECT driver_id FROM driver_detour ORDER BY excess_low DESC NULLS LAST")
    with conn.transaction(force_rollback=True):
        conn.execute(
            "DELETE FROM leg_comparison USING trip WHERE trip.id = trip_id AND driver_id = %s", [habitual]
        )
        unusual = "SELECT count(*) FROM trip_detour WHERE unusualness >= 0.95 AND trip_id = ANY (%s)"
        return scalar(conn, unusual, [planted]) / len(planted), first
