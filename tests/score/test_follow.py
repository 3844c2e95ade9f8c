"""Live SQL: `pathrank score --follow`, and the triggers behind it."""

import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pathrank.db import connect, scalar
from pathrank.rankers.models import get_model
from pathrank.score import follow
from pathrank.score.follow import Follower
from pathrank.score.stored import Scorer, score_queries
from pathrank.upkeep.versions import activate
from tests.manual.examples import examples
from tests.networks import grid, lon_lat, store_roads

ACTIVATE_IN_SQL = (
    "UPDATE model SET is_active = false; UPDATE model SET is_active = true WHERE name = 'shortest'"
)


def point(x_m, y_m):
    return "SRID=4326;POINT({} {})".format(*lon_lat(x_m, y_m))


def ask(conn, name, destination=None, origin=None):
    conn.execute(
        "INSERT INTO route_query (name, origin, destination) VALUES (%s, %s, %s)",
        [name, origin or point(0, 0), destination or point(300, 300)],
    )


def catch_up(conn, follower=None):
    follower = follower or Follower()
    assert not all(follower.step(conn) for _ in range(20)), "it never runs out of work"


def outcomes(conn):
    """The length of each query's first route, or else its reason or status."""
    rows = conn.execute(
        "SELECT name, round(length_m), coalesce(reason, status)"
        " FROM route_query LEFT JOIN best_route ON query_id = id"
    )
    return {name: length_m or reason for name, length_m, reason in rows}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def streets(conn):
    store_roads(conn, grid(4, 4))
    return conn


