"""Tours, arriving in time, and places that lie close together."""

import csv
import json
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely

from pathrank import (
    PathRankError,
    Query,
    latest_departures,
    rank_queries,
    reachable_area,
    tour_legs,
    travel_time_matrix,
)
from pathrank.db import scalar
from tests.manual.examples import shell
from tests.networks import lon_lat, road, store_roads
from tests.score.test_road_state import NOON, at, close, drawn, ladder
from tests.serve.conftest import NORTH_EAST, SOUTH_WEST, start_server  # noqa: F401 (a fixture)

TOWN_STOPS = [SOUTH_WEST, NORTH_EAST, (-5.005, 45.503), (-4.995, 45.497), SOUTH_WEST]
MONDAY = datetime(2024, 3, 4, 4, tzinfo=UTC)


def joined(points):
    return ";".join("{},{}".format(*point) for point in points)


@pytest.fixture
def street(conn):
    store_roads(conn, ladder(name="Main Street"))
    return conn


def test_a_later_leg_meets_the_closures_of_its_own_hour(street):
    close(street, drawn((1200, 0), (1600, 0)), starts_at=NOON + timedelta(minutes=30))
    legs = tour_legs(street, [at(1900), at(100), at(1900)], NOON, [999, 3600, 0])
    assert [round(leg.route.length_m) for leg in legs] == [1800, 2400]
    assert legs[0].depart_at == NOON
    assert legs[1].depart_at - legs[0].arrive_at == timedelta(hours=1)


def test_two_stops_in_one_place_make_a_leg_of_no_length(street):
    legs = tour_legs(street, [at(100), at(900), at(900), at(100)], NOON)
    assert [leg.route and round(leg.route.length_m) for leg in legs] == [800, None, 800]
    assert (legs[-1].arrive_at - NOON).total_seconds() == pytest.approx(160, abs=1)


def test_a_leg_with_no_route_says_why_and_stops_the_clock(street):
    legs = tour_legs(street, [at(100), at(900), at(900, 9000), at(100), at(900)], NOON)
    assert legs[1].note == "no route: the destination is over 500 m from any road"
    assert [leg.arrive_at is None for leg in legs] == [False, True, True, True]
    assert round(legs[3].route.length_m) == 800


@pytest.mark.parametrize(
    ("stops", "service_s", "message"),
    [
        ([at(0)], None, "from 2 stops"),
        ([at(0), at(900)], [0], "1 entries for 2"),
        ([at(0), at(900)], [0, -1], "between 0"),
    ],
)
def test_a_tour_that_makes_no_sense_is_refused(street, stops, service_s, message):
    with pytest.raises(PathRankError, match=message):
        tour_legs(street, stops, NOON, service_s)


def test_each_leg_is_timed_as_if_asked_alone_at_its_hour(town_conn):
    legs = tour_legs(town_conn, [SOUTH_WEST, NORTH_EAST, SOUTH_WEST], MONDAY, [0, 3 * 3600, 0])
    alone = "SELECT travel_time_s FROM rank_routes(ST_Point(%s, %s), ST_Point(%s, %s), %s, k => 1)"
    early_s, own_s = (
        scalar(town_conn, alone, [*NORTH_EAST, *SOUTH_WEST, when]) for when in (MONDAY, legs[1].depart_at)
    )
    assert legs[1].route.travel_time_s == pytest.approx(own_s)
    assert own_s != pytest.approx(early_s, rel=0.01)


def test_a_tours_range_is_narrower_than_the_sum_of_its_legs(town_conn):
    legs = tour_legs(town_conn, TOWN_STOPS, MONDAY)
    own_s = [leg.route.travel_time_p90_s - leg.route.travel_time_p10_s for leg in legs]
    so_far_s = [(leg.arrive_p90_at - leg.arrive_p10_at).total_seconds() for leg in legs]
    assert so_far_s[0] == pytest.approx(own_s[0], abs=0.01)
    assert np.linalg.norm(own_s) < so_far_s[-1] < 0.8 * sum(own_s)


