"""GPS counts weeks in ten bits, so a receiver's dates can be 1,024 weeks off."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from pathrank.arrays import Floats

WEEK_S, ROLLOVER_WEEKS = 7 * 86_400, 1024
NEAR_WEEKS = 8
FUTURE_SLACK_S = 3600  # for clocks that run a little fast
FIXES_PER_TRIP = 50  # what a whole trip counts for
LEAST_EVIDENCE_SHARE = 0.05  # of the fixes to be moved, so that a few wild dates move no true history
REPAIRED = "dates that were 1,024 weeks off, as after a GPS rollover, are repaired"


class Calendar:
    """The weeks in which the fleet drove. An old date alone proves nothing, as the history may be that old."""

    def __init__(self, now_s: float, stored_departures_s: Iterable[float]) -> None:
        self.latest_s = now_s + FUTURE_SLACK_S
        self.fixes: Counter[int] = Counter()  # by week since 1970
        self.observe(np.fromiter(stored_departures_s, float), FIXES_PER_TRIP)

    def observe(self, times_s: Floats, fixes_each: int = 1) -> None:
        weeks, counts = np.unique(times_s[~np.isnan(times_s)] // WEEK_S, return_counts=True)
        self.fixes.update(dict(zip(weeks.astype(int).tolist(), (fixes_each * counts).tolist(), strict=True)))

    def errors_s(self, times_s: Floats) -> Floats:
        """What to add to each time: 0, or 1,024 weeks either way."""
        weeks, which = np.unique(np.nan_to_num(times_s) // WEEK_S, return_inverse=True)
        return np.array([self._error_weeks(int(week)) for week in weeks], float)[which] * WEEK_S

    def _error_weeks(self, week: int) -> int:
        error = -ROLLOVER_WEEKS if week * WEEK_S > self.latest_s else ROLLOVER_WEEKS
        is_vouched_for = self._near(week + error) > LEAST_EVIDENCE_SHARE * self._near(week) > 0
        # An archive of twenty years has trips in between too.
        is_archive = is_vouched_for and self._near(week + error // 2, ROLLOVER_WEEKS // 4) > self._near(week)
        return error if is_vouched_for and not is_archive and (week + error) * WEEK_S <= self.latest_s else 0

    def _near(self, week: int, within_weeks: int = NEAR_WEEKS) -> int:
        return sum(self.fixes[other] for other in range(week - within_weeks, week + within_weeks + 1))
