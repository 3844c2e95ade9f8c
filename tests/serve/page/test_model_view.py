"""The page's account of the models."""

import re

import pytest
from playwright.sync_api import expect

from pathrank.candidates.strategies import StrategyOptions
from pathrank.rankers.models import get_model
from pathrank.rankers.paper.options import PaperSettings
from pathrank.train.classical import train_baselines
from pathrank.train.named import FITTED_BASELINES
from pathrank.upkeep.forget import forget
from pathrank.upkeep.retrain import train_variant
from tests.serve.page.steps import open_link

QUICK = {"strategy": StrategyOptions(layers=3), "most_trips": 30, "refit": False, "workers": 1}


def test_it_shows_every_kind_of_model_and_names_the_one_that_answers(page, town_conn, start_server):
    active = get_model(town_conn)
    train_variant(town_conn, "weak-paper", PaperSettings(embedding_size=4, most_epochs=1), **QUICK)
    train_baselines(town_conn, **QUICK)
    assert get_model(town_conn).id == active.id

    open_link(page, start_server(town_conn, by="weak-paper").base_url, view="model")
    expect(page.locator("h2")).to_have_text("“weak-paper” answers here")
    expect(page.locator(".byline").first).to_contain_text(f"the active model, “{active.name}”")
    assert set(page.locator(".plot .answers > span:first-child").all_text_contents()) == {"weak-paper"}
    for name in "default", "costs", "weak-paper", *FITTED_BASELINES:
        row = page.locator(".plot div").filter(has=page.get_by_text(name, exact=True)).first
        assert (
            abs(float(row.locator("b").text_content()) - get_model(town_conn, name).figures["test"]["top1"])
            < 0.0051
        )


def test_it_lists_the_versions_and_plots_each_day(page, town_conn, start_server):
    # A newer version that lost, and scores as an update leaves them.
    active = get_model(town_conn)
    town_conn.execute(
        """INSERT INTO model (name, kind, candidate_set_id, figures, verdict)
           SELECT name, kind, candidate_set_id, figures, 'It lost.' FROM model WHERE is_active;
           INSERT INTO trip_score (trip_id, model_id, ranker, similarity, time_error)
           SELECT id, 1, 'default', id % 10 / 10.0, id % 3 / 10.0 FROM trip WHERE status = 'usable'"""
    )
    days = town_conn.execute(
        "SELECT agreement, time_error FROM quality_by_day WHERE scored_trips > 0 ORDER BY day"
    )
    agreements, errors = zip(*days, strict=True)
    open_link(page, start_server(town_conn).base_url, view="model")
    expect(page.locator(".versions li").first).to_contain_text("It lost.")
    expect(page.locator(".versions .row", has_text="active")).to_contain_text(f"{active.name} id {active.id}")
    expect(page.locator(".plot .answers").first).to_contain_text(f"{active.name}, id {active.id}")
    for chart, values, unit in zip(
        page.locator(".chart").all(), (agreements, errors), (1, 0.01), strict=True
    ):
        shown = [
            unit * float(re.search(r": ([\d.]+)", text)[1])
            for text in chart.locator("title").all_text_contents()
        ]
        assert shown == pytest.approx(values, abs=0.0051)


def test_it_counts_trips_and_routes_apart(page, town_conn, start_server):
    open_link(page, start_server(town_conn).base_url, view="model")
    for counts, words in (
        ('{"trips": 116, "routes": 168}', "on 168 routes of 116 held-out trips"),
        ('{"trips": 168}', "on 168 held-out routes"),  # as earlier releases stored it
    ):
        town_conn.execute(
            """UPDATE model SET figures = jsonb_set(figures, '{test}', (figures -> 'test') - 'routes' || %s::jsonb)
               WHERE figures ? 'test' """,
            [counts],
        )
        expect(page.locator(".byline")).to_contain_text(words)


def test_it_tells_what_has_worsened_and_what_to_do_without_models(page, town_conn, start_server):
    town_conn.execute(
        """INSERT INTO trip_score (trip_id, model_id, ranker, similarity)
           SELECT id, 1, 'default', CASE WHEN depart_at > '2024-04-22' THEN 0.4 ELSE 0.8 END FROM trip"""
    )
    open_link(page, start_server(town_conn).base_url, view="model")
    expect(page.locator("#content .problem")).to_contain_text("Worse: agreement went from 0.80 to 0.40")

    forget(town_conn, driver="driver-01", models=True)
    expect(page.locator(".next")).to_contain_text("No trained model is stored")
    expect(page.locator(".next code")).to_have_text("pathrank update")
    expect(page.locator(".chart")).to_have_count(1)

    town_conn.execute(
        "DELETE FROM trip WHERE id NOT IN (SELECT id FROM trip WHERE status = 'usable' LIMIT 7)"
    )
    expect(page.locator(".next")).to_have_text(
        "7 usable trips are too few to learn from. Next: pathrank ingest trips FILE..."
    )
