"""PathRank's own endpoints."""

import json
import math
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import httpx
import pyogrio
import pytest
import shapely

from pathrank.db import scalar
from pathrank.queries import Query
from pathrank.rankers.models import get_model
from pathrank.score.asked import rank_queries
from pathrank.score.output import write_answers
from pathrank.upkeep.versions import activate
from tests.manual.examples import examples, shell
from tests.networks import grid, lon_lat, store_roads
from tests.serve.conftest import ENDS, MARKUP, NORTH_EAST, SOUTH_WEST


def routes(http, **params):
    response = http.get("/api/routes", params=ENDS | params)
    assert response.status_code == 200, response.text
    return response.json()


def test_routes_are_those_of_the_rank_command_and_are_not_stored(town_conn, start_server, tmp_path):
    stored = "SELECT (SELECT count(*) FROM route_query), (SELECT count(*) FROM candidate_path)"
    before = town_conn.execute(stored).fetchone()
    served = routes(start_server(town_conn), at="2024-03-05 08:15", driver="driver-01", k=4)
    assert town_conn.execute(stored).fetchone() == before
    assert served["slot"] == 3

    asked = Query("q", *SOUTH_WEST, *NORTH_EAST, datetime(2024, 3, 5, 8, 15, tzinfo=UTC), "driver-01")
    write_answers(rank_queries(town_conn, [asked], k=4), tmp_path / "routes.geojson")
    written = json.loads((tmp_path / "routes.geojson").read_text())["features"]
    assert len(written) > 1
    for ours, theirs in zip(served["features"], written, strict=True):
        assert ours["geometry"] == theirs["geometry"]
        assert theirs["properties"].pop("depart_at") == "2024-03-05T08:15:00+00:00"
        assert ours["properties"] | {"query_id": "q"} == pytest.approx(theirs["properties"], abs=1e-5)


def test_reasons_are_the_models_own_numbers(town_conn, start_server):
    for name in "costs", "default":
        activate(town_conn, get_model(town_conn, name))
        rank_queries(town_conn, [Query("q", *SOUTH_WEST, *NORTH_EAST)], k=20)
    reply = routes(start_server(town_conn), why=True)
    stored = """
        SELECT cost - _gap_cost(start_gap_m - min_start_m + end_gap_m - min_end_m), (
            SELECT score FROM ranked_path
            WHERE query_id = asked.query_id AND ranker = 'costs' AND edge_ids = asked.edge_ids
        )
        FROM asked_ranking AS asked
        JOIN candidate_path USING (query_id, edge_ids)
        CROSS JOIN (SELECT min(gap_m) FROM asked_query, _snap(origin, true, NULL, 0)) AS a (min_start_m)
        CROSS JOIN (SELECT min(gap_m) FROM asked_query, _snap(destination, false, NULL, 0)) AS b (min_end_m)
        WHERE rank = 1
    """
    cost_s, cost_score = town_conn.execute(stored).fetchone()
    first = reply["features"][0]["properties"]
    why = first["why"]
    assert why["road_cost_s"] + why["turn_cost_s"] == pytest.approx(cost_s, abs=0.1)
    assert why["other_cost_s"] > -0.1
    assert why["score"] == pytest.approx(first["score"])
    assert why["cost_score"] == pytest.approx(cost_score, abs=0.15)  # it counts the votes of more layers
    assert 0 < why["overlap"] <= 1
    assert why["precedents"] > 0
    assert 0 < why["precedent_similarity"] <= 1
    assert len(why["roads"]) == 3


def test_the_fastest_route_is_the_baselines_with_observed_times(town_conn, start_server):
    fastest = routes(start_server(town_conn), why=True)["fastest"]
    baseline = rank_queries(town_conn, [Query("q", *SOUTH_WEST, *NORTH_EAST)], by="fastest")[0].routes[0]
    assert shapely.geometry.shape(fastest["geometry"]).equals_exact(baseline.line, 1e-6)
    for name in "travel_time_s", "travel_time_p10_s", "travel_time_p90_s":
        assert fastest["properties"][name] == pytest.approx(getattr(baseline, name), abs=0.1)


