"""The rule by which a model takes over."""

import numpy as np
import pytest

from pathrank.db import scalar
from pathrank.evaluate import promotion
from pathrank.evaluate.measures import Lead
from pathrank.evaluate.promotion import Claim, Outcome, Record, objection
from pathrank.history import splits
from pathrank.rankers.models import get_model
from pathrank.train import updating
from pathrank.upkeep import retrain
from pathrank.upkeep.update import update
from pathrank.upkeep.versions import activate, unpin
from tests.upkeep import test_update

days = test_update.days


def choose(conn, name):
    activate(conn, get_model(conn, name))
    unpin(conn)


def lead(mean):
    """With a standard error of 0.01."""
    return Lead.of(mean + np.resize([0.1, -0.1], 100), np.zeros(100))


@pytest.mark.parametrize(
    ("routes", "times", "claim", "expected"),
    [
        (0, 0, Claim.NEXT_VERSION, None),
        (-0.02, 0.1, Claim.NEXT_VERSION, "did worse than"),
        (0.1, -0.02, Claim.NEXT_VERSION, "did worse than"),
        (0.005, 0, Claim.BETTER, "did not beat"),
        (0.015, 0, Claim.BETTER, None),
        (0.015, 0, Claim.BETTER_AT_LAST, "did not beat"),
        (0.03, 0, Claim.BETTER_AT_LAST, None),
    ],
)
def test_the_rule(routes, times, claim, expected):
    assert objection(Outcome(lead(routes), lead(times)), claim) == expected


@pytest.mark.parametrize("trips_per_day", [8, 30, 300])
def test_an_equal_model_is_rarely_promoted_in_a_month(trips_per_day):
    random, months = np.random.default_rng(0), 600

    def is_promoted(claim):
        pooled = Lead()
        for _ in range(30):
            ahead = random.normal(0, 0.4, trips_per_day) * (
                random.random(trips_per_day) < 0.3
            )  # most routes are the same
            pooled = pooled.pooled(Lead.of(ahead, np.zeros(trips_per_day)))
            if not objection(Outcome(pooled), claim):
                return True
        return False

    assert sum(is_promoted(Claim.BETTER_AT_LAST) for _ in range(months)) < 0.1 * months
    assert sum(is_promoted(Claim.BETTER) for _ in range(months)) > 0.4 * months


@pytest.mark.parametrize(
    ("costs", "default", "active", "winner"),
    [
        (0.1, 0.2, 0, "default"),
        (0.1, 0.1, 0, "costs"),
        (0.1, 0.05, 0, "costs"),
        (0.1, 0.2, 0.4, "shortest"),
        (0, 0, -1, "shortest"),
    ],
)
def test_the_best_of_those_that_beat_the_incumbents_wins(
    town_conn, monkeypatch, costs, default, active, winner
):
    means = {"costs-held-out": costs, "default-held-out": default, "shortest": active, "fastest": 0}
    monkeypatch.setattr(retrain, "load_ranker", lambda _, model: model.name)
    monkeypatch.setattr(
        retrain, "record_of", lambda _, name, *__: Record(np.full(100, means[name]), np.zeros(0))
    )
    choose(town_conn, "shortest")
    town_conn.execute("UPDATE model SET verdict = NULL")
    assert retrain.train_default(town_conn).active.name == winner


@pytest.mark.parametrize("is_afresh", [False, True])
def test_no_test_trip_takes_part(town_conn, days, monkeypatch, is_afresh):
    """Every model's routes and times are measured by these two calls. One of the new days is a test day."""
    choose(town_conn, "costs")
    judged, top1_by_trip, new_days = set(), promotion.top1_by_trip, splits._with_new_days

    def with_a_test_day(counts):
        return np.r_[new_days(counts)[:-2], splits.VALIDATION, splits.TEST]

    def note_routes(conn, ranker, searched):
        judged.update(
            scalar(
                conn, "SELECT array_agg(trip_id) FROM route_query WHERE id = ANY (%s)", [searched.query_ids]
            )
        )
        return top1_by_trip(conn, ranker, searched)

    def note_times(conn, statement, params):
        judged.update(params[0])
        return scalar(conn, statement, params)

    monkeypatch.setattr(splits, "_with_new_days", with_a_test_day)
    monkeypatch.setattr(promotion, "top1_by_trip", note_routes)
    monkeypatch.setattr(promotion, "scalar", note_times)
    update(town_conn, days[:2], afresh=is_afresh, workers=1)
    rows = town_conn.execute("SELECT split, name LIKE 'new-%%' FROM trip WHERE id = ANY (%s)", [list(judged)])
    assert {("validation", True), ("validation", False)} <= (kinds := set(rows))
    assert "test" not in {split for split, _ in kinds}
    assert scalar(town_conn, "SELECT count(*) FROM trip WHERE split = 'test' AND name LIKE 'new-%%'") == 12


def test_a_challenger_with_worse_times_is_dropped(town_conn, days, monkeypatch):
    learn = updating.learn_travel_times

    def mislearn(*arguments, **options):
        times = learn(*arguments, **options)
        return times._replace(edge_s=times.edge_s / 2)

    monkeypatch.setattr(updating, "learn_travel_times", mislearn)
    before = get_model(town_conn)
    report = update(town_conn, days[0], workers=1)
    assert "It is dropped" in str(report)
    assert report.active.id == before.id
