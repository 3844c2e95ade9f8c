"""Every SQL function, HTTP service and command, with like questions on a small fleet, a large one and a large map."""

import math
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from benchmarks.bench import Bench
from benchmarks.meters import command
from pathrank.db import Connection, connect
from tests.serving import serving

REPEATS = 7  # PostgreSQL settles on a plan at the sixth call
# A trip of about 3 km, and ten places along others that start near it.
QUESTION = """
    WITH chosen AS (
        SELECT trip.id, name, driver_id, driven.origin, driven.destination, edge_ids
        FROM driven_route AS driven JOIN trip ON trip.id = trip_id
        WHERE leg = 0 AND trip_id IN (SELECT trip_id FROM current_ranking)
        ORDER BY abs(ST_DistanceSphere(driven.origin, driven.destination) - 3000), name LIMIT 1
    )
    SELECT id AS trip_id, coalesce(driver_id, 'van') AS driver, origin::text, destination::text, edge_ids,
           ST_X(origin) || ',' || ST_Y(origin) AS start, ST_X(destination) || ',' || ST_Y(destination) AS end,
           ARRAY(
               SELECT ST_X(place) || ',' || ST_Y(place) FROM edge, ST_StartPoint(geom) AS place
               WHERE component = 1 AND ST_DWithin(geom, origin, 0.015) ORDER BY md5(place::text) LIMIT 10
           ) AS places,
           ARRAY(
               SELECT ST_X(ST_EndPoint(geom)) || ',' || ST_Y(ST_EndPoint(geom))
               FROM unnest(edge_ids) WITH ORDINALITY AS step (id) JOIN edge USING (id) ORDER BY ordinality
           ) AS track
    FROM chosen
"""
POSITIONS = """
    INSERT INTO vehicle_position (driver_id, recorded_at, geom)
    SELECT %(driver)s, now() - interval '20 s' * (5 - ordinality), ST_EndPoint(geom)
    FROM unnest((%(edge_ids)s::integer[])[:4]) WITH ORDINALITY AS step (id) JOIN edge USING (id)
"""
ENDS = "%(origin)s::geometry, %(destination)s::geometry"
PLACES = "ARRAY(SELECT ST_SetSRID(one::point::geometry, 4326) FROM unnest(%(places)s::text[]) AS one)"
FUNCTIONS = {
    "rank_routes": ENDS,
    "diverse_paths": ENDS,
    "why_no_route": ENDS,
    "latest_departure": f"{ENDS}, now() + interval '1 day'",
    "travel_time_matrix": f"{PLACES}, {PLACES}",
    "tour_legs": PLACES,
    "reachable_area": "%(origin)s::geometry, 300",
    "remaining_routes": "%(driver)s, %(destination)s::geometry",
    "path_similarity": "%(edge_ids)s::integer[], %(edge_ids)s::integer[]",
    "road_traffic_at": "now()",
    "closed_edges": "",
    "time_slot": "now()",
}
URLS = """
    /api/routes?from={start}&to={end} /api/routes?why=true&from={start}&to={end} /api/tour?stops={stops}
    /api/area?from={start}&seconds=300 /api/remaining_routes?driver_id={driver}&to={end}
    /route/v1/car/{start};{end}?steps=true /table/v1/car/{stops} /nearest/v1/car/{start} /match/v1/car/{fixes}
    /tiles/14/{tile_14}.mvt /tiles/11/{tile_11}.mvt /api/trips /api/trips?search=17 /api/trips/{trip_id}
    /api/streets?search=street /api/streets/nearest?lon={lon}&lat={lat} /api/network /api/version /api/departure
    /api/closures /api/fleet /api/models /api/upkeep /api/quality /api/traffic /api/journeys /health /metrics
"""
COMMANDS = """
    rank --from={start} --to={end}; rank --by costs --from={start} --to={end};
    matrix --places {folder}/places.csv --output -; tour --places {folder}/places.csv; status; status --check;
    models; loads; live --once; score; update; forget --driver {driver} --dry-run; export osrm {folder}/osrm;
    export trips {folder}/trips.parquet; export choices {folder}/choices.csv --most-trips 300;
    preferences --most-trips 300; evaluate --most-trips 300; activate costs; rollback; prune
"""


def question(conn: Connection) -> dict[str, Any]:
    found = conn.execute(QUESTION)
    asked = dict(zip((column.name for column in found.description), found.fetchone(), strict=True))
    lon, lat = map(float, asked["start"].split(","))
    east, south = (lon + 180) / 360, (1 - math.asinh(math.tan(math.radians(lat))) / math.pi) / 2
    tiles = {f"tile_{zoom}": f"{int(east * 2**zoom)}/{int(south * 2**zoom)}" for zoom in (11, 14)}
    return (
        asked
        | tiles
        | {"lon": lon, "lat": lat, "stops": ";".join(asked["places"]), "fixes": ";".join(asked["track"])}
    )


def median_ms(work: Callable[[], object], repeats: int = REPEATS) -> float:
    times_s = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - started)
    return 1000 * float(np.median(times_s))


def timings(database: str) -> Iterator[tuple[str, float]]:
    with connect(database) as conn:
        asked = question(conn)
        conn.execute(POSITIONS, asked)
        for name, arguments in FUNCTIONS.items():
            yield f"{name}()", median_ms(partial(conn.execute, f"SELECT * FROM {name}({arguments})", asked))
    with serving(database, "--by", "default") as server, httpx.Client(timeout=60, trust_env=False) as http:
        for url in URLS.split():
            yield url, median_ms(lambda url=url: http.get(server + url.format(**asked)).raise_for_status())
    with tempfile.TemporaryDirectory() as folder:
        rows = (f"{number},{place}\n" for number, place in enumerate(asked["places"]))
        Path(folder, "places.csv").write_text("".join(["place_id,lon,lat\n", *rows]))
        for line in map(str.strip, COMMANDS.split(";")):
            words = command(database, *line.format(folder=folder, **asked).split())
            yield line, median_ms(partial(subprocess.run, words, check=True, capture_output=True), repeats=1)


def interfaces(bench: Bench) -> None:
    """Run the row `inside` first, for Chicago's trips within a generated region."""
    sources = bench.learned("chicago"), bench.learned("san_francisco"), f"{bench.prefix}_inside"
    columns = [dict(timings(bench.new_database("interfaces", source))) for source in sources]
    print("Milliseconds in Chicago, in San Francisco, and in Chicago within a region")
    for name in columns[0]:
        print(*(f"{column[name]:8,.0f}" for column in columns), name)
