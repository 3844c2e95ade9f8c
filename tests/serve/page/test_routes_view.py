"""Asking the page for routes."""

import math
import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import shapely
from playwright.sync_api import expect

from pathrank.db import scalar
from tests.serve.conftest import ENDS, MARKUP, NORTH_EAST, SOUTH_WEST
from tests.serve.page.steps import (
    PHONE,
    clock,
    drag,
    ends_are_in_view,
    enter,
    open_link,
    pixel,
    state,
    wait_for_answer,
    wait_until_drawn,
)


def ranked(http, **params):
    return [route["properties"] for route in http.get("/api/routes", params=params).json()["features"]]


def test_two_clicks_give_routes_and_the_url_holds_them(page, url, http):
    open_link(page, url)
    for place in SOUTH_WEST, NORTH_EAST:
        page.mouse.click(*pixel(page, *place))
        wait_for_answer(page)
    ends = {end: state(page)[end] for end in ("from", "to")}
    routes = ranked(http, **ends)
    assert len(routes) > 1
    expect(page.locator(".route .score b")).to_have_text([f"{route['score']:.2f}" for route in routes])

    for card, route in zip(page.locator(".route").all(), routes, strict=True):
        least, most = math.floor(route["travel_time_p10_s"] / 60), math.ceil(route["travel_time_p90_s"] / 60)
        expect(card).to_contain_text(
            re.compile(rf"{least}.{most} min . (under 1%|{route['chance']:.0%}) drive")
        )
        expect(card.get_by_text("few past trips")).to_have_count(int(route["known_share"] < 0.5))

    page.locator(".route .head").nth(1).click()
    expect(page.locator(".route").nth(1)).to_contain_text("Feels like")
    shown = page.locator("#content").text_content()
    assert not re.search("Rivals|network|% of drivers", shown)
    assert "Route 1 has the highest" in shown

    drag(page, "to", *pixel(page, -5.0, 45.503))
    expect(page.locator("#content")).not_to_have_text(shown)
    assert (state(page)["from"], state(page)["to"] != ends["to"]) == (ends["from"], True)
    page.go_back()
    expect(page.locator("#content")).to_have_text(shown)


def test_a_route_below_one_that_it_beats_says_why(page, url, http):
    open_link(page, url)
    answer = http.get("/api/routes", params=ENDS | {"why": True}).json()
    first = answer["features"][0]["properties"]
    figures = [(0.7, 0.33), (0.4, 0.5), (0.5, 0.05), (0.2, 0.01)]
    routes = [
        first | {"rank": n, "score": score, "chance": chance} for n, (score, chance) in enumerate(figures, 1)
    ]
    remarks = page.evaluate(
        """(routes) => import("./static/cards.js").then(({ cards }) =>
               [...cards(routes)[0].querySelectorAll(".place")].map((one) => one.textContent))""",
        routes,
    )
    assert [remark[:13] for remark in remarks] == ["", "Driven exactl", "After route 2", ""]


def test_the_form_the_url_and_the_layer_have_one_time(page, url, served):
    def slots_of_tiles(action):
        with page.expect_request(re.compile("/tiles/.*slot=[2-6]")) as asked:
            action()
        return asked.value.url[-1]

    zone = ZoneInfo(scalar(served, "SELECT time_zone FROM network"))
    morning = datetime(2024, 3, 5, 8, 15, tzinfo=zone).astimezone(ZoneInfo("Asia/Tokyo")).isoformat()
    # There are no routes, which the layer must not wait for.
    assert slots_of_tiles(lambda: open_link(page, url, at=morning, preference="felt")) == "3"
    expect(page.locator("#time")).to_have_value("08:15")
    assert slots_of_tiles(lambda: page.locator("#time").fill("23:00")) == "2"
    assert slots_of_tiles(page.reload) == "2"
    assert state(page)["at"] == "2024-03-05T23:00"
    expect(page.locator("#time")).to_have_value("23:00")
    expect(page.locator("#felt-legend")).to_contain_text(
        re.compile("For night.*on its right.*faint", re.DOTALL)
    )


