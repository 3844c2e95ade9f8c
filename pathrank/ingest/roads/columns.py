"""The columns of a table of roads: which is which, and what their values mean for a car."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pathrank.arrays import Bools, Floats
from pathrank.errors import InputError
from pathrank.ingest.roads import car
from pathrank.ingest.roads.lines import Objects
from pathrank.network.graph import ROAD_CLASSES

# Each role, and the names that it goes by, the most trusted first. Shapefiles cut names to 10 letters.
NAMES_OF_ROLE = {
    "id": "id road_id edge_id link_id gid osmid osm_id fid objectid ogc_fid",
    "name": "name street street_name osm_name ref",
    "highway": "highway fclass road_class class",
    "oneway": "oneway one_way",
    "maxspeed": "maxspeed max_speed speed_limit",
    "maxspeed:forward": "maxspeed:forward maxspeed_forward",
    "maxspeed:backward": "maxspeed:backward maxspeed_backward",
    "speed": "speed_kph speed_kmh kmh",
    "source": "source u from_node from_node_id",
    "target": "target v to_node to_node_id",
    "cost": "cost",
    "reverse_cost": "reverse_cost reverse_co",
    "junction": "junction",
    "service": "service",
    "access": "access",
    "vehicle": "vehicle",
    "motor_vehicle": "motor_vehicle motor_vehi",
    "motorcar": "motorcar",
    "other_tags": "other_tags",
}
# A line with one of these and no highway is in a general export of OSM, and is no road.
OTHER_THEMES = ("waterway", "railway", "aerialway", "barrier", "man_made", "boundary", "power")
NOT_FOR_CARS = re.compile(
    "footway|path|steps|pedestrian|cycleway|bridleway|corridor|elevator|platform|busway|bus_guideway|"
    "bus_stop|construction|proposed|planned|abandoned|disused|razed|raceway|escape|via_ferrata|no"
)
_ONEWAY_WORDS = {
    "yes": "yes y true 1 ft forward",
    "-1": "-1 tf reverse reversed backward",
    "no": "no n false 0 2 b both alternating",
    "reversible": "reversible 3",
    "": "unknown none null nan",
}
ONEWAY_OF_WORD = {"": ""} | {word: tag for tag, words in _ONEWAY_WORDS.items() for word in words.split()}


def choose_columns(source: str, names: Iterable[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """The column for each role that has one. `chosen` overrides the usual names; "" means none."""
    by_lower = {name.lower(): name for name in names}
    columns = {theme: by_lower[theme] for theme in OTHER_THEMES if theme in by_lower}
    for role, usual in NAMES_OF_ROLE.items():
        if found := [by_lower[name] for name in usual.split() if name in by_lower]:
            columns[role] = found[0]
    if {"u", "v", "from", "to"} <= by_lower.keys():  # in OSMnx's undirected export u and v are unordered
        columns |= {"source": by_lower["from"], "target": by_lower["to"]}
    for role, name in chosen.items():
        if role not in NAMES_OF_ROLE:
            raise InputError.at(source, f"'{role}' is not one of the roles {', '.join(NAMES_OF_ROLE)}.")
        if name and name.lower() not in by_lower:
            raise InputError.at(source, f"there is no column '{name}' among {', '.join(by_lower.values())}.")
        columns[role] = by_lower.get(name.lower(), "")
    for pair in (("source", "target"), ("cost", "reverse_cost")):
        if not all(columns.get(role) for role in pair):
            columns |= dict.fromkeys(pair, "")
    return {role: name for role, name in columns.items() if name}


def as_text(value: Any) -> str:
    """A cell as text: empty for a null, `7` for 7.0, and `a;b` for a list, however it is written."""
    if isinstance(value, str):
        if value.startswith("[") and value.endswith("]"):
            items = re.findall(r"""'([^']*)'|"([^"]*)"|([^,\s]+)""", value[1:-1])
            return ";".join("".join(item) for item in items)
        return value.strip().replace("\0", "")
    if isinstance(value, list | np.ndarray):
        return ";".join(map(as_text, value))
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def texts(values: Objects) -> list[str]:
    return list(map(str if values.dtype.kind in "iu" else as_text, values.tolist()))


