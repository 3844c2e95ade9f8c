"""What a vehicle's fixes, in order of time, say about how it moved."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pathrank.arrays import Bools, Floats, Ints
from pathrank.ingest.formats.geometries import METRES_PER_DEGREE

STOP_RADIUS_M = 60.0
DRIFT_RADIUS_M = 250.0
FEWEST_DRIFTING_FIXES = 8
LONGEST_CRAWL_S = 1800.0  # no queue takes longer to cross the circle of drift
WALKING_M_S = 1.0
JUMP_M, JUMP_M_S = 500.0, 100.0
# One vehicle's log has a few wild fixes. Several vehicles' logs, taken as one, have little else.
MOST_JUMP_SHARE = 0.25


def distances_m(lon: Floats, lat: Floats, other_lon: Floats, other_lat: Floats) -> Floats:
    east_deg = (lon - other_lon + 180) % 360 - 180
    return METRES_PER_DEGREE * np.hypot(east_deg * np.cos(np.radians(lat)), lat - other_lat)


def are_jumps(time_s: Floats, lon: Floats, lat: Floats) -> Bools:
    """For each step, whether it is beyond any car and any ordinary GPS error."""
    return distances_m(lon[1:], lat[1:], lon[:-1], lat[:-1]) > JUMP_M + JUMP_M_S * np.diff(time_s)


@njit(cache=True, nogil=True)
def _end_of_stay(
    first: int, radius_m: float, is_linked: Bools, time_s: Floats, lon: Floats, lat: Floats, stop_s: float
) -> int:
    """The last of the fixes from `first` on that stay near their own mean. One stray fix does not end them."""
    mean_lon, mean_lat, count, last = lon[first], lat[first], 1, first
    east_scale = np.cos(np.radians(lat[first]))
    fix = first + 1
    while fix < len(time_s) and is_linked[fix] and fix - last <= 2:
        east, north = (lon[fix] - mean_lon) * east_scale, lat[fix] - mean_lat
        if east**2 + north**2 <= (radius_m / METRES_PER_DEGREE) ** 2:
            count, last = count + 1, fix
            mean_lon, mean_lat = mean_lon + (lon[fix] - mean_lon) / count, mean_lat + north / count
        elif time_s[fix] - time_s[last] > stop_s / 2:
            break  # long enough to have driven there and back
        fix += 1
    return last


@njit(cache=True, nogil=True)
def _next_stay(
    first: int, radius_m: float, is_linked: Bools, time_s: Floats, lon: Floats, lat: Floats, stop_s: float
) -> tuple[int, int]:
    """The first and last fix of the next stay that lasts `stop_s`; past the end if there is none."""
    while first < len(time_s):
        last = _end_of_stay(first, radius_m, is_linked, time_s, lon, lat, stop_s)
        if time_s[last] - time_s[first] >= stop_s:
            return first, last
        first += 1
    return first, first


def stopped_steps(is_linked: Bools, time_s: Floats, lon: Floats, lat: Floats, stop_s: float) -> Bools:
    """For each fix, whether the step to it is part of a long stop. Only linked steps can be."""
    is_stopped, last = np.zeros(len(time_s), bool), 0
    while last < len(time_s):
        first, last = _next_stay(last, STOP_RADIUS_M, is_linked, time_s, lon, lat, stop_s)
        is_stopped[first + 1 : last + 1] = True
    return is_stopped


def drifting_steps(is_linked: Bools, time_s: Floats, lon: Floats, lat: Floats, stop_s: float) -> Bools:
    """The same for stops in which the fixes wander too far for `stopped_steps`, as they do between buildings."""
    is_stopped, first = np.zeros(len(time_s), bool), 0
    while True:
        first, last = _next_stay(first, DRIFT_RADIUS_M, is_linked, time_s, lon, lat, stop_s)
        if first == len(time_s):
            return is_stopped
        stay = slice(first, last + 1)
        places_m = METRES_PER_DEGREE * (lon[stay] * np.cos(np.radians(lat[first])) + 1j * lat[stay])
        places_m -= np.median(places_m.real) + 1j * np.median(places_m.imag)
        apart_m = np.abs(places_m)
        arrives, leaves = _nearest_approach(apart_m), last - first - _nearest_approach(apart_m[::-1])
        parked = slice(arrives, leaves + 1)
        if leaves - arrives >= FEWEST_DRIFTING_FIXES and _is_drift(
            time_s[stay][parked], places_m[parked], stop_s
        ):
            # Where the log begins or ends in the stay, nothing drives to it or away.
            arrives *= bool(is_linked[first])
            leaves = leaves if is_linked[last + 1 : last + 2].any() else last - first
            is_stopped[first + arrives + 1 : first + leaves + 1] = True
            first += leaves
        else:
            first += 1 + (last - first) // 4


def _nearest_approach(apart_m: Floats) -> int:
    """The fix at which the vehicle is among the wandering ones, and comes no nearer to their middle."""
    among = int(np.argmax(apart_m <= np.median(apart_m)))
    return among + int(np.argmax(np.diff(apart_m[among:], append=np.inf) >= 0))


def _is_drift(time_s: Floats, places_m: NDArray[Any], stop_s: float) -> bool:
    """A car that circles a block carries on from one step to the next, and one in a queue gets somewhere."""
    spread_m, duration_s = np.sqrt(np.var(places_m)), time_s[-1] - time_s[0]
    if duration_s < stop_s or np.quantile(np.abs(places_m), 0.95) < STOP_RADIUS_M * 2 / 3:
        return False
    # A receiver smooths its fixes, so those of a few seconds carry on even in drift.
    steps_m = np.diff(places_m[np.unique(time_s // 10, return_index=True)[1]])
    carries_on = np.vdot(steps_m[:-1], steps_m[1:]).real > 0.25 * np.vdot(steps_m, steps_m).real
    is_walking_pace = np.abs(steps_m).sum() < WALKING_M_S * duration_s
    early_m, _, late_m = (third.mean() for third in np.array_split(places_m, 3))
    gets_somewhere = abs(late_m - early_m) > 1.2 * spread_m
    if duration_s >= LONGEST_CRAWL_S:
        return bool(is_walking_pace or not carries_on)
    return not carries_on and not gets_somewhere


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
