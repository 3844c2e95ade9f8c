"""How much longer than usual the town and each road take at one moment. sql/30_live_traffic.sql applies the result."""

from typing import NamedTuple

import numpy as np

from pathrank.arrays import Bools, Floats, Ints
from pathrank.live.sections import Layout, Sections

WINDOW_S = 3600  # older sections count for nothing
HORIZON_S = 7200  # after which a factor has faded entirely, as in pathrank._fade()

# The town
FEWEST_TOWN_VEHICLES = 3
TOWN_PRIOR_S = 400  # the usual pace counts as this much driving
MOST_PER_VEHICLE_S = 600  # however long a vehicle drives, it counts as less than this
TOWN_SPREAD_M = 2500  # what is seen on this length of road is half taken for the whole town's

# Its roads
FEWEST_ROAD_VEHICLES = 3  # fewer would also give away where a vehicle went
DISTRICT_PRIOR_M = 5000  # in a district, the town's pace counts as this much driving
MOST_PASS_RATIO = 4.0  # one vehicle's pass counts as at most this many times slower or faster than the town

# Jams
JAM_WINDOW_S = 1200
FEWEST_JAM_VEHICLES, LAST_JAM_VEHICLES = 3, 5  # of the last to pass, all but one must have been slow
SLOW_RATIO, JAM_RATIO = 2.0, 2.5  # of each of them, and of their median
LEAST_JAM_SHARE = 0.3  # of an edge, that a vehicle must have driven to count


class TrafficSettings(NamedTuple):
    """The defaults serve until a history shows better ones."""

    # Of sections' time taken over time expected, which is of whole trips and a median.
    usual_ratio: float = 1.0
    town_memory_s: float = 900  # the half-life of a section's weight
    town_half_life_s: float = 7200  # that of the town's factor, into the future
    road_half_life_s: float = 1800  # both, for a road
    road_prior_passes: float = 6  # its district's pace counts as this many vehicles on each road
    # Makes up for what limiting each pass takes off the roads' factors, as a logarithm.
    road_offset: float = 0


class Traffic(NamedTuple):
    """Factors are logarithms. A road's comes on top of the town's."""

    town: float
    town_variance: float
    vehicles: int
    edge_ids: Ints  # in rising order
    roads: Floats
    is_jammed: Bools


