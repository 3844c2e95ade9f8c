"""Matrices and reachable areas."""

import csv
import json
from datetime import datetime

import numpy as np
import psycopg
import pyarrow.parquet as pq
import pytest
import shapely
from typer.testing import CliRunner

from pathrank import InputError, PathRankError, reachable_area, read_places, travel_time_matrix
from pathrank.cli import app
from pathrank.db import scalar
from tests.networks import grid, lon_lat, road, store_roads


@pytest.fixture
def streets(conn):
    store_roads(conn, grid(9, 9, 200, maxspeed="36"))
    return conn


def places(*points_m):
    return [lon_lat(*point) for point in points_m]


def test_every_pair_gets_a_row(streets):
    points = "ARRAY[ST_Point(%s, %s, 4326), ST_Transform(ST_Point(%s, %s, 4326), 3857), NULL, ST_Point(0, 0)]"
    matrix = f"SELECT * FROM (SELECT {points}) AS given (p), travel_time_matrix(p, p)"
    rows = [row[1:] for row in streets.execute(matrix, [*lon_lat(50, 0), *lon_lat(150, 0)])]
    assert [row[:2] for row in rows] == [(i, j) for i in range(1, 5) for j in range(1, 5)]
    assert [row[3] for row in rows] == [0, 100, None, None, 100, 0, None, None] + [None] * 8
    assert [row[2] is None for row in rows] == [row[3] is None for row in rows]
    assert scalar(streets, "SELECT count(*) FROM travel_time_matrix('{}', ARRAY[ST_Point(10, 50)])") == 0
    assert scalar(streets, "SELECT count(*) FROM travel_time_matrix(ARRAY[ST_Point(10, 50)], '{}')") == 0


def test_a_pair_has_the_time_of_its_route(town_conn):
    ends = (
        "SELECT ST_X(origin), ST_Y(origin), ST_X(destination), ST_Y(destination) FROM driven_route LIMIT 12"
    )
    pairs, at = np.array(town_conn.execute(ends).fetchall()), datetime.fromisoformat("2024-03-05T09:50Z")
    matrix = travel_time_matrix(town_conn, pairs[:, :2], pairs[:, 2:], depart_at=at)
    cheapest = """
        SELECT times.travel_time_s, length_m
        FROM diverse_paths(ST_Point(%s, %s), ST_Point(%s, %s), k => 1, depart_at => %s),
             _path_times(edge_ids, start_fraction, end_fraction, _timing_at(%s)) AS times
    """
    routes = np.array([town_conn.execute(cheapest, [*pair, at, at]).fetchone() for pair in pairs.tolist()])
    assert np.diag(matrix.travel_time_s) == pytest.approx(routes[:, 0], abs=0.6)
    assert np.diag(matrix.length_m) == pytest.approx(routes[:, 1], abs=5)


def test_a_route_far_longer_than_its_ends_are_apart_is_summed_right(conn):
    bends = [(50_000 * side, 1000 * row) for row in range(14) for side in ((0, 1), (1, 0))[row % 2]]
    store_roads(conn, [road(str(number), bends[number : number + 2]) for number in range(len(bends) - 1)])
    matrix = travel_time_matrix(conn, places(bends[0], bends[-1]))
    ((time_s, length_m),) = conn.execute("SELECT sum(travel_time_s) / 2, sum(length_m) / 2 FROM edge")
    assert np.array(matrix[:2])[:, 0, 1] == pytest.approx([time_s, length_m], rel=1e-3)


def test_batches_of_origins_join_up(streets):
    points_m = np.random.default_rng(0).integers(9, size=(330, 2)) * 200
    matrix = travel_time_matrix(streets, places(*points_m))
    assert matrix.length_m == pytest.approx(np.abs(points_m[:, None] - points_m).sum(axis=2), abs=3)


