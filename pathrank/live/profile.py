"""Replay the newest trips as if they were under way, to measure all that live answers rest on."""

from typing import Any

import numpy as np
from psycopg.types.json import Jsonb

from pathrank.arrays import Ints
from pathrank.db import Connection, query, scalar
from pathrank.live.choosing import choose_settings
from pathrank.live.sections import FIX, Fixes, load_roads, track
from pathrank.live.traffic import TrafficSettings
from pathrank.live.under_way import FEWEST_TRIPS, measure_under_way
from pathrank.match import read_fixes
from pathrank.progress import say

MOST_FIXES = 300_000
MOST_TIMED_TRIPS, MOST_FOLLOWED_TRIPS = 3000, 600


def traffic_settings(profile: dict[str, Any]) -> TrafficSettings:
    return TrafficSettings(**{name: profile[name] for name in TrafficSettings._fields if name in profile})


def learn_profile(conn: Connection) -> dict[str, Any]:
    """Measure and store the row of `live_profile`. With too few trips it has the defaults."""
    in_force, cost_set_id = (
        scalar(conn, "SELECT _time_set()"),
        scalar(conn, query("live.judging_set"), [FEWEST_TRIPS]),
    )
    params = {"cost_set_id": cost_set_id, "most_fixes": MOST_FIXES}
    trips = conn.execute(query("live.newest_trips"), params, binary=True).fetchall()
    profile = TrafficSettings()._asdict()
    if sum(is_direct for *_, is_direct in trips) >= FEWEST_TRIPS:
        say(
            f"Replaying the newest {len(trips):,} trips, to see how long traffic lasts and how far drivers stray."
        )
        profile = _measure(conn, cost_set_id, trips)
    conn.execute(query("live.store_profile"), [in_force, Jsonb(profile)])
    return profile


def _measure(conn: Connection, cost_set_id: int, trips: list[tuple[Any, ...]]) -> dict[str, Any]:
    trip_ids, vehicles, departures_s, multipoints, is_direct = zip(*trips, strict=True)
    lon_lat, elapsed_s, starts = read_fixes(multipoints)
    trip = np.repeat(np.arange(len(trips)), np.diff(starts))
    fixes: Fixes = np.zeros(len(trip), FIX)
    fixes["vehicle"], fixes["time_s"] = np.array(vehicles)[trip], np.array(departures_s)[trip] + elapsed_s
    fixes["lon"], fixes["lat"] = lon_lat.T
    order = np.lexsort((fixes["time_s"], fixes["vehicle"]))
    fixes, trip, roads = fixes[order], trip[order], load_roads(conn, cost_set_id)
    rows, sections = track(roads, fixes)

    # These days' own slowness is traffic, and no part of what sections always take beyond their estimates.
    direct = np.random.default_rng(0).permutation(np.flatnonzero(is_direct))
    level = (
        scalar(
            conn, query("live.level"), [np.array(trip_ids)[direct[:MOST_TIMED_TRIPS]].tolist(), cost_set_id]
        )
        or 1
    )
    if not roads.times.profile:  # the map's speeds are off on every day
        level = 1
    settings = choose_settings(sections.take(np.argsort(sections.end_s, kind="stable")), roads.layout, level)
    followed: Ints = np.where(np.isin(trip, direct[:MOST_FOLLOWED_TRIPS]), trip, -1)
    usual_s = sections.usual_s * settings.usual_ratio * level
    return (
        settings._asdict()
        | {"has_learned_times": bool(roads.times.profile)}
        | measure_under_way(
            conn, cost_set_id, fixes, followed, rows, sections._replace(usual_s=usual_s), level
        )
    )
