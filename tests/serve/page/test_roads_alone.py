"""The page on a database with roads and no trips: its layer, its token, and outages."""

from datetime import UTC, datetime
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from pathrank.serve.guard import Access
from tests.live.driving import EAST, WEST, along_h3, minutes, report
from tests.networks import grid, lon_lat, road, store_roads
from tests.serve.conftest import MARKUP
from tests.serve.page.steps import enter, open_link, pixel, state, wait_until_drawn

ENDS = {"from": "{},{}".format(*lon_lat(0, 50)), "to": "{},{}".format(*lon_lat(300, 250))}
TOKEN = "a+b/c=0123456789"


@pytest.fixture
def roads(conn):
    store_roads(conn, grid(4, 4))
    return conn


def test_the_tip_names_the_nearest_line_and_its_direction(page, conn, start_server):
    lanes = {f"Lane {number}": 10 * number for number in range(3)}  # 6.5 pixels apart
    side = road("side", [(0, north_m) for north_m in lanes.values()])
    store_roads(conn, [side, *(road(name, [(0, y), (400, y)], name=name) for name, y in lanes.items())])
    open_link(page, start_server(conn).base_url, preference="on", map="15/10.003/50/460/600")
    wait_until_drawn(page)
    x = round(pixel(page, *lon_lat(200, 0))[0])
    rows = {name: pixel(page, *lon_lat(200, north_m))[1] for name, north_m in lanes.items()}
    for name, row in rows.items():
        for y, direction in (round(row - 1.5), "west"), (round(row + 1.5), "east"):
            page.mouse.move(x, y)
            expect(page.locator("#tip b")).to_have_text(f"{name}, going {direction}")


def test_a_heading_and_a_closure_steer_the_route(page, roads, start_server):
    roads.execute(
        """INSERT INTO closure (road_id, starts_at, ends_at, note)
           VALUES ('h1', '2024-03-05 08:00+01', '2024-03-05 09:00+01', %s)""",
        [MARKUP],
    )
    address = start_server(roads).base_url
    ends = {"from": "{},{}".format(*lon_lat(0, 80)), "to": "{},{}".format(*lon_lat(300, 120))}
    open_link(page, address, **ends, at="2024-03-05T09:15", map="15/10.002/50.001/460/600")
    first = page.locator(".route .size").first
    expect(first).to_contain_text("340 m few past trips")
    expect(page.locator(".closures")).to_have_count(0)

    page.locator("#time").fill("08:15")
    expect(page.locator(".closures")).to_contain_text("1 closure at that time")
    expect(first).to_contain_text("500 m")
    wait_until_drawn(page)
    page.mouse.move(*pixel(page, *lon_lat(150, 100)))
    expect(page.locator("#tip")).to_have_text(f"Road h1 is closed until 5 Mar 2024, 09:00{MARKUP}")

    page.locator("#time").fill("09:15")
    enter(page, "Heading at A", "180")
    expect(first).to_contain_text("500 m")
    expect(page.locator("#map .end.from.headed")).to_be_visible()


def test_it_says_what_to_do_next_and_outlasts_its_database(page, server, roads, start_server):
    address = start_server(roads, time_limit_s=1).base_url
    for view in "trips", "model":
        open_link(page, address, view=view)
        expect(page.locator(".hint")).to_contain_text("pathrank run ROADS TRIPS")
    open_link(page, address, **{"from": ENDS["from"]}, map="13/10/50/460/600")
    wait_until_drawn(page)
    page.evaluate("window.isSamePage = true")

    name = roads.info.dbname
    server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    roads.execute(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
        " WHERE datname = current_database() AND application_name = 'pathrank serve'"
    )
    page.get_by_role("button", name="Zoom in").click()
    expect(page.locator("#outage")).to_contain_text("cannot reach its database")
    enter(page, "To", ENDS["to"])
    expect(page.locator("#content")).to_contain_text("cannot reach its database")

    with page.expect_response(lambda reply: "/tiles/14/" in reply.url and reply.ok):
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    expect(page.locator(".route").first).to_be_visible()
    expect(page.locator("#outage")).to_be_hidden()
    assert page.evaluate("window.isSamePage")


def test_a_link_without_its_token_asks_for_it(page, roads, start_server):
    def is_open():
        expect(page.locator(".hint")).to_contain_text("No trips are loaded")
        return "token" not in page.url and state(page)["view"] == "trips"

    first = start_server(roads, Access(token=TOKEN)).base_url
    page.goto(f"{first}/?token=wrong#view=trips")
    expect(page.get_by_role("alert")).to_contain_text("not this server")
    page.get_by_label("Token").fill(f" {TOKEN} ")
    page.keyboard.press("Enter")
    assert is_open()

    for link in (
        f"/?token={TOKEN}#view=trips",
        f"/#token={TOKEN}&view=trips",
        f"/#view=trips?token={quote(TOKEN)}",
    ):
        page.context.clear_cookies()
        page.goto("about:blank")
        page.goto(f"{first}{link}")
        assert is_open()

    # A second server on this host neither takes the first one's cookie nor replaces it.
    second = start_server(roads, Access(token=2 * TOKEN, allowed_origins=[str(first)])).base_url
    page.goto(str(second))
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.request.get(f"{second}/?token={quote(2 * TOKEN)}").ok
    assert [page.request.get(f"{one}/api/network").status for one in (first, second)] == [200, 200]


def test_a_page_of_an_allowed_site_can_send_the_token(tab, roads, start_server):
    site = start_server(roads).base_url
    address = start_server(roads, Access(token=TOKEN, allowed_origins=[str(site)])).base_url
    other_tab = tab.context.browser.new_page(bypass_csp=True)  # the site's own policy is not under test
    other_tab.goto(f"{site}/api/network")
    ask = """([url, token]) => fetch(url, { headers: { Authorization: `Bearer ${token}` } })
        .then((reply) => reply.status, () => "blocked")"""
    routes = f"{address}/api/routes?from={ENDS['from']}&to={ENDS['to']}"
    assert other_tab.evaluate(ask, [routes, TOKEN]) == 200
    assert other_tab.evaluate(ask, [routes, "wrong"]) == 401
    assert other_tab.evaluate(ask, [f"{address}/api/trips", TOKEN]) == "blocked"
    other_tab.close()


def test_now_shows_the_traffic_and_routes_round_a_jam(page, conn, start_server):
    store_roads(conn, grid(11, 7, 200, maxspeed=50))
    report(conn, along_h3(conn, 4, 5, minutes(-10, datetime.now(UTC))))
    ends = {"from": "{},{}".format(*lon_lat(*WEST)), "to": "{},{}".format(*lon_lat(*EAST))}
    open_link(page, start_server(conn).base_url, **ends)
    first = page.locator(".route .size").first
    expect(first).to_contain_text("1.8 km")
    with page.expect_response(lambda reply: "api/traffic" in reply.url) as traffic:
        page.get_by_role("button", name="Now").click()
    assert len(traffic.value.json()["features"]) == 4
    expect(first).to_contain_text("2.2 km")
    wait_until_drawn(page)
    page.goto("about:blank")  # or it would keep asking a server that has gone