def test_what_is_typed_is_used_or_answered(page, url, served):
    open_link(page, url, **ENDS)
    page.locator("#date").fill("2024-03-05")
    expect(page.locator("#time-problem")).to_contain_text("time of day is not complete")
    expect(page.locator("#date")).to_have_value("2024-03-05")
    page.locator("#date").fill("")
    zone = ZoneInfo(scalar(served, "SELECT time_zone FROM network"))
    days = [datetime.now(zone).date()]
    page.locator("#time").fill("08:15")
    assert state(page)["at"] in {f"{day}T08:15" for day in [*days, datetime.now(zone).date()]}
    expect(page.locator("#time-problem")).to_be_hidden()

    wait_for_answer(page)
    page.get_by_label("Driver", exact=True).press_sequentially("nobody")
    drag(page, "to", *pixel(page, -5.0, 45.503))
    expect(page.get_by_label("Driver", exact=True)).to_have_value("nobody")
    expect(page.locator("#content .problem")).to_contain_text("'nobody' has no usable trip")
    assert (state(page)["driver"], state(page)["to"] != ENDS["to"]) == ("nobody", True)
    expect(page.locator(".outlook").first).to_contain_text(re.compile(r"Arrive 08:\d\d.08:\d\d"))
    enter(page, "Driver", "driver-01")
    expect(page.locator("#content .problem")).to_have_count(0)

    enter(page, "Routes", "many")
    expect(page.locator("#content")).to_have_text("The number of routes should be a valid integer.")
    open_link(page, url, at="teatime")
    expect(page.locator("#time-problem")).to_contain_text("teatime")


def test_a_point_far_from_the_roads_is_marked_and_placed_again(page, url):
    open_link(page, url, map="11/-5/45.5/460/600")
    page.mouse.click(*pixel(page, -5.05, 45.54))
    expect(page.locator("#content")).to_contain_text("A is too far from any road")
    expect(page.locator("#map .end.from.wrong")).to_be_visible()
    for place in SOUTH_WEST, NORTH_EAST:
        page.mouse.click(*pixel(page, *place))
        wait_for_answer(page)
    expect(page.locator(".card.fastest")).to_be_visible()
    expect(page.locator("#map .wrong")).to_have_count(0)


def test_swapped_coordinates_get_a_hint(page, url):
    open_link(page, url, to=ENDS["to"])
    enter(page, "From", "31.2, 121.5")
    expect(page.locator("#content")).to_contain_text("A is not a longitude and a latitude")
    enter(page, "From", "45.496, -5.006")
    expect(page.locator("#content")).to_contain_text("look swapped")
    page.get_by_role("button", name="Use -5.006,45.496").click()
    expect(page.locator(".card.fastest")).to_be_visible()
    expect(page.get_by_label("From", exact=True)).to_have_value(ENDS["from"])


def test_the_keyboard_alone_places_both_ends(page, url, served):
    open_link(page, url, map="14/-5.006/45.496/460/600")
    page.locator("#map canvas").press("Enter")
    assert state(page)["from"] == "-5.006000,45.496000"
    enter(page, "To", "no such street")
    expect(page.locator("#content")).to_contain_text("No street or crossing fits")
    enter(page, "To", "AVENUE")
    expect(page.locator(".streets b").first).to_contain_text("Avenue" + MARKUP)
    name = page.locator(".streets b").first.text_content()
    page.locator(".streets button").first.press("Enter")
    expect(page.locator(".card.fastest")).to_be_visible()
    expect(page.locator("#to-street")).to_have_text(name)
    expect(page.locator(".head").first).to_be_focused()


def test_a_link_shows_what_its_sender_saw(page, url):
    open_link(page, url, **ENDS, map="14.2/-5/45.5/460/600")
    link, place = page.evaluate("location.href"), page.locator("#map .end.from").bounding_box()
    open_link(page, url, **ENDS, map="17/-5.001/45.501/460/600")
    assert not ends_are_in_view(page)
    page.go_back()
    wait_for_answer(page)
    assert page.locator("#map .end.from").bounding_box() == place

    page.set_viewport_size({"width": 320, "height": 480})
    page.goto("about:blank")
    page.goto(link)
    wait_for_answer(page)
    assert ends_are_in_view(page)
    # A link may also not say how large its sender's map was.
    open_link(page, url, **ENDS, map="17/-5.001/45.501")
    assert ends_are_in_view(page)


@pytest.mark.parametrize(("width", "height"), [(320, 568), (568, 320), (844, 390)])
def test_a_small_screen_holds_every_view(page, url, served, width, height):
    trip_id = scalar(served, "SELECT min(id) FROM trip WHERE status = 'usable'")
    page.set_viewport_size({"width": width, "height": height})
    sticking_out = """[...document.querySelectorAll("#panel :is(input, button, table, .plot, svg)")]
        .filter((one) => one.getBoundingClientRect().right > panel.getBoundingClientRect().right).length"""
    tour = ENDS | {"stops": 3, "stop3": ENDS["from"]}
    for view in ENDS, tour, {"view": "trips", "trip": trip_id}, {"view": "model"}:
        open_link(page, url, **view)
        assert page.evaluate(sticking_out) == 0
        page.locator("#content .note").last.scroll_into_view_if_needed()
        expect(page.locator("#content .note").last).to_be_in_viewport(ratio=0.9)
    for part in "#map", "#panel":
        box = page.locator(part).bounding_box()
        assert min(box["width"], box["height"]) > 250
    heights = page.locator(".plot :is(b, small)").evaluate_all("(all) => all.map((one) => one.offsetHeight)")
    assert 10 < max(heights) < 22


