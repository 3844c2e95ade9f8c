"""The same trips in every form that people save them, and the limits on input."""

import bz2
import gzip
import json
import lzma
import zipfile
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pyproj
import pytest
import shapely
from typer.testing import CliRunner

from pathrank import limits
from pathrank.cli.ingest import app
from pathrank.errors import InputError
from pathrank.ingest.formats import documents, tracks
from pathrank.ingest.trips import ingest_trips
from tests import trip_files
from tests.networks import grid, store_roads, write_geojson
from tests.trip_files import START, column, drive, fixes_of, iso, outcomes, stored, write_csv

town, town_connection = trip_files.town, trip_files.town_connection

TRIPS = [drive(0, 4, driver="007"), drive(30, 4, driver="José", y_m=200)]
ROWS = [row for trip in TRIPS for row in trip]
TEXT = "driver_id,time,lon,lat\n" + "".join(
    f"{r['driver_id']},{iso(r['time'])},{r['lon']},{r['lat']}\n" for r in ROWS
)
TO_UTM = pyproj.Transformer.from_crs(4326, 32632, always_xy=True).transform


def assert_trips_are_stored(conn):
    assert stored(conn) == fixes_of(*TRIPS)
    assert column(conn, "SELECT driver_id FROM trip ORDER BY depart_at") == ["007", "José"]


def line_of(trip):
    return shapely.LineString([(row["lon"], row["lat"]) for row in trip])


RESAVED = {
    "semicolons and decimal commas": TEXT.replace(",", ";").replace(".", ","),
    "tabs": TEXT.replace(",", "\t"),
    "runs of spaces": TEXT.replace(",", "  "),
    "spaces after commas": TEXT.replace(",", ", "),
    "other names": TEXT.replace("driver_id,time,lon,lat", "Vehicle ID,GPS Time,Longitude (deg),LATITUDE"),
    "a repeating id": TEXT.replace("driver_id", "id"),
    "date and time apart": TEXT.replace("time", "date,time").replace("T", ","),
    "UTC in the name": TEXT.replace("time", "Time (UTC)").replace("Z", ""),
    "local time": TEXT.replace("T08", " 10").replace("Z", ""),
    "day first": TEXT.replace("2024-07-15T08", "15/07/2024 10").replace("Z", ""),
    "title and empty rows": "Fleet export, July\n\n" + TEXT.replace("\nJosé", "\n,,,\n\nJosé"),
    "mark and line ends": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "old line ends": TEXT.replace("\n", "\r"),
    "pasted twice": TEXT + TEXT,
    "decomposed accents": TEXT.replace("é", "e\u0301"),
}


@pytest.mark.parametrize("form", RESAVED)
def test_resaved_text_gives_the_same_trips(town, tmp_path, form):
    (tmp_path / "log.CSV").write_bytes(RESAVED[form].encode())
    ingest_trips(town, tmp_path / "log.CSV")
    assert_trips_are_stored(town)


def test_a_folder_of_compressed_files(town, tmp_path):
    header, *lines = TEXT.splitlines(keepends=True)
    parts = [(header + "".join(lines[start::4])).encode() for start in range(4)]
    for part, (suffix, module) in zip(parts, {"gz": gzip, "bz2": bz2, "xz": lzma}.items(), strict=False):
        (tmp_path / f"log.csv.{suffix}").write_bytes(module.compress(part))
    (tmp_path / "older").mkdir()
    with zipfile.ZipFile(tmp_path / "older" / "log.csv.zip", "w") as archive:
        archive.writestr("log.csv", parts[3])
    for other in "README.txt", "._log.csv", "photo.jpg":
        (tmp_path / other).write_text("not trips")
    assert len(ingest_trips(town, tmp_path).sources) == 4
    assert_trips_are_stored(town)


def test_options_name_what_is_not_recognised(town, tmp_path):
    lines = [
        "{};{};{:.4f};{:.4f}".format(r["driver_id"], r["time"], *TO_UTM(r["lon"], r["lat"])) for r in ROWS
    ]
    (tmp_path / "log.txt").write_bytes("\n".join(lines).encode("cp1252"))
    names = {"driver_column": "wer", "time_column": "wann", "lon_column": "ost", "lat_column": "nord"}
    report = ingest_trips(
        town, tmp_path, header="wer,wann,ost,nord", encoding="cp1252", crs="EPSG:32632", **names
    )
    assert_trips_are_stored(town)
    assert "driver = wer; time = wann; lon = ost; lat = nord; times are seconds since 1970" in str(report)


