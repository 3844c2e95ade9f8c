"""Write trips without doubling any: copies are left out, and a trip that a later file continues grows."""

import hashlib
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import groupby
from math import isnan
from operator import attrgetter
from typing import Any
from uuid import UUID

import numpy as np

from pathrank.arrays import Bools
from pathrank.db import Connection, copy_rows, query, scalar
from pathrank.ingest.formats.geometries import EWKB_M, EWKB_SRID
from pathrank.ingest.trips.cutting import CutRule
from pathrank.ingest.trips.motion import MOST_JUMP_SHARE, are_jumps
from pathrank.ingest.trips.records import POINT, Outcome, Points, Tally, Trip, new_points
from pathrank.limits import MOST_FIXES_IN_TRIP

MULTIPOINT_M = struct.pack("<BII", 1, EWKB_SRID | EWKB_M | 4, 4326)
WKB_HEADER_BYTES = 9
MOST_MISSED_STEPS = 4
ROUND_TIME_S = 900  # a departure on a quarter hour may be a timetable's, or only a date
COLUMNS = {
    "name": "text",
    "has_own_name": "bool",
    "driver_id": "text",
    "depart_at": "timestamptz",
    "arrive_at": "timestamptz",
    "fixes": "bytea",
    "road_ids": "text[]",
    "source_id": "int4",
    "digest": "uuid",
    "may_start_earlier": "bool",
    "may_end_later": "bool",
    "fix_source_ids": "int4[]",
}


