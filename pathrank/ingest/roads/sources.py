"""From what the user named to a table of lines: a file of any kind but OSM's, a database table, or a frame."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from psycopg import sql

from pathrank.db import Connection, query, scalar
from pathrank.errors import InputError
from pathrank.ingest.formats.database import TABLE_PREFIX, database_table, find_relation
from pathrank.ingest.formats.delimited import open_table
from pathrank.ingest.formats.files import format_suffix
from pathrank.ingest.formats.frames import Frame, frame_table
from pathrank.ingest.formats.layers import layer_table
from pathrank.ingest.formats.parquet import PARQUET_SUFFIXES
from pathrank.ingest.formats.tables import Table, known_roles
from pathrank.ingest.roads.columns import NAMES_OF_ROLE, choose_columns
from pathrank.ingest.roads.graphml import graphml_table
from pathrank.ingest.roads.lines import BoundingBox

ROAD_LAYERS = ("edges", "roads", "ways", "lines", "links", "gis_osm_roads_free_1")
GEOMETRY_NAMES = [
    "geometry",
    "geom",
    "the_geom",
    "wkt",
    "geom_way",
    "way",
    "geometry_wkt",
    "wkb_geometry",
    "shape",
]
TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
MEANT_AS = "roads (OSM, GeoPackage, Shapefile, GeoJSON, GeoParquet, CSV or GraphML)"


def open_roads(
    conn: Connection,
    source: str | Frame,
    *,
    bbox: BoundingBox | None,
    layer: str | None,
    crs: str | None,
    columns: Mapping[str, str],
) -> Table:
    """The first of the table's `geometries`, if it has any, holds the lines. `bbox` spares some rows, not all."""
    if isinstance(source, Frame):
        table = frame_table(source)
    elif source.startswith(TABLE_PREFIX):
        return _from_database(conn, source.removeprefix(TABLE_PREFIX), bbox, crs, columns)
    elif format_suffix(path := Path(source)) == ".graphml":
        table = graphml_table(path)
    elif format_suffix(path) in (*TEXT_SUFFIXES, *PARQUET_SUFFIXES):
        table = open_text_or_parquet(path)
    else:
        return layer_table(path, partial(_choose_layer, path, layer), meant_as=MEANT_AS, bbox=bbox, crs=crs)
    wanted = columns.get("geometry")
    named = known_roles(table.header, {"geometry": [wanted] if wanted else GEOMETRY_NAMES}).get(
        "geometry", []
    )
    geometries = [*([] if wanted else table.geometries), *(table.header[at] for at in named)]
    return replace(table, crs=crs or table.crs, geometries=geometries[:1])


def open_text_or_parquet(path: Path) -> Table:
    vocabulary = {role: names.split() for role, names in NAMES_OF_ROLE.items()} | {"geometry": GEOMETRY_NAMES}
    return open_table(path, vocabulary)


def _choose_layer(path: Path, wanted: str | None, layers: Mapping[str, str]) -> str:
    if wanted is None:
        names = [name for name, kind in layers.items() if "Line" in kind or "Curve" in kind] or list(layers)
        if len(names) > 1:
            names = [name for name in names if name.lower() in ROAD_LAYERS]
        if len(names) == 1:
            return names[0]
    elif wanted in layers:
        return wanted
    if not layers:
        raise InputError.at(path, "holds no lines. Is it the trips file?")
    raise InputError.at(path, f"choose the layer of roads with --layer: {', '.join(layers)}.")


def _from_database(
    conn: Connection, name: str, bbox: BoundingBox | None, crs: str | None, chosen: Mapping[str, str]
) -> Table:
    relation = find_relation(conn, name)
    wanted = [chosen["geometry"]] if chosen.get("geometry") else GEOMETRY_NAMES
    fitting = [column for column in relation.geometries if column in wanted]
    fitting = fitting if fitting or chosen.get("geometry") else relation.geometries
    if len(fitting) != 1:
        choices = ", ".join(relation.geometries) or "it has no column of the type geometry"
        raise InputError.at(relation.source, f"choose its lines with --column geometry=NAME: {choices}.")
    relation.geometries = fitting
    lacks_classes = "tag_id" in relation.header and "highway" not in relation.header
    if lacks_classes and scalar(conn, query("roads.has_configuration"), [relation.schema]):
        configuration = sql.Identifier(relation.schema, "configuration")
        ways = sql.SQL(query("roads.osm2pgrouting_ways"))
        relation.rows = ways.format(ways=relation.rows, configuration=configuration)
        relation.header.append("highway")
    # In an order that an update of the table does not change.
    ids = choose_columns(relation.source, relation.header, (), {"oneway": "", **chosen}).get("id")
    order = [*([ids] if ids else relation.primary_key), *fitting]
    return database_table(conn, relation, order=order, bbox=bbox, crs=crs)
