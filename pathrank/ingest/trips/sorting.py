"""Put the fixes of all sources in order of vehicle and time, on disk, so that memory stays bounded."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pathrank.arrays import Bools, Floats
from pathrank.ingest.formats import geometries, values
from pathrank.ingest.formats.tables import Cells
from pathrank.ingest.trips.places import Places
from pathrank.ingest.trips.reading import Reading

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


class FixSorter(ExitStack):
    """Collects sources in which a row is a fix."""

    def __enter__(self) -> Self:
        self.folder = Path(self.enter_context(TemporaryDirectory(prefix="pathrank-")))
        self.file = self.folder / "fixes.parquet"
        self.writer = self.enter_context(
            pq.ParquetWriter(self.file, SCHEMA, compression="lz4", use_dictionary=["driver", "trip"])
        )
        self.count = 0
        return self

    def add(self, reading: Reading, source_id: int, places: Places) -> Iterator[int]:
        """Yields the size of each batch as it is read."""
        for batch in reading.table.batches(reading.columns):
            fixes = _fixes(reading, batch, source_id, places, self.count)
            self.writer.write_batch(fixes)
            self.count += len(fixes)
            yield len(fixes)

    def in_order(self, *, left_out: Collection[int], gap_s: float) -> Iterator[pa.RecordBatch]:
        """Batches that end where no trip can be under way. `left_out` lists sources."""
        self.writer.close()
        if not self.count:
            return
        settings: dict[str, str | bool | int | float | list[str]] = {
            "memory_limit": SORT_MEMORY,
            "threads": 1,
            "temp_directory": str(self.folder / "spill"),
            "autoinstall_known_extensions": False,
        }
        db = self.enter_context(duckdb.connect(config=settings))
        db.execute("SET enable_progress_bar = false")
        fixes = db.read_parquet(str(self.file))
        if left_out:
            fixes = fixes.filter(f"source NOT IN ({', '.join(map(str, left_out))})")
        held: list[pa.RecordBatch] = []
        for batch in fixes.order(ORDER).to_arrow_reader(BATCH_ROWS):
            is_break = series_starts(batch)
            is_silence = np.diff(values.floats(batch["time_s"])) > gap_s + SAFE_SILENCE_S
            is_break[1:] |= is_silence & (
                batch["track"].to_numpy()[1:] == 0
            )  # a track's untimed fixes come last
            last_break = int(np.flatnonzero(is_break)[-1])
            if last_break or sum(map(len, held)) > MOST_HELD_BACK:
                yield pa.concat_batches([*held, batch[:last_break]])
                held = []
            held.append(batch[last_break:])
        if held:
            yield pa.concat_batches(held)


def series_starts(fixes: pa.RecordBatch) -> Bools:
    """Where the fixes of another vehicle, or of another named trip, begin."""
    changes = [values.mask(pc.not_equal(fixes[key][1:], fixes[key][:-1])) for key in SERIES]
    return np.concatenate([[True], np.logical_or.reduce(changes)])


def _fixes(
    reading: Reading, batch: dict[str, Cells], source_id: int, places: Places, rows_before: int
) -> pa.RecordBatch:
    count = len(next(iter(batch.values())).lines)
    if "geometry" in batch:
        lon, lat = places.degrees(*geometries.points(batch["geometry"]).T)
    else:
        lon, lat = places.degrees(_signed(batch, "lon"), _signed(batch, "lat"))
    times = reading.times(batch, count)
    drivers = reading.drivers(batch, count)
    trips = values.ids(batch["trip"]) if "trip" in batch else pa.nulls(count, pa.string())
    has_driver, has_trip = values.mask(drivers.is_valid()), values.mask(trips.is_valid())
    tracks = values.floats(batch["track"].values) if "track" in batch else np.zeros(count)
    in_trip = values.flags(batch["flag"]) if "flag" in batch else np.ones(count, bool)
    if "trip" in batch and "track" not in batch:
        in_trip &= has_trip
    is_shared = (has_driver | has_trip) & (reading.is_dated and "time" in batch and "track" not in batch)
    columns = {
        "own_source": np.where(is_shared, 0, source_id),
        "track": tracks.astype(np.int32),
        "driver": drivers.fill_null(""),
        "trip": trips.fill_null(""),
        "time_s": pa.array(times.seconds, from_pandas=True),  # null, as Parquet's statistics overlook NaN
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
