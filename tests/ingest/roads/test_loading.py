"""A load is whole or nothing, can be repeated, and replaces roads only when told to."""

import json

import pytest
from typer.testing import CliRunner

from pathrank.cli.common import new_app
from pathrank.cli.ingest_roads import roads as roads_command
from pathrank.db import scalar
from pathrank.errors import PathRankError
from pathrank.ingest.roads import lines
from pathrank.upkeep.roads import ingest_roads
from tests.ingest.roads.stored import edges
from tests.networks import edge_id, grid, lon_lat, road, store_roads, write_geojson

LINE = [(0, 0), (100, 0)]


def row_counts(conn):
    tables = conn.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'pathrank'").fetchall()
    return {name: scalar(conn, f"SELECT count(*) FROM {name}") for (name,) in tables}


def geojson(*features):
    return json.dumps({"type": "FeatureCollection", "features": features})


def shaped(kind, coordinates):
    return road(1, LINE) | {"geometry": {"type": kind, "coordinates": coordinates}}


def test_edges_turns_and_baselines(db):
    report = store_roads(db, grid(3, 3))
    assert (report.road_count, report.edge_count, report.turn_count) == (6, 24, 68)
    assert report.length_km == pytest.approx(1.2, abs=1e-3)
    assert scalar(db, "SELECT time_zone FROM network") == "Europe/Berlin"
    assert scalar(db, "SELECT name FROM model WHERE is_active") == "fastest"
    assert scalar(db, "SELECT count(*) FROM turn_cost") == 68
    inward = edge_id(db, (0, 100), (100, 100))
    turns = db.execute(
        "SELECT to_edge, round(angle_deg), penalty_s > 0 FROM turn WHERE from_edge = %s ORDER BY 2", [inward]
    )
    assert turns.fetchall() == [
        (edge_id(db, (100, 100), (100, 200)), -90, False),
        (edge_id(db, (100, 100), (200, 100)), 0, False),
        (edge_id(db, (100, 100), (100, 0)), 90, False),
        (scalar(db, "SELECT reverse_id FROM edge WHERE id = %s", [inward]), 180, True),
    ]


def test_odd_geometry_is_read_or_counted(db):
    parts = [[[*lon_lat(x, y), 310.5] for x in (0, 0, 100)] for y in (0, 50)]
    loop = road("loop", [(100, 0), (200, 0), (200, -80), (100, 0)])
    blank = road(2, LINE) | {"geometry": None}
    report = store_roads(db, [shaped("MultiLineString", parts), loop, shaped("Point", [10, 50]), blank])
    assert report.left_out == {"with no valid line as geometry (the first is feature 3)": 2}
    assert [(edge[0], edge[3]) for edge in edges(db)] == [("1", 100)] * 4 + [("loop", 308)] * 2


def test_a_second_load_changes_nothing(db):
    store_roads(db, grid(3, 3))
    before = row_counts(db), scalar(db, "SELECT version FROM network")
    assert store_roads(db, grid(3, 3)).is_unchanged
    assert store_roads(db, grid(3, 3), replace=True).is_unchanged
    assert (row_counts(db), scalar(db, "SELECT version FROM network")) == before


def test_replacing_takes_a_flag_and_keeps_trips_and_queries(db):
    store_roads(db, grid(2, 2))
    fresh = row_counts(db)
    store_roads(db, grid(3, 3), replace=True)
    db.execute(
        """INSERT INTO trip (name, status, split) VALUES ('used', 'usable', 'test');
           INSERT INTO trip (name, status, reason) VALUES ('lost', 'unused', 'off the map');
           CREATE TEMP VIEW path AS
               SELECT trip.id AS trip_id, '{1}'::integer[] AS edge_ids, geom, ST_StartPoint(geom) AS place
               FROM trip, edge WHERE trip.name = 'used' AND edge.id = 1;
           INSERT INTO matched_piece
                   (trip_id, piece, edge_ids, start_fraction, end_fraction, length_m, confidence)
               SELECT trip_id, 1, edge_ids, 0, 1, 100, 1 FROM path;
           INSERT INTO driven_route (trip_id, edge_ids, start_fraction, end_fraction, origin, destination)
               SELECT trip_id, edge_ids, 0, 1, place, place FROM path;
           INSERT INTO route_query (name, trip_id, origin, destination, status)
               SELECT 'made', trip_id, place, place, 'ranked' FROM path
               UNION ALL SELECT 'asked', NULL, place, place, 'ranked' FROM path;
           INSERT INTO candidate_search (candidate_set_id, query_id, found_count)
               SELECT candidate_set.id, route_query.id, 0 FROM candidate_set, route_query;
           INSERT INTO ranked_path (query_id, model_id, ranker, rank, in_sample, length_m, travel_time_s,
                                    fuel_ml, start_fraction, end_fraction, edge_ids, geom)
               SELECT route_query.id, model.id, model.name, 1, false, 1, 1, 1, 0, 1, edge_ids, geom
               FROM route_query, model, path"""
    )
    before = row_counts(db)
    with pytest.raises(PathRankError, match="--replace"):
        store_roads(db, grid(2, 2))
    assert row_counts(db) == before

    store_roads(db, grid(2, 2), replace=True, force=True)
    assert row_counts(db)["edge"] == fresh["edge"]
    trips = db.execute("SELECT name, split FROM trip ORDER BY id").fetchall()
    assert trips == [("used", "test"), ("lost", None)]
    assert db.execute("SELECT status FROM route_query WHERE name = 'asked'").fetchall() == [("failed",)]


