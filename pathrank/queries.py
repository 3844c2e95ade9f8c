"""A question to rank routes for."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal
from zoneinfo import ZoneInfo

from pathrank.errors import PathRankError

Departure = datetime | Literal["now"] | None
EXCLUDABLE = "toll", "ferry", "motorway"


def as_moment(given: Departure) -> datetime | None:
    if not isinstance(given, str):
        return given
    if given.strip().lower() != "now":
        raise PathRankError(f'A departure is a datetime or "now", and not {given!r}.')
    return datetime.now(UTC)


def listed_once(names: str | Iterable[object]) -> tuple[str, ...]:
    return tuple(sorted(set(map(str, [names] if isinstance(names, str) else names))))


def exclusions(given: str | Iterable[str]) -> tuple[str, ...]:
    """Each may be a list with commas."""
    kinds = {kind.strip().lower() for text in listed_once(given) for kind in text.split(",")} - {""}
    if unknown := kinds.difference(EXCLUDABLE):
        raise PathRankError(f"exclude takes {', '.join(EXCLUDABLE)}, and not {min(unknown)!r}.")
    return listed_once(kinds)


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
        When to leave. With no time zone it is local to the roads; if None, any time. "now" becomes the present.
    driver_id
        Who drives. If None or unknown, routes are ranked for the whole fleet.
    trip_count
        How many trips the query stands for, in predicted flows.
    from_heading, to_heading
        The direction of travel at that end, in degrees clockwise from north, 0 to 360. If None or NaN,
        or if no road nearby runs that way, any direction.
    closed_roads
        Your ids of roads that its routes may not use.
    exclude
        Kinds of road that they may not use: "toll", "ferry" and "motorway".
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
    closed_roads: Sequence[str] = ()
    exclude: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in "from_heading", "to_heading":
            given = getattr(self, name)
            heading = None if given is None or math.isnan(given) else float(given)
            if heading is not None and not 0 <= heading <= 360:
                raise PathRankError(f"{name} is {heading:g}, and must lie between 0 and 360 degrees.")
            object.__setattr__(self, name, heading)
        object.__setattr__(self, "depart_at", as_moment(self.depart_at))
        object.__setattr__(self, "closed_roads", listed_once(self.closed_roads))
        object.__setattr__(self, "exclude", exclusions(self.exclude))

    def local_to(self, time_zone: str) -> "Query":
        """The same query, whose departure is in this zone unless it has one of its own."""
        if self.depart_at is None or self.depart_at.tzinfo is not None:
            return self
        return replace(self, depart_at=self.depart_at.replace(tzinfo=ZoneInfo(time_zone)))
