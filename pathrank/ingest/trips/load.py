"""The stage: read each source, cut logs into trips, store, and account for every row."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import psycopg

from pathrank.db import Connection, copy_rows, exclusive, query, scalar
from pathrank.errors import InputError, PathRankError
from pathrank.ingest.formats.times import zone_named
from pathrank.ingest.options import TripOptions
from pathrank.ingest.trips.cutting import Cutter
from pathrank.ingest.trips.places import Places
from pathrank.ingest.trips.reading import Reading, Shape, choose_reading
from pathrank.ingest.trips.records import Outcome, Tally
from pathrank.ingest.trips.report import SourceReport, TripsReport
from pathrank.ingest.trips.sorting import FixSorter
from pathrank.ingest.trips.sources import Source, digest_of, expand, full_name, open_source
from pathrank.ingest.trips.store import TripStore
from pathrank.ingest.trips.vehicles import FileVehicles
from pathrank.ingest.trips.whole import whole_trips
from pathrank.progress import LOG_INTERVAL_S, progress, say

COUNT_COLUMNS = {"source_id": "int4", "outcome": "text", "row_count": "int8", "fix_count": "int8"}


def ingest_trips(
    conn: Connection,
    sources: Source | Iterable[Source],
    *,
    trip_flag: str | None = None,
    **options: Any,
) -> TripsReport:
    """Load trips: all of them, or on an error none. The roads must be loaded first.

    Parameters
    ----------
    conn
        A connection from `connect`.
    sources
        One or more files, folders, patterns, `table:SCHEMA.NAME`, DataFrames or GeoDataFrames.
    trip_flag
        A column that is true during a trip, such as a taxi's meter.
    **options
        The other fields of `TripOptions`.

    Returns
    -------
    TripsReport
        How each source was read, and what became of its rows.
    """
    chosen = TripOptions(trip_flag=trip_flag, **options)
    files = expand(sources)
    with exclusive(conn):
        with conn.transaction(), FixSorter() as sorter:
            load = _Load(conn, chosen, sorter)
            with progress("Reading files", len(files)) as advance:
                for file in files:
                    load.read(file)
                    advance(1)
            report = load.finish()
        if report.trips_added:
            conn.execute("ANALYZE trip")
    return report


class _Load:
    def __init__(self, conn: Connection, options: TripOptions, sorter: FixSorter) -> None:
        self.conn, self.options, self.sorter = conn, options, sorter
        network = conn.execute(query("trips.network")).fetchone()
        if network is None:
            raise PathRankError("Load the roads first, with `pathrank ingest roads FILE`.")
        self.zone, self.box = zone_named(options.time_zone or network[0]), network[1:]
        self.last_trip_id = scalar(conn, "SELECT coalesce(max(id), 0) FROM trip")
        self.tally = Tally()
        self.store = TripStore(conn, options, self.tally)
        self.vehicles = FileVehicles(conn)
        self.names: dict[int, str] = {}  # by source id
        self.readings: dict[int, str] = {}
        self.elsewhere: dict[int, InputError] = {}
        self.already_loaded: list[str] = []

    def read(self, file: Source) -> None:
        digest = digest_of(file)
        if self._is_loaded(file, digest):
            self.already_loaded.append(str(file))
            return
        reading = choose_reading(open_source(self.conn, file, self.options), self.options, self.zone)
        source_id = scalar(
            self.conn, query("trips.add_source"), [full_name(file), digest, self.options.as_flags()]
        )
        names_no_driver = self.options.driver is None and self.options.driver_column is None
        if isinstance(file, Path) and names_no_driver and "driver" not in reading.columns:
            reading.file_driver = self.vehicles.known_driver(file.resolve())
            self.store.driverless_sources.add(source_id)
        crs = self.options.crs or (reading.table.crs if "geometry" in reading.columns else None)
        places = Places(reading.table.source, crs, self.box)
        if reading.shape == Shape.FIX:
            row_count = _count_rows(reading, self.sorter.add(reading, source_id, places))
        else:
            row_count = self._store_whole_trips(reading, source_id, places)
        places.refuse_if_swapped()
        if places.unit:
            reading.notes.add(f"coordinates are {places.unit}")
        if places.is_elsewhere:
            self.elsewhere[source_id] = places.elsewhere_error()
            self.tally.start_over(source_id)
            self.tally.add(source_id, Outcome.OFF_THE_MAP, rows=row_count, fixes=max(row_count, places.given))
        self.names[source_id], self.readings[source_id] = reading.table.source, str(reading)

    def _is_loaded(self, file: Source, digest: str | None) -> bool:
        earlier, flags = (
            scalar(self.conn, query("trips.options_of_digest"), [digest]),
            self.options.as_flags(),
        )
        if earlier is not None and flags not in ("", earlier):
            raise InputError.at(
                str(file),
                f"was loaded before with {earlier or 'no options'}. To read it another way, first run "
                "`pathrank forget --source FILE`.",
            )
        return earlier is not None and not self.options.include_forgotten

    def _store_whole_trips(self, reading: Reading, source_id: int, places: Places) -> int:
        with self.conn.transaction():
            _count_rows(reading, map(self.store.write, whole_trips(reading, source_id, places, self.tally)))
            if places.is_elsewhere:
                raise psycopg.Rollback
        if reading.shape == Shape.PATH:
            unknown = self.conn.execute(query("trips.unknown_roads"), [source_id]).fetchone()
            if unknown and unknown[0] > 0.5:
                raise InputError.at(
                    reading.table.source,
                    f"{unknown[0]:.0%} of its road ids, such as {unknown[1][:60]!r}, are not on the map. "
                    "Are the paths of other roads? The map's ids are in pathrank.edge.road_id.",
                )
        return sum(rows for rows, _ in self.tally.outcomes(source_id).values())

    def finish(self) -> TripsReport:
        if self.elsewhere and len(self.elsewhere) == len(self.names) and not self.already_loaded:
            raise next(iter(self.elsewhere.values()))
        cutter = Cutter(self.options, self.names, self.tally)
        with progress("Cutting fixes into trips", self.sorter.count) as advance:
            for batch in self.sorter.in_order(left_out=self.elsewhere, gap_s=self.options.gap_s):
                self.store.write(cutter.cut(batch))
                advance(len(batch))
        cutter.refuse_mixed_vehicles()
        reports = {
            key: SourceReport(name, self.readings[key], self.tally.outcomes(key))
            for key, name in self.names.items()
        }
        counts = [
            (key, word, *count) for key, report in reports.items() for word, count in report.outcomes.items()
        ]
        faults = {word for _, word, *_ in counts}
        if (
            self.names
            and not self.already_loaded
            and faults <= {str(Outcome.NO_POSITION), str(Outcome.NO_TIME)}
        ):
            first = next(iter(reports.values()))
            why = f"every row has {' or '.join(sorted(faults))}" if faults else "it has no rows"
            raise InputError.at(first.name, f"holds no trips: {why}. It was read as {first.reading}.")
        copy_rows(self.conn, "source_count", COUNT_COLUMNS, counts)
        self.conn.execute(query("trips.finish_sources"), [list(self.readings), list(self.readings.values())])
        return TripsReport(
            trips_added=scalar(self.conn, "SELECT count(*) FROM trip WHERE id > %s", [self.last_trip_id]),
            trips_extended=sum(key <= self.last_trip_id for key in self.store.extended),
            sources=list(reports.values()),
            already_loaded=self.already_loaded,
            drivers_from_names=self.vehicles.name_drivers(),
        )


def _count_rows(reading: Reading, batch_sizes: Iterable[int]) -> int:
    """A stream's length is not known ahead, so a long one reports how far it has come."""
    count, said_at, wait_s = 0, time.monotonic(), LOG_INTERVAL_S
    for size in batch_sizes:
        count += size
        if time.monotonic() - said_at >= wait_s:
            say(f"Reading {reading.table.source}: {count:,} rows so far")
            said_at, wait_s = time.monotonic(), 2 * wait_s
    return count
