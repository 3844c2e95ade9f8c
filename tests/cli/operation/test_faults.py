"""Commands are killed, interrupted and doubled at writes that a gate holds open."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from pathrank.candidates.stage import make_candidates
from pathrank.db import connect, connection_string, database_url, embedded, exclusive, scalar
from pathrank.db.connection import open_connection
from pathrank.db.locks import Lock
from pathrank.db.programs import programs_folder
from pathrank.db.workers import run_batches
from pathrank.errors import PathRankError
from pathrank.queries import Query
from pathrank.score.asked import rank_queries
from pathrank.score.stored import QUERIES_PER_COMMIT, score_queries
from tests.cli.operation.tools import (
    ROOT,
    Gate,
    at_home,
    command,
    contents,
    count,
    have_ended,
    undo_candidates,
    undo_matching,
    until,
)

PROMPTLY_S = 30  # the gate stays shut meanwhile, so whatever ends at all was stopped

PATHS = "SELECT count(*) FROM candidate_path"
# For each stage: the table that is gated, the inserts let through, and what a reader then finds.
STAGES = [
    ("turn", 0, "SELECT count(*) = 0 FROM edge"),
    ("source_count", 0, "SELECT count(*) = 0 FROM trip"),
    ("driven_route", 2, "SELECT count(DISTINCT status = 'new') = 2 FROM trip"),
    ("turn_cost", 1, "SELECT count(DISTINCT cost_set_id) = 2 FROM edge_cost"),
    ("candidate_path", 2, f"SELECT sum(found_count) = ({PATHS}) FROM candidate_search"),
    ("model", 2, "SELECT array_agg(name ORDER BY is_active) = '{shortest, fastest}' FROM model"),
    (
        "ranked_path",
        1,
        f"SELECT count(DISTINCT query_id) BETWEEN 1 AND {QUERIES_PER_COMMIT} FROM ranked_path",
    ),
]


def test_a_run_killed_in_every_stage_ends_as_an_undisturbed_one(conn, town_files, undisturbed):
    for table, passes, only_whole_batches in STAGES:
        # Worker processes are slow to start, so they are used only where the kill is to meet them.
        arguments = "run", *town_files, "--workers", 2 if table in ("driven_route", "turn_cost") else 1
        with Gate(conn, table, passes=passes) as gate, command(*arguments) as run:
            gate.wait_for(run)
            until(lambda: scalar(conn, only_whole_batches), PROMPTLY_S)  # noqa: B023
            workers = run.kill()
            until(lambda: have_ended(workers) and not gate.held(), PROMPTLY_S)  # noqa: B023
        assert scalar(conn, only_whole_batches), table
    with command("run", *town_files) as run:
        assert run.wait() == 0, run.output
    assert contents(conn) == undisturbed


def test_two_runs_at_once_do_the_job_once(conn, town_files, undisturbed):
    arguments = "run", *town_files, "--workers", 1
    with Gate(conn, "turn") as gate, command(*arguments) as first, command(*arguments) as second:
        until(
            lambda: first.is_running() and second.is_running() and "Waiting" in first.output + second.output
        )
        gate.conn.close()
        assert (first.wait(), second.wait()) == (0, 0), first.output + second.output
    assert contents(conn) == undisturbed


@pytest.mark.parametrize(
    ("stage", "undo", "table"),
    [("match", undo_matching, "driven_route"), ("candidates", undo_candidates, "candidate_path")],
)
def test_ctrl_c_leaves_no_worker_and_no_statement(town_conn, stage, undo, table):
    undo(town_conn)
    before = contents(town_conn, table)
    with Gate(town_conn, table) as gate, command(stage, "--workers", 2) as run:
        gate.wait_for(run, sessions=2)
        workers = run.children()
        assert bool(workers) == (stage == "match")  # pgRouting's batches need only threads
        os.killpg(run.popen.pid, signal.SIGINT)
        assert run.popen.wait(PROMPTLY_S) == 130
        until(lambda: have_ended(workers) and not gate.held(), PROMPTLY_S)
        assert "Traceback" not in run.output
    assert contents(town_conn, table) == before


def fail_or_sleep(conn, ids):
    until(
        lambda: (
            ids == [1] or scalar(conn, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
        )
    )
    conn.execute("SELECT pg_sleep(600)" if ids == [1] else "SELECT 1 / 0")


def test_a_failed_batch_ends_the_others(conn):
    with pytest.raises(Exception, match="division by zero"):
        run_batches(conn, fail_or_sleep, [[1], [2]], label="Testing", workers=2, in_server=True)
    until(lambda: not count(conn, "pg_stat_activity WHERE wait_event = 'PgSleep'"), PROMPTLY_S)


def die(conn, ids):
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_dead_worker_process_gets_a_message(conn):
    with pytest.raises(PathRankError, match="A worker process died"):
        run_batches(conn, die, [[1], [2]], label="Testing", workers=2)


def test_a_stage_waits_for_the_batches_that_another_command_left_running(town_conn):
    undo_candidates(town_conn)
    with (
        ThreadPoolExecutor() as threads,
        open_connection(connection_string(town_conn)) as first,
        Gate(town_conn, "candidate_path") as gate,
    ):
        orphans = threads.submit(make_candidates, first, workers=2)
        until(gate.held)
        # Only its session ends here, so the first command still starts batches, which a killed one cannot.
        running = scalar(
            town_conn,
            "SELECT array_agg(pid) FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))",
            [gate.conn.info.backend_pid],
        )
        town_conn.execute("SELECT pg_terminate_backend(%s, 30000)", [first.info.backend_pid])

        def next_stage():
            with exclusive(town_conn):
                return count(
                    town_conn, f"pg_stat_activity WHERE pid = ANY (ARRAY{running}) AND state = 'active'"
                )

        waiting = threads.submit(next_stage)
        is_writer = f"pg_locks WHERE classid = {Lock.WRITER.value} AND pid = {town_conn.info.backend_pid}"
        until(lambda: count(gate.conn, is_writer), PROMPTLY_S)
        gate.conn.close()
        assert waiting.result() == 0
        assert orphans.exception()


def test_readers_see_the_old_ranking_until_the_new_one_is_whole(town_conn):
    before = contents(town_conn, "ranked_path")
    town_conn.execute("UPDATE route_query SET status = 'new'")
    with (
        ThreadPoolExecutor() as threads,
        open_connection(connection_string(town_conn)) as writer,
        Gate(town_conn, "ranked_path") as gate,
    ):
        scoring = threads.submit(score_queries, writer, k=1)
        until(gate.held)
        assert contents(town_conn, "ranked_path") == before
        gate.conn.close()
        scoring.result()
    assert scalar(town_conn, "SELECT max(rank) FROM ranked_path") == 1


@pytest.fixture(scope="module")
def other_server(tmp_path_factory, town):
    """The home of a second server, whose database `restored` comes from a dump of the town."""
    home = tmp_path_factory.mktemp("other")
    dump = home / "town.dump"
    subprocess.run([programs_folder() / "pg_dump", "-Fc", "-f", dump, database_url(town)], check=True)
    try:
        with at_home(home):
            restore = [programs_folder() / "pg_restore", "--no-owner", "--single-transaction", dump]
            subprocess.run([*restore, "--dbname", database_url("restored")], check=True)
        yield home
    finally:
        with at_home(home):
            embedded.stop()


def test_a_restored_dump_ranks_the_same(other_server, town_conn, undisturbed):
    ends = "SELECT ST_X(origin), ST_Y(origin), ST_X(destination), ST_Y(destination) FROM route_query"
    queries = [Query("again", *row) for row in town_conn.execute(f"{ends} ORDER BY id LIMIT 5")]
    in_sql = """
        SELECT ranked, ARRAY(SELECT one FROM pathrank.diverse_paths(origin, destination) AS one)
        FROM (SELECT * FROM pathrank.route_query ORDER BY id LIMIT 5) AS asked,
             pathrank.rank_routes(origin, destination, depart_at) AS ranked
    """
    with at_home(other_server), connect("restored") as restored, restored.transaction(force_rollback=True):
        assert contents(restored) == undisturbed
        answers = rank_queries(restored, queries)
        assert all(answer.routes for answer in answers)
        assert answers == rank_queries(town_conn, queries)
        restored.execute("SET LOCAL search_path = ''")
        assert restored.execute(in_sql).fetchall() == town_conn.execute(in_sql).fetchall() != []


@pytest.mark.parametrize("how", ["stopped", "killed"])
def test_a_stage_carries_on_after_its_server_is(other_server, undisturbed, how):
    with at_home(other_server):
        with connect("restored") as conn:
            undo_candidates(conn)
            gate = Gate(conn, "candidate_path", passes=2)
        with gate, command("candidates", "--database", "restored", "--workers", 2) as run:
            gate.wait_for(run)
            if how == "stopped":
                assert embedded.stop()
            else:
                server = psutil.Process(
                    int((other_server / "postgres/postmaster.pid").read_text().split()[0])
                )
                server.kill()
            assert run.wait() == 1
            assert "Run the command again" in run.output
            assert "Traceback" not in run.output
        with connect("restored") as conn:
            make_candidates(conn)
            assert contents(conn) == undisturbed


def test_the_server_starts_though_another_program_has_its_old_process_id(other_server):
    data = other_server / "postgres"
    with at_home(other_server):
        database_url("restored")
        lines = (data / "postmaster.pid").read_text().splitlines()
        embedded.stop()
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=data.stat().st_uid) as bystander:
            (data / "postmaster.pid").write_text("\n".join([str(bystander.pid), *lines[1:]]))
            assert not embedded.stop()
            with connect("restored") as conn:
                assert count(conn, "ranked_path")
            assert bystander.poll() is None


@pytest.mark.parametrize("argument", ["--help", "status"])
def test_quick_commands_import_no_heavy_library(town_conn, argument):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "pathrank", argument],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "psycopg" in imported
    assert not imported & {"torch", "numba", "duckdb", "distributed", "sqlalchemy"}


def test_a_worker_ends_with_its_command_though_it_keeps_its_parents_id():
    """As on Windows. Here the command is not the worker's parent at all."""
    follow = (
        "import sys, time, pathrank.db.workers as workers;"
        "workers._follow_parent(int(sys.argv[1])); print(flush=True); time.sleep(600)"
    )
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as parent,
        subprocess.Popen(
            [sys.executable, "-c", follow, str(parent.pid)], stdout=subprocess.PIPE, cwd=ROOT
        ) as worker,
    ):
        assert worker.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            worker.wait(0.5)
        parent.kill()
        assert worker.wait(PROMPTLY_S) == 1
