"""Open a source the way that the last one like it was read; of a table, only the rows that are new."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from zoneinfo import ZoneInfo

from pathrank.db import Connection, query, scalar
from pathrank.errors import InputError
from pathrank.ingest.formats.database import (
    TABLE_PREFIX,
    Bookmark,
    Relation,
    bookmark_of,
    database_table,
    find_relation,
    rows_since,
)
from pathrank.ingest.formats.files import is_fresh
from pathrank.ingest.formats.times import zone_named
from pathrank.ingest.options import TripOptions
from pathrank.ingest.trips.cutting import CutRule
from pathrank.ingest.trips.ledger import Ledger
from pathrank.ingest.trips.places import Places
from pathrank.ingest.trips.reading import Reading, choose_reading
from pathrank.ingest.trips.sources import Input, open_source


@dataclass
class Opened:
    given: Input
    reading: Reading
    remarks: list[str] = field(default_factory=list)
    bookmark: Bookmark | None = None
    is_sequel: bool = False  # it has only the rows of a table that are new


@dataclass(frozen=True)
class ReadSource:
    """What a load keeps of a source that it has read. The table itself may hold a whole file in memory."""

    given: Input
    name: str
    reading: str
    remarks: list[str]
    rule: CutRule
    places: Places
    is_vouched_for: bool  # the user says that its places need no shift
    is_sequel: bool
    is_read_whole: bool
    bookmark: Bookmark | None

    @classmethod
    def of(cls, opened: Opened, places: Places) -> "ReadSource":
        reading, file, remarks = opened.reading, opened.given.source, opened.remarks
        if places.unit:
            reading.notes.add(f"coordinates are {places.unit}")
        if first := reading.bad_rows.first:
            count, where = (
                reading.bad_rows.counts.total(),
                str(first).removeprefix(f"{reading.table.source}, "),
            )
            remarks.append(f"left out {count:,} of its rows. The first is {where}")
        for line in (unfinished := reading.table.unfinished_lines):
            remarks.append(f"line {line}, the last, is unfinished. It is loaded once it is whole.")
        return cls(
            opened.given,
            reading.table.source,
            str(reading),
            remarks,
            CutRule.of(reading.options),
            places,
            is_vouched_for=(reading.options.crs or "").upper() == "EPSG:4326",
            is_sequel=opened.is_sequel,
            is_read_whole=not (unfinished and isinstance(file, Path) and is_fresh(file)),
            # A larger map may have a use for the rows that lie elsewhere.
            bookmark=None if places.is_elsewhere else opened.bookmark,
        )


def open_input(
    ledger: Ledger, tables: Connection, given: Input, asked: TripOptions, zone: ZoneInfo
) -> Opened:
    """`tables` is the connection to the user's tables, and `zone` that of the roads."""
    source = given.source
    found = find_relation(tables, source.removeprefix(TABLE_PREFIX)) if isinstance(source, str) else source
    table, earlier = None, ledger.of_same_name(given)
    if earlier is None:
        with suppress(InputError) if given.folder else nullcontext():  # it may open with its folder's options
            table = open_source(tables, found, asked)
        earlier = ledger.of_same_columns(given, table)
    options = asked.completed_by(earlier.options) if earlier else asked
    remarks = []
    if earlier and options != asked:
        table, remarks = None, [f"read as in load {earlier.load_id}, with {options.as_flags()}."]
    try:
        table = table or open_source(tables, found, options)
        opened = Opened(given, choose_reading(table, options, zone_named(options.time_zone or zone)), remarks)
    except InputError as error:
        raise InputError(" It was ".join([str(error), *remarks])) from error
    if isinstance(found, Relation):
        _keep_to_new_rows(ledger.conn, tables, found, opened)
    return opened


def _keep_to_new_rows(conn: Connection, tables: Connection, relation: Relation, opened: Opened) -> None:
    """The columns were chosen on the whole table, and that still tells days from months."""
    reading = opened.reading
    # Without dates, later rows could not be joined to their trips, nor told from copies.
    if reading.is_dated and "time" in reading.columns:
        opened.bookmark = bookmark_of(tables, relation)
    earlier = scalar(conn, query("loads.bookmark"), [opened.given.name])
    if opened.bookmark is None:
        opened.remarks.append("read whole, as only a table with dates can tell which of its rows are new.")
    elif earlier and not reading.options.include_forgotten:
        new_rows = database_table(tables, rows_since(relation, earlier, opened.bookmark))
        reading.table, opened.is_sequel = replace(reading.table, read=new_rows.read, row_word="new row"), True
