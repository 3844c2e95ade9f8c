import threading

import pytest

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
