"""What a map's conditional tags say at an instant, read without ingest's code or its library; and simulated ones.

It knows the forms that the extracts and the simulation have, and fails on any other.
"""

import random
import re
from datetime import datetime
from pathlib import Path
from typing import Any

import osmium

WEEKDAYS = ["Mo", "Tu", "We", "Th", "Fr", "Sa", "Su"]
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
JUDGED_KEYS = ("hgv", "motorcar", "motor_vehicle", "vehicle", "access", "oneway", "maxweight", "restriction")
# On the map's clock. No rule changes in the two hours after each.
INSTANTS = {
    "day": datetime(2024, 7, 16, 11, 30),
    "night": datetime(2024, 7, 17, 1, 0),
    "Saturday": datetime(2024, 1, 20, 9, 0),
}
WAY_RULES = [
    {"motor_vehicle:conditional": "no @ (22:00-06:00)"},
    {"motor_vehicle:conditional": "no @ (Apr 01-Sep 30)"},
    {"motor_vehicle": "no", "motor_vehicle:conditional": "yes @ (Mo-Fr 07:00-19:00)"},
    {"hgv:conditional": "no @ (Mo-Fr 07:00-19:00; Sa 08:00-13:00)"},
    {"vehicle:conditional": "no @ (22:00-06:00 AND weight>7.5)"},
    {"maxweight:conditional": "12 @ (Sa-Su)"},
    {"oneway": "no", "oneway:conditional": "yes @ (07:00-19:00); -1 @ (22:00-06:00)"},
]
GATE = {"barrier": "gate", "access": "yes", "access:conditional": "no @ (20:00-06:00)"}
TURN_HOURS = ["Mo-Fr 07:00-19:00", "22:00-06:00"]
WAY_SHARE, GATE_SHARE = 0.04, 0.01


def _is_within(value: Any, first: Any, last: Any) -> bool:
    return bool(first <= value <= last if first <= last else value >= first or value <= last)


def _holds(condition: str, at: datetime, weight_t: float) -> bool:
    if " AND " in condition:
        return all(_holds(part, at, weight_t) for part in condition.split(" AND "))
    if ";" in condition:
        return any(_holds(part.strip(), at, weight_t) for part in condition.split(";"))
    if found := re.fullmatch(r"weight>([\d.]+)", condition):
        return weight_t > float(found[1])
    if found := re.fullmatch(r"(\w{3}) (\d\d)-(\w{3}) (\d\d)", condition):
        first, last = ((MONTHS.index(found[part]) + 1, int(found[part + 1])) for part in (1, 3))
        return _is_within((at.month, at.day), first, last)
    if not (found := re.fullmatch(r"(?:([A-Z][a-z])(?:-(\w\w))?)? ?([\d:,-]*)", condition)):
        raise ValueError(f"The judge cannot read {condition!r}.")
    days = [WEEKDAYS.index(day) for day in (found[1] or "Mo", found[2] or found[1] or "Su")]
    spans = [span.split("-") for span in (found[3] or "00:00-24:00").split(",")]
    return _is_within(at.weekday(), *days) and any(_is_within(f"{at:%H:%M}", *span) for span in spans)


def tags_at(tags: dict[str, str], at: datetime, weight_t: float) -> dict[str, str]:
    plain = dict(tags)
    for key in JUDGED_KEYS:
        for value, condition in re.findall(r"([\w.-]+) @ \(([^)]*)\)", tags.get(f"{key}:conditional", "")):
            if _holds(condition, at, weight_t):
                plain[key] = value
    return plain


def with_simulated_rules(file: Path, folder: Path) -> Path:
    """A copy of the map with timed rules on some roads, gates on others, and hours on every turn restriction."""
    rng, copy = random.Random(0), folder / "timed.osm.pbf"
    ways: Any = osmium.FileProcessor(file, osmium.osm.WAY)
    roads = {
        way.id: [node.ref for node in way.nodes]
        for way in ways
        if way.tags.get("highway") in ("primary", "secondary", "tertiary", "unclassified", "residential")
    }
    rules = {way: rng.choice(WAY_RULES) for way in roads if rng.random() < WAY_SHARE}
    gates = {nodes[len(nodes) // 2] for nodes in roads.values() if rng.random() < GATE_SHARE}
    items: Any = osmium.FileProcessor(file)
    with osmium.SimpleWriter(str(copy), overwrite=True) as writer:
        for item in items:
            tags = dict(item.tags)
            if item.is_node() and item.id in gates:
                tags = GATE
            elif item.is_way():
                tags |= rules.get(item.id, {})
            elif item.is_relation() and "restriction" in tags:
                tags["restriction:conditional"] = f"{tags.pop('restriction')} @ ({rng.choice(TURN_HOURS)})"
            writer.add(item.replace(tags=tags))
    return copy
