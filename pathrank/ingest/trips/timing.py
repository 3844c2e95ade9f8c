"""Tracks whose fixes are in a known order keep their shape, though their times are partly missing or useless."""

import numpy as np
import pyarrow as pa

from pathrank.arrays import Floats
from pathrank.ingest.formats import values
from pathrank.ingest.trips.motion import distances_m
from pathrank.ingest.trips.sorting import series_starts

FASTEST_M_S = 70.0  # times that make half the steps faster were made up by a route planner
LEAST_TIMED_SHARE = 0.5  # of the length, between the first and the last time


def filled_times(time_s: Floats, lon: Floats, lat: Floats) -> Floats:
    """A time for each fix of a track, by its distance from those that have one. All NaN where they tell nothing."""
    known = np.flatnonzero(~np.isnan(time_s))
    steps_s = np.diff(time_s[known], prepend=-np.inf)
    if (steps_s < 0).any():
        return time_s  # the order is not that of the journey
    known = known[steps_s > 0]
    steps_m = distances_m(lon[1:], lat[1:], lon[:-1], lat[:-1]) + 1e-6  # so that no two are in one place
    along_m = np.concatenate([[0], np.cumsum(steps_m)])
    spans_m, spans_s = np.diff(along_m[known]), np.diff(time_s[known])
    if (
        len(known) < 2
        or spans_m.sum() < LEAST_TIMED_SHARE * along_m[-1]
        or np.median(spans_m / spans_s) > FASTEST_M_S
    ):
        return np.full(len(time_s), np.nan)
    beyond_m = along_m - along_m.clip(*along_m[known[[0, -1]]])
    pace_s_per_m = np.median(spans_s / spans_m).clip(max=1)
    return (np.interp(along_m, along_m[known], time_s[known]) + beyond_m * pace_s_per_m).round(3)


def with_useful_times(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Sorted fixes, with the times of ordered tracks mended, and `start_s`, the departure of one left untimed."""
    time_s, start_s = values.floats(batch["time_s"]).copy(), np.full(len(batch), np.nan)
    is_ordered = values.mask(batch["is_ordered"])
    if is_ordered.any():
        lon, lat, place, fold_s = (values.floats(batch[name]) for name in ("lon", "lat", "place", "fold_s"))
        series, order = np.cumsum(series_starts(batch)), np.arange(len(batch))
        is_doubtful = (
            (batch["track"].to_numpy() > 0) | ~(np.diff(time_s, prepend=-np.inf) != 0) | np.isnan(time_s)
        )
        for number in np.intersect1d(series[is_ordered & is_doubtful], series[~np.isnan(time_s)]):
            rows = np.arange(*np.searchsorted(series, [number, number + 1]))
            track = rows[np.argsort(place[rows], kind="stable")]
            placed = track[~np.isnan(lon[track])]
            if len(placed) > 1 and (np.diff(place[track]) > 0).all() and not fold_s[rows].any():
                first_s, mended = time_s[rows[0]], filled_times(time_s[placed], lon[placed], lat[placed])
                time_s[rows] = np.nan
                time_s[placed], start_s[rows] = mended, first_s
                order[rows] = track[np.argsort(time_s[track], kind="stable")]
        batch, time_s, start_s = batch.take(order), time_s[order], start_s[order]
    batch = batch.set_column(batch.schema.get_field_index("time_s"), "time_s", pa.array(time_s))
    return batch.append_column("start_s", pa.array(start_s))
