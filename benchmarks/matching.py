"""The figures of docs/matching.md, beside fastmm on one core: python -m benchmarks.matching DATA_FOLDER [ROW ...]"""

import time
from typing import NamedTuple

import numpy as np
import shapely

from benchmarks.bench import Bench, run_rows
from benchmarks.matching_accuracy import accuracy
from benchmarks.matching_peer import match_with_peer, peer_silenced, peer_tracks, prepare_peer
from pathrank import connect, ingest_roads, ingest_trips
from pathrank.arrays import Floats, Ints, starts_of
from pathrank.db import Connection
from pathrank.match import match_tracks, prepare, read_fixes
from pathrank.network.graph import RoadGraph, load_graph, to_metres

CHECKED_TRIPS = 3000
CITIES = {
    "porto": ("roads.osm.pbf", "trips.csv", None),
    "san_francisco": ("roads.geojson", "fixes-0.parquet", "occupied"),
}
NEAR_M = 40
PEER_CANDIDATES = 8  # its default, and quicker than the 16 that it gets for accuracy
PEER_TABLE_M_S, PEER_LEAST_TABLE_M = 25, 500


class Tracks(NamedTuple):
    lon_lat: Floats
    times_s: Floats
    starts: Ints


def read_tracks(conn: Connection, limit: int | None = None) -> Tracks:
    trips = "SELECT ST_AsBinary(fixes, 'NDR') FROM trip WHERE ST_NPoints(fixes) > 1 ORDER BY id LIMIT %s"
    return Tracks(*read_fixes([fixes for (fixes,) in conn.execute(trips, [limit], binary=True)]))


def hidden_fixes_near(graph: RoadGraph, tracks: Tracks) -> float:
    """Hide every second fix but a track's last. Of those near any road, the share near a matched one."""
    lon_lat, times_s, starts = tracks
    track = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    is_shown = (np.arange(len(track)) - starts[track]) % 2 == 0
    is_shown[starts[1:] - 1] = True
    shown = Tracks(lon_lat[is_shown], times_s[is_shown], starts_of(np.bincount(track[is_shown])))
    pieces, spans, _ = match_tracks(prepare(graph), *shown)

    edge_count = len(graph.length_m)
    edge_of_point = np.repeat(np.arange(edge_count), np.diff(graph.point_starts))
    lines = shapely.STRtree(shapely.linestrings(graph.point_xy_m, indices=edge_of_point - 1))
    hidden = shapely.points(to_metres(graph.centre_lon, graph.centre_lat, lon_lat[~is_shown]))
    fix, line = lines.query(hidden, "dwithin", NEAR_M)
    matched = (
        np.repeat(pieces["trip"], pieces["end_span"] - pieces["first_span"]) * edge_count + spans["edge"]
    )
    is_matched = np.isin(track[~is_shown][fix] * edge_count + line + 1, matched)
    return len(np.unique(fix[is_matched])) / len(np.unique(fix))


def our_cpu_s(graph: RoadGraph, tracks: Tracks) -> float:
    """The matcher must be compiled by now, as it is after a user's first run."""
    began_s = time.process_time()
    match_tracks(prepare(graph), *tracks)
    return time.process_time() - began_s


@peer_silenced()
def peer_cpu_s(graph: RoadGraph, tracks: Tracks) -> float:
    """Its table is just long enough for the rate of fixes, and its results are not read."""
    table_m = max(PEER_TABLE_M_S * float(np.median(np.diff(tracks.times_s))), PEER_LEAST_TABLE_M)
    began_s = time.process_time()
    peer = prepare_peer(graph, table_m)
    for track in peer_tracks(graph, tracks.lon_lat, tracks.starts):
        match_with_peer(peer, track, candidates=PEER_CANDIDATES)
    return time.process_time() - began_s


def cities(bench: Bench) -> None:
    for name, (roads, trips, trip_flag) in CITIES.items():
        with connect(bench.new_database("matching")) as conn:
            ingest_roads(conn, bench.data / name / roads)
            ingest_trips(conn, bench.data / name / trips, trip_flag=trip_flag)
            graph, tracks, checked = load_graph(conn), read_tracks(conn), read_tracks(conn, CHECKED_TRIPS)
        near, fixes = hidden_fixes_near(graph, checked), len(tracks.times_s)
        print(f"{name}: {fixes:,} fixes; {near:.1%} of hidden fixes lie within {NEAR_M} m of the match")
        for matcher, cpu_s in ("PathRank", our_cpu_s), ("fastmm", peer_cpu_s):
            print(f"  {matcher}: {fixes / cpu_s(graph, tracks):,.0f} fixes a second")


if __name__ == "__main__":
    run_rows(__doc__, accuracy, cities)
