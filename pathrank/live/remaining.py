"""The routes that are left for a vehicle under way."""

from collections.abc import Sequence
from typing import Any

import shapely
from psycopg.rows import dict_row

from pathrank.db import Connection, query, scalar
from pathrank.errors import PathRankError
from pathrank.network.local_time import on_local_clock
from pathrank.queries import Departure, Query, exclusions, listed_once
from pathrank.score.asked import Answer, Route, check_roads
from pathrank.score.stored import DEFAULT_K, check_k


class NoPosition(PathRankError):
    pass


def remaining_routes(
    conn: Connection,
    driver_id: str,
    destination: Sequence[float],
    at: Departure = None,
    *,
    k: int = DEFAULT_K,
    closed_roads: Sequence[str] = (),
    exclude: Sequence[str] = (),
) -> Answer:
    """Rank the routes from a vehicle's last position, in its direction and at its pace. Nothing is stored.

    Parameters
    ----------
    conn
        From `connect`.
    driver_id
        As in `vehicle_position`. It is an error if it has no position by then.
    destination
        Longitude and latitude, in WGS 84 degrees.
    at
        No later position counts. With no time zone it is local to the roads; by default now.
    k
        The most routes.
    closed_roads, exclude
        As in a `Query`.

    Returns
    -------
    answer
        With its `routes` or the `reason` why it has none. Its `query` starts at that position.
    """
    check_k(k)
    lon, lat = map(float, destination)
    moment = on_local_clock(conn, at) or scalar(conn, "SELECT statement_timestamp()")
    params: dict[str, Any] = {"driver_id": str(driver_id), "lon": lon, "lat": lat, "at": moment, "k": k}
    params |= {"closed_roads": list(listed_once(closed_roads)), "exclude": list(exclusions(exclude))}
    check_roads(conn, params["closed_roads"])
    if not (origin := conn.execute(query("live.last_position"), params).fetchone()):
        raise NoPosition(f"No position of {driver_id!r} is known by then.")
    rows = conn.cursor(row_factory=dict_row).execute(query("live.remaining_routes"), params).fetchall()
    routes = [Route(**row | {"line": shapely.from_wkb(row["line"])}) for row in rows]
    reason = None if routes else scalar(conn, query("live.why_no_route"), params)
    asked = Query(
        str(driver_id),
        origin[0],
        origin[1],
        lon,
        lat,
        moment,
        str(driver_id),
        closed_roads=closed_roads,
        exclude=exclude,
    )
    return Answer(asked, routes, reason, rows[0]["note"] if rows else None)
