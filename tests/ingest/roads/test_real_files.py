"""Maps as editors, exports and other makers write them."""

import gzip
import json
import re

import numpy as np
import osmium
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pyproj
import pytest
import shapely

from pathrank.db import scalar
from pathrank.errors import InputError, PathRankError
from pathrank.ingest.roads.load import read_road_map
from pathrank.upkeep.roads import ingest_roads
from tests.ingest.roads.drawn import EAST, MIDDLE, ROUND, ROUND_M, STRAIGHT_M, WEST, driven_m, line, two_roads
from tests.networks import lon_lat, restriction, road, write_geojson, write_osm


@pytest.fixture
def through(db, tmp_path):
    return lambda features, *ends, **options: driven_m(
        db, write_geojson(tmp_path / "r.geojson", features), *ends, **options
    )


def wkt(points):
    return shapely.LineString([lon_lat(*point) for point in points]).wkt


@pytest.mark.parametrize(
    ("old", "new", "length_m"),
    [
        ('<way id="1"', '<way id="1" action="modify"', STRAIGHT_M),
        ('<way id="1"', "<way id='1' action='delete'", ROUND_M),
        ('<way id="1"', '<way id="1" visible="false"', ROUND_M),
        ('<node id="2"', '<node id="2" action="delete"', ROUND_M),
        ("</osm>", '<way id="1" version="2" visible="false"/></osm>', ROUND_M),
    ],
)
def test_what_an_osm_file_marks_as_gone(db, tmp_path, old, new, length_m):
    text = write_osm(tmp_path / "r.osm", two_roads()).read_text().replace(old, new)
    (tmp_path / "r.osm.gz").write_bytes(gzip.compress(text.encode()))
    assert driven_m(db, tmp_path / "r.osm.gz") == length_m


def test_a_deleted_restriction_binds_nobody_and_a_history_is_refused(db, tmp_path):
    roads = [*two_roads(), road(3, [(-100, 0), WEST])]
    file = write_osm(tmp_path / "r.osm", roads, restrictions=[restriction("only_left_turn", 3, WEST, 2)])
    assert driven_m(db, file, (-100, 0)) == 100 + ROUND_M
    file.write_text(file.read_text().replace("<relation ", '<relation action="delete" '))
    assert driven_m(db, file, (-100, 0)) == 100 + STRAIGHT_M
    with pytest.raises(InputError, match="osmium time-filter"):
        driven_m(db, file.rename(tmp_path / "r.osh"))


def test_an_only_turn_onto_no_road_traps_nobody(db, tmp_path):
    roads = [*two_roads(), road(3, [(-100, 0), WEST]), line([WEST, (0, -90)], id=4, railway="abandoned")]
    roads[-1]["geometry"]["coordinates"] = list(map(tuple, roads[-1]["geometry"]["coordinates"]))
    file = write_osm(tmp_path / "r.osm", roads, restrictions=[restriction("only_right_turn", 3, WEST, 4)])
    assert driven_m(db, file, (-100, 0)) == 100 + STRAIGHT_M


@pytest.mark.parametrize("form", ["xml", "json", "json without ids", "pbf"])
def test_ways_that_hold_their_places(db, tmp_path, form):
    ids = {point: number for number, point in enumerate([*ROUND, MIDDLE], 1)}
    ways = [
        {
            "type": "way",
            "id": number,
            "nodes": [ids[point] for point in points],
            "geometry": [dict(zip(("lon", "lat"), lon_lat(*point), strict=True)) for point in points],
            "tags": {"highway": "primary", "oneway": oneway, "name": "A\0" if "json" in form else "A"},
        }
        for number, points, oneway in [
            (1, [WEST, MIDDLE, EAST], "-1"),
            (2, ROUND[:2], "no"),
            (3, ROUND[1:], "no"),
        ]
    ]
    file = tmp_path / f"r.{'json' if 'json' in form else 'osm'}"
    if form == "json without ids":
        ways = [{key: value for key, value in way.items() if key != "nodes"} for way in ways]
    if "json" in form:
        file.write_text(json.dumps({"version": 0.6, "elements": ways}))
    else:
        xml = "".join(
            f'<way id="{way["id"]}"><bounds minlat="1" minlon="1" maxlat="2" maxlon="2"/>'
            + "".join(
                f'<nd ref="{n}" lat="{p["lat"]}" lon="{p["lon"]}"/>'
                for n, p in zip(way["nodes"], way["geometry"], strict=True)
            )
            + "".join(f'<tag k="{key}" v="{value}"/>' for key, value in way["tags"].items())
            + "</way>"
            for way in ways
        )
        relation = (
            '<relation id="1"><member type="way" ref="1" role=""><nd lat="50" lon="10"/></member></relation>'
        )
        file.write_text(f'<osm version="0.6">{xml}{relation * (form == "xml")}</osm>')
    if form == "pbf":
        with osmium.SimpleWriter(
            osmium.io.File(str(tmp_path / "r.pbf"), "pbf,locations_on_ways=true")
        ) as writer:
            for way in osmium.FileProcessor(file):
                writer.add(way)
        file = tmp_path / "r.pbf"
    assert (driven_m(db, file), driven_m(db, file, EAST, WEST)) == (ROUND_M, STRAIGHT_M)


