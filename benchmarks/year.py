"""A simulated year of unattended use: python -m benchmarks.year [--days N] [--trips N]

Each day brings trips and an update, and each month a map. One road's speed halves, a driver is forgotten, and
commands are killed at random moments. Bad days come in turn: a wild van, a wrong clock, a broken file, a forgotten
option, and a late undo of the van's load. All the while a client asks over HTTP, in SQL and through the follower.
"""

import argparse
import multiprocessing
import os
import resource
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

import httpx
import numpy as np

import pathrank
from pathrank.db import embedded, scalar
from pathrank.demo.drivers import DAY_COUNT, DRIVER_COUNT, SimulatedTrip, Traffic
from pathrank.demo.streets import lay_out
from pathrank.demo.town import RADIUS_M, write_roads, write_trips

ENDS = "ST_Point(-5.006, 45.496, 4326), ST_Point(-4.994, 45.504, 4326)"
FORGOTTEN = 6  # the driver, from 0
LINKS_REDRAWN = 4
BAD_DAYS = "wild van", "wrong clock", "broken file", "forgotten option", "late undo"
FILES_ZONE, FILES_AHEAD = (
    "Etc/GMT-9",
    timedelta(hours=9),
)  # the files' times are on this clock, and do not say so
WILD_TRIPS, FIRST_WILD_NUMBER = 500, 10**6
ALL_TIMES = "SELECT sum(travel_time_s) FROM active_edge_cost WHERE slot = 1"


@dataclass
class Outcome:
    requests: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)
    kills: int = 0
    trips_missing_or_doubled: int = 0
    bad_days: list[tuple[str, float]] = field(default_factory=list)  # each with the change of all roads' time
    slowing: list[float] = field(
        default_factory=list
    )  # by day since it began: the slow road's time over its old one
    cpu_s: list[float] = field(default_factory=list)  # by day, of Python
    megabytes: list[float] = field(default_factory=list)
    trips: list[int] = field(default_factory=list)

    def __str__(self) -> str:
        quarters = np.array_split(np.arange(len(self.cpu_s)), 4)
        return "\n".join(
            [
                f"Requests: {dict(self.requests)}; {len(self.failures)} failed {self.failures[:3]}",
                f"Commands killed: {self.kills}; trips missing or doubled: {self.trips_missing_or_doubled}",
                *(
                    f"{kind}: {len(changes)} times, moving all roads' time by at most {max(map(abs, changes)):.1%}"
                    for kind in BAD_DAYS
                    if (changes := [change for played, change in self.bad_days if played == kind])
                ),
                f"The slow road's time, week by week: {np.round(self.slowing[6::7][:12], 2).tolist()}",
                *(
                    f"To day {days[-1] + 1}: {self.trips[days[-1]]:,} trips, {self.megabytes[days[-1]]:.0f} MB, "
                    f"{np.median(np.array(self.cpu_s)[days]):.1f} s of Python's CPU on the median day"
                    for days in quarters
                ),
            ]
        )


def ask_until(stop: threading.Event, database: str, address: str, outcome: Outcome, pause_s: float) -> None:
    with pathrank.connect(database) as conn, httpx.Client(base_url=address, timeout=60) as http:

        def by_follower() -> bool:
            query_id = scalar(
                conn, f"INSERT INTO asked_query (origin, destination) VALUES ({ENDS}) RETURNING id"
            )
            deadline = time.monotonic() + 120
            while scalar(conn, "SELECT status FROM asked_query WHERE id = %s", [query_id]) == "new":
                if stop.wait(0.1) or time.monotonic() > deadline:
                    return stop.is_set()
            is_ranked = scalar(conn, "SELECT count(*) FROM asked_ranking WHERE query_id = %s", [query_id])
            conn.execute("DELETE FROM asked_query WHERE id = %s", [query_id])
            return bool(is_ranked)

        ways: dict[str, Callable[[], object]] = {
            "http": lambda: http.get("/route/v1/car/-5.006,45.496;-4.994,45.504").raise_for_status(),
            "sql": lambda: scalar(conn, f"SELECT count(*) FROM rank_routes({ENDS})"),
            "stored": lambda: scalar(
                conn, "SELECT count(*) FROM asked_ranking WHERE query_name = 'standing'"
            ),
            "follower": by_follower,
        }
        while not stop.wait(pause_s):
            for way, ask in ways.items():
                outcome.requests[way] += 1
                try:
                    if not ask():
                        outcome.failures.append(f"{way}: no route")
                except Exception as error:
                    outcome.failures.append(f"{way}: {error}")


