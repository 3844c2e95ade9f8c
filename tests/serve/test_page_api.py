"""The endpoints behind the map's search fields and its trips."""

import pytest
import shapely

from pathrank.db import query, scalar
from pathrank.rankers.models import get_model
from pathrank.serve.guard import Access
from pathrank.upkeep.forget import forget
from tests.networks import grid, lon_lat, store_roads
from tests.serve.conftest import add_spurs


def test_similarity_is_that_of_trip_comparison(town_conn, start_server):
    compared = "SELECT trip_id, similarity FROM trip_comparison WHERE similarity > 0 ORDER BY 1 LIMIT 8"
    without_spurs = town_conn.execute(compared).fetchall()
    add_spurs(town_conn)
    assert town_conn.execute(compared).fetchall() != without_spurs
    http = start_server(town_conn)
    for trip_id, similarity in town_conn.execute(compared):
        candidates = [one["properties"] for one in http.get(f"/api/trips/{trip_id}").json()["candidates"]]
        assert [one["similarity"] for one in candidates if one["rank"] == 1] == [pytest.approx(similarity)]


def test_a_search_puts_the_drivers_own_trips_first(conn, start_server):
    store_roads(conn, grid(2, 2))
    trips = [
        ("a", "1"),
        ("b", "José Ávila"),
        ("c", "ИВАН"),
        ("1", "7"),
        ("d", "21"),
        ("trip-1", "7"),
        ("e", None),
    ]
    conn.cursor().executemany("INSERT INTO trip (name, driver_id) VALUES (%s, %s)", trips)
    conn.execute("UPDATE trip SET status = 'unused', reason = 'round trip' WHERE name = 'e'")
    http = start_server(conn)

    def found(search, **params):
        reply = http.get("/api/trips", params={"search": search, **params})
        return [trip["name"] for trip in reply.json()], int(reply.headers["x-total-count"])

    assert found(" 1 ") == (["a", "1", "d", "trip-1"], 4)
    assert found("1", offset=3) == (["trip-1"], 4)
    assert found("1", offset=9) == ([], 4)
    for search, name in {
        "jose  avila": "b",
        "иван": "c",
        "Trip 1": "trip-1",
        "Unused": "e",
        "ROUND": "e",
        "nd tri": "e",
    }.items():
        assert found(search) == ([name], 1)
    assert found("%") == ([], 0)


def test_streets_and_crossings_are_found_by_name(conn, start_server):
    names = {
        "h0": "Rua de São João",
        "h1": "Mill Lane",
        "h9": "Mill Lane",
        "h2": "Old Mill Lane",
        "v2": "Quay & Dock",
        "h5": "Route 9",
        "h6": "Route",
    }
    roads = grid(4, 10)
    for one in roads:
        one["properties"]["name"] = names.get(one["properties"]["id"])
    store_roads(conn, roads)
    http = start_server(conn)

    def found(search):
        return [
            (one["name"], tuple(one["point"]))
            for one in http.get("/api/streets", params={"search": search}).json()
        ]

    def at(name, x_m, y_m):
        return name, pytest.approx(lon_lat(x_m, y_m), abs=1e-5)

    assert found("joao  SAO") == [at("Rua de São João", 150, 0)]
    assert sorted(found("mill lane")[:2]) == [at("Mill Lane", 150, 100), at("Mill Lane", 150, 900)]
    assert found("mill lane")[2:] == [at("Old Mill Lane", 150, 200)]
    assert found("old mill & quay") == [at("Old Mill Lane & Quay & Dock", 200, 200)]
    assert [name for name, _ in found("quay & dock")] == ["Quay & Dock"]
    assert found("old mill & joao") == found("%") == found(" ") == found("12") == found("no such lane") == []
    for search in "old mill and quay", "Quay AT Old Mill Lane, Newtown":
        assert [point for _, point in found(search)] == [at("", 200, 200)[1]]

    # Only the whole name is exact. A house number and a town do not count against it.
    for search, first, is_exact in (
        ("Rua da São João", "Rua de São João", False),
        ("Rua de São João 120, Porto", "Rua de São João", True),
        ("12b Old Mill Lane", "Old Mill Lane", True),
        ("12, Old Mill Ln", "Old Mill Lane", False),
        ("Old Mill Lane Newtown AB1 2CD", "Old Mill Lane", False),
        ("New Mill Lane", "Mill Lane", False),
        ("Route 9", "Route 9", True),
    ):
        best, *others = http.get("/api/streets", params={"search": search}).json()
        assert (search, best["name"], best["is_exact"]) == (search, first, is_exact)
        assert not any(one["is_exact"] for one in others)

    lon, lat = lon_lat(150, -20)
    nearest = http.get("/api/streets/nearest", params={"lon": lon, "lat": lat}).json()
    assert (nearest["name"], tuple(nearest["point"])) == at("Rua de São João", 150, 0)
    assert http.get("/api/streets/nearest", params={"lon": lat, "lat": 400}).json() is None


