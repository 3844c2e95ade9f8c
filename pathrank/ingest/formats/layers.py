"""The files that GDAL reads."""

import warnings
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import ijson
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pathrank.errors import InputError
from pathrank.ingest.formats.files import open_bytes
from pathrank.ingest.formats.geometries import Box, bounds_in
from pathrank.ingest.formats.tables import BATCH_ROWS, Batch, Table

LAYER_SUFFIXES = (".gpkg", ".shp", ".fgb")
WKB_CURVE_KINDS = (8, 9, 11)  # CircularString, CompoundCurve and MultiCurve


def layer_table(
    file: Path,
    choose_layer: Callable[[Mapping[str, str]], str],
    *,
    meant_as: str,
    bbox: Box | None = None,
    crs: str | None = None,
) -> Table:
    """`choose_layer` gets the kind of geometry of each layer that has one. `meant_as` is for messages."""
    import pyogrio  # GDAL is slow to load

    name = f"/vsigzip/{file.resolve()}" if file.suffix.lower() == ".gz" else str(file.resolve())
    with _gdal_errors(file, meant_as):
        layer = choose_layer({layer: kind for layer, kind in pyogrio.list_layers(name) if kind})
        about = pyogrio.read_info(name, layer=layer)
    if about["driver"] == "GeoJSON" and (lost := _feature_count(file) - about["features"]) > 0:
        raise InputError.at(
            file, f'the "type" of {lost:,} of its features is not "Feature", as GeoJSON demands.'
        )
    crs, fields = crs or about["crs"], list(about["fields"])
    chosen = {"layer": layer, "bbox": bbox and bounds_in(str(file), crs, bbox)}
    if about["driver"] == "ESRI Shapefile":
        chosen["encoding"] = about["encoding"]
    # GeoPackage hides its key among the feature ids, and GeoJSON a feature's own "id".
    key = about["fid_column"] or "fid"
    geometry = "geometry" if "geometry" not in fields else "geometry of the layer"
    header = [*fields, geometry, *([key] if key not in fields else [])]

    def read(positions: list[int]) -> Iterator[Batch]:
        names, line = [header[at] for at in positions], 1
        with _gdal_errors(file, meant_as):
            # Times come as text, as Arrow has one time zone for a column where GDAL has one for each value.
            _, rows = pyogrio.read_arrow(
                name,
                columns=sorted(set(names) & set(fields)),
                return_fids=True,
                datetime_as_string=True,
                **chosen,
            )
            columns = {key: rows.column(0)} | dict(
                zip(rows.column_names[1:-1], rows.columns[1:-1], strict=True)
            )
            columns[geometry] = rows.columns[-1]
            # Only GDAL's other interface turns curves into lines, and gets a FlatGeobuf's missing geometries right.
            if about["driver"] == "FlatGeobuf" or _has_curves(columns[geometry]):
                columns[geometry] = pa.array(pyogrio.raw.read(name, columns=[], **chosen)[2], pa.binary())
            rows = pa.table([columns[name] for name in names], names)
            rows.validate(full=True)
        for batch in rows.to_batches(BATCH_ROWS):
            yield np.arange(line, line + len(batch)), batch.columns
            line += len(batch)

    return Table(str(file), about["driver"], header, read, "feature", crs, [geometry], key)


def _feature_count(file: Path) -> int:
    """GDAL passes over GeoJSON's features of another type without a word. It also reads more than JSON, such as NaN."""
    count = 0
    with suppress(InputError, ijson.JSONError), open_bytes(file) as stream:
        if stream.peek(1).startswith(BOM_UTF8):  # type: ignore[attr-defined]
            stream.read(len(BOM_UTF8))
        for feature in ijson.items(stream, "features.item", use_float=True):
            count += isinstance(feature, dict)
    return count


def _has_curves(wkb: pa.ChunkedArray) -> bool:
    starts = pc.binary_slice(wkb.cast(pa.large_binary()), 0, 3).unique().drop_null().to_pylist()
    return any(int.from_bytes(start[1:], "little") % 1000 in WKB_CURVE_KINDS for start in starts)


@contextmanager
def _gdal_errors(file: Path, meant_as: str) -> Iterator[None]:
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # GDAL remarks on what does not matter here, such as repeated ids
            yield
    except (DataSourceError, DataLayerError, UnicodeDecodeError, pa.ArrowException, OSError) as error:
        reason = str(error).split("; It might help")[0]
        raise InputError.at(file, f"cannot be read as {meant_as}: {reason}") from error
