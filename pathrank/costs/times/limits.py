"""What learning may not change: a truck drives no faster than it may, and a ferry keeps to its timetable.

An edge with one time in all slots has that time at every hour; see pathrank._edge_time().
"""

from typing import Any

import numpy as np

from pathrank.arrays import Bools, Floats, Ints
from pathrank.costs.times.week import IN_SLOT
from pathrank.network.graph import RoadGraph

TRIPS_TO_OUTWEIGH_THE_MAP = 3  # with this many, an edge's learned time holds, whatever the map says of it
MOST_SAVED_SHARE = 0.95  # of an edge's time, by a turn that is quicker than usual
ROUNDING = 1e-5  # of a stored time, as a share

Profile = dict[str, Any] | None  # as in cost_set.time_profile


def limited_times(graph: RoadGraph, edge_s: Floats, profile: Profile, trip_count: Ints) -> Floats:
    """By (slot, edge), times that are within the limits at every hour."""
    wanted_s = np.maximum(edge_s, graph.least_time_s)
    raised_s = np.maximum(edge_s, _least_by_slot(graph, profile))
    # Room for a slot's quickest hour makes its other hours too slow. One time for all hours may be nearer.
    is_nearer = np.abs(wanted_s[0] - wanted_s).sum(axis=0) < (raised_s - wanted_s).sum(axis=0)
    limited_s = np.where(is_nearer, wanted_s[0], raised_s)
    keeps_timetable = graph.is_ferry & (trip_count < TRIPS_TO_OUTWEIGH_THE_MAP)
    return np.where(keeps_timetable, graph.travel_time_s, limited_s).astype(np.float32)


def limited_delays(graph: RoadGraph, edge_s: Floats, turn_s: Floats, profile: dict[str, Any]) -> Floats:
    """No quick turn may take back more than its edge has to spare."""
    spare_s = np.minimum(MOST_SAVED_SHARE * edge_s, edge_s - _least_by_slot(graph, profile))
    spare_s = (spare_s.T / profile["slot_factors"]).min(axis=1).clip(0) * ~is_constant(edge_s)
    turn_s = np.where((graph.is_ferry & is_constant(edge_s))[graph.turn_from], 0, turn_s)
    return np.maximum(turn_s, -spare_s[graph.turn_from]).astype(np.float32)


def is_at_limit(graph: RoadGraph, edge_s: Floats, profile: Profile) -> Bools:
    """By (slot, edge), whether the time is a limit's, and so tells nothing of the road."""
    is_least = edge_s <= (1 + ROUNDING) * _least_by_slot(graph, profile)
    return is_least | is_constant(edge_s) & (graph.is_ferry | (graph.least_time_s > 0))


def is_constant(edge_s: Floats) -> Bools:
    return np.ptp(edge_s, axis=0) == 0


def _least_by_slot(graph: RoadGraph, profile: Profile) -> Floats:
    """By (slot, edge), the time at which the slot's quickest hour reaches `least_time_s`."""
    if profile is None:
        return graph.least_time_s[None]
    quickest = np.where(IN_SLOT.T, profile["hour_factors"], np.inf).min(axis=1)
    return np.outer(profile["slot_factors"] / np.r_[1, quickest], graph.least_time_s)
