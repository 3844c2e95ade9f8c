"""A generated region: towns with streets and main roads, joined by country roads and motorways."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import Delaunay, distance_matrix

from pathrank.network.area import METRES_PER_DEGREE

BLOCK_M = 110
EDGES_PER_JUNCTION = 3.3  # about, as some streets are one-way or missing
JUNCTIONS_A_KM2 = 22  # over the whole region

Road = tuple[str, str, np.ndarray]  # class, oneway, points in metres


class Town:
    """A skewed grid in a circle. Every 12th street is a primary road, and every 4th a tertiary one."""

    def __init__(self, centre_m: np.ndarray, radius_m: float, random: np.random.Generator) -> None:
        self.centre_m, self.radius_m, self.random = centre_m, radius_m, random
        steps = np.arange(-(half := int(radius_m / BLOCK_M)), half + 1)
        grid = steps[:, None] + 1j * steps
        self.steps, self.is_inside = steps, np.abs(grid) <= half + 0.5
        grid = grid + random.uniform(-0.25, 0.25, (*grid.shape, 2)) @ [1, 1j]
        self.junctions = complex(*centre_m) + BLOCK_M * grid * np.exp(1j * random.uniform(0, np.pi))
        self.gates = self.junctions[self.is_inside & ((steps[:, None] % 12 == 0) | (steps % 12 == 0))]

    def roads(self) -> Iterator[Road]:
        for junctions in self.junctions, self.junctions.T:
            for step, line, is_inside in zip(self.steps, junctions, self.is_inside, strict=True):
                points = line[is_inside]
                if step % 4 == 0:
                    yield "tertiary" if step % 12 else "primary", "no", points
                    continue
                oneway = {1: "yes", 5: "-1"}.get(step % 8, "no")
                for piece in np.split(points, np.flatnonzero(self.random.random(len(points)) < 0.08)):
                    yield "residential", oneway, piece

    def gate(self, toward: complex) -> complex:
        return self.gates[np.abs(self.gates - toward).argmin()]


class City:
    """A real map in the region's middle, entered at its junctions."""

    def __init__(self, gates: np.ndarray) -> None:
        self.centre_m, self.radius_m, self.gates = np.zeros(2), float(np.abs(gates).max()), gates

    def roads(self) -> Iterator[Road]:
        return iter(())

    gate = Town.gate


def region_roads(edge_count: int, city: City | None = None) -> list[Road]:
    random, junctions = np.random.default_rng(0), edge_count / EDGES_PER_JUNCTION
    side_m = 1000 * np.sqrt(junctions / JUNCTIONS_A_KM2)
    # Sizes fall off by rank, as real towns' do.
    shares = 1 / (np.arange(int(junctions / 1200)) + 4)
    towns: list[Town | City] = [city] if city else []
    for radius_m in BLOCK_M * np.sqrt(junctions * shares / shares.sum() / np.pi):
        while True:
            centre_m = random.uniform(-side_m / 2, side_m / 2, 2)
            if all(np.hypot(*(centre_m - one.centre_m)) > radius_m + one.radius_m + 1200 for one in towns):
                break
        towns.append(Town(centre_m, radius_m, random))
    centres = np.array([town.centre_m for town in towns])
    roads = [road for town in towns for road in town.roads()]

    def winding(start: complex, end: complex) -> np.ndarray:
        share = np.linspace(0, 1, 2 + int(abs(end - start) / 400))
        points = start + (end - start) * (share + 1j * random.normal(0, 0.06) * np.sin(np.pi * share))
        return np.r_[start, points[1:-1], end]

    for a, b in _neighbours(centres):
        ends = towns[a].gate(complex(*centres[b])), towns[b].gate(complex(*centres[a]))
        roads.append(("primary" if min(a, b) < len(towns) / 5 else "secondary", "no", winding(*ends)))
    large = towns[: max(4, len(towns) // 12)]
    exits = [complex(*town.centre_m) + town.radius_m + 600 for town in large]
    roads += [("primary", "no", np.array([town.gate(at), at])) for town, at in zip(large, exits, strict=True)]
    apart_m = distance_matrix(centres[: len(large)], centres[: len(large)])
    longest_m = coo_array(minimum_spanning_tree(apart_m)).data.max()
    for a, b in _neighbours(centres[: len(large)]):
        if apart_m[a, b] <= 1.2 * longest_m:
            roads += [("motorway", "yes", winding(exits[x], exits[y])) for x, y in ((a, b), (b, a))]
    return [road for road in roads if len(road[2]) > 1]


def _neighbours(points: np.ndarray) -> list[list[int]]:
    sides = Delaunay(points).simplices[:, [[0, 1], [1, 2], [0, 2]]].reshape(-1, 2)
    return np.unique(np.sort(sides), axis=0).tolist()


class Plane:
    """Metres east and north of a point, as complex numbers."""

    def __init__(self, lon: float, lat: float) -> None:
        self.centre, self.scale = (
            np.array([lon, lat]),
            METRES_PER_DEGREE * np.array([np.cos(np.radians(lat)), 1]),
        )

    def metres(self, lon_lat: np.ndarray) -> np.ndarray:
        return (lon_lat - self.centre) * self.scale @ [1, 1j]

    def degrees(self, points: np.ndarray) -> np.ndarray:
        return (np.c_[points.real, points.imag] / self.scale + self.centre).round(7)


def region_features(roads: list[Road], plane: Plane) -> list[dict]:
    return [
        {
            "type": "Feature",
            "properties": {"id": 10**6 + number, "highway": highway, "oneway": oneway},
            "geometry": {"type": "LineString", "coordinates": plane.degrees(points).tolist()},
        }
        for number, (highway, oneway, points) in enumerate(roads)
    ]
