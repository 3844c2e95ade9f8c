"""Evaluation: its arithmetic against SciPy, its figures against SQL, and what it refuses."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pathrank.costs.stage import learn_costs
from pathrank.db import scalar
from pathrank.errors import PathRankError
from pathrank.evaluate import evaluate
from pathrank.evaluate.measures import Bootstrap, Ratio, calibration, rank_correlations
from pathrank.network.graph import load_graph
from pathrank.rankers.choices import choices_from, fetch_rows
from pathrank.rankers.models import get_model
from pathrank.rankers.registry import load_ranker
from pathrank.score.stored import score_queries
from pathrank.upkeep.retrain import train_default
from tests.train.paper.conftest import command, load_fleet, train_all, write_paths


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.booleans()), min_size=1, max_size=12))
def test_rank_correlations_equal_scipys(paths):
    merit, label, is_path = np.array(paths).T
    is_path = is_path.astype(bool)
    (tau,), (rho,), (counts,) = rank_correlations(merit[None], label[None], is_path[None])
    merit, label = merit[is_path], label[is_path]
    assert counts == (len(set(label)) > 1)
    if counts and len(set(merit)) > 1:
        assert [tau, rho] == pytest.approx(
            [stats.kendalltau(merit, label)[0], stats.spearmanr(merit, label)[0]]
        )
    else:
        assert tau == rho == 0


def test_intervals_are_paired_and_equal_scipys():
    random = np.random.default_rng(0)
    first = random.random(500)
    second = first + random.normal(0.01, 0.02, 500)
    lead = Bootstrap(500).estimate(Ratio(second, np.ones(500)), Ratio(first, np.ones(500)))
    expected = stats.bootstrap(
        [second - first], np.mean, n_resamples=2000, method="percentile", random_state=random
    )
    assert lead == pytest.approx([np.mean(second - first), *expected.confidence_interval], abs=3e-4)
    assert Bootstrap(500).estimate(Ratio(first, np.ones(500)).among(first > 1)) is None


def test_calibration_goes_by_fifths_of_the_score():
    score = np.random.default_rng(0).permutation(10) / 10
    fifths = calibration(score, 1 - score)
    assert [fifth["score"] for fifth in fifths] == pytest.approx([0.05, 0.25, 0.45, 0.65, 0.85])
    assert [fifth["similarity"] for fifth in fifths] == pytest.approx([0.95, 0.75, 0.55, 0.35, 0.15])


RANKED_TEST_TRIPS = """
    WITH offered AS (
        SELECT trip_id, rank, score, shared_m / ranked.length_m AS precision, shared_m / driven_m AS recall,
               shared_m / (ranked.length_m + driven_m - shared_m) AS similarity,
               EXISTS (
                   SELECT FROM driven_route AS past JOIN trip AS past_trip ON past_trip.id = past.trip_id
                   WHERE past_trip.split <> 'test' AND ST_DWithin(past.origin, driven.origin, 1e-6)
                     AND ST_DWithin(past.destination, driven.destination, 1e-6)
               ) AS has_known_ends
        FROM ranked_path AS ranked
        JOIN route_query ON route_query.id = query_id
        JOIN driven_route AS driven USING (trip_id)
        JOIN trip ON trip.id = trip_id
        CROSS JOIN LATERAL (
            SELECT coalesce(sum(length_m) FILTER (WHERE id = ANY (ranked.edge_ids)), 0) AS shared_m,
                   sum(length_m) AS driven_m
            FROM edge WHERE id = ANY (driven.edge_ids)
        ) AS lengths
        WHERE ranker = 'paper-held-out' AND split = 'test'
    )
    SELECT avg(similarity), avg(precision), avg(recall),
           (SELECT avg(best) FROM (SELECT max(similarity) AS best FROM offered GROUP BY trip_id) AS by_trip),
           avg(similarity) FILTER (WHERE has_known_ends), avg(similarity) FILTER (WHERE NOT has_known_ends)
    FROM offered WHERE rank = 1
