"""How fast do fixes become stored trips, and does memory grow with their number?

    python -m benchmarks.ingest_speed DATA_FOLDER

Loads one of San Francisco's files, then all ten, each time in a new process. The peer is what a PostGIS
user writes: COPY the fixes into a table, and cut them into lines with a window function. It gets a clean
CSV, and checks nothing. Times are CPU seconds of the client and its server process together, so this
needs the embedded server, on Linux.
"""

import argparse
import os
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet

from pathrank.db import Connection, connect, database_url, scalar
from pathrank.db.connection import open_connection
from pathrank.ingest.trips import ingest_trips

DATABASE = f"benchmark_ingest_{os.getpid()}"
CUT_IN_SQL = """
    CREATE TABLE public.line AS
    SELECT cab_id, min(time), ST_MakeLine(ST_PointM(lon, lat, time, 4326) ORDER BY time)
    FROM (
        SELECT *, sum(is_start::integer) OVER (PARTITION BY cab_id ORDER BY time) AS number
        FROM (
            SELECT *, NOT lag(occupied, 1, false) OVER cab OR time - lag(time) OVER cab > 600 AS is_start
            FROM public.fix
            WINDOW cab AS (PARTITION BY cab_id ORDER BY time)
        ) AS marked
        WHERE occupied
    ) AS numbered
    GROUP BY cab_id, number
    HAVING count(*) > 1
"""
Loader = Callable[[Connection, list[Path]], int]


def with_pathrank(conn: Connection, files: list[Path]) -> int:
    return ingest_trips(conn, files, trip_flag="occupied").trips_added


def with_plain_sql(conn: Connection, files: list[Path]) -> int:
    conn.execute("SET max_parallel_workers_per_gather = 0")  # so that one process does, and counts, the work
    conn.execute("CREATE TABLE public.fix (cab_id text, lat float8, lon float8, occupied bool, time bigint)")
    for file in files:
        with conn.cursor().copy("COPY public.fix FROM STDIN (FORMAT CSV, HEADER)") as copy:
            copy.write(file.read_bytes())
    return conn.execute(CUT_IN_SQL).rowcount


def measure(database: str, load: Loader, files: list[Path]) -> tuple[int, float, float]:
    """Trips, CPU seconds and the client's peak megabytes."""
    with connect(database) as conn:
        server_stat = Path(f"/proc/{scalar(conn, 'SELECT pg_backend_pid()')}/stat")

        def cpu_s() -> float:
            user, system = server_stat.read_text().rpartition(")")[2].split()[11:13]
            return time.process_time() + (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

        started_s = cpu_s()
        with conn.transaction(force_rollback=True):
            trips = load(conn, files)
        used_s = cpu_s() - started_s
        conn.execute("VACUUM trip")
    return trips, used_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    from pathrank.upkeep.roads import ingest_roads  # the measured processes need not load GDAL

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    city = parser.parse_args().data / "san_francisco"
    files = sorted(city.glob("fixes-*.parquet"))
    with tempfile.TemporaryDirectory() as folder, open_connection(database_url("postgres")) as admin:
        texts = [Path(folder, f"{file.stem}.csv") for file in files]
        for file, text in zip(files, texts, strict=True):
            pyarrow.csv.write_csv(pyarrow.parquet.read_table(file), text)
        cases = {
            "One Parquet file": (with_pathrank, files[:1]),
            "Ten Parquet files": (with_pathrank, files),
            "Ten CSV files": (with_pathrank, texts),
            "Ten CSV files, plain SQL": (with_plain_sql, texts),
        }
        try:
            with connect(DATABASE) as conn:
                ingest_roads(conn, city / "roads.geojson")
            results = []
            for label, (load, sources) in cases.items():
                with ProcessPoolExecutor(1, get_context("forkserver")) as process:
                    trips, used_s, peak_mb = process.submit(measure, DATABASE, load, sources).result()
                print(f"{label:<26}{trips:>9,} trips{used_s:>7.1f} s{peak_mb:>6.0f} MB", flush=True)
                results.append((used_s, peak_mb))
        finally:
            admin.execute(f"DROP DATABASE IF EXISTS {DATABASE} WITH (FORCE)")
    (one_s, one_mb), (ten_s, ten_mb), (text_s, _), (plain_s, _) = results
    print(f"Ten files against one: {ten_s / one_s:.1f} times the time, {ten_mb / one_mb:.2f} the memory.")
    print(f"Time against plain SQL: {ten_s / plain_s:.2f} from Parquet, {text_s / plain_s:.2f} from CSV.")


if __name__ == "__main__":
    main()
