"""Times in files, as instants: epoch numbers, ISO 8601, and local dates and clock times."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pathrank.arrays import Bools, Floats
from pathrank.errors import InputError, PathRankError
from pathrank.ingest.formats import values
from pathrank.ingest.formats.dates import ORDERS, TimeFormat, possible_dates
from pathrank.ingest.formats.tables import Cells, RowError, Table, table_of_rows

EPOCH = datetime(1970, 1, 1)
DAY_S = 86_400
# GPS history lies between these, 1980 and 2100, which tells seconds from milliseconds and finer units.
EARLIEST_S, LATEST_S = 315_532_800, 4_102_444_800
UNITS = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
SPREADSHEET_EPOCH_DAYS = 25_569
# Where clocks begin, and so what a device writes that has no time yet: 1899, 1904, 1601, the year 1, and 1980 for GPS.
UNSET_DAYS = [-SPREADSHEET_EPOCH_DAYS, -24_107, -134_774, -719_162, 3657]
MOST_ELAPSED_S = 365 * DAY_S  # a time this soon after the start of 1970 counts from an unknown start
CLOCK_CHANGE_STEP_S = 900  # clocks change on a quarter hour

ISO = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,6})?"
ISO_OFFSET = r"(Z|[+-]\d\d(:?\d\d)?)"
COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)t?(\d\d)(\d\d)(\d\d)(z|[+-]\d{4})?$"
SPELLED = (
    r"^(?P<date>.*?)(?:(?:^|[\s,t_]+)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<utc>z|utc|gmt)?\s*"
    r"(?:(?P<sign>[+-])(?P<offset_hour>\d\d?)(?::?(?P<offset_minute>\d\d))?)?(?P<year>\s\d{4})?)?$"
)
NOT_A_TIME = "which is not a time. Write it like 2013-07-01 08:55:25, with Z or +01:00 unless it is local."


class Times(NamedTuple):
    seconds: Floats  # since 1970 in UTC; NaN where missing
    fold_s: Floats  # where clocks went back and the time came twice, how much later the second was
    elapsed_s: Floats  # in place of `seconds`, where the clock began in 1970; else NaN


class ImpossibleTime(RowError):
    pass


NOW = "now"


def zone_named(name: str | ZoneInfo) -> ZoneInfo:
    try:
        return name if isinstance(name, ZoneInfo) else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise PathRankError(f"{name!r} is not a time zone. Give one like Europe/Lisbon or UTC.") from error


def instant(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def with_now(cells: Cells) -> Cells:
    """Departures, of which any may be the word "now"."""
    if not (pa.types.is_string(cells.values.type) or pa.types.is_large_string(cells.values.type)):
        return cells
    present = datetime.now(UTC).isoformat(timespec="milliseconds")
    return replace(cells, values=pc.replace_substring_regex(cells.values, rf"(?i)^\s*{NOW}\s*$", present))


def parse_time(text: str, time_zone: str | ZoneInfo, time_format: TimeFormat | None = None) -> datetime:
    """One time in any spelling that a file may use, or "now". Without an offset it is local to `time_zone`."""
    if text.strip().lower() == NOW:
        return datetime.now(UTC)
    table = table_of_rows("", "", [{"the time": text}], [1], "row")
    cells = next(table.batches({"time": 0}))["time"]
    try:
        seconds = Clock(zone_named(time_zone), time_format, lambda: [cells]).read(cells).seconds
        cells.refuse(np.isnan(seconds), NOT_A_TIME)
    except InputError as error:
        raise PathRankError("T" + str(error).removeprefix(", row 1: t")) from None
    return instant(seconds[0])


class Clock:
    """Reads one column of times. It calls `whole_column` only to tell days from months."""

    def __init__(
        self, zone: ZoneInfo, time_format: TimeFormat | None, whole_column: Callable[[], Iterable[Cells]]
    ) -> None:
        self.zone, self.time_format, self.whole_column = zone, time_format, whole_column
        self.spellings: set[str] = set()  # those met so far, as the user is told

    def read(self, cells: Cells) -> Times:
        seconds, is_local = self._on_the_clock(cells)
        elapsed_s = np.full(len(seconds), np.nan)
        if self.time_format != TimeFormat.ELAPSED:
            is_elapsed = (seconds > -DAY_S) & (seconds < MOST_ELAPSED_S)  # in any time zone
            elapsed_s[is_elapsed] = seconds[is_elapsed]
            seconds = np.where(is_elapsed | np.isin(seconds // DAY_S, UNSET_DAYS), np.nan, seconds)
            is_impossible = (seconds < EARLIEST_S) | (seconds > LATEST_S)
            cells.refuse(is_impossible, "which is not between 1980 and 2100.", ImpossibleTime)
        is_local = is_local & ~np.isnan(seconds)
        fold_s = np.zeros(len(seconds))
        if is_local.any():
            self.spellings.add(f"local time in {self.zone.key}")
            first_offset_s, second_offset_s = self._offsets_s(seconds[is_local])
            seconds[is_local] -= first_offset_s
            fold_s[is_local] = first_offset_s - second_offset_s
            cells.refuse(
                fold_s < 0,
                f"a time that clocks in {self.zone.key} skipped. If the times are in UTC or another zone, "
                "give --time-zone.",
            )
        if (~is_local & ~np.isnan(seconds)).any() and not self.spellings:
            self.spellings.add("with their own time zone")
        return Times(seconds.round(3), fold_s, elapsed_s.round(3))

    def _on_the_clock(self, cells: Cells) -> tuple[Floats, Bools]:
        """Seconds since 1970, and which of them are on the local clock and not in UTC."""
        column, everywhere = cells.values, np.ones(len(cells.lines), bool)
        if pa.types.is_timestamp(column.type):
            return _seconds_of(column), everywhere & (column.type.tz is None)
        if values.is_number_type(column):
            number = values.floats(column)
            if not ((number > 1.9e13) & (number < 2.1e13)).any():  # 20130701085525
                return self._from_numbers(cells, number)
        text = values.as_text(cells)
        for pattern, zone in (ISO + ISO_OFFSET, "UTC"), (ISO, None):
            if values.matches(text, pattern).all():
                try:
                    return _seconds_of(text.cast(pa.timestamp("us", zone))), everywhere & (zone is None)
                except pa.ArrowInvalid:
                    break  # the slower reading below names the line
        return self._from_text(cells)

    def _from_text(self, cells: Cells) -> tuple[Floats, Bools]:
        text = _spelled_out(cells)
        cells.refuse(
            values.matches(text, values.ROUNDED_BY_SPREADSHEET),
            "a time that a spreadsheet rounded. Export it with all its digits.",
        )
        is_number = values.matches(text, r"-?\d+([.,]\d+)?(e\+?\d\d?)?|\d{1,3}([,. ']\d{3}){2,}")
        is_spelled = values.mask(text.is_valid()) & ~is_number
        seconds, is_local = np.full(len(text), np.nan), np.zeros(len(text), bool)
        if is_number.any():
            digits = text.filter(is_number)
            grouped = pc.greater(pc.count_substring_regex(digits, r"[,. ']"), 1)
            digits = pc.if_else(grouped, pc.replace_substring_regex(digits, r"\D", ""), digits)
            number = values.floats(pc.replace_substring(digits, ",", "."))
            seconds[is_number], is_local[is_number] = self._from_numbers(cells.rows(is_number), number)
        if is_spelled.any():
            seconds[is_spelled], is_local[is_spelled] = self._from_spelled(
                cells.rows(is_spelled), text.filter(is_spelled)
            )
        return seconds, is_local

    def _from_numbers(self, cells: Cells, number: Floats) -> tuple[Floats, Bools]:
        is_local = np.full(len(number), self.time_format == TimeFormat.SPREADSHEET)
        if self.time_format == TimeFormat.SPREADSHEET:
            return ((number - SPREADSHEET_EPOCH_DAYS) * DAY_S).round(), is_local
        if self.time_format == TimeFormat.ELAPSED:
            cells.refuse(np.abs(number) > LATEST_S, "which is too many seconds.")
            self.spellings.add("seconds from an unknown start")
            return number, is_local
        seconds = np.full(len(number), np.nan)
        for unit, per_second in UNITS.items():
            fits = (number >= EARLIEST_S * per_second) & (number <= LATEST_S * per_second)
            if fits.any():
                self.spellings.add(f"{unit} since 1970")
                seconds[fits] = number[fits] / per_second
        cells.refuse(
            np.isnan(seconds) & ~np.isnan(number) & (number != 0),
            "which is not a time since 1970. Give --time-format elapsed if it counts seconds from the start, "
            "or --time-format spreadsheet if it counts days.",
            ImpossibleTime,
        )
        return seconds, is_local

    def _from_spelled(self, cells: Cells, text: pa.Array) -> tuple[Floats, Bools]:
        parts = pc.extract_regex(text, SPELLED)
        cells.refuse(~values.matches(text, r"(?s:.*\d.*)|-?infinity"), NOT_A_TIME)  # no clock writes that
        cells.refuse(values.mask(parts.is_null()), NOT_A_TIME, ImpossibleTime)

        def given(name: str) -> Bools:
            return values.mask(pc.not_equal(parts.field(name), ""))

        def number(name: str) -> Floats:
            return values.floats(pc.utf8_lpad(pc.replace_substring(parts.field(name), ",", "."), 1, "0"))

        hour, minute, second = number("hour"), number("minute"), number("second")
        offset_s = number("offset_hour") * 3600 + number("offset_minute") * 60
        is_late = (hour > np.where(given("half"), 12, 23)) | (minute > 59) | (second >= 61)
        cells.refuse(is_late | (offset_s > 14 * 3600), NOT_A_TIME, ImpossibleTime)
        hour = np.where(given("half"), hour % 12 + 12 * values.mask(pc.equal(parts.field("half"), "p")), hour)
        offset_s[values.mask(pc.equal(parts.field("sign"), "-"))] *= -1
        seconds = self._days(cells, _date_text(parts)) * DAY_S + hour * 3600 + minute * 60 + second - offset_s
        return seconds, ~given("utc") & ~given("sign")

    def _days(self, cells: Cells, date_text: pa.Array) -> Floats:
        encoded = date_text.dictionary_encode()
        which = encoded.indices.to_numpy()
        days = np.zeros(len(encoded.dictionary))
        readings = [possible_dates(text) for text in encoded.dictionary.to_pylist()]
        cells.refuse(values.mask(pc.equal(date_text, "")), "a time with no date. Add a column named date.")
        cells.refuse(np.array([not dates for dates in readings])[which], NOT_A_TIME, ImpossibleTime)
        for number, dates in enumerate(readings):
            if len(dates) < len(ORDERS) or len(set(dates.values())) > 1:
                dates = {order: day for order, day in dates.items() if order in self._orders}
                if len(set(dates.values())) != 1:
                    cells.refuse(which == number, _unclear(dates))
                self.spellings.add(f"dates in the order {next(iter(dates))}")
            days[number] = (next(iter(dates.values())) - EPOCH.date()).days
        return days[which]

    @cached_property
    def _orders(self) -> set[TimeFormat]:
        """The orders of day, month and year that fit the whole column."""
        if self.time_format in ORDERS:
            return {self.time_format}
        orders, has_dots = set(ORDERS), False
        for cells in self.whole_column():
            parts = pc.extract_regex(_spelled_out(cells), SPELLED).drop_null()
            for text in _date_text(parts).unique().to_pylist():
                orders = orders & possible_dates(text).keys() or orders
                has_dots |= "." in text
            if len(orders) == 1:
                break
        return {TimeFormat.DMY} if has_dots and TimeFormat.DMY in orders else orders  # 01.07.2013

    def _offsets_s(self, local_s: Floats) -> tuple[Floats, Floats]:
        """The offset from UTC before and after a clock change; the same where there is none."""
        steps, which = np.unique(local_s // CLOCK_CHANGE_STEP_S, return_inverse=True)
        moments = [EPOCH + timedelta(seconds=step * CLOCK_CHANGE_STEP_S) for step in steps.tolist()]
        offsets = [[self.zone.utcoffset(moment.replace(fold=fold)) for moment in moments] for fold in (0, 1)]
        first, second = np.array(offsets, "timedelta64[s]").astype(float)
        return first[which], second[which]


def column_clock(
    table: Table, columns: Mapping[str, int], role: str, zone: ZoneInfo, time_format: TimeFormat | None
) -> Clock:
    return Clock(zone, time_format, lambda: (time_cells(batch, role) for batch in table.batches(columns)))


def says_utc(table: Table, columns: Mapping[str, int], role: str) -> bool:
    """Whether a column's name or format says that its times are not local."""
    name = table.header[columns[role]] if role in columns else ""
    return name in table.utc_columns or bool(re.search(r"(utc|gmt)(?!\s*[+-])", name.lower()))


