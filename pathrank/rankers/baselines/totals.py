"""A path's totals, on which the classical baselines work."""

import numpy as np

from pathrank.arrays import Floats
from pathrank.network.attributes import MINORNESS
from pathrank.network.graph import RoadGraph
from pathrank.rankers.choices import Choices

TOTALS = (
    "km",
    "minutes",
    "fuel_l",
    "junctions",
    "left_turns",
    "right_turns",
    "main_road_km",
    "side_street_km",
    "gap_km",
)
LEAST_TURN_DEG = 45


class PathTotals:
    def __init__(self, graph: RoadGraph) -> None:
        self.graph = graph
        km, minorness = graph.length_m / 1000, MINORNESS[graph.road_class]
        self.by_edge = km, graph.travel_time_s / 60, graph.fuel_ml / 1000, np.ones(len(km))
        self.km_by_class = km * (minorness <= 0.3), km * (minorness == 1)  # primary and above; below tertiary
        self.turn_keys = self._key(graph.turn_from, graph.turn_to)
        self.angle_deg = np.append(graph.turn_angle_deg, 0)

    def _key(self, from_edge: np.ndarray, to_edge: np.ndarray) -> np.ndarray:
        return from_edge.astype(np.int64) * len(self.graph.length_m) + to_edge

    def __call__(self, choices: Choices) -> Floats:
        """(path, TOTALS)."""
        first_steps = choices.starts[:-1]
        angle_deg = self.angle_deg[
            np.searchsorted(self.turn_keys, self._key(np.roll(choices.edge_id, 1), choices.edge_id))
        ]
        angle_deg[first_steps] = 0
        return np.column_stack(
            [
                *map(choices.totals, self.by_edge),
                *(
                    np.add.reduceat(1.0 * (side * angle_deg >= LEAST_TURN_DEG), first_steps)
                    for side in (-1, 1)
                ),
                *map(choices.totals, self.km_by_class),
                (choices.start_gap_m + choices.end_gap_m) / 1000,
            ]
        )
