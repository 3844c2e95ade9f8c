"""Put the fixes of all sources in order of vehicle and time, on disk, so that memory stays bounded."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryFile
from typing import Self

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pathrank.arrays import Bools, Floats
from pathrank.ingest.formats import geometries, values
from pathrank.ingest.formats.tables import Cells
from pathrank.ingest.trips.places import Places
from pathrank.ingest.trips.reading import Reading
from pathrank.ingest.trips.rollover import Calendar
from pathrank.ingest.trips.scratch import remove_abandoned_folders, scratch_folder

SORT_MEMORY = "160MB"
BATCH_ROWS = 2**16
# No trip, and no hour that clocks repeat, reaches across a silence this much longer than the longest gap.
SAFE_SILENCE_S = 3 * 3600
MOST_HELD_BACK = 2**20  # past this, a log is cut anywhere, and the halves are joined as two files would be
SERIES = "own_source", "track", "driver", "trip"
SCHEMA = pa.schema(
    {
        "own_source": pa.int32(),  # 0, unless nothing ties the fix to those of other sources
        "track": pa.int32(),  # of a GPX or KML file, from 1
        "driver": pa.string(),  # empty for none
        "trip": pa.string(),
        "time_s": pa.float64(),
        "elapsed_s": pa.float64(),
        "is_dated": pa.bool_(),  # if not, `time_s` counts from an unknown start
        "fold_s": pa.float32(),
        "lon": pa.float64(),
        "lat": pa.float64(),
        "in_trip": pa.bool_(),
        "is_plan": pa.bool_(),  # a route saved beside a recording
        "is_ordered": pa.bool_(),  # whether `place` is the order of the journey
        "source": pa.int32(),
        "place": pa.float64(),  # in the source
    }
)
ORDER = f"{', '.join(SERIES)}, time_s NULLS LAST, if(time_s IS NULL, place, lon + lat), source"


# A vehicle or trip whose times all count from 1970 has elapsed times. Among dates, such times are none.
WITH_ELAPSED_TIMES = """
    SELECT * REPLACE (
        if(is_elapsed, source, own_source) AS own_source, if(is_elapsed, elapsed_s, time_s) AS time_s,
        is_dated AND NOT is_elapsed AS is_dated
    )
    FROM (
        SELECT *, count(time_s) OVER series = 0
                  AND coalesce(min(elapsed_s) OVER series < max(elapsed_s) OVER series, false) AS is_elapsed
        FROM fixes WINDOW series AS (PARTITION BY source, track, driver, trip)
    )
