"""Whether the newest days went worse than those before them."""

from typing import NamedTuple

import numpy as np

from pathrank.db import Connection, query

EARLIER_DAYS = 28
RECENT_DAYS = (7, 1)  # a slow drift shows in a week, and a sudden fault in a day
STANDARD_ERRORS = 3


class Gauge(NamedTuple):
    name: str  # its column in `quality_by_day`
    label: str
    better: int  # the sign of a change for the better
    spread: float  # between trips
    least_change: float  # that is worth telling, however many trips show it


GAUGES = (
    Gauge("matched_share", "the share of matched trips", 1, 0.35, 0.05),
    Gauge("agreement", "agreement", 1, 0.3, 0.03),
    Gauge("time_error", "the time error", -1, 0.15, 0.03),
)


class Quality(NamedTuple):
    last_day: dict[str, float]  # by the names of the gauges that have trips on that day
    warnings: list[str]

    def __str__(self) -> str:
        """Empty until a model has been scored on new trips, or something has worsened."""
        latest = [
            f"{one.label} is {self.last_day[one.name]:.2f}" for one in GAUGES if one.name in self.last_day
        ]
        if len(latest) < 2 and not self.warnings:
            return ""
        return "\n".join(
            [f"On the last day's trips, {', '.join(latest)} (see pathrank.quality_by_day).", *self.warnings]
        )


def keep_quality(conn: Connection) -> None:
    """Store the figures by day, so that monitors need not read every trip."""
    with conn.transaction():
        conn.execute(query("update.keep_quality"))


def recent_quality(conn: Connection) -> Quality:
    rows = conn.execute(query("update.quality"), [EARLIER_DAYS + max(RECENT_DAYS)]).fetchall()
    by_day = np.nan_to_num(np.array(rows, float)).reshape(-1, len(GAUGES), 2)
    last_day, warnings = {}, []
    for gauge, (values, trips) in zip(GAUGES, by_day.transpose(1, 2, 0), strict=True):
        for days in RECENT_DAYS:
            recent, earlier = slice(days), slice(days, days + EARLIER_DAYS)
            if trips[recent].any() and trips[earlier].any():
                now, before = (np.average(values[span], weights=trips[span]) for span in (recent, earlier))
                error = gauge.spread * np.sqrt(1 / trips[recent].sum() + 1 / trips[earlier].sum())
                if gauge.better * (before - now) > max(STANDARD_ERRORS * error, gauge.least_change):
                    when = f"in the last {days} days" if days > 1 else "on the last day"
                    warnings.append(f"Worse: {gauge.label} went from {before:.2f} to {now:.2f} {when}.")
                    break
        if trips[:1].any():
            last_day[gauge.name] = float(values[0])
    return Quality(last_day, warnings)
