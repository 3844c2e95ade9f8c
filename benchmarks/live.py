"""What do live positions gain? San Francisco is learned up to 25 May 2008, and its next five days are replayed.

    python -m benchmarks.live DATA [traffic] [stretched] [jams] [off-route] [fleet]

Prints the figures of docs/live.md. Queries are a fixed random sample of the direct trips: near the map's roads, with
800 m or more between their ends, and at most twice as long as that.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psutil
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from benchmarks.bench import Bench, run_rows
from benchmarks.meters import SESSIONS, command, cpu_s_for, cpu_s_of, measured
from pathrank import take_positions
from pathrank.db import Connection, connect, scalar
from pathrank.live.profile import learn_profile
from pathrank.match import match_tracks, prepare
from pathrank.network.graph import load_graph, to_metres

ZONE = "America/Los_Angeles"
FIRST_DAY_S, DAY_S, HOUR_S = pd.Timestamp("2008-05-26", tz=ZONE).timestamp(), 86400, 3600
DAYS, ORDINARY_DAY = 5, 2  # the first is a holiday
TRIPS_PER_DAY, FOLLOWED_TRIPS, TIMED_QUERIES = 700, 600, 100
STRETCH, JAM_FACTOR, JAM_M, JAM_COUNT, NOISE_M = 1.4, 4, 600, 10, 10
STRETCHED_TRIPS, UNDER_WAY_PER_DAY, SET_UP_WITHIN_S = 500, 160, 1800
VEHICLES, REPORT_EVERY_S, WARM_UP_S, WATCHED_S = 500, 5, 90, 120
FIRST_ROUTE = """
    SELECT travel_time_s, travel_time_p10_s, travel_time_p90_s, edge_ids
    FROM rank_routes(ST_Point(%s, %s), ST_Point(%s, %s), to_timestamp(%s), k => 1)
"""
REST = """
    SELECT travel_time_s, travel_time_p10_s, travel_time_p90_s, edge_ids
    FROM remaining_routes(%s, ST_Point(%s, %s), to_timestamp(%s), k => 1)
