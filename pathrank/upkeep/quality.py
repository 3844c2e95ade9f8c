"""Whether the newest days went worse than those before them."""

from typing import NamedTuple

import numpy as np

from pathrank.db import Connection, query

EARLIER_DAYS = 28
RECENT_DAYS = (7, 1)  # a slow drift shows in a week, and a sudden fault in a day
STANDARD_ERRORS = 3


class Gauge(NamedTuple):
    label: str
    better: int  # the sign of a change for the better
    spread: float  # between trips
    least_change: float  # that is worth telling, however many trips show it


GAUGES = (
    Gauge("the share of matched trips", 1, 0.35, 0.05),
    Gauge("agreement", 1, 0.3, 0.03),
    Gauge("the time error", -1, 0.15, 0.03),
)


def describe_quality(conn: Connection) -> str:
    """Empty until a model has been scored on new trips, or something has worsened."""
    rows = conn.execute(query("update.quality"), [EARLIER_DAYS + max(RECENT_DAYS)]).fetchall()
    by_day = np.nan_to_num(np.array(rows, float)).reshape(-1, len(GAUGES), 2)
    latest, warnings = [], []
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
        latest += [f"{gauge.label} is {values[0]:.2f}"] if trips[:1].any() else []
    if len(latest) < 2 and not warnings:
        return ""
    return "\n".join(
        [f"On the last day's trips, {', '.join(latest)} (see pathrank.quality_by_day).", *warnings]
    )
