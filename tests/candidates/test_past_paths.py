"""Paths that drivers have driven, as candidates."""

import numpy as np
import pytest

from pathrank.candidates.stage import DEFAULT_STRATEGY, candidate_set, search_trips
from pathrank.costs.sets import ingest_cost_set
from pathrank.db import scalar
from pathrank.ingest.trips import ingest_trips
from pathrank.match import match_trips
from pathrank.score.asked import rank_queries
from pathrank.score.stored import score_queries
from pathrank.upkeep.forget import forget
from tests.candidates.test_routing import ask, point
from tests.networks import road, store_roads

TRIPS = {
    "north": "in north out",
    "north again": "in north out",
    "north once more": "in north out",
    "south": "before in south out after",
    "south again": "in south out after",
    "back": "out crawl in",
    "lone": "in crawl out",
    "unlearned": "in crawl out",
}
FOUND = """
    SELECT (SELECT road_id FROM edge WHERE id = edge_ids[2]), votes, cardinality(edge_ids)
    FROM (SELECT %s::geometry, %s::geometry, %s::integer, %s::jsonb, %s::text[], %s::text)
             AS given (a, b, set_id, strategy, closed, driver),
         _find_candidates(ARRAY[_question(a, b, NULL, driver, NULL, NULL, closed)], set_id, strategy)
    ORDER BY position
"""


@pytest.fixture
def cost_set_id(conn, tmp_path):
    """One fast way, and three that are too slow for any layer of noise. The set knows all trips but one."""
    slow = {"north": 100, "south": -120, "crawl": 140}
    store_roads(
        conn,
        [
            road("before", [(-600, 0), (-300, 0)]),
            road("in", [(-300, 0), (0, 0)]),
            road("fast", [(0, 0), (600, 0)], maxspeed=80),
            *(road(name, [(0, 0), (20, y), (580, y), (600, 0)], maxspeed=10) for name, y in slow.items()),
            road("out", [(600, 0), (900, 0)]),
            road("after", [(900, 0), (1200, 0)]),
        ],
    )
    paths = tmp_path / "paths.csv"
    paths.write_text("trip_id,edge_ids\n" + "".join(f"{name},{path}\n" for name, path in TRIPS.items()))
    ingest_trips(conn, paths)
    assert match_trips(conn, workers=1).usable == len(TRIPS)
    conn.execute(
        "UPDATE cost_set SET trip_ids = ARRAY(SELECT id FROM trip WHERE name <> 'unlearned' ORDER BY id)"
    )
    return ingest_cost_set(conn)


def found(conn, cost_set_id, most, closed=(), driver=None):
    strategy = f'{{"name": "layers", "measure": "cost", "layers": 5, "past_paths": {most}}}'
    return conn.execute(
        FOUND, [point((-200, 0)), point((800, 0)), cost_set_id, strategy, list(closed), driver]
    ).fetchall()


def test_known_trips_lend_the_part_between_the_ends(conn, cost_set_id):
    assert found(conn, cost_set_id, 8) == [("fast", 5, 3), ("north", 0, 3), ("south", 0, 3)]


def test_the_most_driven_are_kept(conn, cost_set_id):
    assert found(conn, cost_set_id, 1) == [("fast", 5, 3), ("north", 0, 3)]
    assert found(conn, cost_set_id, 0) == [("fast", 5, 3)]


def test_a_closed_road_stays_closed(conn, cost_set_id):
    assert found(conn, cost_set_id, 8, closed=["north"]) == [("fast", 5, 3), ("south", 0, 3)]


def test_one_drivers_path_is_for_that_driver_and_one_trips_for_nobody(conn, cost_set_id):
    conn.execute("UPDATE trip SET driver_id = CASE WHEN name LIKE 'north%' THEN name ELSE 'ann' END")
    for driver, ways in (None, ["north"]), ("north", ["north"]), ("ann", ["north", "south"]):
        assert [way for way, *_ in found(conn, cost_set_id, 8, driver=driver)] == ["fast", *ways]


def test_rankings_from_before_an_upgrade_are_made_again(conn, cost_set_id):
    conn.execute(
        "UPDATE model SET candidate_set_id = %s", [candidate_set(conn, cost_set_id, DEFAULT_STRATEGY)]
    )
    rank_queries(conn, [ask("q", (-200, 0), (800, 0))])
    conn.execute(
        """UPDATE candidate_path
           SET edge_ids = (SELECT edge_ids FROM driven_route JOIN trip ON id = trip_id WHERE name = 'lone');
           UPDATE ranked_path SET edge_ids = (SELECT min(edge_ids) FROM candidate_path), known_share = NULL;
           UPDATE candidate_search SET is_outdated = true"""
    )
    score_queries(conn, trip_names=["north"])
    assert scalar(conn, "SELECT array_agg(road_id) FROM asked_ranking JOIN edge ON id = edge_ids[2]") == [
        "fast"
    ]


def test_a_trip_never_lends_its_path_to_its_own_query(conn, cost_set_id):
    trip_ids = scalar(conn, "SELECT array_agg(id) FROM trip")
    search_trips(conn, candidate_set(conn, cost_set_id, DEFAULT_STRATEGY), np.array(trip_ids), workers=1)
    exact = """SELECT array_agg(name ORDER BY name) FROM candidate_path JOIN route_query ON id = query_id
               WHERE label > 0.999"""
    assert scalar(conn, exact) == ["north", "north again", "north once more"]


def test_a_forgotten_drivers_path_is_no_longer_offered(conn, cost_set_id):
    conn.execute("UPDATE trip SET driver_id = name")
    conn.execute(
        "UPDATE model SET candidate_set_id = %s", [candidate_set(conn, cost_set_id, DEFAULT_STRATEGY)]
    )
    rank_queries(conn, [ask("q", (-200, 0), (800, 0))])
    # Too slow to be offered, so stand in for a model that puts it first.
    conn.execute("UPDATE ranked_path SET edge_ids = (SELECT edge_ids FROM candidate_path WHERE position = 3)")
    ways = "SELECT array_agg(road_id ORDER BY road_id) FROM {} JOIN edge ON edge.id = edge_ids[2]"

    def stored():
        return [scalar(conn, ways.format(table)) for table in ("candidate_path", "ranked_path")]

    forget(conn, driver="back")
    assert stored() == [["fast", "north", "south"], ["south"]]
    forget(conn, driver="south")
    assert stored() == [None, None]
    score_queries(conn, trip_names=["north"])
    conn.execute("DELETE FROM route_query WHERE trip_id IS NOT NULL")
    assert stored() == [["fast", "north"], ["fast"]]
