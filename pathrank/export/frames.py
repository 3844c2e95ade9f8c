"""Results as pandas and GeoPandas frames. Those libraries are imported only here, on use."""

from typing import Any

import pyarrow as pa
import shapely

from pathrank.db import Connection, scalar
from pathrank.errors import PathRankError
from pathrank.export.history import TRIP_SCHEMA, trip_batches
from pathrank.export.matrix_file import matrix_table
from pathrank.ingest.formats.frames import Frame
from pathrank.ingest.queries import read_queries
from pathrank.progress import say
from pathrank.queries import Departure
from pathrank.score.asked import rank_queries
from pathrank.score.matrix import travel_time_matrix
from pathrank.score.output import LINE, routes_table
from pathrank.score.stored import DEFAULT_K
from pathrank.table_files import GEOMETRY


def rank_frame(
    conn: Connection, queries: Frame, *, by: str | None = None, k: int = DEFAULT_K, workers: int | None = None
) -> Any:
    """Rank a DataFrame of queries, as `rank_queries` does.

    Parameters
    ----------
    conn
        From `connect`.
    queries
        With the columns of a file of queries: `from_lon, from_lat, to_lon, to_lat` in degrees, and any of the others.
    by
        A model's name; by default the active one.
    k
        The most routes for a query.
    workers
        Batches to work on at once; by default one a core.

    Returns
    -------
    routes
        A GeoDataFrame with the columns of a routes file and `road_ids`. A query with no route has no row, and
        `routes.attrs["reasons"]` says why, by its id.
    """
    asked = read_queries(queries, time_zone=scalar(conn, "SELECT time_zone FROM network") or "UTC")
    answers = rank_queries(conn, asked, by=by, k=k, workers=workers)
    road_ids = [list(route.road_ids) for answer in answers for route in answer.routes]
    routes = _with_lines(routes_table(answers), LINE)
    routes.insert(len(routes.columns) - 1, "road_ids", road_ids)
    routes.attrs["reasons"] = reasons = {
        answer.query.name: answer.reason for answer in answers if answer.reason
    }
    if reasons:
        say(f"{len(reasons):,} of {len(answers):,} queries have no route: see the frame's attrs['reasons'].")
    return routes


def matrix_frame(
    conn: Connection,
    origins: Any,
    destinations: Any = None,
    *,
    depart_at: Departure = None,
    **options: Any,
) -> Any:
    """Times and lengths between places, as from `travel_time_matrix`.

    Parameters
    ----------
    conn
        From `connect`.
    origins
        A GeoDataFrame or GeoSeries of points, in any coordinate system. Its index names the places.
    destinations
        The same; by default the origins.
    depart_at
        When to leave, local to the roads if it has no zone. By default any time.
    **options
        The other keywords of `travel_time_matrix`.

    Returns
    -------
    pairs
        A DataFrame of `origin`, `destination` and a matrix's fields, with NaN where there is no route.
    """
    sides = origins, origins if destinations is None else destinations
    if not all(getattr(side, "crs", None) and (side.geom_type == "Point").all() for side in sides):
        raise PathRankError("Give the places as a GeoDataFrame or GeoSeries of points, with its crs.")
    starts, ends = (shapely.get_coordinates(side.geometry.to_crs(4326).to_numpy()) for side in sides)
    matrix = travel_time_matrix(conn, starts, ends, depart_at=depart_at, **options)
    return matrix_table(matrix, *(side.index.tolist() for side in sides)).to_pandas()


def trips_frame(conn: Connection) -> Any:
    """The matched trips.

    Parameters
    ----------
    conn
        From `connect`.

    Returns
    -------
    trips
        A GeoDataFrame with the columns of `export_trips`.
    """
    return _with_lines(pa.Table.from_batches(trip_batches(conn), TRIP_SCHEMA), GEOMETRY)


def _with_lines(table: pa.Table, column: str) -> Any:
    try:
        import geopandas
    except ImportError as error:
        raise PathRankError(
            "Frames need pandas and GeoPandas: install PathRank with its extra `frames`."
        ) from error
    lines = shapely.from_wkb(table[column].to_numpy())
    return geopandas.GeoDataFrame(table.drop_columns(column).to_pandas(), geometry=lines, crs=4326)
