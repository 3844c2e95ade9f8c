"""Sources in which a row is a whole trip: a line, or a path of road ids."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from math import isnan, nan
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pathrank.arrays import Floats, Ints, starts_of
from pathrank.ingest.formats import geometries, values
from pathrank.ingest.formats.tables import Cells
from pathrank.ingest.formats.times import EARLIEST_S, Clock, time_cells
from pathrank.ingest.trips.places import Places
from pathrank.ingest.trips.reading import Reading, Shape
from pathrank.ingest.trips.records import Outcome, Tally, Trip, new_points
from pathrank.ingest.trips.timing import filled_times
from pathrank.limits import MOST_ROADS_IN_PATH

NO_POINTS = new_points(np.empty(0), np.empty(0), 0)


def whole_trips(reading: Reading, source_id: int, places: Places, tally: Tally) -> Iterator[list[Trip]]:
    end_clock = reading.new_clock("end")
    point_clock = Clock(reading.zone, reading.options.time_format, lambda: _all_point_times(reading))
    copies: Counter[int] = Counter()
    for batch in reading.table.batches(reading.columns):
        trips = _bare_trips(reading, batch, source_id, end_clock)
        if reading.shape == Shape.PATH:
            fix_counts = [0] * len(trips)
            for trip, road_ids in zip(trips, _paths(batch["path"]), strict=True):
                trip.road_ids = road_ids or None
            if (
                2 * len({trip.name for trip in trips})
                < sum(len(trip.road_ids or ()) for trip in trips)
                <= len(trips)
            ):
                raise batch["path"].error(0, "and each row holds one road. Put a trip's roads in one cell.")
        else:
            fix_counts = _add_points(reading, batch, trips, places, point_clock)
        is_wanted = values.flags(batch["flag"]).tolist() if "flag" in batch else [True] * len(trips)
        kept = []
        for trip, fix_count, wanted in zip(trips, fix_counts, is_wanted, strict=True):
            # A row that says nothing of a journey is a total, or the units under the header.
            is_blank = not (len(trip.points) or trip.road_ids or trip.driver_id) and isnan(trip.depart_s)
            outcome = Outcome.NO_POSITION if is_blank else Outcome.STORED if wanted else Outcome.BETWEEN_TRIPS
            tally.add(source_id, outcome, rows=1, fixes=len(trip.points))
            tally.add(source_id, Outcome.NO_POSITION, rows=0, fixes=fix_count - len(trip.points))
            if not trip.has_own_name and isnan(trip.depart_s):
                content = hash((trip.driver_id, trip.points.tobytes(), *(trip.road_ids or ())))
                trip.copy_number = copies[content]
                copies[content] += 1
            if outcome == Outcome.STORED:
                kept.append(trip)
        yield kept


def _bare_trips(reading: Reading, batch: dict[str, Cells], source_id: int, end_clock: Clock) -> list[Trip]:
    lines = next(iter(batch.values())).lines.tolist()
    count, label = len(lines), Path(reading.table.source).name
    names = values.ids(batch["trip"]).to_pylist() if "trip" in batch else [None] * count
    departures, arrivals = [nan] * count, [nan] * count
    if reading.is_dated:
        departures = reading.times(batch, count).seconds.tolist()
        if "end" in batch:
            arrivals = end_clock.read(time_cells(batch, "end")).seconds.tolist()
    drivers = reading.drivers(batch, count).to_pylist()
    return [
        Trip(
            name or f"{label} {line}",
            name is not None,
            driver,
            depart_s,
            arrive_s if arrive_s >= depart_s else depart_s,
            NO_POINTS,
            source_id,
        )
        for line, name, driver, depart_s, arrive_s in zip(
            lines, names, drivers, departures, arrivals, strict=True
        )
    ]


def _add_points(
    reading: Reading, batch: dict[str, Cells], trips: list[Trip], places: Places, clock: Clock
) -> list[int]:
    """Give each trip its fixes. Returns how many points each row held."""
    lines = list(geometries.lines(batch["geometry"]))
    counts = [len(line) for line in lines]
    x, y, measures = np.concatenate(lines).T
    lon, lat = places.degrees(x, y)
    times_s = _point_times(reading, batch, counts, measures, clock)
    starts = starts_of(counts).tolist()
    for trip, start, end in zip(trips, starts, starts[1:], strict=False):
        kept = start + np.flatnonzero(~np.isnan(lon[start:end]))
        if not len(kept):
            continue
        if len(kept) > 1 and 0 < np.isnan(times_s[kept]).sum() < len(kept):
            trip.depart_s = float(np.nanmin(times_s[kept])) if reading.is_dated else nan
            trip.arrive_s = float(np.nanmax(times_s[kept])) if reading.is_dated else nan
            times_s[kept] = filled_times(times_s[kept], lon[kept], lat[kept])
        if not np.isnan(times_s[kept]).any():
            kept = kept[np.argsort(times_s[kept], kind="stable")]
            elapsed_s = times_s[kept] - times_s[kept[0]]
            trip.depart_s = float(times_s[kept[0]]) if reading.is_dated else nan
            reading.notes.add("each point has its time")
        elif reading.interval_s:
            elapsed_s = (kept - kept[0]) * reading.interval_s
            trip.depart_s += float(kept[0] - start) * reading.interval_s
            reading.notes.add(f"a fix every {reading.interval_s:g} s")
        else:
            elapsed_s = np.zeros(len(kept))
            reading.notes.add("points have no times (see --fix-interval-s)")
        trip.points = new_points(lon[kept], lat[kept], elapsed_s)
        if elapsed_s[-1]:
            trip.arrive_s = trip.depart_s + float(elapsed_s[-1])
    return counts


def _point_times(
    reading: Reading, batch: dict[str, Cells], counts: list[int], measures: Floats, clock: Clock
) -> Floats:
    """From a column of lists, or from measures that can only be times; NaN where there are none."""
    cells = batch["geometry"]
    if reading.is_dated:
        measures = np.where(measures >= EARLIEST_S, measures, np.nan)
    times_s = clock.read(
        replace(cells, values=pa.array(measures), lines=np.repeat(cells.lines, counts))
    ).seconds
    if "times" in batch:
        listed, lengths = _listed_times(batch["times"])
        batch["times"].refuse(
            (lengths > 0) & (lengths != counts), "which does not hold a time for each point."
        )
        times_s[np.repeat(lengths > 0, counts)] = clock.read(listed).seconds
    return times_s


def _listed_times(cells: Cells) -> tuple[Cells, Ints]:
    lists = [_items(value, r"[,;]") for value in cells.values.to_pylist()]
    lengths = np.array([len(times) for times in lists])
    flat = pa.array([time for times in lists for time in times], pa.string())
    return replace(cells, values=flat, lines=np.repeat(cells.lines, lengths)), lengths


def _all_point_times(reading: Reading) -> Iterator[Cells]:
    for batch in reading.table.batches({"times": reading.columns["times"]}):
        yield _listed_times(batch["times"])[0]


def _paths(cells: Cells) -> Iterator[list[str]]:
    for row, value in enumerate(cells.values.to_pylist()):
        has_marks = isinstance(value, str) and re.search(r"[,;|]", value)
        value = [item for item in value if item is not None] if isinstance(value, list) else value
        road_ids = _items(value, r"[,;|]" if has_marks else r"\s")
        if len(road_ids) > MOST_ROADS_IN_PATH:
            raise cells.error(row, f"with more than the limit of {MOST_ROADS_IN_PATH:,} roads in a path.")
        yield road_ids


def _items(value: Any, separator: str) -> list[str]:
    """The items of a list, or of one written as text, with or without brackets and quotes."""
    if isinstance(value, list):
        return [("null" if item is None else str(item)).replace("\0", "") for item in value]
    if value is None or str(value).strip().lower() in values.NO_VALUE:
        return []
    items = (item.strip(" \t\r\n[]{}()'\"") for item in re.split(separator, str(value).replace("\0", "")))
    return [item for item in items if item]
