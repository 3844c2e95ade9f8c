"""Simulated nights of unattended use: bad files, newer maps and killed commands, while a client keeps asking."""

import multiprocessing
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import timedelta

import httpx
import numpy as np

import pathrank
from pathrank.db import scalar
from pathrank.demo.drivers import DRIVER_COUNT, Traffic
from pathrank.demo.streets import lay_out
from pathrank.demo.town import RADIUS_M, write_roads, write_trips
from tests.cli.operation.tools import until
from tests.serving import serving

ENDS = "ST_Point(-5.006, 45.496, 4326), ST_Point(-4.994, 45.504, 4326)"
FIRST_DAYS, TRIPS_A_DAY, FORGOTTEN_DRIVER = 8, 16, 6
NIGHTS = "wild van", "wrong clock", "broken file", "forgotten option", "late undo"
# The files' times are on this clock, and do not say so.
FILES_ZONE, FILES_AHEAD = "Etc/GMT-9", timedelta(hours=9)
SLOWING = 1.3  # of all trips after the first night
ALL_TIMES = "SELECT sum(travel_time_s) FROM active_edge_cost WHERE slot = 1"


def ask_until(stop, database, url):
    """Returns how often it asked in every way."""
    count = 0
    with pathrank.connect(database) as conn, httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
        while not stop.wait(0.5):
            http.get("/route/v1/car/-5.006,45.496;-4.994,45.504").raise_for_status()
            assert scalar(conn, f"SELECT count(*) FROM rank_routes({ENDS})")
            assert scalar(conn, "SELECT count(*) FROM asked_ranking WHERE query_name = 'standing'")
            ask_the_follower(conn)
            count += 1
    return count


def ask_the_follower(conn):
    key = [scalar(conn, f"INSERT INTO asked_query (origin, destination) VALUES ({ENDS}) RETURNING id")]
    until(lambda: scalar(conn, "SELECT status <> 'new' FROM asked_query WHERE id = %s", key))
    assert scalar(conn, "SELECT count(*) FROM asked_ranking WHERE query_id = %s", key)
    conn.execute("DELETE FROM asked_query WHERE id = %s", key)


@contextmanager
def asking_client(database):
    follow = [sys.executable, "-m", "pathrank", "score", "--follow", "--database", database]
    stop = threading.Event()
    with subprocess.Popen(follow) as follower, ExitStack() as stack:
        stack.callback(follower.terminate)
        url = stack.enter_context(serving(database))
        asked = stack.enter_context(ThreadPoolExecutor(1)).submit(ask_until, stop, database, url)
        stack.callback(stop.set)
        yield
    assert asked.result() > 3


def update(database, logs, time_zone):
    with pathrank.connect(database) as conn:
        pathrank.update(conn, logs, trip_options=pathrank.TripOptions(time_zone=time_zone), workers=1)


def replace_roads(database, roads):
    with pathrank.connect(database) as conn:
        pathrank.ingest_roads(conn, roads, replace=True)


def killed_and_repeated(after_s, command, *arguments):
    """It runs in a fork of a process that has made its imports, so that the kill meets the work."""
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(["pathrank.api", "pathrank.upkeep.newer_map", __name__])
    (doomed := forks.Process(target=command, args=arguments)).start()
    doomed.join(after_s)
    doomed.kill()
    doomed.join()
    command(*arguments)


def write_log(file, trips, first_number):
    write_trips(file, (trip._replace(depart_at=trip.depart_at + FILES_AHEAD) for trip in trips), first_number)
    file.write_text(file.read_text().replace("Z,", ","))
    return file


def write_night(logs, night, trips, first_number):
    """Returns the day's file, and what it holds once it is whole."""
    if night == "wild van":  # it drives one trip all day, at three times the pace
        wild = trips[0]._replace(driver=DRIVER_COUNT, fix_times_s=trips[0].fix_times_s / 3)
        starts = (wild.depart_at.replace(hour=0) + timedelta(seconds=170 * number) for number in range(500))
        write_log(logs / "wild-van.csv", [wild._replace(depart_at=start) for start in starts], 10**6)
    if night == "wrong clock":  # one trip is 1,024 weeks early, and one more comes in 2099
        early = trips[0]._replace(depart_at=trips[0].depart_at - timedelta(weeks=1024))
        trips = [early, *trips[1:], trips[1]._replace(depart_at=trips[1].depart_at.replace(2099, 1, 1))]
    file = write_log(logs / f"day-{first_number}.csv", trips, first_number)
    whole = file.read_text()
    if night == "broken file":
        file.write_text(whole[: whole.index("\n", len(whole) // 2) - 3])
        (logs / "empty.csv").touch()
    return file, whole


def test_bad_nights_fail_no_request_and_lose_no_trip(database, conn, tmp_path):
    random, roads = np.random.default_rng(0), tmp_path / "town.osm.pbf"
    links = lay_out(random, RADIUS_M["small"])
    traffic = Traffic(random, links, RADIUS_M["small"])
    write_roads(roads, links, traffic.banned_left_turns)
    (logs := tmp_path / "logs").mkdir()
    driven = list(traffic.trips(FIRST_DAYS * TRIPS_A_DAY, range(FIRST_DAYS)))
    options = pathrank.TripOptions(time_zone=FILES_ZONE)
    pathrank.run(conn, roads, write_log(logs / "first.csv", driven, 1), trip_options=options, workers=1)
    pathrank.activate(conn, pathrank.get_model(conn, "default"))
    pathrank.unpin(conn)
    pathrank.rank_queries(conn, [pathrank.Query("standing", -5.006, 45.496, -4.994, 45.504)])
    all_times_s = [scalar(conn, ALL_TIMES)]

    with asking_client(database):
        for day, night in enumerate(NIGHTS, FIRST_DAYS):
            slowing = SLOWING if day > FIRST_DAYS else 1
            trips = traffic.trips(TRIPS_A_DAY, range(day, day + 1))
            trips = [trip._replace(fix_times_s=trip.fix_times_s * slowing) for trip in trips]
            file, whole = write_night(logs, night, trips, len(driven) + 1)
            driven += trips
            if day % 2:
                xy_m = links[day].xy_m
                links[day] = links[day]._replace(xy_m=np.insert(xy_m, 1, xy_m[:2].mean(axis=0) + 1, axis=0))
                write_roads(roads, links, traffic.banned_left_turns)
                killed_and_repeated(random.uniform(0, 2), replace_roads, database, roads)
            if night == "forgotten option":
                pathrank.forget_trips(conn, driver=f"driver-{FORGOTTEN_DRIVER + 1:02}")
            if night == "late undo":
                pathrank.forget_trips(conn, source=logs / "wild-van.csv")
            zone = None if night == "forgotten option" else FILES_ZONE
            killed_and_repeated(random.uniform(0, 4), update, database, logs, zone)
            file.write_text(whole)
            all_times_s.append(scalar(conn, ALL_TIMES))

    rows = conn.execute("SELECT name, depart_at AT TIME ZONE 'UTC' FROM trip WHERE status <> 'new'")
    assert Counter((int(name[5:]), depart_at) for name, depart_at in rows) == Counter(
        (number, trip.depart_at) for number, trip in enumerate(driven, 1) if trip.driver != FORGOTTEN_DRIVER
    )
    changes = np.diff(all_times_s) / all_times_s[:-1]
    assert ((changes > -0.03) & (changes < 0.15)).all()
    assert all_times_s[-1] > 1.03 * all_times_s[0]  # after four slow days, against nine at the old speed
    assert scalar(conn, "SELECT count(*) FROM model WHERE name = 'default'") <= 4
