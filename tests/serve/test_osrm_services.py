"""OSRM's table, nearest and match services and its annotations, as real clients use them."""

import numpy as np
import pytest
import routingpy
import vroom

from pathrank import travel_time_matrix
from tests.manual.examples import examples
from tests.networks import grid, lon_lat, road, store_roads
from tests.serve.conftest import ENDS, NORTH_EAST, OSRM_PATH, SOUTH_WEST

STOPS = [SOUTH_WEST, NORTH_EAST, (-5.005, 45.503), (-4.995, 45.497)]


@pytest.fixture
def ask(conn, start_server):
    """A function that asks a service about points in metres, on a grid and a separate square far to its east."""
    square = [(5000, 0), (5500, 0), (5500, 500), (5000, 500), (5000, 0)]
    streets = [
        one | {"properties": one["properties"] | {"name": one["properties"]["id"]}} for one in grid(5, 5, 200)
    ]
    store_roads(conn, streets + [road(f"island {side}", square[side : side + 2]) for side in range(4)])
    http = start_server(conn)

    def call(service, *points_m, **options):
        coordinates = ";".join("{},{}".format(*lon_lat(*point)) for point in points_m)
        return http.get(f"/{service}/v1/driving/{coordinates}", params=options).json()

    return call


def test_routingpy_gets_the_matrix(url, served):
    table = routingpy.OSRM(base_url=url).matrix(STOPS, sources=[1, 0], destinations=[0, 2, 3])
    ours = travel_time_matrix(served, [STOPS[1], STOPS[0]], [STOPS[0], *STOPS[2:]])
    assert np.array([table.durations, table.distances]) == pytest.approx(
        np.array([ours.travel_time_mean_s, ours.length_m]), abs=0.06
    )
    assert [len(table.raw[name]) for name in ("sources", "destinations")] == [2, 3]


def test_vroom_plans_from_the_table_as_the_manual_shows(url, served, monkeypatch):
    monkeypatch.setenv("PATHRANK_DATABASE", served.info.dbname)
    ((_, program),) = examples("dispatch.md", "A delivery plan with VROOM")
    exec(program.replace("http://127.0.0.1:8000", url), names := {})
    order = names["solution"].routes["location_index"].tolist()
    assert order in ([0, 2, 1, 3, 0], [0, 3, 1, 2, 0])  # round the square
    assert (names["legs"][-1].arrive_at - names["legs"][0].depart_at).total_seconds() > 3 * 900


def test_vroom_asks_the_server_itself_for_a_truck_with_a_far_stop(url):
    plan = vroom.Input(servers={"truck": url.removeprefix("http://")}, router=vroom._vroom.ROUTER.OSRM)
    plan.add_vehicle(vroom.Vehicle(1, start=STOPS[0], end=STOPS[0], profile="truck"))
    plan.add_job([vroom.Job(number, location=stop) for number, stop in enumerate([*STOPS[1:], (-4.9, 45.5)])])
    plan.set_geometry()
    summary = plan.solve(exploration_level=1, nb_threads=1).summary
    assert (summary.unassigned, summary.distance > 3000) == (0, True)


def test_a_far_point_goes_to_the_nearest_road_within_its_radius(ask):
    near, far = (50, 0), (2500, 400)
    for options in {}, {"radiuses": "35000;35000"}, {"radiuses": ";unlimited", "fallback_speed": 10}:
        table = ask("table", near, far, annotations="distance", **options)
        assert table["distances"][0][1] == pytest.approx(750 + 400, abs=5)
        assert table["destinations"][1]["distance"] == pytest.approx(1700, abs=2)
        assert "coordinate 1 was moved 1,70" in table["note"]
    route = ask("route", near, far, radiuses=";1750")
    assert route["waypoints"][1]["distance"] == pytest.approx(1700, abs=2)
    assert route["routes"][0]["distance"] == pytest.approx(750 + 400, abs=5)
    refused = [ask(service, near, far, radiuses=";1650") for service in ("route", "table")]
    refused += [ask("route", near, far), ask("table", far, (2500, 0))]
    assert {reply["code"] for reply in refused} == {"NoSegment"}


