"""The export, built and served by OSRM's own programs."""

import os
import subprocess
from contextlib import ExitStack
from datetime import datetime
from itertools import product

import httpx
import numpy as np
import pytest

from pathrank import InputError, export_osrm, travel_time_matrix
from tests.networks import grid, lon_lat, restriction, road, store_osm, store_roads
from tests.real_osrm import osrm_programs, serving_export


@pytest.fixture
def osrm_table(tmp_path):
    """A function that exports a database, and returns OSRM's durations and distances between some places."""
    try:
        osrm_programs()
    except subprocess.CalledProcessError:
        if os.environ.get("CI"):
            raise
        pytest.skip("pip could not get OSRM's programs (osrm-bindings) for this machine")

    def table(conn, places, **options):
        export_osrm(conn, tmp_path / "a folder", **options)
        with ExitStack() as stack:
            url, _ = stack.enter_context(serving_export(tmp_path / "a folder"))
            coordinates = ";".join(f"{lon},{lat}" for lon, lat in places)
            reply = httpx.get(
                f"{url}/table/v1/driving/{coordinates}?annotations=duration,distance", trust_env=False
            )
        return np.array([reply.json()[name] for name in ("durations", "distances")], float)

    return table


def test_osrm_drives_as_the_fleet_does(town_conn, osrm_table):
    middles = "SELECT ST_X(p), ST_Y(p) FROM edge, ST_LineInterpolatePoint(geom, 0.5) AS p WHERE component = 1"
    places = town_conn.execute(f"{middles} AND length_m > 80 ORDER BY md5(id::text) LIMIT 25").fetchall()
    rush_hour = datetime(2024, 3, 5, 17, 30)
    time_s, length_m = osrm_table(town_conn, places, depart_at=rush_hour)
    ours = travel_time_matrix(town_conn, places, depart_at=rush_hour)
    is_far = ours.length_m > 500
    assert np.mean(np.abs(length_m - ours.length_m)[is_far] < 0.01 * ours.length_m[is_far]) > 0.9
    assert np.median(np.abs(time_s[is_far] / ours.travel_time_mean_s[is_far] - 1)) < 0.05


def test_bans_one_ways_parallel_roads_loops_and_closures_hold(conn, osrm_table):
    blocks = [
        ((x, y), (x + dx, y + dy)) for x, y in product(range(4), repeat=2) for dx, dy in ((1, 0), (0, 1))
    ]
    ids = {block: number for number, block in enumerate(blocks, 1) if max(block[1]) < 4}

    def place(x, y):
        return 200 * x + 7 * y * y, 200 * y + 11 * x * x  # skewed, so that no two routes are equally long

    roads = [
        road(number, [place(*end) for end in block], oneway=number == 3) for block, number in ids.items()
    ]
    roads += [
        road(101, [place(0, 3), (100, 750), place(1, 3)], name="Ö" * 300),
        road(102, [place(3, 3), (800, 750), (750, 850), place(3, 3)]),
    ]
    bans = [
        restriction("no_left_turn", ids[(0, 1), (1, 1)], place(1, 1), ids[(1, 1), (1, 2)]),
        restriction("only_straight_on", ids[(2, 0), (2, 1)], place(2, 1), ids[(2, 1), (2, 2)]),
        restriction("no_straight_on", ids[(0, 2), (1, 2)], [ids[(1, 2), (2, 2)]], ids[(2, 2), (3, 2)]),
    ]
    store_osm(conn, roads, restrictions=bans)
    conn.execute("INSERT INTO closure (road_id) VALUES (%s)", [str(ids[(3, 0), (3, 1)])])
    places = [
        lon_lat(*np.mean([place(*end) for end in block], axis=0))
        for block in ids
        if block != ((3, 0), (3, 1))
    ]
    places += [lon_lat(100, 750), lon_lat(775, 800)]
    time_s, length_m = osrm_table(conn, places)
    ours = travel_time_matrix(conn, places)
    assert length_m == pytest.approx(ours.length_m, rel=0.01, abs=3)
    assert time_s == pytest.approx(ours.travel_time_s, rel=0.01, abs=1)


def test_an_export_replaces_only_an_export(conn, tmp_path):
    store_roads(conn, grid(2, 2))
    assert export_osrm(conn, tmp_path / "osrm") == export_osrm(conn, tmp_path / "osrm")
    (tmp_path / "roads.osm.pbf").write_text("the user's own")
    with pytest.raises(InputError, match="that no export wrote"):
        export_osrm(conn, tmp_path)
    assert (tmp_path / "roads.osm.pbf").read_text() == "the user's own"
