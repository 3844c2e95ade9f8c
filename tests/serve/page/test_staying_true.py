"""A page that is left open, while the database goes through an update, a closure and a forgetting."""

import re

from playwright.sync_api import expect

from pathrank.db import scalar
from pathrank.demo.town import write_town
from pathrank.rankers.models import get_model
from pathrank.upkeep.forget import forget
from pathrank.upkeep.status import model_records
from pathrank.upkeep.update import update
from tests.serve.conftest import ENDS, NORTH_EAST, SOUTH_WEST
from tests.serve.page.steps import open_link, state, wait_for_answer

FIRST_ROUTE = "FROM rank_routes(ST_Point({}, {}), ST_Point({}, {}), k => 1)".format(*SOUTH_WEST, *NORTH_EAST)


def test_after_an_update_it_shows_the_new_version_and_the_stored_rankings(
    page, town_conn, start_server, tmp_path
):
    server, old = start_server(town_conn).base_url, get_model(town_conn)
    open_link(page, server, view="model")
    active = page.locator(".versions .row", has_text="active")
    expect(active).to_contain_text(f"id {old.id}")

    inbox = tmp_path / "inbox"
    inbox.mkdir()
    fixes = write_town(tmp_path, trips=12, size="small")[1].read_text()
    (inbox / "may.csv").write_text(re.sub(r"\n([^,]+,[^,]+),2024-0[34]", r"\nnew-\1,2024-05", fixes))
    (inbox / "torn.csv").write_text("no,fixes\nin,here\n")
    update(town_conn, inbox, workers=1)
    assert get_model(town_conn).id != old.id

    expect(active).to_contain_text(f"id {get_model(town_conn).id}")
    expect(page.locator(".versions .row", has_text="rollback returns to it")).to_contain_text(f"id {old.id}")
    for model in model_records(town_conn):
        row = page.locator(".versions .row", has_text=re.compile(rf"^{model['name']} id {model['id']}(?!\d)"))
        expect(row).to_contain_text("" if model["top1"] is None else f"top1 {model['top1']:.3f}")
    verdicts = scalar(town_conn, "SELECT array_agg(DISTINCT verdict) FROM model WHERE verdict <> ''")
    assert sorted(page.locator(".verdict").all_text_contents()) == sorted(verdicts)
    expect(page.locator(".loads li").first).to_contain_text(
        re.compile(r"Load 2 .* 12 trips.*may.csv.*Set aside: .*torn.csv")
    )
    expect(page.locator("#content .problem", has_text="torn.csv")).to_be_visible()

    # The update kept the rankings of older trips, which the new version would rank otherwise.
    for trip_id, similarity, scores in town_conn.execute(
        """SELECT trip_id, similarity,
                  ARRAY(SELECT score FROM current_ranking WHERE trip_id = compared.trip_id ORDER BY rank)
           FROM trip_comparison AS compared WHERE similarity > 0 ORDER BY similarity LIMIT 4"""
    ):
        open_link(page, server, view="trips", trip=trip_id)
        expect(page.locator(".candidates td:nth-child(4)")).to_have_text([f"{score:.2f}" for score in scores])
        expect(page.locator(".candidates .chosen td").last).to_have_text(f"{similarity:.2f}")


def test_a_closure_changes_the_routes_and_leaves_the_rest_alone(page, town_conn, start_server):
    def shows_the_route_of_sql():
        time_s, length_m = town_conn.execute(f"SELECT travel_time_s, length_m {FIRST_ROUTE}").fetchone()
        expect(first).to_contain_text(f"{time_s / 60:.1f} min {length_m / 1000:.1f} km")
        return first.text_content()

    open_link(page, start_server(town_conn, by="costs").base_url, **ENDS, map="16/-5/45.5/460/600")
    first, camera = page.locator(".route .size").first, state(page)["map"]
    before = shows_the_route_of_sql()
    page.get_by_label("Driver", exact=True).press_sequentially("half typ")

    town_conn.execute(
        f"""INSERT INTO closure (geom, note)
            SELECT ST_Buffer(ST_LineInterpolatePoint(geom, 0.5), 0.002), 'Fair' {FIRST_ROUTE}"""
    )
    expect(page.locator(".places.closed")).to_contain_text("Fair")
    assert shows_the_route_of_sql() != before
    expect(page.get_by_label("Driver", exact=True)).to_have_value("half typ")
    assert state(page)["map"] == camera

    town_conn.execute("DELETE FROM closure")
    expect(first).to_have_text(before)
    expect(page.locator(".places.closed")).to_have_count(0)


def test_a_forgotten_driver_goes_from_a_trip_and_from_the_list(page, town_conn, start_server):
    open_link(page, start_server(town_conn).base_url, view="trips")
    for is_trip_open in False, True:
        driver = scalar(town_conn, "SELECT driver_id FROM trip ORDER BY id DESC LIMIT 1")
        if is_trip_open:
            page.locator(".trip").first.click()
            wait_for_answer(page)
        expect(page.locator("#content")).to_contain_text(driver)
        forget(town_conn, driver=driver)
        expect(page.locator("body")).not_to_contain_text(driver)
        expect(page.locator("#about")).to_contain_text(
            f"{scalar(town_conn, 'SELECT count(*) FROM trip')} trips"
        )
    expect(page.locator("#map .end")).to_have_count(0)
