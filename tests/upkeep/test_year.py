from benchmarks.year import BAD_DAYS, play
from pathrank.db import scalar


def test_a_short_year_fails_no_request_and_loses_nothing(database, conn, tmp_path):
    outcome = play(
        database,
        tmp_path,
        days=5,
        trips_per_day=16,
        first_days=8,
        month_days=2,
        bad_every_days=1,
        kill_share=0.5,
        pause_s=0.5,
    )
    assert outcome.failures == []
    assert min(outcome.requests.values()) > 3
    assert outcome.trips_missing_or_doubled == 0
    assert [kind for kind, _ in outcome.bad_days] == list(BAD_DAYS)
    assert all(-0.03 < change < 0.15 for _, change in outcome.bad_days)
    assert max(outcome.slowing) > 1.03  # after four days, against eight at the old speed
    assert scalar(conn, "SELECT count(*) FROM model WHERE name = 'default'") <= 4
