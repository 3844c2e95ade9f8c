"""Large maps, all generated: loading one, long routes on it, and learning from a real city inside one."""

import json
import tempfile
from pathlib import Path

import numpy as np
from psycopg.rows import dict_row

from benchmarks.bench import Bench
from benchmarks.meters import measured
from benchmarks.region import City, Plane, region_features, region_roads
from benchmarks.speed_queries import RANK_ROUTES, in_turn, print_ratio
from pathrank.db import connect, scalar

EDGES, FAR_M, FAR_QUERIES, TIMES_THE_CITY = 1_040_000, 50_000, 20, 20
DIJKSTRA = """
    SELECT * FROM pgr_dijkstra('SELECT id, source, target, travel_time_s AS cost FROM edge', %s::bigint, %s::bigint)
"""
FAR_PAIRS = """
    WITH place AS (
        SELECT row_number() OVER () AS number, source, ST_StartPoint(geom) AS at
        FROM (SELECT * FROM edge WHERE component = 1 ORDER BY md5(id::text) LIMIT 400) AS drawn
    )
    SELECT a.source, b.source, ST_X(a.at), ST_Y(a.at), ST_X(b.at), ST_Y(b.at), NULL
    FROM place AS a JOIN place AS b ON b.number = a.number + 200
    WHERE ST_DistanceSphere(a.at, b.at) > %s
    ORDER BY a.number LIMIT %s
"""
PLACES = """
    SELECT ARRAY(SELECT ST_StartPoint(geom) FROM edge WHERE component = 1 ORDER BY md5(id::text) LIMIT 30)::text
"""
MATRIX = "SELECT * FROM travel_time_matrix(%(places)s::geometry[], %(places)s::geometry[])"
AREA = "SELECT reachable_area((%(places)s::geometry[])[1], 180)"
REPEATS = 5
SIZE = "SELECT count(*), (SELECT count(*) FROM pathrank.turn) FROM pathrank.edge"


def write_features(file: Path, features: list[dict]) -> Path:
    file.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return file


def roads(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as folder:
        features = region_features(region_roads(EDGES), Plane(10, 50))
        file = write_features(Path(folder) / "region.geojson", features)
        job = measured(bench.new_database("region"), "ingest", "roads", file)
    print(f"Loading a generated region: {job}")


def far(bench: Bench) -> None:
    with connect(f"{bench.prefix}_region") as conn:
        assert scalar(conn, "SELECT count(*) FROM network"), "run the row roads first"
        pairs, answers = conn.execute(FAR_PAIRS, [FAR_M, FAR_QUERIES]).fetchall(), []
        print(
            "{} far queries on {:,} edges and {:,} turns".format(len(pairs), *conn.execute(SIZE).fetchone())
        )
        exact_s = []
        ways = {
            "pgr_dijkstra": lambda pair: exact_s.append(conn.execute(DIJKSTRA, pair[:2]).fetchall()[-1][-1]),
            "rank_routes": lambda pair: answers.append(
                conn.cursor(row_factory=dict_row).execute(RANK_ROUTES, pair[2:]).fetchall()
            ),
        }
        print_ratio(in_turn(ways, pairs), "pgr_dijkstra", "rank_routes")
    first_m, first_s = np.transpose(
        [(routes[0]["length_m"], routes[0]["travel_time_s"]) for routes in answers]
    )
    print(
        f"  {np.mean([len(routes) for routes in answers]):.1f} routes; the first: {np.median(first_m) / 1000:.0f} km, "
        f"and takes {np.median(first_s / exact_s):.3f} of Dijkstra's time, at most {max(first_s / exact_s):.3f}"
    )


def inside(bench: Bench) -> None:
    city = bench.data / "chicago"
    features = json.loads((city / "roads.geojson").read_text(encoding="utf-8"))["features"]
    ends = np.array([feature["geometry"]["coordinates"][0] for feature in features])
    plane = Plane(*ends.mean(axis=0))
    with tempfile.TemporaryDirectory() as folder:
        around: list[dict] = []
        for name in "alone", "inside":
            database = bench.new_database(name)
            file = write_features(Path(folder) / "map.geojson", features + around)
            print(f"Loading the map: {measured(database, 'ingest', 'roads', file)}")
            job = measured(database, "run", file, city / "days")
            with connect(database) as conn:
                edges = scalar(conn, SIZE)
            print(f"Chicago's trips on {edges:,} edges: {job}")
            if not around:
                region = region_roads(int(1.08 * (TIMES_THE_CITY - 1) * edges), City(plane.metres(ends)))
                around = region_features(region, plane)
    with connect(f"{bench.prefix}_alone") as alone, connect(f"{bench.prefix}_inside") as within:
        places = scalar(alone, PLACES)
        for statement in MATRIX, AREA:
            print(statement)
            ways = {
                name: lambda asked, conn=conn: conn.execute(*asked).fetchall()
                for name, conn in (("alone", alone), ("inside", within))
            }
            print_ratio(in_turn(ways, [(statement, {"places": places})] * REPEATS), "inside", "alone")