def test_a_running_server_shows_nothing_of_a_forgotten_driver(town_conn, start_server):
    http, driver = start_server(town_conn), "driver-01"
    trip_id = scalar(town_conn, "SELECT min(id) FROM trip WHERE driver_id = %s", [driver])

    def traces():
        return [
            http.get(f"/api/trips/{trip_id}").status_code == 200,
            driver in http.get("/api/network").text,
            driver in http.get("/api/trips", params={"search": driver}).text,
        ]

    assert all(traces())
    forget(town_conn, driver=driver, models=True)
    assert not any(traces())
    assert [one["name"] for one in http.get("/api/models").json() if one["answers"]] == ["fastest"]


@pytest.mark.parametrize("at", ["03/04/2024 08:00", "2024-03-31T02:30", "45000", "08:15"])
def test_a_bad_time_gets_advice_that_a_request_can_follow(conn, start_server, at):
    store_roads(conn, grid(2, 2))
    message = start_server(conn).get("/api/departure", params={"at": at}).json()["message"]
    assert at in message
    assert message.endswith(". Write it like 2024-03-05T08:15.")
    assert "--" not in message
    assert "column" not in message


def test_an_area_is_that_of_sql(conn, start_server):
    store_roads(conn, grid(6, 6))
    http, origin = start_server(conn), lon_lat(0, 50)
    asked = {"from": "{},{}".format(*origin), "seconds": 40}
    in_sql = scalar(conn, "SELECT ST_AsBinary(reachable_area(ST_Point(%s, %s, 4326), 40))", origin)
    assert shapely.geometry.shape(http.get("/api/area", params=asked).json()["geometry"]) == shapely.from_wkb(
        in_sql
    )
    assert http.get("/api/area", params=asked | {"from": "0,0"}).json()["geometry"] is None
    for wrong in {"seconds": "nan"}, {"seconds": 7201}, {"exclude": "hills"}, {"from": "here"}:
        assert http.get("/api/area", params=asked | wrong).status_code == 400


def test_the_version_changes_when_a_closure_begins_by_the_clock(conn, start_server):
    store_roads(conn, grid(2, 2))
    http = start_server(conn)
    http.get("/api/version")
    conn.execute("INSERT INTO closure (road_id, starts_at) VALUES ('h0', now() + interval '2 s')")
    before = http.get("/api/version").json()
    conn.execute("SELECT pg_sleep_until(starts_at) FROM closure")
    assert before != http.get("/api/version").json() == http.get("/api/version").json()


def test_the_routing_token_does_not_open_the_fleet(conn, start_server):
    store_roads(conn, grid(2, 2))
    full, routing = 16 * "a", 16 * "b"
    http = start_server(conn, Access(token=full, routing_token=routing))
    for path in "/api/fleet", "/api/upkeep", "/api/version":
        assert [http.get(path, params={"token": one}).status_code for one in ("", routing, full)] == [
            401,
            403,
            200,
        ]


def test_the_legs_of_a_round_count_as_one_trip(town_conn):
    figures = get_model(town_conn).figures["test"]
    tested = "SELECT array_agg(route_query.id) FROM route_query JOIN trip ON trip.id = trip_id WHERE split = 'test'"
    query_ids = scalar(town_conn, tested)
    assert figures["trips"] == figures["routes"] == len(query_ids)
    town_conn.execute(
        "UPDATE route_query SET leg = 1, trip_id = (SELECT trip_id FROM route_query WHERE id = %s) WHERE id = %s",
        query_ids[:2],
    )
    assert scalar(town_conn, query("training.trip_count"), [query_ids]) == len(query_ids) - 1
