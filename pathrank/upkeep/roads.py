"""Load a road map, with the costs and baselines that make it routable."""

from collections.abc import Mapping
from pathlib import Path

from pathrank.costs.base import store_base_costs
from pathrank.db import Connection, exclusive
from pathrank.errors import PathRankError
from pathrank.ingest.roads.load import read_road_map
from pathrank.ingest.roads.report import RoadsReport, report_on
from pathrank.ingest.roads.store import digest_of, store_network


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
    source = str(source)
    roads, graph = read_road_map(conn, source, bbox=bbox, layer=layer, crs=crs, columns=columns)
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
            with conn.transaction():
                store_network(conn, roads, graph, source=source, digest=digest)
                store_base_costs(conn)
    return report_on(roads, graph, source=source, is_unchanged=is_unchanged)