"""


def test_figures_are_those_of_the_routes_that_the_held_out_twin_offers(fleet):
    evaluation = evaluate(fleet, ["paper"], workers=1)
    names = [name for (name,) in fleet.execute("SELECT name FROM trip WHERE split = 'test'")]
    score_queries(fleet, by="paper-held-out", trip_names=names, workers=1)
    figures = [
        evaluation.estimate("paper", measure) for measure in ("top1", "precision", "recall", "best_of_3")
    ]
    figures += [evaluation.estimate("paper", "top1", group) for group in ("known_ends", "new_ends")]
    assert [figure.value for figure in figures] == pytest.approx(
        fleet.execute(RANKED_TEST_TRIPS).fetchone(), abs=1e-4
    )


def test_errors_and_order_are_measured_on_the_common_candidates(fleet):
    evaluation = evaluate(fleet, ["paper", "shortest"], workers=1)
    of_test_trips = (
        "SELECT array_agg(q.id) FROM route_query q JOIN trip ON trip.id = trip_id WHERE split = 'test'"
    )
    rows = fetch_rows(fleet, get_model(fleet, "fastest").candidate_set_id, scalar(fleet, of_test_trips))
    common = choices_from(load_graph(fleet), rows)
    score = load_ranker(fleet, get_model(fleet, "paper-held-out")).predict(common).merit
    error = np.abs(score - common.label)
    assert evaluation.estimate("paper", "mae").value == pytest.approx(error.mean(), abs=1e-5)
    assert evaluation.estimate("paper", "mare").value == pytest.approx(
        error.sum() / common.label.sum(), abs=1e-5
    )
    assert evaluation.estimate("shortest", "mae") is None
    by_query = [common.path_query() == row for row in range(len(common.query_id))]
    for name, merit in ("paper", score), ("shortest", -common.length_m):
        taus = [
            stats.kendalltau(merit[q], common.label[q])[0] for q in by_query if len(set(common.label[q])) > 1
        ]
        assert evaluation.estimate(name, "kendall_tau").value == pytest.approx(np.mean(taus), abs=1e-6)


def test_with_no_arguments_every_model_is_compared_and_keeps_its_figures(fleet):
    table = command("evaluate --workers 1")
    assert table.count("\n  path-size-logit ") == 3
    assert table.count("\n  paper ") == 4  # calibration too
    assert "-held-out" not in table
    printed = json.loads(command("evaluate paper --against linear --json"))
    assert list(printed["models"]) == ["linear", "paper"]
    linear, paper = (figures["all"]["top1"] for figures in printed["models"].values())
    assert paper["lead"]["value"] == pytest.approx(paper["value"] - linear["value"])
    for name in "paper", "paper-held-out":
        figures = get_model(fleet, name).figures
        assert figures["evaluation"]["all"]["top1"] == paper
        assert figures["test"]["top1"] == pytest.approx(paper["value"])


def test_trips_that_a_model_saw_are_refused(fleet):
    training, validation, test = "t0", "t200", "t259"
    for trip in training, validation:
        with pytest.raises(PathRankError, match=f"'paper' saw 1 of these 2 trips, such as '{trip}'"):
            evaluate(fleet, ["paper"], trip_names=[trip, test])
    assert "on 1 held-out trips" in str(evaluate(fleet, ["paper"], trip_names=[test]))
    assert "evaluation" not in get_model(fleet, "paper").figures
    with pytest.raises(PathRankError, match="No usable trip is named 'nowhere'"):
        evaluate(fleet, trip_names=["nowhere"])

    fleet.execute("DELETE FROM model WHERE name = 'paper-held-out'")
    with pytest.raises(PathRankError, match="'paper' saw 45 of these 45 trips"):
        evaluate(fleet, ["paper"])
    fleet.execute("UPDATE cost_set SET trip_ids = ARRAY(SELECT id FROM trip WHERE name = %s)", [test])
    with pytest.raises(PathRankError, match="'fastest' saw 1 of"):
        evaluate(fleet, ["fastest"])


LEARNED = """
    SELECT name, md5(concat(settings, weights, figures -> 'validation'))
    FROM model WHERE fingerprint IS NOT NULL
    UNION ALL
    SELECT purpose, md5(string_agg(concat(step_cost_s, reach_m), '' ORDER BY fingerprint, turn_id))
    FROM cost_set JOIN turn_cost ON cost_set_id = cost_set.id GROUP BY purpose
"""


def test_changing_the_test_trips_changes_nothing_that_was_learned_without_them(fleet, conn, tmp_path):
    load_fleet(conn, write_paths(tmp_path / "paths.csv", test_trips_keep_to=(2,)))
    train_all(conn)
    learned = []
    for one in fleet, conn:
        learn_costs(one, workers=1)
        train_default(one, workers=1)
        learned.append(dict(one.execute(LEARNED).fetchall()))
    same = {name for name, digest in learned[0].items() if learned[1][name] == digest}
    twins = {name for name in learned[0] if name.endswith("-held-out")}
    assert len(twins) == 7
    assert same >= twins | {"held_out", "fold"}
    # What was refitted on them did change, so the test can tell.
    assert not same & {"paper", "most-travelled", "linear", "boosted-trees", "path-size-logit", "final"}
