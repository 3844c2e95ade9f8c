import random
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

import pathrank
from pathrank.db import connect, database_url, scalar
from pathrank.errors import PathRankError
from pathrank.ingest.options import TripOptions
from pathrank.live import intake
from pathrank.live.polling import Poller, pollers_of
from pathrank.live.tracker import take_positions
from tests.live.driving import (
    EAST,
    NOON,
    WEST,
    along_h3,
    drive,
    insert,
    minutes,
    point,
    report,
    time_s,
    whole_town,
)
from tests.networks import edge_id, grid, lon_lat, store_roads

TRACCAR = """
    CREATE TABLE public.tc_positions (
        id serial PRIMARY KEY, deviceid integer, fixtime timestamp, valid boolean, latitude float8, longitude float8
    )
"""


def worked_out(conn):
    fixes = "SELECT driver_id, recorded_at, edge_id, round(odometer_m), taken_s, edge_ids FROM live_fix ORDER BY 1, 2"
    traffic = (
        "SELECT seen_at, vehicles, round(town::numeric, 6), edge_ids, jammed_edge_ids FROM traffic ORDER BY 1"
    )
    return conn.execute(fixes).fetchall(), conn.execute(traffic).fetchall()


def count(conn, table):
    return scalar(conn, f"SELECT count(*) FROM {table}")


def add_to_traccar(conn, rows, valid=True):
    add = """
        INSERT INTO public.tc_positions (deviceid, fixtime, valid, latitude, longitude)
        SELECT %s, %s::timestamptz AT TIME ZONE 'UTC', %s, ST_Y(geom), ST_X(geom) FROM CAST(%s AS geometry) AS geom
    """
    conn.cursor().executemany(add, [(int(driver), at, valid, place) for driver, at, place in rows])


def test_a_position_gets_its_road_and_direction(conn):
    report(conn, drive(conn, "van", [(900, 600), (500, 600)]))
    last = "SELECT edge_id, fraction, odometer_m FROM live_fix ORDER BY recorded_at DESC LIMIT 1"
    edge, fraction, odometer_m = conn.execute(last).fetchone()
    assert edge == edge_id(conn, (600, 600), (400, 600))
    assert fraction == pytest.approx(0.5, abs=0.13)
    assert 330 < odometer_m < 410


def test_positions_that_come_late_twice_and_shuffled_give_the_same(conn, monkeypatch):
    rows = whole_town(conn, 1.5) + along_h3(conn, 4, 5) + drive(conn, "crawler", [WEST, (600, 600)], slower=9)
    report(conn, rows)
    in_order = worked_out(conn)
    assert any(jammed for *_, jammed in in_order[1])
    conn.execute("TRUNCATE vehicle_position")
    take_positions(conn)
    assert worked_out(conn) == ([], [])

    monkeypatch.setattr(intake, "FIXES_PER_BATCH", 150)
    rows += rows[::3]
    random.Random(0).shuffle(rows)
    for part in range(4):
        report(conn, rows[part::4])
    assert worked_out(conn) == in_order


def test_impossible_positions_harm_no_others(conn):
    good = drive(conn, "van", [WEST, EAST])
    bad = [
        ("van", minutes(0.51), None),
        ("van", minutes(0.52), "POINT EMPTY"),
        ("van", minutes(0.53), "POINT(0 0)"),
        ("van", minutes(0.54), "POINT(500000 4000000)"),
        ("van", minutes(0.55), "POINT(NaN NaN)"),
        ("van", minutes(0.9), "POINT(-170 -50)"),
        ("van", minutes(1.4), point((9000, 9000))),
        ("van", "infinity", point(WEST)),
        ("van", "1970-01-01", point(WEST)),
        ("van", "2099-01-01", point(WEST)),
        (" ", NOON, point(WEST)),
    ]
    assert report(conn, good + bad).positions == len(good) + 2
    last_m = scalar(conn, "SELECT odometer_m FROM live_fix ORDER BY recorded_at DESC LIMIT 1")
    assert 1000 < last_m < 1850
    assert scalar(conn, "SELECT max(taken_s / usual_s) FROM live_fix") < 1.3


