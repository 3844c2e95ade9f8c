"""Lines from a table or view of the user's own, in the database that PathRank works in."""

from collections.abc import Mapping

import numpy as np
import psycopg
from psycopg import sql

from pathrank.db import Connection, query, scalar
from pathrank.errors import InputError
from pathrank.ingest.roads.columns import choose_columns
from pathrank.ingest.roads.features import VectorFeatures, bounds_in
from pathrank.ingest.roads.lines import BoundingBox, check_size

USUAL_GEOMETRY_COLUMNS = ("geom", "the_geom", "geometry", "geom_way", "way")


def read_table(
    conn: Connection, name: str, *, bbox: BoundingBox | None, crs: str | None, columns: Mapping[str, str]
) -> VectorFeatures:
    """`name` is `SCHEMA.TABLE`, or a table's name alone if only one schema has it."""
    source = f"table {name}"
    try:
        return _read(conn, source, name, bbox, crs, dict(columns))
    except (psycopg.DataError, psycopg.InternalError, psycopg.ProgrammingError) as error:
        raise InputError.at(source, f"cannot be read: {error.diag.message_primary}") from error


def _read(
    conn: Connection,
    source: str,
    name: str,
    bbox: BoundingBox | None,
    crs: str | None,
    chosen: dict[str, str],
) -> VectorFeatures:
    found = conn.execute(query("roads.find_table"), [name]).fetchall()
    if len(found) != 1:
        tables = scalar(conn, query("roads.list_tables")) or "none"
        problem = "several schemas have one" if found else "there is none with geometry in this database"
        raise InputError.at(source, f"{problem}. Tables of lines: {tables}.")
    ((schema, table, names, geometries, key, has_configuration),) = found
    geometry = _choose_geometry(source, geometries, chosen.pop("geometry", None))
    rows: sql.Composable = sql.Identifier(schema, table)
    if has_configuration and "tag_id" in names and "highway" not in names:
        rows = sql.SQL(query("roads.osm2pgrouting_ways")).format(
            ways=rows, configuration=sql.Identifier(schema, "configuration")
        )
        names.append("highway")
    columns = choose_columns(source, names, chosen)
    if key and "id" not in chosen:
        columns.setdefault("id", key)

    parts = {"rows": rows, "geometry": sql.Identifier(geometry), "is_wanted": sql.SQL("true")}
    srid, own_crs = conn.execute(sql.SQL(query("roads.table_crs")).format(**parts)).fetchone() or (0, None)
    crs = crs or own_crs
    if bbox:
        box = sql.SQL("ST_MakeEnvelope({}, {}, {}, {}, {})").format(*bounds_in(source, crs, bbox), srid)
        parts["is_wanted"] = sql.SQL("ST_Intersects({}::geometry, {})").format(parts["geometry"], box)
    ((point_count, is_mixed),) = conn.execute(sql.SQL(query("roads.table_size")).format(**parts))
    check_size(source, point_count)
    if is_mixed:
        raise InputError.at(source, f"column {geometry} mixes coordinate systems. Transform it to one.")

    # JSON spells booleans and arrays as files do.
    cells = [sql.SQL(", to_jsonb({}) #>> '{{}}'").format(sql.Identifier(name)) for name in columns.values()]
    statement = sql.SQL(query("roads.table_rows")).format(
        cells=sql.Composed(cells), key=sql.Identifier(columns.get("id", geometry)), **parts
    )
    wkb, *values = np.array(conn.execute(statement).fetchall(), object).reshape(-1, len(columns) + 1).T
    return VectorFeatures(source, "PostGIS", crs, wkb, columns, dict(zip(columns, values, strict=True)))


def _choose_geometry(source: str, geometries: list[str], wanted: str | None) -> str:
    if wanted:
        fitting = [name for name in geometries if name == wanted]
    else:
        fitting = [name for name in geometries if name in USUAL_GEOMETRY_COLUMNS] or geometries
    if len(fitting) != 1:
        raise InputError.at(source, f"choose its lines with --column geometry=NAME: {', '.join(geometries)}.")
    return fitting[0]
