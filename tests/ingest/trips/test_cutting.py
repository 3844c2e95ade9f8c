"""Logs become trips, every row is accounted for, and no trip is doubled."""

import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from pathrank.errors import InputError, PathRankError
from pathrank.ingest.trips import ingest_trips, sorting
from tests import trip_files
from tests.trip_files import START, column, drive, fixes_of, outcomes, stored, write_csv

town, town_connection = trip_files.town, trip_files.town_connection

CLOCKS_GO_BACK = 1_729_990_800 - START  # 2024-10-27 01:00 UTC: 03:00 becomes 02:00 in Berlin
CLOCKS_GO_FORWARD = 1_711_846_800 - START


def shuffled(rows):
    return random.Random(0).sample(rows, len(rows))


def in_local_time(rows):
    zone = ZoneInfo("Europe/Berlin")
    return [row | {"time": f"{datetime.fromtimestamp(row['time'], zone):%Y-%m-%d %H:%M:%S}"} for row in rows]


def test_days_of_fixes_in_any_order_with_repeats_are_cut_at_gaps_and_stops(town, tmp_path):
    morning, next_day, other = drive(0), drive(86_400), drive(10, driver="b", y_m=200)
    parked = drive(120, 29, from_m=1000, step_m=0)
    parked[10] |= {"lat": parked[10]["lat"] + 0.01}  # one stray fix does not end a stop
    onward, lone = drive(700, from_m=1000), drive(40_000, 1)
    rows = morning + parked + onward + lone + next_day + other + morning[:3]
    report = ingest_trips(town, write_csv(tmp_path / "log.csv", shuffled(rows)))
    assert stored(town) == fixes_of(morning, onward, next_day, other)
    assert outcomes(town) == report.rows == {"stored": 24, "standing": 29, "repeated time": 3, "lone fix": 1}
    assert column(town, "SELECT row_count FROM trip_source") == [len(rows)]
    assert column(town, "SELECT min(name) FROM trip WHERE status = 'new'") == ["a 2024-07-15T08:00:00Z"]


def test_a_wait_at_the_lights_does_not_cut_a_trip(town, tmp_path):
    rows = drive(0) + drive(120, 6, from_m=1000, step_m=0) + drive(240, 4, from_m=1200)
    ingest_trips(town, write_csv(tmp_path / "log.csv", rows))
    assert stored(town) == fixes_of(rows)


def test_a_trip_is_a_run_of_fixes_with_the_flag(town, tmp_path):
    rows = [row | {"meter": flag} for row, flag in zip(drive(0, 10), "0111011010", strict=True)]
    rows[4] |= {"lon": "", "lat": ""}
    ingest_trips(town, write_csv(tmp_path / "log.csv", rows), trip_flag="Meter")
    assert stored(town) == fixes_of(rows[1:4], rows[5:7])
    assert outcomes(town) == {"stored": 5, "between trips": 4, "lone fix": 1}


def test_fixes_with_no_place_or_time_are_left_out_and_counted(town, tmp_path):
    rows = drive(0, 8)
    faults = {1: {"lon": 0, "lat": 0}, 2: {"lat": ""}, 3: {"lat": 999}, 5: {"time": ""}}
    ingest_trips(
        town, write_csv(tmp_path / "log.csv", [row | faults.get(at, {}) for at, row in enumerate(rows)])
    )
    assert stored(town) == fixes_of([row for at, row in enumerate(rows) if at not in faults])
    assert outcomes(town) == {"stored": 4, "no position": 3, "no time": 1}


def test_named_trips_stay_whole_unless_the_id_is_used_again(town, tmp_path):
    paused = drive(0, 3, trip_id="007") + drive(1500, 3, from_m=600, trip_id="007")
    tomorrow, single = drive(86_400, trip_id="007"), drive(5000, 1, trip_id="7")
    ingest_trips(town, write_csv(tmp_path / "log.csv", paused + tomorrow + single + drive(9000, trip_id="")))
    assert stored(town) == fixes_of(paused, tomorrow, single)
    assert column(town, "SELECT name FROM trip ORDER BY depart_at") == ["007", "7", "007"]
    assert outcomes(town) == {"stored": 13, "between trips": 6}


