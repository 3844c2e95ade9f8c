"""Simulated vehicles that drive the simulated town in real time, and report as a fleet's trackers would."""

import math
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import numpy as np

from pathrank.arrays import Floats
from pathrank.db import Connection, query
from pathrank.demo.town import new_town, to_lon_lat

VEHICLE_COUNT = 80
HEAD_START_S = 900  # of driving, so that there is traffic to see at once
PAUSE_S = 30  # between a vehicle's trips
JAM_FACTOR = 4


class _Drive(NamedTuple):
    times_s: Floats  # since 1970
    lon_lat: Floats
    end_xy_m: Floats | None = None


class Fleet:
    """The town's busiest avenue is jammed, which its drivers do not know."""

    def __init__(
        self,
        *,
        size: Literal["full", "small"] = "full",
        count: int = VEHICLE_COUNT,
        clock: Callable[[], float] = time.time,
    ) -> None:
        _, self.traffic = new_town(seed=0, size=size)
        self.clock, self.reported_s = clock, clock() - HEAD_START_S
        self.jammed_street = self.traffic.busiest_avenue()
        self.names = [f"van-{number:02}" for number in range(1, count + 1)]
        ends_s = np.linspace(self.reported_s - PAUSE_S, self.reported_s + 2 * PAUSE_S, count)
        self.drives = [_Drive(np.array([end_s]), np.full((1, 2), math.nan)) for end_s in ends_s]

    def step(self, conn: Connection) -> bool:
        """Write the positions since the last step, and a journey for each trip that has begun."""
        now_s = self.clock()
        with conn.transaction():
            for number, name in enumerate(self.names):
                before = self.drives[number]
                while (depart_s := self.drives[number].times_s[-1] + PAUSE_S) <= now_s:
                    self._report(conn, name, self.drives[number], self.reported_s, now_s)
                    self.drives[number] = self._new_drive(number, depart_s)
                drive, since_s = self.drives[number], self.reported_s
                if drive is not before:
                    self._report(conn, name, drive, since_s, since_s := drive.times_s[0])
                    conn.execute(query("demo.give_journey"), {"name": name, "to": drive.lon_lat[-1].tolist()})
                self._report(conn, name, drive, since_s, now_s)
        self.reported_s = now_s
        return False

    def _new_drive(self, number: int, depart_s: float) -> _Drive:
        trip = self.traffic.trip(
            number,
            datetime.fromtimestamp(depart_s, UTC),
            {self.jammed_street: JAM_FACTOR},
            self.drives[number].end_xy_m,
        )
        return _Drive(depart_s + trip.fix_times_s, np.array(to_lon_lat(trip.fixes_xy_m)), trip.fixes_xy_m[-1])

    @staticmethod
    def _report(conn: Connection, name: str, drive: _Drive, after_s: float, until_s: float) -> None:
        if (
            is_due := (drive.times_s > after_s)
            & (drive.times_s <= until_s)
            & np.isfinite(drive.lon_lat[:, 0])
        ).any():
            conn.execute(
                query("demo.report"),
                [name, drive.times_s[is_due].tolist(), *drive.lon_lat[is_due].T.tolist()],
            )
