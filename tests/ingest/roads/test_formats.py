"""The same roads give the same edges, whatever they were saved as."""

import bz2
import gzip
import json
import re
import zipfile

import numpy as np
import osmium
import pyogrio
import pyproj
import pytest
import shapely

from pathrank.db import scalar
from pathrank.errors import InputError
from pathrank.upkeep.roads import ingest_roads
from tests.ingest.roads.stored import edges, headings
from tests.networks import lon_lat, road, store_roads, write_geojson, write_osm

ROADS = [
    road(11, [(0, 0), (100, 0), (200, 0)], highway="primary", name="Straße", oneway="no", maxspeed="60"),
    road(12, [(100, 0), (100, 150)], name="成都路", oneway="yes", maxspeed="30"),
    road(13, [(200, 0), (200, 150), (100, 150)], name="O'Neil", oneway="-1", maxspeed="20 mph"),
    road(14, [(0, 0), (0, 150)], highway="footway", name="Path", oneway="no", maxspeed="5"),
    road(15, [(200, 0), (900, 0)], name="Long", oneway="no", maxspeed="50"),
    road(16, [(900, 0), (1200, 0)], name="Far", oneway="no", maxspeed="50"),
]
NEAR_BOX = (*lon_lat(-50, -50), *lon_lat(250, 200))


def projected(roads, crs):
    transformer = pyproj.Transformer.from_crs(4326, crs, always_xy=True)
    lines = [shapely.LineString(feature["geometry"]["coordinates"]) for feature in roads]
    return shapely.transform(lines, transformer.transform, interleaved=False)


def write_vector(path, crs, roads=ROADS, *, rename=str, **options):
    names = list(roads[0]["properties"])
    values = [np.array([feature["properties"][name] for feature in roads]) for name in names]
    wkb = shapely.to_wkb(projected(roads, crs))
    pyogrio.raw.write(
        path, wkb, values, list(map(rename, names)), crs=crs, geometry_type="LineString", **options
    )
    return path


def write_table(conn, name, srid, kind="geometry"):
    conn.execute(
        f"CREATE TABLE {name} "
        f"(k int PRIMARY KEY, highway text, name text, oneway text, maxspeed text, line {kind})"
    )
    for feature, line in zip(ROADS, projected(ROADS, srid), strict=True):
        conn.execute(
            f"INSERT INTO {name.replace('%', '%%')} "
            "VALUES (%s, %s, %s, %s, %s, ST_Multi(ST_GeomFromWKB(%s, %s)))",
            [*feature["properties"].values(), line.wkb, srid],
        )


def compress(module, path, suffix):
    packed = path.with_name(path.name + suffix)
    packed.write_bytes(module.compress(path.read_bytes()))
    return packed


def as_pbf(folder):
    with osmium.SimpleWriter(str(folder / "r.osm.pbf")) as writer:
        for item in osmium.FileProcessor(write_osm(folder / "r.osm", ROADS)):
            writer.add(item)
    return folder / "r.osm.pbf"


def edited_osm(edit):
    def write(folder):
        path = write_osm(folder / "r.osm", ROADS)
        head, *items, tail = path.read_text(encoding="utf-8").splitlines()
        path.write_text("\n".join([head, *edit(items), tail]), encoding="utf-8")
        return path

    return write


def as_zipped_shapefile(folder):
    write_vector(folder / "r.shp", "EPSG:3857")
    parts = list(folder.iterdir())
    with zipfile.ZipFile(folder / "r.zip", "w") as archive:
        for part in parts:
            archive.write(part, part.name)
    return folder / "r.zip"


FORMS = {
    "osm": lambda folder: write_osm(folder / "r.OSM", ROADS),
    "osm.gz": lambda folder: compress(gzip, write_osm(folder / "r.osm", ROADS), ".gz"),
    "osm.bz2": lambda folder: compress(bz2, write_osm(folder / "r.osm", ROADS), ".bz2"),
    "pbf": as_pbf,
    "osm with ways first": edited_osm(reversed),
    "osm joined from two extracts": edited_osm(lambda items: items * 2),
    "osm drawn in an editor": edited_osm(
        lambda items: [re.sub('(node id|ref)="', r"\g<0>-", i) for i in items]
    ),
    "geojson.gz": lambda folder: compress(gzip, write_geojson(folder / "r.geojson", ROADS), ".gz"),
    "projected geojson": lambda folder: write_vector(folder / "r.geojson", "EPSG:25832"),
    "geopackage, north first": lambda folder: write_vector(folder / "r.gpkg", "EPSG:3035"),
    "shapefile in capitals": lambda folder: write_vector(folder / "r.shp", "EPSG:32632", rename=str.upper),
    "zipped shapefile": as_zipped_shapefile,
}


@pytest.fixture(scope="module")
def expected(shared_conn):
    with shared_conn.transaction(force_rollback=True):
        store_roads(shared_conn, ROADS)
        assert headings(shared_conn) == {"11": "EW", "12": "N", "13": "E", "15": "EW", "16": "EW"}
        return edges(shared_conn)