def test_trips_with_no_fix_or_one_are_stored_for_the_matcher_to_count(town, tmp_path):
    lines = {"none": "[]", "blank": "", "one": "[[10.001, 50]]", "zero": "[[10, 50], [0, 0], [10.01, 50]]"}
    rows = [{"trip_id": name, "driver": "a", "polyline": line} for name, line in lines.items()]
    rows.append({"trip_id": "Total"})
    report = ingest_trips(town, write_csv(tmp_path / "trips.csv", rows))
    counts = dict(town.execute("SELECT name, coalesce(ST_NPoints(fixes), 0) FROM trip"))
    assert counts == {"none": 0, "blank": 0, "one": 1, "zero": 2}
    assert (report.rows, report.fixes) == ({"stored": 4, "no position": 1}, {"stored": 3, "no position": 1})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: {"lon": row["lat"], "lat": row["lon"]}, "swapped"),
        (lambda row: {"lon": row["lon"] + 3}, "another city"),
        (lambda row: {"lon": 571_666, "lat": 5_539_109}, "--crs"),
    ],
)
@pytest.mark.parametrize("row_a_trip", [False, True])
def test_fixes_that_are_not_on_the_map_are_refused(town, tmp_path, change, message, row_a_trip):
    rows = [row | change(row) for row in drive(0)]
    if row_a_trip:
        rows = [{"trip_id": 1, "polyline": [[row["lon"], row["lat"]] for row in rows]}]
    with pytest.raises(InputError, match=message):
        ingest_trips(town, write_csv(tmp_path / "log.csv", rows))
    assert column(town, "SELECT count(*) FROM trip UNION ALL SELECT count(*) FROM trip_source") == [0, 0]


def test_one_vehicle_in_another_city_does_not_stop_a_folder(town, tmp_path):
    write_csv(tmp_path / "a.csv", drive(0))
    write_csv(tmp_path / "b.csv", drive(0, driver="b", from_m=90_000))
    assert "b.csv: no fix lies on the map" in str(ingest_trips(town, tmp_path))
    assert stored(town) == fixes_of(drive(0))
    assert outcomes(town) == {"stored": 6, "off the map": 6}


def test_several_vehicles_are_not_taken_for_one(town, tmp_path):
    rows = drive(0, 20, step_m=20) + drive(1, 20, driver="b", from_m=1500, step_m=20)
    file = write_csv(tmp_path / "log.csv", [{"wagen": row.pop("driver_id"), **row} for row in rows])
    with pytest.raises(InputError, match="--driver-column"):
        ingest_trips(town, file)
    assert ingest_trips(town, file, driver_column="wagen").trips_added == 2


@pytest.mark.parametrize(
    ("start_s", "count", "order"),
    [
        (-600, 20, list),
        (-600, 20, reversed),
        (-600, 20, shuffled),
        (-4000, 140, list),  # through both passes of the hour
        (-4000, 140, reversed),
        (-4000, 20, shuffled),
        (3000, 20, shuffled),
        (CLOCKS_GO_FORWARD - CLOCKS_GO_BACK - 600, 20, shuffled),
    ],
)
def test_local_times_across_a_clock_change_are_the_same_instants(town, tmp_path, start_s, count, order):
    rows = drive(CLOCKS_GO_BACK + start_s, count, every_s=60, step_m=150)
    ingest_trips(town, write_csv(tmp_path / "night.csv", list(order(in_local_time(rows)))))
    assert stored(town) == fixes_of(rows)


def test_a_repeated_hour_that_cannot_be_untangled_is_counted(town, tmp_path):
    rows = drive(CLOCKS_GO_BACK - 4200, 140, every_s=60, step_m=150)
    ingest_trips(town, write_csv(tmp_path / "night.csv", shuffled(in_local_time(rows))))
    assert stored(town) == fixes_of(rows[:10], rows[130:])
    assert outcomes(town) == {"stored": 20, "unclear hour": 120}


