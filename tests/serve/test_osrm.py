"""OSRM's route service, as a third party's client and the protocol's description expect it."""

import numpy as np
import polyline
import pytest
import routingpy
import shapely

from tests.networks import grid, lon_lat, restriction, road, store_osm, store_roads
from tests.serve.conftest import ENDS, NORTH_EAST, OSRM_PATH, SOUTH_WEST


@pytest.mark.parametrize(("geometries", "error_deg"), [(None, 1e-5), ("polyline6", 1e-6), ("geojson", 1e-6)])
def test_routingpy_gets_our_ranking(url, http, geometries, error_deg):
    ours = http.get("/api/routes", params=ENDS | {"at": "2024-03-05T17:00"}).json()["features"]
    theirs = routingpy.OSRM(base_url=url).directions(
        [SOUTH_WEST, NORTH_EAST],
        alternatives=True,
        overview="full",
        geometries=geometries,
        depart_at="2024-03-05T17:00",
    )
    assert len(ours) > 1
    for feature, route in zip(ours, theirs, strict=True):
        line, properties = shapely.geometry.shape(feature["geometry"]), feature["properties"]
        assert shapely.LineString(route.geometry).hausdorff_distance(line) < error_deg
        assert (route.distance, route.duration) == pytest.approx(
            (properties["length_m"], properties["travel_time_mean_s"]), abs=1.1
        )
        assert route.raw["score"] == properties["score"]


def test_defaults_and_overviews(http):
    def reply(**options):
        return http.get(OSRM_PATH, params=options).json()

    (route,), waypoints = reply()["routes"], reply()["waypoints"]
    simplified, full = (
        polyline.decode(route["geometry"]),
        polyline.decode(reply(overview="full")["routes"][0]["geometry"]),
    )
    assert 2 < len(simplified) < len(full)
    assert np.allclose(
        [point["location"][::-1] for point in waypoints], [full[0], full[-1]], atol=1e-5, rtol=0
    )
    assert route["legs"][0]["steps"] == []
    assert "geometry" not in reply(overview="false")["routes"][0]
    assert "waypoints" not in reply(skip_waypoints="true")
    assert len(reply(alternatives=1)["routes"]) == 2


def test_coordinates_may_be_a_polyline(http):
    encoded = polyline.encode([SOUTH_WEST, NORTH_EAST], 6, geojson=True).replace("?", "%3F")
    assert http.get(f"/route/v1/car/polyline6({encoded}).json").json() == http.get(OSRM_PATH).json()


def test_waypoints_make_legs_and_a_point_leads_to_itself(url):
    route = routingpy.OSRM(base_url=url).directions(
        [SOUTH_WEST, NORTH_EAST, NORTH_EAST, SOUTH_WEST], steps=True
    )
    lengths_m = [leg["distance"] for leg in route.raw["routes"][0]["legs"]]
    assert [length_m > 500 for length_m in lengths_m] == [True, False, True]
    assert (lengths_m[1], len(route.raw["waypoints"])) == (0, 4)
    assert route.distance == pytest.approx(sum(lengths_m), abs=1.2)


def test_steps_name_each_turn(conn, start_server):
    store_roads(
        conn,
        [
            road("a", [(0, 0), (100, 0), (200, 0), (300, 0)], name="Ash"),
            road("b", [(200, 0), (200, 100), (200, 200)], name="Birch"),
            road("c", [(200, 100), (300, 100)], name="Cedar"),
            road("d", [(300, 100), (400, 100)], name="Damson"),
            road("passed", [(100, 0), (100, -100)]),
        ],
    )
    coordinates = ";".join("{},{}".format(*lon_lat(*point)) for point in [(50, 10), (350, 100)])
    # As Leaflet Routing Machine asks.
    path = f"/route/v1/driving/{coordinates}?overview=false&alternatives=true&steps=true&hints=;"
    reply = start_server(conn).get(path).json()
    (leg,) = reply["routes"][0]["legs"]
    told = [
        (step["maneuver"]["type"], step["maneuver"].get("modifier"), step["name"], round(step["distance"]))
        for step in leg["steps"]
    ]
    assert told == [
        ("depart", None, "Ash", 150),
        ("turn", "left", "Birch", 100),
        ("turn", "right", "Cedar", 100),
        ("new name", "straight", "Damson", 50),
        ("arrive", None, "Damson", 0),
    ]
    assert [step["maneuver"]["bearing_after"] for step in leg["steps"]] == [90, 0, 90, 90, 0]
    lines = [polyline.decode(step["geometry"]) for step in leg["steps"]]
    assert [line[-1] for line in lines[:-1]] == [line[0] for line in lines[1:]]
    assert [(point["name"], round(point["distance"])) for point in reply["waypoints"]] == [
        ("Ash", 10),
        ("Damson", 0),
    ]


def ask_osrm(http, *points_m, **options):
    coordinates = ";".join("{},{}".format(*lon_lat(*point)) for point in points_m)
    return http.get(f"/route/v1/driving/{coordinates}", params=options).json()


def leg_lengths_m(reply):
    return [round(leg["distance"]) for leg in reply["routes"][0]["legs"]]


