"""What do live positions gain? San Francisco is learned up to 25 May 2008, and its next five days are replayed.

    python -m benchmarks.live DATA [traffic] [stretched] [jams] [off-route] [fleet]

Prints the figures of docs/live.md. Queries are a fixed random sample of the direct trips: near the map's roads, with
800 m or more between their ends, and at most twice as long as that.
"""

import numpy as np
import pandas as pd

from benchmarks.bench import Bench, run_rows
from benchmarks.live_journeys import fleet, off_route
from benchmarks.live_replay import (
    DAY_S,
    FIRST_DAY_S,
    HOUR_S,
    direct_trips,
    fresh_copy,
    insert,
    replayed_fixes,
    simulated_drive,
)
from benchmarks.meters import cpu_s_for, measured
from pathrank import take_positions
from pathrank.db import Connection
from pathrank.network.graph import load_graph

DAYS, ORDINARY_DAY = 5, 2  # the first is a holiday
TRIPS_PER_DAY, TIMED_QUERIES = 700, 100
STRETCH, JAM_FACTOR, JAM_M, JAM_COUNT = 1.4, 4, 600, 10
STRETCHED_TRIPS, UNDER_WAY_PER_DAY = 500, 160
FIRST_ROUTE = """
    SELECT travel_time_s, travel_time_p10_s, travel_time_p90_s, edge_ids
    FROM rank_routes(ST_Point(%s, %s), ST_Point(%s, %s), to_timestamp(%s), k => 1)
"""
REST = """
    SELECT travel_time_s, travel_time_p10_s, travel_time_p90_s, edge_ids
    FROM remaining_routes(%s, ST_Point(%s, %s), to_timestamp(%s), k => 1)
"""


def answers(conn: Connection, statement: str, questions: pd.DataFrame) -> pd.DataFrame:
    rows = [
        conn.execute(statement, row).fetchone() or [np.nan] * 4 for row in questions.itertuples(index=False)
    ]
    return pd.DataFrame(rows, questions.index, ["median_s", "low_s", "high_s", "edge_ids"])


def first_routes(conn: Connection, trips: pd.DataFrame) -> pd.DataFrame:
    return answers(conn, FIRST_ROUTE, trips[["lon", "lat", "to_lon", "to_lat", "time_s"]])


def covered(found: pd.DataFrame, taken_s: pd.Series) -> float:
    return taken_s.between(found.low_s, found.high_s)[found.median_s.notna()].mean()


def compare(name: str, trips: pd.DataFrame, usual: pd.DataFrame, live: pd.DataFrame) -> None:
    usual, live, taken_s = usual.loc[trips.index], live.loc[trips.index], trips.end_s - trips.time_s
    before, after = (abs(found.median_s / taken_s - 1) for found in (usual, live))
    share = after.mean() / before.mean()
    print(
        f"{name}, {after.count():,} trips: error {before.mean():.1%} to {after.mean():.1%}, a fall of {1 - share:.1%} "
        f"± {(after - share * before).sem() / before.mean():.1%}; "
        f"covered {covered(usual, taken_s):.0%} to {covered(live, taken_s):.0%}"
    )


def traffic(bench: Bench) -> None:
    with fresh_copy(bench) as conn:
        trips = direct_trips(conn, fixes := replayed_fixes(bench))
        trips = trips[trips.day < DAYS].groupby("day").head(TRIPS_PER_DAY)
        usual = first_routes(conn, trips)
        insert(conn, fixes)
        print(f"Taking in {len(fixes):,} positions: {measured(conn.info.dbname, 'live', '--once')}")
        conn.execute("VACUUM ANALYZE live_fix, traffic")
        live = first_routes(conn, trips)
        for day, of_day in trips.groupby("day"):
            compare(f"{26 + day:.0f} May", of_day, usual, live)
        compare("27 to 30 May", trips[trips.day > 0], usual, live)
        under_way(conn, fixes, trips.groupby("day").head(UNDER_WAY_PER_DAY))
        query_cost(conn, trips.head(TIMED_QUERIES))


def under_way(conn: Connection, fixes: pd.DataFrame, trips: pd.DataFrame) -> None:
    """From the fix that is nearest to each share of the trip's time, other than its first and last."""
    fixes = fixes.join(
        trips[["end_s", "to_lon", "to_lat"]].assign(start_s=trips.time_s), on="trip", how="inner"
    )
    done = (fixes.time_s - fixes.start_s) / (fixes.end_s - fixes.start_s)
    for share in 0.3, 0.5, 0.8:
        here = fixes.loc[abs(done[(done > 0) & (done < 1)] - share).groupby(fixes.trip).idxmin()]
        found, taken_s = (
            answers(conn, REST, here[["driver", "to_lon", "to_lat", "time_s"]]),
            here.end_s - here.time_s,
        )
        print(
            f"At {share:.0%} of the way, {found.median_s.count():,} of {len(here):,} trips: estimate over time taken "
            f"{(found.median_s / taken_s).median():.3f}, covered {covered(found, taken_s):.1%}"
        )


