"""A file of places: a row or a feature for each."""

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
from pathrank.ingest.queries import AXES
from pathrank.limits import MOST_MATRIX_PLACES

VOCABULARY = {
    "id": ["place_id", "id", "stop_id", "location_id", "name", "place", "stop", "location"],
    **{axis: [*names, *(f"stop_{name}" for name in names)] for axis, names in AXES.items()},
    "geometry": ["geometry", "geom", "wkt"],
}


class NamedPlaces(NamedTuple):
    ids: list[str]
    lon_lat: Floats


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
    file = Path(file)
    if format_suffix(file) in JSON_SUFFIXES:
        table = json_table(file, read_json(file, encoding))
    else:
        table = open_table(file, VOCABULARY, encoding=encoding)
    columns = find_columns(table, VOCABULARY)
    if "geometry" not in columns and not ("lon" in columns and "lat" in columns):
        raise table.lacks("lon and lat", "The header needs place_id, lon, lat.")
    first_line: dict[str, int] = {}
    points = []
    for batch in table.batches(columns):
        lines = next(iter(batch.values())).lines.tolist()
        ids = [str(len(first_line) + number) for number in range(1, len(lines) + 1)]
        if cells := batch.get("id"):
            given = values.ids(cells)
            cells.refuse(values.mask(given.is_null()), "and each place needs an id.")
            ids = given.to_pylist()
        for line, name in zip(lines, ids, strict=True):
            if first_line.setdefault(name, line) != line:
                where = f"{table.row_word} {first_line[name]}"
                raise table.error(line, f"the id {name!r} is also on {where}. Give each place its own.")
        if len(first_line) > MOST_MATRIX_PLACES:
            raise InputError.at(file, f"has more than the limit of {MOST_MATRIX_PLACES:,} places.")
        points.append(_points(table, batch))
    if not points:
        raise InputError.at(file, "holds no places.")
    return NamedPlaces(list(first_line), np.concatenate(points))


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
