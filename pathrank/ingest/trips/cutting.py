"""Cut sorted fixes into trips, and give every fix an outcome."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields
from math import isnan
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pathrank.arrays import Bools, Floats, Ints, starts_of
from pathrank.errors import InputError
from pathrank.ingest.formats import values
from pathrank.ingest.options import TripOptions
from pathrank.ingest.trips import motion
from pathrank.ingest.trips.false_fixes import false_fixes
from pathrank.ingest.trips.records import REUSED_ID_GAP_S, Outcome, Tally, Trip, name_of_unnamed, new_points
from pathrank.ingest.trips.sorting import series_starts
from pathrank.ingest.trips.timing import with_useful_times
from pathrank.limits import MOST_FIXES_IN_TRIP

FEWEST_JUMPS = 10  # for which a source is refused
MOST_SPREAD_M = 60.0  # of fixes taken within one second


@dataclass
class Fixes:
    """Columns of equal length. A series is one vehicle's log, or one named trip."""

    row: Ints  # in the batch
    series: Ints
    is_named: Bools
    is_track: Bools
    time_s: Floats
    lon: Floats
    lat: Floats
    in_trip: Bools
    source: Ints

    def __getitem__(self, chosen: Bools | Ints) -> "Fixes":
        return Fixes(*(getattr(self, column.name)[chosen] for column in fields(self)))

    def continues(self) -> Bools:
        return np.diff(self.series, prepend=-1) == 0


class CutRule(NamedTuple):
    """Sources with the same rule are cut together."""

    gap_s: float
    stop_s: float
    has_flag: bool

    @classmethod
    def of(cls, options: TripOptions) -> "CutRule":
        return cls(float(options.value("gap_s")), float(options.value("stop_s")), bool(options.trip_flag))

    @property
    def id_gap_s(self) -> float:
        return max(REUSED_ID_GAP_S, self.gap_s)


