"""Simulated drives, in metres, and what the matcher made of them."""

import numpy as np
import shapely
from psycopg.rows import namedtuple_row

from pathrank.match import MatchSettings, match_trips
from tests.networks import lon_lat


def drive(corners_m, *, every_s=5, speed_m_s=10, noise_m=0, start_s=0, seed=0):
    """Rows of x, y and time along a line, with a fix at each end."""
    line = shapely.LineString(corners_m)
    along_m = np.append(np.arange(0, line.length, every_s * speed_m_s), line.length)
    xy = shapely.get_coordinates(shapely.line_interpolate_point(line, along_m))
    xy += np.random.default_rng(seed).normal(0, noise_m, xy.shape)
    return np.column_stack([xy, start_s + along_m / speed_m_s])


def degrees(points_m):
    return np.array([lon_lat(x, y) for x, y, *_ in points_m])


def add_trip(conn, fixes=(), *, name="trip", road_ids=None):
    """Store a trip as it is, so that no cleaning by ingest spares the matcher its work."""
    points = ",".join("({} {} {})".format(*lon_lat(x, y), time_s) for x, y, time_s in fixes)
    conn.execute(
        "INSERT INTO trip (name, depart_at, fixes, road_ids) VALUES (%s, '2024-05-06 08:00Z', %s::text, %s)",
        [name, f"SRID=4326;MULTIPOINTM({points})" if points else None, road_ids],
    )


def rows(conn, statement, *params):
    return conn.cursor(row_factory=namedtuple_row).execute(statement, params).fetchall()


def roads_of(conn, edge_ids):
    """The roads along some edges, such as "h0 v2"; a road that is left and entered again appears twice."""
    road_of = dict(conn.execute("SELECT id, road_id FROM edge"))
    roads = [road_of[edge] for edge in edge_ids]
    return " ".join(road for road, before in zip(roads, [None, *roads], strict=False) if road != before)


class Outcome:
    """Match one trip, alone."""

    def __init__(self, conn, fixes=(), *, road_ids=None, **settings):
        conn.execute("DELETE FROM trip")
        add_trip(conn, fixes, road_ids=road_ids)
        self.report = match_trips(conn, settings=MatchSettings(**settings), workers=1)
        ((self.status, self.reason),) = conn.execute("SELECT status, reason FROM trip")
        self.pieces = rows(conn, "SELECT * FROM matched_path ORDER BY piece")
        self.roads = [roads_of(conn, piece.edge_ids) for piece in self.pieces]
        (self.route,) = rows(conn, "SELECT * FROM driven_route WHERE leg = 0") or [None]
        self.legs = rows(conn, "SELECT * FROM driven_route WHERE leg > 0 ORDER BY leg")
        self.taught = self.route and roads_of(conn, self.route.edge_ids)
        assert (self.status == "usable") == (self.reason is None) == bool(self.route or self.legs)
        assert not (self.route and self.legs)
