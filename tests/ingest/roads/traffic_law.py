"""A judge of whether routes obey the one-way streets, turn restrictions, size limits and timed bans of an OSM file.

`TrafficLaw` reads the OSM file itself and sees only the coordinates of each route, so it shares no code,
tables or ids with ingest. As a control, the same pairs are routed on the map with its rules removed,
for the truck on the network of a car, and for timed rules at another hour.
"""

import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import osmium

from pathrank.db import Connection
from tests.ingest.roads.timed_law import INSTANTS, tags_at

Point = tuple[float, float]
Step = tuple[Point, Point]

ROUTES = """
    SELECT ST_AsGeoJSON(ST_MakeLine(edge.geom ORDER BY step), 7)
    FROM pathrank._find_candidates(
        ARRAY(SELECT _question(origin, destination, NULL, NULL, NULL, NULL, NULL)
              FROM unnest(%s::text[]::geometry[], %s::text[]::geometry[]) AS asked (origin, destination)),
        (SELECT id FROM cost_set WHERE purpose = 'ingest'),
        '{"name": "layers", "measure": "cost", "layers": 2}'
    ) AS route
    CROSS JOIN unnest(route.edge_ids) WITH ORDINALITY AS piece (edge_id, step)
    JOIN edge ON edge.id = piece.edge_id
    GROUP BY route.query_number, route.position
"""
ROUTES_AT = """
    SELECT (
        SELECT ST_AsGeoJSON(ST_MakeLine(edge.geom ORDER BY step), 7)
        FROM unnest(edge_ids) WITH ORDINALITY AS piece (edge_id, step) JOIN edge ON edge.id = edge_id
    )
    FROM network, unnest(%s::text[]::geometry[], %s::text[]::geometry[]) AS pair (origin, destination),
         pathrank.rank_routes(origin, destination, %s::timestamp AT TIME ZONE time_zone) AS route
"""
BATCH_PAIRS = 500
PAIRS_PER_RESTRICTION = 20
FAULTS = ("off the roads", "wrong way", "banned turn", "forbidden road")
CAR = {"height_m": 2.0, "weight_t": 2.0}
TRUCK = {"height_m": 4.0, "weight_t": 18.0}
LIMITS = {"maxheight": "height_m", "maxheight:physical": "height_m", "maxweight": "weight_t"}
KEEPS_OUT = {"no", "agricultural", "forestry", "emergency", "psv", "bus"}


def forbids(tags: dict[str, str], sizes: dict[str, float]) -> bool:
    """Whether a way or a node is signed against this vehicle. These extracts give metres and tonnes."""
    for key, size in LIMITS.items():
        number = re.match(r"\d+([.,]\d+)?", tags.get(key, ""))
        is_waived = re.search("destination|delivery", tags.get(f"{key}:conditional", ""))
        if number and 0 < float(number[0].replace(",", ".")) < sizes[size] and not is_waived:
            return True
    modes = ["hgv" if sizes["weight_t"] > 3.5 else "motorcar", "motor_vehicle", "vehicle", "access"]
    access = next((tags[mode] for mode in modes if mode in tags), "")
    return set(access.split(";")) <= KEEPS_OUT and tags.get("highway") != "crossing" and "railway" not in tags


