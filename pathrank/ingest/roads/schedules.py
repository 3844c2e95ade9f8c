"""When a rule holds: OSM's opening hours, their combinations, and the days and minutes that they come to."""

import re
from collections.abc import Callable, Collection, Iterator
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from opening_hours import OpeningHours, State, validate

from pathrank.arrays import Ints

CYCLE_DAYS = 10_227  # 28 years, after which dates fall on the same weekdays again; as in _timed_bans
YEARS_BACK = 20  # of that cycle. The rest lies ahead
DAY_MINUTES = 1440
MOST_HOURS_CHARACTERS = 1000
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# Mappers' usual departures from the syntax, and what they mean.
RESPELLINGS: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    (r'"[^"]*"', ""),
    ("[\u2013\u2014]", "-"),
    (r"\b(\d{4})-(0[1-9]|1[0-2])-(\d\d)\b", lambda day: f"{day[1]} {MONTHS[int(day[2]) - 1]} {day[3]}"),
    (r"(?i)\b(mo|tu|we|th|fr|sa|su|ph):", r"\1 "),
    (r"(?<![\d.])(\d\d?)[.h](\d\d)(?![\d.])", r"\1:\2"),
    (r"(?i)(^|\b(?:mo|tu|we|th|fr|sa|su|ph) +)(\d\d?)h? ?- ?(\d\d?) ?h?(?= *(?:[;,]|$))", r"\1\2:00-\3:00"),
    (r"(?<=\d:\d\d) *; *(?=\d\d?:\d\d)", ","),
)
SCHOOL_HOLIDAYS = re.compile(r"\bSH\b(?![ ,PH]*(off|closed))", re.IGNORECASE)  # of which no calendar is known

Moment = tuple[str, ...]  # the opening hours that hold, of those in question; sorted


@lru_cache(maxsize=10_000)
def read_hours(text: str) -> str | None:
    """The text as well-formed opening hours, or None if it is none."""
    if len(text) > MOST_HOURS_CHARACTERS or SCHOOL_HOLIDAYS.search(text):
        return None
    for pattern, meaning in RESPELLINGS:
        text = re.sub(pattern, meaning, text)
    text = " ".join(text.split()).strip(" ;,")
    return str(OpeningHours(text)) if text.isascii() and validate(text) else None


def moments(hours: Collection[str]) -> list[Moment]:
    """Every choice of these hours that could hold together."""
    return [now for count in range(len(hours) + 1) for now in combinations(sorted(hours), count)]


class Schedule(NamedTuple):
    hours: tuple[str, ...]
    holds_at: tuple[Moment, ...]

    def holds(self, now: Moment) -> bool:
        return tuple(each for each in now if each in self.hours) in self.holds_at

    def __str__(self) -> str:
        def words(now: Moment) -> str:
            return " and ".join(f"{'' if each in now else 'not '}({each})" for each in self.hours)

        return " or ".join(map(words, self.holds_at)) or "always"


ALWAYS = Schedule((), ((),))


def schedule_of(hours: Collection[str], holds: Callable[[Moment], bool]) -> Schedule | None:
    """In terms of only the hours that make a difference. None if it never holds."""
    truth = {now: holds(now) for now in moments(hours)}
    deciding = tuple(
        one
        for one in sorted(hours)
        if any(truth[now] != truth[tuple(each for each in now if each != one)] for now in truth)
    )
    holds_at = tuple(now for now in moments(deciding) if truth[now])
    return Schedule(deciding, holds_at) if holds_at else None


@lru_cache(maxsize=10_000)
def unless(schedule: Schedule | None, other: Schedule | None) -> Schedule | None:
    if schedule is None or other is None:
        return schedule
    return schedule_of(
        {*schedule.hours, *other.hours}, lambda now: schedule.holds(now) and not other.holds(now)
    )


class Calendar:
    """One cycle of days at a place, on its own clock. The place gives the holidays and the sun's times."""

    def __init__(self, time_zone: str, lon: float, lat: float) -> None:
        self.first_day = date(date.today().year - YEARS_BACK, 1, 1)
        self._zone, self._place = ZoneInfo(time_zone), (lat, lon)

    def spans(self, schedule: Schedule) -> Iterator[tuple[int, int, bytes]]:
        """Each part of a day in which the schedule holds, in minutes, with a bit for each day on which it does."""
        changes = [self._changes(hours) for hours in schedule.hours]
        cuts = np.unique(np.concatenate([np.arange(CYCLE_DAYS + 1) * DAY_MINUTES, *changes]))
        state = np.zeros(len(cuts) - 1, np.int64)
        for bit, minutes in enumerate(changes):
            state |= np.searchsorted(minutes, cuts[:-1], side="right") % 2 << bit
        wanted = [sum(1 << schedule.hours.index(hours) for hours in now) for now in schedule.holds_at]
        holds = np.isin(state, wanted)
        day, start = np.divmod(cuts[:-1][holds], DAY_MINUTES)
        parts = start * (DAY_MINUTES + 1) + start + np.diff(cuts)[holds]
        for part in np.unique(parts).tolist():
            is_held = np.zeros(CYCLE_DAYS, bool)
            is_held[day[parts == part]] = True
            from_minute, to_minute = divmod(part, DAY_MINUTES + 1)
            yield from_minute, to_minute, np.packbits(is_held, bitorder="little").tobytes()

    def _changes(self, hours: str) -> Ints:
        """The minutes, from the first day, at which the hours begin and end in turn."""
        start = datetime.combine(self.first_day, time(), self._zone)
        intervals = OpeningHours(hours, self._zone, coords=self._place).intervals(
            start, start + timedelta(CYCLE_DAYS)
        )
        # Within one zone, Python subtracts by the clock on the wall.
        ends = [
            (at.astimezone(self._zone) - start) // timedelta(minutes=1)
            for begin, end, state, _ in intervals
            if state != State.CLOSED
            for at in (begin, end)
        ]
        return np.sort(np.array(ends, np.int64)).clip(0, CYCLE_DAYS * DAY_MINUTES)