def test_a_named_file_that_fails_stores_nothing(town, tmp_path):
    write_csv(tmp_path / "1.csv", [{"trip_id": 1, "edge_ids": "h0 v1"}])
    write_csv(tmp_path / "2.csv", [*drive(0), drive(200)[0] | {"lat": "north"}])
    with pytest.raises(InputError, match=r"2\.csv, line 8: lat is 'north'"):
        ingest_trips(town, [tmp_path / "1.csv", tmp_path / "2.csv"])
    assert column(town, "SELECT count(*) FROM trip UNION ALL SELECT count(*) FROM trip_source") == [0, 0]


@pytest.mark.parametrize("extra", [{}, {"trip_id": "t"}, {"driver_id": ""}])
def test_a_second_load_doubles_nothing(town, tmp_path, extra):
    rows = [row | extra for row in drive(0)]
    file = write_csv(tmp_path / "log.csv", rows)
    ingest_trips(town, [file, file])
    assert ingest_trips(town, file).already_loaded == [str(file)]
    for number, copy in enumerate([rows, rows[1:4], [row | {"lon": round(row["lon"], 5)} for row in rows]]):
        report = ingest_trips(town, write_csv(tmp_path / f"{number}.csv", copy, delimiter=";"))
        assert (report.trips_added, report.rows) == (0, {"already loaded": len(copy)})
    assert stored(town) == fixes_of(rows)


def test_a_file_read_again_with_other_options_is_refused(town, tmp_path):
    file = write_csv(tmp_path / "log.csv", in_local_time(drive(0)))
    ingest_trips(town, file)
    with pytest.raises(InputError, match="forget --source"):
        ingest_trips(town, file, time_zone="UTC")


def test_paths_are_copies_only_if_their_ids_agree_too(town, tmp_path):
    named = [{"trip_id": number, "edge_ids": "h0 v1"} for number in range(4)]
    assert ingest_trips(town, write_csv(tmp_path / "1.csv", named[:3] + named[:1])).trips_added == 3
    assert ingest_trips(town, write_csv(tmp_path / "2.csv", named[1:])).trips_added == 1
    unnamed = [{"edge_ids": "[h0, v1]"}] * 3
    assert ingest_trips(town, write_csv(tmp_path / "3.csv", unnamed[:2])).trips_added == 2
    assert ingest_trips(town, write_csv(tmp_path / "4.csv", unnamed)).trips_added == 1
    assert column(town, "SELECT DISTINCT road_ids FROM trip") == [["h0", "v1"]]


def test_a_later_file_extends_a_trip_and_leaves_the_others_done(town, tmp_path):
    done, night = drive(0), drive(5000, 10)
    ingest_trips(town, write_csv(tmp_path / "monday.csv", done + night[:4]))
    town.execute("UPDATE trip SET status = 'usable', split = 'test'")
    ids = column(town, "SELECT id FROM trip ORDER BY id")
    report = ingest_trips(town, write_csv(tmp_path / "tuesday.csv", night[4:]))
    assert (report.trips_added, report.trips_extended) == (0, 1)
    assert stored(town) == fixes_of(done, night)
    rows = town.execute("SELECT id, status, split FROM trip ORDER BY id").fetchall()
    assert rows == [(ids[0], "usable", "test"), (ids[1], "new", "test")]


def test_a_later_file_joins_the_pieces_of_a_trip(town, tmp_path):
    rows = drive(0, 30, every_s=100, step_m=100)
    assert (
        ingest_trips(town, write_csv(tmp_path / "1.csv", rows[:3] + rows[12:15] + rows[27:])).trips_added == 3
    )
    ingest_trips(town, write_csv(tmp_path / "2.csv", rows[3:12] + rows[15:27]), gap_s=150)
    assert stored(town) == fixes_of(rows)


def test_fixes_that_arrive_late_fill_their_hole(town, tmp_path):
    rows = drive(0, 10)
    ingest_trips(town, write_csv(tmp_path / "live.csv", rows[:3] + rows[7:]))
    report = ingest_trips(town, write_csv(tmp_path / "late.csv", rows[2:7]))
    assert stored(town) == fixes_of(rows)
    assert report.rows == {"stored": 4, "already loaded": 1}


