"""Roads, barriers and turn restrictions from an OpenStreetMap file."""

import math
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import osmium
from osmium.filter import EmptyTagFilter, IdFilter, KeyFilter
from osmium.geom import haversine_distance
from osmium.osm import NODE, NOTHING, RELATION, WAY

from pathrank.arrays import starts_of
from pathrank.errors import InputError
from pathrank.ingest.roads import car
from pathrank.ingest.roads.lines import STEPS_PER_DEGREE, BoundingBox, Restriction, RoadLines, check_size
from pathrank.ingest.roads.osm_text import is_overpass_json, plain_osm
from pathrank.ingest.roads.rules import Passage, RuleBook
from pathrank.ingest.roads.signs import signs_of
from pathrank.network.vehicle import CAR, Vehicle

FORMATS = {
    ".pbf": "pbf",
    ".osm": "osm",
    ".xml": "osm",
    ".osm.gz": "osm.gz",
    ".xml.gz": "osm.gz",
    ".osm.bz2": "osm.bz2",
    ".xml.bz2": "osm.bz2",
    ".o5m": "o5m",
    **{f".{kind}{packing}": kind + packing for kind in ("osh", "osc") for packing in ("", ".gz", ".bz2")},
}
NOT_A_MAP = (
    "holds a history or changes, and no map. Make one with `osmium time-filter` or `osmium apply-changes`."
)
TURN_DEG = {"left_turn": -90, "straight_on": 0, "right_turn": 90, "u_turn": 180}
METRES_PER_DEGREE = 111_000  # a little short, so that no way is passed over

Point = tuple[int, int, int]  # node, longitude and latitude in steps


def osm_format(path: Path) -> str | None:
    name = next((name for suffix, name in FORMATS.items() if path.name.lower().endswith(suffix)), None)
    return name or ("json" if is_overpass_json(path) else None)


def read_osm(path: Path, bbox: BoundingBox | None, vehicle: Vehicle = CAR) -> RoadLines:
    """With `bbox`, every way that has a node inside it is kept whole."""
    try:
        with plain_osm(path, osm_format(path) or "") as file:
            has_versions = osmium.FileProcessor(file, NOTHING).header.has_multiple_object_versions
            if has_versions or {".osh", ".osc"}.intersection(path.suffixes):
                raise InputError.at(path, NOT_A_MAP)
            return _read(str(path), file, bbox, vehicle)
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError.at(path, f"cannot be read as OpenStreetMap data: {error}") from error


