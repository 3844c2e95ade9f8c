"""Where the edges of a newer map lie on those of the older one, also where roads were split, merged or redrawn."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from pathrank.arrays import Floats, Ints, starts_of
from pathrank.network.graph import RoadGraph, stored_edges, to_metres

SPACING_M = 10
FARTHEST_M = 15
METRES_PER_RADIAN = 20  # how a difference of heading counts against one of place


class Overlap(NamedTuple):
    """By edge of the newer map. A copy has what its original has."""

    shared_m: csr_array  # (new edge, old edge)
    first_old: Ints  # the old edge under its start; 0 for none
    last_old: Ints

    def mean(self, by_old_edge: Floats, elsewhere: Floats) -> Floats:
        """Along each new edge, of values by (old edge, ...), or else those given by (new edge, ...)."""
        covered_m = self.shared_m.sum(axis=1).reshape(-1, *[1] * (by_old_edge.ndim - 1))
        return np.where(covered_m > 0, self.shared_m @ by_old_edge / np.maximum(covered_m, 1e-9), elsewhere)


def overlap(old: RoadGraph, new: RoadGraph) -> Overlap:
    """Edges with the same id are the same, so only the others are compared."""
    old_ids, new_ids = (np.unique(graph.original_id[stored_edges(graph)]) for graph in (old, new))
    kept = np.intersect1d(old_ids, new_ids)
    old_edge, _, old_places = _samples(old, np.setdiff1d(old_ids, kept), new)
    edge, length_m, places = _samples(new, np.setdiff1d(new_ids, kept), new)
    under = np.append(old_edge, 0)[KDTree(old_places).query(places, distance_upper_bound=FARTHEST_M)[1]]
    edge, under, length_m = np.r_[kept, edge], np.r_[kept, under], np.r_[new.length_m[kept], length_m]
    first_old, last_old = np.zeros((2, len(new.length_m)), np.int64)
    last_old[edge], first_old[edge[::-1]] = under, under[::-1]  # of repeated indexes, the last is assigned
    shared_m = csr_array(
        (length_m * (under > 0), (edge, under)), shape=(len(new.length_m), len(old.length_m))
    )
    return Overlap(shared_m[new.original_id], first_old[new.original_id], last_old[new.original_id])


def _samples(graph: RoadGraph, edges: Ints, plane: RoadGraph) -> tuple[Ints, Floats, Floats]:
    """For the middle of each short part of these edges: its edge, its length, and its place and heading in metres."""
    xy_m = to_metres(plane.centre_lon, plane.centre_lat, graph.point_lon_lat) @ [1, 1j]
    along_m = np.r_[0, np.cumsum(np.abs(np.diff(xy_m)))]
    counts = np.ceil(graph.length_m[edges] / SPACING_M).astype(int)
    edge, count = np.repeat(edges, counts), np.repeat(counts, counts)
    part = np.arange(len(edge)) - np.repeat(starts_of(counts)[:-1], counts)
    start_m, end_m = along_m[graph.point_starts[edge]], along_m[graph.point_starts[edge + 1] - 1]
    behind, ahead = (
        np.interp(start_m + (end_m - start_m) * (part + side) / count, along_m, xy_m) for side in (0, 1)
    )
    middle, heading = (behind + ahead) / 2, METRES_PER_RADIAN * np.exp(1j * np.angle(ahead - behind))
    return (
        edge,
        graph.length_m[edge] / count,
        np.column_stack([middle.real, middle.imag, heading.real, heading.imag]),
    )
