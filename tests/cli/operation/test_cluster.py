"""A real Dask scheduler with worker processes, and real streaming replicas, all on this machine."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

import psycopg
import pytest

import pathrank
from pathrank.db import connection_string, database_url, embedded, query, replicas, scalar
from pathrank.db.connection import open_connection
from pathrank.db.programs import programs_folder
from pathrank.db.replicas import Replicas, read_value
from pathrank.db.workers import run_batches
from tests.cli.operation.tools import (
    Gate,
    Process,
    at_home,
    command,
    contents,
    count,
    undo_candidates,
    undo_matching,
    until,
)

ON_LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
TELL_GRAPH_READS = """
def dask_setup(worker):
    from pathrank.network import graph
    read = graph._read_graph
    graph._read_graph = lambda conn: print("Reading the", "graph", flush=True) or read(conn)
"""
CANDIDATES = "candidate_search", "candidate_path"
SEARCHES = "SELECT coalesce(sum(calls), 0) FROM pg_stat_user_functions WHERE funcname = '_find_candidates'"


class Dask(NamedTuple):
    address: str
    scheduler: Process
    add_worker: object


@pytest.fixture
def dask(tmp_path):
    file = tmp_path / "scheduler.json"
    with ExitStack() as stack:
        options = "--port", 0, "--scheduler-file", file, *ON_LOOPBACK
        scheduler = stack.enter_context(Process("dask", "scheduler", *options))
        until(lambda: scheduler.is_running() and file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]

        def add_worker():
            options = "--no-nanny", "--nthreads", 1, "--local-directory", tmp_path, *ON_LOOPBACK
            return stack.enter_context(
                Process("dask", "worker", address, "--preload", TELL_GRAPH_READS, *options)
            )

        yield Dask(address, scheduler, add_worker)


@pytest.fixture(scope="module")
def standbys(server, town, tmp_path_factory):
    """The URLs of the database `postgres` on two streaming replicas of the tests' server."""
    data = embedded.home() / "postgres"
    owner = data.stat()
    with (data / "pg_ident.conf").open("a") as file:
        file.write(
            f'owner "{data.owner()}" {embedded.ROLE}\n'
        )  # under root, replicas have the server's account
    server.execute("ALTER SYSTEM SET wal_keep_size = '1GB'")
    server.execute("SELECT pg_reload_conf()")
    homes = [tmp_path_factory.mktemp("replica") for _ in range(2)]
    first, second = (home / "postgres" for home in homes)
    backup = [programs_folder() / "pg_basebackup", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
    subprocess.run([*backup, "--no-manifest", "-D", first, "--dbname", database_url("postgres")], check=True)
    with (first / "postgresql.auto.conf").open("a") as file:
        file.write("max_standby_streaming_delay = -1\n")  # or a vacuum could cancel a search at any time
    shutil.copytree(first, second)
    urls = []
    try:
        for home in homes:
            for path in home.rglob("*"):
                os.chown(path, owner.st_uid, owner.st_gid)
            with at_home(home):
                urls.append(database_url("postgres"))
        yield urls
    finally:
        for home in homes:
            with at_home(home):
                embedded.stop()
            shutil.rmtree(home)


def ask(url, statement, params=None):
    with open_connection(url) as conn:
        return scalar(conn, statement, params)


@pytest.fixture
def urls(standbys, town_conn):
    """The URLs of `town_conn`'s database on the replicas. Every server counts its calls of functions."""
    name = town_conn.info.dbname
    town_conn.execute(f"ALTER DATABASE {name} SET track_functions = 'pl'")
    town_conn.execute("SET track_functions = 'pl'")
    now = Replicas.as_of_now(town_conn, standbys).after_xid
    until(lambda: all(ask(url, query("cluster.has_replayed"), [now]) for url in standbys))
    return [url.replace("/postgres?", f"/{name}?") for url in standbys]


def same(conn, undisturbed, *tables):
    return contents(conn, *tables) == {table: undisturbed[table] for table in tables}


def test_a_cluster_that_loses_workers_gives_the_results_of_one_process(town_conn, dask, urls, undisturbed):
    doomed, survivor = dask.add_worker(), dask.add_worker()
    undo_matching(town_conn)
    with (
        Gate(town_conn, "driven_route", passes=1) as gate,
        command("match", "--scheduler", dask.address) as run,
    ):
        gate.wait_for(run, sessions=2)
        doomed.kill()
        doomed = dask.add_worker()
        until(lambda: gate.held() < 2 or "Reading the graph" in doomed.output)
        gate.conn.close()
        assert run.wait() == 0, run.output
    town_conn.execute("UPDATE driven_route SET rematched_at = NULL")  # as if this had been the first time
    assert same(town_conn, undisturbed, "trip", "matched_path", "driven_route")

    undo_candidates(town_conn)
    options = "--scheduler", dask.address, "--replica", urls[0], "--replica", urls[1]
    with Gate(town_conn, "candidate_path", passes=1) as gate, command("candidates", *options) as run:
        gate.wait_for(run, sessions=2)
        doomed.kill()
        until(lambda: gate.held() < 2)
        gate.conn.close()
        assert run.wait() == 0, run.output
    assert same(town_conn, undisturbed, *CANDIDATES)
    until(lambda: ask(urls[0], SEARCHES))
    assert scalar(town_conn, SEARCHES) == 0

    town_conn.execute("DELETE FROM cost_set WHERE purpose = 'final'")
    with pathrank.use_cluster(dask.address):
        pathrank.learn_costs(town_conn)
        with pytest.raises(psycopg.errors.UndefinedTable):
            run_batches(town_conn, count, ["no_such_table"], label="Testing")
    assert same(town_conn, undisturbed, "edge_cost", "turn_cost")
    assert survivor.output.count("Reading the graph") == 1

    undo_matching(town_conn)
    with Gate(town_conn, "driven_route") as gate, command("match", "--scheduler", dask.address) as run:
        gate.wait_for(run)
        dask.scheduler.kill()
        assert run.wait() == 1
        assert "Lost the Dask scheduler" in run.output


def test_searches_wait_for_a_replica_that_lags_a_little(town_conn, urls, undisturbed, monkeypatch):
    monkeypatch.setattr(replicas, "MOST_LAG_S", 300)
    ask(urls[0], "SELECT pg_wal_replay_pause()")
    undo_candidates(town_conn)

    def resume_when_asked():
        until(lambda: ask(urls[0], "SELECT count(*) > 1 FROM pg_stat_activity WHERE query ~ 'pg_visible_in'"))
        ask(urls[0], "SELECT pg_wal_replay_resume()")

    with ThreadPoolExecutor() as threads, pathrank.use_cluster(replicas=urls[:1]):
        threads.submit(resume_when_asked)
        pathrank.make_candidates(town_conn, workers=2)
    assert same(town_conn, undisturbed, *CANDIDATES)
    until(lambda: ask(urls[0], SEARCHES))
    assert scalar(town_conn, SEARCHES) == 0


def test_the_primary_stands_in_for_replicas_that_are_behind_or_down(
    town_conn, urls, monkeypatch, tmp_path, capsys
):
    monkeypatch.setattr(replicas, "MOST_LAG_S", 0.1)
    down = f"postgresql://someone:secret@/roads?host={tmp_path}"
    ends = "SELECT ST_X(origin), ST_Y(origin), ST_X(destination), ST_Y(destination) FROM route_query LIMIT 20"
    queries = [pathrank.Query("new", *row) for row in town_conn.execute(ends)]
    ask(urls[0], "SELECT pg_wal_replay_pause()")
    try:
        until(lambda: ask(urls[0], "SELECT pg_get_wal_replay_pause_state()") == "paused")
        with pathrank.use_cluster(replicas=[urls[0], down]):
            answers = pathrank.rank_queries(town_conn, queries, by="fastest")
    finally:
        ask(urls[0], "SELECT pg_wal_replay_resume()")
    assert all(answer.routes for answer in answers)
    said = capsys.readouterr().err
    assert "s behind" in said
    assert f"Replica {tmp_path}:5432/roads was passed over" in said
    assert "secret" not in said


# Sleeps on a replica, holding a lock on a table, until it is cancelled.
SLOW_ON_A_REPLICA = "SELECT 'primary' || pg_sleep(600 * pg_is_in_recovery()::integer) FROM network"
SLEEPERS = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"


@pytest.fixture
def impatient_urls(urls):
    """The replicas, set to cancel at once what stands in the way of their recovery."""

    def set_delay(value):
        for url in urls:
            with open_connection(url) as conn:
                conn.execute(f"ALTER SYSTEM SET max_standby_streaming_delay = '{value}'")
                conn.execute("SELECT pg_reload_conf()")
            until(lambda url=url: ask(url, "SHOW max_standby_streaming_delay") == value)

    set_delay("100ms")
    yield urls
    set_delay("-1")


def test_statements_spread_evenly_and_survive_conflicts_with_recovery(town_conn, impatient_urls):
    urls = impatient_urls
    both = Replicas.as_of_now(town_conn, urls)

    def read():
        with open_connection(connection_string(town_conn)) as conn:
            return read_value(conn, both, SLOW_ON_A_REPLICA, {})

    until(lambda: all(ask(url, query("cluster.has_replayed"), [both.after_xid]) for url in urls))
    with ThreadPoolExecutor(4) as threads:
        readers = [threads.submit(read) for _ in range(4)]
        until(lambda: sum(ask(url, SLEEPERS) for url in urls) == 4)
        sleepers = [ask(url, SLEEPERS) for url in urls]
        while not all(reader.done() for reader in readers):
            town_conn.execute("BEGIN; LOCK network; COMMIT; SELECT pg_current_xact_id(), pg_sleep(0.2)")
    assert sleepers == [2, 2]
    for value, troubles in (reader.result() for reader in readers):
        assert value == "primary"
        assert len(troubles) == 2
        assert all("conflict with recovery" in reason for reason in troubles.values())


def test_a_database_that_is_no_replica_of_this_one_is_refused(town_conn, standbys):
    for url in standbys[0], database_url(town_conn.info.dbname):
        with pytest.raises(pathrank.PathRankError, match="is not a streaming replica of this database"):
            read_value(town_conn, Replicas.as_of_now(town_conn, [url]), "SELECT 1", {})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scheduler": "pigeon://127.0.0.1:1"}, "Cannot reach the Dask scheduler"),
        ({"replicas": ["roads"]}, "given as a URL"),
        ({"replicas": ["postgresql://?no_such_setting=1"]}, "given as a URL"),
    ],
)
def test_bad_addresses_are_refused_at_once(options, message):
    with pytest.raises(pathrank.PathRankError, match=message), pathrank.use_cluster(**options):
        pass
