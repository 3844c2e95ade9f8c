"""PathRank's matcher beside fastmm, in one run on one core. Needs the extra `pathrank[bench]`.

    python -m benchmarks.matching DATA_FOLDER [--only accuracy|cities] [--tuning-tracks]

It works on a database server of its own.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.matching_accuracy import INTERVALS_S, our_similarities, peer_similarities, read_cases
from benchmarks.matching_cities import hidden_fixes_near, read_tracks, time_ours, time_peer
from pathrank.db import Connection, connect, embedded
from pathrank.ingest.trips import ingest_trips
from pathrank.network.graph import load_graph
from pathrank.upkeep.roads import ingest_roads

PEER_TABLES_M = 1000, 3000
CHECKED_TRIPS = 3000
CITIES = {
    "porto": ("roads.osm.pbf", "trips.csv", None),
    "san_francisco": ("roads.geojson", "fixes-0.parquet", "occupied"),
}


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def accuracy(data: Path, *, tuning_tracks: bool) -> None:
    half = slice(0 if tuning_tracks else 1, None, 2)
    with connect("tracks") as conn:
        by_track = [
            [our_similarities(case), *(peer_similarities(case, table_m) for table_m in PEER_TABLES_M)]
            for case in read_cases(conn, data / "matching" / "kubicka.tar.xz", half)
        ]
    means = np.mean(by_track, axis=0)
    print(f"\nMean similarity to the true route, {len(by_track)} tracks\n")
    print_row("A fix every", *(f"{interval_s} s" for interval_s in INTERVALS_S))
    for name, row in zip(
        ["PathRank", *(f"fastmm, table of {m:,} m" for m in PEER_TABLES_M)], means, strict=True
    ):
        print_row(name, *(f"{mean:.4f}" for mean in row))


def city(data: Path, name: str) -> None:
    roads, trips, trip_flag = CITIES[name]
    with connect(name) as conn:
        ingest_roads(conn, data / name / roads)
        ingest_trips(conn, data / name / trips, trip_flag=trip_flag)
        compare(conn, name)


def compare(conn: Connection, name: str) -> None:
    graph, tracks = load_graph(conn), read_tracks(conn)
    near, fixes = hidden_fixes_near(graph, read_tracks(conn, CHECKED_TRIPS)), len(tracks.times_s)
    print(f"\n{name}: {fixes:,} fixes; {near:.1%} of hidden fixes lie within 40 m of the match\n")
    print_row("", "Preparing, s", "Matching, s", "Fixes a second, both counted")
    timings = {"PathRank": time_ours(graph, tracks), "fastmm": time_peer(graph, tracks)}
    for matcher, timing in timings.items():
        print_row(matcher, *(f"{time_s:.2f}" for time_s in timing), f"{fixes / sum(timing):,.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["accuracy", "cities"])
    parser.add_argument("--tuning-tracks", action="store_true", help="the half on which to try changes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["PATHRANK_HOME"] = home
        try:
            if options.only != "cities":
                accuracy(options.data, tuning_tracks=options.tuning_tracks)
            if options.only != "accuracy":
                for name in CITIES:
                    city(options.data, name)
        finally:
            embedded.stop()


if __name__ == "__main__":
    main()