def assert_reads_whole_and_cut(conn, source, expected):
    ingest_roads(conn, source)
    assert edges(conn) == expected
    ingest_roads(conn, source, bbox=NEAR_BOX, replace=True)
    assert headings(conn).keys() == {"11", "12", "13", "15"}
    assert scalar(conn, "SELECT round(max(length_m)) FROM edge") == 700, "a road that enters the box is whole"


@pytest.mark.parametrize("form", FORMS)
def test_files(expected, db, tmp_path, form):
    assert_reads_whole_and_cut(db, FORMS[form](tmp_path), expected)


@pytest.mark.parametrize(("srid", "kind"), [(25832, "geometry"), (4326, "geography")])
def test_tables_whatever_their_names(expected, db, srid, kind):
    db.execute('CREATE SCHEMA "My maps"')
    write_table(db, '''"My maps"."50% {a}""; DROP TABLE edge; --'"''', srid, kind)
    assert_reads_whole_and_cut(db, """table:My maps.50% {a}"; DROP TABLE edge; --'""", expected)


def test_an_updated_table_with_the_same_roads_is_the_same(db):
    write_table(db, "public.roads", 4326)
    ingest_roads(db, "table:roads")
    db.execute("UPDATE public.roads SET name = name WHERE k = 11")
    assert ingest_roads(db, "table:public.roads").is_unchanged
    db.execute("UPDATE public.roads SET line = ST_Transform(line, 3857) WHERE k = 12")
    assert ingest_roads(db, "table:public.roads").is_unchanged


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            "ALTER TABLE public.roads RENAME TO streets",
            "there is none .* Tables with geometry: public.streets",
        ),
        ("ALTER TABLE public.roads ADD centre geometry", "--column geometry=NAME: line, centre"),
        ("UPDATE public.roads SET line = ST_SetSRID(ST_Transform(line, 3857), 0)", "--crs EPSG"),
        ("DELETE FROM public.roads", "holds no roads"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(db, change, message):
    write_table(db, "public.roads", 4326)
    db.execute(change)
    with pytest.raises(InputError, match=message):
        ingest_roads(db, "table:public.roads")


def test_osm2pgrouting_keeps_the_road_class_in_another_table(db):
    db.execute(
        """CREATE TABLE public.configuration (tag_id, tag_key, tag_value) AS
               VALUES (106, 'highway', 'primary'), (119, 'highway', 'footway'),
                      (401, 'junction', 'roundabout');
           CREATE TABLE public.ways AS
           SELECT gid, 900 AS osm_id, tag_id, gid + 70 AS source, gid + 71 AS target, 0.001 AS cost,
                  reverse_cost, oneway, 50.0 AS maxspeed_forward, 30.0 AS maxspeed_backward,
                  ST_MakeLine(ST_Point(gid / 1e3, 50, 4326), ST_Point((gid + 1) / 1e3, 50, 4326))
                      AS the_geom
           FROM (VALUES (1, 106, 0.001, 'UNKNOWN'), (2, 401, -0.001, 'YES'), (3, 119, 0.001, 'NO'))
               AS way (gid, tag_id, reverse_cost, oneway)"""
    )
    ingest_roads(db, "table:ways")
    rows = db.execute(
        "SELECT road_id, source, target, road_class, round(3.6 * length_m / travel_time_s) "
        "FROM edge ORDER BY 1, 2"
    )
    assert rows.fetchall() == [
        ("1", 71, 72, "primary", 45),
        ("1", 72, 71, "primary", 27),
        ("2", 72, 73, "road", 45),
    ]


# As OSMnx has it: a two-way street once in each direction, and lists where ways were merged.
BEND = [(0, 0), (100, 40), (200, 0)]
MERGED = {"osmid": [7, 8], "highway": ["residential", "tertiary"], "maxspeed": ["30", "50"], "oneway": False}
OSMNX_EDGES = [
    (BEND, {"u": 1, "v": 2, **MERGED}),
    (BEND[::-1], {"u": 2, "v": 1, **MERGED}),
    (
        [(200, 0), (200, 90)],
        {"u": 2, "v": 3, "osmid": 9, "highway": "primary", "maxspeed": "50", "oneway": True},
    ),
]


def osmnx_features(spell):
    return [
        road(0, points) | {"properties": {key: spell(value) for key, value in tags.items()}}
        for points, tags in OSMNX_EDGES
    ]


def as_graphml(folder):
    def data(**values):
        return "".join(f'<data key="k{key}">{value}</data>' for key, value in values.items())

    nodes, links = {}, []
    for (_, tags), line in zip(OSMNX_EDGES, projected(osmnx_features(str), "EPSG:32632"), strict=True):
        nodes |= {tags["u"]: line.coords[0], tags["v"]: line.coords[-1]}
        own = {key: tags[key] for key in MERGED} | ({"geometry": line.wkt} if len(line.coords) > 2 else {})
        links.append(f'<edge source="{tags["u"]}" target="{tags["v"]}" id="0">{data(**own)}</edge>')
    (folder / "r.graphml").write_text(
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
        + "".join(
            f'<key id="k{name}" attr.name="{name}"/>' for name in ("x", "y", "crs", "geometry", *MERGED)
        )
        + '<graph edgedefault="directed">'
        + "".join(f'<node id="{node}">{data(x=x, y=y)}</node>' for node, (x, y) in nodes.items())
        + "".join([*links, data(crs="EPSG:32632"), "</graph></graphml>"])
    )
    return folder / "r.graphml"


def as_undirected_geopackage(folder):
    features = osmnx_features(str)[1:]
    for tags in (feature["properties"] for feature in features):
        tags |= {"from": tags["u"], "to": tags["v"], "u": tags["v"], "v": tags["u"]}
    point = shapely.to_wkb([shapely.Point(0, 0)])
    pyogrio.raw.write(
        folder / "r.gpkg", point, [], [], layer="nodes", crs="EPSG:32632", geometry_type="Point"
    )
    return write_vector(folder / "r.gpkg", "EPSG:32632", features, layer="edges")


@pytest.mark.parametrize(
    "write",
    [
        as_graphml,
        as_undirected_geopackage,
        lambda folder: write_vector(folder / "r.shp", "EPSG:32632", osmnx_features(str)),
        lambda folder: write_geojson(folder / "r.geojson", osmnx_features(lambda value: value)),
    ],
)
def test_osmnx_exports_with_lists_and_in_a_projected_crs(db, tmp_path, write):
    ingest_roads(db, write(tmp_path))
    rows = db.execute(
        """SELECT road_id, source, target, road_class, round(length_m), round(3.6 * length_m / travel_time_s),
                  reverse_id IS NULL FROM edge ORDER BY source, target"""
    )
    assert rows.fetchall() == [
        ("7;8", 1, 2, "tertiary", 215, 35, False),
        ("7;8", 2, 1, "tertiary", 215, 35, False),
        ("9", 2, 3, "primary", 90, 45, True),
    ]


def test_graphml_is_cut_by_the_box(db, tmp_path):
    ingest_roads(db, as_graphml(tmp_path), bbox=(*lon_lat(150, 60), *lon_lat(250, 100)))
    assert headings(db) == {"9": "N"}


@pytest.mark.parametrize(
    ("words", "expected_headings"),
    [
        (["F", "T", "B"], ["E", "W", "EW"]),
        (["FT", "TF", "N", ""], ["E", "W", None, "EW"]),
        (["Y", "N"], ["E", "EW"]),
        ([1.0, -1.0, 0.0, None], ["E", "W", "EW", "EW"]),
    ],
)
def test_one_way_conventions(db, words, expected_headings):
    roads = [road(n, [(0, 50 * n), (100, 50 * n)]) for n in range(len(words))]
    for feature, word in zip(roads, words, strict=True):
        feature["properties"]["DIR"] = word
    store_roads(db, roads, columns={"oneway": "dir"})
    assert [headings(db).get(str(n)) for n in range(len(words))] == expected_headings


def test_a_list_of_directed_edges_with_no_oneway_column(db):
    there, onward = [(0, 0), (100, 0)], [(100, 0), (100, 100)]
    store_roads(db, [road("a", there), road("b", there[::-1]), road("c", onward)])
    assert headings(db) == {"a": "E", "b": "W", "c": "N"}
    store_roads(db, [road("a", there), road("c", onward)], replace=True)
    assert headings(db) == {"a": "EW", "c": "NS"}


def test_a_line_drawn_from_its_target_is_turned_round(db):
    corners = [(0, 0), (100, 0), (100, 100), (0, 100)]
    roads = [road(n, [corners[n], corners[(n + 1) % 4]], source=n, target=(n + 1) % 4) for n in range(4)]
    roads[0]["geometry"]["coordinates"].reverse()
    store_roads(db, roads)
    start = db.execute(
        "SELECT DISTINCT ST_AsGeoJSON(ST_StartPoint(geom)) FROM edge WHERE source = 0"
    ).fetchall()
    assert [tuple(json.loads(point)["coordinates"]) for (point,) in start] == [lon_lat(0, 0)]


def test_a_shapefile_with_no_crs_needs_one(expected, db, tmp_path):
    path = write_vector(tmp_path / "r.shp", "EPSG:32632")
    path.with_suffix(".prj").unlink()
    with pytest.raises(InputError, match="--crs"):
        ingest_roads(db, path)
    ingest_roads(db, path, crs="EPSG:32632")
    assert edges(db) == expected


def test_a_file_with_several_layers_of_lines_needs_a_choice(db, tmp_path):
    write_vector(tmp_path / "r.gpkg", "EPSG:4326", ROADS[:1], layer="rivers")
    path = write_vector(tmp_path / "r.gpkg", "EPSG:4326", ROADS[1:2], layer="streets")
    with pytest.raises(InputError, match="--layer: rivers, streets"):
        ingest_roads(db, path)
    ingest_roads(db, path, layer="streets")
    assert headings(db) == {"12": "N"}
