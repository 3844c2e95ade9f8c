"""The matching stage: new trips in, `matched_piece` and `driven_route` out."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely

from pathrank.arrays import Floats, Ints, ragged
from pathrank.db import Connection, copy_rows, exclusive, query
from pathrank.db.bulk import binary_arrays
from pathrank.db.workers import run_batches
from pathrank.match import rows
from pathrank.match.geometry import points_at
from pathrank.match.given import index_roads, match_given
from pathrank.match.line import match_earlier_lines
from pathrank.match.matcher import Matcher, prepared
from pathrank.match.routes import driven_routes
from pathrank.match.settings import BREAK_REASONS, OFF_MAP, MatchSettings
from pathrank.match.tracks import Matches, match_tracks
from pathrank.network.forbidden import load_matching_graph
from pathrank.network.graph import load_graph, to_metres

# Of stored trips: about 25,000 fixes, or 2,000 short trips.
BATCH_BYTES = 1_000_000
FEW_BATCHES = 12


@dataclass(frozen=True)
class MatchReport:
    """What became of the trips that were new."""

    usable: int
    unused: dict[str, int]  # by reason
    fixes: int
    fixes_left_out: int  # strays, and those off the map
    rounds: int = 0  # usable trips that were cut into legs
    legs: int = 0

    def __str__(self) -> str:
        unused = sum(self.unused.values())
        if self.usable + unused == 0:
            return "No new trips to match."
        lines = [f"Matched {self.usable + unused:,} trips: {self.usable:,} usable, {unused:,} unused."]
        width = len(f"{unused:,}")
        lines += [f"  {count:>{width},} {reason}" for reason, count in Counter(self.unused).most_common()]
        if self.rounds:
            lines.append(f"{self.rounds:,} of the usable trips are rounds, which teach {self.legs:,} legs.")
        if self.fixes_left_out:
            lines.append(f"{self.fixes_left_out:,} of {self.fixes:,} fixes are on no matched path.")
        return "\n".join(lines)


def match_trips(
    conn: Connection,
    *,
    settings: MatchSettings = MatchSettings(),  # noqa: B008 (frozen)
    workers: int | None = None,
    retry_unused: bool = False,
) -> MatchReport:
    """Lay every new trip on the roads, and decide whether it teaches a choice of route.

    Parameters
    ----------
    conn
        From `connect`.
    settings
        Such as the GPS error, in metres.
    workers
        Batches to work on at once; by default one a core.
    retry_unused
        Whether to take the trips that were left out as new again, to try other settings on them.

    Returns
    -------
    report
        How many trips are `usable`, and how many `unused` for each reason.
    """
    with exclusive(conn):
        load_graph(conn)
        if retry_unused:
            conn.execute(query("match.renew_unused"))
        batches = [ids for (ids,) in conn.execute(query("match.batches"), [BATCH_BYTES], binary=True)]
        task = partial(match_batch, settings=settings)
        if is_light := 0 < len(batches) <= FEW_BATCHES:
            prepared(load_matching_graph(conn), settings)  # once, for all threads
        reports = run_batches(conn, task, batches, label="Matching trips", workers=workers, is_light=is_light)
        if reports:
            conn.execute(query("match.settle"))
    return MatchReport(
        usable=sum(report.usable for report in reports),
        unused=dict(sum((Counter(report.unused) for report in reports), Counter[str]())),
        fixes=sum(report.fixes for report in reports),
        fixes_left_out=sum(report.fixes_left_out for report in reports),
        rounds=sum(report.rounds for report in reports),
        legs=sum(report.legs for report in reports),
    )


def match_batch(conn: Connection, trip_ids: list[int], *, settings: MatchSettings) -> MatchReport:
    """Match those of the trips that are still new, in one transaction."""
    matcher = prepared(load_matching_graph(conn), settings)
    with conn.transaction():
        trips = conn.execute(query("match.claim_trips"), [trip_ids], binary=True).fetchall()
        reasons: dict[int, str | None] = {}
        fixes = fixes_matched = 0

        if tracks := {trip_id: wkb for trip_id, wkb, road_ids, _ in trips if not road_ids}:
            lon_lat, times_s, starts = rows.read_fixes(list(tracks.values()))
            matches = match_tracks(matcher, lon_lat, times_s, starts)
            reasons |= zip(tracks, _why_unmatched(matches, starts), strict=True)
            reasons |= _store(conn, matcher, matches, np.array(list(tracks)), lon_lat)
            fixes, fixes_matched = len(lon_lat), int(matches.pieces["fix_count"].sum())

        if paths := {trip_id: road_ids for trip_id, _, road_ids, line in trips if road_ids and not line}:
            named = list({road for road_ids in paths.values() for road in road_ids})
            roads = index_roads(matcher.graph, dict(conn.execute(query("match.edges_of_roads"), [named])))
            matches = match_given(matcher.graph, roads, list(paths.values()))
            reasons |= dict.fromkeys(paths, "unknown road")
            reasons |= _store(conn, matcher, matches, np.array(list(paths)), None)

        if lines := {trip_id: line for trip_id, _, road_ids, line in trips if road_ids and line}:
            matches = match_earlier_lines(matcher, shapely.from_wkb(list(lines.values())))
            reasons |= dict.fromkeys(lines, BREAK_REASONS[OFF_MAP])
            reasons |= _store(conn, matcher, matches, np.array(list(lines)), None)

        conn.execute(query("match.set_status"), [list(reasons), list(reasons.values())])
        ((rounds, legs),) = conn.execute(query("match.rounds"), [list(reasons)])
    unused = Counter(reason for reason in reasons.values() if reason)
    return MatchReport(
        len(reasons) - unused.total(), dict(unused), fixes, fixes - fixes_matched, rounds, legs
    )


def _why_unmatched(matches: Matches, starts: Ints) -> list[str]:
    """For each track, the reason that applies if it has no piece."""
    return [
        "no fixes" if count == 0 else "too few fixes" if count == 1 else BREAK_REASONS[reason] or "too short"
        for count, reason in zip(np.diff(starts).tolist(), matches.breaks.tolist(), strict=True)
    ]


def _store(
    conn: Connection, matcher: Matcher, matches: Matches, trip_ids: Ints, lon_lat: Floats | None
) -> dict[int, str | None]:
    """Write the pieces and the routes. Returns why each trip that has pieces is unused, or None."""
    copy_rows(
        conn, "matched_piece", rows.MATCHED_PIECE_COLUMNS, rows.matched_piece_rows(matcher, matches, trip_ids)
    )
    outcomes = dict(driven_routes(matcher, matches))
    taught = [(piece, one) for piece, some in outcomes.items() if not isinstance(some, str) for one in some]
    pieces, routes = matches.pieces[[piece for piece, _ in taught]], [one.route for _, one in taught]
    edges = ragged([route.edge_ids for route in routes])
    start_fractions = [route.start_fraction for route in routes]
    end_fractions = [route.end_fraction for route in routes]
    legs = np.array([one.leg for _, one in taught], np.int32)
    points = matcher.graph.point_lon_lat
    origins = points_at(matcher, points, edges.values[edges.starts[:-1]], np.array(start_fractions))
    destinations = points_at(matcher, points, edges.values[edges.starts[1:] - 1], np.array(end_fractions))
    if lon_lat is not None:
        for ends, fix in (origins, "first_fix"), (destinations, "last_fix"):
            ends[legs == 0] = _fixes_if_near(matcher, lon_lat[pieces[fix]], ends)[legs == 0]
    columns = (
        trip_ids[pieces["trip"]].tolist(),
        binary_arrays(*edges),
        start_fractions,
        end_fractions,
        rows.binary_geometries(shapely.points(origins)),
        rows.binary_geometries(shapely.points(destinations)),
        legs.tolist(),
        [one.start_s for _, one in taught],
    )
    copy_rows(conn, "driven_route", rows.DRIVEN_ROUTE_COLUMNS, zip(*columns, strict=True))
    judged = trip_ids[matches.pieces["trip"][list(outcomes)]].tolist()
    reasons = [outcome if isinstance(outcome, str) else None for outcome in outcomes.values()]
    return dict(zip(judged, reasons, strict=True))


def _fixes_if_near(matcher: Matcher, fixes: Floats, route_ends: Floats) -> Floats:
    """A real question starts from a fix, off the road's centre line; but a route cut short has none."""
    centre = matcher.graph.centre_lon, matcher.graph.centre_lat
    apart_m = np.hypot(*(to_metres(*centre, fixes) - to_metres(*centre, route_ends)).T)
    return np.where(apart_m[:, None] <= matcher.settings.radius_m, fixes, route_ends)
