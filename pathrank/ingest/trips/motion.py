"""What a vehicle's fixes, in order of time, say about how it moved."""

import numpy as np
from numba import njit

from pathrank.arrays import Bools, Floats, Ints
from pathrank.ingest.formats.geometries import METRES_PER_DEGREE

STOP_RADIUS_M = 60.0
JUMP_M, JUMP_M_S = 500.0, 100.0
# One vehicle's log has a few wild fixes. Several vehicles' logs, taken as one, have little else.
MOST_JUMP_SHARE = 0.25


def distances_m(lon: Floats, lat: Floats, other_lon: Floats, other_lat: Floats) -> Floats:
    return METRES_PER_DEGREE * np.hypot((lon - other_lon) * np.cos(np.radians(lat)), lat - other_lat)


def are_jumps(time_s: Floats, lon: Floats, lat: Floats) -> Bools:
    """For each step, whether it is beyond any car and any ordinary GPS error."""
    return distances_m(lon[1:], lat[1:], lon[:-1], lat[:-1]) > JUMP_M + JUMP_M_S * np.diff(time_s)


@njit(cache=True, nogil=True)
def stopped_steps(is_linked: Bools, time_s: Floats, lon: Floats, lat: Floats, stop_s: float) -> Bools:
    """For each fix, whether the step to it is part of a long stop. Only linked steps can be.

    In a stop, fixes stay near their own mean. One stray fix does not end it.
    """
    is_stopped = np.zeros(len(time_s), np.bool_)
    first = 0
    while first < len(time_s):
        mean_lon, mean_lat, count, last = lon[first], lat[first], 1, first
        east_scale = np.cos(np.radians(lat[first]))
        fix = first + 1
        while fix < len(time_s) and is_linked[fix] and fix - last <= 2:
            east, north = (lon[fix] - mean_lon) * east_scale, lat[fix] - mean_lat
            if east**2 + north**2 <= (STOP_RADIUS_M / METRES_PER_DEGREE) ** 2:
                count, last = count + 1, fix
                mean_lon, mean_lat = mean_lon + (lon[fix] - mean_lon) / count, mean_lat + north / count
            elif time_s[fix] - time_s[last] > stop_s / 2:
                break  # long enough to have driven there and back
            fix += 1
        if time_s[last] - time_s[first] >= stop_s:
            is_stopped[first + 1 : last + 1] = True
            first = last
        else:
            first += 1
    return is_stopped


def second_passes(
    time_s: Floats, lon: Floats, lat: Floats, place: Floats, rows: Ints, fold_s: float, gap_s: float
) -> Bools | None:
    """Which of a vehicle's fixes in the hour that clocks repeated belong to its second pass; None if unclear.

    The arrays hold the vehicle's fixes, sorted as if all `rows` were of the first pass. `place` is the
    order in the file.
    """
    times = time_s[rows]
    in_file_order = np.argsort(place[rows], kind="stable")
    readings = []
    for order in in_file_order, in_file_order[::-1]:  # a log runs forwards or backwards, and steps back once
        if len(back := np.flatnonzero(np.diff(times[order]) < 0)) == 1 and len(rows) > 3:
            readings.append(np.isin(np.arange(len(rows)), order[back[0] + 1 :]))
    # Otherwise each run of fixes lies in one pass: that in which it continues its neighbours.
    run = np.cumsum(np.diff(times, prepend=times[0]) > gap_s)
    follows = rows[0] > 0 and times[0] - time_s[rows[0] - 1] <= gap_s
    leads = rows[-1] + 1 < len(time_s) and time_s[rows[-1] + 1] - times[-1] - fold_s <= gap_s
    wraps = run[-1] > 0 and times[0] + fold_s - times[-1] <= gap_s and not follows
    readings.append(run == run[-1] if leads else (run == 0) & wraps)
    if follows and leads and run[-1] == 0 and len(readings) == 1:
        return None  # it drove through both passes, and the rows are mixed
    for is_second in readings:
        moved = times + fold_s * is_second
        order = np.argsort(moved, kind="stable")
        if are_jumps(moved[order], lon[rows][order], lat[rows][order]).sum() <= len(rows) / 10:
            return is_second
    return None
