"""The stage: read, build, store."""

from collections.abc import Mapping
from pathlib import Path

from pathrank.db import Connection, exclusive
from pathrank.errors import InputError, PathRankError
from pathrank.ingest.roads.edges import build_edges
from pathrank.ingest.roads.features import lines_of_features
from pathrank.ingest.roads.lines import BoundingBox, RoadLines
from pathrank.ingest.roads.osm import osm_format, read_osm
from pathrank.ingest.roads.report import RoadsReport, report_on
from pathrank.ingest.roads.store import digest_of, store_network
from pathrank.ingest.roads.turns import build_turns
from pathrank.ingest.roads.vector import read_vector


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
    """Load a road map, all of it or nothing. The same roads loaded again change nothing."""
    box = None if bbox is None else BoundingBox(*bbox)
    path = Path(source)
    roads: RoadLines
    if osm_format(path):
        roads = read_osm(path, box)
    else:
        roads = lines_of_features(read_vector(path, bbox=box, layer=layer, crs=crs, columns=columns or {}))
    if not len(roads.road_ids):
        raise InputError.at(source, "holds no roads for cars.")
    graph = build_turns(roads, build_edges(roads))
    digest = digest_of(roads, graph)
    with exclusive(conn):
        stored = conn.execute("SELECT source, digest FROM network").fetchone()
        is_unchanged = stored is not None and stored[1] == digest
        if stored and not is_unchanged and not replace:
            raise PathRankError(f"The database holds other roads, from {stored[0]}. Use --replace.")
        if not is_unchanged:
            store_network(conn, roads, graph, source=str(source), digest=digest)
    return report_on(roads, graph, source=str(source), is_unchanged=is_unchanged)
