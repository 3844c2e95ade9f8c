"""Where the lines of a table with no junction ids meet."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pathrank.arrays import Bools, Floats, Ints
from pathrank.ingest.roads.lines import place_keys
from pathrank.network.area import METRES_PER_DEGREE

TOUCHING_M = 0.5
CLEARANCE_M = 3.0  # the least height of one road above another
MOST_LEVEL = 9  # whole numbers up to this count levels, and are no heights
LEAST_INLAND_M = 30.0
BATCH_SEGMENTS = 200_000


@dataclass
class Vertices:
    """The points of all lines, as in RoadLines."""

    point_starts: Ints
    lon_lat: Floats
    level: Floats  # points at least 1 apart are on different levels; NaN where unknown
    layer: Floats  # that of the whole line, which it may leave at its ends

    def segments(self) -> Ints:
        """The first point of each."""
        return np.delete(np.arange(len(self.lon_lat)), self.point_starts[1:] - 1)


def levels_of_heights(z: Floats) -> Floats:
    """From third coordinates, which may be levels or metres. Among real heights, 0 stands for a missing one."""
    z = np.nan_to_num(z, posinf=0, neginf=0)
    given = z[z != 0]
    if ((given == given.round()) & (np.abs(given) <= MOST_LEVEL)).all():
        return z
    is_zero_missing = 2 * len(given) > len(z) or np.median(given) > LEAST_INLAND_M
    return np.where(is_zero_missing & (z == 0), np.nan, z / CLEARANCE_M)


def shared_nodes(vertices: Vertices) -> tuple[Ints, int]:
    """A node for each point, equal in one place and on one level, and how many more that makes than places."""
    places, place = np.unique(place_keys(vertices.lon_lat), return_inverse=True)
    nodes = place
    if (vertices.level != 0).any():
        lowest = np.full(len(places), np.nan)
        np.fmin.at(lowest, place, vertices.level)
        nodes = _split(nodes, np.where(np.isnan(vertices.level), lowest[place], vertices.level))
    if vertices.layer.any():
        # A ramp's end joins any layer. Only roads that each go on in their own layer pass over each other.
        by_layer = _split(nodes, vertices.layer)
        ends_there = (
            np.bincount(nodes, _neighbour_counts(by_layer, place, vertices.segments())[by_layer] < 2) > 0
        )
        nodes = _split(nodes, np.where(ends_there[nodes], 0, vertices.layer))
    return nodes + 1, int(nodes.max(initial=-1)) + 1 - len(places)


def join_loose_ends(vertices: Vertices, nodes: Ints) -> tuple[Ints, Floats, Ints, int]:
    """Join each loose end to a line that it touches. Returns point_starts, lon_lat, nodes and the ends joined."""
    lon_lat, segments = vertices.lon_lat, vertices.segments()
    xy = lon_lat * (np.cos(np.radians(np.median(lon_lat[:, 1]))), 1) * METRES_PER_DEGREE
    end, first = _touches(xy, nodes, segments, vertices.point_starts)
    start, step = xy[first], xy[first + 1] - xy[first]
    share = (((xy[end] - start) * step).sum(axis=1) / (step**2).sum(axis=1)).clip(0, 1)
    level = vertices.level[first] * (1 - share) + vertices.level[first + 1] * share
    is_level = ~(np.abs(level - vertices.level[end]) >= 1) & (vertices.layer[first] == vertices.layer[end])
    end, first, share = end[is_level], first[is_level], share[is_level]

    vertex = first + (share > 0.5)
    is_at_vertex: Bools = np.hypot(*(xy[vertex] - xy[end]).T) <= 2 * TOUCHING_M
    is_between = ~np.isin(nodes[end], nodes[end[is_at_vertex]])
    order = np.flatnonzero(is_between)[np.lexsort((share[is_between], first[is_between]))]
    joined_count, before = len(np.unique(nodes[end])), first[order] + 1
    if is_at_vertex.any():
        pairs = nodes[end[is_at_vertex]], nodes[vertex[is_at_vertex]]
        links = coo_array((np.ones(len(pairs[0]), bool), pairs), shape=(nodes.max() + 1,) * 2)
        group = connected_components(links, directed=False)[1]
        nodes = np.unique(group, return_index=True)[1][group[nodes]]
    return (
        vertices.point_starts + np.searchsorted(before, vertices.point_starts),
        np.insert(lon_lat, before, lon_lat[end[order]], axis=0),
        np.insert(nodes, before, nodes[end[order]]),
        joined_count,
    )


def _touches(xy: Floats, nodes: Ints, segments: Ints, point_starts: Ints) -> tuple[Ints, Ints]:
    """Pairs of a loose end and the first point of a segment, not its own, that passes within reach of it."""
    ends = np.concatenate([point_starts[:-1], point_starts[1:] - 1])
    inner = np.concatenate([point_starts[:-1] + 1, point_starts[1:] - 2])
    is_loose = _neighbour_counts(nodes, nodes, segments)[nodes[ends]] == 1
    is_stub = (np.hypot(*(xy[ends] - xy[inner]).T) <= TOUCHING_M) & (nodes[ends] != nodes[inner])
    ends = ends[is_loose & ~is_stub]
    ends = ends[np.unique(nodes[ends], return_index=True)[1]]
    tree, found = shapely.STRtree(shapely.points(xy[ends])), [np.zeros((2, 0), np.int64)]
    segments = segments[(xy[segments] != xy[segments + 1]).any(axis=1)]
    for start in range(0, len(segments), BATCH_SEGMENTS):
        batch = segments[start : start + BATCH_SEGMENTS]
        lines = shapely.linestrings(np.stack([xy[batch], xy[batch + 1]], axis=1))
        segment, end = tree.query(lines, "dwithin", TOUCHING_M)
        found.append(np.stack([ends[end], batch[segment]]))
    end, first = np.concatenate(found, axis=1)
    is_other = (nodes[end] != nodes[first]) & (nodes[end] != nodes[first + 1])
    return end[is_other], first[is_other]


def _split(nodes: Ints, level: Floats) -> Ints:
    """Numbers from 0, equal where the node is the same and the levels are less than 1 apart."""
    order = np.lexsort((level, nodes))
    is_new = (np.diff(nodes[order], prepend=-1) > 0) | (np.diff(level[order], prepend=0) >= 1)
    split = np.empty_like(nodes)
    split[order] = np.cumsum(is_new) - 1
    return split


def _neighbour_counts(nodes: Ints, places: Ints, segments: Ints) -> Ints:
    """For each node, the different places that a segment leads to."""
    segments = segments[places[segments] != places[segments + 1]]
    here, there = np.concatenate([segments, segments + 1]), np.concatenate([segments + 1, segments])
    count = int(places.max()) + 1
    return np.bincount(np.unique(nodes[here] * count + places[there]) // count, minlength=nodes.max() + 1)
