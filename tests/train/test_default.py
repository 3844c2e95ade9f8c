"""Costs, the default ranker, and what keeps them honest."""

import itertools
import threading
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pathrank.candidates.stage import Searched, cross_fitted_samples
from pathrank.costs.sets import cost_set_of
from pathrank.costs.times.errors import time_errors
from pathrank.db import scalar
from pathrank.history.plan import make_plan
from pathrank.history.routes import load_history
from pathrank.network.graph import load_graph
from pathrank.pipeline import run
from pathrank.queries import Query
from pathrank.rankers.base import Prediction
from pathrank.rankers.choices import choices_from, fetch_rows
from pathrank.rankers.default.features import FeatureMaker
from pathrank.rankers.default.network import NetworkSettings, SequenceNetwork
from pathrank.rankers.default.sequence import SequenceRanker
from pathrank.rankers.default.walk import walk_paths
from pathrank.rankers.models import get_model, trips_seen
from pathrank.rankers.offers import choose_offers
from pathrank.rankers.registry import load_ranker
from pathrank.rankers.stream import stream, unchanged
from pathrank.score.asked import rank_queries
from pathrank.train.prepared import PreparedBatches
from pathrank.upkeep.prune import prune
from pathrank.upkeep.retrain import train_default
from pathrank.upkeep.versions import activate
from tests.networks import lon_lat, road, write_geojson


@pytest.fixture(scope="module")
def learned(new_database, town):
    """A connection for tests that only read."""
    from pathrank.db import connect

    with connect(new_database(town)) as connection:
        yield connection


@pytest.fixture(scope="module")
def samples(learned):
    return cross_fitted_samples(learned, make_plan(learned))


@pytest.fixture(scope="module")
def choices(learned, samples):
    return choices_from(
        load_graph(learned), fetch_rows(learned, samples.test.candidate_set_id, samples.test.query_ids)
    )


def test_the_model_beats_the_fastest_route_on_test_trips(learned):
    model = get_model(learned)
    assert model.name == "default"
    assert model.figures["test"]["top1"] > model.figures["baselines"]["fastest"]["test"] + 0.03


def test_observed_times_beat_speed_limits(learned):
    errors = time_errors(learned, cost_set_of(learned, make_plan(learned).held_out))
    assert errors["timed_trips"] > 20
    assert errors["error"] < 0.8 * errors["ingest_error"]


def test_no_trip_gets_candidates_from_costs_that_saw_it(learned, samples):
    for sample in *samples.training, samples.validation, samples.test:
        seen = scalar(
            learned,
            """SELECT count(*) FROM route_query, candidate_set JOIN cost_set ON cost_set.id = cost_set_id
               WHERE route_query.id = ANY (%s) AND candidate_set.id = %s AND trip_id = ANY (trip_ids)""",
            [sample.query_ids, sample.candidate_set_id],
        )
        assert sample.query_ids
        assert seen == 0
    held_out = get_model(learned, "default-held-out")
    assert not set(trips_seen(learned, held_out)) & set(make_plan(learned).test)


def test_a_trip_is_not_its_own_precedent(learned, choices):
    ranker, history = load_ranker(learned, get_model(learned, "default-held-out")), load_history(learned)
    first = choices_from(
        load_graph(learned),
        fetch_rows(
            learned, get_model(learned, "default-held-out").candidate_set_id, [int(choices.query_id[0])]
        ),
    )
    with_it, without = (
        FeatureMaker(learned, past, [first.cost_set_id], ranker.features.prior)(first)
        for past in (history, history.subset(history.trip_id != first.trip_id[0]))
    )
    for one, other in zip(with_it, without, strict=True):
        torch.testing.assert_close(one, other)


def test_an_untrained_network_says_what_the_costs_say(learned, choices):
    features = load_ranker(learned, get_model(learned, "default-held-out")).features
    untrained = SequenceRanker(SequenceNetwork(NetworkSettings(), features.prior.overlap_weight), features)
    np.testing.assert_allclose(
        untrained.predict(choices).merit, features.prior.predict(choices).merit, atol=1e-4
    )


