"""Sources in which a row is a whole trip: a line, or a path of road ids."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import isnan, nan
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pathrank.arrays import Floats, Ints, starts_of
from pathrank.ingest.formats import geometries, values
from pathrank.ingest.formats.tables import Cells, RowError
from pathrank.ingest.formats.times import EARLIEST_S, Clock, ImpossibleTime, Times, time_cells
from pathrank.ingest.trips.false_fixes import false_fixes
from pathrank.ingest.trips.places import Places
from pathrank.ingest.trips.reading import Reading, Shape
from pathrank.ingest.trips.records import Outcome, Tally, Trip, new_points
from pathrank.ingest.trips.rollover import FIXES_PER_TRIP, REPAIRED, Calendar
from pathrank.ingest.trips.timing import filled_times
from pathrank.limits import MOST_ROADS_IN_PATH

NO_POINTS = new_points(np.empty(0), np.empty(0), 0)


class WholeTrips:
    """Turns one source's rows into trips, a batch at a time, and tallies them."""

    def __init__(
        self, reading: Reading, source_id: int, places: Places, tally: Tally, calendar: Calendar
    ) -> None:
        self.reading, self.source_id, self.places = reading, source_id, places
        self.tally, self.calendar = tally, calendar
        self.end_clock = reading.new_clock("end")
        self.point_clock = Clock(reading.zone, reading.options.time_format, lambda: _all_point_times(reading))
        self.copies: Counter[int] = Counter()

    def __iter__(self) -> Iterator[list[Trip]]:
        for batch in self.reading.table.batches(self.reading.columns):
            yield self.reading.bad_rows.converted(batch, self._trips) or []

    def _trips(self, batch: dict[str, Cells]) -> list[Trip]:
        trips = _bare_trips(self.reading, batch, self.source_id, self.end_clock)
        is_wanted = values.flags(batch["flag"]).tolist() if "flag" in batch else [True] * len(trips)
        if self.reading.shape == Shape.PATH:
            fix_counts = _add_paths(batch["path"], trips)
        else:
            fix_counts = self._add_points(batch, trips)
        departures_s = np.array([trip.depart_s for trip in trips])
        self.calendar.observe(departures_s, FIXES_PER_TRIP)
        errors_s, add = self._rollover_s(departures_s).tolist(), partial(self.tally.add, self.source_id)
        false_counts, kept = _drop_false_fixes(trips), []
        for trip, fix_count, false_count, error_s, wanted in zip(
            trips, fix_counts, false_counts, errors_s, is_wanted, strict=True
        ):
            trip.depart_s, trip.arrive_s = trip.depart_s + error_s, trip.arrive_s + error_s
            outcome = self._outcome(trip, wanted)
            add(outcome, rows=1, fixes=len(trip.points))
            add(Outcome.FALSE_POSITION, rows=0, fixes=false_count)
            add(Outcome.NO_POSITION, rows=0, fixes=fix_count - false_count - len(trip.points))
            if not trip.has_own_name and isnan(trip.depart_s):
                content = hash((trip.driver_id, trip.points.tobytes(), *(trip.road_ids or ())))
                trip.copy_number = self.copies[content]
                self.copies[content] += 1
            if outcome == Outcome.STORED:
                kept.append(trip)
        return kept

    def _outcome(self, trip: Trip, is_wanted: bool) -> Outcome:
        if not (len(trip.points) or trip.road_ids or trip.driver_id) and isnan(trip.depart_s):
            return Outcome.NO_POSITION  # it says nothing of a journey: a total, or the units under the header
        if trip.depart_s > self.calendar.latest_s:
            return Outcome.FUTURE_TIME
        if trip.arrive_s > self.calendar.latest_s:
            trip.arrive_s = trip.depart_s + float(trip.points["elapsed_s"].max(initial=0))
        return Outcome.STORED if is_wanted else Outcome.BETWEEN_TRIPS

    def _rollover_s(self, times_s: Floats) -> Floats:
        errors_s = self.calendar.errors_s(times_s)
        if errors_s.any():
            self.reading.notes.add(REPAIRED)
        return errors_s

    def _add_points(self, batch: dict[str, Cells], trips: list[Trip]) -> list[int]:
        """Give each trip its fixes. Returns how many points each row held."""
        lines = list(geometries.lines(batch["geometry"]))
        counts = [len(line) for line in lines]
        x, y, measures = np.concatenate(lines).T
        times_s, _, elapsed_s = _point_times(self.reading, batch, counts, measures, self.point_clock)
        lon, lat = self.places.degrees(x, y)
        if self.reading.is_dated:
            self.calendar.observe(times_s)
            times_s += self._rollover_s(times_s)
        for trip, (start, end) in zip(trips, pairwise(starts_of(counts).tolist()), strict=True):
            is_elapsed = np.isnan(times_s[start:end]).all() and not np.isnan(elapsed_s[start:end]).all()
            own_s = (elapsed_s if is_elapsed else times_s)[start:end]
            if self.reading.is_dated and (own_s <= self.calendar.latest_s).any():
                own_s[own_s > self.calendar.latest_s] = nan
            self._place(trip, lon[start:end], lat[start:end], own_s, self.reading.is_dated and not is_elapsed)
        return counts

    def _place(self, trip: Trip, lon: Floats, lat: Floats, times_s: Floats, is_dated: bool) -> None:
        reading, kept = self.reading, np.flatnonzero(~np.isnan(lon))
        if not len(kept):
            return
        if len(kept) > 1 and 0 < np.isnan(times_s[kept]).sum() < len(kept):
            trip.depart_s = float(np.nanmin(times_s[kept])) if is_dated else nan
            trip.arrive_s = float(np.nanmax(times_s[kept])) if is_dated else nan
            times_s[kept] = filled_times(times_s[kept], lon[kept], lat[kept])
        if not np.isnan(times_s[kept]).any():
            kept = kept[np.argsort(times_s[kept], kind="stable")]
            elapsed_s = times_s[kept] - times_s[kept[0]]
            trip.depart_s = float(times_s[kept[0]]) if is_dated else nan
            reading.notes.add("each point has its time")
        elif reading.interval_s:
            elapsed_s = (kept - kept[0]) * reading.interval_s
            trip.depart_s += float(kept[0]) * reading.interval_s
            reading.notes.add(f"a fix every {reading.interval_s:g} s")
        else:
            elapsed_s = np.zeros(len(kept))
            reading.notes.add("points have no times (see --fix-interval-s)")
        trip.points = new_points(lon[kept], lat[kept], elapsed_s)
        if elapsed_s[-1]:
            trip.arrive_s = trip.depart_s + float(elapsed_s[-1])


