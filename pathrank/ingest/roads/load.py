"""The stage: read, build, store."""

from collections.abc import Mapping
from pathlib import Path

from pathrank.db import Connection, exclusive
from pathrank.errors import InputError, PathRankError
from pathrank.ingest.roads.edges import build_edges
from pathrank.ingest.roads.features import lines_of_features
from pathrank.ingest.roads.graphml import read_graphml
from pathrank.ingest.roads.lines import BoundingBox, RoadLines
from pathrank.ingest.roads.osm import osm_format, read_osm
from pathrank.ingest.roads.postgis import read_table
from pathrank.ingest.roads.report import RoadsReport, report_on
from pathrank.ingest.roads.store import digest_of, store_network
from pathrank.ingest.roads.turns import build_turns
from pathrank.ingest.roads.vector import read_vector
from pathrank.progress import say

TABLE_PREFIX = "table:"


def ingest_roads(
    conn: Connection,
    source: Path | str,
    *,
    bbox: tuple[float, float, float, float] | None = None,
    replace: bool = False,
    layer: str | None = None,
    crs: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> RoadsReport:
    """Load a road map, all of it or nothing. The same roads loaded again change nothing.

    `source` is a file, or `table:SCHEMA.NAME` in the same database. `bbox` is west, south, east and north,
    in degrees. `replace` allows other roads to be replaced, which keeps trips and asked queries and deletes
    all that was derived from them. `columns` names the column for a role, as in `{"oneway": "DIR"}`.
    """
    source, box = str(source), _checked_box(bbox)
    say(f"Reading roads from {source}")
    roads = _read(conn, source, box, layer, crs, columns or {})
    edges = build_edges(roads) if len(roads.road_ids) else None
    if edges is None or not len(edges.line):
        where = " inside --bbox (west, south, east, north)" if box else ""
        left_out = "".join(f"; {count:,} {reason}" for reason, count in roads.left_out.items() if count)
        raise InputError.at(source, f"holds no roads for cars{where}{left_out}.")
    graph = build_turns(roads, edges)
    digest = digest_of(roads, graph)
    with exclusive(conn):
        stored = conn.execute("SELECT source, digest FROM network").fetchone()
        is_unchanged = stored is not None and stored[1] == digest
        if stored and not is_unchanged and not replace:
            raise PathRankError(
                f"The database holds other roads, from {stored[0]}. Use another --database, or run "
                "`pathrank ingest roads --replace`, which keeps the trips and deletes matches and models."
            )
        if not is_unchanged:
            store_network(conn, roads, graph, source=source, digest=digest)
    return report_on(roads, graph, source=source, is_unchanged=is_unchanged)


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
