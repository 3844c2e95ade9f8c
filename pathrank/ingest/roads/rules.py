"""The rules of a way, a barrier or a turn restriction for one vehicle, over all hours.

The graph gets what holds at the best of times, and schedules say when less is allowed.
"""

from collections.abc import Callable
from typing import NamedTuple

from pathrank.ingest.roads import car, speeds
from pathrank.ingest.roads.car import SIDES, RoadAccess
from pathrank.ingest.roads.conditions import EXCEEDED, ConditionalTags
from pathrank.ingest.roads.schedules import Moment, Schedule, moments, schedule_of
from pathrank.ingest.roads.sizes import Tags, exceeded_limit
from pathrank.ingest.roads.spellings import respelled
from pathrank.network.graph import ROAD_CLASSES
from pathrank.network.vehicle import CAR, Ban, Vehicle

MOST_REMEMBERED_TAGS = 50_000

ReadAccess = Callable[[Tags, str, Vehicle], RoadAccess]


class Passage(NamedTuple):
    """Where there is a ban, `access` is a car's: trips may have driven there, though no route may."""

    access: RoadAccess
    ban: Ban = Ban.NONE
    closed: Schedule | None = None
    local: Schedule | None = None  # when it is for local traffic only


class Side(NamedTuple):
    """One direction of a way."""

    is_local: bool = False  # at all hours, though the other direction is not
    is_toll: bool = False
    top_kmh: float = 0  # of a heavy vehicle
    closed: Schedule | None = None
    local: Schedule | None = None


class Rules(NamedTuple):
    road_class: int  # position in ROAD_CLASSES
    access: RoadAccess  # of the freer direction
    forward_kmh: float  # 0 where that direction is closed, to cars too
    backward_kmh: float
    forward_ban: Ban = Ban.NONE
    backward_ban: Ban = Ban.NONE
    is_grade_separated: bool = False
    is_ferry: bool = False
    duration_s: float = 0  # of a ferry's whole line, where it is given
    forward: Side = Side()
    backward: Side = Side()


NO_ROAD = Rules(0, RoadAccess.CLOSED, 0, 0)


