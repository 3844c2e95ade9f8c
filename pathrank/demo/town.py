"""A simulated town, written as the two files that a user would bring: an OSM map and a CSV of fixes."""

import csv
from collections.abc import Iterable
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import Literal

import numpy as np
import osmium
import pyproj
from osmium.osm.mutable import Node, Relation, Way

from pathrank.arrays import Floats, Ints
from pathrank.demo.drivers import SimulatedTrip, Traffic
from pathrank.demo.streets import Link, lay_out

RADIUS_M = {"full": 2300, "small": 800}
# Out at sea, so that no one takes it for a real place, and where local time is UTC.
_PLANE = pyproj.Proj(proj="sterea", lon_0=-5, lat_0=45.5, ellps="WGS84")


def new_town(seed: int, size: Literal["full", "small"]) -> tuple[list[Link], Traffic]:
    rng = np.random.default_rng(seed)
    links = lay_out(rng, RADIUS_M[size])
    return links, Traffic(rng, links, RADIUS_M[size])


def write_town(
    folder: Path, *, seed: int = 0, trips: int = 1500, size: Literal["full", "small"] = "full"
) -> tuple[Path, Path]:
    """Write the roads and the trips into `folder`, and return their paths. One seed gives one town."""
    links, traffic = new_town(seed, size)
    folder.mkdir(parents=True, exist_ok=True)
    roads_file, trips_file = folder / "simulated-town.osm.pbf", folder / "simulated-trips.csv"
    write_roads(roads_file, links, traffic.banned_left_turns)
    write_trips(trips_file, traffic.trips(trips))
    return roads_file, trips_file


def to_lon_lat(xy_m: Floats) -> list[tuple[float, float]]:
    lons, lats = _PLANE(xy_m[:, 0].tolist(), xy_m[:, 1].tolist(), inverse=True)
    return list(zip(lons, lats, strict=True))


def write_roads(path: Path, links: list[Link], banned_left_turns: Ints) -> None:
    """Junction j is node j + 1, and link i is way i + 1."""
    inner_ids = count(max(max(link.source, link.target) for link in links) + 2)
    way_nodes = [[k.source + 1, *(next(inner_ids) for _ in k.xy_m[1:-1]), k.target + 1] for k in links]
    points = to_lon_lat(np.concatenate([link.xy_m for link in links]))
    places = dict(zip((node for nodes in way_nodes for node in nodes), points, strict=True))
    with osmium.SimpleWriter(str(path.resolve()), overwrite=True) as writer:
        for node in sorted(places):
            writer.add_node(Node(id=node, location=places[node]))
        for way, (link, nodes) in enumerate(zip(links, way_nodes, strict=True), 1):
            tags = {
                "highway": link.street.highway,
                "name": link.street.name,
                "maxspeed": str(link.street.limit_kmh),
                "oneway": "yes" if link.street.is_one_way else "no",
            }
            writer.add_way(Way(id=way, nodes=nodes, tags=tags))
        for relation, (from_edge, to_edge) in enumerate(banned_left_turns.tolist(), 1):
            is_backward, from_link = divmod(from_edge, len(links))
            members = [
                ("w", from_link + 1, "from"),
                ("n", way_nodes[from_link][0 if is_backward else -1], "via"),
                ("w", to_edge % len(links) + 1, "to"),
            ]
            tags = {"type": "restriction", "restriction": "no_left_turn"}
            writer.add_relation(Relation(id=relation, members=members, tags=tags))


def write_trips(path: Path, trips: Iterable[SimulatedTrip], first_number: int = 1) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["trip_id", "driver_id", "time", "lon", "lat"])
        for number, trip in enumerate(trips, first_number):
            names = f"trip-{number:04}", f"driver-{trip.driver + 1:02}"
            for time_s, (lon, lat) in zip(
                trip.fix_times_s.tolist(), to_lon_lat(trip.fixes_xy_m), strict=True
            ):
                time = trip.depart_at + timedelta(seconds=time_s)
                writer.writerow([*names, f"{time.isoformat()}Z", f"{lon:.6f}", f"{lat:.6f}"])