@pytest.mark.parametrize("form", ["parquet", "geoparquet", "gpkg", "geojson", "geojsonl", "wkt"])
def test_a_point_for_each_fix(town, tmp_path, form):
    points = [shapely.Point(row["lon"], row["lat"]) for row in ROWS]
    projected = [shapely.Point(TO_UTM(point.x, point.y)).wkb for point in points]
    times = [datetime.fromtimestamp(row["time"], UTC) for row in ROWS]
    table = pa.table({"driver": [row["driver_id"] for row in ROWS], "time": times, "geometry": projected})
    file = tmp_path / f"log.{form}"
    if form == "parquet":
        pq.write_table(pa.Table.from_pylist(ROWS).set_column(3, "time", table["time"]), file)
    elif form == "geoparquet":
        geo = {
            "primary_column": "geometry",
            "columns": {"geometry": {"crs": pyproj.CRS(32632).to_json_dict()}},
        }
        pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), file)
    elif form == "wkt":
        write_csv(
            file,
            [
                {"driver": r["driver_id"], "ts": r["time"], "WKT": p}
                for r, p in zip(ROWS, points, strict=True)
            ],
        )
    else:
        pyogrio.write_arrow(table, file, geometry_name="geometry", geometry_type="Point", crs="EPSG:32632")
    ingest_trips(town, file)
    assert_trips_are_stored(town)


LINES = {
    "list": lambda line: [list(point) for point in line.coords],
    "tuples": lambda line: list(line.coords),
    "wkt": lambda line: f"SRID=4326;{line.wkt}",
    "wkb": lambda line: line.wkb_hex,
    "wkb in parts": lambda line: shapely.MultiPoint(shapely.force_3d(line).coords).wkb_hex,
    "geojson": shapely.to_geojson,
}


@pytest.mark.parametrize("form", LINES)
def test_a_line_for_each_trip(town, tmp_path, form):
    rows = [
        {"driver": t[0]["driver_id"], "start_time": t[0]["time"], "geom": LINES[form](line_of(t))}
        for t in TRIPS
    ]
    ingest_trips(town, write_csv(tmp_path / "trips.csv", rows), fix_interval_s=20)
    assert_trips_are_stored(town)


def test_lines_with_a_time_for_each_point(town, tmp_path):
    listed = {"coordTimes": [iso(row["time"]) for row in TRIPS[0]], "driver": "007"}
    measured = [[row["lon"], row["lat"], 250, 1000 * row["time"]] for row in TRIPS[1]]
    features = [
        {"type": "Feature", "id": "x", "properties": listed, "geometry": line_of(TRIPS[0]).__geo_interface__},
        {
            "type": "Feature",
            "properties": {"driver": "José"},
            "geometry": {"type": "LineString", "coordinates": measured},
        },
    ]
    ingest_trips(town, write_geojson(tmp_path / "trips.geojson", features))
    assert_trips_are_stored(town)
    assert column(town, "SELECT name FROM trip ORDER BY id") == ["x", "trips.geojson 2"]


def test_heights_are_not_times_and_no_interval_is_assumed(town, tmp_path):
    rows = [{"time": START, "polyline": [[10, 50, 210], [10.01, 50, 250]]}]
    assert "points have no times" in str(ingest_trips(town, write_csv(tmp_path / "trips.csv", rows)))
    assert stored(town) == [[(START, 10, 50), (START, 10.01, 50)]]


