"""The week as 168 hours, from Monday's midnight on the local clock."""

from functools import cache

import numpy as np
from scipy.sparse import csr_array

from pathrank.arrays import Floats, Ints

HOURS = 168
# The parts of the prior: each one's standard deviation, and the hours over which its correlation falls to 1/e.
DAILY_DEVIATION, DAILY_SPAN_H = 0.12, 6  # shared by all days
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
        DAILY_DEVIATION**2 * np.exp(-in_day / DAILY_SPAN_H)
        + DAY_KIND_DEVIATION**2 * np.exp(-in_day / DAY_KIND_SPAN_H) * (is_weekend[:, None] == is_weekend)
        + WEEKLY_DEVIATION**2 * np.exp(-in_week / WEEKLY_SPAN_H)
    )


@cache
def hour_patterns() -> Floats:
    """(hour, pattern): independent patterns that add up to that prior, and to a free overall level."""
    variances, patterns = np.linalg.eigh(hour_covariance() + 1)
    return patterns * np.sqrt(variances)


def hour_variances(hour: Floats, trip_variance: float) -> Floats:
    """How much less is known of each hour than of the best known, after trips at these moments."""
    precision = (
        np.linalg.inv(hour_covariance() + 1) + np.diag(between_hours(hour).sum(axis=0)) / trip_variance
    )
    variances = np.diag(np.linalg.inv(precision))
    return variances - variances.min()
