"""The classical baselines."""

import numpy as np
import pytest
import safetensors.numpy
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge

from pathrank.candidates.stage import candidate_set, search
from pathrank.candidates.strategies import StrategyOptions
from pathrank.costs.sets import ingest_cost_set
from pathrank.db import scalar
from pathrank.network.graph import load_graph
from pathrank.queries import Query
from pathrank.rankers.baselines.path_size_logit import fit_logit, path_sizes
from pathrank.rankers.baselines.regression import linear_weights, regress, tree_weights
from pathrank.rankers.baselines.totals import TOTALS, PathTotals
from pathrank.rankers.choices import choices_from, fetch_rows
from pathrank.rankers.models import get_model
from pathrank.score.asked import rank_queries
from pathrank.train.named import FITTED_BASELINES
from tests.networks import grid, lon_lat, store_roads


@pytest.mark.parametrize(
    ("estimator", "weights_of"),
    [(Ridge(), linear_weights), (GradientBoostingRegressor(n_estimators=20, max_depth=5), tree_weights)],
)
def test_stored_arrays_predict_as_scikit_learn_does(estimator, weights_of):
    inputs = np.random.default_rng(0).normal(size=(400, 4)).astype(np.float32)
    estimator.fit(inputs[:300], np.sin(inputs[:300, 0]) + inputs[:300, 1] * inputs[:300, 2])
    weights = safetensors.numpy.load(safetensors.numpy.save(weights_of(estimator)))
    assert regress(weights, inputs) == pytest.approx(estimator.predict(inputs), abs=1e-5)


def test_the_logit_recovers_the_coefficients_of_simulated_choices():
    random, truth = np.random.default_rng(0), np.array([-0.02, 1.5, 0])
    terms = random.normal(size=(4000, 5, 3)) * [50, 1, 0]
    is_path = np.arange(5) < random.integers(1, 6, (4000, 1))
    chosen = np.where(is_path, terms @ truth + random.gumbel(size=is_path.shape), -np.inf).argmax(axis=1)
    assert fit_logit(terms, is_path, chosen) == pytest.approx(truth, rel=0.08)
    assert fit_logit(terms[:0], is_path[:0], chosen[:0]).tolist() == [0, 0, 0]


def test_path_sizes_and_turns_on_two_blocks(conn):
    store_roads(conn, grid(3, 2))
    ask = (
        "INSERT INTO route_query (origin, destination) SELECT ST_Point(%s, %s, 4326), ST_Point(%s, %s, 4326)"
    )
    query_id = scalar(conn, ask + " RETURNING id", [*lon_lat(0, 0), *lon_lat(200, 100)])
    set_id = candidate_set(conn, ingest_cost_set(conn), StrategyOptions("top-k").stored())
    search(conn, set_id, [query_id])
    totals = PathTotals(load_graph(conn))
    choices = choices_from(totals.graph, fetch_rows(conn, set_id, [query_id]))
    turns = totals(choices)[:, [TOTALS.index("left_turns"), TOTALS.index("right_turns")]].tolist()
    # East twice then north shares its first side, and the reverse its last; the zigzag shares both.
    sizes = {tuple(counts): size for counts, size in zip(turns, path_sizes(totals, choices), strict=True)}
    assert sizes == pytest.approx({(1, 0): 2.5 / 3, (0, 1): 2.5 / 3, (1, 1): 2 / 3}, abs=1e-3)


def test_each_baseline_ranks_a_new_query(fleet):
    query = Query("q", *lon_lat(10, 10), *lon_lat(450, 590))
    first = {name: rank_queries(fleet, [query], by=name, workers=1)[0].routes[0] for name in FITTED_BASELINES}
    assert {name for name, route in first.items() if route.score is not None} == {"linear", "boosted-trees"}
    assert {name for name, route in first.items() if route.probability is not None} == {"path-size-logit"}
    assert first["least-fuel"].fuel_ml == min(route.fuel_ml for route in first.values())


@pytest.mark.parametrize("name", FITTED_BASELINES[1:])
def test_fitted_baselines_pick_up_the_fleets_habit(fleet, name):
    model = get_model(fleet, name)
    assert model.figures["test"]["top1"] > model.figures["baselines"]["fastest"]["test"] + 0.05
    assert not model.is_active
