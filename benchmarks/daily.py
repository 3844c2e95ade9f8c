"""Daily use on real data: python -m benchmarks.daily DATA_FOLDER {days,bad-days,maps}

`days` learns all but the last five of Chicago's days, and adds those one by one.
`bad-days` gives Chicago simulated floods of trips, and undoes a load late.
`maps` changes the maps of Shanghai and Porto under a trained model.
"""

import argparse
import csv
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import osmium
import psutil

import pathrank
from benchmarks.scorer import score
from pathrank.db import embedded, scalar
from pathrank.db.connection import open_connection

UPDATES = 5


class Fleet:
    """A database of its own, and the commands on it."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder = name, folder

    def cpu_s(self, *arguments: object) -> float:
        """Run a command. The time includes its start, its workers and the server's sessions."""
        pathrank.database_url(self.name)
        server = psutil.Process(int((embedded.home() / "postgres" / "postmaster.pid").read_text().split()[0]))

        def so_far() -> float:
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) + sum(server.cpu_times()[2:4])

        started = so_far()
        command = [sys.executable, "-m", "pathrank", *map(str, arguments), "--database", self.name]
        subprocess.run(command, check=True, stdout=sys.stderr)
        return so_far() - started

    def value(self, statement: str) -> object:
        with pathrank.connect(self.name) as conn:
            return scalar(conn, statement)

    def first_routes(self, queries: Path) -> dict[str, object]:
        with pathrank.connect(self.name) as conn:
            zone = scalar(conn, "SELECT time_zone FROM network")
            answers = pathrank.rank_queries(conn, pathrank.read_queries(queries, time_zone=zone))
            pathrank.write_answers(answers, self.folder / "routes.geojson")
        return {one.query.name: one.routes[0].line for one in answers if one.routes}

    def scores(self, city: Path) -> dict[str, float]:
        self.first_routes(city / "queries.csv")
        return score(city / "truth.geojson", self.folder / "routes.geojson")

    def top1(self, city: Path) -> float:
        return self.scores(city)["top1"]

    def copy(self, name: str) -> "Fleet":
        with open_connection(pathrank.database_url("postgres")) as admin:
            admin.execute(f"CREATE DATABASE {name} TEMPLATE {self.name}")
        return Fleet(name, self.folder)


def days(data: Path, folder: Path) -> None:
    city, size = data / "chicago", "SELECT pg_database_size(current_database())"
    files, roads = sorted((city / "days").glob("*.csv")), city / "roads.geojson"
    daily, at_once = Fleet("daily", folder), Fleet("at_once", folder)
    run_s = daily.cpu_s("run", roads, *files[:-UPDATES])
    first_size = daily.value(size)
    first = before = daily.first_routes(city / "random_pairs.csv")
    for file in files[-UPDATES:]:
        cpu_s, after = daily.cpu_s("update", file), daily.first_routes(city / "random_pairs.csv")
        kept, kept_of_first = (np.mean([after[name] == old[name] for name in old]) for old in (before, first))
        print(
            f"{file.stem}: {cpu_s:.1f} s of CPU, {cpu_s / run_s:.2f} of the first run's {run_s:.0f} s;",
            f"{kept:.1%} of first routes kept ({kept_of_first:.1%} since the start);",
            f"{daily.value(size) / first_size:.2f} of the first size",
        )
        before = after
    at_once.cpu_s("run", roads, *files)
    print(f"top1: {daily.top1(city):.3f} day by day, {at_once.top1(city):.3f} all at once")


def write_flood(
    file: Path, trips: list[list[dict[str, str]]], start_s: int, pace: float, van: str = ""
) -> Path:
    """500 trips, one after another, that repeat these at so many times their pace."""
    with file.open("w") as stream:
        stream.write("trip_id,driver_id,time,lon,lat\n")
        for number in range(500):
            fixes = trips[number % len(trips)]
            for fix in fixes:
                time_s = start_s + 170 * number + (int(fix["time"]) - int(fixes[0]["time"])) / pace
                stream.write(f"{file.stem}-{number},{van},{time_s:.1f},{fix['lon']},{fix['lat']}\n")
    return file


