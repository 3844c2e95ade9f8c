"""A cost set in memory, and its way to and from the database."""

from typing import Any, NamedTuple

import numpy as np
from psycopg.types.json import Jsonb

from pathrank.arrays import Floats, Ints
from pathrank.costs.reach import turn_reach
from pathrank.costs.times.limits import limited_delays, limited_times
from pathrank.db import Connection, query, scalar
from pathrank.db.bulk import Columns, copy_arrays, id_list
from pathrank.errors import PathRankError
from pathrank.history.plan import Part
from pathrank.network.area import METRES_PER_DEGREE, Area, whole_area
from pathrank.network.graph import RoadGraph, load_graph, stored_edges
from pathrank.network.stretches import stretches

# As in sql/30_time_slots.sql. In arrays, slot s of the database is row s - 1.
SLOT_COUNT = 6
# Added before a ratio of costs is taken, so that seconds count for little on a very short trip.
COST_SMOOTHING_S = 30
LEAST_TIME_S = 0.01  # keeps the logarithm of an edge's time finite


class Costs(NamedTuple):
    edge_cost_s: Floats  # (slot, edge)
    travel_time_s: Floats  # (slot, edge)
    turn_cost_s: Floats  # (slot, turn), penalties included
    trip_count: Ints  # (edge)
    reach_m: Floats | None = None  # (turn); it is worked out when the set is stored, if it is not known
    turn_delay_s: Floats | None = None  # as in turn_cost.delay_s
    time_profile: dict[str, Any] | None = None  # None if the times are those from ingest


def store_costs(
    conn: Connection,
    graph: RoadGraph,
    costs: Costs,
    *,
    purpose: str,
    digest: str,
    trip_ids: Ints,
    cost_per_m: float,
    area: Area | None = None,
) -> int:
    """With an `area`, the graph and the costs are of that alone."""
    _, edge_ids, turn_places = area or whole_area(graph)
    # Named by its first edge, a stretch keeps its noise when the map changes elsewhere.
    _, first_edge, stretch = np.unique(stretches(graph), return_index=True, return_inverse=True)
    stretch_id = edge_ids[first_edge][stretch]
    reach_m = (
        turn_reach(graph, costs.edge_cost_s[0], costs.turn_cost_s[0])
        if costs.reach_m is None
        else costs.reach_m
    )
    ((band_m, least_reach_m),) = conn.execute("SELECT band_m, least_reach_m FROM _search_settings")
    end_xy_m = _plane_points(graph, graph.point_lon_lat[graph.point_starts[1:] - 1])
    band = np.floor(end_xy_m[:, 1] / band_m).astype(np.int32)
    travel_time_s, delay_s = _within_limits(graph, costs)

    def edge_columns(edges: Ints) -> Columns:
        return {
            "cost_set_id": np.full(len(edges), cost_set_id),
            "edge_id": edge_ids[edges],
            "cost_s": costs.edge_cost_s[:, edges].T,
            "travel_time_s": travel_time_s[:, edges].T,
            "trip_count": costs.trip_count[edges],
            "stretch_id": stretch_id[edges],
        }

    def turn_columns(turns: Ints) -> Columns:
        left, entered = graph.turn_from[turns], graph.turn_to[turns]
        return {
            "cost_set_id": np.full(len(turns), cost_set_id),
            "turn_id": turn_places[turns] + 1,
            "from_edge": edge_ids[left],
            "to_edge": edge_ids[entered],
            "stretch_id": stretch_id[entered],
            "band": band[left],
            "x_m": end_xy_m[left, 0],
            "y_m": end_xy_m[left, 1],
            "next_x_m": end_xy_m[entered, 0],
            "next_y_m": end_xy_m[entered, 1],
            "reach_m": reach_m[turns],
            "step_cost_s": (costs.turn_cost_s[:, turns] + costs.edge_cost_s[:, entered]).T,
            "cost_s": costs.turn_cost_s[:, turns].T,
            "delay_s": delay_s[turns],
        }

    # The rows that one query reads then share pages.
    turn_order = np.lexsort((end_xy_m[graph.turn_from, 0], band[graph.turn_from], reach_m < least_reach_m))
    profile = costs.time_profile and Jsonb(costs.time_profile)
    with conn.transaction():
        cost_set_id: int = scalar(
            conn, query("costs.add_set"), [purpose, digest, id_list(trip_ids), cost_per_m, profile]
        )
        copy_arrays(conn, "edge_cost", stored_edges(graph), edge_columns)
        copy_arrays(conn, "turn_cost", turn_order, turn_columns)
        if purpose != "fold":
            conn.execute(query("costs.analyze"))
    return cost_set_id