class TrafficLaw:
    def __init__(self, file: Path, sizes: dict[str, float] = CAR, at: datetime = INSTANTS["day"]) -> None:
        self.sizes, self._mode = sizes, "hgv" if sizes["weight_t"] > 3.5 else "motorcar"
        self.forbidden_ways: set[int] = set()
        self.barriers: set[Point] = set()
        self.ways: dict[int, list[Point]] = {}
        self._ways_of_step: dict[Step, set[int]] = defaultdict(set)
        self.legal_steps: set[Step] = set()
        # By the way that each starts on and the point where it is left: kind, points to follow, last way.
        self.restrictions: dict[tuple[int, Point], list[tuple[str, list[Point], int]]] = defaultdict(list)
        self._places: dict[int, Point] = {}
        items: Any = osmium.FileProcessor(file)
        for item in items:
            tags = tags_at(dict(item.tags), at, sizes["weight_t"]) if len(item.tags) else {}
            if item.is_node():
                self._places[item.id] = round(item.lon, 7), round(item.lat, 7)
                if tags and forbids(tags, sizes):
                    self.barriers.add(self._places[item.id])
            elif item.is_way() and "highway" in item.tags:
                self._add_way(item.id, [self._places.get(node.ref) for node in item.nodes], tags)
            elif item.is_relation() and item.tags.get("type", "").startswith("restriction"):
                self._add_restriction(item, tags)

    def _add_way(self, way: int, points: list[Point | None], tags: dict[str, str]) -> None:
        is_implied = tags["highway"] == "motorway" or tags.get("junction") == "roundabout"
        oneway = tags.get("oneway", "yes" if is_implied else "no")
        self.ways[way] = [point for point in points if point]
        if forbids(tags, self.sizes):
            self.forbidden_ways.add(way)
        for here, there in pairwise(points):
            if here and there:
                self._ways_of_step[here, there].add(way)
                self._ways_of_step[there, here].add(way)
                if oneway != "-1":
                    self.legal_steps.add((here, there))
                if oneway not in ("yes", "true", "1"):
                    self.legal_steps.add((there, here))

    def _add_restriction(self, relation: Any, tags: dict[str, str]) -> None:
        kind = tags.get(f"restriction:{self._mode}") or tags.get("restriction")
        members = defaultdict(list)
        for member in relation.members:
            members[member.role, member.type].append(member.ref)
        if not kind or self._mode in tags.get("except", "") or not members["to", "w"]:
            return
        for from_way in members["from", "w"]:
            vias = [[self._places[node]] for node in members["via", "n"] if node in self._places]
            if members["via", "w"]:
                vias = list(self._chains(self.ways.get(from_way, []), members["via", "w"]))
            for via in vias:
                self.restrictions[from_way, via[0]].append((kind, via, members["to", "w"][0]))

    def _chains(self, starts: list[Point], ways: list[int]) -> Iterator[list[Point]]:
        """The points along `ways`, joined end to end, from any of `starts`."""
        line = self.ways.get(ways[0], [])
        for points in (line, line[::-1]):
            if points and points[0] in starts:
                rests = self._chains(points[-1:], ways[1:]) if ways[1:] else [points[-1:]]
                yield from (points[:-1] + rest for rest in rests)

    def judge(self, route: list[Point]) -> set[str]:
        """The route's faults, and "restricted" if a restriction had a say in it."""
        found = set()
        if any(
            here in self.barriers and before != after
            for before, here, after in zip(route, route[1:], route[2:], strict=False)
        ):
            found.add("forbidden road")
        for position, step in enumerate(pairwise(route), 1):
            if step not in self.legal_steps:
                found.add("wrong way" if self._ways_of_step[step] else "off the roads")
            if self._ways_of_step[step] and self._ways_of_step[step] <= self.forbidden_ways:
                found.add("forbidden road")
            for way in self._ways_of_step[step]:
                for kind, via, to_way in self.restrictions.get((way, step[1]), []):
                    ahead = route[position : position + len(via) + 1]
                    if len(ahead) > 1:
                        found.add("restricted")
                    follows_via = ahead[: len(via)] == via[: len(ahead)]
                    if follows_via and len(ahead) <= len(via):
                        continue  # it ends on the way
                    makes_move = follows_via and to_way in self._ways_of_step[ahead[-2], ahead[-1]]
                    if makes_move != kind.startswith("only_"):
                        found.add("banned turn")
        return found


def draw_pairs(
    law: TrafficLaw, count: int, per_restriction: int = PAIRS_PER_RESTRICTION
) -> list[tuple[Point, Point]]:
    """Random pairs, and more that start just before each restriction, which few of those would meet."""
    rng = random.Random(0)
    points = sorted({point for line in law.ways.values() for point in line})
    pairs = [(rng.choice(points), rng.choice(points)) for _ in range(count)]
    for from_way, (lon, lat) in law.restrictions:
        near = [point for point in points if abs(point[0] - lon) + abs(point[1] - lat) < 0.003]
        for _ in range(per_restriction if from_way in law.ways else 0):
            pairs.append((rng.choice(law.ways[from_way]), rng.choice(near)))
    return pairs


