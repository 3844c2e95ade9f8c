"""Candidates in bulk, beside pgr_KSP, OSRM's alternatives and AequilibraE's route choice sets.

All get the same ends: the junctions where a driven route begins and ends.
"""

import time
from collections import defaultdict
from collections.abc import Callable

import httpx
import numpy as np
from psycopg.types.json import Jsonb

import pathrank
from benchmarks.bench import Bench, serving_osrm
from benchmarks.speed_queries import KSP, Trip, sample_trips
from pathrank.candidates.stage import DEFAULT_STRATEGY
from pathrank.db import Connection, connect, scalar
from pathrank.match import match_line
from pathrank.network.graph import load_graph
from pathrank.rankers.models import Model

# Every path is taken to start and end where the trip did, if it has that edge.
SIMILARITY = """
    SELECT path_similarity(
        path, edge_ids, CASE WHEN path[1] = edge_ids[1] THEN start_fraction ELSE 0 END,
        CASE WHEN path[cardinality(path)] = edge_ids[cardinality(edge_ids)] THEN end_fraction ELSE 1 END,
        start_fraction, end_fraction
    )
    FROM driven_route, CAST(%s AS integer[]) AS path WHERE trip_id = %s
"""
JUNCTIONS = """
    SELECT source, ST_X(ST_StartPoint(geom)), ST_Y(ST_StartPoint(geom)) FROM edge
    UNION SELECT target, ST_X(ST_EndPoint(geom)), ST_Y(ST_EndPoint(geom)) FROM edge
"""
OUR_PATHS = """
    SELECT query_number, edge_ids FROM _find_candidates(ARRAY(
        SELECT _question(
            ST_Point(from_lon, from_lat, 4326), ST_Point(to_lon, to_lat, 4326), NULL, NULL, NULL, NULL, NULL, trip_id
        )
        FROM unnest(%s::bigint[], %s::float8[], %s::float8[], %s::float8[], %s::float8[])
            AS trip (trip_id, from_lon, from_lat, to_lon, to_lat)
    ), %s, %s)
"""
LINKS = """
    SELECT id AS link_id, source AS a_node, target AS b_node, 1 AS direction, cost_s[1]::float8 AS cost, 'c' AS modes
    FROM edge JOIN edge_cost ON edge_id = id WHERE cost_set_id = %s AND id = original_id
"""
Paths = list[list[int]]
Places = dict[int, tuple[float, float]]  # by junction


def report(conn: Connection, name: str, trips: list[Trip], found: list[Paths], each_ms: float) -> None:
    best = [
        max((scalar(conn, SIMILARITY, [path, trip.id]) for path in paths), default=0)
        for trip, paths in zip(trips, found, strict=True)
    ]
    print(
        f"  {name}: {each_ms:.1f} ms a trip; {np.mean([len(paths) for paths in found]):.1f} paths, "
        f"the best {np.mean(best):.3f} ± {np.std(best) / len(best) ** 0.5:.3f}"
    )


def timed(find: Callable[[Trip], list], trips: list[Trip]) -> tuple[list, float]:
    started = time.perf_counter()
    return [find(trip) for trip in trips], 1000 * (time.perf_counter() - started) / len(trips)


def ours(
    conn: Connection, trips: list[Trip], places: Places, cost_set_id: int
) -> tuple[dict[int, Paths], float]:
    """The paths by trip, and the time for each."""
    rows = [(trip.id, *places[trip.junctions[0]], *places[trip.junctions[1]]) for trip in trips]
    found, started = defaultdict(list), time.perf_counter()
    for number, path in conn.execute(
        OUR_PATHS, [*map(list, zip(*rows, strict=True)), cost_set_id, Jsonb(DEFAULT_STRATEGY)]
    ):
        found[trips[number - 1].id].append(path)
    return found, 1000 * (time.perf_counter() - started) / len(trips)


def osrm(conn: Connection, trips: list[Trip], places: Places, model: Model) -> None:
    def ends(trip: Trip) -> str:
        return ";".join("{},{}".format(*places[junction]) for junction in trip.junctions)

    params = {"alternatives": "3", "overview": "full", "geometries": "geojson"}
    with conn.transaction(force_rollback=True), httpx.Client(params=params, trust_env=False) as http:
        conn.execute("UPDATE model SET is_active = false")
        conn.execute("UPDATE model SET is_active = true WHERE id = %s", [model.id])
        with serving_osrm(conn) as (url, _):
            replies, each_ms = timed(
                lambda trip: http.get(f"{url}/route/v1/driving/{ends(trip)}").json(), trips
            )
    graph = load_graph(conn)
    matches = [
        [match_line(graph, np.array(route["geometry"]["coordinates"])) for route in reply.get("routes", [])]
        for reply in replies
    ]
    found = [[list(map(int, one.edge_ids)) for one in some if not isinstance(one, str)] for some in matches]
    report(conn, f"OSRM, by {model.name}", trips, found, each_ms)


def aequilibrae(
    conn: Connection, trips: list[Trip], tests: list[Trip], model: Model, path_count: int
) -> None:
    import pandas as pd
    from aequilibrae.route_choice import RouteChoice
    from aequilibrae.routing.network import Network

    rows = conn.execute(LINKS, [model.cost_set_id])
    links = pd.DataFrame(rows.fetchall(), columns=[column.name for column in rows.description])
    centroids = np.unique([trip.junctions for trip in trips])
    options = {"compact": True, "remove_dead_ends": True, "block_centroid_flows": False}
    choice = RouteChoice(Network(links, modes="c", centroids=centroids).build_graph("c", "cost", **options))
    choice.set_cores(1)
    for algorithm, penalty in ("link-penalisation", 1.1), ("bfsle", 1.0):
        choice.set_choice_set_generation(algorithm, max_routes=path_count, penalty=penalty)
        choice.prepare(list({trip.junctions for trip in trips if len(set(trip.junctions)) == 2}))
        started = time.perf_counter()
        choice.execute(perform_assignment=False)
        each_ms, by_ends = 1000 * (time.perf_counter() - started) / len(trips), defaultdict(list)
        for *ends, path in choice.get_results()[["origin id", "destination id", "route set"]].to_numpy():
            by_ends[tuple(ends)].append(path.tolist())
        found = [by_ends[trip.junctions] for trip in tests]
        report(conn, f"AequilibraE's {algorithm}, by {model.name}", tests, found, each_ms)


def candidates(bench: Bench) -> None:
    with connect(bench.learned("porto")) as conn:
        trips, tests = sample_trips(conn, most=None), sample_trips(conn, "test", most=None)
        places = {junction: (lon, lat) for junction, lon, lat in conn.execute(JUNCTIONS)}
        model = pathrank.get_model(conn, "costs-held-out")
        print(
            f"Candidates in Porto on one core, for {len(trips):,} trips, with the similarity of {len(tests)} test trips"
        )

        def ksp(trip: Trip) -> Paths:
            return [path for (path,) in conn.execute(KSP, trip.junctions)]

        report(conn, "pgr_KSP", tests, *timed(ksp, tests))
        by_trip, each_ms = ours(conn, trips, places, model.cost_set_id)
        found = [by_trip[trip.id] for trip in tests]
        report(conn, "PathRank", tests, found, each_ms)
        osrm(conn, tests, places, model)
        aequilibrae(conn, trips, tests, model, round(np.mean([len(paths) for paths in found])))
