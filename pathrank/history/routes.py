"""The routes that drivers took, in arrays, and the stored split of their trips."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pathrank.arrays import Bools, Floats, Ints, starts_of
from pathrank.db import Connection, query
from pathrank.db.bulk import id_list, read_arrays
from pathrank.history.splits import SPLITS
from pathrank.network.graph import RoadGraph

TRIPS_PER_COUNT = 20_000


class History(NamedTuple):
    """Route i has the edges `edge_ids[starts[i]:starts[i + 1]]`. Routes are in order of trip id.

    A round has a route for each leg, so its id repeats.
    """

    trip_id: Ints
    split: Ints  # position in SPLITS
    slot: Ints  # row in a cost set's arrays
    driver: Ints  # a hash of driver_id; 0 where there is none
    sample_key: Floats  # a stable number from 0 to 1, by which trips are sampled
    start_fraction: Floats
    end_fraction: Floats
    day: Floats  # of departure, since 1970; nan where that is unknown
    rematched_s: Floats  # since 1970; 0 for a trip's first route
    edge_ids: Ints
    starts: Ints

    def trips(self) -> Ints:
        """The ids, each once."""
        return np.unique(self.trip_id)

    def sample(self, among: Bools, most_routes: int | None = None) -> Ints:
        """The ids of these routes' trips in the order of their sample keys, each once. A round is taken whole."""
        by_route = self.trip_id[among][np.argsort(self.sample_key[among], kind="stable")][:most_routes]
        return by_route[np.sort(np.unique(by_route, return_index=True)[1])]

    def totals(self, by_edge: Floats) -> Floats:
        """The sum along each route, with its first and last edges whole."""
        return np.add.reduceat(by_edge.astype(np.float32)[self.edge_ids], self.starts[:-1])

    def subset(self, keep: Bools) -> "History":
        lengths = np.diff(self.starts)
        *by_route, edge_ids, _ = self
        return History._make(
            [
                *(values[keep] for values in by_route),
                edge_ids[np.repeat(keep, lengths)],
                starts_of(lengths[keep]),
            ]
        )


def load_history(
    conn: Connection, trip_ids: Sequence[int] | Ints | None = None, *, with_edges: bool = True
) -> History:
    """The routes of the given trips that still exist, or of all trips with a split. Edges are most of their size."""
    chosen = None if trip_ids is None else id_list(trip_ids)
    params = {"trip_ids": chosen, "splits": list(SPLITS), "with_edges": with_edges}
    types = np.int64, np.int8, np.int8, np.int64, *[np.float64] * 5
    by_route, (edges,) = read_arrays(conn, query("history.routes"), params, types, [np.int32])
    return History._make([*by_route, *edges])


def count_trips(conn: Connection, graph: RoadGraph, trip_ids: Ints) -> Ints:
    """By edge, how many of these trips drove it. Only a batch of them is in memory."""
    counts = np.zeros(len(graph.length_m), np.int32)
    for start in range(0, len(trip_ids), TRIPS_PER_COUNT):
        counts += trip_counts(graph, load_history(conn, trip_ids[start : start + TRIPS_PER_COUNT]))
    return counts


def trip_counts(graph: RoadGraph, history: History) -> Ints:
    """A round that drives an edge on several legs counts once."""
    edge_count, edges = len(graph.length_m), graph.original_id[history.edge_ids]
    trip_of_step = np.repeat(history.trip_id, np.diff(history.starts))
    is_round = np.isin(trip_of_step, history.trip_id[1:][np.diff(history.trip_id) == 0])
    passed = np.unique(trip_of_step[is_round] * edge_count + edges[is_round]) % edge_count
    counts = np.bincount(np.r_[edges[~is_round], passed], minlength=edge_count)
    return counts[graph.original_id].astype(np.int32)
