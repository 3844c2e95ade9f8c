"""What the nightly update and `forget` do with live positions."""

from datetime import datetime

from psycopg.pq import TransactionStatus

from pathrank.db import Connection, query, scalar
from pathrank.ingest.options import TripOptions
from pathrank.ingest.trips import ingest_trips
from pathrank.ingest.trips.report import TripsReport
from pathrank.live.profile import learn_profile
from pathrank.progress import say

SOURCE = "table:pathrank.vehicle_position"


def make_trips_of_positions(conn: Connection, options: TripOptions) -> TripsReport:
    """Load the rows of `vehicle_position` and delete them, both or neither."""
    if not scalar(conn, "SELECT EXISTS (SELECT FROM vehicle_position)"):
        return TripsReport()
    is_nested = conn.info.transaction_status != TransactionStatus.IDLE
    with conn.transaction():
        # Either way, no row that comes after the reading is deleted.
        conn.execute(
            "LOCK TABLE vehicle_position IN SHARE MODE"
            if is_nested
            else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        )
        loaded = ingest_trips(conn, SOURCE, crs="EPSG:4326", gap_s=options.gap_s, stop_s=options.stop_s)
        conn.execute(query("live.remove_positions"))
    say(str(loaded))
    return loaded


def tidy_live(conn: Connection) -> None:
    """Delete what is too old to tell of the present, and measure again against new travel times."""
    with conn.transaction():
        conn.execute(query("live.prune"))
    if scalar(conn, "SELECT cost_set_id <> _time_set() FROM live_profile"):
        learn_profile(conn)


def forget_positions(
    conn: Connection, driver: str | None, since: datetime | None, before: datetime | None
) -> tuple[int, int]:
    """With the fixes and the traffic that came of them. Returns the numbers of positions and of journeys."""
    chosen = {"driver": driver, "since": since, "before": before}
    ((positions, journeys),) = conn.execute(query("live.forget"), chosen)
    conn.execute(query("live.forget_fixes"), chosen)
    return positions, journeys