def test_a_load_that_is_interrupted_leaves_the_old_roads(conn, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    store_roads(conn, grid(3, 3))
    before = row_counts(conn), edges(conn)
    monkeypatch.setattr("pathrank.upkeep.newer_map.store_base_costs", interrupt)
    with pytest.raises(KeyboardInterrupt):
        store_roads(conn, grid(2, 2), replace=True, force=True)
    assert (row_counts(conn), edges(conn)) == before


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("absent.gpkg", None, "no such file"),
        ("r.gpkg", "", "cannot be read as roads"),
        ("r.geojson", geojson(road(1, LINE))[:-30], "cannot be read as roads"),
        ("r.osm.pbf", "<html>Not found</html>", "cannot be read as OpenStreetMap"),
        ("r.osm", '<osm version="0.6">\n<node id="1"', "line 2"),
        ("r.osm", '<osm version="0.6"><remark>runtime error: timed out</remark></osm>', "did not finish"),
        ("r.json", '{"elements": [{"type": "Way", "id": 1}]}', "has the type 'Way'"),
        ("r.graphml", "<graphml>\n<graph>", "line 2"),
        ("r.graphml", '<graphml><graph><node id="1"/></graph></graphml>', "needs x and y"),
        ("r.graphml", "<graphml/>", "holds no roads"),
        ("trips.csv", "trip_id,lon,lat\n1,10,50\n", "Is it the trips file"),
        ("r.geojson", geojson(), "holds no roads"),
        (
            "r.geojson",
            geojson(road(1, LINE), road(2, LINE) | {"type": "feature"}),
            "1 of its features is not",
        ),
        (
            "r.geojson",
            "\ufeff" + geojson(road(1, LINE), road(2, LINE) | {"type": "feature"}).replace('":', '" :'),
            "1 of its features is not",
        ),
        ("r.geojson", geojson(road(1, LINE, highway="steps")), "holds no roads for cars; 1 not for cars"),
        ("r.geojson", geojson(road(1, [(0, 0), (0, 0)])), "holds no roads"),
        ("r.geojson", geojson(shaped("LineString", [[31, 121], [31, 122]])), "Longitude comes first"),
        (
            "r.geojson",
            geojson(road(1, LINE), road(2, LINE, oneway="T")),
            "feature 2 has 'T' in column oneway",
        ),
        ("r.geojson", geojson(road(1, LINE, source=1, target=2), road(2, LINE)), "feature 2 lacks one"),
        (
            "r.geojson",
            geojson(road(1, LINE, source=1, target=2), road(2, [(0, 900), (0, 950)], source=2, target=3)),
            "junction 2 is in two places",
        ),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_is_named_with_its_fault_and_stores_nothing(db, tmp_path, name, text, message):
    if text is not None:
        (tmp_path / name).write_text(text)
    with pytest.raises(PathRankError, match=message) as error:
        ingest_roads(db, tmp_path / name)
    assert name in str(error.value)
    assert scalar(db, "SELECT count(*) FROM network") == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bbox": (11, 49, 9, 51)}, "in the order west, south, east, north"),
        ({"bbox": (49, 9, 51, 11)}, "no roads for cars inside --bbox"),
        ({"crs": "metres"}, "unknown coordinate system"),
        ({"columns": {"oneway": "DIR"}}, "no column 'DIR' among id, highway"),
        ({"columns": {"colour": "id"}}, "'colour' is not one of the roles"),
    ],
)
def test_bad_options(db, options, message):
    with pytest.raises(PathRankError, match=message):
        store_roads(db, grid(2, 2), **options)


def test_limits(db, monkeypatch):
    with pytest.raises(PathRankError, match="101 roads leave junction"):
        store_roads(db, [road(n, [(0, 0), (100, n)]) for n in range(101)])
    monkeypatch.setattr(lines, "MOST_ROAD_POINTS", 15)
    with pytest.raises(PathRankError, match=r"more than 15 points.*--bbox"):
        store_roads(db, grid(3, 3))


def test_the_command(database, tmp_path):
    app = new_app("")
    app.command()(roads_command)
    path = str(write_geojson(tmp_path / "r.geojson", grid(3, 3, DIR="yes")))
    box = ",".join(map(str, (*lon_lat(-10, -10), *lon_lat(10, 10))))
    result = CliRunner().invoke(app, [path, "--bbox", box, "--column", "oneway=DIR", "--height-m", "3.8"])
    assert "Vehicle: height 3.8 m; a car's width, length, weight" in result.stdout
    assert "2 roads, 0.4 km, 100% one-way: 2 edges" in result.stdout
    assert CliRunner().invoke(app, [path, "--bbox", "1,2,3"]).exit_code == 2
