"""How close are the ranked routes to those really driven?

    python -m benchmarks.accuracy DATA_FOLDER [--city porto] [--part scores|headings|agreement|away]

Prints the figures of docs/accuracy.md. Databases whose names start with --prefix are kept, and finished work is not
done again.
"""

import argparse
import json
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyproj
import shapely

from benchmarks.scorer import score
from pathrank import Answer, Route, TripOptions, connect, rank_queries, read_queries, run, write_answers
from pathrank.candidates.stage import candidate_set
from pathrank.costs.sets import load_costs, store_costs
from pathrank.db import Connection
from pathrank.network.graph import load_graph, stored_edges
from pathrank.progress import say
from pathrank.queries import Query
from pathrank.rankers.models import find_model, get_model, store_model
from pathrank.score.fresh import NoRoute, as_question, rank_fresh
from pathrank.score.stored import Scorer

CITIES = {
    "porto": ("roads.osm.pbf", "trips.csv", None),
    "shanghai": ("roads.geojson", "paths.csv", None),
    "san_francisco": ("roads.geojson", "fixes-*.parquet", "occupied"),
    "porto_2014": ("roads.geojson.gz", "paths.csv.gz", None),
    "chicago": ("roads.geojson", "days", None),
}
OBSERVED = "fastest-by-observed-times"
QUERIES_ASKED_ALONE = 200
RANK_ROUTES = """
    SELECT rank, ranker, score, probability, length_m, travel_time_s, fuel_ml, ST_AsBinary(geom)
    FROM rank_routes(ST_Point(%s, %s, 4326), ST_Point(%s, %s, 4326), %s, %s)
"""


def in_sql(conn: Connection, one: Query) -> Answer:
    arguments = one.from_lon, one.from_lat, one.to_lon, one.to_lat, one.depart_at, one.driver_id
    return Answer(
        one, [Route(*row, shapely.from_wkb(line)) for *row, line in conn.execute(RANK_ROUTES, arguments)]
    )


def city_queries(city: Path, name: str = "queries.csv") -> list[Query]:
    return read_queries(city / name, time_zone="UTC")


def scored(city: Path, answers: Sequence[Answer]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        write_answers(answers, Path(folder) / "routes.geojson")
        return score(city / "truth.geojson", Path(folder) / "routes.geojson")


def add_observed_baseline(conn: Connection) -> None:
    """The strongest simple rival: the fastest route by the times that the fleet was seen to take."""
    if find_model(conn, name=OBSERVED):
        return
    graph, learned = load_graph(conn), get_model(conn, "costs")
    costs, edges = load_costs(conn, learned.cost_set_id), stored_edges(graph)
    penalties_s = np.broadcast_to(graph.turn_penalty_s, costs.turn_cost_s.shape).astype(np.float32)
    timed = costs._replace(edge_cost_s=costs.travel_time_s, turn_cost_s=penalties_s, reach_m=None)
    least_per_m = float((costs.travel_time_s[:, edges] / graph.length_m[edges]).min())
    no_trips = np.zeros(0, np.int64)
    set_id = store_costs(
        conn, graph, timed, purpose="held_out", digest=OBSERVED, trip_ids=no_trips, cost_per_m=least_per_m
    )
    store_model(
        conn,
        name=OBSERVED,
        kind="least_cost",
        candidate_set_id=candidate_set(conn, set_id, {"name": "layers", "measure": "cost", "layers": 1}),
        training_set_ids=[],
        fingerprint=OBSERVED,
        trip_ids=no_trips,
        settings={},
        figures={},
    )


def print_scores(
    conn: Connection, city: Path, names: Sequence[str] = ("fastest", OBSERVED, "costs", "default")
) -> None:
    add_observed_baseline(conn)
    for by in names:
        print(f"{city.name}, {by}: {scored(city, rank_queries(conn, city_queries(city), by=by))}", flush=True)


def print_headings(conn: Connection, city: Path) -> None:
    """Each query is told the direction of the first segment of its true line, and then of the last too."""
    headings, earth = {}, pyproj.Geod(ellps="WGS84")
    for feature in json.loads((city / "truth.geojson").read_text(encoding="utf-8"))["features"]:
        if feature["geometry"]["type"] != "LineString":
            return
        points = shapely.remove_repeated_points(shapely.geometry.shape(feature["geometry"])).coords
        ends = [earth.inv(*points[first], *points[first + 1])[0] % 360 for first in (0, -2)]
        headings[feature["properties"]["query_id"]] = ends
    for label, names in ("the origin's heading", ["from_heading"]), ("both", ["from_heading", "to_heading"]):
        queries = [
            replace(one, **dict(zip(names, headings[one.name], strict=False))) for one in city_queries(city)
        ]
        print(
            f"{city.name}, with {label}: {scored(city, rank_queries(conn, queries, by='default'))}",
            flush=True,
        )


def print_agreement(conn: Connection, city: Path, count: int = QUERIES_ASKED_ALONE) -> None:
    """How often a query asked alone, as over HTTP or in SQL, gets the first route that it got in the file."""
    queries, scorer = city_queries(city), Scorer(conn, get_model(conn, "default"))

    def as_served(one: Query) -> Answer:
        try:
            return Answer(one, rank_fresh(conn, scorer, as_question(one), 3).routes(conn))
        except NoRoute:
            return Answer(one)

    for by, ask_alone in ("default", as_served), ("costs", lambda one: in_sql(conn, one)):
        same = [
            [route.line for route in answer.routes[:1]]
            == [route.line for route in ask_alone(answer.query).routes[:1]]
            for answer in rank_queries(conn, queries, by=by)[:count]
        ]
        print(f"{city.name}, {by}: {sum(same)} of {len(same)} first routes are the same alone", flush=True)


def print_away(conn: Connection, city: Path) -> None:
    """For pairs of random places, the first route's length against the fastest route's."""
    if not (city / "random_pairs.csv").exists():
        return
    queries = city_queries(city, "random_pairs.csv")
    fastest = rank_queries(conn, queries, by="fastest")
    for by in "costs", "default":
        pairs = zip(rank_queries(conn, queries, by=by), fastest, strict=True)
        ratios = np.array(
            [one.routes[0].length_m / other.routes[0].length_m for one, other in pairs if one.routes]
        )
        print(
            f"{city.name}, {by}: of {len(ratios)} first routes, {(ratios > 1.25).sum()} are over 1.25 times as long "
            f"as the fastest, and {(ratios > 1.5).sum()} over 1.5 times",
            flush=True,
        )


PARTS = {"scores": print_scores, "headings": print_headings, "agreement": print_agreement, "away": print_away}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--city", choices=CITIES, action="append")
    parser.add_argument("--part", choices=PARTS, action="append")
    parser.add_argument("--prefix", default="accuracy")
    arguments = parser.parse_args()
    for name in arguments.city or CITIES:
        city, database = arguments.data.resolve() / name, f"{arguments.prefix}_{name}"
        roads, trips, flag = CITIES[name]
        with connect(database) as conn:
            say(str(run(conn, city / roads, city / trips, trip_options=TripOptions(trip_flag=flag))))
            for part in arguments.part or PARTS:
                PARTS[part](conn, city)


if __name__ == "__main__":
    main()