def test_gpx_tracks(town, tmp_path):
    def track(name, rows, timed=True):
        times = [f"<time>{iso(row['time'])[:-1]}</time>" * timed for row in rows]
        points = (
            f'<trkpt lon="{r["lon"]}" lat="{r["lat"]}">{t}</trkpt>' for r, t in zip(rows, times, strict=True)
        )
        return f"<trk><name>{name}</name><trkseg>{''.join(points)}</trkseg></trk>"

    day = drive(0) + drive(7200)
    (tmp_path / "car.gpx").write_text(f"<gpx>{track('Monday', day)}{track('drawn', day[5::-1], False)}</gpx>")
    ingest_trips(town, tmp_path, driver="ann")
    trips = town.execute(
        """SELECT name, driver_id, extract(epoch FROM depart_at), ST_NPoints(fixes),
                  ST_X(ST_GeometryN(fixes, 1))
           FROM trip ORDER BY id"""
    )
    expected = [("Monday", START, 10), ("Monday (2)", START + 7200, 10), ("drawn", None, day[5]["lon"])]
    assert trips.fetchall() == [(name, "ann", time, 6, lon) for name, time, lon in expected]


def test_fixes_with_no_times_keep_their_order(town, tmp_path):
    rows = [
        {"trip": "t", "seq": seq, "lon": lon, "lat": 50} for seq, lon in [(10, 10.0), (9, 10.01), (1, 10.02)]
    ]
    ingest_trips(town, write_csv(tmp_path / "log.csv", rows))
    assert column(town, "SELECT ST_X(geom) FROM trip_fix ORDER BY position") == [10.02, 10.01, 10.0]


def test_a_postgis_table_that_grows(town):
    town.execute(
        'CREATE TABLE public."GPS; 100%" (id serial PRIMARY KEY, car_id text, t timestamptz, geom geometry)'
    )
    insert = """INSERT INTO public."GPS; 100%%"
                VALUES (DEFAULT, %s, to_timestamp(%s), ST_Transform(ST_Point(%s, %s, 4326), 3857))"""
    for trip in TRIPS:
        town.cursor().executemany(
            insert, [[row[key] for key in ("driver_id", "time", "lon", "lat")] for row in trip]
        )
        assert ingest_trips(town, "table:public.GPS; 100%").trips_added == 1
    assert_trips_are_stored(town)
    assert outcomes(town) == {"stored": 8, "already loaded": 4}
    with pytest.raises(InputError, match="there is none"):
        ingest_trips(town, "table:gps")


def test_paths_as_text_and_as_lists(town, tmp_path):
    spellings = ["h0 v1", "h0,v1", "['h0', 'v1']", "{h0,v1}", "h0;v1"]
    write_csv(tmp_path / "1.csv", [{"id": f"{at}.0", "Edge IDs": text} for at, text in enumerate(spellings)])
    pq.write_table(pa.table({"trip_id": [2**62 + 1], "edge_ids": [["h0", "v1"]]}), tmp_path / "2.parquet")
    ingest_trips(town, tmp_path)
    rows = town.execute("SELECT name, road_ids FROM trip ORDER BY id").fetchall()
    assert rows == [(str(name), ["h0", "v1"]) for name in [0, 1, 2, 3, 4, 2**62 + 1]]


def too_many_fixes():
    return "trip,time,lon,lat\n" + "".join(
        f"t,{START + s},10,50\n" for s in range(limits.MOST_FIXES_IN_TRIP + 1)
    )


