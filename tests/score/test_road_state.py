"""Closures are places and hold when the vehicle is there; so do slowdowns and exclusions."""

from datetime import UTC, datetime, timedelta

import numpy as np
import psycopg
import pytest
import shapely

from pathrank import PathRankError, Query, rank_queries, reachable_area, score_queries, travel_time_matrix
from pathrank.db import connect, database_url, scalar
from pathrank.upkeep.status import describe
from tests.networks import lon_lat, road, store_roads
from tests.serve.conftest import start_server  # noqa: F401 (a fixture)

NOON = datetime(2031, 5, 5, 12, tzinfo=UTC)


def at(x_m, y_m=0):
    return lon_lat(x_m, y_m)


def drawn(*points_m, kind=shapely.LineString):
    return kind([lon_lat(*point) for point in points_m]).wkt


def ladder(**tags):
    """A street from 0 to 2,000 m, with a parallel one 300 m north and rungs every 400 m."""
    xs = range(0, 2001, 400)
    rungs = [road(f"rung {x}", [(x, 0), (x, 300)], speed_kph=36) for x in xs]
    north = road("north", [(x, 300) for x in xs], speed_kph=35)
    return [road("main", [(x, 0) for x in xs], **{"speed_kph": 36} | tags), north, *rungs]


@pytest.fixture
def street(conn):
    store_roads(conn, ladder())
    return conn


def close(conn, geom, **columns):
    names = ", ".join(["geom", *columns])
    conn.execute(
        f"INSERT INTO closure ({names}) VALUES (%s{', %s' * len(columns)})", [geom, *columns.values()]
    )


def answers(conn, origin, destination, depart_at=NOON, **avoided):
    """Length, time and note from SQL, from a stored query and from a matrix, which must agree."""
    in_sql = conn.execute(
        """SELECT length_m, travel_time_s, note
           FROM rank_routes(ST_Point(%s, %s), ST_Point(%s, %s), %s, k => 1, closed_roads => %s, exclude => %s)""",
        [*origin, *destination, depart_at, avoided.get("closed_roads"), avoided.get("exclude")],
    ).fetchone()
    (answer,) = rank_queries(conn, [Query("q", *origin, *destination, depart_at, **avoided)], k=1)
    matrix = travel_time_matrix(conn, [origin], [destination], depart_at=depart_at, **avoided)
    for length_m, time_s, note in [
        (answer.routes[0].length_m, answer.routes[0].travel_time_s, answer.note),
        (matrix.length_m[0, 0], matrix.travel_time_s[0, 0], matrix.note[0, 0]),
    ]:
        assert (length_m, time_s, note) == (
            pytest.approx(in_sql[0], abs=3),
            pytest.approx(in_sql[1], abs=1),
            in_sql[2],
        )
    return round(in_sql[0], -1), in_sql[1], in_sql[2]


def length_m(*arguments, **options):
    return answers(*arguments, **options)[0]


def test_a_line_closes_part_of_a_road_in_one_direction(street):
    close(street, drawn((400, 0), (800, 0)), both_ways=False)
    assert length_m(street, at(100), at(1100)) == 1600
    assert length_m(street, at(1100), at(100)) == 1000
    assert length_m(street, at(900), at(1900)) == 1000


@pytest.mark.parametrize(
    "geom",
    [
        drawn((792, 6), (394, 4)),
        drawn((600, 3), kind=shapely.MultiPoint),
        drawn((500, -50), (700, -50), (700, 50), (500, 50), kind=shapely.Polygon),
    ],
    ids=["rough line", "point", "polygon"],
)
def test_each_kind_of_place_closes_its_link_and_no_other(street, geom):
    close(street, geom)
    assert length_m(street, at(100), at(1100)) == length_m(street, at(1100), at(100)) == 1600
    assert length_m(street, at(100), at(400, 200)) == 500


def test_a_link_stays_open_on_both_sides_of_its_barriers(street):
    close(street, drawn((580, 0), (620, 0)))
    assert answers(street, at(100), at(550))[::2] == (450, None)
    assert length_m(street, at(450), at(550)) == 100
    assert length_m(street, at(550), at(650)) == 1300


def test_an_end_behind_a_barrier_moves_to_it_and_says_so(street):
    close(street, drawn((500, 0), (750, 0)))
    assert answers(street, at(100), at(560))[::2] == (
        400,
        "the destination was moved 60 m, as the nearest road is closed",
    )


@pytest.mark.parametrize(
    ("starts_s", "ends_s", "expected_m"),
    [(60, 3600, 2400), (-3600, 60, 1800), (600, 3600, 1800), (-3600, 600, 2400), (100, 130, 2400)],
)
def test_a_closure_counts_when_the_vehicle_would_be_there(street, starts_s, ends_s, expected_m):
    starts_at, ends_at = (NOON + timedelta(seconds=offset_s) for offset_s in (starts_s, ends_s))
    close(street, drawn((1200, 0), (1600, 0)), starts_at=starts_at, ends_at=ends_at)
    assert length_m(street, at(100), at(1900)) == expected_m


