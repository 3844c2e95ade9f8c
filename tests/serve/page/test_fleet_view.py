"""The vehicles, their journeys and the traffic, with simulated positions on a grid."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from pathrank.db import scalar
from pathrank.live.tracker import take_positions
from pathrank.upkeep.forget import forget
from tests.live.driving import EAST, WEST, along_h3, drive, insert, minutes, point, report
from tests.networks import grid, lon_lat, store_roads
from tests.serve.conftest import MARKUP
from tests.serve.page.steps import PHONE, clock, open_link, pixel, state, wait_until_drawn

ZONE = ZoneInfo("Europe/Berlin")
WHOLE_GRID = "13/10.014/50.0054/460/600"


@pytest.fixture
def streets(conn):
    store_roads(conn, grid(11, 7, 200, maxspeed=50))
    return conn


def lately(ago):
    return minutes(-ago, datetime.now(UTC))


def set_out(conn, rows, destination):
    insert(conn, rows[:1])
    conn.execute("INSERT INTO journey VALUES (%s, %s)", [rows[0][0], point(destination)])
    take_positions(conn)
    for first in range(1, len(rows), 8):
        report(conn, rows[first : first + 8])


def test_it_follows_the_journeys_with_the_late_ones_first(page, streets, start_server):
    open_link(page, start_server(streets).base_url, view="fleet", map=WHOLE_GRID)
    expect(page.locator(".how")).to_contain_text("INSERT INTO pathrank.vehicle_position")

    set_out(streets, drive(streets, "a punctual", [(100, 0), (500, 0)], lately(1)), (1900, 0))
    set_out(streets, drive(streets, "slow", [WEST, (700, 600)], lately(4), slower=4), EAST)
    set_out(
        streets,
        drive(streets, "straying", [(500, 1000), (600, 1000), (600, 200), (200, 200)], lately(3)),
        (1000, 1000),
    )
    report(streets, drive(streets, MARKUP, [(100, 1200), (300, 1200)], lately(1)))
    report(streets, drive(streets, "quiet", [(1500, 1200), (1700, 1200)], lately(30)))
    streets.execute(
        """UPDATE journey_state  -- with no history there is no range
           SET arrive_p10_at = arrive_at - interval '2 min', arrive_p90_at = arrive_at + interval '3 min'"""
    )
    rows = page.locator(".vehicles button")
    expect(rows.locator("b")).to_have_text(["straying", "slow", "a punctual", "quiet", MARKUP])
    expect(page.locator(".how")).to_have_count(0)
    flags = set()
    for driver, early, is_late, is_off_route, length_m in streets.execute(
        "SELECT driver_id, arrive_p10_at, is_late, is_off_route, length_m FROM journey_status"
    ):
        row = rows.filter(has=page.get_by_text(driver, exact=True))
        expect(row).to_contain_text(
            re.compile(rf"Arrives {clock(early, ZONE)}.\d\d:\d\d · {length_m / 1000:.1f} km left")
        )
        tags = ", ".join(["late"] * is_late + ["off route"] * is_off_route)
        expect(row.locator(".tag")).to_have_text([tags] if tags else [])
        flags.add((is_late, is_off_route))
    assert {(False, False), (True, False)} < flags
    expect(rows.nth(3).locator(".tag")).to_have_text("silent")

    # A vehicle is drawn at its last position, and a click there chooses it.
    wait_until_drawn(page)
    page.mouse.move(*pixel(page, *lon_lat(300, 1200)))
    expect(page.locator("#tip b")).to_have_text(MARKUP)
    page.mouse.click(*pixel(page, *lon_lat(700, 600)))
    expect(rows.nth(1)).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#map .end")).to_have_count(1)

    expect(page.locator("#tip b")).to_have_text("slow")
    rows.nth(2).focus()
    forget(streets, driver="slow")
    expect(rows.locator("b")).to_have_text(["straying", "a punctual", "quiet", MARKUP])
    expect(page.locator("#map .end")).to_have_count(0)
    expect(page.locator("#tip")).to_be_empty()
    expect(rows.nth(1)).to_be_focused()
    # So does a click on its remaining route.
    wait_until_drawn(page)
    page.mouse.click(*pixel(page, *lon_lat(1500, 0)))
    assert state(page)["vehicle"] == "a punctual"


def test_it_shows_slow_roads_and_says_when_nothing_takes_positions_in(page, streets, start_server):
    insert(streets, along_h3(streets, 4, 5, lately(10)))
    page.set_viewport_size(PHONE)
    open_link(page, start_server(streets).base_url, view="fleet", map="13/10.014/50.0054/375/306")
    expect(page.locator("#content .problem")).to_contain_text("Keep pathrank live running")
    expect(page.locator(".vehicles button")).to_have_count(4)

    take_positions(streets)
    expect(page.locator("#content .problem")).to_have_count(0)
    expect(page.locator(".places.slow")).to_contain_text("Road h3Jammed")
    shown = float(re.search(r"takes ([\d.]+) times", page.locator(".places.slow").text_content())[1])
    assert shown == pytest.approx(scalar(streets, "SELECT max(time_factor) FROM road_traffic"), rel=0.1)
    wait_until_drawn(page)
    page.touchscreen.tap(*pixel(page, *lon_lat(900, 600)))
    expect(page.locator("#tip")).to_contain_text("times as long as usual")
