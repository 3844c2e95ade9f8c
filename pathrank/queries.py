"""A question to rank routes for."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Query:
    """Two points in WGS 84 degrees. With no time or no driver, routes are ranked for any."""

    name: str
    from_lon: float
    from_lat: float
    to_lon: float
    to_lat: float
    depart_at: datetime | None = None
    driver_id: str | None = None
    trip_count: float = 1