@pytest.mark.parametrize(
    "properties",
    [
        {"osm_id": 1, "highway": None, "other_tags": '"natural"=>"cliff"'},
        {"osm_id": -1, "highway": None},
        {"@id": "way/1", "leisure": "track"},
        {"osm_id": 1, "highway": "primary", "other_tags": '"name:x"=>"\\"a\\"","oneway"=>"-1"'},
        {"osm_id": 1, "highway": "primary", "tags": {"motor_vehicle": "no"}},
    ],
)
def test_an_export_of_all_osm_lines(through, properties):
    assert through([line([WEST, EAST], **properties), line(ROUND, highway="residential")]) == ROUND_M


@pytest.mark.parametrize(
    ("name", "against", "both"),
    [
        ("Direction", "TF", "B"),
        ("DIR_TRAVEL", "T", "B"),
        ("trafdir", "A", "T"),
        ("dir", -1, 0),
        ("ONE_WAY_DIR", "TF", None),
        ("directionality", "in opposite direction", "both directions"),
    ],
)
def test_columns_of_direction(through, name, against, both):
    features = [line([WEST, EAST], **{name: against}), line(ROUND[::-1], **{name: both})]
    assert (through(features), through(features, EAST, WEST)) == (ROUND_M, STRAIGHT_M)


@pytest.mark.parametrize(
    "properties", [{"STREET_FLOW_DIRECTION": "TF"}, {"Direction": "NB"}, {"direction": 3}]
)
def test_what_looks_like_a_direction_is_never_passed_over(through, properties):
    features = [line([WEST, EAST], **properties, PRE_DIR="N"), line(ROUND)]
    with pytest.raises(InputError, match=f"{next(iter(properties))}.*--column oneway="):
        through(features)
    assert through(features, columns={"oneway": ""}) == STRAIGHT_M


def test_an_empty_column_does_not_hide_a_filled_one(through):
    assert through([line([EAST, WEST], oneway=None, dir_travel="FT"), line(ROUND, oneway="")]) == ROUND_M


SOUTH, NORTH = (400, -200), (400, 100)


@pytest.mark.parametrize(
    ("crossing", "joins"),
    [
        ([line([SOUTH, MIDDLE, NORTH])], True),
        ([line([SOUTH, MIDDLE], F_ZLEV=0, T_ZLEV=1), line([MIDDLE, NORTH], F_ZLEV=1, T_ZLEV=0)], False),
        ([line([SOUTH, MIDDLE], F_ELEV=1, T_ELEV=0)], True),
        ([line([(*SOUTH, 0), (*MIDDLE, 1), (*NORTH, 0)])], False),
        ([line([(*SOUTH, 0), (*MIDDLE, 6.5), (*NORTH, 0)])], False),
        ([line([(*SOUTH, 310), (*MIDDLE, 312.5), NORTH])], True),  # the other line has no heights
        ([line([SOUTH, MIDDLE, NORTH], layer=1)], False),
        ([line([SOUTH, MIDDLE], bridge="T"), line([MIDDLE, NORTH], bridge="T")], False),
        ([line([SOUTH, MIDDLE], layer=1), line([MIDDLE, SOUTH], layer=1)], True),  # a ramp comes down
        ([line([SOUTH, MIDDLE, NORTH], layer=1, osm_id=9)], True),
    ],
)
def test_levels(through, crossing, joins):
    features = [line([WEST, MIDDLE, EAST]), line(ROUND), *crossing]
    assert through(features, SOUTH, EAST, columns={"oneway": ""}) == (600 if joins else None)


