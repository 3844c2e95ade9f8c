"""Small GPS logs for the tests of ingest, on a grid of streets 2 km wide."""

import csv
from datetime import UTC, datetime

import pytest

from pathrank.db import connect
from tests.networks import grid, lon_lat, store_roads

START = 1_721_030_400  # 2024-07-15 08:00 UTC, which is 10:00 on the roads' clock


def drive(start_s, count=6, *, driver="a", from_m=0, y_m=0, every_s=20, step_m=200, **more):
    """Rows of a drive to the east."""
    return [
        dict(zip(("lon", "lat"), lon_lat(from_m + step * step_m, y_m), strict=True))
        | {"driver_id": driver, "time": START + start_s + step * every_s, **more}
        for step in range(count)
    ]


def write_csv(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def fixes_of(*trips):
    """What `stored` gives for these lists of rows."""
    return sorted([(row["time"], row["lon"], row["lat"]) for row in rows] for rows in trips)


def stored(conn):
    """Each trip's fixes, as seconds since 1970, longitude and latitude."""
    rows = conn.execute(
        """SELECT array_agg(ARRAY[extract(epoch FROM recorded_at), round(ST_X(geom)::numeric, 7),
                                  round(ST_Y(geom)::numeric, 7)]::float8[] ORDER BY position)
           FROM trip_fix GROUP BY trip_id"""
    )
    return sorted([tuple(fix) for fix in fixes] for (fixes,) in rows)


def column(conn, statement):
    return [value for (value,) in conn.execute(statement)]


def outcomes(conn):
    """Rows by outcome, as SQL has them."""
    return dict(
        conn.execute("SELECT outcome, sum(row_count) FROM ingested_rows WHERE row_count > 0 GROUP BY 1")
    )


@pytest.fixture(scope="module")
def town_connection(new_database):
    with connect(new_database()) as conn:
        store_roads(conn, grid(11, 3, 200))
        yield conn


@pytest.fixture
def town(town_connection):
    """A connection to the streets, whose changes are undone after the test."""
    with town_connection.transaction(force_rollback=True):
        yield town_connection