def query_cost(conn: Connection, trips: pd.DataFrame) -> None:
    """In turn with the same hours a week later, of which nothing is known."""
    cpu_s = np.zeros(2)
    for first in range(0, len(trips), 20):
        for weeks in 0, 1:
            asked = trips[first : first + 20].assign(time_s=trips.time_s + 7 * DAY_S * weeks)
            rows = asked[["lon", "lat", "to_lon", "to_lat", "time_s"]].to_numpy().tolist()
            cpu_s[weeks] += cpu_s_for(
                conn,
                lambda rows=rows: conn.cursor().executemany(FIRST_ROUTE.replace("k => 1", "k => 3"), rows),
            )
    print(
        f"rank_routes takes {1000 * cpu_s[0] / len(trips):.1f} ms of CPU with traffic, {cpu_s[0] / cpu_s[1] - 1:+.0%}"
    )


def stretched(bench: Bench) -> None:
    with fresh_copy(bench) as conn:
        fixes = replayed_fixes(bench)
        start_s = fixes.groupby("trip").time_s.transform("first")
        fixes = fixes[(start_s - FIRST_DAY_S) // DAY_S == ORDINARY_DAY]
        trips = direct_trips(conn, fixes)
        trips = trips[trips.time_s >= FIRST_DAY_S + ORDINARY_DAY * DAY_S + HOUR_S].head(STRETCHED_TRIPS)
        trips["end_s"] += (STRETCH - 1) * (trips.end_s - trips.time_s)
        usual = first_routes(conn, trips)
        # A stretched trip may run into its taxi's next, so each taxi becomes three.
        turn = (fixes.groupby("driver").trip.rank("dense") % 3).astype(str)
        insert(
            conn,
            fixes.assign(
                time_s=start_s + STRETCH * (fixes.time_s - start_s), driver=fixes.driver + "/" + turn
            ),
        )
        print(f"Taking in {len(fixes):,} positions: {measured(conn.info.dbname, 'live', '--once')}")
        compare(f"Simulated, {STRETCH} times as long", trips, usual, first_routes(conn, trips))


def jams(bench: Bench) -> None:
    """The middle of a trip's first route is jammed. Each taxi that drove there gives way to a simulated one."""
    jam_s, fixes = FIRST_DAY_S + ORDINARY_DAY * DAY_S + 18 * HOUR_S, replayed_fixes(bench)
    fixes = fixes[fixes.time_s.between(jam_s - HOUR_S, jam_s + HOUR_S / 3)]
    passes = """
        SELECT driver_id, date_part('epoch', min(recorded_at)) FROM live_fix
        WHERE %s = ANY (edge_ids) AND recorded_at > to_timestamp(%s) GROUP BY 1
    """
    with fresh_copy(bench) as conn:
        insert(conn, fixes)
        take_positions(conn)
        graph, trips, waits = load_graph(conn), direct_trips(conn, fixes).assign(time_s=jam_s), []
        for number in range(len(trips)):
            trip = trips[number : number + 1]
            route = np.array(first_routes(conn, trip).edge_ids.iloc[0], ndmin=1)
            if len(route) < 20 or (length_m := graph.length_m[route].cumsum())[-1] < 3 * JAM_M:
                continue
            off_middle_m = abs(length_m - length_m[-1] / 2)
            is_jammed, is_near = off_middle_m < JAM_M / 2, off_middle_m < JAM_M
            taxis = dict(conn.execute(passes, [int(route[off_middle_m.argmin()]), jam_s]))
            if (count := sum(at_s < jam_s + 600 for at_s in taxis.values())) < 5:
                continue
            with conn.transaction(force_rollback=True):
                conn.execute(
                    "DELETE FROM vehicle_position WHERE driver_id = ANY (%s) AND recorded_at > to_timestamp(%s)",
                    [list(taxis), jam_s],
                )
                factors = np.where(is_jammed, JAM_FACTOR, 1)[is_near]
                insert(
                    conn,
                    pd.concat(
                        simulated_drive(conn, f"for {taxi}", route[is_near].tolist(), at_s - 60, factors)
                        for taxi, at_s in taxis.items()
                    ),
                )
                take_positions(conn)
                later = first_routes(conn, trip.iloc[[0] * 20].assign(time_s=jam_s + 60 * np.arange(1, 21)))
            driven_m = [
                graph.length_m[np.intersect1d(edges, route[is_jammed])].sum() for edges in later.edge_ids
            ]
            waits.append(
                next((minute for minute, length in enumerate(driven_m, 1) if length < JAM_M / 2), np.inf)
            )
            print(f"Simulated jam with {count} taxis in its first ten minutes: avoided after {waits[-1]} min")
            if len(waits) == JAM_COUNT:
                break
        print(f"Avoided within ten minutes: {sum(wait <= 10 for wait in waits)} of {len(waits)}")


if __name__ == "__main__":
    run_rows(__doc__, traffic, stretched, jams, off_route, fleet)
