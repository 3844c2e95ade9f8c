"""Do a tour's range and a reachable area hold what they say?

    python -m benchmarks.tours DATABASE rounds|areas

`pathrank run` has finished in the database. `rounds` needs a fleet that drives rounds, as Chicago's does.
"""

import argparse
from datetime import timedelta

import numpy as np
import shapely

import pathrank
from pathrank.db import Connection, scalar
from pathrank.network.graph import load_graph, to_metres

AT_STOP_M, LEAST_SERVICE_S = 25, 30
AREAS, PLACES = 12, 300
ROUNDS = """
    SELECT split, depart_at, array_agg(start_s ORDER BY leg), array_agg(ARRAY[ST_X(origin), ST_Y(origin)] ORDER BY leg),
           (array_agg(ARRAY[ST_X(destination), ST_Y(destination)] ORDER BY leg DESC))[1:1], ST_AsBinary(fixes)
    FROM trip JOIN driven_route ON trip_id = trip.id
    WHERE split IN ('validation', 'test') AND leg > 0
    GROUP BY trip.id HAVING count(*) > 1
"""
# Anywhere along the roads, by length, within a distance of a point.
ON_ROADS = """
    SELECT ST_X(place), ST_Y(place) FROM edge, ST_LineInterpolatePoint(geom, random()) AS place
    WHERE component = 1 AND id = original_id AND ST_DWithin(geom, ST_Point(%s, %s, 4326), %s / 111195.0)
    ORDER BY -ln(random()) / length_m LIMIT %s
"""


def rounds(conn: Connection) -> None:
    """The stops are the ends of a round's legs, and the service times are how long its fixes stay at each."""
    graph, results = load_graph(conn), []
    with conn.transaction(force_rollback=True):
        conn.execute("UPDATE model SET is_active = false")
        conn.execute(
            "UPDATE model SET is_active = true WHERE id = %s", [pathrank.get_model(conn, "costs-held-out").id]
        )
        for split, depart_at, starts_s, origins, last, wkb in conn.execute(ROUNDS).fetchall():
            fixes, stops = (
                shapely.get_coordinates(shapely.from_wkb(wkb), include_m=True),
                np.r_[origins, last],
            )
            fixes_m, stops_m = (
                to_metres(graph.centre_lon, graph.centre_lat, one) for one in (fixes[:, :2], stops)
            )
            arrivals_s, leaves_s = [], np.r_[starts_s[1:], fixes[-1, 2]]
            for stop_m, leave_s in zip(stops_m[1:], leaves_s, strict=True):
                distance_m = np.linalg.norm(fixes_m - stop_m, axis=1)[fixes[:, 2] <= leave_s]
                is_there = distance_m <= max(AT_STOP_M, distance_m[len(distance_m) // 2 :].min())
                arrivals_s.append(fixes[np.flatnonzero(is_there & ~np.r_[False, is_there[:-1]])[-1], 2])
            stays_s = leaves_s - arrivals_s
            start = depart_at + timedelta(seconds=starts_s[0])
            end = pathrank.tour_legs(
                conn, stops, start, [0, *np.where(stays_s < LEAST_SERVICE_S, 0, stays_s)]
            )[-1]
            if end.arrive_p10_at:
                arrival = depart_at + timedelta(seconds=arrivals_s[-1])
                results.append(
                    (split == "test", arrival < end.arrive_p10_at, arrival > end.arrive_p90_at, end.leg)
                )
    is_test, early, late, legs = np.transpose(results)
    for name, chosen in ("validation", is_test == 0), ("test", is_test == 1), ("both", is_test >= 0):
        print(
            f"{name}: the range covers {1 - (early + late)[chosen].mean():.0%} of {chosen.sum()} rounds of "
            f"{legs[chosen].mean():.1f} legs; {early[chosen].mean():.0%} come earlier"
        )


def areas(conn: Connection) -> None:
    """Places are drawn from a circle about twice the area's size."""
    conn.execute("SELECT setseed(0)")
    centre = conn.execute("SELECT centre_lon, centre_lat FROM network").fetchone()
    for seconds in 180, 600:
        agrees, inside = [], []
        for origin in conn.execute(ON_ROADS, [*centre, 4000, AREAS]).fetchall():
            area = pathrank.reachable_area(conn, origin, seconds)
            radius_m = scalar(
                conn, "SELECT sqrt(2 * ST_Area(ST_ConvexHull(%s::geometry)) / pi()) * 111195", [area.wkt]
            )
            places = np.array(conn.execute(ON_ROADS, [*origin, radius_m, PLACES]).fetchall())
            is_reached = (
                pathrank.travel_time_matrix(conn, [origin], places, with_range=False).travel_time_s[0]
                <= seconds
            )
            agrees.append(np.mean(shapely.contains_xy(area, places) == is_reached))
            inside.append(is_reached.mean())
        print(
            f"{seconds} s: area and matrix agree for {np.mean(agrees):.1%}; {np.mean(inside):.0%} are reached"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("database")
    parser.add_argument("part", choices=["rounds", "areas"])
    arguments = parser.parse_args()
    with pathrank.connect(arguments.database) as connection:
        {"rounds": rounds, "areas": areas}[arguments.part](connection)