class Cutter:
    def __init__(self, rule: CutRule, source_names: Mapping[int, str], tally: Tally, latest_s: float) -> None:
        self.rule, self.source_names, self.tally, self.latest_s = rule, source_names, tally, latest_s
        self.errors: dict[int, InputError] = {}  # by source
        self.steps: Counter[int] = Counter()  # by source
        self.jumps: Counter[int] = Counter()

    def cut(self, batch: pa.RecordBatch) -> list[Trip]:
        batch = with_useful_times(batch)
        outcomes = np.full(len(batch), Outcome.STORED, np.int64)
        fixes = self._usable_fixes(batch, outcomes)
        trips = self._trips(batch, fixes, outcomes) if len(fixes.row) else []
        self.tally.add_fix_rows(batch["source"].to_numpy(), outcomes)
        return trips

    def refusals(self) -> dict[int, InputError]:
        """Once all is cut: the sources whose trips must not be kept."""
        for source, jumps in self.jumps.items():
            if jumps >= FEWEST_JUMPS and jumps > motion.MOST_JUMP_SHARE * self.steps[source]:
                self.errors[source] = InputError.at(
                    self.source_names[source],
                    f"{jumps / self.steps[source]:.0%} of the steps from one fix to the next are faster than "
                    "any car. If it holds several vehicles, name their column with --driver-column or "
                    "--trip-column. If not, its times have lost their seconds or are in another column.",
                )
        return self.errors

    def _usable_fixes(self, batch: pa.RecordBatch, outcomes: Ints) -> Fixes:
        """Those with a time of their own and a position. Untimed trips keep NaN throughout."""
        is_start = series_starts(batch)
        is_track = batch["track"].to_numpy() > 0
        fixes = Fixes(
            np.arange(len(batch)),
            np.cumsum(is_start) - 1,
            values.mask(pc.not_equal(batch["trip"], "")) & ~is_track,
            is_track,
            values.floats(batch["time_s"]).copy(),
            batch["lon"].to_numpy(),
            batch["lat"].to_numpy(),
            values.mask(batch["in_trip"]),
            batch["source"].to_numpy(),
        )
        has_no_time = np.isnan(fixes.time_s)  # these come last in their series
        is_untimed_trip = has_no_time[is_start][fixes.series] & (fixes.is_named | is_track)
        outcomes[has_no_time & ~is_untimed_trip] = Outcome.NO_TIME
        outcomes[np.isnan(fixes.lon) & fixes.in_trip] = Outcome.NO_POSITION  # the others still end trips
        outcomes[values.mask(batch["is_dated"]) & (fixes.time_s > self.latest_s)] = Outcome.FUTURE_TIME
        outcomes[values.mask(batch["is_plan"])] = Outcome.PLANNED
        if (fold_s := batch["fold_s"].to_numpy()).any():
            self._unfold(fixes, fold_s, batch["place"].to_numpy(), outcomes)
            fixes = fixes[np.lexsort((fixes.time_s, fixes.series))]
        fixes = fixes[outcomes[fixes.row] == Outcome.STORED]
        fixes = self._namesakes_apart(fixes, values.mask(pc.equal(batch["driver"], ""))[fixes.row])
        is_repeat = fixes.continues() & (np.diff(fixes.time_s, prepend=np.nan) == 0)
        outcomes[fixes.row[is_repeat]] = Outcome.REPEATED_TIME
        placed = fixes[~is_repeat & ~np.isnan(fixes.lon)]
        is_false = false_fixes(self._follows_closely(placed), placed.time_s, placed.lon, placed.lat)
        outcomes[placed.row[is_false & placed.in_trip]] = Outcome.FALSE_POSITION
        is_true = outcomes[fixes.row] != Outcome.FALSE_POSITION
        self._count_jumps(fixes[is_true], is_repeat[is_true])
        return fixes[is_true & ~is_repeat]

    def _follows_closely(self, fixes: Fixes) -> Bools:
        longest_gap_s = np.where(fixes.is_named, self.rule.id_gap_s, self.rule.gap_s)
        return fixes.continues() & ~(np.diff(fixes.time_s, prepend=np.nan) > longest_gap_s)

    def _namesakes_apart(self, fixes: Fixes, has_no_driver: Bools) -> Fixes:
        """Each vehicle's file may count its trips from 1. Files share a trip only if their fixes fit."""
        step_s = np.diff(fixes.time_s)
        crosses = (
            (has_no_driver & fixes.continues())[1:]
            & (np.diff(fixes.source) != 0)
            & (step_s <= REUSED_ID_GAP_S)
        )
        if not crosses.any():
            return fixes
        is_misfit = motion.are_jumps(fixes.time_s, fixes.lon, fixes.lat) | (step_s > self.rule.gap_s)
        misfits, crossings = (np.bincount(fixes.series[1:], each) for each in (crosses & is_misfit, crosses))
        part = np.where((misfits > motion.MOST_JUMP_SHARE * crossings)[fixes.series], fixes.source, 0)
        fixes.series = fixes.series * (int(part.max()) + 1) + part
        return fixes[np.argsort(fixes.series, kind="stable")]

    def _count_jumps(self, fixes: Fixes, is_repeat: Bools) -> None:
        """A jump is a step too fast for a car, or two places at one time."""
        first = np.maximum.accumulate(np.where(is_repeat, 0, np.arange(len(is_repeat))))
        is_jump = motion.distances_m(fixes.lon, fixes.lat, fixes.lon[first], fixes.lat[first]) > MOST_SPREAD_M
        is_jump[1:] |= motion.are_jumps(fixes.time_s, fixes.lon, fixes.lat)
        for counter, counted in (self.steps, fixes.continues()), (self.jumps, fixes.continues() & is_jump):
            sources, counts = np.unique(fixes.source[counted], return_counts=True)
            counter.update(dict(zip(sources.tolist(), counts.tolist(), strict=True)))

    def _unfold(self, fixes: Fixes, fold_s: Floats, place: Floats, outcomes: Ints) -> None:
        """Move the fixes of the second pass through a repeated hour to their true time."""
        folded = np.flatnonzero(fold_s)
        is_new_night = (np.diff(fixes.series[folded]) != 0) | (np.diff(fixes.time_s[folded]) > 86_400)
        for rows in np.split(folded, np.flatnonzero(is_new_night) + 1):
            start, end = np.searchsorted(fixes.series, fixes.series[rows[0]] + np.array([0, 1]))
            time_s, lon, lat, places = (
                column[start:end] for column in (fixes.time_s, fixes.lon, fixes.lat, place)
            )
            shift_s = float(fold_s[rows[0]])
            is_second = motion.second_passes(time_s, lon, lat, places, rows - start, shift_s, self.rule.gap_s)
            if is_second is None:
                outcomes[rows] = Outcome.UNCLEAR_HOUR
            else:
                fixes.time_s[rows[is_second]] += shift_s

    def _trips(self, batch: pa.RecordBatch, fixes: Fixes, outcomes: Ints) -> list[Trip]:
        follows_closely = self._follows_closely(fixes)
        is_linked = follows_closely & fixes.in_trip & np.roll(fixes.in_trip, 1)
        is_log = ~fixes.is_named & ~np.isnan(fixes.time_s) & (not self.rule.has_flag)
        is_stopped = np.zeros(len(is_log), bool)
        if is_log.any():
            track = fixes.time_s, fixes.lon, fixes.lat, self.rule.stop_s
            is_stopped = motion.drifting_steps(is_linked & is_log, *track)
            is_stopped |= motion.stopped_steps(is_linked & is_log & ~is_stopped, *track)
        starts = self._within_limit(batch, fixes, np.flatnonzero(~is_linked | is_stopped))
        ends = np.append(starts[1:], len(is_log))
        is_open_before, is_open_after = ~follows_closely[starts], ~np.append(follows_closely, False)[ends]

        # What lies next to a stop and never leaves it is only wandering fixes.
        is_by_stop = is_stopped[starts] | np.append(is_stopped, False)[ends]
        corners = [
            edge.reduceat(axis, starts)
            for edge in (np.minimum, np.maximum)
            for axis in (fixes.lon, fixes.lat)
        ]
        is_standing = is_by_stop & (motion.distances_m(*corners) < 3 * motion.STOP_RADIUS_M)
        is_between = ~fixes.in_trip[starts]
        # A lone fix at either end of a log may continue a stored trip, which the store finds out.
        is_at_end = ~fixes.continues()[starts] | ~np.append(fixes.continues(), False)[ends]
        is_lone = (ends - starts == 1) & ~fixes.is_named[starts] & ~is_at_end
        reasons = [Outcome.BETWEEN_TRIPS, Outcome.STANDING, Outcome.LONE_FIX]
        outcome = np.select([is_between, is_standing, is_lone], reasons, Outcome.STORED)
        outcomes[fixes.row] = np.repeat(outcome, ends - starts)

        is_kept = outcome == Outcome.STORED
        kept = fixes[np.repeat(is_kept, ends - starts)]
        return self._records(
            batch, kept, (ends - starts)[is_kept], is_open_before[is_kept], is_open_after[is_kept]
        )

    def _within_limit(self, batch: pa.RecordBatch, fixes: Fixes, starts: Ints) -> Ints:
        """A log is cut once more at the limit; a named trip past it is refused."""
        ends = np.append(starts[1:], len(fixes.row))
        is_long = ends - starts > MOST_FIXES_IN_TRIP
        for start, end in zip(starts[is_long], ends[is_long], strict=True):
            if fixes.is_named[start]:
                self.errors[int(fixes.source[start])] = InputError.at(
                    self.source_names[fixes.source[start]],
                    f"the trip {batch['trip'][fixes.row[start]].as_py()!r} has more than the limit of "
                    f"{MOST_FIXES_IN_TRIP:,} fixes. If that is a vehicle's id, use --driver-column for it.",
                )
            starts = np.union1d(starts, np.arange(start, end, MOST_FIXES_IN_TRIP))
        return starts

    def _records(
        self, batch: pa.RecordBatch, fixes: Fixes, counts: Ints, is_open_before: Bools, is_open_after: Bools
    ) -> list[Trip]:
        bounds = starts_of(counts)
        first = fixes[bounds[:-1]]
        points = new_points(
            fixes.lon, fixes.lat, np.nan_to_num(fixes.time_s - np.repeat(first.time_s, counts))
        )
        undated = np.where(values.mask(batch["is_dated"])[first.row], 0, np.nan)
        start_s = batch["start_s"].to_numpy()[first.row]
        columns = (
            bounds[:-1],
            bounds[1:],
            first.series,
            first.is_named,
            first.source,
            *(
                np.where(np.isnan(end_s), start_s, end_s) + undated
                for end_s in (first.time_s, fixes.time_s[bounds[1:] - 1])
            ),
            is_open_before,
            is_open_after,
        )
        labels, drivers = (batch[key].take(first.row).to_pylist() for key in ("trip", "driver"))
        trips: list[Trip] = []
        numbers: Counter[int] = Counter()
        for label, driver, start, end, series, is_named, source, depart_s, arrive_s, before, after in zip(
            labels, drivers, *(column.tolist() for column in columns), strict=True
        ):
            numbers[series] += 1
            if label:
                name = label if is_named or numbers[series] == 1 else f"{label} ({numbers[series]})"
            else:
                owner = driver or Path(self.source_names[source]).name
                name = f"{owner} {len(trips) + 1}" if isnan(depart_s) else name_of_unnamed(owner, depart_s)
            trip = Trip(name, is_named, driver or None, depart_s, arrive_s, points[start:end], source)
            trip.point_sources, trip.may_start_earlier, trip.may_end_later = (
                fixes.source[start:end],
                before,
                after,
            )
            trips.append(trip)
        return trips
