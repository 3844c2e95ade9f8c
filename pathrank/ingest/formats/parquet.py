"""Parquet and GeoParquet."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import shapely
from pydantic_core import from_json

from pathrank.arrays import starts_of
from pathrank.errors import InputError
from pathrank.ingest.formats.tables import BATCH_BYTES, BATCH_ROWS, Batch, Table

PARQUET_SUFFIXES = (".parquet", ".pq", ".geoparquet")
# GeoParquet 1.1 can hold coordinates in place of WKB.
NATIVE_TYPES = {
    "point": shapely.GeometryType.POINT,
    "multipoint": shapely.GeometryType.MULTIPOINT,
    "linestring": shapely.GeometryType.LINESTRING,
    "multilinestring": shapely.GeometryType.MULTILINESTRING,
}


def open_parquet(file: Path) -> Table:
    def unreadable(error: Exception) -> InputError:
        return InputError.at(file, f"cannot be read as Parquet: {error}")

    try:
        with pq.ParquetFile(file) as parquet:
            header = parquet.schema_arrow.names
            geometry, encoding, crs = _geoparquet(parquet.schema_arrow) or _own_geometry(parquet)
            # Spark's and Hive's timestamps are instants, but this old type has no way to say so.
            instants = [column.name for column in parquet.schema if column.physical_type == "INT96"]
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise unreadable(error) from error

    def decoded(batch: pa.RecordBatch, name: str) -> pa.Array:
        is_native = name == geometry and encoding in NATIVE_TYPES
        return _as_wkb(batch[name], NATIVE_TYPES[encoding]) if is_native else batch[name]

    def read(positions: list[int]) -> Iterator[Batch]:
        names, line = [header[position] for position in positions], 1
        try:
            with pq.ParquetFile(file, buffer_size=BATCH_BYTES, pre_buffer=False) as parquet:
                about = parquet.metadata
                size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
                batch_rows = min(BATCH_ROWS, 1 + BATCH_BYTES * about.num_rows // max(size, 1))
                for batch in parquet.iter_batches(batch_rows, columns=names, use_threads=False):
                    yield np.arange(line, line + len(batch)), [decoded(batch, name) for name in names]
                    line += len(batch)
        except (pa.ArrowException, OSError, ValueError, KeyError, shapely.errors.ShapelyError) as error:
            raise unreadable(error) from error

    geometries = [geometry] if geometry in header else []
    return Table(str(file), "Parquet", header, read, crs=crs, geometries=geometries, utc_columns=instants)


def _geoparquet(schema: pa.Schema) -> tuple[str, str, str | None] | None:
    """The name, encoding and coordinate system of the geometries."""
    if b"geo" not in (schema.metadata or {}):
        return None
    about = from_json(schema.metadata[b"geo"].decode())
    column = dict(about["columns"][about["primary_column"]])
    crs = column.get("crs")
    return (
        about["primary_column"],
        str(column.get("encoding")),
        json.dumps(crs) if isinstance(crs, dict) else crs,
    )


def _own_geometry(parquet: pq.ParquetFile) -> tuple[str, str, str | None]:
    """The same, of the first column with Parquet's own type GEOMETRY or GEOGRAPHY."""
    for column in parquet.schema:
        if column.physical_type == "BYTE_ARRAY" and str(column.logical_type).startswith(
            ("Geometry", "Geography")
        ):
            crs = from_json(column.logical_type.to_json()).get("crs") or ""
            if isinstance(crs, dict):
                crs = json.dumps(crs)
            elif crs.startswith("projjson:"):  # the key under which the file's metadata has it
                crs = (parquet.metadata.metadata or {})[crs.removeprefix("projjson:").encode()].decode()
            return column.path, "WKB", re.sub("^srid:", "EPSG:", crs) if crs not in ("", "srid:0") else None
    return "", "", None


def _as_wkb(native: pa.Array, kind: shapely.GeometryType) -> pa.Array:
    parts = native.storage if isinstance(native, pa.ExtensionArray) else native
    offsets = []
    while pa.types.is_list(parts.type) or pa.types.is_large_list(parts.type):
        offsets.append(starts_of(pc.list_value_length(parts).fill_null(0).to_numpy()))
        parts = parts.flatten()
    axes = [axis for axis in "xyz" if axis in [field.name for field in parts.type]]
    places = np.column_stack([pc.struct_field(parts, axis).to_numpy(zero_copy_only=False) for axis in axes])
    return pa.array(
        shapely.to_wkb(shapely.from_ragged_array(kind, places, offsets[::-1] or None)), pa.binary()
    )
