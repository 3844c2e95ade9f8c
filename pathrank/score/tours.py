"""Drives with a clock: through several stops, or to be there by a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

import shapely
from psycopg.errors import InvalidParameterValue
from psycopg.rows import dict_row
from psycopg.types.json import Jsonb

from pathrank.db import Connection, query, scalar
from pathrank.db.workers import in_batches
from pathrank.errors import PathRankError
from pathrank.network.local_time import on_local_clock, roads_time_zone
from pathrank.progress import progress
from pathrank.queries import Departure, Query
from pathrank.score.asked import Route, check_roads
from pathrank.score.fresh import Path, SnapRule, as_question, conditions
from pathrank.score.matrix import Places, as_lon_lat, avoidances
from pathrank.score.steps import Step, path_steps

DEPARTURES_PER_STATEMENT = 20
TIMES = "depart_at", "arrive_at", "arrive_p10_at", "arrive_p90_at"


@dataclass(frozen=True)
class Leg:
    """From one stop of a tour to the next. After a leg with no route, the times are None."""

    leg: int  # from 1
    depart_at: datetime | None
    arrive_at: datetime | None  # after the route's mean time
    arrive_p10_at: datetime | None  # the range is that of the whole tour so far
    arrive_p90_at: datetime | None
    route: Route | None  # None if there is none, or if the two stops are one place
    note: str | None
    stops: tuple[tuple[float, float], tuple[float, float]]
    path: Path | None

    def steps(
        self, conn: Connection, has_hour: bool = True, stands: tuple[bool, bool] = (True, True)
    ) -> list[Step]:
        """`stands` says whether the vehicle stands at the start and at the end."""
        if self.path is None:
            return []
        asked = Query("", *self.stops[0], *self.stops[1], self.depart_at if has_hour else None)
        question = as_question(asked, clock=self.depart_at and self.depart_at.isoformat())
        return path_steps(
            conn, [self.path], scalar(conn, "SELECT cost_set_id FROM sql_ranker"), question, stands
        )[0]


def tour_legs(
    conn: Connection,
    stops: Places,
    depart_at: Departure = None,
    service_s: Sequence[float] | None = None,
    *,
    closed_roads: Sequence[str] = (),
    exclude: Sequence[str] = (),
) -> list[Leg]:
    """Route and time each leg between stops at its own hour, as the SQL function of this name does.

    Parameters
    ----------
    conn
        From `connect`.
    stops
        Pairs of longitude and latitude in WGS 84 degrees, in the order in which they are visited.
    depart_at
        When the vehicle leaves the first, local to the roads if it has no zone. By default now.
    service_s
        How long it stays at each stop. The first entry does not count.
    closed_roads, exclude
        As in a `Query`.

    Returns
    -------
    legs
        Each with its `route`, `depart_at`, `arrive_at` and the range of that arrival.
    """
    depart_at = on_local_clock(conn, depart_at) or scalar(
        conn, "SELECT date_trunc('second', statement_timestamp())"
    )
    question = conditions(depart_at, **avoidances(conn, closed_roads, exclude))
    return drive(conn, as_lon_lat(stops).tolist(), question, service_s)


def drive(
    conn: Connection,
    stops: Sequence[Sequence[float]],
    question: Jsonb,
    service_s: Sequence[float] | None = None,
    rules: Sequence[SnapRule] = (),
    may_turn_round: bool = True,
) -> list[Leg]:
    places = [(lon, lat) for lon, lat in stops]
    params = {
        "lon": [lon for lon, _ in places],
        "lat": [lat for _, lat in places],
        "rules": [Jsonb(rule._asdict()) for rule in rules],
        "service_s": None if service_s is None else list(map(float, service_s)),
        "question": question,
        "may_turn_round": may_turn_round,
    }
    try:
        rows = conn.cursor(row_factory=dict_row).execute(query("tours.legs"), params).fetchall()
    except InvalidParameterValue as error:
        raise PathRankError(f"{error.diag.message_primary}.") from error
    legs = []
    for row, ends in zip(rows, pairwise(places), strict=True):
        timing, line = {name: row.pop(name) for name in ("leg", *TIMES)}, shapely.from_wkb(row.pop("line"))
        path = Path._make(map(row.pop, Path._fields))
        route = None if line is None else Route(**row, line=line)
        legs.append(Leg(**timing, route=route, note=row["note"], stops=ends, path=path if route else None))
    return legs


def latest_departures(
    conn: Connection, queries: Sequence[Query], arrive_by: datetime
) -> list[datetime | None]:
    """When to leave, to be on time 9 times in 10, as by the SQL function `latest_departure`.

    Parameters
    ----------
    conn
        From `connect`.
    queries
        Their own departures do not count.
    arrive_by
        Local to the roads if it has no zone.

    Returns
    -------
    departures
        One for each query, or None where it has no route.
    """
    check_roads(conn, {road for one in queries for road in one.closed_roads})
    zone, deadline, departures = roads_time_zone(conn), on_local_clock(conn, arrive_by), []
    with progress("Departures", len(queries)) as advance:
        for places in in_batches(list(range(len(queries))), DEPARTURES_PER_STATEMENT):
            batch = [as_question(queries[place].local_to(zone)) for place in places]
            departures += [
                found for (found,) in conn.execute(query("ranking.latest_departures"), [deadline, batch])
            ]
            advance(len(batch))
    return departures