@pytest.mark.parametrize(
    ("side_street", "length_m"),
    [
        ([line([(300, -200), (300, 0)])], 700),
        ([line([(300, -200), (300, -0.3)])], 700),
        ([line([(300, -200), (300, 0)]), line([(300, 0), (300, -200)])], 700),
        ([line([(300, -200), (300, -3)])], None),
        ([line([(300, -200), (300, 50)])], None),
        ([line([(300, -200), (300, 0)], layer=-1)], None),
        ([line([(300, -200), (300, -100)]), line([(300, -99.8), (300, 0)]), line([(200, 9), (200, 0)])], 700),
    ],
)
def test_a_loose_end_joins_a_line_that_it_touches(through, side_street, length_m):
    features = [line([WEST, EAST], oneway="no"), line(ROUND, oneway="no"), *side_street]
    assert through(features, (300, -200), EAST) == length_m


@pytest.mark.parametrize("separator", ",;\t")
def test_csv_with_wkt(db, tmp_path, separator):
    rows = [
        ["id", "oneway", "WKT"],
        ["007", "-1.0", f'"{wkt([WEST, EAST])}"'],
        ["8", "", f'"{wkt(ROUND)}"'.replace(" ", "\u00a0")],
    ]
    (tmp_path / "r.csv").write_text("\n".join(map(separator.join, rows)))
    assert driven_m(db, tmp_path / "r.csv") == ROUND_M
    assert read_road_map(db, tmp_path / "r.csv").roads.road_ids.tolist() == ["007", "8"]


def test_gmns_with_the_files_beside_it(db, tmp_path):
    files = {
        "config": "crs,speed\n4326,mph",
        "node": "node_id,x_coord,y_coord\n1,{},{}\n2,{},{}".format(*lon_lat(*WEST), *lon_lat(*EAST)),
        "geometry": f'geometry_id,geometry\ng,"{wkt(ROUND[::-1])}"',
        "link": "link_id,from_node_id,to_node_id,directed,free_speed,geometry_id,dir_flag,allowed_uses\n"
        '1,2,1,true,30,,,auto\n2,1,2,true,30,g,-1,"auto, bike"\n3,1,2,false,5,,,walk',
    }
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text)
    file = tmp_path / "link.csv"
    assert (driven_m(db, file), driven_m(db, file, EAST, WEST)) == (ROUND_M, STRAIGHT_M)
    assert read_road_map(db, file).graph.edges.speed_kmh == pytest.approx(48.28, abs=0.01)


@pytest.mark.parametrize("encoding", ["WKB", "linestring"])
def test_geoparquet(db, tmp_path, encoding):
    lines = shapely.from_wkt([wkt([WEST, EAST]), wkt(ROUND), wkt([(9000, 0), (9100, 0)])])
    native = [[{"x": x, "y": y} for x, y in each.coords] for each in lines]
    table = pa.table({"oneway": [-1, 0, 0], "course": shapely.to_wkb(lines) if encoding == "WKB" else native})
    geo = {"primary_column": "course", "columns": {"course": {"encoding": encoding}}}
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), tmp_path / "r.parquet")
    assert driven_m(db, tmp_path / "r.parquet") == ROUND_M
    near = read_road_map(db, tmp_path / "r.parquet", bbox=(*lon_lat(-9, -9), *lon_lat(900, 400)))
    assert near.roads.road_ids.tolist() == ["1", "2"]


def test_arcs_and_an_old_encoding(db, tmp_path):
    arc = "CIRCULARSTRING({} {}, {} {}, {} {})".format(*lon_lat(*WEST), *lon_lat(400, 100), *lon_lat(*EAST))
    table = pa.table({"geom": [scalar(db, "SELECT ST_AsBinary(%s::geometry)", [arc])]})
    pyogrio.write_arrow(
        table, tmp_path / "r.gpkg", geometry_name="geom", geometry_type="Unknown", crs="EPSG:4326"
    )
    assert 820 < driven_m(db, tmp_path / "r.gpkg") < 850
    wkb, names = shapely.to_wkb(shapely.from_wkt([wkt(ROUND)])), [np.array(["Straße"], object)]
    pyogrio.raw.write(
        tmp_path / "r.shp",
        wkb,
        names,
        ["name"],
        crs="EPSG:4326",
        geometry_type="LineString",
        encoding="latin1",
    )
    (tmp_path / "r.cpg").unlink()
    assert read_road_map(db, tmp_path / "r.shp").roads.names.tolist() == ["Straße"]


