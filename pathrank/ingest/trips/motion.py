"""What a vehicle's fixes, in order of time, say about how it moved."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pathrank.arrays import Bools, Floats, Ints
from pathrank.network.area import METRES_PER_DEGREE

STOP_RADIUS_M = 60.0
DRIFT_RADIUS_M = 250.0
FEWEST_DRIFTING_FIXES = 8
LONGEST_CRAWL_S = 1800.0  # no queue takes longer to cross the circle of drift
WALKING_M_S = 1.0
SMOOTHING_S = 10.0  # a receiver smooths its fixes, so those that are closer carry on even in drift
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


@njit(cache=True, nogil=True)
def drifting_steps(is_linked: Bools, time_s: Floats, lon: Floats, lat: Floats, stop_s: float) -> Bools:
    """The same for stops in which the fixes wander too far for `stopped_steps`, as they do between buildings."""
    is_stopped = np.zeros(len(time_s), np.bool_)
    first, last = _next_stay(0, DRIFT_RADIUS_M, is_linked, time_s, lon, lat, stop_s)
    while first < len(time_s):
        east_m = lon[first : last + 1] * (METRES_PER_DEGREE * np.cos(np.radians(lat[first])))
        north_m = lat[first : last + 1] * METRES_PER_DEGREE
        places_m = east_m - _quantile(east_m, 0.5) + 1j * (north_m - _quantile(north_m, 0.5))
        apart_m = np.abs(places_m)
        start, end = _nearest_approach(apart_m), len(apart_m) - _nearest_approach(apart_m[::-1].copy())
        if (
            end - start > FEWEST_DRIFTING_FIXES
            and _quantile(apart_m[start:end], 0.95) >= STOP_RADIUS_M * 2 / 3
            and _is_drift(time_s[first + start : first + end], places_m[start:end], stop_s)
        ):
            # Where the log begins or ends in the stay, nothing drives to it or away.
            arrives = first + start if is_linked[first] else first
            leaves = first + end - 1 if last + 1 < len(time_s) and is_linked[last + 1] else last
            is_stopped[arrives + 1 : leaves + 1] = True
            first = leaves
        else:
            first += 1 + (last - first) // 4
        first, last = _next_stay(first, DRIFT_RADIUS_M, is_linked, time_s, lon, lat, stop_s)
    return is_stopped


@njit(cache=True, nogil=True)
def _quantile(values: Floats, share: float) -> float:
    return np.sort(values)[int(share * len(values))]


@njit(cache=True, nogil=True)
def _nearest_approach(apart_m: Floats) -> int:
    """The fix at which the vehicle is among the wandering ones, and comes no nearer to their middle."""
    fix, usual_m = 0, _quantile(apart_m, 0.5)
    while fix + 1 < len(apart_m) and (apart_m[fix] > usual_m or apart_m[fix + 1] < apart_m[fix]):
        fix += 1
    return fix


@njit(cache=True, nogil=True)
def _is_drift(time_s: Floats, places_m: NDArray[Any], stop_s: float) -> bool:
    """A car that circles a block carries on from one step to the next, and one in a queue gets somewhere.

    Places are complex numbers.
    """
    length_m, onward_m2, squares_m2, last, last_step_m = 0.0, 0.0, 0.0, 0, 0j
    for fix in range(1, len(time_s)):
        if time_s[fix] - time_s[last] >= SMOOTHING_S:
            step_m = places_m[fix] - places_m[last]
            length_m, squares_m2 = length_m + abs(step_m), squares_m2 + abs(step_m) ** 2
            onward_m2 += (step_m * last_step_m.conjugate()).real
            last, last_step_m = fix, step_m
    carries_on, duration_s, third = onward_m2 > 0.25 * squares_m2, time_s[-1] - time_s[0], len(time_s) // 3
    if duration_s < stop_s:
        return False
    if duration_s >= LONGEST_CRAWL_S:
        return length_m < WALKING_M_S * duration_s or not carries_on
    spread_m = np.sqrt((np.abs(places_m - places_m.mean()) ** 2).mean())
    gets_somewhere = abs(places_m[-third:].mean() - places_m[:third].mean()) > 1.2 * spread_m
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
