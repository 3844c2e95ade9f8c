"""Routes between towns, which are searched on main roads alone."""

import pytest

from pathrank.costs.sets import ingest_cost_set
from pathrank.db import scalar
from tests.candidates.test_routing import point, roads_of, routes
from tests.networks import road, store_roads

START_M, END_M = (100, 700), (30_900, 300)
MAIN_TURNS = """
    SELECT ARRAY(SELECT to_edge FROM turn_cost WHERE ctid = ANY (turns))
    FROM lseg(_plane_point(%s), _plane_point(%s)) AS ends,
         _turns_in(%s, ARRAY[(ends, length(ends), length(ends) + 20000, 0.3, 0, 0)::region]) AS turns
"""


def town(name, west_m):
    steps = range(0, 1100, 100)
    return [road(f"{name} h{y}", [(west_m + x, y) for x in steps]) for y in steps] + [
        road(f"{name} v{x}", [(west_m + x, y) for y in steps]) for x in steps
    ]


@pytest.fixture
def three_towns(conn):
    """Each road between them is one edge, longer than the first trees that measure reach."""
    between = [
        road("west", [(1000, 500), (15_000, 500)], highway="primary"),
        road("east", [(16_000, 500), (30_000, 500)], highway="primary"),
        road("bypass", [(1000, 1000), (15_500, 7000), (30_000, 1000)], highway="primary"),
        road("track", [(1000, 0), (15_500, -16_000), (30_000, 0)], highway="unclassified"),
    ]
    store_roads(conn, [*town("A", 0), *town("B", 15_000), *town("C", 30_000), *between])


def test_the_way_through_a_town_is_kept_and_its_side_streets_are_not(conn, three_towns):
    edges = scalar(conn, MAIN_TURNS, [point(START_M), point(END_M), ingest_cost_set(conn)])
    share = "SELECT avg((id = ANY (%s))::integer) FROM edge WHERE road_id LIKE %s"
    assert scalar(conn, share, [edges, "B h500"]) >= 0.5  # all of one direction
    assert scalar(conn, share, [edges, "B %"]) < 0.5


def test_far_routes_are_the_quickest_and_go_round_closures(conn, three_towns):
    def ways(**arguments):
        found = routes(conn, START_M, END_M, "rank_routes", **arguments)
        return [[name for name in roads_of(conn, route) if " " not in name] for route in found]

    assert ways()[:2] == [["west", "east"], ["bypass"]]
    assert ways(closed_roads=["east"])[0] == ["bypass"]
    assert ways(closed_roads=["east", "bypass"])[0] == ["track"]
