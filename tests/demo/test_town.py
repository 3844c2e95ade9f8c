import csv
from collections import defaultdict
from datetime import datetime

import numpy as np
import pytest
import shapely

from pathrank.demo.streets import lay_out
from pathrank.demo.town import RADIUS_M, write_town
from pathrank.network.graph import load_graph, to_metres
from pathrank.upkeep.roads import ingest_roads


def test_one_seed_gives_one_town(tmp_path):
    first, again, other = (
        [file.read_bytes() for file in write_town(tmp_path, seed=seed, trips=20, size="small")]
        for seed in (1, 1, 2)
    )
    assert first == again
    assert first[0] != other[0]


@pytest.mark.parametrize("seed", range(4))
def test_any_seed_gives_a_town_on_both_banks(seed):
    names = {link.street.name for link in lay_out(np.random.default_rng(seed), RADIUS_M["small"])}
    assert {"North Quay", "South Quay", "Ring Road"} < names


def test_the_town_is_connected_and_its_trips_follow_its_roads(conn, tmp_path):
    roads_file, trips_file = write_town(tmp_path, trips=60, size="small")
    report = ingest_roads(conn, roads_file)
    assert report.connected_share > 0.99
    assert report.one_way_share > 0.05
    assert report.restrictions_used == report.restrictions_found > 0

    rows = list(csv.DictReader(trips_file.read_text().splitlines()))
    times_s = defaultdict(list)
    for row in rows:
        times_s[row["trip_id"]].append(datetime.fromisoformat(row["time"]).timestamp())
    assert len(times_s) == 60
    assert all(0 < gap_s <= 10 for times in times_s.values() for gap_s in np.diff(times))

    graph = load_graph(conn)
    lon_lat = np.array([(row["lon"], row["lat"]) for row in rows], float)
    fixes = shapely.points(to_metres(graph.centre_lon, graph.centre_lat, lon_lat))
    edge_of_point = np.arange(report.edge_count).repeat(np.diff(graph.point_starts[1:]))
    roads = shapely.STRtree(shapely.linestrings(graph.point_xy_m, indices=edge_of_point))
    gaps_m = roads.query_nearest(fixes, return_distance=True, all_matches=False)[1]
    assert 1 < np.median(gaps_m) < gaps_m.max() < 25
