"""How fast is PathRank, beside one pgr_KSP call with k = 9 for each trip?

    python -m benchmarks.speed DATA_FOLDER [ROW ...]

The rows are candidates, query, run, scaling, training and network; by default, all. They work in databases
of the embedded server, whose names start with --prefix, and which stay for inspection. Linux only, as CPU
times include the server's processes.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from functools import cached_property
from pathlib import Path

from benchmarks.scorer import score
from benchmarks.speed_grid import grid_queries, write_grid
from benchmarks.speed_meters import JobMeter, Spent, Stopwatch
from pathrank.candidates.stage import (
    DEFAULT_STRATEGY,
    candidate_set,
    cross_fitted_samples,
    search,
    trip_queries,
)
from pathrank.costs.sets import cost_set_of
from pathrank.db import Connection, connect, database_url, scalar
from pathrank.db.connection import open_connection
from pathrank.history.plan import make_plan
from pathrank.queries import Query
from pathrank.upkeep.roads import ingest_roads

ROWS = "candidates", "query", "run", "scaling", "training", "network"
SAMPLE = 100
BASELINE = """
    SELECT array_agg(edge::integer ORDER BY path_seq)
    FROM pgr_KSP('SELECT id, source, target, travel_time_s AS cost FROM edge', %s::bigint, %s::bigint, 9)
    WHERE edge > 0
    GROUP BY path_id
"""
# The baseline is spared the snapping: it gets the junctions where the driven route begins and ends.
TRIP_ENDS = """
    SELECT trip_id, CASE WHEN start_fraction < 0.5 THEN head.source ELSE head.target END,
           CASE WHEN end_fraction < 0.5 THEN tail.source ELSE tail.target END
    FROM (SELECT * FROM driven_route ORDER BY md5(trip_id::text) LIMIT %s) AS sample
    JOIN edge AS head ON head.id = edge_ids[1]
    JOIN edge AS tail ON tail.id = edge_ids[cardinality(edge_ids)]
"""
TRIP_QUERY = """
    SELECT name, ST_X(origin), ST_Y(origin), ST_X(destination), ST_Y(destination), depart_at
    FROM driven_route JOIN trip ON trip.id = trip_id
    WHERE trip_id = %s
"""
SIMILARITY = """
    SELECT path_similarity(%s::integer[], edge_ids, 0, 1, start_fraction, end_fraction)
    FROM driven_route WHERE trip_id = %s
"""
BEST_LABEL = """
    SELECT avg(coalesce((
        SELECT max(label) FROM candidate_path JOIN route_query ON route_query.id = query_id
        WHERE trip_id = chosen AND candidate_set_id = ANY (%s)
    ), 0))
    FROM unnest(%s::bigint[]) AS chosen