def test_a_corrected_position_replaces_what_was_made_of_it(conn):
    report(conn, drive(conn, "van", [(100, 600), (500, 600)]))
    conn.execute("UPDATE vehicle_position SET geom = ST_Translate(geom, 0, 200 / 111200.0)")
    take_positions(conn)
    assert scalar(conn, "SELECT array_agg(DISTINCT road_id) FROM live_fix JOIN edge ON id = edge_id") == [
        "h4"
    ]


def test_a_kill_loses_no_position(conn):
    rows = whole_town(conn, 2)
    insert(conn, rows)
    command = [sys.executable, "-m", "pathrank", "live"]
    # It is killed with its batch matched and half written.
    with (
        connect() as other,
        other.transaction(),
        subprocess.Popen(command, stderr=subprocess.DEVNULL) as live,
    ):
        other.execute("SELECT FROM live_fix WHERE driver_id = 'car 9' FOR UPDATE")
        while not scalar(
            conn,
            "SELECT count(*) FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))",
            [other.info.backend_pid],
        ):
            assert live.poll() is None
            time.sleep(0.1)
        live.send_signal(signal.SIGKILL)
    said = subprocess.run([*command, "--once"], capture_output=True, text=True, check=True).stdout
    assert f"Took in {len(rows):,} positions" in said
    assert time_s(conn, minutes(8)) > 1.4 * time_s(conn, None)


def test_live_also_ranks_asked_queries(conn):
    conn.execute(
        "INSERT INTO asked_query (origin, destination, depart_at) VALUES (%s, %s, 'now')",
        [point(WEST), point(EAST)],
    )
    subprocess.run([sys.executable, "-m", "pathrank", "live", "--once"], capture_output=True, check=True)
    assert count(conn, "asked_ranking") > 0


def test_a_table_is_polled_as_the_last_load_read_it(conn):
    conn.execute(TRACCAR)
    add_to_traccar(conn, drive(conn, "7", [WEST, EAST], minutes(-24 * 60)))
    pathrank.ingest_trips(conn, "table:public.tc_positions", time_zone="UTC")
    (poller,) = pollers_of(conn, [], TripOptions())
    add_to_traccar(conn, first := drive(conn, "7", [WEST, EAST]))
    poller.poll(conn)
    add_to_traccar(conn, late := drive(conn, "8", [EAST, WEST], minutes(-5)))
    add_to_traccar(conn, drive(conn, "9", [EAST, WEST]), valid=False)
    poller.poll(conn)
    assert take_positions(conn).positions == len(first) + len(late)
    assert scalar(conn, "SELECT min(recorded_at) FROM live_fix WHERE driver_id = '7'") == NOON
    assert count(conn, "vehicle_position") == 0  # the nightly load makes the trips


def test_polling_finds_a_row_that_commits_after_later_ones(conn, new_database):
    with connect(name := new_database()) as tracker_db, connect(name) as slow:
        tracker_db.execute(TRACCAR)
        rows = drive(conn, "7", [WEST, EAST])
        add_to_traccar(tracker_db, rows[:5])
        poller = Poller(
            "table:public.tc_positions", TripOptions(from_database=database_url(name), time_zone="UTC")
        )
        poller.poll(conn)
        with slow.transaction():
            add_to_traccar(slow, rows[5:10])
            add_to_traccar(tracker_db, rows[10:])
            poller.poll(conn)
        poller.poll(conn)
    assert count(conn, "live_fix") == len(rows)


def test_a_table_that_fails_is_tried_again_and_a_file_is_refused(conn, capsys):
    assert Poller("table:public.missing", TripOptions()).step(conn) is False
    assert "Cannot poll table:public.missing" in capsys.readouterr().err
    with pytest.raises(PathRankError, match="Only a table"):
        pollers_of(conn, ["fixes.csv"], TripOptions())