def test_the_manuals_follower_ranks_inserts_and_outlasts_an_outage(town_conn, server):
    (_, command), (_, insert), (_, select) = examples("analysts.md", "Live SQL")
    name = town_conn.info.dbname

    def is_all_ranked():
        return scalar(town_conn, "SELECT count(*) FROM asked_query WHERE status <> 'ranked'") == 0

    activate(town_conn, get_model(town_conn, "costs"))
    town_conn.execute(insert)  # while no follower runs
    with subprocess.Popen(
        [sys.executable, "-m", *shlex.split(command)], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            eventually(is_all_ranked)
            assert town_conn.execute(select).fetchone()[0] == 1
            town_conn.execute(insert)
            eventually(is_all_ranked)

            server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            town_conn.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
                " WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )
            town_conn.execute(insert)
            assert any("Cannot connect" in line for line in process.stderr)
            server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
            eventually(is_all_ranked)

            activate(town_conn, get_model(town_conn, "shortest"))
            eventually(
                lambda: scalar(town_conn, "SELECT count(*) FROM best_route WHERE ranker = 'shortest'") == 3
            )
        finally:
            process.kill()


def test_only_new_work_wakes_followers(streets):
    def notices_after(statement, *params):
        streets.execute(statement, params)
        return len(list(streets.notifies(timeout=0)))

    ask(streets, "a")
    ask(streets, "b")
    streets.execute("LISTEN pathrank")
    assert (
        notices_after(
            "INSERT INTO route_query (origin, destination) SELECT origin, destination FROM route_query"
        )
        == 1
    )
    catch_up(streets)
    assert notices_after("UPDATE route_query SET trip_count = 5, origin = origin") == 0
    assert notices_after("UPDATE route_query SET depart_at = now()") == 1
    assert notices_after("UPDATE model SET is_active = false") == 0
    assert notices_after("UPDATE model SET is_active = true WHERE name = 'shortest'") == 1


def test_bad_rows_get_a_reason_and_the_rest_are_ranked(streets):
    ask(streets, "empty", origin="SRID=4326;POINT EMPTY")
    ask(streets, "metres", "SRID=4326;POINT(500000 5500000)")
    ask(streets, "not a number", "SRID=4326;POINT(NaN 50)")
    ask(streets, "far", "SRID=4326;POINT(0 0)")
    ask(streets, "same", point(0, 0))
    ask(streets, "good")
    streets.execute("UPDATE route_query SET depart_at = 'infinity' WHERE name = 'good'")
    catch_up(streets)
    assert outcomes(streets) == {
        "empty": "the origin is empty",
        "metres": "the destination is not a longitude and a latitude in degrees",
        "not a number": "the destination is not a longitude and a latitude in degrees",
        "far": "the destination is over 500 m from any road",
        "same": "the origin and the destination are the same place",
        "good": 600,
    }


def test_bad_rows_do_not_stop_the_score_command_either(streets):
    for place in "POINT EMPTY", "POINT(NaN 50)", "POINT(500000 5500000)":
        ask(streets, "bad", f"SRID=4326;{place}")
    ask(streets, "good")
    assert (score_queries(streets).failed, outcomes(streets)["good"]) == (3, 600)


def test_an_error_fails_only_the_query_that_causes_it(streets):
    for name in "abcde":
        ask(streets, name)
    streets.execute(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'not this one'; END$$;"
        "CREATE TRIGGER refuse BEFORE INSERT ON ranked_path FOR EACH ROW"
        " WHEN (NEW.query_id = 4) EXECUTE FUNCTION refuse()"
    )
    catch_up(streets)
    assert outcomes(streets) == dict.fromkeys("abce", 600) | {"d": "it could not be ranked: not this one"}


@pytest.mark.parametrize("rank", [catch_up, score_queries])
def test_a_changed_query_is_ranked_afresh(streets, rank):
    ask(streets, "moved")
    ask(streets, "mended", "SRID=4326;POINT(0 0)")
    rank(streets)
    streets.execute("UPDATE asked_query SET destination = %s", [point(200, 0)])
    assert outcomes(streets) == {"moved": "new", "mended": "new"}
    rank(streets)
    assert outcomes(streets) == {"moved": 200, "mended": 200}


def test_a_change_in_mid_ranking_is_not_lost(streets, database, monkeypatch):
    ask(streets, "moved")
    rank, changes = Scorer.rank, []
    with connect(database) as user, connect(database) as watcher, ThreadPoolExecutor() as pool:

        def rank_while_it_changes(*arguments, **options):
            changes.append(
                pool.submit(user.execute, "UPDATE route_query SET destination = %s", [point(200, 0)])
            )
            eventually(lambda: scalar(watcher, "SELECT pg_blocking_pids(%s)", [user.info.backend_pid]))
            rank(*arguments, **options)

        with monkeypatch.context() as patch:
            patch.setattr(Scorer, "rank", rank_while_it_changes)
            Follower().step(streets)
        changes[0].result()
    catch_up(streets)
    assert outcomes(streets) == {"moved": 200}


def test_a_row_that_someone_holds_waits_alone(streets, database):
    ask(streets, "held")
    ask(streets, "free")
    follower = Follower()
    catch_up(streets, follower)
    streets.execute(ACTIVATE_IN_SQL)
    with connect(database) as user, user.transaction():
        user.execute("UPDATE route_query SET trip_count = 2 WHERE name = 'held'")
        catch_up(streets, follower)
        assert outcomes(streets) == {"held": "ranked", "free": 600}
    catch_up(streets, follower)
    assert outcomes(streets) == {"held": 600, "free": 600}


def test_new_queries_come_before_a_new_models_backlog(streets, monkeypatch):
    monkeypatch.setattr(follow, "QUERIES_PER_BATCH", 1)
    ask(streets, "old")
    catch_up(streets)
    streets.execute(ACTIVATE_IN_SQL)
    ask(streets, "new")
    Follower().step(streets)
    assert outcomes(streets) == {"old": "ranked", "new": 600}


def test_it_waits_for_roads_and_follows_their_replacement(conn):
    follower = Follower()
    ask(conn, "early")
    catch_up(conn, follower)
    store_roads(conn, grid(4, 4))
    catch_up(conn, follower)
    assert outcomes(conn) == {"early": 600}
    store_roads(conn, grid(4, 3), replace=True)
    catch_up(conn, follower)
    assert outcomes(conn) == {"early": 500}
