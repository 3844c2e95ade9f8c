"""How good are the times, the matrices and the export to OSRM, on a city's later trips?

    python -m benchmarks.dispatch DATABASE CITY_FOLDER [--part times|paths|matrix|large|export]

Prints the figures of docs/dispatch.md. `pathrank run` has finished in the database on that city's history.
`paths` needs a truth of lines, as porto_2014 has.
"""

import argparse
import tempfile
from pathlib import Path

import httpx
import numpy as np
import psutil
import shapely

import pathrank
from benchmarks.accuracy import scored
from benchmarks.speed_meters import Stopwatch
from pathrank import Answer, Query, Route
from pathrank.db import Connection
from tests.real_osrm import serving_export

SIDE, LARGE_SIDE, COMPARED_PAIRS, REPEATS = 100, 1000, 200, 3
FIRST_ROUTE = "SELECT travel_time_s FROM rank_routes(ST_Point(%s, %s), ST_Point(%s, %s), k => 1)"


def ends(queries: list[Query], count: int) -> tuple[np.ndarray, np.ndarray]:
    points = np.array([(one.from_lon, one.from_lat, one.to_lon, one.to_lat) for one in queries[:count]])
    return points[:, :2], points[:, 2:]


def coordinates(points: np.ndarray) -> str:
    return ";".join(f"{lon},{lat}" for lon, lat in points)


def times(conn: Connection, city: Path, queries: list[Query]) -> None:
    print(
        f"From the two ends, by {pathrank.get_model(conn).name}: {scored(city, pathrank.rank_queries(conn, queries))}"
    )


def paths(conn: Connection, city: Path, queries: list[Query]) -> None:
    driven = pathrank.read_proposals(city / "truth.geojson", time_zone="UTC")
    print(f"Along the driven routes: {scored(city, pathrank.rank_proposals(conn, driven, by='costs'))}")


def matrix(conn: Connection, city: Path, queries: list[Query]) -> None:
    origins, destinations = ends(queries, SIDE)
    options = {"sources": range(len(origins)), "destinations": range(len(origins), 2 * len(origins))}
    params = {name: ";".join(map(str, chosen)) for name, chosen in options.items()} | {
        "annotations": "duration,distance"
    }
    ours, theirs_s = Stopwatch(conn), []
    with tempfile.TemporaryDirectory() as folder:
        pathrank.export_osrm(conn, folder)
        with serving_export(Path(folder)) as (url, pid):
            table = f"{url}/table/v1/driving/{coordinates(np.r_[origins, destinations])}"
            for _ in range(REPEATS):
                with ours:
                    time_s = pathrank.travel_time_matrix(conn, origins, destinations).travel_time_s
                before_s = sum(psutil.Process(pid).cpu_times()[:2])
                httpx.get(table, params=params, timeout=60, trust_env=False).raise_for_status()
                theirs_s.append(sum(psutil.Process(pid).cpu_times()[:2]) - before_s)
    ours_s, osrm_s = ours.median().cpu_s, np.median(theirs_s)
    print(f"{SIDE} by {SIDE}: {ours_s:.2f} s of CPU, {ours_s / osrm_s:.1f} times OSRM's {osrm_s:.2f} s")
    gaps = [
        abs(time_s[row, column] / route_s - 1)
        for row, column in np.random.default_rng(0).integers(len(origins), size=(COMPARED_PAIRS, 2))
        for (route_s,) in conn.execute(FIRST_ROUTE, [*origins[row].tolist(), *destinations[column].tolist()])
    ]
    print(f"On {len(gaps)} of its pairs, it differs from rank_routes() by {np.mean(gaps):.1%} on average")


def large(conn: Connection, city: Path, queries: list[Query]) -> None:
    with pathrank.connect(conn.info.dbname) as fresh:
        with Stopwatch(fresh) as watch:
            time_s = pathrank.travel_time_matrix(fresh, *ends(queries, LARGE_SIDE)).travel_time_s
        status = Path(f"/proc/{fresh.info.backend_pid}/status").read_text()
    peak_mb = int(status.split("VmHWM:")[1].split()[0]) / 1024
    print(f"{time_s.size:,} pairs: {watch.total()}, and at most {peak_mb:.0f} MB in the server's session")


def export(conn: Connection, city: Path, queries: list[Query]) -> None:
    """One export serves all departures, so ours are asked for any time too."""
    queries = [Query(one.name, one.from_lon, one.from_lat, one.to_lon, one.to_lat) for one in queries]
    ours, theirs = pathrank.rank_queries(conn, queries, by="costs"), []
    with tempfile.TemporaryDirectory() as folder, httpx.Client(trust_env=False) as http:
        pathrank.export_osrm(conn, folder)
        with serving_export(Path(folder)) as (url, _):
            for one in queries:
                path = f"{url}/route/v1/driving/{coordinates(np.concatenate(ends([one], 1)))}"
                found = (
                    http.get(path, params={"overview": "full", "geometries": "geojson"})
                    .json()
                    .get("routes", [])
                )
                routes = [
                    Route(
                        1,
                        "osrm",
                        None,
                        None,
                        route["distance"],
                        route["duration"],
                        0,
                        shapely.geometry.shape(route["geometry"]),
                    )
                    for route in found
                ]
                theirs.append(Answer(one, routes))
    firsts = [
        [one.routes[0].travel_time_s for one in pair]
        for pair in zip(ours, theirs, strict=True)
        if all(one.routes for one in pair)
    ]
    ours_s, theirs_s = np.transpose(firsts)
    print(
        f"top1: {scored(city, theirs)['top1']:.3f} by OSRM, and {scored(city, ours)['top1']:.3f} by the costs"
    )
    gap, bias = np.mean(abs(theirs_s / ours_s - 1)), theirs_s.sum() / ours_s.sum() - 1
    print(f"Durations differ by {gap:.1%} on average, and in sum by {bias:+.1%}")


PARTS = {part.__name__: part for part in (times, paths, matrix, large, export)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("database")
    parser.add_argument("city", type=Path)
    parser.add_argument("--part", choices=PARTS, action="append")
    arguments = parser.parse_args()
    queries = pathrank.read_queries(arguments.city / "queries.csv", time_zone="UTC")
    with pathrank.connect(arguments.database) as conn:
        for name in arguments.part or PARTS:
            PARTS[name](conn, arguments.city.resolve(), queries)


if __name__ == "__main__":
    main()
