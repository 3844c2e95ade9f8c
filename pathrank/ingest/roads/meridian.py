"""Lines that cross the 180th meridian are cut there. In degrees, each would otherwise run round the earth."""

from dataclasses import replace

import numpy as np

from pathrank.ingest.roads.lines import RoadLines, place_keys


def cut_at_meridian(roads: RoadLines) -> RoadLines:
    lon_lat, starts = roads.lon_lat, roads.point_starts
    crosses = np.abs(np.diff(lon_lat[:, 0])) > 180
    crosses[starts[1:-1] - 1] = False
    if not len(before := np.flatnonzero(crosses)):
        return roads
    (lon, lat), (next_lon, next_lat) = lon_lat[before].T, lon_lat[before + 1].T
    side = np.copysign(180, lon)
    span_deg = next_lon + 2 * side - lon
    share = np.divide(side - lon, span_deg, out=np.zeros(len(lon)), where=span_deg != 0)
    here = np.column_stack([side, lat + share * (next_lat - lat)])
    # Two lines that lie on each other, such as the directions of one road, get one junction.
    new_nodes = roads.nodes.max() + 1 + np.unique(place_keys(here), return_inverse=True)[1]
    at = (before + 1).repeat(2)
    cuts = before + 2 + 2 * np.arange(len(before))
    point_starts = np.union1d(starts + np.searchsorted(at, starts), cuts)
    line = np.arange(len(starts) - 1).repeat(1 + np.diff(np.searchsorted(before, starts)))
    return replace(
        roads,
        road_ids=roads.road_ids[line],
        names=roads.names[line],
        signs=None if roads.signs is None else roads.signs[line],
        rule_numbers=roads.rule_numbers[line],
        point_starts=point_starts,
        lon_lat=np.insert(lon_lat, at, np.stack([here, here * (-1, 1)], axis=1).reshape(-1, 2), axis=0),
        nodes=np.insert(roads.nodes, at, new_nodes.repeat(2)),
    )
