"""Positions that a tracker reports though the vehicle is elsewhere."""

import numpy as np
from scipy.spatial import KDTree

from pathrank.arrays import Bools, Floats
from pathrank.ingest.trips.motion import distances_m
from pathrank.network.area import METRES_PER_DEGREE

TOP_M_S, ACCELERATION_M_S2 = 55.0, 3.0  # no car in traffic does more
GPS_SLACK_M = 100.0
STILL_M = 30.0
SAME_PLACE_M, FEWEST_RETURNS = 15.0, 3


def false_fixes(is_linked: Bools, time_s: Floats, lon: Floats, lat: Floats) -> Bools:
    """For fixes in order of time, where `is_linked` says that one follows closely on the one before it.

    One fix that jumps away is left to the matcher, which knows the roads.
    """
    step_s = np.diff(time_s, prepend=np.nan)
    step_m = np.where(
        is_linked & (step_s > 0), distances_m(lon, lat, np.roll(lon, 1), np.roll(lat, 1)), np.nan
    )
    is_repeat = step_m == 0
    # A vehicle that really stood has yet to gather speed.
    top_m_s = np.where(np.roll(is_repeat, 1), np.minimum(ACCELERATION_M_S2 * step_s / 2, TOP_M_S), TOP_M_S)
    is_leap = step_m > GPS_SLACK_M + top_m_s * step_s
    if not is_leap.any():
        return is_leap
    # A leap that the next fix or the next leap undoes is an error of its own, and says nothing of the fixes before it.
    leaps, leaps_on = np.flatnonzero(is_leap), is_leap.copy()
    for back in np.minimum(leaps + 1, len(lon) - 1), np.append(leaps[1:], leaps[-1]):
        leaps_on[leaps] &= distances_m(lon[leaps - 1], lat[leaps - 1], lon[back], lat[back]) > STILL_M
    return _frozen(is_repeat, leaps_on) | _stays_elsewhere(is_linked, is_leap, lon, lat)


def _frozen(is_repeat: Bools, is_leap: Bools) -> Bools:
    """The repeats of a fix from which the tracker then leaps on."""
    firsts = np.flatnonzero(~is_repeat)
    return is_repeat & np.append(is_leap[firsts[1:]], False)[np.cumsum(~is_repeat) - 1]


def _stays_elsewhere(is_linked: Bools, is_leap: Bools, lon: Floats, lat: Floats) -> Bools:
    """Runs of fixes in one place that no driving leads to: where the tracker was switched off, or keeps jumping to."""
    opens = is_leap | ~is_linked
    firsts = np.flatnonzero(opens)
    corners = [edge.reduceat(axis, firsts) for edge in (np.minimum, np.maximum) for axis in (lon, lat)]
    is_still, leaps_in = distances_m(*corners) < STILL_M, is_leap[firsts]
    leaps_out = np.append(leaps_in[1:], False)
    is_false = is_still & ~leaps_in & leaps_out & ~np.roll(is_still, -1)

    visits = np.flatnonzero(is_still & (leaps_in | leaps_out))
    at = firsts[visits]
    log_number = np.cumsum(~is_linked)[at]  # as a third axis, it keeps the logs apart
    places_m = METRES_PER_DEGREE * np.c_[lon[at] * np.cos(np.radians(lat[at].round())), lat[at], log_number]
    is_false[visits] |= (
        KDTree(places_m).query_ball_point(places_m, SAME_PLACE_M, return_length=True) >= FEWEST_RETURNS
    )
    return is_false[np.cumsum(opens) - 1]