@pytest.mark.parametrize("options", [{}, {"radiuses": ";1650"}])
def test_a_point_out_of_reach_gets_the_fallback_speed(ask, options):
    table = ask("table", (50, 0), (2550, 0), fallback_speed=10, **options)
    assert np.array(table["durations"]) == pytest.approx(np.array([[0, 250], [250, 0]]), abs=0.3)
    assert table["fallback_speed_cells"] == [[0, 1], [1, 0], [1, 1]]


def test_the_poles_are_on_no_road(http):
    for lat in 90, -90:
        for path in (
            f"nearest/v1/car/0,{lat}",
            f"table/v1/car/-5,45.5;0,{lat}",
            f"route/v1/car/-5,45.5;0,{lat}?radiuses=;unlimited",
        ):
            assert http.get(f"/{path}").json()["code"] == "NoSegment"
        assert http.get(f"/match/v1/car/0,{lat};1,{lat}").json()["code"] == "NoMatch"


def test_a_table_takes_1000_a_side(http):
    points = np.random.default_rng(0).uniform(SOUTH_WEST, NORTH_EAST, (1001, 2)).tolist()
    coordinates = ";".join(f"{lon:.14f},{lat:.14f}" for lon, lat in points[:1000])
    (row,) = http.get(f"/table/v1/car/{coordinates}?sources=0").json()["durations"]
    assert (len(row), None in row) == (1000, False)
    assert http.post("/table/v1/car", json={"coordinates": points}).json()["code"] == "TooBig"


@pytest.mark.parametrize(
    ("service", "count", "body", "query"),
    [
        (
            "route",
            2,
            {"steps": True, "alternatives": 1, "bearings": [[90, 30], None]},
            "steps=true&alternatives=1&bearings=90,30;",
        ),
        ("table", 3, {"sources": [2, 0], "annotations": True}, "sources=2;0&annotations=duration,distance"),
        (
            "table",
            2,
            {"radiuses": [None, "unlimited"], "exclude": ["toll", "ferry"], "format": "json"},
            "exclude=toll,ferry",
        ),
        ("nearest", 1, {"number": 2}, "number=2"),
        (
            "match",
            2,
            {"timestamps": [0, 200], "annotations": ["nodes", "speed"]},
            "timestamps=0;200&annotations=nodes,speed",
        ),
    ],
)
def test_a_post_is_answered_as_its_get(http, service, count, body, query):
    coordinates = ";".join(f"{lon},{lat}" for lon, lat in STOPS[:count])
    posted = http.post(f"/{service}/v1/truck", json=body | {"coordinates": STOPS[:count]}).json()
    assert posted["code"] == "Ok"
    assert posted == http.get(f"/{service}/v1/driving/{coordinates}?{query}").json()


def test_a_bad_post_is_refused(http):
    good = {"coordinates": STOPS}
    for body in (
        {},
        [],
        good | {"source": [0]},
        good | {"sources": [[[0]]]},
        {"coordinates": [[1, True], [1, 2]]},
    ):
        assert http.post("/table/v1/car", json=body).json()["code"] == "InvalidQuery"
    assert (
        http.post("/table/v1/car", content="{", headers={"Content-Type": "application/json"}).status_code
        == 400
    )
    assert http.post("/table/v1/car?sources=0", json=good).json()["code"] == "InvalidUrl"
    assert http.post("/table/v1/car", data={"coordinates": "1,1;2,2"}).status_code == 415


def test_a_table_with_gaps(ask):
    points = (50, 0), (350, 0), (5100, 0)
    assert ask("table", *points, annotations="distance")["distances"][0] == [0, 300, None]
    filled = ask("table", *points, sources=0, fallback_speed=10, scale_factor=2, skip_waypoints=True)
    assert (filled["durations"][0][2], filled["fallback_speed_cells"]) == (
        pytest.approx(1010, abs=1),
        [[0, 2]],
    )
    assert set(filled) == {"code", "durations", "fallback_speed_cells"}
    assert ask("table", *points[:2], bearings="270,10;", annotations="distance")["distances"][0][1] > 300
    assert ask("table", *points, sources=3)["code"] == "InvalidOptions"