def test_every_interface_gives_one_tour(town_conn, start_server, tmp_path):  # noqa: F811
    arrival = tour_legs(town_conn, TOWN_STOPS, MONDAY)[-1].arrive_at
    http, when = start_server(town_conn), MONDAY.isoformat()
    (tmp_path / "stops.csv").write_text("lon,lat\n" + joined(TOWN_STOPS).replace(";", "\n"))
    shell(f"pathrank tour --places stops.csv --at {when} --output tour.csv", tmp_path)
    osrm = http.get(
        f"/route/v1/driving/{joined(TOWN_STOPS)}", params={"depart_at": when, "continue_straight": "false"}
    )
    api = http.get("/api/tour", params={"stops": joined(TOWN_STOPS), "at": when}).json()["features"][-1][
        "properties"
    ]
    in_sql = "SELECT max(arrive_at) FROM tour_legs(%s::text[]::geometry[], %s)"
    arrivals = [
        scalar(town_conn, in_sql, [[shapely.Point(stop).wkt for stop in TOWN_STOPS], MONDAY]),
        MONDAY + timedelta(seconds=osrm.json()["routes"][0]["duration"]),
        datetime.fromisoformat(api["arrive_at"]),
        datetime.fromisoformat(
            list(csv.DictReader((tmp_path / "tour.csv").read_text().splitlines()))[-1]["arrive_at"]
        ),
    ]
    assert [(one - arrival).total_seconds() for one in arrivals] == pytest.approx([0] * 4, abs=1)


def test_a_matrix_has_the_mean_and_the_range_of_the_route(town_conn):
    (answer,) = rank_queries(town_conn, [Query("q", *SOUTH_WEST, *NORTH_EAST, MONDAY)], by="costs", k=1)
    matrix = travel_time_matrix(town_conn, [SOUTH_WEST], [NORTH_EAST], depart_at=MONDAY)
    for name in "travel_time_mean_s", "travel_time_p10_s", "travel_time_p90_s":
        assert getattr(matrix, name)[0, 0] == pytest.approx(getattr(answer.routes[0], name), abs=2)
    assert answer.routes[0].travel_time_mean_s != answer.routes[0].travel_time_s


def test_an_hour_that_rests_on_no_trips_is_noted(town_conn):
    town_conn.execute(
        """UPDATE cost_set
           SET time_profile = jsonb_set(jsonb_set(time_profile, '{hour_trips,8}', '0'), '{hour_trips,9}', '5')"""
    )
    queries = [Query(str(hour), *SOUTH_WEST, *NORTH_EAST, datetime(2024, 3, 4, hour, 20)) for hour in (8, 9)]
    notes = [answer.note for answer in rank_queries(town_conn, queries)]
    assert notes == ["no trip was timed at this hour on such a day, so the time rests on other hours", None]


def test_the_drivers_gpx_has_stops_turns_and_times(street, tmp_path):
    rows = [("depot", *at(100), 0), ("A & B", *at(800, 200), 600), ("depot", *at(100), 0)]
    (tmp_path / "stops.csv").write_text(
        "Name;Lon;Lat;Service (s)\n" + "\n".join(";".join(map(str, row)) for row in rows)
    )
    shell("pathrank tour --places stops.csv --at '2031-05-05 14:00' --output tour.gpx", tmp_path)
    gpx = ElementTree.parse(tmp_path / "tour.gpx")

    def texts(path):
        return [
            element.text for element in gpx.iterfind(".//" + "/".join("{*}" + tag for tag in path.split()))
        ]

    assert texts("wpt name") == ["depot", "A & B", "depot"]
    assert texts("wpt time") == ["2031-05-05T12:00:00Z", "2031-05-05T12:01:30Z", "2031-05-05T12:13:00Z"]
    assert texts("rtept name")[:5] == [
        "Leave depot",
        "Turn left",
        "Arrive at A & B",
        "Leave A & B",
        "Turn right onto Main Street",
    ]
    assert texts("trkpt time") == sorted(texts("trkpt time"))


