"""One query: in SQL, over HTTP and on the command line, beside pgr_KSP and OSRM."""

import subprocess
import time
from collections.abc import Callable

import httpx
import numpy as np

from benchmarks.bench import Bench, serving_osrm
from benchmarks.meters import command
from pathrank.db import Connection, connect
from pathrank.queries import Query
from tests.serving import serving

SAMPLE, COMMANDS = 100, 5
KSP = """
    SELECT array_agg(edge::integer ORDER BY path_seq)
    FROM pgr_KSP('SELECT id, source, target, travel_time_s AS cost FROM edge', %s::bigint, %s::bigint, 9)
    WHERE edge > 0
    GROUP BY path_id
"""
RANK_ROUTES = "SELECT * FROM rank_routes(ST_Point(%s, %s, 4326), ST_Point(%s, %s, 4326), %s)"
# Peers that cannot snap get the junctions where the driven route begins and ends.
TRIPS = """
    SELECT trip_id, CASE WHEN start_fraction < 0.5 THEN head.source ELSE head.target END,
           CASE WHEN end_fraction < 0.5 THEN tail.source ELSE tail.target END,
           trip.name, ST_X(origin), ST_Y(origin), ST_X(destination), ST_Y(destination), depart_at
    FROM driven_route
    JOIN trip ON trip.id = trip_id
    JOIN edge AS head ON head.id = edge_ids[1]
    JOIN edge AS tail ON tail.id = edge_ids[cardinality(edge_ids)]
    WHERE split LIKE %s AND leg = 0
    ORDER BY md5(trip_id::text) LIMIT %s
"""


class Trip:
    def __init__(self, trip_id: int, source: int, target: int, *asked: object) -> None:
        self.id, self.junctions, self.query = trip_id, (source, target), Query(*asked)
        self.ends = asked[1:5]
        self.points = "{},{}".format(*self.ends[:2]), "{},{}".format(*self.ends[2:])


def sample_trips(conn: Connection, split: str = "%", most: int | None = SAMPLE) -> list[Trip]:
    return [Trip(*row) for row in conn.execute(TRIPS, [split, most])]


def in_turn(ways: dict[str, Callable], cases: list) -> dict[str, np.ndarray]:
    """Each way's wall time for each case, after one that warms it up. Prints their medians and 95th percentiles."""
    times_ms: dict[str, list[float]] = {name: [] for name in ways}
    for case in cases[:1] + cases:
        for name, way in ways.items():
            started = time.perf_counter()
            way(case)
            times_ms[name].append(1000 * (time.perf_counter() - started))
    figures = {name: np.quantile(each[1:], [0.5, 0.95]) for name, each in times_ms.items()}
    for name, (median_ms, slow_ms) in figures.items():
        print(f"  {name}: median {median_ms:,.1f} ms, 95th percentile {slow_ms:,.1f} ms")
    return figures


def print_ratio(figures: dict[str, np.ndarray], name: str, other: str) -> None:
    median, slow = figures[name] / figures[other]
    print(f"  {name} over {other}: {median:.2f}, and {slow:.2f} at the 95th percentile")


def query(bench: Bench) -> None:
    database = bench.learned("porto")
    with connect(database) as conn:
        trips = sample_trips(conn)
        with (
            serving_osrm(conn) as (osrm, _),
            serving(database, "--by", "default") as ours,
            httpx.Client(timeout=60, trust_env=False) as http,
        ):

            def over_http(url: str, **params: str) -> None:
                http.get(url, params=params).raise_for_status()

            print(f"One query in Porto, {len(trips)} times")
            ways = {
                "pgr_KSP": lambda trip: conn.execute(KSP, trip.junctions).fetchall(),
                "rank_routes": lambda trip: conn.execute(
                    RANK_ROUTES, [*trip.ends, trip.query.depart_at]
                ).fetchall(),
                "HTTP": lambda trip: over_http(
                    f"{ours}/api/routes",
                    **{"from": trip.points[0]},
                    to=trip.points[1],
                    at=trip.query.depart_at.isoformat(),
                ),
                "OSRM": lambda trip: over_http(
                    f"{osrm}/route/v1/driving/{';'.join(trip.points)}", alternatives="2", overview="full"
                ),
            }
            figures = in_turn(ways, trips)
    for pair in ("pgr_KSP", "rank_routes"), ("HTTP", "rank_routes"), ("rank_routes", "OSRM"):
        print_ratio(figures, *pair)

    def by_command(model: str) -> Callable[[Trip], object]:
        rank = command(database, "rank", "--by", model)
        return lambda trip: subprocess.run(
            [*rank, f"--from={trip.points[0]}", f"--to={trip.points[1]}"], check=True, capture_output=True
        )

    print(f"rank --from --to, from start to exit, {COMMANDS} times")
    in_turn({model: by_command(model) for model in ("default", "costs")}, trips[:COMMANDS])