def time_cells(batch: dict[str, Cells], role: str) -> Cells:
    """A time of day is joined to the date beside it."""
    cells = batch[role]
    if "date" not in batch or values.is_number_type(cells.values) or pa.types.is_timestamp(cells.values.type):
        return cells
    text = values.as_text(cells)
    joined = pc.binary_join_element_wise(values.words(batch["date"]), text, " ")
    return replace(cells, values=pc.if_else(values.matches(text, r"\d\d?:\d\d.{0,16}"), joined, text))


def _spelled_out(cells: Cells) -> pa.Array:
    text = pc.replace_substring_regex(values.words(cells), "[\u00a0\u202f]", " ")
    return pc.replace_substring_regex(text, COMPACT, r"\1-\2-\3 \4:\5:\6\7")


def _date_text(parts: pa.StructArray) -> pa.Array:
    return pc.binary_join_element_wise(parts.field("date"), parts.field("year"), "")


def _unclear(dates: dict[TimeFormat, date]) -> str:
    if not dates:
        return "whose day and month are not in the same order as the other dates, or as --time-format says."
    readings = " or ".join(f"{day.day} {day:%B %Y} (--time-format {order})" for order, day in dates.items())
    return f"which could be {readings}. Say which, or write dates year first, like 2013-07-25."


def _seconds_of(timestamps: pa.Array) -> Floats:
    per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[timestamps.type.unit]
    return values.floats(timestamps.cast(pa.int64())) / per_second
