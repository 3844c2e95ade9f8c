"""What OSM tags mean for a car, or for a larger vehicle. Columns of other files are put into the same terms."""

from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from pathrank.ingest.roads.sizes import LIMIT_KEYS, Tags, clauses, exceeded_limit, holds
from pathrank.ingest.roads.speeds import limit_kmh, speed_kmh
from pathrank.network.graph import ROAD_CLASSES
from pathrank.network.vehicle import CAR, Ban, Vehicle


class RoadAccess(IntEnum):
    OPEN = 0
    MINOR = 1  # legal, but no one's way through: parking aisles, driveways, tracks, gates
    LOCAL = 2  # only to start or end there
    CLOSED = 3


class Passage(NamedTuple):
    """Where there is a ban, `access` is a car's: trips may have driven there, though no route may."""

    access: RoadAccess
    ban: Ban = Ban.NONE


class Rules(NamedTuple):
    road_class: int  # position in ROAD_CLASSES
    access: RoadAccess
    forward_kmh: float  # 0 where that direction is closed, to cars too
    backward_kmh: float
    forward_ban: Ban = Ban.NONE
    backward_ban: Ban = Ban.NONE
    is_grade_separated: bool = False


NO_ROAD = Rules(0, RoadAccess.CLOSED, 0, 0)
SIDES = (":forward", ":backward")
MODES = ("motorcar", "motor_vehicle", "vehicle")  # the most specific first
# A sign against cars or vans keeps trucks out too, but one that admits them does not admit trucks.
HEAVY_MODES = [("hgv", *MODES), ("hgv", "goods", *MODES[1:]), ("hgv", *MODES[1:])]
ACCESS_KEYS = ("hgv", "goods", *MODES, "access")
SIZE_KEYS = [key + mode for keys in LIMIT_KEYS.values() for key in keys for mode in ("", ":hgv")]
NODE_KEYS = ("barrier", *ACCESS_KEYS, *(key for key in SIZE_KEYS if key != "width"))
WAY_KEYS = frozenset(
    "highway service junction area impassable status smoothness construction hov hov:lanes bridge tunnel".split()  # noqa: SIM905
    + ["oneway", "speed", *(f"oneway:{mode}" for mode in ("hgv", *MODES))]
    + [
        key + side + ending
        for key in (*ACCESS_KEYS, *SIZE_KEYS, "maxspeed", "maxspeed:hgv")
        for side in ("", *SIDES)
        for ending in ("", ":conditional")
    ]
)

_ACCESS_WORDS = {
    RoadAccess.OPEN: "yes permissive designated official public",
    RoadAccess.MINOR: "discouraged unsuitable",
    RoadAccess.LOCAL: "private destination delivery customers customer residents permit employees restricted "
    "local service hov",
    RoadAccess.CLOSED: "no agricultural forestry emergency military psv bus taxi share_taxi minibus hgv foot "
    "bicycle",
}
ACCESS_OF_WORD = {word: access for access, words in _ACCESS_WORDS.items() for word in words.split()}
# Ways that are roads only where a tag admits motor vehicles, and the class that they then get.
CLASS_IF_ADMITTED = {"pedestrian": "living_street"} | dict.fromkeys(
    ("busway", "cycleway", "footway", "path", "bridleway"), "track"
)
MINOR_SERVICES = {"parking_aisle", "driveway", "drive-through", "parking"}
CLOSED_SERVICES = {"emergency_access", "bus", "busway"}
OPEN_BARRIERS = {
    "no",
    "cattle_grid",
    "toll_booth",
    "border_control",
    "entrance",
    "height_restrictor",
    "sally_port",
    "arch",
    "kerb",
}
GATES = {"gate", "lift_gate", "swing_gate", "sliding_gate", "bump_gate", "hampshire_gate", "yes"}
FORWARD_ONLY = {"yes", "true", "1"}
BACKWARD_ONLY = {"-1", "reverse"}
BOTH_WAYS = {"no", "false", "0", "alternating"}


