"""Carry a cost set over to a newer map."""

import numpy as np

from pathrank.arrays import Floats, Ints
from pathrank.costs.sets import Costs
from pathrank.costs.times.limits import TRIPS_TO_OUTWEIGH_THE_MAP
from pathrank.network.graph import ROAD_CLASSES, RoadGraph, stored_edges
from pathrank.network.overlap import Overlap

ANGLE_BINS_DEG = (-135, -45, 45, 135)


def carry_costs(costs: Costs, old: RoadGraph, new: RoadGraph, overlap: Overlap) -> Costs:
    """A new road is taken to be like the old ones of its class, and a new turn like those of its angle."""
    trip_count = (
        overlap.mean(costs.trip_count.astype(float), np.zeros(len(new.length_m))).round().astype(np.int32)
    )

    def carried(by_slot_s: Floats) -> Floats:
        ratio, per_m = (
            by_slot_s.T / np.maximum(unit, 1e-9)[:, None] for unit in (old.travel_time_s, old.length_m)
        )
        edges = stored_edges(old)
        usual = _medians(ratio[edges], old.road_class[edges], len(ROAD_CLASSES))[new.road_class]
        by_map_s = overlap.mean(ratio, usual) * new.travel_time_s[:, None]
        by_trips_s = overlap.mean(per_m, usual) * new.length_m[:, None]
        return np.where(trip_count >= TRIPS_TO_OUTWEIGH_THE_MAP, by_trips_s.T, by_map_s.T).astype(np.float32)

    delay_s = np.zeros(len(old.turn_to)) if costs.turn_delay_s is None else costs.turn_delay_s
    learned_s = np.column_stack([costs.turn_cost_s.T - old.turn_penalty_s[:, None], delay_s])
    old_bin, new_bin = (np.digitize(graph.turn_angle_deg, ANGLE_BINS_DEG) for graph in (old, new))
    turn_s = _medians(learned_s, old_bin, len(ANGLE_BINS_DEG) + 1)[new_bin]
    behind, ahead = overlap.last_old[new.turn_from], overlap.first_old[new.turn_to]
    turn_s[(behind == ahead) & (behind > 0)] = 0  # where an old edge was cut in two
    old_keys = (
        old.original_id[old.turn_from].astype(np.int64) * len(old.length_m) + old.original_id[old.turn_to]
    )
    keys, first_use = np.unique(old_keys, return_index=True)
    new_keys = behind * len(old.length_m) + ahead
    is_known = np.isin(new_keys, keys)
    turn_s[is_known] = learned_s[first_use[np.searchsorted(keys, new_keys[is_known])]]
    return Costs(
        edge_cost_s=carried(costs.edge_cost_s),
        travel_time_s=carried(costs.travel_time_s),
        turn_cost_s=(turn_s[:, :-1].clip(0) + new.turn_penalty_s[:, None]).T.astype(np.float32),
        trip_count=trip_count,
        turn_delay_s=turn_s[:, -1],
        time_profile=costs.time_profile,
    )


def _medians(values: Floats, group: Ints, count: int) -> Floats:
    """(group, slot), from values by (row, slot). An empty group gets the median of all."""
    return np.array(
        [np.median(values[group == one] if one in group else values, axis=0) for one in range(count)]
    )
