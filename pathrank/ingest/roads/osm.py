"""Roads, barriers and turn restrictions from an OpenStreetMap file."""

from array import array
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import osmium
from osmium.filter import KeyFilter
from osmium.osm import NODE, RELATION, WAY

from pathrank.arrays import starts_of
from pathrank.errors import InputError
from pathrank.ingest.roads import car
from pathrank.ingest.roads.lines import STEPS_PER_DEGREE, BoundingBox, Restriction, RoadLines, check_size

FORMATS = {
    ".pbf": "pbf",
    ".osm": "osm",
    ".xml": "osm",
    ".osm.gz": "osm.gz",
    ".xml.gz": "osm.gz",
    ".osm.bz2": "osm.bz2",
    ".xml.bz2": "osm.bz2",
    ".o5m": "o5m",
}

Point = tuple[int, int, int]  # node, longitude and latitude in steps


def osm_format(path: Path) -> str | None:
    return next((name for suffix, name in FORMATS.items() if path.name.lower().endswith(suffix)), None)


def read_osm(path: Path, bbox: BoundingBox | None) -> RoadLines:
    """With `bbox`, every way that has a node inside it is kept whole."""
    try:
        return _read(path, bbox)
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError.at(path, f"cannot be read as OpenStreetMap data: {error}") from error


def _read(path: Path, bbox: BoundingBox | None) -> RoadLines:
    # An absolute path, because libosmium would fetch a name that looks like a URL.
    file = osmium.io.File(str(path.resolve()), osm_format(path) or "")
    # Nodes get a pass of their own: Overpass writes them after their ways.
    locations = osmium.index.create_map("flex_mem")
    locator = osmium.NodeLocationsForWays(locations)
    locator.ignore_errors()
    barriers, restrictions = {}, []
    first_pass: Any = osmium.FileProcessor(file, NODE | RELATION).with_filter(locator)
    for item in first_pass.with_filter(KeyFilter("barrier", "type")):
        if item.is_node() and "barrier" in item.tags:
            barriers[item.id] = car.barrier_access(dict(item.tags))
        elif item.is_relation() and item.tags.get("type", "").startswith("restriction"):
            restrictions += _restrictions(item)

    road_ids, names, rules, counts = [], [], [], []
    points = array("q")
    left_out: Counter[str] = Counter()
    closed_ways = set()
    second_pass: Any = osmium.FileProcessor(file, WAY).with_filter(KeyFilter("highway"))
    for way in second_pass.with_filter(locator):
        way_rules = _cached_rules(tuple((tag.k, tag.v) for tag in way.tags if tag.k in car.WAY_KEYS))
        if way_rules is None:
            closed_ways.add(way.id)
            left_out["not for cars"] += 1
            continue
        pieces = list(_pieces(way))
        if not pieces:
            left_out["nodes missing"] += 1
        elif bbox and not any(_is_inside(point, bbox) for piece in pieces for point in piece):
            continue
        for piece in pieces:
            road_ids.append(str(way.id))
            names.append(way.tags.get("name") or way.tags.get("ref"))
            rules.append(way_rules)
            counts.append(len(piece))
            for point in piece:
                points.extend(point)
        check_size(str(path), len(points) // 3)

    table = np.frombuffer(points, np.int64).reshape(-1, 3)
    return RoadLines(
        road_ids=np.array(road_ids, object),
        names=np.array(names, object),
        rules=np.array(rules, np.float64),
        point_starts=starts_of(counts),
        lon_lat=table[:, 1:] / STEPS_PER_DEGREE,
        nodes=table[:, 0].copy(),
        reading="OpenStreetMap",
        barriers={node: access for node, access in barriers.items() if access != car.Access.OPEN},
        # "Only into a road that is closed to cars" is a leftover, and would trap them.
        restrictions=[r for r in restrictions if not closed_ways.issuperset(map(int, r.to_ways))],
        left_out=left_out,
    )


@lru_cache(maxsize=10_000)
def _cached_rules(tags: tuple[tuple[str, str], ...]) -> car.Rules | None:
    return car.way_rules(dict(tags))


def _pieces(way: osmium.osm.Way) -> Iterator[list[Point]]:
    """The runs of nodes that the file holds; a way cut at the border is not bridged."""
    piece: list[Point] = []
    for node in way.nodes:
        location = node.location
        if location.valid():
            piece.append((node.ref, location.x, location.y))
            continue
        if len(piece) > 1:
            yield piece
        piece = []
    if len(piece) > 1:
        yield piece


def _is_inside(point: Point, bbox: BoundingBox) -> bool:
    lon, lat = point[1] / STEPS_PER_DEGREE, point[2] / STEPS_PER_DEGREE
    return bbox.west <= lon <= bbox.east and bbox.south <= lat <= bbox.north


def _restrictions(relation: osmium.osm.Relation) -> list[Restriction]:
    """The relation as a restriction, or nothing if it does not bind cars."""
    kind = car.restriction_kind(dict(relation.tags))
    if kind is None:
        return []
    members = [(member.role, member.type, member.ref) for member in relation.members]
    from_ways, via_ways, to_ways = (
        tuple(str(ref) for role, of_type, ref in members if (role, of_type) == (wanted, "w"))
        for wanted in ("from", "via", "to")
    )
    via_node = next((ref for role, of_type, ref in members if (role, of_type) == ("via", "n")), None)
    is_only, is_u_turn = kind.startswith("only_"), kind.endswith("_u_turn")
    return [Restriction(is_only, is_u_turn, from_ways, None if via_ways else via_node, via_ways, to_ways)]