"""


def all_fixes(bench: Bench) -> duckdb.DuckDBPyRelation:
    return duckdb.read_parquet(str(bench.data / "san_francisco" / "fixes-*.parquet"))


def learned(bench: Bench) -> str:
    with (
        connect(database := f"{bench.prefix}_before_replay") as conn,
        tempfile.TemporaryDirectory() as folder,
    ):
        if not scalar(conn, "SELECT EXISTS (SELECT FROM model WHERE name = 'default')"):
            all_fixes(bench).filter(f"time < {FIRST_DAY_S}").write_parquet(
                file := str(Path(folder) / "fixes.parquet")
            )
            roads = bench.data / "san_francisco" / "roads.geojson"
            subprocess.run(
                command(database, "run", roads, file, "--trip-flag", "occupied"),
                check=True,
                stdout=sys.stderr,
            )
        if not scalar(conn, "SELECT count(*) FROM live_profile"):
            print(f"Chosen from the history: {learn_profile(conn)}")
    return database


@contextmanager
def fresh_copy(bench: Bench) -> Iterator[Connection]:
    with connect(bench.new_database("replay", learned(bench))) as conn:
        yield conn


def replayed_fixes(bench: Bench) -> pd.DataFrame:
    """The occupied ones, each with the number of its trip."""
    fixes = all_fixes(bench).filter(f"time >= {FIRST_DAY_S}").order("cab_id, time").df()
    fixes = fixes.rename(columns={"cab_id": "driver", "time": "time_s"}).astype(
        {"driver": str, "time_s": float}
    )
    fixes["trip"] = (
        (fixes.occupied != fixes.occupied.shift()) | (fixes.driver != fixes.driver.shift())
    ).cumsum()
    return fixes[fixes.occupied.astype(bool)]


def direct_trips(conn: Connection, fixes: pd.DataFrame) -> pd.DataFrame:
    """In a fixed random order."""
    graph = load_graph(conn)
    xy = to_metres(graph.centre_lon, graph.centre_lat, fixes[["lon", "lat"]].to_numpy())
    edge = np.repeat(np.arange(len(graph.length_m)), np.diff(graph.point_starts))
    roads = shapely.STRtree(
        shapely.linestrings(graph.point_xy_m, indices=np.unique(edge, return_inverse=True)[1])
    )
    is_near = np.isin(np.arange(len(xy)), roads.query_nearest(shapely.points(xy), 100, all_matches=False)[0])
    fixes = fixes.assign(x=xy[:, 0], y=xy[:, 1], is_near=is_near)
    steps = fixes.groupby("trip")[["x", "y", "time_s"]].diff()
    grouped = fixes.assign(step_m=np.hypot(steps.x, steps.y), gap_s=steps.time_s).groupby("trip")
    trips, last = grouped.first(), grouped.last()
    trips = trips.assign(
        to_lon=last.lon, to_lat=last.lat, end_s=last.time_s, day=(trips.time_s - FIRST_DAY_S) // DAY_S
    )
    straight_m = np.hypot(last.x - trips.x, last.y - trips.y)
    is_direct = grouped.is_near.all() & (straight_m >= 800) & (grouped.step_m.sum() <= 2 * straight_m)
    return trips[is_direct & (grouped.gap_s.max() <= 300) & (grouped.size() > 2)].sample(
        frac=1, random_state=0
    )


def insert(conn: Connection, fixes: pd.DataFrame, *, analyze: bool = True) -> None:
    if fixes.empty:
        return
    fixes = fixes.sort_values("time_s", kind="stable")
    times = pd.to_datetime(fixes.time_s, unit="s").astype(str)
    lines = (
        fixes.driver
        + "\t"
        + times
        + " UTC\tPOINT("
        + fixes.lon.astype(str)
        + " "
        + fixes.lat.astype(str)
        + ")\n"
    )
    with conn.cursor().copy("COPY vehicle_position FROM STDIN") as copy:
        copy.write("".join(lines))
    if analyze:
        conn.execute("ANALYZE live_fix")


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


def simulated_drive(
    conn: Connection,
    driver: str,
    edge_ids: list[int],
    start_s: float,
    factors: np.ndarray | float = 1,
    every_s: int = 60,
) -> pd.DataFrame:
    """Noisy fixes from the middle of the first edge to that of the last, at the usual pace times the edges' factors."""
    graph, rng = load_graph(conn), np.random.default_rng(int(start_s))
    usual = "SELECT ARRAY(SELECT time_s FROM _piece_times(%s::integer[], 0, 1, _timing_at(to_timestamp(%s))))"
    spent_s = np.maximum(scalar(conn, usual, [edge_ids, start_s]), 0.1) * factors
    junctions_s = np.r_[0, spent_s.cumsum()] - spent_s[0] / 2
    times_s = np.r_[np.arange(0, end_s := junctions_s[-1] - spent_s[-1] / 2, every_s), end_s]
    points = np.concatenate(
        [np.arange(graph.point_starts[edge], graph.point_starts[edge + 1]) for edge in edge_ids]
    )
    along_m = np.r_[0, np.hypot(*np.diff(graph.point_xy_m[points], axis=0).T).cumsum()]
    fixes_m = np.interp(times_s, junctions_s, np.r_[0, graph.length_m[edge_ids].cumsum()])
    lon, lat = (
        np.interp(fixes_m, along_m, axis) + rng.normal(0, NOISE_M / 1e5, len(times_s))
        for axis in graph.point_lon_lat[points].T
    )
    return pd.DataFrame({"driver": driver, "time_s": start_s + times_s, "lon": lon, "lat": lat})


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


if __name__ == "__main__":
    run_rows(__doc__, traffic, stretched, jams, off_route, fleet)
