"""What OSM's plain tags mean for a car, or for a larger vehicle. Other files are put into the same terms."""

from collections.abc import Iterable
from enum import IntEnum

from pathrank.ingest.roads.sizes import DIMENSION_OF_KEY, LIMIT_KEYS, LIMITED_MODES, Tags
from pathrank.network.graph import ROAD_CLASSES
from pathrank.network.vehicle import CAR, CAR_MODES, Ban, Vehicle


class RoadAccess(IntEnum):
    OPEN = 0
    MINOR = 1  # legal, but no one's way through: parking aisles, driveways, tracks, gates
    LOCAL = 2  # only to start or end there
    CLOSED = 3


SIDES = (":forward", ":backward")
ACCESS_KEYS = ("hgv", "goods", *CAR_MODES, "access")
LOCAL_KEYS = ("destination", "delivery")  # as in `delivery=yes`
SIZE_KEYS = [
    key + mode + lanes
    for key in DIMENSION_OF_KEY
    for mode in ("", *(f":{mode}" for mode in LIMITED_MODES))
    for lanes in ("", ":lanes")
    if key != "width" or not mode + lanes
]
MODAL_KEYS = [f"{key}:{mode}" for key in ("oneway", "toll", "maxspeed") for mode in ACCESS_KEYS[:-1]]
NODE_KEYS = (
    "barrier",
    *(key + end for key in (*ACCESS_KEYS, *SIZE_KEYS) if key != "width" for end in ("", ":conditional")),
)
WAY_KEYS = frozenset(
    "highway service junction area impassable status smoothness construction hov hov:lanes bridge tunnel "  # noqa: SIM905
    "speed route ferry duration opening_hours toll:N2 toll:N3".split()
    + [f"{key}:{end}" for key in DIMENSION_OF_KEY if key != "width" for end in (*LOCAL_KEYS, "except")]
    + [
        key + side + ending
        for key in (*ACCESS_KEYS, *LOCAL_KEYS, *SIZE_KEYS, *MODAL_KEYS, "oneway", "toll", "maxspeed")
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
FERRY_ROUTES = {"ferry", "shuttle_train"}
CLASS_N3_ABOVE_T = 12  # Europe's heaviest class of trucks, which some tolls go by


def is_ferry(tags: Tags) -> bool:
    """A car train counts as one."""
    is_carried = tags.get("route") in FERRY_ROUTES or tags.get("service") == "car_shuttle"
    return is_carried and tags.get("highway") not in ROAD_CLASSES[1:]


def road_class_of(tags: Tags) -> str | None:
    """None for a way that no motor vehicle could use."""
    highway = "road" if is_ferry(tags) else tags.get("highway", "")
    road_class = CLASS_IF_ADMITTED.get(highway, highway)
    is_impassable = "impassable" in (tags.get("status"), tags.get("smoothness"))
    return (
        None if road_class not in ROAD_CLASSES or is_impassable or tags.get("area") == "yes" else road_class
    )


def is_toll(tags: Tags, side: str, vehicle: Vehicle) -> bool:
    weight_class = ["N3" if vehicle.size(Ban.WEIGHT) > CLASS_N3_ABOVE_T else "N2"] * vehicle.is_heavy
    keys = (*(f"toll:{mode}" for mode in (*weight_class, *vehicle.mode_chains[-1])), "toll")
    return next((tags[name] for key in keys for name in (key + side, key) if name in tags), "") == "yes"


def barrier_tags(tags: Tags) -> Tags:
    """Those of a node's tags that bear on passing it."""
    barrier = tags.get("barrier", "no")
    if barrier == "no":
        ignored = ("width", "opening_hours", *(ACCESS_KEYS if _is_crossing(tags) else ()))
        return {key: value for key, value in tags.items() if key.partition(":")[0] not in ignored}
    if barrier == "height_restrictor" and tags.keys().isdisjoint(LIMIT_KEYS[Ban.HEIGHT]):
        return {**tags, "maxheight": str(CAR.size(Ban.HEIGHT))}
    return tags


def _is_crossing(tags: Tags) -> bool:
    """Then its tags are about the other way."""
    return tags.get("highway") == "crossing" or "railway" in tags


def node_access(tags: Tags, side: str, vehicle: Vehicle) -> RoadAccess:
    barrier = tags.get("barrier", "no")
    if tags.get("impassable") == "yes":
        return RoadAccess.CLOSED
    if barrier in OPEN_BARRIERS:
        is_step = barrier == "kerb" and tags.get("kerb") == "raised" and not _is_crossing(tags)
        default = RoadAccess.CLOSED if is_step else RoadAccess.OPEN
    elif tags.get("locked") == "yes":
        default = RoadAccess.LOCAL
    else:
        opens = barrier in GATES or (barrier == "bollard" and tags.get("bollard") == "rising")
        default = RoadAccess.MINOR if opens else RoadAccess.CLOSED
    return _stated_access(tags, side, default, vehicle)


def restriction_kind(tags: Tags, vehicle: Vehicle) -> str | None:
    """A relation's `no_left_turn` or the like, if it binds the vehicle."""
    modes, exempt = vehicle.mode_chains[0], vehicle.mode_chains[-1]
    is_exempt = any(mode.strip() in exempt for mode in tags.get("except", "").split(";"))
    if is_exempt or tags.get("type", "").partition(":")[2] not in ("", *modes):
        return None
    keys = (*(f"restriction:{mode}" for mode in modes), "restriction")
    kind = next((tags[key] for key in keys if key in tags), "").strip()
    return kind if kind.startswith(("no_", "only_")) and not kind.endswith("_on_red") else None


def way_access(tags: Tags, side: str, vehicle: Vehicle) -> RoadAccess:
    if side not in _directions(tags, vehicle) or tags.get("impassable") == "yes":
        return RoadAccess.CLOSED
    highway = tags.get("highway")
    is_any_boat = is_ferry(tags) and tags.get("route") == "ferry" and tags.get("ferry") not in ROAD_CLASSES
    if is_any_boat or (highway in CLASS_IF_ADMITTED and not is_ferry(tags)):
        # There `access` speaks of walkers, and on a cycleway `vehicle` of bicycles.
        is_street = is_any_boat or highway == "pedestrian"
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
    keys = (*(f"oneway:{mode}" for mode in vehicle.mode_chains[0]), "oneway")
    oneway = next((tags[key] for key in keys if key in tags), "")
    if oneway == "reversible":  # no direction is legal all day
        return ()
    if oneway in BACKWARD_ONLY:
        return (":backward",)
    is_implied = tags.get("highway") == "motorway" or tags.get("junction") in ("roundabout", "circular")
    if oneway in FORWARD_ONLY or (is_implied and oneway not in BOTH_WAYS):
        return (":forward",)
    return SIDES


def _stated_access(tags: Tags, side: str, default: RoadAccess, vehicle: Vehicle) -> RoadAccess:
    def most_specific(modes: Iterable[str]) -> RoadAccess:
        for key in (name for mode in (*modes, "access") for name in (mode + side, mode)):
            words = [
                "yes" if word == "hgv" and vehicle.is_heavy else word
                for word in map(str.strip, tags.get(key, "").split(";"))
            ]
            if known := [ACCESS_OF_WORD[word] for word in words if word in ACCESS_OF_WORD]:
                return min(known)
        return default

    admits_local_traffic = any(tags.get(key) in ("yes", "designated") for key in LOCAL_KEYS)
    access = max(map(most_specific, vehicle.mode_chains))
    return min(access, RoadAccess.LOCAL) if admits_local_traffic else access
