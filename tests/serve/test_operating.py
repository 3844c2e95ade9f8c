"""What monitors and operators need of the server."""

import re
import socket
from contextlib import ExitStack
from datetime import datetime

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from pathrank.db import connect, connection_string, embedded, scalar
from pathrank.db.connection import open_connection
from pathrank.errors import PathRankError
from pathrank.serve import service
from pathrank.serve.guard import Access
from pathrank.upkeep.update import update
from tests.cli.operation.tools import Process, at_home, until
from tests.networks import grid, lon_lat, store_roads
from tests.serve.conftest import ENDS, OSRM_PATH
from tests.serving import serving

TOKEN, ROUTING_TOKEN = "0123456789abcdef", "fedcba9876543210"
ROUTE = "/route/v1/{profile}/{coordinates}"
ON_THE_GRID = "/route/v1/driving/{},{};{},{}".format(*lon_lat(0, 0), *lon_lat(200, 200))


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def scrape(http):
    """Each sample's value, by its name and the values of its labels."""
    families = text_string_to_metric_families(http.get("/metrics").text)
    return {
        " ".join([sample.name.removeprefix("pathrank_"), *sample.labels.values()]): sample.value
        for family in families
        for sample in family.samples
    }


def test_metrics_count_requests_and_show_what_is_stored(town_conn, start_server, tmp_path):
    http = start_server(town_conn)
    town_conn.execute(
        """UPDATE model SET created_at = now() - interval '2 hours' WHERE is_active;
           UPDATE trip SET depart_at = now() - interval '70 min', arrive_at = now() - interval '1 hour' WHERE id = 1;
           INSERT INTO trip_score (trip_id, model_id, ranker, similarity, time_error) VALUES (1, 1, 'a', 0.75, 0.25);
           INSERT INTO vehicle_position
           SELECT 'van', now() + shift, ST_Point(-5, 45.5, 4326) FROM unnest('{-30 min, 5 h}'::interval[]) AS shift;
           INSERT INTO route_query (name, origin, destination)
           SELECT 'waits', origin, destination FROM route_query LIMIT 1"""
    )
    for path in OSRM_PATH, OSRM_PATH, "/route/v1/driving/1,1", "/a/driver/5.123":
        http.get(path)
    found = scrape(http)
    assert {name: value for name, value in found.items() if name.startswith("http_requests_total")} == {
        f"http_requests_total {ROUTE} GET 200": 2,
        f"http_requests_total {ROUTE} GET 400": 1,
        "http_requests_total other GET 404": 1,
    }
    assert found[f"http_request_duration_seconds_count {ROUTE}"] == 3
    assert found["model_age_seconds"] == pytest.approx(7200, abs=300)
    assert found["last_trip_age_seconds"] == pytest.approx(3600, abs=300)
    assert found["last_position_age_seconds"] == pytest.approx(1800, abs=300)
    expected = {"database_up": 1, "queries_waiting": 1, "quality_agreement": 0.75, "quality_time_error": 0.25}
    assert found.items() >= (expected | {"last_update_failed": 0, "positions_waiting": 2}).items()
    with pytest.raises(PathRankError):
        update(town_conn, tmp_path / "missing.csv")
    assert scrape(http)["last_update_failed"] == 1


def test_health_needs_no_token_and_follows_the_database(server, conn, start_server, monkeypatch):
    monkeypatch.setattr(service, "MONITORS_WAIT_S", 1)
    store_roads(conn, grid(2, 2))
    http, name = start_server(conn, Access(token=TOKEN)), conn.info.dbname
    assert http.get("/health").json() == {"status": "ok"}
    assert (http.head("/health").status_code, http.get("/metrics").status_code) == (200, 401)
    server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    server.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name])
    assert http.get("/health").status_code == 503
    http.headers.update(bearer(TOKEN))
    assert scrape(http)["database_up"] == 0
    server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    until(lambda: http.get("/health").status_code == 200)