def way_rules(tags: Tags, vehicle: Vehicle = CAR) -> Rules | None:
    """How the vehicle may use a way, or None if neither it nor a car may."""
    highway = tags.get("highway", "")
    road_class = CLASS_IF_ADMITTED.get(highway, highway)
    is_impassable = (
        "impassable" in (tags.get("status"), tags.get("smoothness")) or tags.get("impassable") == "yes"
    )
    if road_class not in ROAD_CLASSES or is_impassable or tags.get("area") == "yes":
        return None
    forward, backward = (
        _passage(tags, side, vehicle, _way_access(tags, side, vehicle), _way_access(tags, side, CAR))
        for side in SIDES
    )
    if forward.access == backward.access == RoadAccess.CLOSED:
        return None
    is_minor = road_class == "track" or tags.get("service") in MINOR_SERVICES
    access = min(
        (side for side in (forward, backward) if side.access != RoadAccess.CLOSED), key=_best_first
    ).access
    forward_kmh, backward_kmh = (
        0 if passage.access == RoadAccess.CLOSED else _speed_kmh(tags, road_class, side, vehicle)
        for side, passage in zip(SIDES, (forward, backward), strict=True)
    )
    return Rules(
        ROAD_CLASSES.index(road_class),
        max(access, RoadAccess.MINOR if is_minor else RoadAccess.OPEN),
        forward_kmh,
        backward_kmh,
        forward.ban,
        backward.ban,
        tags.get("tunnel", "no") not in ("no", "building_passage") or tags.get("bridge", "no") != "no",
    )


@lru_cache(maxsize=10_000)
def cached_way_rules(tags: tuple[tuple[str, str], ...], vehicle: Vehicle) -> Rules | None:
    return way_rules(dict(tags), vehicle)


def node_passage(tags: Tags, vehicle: Vehicle = CAR) -> Passage:
    """Whether the vehicle gets past a node, such as a barrier or a low beam."""
    barrier = tags.get("barrier", "no")
    is_crossing = tags.get("highway") == "crossing" or "railway" in tags  # whose tags are about the other way
    if barrier == "no":
        tags = {
            key: value
            for key, value in tags.items()
            if key != "width" and not (is_crossing and key in ACCESS_KEYS)
        }
    elif barrier == "height_restrictor" and tags.keys().isdisjoint(LIMIT_KEYS[Ban.HEIGHT]):
        tags = {**tags, "maxheight": str(CAR.size(Ban.HEIGHT))}
    if barrier in OPEN_BARRIERS:
        is_step = barrier == "kerb" and tags.get("kerb") == "raised" and not is_crossing
        default = RoadAccess.CLOSED if is_step else RoadAccess.OPEN
    elif tags.get("locked") == "yes":
        default = RoadAccess.LOCAL
    else:
        opens = barrier in GATES or (barrier == "bollard" and tags.get("bollard") == "rising")
        default = RoadAccess.MINOR if opens else RoadAccess.CLOSED
    return _passage(tags, "", vehicle, *(_stated_access(tags, "", default, each) for each in (vehicle, CAR)))


def restriction_kind(tags: Tags, vehicle: Vehicle = CAR) -> str | None:
    """A relation's `no_left_turn` or the like, if it binds the vehicle.

    One that holds only at certain hours counts as always: a route must be legal whenever it is driven.
    """
    modes = HEAVY_MODES[0] if vehicle.is_heavy else MODES
    exempt = HEAVY_MODES[-1] if vehicle.is_heavy else MODES
    mode_of_type = tags.get("type", "").partition(":")[2]
    if any(mode.strip() in exempt for mode in tags.get("except", "").split(";")) or mode_of_type not in (
        "",
        *modes,
    ):
        return None
    for key in (*(f"restriction:{mode}" for mode in modes), "restriction"):
        kinds = [tags[key].partition("@")[0].strip()] if key in tags else []
        for kind, condition in clauses(tags.get(f"{key}:conditional", "")):
            if (verdict := holds(condition, vehicle)) is not False:
                kinds = [kind] if verdict else [*kinds, kind]
        if kinds:
            bans = (
                kind for kind in kinds if kind.startswith(("no_", "only_")) and not kind.endswith("_on_red")
            )
            return next(bans, None)
    return None


def _best_first(passage: Passage) -> tuple[bool, RoadAccess]:
    return passage.ban != Ban.NONE, passage.access


