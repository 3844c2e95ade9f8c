"""The stage: read each source, cut logs into trips, store, and account for every row."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import psycopg
from psycopg.types.json import Jsonb

from pathrank.db import Connection, copy_rows, exclusive, query, scalar
from pathrank.errors import InputError, PathRankError
from pathrank.ingest.formats.database import address_of, database_of_tables
from pathrank.ingest.formats.times import zone_named
from pathrank.ingest.options import TripOptions
from pathrank.ingest.trips.cutting import CutRule, Cutter
from pathrank.ingest.trips.ledger import Ledger
from pathrank.ingest.trips.offset import FEWEST_PLACES, describe_offset, offset_m
from pathrank.ingest.trips.opening import ReadSource, open_input
from pathrank.ingest.trips.places import Places, spread_sample
from pathrank.ingest.trips.reading import Reading, Shape
from pathrank.ingest.trips.records import Outcome, Tally
from pathrank.ingest.trips.report import SourceReport, TripsReport
from pathrank.ingest.trips.rollover import REPAIRED, Calendar
from pathrank.ingest.trips.sorting import FixSorter
from pathrank.ingest.trips.sources import Input, Sources, digest_of, expand
from pathrank.ingest.trips.store import TripStore
from pathrank.ingest.trips.vehicles import FileVehicles
from pathrank.ingest.trips.whole import WholeTrips
from pathrank.ingest.trips.withholding import withhold_names
from pathrank.progress import LOG_INTERVAL_S, progress, say

COUNT_COLUMNS = {"source_id": "int4", "outcome": "text", "row_count": "int8", "fix_count": "int8"}
FAULTS = {
    str(one) for one in (Outcome.NO_POSITION, Outcome.NO_TIME, Outcome.FUTURE_TIME, Outcome.UNFINISHED_LINE)
}


def ingest_trips(
    conn: Connection,
    sources: Sources,
    *,
    trip_flag: str | None = None,
    **options: Any,
) -> TripsReport:
    """Load trips: all of them, or on an error none. Only a bad file in a folder is set aside, and the others loaded.

    Parameters
    ----------
    conn
        A connection from `connect`. The roads must be loaded first.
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
    zone_named(chosen.time_zone or "UTC")
    address = chosen.from_database and address_of(chosen.from_database)
    inputs = [replace(one, address=address) for one in expand(sources)]
    refused: dict[Input, InputError] = {}
    report = None
    with exclusive(conn):
        with database_of_tables(conn, chosen.from_database, (one.source for one in inputs)) as tables:
            while report is None:  # some faults show only once the trips are stored, and then all starts over
                with conn.transaction():
                    if (report := _Load(conn, tables, chosen, refused).run(inputs)) is None:
                        raise psycopg.Rollback
        if report.trips_added:
            conn.execute("ANALYZE trip")
    return report


