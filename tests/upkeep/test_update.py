"""Daily updates and the versions that they leave, in the simulated town."""

import csv
from datetime import datetime, timedelta

import numpy as np
import pytest
from psycopg.types.json import Jsonb

from pathrank.db import connect, connection_string, scalar
from pathrank.db.connection import open_connection
from pathrank.demo.town import write_town
from pathrank.errors import PathRankError
from pathrank.evaluate.measures import Lead
from pathrank.history.plan import make_plan
from pathrank.queries import Query
from pathrank.rankers.models import get_model
from pathrank.score.asked import rank_queries
from pathrank.score.follow import Follower
from pathrank.score.stored import Scorer
from pathrank.serve.service import Service
from pathrank.train import updating
from pathrank.upkeep.forget import forget
from pathrank.upkeep.status import describe, list_models
from pathrank.upkeep.update import update
from pathrank.upkeep.versions import activate, rollback, unpin

ASKED = Query("north", -5.006, 45.496, -4.994, 45.504)
IN_SQL = "SELECT ranker FROM rank_routes(ST_Point(-5.006, 45.496, 4326), ST_Point(-4.994, 45.504, 4326))"


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """Files of other trips in the same town, a day of twelve in each."""
    folder = tmp_path_factory.mktemp("days")
    with write_town(folder, trips=36, size="small")[1].open() as file:
        header, *fixes = csv.reader(file)
    files = [folder / f"day-{day}.csv" for day in range(3)]
    for day, path in enumerate(files):
        rows = [header]
        for trip, driver, time, *place in fixes:
            if int(trip[-4:]) % 3 == day:
                moment = datetime.fromisoformat(time).replace(month=5, day=1) + timedelta(day)
                rows.append([f"new-{trip}", f"{driver}-{trip}", moment.isoformat(), *place])
        path.write_text("\n".join(map(",".join, rows)))
    return files


@pytest.fixture(scope="module")
def updated_town(new_database, town, days):
    name = new_database(town)
    with connect(name) as conn:
        rank_queries(conn, [ASKED], k=5)
        update(conn, days[0], workers=1)
    return name


@pytest.fixture
def updated(new_database, updated_town):
    with connect(new_database(updated_town)) as conn:
        yield conn


def test_an_update_scores_the_new_trips_first_and_then_learns_them(updated):
    model = get_model(updated)
    before = get_model(updated, model.replaced_id)
    assert (model.name, model.held_out_id) == (before.name, before.held_out_id)
    usable = scalar(updated, "SELECT array_agg(id ORDER BY id) FROM trip WHERE status = 'usable'")
    assert scalar(updated, "SELECT trip_ids FROM model WHERE is_active") == usable
    ((trips, agreement, time_error, model_id),) = updated.execute(
        "SELECT trips, agreement, time_error, model_id FROM quality_by_day WHERE scored_trips > 0"
    )
    assert (trips, model_id) == (12, before.id)
    assert agreement > 0.5 > time_error
    assert scalar(updated, "SELECT count(DISTINCT trip_id) FROM current_ranking") == len(usable)
    assert scalar(updated, "SELECT count(*) FROM cost_set WHERE purpose = 'fold'") == 0
    assert "Next:" not in describe(updated)
    assert "No trip is new" in str(update(updated))
    assert get_model(updated).id == model.id


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM trip WHERE id = (SELECT max(id) FROM trip)",
        "UPDATE trip SET status = 'new' WHERE id = (SELECT max(id) FROM trip)",
        "UPDATE matched_piece SET confidence = 0",
        "UPDATE trip_score SET similarity = 0",
        "UPDATE network SET time_zone = 'Pacific/Kiritimati'",
    ],
)
def test_the_figures_by_day_are_stored_and_never_outdated(updated, change):
    def rows(table):
        return updated.execute(
            f"SELECT day, trips, matched_share, agreement::real FROM {table} ORDER BY 1"
        ).fetchall()

    before = rows("day_quality")
    assert before == rows("quality_by_day") == rows("_fresh_day_quality") != []
    updated.execute(change)
    assert before != rows("quality_by_day") == rows("_fresh_day_quality")


def test_the_new_model_has_ranked_the_asked_queries_when_it_takes_over(updated, days, monkeypatch):
    seen, rank = [], Scorer.rank
    with open_connection(connection_string(updated)) as reader:

        def look_and_rank(*arguments, **options):
            seen.append(scalar(reader, "SELECT count(*) FROM asked_ranking"))
            rank(*arguments, **options)

        monkeypatch.setattr(Scorer, "rank", look_and_rank)
        before = get_model(updated)
        assert update(updated, days[1], workers=1).active.replaced_id == before.id
        assert min(*seen, scalar(reader, "SELECT count(*) FROM asked_ranking")) > 3


def test_a_challenger_that_does_worse_is_dropped(updated, days, monkeypatch):
    learn = updating.follow_routes

    def mislearn(*arguments):
        costs = learn(*arguments)
        noise = np.random.default_rng(0).lognormal(0, 3, costs.edge_cost_s.shape[1]).astype(np.float32)
        return costs._replace(edge_cost_s=costs.edge_cost_s * noise)

    monkeypatch.setattr(updating, "follow_routes", mislearn)
    before, sets = get_model(updated), scalar(updated, "SELECT count(*) FROM cost_set")
    report = update(updated, days[1:], workers=1)
    assert "It is dropped" in str(report)
    assert (report.active.id, scalar(updated, "SELECT count(*) FROM cost_set")) == (before.id, sets)


