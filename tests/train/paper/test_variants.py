"""The paper's model, from its arithmetic to its commands."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from typer.testing import CliRunner

from pathrank.cli import app
from pathrank.db import scalar
from pathrank.errors import PathRankError
from pathrank.history.plan import make_plan
from pathrank.rankers.models import get_model, model_weights, trips_seen
from pathrank.rankers.paper.network import PaperNetwork
from pathrank.rankers.paper.options import PaperSettings
from pathrank.rankers.registry import load_ranker
from pathrank.upkeep.retrain import train_variant
from tests.networks import lon_lat
from tests.train.paper.conftest import QUICK, choices_of, command

TINY = PaperSettings(embedding_size=16, most_epochs=1)


@pytest.fixture
def paper(fleet):
    model = get_model(fleet, "paper")
    return load_ranker(fleet, model), choices_of(fleet, model)


def test_the_encoder_equals_torchs_gru_on_each_path_alone(paper):
    ranker, choices = paper
    network, junctions = ranker.network, ranker.reader.junctions
    assert len(set(np.diff(choices.starts))) > 2
    with torch.no_grad():
        together = network.encode(ranker.reader(choices))
        for path in range(0, len(together), 7):
            edges = choices.path_edges(path)
            vertices = torch.tensor([junctions.source[edges[0]], *junctions.target[edges]])
            alone = network.gru(network.embedding(vertices))[0].amax(dim=0)
            assert together[path].numpy() == pytest.approx(alone.numpy(), abs=1e-5)


def test_a_score_does_not_depend_on_the_rest_of_its_batch(fleet, paper):
    ranker, many = paper
    for count in 1, 3:
        few = choices_of(fleet, get_model(fleet, "paper"), count)
        same_paths = np.isin(many.query_id, few.query_id)[many.path_query()]
        assert ranker.predict(few).merit == pytest.approx(ranker.predict(many).merit[same_paths], abs=1e-6)


@pytest.mark.parametrize(("driver_context", "time_context"), [(True, False), (False, True)])
def test_context_counts_only_where_it_is_on(paper, driver_context, time_context):
    ranker, choices = paper
    ranker.network.settings = replace(TINY, driver_context=driver_context, time_context=time_context)

    def scores(**changes):
        return ranker.predict(choices._replace(**changes)).merit.tolist()

    nobody = np.zeros_like(choices.driver)
    assert (scores() != scores(driver=nobody)) == driver_context
    assert (scores() != scores(slot=nobody)) == time_context
    assert scores(driver=nobody + 7) == scores(driver=nobody + 2**60) == scores(driver=nobody)


@pytest.mark.parametrize(("alpha", "learning"), [(0, [True, False]), (0.6, [True, True]), (1, [False, True])])
def test_alpha_shares_the_loss_between_the_heads(paper, alpha, learning):
    ranker, choices = paper
    network = PaperNetwork(replace(TINY, alpha=alpha), 25, torch.zeros(1, dtype=torch.int64))
    network.loss(ranker.reader(choices)).backward()
    assert [bool(head[0].weight.grad.any()) for head in (network.score_head, network.totals_head)] == learning


def test_only_pr_a1_keeps_node2vec_as_it_is(fleet):
    def embedding(variant, most_trips):
        settings = replace(TINY, variant=variant)
        model = train_variant(fleet, variant, settings, most_trips=most_trips, refit=False, **QUICK).model
        assert model.settings["epochs"] == 1
        return safetensors.torch.load(model_weights(fleet, model))["embedding.weight"].flatten().numpy()

    frozen, tuned = embedding("pr-a1", 40), embedding("pr-a2", 40)
    assert np.array_equal(frozen, embedding("pr-a1", 80))
    assert not np.array_equal(frozen, tuned)
    assert np.corrcoef(frozen, tuned)[0, 1] > 0.9
    assert abs(np.corrcoef(frozen, embedding("pr-b", 40))[0, 1]) < 0.3


def test_it_learns_the_fleets_habit_and_only_the_refitted_model_sees_test_trips(fleet):
    model, twin, plan = get_model(fleet, "paper"), get_model(fleet, "paper-held-out"), make_plan(fleet)
    assert model.figures["test"]["top1"] > model.figures["baselines"]["fastest"]["test"] + 0.1
    assert model.is_active
    assert model.held_out_id == twin.id
    assert set(trips_seen(fleet, model)) - set(trips_seen(fleet, twin)) == set(plan.test)
    assert model_weights(fleet, model) != model_weights(fleet, twin)


def test_a_worse_model_does_not_become_active_and_nothing_is_trained_twice(fleet):
    line = "train --variant pr-b --name blind --alpha 1 --epochs 1 --layers 10 --workers 1"
    assert "Model 'paper' is active" in command(line)
    count = scalar(fleet, "SELECT count(*) FROM model")
    command(line)
    assert scalar(fleet, "SELECT count(*) FROM model") == count
    fleet.execute("UPDATE model SET verdict = NULL WHERE name = 'blind'")
    assert "did worse than the active model" in command(line)
    assert get_model(fleet).name == "paper"


def test_a_variant_trains_and_ranks_on_a_top_k_strategy(fleet):
    search = "--strategy diversified -k 6 --threshold 0.3 --most-paths 8 --most-trips 20 --workers 1"
    assert "trips have fewer than k = 6" in command(f"candidates {search}")
    sets = scalar(fleet, "SELECT count(*) FROM candidate_set")
    command(f"train --variant pr-a1 --epochs 1 -q 0.5 --walk-weight time --no-driver-context {search}")
    assert scalar(fleet, "SELECT count(*) FROM candidate_set") == sets
    network = get_model(fleet, "pr-a1").settings["network"]
    assert (network["q"], network["walk_weight"], network["driver_context"]) == (0.5, "time", False)
    origin, destination = ("{},{}".format(*lon_lat(*point)) for point in ((10, 10), (450, 590)))
    rows = command(f"rank --by pr-a1 --from {origin} --to {destination}").splitlines()[2:]
    scores = [float(row.split()[1]) for row in rows]
    assert len(scores) > 1
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("name", ["fastest", "Default", "costs", "linear", "paper-held-out", "", "a b"])
def test_built_in_names_cannot_be_taken(name):
    with pytest.raises(PathRankError, match="name"):
        train_variant(None, name)


@pytest.mark.parametrize(
    "line",
    [
        "train --name mine",
        "train --alpha 0",
        "train --strategy top-k",
        "train --variant pr-b --baselines",
        "train --variant pr-b -p 2",
        "candidates -k 5",
    ],
)
def test_an_option_that_would_be_ignored_is_refused(database, line):
    assert CliRunner().invoke(app, line.split()).exit_code == 2


@pytest.mark.parametrize("setting", [{"alpha": 1.1}, {"alpha": float("nan")}, {"p": 0}, {"most_epochs": 0}])
def test_settings_are_checked(setting):
    with pytest.raises(PathRankError):
        PaperSettings(**setting)