@pytest.mark.parametrize(
    "lines",
    [
        [[[179.99, -16.8], [179.998, -16.8], [-179.99, -16.8]]],
        [[[179.99, -16.8], [180, -16.8]], [[-180, -16.8], [-179.99, -16.8]]],
        [[[-179.99, -16.8], [180, -16.8], [179.99, -16.8]]],
    ],
)
def test_a_road_across_the_180th_meridian(db, tmp_path, lines):
    features = [line(ROUND) | {"geometry": {"type": "LineString", "coordinates": each}} for each in lines]
    ingest_roads(db, write_geojson(tmp_path / "r.geojson", features))
    assert scalar(db, "SELECT max(ST_XMax(geom) - ST_XMin(geom)) FROM edge") < 0.011
    ends = "ST_Point(179.995, -16.8, 4326), ST_Point(-179.995, -16.8, 4326)"
    assert scalar(db, f"SELECT round(length_m) FROM diverse_paths({ends}, 1)") == 1066
    assert re.fullmatch(r"Pacific/Fiji|Etc/GMT.12", scalar(db, "SELECT time_zone FROM network"))


@pytest.mark.parametrize(
    ("tags", "is_separated"),
    [
        ({"tunnel": "yes"}, True),
        ({"bridge": "viaduct"}, True),
        ({"tunnel": "building_passage"}, False),
        ({"bridge": "F"}, False),
    ],
)
def test_tunnels_and_bridges_are_marked(db, tmp_path, tags, is_separated):
    ingest_roads(db, write_geojson(tmp_path / "r.geojson", two_roads(**tags)))
    assert scalar(db, "SELECT array_agg(DISTINCT road_id) FROM edge WHERE is_grade_separated") == (
        ["1"] if is_separated else None
    )


def test_the_same_file_read_by_newer_rules_needs_no_flag(db, tmp_path):
    ingest_roads(db, write_osm(tmp_path / "r.osm", two_roads()))
    db.execute("UPDATE network SET reader_version = 1, digest = 'by the older rules'")
    with pytest.raises(PathRankError, match="--replace"):
        ingest_roads(db, write_osm(tmp_path / "other.osm", two_roads()))
    assert "4 edges keep their ids" in str(ingest_roads(db, tmp_path / "r.osm"))


def test_a_name_is_found_however_its_accents_were_typed(db, tmp_path):
    ingest_roads(db, write_osm(tmp_path / "r.osm", two_roads(name="Rua Sa\u0303o Joa\u0303o")))
    assert scalar(db, "SELECT max(name) FROM edge") == "Rua S\u00e3o Jo\u00e3o"


class Wkb(pa.ExtensionType):
    """Arrow writes it as Parquet's own type GEOMETRY."""

    def __init__(self, crs):
        self.crs = crs
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self):
        return json.dumps({"crs": self.crs}).encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type, serialized):
        return cls(json.loads(serialized)["crs"])


@pytest.mark.parametrize(
    "crs", ["EPSG:3857", "srid:3857", "projjson:its_crs", pyproj.CRS(3857).to_json_dict()]
)
def test_parquets_own_geometry_type_keeps_its_crs(db, tmp_path, crs):
    to_mercator = pyproj.Transformer.from_crs(4326, 3857, always_xy=True).transform
    wkb = shapely.LineString([to_mercator(*lon_lat(*point)) for point in ROUND]).wkb
    table = pa.table({"course": pa.ExtensionArray.from_storage(Wkb(crs), pa.array([wkb]))})
    with pq.ParquetWriter(tmp_path / "r.parquet", table.schema, store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"its_crs": pyproj.CRS(3857).to_json()})
    assert driven_m(db, tmp_path / "r.parquet") == ROUND_M