def _drop_false_fixes(trips: list[Trip]) -> list[int]:
    """Returns how many each trip lost."""
    points, starts = (
        np.concatenate([trip.points for trip in trips]),
        starts_of([len(one.points) for one in trips]),
    )
    is_linked = ~np.isin(np.arange(len(points)), starts)
    is_false = false_fixes(is_linked, points["elapsed_s"], points["lon"], points["lat"])
    counts = np.diff(np.r_[0, np.cumsum(is_false)][starts])
    for number in np.flatnonzero(counts):
        trip = trips[number]
        true = trip.points[~is_false[starts[number] : starts[number + 1]]]
        first_s, last_s = true["elapsed_s"][[0, -1]].tolist() if len(true) else (0, 0)
        trip.depart_s, trip.arrive_s = trip.depart_s + first_s, trip.depart_s + last_s
        trip.points = new_points(true["lon"], true["lat"], true["elapsed_s"] - first_s)
    return counts.tolist()


def _add_paths(cells: Cells, trips: list[Trip]) -> list[int]:
    """Give each trip its roads. Returns how many points each row held, which is none."""
    for trip, road_ids in zip(trips, _paths(cells), strict=True):
        trip.road_ids = road_ids or None
    if 2 * len({trip.name for trip in trips}) < sum(len(trip.road_ids or ()) for trip in trips) <= len(trips):
        cells.refuse(
            np.ones(len(trips), bool), "and each row holds one road. Put a trip's roads in one cell."
        )
    return [0] * len(trips)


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


def _point_times(
    reading: Reading, batch: dict[str, Cells], counts: list[int], measures: Floats, clock: Clock
) -> Times:
    """From a column of lists, or from measures that can only be times; NaN where there are none."""
    cells = batch["geometry"]
    if reading.is_dated:
        measures = np.where(measures >= EARLIEST_S, measures, np.nan)
    times = clock.read(replace(cells, values=pa.array(measures), lines=np.repeat(cells.lines, counts)))
    if "times" in batch:
        listed, lengths = _listed_times(batch["times"])
        batch["times"].refuse(
            (lengths > 0) & (lengths != counts), "which does not hold a time for each point."
        )
        for column, listed_column in zip(times, _without_impossible(clock, listed), strict=True):
            column[np.repeat(lengths > 0, counts)] = listed_column
    return times


def _without_impossible(clock: Clock, cells: Cells) -> Times:
    """A point with a wild time gets one from its neighbours, as a point with none does."""
    places, is_wild = np.arange(len(cells.lines)), np.zeros(len(cells.lines), bool)
    while is_wild.sum() <= len(is_wild) / 2:
        try:
            return clock.read(replace(cells, values=pc.if_else(is_wild, None, cells.values), lines=places))
        except ImpossibleTime as error:
            is_wild[error.lines] = True
        except RowError:
            break
    return clock.read(cells)  # which names the line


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
