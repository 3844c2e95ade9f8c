"""The past trips that began where a query begins, or ended where it ends.

They leave and arrive unlike the trips that only pass by: a rank, a depot or a kerb has its own way in and out.
"""

import numpy as np
from scipy.spatial import KDTree

from pathrank.arrays import Floats, Ints
from pathrank.history.routes import History
from pathrank.network.graph import RoadGraph
from pathrank.rankers.choices import Choices

# A trip's weight falls to 1/e over these distances: at this end, and at the other as a share of the query's span.
SAME_END_M, OTHER_END_SHARE, SPAN_SMOOTHING_M = 60, 0.5, 300
LEAST_WEIGHT = 0.02
# The trips that are weighed are the nearest so many, as judged for a query of a usual span.
MOST_TRIPS, USUAL_SPAN_M = 200, 3000


class EndTrips:
    def __init__(self, graph: RoadGraph, history: History) -> None:
        def along(edge: Ints, fraction: Floats) -> Floats:
            start, end = graph.point_xy_m[[graph.point_starts[edge], graph.point_starts[edge + 1] - 1]]
            return start + (end - start) * fraction[:, None]

        first, last = history.edge_ids[history.starts[:-1]], history.edge_ids[history.starts[1:] - 1]
        self.trip_id = history.trip_id
        self.ends_m = np.stack(
            [along(first, history.start_fraction), along(last, history.end_fraction)], axis=1
        )
        self.trees = [KDTree(_scaled(self.ends_m, end), balanced_tree=False) for end in range(2)]

    def near(self, choices: Choices) -> tuple[Ints, Floats]:
        """Routes of the history and their weights, by (query, end, place). A query's own trip has no weight."""
        ends_m = np.stack([choices.origin_xy_m, choices.destination_xy_m], axis=1)
        if not (count := min(MOST_TRIPS, len(self.trip_id))):
            return np.zeros((len(ends_m), 2, 0), np.int64), np.zeros((len(ends_m), 2, 0))
        places = range(1, count + 1)
        routes = np.stack(
            [tree.query(_scaled(ends_m, end), places)[1] for end, tree in enumerate(self.trees)], axis=1
        )
        # By (query, end, place, the route's own end).
        apart_m = np.linalg.norm(self.ends_m[routes] - ends_m[:, None, None], axis=-1)
        span_m = np.linalg.norm(ends_m[:, 0] - ends_m[:, 1], axis=1)[:, None, None, None] + SPAN_SMOOTHING_M
        width_m = np.where(np.eye(2, dtype=bool)[:, None], SAME_END_M, OTHER_END_SHARE * span_m)
        weights = np.exp(-(apart_m / width_m).sum(axis=-1))
        is_other_trip = self.trip_id[routes] != choices.trip_id[:, None, None]
        return routes, weights * ((weights > LEAST_WEIGHT) & is_other_trip)


def _scaled(ends_m: Floats, end: int) -> Floats:
    """Both ends as one point in four dimensions, in units of their widths."""
    return np.hstack([ends_m[:, end] / SAME_END_M, ends_m[:, 1 - end] / (OTHER_END_SHARE * USUAL_SPAN_M)])