def test_every_view_keeps_names_as_text(page, url):
    open_link(page, url, **ENDS, preference="felt")
    enter(page, "Driver", MARKUP)
    expect(page.locator(".road").first).to_contain_text(MARKUP)
    assert MARKUP in page.locator("#drivers option").all_text_contents()
    assert state(page)["driver"] == MARKUP

    page.get_by_role("button", name="Trips").click()
    page.locator(".trip").first.click()
    expect(page.locator("h2")).to_have_text(MARKUP)
    expect(page.locator(".byline")).to_contain_text(MARKUP)
    # A trip starts on a road, so the layer has something to say at its marker.
    wait_until_drawn(page)
    page.locator("#map .end.from").hover()
    expect(page.locator("#tip")).to_contain_text(MARKUP)
    assert page.locator("body script, #content img, #tip img").count() == 0
    assert page.title() == "PathRank"


def test_a_route_feels_as_long_as_its_roads_ratios_say(page, town_conn, start_server):
    def felt_minutes():
        text = page.locator(".why dd").first.text_content()
        return [float(number) for number in re.findall(r"([\d.]+) min", text)]

    http = start_server(town_conn, by="costs")
    open_link(page, http.base_url, **ENDS)
    roads_s = scalar(
        town_conn,
        """SELECT sum((to_fraction - from_fraction) * felt_ratio * road_preference.travel_time_s)
           FROM _routes(_question(ST_Point(%s, %s), ST_Point(%s, %s), NULL, NULL, NULL, NULL, NULL, NULL, NULL), 1),
                _path_pieces(edge_ids, start_fraction, end_fraction) AS piece
           JOIN edge ON edge.id = piece.edge_id JOIN road_preference ON road_preference.edge_id = original_id""",
        [*SOUTH_WEST, *NORTH_EAST],
    )
    assert abs(ranked(http, **ENDS, why=True)[0]["why"]["usual_cost_ratio"] - 1) > 0.05
    assert felt_minutes()[0] == pytest.approx(roads_s / 60, abs=0.06)

    town_conn.execute(
        "INSERT INTO closure (geom, speed_factor) SELECT ST_Buffer(ST_Point(-5, 45.5, 4326), 0.1), 0.5"
    )
    expect(page.locator(".why")).to_contain_text("slowed roads")
    assert felt_minutes()[2] == pytest.approx(felt_minutes()[0], rel=0.25)


@pytest.mark.parametrize(
    ("own", "named"),
    [
        ({"cost_score": 0.3, "precedent_similarity": 0.7}, "past trips between these ends: 70% against 50%"),
        ({"cost_score": 0.3, "score": 0.6}, "corrects its score by +0.30 and the other"),
        ({"overlap": 0.6}, "other likely routes: 60% against 50%"),
    ],
)
def test_it_names_what_outweighs_a_shorter_feel(page, url, http, own, named):
    open_link(page, url)
    first = ranked(http, **ENDS, why=True)[0]
    even = dict.fromkeys(("score", "cost_score", "overlap", "precedent_similarity"), 0.5)
    why = first["why"] | even | {"other_cost_s": 0, "precedents": 5}
    routes = [
        first | {"why": why | own | {"road_cost_s": why["road_cost_s"] + 60}},
        first | {"rank": 2, "why": why},
    ]
    said = page.evaluate(
        """(routes) => import("./static/cards.js").then(({ cards }) =>
               routes.map((chosen) => cards(routes, chosen)[0].querySelector(".why p").textContent))""",
        routes,
    )
    assert [named in one for one in said] == [True, True]


def test_the_layer_calls_a_road_what_its_verdict_does(page, url, served):
    # Where the learned cost says the opposite, if anywhere.
    found = served.execute(
        """SELECT DISTINCT ON (verdict) verdict, driven_count, ST_X(middle), ST_Y(middle),
                  ST_Azimuth(middle::geography, ST_LineInterpolatePoint(geom, 0.55)::geography)
           FROM road_preference, ST_LineInterpolatePoint(geom, 0.5) AS middle
           WHERE verdict IN ('favoured', 'avoided') AND length_m > 50
           ORDER BY verdict, CASE verdict WHEN 'favoured' THEN -felt_ratio ELSE felt_ratio END"""
    ).fetchall()
    assert len(found) == 2
    for verdict, driven_count, lon, lat, bearing in found:
        open_link(page, url, preference="on", map=f"17/{lon}/{lat}/460/600")
        wait_until_drawn(page)
        x, y = pixel(page, lon, lat)
        page.mouse.move(x + 3 * math.cos(bearing), y + 3 * math.sin(bearing))
        expect(page.locator("#tip")).to_contain_text(f"It is {verdict}: {driven_count} driven route")