def test_a_score_does_not_depend_on_its_batch(learned, samples, choices):
    ranker = load_ranker(learned, get_model(learned, "default-held-out"))
    torch.manual_seed(0)
    for weights in ranker.network.parameters():
        weights.data += 0.1 * torch.randn_like(weights)
    alone = [ranker.predict(one).merit for one in stream(learned, [samples.test], unchanged, batch_queries=1)]
    np.testing.assert_allclose(np.concatenate(alone), ranker.predict(choices).merit, atol=1e-5)


@given(seed=st.integers(0, 1000))
def test_a_subset_of_a_batch_equals_a_batch_of_those_rows(learned, samples, choices, seed):
    rows = fetch_rows(learned, samples.test.candidate_set_id, samples.test.query_ids)
    keep = (np.random.default_rng(seed).random(len(rows)) < 0.5) | (
        choices.cost == choices.of_cheapest(choices.cost)
    )
    expected = choices_from(load_graph(learned), list(itertools.compress(rows, keep)))
    for field, values in zip(expected, choices.subset(keep), strict=True):
        np.testing.assert_allclose(values, field, atol=1e-6)


def test_each_step_is_described_by_a_move_of_its_own_query(learned, choices):
    graph = load_graph(learned)
    walk = walk_paths(graph, choices, choices.is_path / choices.is_path.sum(axis=1, keepdims=True))
    step_query = np.repeat(choices.path_query(), np.diff(choices.starts))
    for by_step in choices.edge_id, walk.step_turn, step_query:
        np.testing.assert_array_equal(by_step[walk.first_step][walk.step_move], by_step)
    assert len(walk.first_step) < 0.7 * len(choices.edge_id)
    assert set(choices.starts[:-1]) <= set(walk.run_starts)


def test_the_stream_gives_each_query_once_in_a_seeded_order(learned, samples):
    def order(seed):
        batches = stream(learned, samples.training, unchanged, batch_queries=8, seed=seed)
        return [query_id for batch in batches for query_id in batch.query_id.tolist()]

    assert order(1) == order(1) != order(2)
    assert sorted(order(1)) == sorted(itertools.chain(*(sample.query_ids for sample in samples.training)))
    assert list(stream(learned, [Searched(samples.test.candidate_set_id, [0])], unchanged)) == []


class Batch(NamedTuple):
    query_id: torch.Tensor
    similarity: torch.Tensor


def test_later_epochs_repeat_the_first_ones_batches_in_new_orders_without_preparing_them(learned, samples):
    prepared = []

    def prepare(choices):
        prepared.append(choices)
        return Batch(torch.as_tensor(choices.query_id), torch.as_tensor(choices.similarity).half().mT)

    def contents(batches):
        return [(batch.query_id.tolist(), batch.similarity.tolist()) for batch in batches]

    with PreparedBatches(learned, prepare) as batches:
        first, second, third = (contents(batches.read(samples.training, 8, 0, epoch)) for epoch in range(3))
        assert len(prepared) == len(first)
        with_others = contents(batches.read([samples.test, *samples.training], 8, 0))
    assert first != second != third
    assert sorted(first) == sorted(second) == sorted(third)
    assert len(prepared) == len(with_others) > len(first)


@pytest.mark.parametrize("whole_passes", [0, 1])
def test_an_abandoned_epoch_leaves_no_thread(learned, samples, whole_passes):
    def prepare(choices):
        return Batch(torch.as_tensor(choices.query_id), torch.as_tensor(choices.similarity))

    before = set(threading.enumerate())
    with PreparedBatches(learned, prepare) as batches:
        for _ in range(whole_passes):
            list(batches.read(samples.training, 8, 0))
        next(abandoned := batches.read(samples.training, 8, 0))
        assert set(threading.enumerate()) > before
    assert set(threading.enumerate()) <= before
    assert list(abandoned) == []


