"""A free-flowing car's speed, from the road's class and its limit."""

import math
import re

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
