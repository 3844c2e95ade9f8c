from datetime import UTC, datetime

import pytest

from pathrank.db import scalar
from pathrank.history.splits import assign_splits
from pathrank.upkeep.forget import forget
from tests.networks import grid, store_roads


@pytest.fixture
def load(conn):
    store_roads(conn, grid(2, 2))

    def add(first_day, last_day):
        """Twenty trips a day in January, from morning to evening. Returns the split of each day that has one."""
        conn.execute(
            """INSERT INTO trip (name, depart_at, status)
               SELECT random(), make_timestamptz(2024, 1, day, hour, 0, 0, 'Europe/Berlin'), 'usable'
               FROM generate_series(%s::integer, %s::integer) AS day, generate_series(2, 21) AS hour""",
            [first_day, last_day],
        )
        assign_splits(conn)
        by_day = """SELECT CASE WHEN count(DISTINCT split) > 1 THEN '?' WHEN min(split) = 'test' THEN 'x'
                                ELSE left(min(split), 1) END
                    FROM trip GROUP BY depart_at::date ORDER BY min(depart_at)"""
        return "".join(letter for (letter,) in conn.execute(by_day))

    return add


def test_the_oldest_days_train_and_later_days_stay_whole_and_keep_the_shares(load):
    first = load(1, 10)
    assert first == "tttttttvvx"
    for day in range(11, 31):
        splits = load(day, day)
    assert splits.startswith(first)
    assert [splits.count(letter) for letter in "tvx"] == pytest.approx([21, 4.5, 4.5], abs=1)
    assert load(9, 10) == splits  # late files of days that are known


def test_a_single_day_is_split_by_time_until_there_are_more(load):
    assert load(1, 1) == "?"
    assert load(2, 7).count("?") <= 1


def test_forgetting_the_training_days_makes_others_train(conn, load):
    load(1, 20)
    forget(conn, before=datetime(2024, 1, 15, tzinfo=UTC))
    assert scalar(conn, "SELECT count(*) FROM trip WHERE split = 'training'") == 0
    assert load(21, 21) == "tttttvx"
