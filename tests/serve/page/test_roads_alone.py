"""The page on a database with roads and no trips: its layer, its token, and outages."""

from datetime import UTC, datetime
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from pathrank.serve.guard import Access
from tests.live.driving import EAST, WEST, along_h3, minutes, report
from tests.networks import grid, lon_lat, road, store_roads
from tests.serve.conftest import MARKUP
from tests.serve.page.steps import PHONE, enter, open_link, pixel, state, wait_until_drawn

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
    open_link(page, start_server(conn).base_url, preference="felt", map="15/10.003/50/460/600")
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
    expect(page.locator(".note.closed")).to_have_count(0)

    page.locator("#time").fill("08:15")
    expect(page.locator(".note.closed")).to_contain_text("1 closure at that time")
    expect(first).to_contain_text("500 m")
    wait_until_drawn(page)
    page.mouse.move(*pixel(page, *lon_lat(150, 100)))
    expect(page.locator("#tip")).to_have_text(f"Road h1 is closed until 5 Mar 2024, 09:00{MARKUP}")

    page.locator("#time").fill("09:15")
    for heading, length in ("180", "500 m"), ("north", "340 m"), ("S", "500 m"), ("North East", "340 m"):
        enter(page, "Heading at A", heading)
        expect(first).to_contain_text(length)
    expect(page.locator("#map .end.from.headed")).to_be_visible()


def test_it_says_what_to_do_next_and_outlasts_its_database(page, server, roads, start_server):
    address = start_server(roads, time_limit_s=1).base_url
    for view, step in {"trips": "update FILE", "model": "ingest trips FILE", "fleet": "live"}.items():
        open_link(page, address, view=view)
        expect(page.locator("#content")).to_contain_text(f"pathrank {step}")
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
    expect(page.locator(".places.slow")).to_contain_text("Jammed")


def test_a_map_without_names_invites_none(page, roads, start_server):
    open_link(page, start_server(roads).base_url)
    expect(page.get_by_label("From", exact=True)).to_have_attribute("placeholder", "LON,LAT")
    expect(page.locator(".hint")).not_to_contain_text("street")
    enter(page, "From", "Mill Lane")
    expect(page.locator("#content")).to_contain_text("This map has no street names")


def test_only_a_whole_street_name_is_taken_without_asking(page, conn, start_server):
    name = "Rua da Igreja de Nossa Senhora de Cedofeita"
    store_roads(conn, [road("a", [(0, 0), (400, 0)], name=name), road("b", [(0, 0), (0, 400)], name="Quay")])
    open_link(page, start_server(conn).base_url)
    enter(page, "From", "12 Quay, Porto")
    expect(page.locator("#from-street")).to_have_text("The middle of Quay, as house numbers are not known")
    enter(page, "To", "Rua da Cedofeita")
    expect(page.locator("#content h3")).to_have_text("Where is B?")
    page.get_by_role("button", name=name).click()
    expect(page.locator("#to-street")).to_have_text(name)
    assert page.locator("#to-street").evaluate("(one) => one.scrollWidth <= one.clientWidth")


def test_a_second_click_before_any_answer_places_b(page, roads, start_server):
    open_link(page, start_server(roads).base_url, map="15/10.002/50.001/460/600")
    held = []
    page.route("**/api/**", lambda request: held.append(request))
    for place_m in (0, 50), (300, 250):
        page.mouse.click(*pixel(page, *lon_lat(*place_m)))
    for end, place in ENDS.items():
        assert [*map(float, state(page)[end].split(","))] == pytest.approx(
            [*map(float, place.split(","))], abs=5e-5
        )
    page.unroute("**/api/**")
    expect(page.locator(".route").first).to_be_visible()


def test_a_typed_date_is_one_step_for_back(page, roads, start_server):
    open_link(page, start_server(roads).base_url, **ENDS, at="2023-01-01T08:15")
    seen = set()
    page.locator("#date").focus()
    for digit in "11122024":
        page.keyboard.press(digit)
        seen.add(state(page).get("at", "")[:4])
    assert (seen - {""}, state(page)["at"][:4]) == ({"2023", "2024"}, "2024")
    page.go_back()
    assert state(page)["at"] == "2023-01-01T08:15"


def test_exclusions_and_a_moved_end_are_shown(page, conn, start_server):
    streets = grid(4, 4)
    streets[1]["properties"]["toll"] = "yes"
    store_roads(conn, streets)
    ends = lon_lat(130, 100), lon_lat(300, 120)
    open_link(
        page,
        start_server(conn).base_url,
        **{"from": "{},{}".format(*ends[0]), "to": "{},{}".format(*ends[1])},
    )
    expect(page.locator("#content .problem")).to_have_count(0)
    page.get_by_label("tolls").check()
    length_m, note = conn.execute(
        "SELECT length_m, note FROM rank_routes(ST_Point(%s, %s), ST_Point(%s, %s), k => 1, exclude => '{toll}')",
        [*ends[0], *ends[1]],
    ).fetchone()
    assert "was moved" in note
    expect(page.locator("#content .problem")).to_have_text(f"{note.capitalize()}.")
    expect(page.locator(".route .size").first).to_contain_text(f"{round(length_m, -1):.0f} m")


def test_a_finger_and_the_keyboard_reach_a_closure_and_a_coloured_road(page, roads, start_server):
    roads.execute("INSERT INTO closure (road_id, note) VALUES ('h3', 'Market')")
    page.set_viewport_size(PHONE)
    ends = {"from": "{},{}".format(*lon_lat(0, 20)), "to": "{},{}".format(*lon_lat(0, 80))}
    open_link(
        page, start_server(roads).base_url, **ends, preference="felt", map="15.2/10.002/50.0016/375/306"
    )
    wait_until_drawn(page)
    for place_m, told in ((150, 200), "Road h2, going"), ((50, 300), "Road h3 is closedMarket"):
        page.touchscreen.tap(*pixel(page, *lon_lat(*place_m)))
        expect(page.locator("#tip")).to_contain_text(told)
        assert state(page)["to"] == ends["to"]
    page.get_by_role("button", name="Place a point here").tap()
    assert state(page)["to"] != ends["to"]
    wait_until_drawn(page)

    page.get_by_role("button", name="Road h3 is closed").press("Enter")
    wait_until_drawn(page)
    canvas = page.locator("#map canvas")
    canvas.press("ArrowLeft")
    expect(page.locator("#tip:visible")).to_have_text("Road h3 is closedMarket")
    canvas.press("ArrowDown")
    expect(page.locator("#tip:visible")).to_contain_text("A minute here feels like")