@pytest.mark.parametrize("token", [TOKEN, None])
def test_the_routing_token_opens_no_trip(served, start_server, token):
    access = Access(token=token, routing_token=ROUTING_TOKEN)
    http = start_server(served, access)
    for path in (
        "/api/routes?from={from}&to={to}".format(**ENDS),
        OSRM_PATH,
        OSRM_PATH.replace("route", "table"),
    ):
        assert http.get(path).status_code == 401
        assert http.get(path, headers=bearer(ROUTING_TOKEN)).status_code == 200
    for path in (
        "/",
        "/sign-in",
        "/api/trips",
        "/api/trips/1",
        "/api/remaining_routes",
        "/tiles/0/0/0.mvt",
        "/metrics",
    ):
        for reply in http.get(path, headers=bearer(ROUTING_TOKEN)), http.get(f"{path}?token={ROUTING_TOKEN}"):
            assert (reply.status_code, reply.headers.get("set-cookie")) == (403, None)
    # With no token, anyone could work out the cookie.
    assert http.get("/api/trips", headers={"Cookie": "=".join(access.cookie)}).status_code == (
        200 if token else 401
    )


def test_the_two_tokens_must_differ():
    with pytest.raises(PathRankError, match="must differ"):
        Access(token=TOKEN, routing_token=TOKEN)


def test_abandoned_requests_end_in_the_database(town_conn, start_server):
    """They wait for a lock that is never let go, and have no time limit to speak of."""
    http = start_server(town_conn, time_limit_s=3600)
    count = service.CONNECTIONS + 2
    blocked = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    with open_connection(connection_string(town_conn)) as locker, locker.transaction():
        locker.execute("LOCK turn_cost")
        with ExitStack() as clients:
            for _ in range(count):
                client = clients.enter_context(
                    socket.create_connection((http.base_url.host, http.base_url.port))
                )
                client.sendall(
                    f"GET {OSRM_PATH.replace('route', 'table')} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
                )
            until(lambda: scalar(town_conn, blocked) == service.CONNECTIONS, 30)
            until(lambda: scrape(http)["requests_waiting"] == 2, 30)
            assert http.get("/health").status_code == 200
        abandoned = "http_requests_total /table/v1/{profile}/{coordinates} GET 499"
        until(lambda: scrape(http).get(abandoned) == count, 30)
        assert scalar(town_conn, blocked) == 0
    assert all(http.get(OSRM_PATH).status_code == 200 for _ in range(count))


@pytest.fixture
def own_server(tmp_path):
    """An embedded server that may be stopped, with the database `roads`."""
    with at_home(tmp_path / "home"):
        try:
            with connect("roads") as conn:
                store_roads(conn, grid(3, 3))
                conn.execute("ALTER SYSTEM SET fsync = off")  # or its recovery takes long
            yield
        finally:
            embedded.stop()


def test_live_restarts_its_database(own_server):
    with connect("roads") as conn:
        url = connection_string(conn)  # which starts no server
    with Process("pathrank", "live", "--database", "roads") as live:
        until(lambda: live.is_running() and "Following" in live.output)
        embedded.stop()
        until(lambda: live.is_running() and live.output.count("Following") == 2)
        with open_connection(url) as conn:
            conn.execute("INSERT INTO vehicle_position VALUES ('van', now(), ST_Point(10, 50, 4326))")
            until(lambda: scalar(conn, "SELECT role > 0 FROM live_fix"))
        assert all(datetime.fromisoformat(line.split()[0]).tzinfo for line in live.output.splitlines())


def test_serve_restarts_its_database_and_logs_no_secret(own_server, tmp_path):
    with ExitStack() as stack:
        log = stack.enter_context((tmp_path / "log").open("w"))
        options = "--log-requests", "--token", TOKEN, "--routing-token", ROUTING_TOKEN
        url = stack.enter_context(serving("roads", *options, log=log))
        http = stack.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))
        asked = f"{ON_THE_GRID}?token={ROUTING_TOKEN}&driver_id=Anna"
        assert http.get(asked).status_code == 200
        embedded.stop()
        assert http.get(asked).status_code == 200
        psutil.Process(int((embedded.home() / "postgres/postmaster.pid").read_text().split()[0])).kill()
        until(
            lambda: http.get(asked).is_success and (tmp_path / "log").read_text().count("started again") > 1,
            60,
        )
        assert http.get(f"/{TOKEN}").status_code == 401
    times, lines = zip(
        *(line.split(" ", 1) for line in (tmp_path / "log").read_text().splitlines() if line.strip()),
        strict=True,
    )
    assert all(datetime.fromisoformat(time).tzinfo for time in times)
    assert re.fullmatch(rf"GET {re.escape(ROUTE)} 200 \d+ ms", lines[1])
    assert lines[-1].startswith("GET other 401")
    assert not re.search(rf"{TOKEN}|{ROUTING_TOKEN}|Anna|{lon_lat(200, 200)[1]}", "\n".join(lines))
