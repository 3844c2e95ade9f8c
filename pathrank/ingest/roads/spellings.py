"""The other ways in which mappers write exceptions and hours, turned into conditional tags."""

import re
from collections.abc import Iterator

from pathrank.ingest.roads.car import ACCESS_KEYS
from pathrank.ingest.roads.conditions import LOCAL_PURPOSES, clauses, comparisons
from pathrank.ingest.roads.schedules import read_hours
from pathrank.ingest.roads.sizes import DIMENSION_OF_KEY, Tags, amount
from pathrank.network.vehicle import Ban

# Up to this weight, a limit beside `hgv=destination` is the small print of one sign, and no weak road.
HEAVIEST_ON_SIGN_T = 7.5
NO_LIMIT = ("none", "no", "default")


def respelled(tags: Tags) -> Tags:
    tags = dict(tags)

    def add(key: str, clause: str) -> None:
        tags[f"{key}:conditional"] = f"{tags.get(f'{key}:conditional', '')};{clause}"

    limits = {key.removesuffix(":conditional") for key in tags if key.partition(":")[0] in DIMENSION_OF_KEY}
    for key, own in {key: ";".join(_limit_clauses(tags, key)) for key in sorted(limits)}.items():
        if own or f"{key}:conditional" in tags:
            tags[f"{key}:conditional"] = own
    if tags.get("highway") == "pedestrian" and "vehicle" not in tags:  # walkers need no such leave
        for value, condition in clauses(tags.get("access:conditional", "")):
            if LOCAL_PURPOSES.fullmatch(value):
                add("vehicle", f"{value} @ ({condition})")
    has_hours = "highway" in tags if "barrier" not in tags else tags["barrier"] != "toll_booth"
    if "opening_hours" in tags and "impassable" not in tags and (has_hours or "route" in tags):
        hours = read_hours(tags["opening_hours"])
        if hours and hours != "24/7":
            tags["impassable"] = "yes"
        if hours != "24/7":
            add("impassable", f"no @ ({tags['opening_hours']})")
    if "restriction" in tags and (hours := _former_hours(tags)):
        tags["restriction:conditional"] = f"{tags.pop('restriction')} @ ({hours});" + tags.get(
            "restriction:conditional", ""
        )
    return tags


def _limit_clauses(tags: Tags, key: str) -> Iterator[str]:
    """A limit's own clauses, and every exception for local traffic that other tags make to it."""
    base = key.partition(":")[0]
    dimension = DIMENSION_OF_KEY[base]
    for value, condition in clauses(tags.get(f"{key}:conditional", "")):
        if LOCAL_PURPOSES.search(value):
            yield f"none @ (destination AND {condition})"
        elif value in NO_LIMIT or amount(value, dimension):
            yield f"{value} @ ({condition})"
    limit = amount(tags.get(key, ""), dimension)
    if limit is None or base == "width" or ":physical" in key:
        return
    for value, condition in clauses(tags.get(f"{base}:conditional", "") if key != base else ""):
        if LOCAL_PURPOSES.search(condition) and (value in NO_LIMIT or amount(value, dimension)):
            yield f"{value} @ ({condition})"
    for purpose in "destination", "delivery":
        if f"{base}:{purpose}" in tags:
            yield f"{tags[f'{base}:{purpose}']} @ destination"
    if LOCAL_PURPOSES.search(tags.get(f"{base}:except", "")):
        yield "none @ destination"
    if base == "maxaxleload":
        return
    is_on_sign = dimension == Ban.WEIGHT and limit <= HEAVIEST_ON_SIGN_T and tags.get("bridge", "no") == "no"
    is_for_local_trucks = re.search("destination|delivery", tags.get("hgv", ""))
    if is_on_sign and (is_for_local_trucks or "yes" in (tags.get("destination"), tags.get("delivery"))):
        yield "none @ destination"
    for mode in ACCESS_KEYS:
        for value, condition in clauses(tags.get(f"{mode}:conditional", "")):
            is_exception = LOCAL_PURPOSES.search(value if value != "yes" else condition)
            if is_exception and (
                (dimension, limit) in comparisons(condition) or (is_on_sign and mode == "hgv")
            ):
                yield f"none @ (destination AND {condition})"


def _former_hours(tags: Tags) -> str:
    """From `day_on`, `day_off`, `hour_on` and `hour_off`, which older turn restrictions have."""

    def clock(key: str) -> list[str]:
        return [at if ":" in at else f"{at}:00" for at in re.findall(r"\d\d?(?::\d\d)?", tags.get(key, ""))]

    days = "-".join(tags[key][:2] for key in ("day_on", "day_off") if key in tags)
    starts, ends = clock("hour_on"), clock("hour_off")
    if len(starts) != len(ends) or ("day_on" in tags) != ("day_off" in tags):
        return ""
    return f"{days} {','.join(map('-'.join, zip(starts, ends, strict=True)))}".strip()
