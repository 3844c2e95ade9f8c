"""Which turns routes, matrices and areas load."""

import numpy as np
import pytest
import shapely

from pathrank import reachable_area, travel_time_matrix
from pathrank.costs.sets import ingest_cost_set, load_costs, store_costs
from pathrank.db import scalar
from pathrank.network.graph import load_graph
from tests.candidates.test_far_routes import town
from tests.networks import grid, lon_lat, road, store_roads

TURNS = """
    SELECT ARRAY(SELECT turn_id FROM turn_cost WHERE ctid = ANY (turns))
    FROM _turns_in(%s, ARRAY(
        SELECT (ends, length(ends), 1.5 * length(ends) + 300, 0.5, 50, 0)::region FROM unnest(%s::lseg[]) AS ends
    )) AS turns
"""
ROWS_READ = "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables WHERE relname = %s"
SHORT_SEARCH = """
    SELECT count(*) FROM _find_candidates(
        ARRAY[_question(ST_Point(%s, %s, 4326), ST_Point(%s, %s, 4326), NULL, NULL, NULL, NULL, NULL)], %s,
        '{"name": "layers", "measure": "cost", "layers": 3}'
    )
"""


@pytest.mark.parametrize("seed", range(3))
def test_a_batch_loads_what_its_queries_load_alone(conn, seed):
    store_roads(conn, grid(20, 20, 150))
    corners = np.random.default_rng(seed).uniform(-1400, 1400, (4, 2))
    ends = [f"[({x},{y}),({x + 500},{y - 300})]" for x, y in corners]

    def turns(regions):
        return set(scalar(conn, TURNS, [ingest_cost_set(conn), regions]))

    assert turns(ends) == set.union(*(turns([one]) for one in ends))
    assert 0 < len(turns(ends)) < scalar(conn, "SELECT count(*) FROM turn")


@pytest.mark.parametrize(
    "ask",
    [
        lambda conn: travel_time_matrix(conn, [lon_lat(100, 100), lon_lat(900, 800)]),
        lambda conn: reachable_area(conn, lon_lat(500, 500), 60),
    ],
    ids=["matrix", "area"],
)
def test_other_towns_are_not_read(conn, ask):
    store_roads(conn, [one for number in range(9) for one in town(str(number), 20_000 * number)])
    with conn.transaction():
        before = scalar(conn, ROWS_READ, ["edge_cost"])
        ask(conn)
        assert (
            0
            < scalar(conn, ROWS_READ, ["edge_cost"]) - before
            < scalar(conn, "SELECT count(*) / 2 FROM edge")
        )


def test_costs_that_the_statistics_lack_are_read_by_place_too(conn):
    store_roads(conn, grid(20, 20, 150))
    new_id = store_costs(
        conn,
        load_graph(conn),
        load_costs(conn, ingest_cost_set(conn)),
        purpose="fold",
        digest="new",
        trip_ids=np.zeros(0, np.int64),
        cost_per_m=0.05,
    )
    with conn.transaction():
        before = scalar(conn, ROWS_READ, ["turn_cost"])
        assert scalar(conn, SHORT_SEARCH, [*lon_lat(100, 0), *lon_lat(400, 150), new_id]) > 0
        assert scalar(conn, ROWS_READ, ["turn_cost"]) - before < scalar(conn, "SELECT count(*) FROM turn")


def test_a_matrix_finds_a_distant_bridge(conn):
    banks = [road(y, [(x, y) for x in range(0, 12_001, 500)]) for y in (0, 200)]
    piers = [road(f"pier {x}", [(x, 0), (x, -50)]) for x in range(500, 12_000, 500)]
    store_roads(conn, [*banks, *piers, road("bridge", [(12_000, 0), (12_000, 200)])])
    matrix = travel_time_matrix(conn, [lon_lat(100, 0), lon_lat(100, 200), lon_lat(300, 0)])
    assert matrix.length_m[0] == pytest.approx([0, 24_000, 200], rel=0.01)


def test_a_matrix_takes_a_fast_road_far_from_its_places(conn):
    ring = [(0, 0), (0, 1500), (0, 3000), (1000, 3000), (1000, 1500), (1000, 0)]
    fast = [road(number, ring[number : number + 2], speed_kph=130) for number in range(5)]
    store_roads(conn, [*fast, road("slow", [(0, 0), (1000, 0)], speed_kph=5)])
    matrix = travel_time_matrix(conn, [lon_lat(0, 0)], [lon_lat(1000, 0)])
    assert matrix.length_m[0, 0] == pytest.approx(7000, rel=0.01)


def test_an_area_follows_a_motorway_out_of_its_first_region(conn):
    store_roads(conn, [road(x, [(x, 0), (x + 250, 0)], speed_kph=108) for x in range(0, 8000, 250)])
    area = reachable_area(conn, lon_lat(0, 0), 200)
    assert [area.contains(shapely.Point(lon_lat(x, 0))) for x in (5900, 6200)] == [True, False]
