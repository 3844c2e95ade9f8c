"""Hours are read as mappers write them, and SQL finds when they hold on any date."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pathrank.db import scalar
from pathrank.ingest.roads.rules import RuleBook
from pathrank.ingest.roads.schedules import Calendar, read_hours
from pathrank.upkeep.roads import ingest_roads
from tests.ingest.roads.drawn import two_roads
from tests.networks import write_osm


def load(conn, folder, condition, **options):
    roads = two_roads(**{"vehicle:conditional": condition})
    return ingest_roads(conn, write_osm(folder / "r.osm", roads), **options)


def held(conn, start, end):
    """The local times, between two of them, at which the map's one schedule holds."""
    return scalar(
        conn,
        """SELECT string_agg(DISTINCT to_char(lower(span) AT TIME ZONE time_zone, 'DD HH24:MI')
                                      || to_char(upper(span) AT TIME ZONE time_zone, '-DD HH24:MI'), ', ')
           FROM network,
                _timed_bans(tstzrange(%s::timestamp AT TIME ZONE time_zone, %s::timestamp AT TIME ZONE time_zone)),
                unnest(held) AS span""",
        [start, end],
    )


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("mo-fr: 7.00\u201319.30", "Mo-Fr 07:00-19:30"),
        ("Mo-Fr 7-19", "Mo-Fr 07:00-19:00"),
        ("Apr 1-15", "Apr 1-Apr 15"),
        ("Mo 07:00-09:00; 16:00-18:00", "Mo 07:00-09:00,16:00-18:00"),
        ("2024-03-01-2024-04-15", "2024 Mar 1-2024 Apr 15"),
        ('07:00-09:00 "school days"', "07:00-09:00"),
        ('"school days"', None),
        ("SH", None),
        ("snow", None),
    ],
)
def test_spellings(text, hours):
    assert read_hours(text) == (hours and read_hours(hours))


@pytest.mark.parametrize(
    ("condition", "start", "end", "times"),
    [
        (
            "no @ (22:00-06:00)",
            "2024-07-15 12:00",
            "2024-07-16 23:00",
            "15 22:00-16 06:00, 16 22:00-16 23:00",
        ),
        ("no @ (22:00-06:00)", "2024-07-15 06:00", "2024-07-15 22:00", None),
        (
            "no @ (22:00-06:00)",
            "2024-03-30 12:00",
            "2024-03-31 12:00",
            "30 22:00-31 06:00",
        ),  # the clocks change
        ("no @ (02:30-03:00)", "2024-03-31 00:00", "2024-04-01 12:00", "01 02:30-01 03:00"),
        ("no @ Sa 08:00-13:00; Su", "2024-07-12", "2024-07-16", "13 08:00-13 13:00, 14 00:00-15 00:00"),
        ("no @ Su", "1985-07-12", "1985-07-16", "14 00:00-15 00:00"),
        ("no @ Su", "2085-07-12", "2085-07-17", "15 00:00-16 00:00"),
        ("no @ (Apr 01-Sep 30)", "2024-09-29", "2024-10-02", "29 00:00-01 00:00"),
        ("no @ Mo; yes @ (10:00-12:00)", "2024-07-14", "2024-07-17", "15 00:00-15 10:00, 15 12:00-16 00:00"),
        ("no @ (Jul AND 10:00-12:00)", "2024-07-31", "2024-08-02", "31 10:00-31 12:00"),
        ("no @ PH", "2024-12-23", "2024-12-28", "25 00:00-27 00:00"),
    ],
)
def test_when_a_schedule_holds(db, tmp_path, condition, start, end, times):
    load(db, tmp_path, condition)
    assert held(db, start, end) == times


def test_the_sun_sets_by_the_maps_place_and_the_season(db, tmp_path):
    load(db, tmp_path, "no @ (sunset-24:00)")
    assert [held(db, f"{day} 12:00", f"{day} 23:00")[:5] for day in ("2024-06-21", "2024-12-21")] == [
        "21 21",
        "21 16",
    ]


def test_a_map_with_other_hours_is_another_map(db, tmp_path):
    load(db, tmp_path, "no @ Su")
    assert load(db, tmp_path, "no @ (Su)").is_unchanged
    assert not load(db, tmp_path, "no @ Sa", replace=True).is_unchanged
    assert held(db, "2024-07-12", "2024-07-16") == "13 00:00-14 00:00"
    load(db, tmp_path, "", replace=True)
    assert scalar(db, "SELECT count(*) FROM timed_ban") == 0


def test_the_report_counts_timed_rules_and_what_it_cannot_read(db, tmp_path):
    report = str(load(db, tmp_path, "no @ Su; no @ snow; no @ (weight>7.5 AND fog)"))
    assert "Timed rules: 1 on roads" in report
    assert "Conditions not understood: 1, such as 'snow'" in report


def test_a_role_with_no_rights_on_the_tables_gets_the_bans(db, tmp_path):
    load(db, tmp_path, "no @ Su")
    db.execute(
        "CREATE ROLE timed_reader; GRANT USAGE ON SCHEMA pathrank TO timed_reader; SET LOCAL ROLE timed_reader"
    )
    assert scalar(db, "SELECT count(*) FROM pathrank._timed_bans('[2024-07-13, 2024-07-15)')") == 2


PIECES = "no yes @ ( ) ; , - : AND OR Mo Su PH Feb 30 2024 9999 24:00 48:00 0 sunset easter week [5] / + off weight> \0"


@given(st.lists(st.sampled_from([*PIECES.split(), " "]), max_size=9).map("".join))
def test_no_condition_fails_the_map(condition):
    rules = RuleBook().way({"highway": "primary", "access:conditional": f"no @ {condition}"})
    if rules and rules.forward.closed:
        spans = Calendar("Europe/London", 0, 51.5).spans(rules.forward.closed)
        assert all(0 <= start < end <= 1440 for start, end, _ in spans)