REFUSED = {
    "is empty": ("a.csv", b""),
    "it has no rows": ("a.csv", "time,lon,lat\n"),
    "every row has no position": ("a.csv", f"time,lon,lat\n{START},,\n"),
    "no column for longitude.*--header": ("a.csv", TEXT.split("\n", 1)[1]),
    "no column for times or trip ids": ("a.csv", "wann,lon,lat\n1,10,50\n"),
    "have the same name": ("a.csv", "time,lon,lat,lat\n"),
    "line 10: has 2 cells": ("a.csv", TEXT + "José,2024-07\n"),
    "line 2: has 6 cells": ("a.csv", TEXT.replace(".", ",")),
    "line 3: a quotation mark": ("a.csv", f'time,lon,lat\n{START},10,50\n"{START},10,50\n{START},10,50\n'),
    "line 2: .*could be 7 May 2024.* or 5 July 2024": ("a.csv", TEXT.replace("2024-07-15T", "07/05/2024 ")),
    "an id that a spreadsheet rounded": ("a.csv", TEXT.replace("007", "1.37264E+18")),
    "not utf-8 text": ("a.csv", TEXT.encode("cp1252")),
    "is a spreadsheet": ("a.xlsx", b"PK"),
    "cannot be read as Parquet": ("a.parquet", TEXT),
    "cannot be read: ": ("a.csv.gz", gzip.compress(TEXT.encode())[:-20]),
    "line 2: polyline is .*not a point or a line": ("a.csv", 'id,polyline\n1,"[[10, 50], [10.1"\n'),
    "a time for each point": ("a.csv", f'times,geom\n[{START}],"[[10, 50], [10.1, 50]]"\n'),
    "road ids, such as '1', are not on the map": ("a.csv", "edge_ids\n1 2 3\n"),
    "each row holds one road": ("a.csv", "trip_id,edge_ids\n1,h0\n1,v1\n1,h1\n"),
    "holds no GPX track": ("a.gpx", '<gpx><wpt lon="10" lat="50"/></gpx>'),
    "line 70001: lon is 'east'": ("a.gpx", "<gpx><trk>" + "\n" * 70_000 + '<trkpt lon="east"/></trk></gpx>'),
    "is not valid GPX: .*line 2": ("a.gpx", '<gpx><trk>\n<trkpt lon="10" lat="50"/>'),
    "declares an XML entity": ("a.gpx", '<!DOCTYPE gpx [<!ENTITY a "b">]><gpx>&a;</gpx>'),
    "GPX: it is nested deeper": ("a.gpx", "<gpx>" * 300 + "</gpx>" * 300),
    "line 1: is nested deeper": ("a.geojson", "[" * 202 + "]" * 202),
    "geom is .*another kind of geometry": ("a.csv", "geom\n" + "010400000001000000" * 100_000),
    "limit of 8,000,000 characters": (
        "a.csv",
        lambda: "polyline\n" + "x" * (limits.MOST_LINE_CHARACTERS + 1),
    ),
    "limit of 1,000 columns": ("a.csv", "time,lon,lat" + ",x" * limits.MOST_COLUMNS),
    "limit for an id": ("a.csv", TEXT.replace("007", "x" * (limits.MOST_ID_CHARACTERS + 1))),
    "limit of 100,000 fixes": ("a.csv", too_many_fixes),
    "limit of 100,000 points": ("a.csv", "polyline\n" + "??" * (limits.MOST_FIXES_IN_TRIP + 1)),
    "limit of 100,000 roads": ("a.csv", "edge_ids\n" + "h0 " * (limits.MOST_ROADS_IN_PATH + 1)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_the_cause_and_stores_nothing(town, tmp_path, message):
    name, content = REFUSED[message]
    content = content() if callable(content) else content
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        ingest_trips(town, tmp_path / name)
    assert column(town, "SELECT count(*) FROM trip_source") == [0]


@pytest.mark.parametrize("name", ["a.gpx.gz", "a.geojson.gz"])
def test_a_document_is_measured_after_unpacking(town, tmp_path, monkeypatch, name):
    monkeypatch.setattr(tracks if "gpx" in name else documents, "MOST_DOCUMENT_BYTES", 1000)
    (tmp_path / name).write_bytes(gzip.compress(b" " * 1001))
    with pytest.raises(InputError, match="larger than the limit"):
        ingest_trips(town, tmp_path / name)


def test_the_command_passes_its_options(conn, tmp_path):
    store_roads(conn, grid(3, 2))
    file = write_csv(tmp_path / "log.csv", drive(0, on=1) + drive(200, on=1) + drive(400, on=0))
    result = CliRunner().invoke(app, ["trips", str(file), "--trip-flag", "on", "--gap-s", "60"])
    assert "Added 2 trips from 18 rows.\n  12 stored\n   6 between trips" in result.output


def test_porto_as_published(conn, real_data):
    corners = [[-8.7, 41.1], [-8.5, 41.2]]
    store_roads(
        conn,
        [{"type": "Feature", "properties": {}, "geometry": {"type": "LineString", "coordinates": corners}}],
    )
    report = ingest_trips(conn, real_data / "porto" / "trips.csv")
    assert (report.trips_added, report.rows) == (1500, {"stored": 1500})
    steps_s = "SELECT extract(epoch FROM arrive_at - depart_at) / (ST_NPoints(fixes) - 1) FROM trip"
    assert column(conn, f"{steps_s} WHERE ST_NPoints(fixes) > 1").count(15) > 1470
    assert report.fixes["false position"] < 30
