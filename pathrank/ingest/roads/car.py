"""What OSM tags mean for a car. Columns of other files are put into the same terms."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from pathrank.ingest.roads.speeds import limit_kmh, speed_kmh
from pathrank.network.graph import ROAD_CLASSES

Tags = Mapping[str, str]


class RoadAccess(IntEnum):
    OPEN = 0
    MINOR = 1  # legal, but no one's way through: parking aisles, driveways, tracks, gates
    LOCAL = 2  # only to start or end there
    CLOSED = 3


class Rules(NamedTuple):
    road_class: int  # position in ROAD_CLASSES
    access: RoadAccess
    forward_kmh: float  # 0 where that direction is closed
    backward_kmh: float


MODES = ("motorcar", "motor_vehicle", "vehicle")  # the most specific first
ACCESS_KEYS = (*MODES, "access")
WAY_KEYS = frozenset(
    ["highway", "service", "junction", "area", "impassable", "oneway", "speed"]
    + [f"oneway:{mode}" for mode in MODES]
    + [key + side for key in (*ACCESS_KEYS, "maxspeed") for side in ("", ":forward", ":backward")]
)

_ACCESS_WORDS = {
    RoadAccess.OPEN: "yes permissive designated official public",
    RoadAccess.MINOR: "discouraged",
    RoadAccess.LOCAL: "private destination delivery customers customer residents permit employees",
    RoadAccess.CLOSED: "no agricultural forestry emergency military psv bus taxi hgv foot bicycle",
}
ACCESS_OF_WORD = {word: access for access, words in _ACCESS_WORDS.items() for word in words.split()}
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


def way_rules(tags: Tags) -> Rules | None:
    """How a car may use a way, or None if it may not."""
    road_class = tags.get("highway", "")
    if road_class not in ROAD_CLASSES or "yes" in (tags.get("area"), tags.get("impassable")):
        return None
    default = RoadAccess.CLOSED if tags.get("service") in CLOSED_SERVICES else RoadAccess.OPEN
    sides = {side: _stated_access(tags, side, default) for side in _directions(tags)}
    sides = {side: access for side, access in sides.items() if access != RoadAccess.CLOSED}
    if not sides:
        return None
    is_minor = road_class == "track" or tags.get("service") in MINOR_SERVICES
    return Rules(
        ROAD_CLASSES.index(road_class),
        max(min(sides.values()), RoadAccess.MINOR if is_minor else RoadAccess.OPEN),
        *(_speed_kmh(tags, side) if side in sides else 0 for side in (":forward", ":backward")),
    )


def barrier_access(tags: Tags) -> RoadAccess:
    """Whether a car gets past a node with a `barrier` tag."""
    if tags["barrier"] in OPEN_BARRIERS:
        default = RoadAccess.OPEN
    elif tags.get("locked") == "yes":
        default = RoadAccess.LOCAL
    else:
        default = RoadAccess.MINOR if tags["barrier"] in GATES else RoadAccess.CLOSED
    return _stated_access(tags, "", default)


def restriction_kind(tags: Tags) -> str | None:
    """A relation's `no_left_turn` or the like, if it binds cars.

    One that holds only at certain hours counts as always: a route must be legal whenever it is driven.
    """
    if any(mode.strip() in MODES for mode in tags.get("except", "").split(";")):
        return None
    mode_of_type = tags.get("type", "").partition(":")[2]
    if mode_of_type and mode_of_type not in MODES:
        return None
    for key in (*(f"restriction:{mode}" for mode in MODES), "restriction"):
        kind, _, condition = (tags.get(key) or tags.get(f"{key}:conditional", "")).partition("@")
        if kind and not any(size in condition for size in ("weight", "length", "height", "width")):
            kind = kind.strip()
            return kind if kind.startswith(("no_", "only_")) and not kind.endswith("_on_red") else None
    return None


def _directions(tags: Tags) -> tuple[str, ...]:
    keys = (*(f"oneway:{mode}" for mode in MODES), "oneway")
    oneway = next((tags[key] for key in keys if key in tags), "")
    if oneway == "reversible":  # no direction is legal all day
        return ()
    if oneway in BACKWARD_ONLY:
        return (":backward",)
    is_implied = tags["highway"].startswith("motorway") or tags.get("junction") in ("roundabout", "circular")
    if oneway in FORWARD_ONLY or (is_implied and oneway not in BOTH_WAYS):
        return (":forward",)
    return (":forward", ":backward")


def _stated_access(tags: Tags, side: str, default: RoadAccess) -> RoadAccess:
    for key in ACCESS_KEYS:
        words = (tags.get(key + side) or tags.get(key, "")).split(";")
        known = [ACCESS_OF_WORD[word.strip()] for word in words if word.strip() in ACCESS_OF_WORD]
        if known:
            return min(known)
    return default


def _speed_kmh(tags: Tags, side: str) -> float:
    maxspeed = tags.get("maxspeed" + side) or tags.get("maxspeed", "")
    return limit_kmh(tags.get("speed", "")) or speed_kmh(tags["highway"], maxspeed)