def rules_of_rows(
    source: str, columns: Mapping[str, str], values: Mapping[str, Objects], count: int
) -> Floats:
    """A row of car.Rules for each row of the table; both speeds are 0 where cars are not allowed."""
    roles = [role for role in values if role in car.WAY_KEYS or role in (*OTHER_THEMES, "other_tags")]
    cells = {role: texts(values[role]) for role in roles}
    if "oneway" in cells:
        cells["oneway"] = _oneway_tags(source, columns, cells["oneway"])
    if "cost" in values:
        by_cost = _oneway_by_cost(source, values)
        stated = cells.get("oneway", by_cost)
        # Either can close a direction; where both do, the costs are what the user routes on.
        cells["oneway"] = [
            tag or cost if cost in ("no", "") else cost for cost, tag in zip(by_cost, stated, strict=True)
        ]
    kinds: dict[tuple[str, ...], int] = {}
    rows = zip(*cells.values(), strict=True) if cells else [()] * count
    kind_of_row = np.fromiter((kinds.setdefault(row, len(kinds)) for row in rows), np.int64, count)
    closed = car.Rules(0, car.RoadAccess.CLOSED, 0, 0)
    rules = [car.way_rules(_as_tags(dict(zip(cells, kind, strict=True)))) or closed for kind in kinds]
    return np.array(rules, np.float64).reshape(-1, len(closed))[kind_of_row]


def _as_tags(cells: dict[str, str]) -> dict[str, str]:
    tags = dict(re.findall(r'"([^"]+)"=>"([^"]*)"', cells.pop("other_tags", "")))  # GDAL's OSM driver
    tags |= {role: cell.lower() for role, cell in cells.items() if cell}
    classes = [re.sub(r"_grade\d$", "", name) for name in tags.get("highway", "").split(";")]
    if known := [name for name in classes if name in ROAD_CLASSES]:
        tags["highway"] = min(known, key=ROAD_CLASSES.index)
    elif any(map(NOT_FOR_CARS.fullmatch, classes)) or not tags.keys().isdisjoint(OTHER_THEMES):
        tags["highway"] = "no"
    else:
        tags["highway"] = "road"
    return tags


def _oneway_tags(source: str, columns: Mapping[str, str], cells: list[str]) -> list[str]:
    words = {word for cell in set(cells) for word in cell.lower().split(";")}
    meaning = dict(ONEWAY_OF_WORD)
    if "b" in words or columns.get("highway", "").lower() == "fclass":
        meaning |= {"f": "yes", "t": "-1"}  # Geofabrik and HERE: from, or toward, the line's start
    if words & {"ft", "tf"}:
        meaning["n"] = "reversible"  # Esri: neither way
    if unknown := words - meaning.keys():
        row = next(row for row, cell in enumerate(cells) if unknown & set(cell.lower().split(";")))
        raise InputError.at(
            source,
            f"feature {row + 1} has '{cells[row]}' in column {columns['oneway']}, which does not say clearly "
            "which way it runs. Use yes, no, or -1 for against the line.",
        )
    # A merged road is one-way if any part of it is.
    by_strictness = ["reversible", "yes", "-1", "no", ""]
    tag_of = {c: min((meaning[w] for w in c.lower().split(";")), key=by_strictness.index) for c in set(cells)}
    return [tag_of[cell] for cell in cells]


def _oneway_by_cost(source: str, values: Mapping[str, Objects]) -> list[str]:
    """pgRouting closes a direction with a negative cost; older tables use a prohibitive one."""
    try:
        cost, reverse_cost = (values[role].astype(np.float64) for role in ("cost", "reverse_cost"))
    except ValueError as error:
        raise InputError.at(source, f"cost and reverse_cost must be numbers: {error}") from error
    cheaper = np.fmin(np.abs(cost), np.abs(reverse_cost))
    usual = np.median(cheaper[cheaper > 0]) if (cheaper > 0).any() else 0

    def is_closed(this: Floats, other: Floats) -> Bools:
        is_prohibitive = (this >= 999) & (other >= 0) & (this > 100 * other)
        return (this < 0) | is_prohibitive | (this >= max(1e6, 10_000 * usual))

    state = is_closed(cost, reverse_cost) * 2 + is_closed(reverse_cost, cost)
    state[(state == 0) & np.isnan(reverse_cost)] = 4
    return np.array(["no", "yes", "-1", "reversible", ""], object)[state].tolist()