@contextmanager
def clients(database: str, outcome: Outcome, pause_s: float) -> Iterator[None]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with ExitStack() as stack:
        for arguments in ["serve", "--port", str(port)], ["score", "--follow"]:
            process = stack.enter_context(
                subprocess.Popen([sys.executable, "-m", "pathrank", *arguments, "--database", database])
            )
            stack.callback(process.terminate)
        transport = httpx.HTTPTransport(retries=9)  # until the server listens
        with httpx.Client(transport=transport) as http:
            http.get(f"http://127.0.0.1:{port}/")
        stop = threading.Event()
        asker = threading.Thread(
            target=ask_until, args=(stop, database, f"http://127.0.0.1:{port}", outcome, pause_s)
        )
        asker.start()
        stack.callback(asker.join)
        stack.callback(stop.set)
        yield


def do(database: str, command: str, file: Path, time_zone: str | None) -> None:
    with pathrank.connect(database) as conn:
        if command == "update":
            pathrank.update(conn, file, trip_options=pathrank.TripOptions(time_zone=time_zone), workers=1)
        else:
            pathrank.ingest_roads(conn, file, replace=True)


def write_log(file: Path, trips: list[SimulatedTrip], first_number: int) -> Path:
    write_trips(file, (trip._replace(depart_at=trip.depart_at + FILES_AHEAD) for trip in trips), first_number)
    file.write_text(file.read_text().replace("Z,", ","))
    return file


def flood(trip: SimulatedTrip) -> list[SimulatedTrip]:
    """One van drives this trip all day, at three times its pace."""
    midnight = trip.depart_at.replace(hour=0, minute=0)
    wild = trip._replace(driver=DRIVER_COUNT, fix_times_s=trip.fix_times_s / 3)
    return [
        wild._replace(depart_at=midnight + timedelta(seconds=170 * number)) for number in range(WILD_TRIPS)
    ]