def test_an_update_makes_trips_of_positions_once(conn):
    rows = drive(conn, "van", [WEST, EAST])
    report(conn, rows + rows[:3])
    assert pathrank.update(conn, workers=1).loaded.trips_added == 1
    assert [count(conn, table) for table in ("vehicle_position", "live_fix", "traffic")] == [0, 0, 0]
    insert(conn, rows)
    pathrank.update(conn, workers=1)
    assert conn.execute("SELECT driver_id, depart_at, status FROM trip").fetchall() == [
        ("van", NOON, "usable")
    ]
    assert count(conn, "vehicle_position") == 0


def test_an_update_keeps_the_present_traffic_and_joins_a_drive_under_way(conn):
    rows = whole_town(conn, 2, datetime.now(UTC) - timedelta(minutes=12))
    cut = rows[0][1] + timedelta(minutes=3)
    report(conn, [row for row in rows if row[1] < cut])
    before = time_s(conn, at := minutes(4, rows[0][1]))
    pathrank.update(conn, workers=1)
    assert time_s(conn, at) == before > 1.3 * time_s(conn, None)
    insert(conn, [row for row in rows if row[1] >= cut])
    pathrank.update(conn, workers=1)
    assert count(conn, "trip") == 14


def test_positions_that_make_no_trips_do_not_stop_an_update(conn):
    insert(conn, [("van", minutes(n), f"POINT(20 5{n})") for n in range(5)])
    assert "The positions stay where they are" in str(pathrank.update(conn, workers=1))
    assert count(conn, "vehicle_position") == 5


def test_forgetting_a_driver_covers_positions_journeys_and_traffic(conn):
    others, theirs = whole_town(conn, 2), drive(conn, "Ana ", [WEST, EAST], slower=4)
    report(conn, others)
    without = worked_out(conn)
    conn.execute("INSERT INTO journey VALUES ('Ana', %s)", [point(EAST)])
    report(conn, theirs)
    forgotten = pathrank.forget_trips(conn, driver="Ana")
    assert (forgotten.positions, forgotten.journeys) == (len(theirs), 1)
    assert count(conn, "traffic WHERE vehicles = 15") == count(conn, "journey_state") == 0
    report(conn, theirs)  # as a tracker may send them again
    assert worked_out(conn) == without


def test_forgetting_a_period_leaves_the_rest(conn):
    report(conn, whole_town(conn, 2) + whole_town(conn, 2, minutes(300)))
    pathrank.forget_trips(conn, before=minutes(200))
    assert time_s(conn, minutes(8)) == time_s(conn, minutes(-60)) < time_s(conn, minutes(308))
    assert scalar(conn, "SELECT min(recorded_at) FROM live_fix") == minutes(300)


def test_a_trackers_role_needs_only_to_insert(conn, server):
    rows = drive(conn, "van", [WEST, EAST])
    conn.execute(
        "CREATE ROLE tracker; GRANT USAGE ON SCHEMA pathrank TO tracker;"
        "GRANT INSERT ON vehicle_position, journey TO tracker; SET ROLE tracker"
    )
    conn.execute("INSERT INTO journey VALUES ('van', %s)", [point(EAST)])
    insert(conn, rows)
    for hidden in "live_fix", "journey_status", "remaining_routes('van', 'POINT(10 50)')":
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            conn.execute(f"SELECT FROM {hidden}")
    conn.execute("RESET ROLE")
    assert take_positions(conn).positions == len(rows)


def test_positions_outlast_a_newer_map(conn):
    rows = along_h3(conn, 4, 5)
    report(conn, [row for row in rows if row[1] < minutes(4)])
    store_roads(
        conn, [one for one in grid(11, 7, 200, maxspeed=50) if one["properties"]["id"] != "v5"], replace=True
    )
    assert pathrank.remaining_routes(conn, "van 0", lon_lat(*EAST), minutes(4)).routes
    assert report(conn, rows).positions > 0
