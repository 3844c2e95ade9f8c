"""How far real times stray from the estimate, measured on trips that the fit did not see."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from pathrank.arrays import Floats
from pathrank.costs.times.regression import z_scores

FEWEST_TRIPS = 20
# That of a route whose roads have fewer trips than this; as in pathrank._path_times().
UNDRIVEN_DEVIATION, KNOWN_TRIPS = 0.2, 3
USUAL_ROUTE_DEVIATION = 0.12  # for a fleet that drives only rounds, and so shows no choice between two points
WRONG_CLOCK_DEVIATIONS = 4  # a trip that is off by more is left out of the mean


class TimeRange(NamedTuple):
    """A time T has the variance `variance + variance_s / T` in its logarithm, plus that of its hour and roads.

    The 10th and 90th percentiles lie `low` and `high` standard deviations from it.
    The mean is T times `mean_factor`.
    """

    variance: float
    variance_s: float
    low: float
    high: float
    mean_factor: float


def fit_range(errors: Floats, expected_s: Floats, other_variance: Floats) -> TimeRange:
    """`errors` are log ratios of the time taken to the time expected."""
    squares = np.minimum(errors**2, np.quantile(errors**2, 0.95))
    (variance, variance_s), _ = nnls(np.column_stack([np.ones(len(errors)), 1 / expected_s]), squares)
    variance = max(variance, 1e-4)
    scaled = errors / np.sqrt(variance + variance_s / expected_s + other_variance)
    # These quantiles are right for a new trip, however few there are.
    low, high = np.quantile(scaled, [0.1, 0.9], method="weibull")
    is_credible = np.abs(z_scores(errors)) < WRONG_CLOCK_DEVIATIONS
    mean_factor = np.average(np.exp(errors[is_credible]), weights=expected_s[is_credible])
    return TimeRange(*map(float, (variance, variance_s, min(low, 0), max(high, 0), mean_factor)))


def widened(along: TimeRange) -> TimeRange:
    return along._replace(variance=along.variance + USUAL_ROUTE_DEVIATION**2)
