"""Choose the settings of live traffic, by replaying the newest trips and foreseeing each one's next minutes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pathrank.arrays import Floats, Ints
from pathrank.live.sections import Layout, Sections
from pathrank.live.traffic import HORIZON_S, WINDOW_S, Observed, TrafficSettings

MOST_MOMENTS = 48
FORESEEN_S, PART_S = 2400, 600  # a vehicle's driving after a moment is judged in parts of this length
FEWEST_SECTIONS, FEWEST_MOMENTS = 200, 8
CHOICES = {
    "town_memory_s": (450, 900, 1800),
    "town_half_life_s": (1800, 3600, 7200, 28800),
    "road_half_life_s": (900, 1800, 3600, 7200),
    "road_prior_passes": (3, 6, 12),
}
OFFSET_PRIOR_S = 50_000  # so that the few roads of a small fleet set no offset
LEAST_LEAD_ERRORS = 2  # a choice must beat the default by this many standard errors


class _Moment(NamedTuple):
    before: Observed
    after: Sections
    ahead_s: Floats
    part: Ints


def fade(ahead_s: Floats, half_life_s: float) -> Floats:
    """As pathrank._fade()."""
    rest = 0.5 ** (HORIZON_S / half_life_s)
    return np.maximum(0.5 ** (ahead_s / half_life_s) - rest, 0) / (1 - rest)


def choose_settings(sections: Sections, layout: Layout, level: float) -> TrafficSettings:
    """The sections are in order of time, and their trips took `level` times as long as expected."""
    best = TrafficSettings()
    if len(sections.end_s) < FEWEST_SECTIONS:
        return best
    best = best._replace(usual_ratio=float(sections.taken_s.sum() / sections.usual_s.sum() / level))
    if len(moments := list(_moments(sections, layout))) < FEWEST_MOMENTS:
        return best
    best = best._replace(road_offset=_road_offset(moments, best))
    errors = _errors(moments, best)
    for name, values in CHOICES.items():
        rivals = [best._replace(**{name: value}) for value in values if value != getattr(best, name)]
        its_errors, rival = min(
            ((_errors(moments, one), one) for one in rivals), key=lambda pair: pair[0].sum()
        )
        lead = errors - its_errors
        if lead.mean() > LEAST_LEAD_ERRORS * lead.std(ddof=1) / np.sqrt(len(lead)):
            best, errors = rival, its_errors
    return best


def _moments(sections: Sections, layout: Layout) -> Iterator[_Moment]:
    """Spread like the driving itself, and far enough apart to foresee different sections."""
    middles_s = np.quantile(sections.end_s, (np.arange(MOST_MOMENTS) + 0.5) / MOST_MOMENTS, method="lower")
    for at_s in np.unique(middles_s // FORESEEN_S * FORESEEN_S):
        start_s = sections.end_s - sections.taken_s
        after = sections.take((start_s > at_s) & (start_s < at_s + FORESEEN_S))
        if len(after.end_s) and at_s > sections.end_s[0] + WINDOW_S:
            ahead_s = after.end_s - after.taken_s / 2 - at_s
            _, part = np.unique(after.vehicle * FORESEEN_S + ahead_s // PART_S, return_inverse=True)
            yield _Moment(Observed(sections, at_s, layout), after, ahead_s, part)


def _road_offset(moments: list[_Moment], settings: TrafficSettings) -> float:
    """What leaves the roads that are driven next as slow as the town, on average."""
    excess_s = seen_s = 0.0
    for before, after, _, _ in moments:
        traffic = before.traffic(settings)
        s_per_m = after.usual_s / (after.edges @ before.length_m)
        usual_s = (after.edges.T @ s_per_m * before.length_m)[traffic.edge_ids]
        excess_s, seen_s = excess_s + usual_s @ np.expm1(traffic.roads), seen_s + usual_s.sum()
    return float(-np.log1p(excess_s / (seen_s + OFFSET_PRIOR_S)))


def _errors(moments: list[_Moment], settings: TrafficSettings) -> Floats:
    """For each moment, the seconds by which the parts after it were misjudged."""
    errors = []
    for before, after, ahead_s, part in moments:
        traffic, by_edge = before.traffic(settings), np.zeros(len(before.length_m))
        by_edge[traffic.edge_ids] = traffic.roads
        roads = after.edges @ (by_edge * before.length_m) / (after.edges @ before.length_m)
        factor = np.exp(
            traffic.town * fade(ahead_s, settings.town_half_life_s)
            + roads * fade(ahead_s, settings.road_half_life_s)
        )
        errors.append(
            np.abs(np.bincount(part, after.taken_s - settings.usual_ratio * after.usual_s * factor)).sum()
        )
    return np.array(errors)
