"""Similarity to the true routes of Kubička and others' 50 tracks, at several rates of fixes."""

import json
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from benchmarks.bench import Bench
from benchmarks.matching_peer import edges_matched, match_with_peer, peer_silenced, peer_tracks, prepare_peer
from pathrank.arrays import Floats, Ints
from pathrank.db import Connection, connect
from pathrank.match import match_tracks, prepare
from pathrank.network.graph import RoadGraph, load_graph, to_metres
from pathrank.upkeep.roads import ingest_roads

INTERVALS_S = (1, 5, 15, 30, 60, 120)
PEER_TABLES_M = 1000, 3000
UNSEEN_HALF = slice(1, None, 2)  # the defaults were chosen on the other tracks
CORRIDOR_M = 300  # the peer's table of a whole map takes too long; both matchers get the same cut


class Case(NamedTuple):
    graph: RoadGraph
    track: Floats  # longitude, latitude, seconds
    arc_of_edge: Ints
    arc_length_m: Floats
    true_arcs: Ints


def read_cases(conn: Connection, archive: Path) -> Iterator[Case]:
    """Each map goes through the ordinary ingest, as one-way lines of no known class."""
    with tempfile.TemporaryDirectory() as folder, tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
        for path in sorted(Path(folder).rglob("*.track"))[UNSEEN_HALF]:
            track, nodes = np.loadtxt(path), np.loadtxt(path.with_suffix(".nodes"))
            arcs, route = (np.loadtxt(path.with_suffix(kind), np.int64) for kind in (".arcs", ".route"))
            ends_xy = to_metres(*track[0, :2], nodes)[arcs]
            arc_length_m = np.hypot(*(ends_xy[:, 1] - ends_xy[:, 0]).T)
            off_m, _ = KDTree(to_metres(*track[0, :2], track)).query(ends_xy.mean(axis=1))
            roads = [
                {
                    "type": "Feature",
                    "properties": {"id": arc, "source": source, "target": target, "oneway": "yes"},
                    "geometry": {"type": "LineString", "coordinates": nodes[[source, target]].tolist()},
                }
                for arc in np.flatnonzero(off_m - arc_length_m / 2 <= CORRIDOR_M).tolist()
                for source, target in [arcs[arc].tolist()]
            ]
            map_file = path.with_suffix(".geojson")
            map_file.write_text(json.dumps({"type": "FeatureCollection", "features": roads}))
            ingest_roads(conn, map_file, replace=True)
            road_ids = [int(road) for (road,) in conn.execute("SELECT road_id FROM edge ORDER BY id")]
            yield Case(load_graph(conn), track, np.array([-1, *road_ids]), arc_length_m, route)


def thinned(track: Floats, interval_s: int) -> Floats:
    """The first fix of each interval, and the track's last."""
    is_kept = np.diff((track[:, 2] - track[0, 2]) // interval_s, prepend=-1) > 0
    is_kept[-1] = True
    return track[is_kept]


def similarity(case: Case, edges: Ints | list[int]) -> float:
    arcs = case.arc_of_edge[edges]
    shared, joint = np.intersect1d(arcs, case.true_arcs), np.union1d(arcs, case.true_arcs)
    return case.arc_length_m[shared].sum() / case.arc_length_m[joint].sum()


def our_similarities(case: Case) -> list[float]:
    matcher = prepare(case.graph)
    tracks = [thinned(case.track, interval_s) for interval_s in INTERVALS_S]
    matches = [
        match_tracks(matcher, track[:, :2], track[:, 2], np.array([0, len(track)])) for track in tracks
    ]
    return [similarity(case, match.spans["edge"]) for match in matches]


@peer_silenced()
def peer_similarities(case: Case, table_m: float) -> list[float]:
    peer = prepare_peer(case.graph, table_m)
    tracks = [thinned(case.track, interval_s) for interval_s in INTERVALS_S]
    return [
        similarity(case, edges_matched(match_with_peer(peer, line, candidates=16)))
        for track in tracks
        for line in peer_tracks(case.graph, track[:, :2], np.array([0, len(track)]))
    ]


def accuracy(bench: Bench) -> None:
    with connect(bench.new_database("matching")) as conn:
        by_track = [
            [our_similarities(case), *(peer_similarities(case, table_m) for table_m in PEER_TABLES_M)]
            for case in read_cases(conn, bench.data / "matching" / "kubicka.tar.xz")
        ]
    print(f"Mean similarity to the true routes of {len(by_track)} tracks, with fixes {INTERVALS_S} s apart")
    names = "PathRank", *(f"fastmm, table of {table_m:,} m" for table_m in PEER_TABLES_M)
    for name, means in zip(names, np.mean(by_track, axis=0), strict=True):
        print(f"  {name}: {means.round(4).tolist()}")
