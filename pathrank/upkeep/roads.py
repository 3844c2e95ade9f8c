"""Load a road map, with the costs and baselines that make it routable."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import psycopg

from pathrank.costs.base import store_base_costs
from pathrank.db import Connection, exclusive, query, scalar
from pathrank.db.schema import keep_local_clock
from pathrank.errors import PathRankError
from pathrank.ingest.formats.database import database_of_tables
from pathrank.ingest.roads.load import RoadSource, read_road_map, source_name
from pathrank.ingest.roads.report import RoadsReport, report_on
from pathrank.ingest.roads.store import READER_VERSION, digest_of, store_network, stored_vehicle
from pathrank.match import match_trips
from pathrank.network.graph import load_graph
from pathrank.network.vehicle import Vehicle


def ingest_roads(
    conn: Connection,
    source: RoadSource,
    *,
    bbox: tuple[float, float, float, float] | None = None,
    replace: bool = False,
    layer: str | None = None,
    crs: str | None = None,
    columns: Mapping[str, str] | None = None,
    height_m: float | None = None,
    width_m: float | None = None,
    length_m: float | None = None,
    weight_t: float | None = None,
    force: bool = False,
    from_database: str | None = None,
) -> RoadsReport:
    """Load a road map, all of it or nothing. The same roads loaded again change nothing.

    Parameters
    ----------
    conn
        From `connect`.
    source
        A file, `table:SCHEMA.NAME`, or a frame of lines such as OSMnx's edges.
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
    height_m, width_m, length_m, weight_t
        The vehicle's size in metres and laden weight in tonnes. Routes keep off the roads that it may not use.
        What is not given stays as stored, and at first is a car's.
    force
        Whether to take a newer map that lacks a large part of the roads, or of what the trips drove.
    from_database
        The URL of the database that holds the table, if it is another. It is only read.

    Returns
    -------
    report
        What was read and left out, and what a newer map changed.
    """
    given = Vehicle(height_m, width_m, length_m, weight_t)
    with exclusive(conn), _naming_users_keys(), conn.transaction():
        old_vehicle = stored_vehicle(conn)
        vehicle = given.completed_by(old_vehicle)
        with database_of_tables(conn, from_database, [source]) as tables:
            roads, graph = read_road_map(
                tables, source, bbox=bbox, layer=layer, crs=crs, columns=columns, vehicle=vehicle
            )
        source, digest = source_name(source), digest_of(roads, graph)
        stored = conn.execute("SELECT source, digest, reader_version FROM network").fetchone()
        is_unchanged = stored is not None and stored[1] == digest
        report = report_on(roads, graph, source=source, is_unchanged=is_unchanged)
        if stored is None:
            store_network(conn, roads, graph, source=source, digest=digest)
            del roads, graph  # or the map would be in memory twice
            conn.execute(query("costs.add_baselines"), [store_base_costs(conn)])
        elif not is_unchanged:
            if not replace and vehicle != old_vehicle:
                raise PathRankError(
                    f"The database is for another vehicle ({old_vehicle}). To change it, give --replace, which "
                    "keeps what was learned. For a second kind of vehicle, use another --database."
                )
            is_read_anew = stored[2] < READER_VERSION and Path(stored[0]).name == Path(source).name
            if not replace and not is_read_anew:
                raise PathRankError(
                    f"The database holds other roads, from {stored[0]}. For a newer map of the same place, give "
                    "--replace, which keeps what was learned. For another place, use another --database."
                )
            from pathrank.upkeep.newer_map import carry_over  # which loads the matcher and the rankers

            old = load_graph(conn)
            if scalar(conn, "SELECT EXISTS (SELECT FROM trip WHERE status = 'new' AND road_ids IS NOT NULL)"):
                match_trips(conn, workers=1)  # while their ids still mean the old roads
            store_network(conn, roads, graph, source=source, digest=digest)
            del roads, graph
            report = dataclasses.replace(report, changes=str(carry_over(conn, old, force=force)))
    keep_local_clock(conn)
    return report


@contextmanager
def _naming_users_keys() -> Iterator[None]:
    try:
        yield
    except (
        psycopg.errors.ForeignKeyViolation,
        psycopg.errors.RestrictViolation,
        psycopg.errors.NotNullViolation,
    ) as error:
        raise PathRankError(
            f"Nothing was changed, as the table {error.diag.schema_name}.{error.diag.table_name} has a foreign key to "
            f"what this map removes. {error.diag.message_detail} Delete those rows, or give the key ON DELETE CASCADE "
            "or SET NULL."
        ) from error
