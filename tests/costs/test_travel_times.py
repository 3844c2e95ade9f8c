"""Travel times, on simulated passages."""

import numpy as np
import pytest

from pathrank.costs.travel_times import freshness


def test_a_busy_road_forgets_within_weeks_and_a_quiet_one_does_not():
    days = np.arange(365)
    edge, day = np.r_[np.full(365, 1), 2, 2], np.r_[days, 0, 364]
    weight = freshness(edge, day, np.r_[np.full(365, 5), 1, 1])
    assert weight[:365][days > 364 - 28].sum() > 0.9 * weight[:365].sum()
    assert weight[365:] == pytest.approx(1, abs=0.06)
