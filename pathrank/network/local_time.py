"""The clock of the loaded roads."""

from datetime import datetime
from zoneinfo import ZoneInfo

from pathrank.db import Connection, scalar
from pathrank.errors import PathRankError
from pathrank.queries import Departure, as_moment


def roads_time_zone(conn: Connection) -> str:
    if time_zone := scalar(conn, "SELECT time_zone FROM network"):
        return time_zone
    raise PathRankError("No roads are loaded. Run `pathrank ingest roads FILE` first.")


def on_local_clock(conn: Connection, given: Departure) -> datetime | None:
    """A time with no zone is local to the roads."""
    zone, moment = ZoneInfo(roads_time_zone(conn)), as_moment(given)
    return moment.replace(tzinfo=zone) if moment and moment.tzinfo is None else moment
