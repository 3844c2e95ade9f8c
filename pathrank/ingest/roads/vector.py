"""Lines from the vector files that GDAL reads: GeoPackage, Shapefile, GeoJSON and others."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from pathrank.errors import InputError
from pathrank.ingest.roads.columns import choose_columns
from pathrank.ingest.roads.features import VectorFeatures, bounds_in
from pathrank.ingest.roads.lines import BoundingBox, check_size

ROAD_LAYERS = ("edges", "roads", "ways", "lines", "gis_osm_roads_free_1")


def read_vector(
    path: Path, *, bbox: BoundingBox | None, layer: str | None, crs: str | None, columns: Mapping[str, str]
) -> VectorFeatures:
    try:
        with warnings.catch_warnings():
            # GDAL remarks on what does not matter here, such as measures and repeated feature ids.
            warnings.simplefilter("ignore")
            return _read(path, bbox, layer, crs, columns)
    except (DataSourceError, DataLayerError, UnicodeDecodeError) as error:
        reason = str(error).split("; It might help")[0]
        raise InputError.at(
            path, f"cannot be read as roads (OSM, GeoPackage, Shapefile, GeoJSON or GraphML): {reason}"
        ) from error


def _read(
    path: Path, bbox: BoundingBox | None, layer: str | None, crs: str | None, chosen: Mapping[str, str]
) -> VectorFeatures:
    source, file = str(path), _gdal_name(path)
    layer = _choose_layer(path, layer)
    info = pyogrio.read_info(file, layer=layer)
    crs = crs or info["crs"]
    if bbox is None:
        check_size(source, 2 * info["features"])
    fields = list(info["fields"])
    # GeoPackage hides its key among the feature ids, and GeoJSON a feature's own "id".
    key = info["fid_column"] or "fid"
    columns = choose_columns(source, fields if key in fields else [*fields, key], chosen)
    meta, feature_ids, wkb, arrays = pyogrio.raw.read(
        file,
        layer=layer,
        columns=[name for name in fields if name in columns.values()],
        bbox=bbox and bounds_in(source, crs, bbox),
        force_2d=True,
        return_fids=True,
    )
    by_name = {key: feature_ids} | dict(zip(meta["fields"], arrays, strict=True))
    values = {role: by_name[name] for role, name in columns.items()}
    return VectorFeatures(source, info["driver"], crs, wkb, columns, values)


def _gdal_name(path: Path) -> str:
    return f"/vsigzip/{path.resolve()}" if path.suffix.lower() == ".gz" else str(path.resolve())


def _choose_layer(path: Path, wanted: str | None) -> str:
    layers = {name: kind for name, kind in pyogrio.list_layers(_gdal_name(path)) if kind}
    if wanted is None:
        names = [name for name, kind in layers.items() if "Line" in kind or "Curve" in kind] or list(layers)
        if len(names) > 1:
            names = [name for name in names if name.lower() in ROAD_LAYERS]
        if len(names) == 1:
            return names[0]
    elif wanted in layers:
        return wanted
    if not layers:
        raise InputError.at(path, "holds no lines. Is it the trips file?")
    raise InputError.at(path, f"choose the layer of roads with --layer: {', '.join(layers)}.")
