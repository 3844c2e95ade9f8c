"""A GIS user's own tables: those of the database that PathRank works in, GeoPackages and Shapefiles."""

import uuid
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psycopg
import pyarrow as pa
from psycopg import sql

from pathrank.db import Connection, query
from pathrank.errors import InputError
from pathrank.ingest.formats.tables import BATCH_BYTES, BATCH_ROWS, Batch, Table

LAYER_SUFFIXES = (".gpkg", ".shp", ".fgb")
FIRST_FETCH_ROWS = 100
# Geometries come as WKB in degrees. All else is text, with times and arrays as JSON spells them.
GEOMETRY = """ST_AsEWKB(
    CASE WHEN ST_SRID({0}::geometry) = 0 THEN {0}::geometry ELSE ST_Transform({0}::geometry, 4326) END
)"""
TEXT = "to_jsonb({0}) #>> '{{}}'"


def database_table(conn: Connection, name: str) -> Table:
    """`name` is `SCHEMA.TABLE`, or a name that only one schema has. Read it in a transaction."""
    source = f"table {name}"
    found = conn.execute(query("trips.find_table"), [name]).fetchall()
    if len(found) != 1:
        problem = (
            "several schemas have one. Give SCHEMA.NAME." if found else "there is none in this database."
        )
        raise InputError.at(source, problem)
    ((schema, table, header, are_geometries, key),) = found

    def read(positions: list[int]) -> Iterator[Batch]:
        kinds = [pa.binary() if are_geometries[at] else pa.string() for at in positions]
        cells = [
            sql.SQL(GEOMETRY if are_geometries[at] else TEXT).format(sql.Identifier(header[at]))
            for at in positions
        ]
        statement = sql.SQL("SELECT {} FROM {}").format(
            sql.SQL(", ").join(cells), sql.Identifier(schema, table)
        )
        if key:
            statement += sql.SQL(" ORDER BY {}").format(sql.SQL(", ").join(map(sql.Identifier, key)))
        line, fetch_rows = 1, FIRST_FETCH_ROWS
        try:
            with conn.cursor(f"pathrank_{uuid.uuid4().hex}", binary=True) as cursor:
                cursor.execute(statement)
                while rows := cursor.fetchmany(fetch_rows):
                    columns = list(map(pa.array, zip(*rows, strict=True), kinds))
                    yield np.arange(line, line + len(rows)), columns
                    line += len(rows)
                    fetch_rows = min(
                        BATCH_ROWS, 1 + BATCH_BYTES * len(rows) // sum(c.nbytes for c in columns)
                    )
        except (psycopg.DataError, psycopg.InternalError, psycopg.ProgrammingError) as error:
            raise InputError.at(source, f"cannot be read: {error.diag.message_primary}") from error

    return Table(source, "PostGIS", header, read, has_geometry_type=any(are_geometries))


def layer_table(file: Path) -> Table:
    import pyogrio  # GDAL is slow to load
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # GDAL remarks on what does not matter here
            layers = [name for name, kind in pyogrio.list_layers(file.resolve()) if kind]
            if len(layers) != 1:
                raise InputError.at(
                    file, f"has {len(layers)} layers with geometry. Save the trips in a file alone."
                )
            about, rows = pyogrio.read_arrow(file.resolve(), layer=layers[0])
    except (DataSourceError, DataLayerError, pa.ArrowException, OSError) as error:
        raise InputError.at(file, f"cannot be read: {str(error).split('; It might help')[0]}") from error
    geometry = about["geometry_name"] or "wkb_geometry"

    def read(positions: list[int]) -> Iterator[Batch]:
        line = 1
        for batch in rows.select(positions).to_batches(BATCH_ROWS):
            yield np.arange(line, line + len(batch)), batch.columns
            line += len(batch)

    header = ["geometry" if name == geometry else name for name in rows.column_names]
    return Table(str(file), "a GIS layer", header, read, "feature", about["crs"], has_geometry_type=True)
