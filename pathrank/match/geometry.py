"""Points and lines along edges."""

import numpy as np
import shapely

from pathrank.arrays import Floats, Ints
from pathrank.match.matcher import Matcher
from pathrank.match.records import Records
from pathrank.match.tracks import Matches


def points_at(matcher: Matcher, coordinates: Floats, edges: Ints, fractions: Floats) -> Floats:
    """Places on edges, in the graph's `point_lon_lat` or its `point_xy_m`."""
    places, wanted = matcher.point_places, 2 * edges + fractions
    after = np.minimum(np.searchsorted(places, wanted, "right"), matcher.graph.point_starts[edges + 1] - 1)
    share = ((wanted - places[after - 1]) / np.maximum(places[after] - places[after - 1], 1e-12))[:, None]
    return (1 - share) * coordinates[after - 1] + share * coordinates[after]


def piece_lines(matcher: Matcher, matches: Matches) -> Records:
    """The line that each piece drove, in degrees."""
    graph, (pieces, spans, _) = matcher.graph, matches
    edges = spans["edge"]
    # A span gives its points after the first, which the span before it has given already.
    first, last = graph.point_starts[edges] + 1, graph.point_starts[edges + 1] - 1
    late, early = np.flatnonzero(spans["start"] > 0), np.flatnonzero(spans["end"] < 1)
    places = matcher.point_places
    first[late] = np.searchsorted(places, 2 * edges[late] + spans["start"][late], "right")
    last[early] = np.searchsorted(places, 2 * edges[early] + spans["end"][early], "left")
    first = np.minimum(first, last)
    first[pieces["first_span"]] -= 1

    counts = last - first + 1
    ends = np.cumsum(counts)
    lon_lat = graph.point_lon_lat[np.arange(counts.sum()) + np.repeat(last + 1 - ends, counts)]
    lon_lat[ends[early] - 1] = points_at(matcher, graph.point_lon_lat, edges[early], spans["end"][early])
    line_starts, opening = (ends - counts)[pieces["first_span"]], spans[pieces["first_span"]]
    lon_lat[line_starts] = points_at(matcher, graph.point_lon_lat, opening["edge"], opening["start"])
    owners = np.repeat(np.arange(len(pieces)), np.diff(line_starts, append=len(lon_lat)))
    return shapely.linestrings(lon_lat, indices=owners) if len(pieces) else np.empty(0, object)
