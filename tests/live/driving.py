"""Simulated drives on the grid of conftest.py."""

from datetime import UTC, datetime, timedelta

import numpy as np

from pathrank.db import scalar
from pathrank.live.tracker import take_positions
from tests.networks import lon_lat

NOON = datetime(2024, 3, 5, 12, tzinfo=UTC)
WEST, EAST = (100, 600), (1900, 600)  # on the street h3


def minutes(count, start=NOON):
    return start + timedelta(minutes=count)


def point(place_m):
    return "SRID=4326;POINT({} {})".format(*lon_lat(*place_m))


def drive(conn, driver, corners_m, start=NOON, *, slower=1, every_s=5):
    """The rows of a vehicle that takes `slower` times as long as is usual."""
    usual_m_s = scalar(conn, "SELECT sum(length_m) / sum(travel_time_s) FROM edge")
    corners_m = np.array(corners_m, float)
    along_s = np.r_[0, np.hypot(*np.diff(corners_m, axis=0).T).cumsum()] / usual_m_s * slower
    times_s = np.arange(0, along_s[-1] + every_s, every_s)
    places = np.column_stack([np.interp(times_s, along_s, axis) for axis in corners_m.T])
    return [
        (driver, start + timedelta(seconds=float(s)), point(xy))
        for s, xy in zip(times_s, places, strict=True)
    ]


def insert(conn, rows):
    with conn.cursor().copy("COPY vehicle_position FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def report(conn, rows):
    insert(conn, rows)
    return take_positions(conn)


def whole_town(conn, slower, start=NOON):
    """Fourteen vehicles, one each way on every street that runs east."""
    ways = [[(0, y), (2000, y)][::step] for y in range(0, 1400, 200) for step in (1, -1)]
    return [row for n, way in enumerate(ways) for row in drive(conn, f"car {n}", way, start, slower=slower)]


def along_h3(conn, count, slower, start=NOON):
    """So many vehicles drive the middle of the street h3 eastwards."""
    way = [(600, 600), (1400, 600)]
    return [
        row
        for n in range(count)
        for row in drive(conn, f"van {n}", way, minutes(n / 4, start), slower=slower)
    ]


def first_route(conn, at, ends=(WEST, EAST)):
    """Its time, and the streets that it takes."""
    asked = (
        "SELECT travel_time_s, _road_ids(edge_ids) FROM rank_routes(%s::geometry, %s::geometry, %s, k => 1)"
    )
    return conn.execute(asked, [*map(point, ends), at]).fetchone()


def time_s(conn, at, ends=(WEST, EAST)):
    return first_route(conn, at, ends)[0]
