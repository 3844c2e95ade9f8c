"""The links near each fix, from a sparse grid of their segments."""

from typing import NamedTuple

import numpy as np
from numba import njit

from pathrank.arrays import Floats, Ints
from pathrank.match.records import Records
from pathrank.network.graph import RoadGraph

MOST_NEARBY = 12
CELLS_IN_COLUMN = 1 << 31

SEGMENT = np.dtype(
    [(name, "f4") for name in ("x", "y", "dx", "dy", "start", "end")] + [("edge", "i4")], align=True
)
NEARBY = np.dtype([("edge", "i4"), ("fraction", "f8"), ("distance_m", "f8")], align=True)


class Grid(NamedTuple):
    """A segment is listed once for each cell that it may touch, in order of `cells`."""

    radius_m: float  # also the side of a cell
    cells: Ints
    segments: Records


def build_grid(
    graph: RoadGraph, edge_of_point: Ints, fractions: Floats, listed: Ints, radius_m: float
) -> Grid:
    """Index the edges `listed`; `fractions` says how far along its edge each point lies."""
    first = np.flatnonzero((edge_of_point[:-1] == edge_of_point[1:]) & np.isin(edge_of_point[:-1], listed))
    xy = graph.point_xy_m[first]
    delta = graph.point_xy_m[first + 1] - xy
    segments = np.empty(len(first), SEGMENT)
    segments["x"], segments["y"] = xy.T
    segments["dx"], segments["dy"] = delta.T
    segments["start"], segments["end"] = fractions[first], fractions[first + 1]
    segments["edge"] = edge_of_point[first]

    # A part no longer than a cell touches only the cells of its box's corners.
    parts = (np.hypot(*delta.T) // radius_m).astype(np.int64) + 1
    owner = np.repeat(np.arange(len(first)), parts)
    step = (delta / parts[:, None])[owner]
    low = xy[owner] + step * (np.arange(len(owner)) - (np.cumsum(parts) - parts)[owner])[:, None]
    high = low + step
    corners = np.column_stack(
        [_cell(x, y, radius_m) for x in (low[:, 0], high[:, 0]) for y in (low[:, 1], high[:, 1])]
    )
    order = np.argsort(corners.ravel(), kind="stable")
    cells, owner = corners.ravel()[order], owner[order // 4]
    is_new = np.r_[True, (np.diff(cells) != 0) | (np.diff(owner) != 0)]
    return Grid(radius_m, cells[is_new], segments[owner[is_new]])


def _cell(x: Floats, y: Floats, side_m: float) -> Ints:
    return (x // side_m).astype(np.int64) * CELLS_IN_COLUMN + (y // side_m).astype(np.int64)


def nearby_roads(grid: Grid, fixes: Records) -> Records:
    """For each fix, a row with the closest point of each of its nearest roads; edge 0 fills the rest."""
    columns = _cell(fixes["x"], fixes["y"], grid.radius_m)[:, None] + np.arange(-1, 2) * CELLS_IN_COLUMN
    ranges = np.searchsorted(grid.cells, columns[:, :, None] + np.array([-1, 2]))
    nearby = np.zeros((len(fixes), MOST_NEARBY), NEARBY)
    _find_nearest(grid.segments, ranges, fixes, float(grid.radius_m), nearby)
    return nearby


@njit(cache=True, nogil=True, error_model="numpy")
def _find_nearest(segments: Records, ranges: Ints, fixes: Records, radius_m: float, nearby: Records) -> None:
    for i in range(len(fixes)):
        count, reach_m, most = 0, radius_m, nearby.shape[1]
        for column in range(3):
            for position in range(ranges[i, column, 0], ranges[i, column, 1]):
                segment = segments[position]
                x, y = fixes[i]["x"] - segment["x"], fixes[i]["y"] - segment["y"]
                dx, dy = segment["dx"], segment["dy"]
                along = min(max((x * dx + y * dy) / (dx * dx + dy * dy + 1e-12), 0.0), 1.0)
                squared = (x - along * dx) ** 2 + (y - along * dy) ** 2
                if squared >= reach_m * reach_m:
                    continue
                distance_m = np.sqrt(squared)
                # Take the road's own slot, or a free one, or the farthest road's; then keep the row sorted.
                slot = 0
                while slot < min(count, most - 1) and nearby[i, slot]["edge"] != segment["edge"]:
                    slot += 1
                if slot == count:
                    count += 1
                elif nearby[i, slot]["distance_m"] <= distance_m:
                    continue
                while slot > 0 and nearby[i, slot - 1]["distance_m"] > distance_m:
                    nearby[i, slot] = nearby[i, slot - 1]
                    slot -= 1
                road = nearby[i, slot]
                road["edge"], road["distance_m"] = segment["edge"], distance_m
                road["fraction"] = (1 - along) * segment["start"] + along * segment["end"]
                if count == most:
                    reach_m = nearby[i, count - 1]["distance_m"]
