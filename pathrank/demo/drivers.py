"""Simulated drivers, whose habits are not on the map and have to be learned from their GPS.

All of them like some streets better than others, dislike left turns and avoid the old town. A third
favour the ring road and a third cut through side streets. In the rush hours the avenues are jammed.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from pathrank.arrays import Floats, Ints, starts_of
from pathrank.demo.streets import OLD_TOWN_SHARE, Link

FIRST_DAY = datetime(2024, 4, 1)  # a Monday
DAY_COUNT = 28
DRIVER_COUNT = 24
FIX_INTERVAL_S = 10
GPS_NOISE_M = 4
RUSH_HOURS = (7, 8, 16, 17, 18)
TRIPS_BY_HOUR = (1, 1, 1, 1, 1, 2, 5, 12, 14, 8, 6, 6, 7, 7, 6, 8, 12, 14, 11, 7, 5, 4, 3, 2)
SHARE_OF_LIMIT = {"trunk": 0.9, "primary": 0.75, "secondary": 0.78, "tertiary": 0.8, "residential": 0.8}
RUSH_HOUR_SLOWING = {"trunk": 1.1, "primary": 1.9, "secondary": 1.35, "tertiary": 1.1, "residential": 1.05}
HABITS: tuple[dict[str, float], ...] = ({}, {"trunk": 0.6}, {"trunk": 1.3, "residential": 0.72})
BANNED_TURN_COUNT = 8
SAMPLED_ROUTES = 100


class SimulatedTrip(NamedTuple):
    driver: int
    depart_at: datetime
    fix_times_s: Floats
    fixes_xy_m: Floats


class Traffic:
    """Edge i runs along link i, and edge i + len(links) against it."""

    def __init__(self, rng: np.random.Generator, links: list[Link], radius_m: float) -> None:
        self._rng, self._radius_m = rng, radius_m
        self._shapes = [link.xy_m for link in links] + [link.xy_m[::-1] for link in links]
        self._middles_m = np.array([xy_m.mean(axis=0) for xy_m in self._shapes])
        streets = [link.street for link in links] * 2
        self._street_names, self._street = np.unique([street.name for street in streets], return_inverse=True)
        highway = np.array([street.highway for street in streets])
        self._is_avenue = np.isin(highway, ["primary", "secondary"])

        def by_class(factors: dict[str, float]) -> Floats:
            return np.array([factors.get(name, 1.0) for name in highway])

        length_m = np.array([_along_m(xy_m)[-1] for xy_m in self._shapes])
        limit_m_s = np.array([street.limit_kmh for street in streets]) / 3.6
        calm_s = 2 + length_m / (limit_m_s * by_class(SHARE_OF_LIMIT) * self._by_street(0.12))
        self._times_s = {False: calm_s, True: calm_s * by_class(RUSH_HOUR_SLOWING)}
        is_old_town = np.hypot(*self._middles_m.T) < 0.8 * OLD_TOWN_SHARE * radius_m
        shared = self._by_street(0.25) * np.where(is_old_town, 1.6, 1) * by_class({"tertiary": 0.7})
        self._dislikes = [shared * by_class(habit) for habit in HABITS]

        from_edge, to_edge = _turns(links)
        headings = np.array([[xy[1] - xy[0], xy[-1] - xy[-2]] for xy in self._shapes]) @ np.array([1, 1j])
        left_deg = np.angle(headings[to_edge, 0] / headings[from_edge, 1], deg=True)
        is_left = (left_deg > 50) & (left_deg < 130)
        may_ban = is_left & (highway[from_edge] == "primary") & (highway[to_edge] != "residential")
        banned = rng.permutation(np.flatnonzero(may_ban))[: min(BANNED_TURN_COUNT, may_ban.sum() // 3)]
        self.banned_left_turns = np.c_[from_edge[banned], to_edge[banned]]
        turn_s = np.select([abs(left_deg) > 130, is_left, left_deg < -50], [150.0, 18, 7])
        from_edge, to_edge, self._turn_s = (np.delete(v, banned) for v in (from_edge, to_edge, turn_s))
        exit_counts = np.bincount(from_edge, minlength=len(streets))
        self._arcs = csr_array((self._turn_s, to_edge, starts_of(exit_counts)), shape=(len(streets),) * 2)

        hubs_m = self._middles_m[rng.choice(len(streets), 6)]
        near_hubs = np.exp(-np.linalg.norm(self._middles_m[:, None] - hubs_m, axis=2) / 150).sum(axis=1)
        self._popularity = (0.06 + near_hubs) * length_m * (highway != "trunk") * (exit_counts > 0)

    def trips(self, count: int, days: range = range(DAY_COUNT)) -> Iterator[SimulatedTrip]:
        """In order of departure. A driver starts at most one trip in an hour."""
        demand = np.tile(np.repeat(TRIPS_BY_HOUR, DRIVER_COUNT), len(days))
        for slot in np.sort(self._rng.choice(len(demand), count, replace=False, p=demand / demand.sum())):
            hour, driver = divmod(int(slot), DRIVER_COUNT)
            depart_at = FIRST_DAY + timedelta(days.start, hours=hour, seconds=int(self._rng.integers(2400)))
            yield self.trip(driver, depart_at, {})

    def trip(
        self, driver: int, depart_at: datetime, jams: dict[str, float], from_xy_m: Floats | None = None
    ) -> SimulatedTrip:
        """`jams` are factors by street, which the driver finds out only there."""
        times_s = self._times_s[depart_at.weekday() < 5 and depart_at.hour in RUSH_HOURS]
        route = self._route(times_s * self._dislikes[driver % len(HABITS)] * self._by_street(0.1), from_xy_m)
        factors = np.array([jams.get(name, 1) for name in self._street_names])[self._street] if jams else 1
        return SimulatedTrip(driver, depart_at, *self._drive(route, times_s * factors))

    def busiest_avenue(self) -> str:
        edges = np.concatenate(
            [self._route(self._times_s[False] * self._dislikes[0]) for _ in range(SAMPLED_ROUTES)]
        )
        return str(self._street_names[np.bincount(self._street[edges], self._is_avenue[edges]).argmax()])

    def _by_street(self, spread: float) -> Floats:
        return self._rng.lognormal(0, spread, self._street.max() + 1)[self._street]

    def _route(self, costs_s: Floats, from_xy_m: Floats | None = None) -> list[int]:
        self._arcs.data = self._turn_s + costs_s[self._arcs.indices]
        while True:
            origin = self._pick(self._popularity)
            if from_xy_m is not None:  # a drive ends in the middle of an edge
                origin, from_xy_m = int(np.hypot(*(self._middles_m - from_xy_m).T).argmin()), None
            either_way = [origin, self._reverse(origin)]
            total_s, previous, _ = dijkstra(
                self._arcs, indices=either_way, return_predecessors=True, min_only=True
            )
            is_far = np.hypot(*(self._middles_m - self._middles_m[origin]).T) > 0.6 * self._radius_m
            if (weights := self._popularity * is_far * np.isfinite(total_s)).any():
                break
        destination = self._pick(weights)
        route = [min(destination, self._reverse(destination), key=total_s.__getitem__)]
        while route[-1] not in either_way:
            route.append(previous[route[-1]])
        return route[::-1]

    def _reverse(self, edge: int) -> int:
        return (edge + len(self._shapes) // 2) % len(self._shapes)

    def _pick(self, weights: Floats) -> int:
        running = np.cumsum(weights)
        return int(np.searchsorted(running, self._rng.uniform(0, running[-1])))

    def _drive(self, route: list[int], times_s: Floats) -> tuple[Floats, Floats]:
        """Fixes from the middle of the first edge to the middle of the last."""
        rng, shapes = self._rng, [self._shapes[edge] for edge in route]
        points_m = np.concatenate(shapes)
        along_m = _along_m(points_m)
        junctions_m = np.r_[0, along_m[np.cumsum([len(xy_m) for xy_m in shapes]) - 1]]
        spent_s = times_s[route] * rng.lognormal(0, 0.2, len(route)) * rng.lognormal(0, 0.06)
        junctions_s = np.r_[0, np.cumsum(spent_s)] - spent_s[0] / 2
        arrival_s = round(junctions_s[-1] - spent_s[-1] / 2)
        fix_times_s = np.r_[np.arange(0, arrival_s, FIX_INTERVAL_S), arrival_s]
        fixes_m = np.interp(fix_times_s, junctions_s, junctions_m)
        xy_m = np.column_stack([np.interp(fixes_m, along_m, axis) for axis in points_m.T])
        return fix_times_s, xy_m + rng.normal(0, GPS_NOISE_M, xy_m.shape) + rng.normal(0, GPS_NOISE_M / 2, 2)


def _along_m(xy_m: Floats) -> Floats:
    return np.concatenate([[0], np.cumsum(np.hypot(*np.diff(xy_m, axis=0).T))])


def _turns(links: list[Link]) -> tuple[Ints, Ints]:
    """Each pair of open edges that meet, sorted by the first."""
    ends = np.array([(link.source, link.target) for link in links])
    source, target = np.vstack([ends, ends[:, ::-1]]).T
    is_open = np.array([True] * len(links) + [not link.street.is_one_way for link in links], float)
    edges, shape = np.arange(len(source)), (len(source), ends.max() + 1)
    arriving, leaving = (csr_array((is_open, (edges, nodes)), shape=shape) for nodes in (target, source))
    return (arriving @ leaving.T).nonzero()
