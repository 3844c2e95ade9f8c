"""Read a road map of any kind, and build its turn graph. Nothing is stored."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pathrank.db import Connection
from pathrank.errors import InputError, PathRankError
from pathrank.ingest.formats.database import TABLE_PREFIX
from pathrank.ingest.formats.frames import Frame, frame_name
from pathrank.ingest.formats.tables import Table
from pathrank.ingest.roads import aequilibrae, gmns, overture
from pathrank.ingest.roads.edges import build_edges
from pathrank.ingest.roads.features import lines_of_features, read_features
from pathrank.ingest.roads.lines import BoundingBox, RoadLines
from pathrank.ingest.roads.meridian import cut_at_meridian
from pathrank.ingest.roads.osm import osm_format, read_osm
from pathrank.ingest.roads.sources import open_roads
from pathrank.ingest.roads.turns import TurnGraph, build_turns
from pathrank.network.vehicle import CAR, Vehicle
from pathrank.progress import say

RoadSource = Path | str | Frame  # text is a file, or a table with its prefix


class RoadMap(NamedTuple):
    roads: RoadLines
    graph: TurnGraph


def source_name(source: RoadSource) -> str:
    return frame_name(source) if isinstance(source, Frame) else str(source)


def read_road_map(
    conn: Connection,
    source: RoadSource,
    *,
    bbox: tuple[float, float, float, float] | None = None,
    layer: str | None = None,
    crs: str | None = None,
    columns: Mapping[str, str] | None = None,
    vehicle: Vehicle = CAR,
) -> RoadMap:
    box, name = _checked_box(bbox), source_name(source)
    say(f"Reading roads from {name}")
    roads = _read(
        conn, source if isinstance(source, Frame) else name, box, layer, crs, columns or {}, vehicle
    )
    roads = cut_at_meridian(roads)
    edges = build_edges(roads) if len(roads.road_ids) else None
    if edges is None or not len(edges.line):
        where = " inside --bbox (west, south, east, north)" if box else ""
        left_out = "".join(f"; {count:,} {reason}" for reason, count in roads.left_out.items() if count)
        raise InputError.at(name, f"holds no roads for cars{where}{left_out}.")
    if edges.ban.all():
        raise InputError.at(name, f"holds no road that is open to this vehicle ({vehicle}).")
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
    source: str | Frame,
    bbox: BoundingBox | None,
    layer: str | None,
    crs: str | None,
    columns: Mapping[str, str],
    vehicle: Vehicle,
) -> RoadLines:
    if isinstance(source, str) and not source.startswith(TABLE_PREFIX):
        if not Path(source).exists():
            raise InputError.at(source, f"no such file. For a table, write {TABLE_PREFIX}SCHEMA.NAME.")
        if osm_format(Path(source)):
            if layer or crs or columns:
                raise InputError.at(
                    source, "is OpenStreetMap data, which takes no --layer, --crs or --column."
                )
            return read_osm(Path(source), bbox, vehicle)
    with conn.transaction():
        table = open_roads(conn, source, bbox=bbox, layer=layer, crs=crs, columns=columns)
        return _lines_of_table(table, bbox, columns, vehicle)


def _lines_of_table(
    table: Table, bbox: BoundingBox | None, columns: Mapping[str, str], vehicle: Vehicle
) -> RoadLines:
    if gmns.is_gmns(table):
        table = replace(table, crs=table.crs or gmns.setting(table, "crs"))
        features = read_features(table, columns, gmns.EXTRA_COLUMNS, bbox)
        gmns.complete(table, features)
        return lines_of_features(features, vehicle)
    if not table.geometries:
        raise table.lacks("lines", "Name it with --column geometry=NAME. Is it the trips file?")
    if modes := aequilibrae.modes_column(table):
        features = read_features(table, columns, [modes], bbox)
        aequilibrae.complete(features, modes)
        return lines_of_features(features, vehicle)
    if overture.is_overture(table):
        return overture.lines_of_segments(read_features(table, {}, overture.COLUMNS, bbox), vehicle)
    return lines_of_features(read_features(table, columns, bbox=bbox), vehicle)