class TripStore:
    """Takes trips that were tallied as stored, and recounts those that turn out not to be."""

    def __init__(self, conn: Connection, tally: Tally, *, include_forgotten: bool) -> None:
        self.conn, self.tally = conn, tally
        self.extended: set[int] = set()
        self.driverless_sources: set[int] = set()
        self.has_forgotten = not include_forgotten and scalar(conn, "SELECT count(*) FROM forgotten")

    def write(self, trips: list[Trip], rule: CutRule) -> int:
        """Returns how many trips it was given."""
        for group in _in_turns(trips):
            fresh = self._without_copies(self._without_forgotten(group))
            add_trips(self.conn, self._not_joined(fresh, rule))
        return len(trips)

    def _without_forgotten(self, trips: list[Trip]) -> list[Trip]:
        if not self.has_forgotten:
            return trips
        forgotten = {place for (place,) in self.conn.execute(query("trips.forgotten"), _described(trips))}
        for place in forgotten:
            self.tally.leave_out(trips[place], Outcome.FORGOTTEN)
        return [trip for place, trip in enumerate(trips) if place not in forgotten]

    def _without_copies(self, trips: list[Trip]) -> dict[UUID, Trip]:
        fresh: dict[UUID, Trip] = {}
        for trip in trips:
            if fresh.setdefault(self._digest(trip), trip) is not trip:
                self.tally.leave_out(trip, Outcome.ALREADY_LOADED)
        for (digest,) in self.conn.execute(query("trips.known_digests"), [list(fresh)], prepare=False):
            self.tally.leave_out(fresh.pop(digest), Outcome.ALREADY_LOADED)
        return fresh

    def _digest(self, trip: Trip) -> UUID:
        """The same before and after a file's name has become the driver."""
        return digest_of(trip, None if trip.source_id in self.driverless_sources else trip.driver_id)

    def _not_joined(self, fresh: dict[UUID, Trip], rule: CutRule) -> dict[UUID, Trip]:
        """Add to stored trips those that repeat or continue them. Returns the others."""
        neighbours, stored = self._neighbours(list(fresh.values()), rule)
        now_in: dict[int, int] = {}  # for each stored trip that changed, the one that it has become part of
        separate = {}
        for place, (digest, trip) in enumerate(fresh.items()):
            nearby = {now_in.get(key, key) for key in neighbours.get(place, ())}
            if same := [key for key in nearby if self._is_same_journey(trip, stored[key])]:
                same.sort(key=lambda key: stored[key].depart_s)
                if joined := self._joined(trip, [stored[key] for key in same]):
                    absorbed = [key for key, whole in now_in.items() if whole in same] if same[1:] else []
                    now_in |= dict.fromkeys(same + absorbed, same[0])
                    stored[same[0]] = joined
            elif len(trip.points) == 1 and not trip.has_own_name and trip.point_sources is not None:
                self.tally.leave_out(trip, Outcome.LONE_FIX)
            else:
                separate[digest] = trip
        if now_in:
            longer = {key: stored[key] for key in now_in.values()}
            replace_trips(self.conn, list(now_in), longer, self._digest)
            self.extended.update(longer)
            if len(longer) < len(now_in):
                self.conn.execute(
                    query("trips.merge_seen"), {"parts": list(now_in), "wholes": list(now_in.values())}
                )
        return separate

    def _neighbours(self, trips: list[Trip], rule: CutRule) -> tuple[dict[int, list[int]], dict[int, Trip]]:
        """The ids of the stored trips that each of these could be part of, and those trips."""
        gaps = {"gap_s": rule.gap_s, "id_gap_s": rule.id_gap_s}
        neighbours = defaultdict(list)
        for place, key in self.conn.execute(
            query("trips.neighbours"), _described(trips) | gaps, prepare=False
        ):
            neighbours[place].append(key)
        return neighbours, stored_trips(
            self.conn, list({key for keys in neighbours.values() for key in keys})
        )

    def _is_same_journey(self, new: Trip, old: Trip) -> bool:
        # One shared fix may be where one trip ends and the next begins.
        are_named = new.has_own_name and old.has_own_name
        is_lone_fix = not are_named and 1 in (len(new.points), len(old.points))
        if _shared_fix_count(new, old) >= (1 if is_lone_fix else 2):
            return True
        if new.driver_id is None and new.source_id != old.source_id and _is_untimed_copy(new, old):
            return True
        if are_named:
            is_one_series = new.name == old.name and (new.driver_id is not None or _fit_together(new, old))
        else:
            is_one_series = new.driver_id is not None and _has_timed_fixes(new) and _has_timed_fixes(old)
        first, second = sorted((old, new), key=lambda trip: trip.depart_s)
        if not is_one_series or second.depart_s < first.arrive_s or second.depart_s == first.depart_s:
            return is_one_series
        is_open = first.may_end_later and second.may_start_earlier and new.has_own_name == old.has_own_name
        fits = len(new.points) + len(old.points) <= MOST_FIXES_IN_TRIP
        # After a longer pause, a file in between may have shown the vehicle empty or standing.
        steps_s = np.concatenate([np.diff(trip.points["elapsed_s"]) for trip in (new, old)])
        pause_s = second.depart_s - first.arrive_s
        is_prompt = (
            (new.has_own_name and new.driver_id)
            or not len(steps_s)
            or pause_s <= MOST_MISSED_STEPS * np.median(steps_s)
        )
        return bool(is_open and fits and is_prompt)

    def _joined(self, new: Trip, parts: list[Trip]) -> Trip | None:
        """The stored parts, earliest first, with the fixes of `new` that they lack; None if it has none."""
        is_known = np.logical_or.reduce([_known_fixes(new, old) for old in parts])
        if is_known.all() or not all(map(_has_timed_fixes, (new, *parts))):
            self.tally.leave_out(new, Outcome.ALREADY_LOADED)
            return None
        self.tally.leave_out(new, Outcome.ALREADY_LOADED, only=is_known)
        times_s = np.concatenate([*(old.times_s for old in parts), new.times_s[~is_known]])
        times_s, chosen = np.unique(times_s, return_index=True)
        points = np.concatenate([*(old.points for old in parts), new.points[~is_known]])[chosen]
        sources = np.concatenate([*(old.fix_source_ids for old in parts), new.fix_source_ids[~is_known]])[
            chosen
        ]
        first = min(*parts, new, key=lambda trip: (trip.depart_s, trip.may_start_earlier))
        last = max(*parts, new, key=lambda trip: (trip.arrive_s, not trip.may_end_later))
        named = next((trip for trip in (*parts, new) if trip.has_own_name), first)
        return Trip(
            named.name,
            named.has_own_name,
            new.driver_id,
            float(times_s[0]),
            float(times_s[-1]),
            new_points(points["lon"], points["lat"], times_s - times_s[0]),
            parts[0].source_id,
            sources,
            may_start_earlier=first.may_start_earlier,
            may_end_later=last.may_end_later,
            split=parts[0].split,
        )


