"""The figures of docs/daily.md: python -m benchmarks.daily DATA_FOLDER [ROW ...]

`days` learns all but the last five of Chicago's days, and adds those one by one.
`bad-days` gives Chicago simulated floods of trips, and undoes a load late.
`maps` changes the maps of Shanghai and Porto under a trained model.
"""

import csv
import json
import random
import tempfile
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import osmium

from benchmarks.accuracy import CITIES, city_queries, scored
from benchmarks.bench import Bench, run_rows
from benchmarks.meters import measured
from pathrank import connect, rank_queries
from pathrank.db import scalar

UPDATES = 5
DIRECT_TRIPS = "SELECT array_agg(name) FROM trip JOIN driven_route ON trip_id = id AND leg = 0"


def tell(label: str, database: str, city: Path) -> None:
    with connect(database) as conn:
        print(f"{label}: {scored(city, rank_queries(conn, city_queries(city)))}")


def first_routes(database: str, city: Path) -> dict[str, object]:
    with connect(database) as conn:
        answers = rank_queries(conn, city_queries(city, "random_pairs.csv"))
    return {one.query.name: one.routes[0].line for one in answers if one.routes}


def days(bench: Bench) -> None:
    city, daily = bench.data / "chicago", bench.new_database("daily")
    files = sorted((city / "days").glob("*.csv"))
    print(f"The first run: {measured(daily, 'run', city / 'roads.geojson', *files[:-UPDATES])}")
    before = first_routes(daily, city)
    for file in files[-UPDATES:]:
        job, after = measured(daily, "update", file), first_routes(daily, city)
        print(
            f"{file.stem}: {job}; {np.mean([after[name] == before[name] for name in before]):.1%} of first routes kept"
        )
        before = after
    tell("Day by day", daily, city)
    tell("All at once", bench.learned("chicago"), city)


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


def bad_days(bench: Bench) -> None:
    city, sound = bench.data / "chicago", bench.new_database("sound")
    *files, last_file = sorted((city / "days").glob("*.csv"))
    measured(sound, "run", city / "roads.geojson", *files)
    tell("No bad day", sound, city)
    with connect(sound) as conn:
        direct = scalar(conn, DIRECT_TRIPS)
    fixes = (fix for file in files for fix in csv.DictReader(file.read_text().splitlines()))
    trips = [list(some) for name, some in groupby(fixes, itemgetter("trip_id")) if name in direct]
    trips = [one for one in trips if 300 < int(one[-1]["time"]) - int(one[0]["time"]) < 500]
    start_s = int(trips[-1][0]["time"]) // 86_400 * 86_400 + 2 * 86_400 + 6 * 3600
    floods = {
        "Many routes at three times the pace, with no driver's id": [(trips, 3, "")],
        "One route at 1.4 times the pace on four days, with no driver's id": [(trips[:1], 1.4, "")] * 4,
        "One van on one route at three times the pace, on four days": [(trips[:1], 3, "wild")] * 4,
        "The same on one day": [(trips[:1], 3, "wild")],
    }
    with tempfile.TemporaryDirectory() as folder:
        for label, flood_days in floods.items():
            flooded = bench.new_database("flooded", sound)
            for day, (driven, pace, van) in enumerate(flood_days):
                file = write_flood(
                    Path(folder, f"flood-{day}.csv"), driven, start_s + 86_400 * day, pace, van
                )
                measured(flooded, "update", file)
            tell(label, flooded, city)
        for arguments in ("update", last_file), ("forget", "--source", file), ("update",):
            measured(flooded, *arguments)
    tell("Then a good day, an undo and an update", flooded, city)


def cut_and_shuffled(roads: Path, _: str, target: Path) -> None:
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


def renumbered_and_thinned(roads: Path, database: str, target: Path) -> None:
    """One way in a hundred gets a new id, and as many of the undriven ones are removed."""
    with connect(database) as conn:
        driven, draw = (
            set(scalar(conn, "SELECT array_agg(DISTINCT road_id) FROM matched_edge")),
            random.Random(0),
        )
    with osmium.SimpleWriter(str(target)) as writer:
        for item in osmium.FileProcessor(str(roads)):
            lot = draw.random() if item.is_way() else 1
            if lot < 0.01:
                writer.add(item.replace(id=10**10 + item.id))
            elif lot >= 0.02 or str(item.id) in driven:
                writer.add(item)


def maps(bench: Bench) -> None:
    for name, change in ("porto", renumbered_and_thinned), ("shanghai", cut_and_shuffled):
        city, roads, database = (
            bench.data / name,
            CITIES[name][0],
            bench.new_database("maps", bench.learned(name)),
        )
        tell(f"{name}, before", database, city)
        with tempfile.TemporaryDirectory() as folder:
            change(city / roads, database, Path(folder, roads))
            measured(database, "ingest", "roads", Path(folder, roads), "--replace")
        tell(f"{name}, after", database, city)


if __name__ == "__main__":
    run_rows(__doc__, days, bad_days, maps)
