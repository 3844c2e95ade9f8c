"""The speed in free-flowing traffic, from the road's class and its limits; and a ferry's."""

import math
import re

from pathrank.ingest.roads.sizes import Tags
from pathrank.network.vehicle import Vehicle

CLASS_KMH = {
    "motorway": 90,
    "motorway_link": 50,
    "trunk": 70,
    "trunk_link": 45,
    "primary": 50,
    "primary_link": 40,
    "secondary": 42,
    "secondary_link": 35,
    "tertiary": 35,
    "tertiary_link": 30,
    "unclassified": 28,
    "road": 30,
    "residential": 25,
    "living_street": 12,
    "service": 14,
    "track": 12,
}
# Countries differ, but by less than guessing from the class would.
ZONE_KMH = {
    "none": 140,
    "motorway": 120,
    "trunk": 100,
    "nsl_dual": 112,
    "nsl_single": 96,
    "rural": 90,
    "urban": 50,
    "nsl_restricted": 48,
    "bicycle_road": 30,
    "living_street": 15,
    "walk": 7,
}
KMH_PER_UNIT = {"mph": 1.609344, "knots": 1.852}
SHARE_OF_LIMIT = 0.9
PLAUSIBLE_KMH = (3, 200)
HEAVY_TOP_KMH = 90  # where Europe's speed limiters are set
FERRY_KMH, CAR_TRAIN_KMH = 12, 50  # with no duration given; casting off and landing included
LONGEST_CROSSING_S = 30 * 86_400
ISO_DURATION = re.compile(r"p(?:(\d+)d)?(?:t(?:([\d.]+)h)?(?:([\d.]+)m)?(?:([\d.]+)s)?)?")


def limit_kmh(maxspeed: str) -> float | None:
    """Read `50`, `30 mph`, `PT:urban` or `DE:zone30`; the mean of `50;70`; None for anything else."""
    limits = []
    for part in re.split(r"[;|]", maxspeed.lower()):
        number = re.fullmatch(r"(?:[\w-]+:zone:?|[\w-]+:)?(\d+(?:[.,]\d+)?) ?([a-z/]*)", part.strip())
        if number:
            limits.append(float(number[1].replace(",", ".")) * KMH_PER_UNIT.get(number[2], 1))
        else:
            limits.append(ZONE_KMH.get(part.strip().rpartition(":")[2], 0))
    limits = [limit for limit in limits if PLAUSIBLE_KMH[0] <= limit <= PLAUSIBLE_KMH[1]]
    return sum(limits) / len(limits) if limits else None


def speed_kmh(road_class: str, maxspeed: str) -> float:
    """Class and limit count equally: a lane and an avenue share a limit, and are driven differently."""
    limit = limit_kmh(maxspeed)
    if limit is None:
        return CLASS_KMH[road_class]
    near_limit = SHARE_OF_LIMIT * limit
    if road_class == "road":
        return near_limit
    return min(near_limit, math.sqrt(near_limit * CLASS_KMH[road_class]))


def vehicle_kmh(tags: Tags, road_class: str, side: str, vehicle: Vehicle) -> tuple[float, float]:
    """The usual speed, and the highest that a heavy vehicle may drive; 0 for any other."""

    def tag(key: str) -> str:
        return tags.get(key + side) or tags.get(key, "")

    kmh = limit_kmh(tags.get("speed", "")) or speed_kmh(road_class, tag("maxspeed"))
    own = tag(f"maxspeed:{vehicle.mode_chains[0][0]}")
    if limit_kmh(own):
        kmh = min(kmh, speed_kmh(road_class, own))
    if not vehicle.is_heavy:
        return kmh, 0
    own_kmh = (own != "none" and limit_kmh(own)) or HEAVY_TOP_KMH
    top_kmh = min(own_kmh, limit_kmh(tag("maxspeed")) or math.inf)
    return min(kmh, top_kmh, SHARE_OF_LIMIT * own_kmh), top_kmh


def ferry_kmh(tags: Tags) -> float:
    return limit_kmh(tags.get("speed", "")) or (FERRY_KMH if tags.get("route") == "ferry" else CAR_TRAIN_KMH)


def duration_s(duration: str) -> float:
    """Read `45` (minutes), `01:30`, `01:30:00` or `PT1H30M`; 0 for anything else."""
    text = duration.strip().lower()
    if found := re.fullmatch(r"(\d+):(\d\d)(?::(\d\d))?", text):
        parts = ("", *found.groups())
    elif found := re.fullmatch(r"([\d.]+) ?(?:min(?:utes?|s)?)?", text):
        parts = ("", "", found[1], "")
    elif found := ISO_DURATION.fullmatch(text):
        parts = found.groups()
    else:
        return 0
    try:
        seconds = sum(
            float(part or 0) * unit for part, unit in zip(parts, (86_400, 3600, 60, 1), strict=True)
        )
    except ValueError:
        return 0
    return seconds if seconds <= LONGEST_CROSSING_S else 0