def _passage(tags: Tags, side: str, vehicle: Vehicle, own: RoadAccess, as_car: RoadAccess) -> Passage:
    """From what access tags allow the vehicle and a car, and the limits of size."""
    limit, is_waived = exceeded_limit(tags, side, vehicle)
    if own != RoadAccess.CLOSED and (is_waived or not limit):
        return Passage(max(own, RoadAccess.LOCAL) if limit else own)
    as_car = _passage(tags, side, CAR, as_car, as_car).access if vehicle != CAR else RoadAccess.CLOSED
    if as_car == RoadAccess.CLOSED:
        return Passage(as_car)
    return Passage(as_car, limit if limit and not is_waived else Ban.ACCESS)


def _way_access(tags: Tags, side: str, vehicle: Vehicle) -> RoadAccess:
    if side not in _directions(tags, vehicle):
        return RoadAccess.CLOSED
    if tags["highway"] in CLASS_IF_ADMITTED:
        # There `access` speaks of walkers, and on a cycleway `vehicle` of bicycles.
        is_street = tags["highway"] == "pedestrian"
        ignored = ("access",) if is_street else ("access", "vehicle")
        own = {key: value for key, value in tags.items() if key.partition(":")[0] not in ignored}
        access = _stated_access(own, side, RoadAccess.CLOSED, vehicle)
        return access if is_street or access == RoadAccess.OPEN else RoadAccess.CLOSED
    default = RoadAccess.CLOSED if tags.get("service") in CLOSED_SERVICES else RoadAccess.OPEN
    is_shunned = (
        tags.get("hov") == "designated"
        or set(tags.get("hov:lanes", "").split("|")) == {"designated"}
        or tags.get("construction") in ("yes", *ROAD_CLASSES)  # often left on a road that has opened
    )
    return max(
        _stated_access(tags, side, default, vehicle), RoadAccess.LOCAL if is_shunned else RoadAccess.OPEN
    )


def _directions(tags: Tags, vehicle: Vehicle) -> tuple[str, ...]:
    keys = (*(f"oneway:{mode}" for mode in (HEAVY_MODES[0] if vehicle.is_heavy else MODES)), "oneway")
    oneway = next((tags[key] for key in keys if key in tags), "")
    if oneway == "reversible":  # no direction is legal all day
        return ()
    if oneway in BACKWARD_ONLY:
        return (":backward",)
    is_implied = tags["highway"] == "motorway" or tags.get("junction") in ("roundabout", "circular")
    if oneway in FORWARD_ONLY or (is_implied and oneway not in BOTH_WAYS):
        return (":forward",)
    return SIDES


def _stated_access(tags: Tags, side: str, default: RoadAccess, vehicle: Vehicle) -> RoadAccess:
    def most_specific(modes: Iterable[str]) -> RoadAccess:
        for key in (name for mode in (*modes, "access") for name in (mode + side, mode)):
            value = tags.get(key, "")
            for other, condition in (
                clauses(tags[f"{key}:conditional"]) if f"{key}:conditional" in tags else ()
            ):
                value = other if holds(condition, vehicle) else value
            words = [
                "yes" if word == "hgv" and vehicle.is_heavy else word
                for word in map(str.strip, value.split(";"))
            ]
            if known := [ACCESS_OF_WORD[word] for word in words if word in ACCESS_OF_WORD]:
                return min(known)
        return default

    return max(map(most_specific, HEAVY_MODES if vehicle.is_heavy else [MODES]))


def _speed_kmh(tags: Tags, road_class: str, side: str, vehicle: Vehicle) -> float:
    maxspeed = tags.get("maxspeed" + side) or tags.get("maxspeed", "")
    kmh = limit_kmh(tags.get("speed", "")) or speed_kmh(road_class, maxspeed)
    own = [tags.get("maxspeed:hgv" + side) or tags.get("maxspeed:hgv", "")] if vehicle.is_heavy else []
    own += [
        limit
        for limit, condition in clauses(tags.get("maxspeed:conditional", ""))
        if holds(condition, vehicle)
    ]
    return min([kmh, *(speed_kmh(road_class, limit) for limit in own if limit_kmh(limit))])
