"""What every reader of roads produces."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pathrank.arrays import Floats, Ints
from pathrank.errors import InputError
from pathrank.ingest.roads.rules import Passage, RuleBook
from pathrank.ingest.roads.schedules import ALWAYS, Schedule
from pathrank.limits import MOST_ROAD_POINTS
from pathrank.network.vehicle import Vehicle

STEPS_PER_DEGREE = 10_000_000  # about a centimetre, and the precision of OSM

Objects = NDArray[Any]


class BoundingBox(NamedTuple):
    west: float
    south: float
    east: float
    north: float


class Restriction(NamedTuple):
    """A turn restriction, through a node or a chain of ways; with both, the chain begins at the node."""

    is_only: bool
    is_u_turn: bool
    from_ways: tuple[str, ...]
    via_node: int | None
    via_ways: tuple[str, ...]
    to_ways: tuple[str, ...]
    # Where they are given, it binds only along or only against the first line, and the last.
    starts_forward: bool | None = None
    ends_forward: bool | None = None
    turn_deg: float | None = None  # the change of heading that its sign shows; positive is to the right
    schedule: Schedule = ALWAYS


@dataclass
class RoadLines:
    """Line i has the points `point_starts[i]:point_starts[i + 1]`, at least two.

    Lines meet at points with the same node. Where `is_noded`, only their end points have nodes.
    """

    road_ids: Objects
    names: Objects
    book: RuleBook
    rule_numbers: Ints  # for each line, its place in book.rules
    point_starts: Ints
    lon_lat: Floats
    nodes: Ints
    reading: str
    signs: Objects | None = None  # for each line, its Signs or None
    is_noded: bool = False
    may_list_both_directions: bool = False
    states_directions: bool = True
    barriers: dict[int, Passage] = field(default_factory=dict)
    restrictions: list[Restriction] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)  # sentences for the report

    @property
    def vehicle(self) -> Vehicle:
        return self.book.vehicle

    def rule(self, name: str) -> Floats:
        """A field of Rules, for each line."""
        return np.array([getattr(rules, name) for rules in self.book.rules], np.float64)[self.rule_numbers]


def check_size(source: str, point_count: int) -> None:
    if point_count > MOST_ROAD_POINTS:
        raise InputError.at(
            source, f"the roads have more than {MOST_ROAD_POINTS:,} points. Cut out your area with --bbox."
        )


def place_keys(lon_lat: Floats) -> Ints:
    """A number for each point, equal for points in the same place."""
    steps = np.rint(lon_lat * STEPS_PER_DEGREE).astype(np.int64)
    steps[steps[:, 0] == -180 * STEPS_PER_DEGREE, 0] *= -1
    return (steps[:, 0] << 31) + steps[:, 1]


def runs(firsts: Ints, counts: Ints, steps: Ints | int = 1) -> Ints:
    """The ranges that start at `firsts` and have `counts` items, one after another."""
    offsets = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.repeat(firsts, counts) + offsets * (steps if isinstance(steps, int) else steps.repeat(counts))