class _Load:
    """One attempt. It adds to `refused` the files, found in folders, that cannot be used."""

    def __init__(
        self, conn: Connection, tables: Connection, options: TripOptions, refused: dict[Input, InputError]
    ) -> None:
        self.conn, self.tables, self.options, self.refused = conn, tables, options, refused
        network = conn.execute(query("trips.network")).fetchone()
        if network is None:
            raise PathRankError("Load the roads first, with `pathrank ingest roads FILE`.")
        self.zone, self.box = zone_named(network[0]), network[1:]
        self.last_trip_id = scalar(conn, "SELECT coalesce(max(id), 0) FROM trip")
        ((now_s, departures_s),) = conn.execute(query("trips.latest_departures"))
        self.calendar, self.tally, self.ledger = Calendar(now_s, departures_s), Tally(), Ledger(conn)
        self.store = TripStore(conn, self.tally, include_forgotten=options.include_forgotten)
        self.sorter, self.vehicles = FixSorter(self.calendar), FileVehicles(conn)
        self.sources: dict[int, ReadSource] = {}  # by id
        self.report = TripsReport()
        self.unchanged: set[str] = set()  # files that stay set aside

    def run(self, inputs: list[Input]) -> TripsReport | None:
        """None if it has stored trips of a file that was then refused."""
        with self.sorter:
            with progress("Reading files", len(inputs)) as advance:
                for given in inputs:
                    self._take(given)
                    advance(1)
            late_errors = self._offsets() or self._cut()
        for source_id, error in late_errors.items():
            self._refuse(self.sources[source_id].given, error)
        if late_errors:
            return None
        self._refuse_if_nothing_is_usable()
        self.ledger.release({given.name for given in inputs} - self.unchanged)
        return self._finish()

    def _take(self, given: Input) -> None:
        digest = None
        try:
            digest = digest_of(given.source)
            if given not in self.refused and not self._is_passed_over(given, digest):
                with self.conn.transaction():
                    self._read(given, digest)
        except InputError as error:
            self._refuse(given, error)
        if given in self.refused:
            self.report.set_aside.append(
                self.ledger.set_aside(given, digest, self.options, self.refused[given])
            )

    def _refuse(self, given: Input, error: InputError) -> None:
        if given.folder is None:
            raise error
        self.refused[given] = error

    def _is_passed_over(self, given: Input, digest: str | None) -> bool:
        state, earlier = self.ledger.last_of_content(digest)
        if state == "loaded":
            has_other_options = self.options.completed_by(earlier).as_flags() != earlier.as_flags()
            if has_other_options and not given.folder:
                raise InputError.at(
                    str(given.source),
                    f"was loaded before with {earlier.as_flags() or 'no options'}. To read it another way, first "
                    "run `pathrank forget --source FILE`.",
                )
            if self.options.include_forgotten:
                return False
            self.report.already_loaded.append(str(given.source))
            self.report.loaded_otherwise.extend([str(given.source)] * has_other_options)
        elif given.folder and state == "undone":
            self.report.undone.append(str(given.source))
        elif given.folder and (problem := self.ledger.unchanged_problem(given, digest, self.options)):
            self.report.set_aside.append(problem)
            self.unchanged.add(given.name)
        else:
            return False
        return True

    def _read(self, given: Input, digest: str | None) -> None:
        opened = open_input(self.ledger, self.tables, given, self.options, self.zone)
        reading, options, file = opened.reading, opened.reading.options, given.source
        source_id = self.ledger.add(given, digest, options, reading.table)
        names_no_driver = options.driver is None and options.driver_column is None
        if isinstance(file, Path) and names_no_driver and "driver" not in reading.columns:
            reading.file_driver = self.vehicles.known_driver(file.resolve())
            self.store.driverless_sources.add(source_id)
        crs = options.crs or (reading.table.crs if "geometry" in reading.columns else None)
        places = Places(reading.table.source, crs, self.box)
        if reading.shape == Shape.FIX:
            row_count = _count_rows(reading, self.sorter.add(reading, source_id, places))
        else:
            row_count = self._store_whole_trips(reading, source_id, places)
        reading.bad_rows.refuse_if_most(row_count, is_sequel=opened.is_sequel)
        places.refuse_if_swapped()
        if opened.is_sequel and not row_count and not reading.bad_rows.first:
            self.report.already_loaded.append(given.name)
            raise psycopg.Rollback
        if places.is_elsewhere:
            self.tally.start_over(source_id)
            self.tally.add(source_id, Outcome.OFF_THE_MAP, rows=row_count, fixes=max(row_count, places.given))
        left_out = reading.bad_rows.counts | Counter(
            {Outcome.UNFINISHED_LINE: len(reading.table.unfinished_lines)}
        )
        for outcome, count in left_out.items():
            self.tally.add(source_id, outcome, rows=count, fixes=count * (reading.shape == Shape.FIX))
        self.sources[source_id] = ReadSource.of(opened, places)

    def _store_whole_trips(self, reading: Reading, source_id: int, places: Places) -> int:
        with self.conn.transaction():
            batches = WholeTrips(reading, source_id, places, self.tally, self.calendar)
            _count_rows(reading, (self.store.write(trips, CutRule.of(reading.options)) for trips in batches))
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

    def _offsets(self) -> dict[int, InputError]:
        """Sources that are too small to tell are judged together."""
        doubted = {key: one.places.sample for key, one in self.sources.items() if not one.is_vouched_for}
        small = [key for key, sample in doubted.items() if 0 < len(sample) < FEWEST_PLACES]
        groups = [[key] for key, sample in doubted.items() if len(sample) >= FEWEST_PLACES]
        errors: dict[int, InputError] = {}
        for group in filter(None, [*groups, small]):
            if offset := offset_m(self.conn, spread_sample(np.concatenate([doubted[key] for key in group]))):
                errors |= {
                    key: InputError.at(self.sources[key].name, describe_offset(*offset)) for key in group
                }
        return errors

    def _cut(self) -> dict[int, InputError]:
        by_rule: dict[CutRule, dict[int, str]] = defaultdict(dict)
        for key, source in self.sources.items():
            if not source.places.is_elsewhere:
                by_rule[source.rule][key] = source.name
        errors: dict[int, InputError] = {}
        with progress("Cutting fixes into trips", self.sorter.count) as advance:
            for rule, names in by_rule.items():
                cutter = Cutter(rule, names, self.tally, self.calendar.latest_s)
                for batch in self.sorter.in_order(names, rule.gap_s):
                    self.store.write(cutter.cut(batch), rule)
                    advance(len(batch))
                errors |= cutter.refusals()
        return errors

    def _refuse_if_nothing_is_usable(self) -> None:
        sources = self.sources.values()
        if self.report.already_loaded or self.report.undone or any(one.is_sequel for one in sources):
            return
        words = {word for key in self.sources for word in self.tally.outcomes(key)}
        if self.refused and words <= FAULTS:
            raise next(iter(self.refused.values()))
        if sources and all(one.places.is_elsewhere for one in sources):
            raise next(iter(sources)).places.elsewhere_error()
        if sources and words <= FAULTS:
            first = next(iter(sources))
            why = f"every row has {' or '.join(sorted(words))}" if words else "it has no rows"
            raise InputError.at(first.name, f"holds no trips: {why}. It was read as {first.reading}.")

    def _finish(self) -> TripsReport:
        rows = []
        for key, source in self.sources.items():
            reading = f"{source.reading}; {REPAIRED}" if key in self.sorter.rolled_over else source.reading
            self.report.sources.append(
                SourceReport(source.name, reading, self.tally.outcomes(key), source.remarks)
            )
            rows.append((key, reading, source.is_read_whole, source.bookmark and Jsonb(source.bookmark)))
        counts = [
            (key, word, *count) for key in self.sources for word, count in self.tally.outcomes(key).items()
        ]
        copy_rows(self.conn, "source_count", COUNT_COLUMNS, counts)
        if rows:
            self.conn.execute(query("loads.finish_sources"), list(map(list, zip(*rows, strict=True))))
        drivers_from_names = self.vehicles.name_drivers()
        withhold_names(self.conn)
        return replace(
            self.report,
            trips_added=scalar(self.conn, "SELECT count(*) FROM trip WHERE id > %s", [self.last_trip_id]),
            trips_extended=sum(key <= self.last_trip_id for key in self.store.extended),
            drivers_from_names=drivers_from_names,
            load_id=self.ledger.load_id if self.sources or self.refused else None,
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
