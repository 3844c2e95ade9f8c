"""What the live benchmarks replay: San Francisco's last days, and simulated drives."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import shapely

from benchmarks.bench import Bench
from benchmarks.meters import command
from pathrank.db import Connection, connect, scalar
from pathrank.live.profile import learn_profile
from pathrank.network.graph import load_graph, to_metres

ZONE = "America/Los_Angeles"
FIRST_DAY_S, DAY_S, HOUR_S = pd.Timestamp("2008-05-26", tz=ZONE).timestamp(), 86400, 3600
NOISE_M = 10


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