def bad_days(data: Path, folder: Path) -> None:
    city = data / "chicago"
    *files, last_file = sorted((city / "days").glob("*.csv"))
    sound = Fleet("sound", folder)
    sound.cpu_s("run", city / "roads.geojson", *files)
    direct = sound.value("SELECT array_agg(name) FROM trip JOIN driven_route ON trip_id = id AND leg = 0")
    fixes = (fix for file in files for fix in csv.DictReader(file.read_text().splitlines()))
    trips = [list(some) for name, some in groupby(fixes, itemgetter("trip_id")) if name in direct]
    trips = [one for one in trips if 300 < int(one[-1]["time"]) - int(one[0]["time"]) < 500]
    start_s = int(trips[-1][0]["time"]) // 86_400 * 86_400 + 2 * 86_400 + 6 * 3600

    def tell(label: str, fleet: Fleet) -> None:
        figures = fleet.scores(city)
        print(f"{label}: top1 {figures['top1']:.3f}, time_error {figures['time_error']:.3f}", flush=True)

    tell("Before", sound)
    floods = {
        "One van, one route, at three times the pace": [(trips[:1], 3, "wild")],
        "The same with no driver's id": [(trips[:1], 3, "")],
        "The same at 1.4 times the pace": [(trips[:1], 1.4, "")],
        "One van, many routes, at three times the pace": [(trips, 3, "wild")],
        "No driver's id, many routes, at three times the pace": [(trips, 3, "")],
        "One van and route on four days running": [(trips[:1], 3, "wild")] * 4,
        "The same with no driver's id, at 1.4 times the pace": [(trips[:1], 1.4, "")] * 4,
    }
    for number, (label, flood_days) in enumerate(floods.items()):
        fleet = sound.copy(f"flood_{number}")
        for day, (driven, pace, van) in enumerate(flood_days):
            fleet.cpu_s(
                "update", write_flood(folder / f"flood-{day}.csv", driven, start_s + 86_400 * day, pace, van)
            )
        tell(label, fleet)

    late = Fleet("flood_0", folder)
    late.cpu_s("update", last_file)
    tell("The first of those, and then a good day", late)
    late.cpu_s("forget", "--source", folder / "flood-0.csv")
    rolled_back = late.copy("rolled_back")
    late.cpu_s("update")
    tell("Undone late, and updated", late)
    rolled_back.cpu_s("rollback")
    rolled_back.cpu_s("update")
    tell("Undone late, rolled back and updated", rolled_back)


def cut_and_shuffled(roads: Path, _: Fleet, target: Path) -> None:
    """One line in twenty is cut in two under new ids, and the file's order changes."""
    collection, draw = json.loads(roads.read_text()), random.Random(0)
    for number, feature in enumerate(draw.sample(collection["features"], len(collection["features"]) // 20)):
        points, old = feature["geometry"]["coordinates"], feature["properties"]
        half = len(points) // 2
        middle, junction = np.mean(points[half - 1 : half + 1], axis=0).tolist(), 10**12 + number
        line = {"type": "LineString", "coordinates": [middle, *points[half:]]}
        collection["features"].append(
            {
                "type": "Feature",
                "properties": old | {"id": 10**6 + number, "source": junction},
                "geometry": line,
            }
        )
        feature["properties"] = old | {"id": 2 * 10**6 + number, "target": junction}
        feature["geometry"]["coordinates"] = [*points[:half], middle]
    draw.shuffle(collection["features"])
    target.write_text(json.dumps(collection))


def renumbered_and_thinned(roads: Path, fleet: Fleet, target: Path) -> None:
    """One way in a hundred gets a new id, and as many of the undriven ones are removed."""
    driven, draw = set(fleet.value("SELECT array_agg(DISTINCT road_id) FROM matched_edge")), random.Random(0)
    with osmium.SimpleWriter(str(target)) as writer:
        for item in osmium.FileProcessor(str(roads)):
            lot = draw.random() if item.is_way() else 1
            if lot < 0.01:
                writer.add(item.replace(id=10**10 + item.id))
            elif lot >= 0.02 or str(item.id) in driven:
                writer.add(item)


def maps(data: Path, folder: Path) -> None:
    for name, roads, trips, change in (
        ("porto", "roads.osm.pbf", "trips.csv", renumbered_and_thinned),
        ("shanghai", "roads.geojson", "paths.csv", cut_and_shuffled),
    ):
        city, fleet = data / name, Fleet(name, folder)
        if not fleet.value("SELECT count(*) FROM network"):
            fleet.cpu_s("run", city / roads, city / trips)
        before = fleet.top1(city)
        change(city / roads, fleet, folder / roads)
        cpu_s = fleet.cpu_s("ingest", "roads", folder / roads, "--replace")
        print(f"{name}: top1 {before:.3f} before and {fleet.top1(city):.3f} after, in {cpu_s:.0f} s of CPU")


if __name__ == "__main__":
    parts = {"days": days, "bad-days": bad_days, "maps": maps}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("PATHRANK_HOME", f"{scratch}/home")
        try:
            parts[options.part](options.data.resolve(), Path(scratch))
        finally:
            embedded.stop()
