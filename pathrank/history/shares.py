"""No vehicle, route or day teaches more than its share. The trips beyond that are surplus, and get no split.

A group of trips is held against the largest groups of its peers, so what several vehicles or days show is no surplus.
The farther a group is over its share, the likelier a fault, and the fewer of its trips are kept.
"""

from typing import NamedTuple

import numpy as np

from pathrank.arrays import Bools, Ints
from pathrank.db import Connection, query, scalar
from pathrank.progress import say

SEVERAL = 3  # the usual size is that of the third-largest group that the peers show
MOST_TIMES_USUAL = 2
# A route that floods day after day becomes usual only once it has done so on this share of the days.
ROUTE_SHARE_OF_DAYS = 0.25
# These many trips are never too many; nor, on one route, is this share of the number of routes in a day.
FREE_ROUTE_TRIPS, FREE_VEHICLE_TRIPS, FREE_SHARE_OF_DAY = 10, 20, 0.02
# A history may be one large day and a few odd trips, so a day's size is judged only among many.
FEWEST_DAYS, FREE_SHARE_OF_OTHER_DAYS = 8, 0.25
SAME_END_DEG = 0.002  # trips whose ends share cells of about 200 m are of one route


class Trips(NamedTuple):
    """In the order in which they are kept. A key is 0 where it is unknown."""

    is_learned: Bools  # it has a split already, and keeps it
    day: Ints
    driver: Ints
    route: Ints


def mark_surplus(conn: Connection) -> None:
    """Judge the usable trips that have no split, if any is new. A surplus trip may cease to be one."""
    if not scalar(conn, query("splits.has_new_trips")):
        return
    rows = conn.execute(query("splits.trips_by_claim"), {"cell_deg": SAME_END_DEG}, binary=True).fetchall()
    trip_ids, was_surplus, is_learned, *keys = np.array(rows, np.int64).reshape(-1, 6).T
    is_surplus = surplus(Trips(is_learned > 0, *keys))
    conn.execute(query("splits.flip_surplus"), [trip_ids[is_surplus != was_surplus].tolist()])
    if count := int((is_surplus > was_surplus).sum()):
        say(describe_surplus(count))


def describe_surplus(count: int) -> str:
    return (
        f"{count:,} usable trips are not learned from, as their vehicle, route or day has more than its share "
        "(see trip.is_surplus)."
    )


def surplus(trips: Trips) -> Bools:
    """The narrowest groups come first, so that one van's flood does not cost its day the other trips."""
    is_learned, day, driver, route = trips
    is_kept, has_day, has_driver = np.ones(len(day), bool), day != 0, driver != 0

    def thin(
        keys: list[Ints], peer: Ints, free_trips: float, among: Bools, may_lose: Bools, nth: int = SEVERAL
    ) -> None:
        if len(rows := np.flatnonzero(is_kept & among)):
            is_over = _over_share(np.column_stack(keys)[rows], peer[rows], free_trips, nth)
            is_kept[rows] = ~(is_over & may_lose[rows] & ~is_learned[rows])

    thin([driver, route, day], driver, FREE_ROUTE_TRIPS, is_kept, has_driver)
    routes_by_day = np.unique(np.unique(np.c_[day, route][has_day], axis=0)[:, 0], return_counts=True)[1]
    free_trips = max(FREE_ROUTE_TRIPS, FREE_SHARE_OF_DAY * routes_by_day.max(initial=0))
    thin(
        [route, day],
        day,
        free_trips,
        has_day,
        has_day,
        max(SEVERAL, int(ROUTE_SHARE_OF_DAYS * len(routes_by_day))),
    )
    thin([driver, day], driver, FREE_VEHICLE_TRIPS, has_day, has_driver)
    sizes = np.unique(day[is_kept & has_day], return_counts=True)[1]
    if len(sizes) >= FEWEST_DAYS:
        free_trips = max(FREE_VEHICLE_TRIPS, FREE_SHARE_OF_OTHER_DAYS * (sizes.sum() - sizes.max()))
        thin([day], day, free_trips, has_day, has_day)
    return ~is_kept


def _over_share(keys: Ints, peer: Ints, free_trips: float, nth: int) -> Bools:
    """Trips with equal rows of keys are a group. Each peer, a vehicle or a day, shows its largest."""
    order = np.lexsort(keys.T)
    starts = np.flatnonzero(np.r_[True, (np.diff(keys[order], axis=0) != 0).any(axis=1)])
    sizes = np.diff(starts, append=len(keys))
    peers, which = np.unique(peer[order[starts]], return_inverse=True)
    largest = np.zeros(len(peers), np.int64)
    np.maximum.at(largest, which, sizes)
    usual = np.sort(largest)[-nth:][0]
    kept_counts = np.maximum(usual, max(free_trips, MOST_TIMES_USUAL * usual) ** 2 / sizes)
    is_over = np.empty(len(keys), bool)
    is_over[order] = np.arange(len(keys)) >= np.repeat(starts + kept_counts, sizes)
    return is_over