"""


class FixSorter(ExitStack):
    """Collects sources in which a row is a fix, in a file with no name, of which nothing is left after a kill."""

    def __init__(self, calendar: Calendar) -> None:
        super().__init__()
        self.calendar, self.count, self.has_elapsed_times = calendar, 0, False
        self.rolled_over: set[int] = set()  # the sources whose dates were repaired

    def __enter__(self) -> Self:
        remove_abandoned_folders()
        self.file = self.enter_context(TemporaryFile())
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        self.writer = self.enter_context(pa.ipc.new_stream(self.file, SCHEMA, options=options))
        return self

    def add(self, reading: Reading, source_id: int, places: Places) -> Iterator[int]:
        """Yields the size of each batch as it is read."""
        for fixes in fix_batches(reading, source_id, places, self.count):
            self.writer.write_batch(fixes)
            self.count += len(fixes)
            self.has_elapsed_times |= fixes["elapsed_s"].null_count < len(fixes)
            if reading.is_dated:
                self.calendar.observe(values.floats(fixes["time_s"]))
            yield len(fixes)

    def in_order(self, source_ids: Collection[int], gap_s: float) -> Iterator[pa.RecordBatch]:
        """The fixes of these sources, in batches that end where no trip can be under way."""
        if not self.count:
            return
        held: list[pa.RecordBatch] = []
        for batch in self._sorted(source_ids):
            is_break = series_starts(batch)
            is_silence = np.diff(values.floats(batch["time_s"])) > gap_s + SAFE_SILENCE_S
            # A track's untimed fixes come last.
            is_break[1:] |= is_silence & (batch["track"].to_numpy()[1:] == 0)
            last_break = int(np.flatnonzero(is_break)[-1])
            if last_break or sum(map(len, held)) > MOST_HELD_BACK:
                yield pa.concat_batches([*held, batch[:last_break]])
                held = []
            held.append(batch[last_break:])
        if held:
            yield pa.concat_batches(held)

    def _sorted(self, source_ids: Collection[int]) -> Iterator[pa.RecordBatch]:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "memory_limit": SORT_MEMORY,
            "threads": 1,
            "autoinstall_known_extensions": False,
        }
        with (
            scratch_folder() as spill,
            duckdb.connect(config=settings | {"temp_directory": str(spill)}) as db,
        ):
            db.execute("SET enable_progress_bar = false")
            stream = pa.RecordBatchReader.from_batches(SCHEMA, self._collected(source_ids))
            db.register("fixes", stream.__arrow_c_stream__())
            rows = f"({WITH_ELAPSED_TIMES})" if self.has_elapsed_times else "fixes"
            ordered = db.sql(f"SELECT * EXCLUDE elapsed_s FROM {rows} ORDER BY {ORDER}")
            assert ordered is not None
            yield from ordered.to_arrow_reader(BATCH_ROWS)

    def _collected(self, source_ids: Collection[int]) -> Iterator[pa.RecordBatch]:
        """Only now that all are read does the calendar know which dates are off. A batch is of one source."""
        self.file.seek(0)
        for batch in pa.ipc.open_stream(self.file):
            if (source_id := batch["source"][0].as_py()) in source_ids:
                time_s = values.floats(batch["time_s"])
                if batch["is_dated"][0].as_py() and (errors_s := self.calendar.errors_s(time_s)).any():
                    self.rolled_over.add(source_id)
                    repaired = pa.array(time_s + errors_s, from_pandas=True)
                    batch = batch.set_column(SCHEMA.get_field_index("time_s"), "time_s", repaired)
                yield batch


def series_starts(fixes: pa.RecordBatch) -> Bools:
    """Where the fixes of another vehicle, or of another named trip, begin."""
    changes = [values.mask(pc.not_equal(fixes[key][1:], fixes[key][:-1])) for key in SERIES]
    return np.concatenate([[True], np.logical_or.reduce(changes)])


def fix_batches(
    reading: Reading, source_id: int, places: Places, rows_before: int = 0
) -> Iterator[pa.RecordBatch]:
    """The rows that can be read, in the columns of `SCHEMA`."""
    for batch in reading.table.batches(reading.columns):
        if fixes := reading.bad_rows.converted(
            batch, partial(_fixes, reading, source_id, places, rows_before)
        ):
            yield fixes
            rows_before += len(fixes)


def _fixes(
    reading: Reading, source_id: int, places: Places, rows_before: int, batch: dict[str, Cells]
) -> pa.RecordBatch:
    count = len(next(iter(batch.values())).lines)
    x, y = (
        geometries.points(batch["geometry"]).T
        if "geometry" in batch
        else (_signed(batch, "lon"), _signed(batch, "lat"))
    )
    times = reading.times(batch, count)
    drivers = reading.drivers(batch, count)
    trips = values.ids(batch["trip"]) if "trip" in batch else pa.nulls(count, pa.string())
    has_driver, has_trip = values.mask(drivers.is_valid()), values.mask(trips.is_valid())
    tracks = values.floats(batch["track"].values) if "track" in batch else np.zeros(count)
    in_trip = values.flags(batch["flag"]) if "flag" in batch else np.ones(count, bool)
    if "trip" in batch and "track" not in batch:
        in_trip &= has_trip
    is_shared = (has_driver | has_trip) & (reading.is_dated and "time" in batch and "track" not in batch)
    lon, lat = places.degrees(
        np.where(values.denials(batch["valid"]), np.nan, x) if "valid" in batch else x, y
    )
    columns = {
        "own_source": np.where(is_shared, 0, source_id),
        "track": tracks.astype(np.int32),
        "driver": drivers.fill_null(""),
        "trip": trips.fill_null(""),
        "time_s": pa.array(times.seconds, from_pandas=True),
        "elapsed_s": pa.array(times.elapsed_s, from_pandas=True),
        "is_dated": np.full(count, reading.is_dated),
        "fold_s": times.fold_s,
        "lon": lon,
        "lat": lat,
        "in_trip": in_trip,
        "is_plan": values.flags(batch["is_plan"]) if "is_plan" in batch else np.zeros(count, bool),
        "is_ordered": np.full(count, "track" in batch or "order" in batch),
        "source": np.full(count, source_id),
        "place": values.coordinates(batch["order"]) if "order" in batch else rows_before + np.arange(count),
    }
    return pa.record_batch(columns, schema=SCHEMA)


def _signed(batch: dict[str, Cells], axis: str) -> Floats:
    given = values.coordinates(batch[axis])
    if f"{axis}_side" not in batch:
        return given
    sign = values.hemisphere_signs(batch[f"{axis}_side"])
    return np.where(np.isnan(sign), given, sign * np.abs(given))