def test_it_takes_up_a_new_model_and_outlasts_its_connections(town_conn, start_server):
    http = start_server(town_conn)
    for name in "shortest", "costs":
        activate(town_conn, get_model(town_conn, name))
        town_conn.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND application_name = 'pathrank serve'"
        )
        assert routes(http, why=True)["features"][0]["properties"]["ranker"] == name


def test_roads_alone_are_enough(conn, start_server):
    store_roads(conn, grid(4, 4))
    http = start_server(conn)
    ends = {"from": "{},{}".format(*lon_lat(0, 0)), "to": "{},{}".format(*lon_lat(300, 300))}
    reply = routes(http, **ends, why=True)
    first = reply["features"][0]["properties"]
    assert (first["score"], first["length_m"]) == (None, pytest.approx(600, abs=1))
    assert (reply["fastest"]["properties"]["same_as_rank"], first["why"]["roads"]) == (1, [])
    assert http.get("/api/trips").json() == []
    assert http.get("/api/network").json()["source"] == "roads.geojson"


@pytest.mark.parametrize(
    ("params", "code", "words"),
    [
        ({"to": "10,50"}, "NoRoute", "destination is over 500 m"),
        ({"to": ENDS["from"]}, "NoRoute", "same place"),
        ({"to": "nan,nan"}, "InvalidQuery", "to: give a longitude"),
        ({"from": "1,91"}, "InvalidQuery", "from: give a longitude"),
        ({"from": "1,2,3"}, "InvalidQuery", "from: give a longitude"),
        ({"k": 21}, "InvalidQuery", "k: "),
        ({"at": "teatime"}, "InvalidQuery", "teatime"),
        ({"driver": "a\0b"}, "InvalidQuery", "driver: "),
    ],
)
def test_a_bad_question_gets_its_reason(http, params, code, words):
    response = http.get("/api/routes", params=ENDS | params)
    assert (response.status_code, response.json()["code"]) == (400, code)
    assert words in response.json()["message"]


def test_a_trip_shows_its_stored_ranking(http, served):
    (found,) = http.get("/api/trips", params={"search": MARKUP}).json()
    trip = http.get(f"/api/trips/{found['id']}").json()
    fix_count = scalar(served, "SELECT count(*) FROM trip_fix WHERE trip_id = %s", [found["id"]])
    assert len(trip["fixes"]["coordinates"]) == fix_count
    assert trip["pieces"]
    stored = served.execute("SELECT rank, score FROM current_ranking WHERE trip_id = %s", [found["id"]])
    shown = {one["properties"]["rank"]: one["properties"]["score"] for one in trip["candidates"]}
    assert shown == pytest.approx(dict(stored.fetchall()), abs=1e-5)
    assert http.get("/api/trips/999999").status_code == 404


def test_a_tile_holds_the_roads_as_the_view_judges_them(http, served, tmp_path):
    zoom, (lon, lat) = 10, SOUTH_WEST
    x, y = (lon / 360 + 0.5) * 2**zoom, (0.5 - math.asinh(math.tan(math.radians(lat))) / math.tau) * 2**zoom
    (tmp_path / "tile.mvt").write_bytes(http.get(f"/tiles/{zoom}/{int(x)}/{int(y)}.mvt").content)
    drawn = pyogrio.read_arrow(tmp_path / "tile.mvt")[1].to_pylist()
    judged = {
        (road, round(felt, 2), verdict)
        for road, felt, verdict in served.execute("SELECT road_id, felt_ratio, verdict FROM road_preference")
    }
    assert len(drawn) > 100
    assert {(one["road_id"], round(one["felt_ratio"], 2), one["verdict"]) for one in drawn} <= judged
    assert {"favoured", "avoided"} <= {one["verdict"] for one in drawn}
    empty = http.get("/tiles/10/0/0.mvt")
    assert (empty.status_code, empty.content) == (200, b"")
    assert http.get("/tiles/1/2/0.mvt").status_code == 404


