"""Travel times between many places, and the area that can be reached from one."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from pathrank.arrays import Bools, Floats
from pathrank.db import Connection, query, scalar
from pathrank.errors import PathRankError
from pathrank.limits import MOST_MATRIX_PAIRS, MOST_MATRIX_PLACES, MOST_REACH_S
from pathrank.network.local_time import on_local_clock
from pathrank.progress import progress
from pathrank.queries import Departure, exclusions, listed_once
from pathrank.score.asked import check_roads

PAIRS_PER_STATEMENT = 200_000
Places = Sequence[Sequence[float]] | Floats


class Matrix(NamedTuple):
    """Arrays by (origin, destination): NaN where there is no route, and 0 from a place to itself."""

    travel_time_s: Floats
    length_m: Floats
    travel_time_mean_s: Floats  # the time to add up
    travel_time_p10_s: Floats  # NaN until times are learned
    travel_time_p90_s: Floats
    note: NDArray[np.object_]  # what was not done as asked, or None


def travel_time_matrix(
    conn: Connection,
    origins: Places,
    destinations: Places | None = None,
    *,
    depart_at: Departure = None,
    closed_roads: Sequence[str] = (),
    exclude: Sequence[str] = (),
    with_range: bool = True,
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
    closed_roads, exclude
        As in a `Query`.
    with_range
        Whether to give the range of each time, which takes a second search.

    Returns
    -------
    matrix
        Its times, `length_m` and `note`, each an array by (origin, destination), with NaN where there is no route.
    """
    starts = as_lon_lat(origins)
    ends = starts if destinations is None else as_lon_lat(destinations)
    _check_size(len(starts), len(ends))
    figures, notes = np.empty((5, len(starts), len(ends))), np.full((len(starts), len(ends)), None)
    params: dict[str, object] = {
        **avoidances(conn, closed_roads, exclude),
        "with_range": with_range,
        "depart_at": on_local_clock(conn, depart_at),
        "to_lon": ends[:, 0].tolist(),
        "to_lat": ends[:, 1].tolist(),
    }
    with progress("Origins", len(starts)) as advance:
        for rows in _batches(len(starts), len(ends)):
            params["from_lon"], params["from_lat"] = starts[rows].T.tolist()
            ((*columns, its_notes),) = conn.execute(query("matrix.figures"), params, binary=True)
            figures[:, rows] = np.array(columns, float).reshape(len(figures), -1, len(ends))
            notes[rows] = its_notes and np.array(its_notes, object).reshape(-1, len(ends))
            advance(len(starts[rows]))
    return Matrix._make([*figures, notes])


def reachable_area(
    conn: Connection,
    origin: Sequence[float],
    seconds: float,
    *,
    depart_at: Departure = None,
    closed_roads: Sequence[str] = (),
    exclude: Sequence[str] = (),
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
    depart_at, closed_roads, exclude
        As for `travel_time_matrix`.

    Returns
    -------
    area
        A polygon in WGS 84 degrees, or None if no road is near the origin.
    """
    if not 0 < seconds <= MOST_REACH_S:
        raise PathRankError(f"seconds must be above 0, and at most the limit of {MOST_REACH_S:,}.")
    params = [*as_lon_lat([origin])[0].tolist(), float(seconds), on_local_clock(conn, depart_at)]
    params += avoidances(conn, closed_roads, exclude).values()
    return shapely.from_wkb(scalar(conn, query("matrix.area"), params))


def avoidances(conn: Connection, closed_roads: Sequence[str], exclude: Sequence[str]) -> dict[str, list[str]]:
    """Checked, as statements take them."""
    check_roads(conn, road_ids := listed_once(closed_roads))
    return {"closed_roads": list(road_ids), "exclude": list(exclusions(exclude))}


def is_near_roads(conn: Connection, lon_lat: Floats) -> Bools:
    return np.array(scalar(conn, query("matrix.near_roads"), lon_lat.T.tolist()), bool)


def _check_size(origins: int, destinations: int) -> None:
    if max(origins, destinations) > MOST_MATRIX_PLACES or origins * destinations > MOST_MATRIX_PAIRS:
        raise PathRankError(
            f"A matrix of {origins:,} by {destinations:,} is past the limit of {MOST_MATRIX_PAIRS:,} pairs and "
            f"{MOST_MATRIX_PLACES:,} places a side. Ask for it in parts."
        )


def as_lon_lat(places: Places) -> Floats:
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