def play(
    database: str,
    folder: Path,
    *,
    days: int,
    trips_per_day: int,
    first_days: int,
    month_days: int,
    bad_every_days: int,
    kill_share: float,
    pause_s: float,
) -> Outcome:
    """The road slows after a third of the days, and the driver is forgotten after three quarters."""
    random, outcome, expected = np.random.default_rng(0), Outcome(), {}
    links = lay_out(random, RADIUS_M["small"])
    traffic, roads = Traffic(random, links, RADIUS_M["small"]), folder / "town.osm.pbf"
    # The killed commands are forks of a process that has made its imports, so that kills meet the work.
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(["pathrank.api", "pathrank.upkeep.newer_map"])

    (logs := folder / "logs").mkdir()

    def add_days(first_day: int, day_count: int, bad_day: str | None = None) -> Path:
        trips: list[SimulatedTrip] = []
        for day in range(first_day, first_day + day_count):
            for trip in traffic.trips(trips_per_day, range(day % DAY_COUNT, day % DAY_COUNT + 1)):
                trips.append(trip._replace(depart_at=trip.depart_at + timedelta(day - day % DAY_COUNT)))
        first_number = len(expected) + 1
        expected.update(enumerate(trips, first_number))
        if bad_day == "wild van":
            write_log(logs / "wild-van.csv", flood(trips[0]), FIRST_WILD_NUMBER)
        if bad_day == "wrong clock":  # one trip is 1,024 weeks early, and one more comes in 2099
            trips[0] = trips[0]._replace(depart_at=trips[0].depart_at - timedelta(weeks=1024))
            trips.append(trips[1]._replace(depart_at=trips[1].depart_at.replace(2099, 1, 1)))
        return write_log(logs / f"day-{first_day}.csv", trips, first_number)

    def run(command: str, file: Path, time_zone: str | None = FILES_ZONE) -> None:
        if random.random() < kill_share:
            (doomed := forks.Process(target=do, args=(database, command, file, time_zone))).start()
            doomed.join(random.uniform(0, 2 * took_s))
            outcome.kills += doomed.is_alive()
            doomed.kill()
            doomed.join()
        do(database, command, file, time_zone)

    def night(day: int, bad_day: str | None) -> None:
        file = add_days(first_days + day, 1, bad_day)
        whole = file.read_text()
        if bad_day == "broken file":
            file.write_text(whole[: whole.index("\n", len(whole) // 2) - 3])
            (logs / f"empty-{day}.csv").touch()
        if bad_day == "late undo":
            pathrank.forget_trips(conn, source=logs / "wild-van.csv")
        run("update", logs, None if bad_day == "forgotten option" else FILES_ZONE)
        file.write_text(whole)

    write_roads(roads, links, traffic.banned_left_turns)
    with pathrank.connect(database) as conn:
        pathrank.run(
            conn,
            roads,
            add_days(0, first_days),
            trip_options=pathrank.TripOptions(time_zone=FILES_ZONE),
            workers=1,
        )
        pathrank.activate(conn, pathrank.get_model(conn, "default"))
        pathrank.unpin(conn)
        pathrank.rank_queries(conn, [pathrank.Query("standing", -5.006, 45.496, -4.994, 45.504)])
        busiest = scalar(
            conn, "SELECT name FROM road_preference GROUP BY name ORDER BY sum(trip_count * length_m) DESC"
        )
        its_time = """SELECT sum(cost.travel_time_s) FROM active_edge_cost AS cost JOIN edge ON id = edge_id
                      WHERE slot = 1 AND name = %s"""
        took_s = 3.0
        with clients(database, outcome, pause_s):
            for day in range(days):
                if day == days // 3:
                    old_s = scalar(conn, its_time, [busiest])
                    traffic.slow_down(busiest, 2)
                if day == 3 * days // 4:
                    pathrank.forget_trips(conn, driver=f"driver-{FORGOTTEN + 1:02}")
                if day % month_days == month_days - 1:
                    for link in random.choice(len(links), LINKS_REDRAWN):
                        xy_m = links[link].xy_m
                        links[link] = links[link]._replace(
                            xy_m=np.insert(xy_m, 1, xy_m[:2].mean(axis=0) + 1, axis=0)
                        )
                    write_roads(roads, links, traffic.banned_left_turns)
                    run("roads", roads)
                turn, day_of_turn = divmod(day, bad_every_days)
                is_bad = day_of_turn == bad_every_days - 1 and turn < days // bad_every_days // len(
                    BAD_DAYS
                ) * len(BAD_DAYS)
                bad_day, before_s = (
                    BAD_DAYS[turn % len(BAD_DAYS)] if is_bad else None,
                    scalar(conn, ALL_TIMES),
                )
                started, started_s = resource.getrusage(resource.RUSAGE_SELF).ru_utime, time.monotonic()
                night(day, bad_day)
                took_s = min(time.monotonic() - started_s, 1.5 * took_s)
                outcome.cpu_s.append(resource.getrusage(resource.RUSAGE_SELF).ru_utime - started)
                outcome.megabytes.append(scalar(conn, "SELECT pg_database_size(current_database())") / 1e6)
                outcome.trips.append(scalar(conn, "SELECT count(*) FROM trip"))
                if bad_day:
                    outcome.bad_days.append((bad_day, scalar(conn, ALL_TIMES) / before_s - 1))
                if day >= days // 3:
                    outcome.slowing.append(scalar(conn, its_time, [busiest]) / old_s)
        rows = conn.execute("SELECT name, depart_at AT TIME ZONE 'UTC' FROM trip WHERE status <> 'new'")
        stored = Counter((int(name[5:]), depart_at) for name, depart_at in rows)
        # The simulated days lie in the past, so the forgotten driver's later trips are left out too.
        wanted = Counter(
            (number, trip.depart_at) for number, trip in expected.items() if trip.driver != FORGOTTEN
        )
        outcome.trips_missing_or_doubled = ((stored - wanted) + (wanted - stored)).total()
    return outcome


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--trips", type=int, default=8, help="a day")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PATHRANK_HOME"] = f"{scratch}/home"
        try:
            print(
                play(
                    "year",
                    Path(scratch),
                    days=given.days,
                    trips_per_day=given.trips,
                    first_days=28,
                    month_days=30,
                    bad_every_days=12,
                    kill_share=0.08,
                    pause_s=4,
                )
            )
        finally:
            embedded.stop()
