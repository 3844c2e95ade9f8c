"""Travel times between many places, and the area that can be reached from one."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
import shapely

from pathrank.arrays import Bools, Floats
from pathrank.db import Connection, query, scalar
from pathrank.errors import PathRankError
from pathrank.limits import MOST_MATRIX_PAIRS, MOST_MATRIX_PLACES, MOST_REACH_S
from pathrank.network.local_time import on_local_clock
from pathrank.progress import progress

PAIRS_PER_STATEMENT = 200_000
Places = Sequence[Sequence[float]] | Floats


class Matrix(NamedTuple):
    """Arrays by (origin, destination): NaN where there is no route, and 0 from a place to itself."""

    travel_time_s: Floats
    length_m: Floats


def travel_time_matrix(
    conn: Connection,
    origins: Places,
    destinations: Places | None = None,
    *,
    depart_at: datetime | None = None,
) -> Matrix:
    """The time and length of the route that drivers would take, for every pair of places. Nothing is stored.

    Parameters
    ----------
    conn
        From `connect`.
    origins
        Pairs of longitude and latitude, in WGS 84 degrees.
    destinations
        The same; by default the origins.
    depart_at
        When to leave, local to the roads if it has no zone. By default any time, with the closures of now.

    Returns
    -------
    matrix
        `travel_time_s` and `length_m`, each an array by (origin, destination), with NaN where there is no route.
    """
    starts = _degrees(origins)
    ends = starts if destinations is None else _degrees(destinations)
    _check_size(len(starts), len(ends))
    figures = np.empty((2, len(starts), len(ends)))
    params = {
        "depart_at": on_local_clock(conn, depart_at),
        "to_lon": ends[:, 0].tolist(),
        "to_lat": ends[:, 1].tolist(),
    }
    with progress("Origins", len(starts)) as advance:
        for rows in _batches(len(starts), len(ends)):
            params["from_lon"], params["from_lat"] = starts[rows].T.tolist()
            columns = conn.execute(query("matrix.figures"), params, binary=True).fetchone()
            figures[:, rows] = np.array(columns, float).reshape(2, -1, len(ends))
            advance(len(starts[rows]))
    return Matrix(*figures)


def reachable_area(
    conn: Connection, origin: Sequence[float], seconds: float, *, depart_at: datetime | None = None
) -> shapely.Polygon | None:
    """Where a driver can be within a time.

    Parameters
    ----------
    conn
        From `connect`.
    origin
        A longitude and a latitude, in WGS 84 degrees.
    seconds
        The time, at most 7,200 s.
    depart_at
        As for `travel_time_matrix`.

    Returns
    -------
    area
        A polygon in WGS 84 degrees, or None if no road is near the origin.
    """
    if not 0 < seconds <= MOST_REACH_S:
        raise PathRankError(f"seconds must be above 0, and at most the limit of {MOST_REACH_S:,}.")
    params = [*_degrees([origin])[0].tolist(), float(seconds), on_local_clock(conn, depart_at)]
    return shapely.from_wkb(scalar(conn, query("matrix.area"), params))


def is_near_roads(conn: Connection, lon_lat: Floats) -> Bools:
    return np.array(scalar(conn, query("matrix.near_roads"), lon_lat.T.tolist()), bool)


def _check_size(origins: int, destinations: int) -> None:
    if max(origins, destinations) > MOST_MATRIX_PLACES or origins * destinations > MOST_MATRIX_PAIRS:
        raise PathRankError(
            f"A matrix of {origins:,} by {destinations:,} is past the limit of {MOST_MATRIX_PAIRS:,} pairs and "
            f"{MOST_MATRIX_PLACES:,} places a side. Ask for it in parts."
        )


def _degrees(places: Places) -> Floats:
    problem = PathRankError("Give each place as a longitude and a latitude, in degrees.")
    try:
        lon_lat = np.array(places, float).reshape(len(places), 2)
    except (TypeError, ValueError) as error:
        raise problem from error
    if not (np.abs(lon_lat) <= [180, 90]).all():
        raise problem
    return lon_lat


def _batches(origins: int, destinations: int) -> Iterator[slice]:
    size = PAIRS_PER_STATEMENT // max(destinations, 1)
    return (slice(first, first + size) for first in range(0, origins if destinations else 0, size))
