"""`rank --output` in each format, read back by GDAL."""

import csv
from dataclasses import replace

import pyarrow.csv
import pyogrio
import pytest
import shapely

from pathrank.errors import InputError
from pathrank.queries import Query
from pathrank.score import output
from pathrank.score.asked import Answer, Route
from pathrank.score.output import write_answers

LINE = shapely.LineString([(10, 50), (10.0012345, 50.0000001), (10.002, 50.001)])
SCORED = Route(1, "default", 0.75, 0.5, 1234.56, 99.9, 80.0, LINE)
UNSCORED = Route(2, "default", None, None, 1500.0, 120.0, 90.0, LINE.reverse())


def answers(*names):
    return [Answer(Query(name, 10, 50, 10.002, 50.001), [SCORED, UNSCORED]) for name in names]


def read(file, **options):
    meta, table = pyogrio.read_arrow(file, **options)
    rows = table.to_pylist()
    return meta, rows, shapely.from_wkb([row[meta["geometry_name"] or "wkb_geometry"] for row in rows])


@pytest.mark.parametrize("name", ["routes.geojson", "routes.gpkg", "ROUTES.GPKG", "routes.csv"])
def test_gdal_reads_back_what_was_written(tmp_path, name):
    unanswered = Answer(Query("nowhere", 0, 0, 1, 1), reason="far from any road")
    write_answers([*answers("007", 'São "João",\n2'), unanswered], tmp_path / name)
    _, rows, lines = read(tmp_path / name)
    assert [(row["query_id"], int(row["rank"])) for row in rows] == [
        (query_id, rank) for query_id in ("007", 'São "João",\n2') for rank in (1, 2)
    ]
    assert (float(rows[0]["score"]), float(rows[0]["length_m"])) == (0.75, 1234.6)
    assert not rows[1]["score"]
    assert list(lines[:2]) == [SCORED.line, UNSCORED.line]
    assert [file.name for file in tmp_path.iterdir()] == [name]


def test_gpx_has_a_named_track_for_each_route(tmp_path):
    write_answers(answers("<a>&\x07"), tmp_path / "routes.gpx")
    _, rows, lines = read(tmp_path / "routes.gpx", layer="tracks")
    assert [(row["name"], row["number"]) for row in rows] == [("<a>&\ufffd #1", 1), ("<a>&\ufffd #2", 2)]
    assert "score=0.75" in rows[0]["desc"]
    assert list(lines[0].geoms) == [LINE]


@pytest.mark.parametrize("suffix", output.SUFFIXES)
def test_no_routes_make_an_empty_layer(tmp_path, suffix):
    write_answers([], tmp_path / f"routes{suffix}")
    assert read(tmp_path / f"routes{suffix}", layer="tracks" if suffix == ".gpx" else None)[1] == []


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    formulas, plain = ["=1+1", "+A1", "-1+2", "@SUM(A1)", "\t=1"], ["-12", "-8.6", "a=b"]
    named = Answer(Query("q", 0, 0, 1, 1), [replace(SCORED, name="=2")])
    write_answers([*answers(*formulas, *plain), named], tmp_path / "routes.csv")
    with (tmp_path / "routes.csv").open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["rank"] == "1"]
    assert [row["query_id"] for row in rows] == [*(f"'{text}" for text in formulas), *plain, "q"]
    assert rows[-1]["name"] == "'=2"


def test_a_geopackage_keeps_its_other_layers(tmp_path):
    file = tmp_path / "project.gpkg"
    pyogrio.raw.write(
        file, shapely.to_wkb([LINE]), [], [], layer="depots", geometry_type="LineString", crs="EPSG:4326"
    )
    write_answers(answers("a", "b"), file)
    write_answers(answers("c"), file)
    assert len(read(file, layer="depots")[1]) == 1
    assert {row["query_id"] for row in read(file, layer="routes")[1]} == {"c"}


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(stream, schema):
        stream.write(b"half")
        raise OSError("No space left on device")

    file = tmp_path / "routes.csv"
    file.write_text("old")
    monkeypatch.setattr(pyarrow.csv, "CSVWriter", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        write_answers(answers("a"), file)
    assert [(one.name, one.read_text()) for one in tmp_path.iterdir()] == [("routes.csv", "old")]


def test_a_private_file_stays_private(tmp_path):
    file = tmp_path / "routes.geojson"
    file.touch(mode=0o600)
    write_answers(answers("a"), file)
    assert file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "message"),
    [("routes.shp", "must end in"), ("missing/routes.csv", "folder"), ("open.gpkg", "is open")],
)
def test_what_cannot_be_written_is_refused(tmp_path, name, message):
    (tmp_path / "open.gpkg-wal").touch()
    with pytest.raises(InputError, match=message):
        write_answers([], tmp_path / name)