def test_trips_are_not_joined_across_a_file_in_which_the_taxi_was_empty(town, tmp_path):
    parts = [drive(120 * part, from_m=600 * part, step_m=100, busy=part != 1) for part in range(3)]
    for number, rows in enumerate(parts):
        ingest_trips(town, write_csv(tmp_path / f"{number}.csv", rows), trip_flag="busy")
    assert stored(town) == fixes_of(parts[0], parts[2])


def test_times_that_lost_their_seconds_are_refused(town, tmp_path):
    rows = [row | {"time": row["time"][:-3]} for row in in_local_time(drive(0, 120, every_s=1, step_m=10))]
    with pytest.raises(InputError, match="lost their seconds"):
        ingest_trips(town, write_csv(tmp_path / "log.csv", rows))


@pytest.mark.parametrize("at_once", [True, False])
def test_files_share_a_trip_id_only_if_the_fixes_fit_together(town, tmp_path, at_once):
    first = drive(0, 12, driver="", step_m=50, trip_id=1)
    namesake = drive(1, 12, driver="", from_m=6000, step_m=-50, trip_id=1) + drive(
        600, 2, driver="", trip_id=2
    )
    halved = drive(9000, 12, driver="", step_m=50, trip_id=3)
    files = [
        write_csv(tmp_path / "a.csv", first + halved[::2]),
        write_csv(tmp_path / "b.csv", namesake + halved[1::2]),
    ]
    for load in [files] if at_once else files:
        ingest_trips(town, load)
    assert stored(town) == fixes_of(first, namesake[:12], namesake[12:], halved)


def test_a_drivers_paths_of_one_date_are_separate_trips(town, tmp_path):
    for number, path in enumerate(["h0 v1", "v1 h2"]):
        rows = [{"driver": "a", "date": "2024-07-15", "edge_ids": path}]
        assert ingest_trips(town, write_csv(tmp_path / f"{number}.csv", rows)).trips_added == 1


def test_overlapping_logs_with_no_driver_give_one_trip_and_two_vehicles_two(town, tmp_path):
    rows, other = drive(0, 10, driver=""), drive(0, 10, driver="", y_m=200)
    for name, part in {"1": rows[:7], "2": rows[3:], "3": other}.items():
        write_csv(tmp_path / f"{name}.csv", part)
    ingest_trips(town, tmp_path / "*.csv")
    assert stored(town) == fixes_of(rows, other)
    assert outcomes(town) == {"stored": 20, "already loaded": 4}


@settings(
    max_examples=10, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(
    flags=st.lists(st.sampled_from([0, 1, 1, 1]), min_size=24, max_size=24),
    order=st.permutations(range(3)),
    overlap=st.integers(1, 4),
    at_once=st.booleans(),
)
def test_trips_do_not_depend_on_how_a_log_is_split_into_files(town, tmp_path, flags, order, overlap, at_once):
    rows = [row | {"busy": flag} for row, flag in zip(drive(0, 24, step_m=80), flags, strict=True)]
    files = [write_csv(tmp_path / f"{part}.csv", rows[8 * part : 8 * part + 8 + overlap]) for part in order]
    results = []
    for loads in [write_csv(tmp_path / "whole.csv", rows)], [files] if at_once else files:
        with town.transaction(force_rollback=True):
            for load in loads:
                ingest_trips(town, load, trip_flag="busy")
            results.append(stored(town))
            assert sum(outcomes(town).values()) in (24, 24 + 2 * overlap)
            assert outcomes(town).get("stored", 0) == sum(map(len, results[-1]))
    assert results[0] == results[1]


def test_trips_do_not_depend_on_the_size_of_batches(town, tmp_path, monkeypatch):
    monkeypatch.setattr(sorting, "BATCH_ROWS", 7)
    monkeypatch.setattr(sorting, "MOST_HELD_BACK", 10)
    trips = [drive(0, 40, step_m=50), drive(90_000, 9), drive(0, 7, driver="b"), drive(0, 12, driver="c")]
    ingest_trips(town, write_csv(tmp_path / "log.csv", shuffled([row for trip in trips for row in trip])))
    assert stored(town) == fixes_of(*trips)


def test_roads_come_first(conn, tmp_path):
    with pytest.raises(PathRankError, match="ingest roads"):
        ingest_trips(conn, write_csv(tmp_path / "log.csv", drive(0)))
