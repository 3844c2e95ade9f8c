"""The streets of a made-up town, in metres from its centre.

Ring roads, avenues and two quays divide it into districts, and each district gets a grid of its own.
"""

from collections.abc import Iterator
from itertools import cycle, product
from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from shapely import LineString, Polygon, affinity

from pathrank.arrays import Floats, Ints

RIVER_WIDTH_M = 190  # from quay to quay
OLD_TOWN_SHARE = 0.34  # of the radius
JUNCTION_WIDTH_M = 22  # crossings closer than this become one
SHORTEST_DEAD_END_M = 60
POINT_SPACING_M = 40
AVENUES = ("Harbour", "Station", "College", "Abbey", "Market", "Foundry", "Orchard", "Castle", "Infirmary")
NAME_STARTS = "Alder Ash Barley Birch Brook Clover Elm Fern Hazel Heron Holly Lark Mill Oak Reed Rose Wren"
NAME_ENDS = ("", "bank", "croft", "field", "gate", "hill", "wood")
STREET_KINDS = ("Street", "Lane", "Road", "Row", "Way")


class Street(NamedTuple):
    name: str
    highway: str
    limit_kmh: int
    line: LineString
    is_one_way: bool = False


class Link(NamedTuple):
    """A street between two junctions; a one-way runs from source to target."""

    street: Street
    source: int
    target: int
    xy_m: Floats


def lay_out(rng: np.random.Generator, radius_m: float) -> list[Link]:
    x_m = np.linspace(-1.6, 1.6, 120) * radius_m
    middle = LineString(np.c_[x_m, radius_m * (0.13 * np.sin(3.4 * x_m / radius_m + 2) - 0.2) + 0.22 * x_m])
    river = middle.buffer(RIVER_WIDTH_M / 2)
    main_roads = _main_roads(rng, radius_m, river)
    side_streets = _side_streets(rng, radius_m, river, main_roads)
    links = _cut_at_junctions(main_roads + side_streets)
    # Missing links turn some crossroads into T-junctions.
    links = [link for link in links if link.street.highway != "residential" or rng.random() > 0.09]
    phases = rng.uniform(0, 2 * np.pi, (2, 2))
    return [link._replace(xy_m=_bend(link.xy_m, phases)) for link in _largest_part(links)]


def _blob(rng: np.random.Generator, radius_m: float, waves: dict[int, float]) -> Polygon:
    """A circle whose radius swells by a share, so many times a round."""
    angle = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    swell = sum(share * np.sin(count * angle + rng.uniform(0, 2 * np.pi)) for count, share in waves.items())
    return Polygon(np.c_[1.15 * np.cos(angle), 0.9 * np.sin(angle)] * np.c_[radius_m * (1 + swell)])


def _pieces(lines: shapely.Geometry) -> list[LineString]:
    return list(shapely.get_parts(shapely.line_merge(lines, directed=True)))


def _main_roads(rng: np.random.Generator, radius_m: float, river: Polygon) -> list[Street]:
    ring = _blob(rng, radius_m, {2: 0.04, 3: 0.05})
    circular = _blob(rng, 0.67 * radius_m, {3: 0.05, 4: 0.03})
    old_town = _blob(rng, OLD_TOWN_SHARE * radius_m, {3: 0.06, 5: 0.02})
    water = river.buffer(-1)  # a road that stops at the water has crossed the quay
    roads = [
        Street("Ring Road", "trunk", 70, ring.exterior),
        Street("Rampart Boulevard", "secondary", 50, old_town.exterior),
    ]
    roads += [Street("Park Circular", "tertiary", 50, line) for line in _pieces(circular.exterior - water)]
    quays = sorted(_pieces(river.exterior & ring.buffer(1)), key=lambda quay: quay.centroid.y)
    roads += [
        Street(f"{side} Quay", "tertiary", 50, quay)
        for side, quay in zip(("South", "North"), quays, strict=True)
    ]
    count = len(AVENUES) if radius_m > 1500 else 5
    for number, name in enumerate(AVENUES[:count]):
        reach = np.linspace(0, rng.uniform(1.3, 1.45), 40)
        angle = 2 * np.pi * (number + rng.uniform(0.3, 0.7)) / count + rng.normal(0, 0.16) * reach
        line = LineString(np.c_[1.1 * np.cos(angle), 0.9 * np.sin(angle)] * np.c_[reach * radius_m])
        is_primary = number % 2 == 0
        line -= water if is_primary else water | old_town.buffer(-1)
        highway = "primary" if is_primary else "secondary"
        roads += [Street(f"{name} Avenue", highway, 50, piece) for piece in _pieces(line)]
    return roads