def test_bearings_approaches_and_turning_round(conn, start_server):
    store_roads(conn, grid(4, 3))
    http = start_server(conn)

    def lengths_m(*points_m, **options):
        return leg_lengths_m(ask_osrm(http, *points_m, **options))

    west = (150, 100), (50, 95)  # the destination lies on the left
    assert lengths_m(*west) == lengths_m(*west, bearings="130,20;") == [100]
    assert lengths_m(*west, bearings="130,45;") == lengths_m(*west, bearings=";90,10") == [400]
    assert lengths_m(*west, approaches=";curb") == [400]
    assert lengths_m(*west, approaches="curb;opposite") == [100]
    assert lengths_m(*west, approaches=";curb", driving_side="left") == [100]
    there_and_back = (50, 100), (150, 100), (50, 100)
    assert lengths_m(*there_and_back) == lengths_m(*there_and_back, continue_straight="true") == [100, 400]
    assert lengths_m(*there_and_back, continue_straight="false") == [100, 100]


def test_a_radius_holds_where_a_farther_road_would_be_quicker(conn, start_server):
    corners = [(0, 0), (1000, 0), (1000, 20), (0, 20), (0, 0)]
    store_roads(conn, [road(side, corners[side : side + 2], oneway=True) for side in range(4)])
    http, ends = start_server(conn), [(500, 5), (100, 20)]
    assert leg_lengths_m(ask_osrm(http, *ends)) == [400]
    limited = ask_osrm(http, *ends, radiuses="10;")
    assert (leg_lengths_m(limited), round(limited["waypoints"][0]["distance"])) == ([1420], 5)
    # No leg jumps to the other carriageway.
    for straight in "true", "false":
        reply = ask_osrm(
            http, (100, 0), *ends, continue_straight=straight, radiuses="1;10;1", overview="by_legs"
        )
        first, second = (polyline.decode(leg["geometry"]) for leg in reply["routes"][0]["legs"])
        assert (leg_lengths_m(reply), first[-1]) == ([400, 1420], second[0])
        assert "geometry" not in reply["routes"][0]


def test_a_waypoint_does_not_lift_a_turn_ban(conn, start_server):
    ways = [
        road(1, [(400, -400), (400, 0)]),
        road(2, [(400, 0), (0, 0)]),
        road(3, [(400, 0), (400, 300), (0, 300), (0, 0)]),
        road(4, [(0, 0), (0, -400), (400, -400)], oneway=True),
    ]
    store_osm(conn, ways, restrictions=[restriction("no_left_turn", 1, (400, 0), 2)])
    http = start_server(conn)
    for straight in "true", "false":
        reply = ask_osrm(
            http, (400, -200), (400, 0), (400, 0), (200, 0), steps=True, continue_straight=straight
        )
        assert leg_lengths_m(reply) == [200, 0, 1200]


def test_islands_have_no_route(conn, start_server):
    squares = [[(x, 0), (x + 500, 0), (x + 500, 500), (x, 500), (x, 0)] for x in (0, 3000)]
    store_roads(
        conn,
        [
            road(f"{n}-{side}", points[side : side + 2])
            for n, points in enumerate(squares)
            for side in range(4)
        ],
    )
    router = routingpy.OSRM(base_url=str(start_server(conn).base_url))
    with pytest.raises(routingpy.exceptions.RouterApiError, match="NoRoute"):
        router.directions([lon_lat(100, 0), lon_lat(3100, 0)])


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("/route/v1/driving/-5.006,45.496;10,50", "NoSegment"),
        (f"{OSRM_PATH}?radiuses=0.01;unlimited", "NoSegment"),
        (f"{OSRM_PATH}?radiuses=100", "InvalidOptions"),
        (f"{OSRM_PATH}?bearings=90,10", "InvalidOptions"),
        (f"{OSRM_PATH}?bearings=90,200;", "InvalidOptions"),
        (f"{OSRM_PATH}?approaches=kerb;", "InvalidQuery"),
        (f"{OSRM_PATH}?exclude=tunnel", "InvalidValue"),
        (f"{OSRM_PATH}?annotations=colour", "InvalidQuery"),
        (f"{OSRM_PATH}?waypoints=1", "InvalidValue"),
        (f"{OSRM_PATH}?waypoints=0;2", "InvalidOptions"),
        ("/route/v1/driving/-5.006,45.496", "InvalidOptions"),
        ("/route/v1/driving/-5.006,45.496;0,95", "InvalidValue"),
        ("/route/v1/driving/here;there", "InvalidQuery"),
        ("/route/v1/driving/polyline(_)", "InvalidQuery"),
        (f"{OSRM_PATH}?geometries=wkt", "InvalidQuery"),
        (f"{OSRM_PATH}?colour=red", "InvalidQuery"),
        (f"{OSRM_PATH}?alternatives=20", "TooBig"),
        (OSRM_PATH + 99 * ";-5,45.5", "TooBig"),
        (OSRM_PATH.replace("route", "trip"), "InvalidService"),
        (OSRM_PATH.replace("v1", "v2"), "InvalidVersion"),
    ],
)
def test_error_codes(http, path, code):
    response = http.get(path)
    assert (response.status_code, response.json()["code"]) == (400, code)
