"""Find a load to undo, and take its fixes out of the trips that also have those of other sources."""

import os
import re
from dataclasses import replace
from pathlib import Path
from uuid import UUID

import numpy as np

from pathrank.arrays import Ints
from pathrank.db import Connection, query, scalar
from pathrank.errors import PathRankError
from pathrank.ingest.options import TripOptions
from pathrank.ingest.trips.cutting import CutRule
from pathrank.ingest.trips.records import Trip, name_of_unnamed, new_points
from pathrank.ingest.trips.sources import AT
from pathrank.ingest.trips.store import add_trips, digest_of, replace_trips, stored_trips


def find_load(
    conn: Connection, load: int | str | None, source: Path | str | None
) -> tuple[int, list[int], bool]:
    """The load, those of its sources that are meant, and whether one is a table."""
    params: dict[str, object] = dict.fromkeys(["load_id", "names", "folder", "table"])
    if load == "last":
        params["load_id"] = scalar(conn, query("loads.last_with_trips"))
    elif re.fullmatch(r"[0-9]{1,9}", str(load)):
        params["load_id"] = int(str(load))
    elif source:
        path = str(Path(source).expanduser().resolve())
        params |= {"names": [str(source), path], "folder": path + os.sep, "table": f"{source}{AT}"}
    if found := conn.execute(query("loads.to_undo"), params).fetchone():
        return found[0], found[1], found[2]
    what = f"No trips were loaded from {source}" if load is None else f"There is no load {load!r} to undo"
    raise PathRankError(f"{what}. `pathrank loads` lists the loads.")


def take_back_fixes(conn: Connection, source_ids: list[int]) -> list[int]:
    """Returns the ids of the trips that lost some. One that these fixes held together falls into its parts again."""
    trips = stored_trips(conn, scalar(conn, query("loads.shared_trips"), {"source_ids": source_ids}))
    remaining = list({int(key) for trip in trips.values() for key in trip.fix_source_ids} - set(source_ids))
    flags = conn.execute("SELECT id, options FROM trip_source WHERE id = ANY (%s::integer[])", [remaining])
    rules = {source_id: CutRule.of(TripOptions.from_flags(text)) for source_id, text in flags}
    parts = {key: _parts(trip, rules) for key, trip in trips.items()}

    def digest(trip: Trip) -> UUID:
        return digest_of(trip, trip.driver_id)

    replace_trips(conn, list(trips), {key: some[0] for key, some in parts.items() if some}, digest)
    add_trips(conn, {digest(trip): trip for some in parts.values() for trip in some[1:]})
    return list(trips)


def _parts(trip: Trip, rules: dict[int, CutRule]) -> list[Trip]:
    """What is left of a trip with only the fixes of the sources that have a rule."""
    kept = np.flatnonzero(np.isin(trip.fix_source_ids, list(rules)))
    if not len(kept):
        return []
    rule = rules[int(trip.fix_source_ids[kept[0]])]
    is_gap = np.diff(trip.times_s[kept]) > (rule.id_gap_s if trip.has_own_name else rule.gap_s)
    runs = np.split(kept, np.flatnonzero(is_gap & (np.diff(kept) > 1)) + 1)
    return [_part(trip, fixes) for fixes in runs if len(fixes) > 1 or trip.has_own_name]


def _part(trip: Trip, fixes: Ints) -> Trip:
    times_s, points, sources = trip.times_s[fixes], trip.points[fixes], trip.fix_source_ids[fixes]
    keeps_name = trip.has_own_name or fixes[0] == 0
    return replace(
        trip,
        name=trip.name
        if keeps_name
        else name_of_unnamed(trip.name.rpartition(" ")[0] or trip.name, times_s[0]),
        depart_s=float(times_s[0]),
        arrive_s=float(times_s[-1]),
        points=new_points(points["lon"], points["lat"], times_s - times_s[0]),
        source_id=int(sources.min()),
        point_sources=sources,
        may_start_earlier=trip.may_start_earlier or bool(fixes[0] > 0),
        may_end_later=trip.may_end_later or bool(fixes[-1] < len(trip.points) - 1),
    )
