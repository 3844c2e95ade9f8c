"""A truck's top speed and a ferry's timetable outlast whatever is learned, at every hour."""

import numpy as np
import pytest

from pathrank.costs.carrying import carry_costs
from pathrank.costs.sets import Costs, store_costs
from pathrank.costs.travel_times import learn_travel_times, with_times
from pathrank.costs.updating import follow_times
from pathrank.db import connect, scalar
from pathrank.network.overlap import overlap
from tests.costs.test_travel_times import BLOCK_S, Streets

# Through a week, the least and the most time on each edge, with any turn out of it.
EXTREMES = """
    WITH moment AS MATERIALIZED (
        SELECT _timing_at(at, true, %(id)s) AS timing
        FROM (SELECT NULL UNION SELECT generate_series(timestamptz '2024-03-04', '2024-03-11', '30 min')) AS week (at)
    )
    SELECT min(time_s), max(time_s)
    FROM moment, edge_cost JOIN turn_cost USING (cost_set_id),
         LATERAL (SELECT _edge_time(travel_time_s, (timing).slot_weights) + (timing).turn_factor * delay_s)
             AS step (time_s)
    WHERE cost_set_id = %(id)s AND from_edge = edge_id AND edge_id = ANY (%(edges)s)
    GROUP BY edge_id ORDER BY edge_id
"""


@pytest.fixture(scope="module")
def town(new_database):
    with connect(new_database()) as conn:
        yield conn, Streets(conn)


def rush_hours(path, hour):
    return BLOCK_S * (0.8 + 0.5 * np.exp(-(((hour % 24 - 13) / 4) ** 2)))


def changed_map(graph, edges, **values):
    is_chosen = np.isin(np.arange(len(graph.length_m)), edges)
    return graph._replace(
        **{name: np.where(is_chosen, value, getattr(graph, name)) for name, value in values.items()}
    )


def learned(graph, trips):
    times = learn_travel_times(graph, trips)
    turn_cost_s = np.zeros((6, len(graph.turn_to)), np.float32)
    trip_count = np.bincount(trips.edges.values, minlength=len(graph.length_m)).astype(np.int32)
    return with_times(graph, Costs(times.edge_s, times.edge_s, turn_cost_s, trip_count), times)


def after(event, streets, graph):
    """The costs for a map with limits. A newer map brings them, and an update finds all trips quicker."""
    trips = streets.trips(600, rush_hours)
    if event == "newer map":
        return carry_costs(learned(streets.graph, trips), streets.graph, graph, overlap(streets.graph, graph))
    costs = learned(graph, trips)
    if event == "training":
        return costs
    times = learn_travel_times(graph, streets.trips(600, lambda path, hour: 0.96 * rush_hours(path, hour)))
    return with_times(graph, follow_times(graph, costs, times, costs.trip_count), times)


def stored_extremes(conn, graph, costs, edges):
    with conn.transaction(force_rollback=True):
        store_costs(
            conn, graph, costs, purpose="final", digest="new", trip_ids=np.zeros(0, int), cost_per_m=0.1
        )
        params = {"id": scalar(conn, "SELECT max(id) FROM cost_set"), "edges": edges}
        return np.transpose(conn.execute(EXTREMES, params).fetchall())


@pytest.mark.parametrize("event", ["training", "update", "newer map"])
@pytest.mark.parametrize("least_s", [0.85 * BLOCK_S, BLOCK_S, 1.5 * BLOCK_S])
def test_a_truck_is_never_quicker_than_it_may_drive(town, event, least_s):
    conn, streets = town
    graph = changed_map(streets.graph, streets.rows[2], least_time_s=least_s)
    quickest_s, _ = stored_extremes(conn, graph, after(event, streets, graph), streets.rows[2])
    assert quickest_s.min() == pytest.approx(least_s, rel=1e-5)


def test_a_truck_at_its_top_speed_is_not_slowed_by_the_hours_of_cars(town):
    conn, streets = town
    graph = changed_map(streets.graph, streets.rows[2], least_time_s=2 * BLOCK_S)
    _, slowest_s = stored_extremes(conn, graph, after("training", streets, graph), streets.rows[2])
    assert slowest_s == pytest.approx(2 * BLOCK_S, rel=0.05)


@pytest.mark.parametrize("event", ["training", "update", "newer map"])
def test_a_ferry_that_no_trip_took_keeps_its_duration(town, event):
    conn, streets = town
    ferry = [streets.east[0, 5]]
    graph = changed_map(streets.graph, ferry, is_ferry=True, travel_time_s=1800)
    assert stored_extremes(conn, graph, after(event, streets, graph), ferry) == pytest.approx(1800)


def test_a_ferry_that_many_trips_took_is_learned(town):
    _, streets = town
    ferry = streets.east[2, 2]
    graph = changed_map(streets.graph, [ferry], is_ferry=True, travel_time_s=2 * BLOCK_S)
    assert learn_travel_times(graph, streets.trips(600)).edge_s[0, ferry] == pytest.approx(BLOCK_S, rel=0.15)


@pytest.mark.parametrize("rows", [slice(2, 3), slice(None)])
def test_an_update_takes_no_top_speed_for_a_change_of_the_road(town, rows):
    """All trips have become slower, though not as slow as a truck must be on these roads."""
    _, streets = town
    limited = np.ravel(streets.rows[rows])
    graph = changed_map(streets.graph, limited, least_time_s=2 * BLOCK_S)
    start = learned(graph, streets.trips(600))
    times = learn_travel_times(graph, streets.trips(600, lambda path, hour: 1.2 * BLOCK_S))
    updated = follow_times(graph, start, times, start.trip_count)
    assert updated.edge_cost_s == pytest.approx(start.edge_cost_s)
    assert updated.travel_time_s[:, limited] == pytest.approx(2 * BLOCK_S)