@given(seed=st.integers(0, 1000), k=st.integers(1, 20))
def test_offers_are_a_sound_choice_whatever_the_weights(learned, choices, seed, k):
    weight = np.random.default_rng(seed).random(choices.is_path.shape) ** 4 * choices.is_path
    weight /= weight.sum(axis=1, keepdims=True)
    merit = np.einsum("qij,qj->qi", choices.similarity, weight)
    prediction = Prediction(merit[choices.is_path], True, weight[choices.is_path])
    offers = choose_offers(learned, SimpleNamespace(predict=lambda _: prediction), choices, k)
    np.testing.assert_allclose(np.bincount(choices.path_query(), offers.probability), 1)
    np.testing.assert_allclose(
        offers.score[offers.rank == 1], np.where(choices.is_path, merit, 0).max(axis=1)
    )
    assert offers.rank.max() <= k


@pytest.mark.parametrize(
    ("weights", "by_cost", "offered"),
    [([0.9, 0.1], False, 2), ([0.99, 0.01], False, 1), ([0.9, 0.1], True, 1), (None, False, 1)],
)
def test_a_dear_route_is_offered_only_where_drivers_are_expected_on_it(learned, weights, by_cost, offered):
    statement = """
        SELECT count(rank) FROM _choose_routes(
            ('{{1,0},{0,1}}', '{1000,1000}', '{100,200}', NULL, NULL, NULL), ('{0.8,0.2}', %s, NULL, NULL), 3, NULL, %s
        )
    """
    assert scalar(learned, statement, [weights, by_cost]) == offered


def test_training_again_does_nothing_and_pruning_keeps_what_ranks(town_conn):
    first = get_model(town_conn)
    assert train_default(town_conn).model == first
    second = train_default(town_conn, seed=1, workers=1).model
    activate(town_conn, second)
    assert prune(town_conn).models == 4
    assert get_model(town_conn, "default").id == second.id
    ends = town_conn.execute(
        "SELECT ST_X(origin), ST_Y(origin), ST_X(destination), ST_Y(destination) FROM driven_route LIMIT 1"
    ).fetchone()
    for by in None, "default-held-out", "fastest":
        assert rank_queries(town_conn, [Query("q", *ends)], by=by)[0].routes


def run_on_two_ways(conn, folder, way, count):
    """Between two places, the "long" way takes a third longer than the "short" one."""
    roads = [
        road("in", [(-300, 0), (0, 0)]),
        road("short", [(0, 0), (600, 0)]),
        road("long", [(0, 0), (0, 100), (600, 100), (600, 0)]),
        road("out", [(600, 0), (900, 0)]),
    ]
    (folder / "paths.csv").write_text(
        "trip_id,edge_ids\n" + "".join(f"{n},in {way} out\n" for n in range(count))
    )
    report = run(conn, write_geojson(folder / "roads.geojson", roads), folder / "paths.csv", workers=1)
    (answer,) = rank_queries(conn, [Query("q", *lon_lat(-200, 0), *lon_lat(800, 0))])
    return str(report), answer.routes[0]


def test_a_habit_is_learned(conn, tmp_path):
    _, first = run_on_two_ways(conn, tmp_path, "long", 40)
    assert (first.ranker, round(first.length_m)) == ("costs", 1200)  # the network has nothing to add


@pytest.mark.parametrize(("way", "count"), [("short", 40), ("long", 5)])
def test_the_fastest_route_stays_active_unless_it_is_beaten(conn, tmp_path, way, count):
    summary, first = run_on_two_ways(conn, tmp_path, way, count)
    assert "the fastest route stays active" in summary
    assert (first.ranker, round(first.length_m)) == ("fastest", 1000)
    assert scalar(conn, "SELECT name FROM sql_ranker") == "fastest"


def test_a_model_still_ranks_when_its_trips_are_gone(town_conn):
    town_conn.execute("DELETE FROM trip")
    (answer,) = rank_queries(town_conn, [Query("q", -5.006, 45.496, -4.994, 45.504, driver_id="driver-07")])
    assert answer.routes[0].ranker == "default"
    assert 0 < answer.routes[0].score < 1
