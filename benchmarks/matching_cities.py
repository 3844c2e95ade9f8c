"""Speed on a city's taxi trips, and how near the match comes to fixes that it was not shown."""

import time
from typing import NamedTuple

import numpy as np
import shapely

from benchmarks.matching_peer import edges_matched, match_with_peer, peer_silenced, peer_tracks, prepare_peer
from pathrank.arrays import Floats, Ints, starts_of
from pathrank.db import Connection
from pathrank.graph import RoadGraph, load_graph, to_metres
from pathrank.match import match_tracks, prepare, read_fixes

NEAR_M = 40
CHECKED_TRIPS = 3000
PEER_CANDIDATES = 8  # its default, and quicker than the 16 that it gets for accuracy
PEER_TABLE_M_S, PEER_LEAST_TABLE_M = 25, 500


class Tracks(NamedTuple):
    lon_lat: Floats
    times_s: Floats
    starts: Ints


class Result(NamedTuple):
    preparing_s: float
    matching_s: float
    hidden_fixes_near: float


def read_tracks(conn: Connection, limit: int | None = None) -> Tracks:
    trips = "SELECT ST_AsBinary(fixes, 'NDR') FROM trip WHERE ST_NPoints(fixes) > 1 ORDER BY id LIMIT %s"
    return Tracks(*read_fixes([fixes for (fixes,) in conn.execute(trips, [limit], binary=True)]))


class HiddenFixes:
    """Every second fix of each track is hidden, but never its last. Those far from any road do not count."""

    def __init__(self, graph: RoadGraph, tracks: Tracks) -> None:
        lon_lat, times_s, starts = tracks
        track = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        is_shown = (np.arange(len(track)) - starts[track]) % 2 == 0
        is_shown[starts[1:] - 1] = True
        self.shown = Tracks(lon_lat[is_shown], times_s[is_shown], starts_of(np.bincount(track[is_shown])))

        edge_of_point = np.repeat(np.arange(len(graph.length_m)), np.diff(graph.point_starts))
        lines = shapely.STRtree(shapely.linestrings(graph.point_xy_m, indices=edge_of_point - 1))
        hidden = shapely.points(to_metres(graph.centre_lon, graph.centre_lat, lon_lat[~is_shown]))
        self.fix, line = lines.query(hidden, "dwithin", NEAR_M)
        self.pairs = list(zip(track[~is_shown][self.fix].tolist(), (line + 1).tolist(), strict=True))

    def share_near(self, matched: set[tuple[int, int]]) -> float:
        """`matched` holds pairs of a track and an edge."""
        return len(set(self.fix[[pair in matched for pair in self.pairs]])) / len(set(self.fix))


def compare(conn: Connection) -> tuple[int, Result, Result]:
    """The number of fixes, our result and the peer's."""
    graph, tracks = load_graph(conn), read_tracks(conn)
    hidden = HiddenFixes(graph, read_tracks(conn, CHECKED_TRIPS))
    return len(tracks.times_s), _ours(graph, tracks, hidden), _peers(graph, tracks, hidden)


def _ours(graph: RoadGraph, tracks: Tracks, hidden: HiddenFixes) -> Result:
    pieces, spans, _ = match_tracks(prepare(graph), *hidden.shown)  # this also compiles, outside the clock
    track = np.repeat(pieces["trip"], pieces["end_span"] - pieces["first_span"])
    near = hidden.share_near(set(zip(track.tolist(), spans["edge"].tolist(), strict=True)))
    began_s = time.process_time()
    matcher = prepare(graph)
    prepared_s = time.process_time()
    match_tracks(matcher, *tracks)
    return Result(prepared_s - began_s, time.process_time() - prepared_s, near)


@peer_silenced()
def _peers(graph: RoadGraph, tracks: Tracks, hidden: HiddenFixes) -> Result:
    """It is timed with a table just long enough for the rate of fixes, and hidden ones get twice that."""
    table_m = max(PEER_TABLE_M_S * float(np.median(np.diff(tracks.times_s))), PEER_LEAST_TABLE_M)
    began_s = time.process_time()
    peer = prepare_peer(graph, table_m)
    prepared_s = time.process_time()
    for track in peer_tracks(graph, tracks.lon_lat, tracks.starts):
        match_with_peer(peer, track, candidates=PEER_CANDIDATES)
    matched_s = time.process_time()

    peer = prepare_peer(graph, 2 * table_m)
    matched = {
        (number, edge)
        for number, track in enumerate(peer_tracks(graph, hidden.shown.lon_lat, hidden.shown.starts))
        for edge in edges_matched(match_with_peer(peer, track, candidates=2 * PEER_CANDIDATES))
    }
    return Result(prepared_s - began_s, matched_s - prepared_s, hidden.share_near(matched))