class Observed:
    """The sections up to a moment, with each vehicle's passes of each edge."""

    def __init__(self, sections: Sections, at_s: float, layout: Layout) -> None:
        """The sections are in order of time."""
        first, end = np.searchsorted(sections.end_s, [at_s - WINDOW_S, at_s], "right")
        self.sections = sections = sections.take(slice(first, end))
        self.age_s, (self.length_m, self.districts) = at_s - sections.end_s, layout
        vehicles, self.vehicle = np.unique(sections.vehicle, return_inverse=True)
        self.section = np.repeat(np.arange(end - first), np.diff(sections.edges.indptr))
        self.share, count = sections.edges.data, max(len(vehicles), 1)
        passes, self.passage = np.unique(
            sections.edges.indices.astype(np.int64) * count + self.vehicle[self.section], return_inverse=True
        )
        self.pass_edge = passes // count

    def traffic(self, settings: TrafficSettings) -> Traffic:
        ratio = self.sections.taken_s / self.sections.usual_s / settings.usual_ratio
        town_weight, road_weight = (
            0.5 ** (self.age_s / half_life_s)
            for half_life_s in (settings.town_memory_s, settings.road_half_life_s)
        )
        town, variance, vehicles = self._town(ratio, town_weight)
        jam = self._jams(ratio, max(min(town, self._median(ratio, town_weight)), 1))
        # A jam is no sign that other roads are slow.
        is_free = self.sections.edges @ (jam > 0) == 0
        if not is_free.all():
            town, variance, _ = self._town(ratio, town_weight * is_free)
        road = self._roads(
            ratio / self._town(ratio, road_weight * is_free)[0], road_weight, jam == 0, settings
        )
        log_road = np.log(np.where(jam > 0, jam / town, road * np.exp(settings.road_offset)))
        edge_ids = np.flatnonzero(np.isfinite(log_road) & (self.length_m > 0))
        return Traffic(
            float(np.log(town)), variance, vehicles, edge_ids, log_road[edge_ids], jam[edge_ids] > 0
        )

    def _town(self, ratio: Floats, weight: Floats) -> tuple[float, float, int]:
        """The factor, the square of what the prior took off its logarithm, and the number of vehicles."""
        usual_s, taken_s = (np.bincount(self.vehicle, weight * self.sections.usual_s * x) for x in (1, ratio))
        usual_s, taken_s = usual_s[usual_s > 0], taken_s[usual_s > 0]
        if len(usual_s) < FEWEST_TOWN_VEHICLES:
            return 1, 0, len(usual_s)
        paces = taken_s / usual_s
        paces = paces.clip(*np.sort(paces)[[1, -2]])  # no vehicle goes beyond all the others
        evidence_s = usual_s / (1 + usual_s / MOST_PER_VEHICLE_S)
        seen_m = self.length_m @ (self.sections.edges.T @ weight > 0)
        pace = 1 + (np.average(paces, weights=evidence_s) - 1) / (1 + (TOWN_SPREAD_M / seen_m) ** 2)
        factor = 1 + (pace - 1) * evidence_s.sum() / (evidence_s.sum() + TOWN_PRIOR_S)
        return float(factor), float(np.log(pace / factor) ** 2), len(usual_s)

    def _median(self, ratio: Floats, weight: Floats) -> float:
        """By usual time. Unlike the town's factor, it is not raised by the jams that are yet to be found."""
        order = np.argsort(ratio)
        below_s = np.cumsum((weight * self.sections.usual_s)[order])
        return float(ratio[order[np.searchsorted(below_s, below_s[-1] / 2)]]) if len(order) else 1

    def _passes(self, ratio: Floats, weight: Floats) -> tuple[Floats, Floats]:
        """The weight and the mean ratio of each vehicle's driving on each edge."""
        weight = self.share * weight[self.section]
        total, summed = (np.bincount(self.passage, weight * x) for x in (1, ratio[self.section]))
        return total.astype(float), summed / np.maximum(total, 1e-12)

    def _roads(self, ratio: Floats, weight: Floats, is_free: Bools, settings: TrafficSettings) -> Floats:
        """By edge: the factor against the town, or NaN where too few vehicles drove."""
        weight, ratio = self._passes(ratio, weight)
        weight, excess = np.minimum(weight, 1), ratio.clip(1 / MOST_PASS_RATIO, MOST_PASS_RATIO) - 1
        vehicles, total, summed = (
            np.bincount(self.pass_edge, x, len(self.length_m)) for x in (None, weight, weight * excess)
        )
        is_seen, prior = vehicles >= FEWEST_ROAD_VEHICLES, settings.road_prior_passes
        excess_m, driven_m = (
            self.districts.T @ (x * self.length_m * is_seen * is_free) for x in (summed, total)
        )
        district = self.districts @ (excess_m / (driven_m + DISTRICT_PRIOR_M))
        return np.where(is_seen, 1 + (summed + prior * district) / (total + prior), np.nan)

    def _jams(self, ratio: Floats, town: float) -> Floats:
        """By edge: how many times as long as usual it takes if it is jammed, and else 0."""
        jam, edge_count = np.zeros(len(self.length_m)), len(self.length_m)
        share, ratio = self._passes(ratio, (self.age_s < JAM_WINDOW_S).astype(float))
        counts = share >= LEAST_JAM_SHARE
        slow = np.bincount(self.pass_edge, counts & (ratio >= SLOW_RATIO * town), edge_count)
        passes = np.flatnonzero(counts & (slow >= FEWEST_JAM_VEHICLES)[self.pass_edge])
        newest = np.zeros(len(share))
        np.maximum.at(newest, self.passage, -self.age_s[self.section] + WINDOW_S)
        passes = passes[np.lexsort((-newest[passes], self.pass_edge[passes]))]
        edges, firsts, row = np.unique(self.pass_edge[passes], return_index=True, return_inverse=True)
        column = np.arange(len(passes)) - firsts[row]
        last, is_recent = np.full((len(edges), LAST_JAM_VEHICLES), np.nan), column < LAST_JAM_VEHICLES
        last[row[is_recent], column[is_recent]] = ratio[passes[is_recent]]
        needed = np.maximum(np.isfinite(last).sum(axis=1) - 1, FEWEST_JAM_VEHICLES)
        median = np.nanmedian(last, axis=1) if len(edges) else np.zeros(0)
        jam[edges] = median * (
            ((last >= SLOW_RATIO * town).sum(axis=1) >= needed) & (median >= JAM_RATIO * town)
        )
        return jam
