"""A straight road of 800 m beside a way round of 1,400 m, and which of them a map lets a vehicle take."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from pathrank.ingest.roads.load import read_road_map
from tests.networks import lon_lat, road

WEST, MIDDLE, EAST = (0, 0), (400, 0), (800, 0)
ROUND = [WEST, (0, 300), (800, 300), EAST]
STRAIGHT_M, ROUND_M = 800, 1400


def two_roads(**tags):
    """The tags are those of the straight one."""
    return [road(1, [WEST, MIDDLE, EAST], **tags), road(2, ROUND)]


def line(points, **properties):
    """A feature with these properties alone. A point's third number stays as it is."""
    coordinates = [[*lon_lat(*point[:2]), *point[2:]] for point in points]
    return {
        "type": "Feature",
        "properties": properties,
        "geometry": {"type": "LineString", "coordinates": coordinates},
    }


def driven_m(conn, source, start=WEST, end=EAST, **options):
    """The length of the least costly route, with a second of penalty as 10 m; None where there is none."""
    roads, graph = read_road_map(conn, source, **options)
    edges, count = graph.edges, len(graph.original)

    def edges_at(points, place):
        return np.flatnonzero(
            (np.abs(roads.lon_lat[points] - lon_lat(*place)).max(axis=1) < 1e-5) & (edges.ban == 0)
        )

    firsts = [edge for edge in edges_at(edges.first_point, start) if graph.original[edge] == edge]
    costs = np.r_[edges.length_m[graph.to_edge] + 10 * graph.penalty_s, edges.length_m[firsts]]
    ends = np.r_[graph.from_edge, [count] * len(firsts)].astype(int), np.r_[graph.to_edge, firsts].astype(int)
    least = dijkstra(csr_array((costs, ends), shape=(count + 1,) * 2), indices=count)
    best = least[edges_at(edges.last_point, end)].min(initial=np.inf)
    return round(best) if np.isfinite(best) else None
