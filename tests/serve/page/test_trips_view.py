"""Finding trips on the page, and looking at one."""

import re

import pytest
from playwright.sync_api import expect

from pathrank.db import scalar
from pathrank.match.settings import BREAK_REASONS
from pathrank.upkeep.forget import forget
from tests.manual.examples import DOCS
from tests.serve.conftest import add_spurs
from tests.serve.page.steps import DESKTOP, PHONE, enter, open_link, pixel, wait_for_answer, wait_until_drawn


def test_a_search_is_counted_and_paged(page, url, served):
    total = scalar(served, "SELECT count(*) FROM trip")
    names = [name for (name,) in served.execute("SELECT name FROM trip ORDER BY id DESC")]
    open_link(page, url, view="trips")
    expect(page.locator(".pager span")).to_have_text(f"1\N{EN DASH}50 of {total} trips")
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".trip b")).to_have_text(names[50:100])

    enter(page, "Find trips", " Driver 01 ")
    own = scalar(served, "SELECT count(*) FROM trip WHERE driver_id = 'driver-01'")
    expect(page.locator(".pager span")).to_have_text(re.compile(rf"\b{own} trips$"))
    expect(page.locator(".trip span small")).to_contain_text(min(own, 50) * ["driver-01"])


def test_a_missing_trip_leads_back_to_the_list(page, url):
    for trip in "999999", "words":
        open_link(page, url, view="trips", trip=trip)
        expect(page.locator("#content")).to_contain_text("There is no such trip")
    page.get_by_role("button", name="All trips").click()
    expect(page.locator(".trip")).to_have_count(50)


def test_trips_as_they_change_under_an_open_page(page, town_conn, start_server):
    server = start_server(town_conn).base_url
    trip_id, driver = town_conn.execute(
        "SELECT trip_id, driver_id FROM trip_comparison WHERE similarity > 0.999 ORDER BY 1"
    ).fetchone()

    # It gains a spur, which driven_route lacks, and a short second piece.
    add_spurs(town_conn)
    town_conn.execute(
        """INSERT INTO matched_path (trip_id, piece, edge_ids, start_fraction, end_fraction, length_m, confidence)
           SELECT %s, 2, ARRAY[id], 0, 1, length_m, 1 FROM edge WHERE id = 1""",
        [trip_id],
    )
    similarity = scalar(town_conn, "SELECT similarity FROM trip_comparison WHERE trip_id = %s", [trip_id])
    assert similarity < 0.99
    open_link(page, server, view="trips", trip=trip_id)
    expect(page.locator(".candidates .chosen td").last).to_have_text(f"{similarity:.2f}")
    expect(page.locator(".facts dt")).to_have_text(["GPS fixes", "Driven", "Not compared"])

    town_conn.execute("DELETE FROM route_query WHERE trip_id = %s", [trip_id])
    expect(page.locator("#content")).to_contain_text("No ranking of this trip is stored")
    expect(page.locator(".candidates")).to_have_count(0)

    direct = "SELECT max(trip_id) FROM trip_comparison WHERE driver_id <> %s AND similarity > 0"
    other_id = scalar(town_conn, direct, [driver])
    town_conn.execute("UPDATE driven_route SET leg = 1 WHERE trip_id = %s", [other_id])
    open_link(page, server, view="trips", trip=other_id)
    expect(page.locator("#content")).to_contain_text("This trip is a round")

    # Each reason in the manual has its sentence.
    town_conn.execute("DELETE FROM driven_route WHERE trip_id = %s", [other_id])
    first_cells = re.findall(r"^\| (`[a-z ]+`.*?) \|", (DOCS / "matching.md").read_text(), re.MULTILINE)
    reasons = set(re.findall(r"`([a-z ]+)`", " ".join(first_cells)))
    assert reasons > {*BREAK_REASONS[1:], "too short"}
    sentences = page.evaluate(
        """(reasons) => import("./static/reasons.js").then(({ whyUnused }) =>
               reasons.map((reason) => whyUnused({ reason, pieces: [] })))""",
        list(reasons),
    )
    assert len(set(sentences)) == len(reasons)
    assert [one for one in sentences if not re.search("because (it|its|no) .{15,}", one)] == []
    town_conn.execute(
        "UPDATE trip SET status = 'unused', reason = 'no fixes', fixes = NULL WHERE id = %s", [other_id]
    )
    open_link(page, server, view="trips", trip=other_id)
    expect(page.locator("#content .problem")).to_contain_text("because it has no GPS fixes")
    expect(page.locator(".facts dd").first).to_have_text("None")

    open_link(page, server, view="trips", trip=trip_id)
    page.get_by_role("button", name="Model").click()
    wait_for_answer(page)
    forget(town_conn, driver=driver)
    page.go_back()
    expect(page.locator("#content")).to_contain_text("There is no such trip")
    expect(page.locator("#map .end")).to_have_count(0)
    assert driver not in page.locator("#drivers option").all_text_contents()


def test_escape_ends_a_search(page, url):
    open_link(page, url, view="trips", search="no such trip")
    page.get_by_label("Find trips").press("Escape")
    expect(page.locator(".trip")).to_have_count(50)


@pytest.mark.parametrize("screen", [DESKTOP, PHONE])
def test_going_back_finds_the_place_in_the_list(page, url, screen):
    page.set_viewport_size(screen)
    open_link(page, url, view="trips")
    row = page.locator(".trip").nth(40)
    row.scroll_into_view_if_needed()
    place = row.bounding_box()
    for go_back in page.go_back, page.get_by_role("button", name="All trips").click:
        row.click()
        expect(page.locator("h2")).to_be_in_viewport()
        go_back()
        expect(row).to_be_focused()
        assert row.bounding_box() == place


def test_an_unused_trip_is_framed_with_its_fixes(page, town_conn, start_server):
    stray = -5.04, 45.53
    trip_id = scalar(
        town_conn,
        """UPDATE trip SET status = 'unused', reason = 'off the map',
               fixes = ST_Multi(ST_Collect(ARRAY(SELECT (ST_Dump(fixes)).geom) || ST_PointM(%s, %s, 2e9, 4326)))
           WHERE id = (SELECT min(trip_id) FROM driven_route) RETURNING id""",
        stray,
    )
    open_link(page, start_server(town_conn).base_url, view="trips", trip=trip_id)
    wait_until_drawn(page)
    x, y = pixel(page, *stray)
    assert 400 < x < DESKTOP["width"]
    assert 0 < y < DESKTOP["height"]