def pairs_at_limits(truck: TrafficLaw, car: TrafficLaw) -> list[tuple[Point, Point]]:
    """From end to end of each way that is closed to the truck alone, where it is tempted most."""
    lines = (truck.ways[way] for way in sorted(truck.forbidden_ways - car.forbidden_ways))
    return [pair for line in lines if line for pair in ((line[0], line[-1]), (line[-1], line[0]))]


def pairs_at_timed_rules(laws: list[TrafficLaw]) -> list[tuple[Point, Point]]:
    """Across each way and barrier on which the laws of different instants differ, from the roads beside it."""
    rng, ways = random.Random(0), laws[0].ways

    def differing(sets: list[set[Any]]) -> set[Any]:
        return set.union(*sets) - set.intersection(*sets)

    timed_ways = differing([law.forbidden_ways for law in laws])
    places = differing([law.barriers for law in laws]) | {
        step[0] for step in differing([law.legal_steps for law in laws])
    }
    beside = defaultdict(list)
    for way, line in ways.items():
        for point in line:
            beside[point] += [way]
    pairs = []
    for way in sorted(timed_ways | {beside[place][0] for place in places if place in beside}):
        start, end = (rng.choice(ways[rng.choice(beside[ways[way][at]])]) for at in (0, -1))
        pairs += [(start, end), (end, start)]
    return pairs


def judge_timed_rules(
    conn: Connection, file: Path, sizes: dict[str, float], random_pairs: int
) -> dict[tuple[str, str], Counter[str]]:
    """The findings on the loaded map, by when the routes leave and by when they are judged to have left."""
    laws = {name: TrafficLaw(file, sizes, at) for name, at in INSTANTS.items()}
    at_rules = pairs_at_timed_rules(list(laws.values()))
    at_turns = [pair for law in laws.values() for pair in draw_pairs(law, 0, per_restriction=4)]
    pairs = list(
        dict.fromkeys([*at_rules, *at_turns, *draw_pairs(laws["day"], random_pairs, per_restriction=0)])
    )
    routes = {name: find_routes(conn, pairs, at) for name, at in INSTANTS.items()}
    return {(left, judged): judge_routes(laws[judged], routes[left]) for left in laws for judged in laws}


def find_routes(
    conn: Connection, pairs: list[tuple[Point, Point]], at: datetime | None = None
) -> list[list[Point]]:
    """With no departure, the candidates of a batch, which knows no hours."""
    routes = []
    for start in range(0, len(pairs), BATCH_PAIRS):
        sides = zip(*pairs[start : start + BATCH_PAIRS], strict=True)
        ends = [[f"SRID=4326;POINT({lon} {lat})" for lon, lat in side] for side in sides]
        for (line,) in conn.execute(ROUTES_AT, [*ends, at]) if at else conn.execute(ROUTES, ends):
            routes.append([(lon, lat) for lon, lat in json.loads(line)["coordinates"]])
    return routes


def judge_routes(law: TrafficLaw, routes: list[list[Point]]) -> Counter[str]:
    """How many routes there are, and how many have each finding."""
    return Counter(finding for route in routes for finding in ("routes", *law.judge(route)))


def without_rules(file: Path, folder: Path) -> Path:
    """A copy of the map with no relations and no one-way streets."""
    copy = folder / "lawless.osm.pbf"
    items: Any = osmium.FileProcessor(file, osmium.osm.NODE | osmium.osm.WAY)
    with osmium.SimpleWriter(str(copy), overwrite=True) as writer:
        for item in items:
            writer.add(item.replace(tags=dict(item.tags) | {"oneway": "no"}) if item.is_way() else item)
    return copy