def _in_turns(trips: list[Trip]) -> Iterator[list[Trip]]:
    """Groups that are stored one after another, so that each meets the trips before it.

    Sorting brought each driver's fixes together. Trips with no driver meet only here: logs a source at a time, and a
    named trip after those of other sources that begin or end in its second.
    """
    first_source: dict[float, int] = {}  # by second
    now: list[Trip] = []
    later: list[Trip] = []
    for trip in trips:
        ends_s = (
            (trip.depart_s // 1, trip.arrive_s // 1) if trip.driver_id is None and trip.has_own_name else ()
        )
        sources = {first_source.setdefault(end_s, trip.source_id) for end_s in ends_s if not isnan(end_s)}
        (later if sources - {trip.source_id} else now).append(trip)
    for _, group in groupby(
        now, lambda trip: trip.driver_id is None and not trip.has_own_name and trip.source_id
    ):
        yield list(group)
    for _, group in groupby(sorted(later, key=attrgetter("source_id")), attrgetter("source_id")):
        yield list(group)


def digest_of(trip: Trip, driver_id: str | None) -> UUID:
    name = trip.name if trip.has_own_name else trip.copy_number
    identity = ascii((name, driver_id, trip.depart_s, trip.road_ids))
    return UUID(bytes=hashlib.sha256(identity.encode() + trip.points.tobytes()).digest()[:16])


def stored_trips(conn: Connection, trip_ids: list[int]) -> dict[int, Trip]:
    stored = {}
    for *head, wkb, source_id, fix_source_ids, road_ids, before, after, key, split in conn.execute(
        query("trips.stored"), [trip_ids], binary=True, prepare=False
    ):
        points = np.frombuffer((wkb or b"")[WKB_HEADER_BYTES:], POINT)
        sources = None if fix_source_ids is None else np.array(fix_source_ids)
        stored[key] = Trip(*head, points, source_id, sources, road_ids, before, after, split=split)  # type: ignore[call-arg, misc]
    return stored


def add_trips(conn: Connection, trips: dict[UUID, Trip]) -> None:
    copy_rows(conn, "trip", COLUMNS, [_row(trip, digest) for digest, trip in trips.items()])


def replace_trips(
    conn: Connection, old_ids: list[int], trips: dict[int, Trip], digest: Callable[[Trip], UUID]
) -> None:
    """Deleting takes with it all that was derived. The ids and the splits stay, as models refer to them."""
    conn.execute("DELETE FROM trip WHERE id = ANY (%s::bigint[])", [old_ids])
    rows = [(*_row(trip, digest(trip)), key, trip.split) for key, trip in trips.items()]
    copy_rows(conn, "trip", COLUMNS | {"id": "int8", "split": "text"}, rows)


def _is_untimed_copy(new: Trip, old: Trip) -> bool:
    """A path, or a line whose points have no times: no two vehicles drive the same one from the same second."""
    is_precise = new.arrive_s > new.depart_s or new.depart_s % ROUND_TIME_S != 0
    if not is_precise or abs(new.depart_s - old.depart_s) >= 1 or len(new.points) != len(old.points):
        return False
    if new.road_ids or old.road_ids:
        return new.road_ids == old.road_ids
    return len(new.points) > 1 and bool(_are_same_places(new.points, old.points).all())


def _has_timed_fixes(trip: Trip) -> bool:
    return len(trip.points) == 1 or (len(trip.points) > 1 and trip.points["elapsed_s"][-1] > 0)


def _known_fixes(new: Trip, old: Trip) -> Bools:
    """A copy may have lost its seconds or its decimals, so either the time or the place will do."""
    is_during = (new.times_s >= old.depart_s) & (new.times_s <= old.arrive_s)
    if new.point_sources is None:
        return is_during  # a row that is a whole trip fills no holes
    new_places, old_places = (trip.points["lon"] + 1j * trip.points["lat"] for trip in (new, old))
    is_near = (new.times_s > old.depart_s - 60) & (new.times_s < old.arrive_s + 1)
    return np.isin(new.times_s, old.times_s) | (is_near & np.isin(new_places, old_places))


def _fit_together(one: Trip, other: Trip) -> bool:
    """Whether one vehicle could have been at all their fixes."""
    times_s = np.concatenate([one.times_s, other.times_s])
    order = np.argsort(times_s, kind="stable")
    points = np.concatenate([one.points, other.points])[order]
    crosses = np.diff(order < len(one.points))
    return bool(
        are_jumps(times_s[order], points["lon"], points["lat"])[crosses].sum()
        <= MOST_JUMP_SHARE * crosses.sum()
    )


def _shared_fix_count(one: Trip, other: Trip) -> int:
    _, here, there = np.intersect1d(one.times_s, other.times_s, return_indices=True)
    return int(_are_same_places(one.points[here], other.points[there]).sum())


def _are_same_places(points: Points, others: Points) -> Bools:
    apart_deg = np.abs(points["lon"] - others["lon"]) + np.abs(points["lat"] - others["lat"])
    return apart_deg < 2e-5  # about 2 m, which allows for rounding


def _described(trips: list[Trip]) -> dict[str, Any]:
    return {
        "names": [trip.name if trip.has_own_name else None for trip in trips],
        "sources": [trip.source_id for trip in trips],
        "drivers": [trip.driver_id for trip in trips],
        "departures": [None if isnan(trip.depart_s) else trip.depart_s for trip in trips],
        "arrivals": [None if isnan(trip.arrive_s) else trip.arrive_s for trip in trips],
    }


def _row(trip: Trip, digest: UUID) -> tuple[Any, ...]:
    count, sources = len(trip.points), trip.point_sources
    return (
        trip.name,
        trip.has_own_name,
        trip.driver_id,
        None if isnan(trip.depart_s) else datetime.fromtimestamp(trip.depart_s, UTC),
        None if isnan(trip.arrive_s) else datetime.fromtimestamp(trip.arrive_s, UTC),
        MULTIPOINT_M + count.to_bytes(4, "little") + trip.points.tobytes() if count else None,
        trip.road_ids,
        trip.source_id,
        digest,
        trip.may_start_earlier,
        trip.may_end_later,
        None if sources is None or (sources == trip.source_id).all() else sources.tolist(),
    )
