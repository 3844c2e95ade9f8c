"""A file of questions: a row for each pair of points."""

import math
from collections.abc import Iterator
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from pathrank.arrays import Floats
from pathrank.errors import InputError
from pathrank.ingest.formats import values
from pathrank.ingest.formats.dates import TimeFormat
from pathrank.ingest.formats.delimited import open_table
from pathrank.ingest.formats.frames import Frame, frame_table
from pathrank.ingest.formats.tables import Cells, find_columns
from pathrank.ingest.formats.times import (
    Clock,
    column_clock,
    instant,
    parse_time,
    says_utc,
    time_cells,
    with_now,
    zone_named,
)
from pathrank.queries import Query

__all__ = ["parse_time", "read_queries"]

ENDS = {
    "from": ["from", "origin", "orig", "start", "source", "pickup", "o"],
    "to": ["to", "destination", "dest", "end", "target", "dropoff", "d"],
}
AXES = {"lon": ["lon", "longitude", "lng", "long", "x"], "lat": ["lat", "latitude", "y"]}
HEADING = ["heading", "bearing", "course", "azimuth"]
COORDINATES = {
    f"{end}_{axis}": [name for one in ends for other in axes for name in (one + other, other + one)]
    for end, ends in ENDS.items()
    for axis, axes in AXES.items()
}
OPTIONAL = {
    "depart_at": [
        *["depart_at", "departure_time", "departure", "depart", "depart_time", "start_time"],
        *["pickup_datetime", "timestamp", "datetime", "time", "depart_at_utc", "time_utc"],
    ],
    "date": ["date", "depart_date", "departure_date"],
    "driver_id": ["driver_id", "driver", "vehicle_id", "vehicle", "taxi_id", "cab_id"],
    "trip_count": ["trip_count", "trips", "count", "demand"],
    **{
        f"{end}_heading": [name for one in ends for word in HEADING for name in (one + word, word + one)]
        for end, ends in ENDS.items()
    },
}
VOCABULARY = {"query_id": ["query_id", "query", "id", "trip_id", "name"], **COORDINATES, **OPTIONAL}


class RowIds:
    """The ids of a file's rows, which are numbered from 1 if it has none."""

    def __init__(self, noun: str, *, may_repeat: bool = False) -> None:
        self.noun, self.may_repeat = noun, may_repeat
        self.first_line: dict[str, int] = {}

    def of(self, batch: dict[str, Cells], role: str) -> list[str]:
        cells = batch.get(role) or next(iter(batch.values()))
        names = [str(len(self.first_line) + number) for number in range(1, len(cells.lines) + 1)]
        if role in batch:
            given = values.ids(cells)
            cells.refuse(values.mask(given.is_null()), f"and each {self.noun} needs an id.")
            names = given.to_pylist()
        for line, name in zip(cells.lines.tolist(), names, strict=True):
            if self.first_line.setdefault(name, line) != line and not self.may_repeat:
                where = f"{cells.table.row_word} {self.first_line[name]}"
                raise cells.table.error(
                    line, f"the id {name!r} is also on {where}. Give each {self.noun} its own."
                )
        return names


def read_queries(
    file: Path | str | Frame,
    *,
    time_zone: str | ZoneInfo,
    encoding: str = "utf-8",
    time_format: TimeFormat | None = None,
) -> list[Query]:
    """Read a table of queries.

    Parameters
    ----------
    file
        CSV, Parquet or a DataFrame, with `from_lon, from_lat, to_lon, to_lat` in degrees.
    time_zone
        That of times with no offset, such as "Europe/Lisbon".
    encoding
        That of a text file.
    time_format
        For times that do not explain themselves.

    Returns
    -------
    queries
        In the table's order. With no `query_id` they are numbered from 1.
    """
    table = (
        frame_table(file)
        if isinstance(file, Frame)
        else open_table(Path(file), VOCABULARY, encoding=encoding, optional=OPTIONAL)
    )
    columns = find_columns(table, VOCABULARY)
    if missing := [role for role in COORDINATES if role not in columns]:
        raise table.lacks(
            ", ".join(missing), "The header needs query_id, from_lon, from_lat, to_lon, to_lat."
        )
    if "depart_at" not in columns and "date" in columns:
        columns["depart_at"] = columns.pop("date")
    zone = zone_named("UTC" if says_utc(table, columns, "depart_at") else time_zone)
    clock = column_clock(table, columns, "depart_at", zone, time_format)
    ids = RowIds("query")
    queries = [
        one for batch in table.batches(columns) for one in _queries(batch, clock, ids.of(batch, "query_id"))
    ]
    if not queries:
        raise InputError.at(table.source, "holds no queries.")
    return queries


def _queries(batch: dict[str, Cells], clock: Clock, names: list[str]) -> Iterator[Query]:
    count = len(names)
    points = np.column_stack([_degrees(batch[role], 90 if "lat" in role else 180) for role in COORDINATES])
    seconds = (
        clock.read(with_now(time_cells(batch, "depart_at"))).seconds
        if "depart_at" in batch
        else np.full(count, np.nan)
    )
    drivers = values.ids(batch["driver_id"]).to_pylist() if "driver_id" in batch else [None] * count
    trip_counts: Floats = np.ones(count)
    decimal_commas = any(values.has_decimal_commas(batch[role]) for role in COORDINATES)
    if cells := batch.get("trip_count"):
        trip_counts = values.amounts(cells, decimal_commas=decimal_commas)
        cells.refuse((trip_counts < 0) | np.isinf(trip_counts), "which is not a count of trips.")
    headings = np.full((count, 2), np.nan)
    for end, role in enumerate(["from_heading", "to_heading"]):
        if cells := batch.get(role):
            headings[:, end] = degrees = values.amounts(cells, decimal_commas=decimal_commas)
            cells.refuse((degrees < 0) | (degrees > 360), "which is not a heading of 0 to 360 degrees.")
    for name, (from_lon, from_lat, to_lon, to_lat), second, driver, trip_count, (
        from_heading,
        to_heading,
    ) in zip(
        names,
        points.tolist(),
        seconds.tolist(),
        drivers,
        np.nan_to_num(trip_counts, nan=1).tolist(),
        headings.tolist(),
        strict=True,
    ):
        depart_at = None if math.isnan(second) else instant(second)
        yield Query(
            name, from_lon, from_lat, to_lon, to_lat, depart_at, driver, trip_count, from_heading, to_heading
        )


def _degrees(cells: Cells, most: int) -> Floats:
    degrees = values.coordinates(cells)
    advice = " Are longitude and latitude swapped?" if most == 90 else ""
    cells.refuse(np.isnan(degrees), "and each query needs both its points.")
    cells.refuse(np.abs(degrees) > most, f"which is not between -{most} and {most} degrees.{advice}")
    return degrees