def test_the_latest_departure_is_on_time_nine_times_in_ten(town_conn, start_server, tmp_path):  # noqa: F811
    deadline = MONDAY + timedelta(hours=4)
    points = "ST_Point(%s, %s), ST_Point(%s, %s), %s"
    leave = scalar(town_conn, f"SELECT latest_departure({points})", [*SOUTH_WEST, *NORTH_EAST, deadline])
    p90_s = scalar(
        town_conn, f"SELECT travel_time_p90_s FROM rank_routes({points})", [*SOUTH_WEST, *NORTH_EAST, leave]
    )
    assert 0 <= (deadline - leave).total_seconds() - p90_s <= 4
    ends = dict(zip(("from", "to"), joined([SOUTH_WEST, NORTH_EAST]).split(";"), strict=True))
    reply = (
        start_server(town_conn).get("/api/routes", params=ends | {"arrive_by": deadline.isoformat()}).json()
    )
    shell(
        f"pathrank rank --from={ends['from']} --to={ends['to']} --arrive-by {deadline.isoformat()} --output r.json",
        tmp_path,
    )
    written = json.loads((tmp_path / "r.json").read_text())["features"][0]["properties"]
    assert {datetime.fromisoformat(one["depart_at"]) for one in (reply, written)} == {leave}


def test_the_latest_departure_may_be_the_last_before_a_closure(street):
    close(
        street,
        drawn((1000, -50), (1010, -50), (1010, 350), (1000, 350), kind=shapely.Polygon),
        starts_at=NOON,
    )
    queries = [Query("across", *at(100), *at(1900)), Query("nowhere", *at(100), *at(0, 9000))]
    leave, none = latest_departures(street, queries, NOON + timedelta(minutes=30))
    assert (NOON - leave).total_seconds() == pytest.approx(93, abs=3)
    assert none is None


def test_a_point_right_on_a_street_does_not_hop_across_a_canal(conn):
    store_roads(
        conn,
        [
            road("south", [(0, 0), (1500, 0)]),
            road("north", [(0, 28), (1500, 28)]),
            road("bridge", [(1500, 0), (1500, 28)]),
        ],
    )
    assert travel_time_matrix(conn, [at(100, 2)], [at(300, 28)]).length_m[0, 0] == pytest.approx(2628, abs=3)


@pytest.mark.parametrize("sides", [{"approaches": "curb;curb"}, {"bearings": "270,20;90,20"}])
def test_the_other_kerb_is_reached_by_turning_round(street, start_server, sides):  # noqa: F811
    http, points = start_server(street), joined([at(200, 10), at(200, -10)])
    table = http.get(f"/table/v1/driving/{points}", params=sides | {"annotations": "distance"}).json()[
        "distances"
    ]
    route = http.get(f"/route/v1/driving/{points}", params=sides).json()["routes"][0]
    assert (table[0][0], table[0][1]) == (0, pytest.approx(route["distance"], abs=3))
    assert route["distance"] >= 400


def test_the_direction_at_a_waypoint_is_chosen_with_the_next_leg_in_view(conn, start_server):  # noqa: F811
    ring = road("ring", [(0, 0), (0, 300), (2000, 300), (2000, 0)])
    store_roads(conn, [road("south", [(0, 0), (2000, 0)]), ring, road("spur", [(-300, 0), (0, 0)])])
    reply = start_server(conn).get(f"/route/v1/driving/{joined([at(950, 300), at(1000), at(-200)])}").json()
    assert reply["routes"][0]["distance"] == pytest.approx(3550, abs=3)


def holds(area, *points_m):
    return [area.contains(shapely.Point(lon_lat(*point))) for point in points_m]


def test_an_area_leaves_out_the_roads_that_it_does_not_reach(conn):
    ring = road("ring", [(0, 0), (200, 0), (200, 200), (0, 200), (0, 0)], highway="primary")
    lane = road("lane", [(200, 0), (900, 0), (900, 100), (100, 100)], highway="living_street")
    store_roads(conn, [ring, lane])
    assert holds(reachable_area(conn, at(0), 60), (100, 200), (200, 100), (150, 100), (400, 100)) == [
        True,
        True,
        False,
        False,
    ]


def test_penalties_do_not_shrink_an_area(conn):
    access = ["yes", "destination", "yes", "private", "yes"]
    store_roads(
        conn, [road(n, [(160 * n, 0), (160 * n + 160, 0)], access=word) for n, word in enumerate(access)]
    )
    assert holds(reachable_area(conn, at(0), 200), (780, 0)) == [True]
