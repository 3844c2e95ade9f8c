"""Journeys under way: how often they are flagged as off route, and what following a fleet takes."""

import subprocess
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
import psutil
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from benchmarks.bench import Bench
from benchmarks.live_replay import (
    HOUR_S,
    direct_trips,
    fresh_copy,
    insert,
    replayed_fixes,
    simulated_drive,
)
from benchmarks.meters import SESSIONS, command, cpu_s_of
from pathrank import take_positions
from pathrank.db import Connection, scalar
from pathrank.match import match_tracks, prepare
from pathrank.network.graph import load_graph

FOLLOWED_TRIPS, SET_UP_WITHIN_S = 600, 1800
VEHICLES, REPORT_EVERY_S, WARM_UP_S, WATCHED_S = 500, 5, 90, 120


def off_route(bench: Bench) -> None:
    with fresh_copy(bench) as conn:
        trips = direct_trips(conn, fixes := replayed_fixes(bench)).head(FOLLOWED_TRIPS)
        fixes = fixes[fixes.trip.isin(trips.index)].assign(driver=fixes.trip.astype(str))
        flagged = followed(conn, fixes)
        print(
            f"Ever off route: {flagged.mean():.1%} ± {flagged.sem():.1%} of {len(flagged):,} ordinary trips"
        )
        flagged = followed(conn, pd.concat(planted_detours(conn, fixes, trips.head(FOLLOWED_TRIPS // 2))))
        print(
            f"Flagged before they end: {flagged.mean():.1%} ± {flagged.sem():.1%} of {len(flagged):,} simulated detours"
        )


def followed(conn: Connection, fixes: pd.DataFrame) -> pd.Series:
    """Whether each vehicle's journey is off route after any of its fixes but the last."""
    grouped, flagged = fixes.groupby("driver"), set()
    conn.execute("DELETE FROM journey")
    give_journeys(conn, grouped.last())
    nth = grouped.cumcount().to_numpy()
    is_last = grouped.cumcount(ascending=False).to_numpy() == 0
    for number in range(nth.max()):
        insert(conn, fixes[(nth == number) & ~is_last])
        take_positions(conn)
        flagged.update(scalar(conn, "SELECT ARRAY(SELECT driver_id FROM journey_status WHERE is_off_route)"))
    return pd.Series([driver in flagged for driver in grouped.groups], dtype=float)


def planted_detours(conn: Connection, fixes: pd.DataFrame, trips: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Between each trip's ends, by way of a random road that makes it a third longer than the taxi drove."""
    graph, rng = load_graph(conn), np.random.default_rng(0)
    matcher, shape = prepare(graph), (len(graph.length_m),) * 2
    onward = csr_array(
        (graph.length_m[graph.turn_to] + 1000 * graph.turn_is_u_turn, (graph.turn_from, graph.turn_to)), shape
    )
    for trip, own in fixes[fixes.trip.isin(trips.index)].groupby("trip"):
        pieces, spans, breaks = match_tracks(
            matcher, own[["lon", "lat"]].to_numpy(), own.time_s.to_numpy(), np.array([0, len(own)])
        )
        if len(pieces) != 1 or breaks[0]:
            continue
        first, last = spans["edge"][[0, -1]]
        (from_start_m, before), (to_end_m, after) = (
            dijkstra(arcs, indices=edge, return_predecessors=True)
            for arcs, edge in ((onward, first), (onward.T, last))
        )
        for via in rng.permutation(
            np.flatnonzero(abs((from_start_m + to_end_m) / pieces["length_m"][0] - 4 / 3) < 0.02)
        ):
            path = [int(via)]
            while path[0] != first:
                path.insert(0, int(before[path[0]]))
            while path[-1] != last:
                path.append(int(after[path[-1]]))
            if len(set(graph.target[path])) == len(path):  # and no loop
                yield simulated_drive(conn, f"detour {trip}", path, own.time_s.iloc[0])
                break


def fleet(bench: Bench) -> None:
    """Simulated vehicles drive past trips' paths in real time, after an hour of the same."""
    paths = "SELECT edge_ids FROM matched_path WHERE length_m > 1500 ORDER BY id DESC LIMIT 12000"
    with fresh_copy(bench) as conn:
        routes, drives, begun_s = (
            (edges for (edges,) in conn.execute(paths).fetchall()),
            [],
            time.time() - HOUR_S,
        )
        for vehicle in range(VEHICLES):
            start_s = begun_s + vehicle * REPORT_EVERY_S / VEHICLES
            while start_s < begun_s + HOUR_S + SET_UP_WITHIN_S:
                drives.append(
                    simulated_drive(conn, str(vehicle), next(routes), start_s, every_s=REPORT_EVERY_S)[:-1]
                )
                start_s = drives[-1].time_s.iloc[-1] + REPORT_EVERY_S
        # From one trip to the next a vehicle would jump, so each trip has a vehicle of its own.
        fixes = pd.concat(drive.assign(driver=str(number)) for number, drive in enumerate(drives))
        trips = fixes.groupby("driver").agg({"time_s": ["first", "last"], "lon": "last", "lat": "last"})
        trips.columns, sent_s = ["start_s", "end_s", "lon", "lat"], begun_s - 1
        while sent_s < time.time() - REPORT_EVERY_S * 4:
            insert(conn, fixes[fixes.time_s.between(sent_s, sent_s := time.time(), "right")])
            take_positions(conn)
        conn.execute("ANALYZE live_fix, traffic")
        give_journeys(conn, trips[(trips.start_s <= sent_s) & (trips.end_s > sent_s)])
        take_positions(conn)  # all first estimates at once, which no real fleet asks for
        with subprocess.Popen(command(conn.info.dbname, "live")) as live:
            try:
                watch(conn, live.pid, fixes[fixes.time_s > sent_s], trips, sent_s)
            finally:
                live.kill()


def give_journeys(conn: Connection, trips: pd.DataFrame) -> None:
    given = trips[["lon", "lat"]].itertuples()
    conn.cursor().executemany("INSERT INTO journey VALUES (%s, ST_Point(%s, %s, 4326))", given)


def watch(conn: Connection, pid: int, fixes: pd.DataFrame, trips: pd.DataFrame, sent_s: float) -> None:
    """A status is as old as the position that it rests on."""
    age = "SELECT date_part('epoch', now() - min(position_at)), count(*) FROM journey_state WHERE NOT has_arrived"
    samples, until_s = [], time.time() + WARM_UP_S + WATCHED_S
    while (now_s := time.time()) < until_s:
        insert(conn, fixes[fixes.time_s.between(sent_s, now_s, "right")], analyze=False)
        give_journeys(conn, trips[trips.start_s.between(sent_s, now_s, "right")])
        conn.execute(
            "DELETE FROM journey WHERE driver_id = ANY (%s)", [trips.index[trips.end_s <= now_s].tolist()]
        )
        cpu_s, sent_s = (
            sum(
                map(
                    cpu_s_of,
                    [
                        pid,
                        *scalar(
                            conn, f"{SESSIONS[:-1]} AND backend_type = 'client backend')", [conn.info.dbname]
                        ),
                    ],
                )
            ),
            now_s,
        )
        if now_s > until_s - WATCHED_S:
            samples.append(
                (now_s, cpu_s, psutil.Process(pid).memory_info().rss / 2**20, *conn.execute(age).fetchone())
            )
        time.sleep(max(0, now_s + 0.5 - time.time()))
    times_s, cpu_s, memory_mb, ages_s, counts = np.array(samples).T
    print(
        f"{counts.mean():.0f} simulated journeys: {np.ptp(cpu_s) / np.ptp(times_s):.2f} cores with the inserts, "
        f"{memory_mb[0]:.0f} to {memory_mb[-1]:.0f} MB; "
        f"the oldest status is {np.median(ages_s):.1f} s old, at most {ages_s.max():.1f}"
    )
