"""Which trips are searched for training, by which costs, and how often."""

import numpy as np
import pytest

from pathrank import learn_costs, score_queries, train_default
from pathrank.candidates import stage
from pathrank.candidates.stage import cross_fitted_samples
from pathrank.db import scalar
from pathrank.history import plan as planning
from pathrank.history.plan import make_plan
from pathrank.rankers.models import get_model, trips_seen

HAVE_HEADINGS = """
    SELECT avg(has_heading::integer)::float8 FROM (
        SELECT bool_or(num_nonnulls(start_error_deg, end_error_deg) > 0) AS has_heading FROM candidate_path
        WHERE candidate_set_id = %s AND query_id = ANY (%s) GROUP BY query_id
    ) AS searched
"""


def test_a_small_fleets_trips_are_asked_with_and_without_headings_in_one_call(town_conn, monkeypatch):
    plan, calls, search = make_plan(town_conn), [], stage.search_batch
    town_conn.execute(
        "DELETE FROM candidate_search WHERE candidate_set_id <> %s",
        [get_model(town_conn, "costs-held-out").candidate_set_id],
    )
    monkeypatch.setattr(
        stage, "search_batch", lambda conn, call, **more: calls.append(call) or search(conn, call, **more)
    )
    samples = cross_fitted_samples(town_conn, plan, workers=1)
    assert [len(set(call.set_ids)) for call in calls] == [2] * len(plan.folds)
    for plain, with_headings in zip(samples.training[::2], samples.training[1::2], strict=True):
        assert set(with_headings.query_ids) < set(plain.query_ids)
        assert len(with_headings) / len(plain) == pytest.approx(stage.HEADING_SHARE, abs=0.05)
        assert scalar(town_conn, HAVE_HEADINGS, [plain.candidate_set_id, plain.query_ids]) == 0
        assert (
            scalar(town_conn, HAVE_HEADINGS, [with_headings.candidate_set_id, with_headings.query_ids]) > 0.95
        )


def test_a_large_fleets_held_out_costs_spare_the_training_sample_and_search_for_it(town_conn, monkeypatch):
    for module in planning, stage:
        monkeypatch.setattr(module, "MOST_TRAINING_TRIPS", 40)
    town_conn.execute(
        "DELETE FROM model WHERE kind <> 'least_cost'; UPDATE model SET is_active = name = 'fastest'"
    )
    town_conn.execute("DELETE FROM cost_set WHERE purpose <> 'ingest'")
    learn_costs(town_conn, workers=1)
    assert scalar(town_conn, "SELECT array_agg(purpose ORDER BY purpose) FROM cost_set") == [
        "final",
        "held_out",
        "ingest",
    ]
    plan = make_plan(town_conn)
    assert not np.isin(plan.held_out.learns_from, np.r_[plan.training, plan.validation, plan.test]).any()
    plain, with_headings = cross_fitted_samples(town_conn, plan, workers=1).training
    assert (len(plain), len(with_headings), len({*plain.query_ids, *with_headings.query_ids})) == (24, 16, 40)

    train_default(town_conn, workers=1)
    seen = trips_seen(town_conn, get_model(town_conn, "default-held-out"))
    assert np.isin(plan.training, seen).all()
    assert not np.isin(plan.test, seen).any()
    score_queries(town_conn, by="costs", workers=1)
    unflattered = "SELECT array_agg(query_id) FROM ranked_path WHERE ranker = 'costs' AND NOT in_sample"
    assert set(scalar(town_conn, unflattered)) & {*plain.query_ids, *with_headings.query_ids} == set(
        plain.query_ids
    )


def test_a_ranking_times_each_query_once_whatever_the_statistics_say(town_conn):
    town_conn.execute(
        "DELETE FROM ranked_path; DELETE FROM pg_statistic WHERE starelid = 'candidate_path'::regclass"
    )
    with town_conn.transaction():
        town_conn.execute("SET LOCAL track_functions = 'all'")
        report = score_queries(town_conn, by="costs")
        calls = scalar(
            town_conn, "SELECT calls FROM pg_stat_xact_user_functions WHERE funcname = '_timing_during'"
        )
    assert calls == report.trips > 200
