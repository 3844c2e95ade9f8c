"""Trips on their way to the database, and the account of what became of each row."""

import time
from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathrank.arrays import Floats, Ints

# A point of a little-endian WKB MultiPointM, so that a trip's fixes are stored without conversion.
POINT = np.dtype([("order", "u1"), ("kind", "<u4"), ("lon", "<f8"), ("lat", "<f8"), ("elapsed_s", "<f8")])
WKB_POINT_M = 2001
Points = NDArray[Any]
# Fixes that bear one trip id but lie further apart than this are separate trips: the id was used again.
REUSED_ID_GAP_S = 3600.0


class Outcome(IntEnum):
    """What became of a row or a fix."""

    STORED = 0
    ALREADY_LOADED = 1
    FORGOTTEN = 2
    NO_POSITION = 3
    NO_TIME = 4
    REPEATED_TIME = 5
    UNCLEAR_HOUR = 6
    BETWEEN_TRIPS = 7
    STANDING = 8
    LONE_FIX = 9
    OFF_THE_MAP = 10
    PLANNED = 11
    FALSE_POSITION = 12
    IMPOSSIBLE_TIME = 13
    FUTURE_TIME = 14
    UNREADABLE = 15
    UNFINISHED_LINE = 16

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(slots=True)
class Trip:
    name: str
    has_own_name: bool
    driver_id: str | None
    depart_s: float  # since 1970; NaN where unknown
    arrive_s: float
    points: Points
    source_id: int
    # Where each row was a fix, the source of each; None where the trip was one row.
    point_sources: Ints | None = None
    road_ids: list[str] | None = None
    may_start_earlier: bool = False
    may_end_later: bool = False
    copy_number: int = 0  # tells apart equal rows of a file that has neither ids nor times
    split: str | None = None

    @property
    def fix_source_ids(self) -> Ints:
        return np.full(len(self.points), self.source_id) if self.point_sources is None else self.point_sources

    @property
    def times_s(self) -> Floats:
        return (self.depart_s + self.points["elapsed_s"]).round(3)


def name_of_unnamed(owner: str, depart_s: float) -> str:
    """`owner` is the driver, or else the file."""
    return f"{owner} {time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime(depart_s // 1))}"


def new_points(lon: Floats, lat: Floats, elapsed_s: Floats | float) -> Points:
    points = np.empty(len(lon), POINT)
    points["order"], points["kind"] = 1, WKB_POINT_M
    points["lon"], points["lat"], points["elapsed_s"] = lon, lat, np.round(elapsed_s, 3)
    return points


@dataclass
class Tally:
    """Rows and fixes by source and outcome."""

    rows: Counter[tuple[int, Outcome]] = field(default_factory=Counter)
    fixes: Counter[tuple[int, Outcome]] = field(default_factory=Counter)

    def add(self, source_id: int, outcome: Outcome, *, rows: int, fixes: int) -> None:
        self.rows[source_id, outcome] += rows
        self.fixes[source_id, outcome] += fixes

    def add_fix_rows(self, sources: Ints, outcomes: Ints) -> None:
        keys, counts = np.unique(sources.astype(np.int64) * len(Outcome) + outcomes, return_counts=True)
        for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
            self.add(key // len(Outcome), Outcome(key % len(Outcome)), rows=count, fixes=count)

    def leave_out(self, trip: Trip, outcome: Outcome, only: NDArray[Any] | None = None) -> None:
        """Recount a trip that was counted as stored, or `only` some of its fixes."""
        if trip.point_sources is None:
            rows, fixes = (1, len(trip.points)) if only is None else (0, int(only.sum()))
            moved = [(trip.source_id, rows, fixes)]
        else:
            sources = trip.point_sources if only is None else trip.point_sources[only]
            moved = [(source_id, count, count) for source_id, count in Counter(sources.tolist()).items()]
        for source_id, rows, fixes in moved:
            self.add(source_id, Outcome.STORED, rows=-rows, fixes=-fixes)
            self.add(source_id, outcome, rows=rows, fixes=fixes)

    def start_over(self, source_id: int) -> None:
        for outcome in Outcome:
            del self.rows[source_id, outcome], self.fixes[source_id, outcome]

    def outcomes(self, source_id: int) -> dict[str, tuple[int, int]]:
        counts = {str(each): (self.rows[source_id, each], self.fixes[source_id, each]) for each in Outcome}
        return {outcome: count for outcome, count in counts.items() if any(count)}