def test_nearest(ask, conn):
    def nearest(**options):
        return [
            (one["name"], round(one["distance"])) for one in ask("nearest", (230, 90), **options)["waypoints"]
        ]

    assert nearest(number=2) == [("v1", 30), ("h0", 90)]
    assert nearest(number=5, radiuses=50) == [("v1", 30)]
    assert nearest(bearings="270,20") == [("h0", 90)]
    assert ask("nearest", (230, 90), radiuses=10)["code"] == "NoSegment"
    assert ask("nearest", (0, 0), (9, 9))["code"] == "InvalidOptions"
    conn.execute("INSERT INTO closure (road_id) VALUES ('v1')")
    assert nearest() == [("h0", 90)]


def test_match(ask):
    track = [(50, 4), (170, -5), (290, 3), (405, 60), (3000, 3000), (396, 180), (403, 300), (398, 350)]
    times = ";".join(str(1_700_000_000 + 12 * fix) for fix in range(8))
    reply = ask("match", *track, timestamps=times, steps=True, annotations="distance")
    (matching,) = reply["matchings"]
    assert [round(leg["distance"]) for leg in matching["legs"]] == [120, 120, 170, 120, 120, 50]
    assert [one and one["waypoint_index"] for one in reply["tracepoints"]] == [0, 1, 2, 3, None, 4, 5, 6]
    assert reply["tracepoints"][3]["location"] == pytest.approx(lon_lat(400, 60), abs=2e-6)
    assert [step["maneuver"].get("modifier") for step in matching["legs"][2]["steps"]] == [None, "left", None]
    assert 0.5 < matching["confidence"] <= 1
    assert len(ask("match", *track[:4], waypoints="0;3")["matchings"][0]["legs"]) == 1

    for gaps, count in ("split", 2), ("ignore", 1):
        reply = ask("match", (50, 0), (170, 0), (450, 0), (570, 0), timestamps="0;12;1000;1012", gaps=gaps)
        assert len(reply["matchings"]) == count
    there_and_back = [(x, 0) for x in (20, 120, 220, 320, 220, 120, 20)]
    assert [round(leg["distance"]) for leg in ask("match", *there_and_back)["matchings"][0]["legs"]] == [
        100
    ] * 6
    assert ask("match", (2500, 0), (2600, 0))["code"] == "NoMatch"
    assert ask("match", *track[:2], timestamps="5;4")["code"] == "InvalidOptions"


def test_annotations_add_up_and_follow_the_line(http):
    options = {"annotations": "true", "overview": "full", "geometries": "geojson"}
    (route,) = http.get(OSRM_PATH, params=options).json()["routes"]
    annotation = route["legs"][0]["annotation"]
    for name in "duration", "distance", "weight":
        assert sum(annotation[name]) == pytest.approx(route[name], abs=0.11)
    assert len(annotation["nodes"]) == len(annotation["speed"]) + 1 == len(route["geometry"]["coordinates"])
    ours = http.get("/api/routes", params=ENDS).json()["features"][0]["properties"]
    assert (
        route["travel_time_p10_s"]
        == ours["travel_time_p10_s"]
        < route["duration"]
        < route["travel_time_p90_s"]
    )
    only = http.get(OSRM_PATH, params={"annotations": "nodes,speed"}).json()["routes"][0]["legs"][0]
    assert set(only["annotation"]) == {"nodes", "speed"}


def test_a_route_through_100_coordinates(ask):
    reply = ask("route", *[(4 + 8 * step, 0) for step in range(100)], waypoints="0;50;99")
    assert [round(leg["distance"]) for leg in reply["routes"][0]["legs"]] == [400, 392]
    assert len(reply["waypoints"]) == 3
