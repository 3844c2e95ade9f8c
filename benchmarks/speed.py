"""The figures of docs/speed.md: python -m benchmarks.speed DATA_FOLDER [ROW ...]"""

import tempfile
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet

from benchmarks.bench import Bench, run_rows
from benchmarks.meters import cpu_s_for, measured
from benchmarks.speed_candidates import candidates
from benchmarks.speed_interfaces import interfaces
from benchmarks.speed_queries import query
from benchmarks.speed_region import far, inside, roads
from pathrank.db import Connection, connect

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


def jobs(bench: Bench) -> None:
    for city in bench.cities:
        print(f"The whole job, {city}: {measured(bench.new_database(city), *bench.run_arguments(city))}")


def load_in_plain_sql(conn: Connection, files: list[Path]) -> None:
    """What a PostGIS user would write. It needs a clean CSV file, and checks nothing."""
    conn.execute("SET max_parallel_workers_per_gather = 0")  # so that one process does, and counts, the work
    conn.execute("CREATE TABLE public.fix (cab_id text, lat float8, lon float8, occupied bool, time bigint)")
    for file in files:
        with conn.cursor().copy("COPY public.fix FROM STDIN (FORMAT CSV, HEADER)") as copy:
            copy.write(file.read_bytes())
    conn.execute(CUT_IN_SQL)


def ingest(bench: Bench) -> None:
    city, only_roads = bench.data / "san_francisco", bench.new_database("only_roads")
    measured(only_roads, "ingest", "roads", city / "roads.geojson")
    files = sorted(city.glob("fixes-*.parquet"))
    with tempfile.TemporaryDirectory() as folder:
        texts = [Path(folder, f"{file.stem}.csv") for file in files]
        for file, text in zip(files, texts, strict=True):
            pyarrow.csv.write_csv(pyarrow.parquet.read_table(file), text)
        for label, sources in (
            ("One Parquet file", files[:1]),
            ("All in Parquet", files),
            ("All in CSV", texts),
        ):
            database = bench.new_database("ingest", only_roads)
            print(f"{label}: {measured(database, 'ingest', 'trips', *sources, '--trip-flag', 'occupied')}")
        with connect(bench.new_database("ingest", only_roads)) as conn:
            print(f"In plain SQL: {cpu_s_for(conn, lambda: load_in_plain_sql(conn, texts)):.1f} s of CPU")


if __name__ == "__main__":
    run_rows(__doc__, jobs, ingest, candidates, query, roads, far, inside, interfaces)