@pytest.mark.parametrize(("lead_so_far", "winner"), [(0.1, "default"), (-0.1, "costs")])
def test_updates_gather_the_evidence_by_which_the_network_takes_over(updated, days, lead_so_far, winner):
    activate(updated, get_model(updated, "costs"))
    unpin(updated)
    updated.execute(
        "UPDATE trip SET split = 'test' WHERE split = 'validation' AND id % 2 = 0"
    )  # so that no more come
    so_far = Lead.of(np.resize([0, 2 * lead_so_far], 200), np.zeros(200))
    updated.execute(
        "UPDATE model SET figures = figures || %s", [Jsonb({"lead_over_costs": so_far._asdict()})]
    )
    report = update(updated, days[1], workers=1)
    assert report.active.id == get_model(updated, winner).id
    assert ("now leads 'costs'" in str(report)) == (winner == "default")
    assert updating.lead_over_costs(get_model(updated, "default")).trips == 212


def test_leads_pool_as_their_trips_do():
    ahead = np.random.default_rng(0).normal(0.1, 0.3, 50)
    pooled = Lead.of(ahead[:20], np.zeros(20)).pooled(Lead.of(ahead[20:], np.zeros(30)))
    assert (pooled.mean, pooled.standard_error) == pytest.approx((ahead.mean(), ahead.std(ddof=1) / 50**0.5))


def test_a_rollback_holds_until_it_is_lifted(updated, days):
    latest = get_model(updated)
    first = rollback(updated)
    assert (first.id, scalar(updated, "SELECT cost_set_id FROM sql_ranker")) == (
        latest.replaced_id,
        first.cost_set_id,
    )
    assert scalar(updated, "SELECT count(DISTINCT query_id) FROM current_ranking") > 250
    assert "pinned" in str(update(updated, days[1], workers=1))
    assert get_model(updated).id == first.id
    assert "active, pinned" in list_models(updated)
    unpin(updated)
    assert update(updated, workers=1).active.id == get_model(updated, first.name).id > latest.id
    assert [rollback(updated).id, rollback(updated).name] == [first.id, "fastest"]
    with pytest.raises(PathRankError, match="No model that was active before"):
        rollback(updated)


@pytest.mark.parametrize(
    ("name", "in_sql"), [("fastest", "fastest"), ("shortest", "shortest"), ("default", "costs")]
)
def test_the_active_model_governs_sql(updated, name, in_sql):
    activate(updated, get_model(updated, str(get_model(updated, name).id)))
    assert scalar(updated, IN_SQL) == in_sql
    assert scalar(updated, "SELECT ranker FROM asked_ranking") == name
    assert scalar(updated, "SELECT max(trip_count) > 0 FROM active_edge_cost") == (name == "default")


def test_a_trip_that_is_matched_again_counts_as_changed(updated):
    before, model = make_plan(updated).final.fingerprint, get_model(updated)
    updated.execute(
        """DELETE FROM driven_route WHERE trip_id = 1; DELETE FROM matched_path WHERE trip_id = 1;
           UPDATE trip SET status = 'new' WHERE id = 1"""
    )
    assert "1 trips are new" in str(update(updated, workers=1))
    assert make_plan(updated).final.fingerprint != before
    assert get_model(updated).replaced_id == model.id


def test_servers_and_followers_let_go_of_a_forgotten_driver(town_conn):
    service, follower = Service(town_conn), Follower()
    gone = scalar(town_conn, "SELECT array_agg(id) FROM trip WHERE driver_id = 'driver-07'")

    def remembered():
        follower.step(town_conn)
        with service.connection() as conn:
            scorers = service.scorer(conn), follower.scorer
        return [np.isin(gone, one.ranker.features.precedents.index.history.trip_id).any() for one in scorers]

    assert remembered() == [True, True]
    forget(town_conn, driver="driver-07")
    assert remembered() == [False, False]
    service.close()


def test_one_trip_in_several_is_noise():
    assert not Lead.of(np.array([0.0, 1, 1, 1]), np.ones(4)).is_loss
    assert Lead.of(np.array([0.0, 0, 1, 1]), np.ones(4)).is_loss


def test_a_version_shows_its_own_figures(updated):
    model, ancestor = get_model(updated), get_model(updated, "default-held-out")
    assert model.figures.keys() == {"trial"}
    assert model.figures["trial"]["trips"] == 4
    (line,) = [line for line in list_models(updated).splitlines() if line.split()[0] == str(model.id)]
    assert line.split()[5:7] == ["-", f"{model.figures['trial']['top1']:.3f}"]
    assert (
        f"{ancestor.figures['test']['top1']:.3f}"
        not in describe(updated).split("\n  default")[1].split("\n")[0]
    )


def test_status_tells_what_has_worsened(town_conn):
    assert "Worse" not in describe(town_conn)
    town_conn.execute(
        """INSERT INTO trip_score
           SELECT id, 1, 'default', CASE WHEN is_late THEN 0.4 ELSE 0.8 END, CASE WHEN is_late THEN 0.4 ELSE 0.1 END
           FROM trip, LATERAL (SELECT depart_at > '2024-04-22') AS late (is_late);
           DELETE FROM matched_path USING trip WHERE trip.id = trip_id AND depart_at > '2024-04-25';
           INSERT INTO trip (name, depart_at, status) VALUES ('wrong clock', now() + interval '4 years', 'unused')"""
    )
    status = describe(town_conn)
    for measure in (
        "agreement went from 0.80 to 0.40",
        "the time error went from 0.10",
        "the share of matched trips went",
    ):
        assert f"Worse: {measure}" in status
    assert "agreement is 0.40" in status
