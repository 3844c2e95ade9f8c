"""Read new positions from the table that the nightly load reads, and as that reads it.

Nothing is stored of how far it has come. A new start reads the newest rows again, and a fix is taken only once.
"""

import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from psycopg import sql

from pathrank.db import Connection, query, scalar
from pathrank.errors import InputError, PathRankError
from pathrank.ingest.formats import database
from pathrank.ingest.formats.database import TABLE_PREFIX, Bookmark, Relation
from pathrank.ingest.formats.times import zone_named
from pathrank.ingest.options import TripOptions
from pathrank.ingest.trips.ledger import Ledger
from pathrank.ingest.trips.opening import open_input
from pathrank.ingest.trips.places import Places
from pathrank.ingest.trips.reading import Reading, Shape
from pathrank.ingest.trips.sorting import fix_batches
from pathrank.ingest.trips.sources import AT, Input
from pathrank.live.traffic import HORIZON_S, WINDOW_S
from pathrank.progress import say

POLL_EVERY_S, RETRY_EVERY_S, LONGEST_PAUSE_S = 2, 10, 60
MOST_BUSY_SHARE = 0.2  # a table that is slow to read is read less often
FIRST_ROWS = 500_000  # of a table with a counting key
COMMIT_WITHIN_S = 120  # a row may appear this long after rows with higher keys
TOO_OLD_S = WINDOW_S + HORIZON_S  # than the newest of the same poll
NTH_HIGHEST_KEY = "SELECT {key} FROM {rows} ORDER BY {key} DESC OFFSET {skipped} LIMIT 1"


class Poller:
    def __init__(self, source: str, options: TripOptions) -> None:
        if not database.is_table(source):
            raise PathRankError(
                f"Only a table can be polled, given as {TABLE_PREFIX}SCHEMA.NAME, and not {source}."
            )
        self.source, self.options = source, options
        self.reading: Reading | None = None
        self.bookmark: Bookmark | None = None
        self.top_keys: deque[tuple[float, int]] = deque()  # with the time of each recent poll
        self.due_at, self.last_error = 0.0, ""

    def step(self, conn: Connection) -> bool:
        """Poll if it is time. A failure is told once, and stops no other work."""
        if (started := time.monotonic()) >= self.due_at:
            try:
                is_first = self.reading is None
                self.poll(conn)
                busy_s, self.last_error = 0 if is_first else time.monotonic() - started, ""
                wait_s = min(max(POLL_EVERY_S, busy_s / MOST_BUSY_SHARE), LONGEST_PAUSE_S)
            except (PathRankError, psycopg.Error) as error:
                if conn.broken:
                    raise
                if self.last_error != str(error):
                    say(f"Cannot poll {self.source}, and trying again. {error}")
                wait_s, self.last_error, self.reading = RETRY_EVERY_S, str(error), None
            self.due_at = time.monotonic() + wait_s
        return False

    def poll(self, conn: Connection) -> None:
        if not (network := conn.execute(query("trips.network")).fetchone()):
            raise PathRankError("Load the roads first, with `pathrank ingest roads FILE`.")
        url = self.options.from_database
        with database.database_of_tables(conn, url, [self.source]) as tables, tables.transaction():
            whole = database.find_relation(tables, self.source.removeprefix(TABLE_PREFIX))
            reading = self.reading = self.reading or self._open(conn, tables, network[0])
            relation, bookmark = whole, database.bookmark_of(tables, whole)
            if bookmark and self.bookmark:
                relation = database.rows_since(whole, self.bookmark, bookmark)
            relation, top_key = self._with_newest_keys(tables, whole, relation)
            table = replace(reading.table, read=database.database_table(tables, relation).read)
            crs = reading.options.crs or (table.crs if "geometry" in reading.columns else None)
            fixes = _recent(
                fix_batches(replace(reading, table=table), 0, Places(table.source, crs, network[1:]))
            )
        if fixes:
            columns = [fixes[name].to_pylist() for name in ("driver", "time_s", "lon", "lat")]
            conn.execute(query("live.add_polled"), columns)
        self.bookmark = bookmark
        if top_key is not None:
            self.top_keys.append((time.monotonic(), top_key))

    def _open(self, conn: Connection, tables: Connection, time_zone: str) -> Reading:
        url = self.options.from_database
        given = Input(self.source, address=url and database.address_of(url))
        reading = open_input(Ledger(conn), tables, given, self.options, zone_named(time_zone)).reading
        has_driver = "driver" in reading.columns or reading.options.driver
        if not (reading.shape == Shape.FIX and "time" in reading.columns and reading.is_dated and has_driver):
            problem = f"must have a row for each fix, with a driver and a time. It was read as {reading}."
            raise InputError.at(reading.table.source, problem)
        say(f"Polling {reading.table.source}: {reading}.")
        return reading

    def _with_newest_keys(
        self, tables: Connection, whole: Relation, part: Relation
    ) -> tuple[Relation, int | None]:
        """Of a table with a counting key, only the rows that its index shows to be recent; and the highest key."""
        name, keys = whole.rows.as_string(tables), whole.primary_key
        if len(keys) != 1 or not scalar(tables, query("live.key_is_integer"), [name, *keys]):
            return part, None
        key = sql.Identifier(*keys)

        def highest(skipped: int) -> int | None:
            statement = sql.SQL(NTH_HIGHEST_KEY).format(key=key, rows=whole.rows, skipped=skipped)
            return scalar(tables, statement.as_string(tables))

        if not self.top_keys:
            self.top_keys.append((-math.inf, highest(FIRST_ROWS) or -(2**63)))
        while len(self.top_keys) > 1 and self.top_keys[1][0] < time.monotonic() - COMMIT_WITHIN_S:
            self.top_keys.popleft()
        rows = sql.SQL("(SELECT * FROM {} AS part WHERE {} > {})").format(part.rows, key, self.top_keys[0][1])
        return replace(part, rows=rows), highest(0)


def _recent(batches: Iterator[pa.RecordBatch]) -> pa.Table | None:
    """The fixes that are in trips, less those that are too old to tell anything."""
    kept, now_s = None, time.time()
    for batch in batches:
        fixes = pa.table(batch).filter(pc.field("in_trip") & (pc.field("time_s") < now_s + TOO_OLD_S))
        if kept := pa.concat_tables([kept, fixes]) if kept else fixes:
            kept = kept.filter(pc.field("time_s") >= min(pc.max(kept["time_s"]).as_py(), now_s) - TOO_OLD_S)
    return kept


def pollers_of(conn: Connection, sources: Sequence[str], options: TripOptions) -> list[Poller]:
    """With no sources, those of the last load from tables, if they are in the database that the options name."""
    if not sources:
        address = options.from_database and database.address_of(options.from_database)
        loaded = [name.partition(AT) for (name,) in conn.execute(query("live.loaded_tables"))]
        sources = [source for source, _, there in loaded if there == (address or "")]
        if not sources and options != TripOptions():
            raise PathRankError(
                f"These options are for a table to poll. Name it, as {TABLE_PREFIX}SCHEMA.NAME."
            )
        if loaded and not sources:
            say(f"{''.join(loaded[0])} is polled only if --from-database names its database.")
    return [Poller(source, options) for source in sources]