def test_limits_are_refused(streets):
    with pytest.raises(PathRankError, match="4,000,000 pairs"):
        travel_time_matrix(streets, np.zeros((2001, 2)))
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="4,000,000 pairs"):
        streets.execute("SELECT FROM array_fill(ST_Point(10, 50), '{2001}') AS p, travel_time_matrix(p, p)")
    with pytest.raises(PathRankError, match="in degrees"):
        travel_time_matrix(streets, [(500_000, 4_000_000)])
    for seconds in "0", "7201", "'NaN'", "NULL":
        with pytest.raises(psycopg.errors.InvalidParameterValue, match="7,200"):
            streets.execute(f"SELECT reachable_area(ST_Point(10, 50), {seconds})")


def test_the_area_holds_what_the_matrix_reaches(streets):
    origin, roadside = (
        lon_lat(800, 800),
        places(*((x, y) for x in range(0, 1601, 50) for y in range(0, 1601, 200))),
    )
    (time_s,) = travel_time_matrix(streets, [origin], roadside).travel_time_s
    seconds = float(np.median(time_s)) - 1
    area = reachable_area(streets, origin, seconds)
    is_inside = shapely.contains_xy(area, *np.transpose(roadside))
    assert area.geom_type == "Polygon"
    assert is_inside[time_s <= seconds].all()
    assert not is_inside[time_s > 1.2 * seconds].any()
    assert reachable_area(streets, origin, 0.1).contains(shapely.Point(origin))
    assert reachable_area(streets, (0, 0), 60) is None


def test_the_command(streets, tmp_path):
    def matrix(*arguments):
        return CliRunner().invoke(app, ["matrix", *map(str, arguments)], catch_exceptions=False)

    rows = zip(["=depot", "Süd", "at sea"], places((0, 0), (400, 0), (9000, 0)), strict=True)
    stops = tmp_path / "stops.csv"
    stops.write_text("Name;Latitude;Longitude\n" + "".join(f"{n};{y};{x}\n" for n, (x, y) in rows), "utf-8")
    said = matrix("--places", stops, "--output", tmp_path / "m.csv", "--at", "2024-03-05 08:00").output
    with (tmp_path / "m.csv").open(encoding="utf-8-sig") as file:
        written = [(row["origin"], row["destination"], row["length_m"]) for row in csv.DictReader(file)]
    assert written[:3] == [("'=depot", "'=depot", "0"), ("'=depot", "Süd", "400"), ("'=depot", "at sea", "")]
    assert "at sea: over 500 m from any road" in said
    assert "9 pairs" in said

    shops = tmp_path / "shops.geojson"
    shop = {
        "type": "Feature",
        "properties": {},
        "geometry": {"type": "Point", "coordinates": lon_lat(0, 600)},
    }
    shops.write_text(json.dumps({"type": "FeatureCollection", "features": [shop]}))
    matrix("--places", stops, "--to", shops, "--output", tmp_path / "m.parquet")
    assert pq.read_table(tmp_path / "m.parquet")["length_m"].to_pylist() == [600, 1000, None]

    stops.write_text("lon,lat\n50,10\n")
    with pytest.raises(InputError, match="swapped"):
        matrix("--places", stops, "--output", tmp_path / "swapped.csv")
    assert not (tmp_path / "swapped.csv").exists()


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("id,lon,lat\na,10,50\na,10,51\n", "line 3: the id 'a' is also on line 2"),
        ("id,lon,lat\na,10,\n", "line 2: lat is empty"),
        ("id,lon,lat\na,10,95\n", "line 2: .* not between -90 and 90"),
        ("id,lon,lat\n", "holds no places"),
        ("lon,lat\n" + "10,50\n" * 10_001, "limit of 10,000"),
    ],
    ids=range(5),
)
def test_a_bad_file_of_places_is_refused(tmp_path, text, problem):
    (tmp_path / "places.csv").write_text(text)
    with pytest.raises(InputError, match=problem):
        read_places(tmp_path / "places.csv")
