"""A pandas DataFrame or a GeoDataFrame, as a table. Neither library is imported."""

from collections.abc import Iterator
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa
import shapely

from pathrank.ingest.formats.tables import BATCH_ROWS, Batch, Table

FRAME_PREFIX = "frame:"


@runtime_checkable
class Frame(Protocol):
    """A `pandas.DataFrame` or a `geopandas.GeoDataFrame`."""

    columns: Any
    index: Any

    def items(self) -> Iterator[tuple[Any, Any]]: ...


def frame_name(frame: Frame) -> str:
    return FRAME_PREFIX + type(frame).__name__


def frame_table(frame: Frame) -> Table:
    """A named index counts as columns: OSMnx keeps `u` and `v` there, and MovingPandas the time."""
    columns = [(str(name), values) for name, values in frame.items()]
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        name = "timestamp" if name is None and values.dtype.kind == "M" else name
        if name is not None and str(name) not in map(str, frame.columns):
            columns.append((str(name), values))
    header = [name for name, _ in columns]
    active = getattr(frame, "active_geometry_name", None)
    crs = None if active is None else dict(columns)[str(active)].crs

    def read(positions: list[int]) -> Iterator[Batch]:
        arrays = [_as_arrow(columns[at][1]) for at in positions]
        for start in range(0, len(frame.index), BATCH_ROWS):
            rows = np.arange(start, min(start + BATCH_ROWS, len(frame.index)))
            yield rows + 1, [array.slice(start, BATCH_ROWS) for array in arrays]

    geometries = [] if active is None else [str(active)]
    return Table(frame_name(frame), "a data frame", header, read, "row", crs and crs.to_wkt(), geometries)


def _as_arrow(column: Any) -> pa.Array:
    if column.dtype.kind == "O":
        cells = column.to_numpy(object)
        if (is_shape := shapely.is_geometry(cells)).any():
            return pa.array(shapely.to_wkb(np.where(is_shape, cells, np.array(None))), pa.binary())
        # Arrow would give all of a column's times the zone of the first, also those that have none.
        if column.dtype == object and any(hasattr(cell, "tzinfo") for cell in cells[:100]):
            return _as_text(column)
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # a mix of types, as where OSMnx has a list in some rows
        return _as_text(column)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _as_text(column: Any) -> pa.Array:
    return pa.array(list(map(str, column)), pa.string(), mask=np.asarray(column.isna()))
