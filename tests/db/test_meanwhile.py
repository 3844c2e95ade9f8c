import threading

import pytest

from pathrank.db import exclusive
from pathrank.db.workers import meanwhile


def test_work_starts_during_the_block_and_is_done_after_it(conn):
    done, started = [], threading.Event()

    def task(_, ids):
        done.extend(ids)
        started.set()

    with meanwhile(conn, task, [[1], [2, 3], [4]], label="Testing", workers=2):
        assert started.wait(60)
    assert sorted(done) == [1, 2, 3, 4]


def test_a_failing_block_ends_the_work_ahead(conn):
    started = threading.Event()

    def sleep(its_conn, _):
        started.set()
        its_conn.execute("SELECT pg_sleep(3600)")

    with (
        pytest.raises(ZeroDivisionError),
        meanwhile(conn, sleep, [[1], [2], [3]], label="Testing", workers=2),
    ):
        started.wait(60) / 0


def test_a_stage_within_the_block_does_not_wait_for_the_work_ahead(conn):
    has_started, may_end, ended_in_time = threading.Event(), threading.Event(), []

    def task(_conn, _batch):
        has_started.set()
        ended_in_time.append(may_end.wait(20))

    with exclusive(conn), meanwhile(conn, task, [[1]], label="Testing", workers=2):
        assert has_started.wait(20)
        with exclusive(conn):
            may_end.set()
    assert ended_in_time == [True]
