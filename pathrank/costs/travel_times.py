"""Observed travel times by edge and time slot, shrunk toward the road class where trips are few."""

import numpy as np

from pathrank.arrays import Floats, Ints
from pathrank.costs.sets import SLOT_COUNT
from pathrank.db import Connection, query, scalar
from pathrank.network.graph import RoadGraph

# Each level starts from the one above it, which weighs as much as this many passages.
CLASS_PRIOR = 50
EDGE_PRIOR = 5
EDGE_SLOT_PRIOR = 20
# A passage counts half once its edge has been driven both this much later and this much more often.
HALF_LIFE_DAYS = 8
HALF_LIFE_PASSAGES = 12


def observe_travel_times(conn: Connection, graph: RoadGraph, trip_ids: Ints) -> Floats:
    """Seconds by (slot, edge) from the given trips; the times from ingest where they have no times."""
    passages, seconds = np.zeros((2, SLOT_COUNT, len(graph.length_m)))
    rows = conn.execute(query("times.passages"), [trip_ids.tolist()], binary=True).fetchall()
    if rows:
        slot, edge_id, day, count, total_s = map(np.array, zip(*rows, strict=True))
        edge = graph.original_id[edge_id]
        weight = freshness(edge, day, count)
        np.add.at(passages, (slot - 1, edge), weight * count)
        np.add.at(seconds, (slot - 1, edge), weight * total_s)
    return shrink(graph, passages, seconds)[:, graph.original_id].astype(np.float32)


def freshness(edge: Ints, day: Ints, count: Ints) -> Floats:
    """Weights from 0 to 1. Only newer passages of the same edge age one, so a quiet road forgets nothing."""
    newest_day = np.zeros(edge.max() + 1, day.dtype)
    np.maximum.at(newest_day, edge, day - day.min())
    age_days = newest_day[edge] - (day - day.min())
    keys, group = np.unique(edge.astype(np.int64) * (age_days.max() + 1) + age_days, return_inverse=True)
    before = np.r_[0, np.cumsum(np.bincount(group, count))]
    newer = before[group] - before[np.searchsorted(keys, keys[group] - age_days)]
    return 0.5 ** np.minimum(age_days / HALF_LIFE_DAYS, newer / HALF_LIFE_PASSAGES)


def shrink(graph: RoadGraph, passages: Floats, seconds: Floats) -> Floats:
    """Multiply the times from ingest by one observed ratio for each level, from the fleet to an edge in a slot."""
    slot, edge = np.indices(passages.shape)
    road_class = graph.road_class[edge]
    estimate_s = np.tile(graph.travel_time_s, (SLOT_COUNT, 1))
    levels = [
        (np.zeros_like(edge), CLASS_PRIOR),
        (road_class, CLASS_PRIOR),
        (slot, CLASS_PRIOR),
        (road_class * SLOT_COUNT + slot, 10 * CLASS_PRIOR),
        (edge, EDGE_PRIOR),
        (edge * SLOT_COUNT + slot, EDGE_SLOT_PRIOR),
    ]
    for group, prior in levels:
        count, observed_s, expected_s = (
            np.bincount(group.ravel(), values.ravel())
            for values in (passages, seconds, passages * estimate_s)
        )
        ratio = np.divide(observed_s, expected_s, out=np.ones_like(count), where=expected_s > 0)
        estimate_s *= ((count * ratio + prior) / (count + prior))[group]
    return estimate_s


def travel_time_errors(conn: Connection, cost_set_id: int) -> dict[str, float]:
    """Errors in the test trips' durations, from a cost set's times and from the speeds from ingest."""
    return scalar(conn, query("times.errors"), [cost_set_id])
