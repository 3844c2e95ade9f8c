"""The week as 168 hours, from Monday's midnight on the local clock."""

from functools import cache

import numpy as np
from scipy.sparse import csr_array

from pathrank.arrays import Floats, Ints

HOURS = 168
# How busy a town's roads usually are in each hour from midnight, as a percentage of a working day's worst.
# This is common knowledge of traffic, fitted to no data: empty nights, two peaks, and weekends that wake late.
_WORKING_DAY = [10, 5, 0, 0, 0, 8, 35, 75, 95, 75, 62, 62, 66, 66, 70, 82, 95, 100, 88, 62, 42, 32, 26, 18]
_SATURDAY = [22, 15, 8, 3, 0, 0, 5, 12, 22, 36, 48, 58, 62, 60, 56, 55, 55, 56, 55, 48, 40, 33, 30, 27]
_SUNDAY = [24, 17, 10, 4, 0, 0, 2, 6, 12, 22, 32, 40, 46, 46, 44, 44, 45, 45, 42, 36, 30, 23, 17, 12]
USUAL_WEEK = np.array(5 * _WORKING_DAY + _SATURDAY + _SUNDAY) / 100
# The log ratio of times in the worst hour to those on empty roads: where fitting starts, and how far towns differ.
PEAK_SLOWNESS, PEAK_SLOWNESS_DEVIATION = 0.3, 0.15
# How a town's week strays from the usual one: each part's standard deviation, and the hours over which its
# correlation falls to 1/e.
DAILY_DEVIATION, DAILY_SPAN_H = 0.08, 6  # shared by all days
DAY_KIND_DEVIATION, DAY_KIND_SPAN_H = 0.07, 4  # by the working days, or by the weekend
WEEKLY_DEVIATION, WEEKLY_SPAN_H = 0.03, 3  # by one day alone
_HOUR = np.arange(HOURS)
# (hour, slot), as in pathrank._local_time_slot() and without "any time".
IN_SLOT = np.eye(5)[
    np.select(
        [(_HOUR + 2) % 24 < 8, (_HOUR % 24 >= 19) | (_HOUR >= 120), _HOUR % 24 < 10, _HOUR % 24 < 16],
        [0, 4, 1, 2],
        3,
    )
]


def between_hours(hour: Floats) -> csr_array:
    """(moment, hour): linear weights on the middles of the two nearest hours, as in pathrank._timing_at()."""
    before, part = np.divmod(hour - 0.5, 1)
    hours = np.column_stack([before, before + 1]).astype(int) % HOURS
    weights = np.column_stack([1 - part, part])
    return csr_array((weights.ravel(), hours.ravel(), 2 * np.arange(len(hour) + 1)), (len(hour), HOURS))


def hour_trips(hour: Floats, trip: Ints) -> Ints:
    """By hour, the trips that drove in it on the same kind of day: a working day, or Saturday and Sunday."""
    kind_and_hour = _HOUR % 24 + 24 * (_HOUR >= 120)
    driven = np.unique(trip * HOURS + kind_and_hour[(hour // 1).astype(int) % HOURS])
    return np.bincount(driven % HOURS, minlength=HOURS)[kind_and_hour]


@cache
def hour_covariance() -> Floats:
    """The prior on the logarithms of the hours' slowness.

    An hour is like its neighbours, like that hour of other days, and more so if both are working days or not.
    """
    apart = np.abs(_HOUR[:, None] - _HOUR)
    in_week, in_day = np.minimum(apart, HOURS - apart), np.minimum(apart % 24, -apart % 24)
    is_weekend = (_HOUR - 4) % HOURS >= 120  # a night belongs to the day before
    return (
        PEAK_SLOWNESS_DEVIATION**2 * np.outer(USUAL_WEEK, USUAL_WEEK)
        + DAILY_DEVIATION**2 * np.exp(-in_day / DAILY_SPAN_H)
        + DAY_KIND_DEVIATION**2 * np.exp(-in_day / DAY_KIND_SPAN_H) * (is_weekend[:, None] == is_weekend)
        + WEEKLY_DEVIATION**2 * np.exp(-in_week / WEEKLY_SPAN_H)
    )


def hour_patterns(hours: csr_array) -> Floats:
    """(hour, pattern): independent patterns that add up to that prior, and to a free overall level.

    They are independent over these moments too, so a solver that stops early leaves other hours to the prior.
    """
    patterns = np.linalg.cholesky(hour_covariance() + 1)
    return patterns @ np.linalg.eigh(patterns.T @ (hours.T @ hours @ patterns))[1]


def hour_variances(hour: Floats, trip_variance: float) -> Floats:
    """How much less is known of each hour than of the best known, after trips at these moments."""
    precision = (
        np.linalg.inv(hour_covariance() + 1) + np.diag(between_hours(hour).sum(axis=0)) / trip_variance
    )
    variances = np.diag(np.linalg.inv(precision))
    return variances - variances.min()
