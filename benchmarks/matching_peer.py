"""fastmm, the peer, on the same edges and in the same plane as PathRank's matcher."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import fastmm

from pathrank.arrays import Floats, Ints
from pathrank.network.graph import RoadGraph, to_metres


class Peer(NamedTuple):
    matcher: fastmm.FastMapMatch
    network: fastmm.Network  # the matcher points into it without keeping it alive


@contextmanager
def peer_silenced() -> Iterator[None]:
    """fastmm logs to standard output from C++, and has no switch for that."""
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "wb") as saved, Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(saved.fileno(), 1)


def prepare_peer(graph: RoadGraph, table_m: float) -> Peer:
    """Index the roads, and tabulate the paths between all junctions up to `table_m` apart."""
    network = fastmm.Network()
    points, starts = list(map(tuple, graph.point_xy_m.tolist())), graph.point_starts.tolist()
    sources, targets = graph.source.tolist(), graph.target.tolist()
    for edge in range(1, len(sources)):
        network.add_edge(edge, sources[edge], targets[edge], points[starts[edge] : starts[edge + 1]])
    network.finalize()
    with tempfile.TemporaryDirectory() as cache:
        matcher = fastmm.FastMapMatch(
            network,
            fastmm.TransitionMode.SHORTEST,
            max_distance_between_candidates=table_m,
            cache_dir=Path(cache),
        )
    return Peer(matcher, network)


def peer_tracks(graph: RoadGraph, lon_lat: Floats, starts: Ints) -> list[fastmm.Trajectory]:
    points = list(map(tuple, to_metres(graph.centre_lon, graph.centre_lat, lon_lat).tolist()))
    return [
        fastmm.Trajectory.from_xy_tuples(points[first:end])
        for first, end in pairwise(starts.tolist())
        if end - first > 1
    ]


def match_with_peer(peer: Peer, track: fastmm.Trajectory, *, candidates: int) -> fastmm.SplitMatchResult:
    return peer.matcher.match(
        track, max_candidates=candidates, candidate_search_radius=60, gps_error=20, reverse_tolerance=30
    )


def edges_matched(result: fastmm.SplitMatchResult) -> list[int]:
    return [
        edge.edge_id
        for piece in result.subtrajectories
        if piece.error_code == fastmm.MatchErrorCode.SUCCESS
        for segment in piece.segments
        for edge in segment.edges
    ]
