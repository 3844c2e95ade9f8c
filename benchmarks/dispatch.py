"""How good are the times, the matrices and the export to OSRM, on a city's later trips?

    python -m benchmarks.dispatch DATABASE CITY_FOLDER [--part times|paths|sums|weekend|matrix|large|export]

Prints the figures of docs/dispatch.md. `pathrank run` has finished in the database on that city's history.
`paths` and `weekend` need a truth of lines, as porto_2014 has.
"""

import argparse
from functools import partial
from pathlib import Path

import httpx
import numpy as np
from shapely.geometry import shape

import pathrank
from benchmarks.accuracy import city_queries, scored
from benchmarks.bench import serving_osrm
from benchmarks.meters import cpu_s_for, cpu_s_of
from benchmarks.times import sums, weekend
from pathrank import Answer, Query, Route
from pathrank.db import Connection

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
    sources, targets = (";".join(map(str, half)) for half in np.arange(2 * len(origins)).reshape(2, -1))
    params = {"sources": sources, "destinations": targets, "annotations": "duration,distance"}
    without_range = partial(pathrank.travel_time_matrix, conn, origins, destinations, with_range=False)
    time_s, ours_s = without_range().travel_time_s, cpu_s_for(conn, without_range)
    with_range_s = cpu_s_for(conn, partial(without_range, with_range=True))
    with serving_osrm(conn) as (url, pid):
        table, before_s = f"{url}/table/v1/driving/{coordinates(np.r_[origins, destinations])}", cpu_s_of(pid)
        for _ in range(REPEATS):
            httpx.get(table, params=params, timeout=60, trust_env=False).raise_for_status()
        osrm_s = (cpu_s_of(pid) - before_s) / REPEATS
    print(f"{SIDE} by {SIDE}: {ours_s:.2f} s of CPU, {ours_s / osrm_s:.1f} times OSRM's {osrm_s:.2f} s")
    print(f"With the range: {with_range_s:.2f} s")
    gaps = [
        abs(time_s[row, column] / route_s - 1)
        for row, column in np.random.default_rng(0).integers(len(origins), size=(COMPARED_PAIRS, 2))
        for (route_s,) in conn.execute(FIRST_ROUTE, [*origins[row].tolist(), *destinations[column].tolist()])
    ]
    print(f"On {len(gaps)} of its pairs, it differs from rank_routes() by {np.mean(gaps):.1%} on average")


def large(conn: Connection, city: Path, queries: list[Query]) -> None:
    origins, destinations = ends(queries, LARGE_SIDE)
    with pathrank.connect(conn.info.dbname) as fresh:
        cpu_s = cpu_s_for(
            fresh, lambda: pathrank.travel_time_matrix(fresh, origins, destinations, with_range=False)
        )
        status = Path(f"/proc/{fresh.info.backend_pid}/status").read_text()
    peak_mb = int(status.split("VmHWM:")[1].split()[0]) / 1024
    print(
        f"{len(origins) ** 2:,} pairs: {cpu_s:.0f} s of CPU, and at most {peak_mb:.0f} MB in the server's session"
    )


def export(conn: Connection, city: Path, queries: list[Query]) -> None:
    """One export serves all departures, so ours are asked for any time too."""
    queries = [Query(one.name, one.from_lon, one.from_lat, one.to_lon, one.to_lat) for one in queries]
    ours, theirs = pathrank.rank_queries(conn, queries, by="costs"), []
    params = {"overview": "full", "geometries": "geojson"}
    with serving_osrm(conn) as (url, _), httpx.Client(params=params, trust_env=False) as http:
        for one in queries:
            reply = http.get(f"{url}/route/v1/driving/{coordinates(np.concatenate(ends([one], 1)))}").json()
            routes = [
                Route(
                    1, "osrm", None, None, route["distance"], route["duration"], 0, shape(route["geometry"])
                )
                for route in reply.get("routes", [])
            ]
            theirs.append(Answer(one, routes))
    firsts = [
        (our.routes[0].travel_time_mean_s, their.routes[0].travel_time_s)
        for our, their in zip(ours, theirs, strict=True)
        if our.routes and their.routes
    ]
    ours_s, theirs_s = np.transpose(firsts)
    print(
        f"top1: {scored(city, theirs)['top1']:.3f} by OSRM, and {scored(city, ours)['top1']:.3f} by the costs"
    )
    gap, bias = np.mean(abs(theirs_s / ours_s - 1)), theirs_s.sum() / ours_s.sum() - 1
    print(f"Durations differ by {gap:.1%} on average, and in sum by {bias:+.1%}")


PARTS = {part.__name__: part for part in (times, paths, sums, weekend, matrix, large, export)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("database")
    parser.add_argument("city", type=Path)
    parser.add_argument("--part", choices=PARTS, action="append")
    arguments = parser.parse_args()
    queries = city_queries(arguments.city)
    with pathrank.connect(arguments.database) as conn:
        for name in arguments.part or PARTS:
            PARTS[name](conn, arguments.city.resolve(), queries)


if __name__ == "__main__":
    main()