def test_each_origin_of_a_matrix_meets_a_closure_at_its_own_time(street):
    close(street, drawn((1200, 0), (1600, 0)), starts_at=NOON + timedelta(seconds=80))
    matrix = travel_time_matrix(street, [at(100), at(1100), at(200)], [at(1900)], depart_at=NOON)
    np.testing.assert_allclose(matrix.length_m.ravel(), [2400, 800, 2300], atol=4)


@pytest.mark.parametrize(("speed_factor", "expected"), [(0.5, (1000, 140)), (0.1, (1600, 161))])
def test_a_slow_road_takes_longer_until_the_way_round_is_quicker(street, speed_factor, expected):
    close(street, drawn((400, 0), (800, 0)), speed_factor=speed_factor)
    assert answers(street, at(100), at(1100))[:2] == pytest.approx(expected, abs=1)


def test_an_area_keeps_to_closures(street):
    close(street, drawn((580, 0), (620, 0)))
    area = reachable_area(street, at(100), 90, depart_at=NOON)
    assert [area.contains(shapely.Point(at(x))) for x in (550, 700)] == [True, False]


@pytest.mark.parametrize(
    ("tags", "avoided"),
    [
        ({"toll": "yes"}, {"exclude": ["toll"]}),
        ({"highway": "motorway", "oneway": "no"}, {"exclude": ["motorway", "ferry"]}),
        ({}, {"closed_roads": ["main"]}),
    ],
)
def test_a_question_may_exclude_roads(conn, start_server, tags, avoided):  # noqa: F811
    store_roads(conn, ladder(**tags))
    ends = at(0, 100), at(2000, 100)
    assert (length_m(conn, *ends), length_m(conn, *ends, **avoided)) == (2200, 2400)
    http, points = start_server(conn), ["{},{}".format(*end) for end in ends]
    asked = {name: ",".join(values) for name, values in avoided.items()}
    route = http.get("/api/routes", params={"from": points[0], "to": points[1], **asked}).json()["features"][
        0
    ]
    osrm = http.get(f"/route/v1/driving/{';'.join(points)}", params=asked).json()["routes"][0]
    table = http.get(
        f"/table/v1/driving/{';'.join(points)}", params=asked | {"annotations": "distance"}
    ).json()
    assert [route["properties"]["length_m"], osrm["distance"], table["distances"][0][1]] == pytest.approx(
        [2400] * 3, abs=3
    )


def test_what_cannot_be_excluded_is_refused(street):
    with pytest.raises(PathRankError, match="not 'tunnel'"):
        travel_time_matrix(street, [at(0)], exclude=["tunnel"])
    with pytest.raises(PathRankError, match="no road has the id 'mian'"):
        rank_queries(street, [Query("q", *at(0), *at(900), closed_roads=["mian"])])
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="takes only toll"):
        street.execute("SELECT rank_routes(ST_Point(10, 50), ST_Point(10.01, 50), exclude => '{tunnel}')")


def test_a_query_with_every_way_closed_says_so(street):
    close(street, drawn((1000, -50), (1010, -50), (1010, 350), (1000, 350), kind=shapely.Polygon))
    (answer,) = rank_queries(street, [Query("q", *at(100), *at(1900))])
    assert answer.reason == "every way from the origin to the destination is closed or excluded at that time"


def test_a_stored_query_follows_a_slowdown(street):
    rank_queries(street, [Query("q", *at(100), *at(1100))], k=1)
    close(street, drawn((400, 0), (800, 0)), speed_factor=0.5)
    score_queries(street, workers=1)
    assert scalar(street, "SELECT travel_time_s FROM best_route") == pytest.approx(140, abs=1)


def test_an_ignored_heading_is_noted(street):
    (answer,) = rank_queries(street, [Query("q", *at(200), *at(1100), from_heading=0)])
    assert answer.note == "the heading at the origin was ignored, as no open road there runs that way"


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"geom": drawn((600, 150), (700, 150))}, "covers no road"),
        ({"geom": None}, "covers no road"),
        ({"geom": None, "road_id": "main", "both_ways": False}, "needs a line"),
        ({"geom": "LINESTRING(500000 5000000, 500100 5000000)"}, "in degrees"),
    ],
)
def test_a_closure_that_closes_nothing_is_refused(street, columns, message):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=message):
        close(street, **columns)


def test_a_time_with_no_offset_is_local_in_every_session(street, database):
    with psycopg.connect(database_url(database)) as plain:
        plain.execute(
            """INSERT INTO pathrank.closure (geom, starts_at, ends_at)
               VALUES (%s, '2031-07-15 08:00', '2031-07-15 09:00')""",
            [drawn((400, 0), (800, 0))],
        )
    with connect(database) as conn:
        assert (
            length_m(conn, at(100), at(1100), scalar(conn, "SELECT '2031-07-15 08:30+02'::timestamptz"))
            == 1600
        )


def test_status_lists_closures_in_local_time(street):
    street.execute(
        "INSERT INTO closure (road_id, ends_at, note) VALUES ('main', '2099-07-01 10:00Z', 'works')"
    )
    assert "road main is closed until 2099-07-01 12:00 (works)" in describe(street)