def test_openapi_describes_both_routing_endpoints(http):
    description = http.get("/openapi.json").json()
    for path, option in ("/api/routes", "from"), ("/route/v1/{profile}/{coordinates}", "alternatives"):
        assert option in [one["name"] for one in description["paths"][path]["get"]["parameters"]]
    assert "probability" in description["components"]["schemas"]["RankedRoute"]["properties"]


def test_eight_clients_at_once_get_the_answers_of_one(url, served):
    asked = """
        SELECT ST_X(origin) || ',' || ST_Y(origin), ST_X(destination) || ',' || ST_Y(destination), driver_id
        FROM route_query WHERE status = 'ranked' AND driver_id IS NOT NULL ORDER BY id LIMIT 3
    """
    paths = []
    for origin, destination, driver in served.execute(asked):
        paths.append(
            f"/route/v1/driving/{origin};{destination}?alternatives=true&steps=true&driver_id={driver}"
        )
        paths.append(
            f"/api/routes?from={origin}&to={destination}&driver={driver}&at=2024-03-05T08:00&why=true"
        )
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as http, ThreadPoolExecutor(8) as pool:
        alone = [http.get(path).raise_for_status().content for path in paths]
        assert len(set(alone)) == 6
        assert [reply.content for reply in pool.map(http.get, 8 * paths)] == 8 * alone


@pytest.mark.parametrize("section", ["Routes as GeoJSON", "Routes for OSRM clients"])
def test_the_manuals_requests_get_routes(url, section, tmp_path, capsys):
    for language, text in examples("server.md", section):
        assert "http://127.0.0.1:8000" in text
        text = text.replace("http://127.0.0.1:8000", url)
        if language == "sh":
            reply = json.loads(shell(text, tmp_path))
            assert len(reply.get("features") or reply["routes"]) > 1
        else:
            exec(text, {})
            assert len(capsys.readouterr().out.splitlines()) > 1


def test_the_names_used_elsewhere_ask_the_same_question(http, served):
    def reply(**params):
        return http.get("/api/routes", params=params).json()

    driver = scalar(served, "SELECT min(driver_id) FROM trip WHERE status = 'usable'")
    usual = reply(**ENDS, at="2024-03-05T08:00", driver=driver)
    assert (usual["slot"], "note" in usual) == (3, False)
    assert usual == reply(
        origin=ENDS["from"], to_lon=-4.994, to_lat=45.504, depart_at="2024-03-05T08:00", driver_id=driver
    )
    assert "'nobody' has no usable trip" in reply(**ENDS, driver="nobody")["note"]
    for refused in {"colour": "red"}, {"at": "2024-03-05", "depart_at": "2024-03-06"}, {"k": [1, 2]}:
        assert reply(**ENDS, **refused)["code"] == "InvalidQuery"
    assert "no road has the id 'x'" in reply(**ENDS, closed_roads="x")["message"]
    assert "from_heading" in reply(**ENDS, from_heading="nan")["message"]


def test_closed_roads_and_headings_change_the_route(conn, start_server):
    store_roads(conn, grid(4, 3))
    http = start_server(conn)
    ends = {"from": "{},{}".format(*lon_lat(100, 100)), "to": "{},{}".format(*lon_lat(200, 100)), "why": True}
    for params, length_m in ({}, 100), ({"closed_roads": "h1,h0"}, 300), ({"from_heading": 0}, 300):
        reply = http.get("/api/routes", params=ends | params).json()
        for route in reply["features"][0], reply["fastest"]:
            assert round(route["properties"]["length_m"]) == length_m