"""
RANK_ROUTES = "SELECT * FROM rank_routes(ST_Point(%s, %s, 4326), ST_Point(%s, %s, 4326), %s)"


def baseline_on_trips(conn: Connection) -> tuple[Spent, dict[int, float]]:
    """The baseline's mean time for a sample of the usable trips, and its best path's similarity for each."""
    watch, best = Stopwatch(conn), {}
    for trip_id, *ends in conn.execute(TRIP_ENDS, [SAMPLE]).fetchall():
        with watch:
            paths = conn.execute(BASELINE, ends).fetchall()
        best[trip_id] = max((scalar(conn, SIMILARITY, [path, trip_id]) for (path,) in paths), default=0)
    return watch.total() / len(best), best


def rank_routes(conn: Connection, watch: Stopwatch, one: Query) -> bool:
    with watch:
        ends = one.from_lon, one.from_lat, one.to_lon, one.to_lat
        return bool(conn.execute(RANK_ROUTES, [*ends, one.depart_at]).fetchall())


def empty_database(name: str) -> str:
    with open_connection(database_url("postgres")) as admin:
        admin.execute(f'DROP DATABASE IF EXISTS "{name}"')
    connect(name).close()
    return name


def pathrank(database: str, *arguments: object) -> list[str]:
    return [sys.executable, "-m", "pathrank", *map(str, arguments), "--database", database]


class Bench:
    def __init__(self, data: Path, prefix: str) -> None:
        self.data, self.prefix = data, prefix

    @cached_property
    def porto(self) -> str:
        files = (self.data / "porto" / name for name in ("roads.osm.pbf", "trips.csv"))
        subprocess.run(pathrank(f"{self.prefix}_porto", "run", *files), check=True, stdout=sys.stderr)
        return f"{self.prefix}_porto"

    @cached_property
    def porto_queries(self) -> list[Query]:
        """Between the ends of the trips that the baseline is timed on."""
        with connect(self.porto) as conn:
            sample = conn.execute(TRIP_ENDS, [SAMPLE]).fetchall()
            return [Query(*conn.execute(TRIP_QUERY, [trip_id]).fetchone()) for trip_id, *_ in sample]

    def run_command(self, database: str, pattern: str) -> list[str]:
        city = self.data / "san_francisco"
        files = city / "roads.geojson", *sorted(city.glob(pattern))
        return pathrank(database, "run", *files, "--trip-flag", "occupied", "--workers", 2)

    def measured_run(self, name: str, pattern: str) -> JobMeter:
        job = JobMeter(empty_database(f"{self.prefix}_{name}"))
        job.run(self.run_command(job.database, pattern))
        print(f"pathrank run on {pattern}\n{job}")
        return job

    @cached_property
    def whole_run(self) -> JobMeter:
        return self.measured_run("sf", "fixes-*.parquet")

    def candidates(self) -> None:
        with connect(self.porto) as conn:
            baseline, best = baseline_on_trips(conn)
            plan = make_plan(conn)
            trips = plan.final.learns_from.tolist()
            with conn.transaction(force_rollback=True):
                conn.execute("DELETE FROM candidate_search")
                with Stopwatch(conn) as as_run:
                    samples = cross_fitted_samples(conn, plan, workers=1)
                set_ids = [part.candidate_set_id for part in (*samples.training, samples.test)]
                ours = scalar(conn, BEST_LABEL, [set_ids, list(best)])
                set_id = candidate_set(conn, cost_set_of(conn, plan.final), DEFAULT_STRATEGY)
                with Stopwatch(conn) as bulk:
                    search(conn, set_id, trip_queries(conn, trips), workers=1)
        print(
            f"Candidates in Porto, labelled and stored, on one connection, for each of {len(trips):,} trips"
        )
        print(f"  baseline: {baseline}; best path {statistics.mean(best.values()):.3f} on {len(best)} trips")
        print(f"  best candidate on those trips, from costs that did not see them: {ours:.3f}")
        for label, watch in ("one cost set", bulk), (f"shared among {len(set_ids)} cost sets", as_run):
            each = watch.total() / len(trips)
            print(f"  {label}: {each}; times as fast: {baseline.over(each)}")

    def query(self) -> None:
        with connect(self.porto) as conn:
            ours, baseline = Stopwatch(conn), Stopwatch(conn)
            sample = conn.execute(TRIP_ENDS, [SAMPLE]).fetchall()
            for one, (_, *ends) in zip(self.porto_queries, sample, strict=True):
                with baseline:
                    conn.execute(BASELINE, ends).fetchall()
                rank_routes(conn, ours, one)
        print(f"One query in Porto, median of {SAMPLE}\n  baseline: {baseline.median()}")
        print(f"  rank_routes: {ours.median()}; times as fast: {baseline.median().over(ours.median())}")

    def run(self) -> None:
        job, city = self.whole_run, self.data / "san_francisco"
        with connect(job.database) as conn:
            each, _ = baseline_on_trips(conn)
            usable, trips = (
                scalar(conn, f"SELECT count(*) FROM {table}") for table in ("driven_route", "trip")
            )
        # Two connections at most halve the baseline's time, and its CPU time leaves out others' load.
        baseline = Spent(each.cpu_s * usable / 2, each.cpu_s * usable)
        print(f"  baseline: {each} a trip; for {usable:,} usable trips of {trips:,} on two cores: {baseline}")
        print(f"  times as fast: {baseline.over(job.spent)}")
        with tempfile.TemporaryDirectory() as folder:
            routes = Path(folder) / "routes.geojson"
            ranking = pathrank(job.database, "rank", "--queries", city / "queries.csv", "--output", routes)
            subprocess.run(ranking, check=True)
            print(f"  accuracy: {score(city / 'truth.geojson', routes)}")

    def scaling(self) -> None:
        whole, tenth = self.whole_run, self.measured_run("sf_tenth", "fixes-0.parquet")
        print(f"Ten files against one\n  times the time: {whole.spent.over(tenth.spent)}")
        print(
            f"  times the peak memory: {whole.peak_mb / tenth.peak_mb:.2f} for all processes together, ",
            end="",
        )
        print(f"{whole.largest_mb / tenth.largest_mb:.2f} for the largest Python process")

    def training(self) -> None:
        from benchmarks.speed_training import epoch_times

        san_francisco = f"{self.prefix}_sf"
        subprocess.run(self.run_command(san_francisco, "fixes-*.parquet"), check=True, stdout=sys.stderr)
        for city, database in ("Porto", self.porto), ("San Francisco", san_francisco):
            with connect(database) as conn:
                batches, from_memory, streamed = epoch_times(conn)
            print(
                f"{len(streamed.laps)} epochs of {batches} batches in {city}, without the readers' sessions"
            )
            print(f"  finished tensors in memory: {from_memory.total()}\n  streamed: {streamed.total()}")
            print(f"  share of the rate: {from_memory.total().over(streamed.total())}")
            print(f"  in the first epoch: {Spent(*from_memory.laps[0]).over(Spent(*streamed.laps[0]))}")
            print(f"  in the median epoch: {from_memory.median().over(streamed.median())}")

    def network(self) -> None:
        with connect(f"{self.prefix}_grid") as grid, connect(self.porto) as porto:
            if not scalar(grid, "SELECT count(*) FROM network"):
                with tempfile.TemporaryDirectory() as folder, Stopwatch(grid) as ingest:
                    ingest_roads(grid, write_grid(Path(folder) / "grid.geojson"))
                print(f"Ingest of the generated network: {ingest.total()}")
            large, small, answered = Stopwatch(grid), Stopwatch(porto), 0
            for there, here in zip(grid_queries(self.porto_queries), self.porto_queries, strict=True):
                answered += rank_routes(grid, large, there)
                rank_routes(porto, small, here)
            edges, turns = (scalar(grid, f"SELECT count(*) FROM {table}") for table in ("edge", "turn"))
        print(
            f"rank_routes on a generated network of {edges:,} edges and {turns:,} turns, median of {SAMPLE}"
        )
        print(f"  Porto: {small.median()}\n  generated, {answered} answered: {large.median()}")
        print(f"  times the time: {large.median().over(small.median())}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="*", default=ROWS)
    parser.add_argument("--prefix", default="benchmark")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no row is named {unknown.pop()}")
    sys.stdout.reconfigure(line_buffering=True)
    bench = Bench(arguments.data.resolve(), arguments.prefix)
    for row in arguments.rows:
        getattr(bench, row)()


if __name__ == "__main__":
    main()
