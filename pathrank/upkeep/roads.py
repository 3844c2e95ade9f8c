"""Load a road map, with the costs and baselines that make it routable."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from pathrank.costs.base import store_base_costs
from pathrank.db import Connection, exclusive, query, scalar
from pathrank.errors import PathRankError
from pathrank.ingest.roads.load import read_road_map
from pathrank.ingest.roads.report import RoadsReport, report_on
from pathrank.ingest.roads.store import digest_of, store_network
from pathrank.match import match_trips
from pathrank.network.graph import load_graph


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

    Parameters
    ----------
    conn
        From `connect`.
    source
        A file, or `table:SCHEMA.NAME` in the same database.
    bbox
        West, south, east and north, in degrees. Roads outside it are left out.
    replace
        Whether a newer map may take the place of the stored one. Trips, costs and models are carried over.
    layer
        The layer to read, in a file with several.
    crs
        The coordinate system, such as "EPSG:3763", of a source that names none.
    columns
        The column for a role, as in `{"oneway": "DIR"}`.

    Returns
    -------
    report
        What was read and left out, and what a newer map changed.
    """
    source = str(source)
    roads, graph = read_road_map(conn, source, bbox=bbox, layer=layer, crs=crs, columns=columns)
    digest, changes = digest_of(roads, graph), None
    with exclusive(conn), conn.transaction():
        stored = conn.execute("SELECT source, digest FROM network").fetchone()
        is_unchanged = stored is not None and stored[1] == digest
        if stored is None:
            store_network(conn, roads, graph, source=source, digest=digest)
            conn.execute(query("costs.add_baselines"), [store_base_costs(conn)])
        elif not is_unchanged:
            if not replace:
                raise PathRankError(
                    f"The database holds other roads, from {stored[0]}. For a newer map of the same place, give "
                    "--replace, which keeps what was learned. For another place, use another --database."
                )
            from pathrank.upkeep.newer_map import carry_over  # which loads the matcher and the rankers

            old = load_graph(conn)
            if scalar(conn, "SELECT EXISTS (SELECT FROM trip WHERE status = 'new' AND road_ids IS NOT NULL)"):
                match_trips(conn, workers=1)  # while their ids still mean the old roads
            store_network(conn, roads, graph, source=source, digest=digest)
            changes = str(carry_over(conn, old))
    return dataclasses.replace(
        report_on(roads, graph, source=source, is_unchanged=is_unchanged), changes=changes
    )