def _side_streets(
    rng: np.random.Generator, radius_m: float, river: Polygon, main_roads: list[Street]
) -> list[Street]:
    outskirts = _blob(rng, 1.08 * radius_m, {3: 0.07, 5: 0.09, 8: 0.04})
    borders = shapely.union_all([outskirts.exterior, river.exterior, *(road.line for road in main_roads)])
    all_names = [f"{a}{b} {c}" for a, b, c in product(NAME_STARTS.split(), NAME_ENDS, STREET_KINDS)]
    names = cycle(rng.permutation(all_names).tolist())
    streets = []
    for district in shapely.get_parts(shapely.polygonize([borders])):
        inside = district.point_on_surface()
        is_park = district.area < 0.08 * radius_m**2 and rng.random() < 0.12
        if is_park or river.contains(inside) or not outskirts.contains(inside):
            continue
        remoteness = np.hypot(inside.x, inside.y) / radius_m
        for line, is_one_way in _grid(rng, district, 75 + 45 * remoteness, has_one_ways=remoteness < 0.55):
            streets.append(Street(next(names), "residential", 30, line, is_one_way))
    return streets


def _grid(
    rng: np.random.Generator, district: Polygon, spacing_m: float, *, has_one_ways: bool
) -> Iterator[tuple[LineString, bool]]:
    """Streets along and across a district, reaching just over its border so that they join it."""
    sides = np.diff(shapely.get_coordinates(district.oriented_envelope), axis=0)
    east, north = max(sides, key=lambda side: np.hypot(*side))
    for quarter_turns, gap_m in enumerate((spacing_m, 1.55 * spacing_m)):
        angle_deg = np.degrees(np.arctan2(north, east)) + 90 * quarter_turns
        upright = affinity.rotate(district.buffer(1), -angle_deg, origin=(0, 0))
        left, bottom, right, top = upright.bounds
        rows_m = np.linspace(bottom, top, round((top - bottom) / gap_m) + 1)[1:-1]
        for row, y_m in enumerate(rows_m + rng.uniform(-0.15, 0.15, len(rows_m)) * gap_m):
            for piece in shapely.get_parts(LineString([(left, y_m), (right, y_m)]) & upright):
                if piece.length > SHORTEST_DEAD_END_M:
                    line = affinity.rotate(piece.reverse() if row % 2 else piece, angle_deg, origin=(0, 0))
                    yield line, has_one_ways and quarter_turns == 0


def _groups(pairs: Ints, count: int, connection: str = "weak") -> Ints:
    arcs = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    return connected_components(arcs, connection=connection)[1]


def _cut_at_junctions(streets: list[Street]) -> list[Link]:
    lines = [street.line for street in streets]
    pieces = shapely.get_parts(shapely.union_all(lines))
    middles = shapely.line_interpolate_point(pieces, 0.5, normalized=True)
    owners = shapely.STRtree(lines).nearest(middles)
    shapes = [shapely.get_coordinates(piece) for piece in shapely.segmentize(pieces, POINT_SPACING_M)]
    ends_m = np.concatenate([xy_m[[0, -1]] for xy_m in shapes])
    junction = _groups(KDTree(ends_m).query_pairs(JUNCTION_WIDTH_M, output_type="ndarray"), len(ends_m))
    # A junction lies on its biggest road, which keeps that road straight.
    by_street = np.argsort(owners.repeat(2), kind="stable")
    place_m = ends_m[by_street[np.unique(junction[by_street], return_index=True)[1]]]
    is_dead_end = np.bincount(junction) == 1
    links = []
    for piece, owner, xy_m, ends in zip(pieces, owners, shapes, junction.reshape(-1, 2), strict=True):
        if ends[0] == ends[1] or (is_dead_end[ends].any() and piece.length < SHORTEST_DEAD_END_M):
            continue
        is_clear = np.linalg.norm(xy_m[:, None] - place_m[ends], axis=2).min(axis=1) > JUNCTION_WIDTH_M / 2
        inner_m = xy_m[1:-1][is_clear[1:-1]]
        source, target = ends.tolist()
        shape_m = np.vstack([place_m[source], inner_m, place_m[target]])
        links.append(Link(streets[owner], source, target, shape_m))
    return links


def _largest_part(links: list[Link]) -> list[Link]:
    ends = np.array([(link.source, link.target) for link in links])
    is_two_way = np.array([not link.street.is_one_way for link in links])
    group = _groups(np.vstack([ends, ends[is_two_way, ::-1]]), ends.max() + 1, "strong")
    is_kept = (group[ends] == np.bincount(group).argmax()).all(axis=1)
    return [link for link, keep in zip(links, is_kept, strict=True) if keep]


def _bend(xy_m: Floats, phases: Floats) -> Floats:
    """Gentle waves over the whole map, as if the streets followed the land."""
    return xy_m + 45 * np.sin(xy_m[:, ::-1] / 370 + phases[0]) + 9 * np.sin(xy_m[:, ::-1] / 130 + phases[1])