class RuleBook:
    """Reads one map's tags. Ways with the same rules share a number, and 0 is no road."""

    def __init__(self, vehicle: Vehicle = CAR) -> None:
        self.vehicle = vehicle
        self.rules = [NO_ROAD]
        self.unread: set[str] = set()  # the conditions that were not understood
        self._number_of_tags: dict[tuple[tuple[str, str], ...], int] = {}
        self._number_of_rules = {NO_ROAD: 0}

    def way_number(self, tags: Tags) -> int:
        key = tuple(tag for tag in tags.items() if tag[0] in car.WAY_KEYS)
        if (number := self._number_of_tags.get(key)) is None:
            if len(self._number_of_tags) >= MOST_REMEMBERED_TAGS:
                self._number_of_tags.clear()
            rules = self.way(dict(key)) or NO_ROAD
            number = self._number_of_tags[key] = self._number_of_rules.setdefault(rules, len(self.rules))
            if number == len(self.rules):
                self.rules.append(rules)
        return number

    def way(self, tags: Tags) -> Rules | None:
        """How the vehicle may use a way, or None if neither it nor a car ever may."""
        if (road_class := car.road_class_of(tags)) is None:
            return None
        own = self._conditional(tags := respelled(tags))
        passages = [_passage(tags, own, side, car.way_access) for side in SIDES]
        usable = [passage for passage in passages if passage.access != RoadAccess.CLOSED]
        if not usable:
            return None
        access = min(usable, key=lambda passage: (passage.ban != Ban.NONE, passage.access)).access
        is_minor = road_class == "track" or tags.get("service") in car.MINOR_SERVICES
        is_ferry, kmh, sides = car.is_ferry(tags), [], []
        for side, passage in zip(SIDES, passages, strict=True):
            usual_kmh, top_kmh = (
                (speeds.ferry_kmh(tags), 0)
                if is_ferry
                else speeds.vehicle_kmh(own.at(()), road_class, side, self.vehicle)
            )
            kmh.append(0 if passage.access == RoadAccess.CLOSED else usual_kmh)
            is_local = access < passage.access == RoadAccess.LOCAL and not passage.ban
            is_toll = any(car.is_toll(own.at(now), side, self.vehicle) for now in moments(own.hours))
            sides.append(Side(is_local, is_toll, top_kmh, passage.closed, passage.local))
        is_in_tunnel = tags.get("tunnel", "no") not in ("no", "building_passage")
        return Rules(
            road_class=ROAD_CLASSES.index(road_class),
            access=max(access, RoadAccess.MINOR if is_minor else RoadAccess.OPEN),
            forward_kmh=kmh[0],
            backward_kmh=kmh[1],
            forward_ban=passages[0].ban,
            backward_ban=passages[1].ban,
            is_grade_separated=is_ferry or is_in_tunnel or tags.get("bridge", "no") != "no",
            is_ferry=is_ferry,
            duration_s=speeds.duration_s(tags.get("duration", "")) if is_ferry else 0,
            forward=sides[0],
            backward=sides[1],
        )

    def node(self, tags: Tags) -> Passage:
        """Whether the vehicle gets past a node, such as a barrier or a low beam."""
        tags = {
            key: value
            for key, value in tags.items()
            if not key.endswith(":conditional") or key in car.WAY_KEYS
        }
        tags = respelled(car.barrier_tags(tags))
        return _passage(tags, self._conditional(tags), "", car.node_access)

    def restriction(self, tags: Tags) -> dict[str, Schedule]:
        """Each `no_left_turn` or the like by which a relation binds the vehicle, and when."""
        tags = {
            key + ":conditional" * ("@" in value and not key.endswith(":conditional")): value
            for key, value in tags.items()
        }
        own = self._conditional(respelled(tags))
        kind_at = {now: car.restriction_kind(own.at(now), self.vehicle) for now in moments(own.hours)}

        def when(kind: str) -> Schedule | None:
            return schedule_of(own.hours, lambda now: kind_at[now] == kind)

        return {
            kind: schedule for kind in dict.fromkeys(kind_at.values()) if kind and (schedule := when(kind))
        }

    def _conditional(self, tags: Tags) -> ConditionalTags:
        own = ConditionalTags(tags, self.vehicle)
        self.unread.update(condition for clause in own.clauses for condition in clause.unread)
        return own


def _passage(tags: Tags, own: ConditionalTags, side: str, read: ReadAccess) -> Passage:
    found = {now: _passage_at(own, now, side, read) for now in moments(own.hours)}
    access, ban = min(passage[:2] for passage in found.values())
    if access == RoadAccess.CLOSED:
        if own.vehicle != CAR:
            access = _passage(tags, ConditionalTags(tags, CAR), side, read).access
        return Passage(access, Ban.NONE if access == RoadAccess.CLOSED else ban)
    closed = schedule_of(own.hours, lambda now: found[now].access == RoadAccess.CLOSED)
    local = schedule_of(own.hours, lambda now: access < found[now].access == RoadAccess.LOCAL)
    return Passage(access, Ban.NONE, closed, local)


def _passage_at(own: ConditionalTags, now: Moment, side: str, read: ReadAccess) -> Passage:
    """With the reason as its ban, where it is closed."""
    for is_local_traffic in False, True:
        tags = own.at(now, is_local_traffic)
        limit, access = exceeded_limit(tags, side, own.vehicle), read(tags, side, own.vehicle)
        if not limit and access != RoadAccess.CLOSED:
            return Passage(RoadAccess.LOCAL if is_local_traffic else access)
    return Passage(RoadAccess.CLOSED, limit or Ban.__members__.get(tags.get(EXCEEDED, ""), Ban.ACCESS))