def test_a_phone_shows_three_cards_with_readable_badges(page, url):
    page.set_viewport_size(PHONE)
    page.goto("about:blank")
    open_link(page, url, **ENDS)
    expect(page.locator(".route")).to_have_count(3)
    expect(page.locator(".route .badge").last).to_be_in_viewport(ratio=1)
    page.locator(".route .head").first.tap()
    expect(page.locator(".why")).to_contain_text("Feels like")

    colours = page.evaluate("import('./static/common.js').then((all) => [1, 2, 3, 4, 5].map(all.rankColour))")
    for colour in colours:
        linear = [((byte / 255 + 0.055) / 1.055) ** 2.4 for byte in bytes.fromhex(colour[1:])]
        luminance = 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]
        assert 1.05 / (luminance + 0.05) >= 4.5, colour  # WCAG's least, against white


def test_a_tour_has_the_arrivals_of_sql(page, url, served):
    zone, third = ZoneInfo(scalar(served, "SELECT time_zone FROM network")), (-5.005, 45.503)
    open_link(page, url, **ENDS, at="2024-03-05T08:00", driver="driver-01")
    page.get_by_role("button", name="Add a stop").click()
    expect(page.locator(".hint")).to_contain_text("stop C")
    enter(page, "Stop C", "{},{}".format(*third))
    enter(page, "Minutes at B", "soon")
    expect(page.locator("#content .problem")).to_contain_text("The stay at B is a number of minutes")
    enter(page, "Minutes at B", "12")
    legs = served.execute(
        """SELECT arrive_at, arrive_p10_at FROM tour_legs(
               ARRAY[ST_Point(%s, %s), ST_Point(%s, %s), ST_Point(%s, %s)], '2024-03-05 08:00', ARRAY[0, 720, 0])""",
        [*SOUTH_WEST, *NORTH_EAST, *third],
    )
    half = timedelta(seconds=0.5)  # the API gives whole seconds
    for card, (arrival, early) in zip(page.locator(".leg").all(), legs, strict=True):
        expect(card.locator("b")).to_have_text(clock(arrival + half, zone))
        expect(card).to_contain_text(f"Arrive {clock(early + half, zone)}")
    expect(page.locator("#content .problem")).to_have_text("A tour leaves out the driver.")
    expect(page.locator("#map .end")).to_have_text(["A", "B", "C"])

    page.get_by_role("button", name="Remove B").click()
    expect(page.locator(".card.fastest")).to_be_visible()
    expect(page.get_by_label("To", exact=True)).to_have_value("{},{}".format(*third))
    expect(page.locator("#map .end")).to_have_count(2)


def test_arrive_by_says_when_sql_would_leave(page, url, served):
    zone = ZoneInfo(scalar(served, "SELECT time_zone FROM network"))
    open_link(page, url, **ENDS)
    page.get_by_label("Leave or arrive").select_option(label="Arrive by")
    expect(page.locator("#content .problem")).to_contain_text("Give a time to arrive by")
    page.locator("#date").fill("2024-03-05")
    page.locator("#time").fill("09:00")
    asked = "SELECT latest_departure(ST_Point(%s, %s), ST_Point(%s, %s), '2024-03-05 09:00')"
    leave = clock(scalar(served, asked, [*SOUTH_WEST, *NORTH_EAST]), zone)
    expect(page.locator(".lead")).to_have_text(f"Leave by {leave} to be there by 09:00 nine times in ten.")


def test_the_area_within_reach_is_that_of_sql(page, url, served):
    open_link(page, url, **{"from": ENDS["from"]}, map="17/-5.006/45.496/460/600")
    enter(page, "Reach", "500")
    expect(page.locator("#content .problem")).to_contain_text("minutes, up to 120")
    with page.expect_response("**/api/area?*") as reply:
        enter(page, "Reach", "1.5")
    area = shapely.from_wkb(
        scalar(served, "SELECT ST_AsBinary(reachable_area(ST_Point(%s, %s), 90))", SOUTH_WEST)
    )
    assert shapely.geometry.shape(reply.value.json()["geometry"]).equals(area)
    expect(page.locator(".reach")).to_have_text("Within 1.5 min of A.")
    wait_until_drawn(page)
    assert all(400 < x < 860 and 0 < y < 600 for x, y in (pixel(page, *one) for one in area.exterior.coords))
