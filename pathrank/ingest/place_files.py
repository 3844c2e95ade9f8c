"""A file of places: a row or a feature for each."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pathrank.arrays import Floats
from pathrank.errors import InputError
from pathrank.ingest.formats import geometries, values
from pathrank.ingest.formats.delimited import open_table
from pathrank.ingest.formats.documents import JSON_SUFFIXES, json_table, read_json
from pathrank.ingest.formats.files import format_suffix
from pathrank.ingest.formats.tables import Cells, Table, find_columns
from pathrank.ingest.queries import AXES, RowIds
from pathrank.limits import MOST_MATRIX_PLACES

VOCABULARY = {
    "id": ["place_id", "id", "stop_id", "location_id", "name", "place", "stop", "location"],
    **{axis: [*names, *(f"stop_{name}" for name in names)] for axis, names in AXES.items()},
    "geometry": ["geometry", "geom", "wkt"],
    "service_s": ["service_s", "service", "service_time_s", "service_time", "dwell_s"],
}


class NamedPlaces(NamedTuple):
    ids: list[str]
    lon_lat: Floats


class Stops(NamedTuple):
    ids: list[str]
    lon_lat: Floats
    service_s: Floats


def read_places(file: Path | str, *, encoding: str = "utf-8") -> NamedPlaces:
    """Read the places of a matrix.

    Parameters
    ----------
    file
        CSV or Parquet with `place_id`, `lon` and `lat`, or GeoJSON points. With no ids they are numbered from 1.
    encoding
        That of a text file.

    Returns
    -------
    places
        Their `ids`, and `lon_lat` in WGS 84 degrees, in the order of the file.
    """
    return NamedPlaces(*_read(Path(file), encoding, is_tour=False)[:2])


def read_stops(file: Path | str, *, encoding: str = "utf-8") -> Stops:
    """Read the stops of a tour, in their order. A place may come twice, as a depot does.

    Parameters
    ----------
    file, encoding
        As for `read_places`. A column `service_s` has the seconds at each stop.

    Returns
    -------
    stops
        Their `ids`, `lon_lat` and `service_s`.
    """
    return _read(Path(file), encoding, is_tour=True)


def _read(file: Path, encoding: str, *, is_tour: bool) -> Stops:
    if format_suffix(file) in JSON_SUFFIXES:
        table = json_table(file, read_json(file, encoding))
    else:
        table = open_table(file, VOCABULARY, encoding=encoding, optional=["service_s"])
    columns = find_columns(table, VOCABULARY)
    if "geometry" not in columns and not ("lon" in columns and "lat" in columns):
        raise table.lacks("lon and lat", "The header needs place_id, lon, lat.")
    names: list[str] = []
    points, service_s, ids = [], [], RowIds("place", may_repeat=is_tour)
    for batch in table.batches(columns):
        names += ids.of(batch, "id")
        if len(names) > MOST_MATRIX_PLACES:
            raise InputError.at(file, f"has more than the limit of {MOST_MATRIX_PLACES:,} places.")
        points.append(_points(table, batch))
        service_s.append(_service_s(batch) if is_tour and "service_s" in batch else np.zeros(len(points[-1])))
    if not points:
        raise InputError.at(file, "holds no places.")
    return Stops(names, np.concatenate(points), np.concatenate(service_s))


def _service_s(batch: dict[str, Cells]) -> Floats:
    cells = batch["service_s"]
    if re.search(r"min|hour|\(h\)", cells.name.lower()):
        raise InputError.at(
            cells.table.source, f"the column {cells.name} must be in seconds, and be called service_s."
        )
    seconds = values.amounts(cells, decimal_commas="lon" in batch and values.has_decimal_commas(batch["lon"]))
    cells.refuse((seconds < 0) | np.isinf(seconds), "which is not a number of seconds.")
    return np.nan_to_num(seconds)


def _points(table: Table, batch: dict[str, Cells]) -> Floats:
    if "geometry" in batch and (table.form == "GeoJSON" or not {"lon", "lat"} <= set(batch)):
        sources = [batch["geometry"]] * 2
        axes = geometries.to_degrees(table.source, table.crs)(*geometries.points(sources[0]).T)
    else:
        sources = [batch["lon"], batch["lat"]]
        axes = values.coordinates(sources[0]), values.coordinates(sources[1])
    for cells, degrees, most in zip(sources, axes, (180, 90), strict=True):
        cells.refuse(np.isnan(degrees), "and each place needs a point.")
        cells.refuse(np.abs(degrees) > most, f"which is not between -{most} and {most} degrees.")
    return np.column_stack(axes)
