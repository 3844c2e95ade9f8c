"""What a driver sees along a path: the road of each edge, and the other roads at each junction."""

from itertools import pairwise
from typing import NamedTuple

from pathrank.db import Connection, query
from pathrank.score.steps import Step

BEARING_SPAN_M = 20.0
# How much of a through road each class is; lower is more. A link counts as a minor road.
RANK_OF_CLASS = {"motorway": 0, "trunk": 1, "primary": 2, "secondary": 3, "tertiary": 4, "unclassified": 5}
RANK_OF_CLASS |= {"living_street": 7, "service": 8, "track": 8}
USUAL_RANK, SERVICE_RANK = 6, 8


class Road(NamedTuple):
    name: str | None = None
    ref: str | None = None
    destinations: str | None = None
    road_class: str = "road"
    is_roundabout: bool = False
    is_ferry: bool = False
    is_toll: bool = False

    @property
    def is_motorway(self) -> bool:
        return self.road_class in ("motorway", "trunk")

    @property
    def is_ramp(self) -> bool:
        return self.road_class in ("motorway_link", "trunk_link")

    @property
    def is_link(self) -> bool:
        return self.road_class.endswith("_link")

    @property
    def rank(self) -> int:
        return RANK_OF_CLASS.get(self.road_class, USUAL_RANK)

    @property
    def is_signed(self) -> bool:
        return bool(self.name or self.ref)

    def is_same(self, other: "Road") -> bool:
        """By their names where both have one, or else by their numbers."""
        if self.name and other.name:
            return self.name == other.name
        return bool(self.ref and other.ref and set(self.ref.split("; ")) & set(other.ref.split("; ")))


class Arm(NamedTuple):
    """A link at a junction."""

    road: Road
    bearing: int  # away from the junction
    leads_out: bool
    leads_in: bool
    may_enter: bool  # from where the path comes


class Junction(NamedTuple):
    arms: list[Arm]  # clockwise from north
    behind: Arm
    ahead: Arm

    def turn_deg(self, arm: Arm | None = None) -> int:
        """Onto an arm, by default the one that is taken. Positive is to the right."""
        return ((arm or self.ahead).bearing - self.behind.bearing) % 360 - 180

    @property
    def side_arms(self) -> list[Arm]:
        return [arm for arm in self.arms if arm is not self.behind and arm is not self.ahead]

    @property
    def other_choices(self) -> list[Arm]:
        return [arm for arm in self.side_arms if arm.may_enter]


def look_around(conn: Connection, steps: list[Step]) -> tuple[list[Road], dict[int, Junction]]:
    """The road of each step, and by its position the junction at which a step starts.

    There is none where a waypoint cuts an edge in two.
    """
    passed = [
        (position, before.edge_id, step.edge_id)
        for position, (before, step) in enumerate(pairwise(steps), 1)
        if before.edge_id and step.edge_id and (before.target or step.source)
    ]
    params = {
        "behind": [one[1] for one in passed],
        "ahead": [one[2] for one in passed],
        "span_m": BEARING_SPAN_M,
    }
    rows = conn.execute(query("guidance.arms"), params).fetchall()
    edge_ids = [step.edge_id for step in steps] + [row[1] for row in rows]
    roads = {edge_id: Road(*row) for edge_id, *row in conn.execute(query("guidance.roads"), [edge_ids])}
    own = [roads.get(step.edge_id) or Road(step.name) for step in steps]
    arms: dict[int, list[Arm]] = {}
    behind, ahead = {}, {}
    for number, edge_id, bearing, leads_out, leads_in, may_enter, is_behind, is_ahead in rows:
        position = passed[number - 1][0]
        road = own[position] if is_ahead else own[position - 1] if is_behind else roads[edge_id]
        arms.setdefault(position, []).append(arm := Arm(road, bearing, leads_out, leads_in, may_enter))
        if is_behind:
            behind[position] = arm
        if is_ahead:
            ahead[position] = arm
    return own, {at: Junction(arms[at], behind[at], ahead[at]) for at in sorted(behind.keys() & ahead.keys())}
