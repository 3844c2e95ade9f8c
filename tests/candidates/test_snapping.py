"""Where routes start and end: headings, tunnels and islands."""

import psycopg
import pytest

from pathrank.db import scalar
from pathrank.errors import PathRankError
from pathrank.ingest.queries import read_queries
from pathrank.score.asked import rank_queries
from tests.candidates.test_routing import ask, point, roads_of, routes
from tests.networks import grid, lon_lat, road, store_roads

WAYS_TO_ASK = [
    {"function": "rank_routes"},
    {"function": "diverse_paths"},
    {"function": "diverse_paths", "strategy": "top_k"},
    {"function": "diverse_paths", "strategy": "multi_cost"},
]


def first_m(conn, start_m, end_m, **arguments):
    return round(routes(conn, start_m, end_m, **arguments)[0].length_m)


def test_a_heading_chooses_the_direction_at_each_end(conn):
    store_roads(conn, grid(4, 3))
    for way in WAYS_TO_ASK:
        ends = conn, (150, 100), (50, 100)
        assert first_m(*ends, **way) == 100
        assert first_m(*ends, **way, from_heading=270, to_heading=270) == 100
        assert first_m(*ends, **way, from_heading=90) == 400  # round the block
        assert first_m(*ends, **way, to_heading=90) == 400
        assert first_m(*ends, **way, from_heading=130) == 400  # as far off as GPS may be
        assert first_m(*ends, **way, from_heading=0, to_heading=360) == 100  # no road fits


def test_a_heading_chooses_the_carriageway(conn):
    corners = [(0, 0), (1000, 0), (1000, 20), (0, 20), (0, 0)]
    store_roads(conn, [road(side, corners[side : side + 2], oneway=True) for side in range(4)])
    assert first_m(conn, (500, 2), (900, 0)) == 400
    assert first_m(conn, (500, 2), (900, 0), from_heading=270) == 500 + 20 + 900


def test_files_python_and_tables_take_headings(conn, tmp_path):
    store_roads(conn, grid(4, 3))
    ends = "{},{},{},{}".format(*lon_lat(150, 100), *lon_lat(50, 100))
    file = tmp_path / "queries.csv"
    file.write_text(
        f"from_lon,from_lat,to_lon,to_lat,From Heading,end_bearing\n{ends},90,\n{ends},,\n{ends},,90.0\n"
    )
    answers = rank_queries(conn, read_queries(file, time_zone="UTC"))
    assert [round(answer.routes[0].length_m) for answer in answers] == [400, 100, 400]
    (again,) = rank_queries(conn, [ask("1", (150, 100), (50, 100), from_heading=float("nan"))])
    assert round(again.routes[0].length_m) == 100
    conn.execute("UPDATE asked_query SET to_heading = 90 WHERE name = '2'")
    assert scalar(conn, "SELECT status FROM asked_query WHERE name = '2'") == "new"

    file.write_text(f"from_lon,from_lat,to_lon,to_lat,from_heading\n{ends},-1\n")
    with pytest.raises(PathRankError, match=r"line 2.*not a heading"):
        read_queries(file, time_zone="UTC")
    with pytest.raises(PathRankError, match="to_heading is 400"):
        ask("q", (0, 0), (1, 1), to_heading=400)
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="between 0 and 360"):
        routes(conn, (0, 0), (100, 0), "rank_routes", from_heading=float("nan"))
    with pytest.raises(psycopg.errors.CheckViolation):
        conn.execute("UPDATE asked_query SET to_heading = 361")


@pytest.mark.parametrize(("highway", "is_grade_separated"), [("motorway", False), ("primary", True)])
def test_nobody_boards_a_motorway_or_in_a_tunnel_while_a_street_is_near(conn, highway, is_grade_separated):
    store_roads(
        conn,
        [
            road("fast", [(-1500, 40), (2300, 40)], highway=highway, oneway=False),
            road("street", [(0, 0), (800, 0)]),
            road("west", [(-1500, 40), (-1500, -300), (0, -300), (0, 0)]),
            road("east", [(2300, 40), (2300, -300), (800, -300), (800, 0)]),
        ],
    )
    conn.execute("UPDATE edge SET is_grade_separated = %s WHERE road_id = 'fast'", [is_grade_separated])
    assert first_m(conn, (200, 38), (600, 0)) == first_m(conn, (600, 0), (200, 40)) == 400
    assert first_m(conn, (200, 38), (600, 0), from_heading=0) == 400
    assert roads_of(conn, routes(conn, (200, 38), (600, 0), from_heading=90)[0])[0] == "fast"
    assert roads_of(conn, routes(conn, (1500, 38), (600, 0))[0])[0] == "fast"
    # With the street 70 m away, a building may stand over a tunnel, but not on a motorway.
    assert (roads_of(conn, routes(conn, (858, 39), (600, 0))[0])[0] == "fast") != is_grade_separated


def test_a_small_network_is_routed_on_and_never_left(conn):
    island, yard = road("island", [(0, -300), (800, -300)]), road("yard", [(2100, 40), (2200, 40)])
    store_roads(conn, [*grid(9, 3, 500), island, yard])
    assert roads_of(conn, routes(conn, (0, -300), (800, -300))[0]) == ["island"]
    assert roads_of(conn, routes(conn, (2110, 40), (2190, 40))[0]) == ["yard"]
    assert roads_of(conn, routes(conn, (2150, 40), (3000, 0))[0]) == ["h0"]
    assert routes(conn, (400, -300), (3000, 0)) == []
    reason = scalar(conn, "SELECT why_no_route(%s, %s)", [point((400, -300)), point((3000, 0))])
    assert reason == "no road leads from the origin to the destination"
