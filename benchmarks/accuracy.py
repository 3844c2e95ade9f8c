"""How close are the ranked routes to those really driven, in three cities and with little history?

    python -m benchmarks.accuracy DATA_FOLDER [--city porto] [--part scores|history]

Prints the tables of docs/accuracy.md. The scorer is `score_routes.py`, beside the data folder. Databases
whose names start with --prefix are kept, and finished work is not done again.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import shapely

from pathrank import Answer, Route, TripOptions, connect, rank_queries, read_queries, run, write_answers
from pathrank.candidates.stage import cross_fitted_samples
from pathrank.costs.base import store_base_costs
from pathrank.costs.sets import cost_set_of
from pathrank.costs.stage import learn_costs
from pathrank.costs.times.errors import time_errors
from pathrank.db import Connection, database_url, scalar
from pathrank.db.connection import open_connection
from pathrank.evaluate.measures import calibration
from pathrank.evaluate.trial import top1_by_trip
from pathrank.history.plan import make_plan
from pathrank.progress import say
from pathrank.queries import Query
from pathrank.rankers.models import get_model
from pathrank.rankers.offers import choose_offers
from pathrank.rankers.registry import load_ranker
from pathrank.rankers.stream import stream, unchanged
from pathrank.upkeep.retrain import train_default

CITIES = {
    "porto": ("roads.osm.pbf", "trips.csv", None),
    "shanghai": ("roads.geojson", "paths.csv", None),
    "san_francisco": ("roads.geojson", "fixes-*.parquet", "occupied"),
}
HISTORY_SIZES = 100, 1000, 10_000
RANK_ROUTES = """
    SELECT rank, ranker, score, probability, length_m, travel_time_s, fuel_ml, ST_AsBinary(geom)
    FROM rank_routes(ST_Point(%s, %s, 4326), ST_Point(%s, %s, 4326), %s, %s)
"""
KEEP_SOME_TRIPS = """
    TRUNCATE cost_set, route_query CASCADE;
    DELETE FROM trip WHERE id NOT IN (SELECT id FROM trip WHERE status = 'usable' ORDER BY md5(name) LIMIT {count});
    UPDATE trip SET split = NULL;
"""


def in_sql(conn: Connection, one: Query) -> Answer:
    arguments = one.from_lon, one.from_lat, one.to_lon, one.to_lat, one.depart_at, one.driver_id
    return Answer(
        one, [Route(*row, shapely.from_wkb(line)) for *row, line in conn.execute(RANK_ROUTES, arguments)]
    )


def scored(conn: Connection, city: Path, by: str | None) -> dict[str, float]:
    queries = read_queries(city / "queries.csv", time_zone="UTC")
    answers = (
        [in_sql(conn, one) for one in queries] if by == "rank_routes" else rank_queries(conn, queries, by=by)
    )
    with tempfile.TemporaryDirectory() as folder:
        routes = Path(folder) / "routes.geojson"
        write_answers(answers, routes)
        scorer = city.parents[1] / "score_routes.py"
        return json.loads(subprocess.check_output([sys.executable, scorer, city / "truth.geojson", routes]))


def print_scores(conn: Connection, city: Path) -> None:
    for by in "fastest", "costs", "rank_routes", None:
        print(f"{city.name}, {by or 'active: ' + get_model(conn).name}: {scored(conn, city, by)}", flush=True)


def print_test_figures(conn: Connection, city: Path) -> None:
    plan = make_plan(conn)
    test, firsts = cross_fitted_samples(conn, plan).test, []
    for name in "costs", "default":
        ranker = load_ranker(conn, get_model(conn, f"{name}-held-out"))
        firsts.append(top1_by_trip(conn, ranker, test))
        pairs = []
        for choices in stream(conn, [test], unchanged):
            offers = choose_offers(choices, ranker.predict(choices), 3)
            pairs.append([offers.score, choices.label[offers.path]])
        fifths = calibration(*np.hstack(pairs))
        gap = max(abs(fifth["score"] - fifth["similarity"]) for fifth in fifths)
        print(
            f"{city.name}, {name} on test trips: top1 {firsts[-1].mean():.3f}, worst fifth off by {gap:.3f}"
        )
    gain = firsts[1] - firsts[0]
    print(f"{city.name}, gain over the costs: {gain.mean():+.3f} ± {gain.std() / len(gain) ** 0.5:.3f}")
    print(f"{city.name}, travel times: {time_errors(conn, cost_set_of(conn, plan.held_out))}", flush=True)


def print_small_histories(database: str, city: Path, usable: int) -> None:
    """Each size is a random part of the matched history, learned from afresh."""
    with open_connection(database_url("postgres")) as admin:
        for count in (size for size in reversed(HISTORY_SIZES) if size <= usable):
            smaller = f"{database}_{count}"
            if not scalar(admin, "SELECT true FROM pg_database WHERE datname = %s", [smaller]):
                admin.execute(f'CREATE DATABASE "{smaller}" TEMPLATE "{database}"')
            with connect(smaller) as conn:
                if scalar(conn, "SELECT count(*) FROM trip") != count:
                    with conn.transaction():
                        conn.execute(KEEP_SOME_TRIPS.format(count=count))
                        store_base_costs(conn)
                    conn.execute("VACUUM ANALYZE")
                learn_costs(conn)
                active = train_default(conn).active
                print(f"{city.name}, {count:,} trips, {active.name}: {scored(conn, city, None)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--city", choices=CITIES, action="append")
    parser.add_argument("--part", choices=["scores", "history"], action="append")
    parser.add_argument("--prefix", default="accuracy")
    arguments = parser.parse_args()
    parts = arguments.part or ["scores", "history"]
    for name in arguments.city or CITIES:
        city, database = arguments.data.resolve() / name, f"{arguments.prefix}_{name}"
        roads, trips, flag = CITIES[name]
        with connect(database) as conn:
            say(str(run(conn, city / roads, city / trips, trip_options=TripOptions(trip_flag=flag))))
            usable = scalar(conn, "SELECT count(*) FROM driven_route")
            if "scores" in parts:
                print_scores(conn, city)
                print_test_figures(conn, city)
        if "history" in parts:
            print_small_histories(database, city, usable)


if __name__ == "__main__":
    main()
