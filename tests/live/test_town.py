"""In the simulated town, with learned times and its simulated fleet."""

import time
from datetime import UTC, datetime

import httpx
import pytest

import pathrank
from pathrank.db import connect, scalar
from pathrank.demo.fleet import HEAD_START_S, Fleet
from pathrank.live.tracker import take_positions
from tests.manual.examples import examples, shell
from tests.serving import serving

CORNER = -4.994, 45.504


@pytest.fixture(scope="module")
def driven(new_database, town):
    """The name of the town after its fleet has driven up to now, and the street that is jammed."""
    now_s = [time.time() - 120]
    fleet = Fleet(size="small", count=30, clock=lambda: now_s[0])
    with connect(name := new_database(town)) as conn:
        for _ in range(4):
            now_s[0] += 30
            fleet.step(conn)
            take_positions(conn)
    return name, fleet.jammed_street


@pytest.fixture
def conn(new_database, driven, monkeypatch):
    monkeypatch.setenv("PATHRANK_DATABASE", name := new_database(driven[0]))
    with connect(name) as connection:
        yield connection


def test_the_fleet_shows_its_jam_and_its_journeys(conn, driven):
    jammed = "SELECT mode() WITHIN GROUP (ORDER BY name) FROM road_traffic WHERE is_jammed"
    assert scalar(conn, jammed) == driven[1]
    assert scalar(conn, "SELECT _town_factor(_traffic_at(now()), 0)") < 1.35
    statuses = dict(conn.execute("SELECT status, count(*) FROM journey_status GROUP BY 1"))
    assert statuses.keys() <= {"under way", "arrived"}
    assert sum(statuses.values()) == 30
    assert (
        scalar(
            conn,
            "SELECT count(*) FROM journey_status WHERE arrive_p10_at < arrive_at AND arrive_at < arrive_p90_at",
        )
        > 15
    )
    assert (
        scalar(conn, "SELECT count(*) FROM vehicle_position")
        == scalar(conn, "SELECT count(*) FROM live_fix")
        > HEAD_START_S
    )


def test_the_profile_is_measured_on_the_history_and_renewed_by_an_update(conn):
    settings = scalar(conn, "SELECT settings FROM live_profile")
    assert 0.85 < settings["usual_ratio"] < 1.2
    assert 0.8 < settings["factor"] < 1.25
    assert settings["remaining"]["low"] < 0 < settings["remaining"]["high"]
    conn.execute("UPDATE live_profile SET cost_set_id = 0")
    assert pathrank.update(conn, workers=1).loaded.trips_added == 30
    assert scalar(conn, "SELECT cost_set_id = _time_set() FROM live_profile")


def test_sql_python_and_http_give_one_answer(conn):
    at = datetime.now(UTC)
    in_sql = "SELECT length_m, travel_time_s, travel_time_p90_s FROM remaining_routes('van-01', ST_Point(%s, %s), %s)"
    expected = conn.execute(in_sql, [*CORNER, at]).fetchall()
    routes = pathrank.remaining_routes(conn, "van-01", CORNER, at).routes
    assert [(one.length_m, one.travel_time_s, one.travel_time_p90_s) for one in routes] == expected != []
    asked = {"driver_id": "van-01", "destination": "{},{}".format(*CORNER), "at": at.isoformat()}
    with serving(conn.info.dbname) as url, httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
        features = http.get("/api/remaining_routes", params=asked).json()["features"]
        assert [one["properties"]["travel_time_s"] for one in features] == pytest.approx(
            [row[1] for row in expected], abs=0.1
        )
        for mistake in {"driver_id": "nobody"}, {"driver": "van-02"}, {"destination": "0,0"}, {"speed": "1"}:
            assert http.get("/api/remaining_routes", params=asked | mistake).status_code == 400
        roads = http.get("/api/traffic", params={"at": "now"}).json()["features"]
        assert any(road["properties"]["is_jammed"] for road in roads)
        assert len(http.get("/api/journeys").json()["features"]) > 15
        assert "pathrank_last_position_age_seconds " in http.get("/metrics").text


def test_the_page_on_live_use(conn, tmp_path):
    conn.execute("SET search_path = public")
    for language, text in examples("live.md"):
        if language == "sql":
            for statement in filter(str.strip, text.split(";")):
                assert conn.execute(statement).rowcount != 0, statement
        elif language == "python":
            exec(text, {})
        elif "--once" in text:
            assert "Took in 1 positions" in shell(text, tmp_path)
