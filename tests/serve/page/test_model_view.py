"""The page's account of the models."""

from playwright.sync_api import expect

from pathrank.candidates.strategies import StrategyOptions
from pathrank.rankers.models import get_model
from pathrank.rankers.paper.options import PaperSettings
from pathrank.train.classical import train_baselines
from pathrank.train.named import FITTED_BASELINES
from pathrank.train.paper import train_variant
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
