"""The endpoints behind the map's search fields and its trips."""

import pytest

from pathrank.db import scalar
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
    assert found("old mill & joao") == found("%") == found(" ") == []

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
