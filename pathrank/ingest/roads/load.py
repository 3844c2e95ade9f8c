"""Read a road map of any kind, and build its turn graph. Nothing is stored."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from pathrank.db import Connection
from pathrank.errors import InputError, PathRankError
from pathrank.ingest.roads.edges import build_edges
from pathrank.ingest.roads.features import lines_of_features
from pathrank.ingest.roads.graphml import read_graphml
from pathrank.ingest.roads.lines import BoundingBox, RoadLines
from pathrank.ingest.roads.osm import osm_format, read_osm
from pathrank.ingest.roads.postgis import read_table
from pathrank.ingest.roads.turns import TurnGraph, build_turns
from pathrank.ingest.roads.vector import read_vector
from pathrank.progress import say

TABLE_PREFIX = "table:"


class RoadMap(NamedTuple):
    roads: RoadLines
    graph: TurnGraph


def read_road_map(
    conn: Connection,
    source: str,
    *,
    bbox: tuple[float, float, float, float] | None = None,
    layer: str | None = None,
    crs: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> RoadMap:
    box = _checked_box(bbox)
    say(f"Reading roads from {source}")
    roads = _read(conn, source, box, layer, crs, columns or {})
    edges = build_edges(roads) if len(roads.road_ids) else None
    if edges is None or not len(edges.line):
        where = " inside --bbox (west, south, east, north)" if box else ""
        left_out = "".join(f"; {count:,} {reason}" for reason, count in roads.left_out.items() if count)
        raise InputError.at(source, f"holds no roads for cars{where}{left_out}.")
    return RoadMap(roads, build_turns(roads, edges))


def _checked_box(bbox: tuple[float, float, float, float] | None) -> BoundingBox | None:
    if bbox is None:
        return None
    box = BoundingBox(*bbox)
    if not (-180 <= box.west < box.east <= 180 and -90 <= box.south < box.north <= 90):
        raise PathRankError("--bbox takes degrees, in the order west, south, east, north.")
    return box


def _read(
    conn: Connection,
    source: str,
    bbox: BoundingBox | None,
    layer: str | None,
    crs: str | None,
    columns: Mapping[str, str],
) -> RoadLines:
    if source.startswith(TABLE_PREFIX):
        name = source.removeprefix(TABLE_PREFIX)
        return lines_of_features(read_table(conn, name, bbox=bbox, crs=crs, columns=columns))
    path = Path(source)
    if not path.exists():
        raise InputError.at(source, f"no such file. For a table, write {TABLE_PREFIX}SCHEMA.NAME.")
    if osm_format(path):
        if layer or crs or columns:
            raise InputError.at(path, "is OpenStreetMap data, which takes no --layer, --crs or --column.")
        return read_osm(path, bbox)
    if path.suffix.lower() == ".graphml":
        return lines_of_features(read_graphml(path, bbox=bbox, crs=crs, columns=columns))
    return lines_of_features(read_vector(path, bbox=bbox, layer=layer, crs=crs, columns=columns))
