"""Matched trips and choice sets as files. Both hold personal data."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from pathrank.analysis.choices import CHOICE_SCHEMA, as_batch, choice_batches
from pathrank.db import Connection, exclusive, query, scalar
from pathrank.progress import progress
from pathrank.table_files import GEOMETRY, check_file, write_table

ROWS_PER_BATCH = 2000
TRIP_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("trip_id", "driver_id")),
        *((name, pa.timestamp("us", "UTC")) for name in ("depart_at", "arrive_at")),
        ("road_ids", pa.list_(pa.string())),
        ("road_times_s", pa.list_(pa.float64())),
        *((name, pa.float64()) for name in ("length_m", "confidence")),
        (GEOMETRY, pa.binary()),
    ]
)


def trip_batches(conn: Connection) -> Iterator[pa.RecordBatch]:
    count = scalar(conn, "SELECT count(*) FROM matched_path")
    with conn.transaction(), conn.cursor("trips", binary=True) as cursor, progress("Trips", count) as advance:
        cursor.execute(query("exports.trips"))
        while rows := cursor.fetchmany(ROWS_PER_BATCH):
            yield as_batch(rows, TRIP_SCHEMA)
            advance(len(rows))


def export_trips(conn: Connection, file: Path | str) -> None:
    """Write the matched trips, with your road ids and the time on each road. `ingest_trips` reads the file back.

    Parameters
    ----------
    conn
        From `connect`.
    file
        Its name ends in `.csv`, `.parquet` or `.gpkg`. It is readable by its owner alone.
    """
    check_file(Path(file), (".csv", ".parquet", ".gpkg"))
    write_table(trip_batches(conn), TRIP_SCHEMA, Path(file), layer="trips", is_private=True)


def export_choices(
    conn: Connection, file: Path | str, *, most_trips: int | None = None, workers: int | None = None
) -> None:
    """Write a row for each alternative of each usable trip, in the long form of discrete-choice programs.

    Parameters
    ----------
    conn
        From `connect`. The trips must be matched.
    file
        Its name ends in `.csv` or `.parquet`. It is readable by its owner alone.
    most_trips
        The size of a sample; by default all trips.
    workers
        Batches to work on at once; by default one a core.
    """
    check_file(Path(file), (".csv", ".parquet"))
    with exclusive(conn):
        write_table(
            choice_batches(conn, most_trips, workers),
            CHOICE_SCHEMA,
            Path(file),
            layer="choices",
            is_private=True,
        )
