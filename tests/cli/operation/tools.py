"""Stop a command at a chosen write, and compare what two databases hold."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from pathrank.db import connection_string, scalar
from pathrank.db.connection import open_connection

ROOT = Path(__file__).parents[3]
PATIENCE_S = 300  # reached only by a failing test
GATE_LOCK = 4711


def until(condition, patience_s=PATIENCE_S):
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)
    return value


@contextmanager
def at_home(home):
    """Within this block the embedded server is the one in `home`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATHRANK_HOME", str(home))
        yield


class Process:
    """A Python module, run in a process group of its own as a shell would. Leaving the block kills it."""

    def __init__(self, module, *arguments):
        self.log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.popen = subprocess.Popen(
            [sys.executable, "-m", module, *map(str, arguments)],
            cwd=ROOT,
            stdout=self.log,
            stderr=self.log,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.log.close()

    @property
    def output(self):
        return Path(self.log.name).read_text()

    def is_running(self):
        assert self.popen.poll() is None, self.output
        return True

    def wait(self):
        return self.popen.wait(PATIENCE_S)

    def kill(self):
        """SIGKILL for the process alone. Returns those that it had started."""
        children = self.children() if self.popen.poll() is None else []
        self.popen.kill()
        self.popen.wait()
        return children

    def children(self):
        """Those that it started, less any server, which has a session of its own."""
        found = []
        for child in psutil.Process(self.popen.pid).children(recursive=True):
            with suppress(ProcessLookupError):
                found += [child] if os.getsid(child.pid) == self.popen.pid else []
        return found


def command(*arguments):
    return Process("tests.cli.operation.small_batches", *arguments)


def have_ended(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


class Gate:
    """Lets some inserts into a table through. Later ones write their rows and then wait, uncommitted."""

    def __init__(self, conn, table, *, passes=0):
        self.conn = open_connection(connection_string(conn))
        self.conn.execute(f"""
            DROP SCHEMA IF EXISTS gate CASCADE;
            CREATE SCHEMA gate;
            CREATE SEQUENCE gate.arrivals;
            CREATE FUNCTION gate.hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                IF nextval('gate.arrivals') > {passes} THEN
                    PERFORM pg_advisory_xact_lock_shared({GATE_LOCK});
                END IF;
                RETURN NULL;
            END $$;
            CREATE TRIGGER gate AFTER INSERT ON {table} EXECUTE FUNCTION gate.hold();
            SELECT pg_advisory_lock({GATE_LOCK})
        """)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.conn.close()

    def held(self):
        return scalar(self.conn, f"SELECT count(*) FROM pg_locks WHERE objid = {GATE_LOCK} AND NOT granted")

    def wait_for(self, process, sessions=1):
        until(lambda: process.is_running() and self.held() >= sessions)


# Keys that a sequence gives differ after a rollback, so rows are named by what they stand for.
NAMES = """
    WITH cost_set AS (
        SELECT id AS cost_set_id, purpose || md5(ARRAY(
            SELECT name FROM trip WHERE id = ANY (trip_ids) ORDER BY name
        )::text) AS costs, cost_per_m FROM cost_set
    ), candidate_set AS (
        SELECT id AS candidate_set_id, costs, strategy FROM candidate_set JOIN cost_set USING (cost_set_id)
    ), named_trip AS (SELECT id AS trip_id, name FROM trip),
    named_query AS (SELECT id AS query_id, name FROM route_query)
"""
TABLES = {
    "edge": "edge",
    "turn": "turn",
    "trip": "trip",
    "source_count": "source_count",
    "matched_path": "matched_path JOIN named_trip USING (trip_id)",
    "driven_route": "driven_route JOIN named_trip USING (trip_id)",
    "edge_cost": "edge_cost JOIN cost_set USING (cost_set_id)",
    "turn_cost": "turn_cost JOIN cost_set USING (cost_set_id)",
    "route_query": "route_query",
    "candidate_search": "candidate_search JOIN candidate_set USING (candidate_set_id) "
    "JOIN named_query USING (query_id)",
    "candidate_path": "candidate_path JOIN candidate_set USING (candidate_set_id) "
    "JOIN named_query USING (query_id)",
    "model": "(SELECT name, is_active, settings, figures, md5(weights) FROM model) AS model",
    "ranked_path": "ranked_path JOIN named_query USING (query_id)",
}
KEYS = "'{id, trip_id, source_id, cost_set_id, candidate_set_id, query_id, model_id}'::text[]"


def contents(conn, *tables):
    """Each table's number of rows, and a digest of them."""
    return {
        table: conn.execute(f"""{NAMES}
            SELECT count(*), md5(string_agg(hash, '' ORDER BY hash))
            FROM (SELECT * FROM {TABLES[table]}) AS one, md5((to_jsonb(one) - {KEYS})::text) AS hash
        """).fetchone()
        for table in tables or TABLES
    }


def count(conn, table):
    return scalar(conn, f"SELECT count(*) FROM {table}")


def undo_matching(conn):
    conn.execute("DELETE FROM matched_path; DELETE FROM driven_route")
    conn.execute("UPDATE trip SET status = 'new', reason = NULL")


def undo_candidates(conn):
    """Delete those of `pathrank candidates` that need no costs to be learned again."""
    conn.execute("""
        DELETE FROM candidate_search USING candidate_set JOIN cost_set ON cost_set.id = cost_set_id
        WHERE candidate_set.id = candidate_set_id AND purpose = 'held_out'
    """)