def _read(source: str, file: osmium.io.File, bbox: BoundingBox | None, vehicle: Vehicle) -> RoadLines:
    locations = osmium.index.create_map("flex_mem")
    locator = osmium.NodeLocationsForWays(locations)
    locator.ignore_errors()
    # Nodes get a pass of their own: Overpass writes them after their ways.
    book = RuleBook(vehicle)
    barriers, restrictions = _read_nodes_and_relations(file, locator, book)
    drawn_nodes = cache(partial(_drawn_nodes, file))

    road_ids, names, signs, rule_numbers, counts = [], [], [], [], []
    points = array("q")
    left_out: Counter[str] = Counter()
    is_for_cars: dict[int, bool] = {}
    ways: Any = osmium.FileProcessor(file, WAY).with_filter(KeyFilter("highway", "route", "service"))
    for way in ways if _has_places_in_ways(file) else ways.with_filter(locator):
        # Joined extracts repeat ways.
        if way.id in is_for_cars or way.deleted or (bbox and _cannot_reach(way, bbox)):
            continue
        if "highway" not in way.tags and not car.is_ferry(dict(way.tags)):
            continue
        pieces = list(_pieces(way, drawn_nodes))
        if bbox and not any(_is_inside(point, bbox) for piece in pieces for point in piece):
            continue
        tags = dict(way.tags)
        rule_number = book.way_number(tags)
        is_for_cars[way.id] = rule_number > 0
        if not rule_number or not pieces:
            left_out["with their nodes missing" if rule_number else "not for cars"] += 1
            continue
        for piece in pieces:
            road_ids.append(str(way.id))
            names.append(tags.get("name") or tags.get("ref"))
            signs.append(signs_of(tags))
            rule_numbers.append(rule_number)
            counts.append(len(piece))
            points.extend(chain.from_iterable(piece))
        check_size(source, len(points) // 3)

    is_for_cars |= _ways_of_other_kinds(file, restrictions, is_for_cars)
    table = np.frombuffer(points, np.int64).reshape(-1, 3)
    return RoadLines(
        road_ids=np.array(road_ids, object),
        names=np.array(names, object),
        signs=np.fromiter(signs, object, len(signs)),
        book=book,
        rule_numbers=np.array(rule_numbers, np.int64),
        point_starts=starts_of(counts),
        lon_lat=table[:, 1:] / STEPS_PER_DEGREE,
        nodes=table[:, 0].copy(),
        reading="OpenStreetMap",
        barriers=barriers,
        restrictions=[r for r in restrictions if _is_between_roads(r, is_for_cars)],
        left_out=left_out,
    )


def _read_nodes_and_relations(
    file: osmium.io.File, locator: osmium.NodeLocationsForWays, book: RuleBook
) -> tuple[dict[int, Passage], list[Restriction]]:
    barriers, restrictions = {}, list[Restriction]()
    items: Any = osmium.FileProcessor(file, NODE | RELATION).with_filter(locator)
    for item in items.with_filter(EmptyTagFilter()).with_filter(KeyFilter(*car.NODE_KEYS, "type")):
        if item.is_node():
            if any(passage := book.node(dict(item.tags))):
                barriers[item.id] = passage
        elif item.tags.get("type", "").startswith("restriction") and not item.deleted:
            restrictions += _restrictions(item, book)
    return barriers, restrictions


def _has_places_in_ways(file: osmium.io.File) -> bool:
    """As `osmium add-locations-to-ways` writes them."""
    header = osmium.FileProcessor(file, NOTHING).header
    return "LocationsOnWays" in [header.get(f"pbf_optional_feature_{number}") for number in range(4)]


def _ways_of_other_kinds(
    file: osmium.io.File, restrictions: list[Restriction], is_for_cars: dict[int, bool]
) -> dict[int, bool]:
    """The ways that an `only_*` leads onto and that the file holds, but not as any kind of highway."""
    unseen = {int(way) for r in restrictions if r.is_only for way in r.to_ways} - is_for_cars.keys()
    if not unseen:
        return {}
    ways: Any = osmium.FileProcessor(file, WAY)
    if min(unseen) > 0:  # the filter takes no negative ids, which only an editor's small files have
        ways = ways.with_filter(IdFilter(unseen))
    return {way.id: False for way in ways if way.id in unseen and "highway" not in way.tags}


def _drawn_nodes(file: osmium.io.File) -> dict[int, Point]:
    """Nodes newly drawn in an editor have negative ids, which osmium's index drops."""
    nodes: Any = osmium.FileProcessor(file, NODE)
    return {n.id: (n.id, n.location.x, n.location.y) for n in nodes if n.id < 0 and n.location.valid()}


def _is_between_roads(restriction: Restriction, is_for_cars: dict[int, bool]) -> bool:
    """Its `to` may lie outside the map. "Only into a footway" is a leftover, and would trap cars."""
    starts_on_road = any(is_for_cars.get(int(way), False) for way in restriction.from_ways)
    return starts_on_road and any(is_for_cars.get(int(way), True) for way in restriction.to_ways)


def _pieces(way: osmium.osm.Way, drawn_nodes: Callable[[], dict[int, Point]]) -> Iterator[list[Point]]:
    """The runs of nodes that the file holds; a way cut at the border is not bridged."""
    piece: list[Point] = []
    for node in way.nodes:
        location = node.location
        if location.valid():
            piece.append((node.ref, location.x, location.y))
        elif node.ref < 0 and node.ref in drawn_nodes():
            piece.append(drawn_nodes()[node.ref])
        else:
            if len(piece) > 1:
                yield piece
            piece = []
    if len(piece) > 1:
        yield piece


def _cannot_reach(way: osmium.osm.Way, bbox: BoundingBox) -> bool:
    """Whether a way starts farther from the box than it is long: quicker than reading its nodes."""
    try:
        start, reach_deg = way.nodes[0].location, haversine_distance(way.nodes) / METRES_PER_DEGREE
        lon, lat = start.lon, start.lat
    except (osmium.InvalidLocationError, IndexError):
        return False
    lon_scale = math.cos(math.radians(min(abs(lat) + reach_deg, 90)))
    east_west_deg = max(bbox.west - lon, lon - bbox.east) * lon_scale
    return max(east_west_deg, bbox.south - lat, lat - bbox.north) > reach_deg


def _is_inside(point: Point, bbox: BoundingBox) -> bool:
    lon, lat = point[1] / STEPS_PER_DEGREE, point[2] / STEPS_PER_DEGREE
    return bbox.west <= lon <= bbox.east and bbox.south <= lat <= bbox.north


def _restrictions(relation: osmium.osm.Relation, book: RuleBook) -> Iterator[Restriction]:
    """One for each way in which the relation binds the vehicle."""
    members = [(member.role, member.type, member.ref) for member in relation.members]
    from_ways, via_ways, to_ways = (
        tuple(str(ref) for role, of_type, ref in members if (role, of_type) == (wanted, "w"))
        for wanted in ("from", "via", "to")
    )
    via_node = next((ref for role, of_type, ref in members if (role, of_type) == ("via", "n")), None)
    for kind, schedule in book.restriction(dict(relation.tags)).items():
        word, _, turn = kind.partition("_")
        yield Restriction(
            is_only=word == "only",
            is_u_turn=turn == "u_turn",
            from_ways=from_ways,
            via_node=None if via_ways else via_node,
            via_ways=via_ways,
            to_ways=to_ways,
            turn_deg=TURN_DEG.get(turn),
            schedule=schedule,
        )
