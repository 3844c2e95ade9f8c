"""Who may ask, and how much."""

import json
import shlex
import sys
from contextlib import closing
from http.client import HTTPConnection

import pytest
from typer.testing import CliRunner

from pathrank.cli import app
from pathrank.errors import PathRankError
from pathrank.limits import MOST_REQUEST_BYTES
from pathrank.serve.app import listen
from pathrank.serve.guard import Access
from tests.manual.examples import examples, shell
from tests.serve.conftest import ENDS, OSRM_PATH

TOKEN = "0123456789abcdef"


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:1", 200),
        ("[::1]:8000", 200),
        ("maps.example", 400),
        ("127.0.0.1.maps.example", 400),
        ("", 400),
    ],
)
def test_without_a_token_only_loopback_names_are_answered(http, host, status):
    assert http.get("/api/trips", headers={"Host": host}).status_code == status


def test_another_address_needs_a_token(monkeypatch):
    monkeypatch.delenv("PATHRANK_TOKEN", raising=False)
    (_, script), _ = examples("map.md", "Who can reach it")
    result = CliRunner().invoke(app, shlex.split(script.splitlines()[-1])[1:])
    assert isinstance(result.exception, PathRankError)
    assert "PATHRANK_TOKEN" in str(result.exception)
    assert Access("0.0.0.0", TOKEN).token == TOKEN
    for weak in "", "short":
        with pytest.raises(PathRankError, match="at least 16"):
            Access("0.0.0.0", weak)


def test_an_empty_token_opens_no_server(monkeypatch):
    monkeypatch.setenv("PATHRANK_TOKEN", "")
    monkeypatch.setattr(
        sys.modules["pathrank.cli.serve"], "connect", lambda *_, **__: pytest.fail("it is starting")
    )
    for options in [], ["--token", ""]:
        assert "at least 16" in str(CliRunner().invoke(app, ["serve", *options]).exception)


def test_a_token_guards_every_path(served, start_server, tmp_path):
    http = start_server(served, Access(token=TOKEN))
    for path in "/", "/static/main.js", "/openapi.json", "/api/trips", "/tiles/0/0/0.mvt", OSRM_PATH:
        assert http.get(path).status_code == 401
        assert http.get(path, params={"token": "wrong é"}).status_code == 401
        assert (
            http.get(path, headers={"Authorization": f"Bearer {TOKEN}", "Host": "maps.example"}).status_code
            == 200
        )
    assert http.get(OSRM_PATH, params={"token": TOKEN}).json()["code"] == "Ok"
    _, (_, request) = examples("map.md", "Who can reach it")
    reply = shell(
        request.replace("http://127.0.0.1:8000", str(http.base_url)), tmp_path, PATHRANK_TOKEN=TOKEN
    )
    assert json.loads(reply)["trips"] > 0

    page = http.get("/", params={"token": TOKEN}, follow_redirects=True)
    assert (page.status_code, page.url.query) == (200, b"")
    assert "HttpOnly" in page.history[0].headers["set-cookie"]
    assert TOKEN not in page.history[0].headers["set-cookie"]
    assert http.get("/api/trips").status_code == 200


def test_an_allowed_site_reads_routes_but_no_trips(http, served, start_server):
    def allowed(client, path, origin):
        return client.get(path, headers={"Origin": origin}).headers.get("access-control-allow-origin")

    site = "https://maps.example"
    assert allowed(http, OSRM_PATH, site) is None
    open_to_site = start_server(served, Access(allowed_origins=[site]))
    assert allowed(open_to_site, OSRM_PATH, site) == site
    assert allowed(open_to_site, OSRM_PATH, "https://other.example") is None
    assert allowed(open_to_site, "/api/trips", site) is None


def test_a_preflight_needs_no_token_and_opens_nothing(served, start_server):
    site = "https://maps.example"
    http = start_server(served, Access(token=TOKEN, allowed_origins=[site]))

    def preflight(path, origin):
        asked = {"Access-Control-Request-Method": "GET", "Access-Control-Request-Headers": "authorization"}
        return http.options(path, headers={"Origin": origin, **asked})

    for path in (
        "/api/routes",
        *(OSRM_PATH.replace("route", one) for one in ("route", "table", "nearest", "match")),
    ):
        reply = preflight(path, site)
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (204, site)
        assert "Authorization" in reply.headers["access-control-allow-headers"]
        assert http.get(path, headers={"Origin": site}).status_code == 401
    for reply in preflight("/api/trips", site), preflight(OSRM_PATH, "https://other.example"):
        assert (reply.status_code, reply.headers.get("access-control-allow-origin")) == (403, None)


@pytest.mark.parametrize("origin", ["maps.example", "https://maps.example/page", "https://*.example"])
def test_an_origin_that_no_browser_sends_is_refused(origin):
    with pytest.raises(PathRankError, match="not an origin"):
        Access(allowed_origins=[origin])


def test_size_is_bounded(http):
    with closing(
        HTTPConnection(http.base_url.host, http.base_url.port)
    ) as plain:  # httpx sends no URL this long
        plain.request("GET", f"/api/routes?driver={MOST_REQUEST_BYTES * 'x'}")
        assert plain.getresponse().status == 414
    assert http.post("/table/v1/car", json={"hints": [MOST_REQUEST_BYTES * "x"]}).status_code == 413
    assert http.request("GET", "/api/routes", params=ENDS, content=b"body").status_code == 413
    assert http.post("/api/routes", params=ENDS).status_code == 405


def test_time_is_bounded(town_conn, start_server):
    http = start_server(town_conn, time_limit_s=0.5)
    with town_conn.transaction():
        town_conn.execute("LOCK turn_cost")
        response = http.get("/api/routes", params=ENDS)
    assert (response.status_code, response.json()["code"]) == (504, "Timeout")
    assert http.get("/api/models").status_code == 200


def test_a_taken_port_is_named():
    with listen("127.0.0.1", 0) as taken, pytest.raises(PathRankError, match="--port"):
        listen("127.0.0.1", taken.getsockname()[1])
