"""Segments of Overture Maps' transportation theme. Their rules are put into OSM's tags."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise, product
from typing import Any

import numpy as np
from pydantic_core import from_json

from pathrank.arrays import Floats, starts_of
from pathrank.errors import InputError
from pathrank.ingest.formats.tables import Table
from pathrank.ingest.roads.car import CLASS_IF_ADMITTED
from pathrank.ingest.roads.edges import WGS84
from pathrank.ingest.roads.features import VectorFeatures, line_points
from pathrank.ingest.roads.lines import Restriction, RoadLines, runs
from pathrank.ingest.roads.rules import RuleBook
from pathrank.ingest.roads.sizes import Tags
from pathrank.network.graph import ROAD_CLASSES
from pathrank.network.vehicle import Vehicle

RULE_COLUMNS = ("access_restrictions", "speed_limits", "road_flags", "subclass_rules")
NESTED_COLUMNS = (*RULE_COLUMNS, "connectors", "prohibited_transitions", "names")
COLUMNS = ("id", "subtype", "class", "subclass", *NESTED_COLUMNS)
KEY_OF_MODE = {
    "vehicle": "vehicle",
    "motor_vehicle": "motor_vehicle",
    "car": "motorcar",
    "truck": "hgv",
    "hgv": "hgv",
}
SIGN_OF = {
    "greater_than": ">",
    "greater_than_equal": ">=",
    "less_than": "<",
    "less_than_equal": "<=",
    "equal": "=",
}
LOCAL_SCOPES = {"at_destination", "as_customer", "to_deliver", "as_private", "as_permitted", "as_employee"}
OPPOSITE_OF = {"less_than": "greater_than_equal", "less_than_equal": "greater_than"}
SAME_POINT_M = 0.05

Rule = Mapping[str, Any]


def is_overture(table: Table) -> bool:
    names = set(table.header)
    return "subtype" in names and bool(names & {"connectors", "connector_ids", "access_restrictions"})


def lines_of_segments(features: VectorFeatures, vehicle: Vehicle) -> RoadLines:
    """Each segment is cut at its connectors, and where a rule begins or ends."""
    extra = features.extra
    if not {"id", "connectors"} <= extra.keys():
        raise InputError.at(
            features.source, "is Overture's, but lacks `id` or `connectors`. Export all columns."
        )
    is_way = (extra["subtype"] == "road") | (extra["subtype"] == "water")
    rows, point_starts, lon_lat, _ = line_points(features, np.flatnonzero(is_way))
    reader = _Reader(vehicle)
    reader.left_out["not for cars"] = int((~is_way).sum())
    reader.left_out["with no valid line as geometry"] = int(is_way.sum()) - len(set(rows))
    for row, start, end in zip(rows, point_starts, point_starts[1:], strict=False):
        try:
            cells = {name: values[row] for name, values in extra.items()}
            nested = {
                name: from_json(cell) for name in NESTED_COLUMNS if isinstance(cell := cells.get(name), str)
            }
            reader.add(cells | nested, lon_lat[start:end])
        except (ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
            problem = f"feature {features.rows[row]} does not follow Overture's schema ({error!r})."
            raise InputError.at(features.source, problem) from error
    return reader.road_lines(f"Overture segments in {features.kind}, joined at their connectors")


class _Reader:
    def __init__(self, vehicle: Vehicle) -> None:
        self.book = RuleBook(vehicle)
        self.pieces: list[tuple[str, str | None, int, Floats, tuple[int, int]]] = []
        self.nodes: dict[object, int] = {}
        self.restrictions: list[Restriction] = []
        self.left_out: Counter[str] = Counter()

    def node(self, key: object) -> int:
        return self.nodes.setdefault(key, len(self.nodes) + 1)

    def add(self, segment: Rule, lon_lat: Floats) -> None:
        along_m = np.concatenate([[0], np.cumsum(WGS84.line_lengths(*lon_lat.T))])
        road_id, length_m = str(segment["id"]), along_m[-1]
        cuts: dict[float, object] = {
            float(at["at"]): at["connector_id"] for at in segment["connectors"] or ()
        }
        ranges = [
            rule["between"]
            for name in RULE_COLUMNS
            for rule in segment.get(name) or ()
            if rule.get("between")
        ]
        for at in (0.0, 1.0, *(float(end) for between in ranges for end in between)):
            if all(abs(at - other) * length_m > SAME_POINT_M for other in cuts):
                cuts[at] = road_id, at
        count = len(self.pieces)
        for start, end in pairwise(sorted(cuts)):
            if number := self.book.way_number(_tags(segment, (start + end) / 2)):
                name = (segment.get("names") or {}).get("primary")
                points = _part(lon_lat, along_m, start * length_m, end * length_m)
                self.pieces.append(
                    (road_id, name, number, points, (self.node(cuts[start]), self.node(cuts[end])))
                )
        if len(self.pieces) == count:
            self.left_out["not for cars"] += 1
        else:
            self.restrictions += self._restrictions(road_id, segment.get("prohibited_transitions") or [])

    def _restrictions(self, road_id: str, transitions: list[Rule]) -> Iterator[Restriction]:
        for transition in transitions:
            when, steps = transition.get("when") or {}, transition["sequence"]
            tags = {f"restriction:{mode}:conditional": _clause("no_turn", when) for mode in _modes(when)}
            for schedule in self.book.restriction(tags).values():
                *via, last = (str(step["segment_id"]) for step in steps)
                headings = when.get("heading"), transition.get("final_heading")
                is_forward = [heading and heading == "forward" for heading in headings]
                node = self.node(steps[0]["connector_id"])
                members = (road_id,), node, tuple(via), (last,)
                yield Restriction(False, True, *members, is_forward[0], is_forward[1], schedule=schedule)

    def road_lines(self, reading: str) -> RoadLines:
        road_ids, names, numbers, points, ends = zip(*self.pieces, strict=True) if self.pieces else [()] * 5
        point_starts = starts_of([len(line) for line in points])
        nodes = np.zeros(point_starts[-1], np.int64)
        nodes[runs(point_starts[:-1], np.full(len(ends), 2), np.diff(point_starts) - 1)] = np.ravel(ends)
        return RoadLines(
            road_ids=np.array(road_ids, object),
            names=np.array(names, object),
            book=self.book,
            rule_numbers=np.array(numbers, np.int64),
            point_starts=point_starts,
            lon_lat=np.concatenate([np.zeros((0, 2)), *points]),
            nodes=nodes,
            reading=reading,
            is_noded=True,
            restrictions=self.restrictions,
            left_out=self.left_out,
        )


def _part(lon_lat: Floats, along_m: Floats, start_m: float, end_m: float) -> Floats:
    """The line between two distances. A connector lies on a vertex, to the rounding of its position."""
    ends = []
    for at_m in start_m, end_m:
        nearest = np.abs(along_m - at_m).argmin()
        is_vertex = abs(along_m[nearest] - at_m) <= SAME_POINT_M
        ends.append(
            lon_lat[nearest]
            if is_vertex
            else np.array([np.interp(at_m, along_m, axis) for axis in lon_lat.T])
        )
    inner = lon_lat[(along_m > start_m + SAME_POINT_M) & (along_m < end_m - SAME_POINT_M)]
    return np.vstack([ends[0], inner, ends[1]])


def _tags(segment: Rule, at: float) -> dict[str, str]:
    def rules(name: str) -> Iterator[tuple[Rule, Rule]]:
        """Those that hold here, with their scope."""
        for rule in segment.get(name) or ():
            (start, end), when = rule.get("between") or (0, 1), rule.get("when") or {}
            if start <= at <= end:
                yield rule, when

    flags = {flag for rule, _ in rules("road_flags") for flag in rule["values"]}
    subclass = next((rule["value"] for rule, _ in rules("subclass_rules")), segment.get("subclass")) or ""
    highway = "road" if segment.get("class") in (None, "unknown") else segment["class"]
    if (subclass == "link" or "is_link" in flags) and f"{highway}_link" in ROAD_CLASSES:
        highway += "_link"
    tags = {"highway": highway, "service": subclass, "oneway": "no"}
    tags |= {key: "yes" for key in ("bridge", "tunnel", "toll") if f"is_{key}" in flags}
    if segment["subtype"] == "water":
        tags |= {"highway": "road", "route": "ferry"}
    if flags & {"is_under_construction", "is_abandoned"}:
        tags["impassable"] = "yes"
    for rule, when in rules("speed_limits"):
        if (speed := rule.get("max_speed")) and not _scopes(when):
            for mode, side in product(_modes(when), _sides(when)):
                key = f"maxspeed{':hgv' * (mode == 'hgv')}:{side}:conditional"
                tags[key] = f"{tags.get(key, '')};{_clause('{value} {unit}'.format_map(speed), when)}"
    for side in _sides({}):
        own = [
            (rule["access_type"] != "denied", when)
            for rule, when in rules("access_restrictions")
            if side in _sides(when)
        ]
        if found := _access_clauses(own, tags):
            tags[f"motor_vehicle:{side}:conditional"] = ";".join(found)
    return tags


def _access_clauses(rules: list[tuple[bool, Rule]], tags: Tags) -> list[str]:
    """In an order in which the last that matches a vehicle holds, as in Overture's own.

    But a rule that names no direction lifts no one-way, and one that names no size lifts no low bridge.
    """
    implied: list[str] = []
    stated: list[tuple[str, set[str]]] = []  # each with what a later rule must name, to lift it
    for is_allowed, when in rules:
        modes, scopes, sizes = _modes(when), _scopes(when), when.get("vehicle") or []
        if not modes or (scopes and not is_allowed):
            continue
        is_street = tags["highway"] == "pedestrian" and (scopes or when.get("mode"))
        is_road = is_street or not ("route" in tags or tags["highway"] in CLASS_IF_ADMITTED)
        if is_allowed and not is_road and modes == ["vehicle"]:  # it may mean walkers or bicycles
            continue
        who = ";".join(modes)
        if scopes and not scopes & LOCAL_SCOPES:  # open to some, such as foresters, is closed to the others
            implied.append(_clause("no", when, who))
            continue
        clause = _clause("no" if not is_allowed else "destination" if scopes else "yes", when, who)
        if is_allowed and not scopes and len(sizes) == 1 and sizes[0]["comparison"] in OPPOSITE_OF:
            larger = {**sizes[0], "comparison": OPPOSITE_OF[sizes[0]["comparison"]]}
            implied.append(_clause("no", {**when, "vehicle": [larger]}, who))
        if not is_allowed and "motorcar" in modes:
            implied.append(_clause("no", when, "hgv"))
        named = {size["dimension"] for size in sizes} & {"height", "width"}
        named |= {"heading"} if when.get("heading") else set()
        firm = [ban for ban in stated if is_allowed and not ban[1] <= named]
        stated = [
            *(each for each in stated if each not in firm),
            (clause, set() if is_allowed else named),
            *firm,
        ]
    return implied + [clause for clause, _ in stated]


def _sides(when: Rule) -> list[str]:
    return [when["heading"]] if when.get("heading") else ["forward", "backward"]


def _scopes(when: Rule) -> set[str]:
    return {*(when.get("using") or ()), *(when.get("recognized") or ())}


def _modes(when: Rule) -> list[str]:
    """The modes of motor traffic that a rule is about, by OSM's names."""
    return [KEY_OF_MODE[mode] for mode in when.get("mode") or ["vehicle"] if mode in KEY_OF_MODE]


def _clause(value: str, when: Rule, who: str = "vehicle") -> str:
    sizes = [
        f"{size['dimension']}{SIGN_OF[size['comparison']]}{size['value']} {size.get('unit') or ''}"
        for size in when.get("vehicle") or ()
    ]
    return f"{value} @ ({' AND '.join(filter(None, [who, *sizes, when.get('during')]))})"