def _within_limits(graph: RoadGraph, costs: Costs) -> tuple[Floats, Floats]:
    """The times of edges and turns, which an update or a newer map can have moved out of their limits."""
    edge_s = limited_times(graph, costs.travel_time_s, costs.time_profile, costs.trip_count)
    if costs.turn_delay_s is None or costs.time_profile is None:
        return edge_s, np.zeros(len(graph.turn_to), np.float32)
    return edge_s, limited_delays(graph, edge_s, costs.turn_delay_s, costs.time_profile)


def _plane_points(graph: RoadGraph, lon_lat: Floats) -> Floats:
    east_deg = (lon_lat[:, 0] - graph.centre_lon + 180) % 360 - 180
    north_deg = lon_lat[:, 1] - graph.centre_lat
    plane = np.column_stack([east_deg * np.cos(np.radians(graph.centre_lat)), north_deg])
    return (plane * METRES_PER_DEGREE).astype(np.float32)


def load_costs(conn: Connection, cost_set_id: int, graph: RoadGraph | None = None) -> Costs:
    """`graph` is the one that the set was made for, if that is not the stored one."""
    graph = graph or load_graph(conn)
    edges = _table(conn, "costs.edge_rows", cost_set_id, 2 * SLOT_COUNT + 1, len(graph.length_m), first_id=0)
    turns = _table(conn, "costs.turn_rows", cost_set_id, SLOT_COUNT + 2, len(graph.turn_to), first_id=1)
    return Costs(
        edge_cost_s=edges[:SLOT_COUNT],
        travel_time_s=edges[SLOT_COUNT:-1],
        turn_cost_s=turns[:-2],
        trip_count=edges[-1].astype(np.int32),
        reach_m=turns[-2],
        turn_delay_s=turns[-1],
        time_profile=scalar(conn, "SELECT time_profile FROM cost_set WHERE id = %s", [cost_set_id]),
    )


def ingest_reach(conn: Connection, graph: RoadGraph) -> Floats:
    return _table(conn, "costs.ingest_reach", 0, 1, len(graph.turn_to), first_id=1)[0]


def _table(
    conn: Connection, name: str, cost_set_id: int, columns: int, rows: int, *, first_id: int
) -> Floats:
    """(column, row), with zeros for the rows that are not stored."""
    table = np.zeros((columns, rows), np.float32)
    for (block,) in conn.cursor(binary=True).stream(query(name), {"id": cost_set_id}):
        words = np.frombuffer(block or b"", ">i4").reshape(-1, 1 + 2 * columns)
        table[:, words[:, 0] - first_id] = words.view(">f4")[:, 2::2].T
    return table


def find_cost_set(conn: Connection, part: Part) -> int | None:
    return scalar(conn, "SELECT id FROM cost_set WHERE fingerprint = %s", [part.fingerprint])


def cost_set_of(conn: Connection, part: Part) -> int:
    cost_set_id = find_cost_set(conn, part)
    if cost_set_id is None:
        raise PathRankError("No costs have been learned from the present trips. Run `pathrank costs` first.")
    return cost_set_id


def ingest_cost_set(conn: Connection) -> int:
    return scalar(conn, "SELECT id FROM cost_set WHERE purpose = 'ingest'")
