"""A question to rank routes for."""

import math
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from pathrank.errors import PathRankError


@dataclass(frozen=True)
class Query:
    """Two points to rank the routes between.

    Parameters
    ----------
    name
        Your id of the query.
    from_lon, from_lat, to_lon, to_lat
        The origin and the destination, in WGS 84 degrees.
    depart_at
        When to leave. With no time zone it is local to the roads; if None, any time.
    driver_id
        Who drives. If None or unknown, routes are ranked for the whole fleet.
    trip_count
        How many trips the query stands for, in predicted flows.
    from_heading, to_heading
        The direction of travel at that end, in degrees clockwise from north, 0 to 360. If None or NaN,
        or if no road nearby runs that way, any direction.
    """

    name: str
    from_lon: float
    from_lat: float
    to_lon: float
    to_lat: float
    depart_at: datetime | None = None
    driver_id: str | None = None
    trip_count: float = 1
    from_heading: float | None = None
    to_heading: float | None = None

    def __post_init__(self) -> None:
        for name in "from_heading", "to_heading":
            given = getattr(self, name)
            heading = None if given is None or math.isnan(given) else float(given)
            if heading is not None and not 0 <= heading <= 360:
                raise PathRankError(f"{name} is {heading:g}, and must lie between 0 and 360 degrees.")
            object.__setattr__(self, name, heading)

    def local_to(self, time_zone: str) -> "Query":
        """The same query, whose departure is in this zone unless it has one of its own."""
        if self.depart_at is None or self.depart_at.tzinfo is not None:
            return self
        return replace(self, depart_at=self.depart_at.replace(tzinfo=ZoneInfo(time_zone)))
