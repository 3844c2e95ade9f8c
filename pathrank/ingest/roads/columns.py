"""The columns of a table of roads: which is which, and their values as OSM tags."""

import ast
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any
from unicodedata import normalize

import numpy as np
from pydantic_core import from_json

from pathrank.arrays import Ints
from pathrank.errors import InputError
from pathrank.ingest.formats.tables import plain_name
from pathrank.ingest.roads import car, directions
from pathrank.ingest.roads.lines import Objects
from pathrank.ingest.roads.rules import RuleBook
from pathrank.ingest.roads.signs import SIGN_KEYS, Signs, signs_of
from pathrank.ingest.roads.sizes import FEWEST_KILOGRAMS
from pathrank.network.graph import ROAD_CLASSES

# Each role, and the names that it goes by, the most trusted first. Shapefiles cut names to 10 letters.
NAMES_OF_ROLE = {
    "id": "id road_id edge_id link_id gid osmid osm_id fid objectid ogc_fid",
    "name": "name street street_name osm_name ref",
    "ref": "ref route_number road_number",
    "destination:ref": "destination_ref",
    "highway": "highway fclass road_class class facility_type link_type_name link_type",
    "oneway": "oneway is_oneway oneway_dir oneway_direction two_way bidirectional "
    + directions.DIRECTION_NAMES,
    "maxspeed": "maxspeed speed_limit",
    "speed": "speed_kph speed_kmh kmh speed_mph free_speed",
    "source": "source u from_node from_node_id a_node",
    "target": "target v to_node to_node_id b_node",
    "cost": "cost",
    "reverse_cost": "reverse_cost reverse_co",
    "motor_vehicle": "motor_vehicle motor_vehi",
    "maxheight": "maxheight height_limit height_max height_restriction clearance vertical_clearance",
    "maxwidth": "maxwidth width_limit width_max width_restriction",
    "maxlength": "maxlength length_limit length_max length_restriction",
    "maxweight": "maxweight weight_limit weight_max weight_restriction",
    "maxaxleload": "maxaxleload axle_load_limit axle_limit",
    "toll": "toll is_toll tolled toll_road tollway",
    "ferry": "ferry is_ferry",
    "from_level": "from_level f_zlev from_zlev f_zlevel from_zlevel f_elev from_elev f_level z_from from_z "
    "ref_zlevel node_level_f frm_lvl_co start_level start_grade_separation",
    "to_level": "to_level t_zlev to_zlev t_zlevel to_zlevel t_elev to_elev t_level z_to to_z "
    "nref_zlevel node_level_t to_lvl_co end_level end_grade_separation",
    "layer": "layer level z_level zlev",
    "other_tags": "other_tags tags all_tags",
}
NAMES_OF_ROLE |= {key: key for key in sorted(car.WAY_KEYS - NAMES_OF_ROLE.keys())}
PAIRS = (("source", "target"), ("cost", "reverse_cost"), ("from_level", "to_level"))
# A unit may end the name of a limit or a speed: maxheight_ft, Speed limit (mph).
UNIT_IN_NAME = re.compile(
    r"[\W_]+(m|cm|ft|feet|in|t|tons|tonnes|kg|lbs?|mph|kph|kmh|km/h)\W*$", re.IGNORECASE
)
MEASURED_ROLES = ("maxheight", "maxwidth", "maxlength", "maxweight", "maxaxleload", "maxspeed", "speed")
# Columns that show a table to be an export of OSM. One that has a theme holds other things than roads.
OSM_NAMES = {"osmid", "osmwayid", "othertags", "fullid", "zorder"}
OTHER_THEMES = (
    "waterway",
    "railway",
    "aerialway",
    "barrier",
    "man_made",
    "boundary",
    "power",
    "natural",
    "building",
)
NOT_FOR_CARS = re.compile(
    "footway|path|steps|pedestrian|cycleway|bridleway|corridor|elevator|platform|busway|bus_guideway|bus_stop|"
    "construction|proposed|planned|abandoned|disused|razed|raceway|escape|via_ferrata|no|services|rest_area|"
    "rail|railway|ferry|sidewalk|crosswalk|walkway|bikeway|centroid.?connector"
)
# The classes of transport models and of North America's road agencies.
CLASS_OF_WORDS = {
    "freeway|interstate": "motorway",
    "(freeway |on |off )?ramp": "motorway_link",
    "expressway|highway": "trunk",
    "(principal |major )?arterial": "primary",
    "minor arterial": "secondary",
    "(major |minor )?collector": "tertiary",
    "local( road| street)?": "residential",
    "alley": "service",
}
TOLL = re.compile(r"(y|yes|t|true)$|\D*[\d.,]*[1-9]", re.IGNORECASE)  # a flag, or a price
TAG_OF_FLAG = dict.fromkeys(("true", "t", "y", "1"), "yes") | dict.fromkeys(("false", "f", "n", "0"), "no")


def is_from_osm(names: Iterable[str]) -> bool:
    return any(plain_name(name) in OSM_NAMES or name == "@id" for name in names)


def columns_to_read(source: str, names: Collection[str], chosen: Mapping[str, str]) -> list[str]:
    """Every column that could play a role."""
    by_lower = {name.lower(): name for name in names}
    for role, name in chosen.items():
        if role not in NAMES_OF_ROLE:
            roles = ", ".join(role for role in NAMES_OF_ROLE if ":" not in role)
            raise InputError.at(source, f"'{role}' is not one of the roles {roles}.")
        if name and name.lower() not in by_lower:
            raise InputError.at(source, f"there is no column '{name}' among {', '.join(names)}.")
    wanted = {name for found in _namesakes(names).values() for name in found}
    wanted |= {by_lower.get(name.lower(), "") for name in (*chosen.values(), *OTHER_THEMES, "from", "to")}
    return [name for name in names if name in wanted or _is_like_a_direction(name)]


def choose_columns(
    source: str, names: Collection[str], empty: Collection[str], chosen: Mapping[str, str]
) -> dict[str, str]:
    """The column for each role that has one. `chosen` overrides the usual names; "" means none."""
    by_lower = {name.lower(): name for name in names}
    columns = {theme: by_lower[theme] for theme in OTHER_THEMES if theme in by_lower}
    for role, found in _namesakes(names).items():
        columns[role] = next((name for name in found if name not in empty), found[0])
    if not is_from_osm(names):
        columns.pop("width", None)  # elsewhere, in any unit, and of anything
    if {"u", "v", "from", "to"} <= by_lower.keys():  # in OSMnx's undirected export u and v are unordered
        columns |= {"source": by_lower["from"], "target": by_lower["to"]}
    columns |= {role: by_lower.get(name.lower(), "") for role, name in chosen.items()}
    for pair in PAIRS:
        if not all(columns.get(role) for role in pair):
            columns |= dict.fromkeys(pair, "")
    if "oneway" not in chosen:
        is_vague = plain_name(columns.get("oneway", "")) in ("direction", "dir")
        # A model may keep OSM's ids beside columns of its own.
        is_tagged = plain_name(columns.get("highway", "")) in ("highway", "fclass") or "other_tags" in columns
        has_osm_tags = is_from_osm(names) and is_tagged and "anode" not in map(plain_name, names)
        if is_vague and (columns["cost"] or has_osm_tags or columns["oneway"] in empty):
            del columns["oneway"]
        has_direction = columns["cost"] or has_osm_tags or columns.get("oneway", "") not in ("", *empty)
        alike = [name for name in names if name not in empty and _is_like_a_direction(name)]
        if alike and not has_direction:
            raise InputError.at(
                source,
                f"the column {alike[0]} may say which way the roads run. Read it with --column oneway={alike[0]}, "
                "or take them all to be two-way with --column oneway=",
            )
    return {role: name for role, name in columns.items() if name}


def _namesakes(names: Iterable[str]) -> dict[str, list[str]]:
    """For each role, the columns that bear one of its names."""
    by_plain: dict[str, str] = {}
    for name in sorted(names, key=lambda name: not name[:1].isalpha()):  # `id` before `@id`
        by_plain.setdefault(plain_name(name), name)
    without_unit = {plain_name(UNIT_IN_NAME.sub("", name)): name for name in by_plain.values()} | by_plain
    found = {}
    for role, usual in NAMES_OF_ROLE.items():
        known = without_unit if role in MEASURED_ROLES else by_plain
        found[role] = [known[plain] for plain in map(plain_name, usual.split()) if plain in known]
    return {role: columns for role, columns in found.items() if columns}


def _is_like_a_direction(name: str) -> bool:
    return bool(
        directions.LIKE_A_DIRECTION.search(name.lower()) and not directions.NO_DIRECTION.search(name.lower())
    )


def as_text(value: Any) -> str:
    """A cell as text: empty for a null, `7` for 7.0, and `a;b` for a list, as Python or JSON writes it."""
    if isinstance(value, str):
        if value.startswith("[") and value.endswith("]") and value.count("[") == 1:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return as_text(ast.literal_eval(value))
            with suppress(ValueError):
                return as_text(from_json(value))
        return value.strip().replace("\0", "").replace("\u00a0", " ")
    if isinstance(value, list | np.ndarray):
        return ";".join(map(as_text, value))
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def texts(values: Objects) -> list[str]:
    return list(map(str if values.dtype.kind in "iu" else as_text, values.tolist()))


def rules_of_rows(
    source: str,
    columns: Mapping[str, str],
    values: Mapping[str, Objects],
    rows: Objects,
    book: RuleBook,
    *,
    is_osm: bool,
) -> Ints:
    """For each row of the table, the number of its rules in the book."""
    cells = {role: texts(values[role]) for role in values if role in car.WAY_KEYS or role in OTHER_THEMES}
    if "other_tags" in values:
        cells["other_tags"] = [_way_tags(value) for value in values["other_tags"]]
    for role in cells.keys() & MEASURED_ROLES:
        cells[role] = _with_unit(
            source, columns[role], cells[role], role == "maxweight" and book.vehicle.is_heavy and not is_osm
        )
    if "toll" in cells:
        tag_of = {cell: "yes" if TOLL.match(normalize("NFKC", cell)) else "no" for cell in set(cells["toll"])}
        cells["toll"] = [cell and tag_of[cell] for cell in cells["toll"]]
    if "oneway" in cells:
        cells["oneway"] = directions.oneway_tags(source, columns, cells["oneway"], rows)
    if "cost" in values:
        by_cost = directions.oneway_by_cost(source, values)
        stated = cells.get("oneway", by_cost)
        # Either can close a direction; where both do, the costs are what the user routes on.
        cells["oneway"] = [
            tag or cost if cost in ("no", "") else cost for cost, tag in zip(by_cost, stated, strict=True)
        ]
    kinds: dict[tuple[str, ...], int] = {}
    each_row = zip(*cells.values(), strict=True) if cells else [()] * len(rows)
    kind_of_row = np.fromiter((kinds.setdefault(row, len(kinds)) for row in each_row), np.int64, len(rows))
    needs_highway = (
        is_osm
        and (
            columns.get("highway", "").lower() == "highway"
            or ("highway" not in columns and "other_tags" in columns)
        )
        and "cost" not in values
    )
    numbers = [
        book.way_number(_as_tags(dict(zip(cells, kind, strict=True)), needs_highway)) for kind in kinds
    ]
    return np.array(numbers, np.int64)[kind_of_row]


def signs_of_rows(values: Mapping[str, Objects], count: int) -> Objects:
    cells = {role: texts(values[role]) for role in values.keys() & (SIGN_KEYS | {"oneway"})}
    if "other_tags" in values:
        cells["other_tags"] = [_way_tags(value, SIGN_KEYS | {"oneway"}) for value in values["other_tags"]]

    @cache
    def signs(row: tuple[str, ...]) -> Signs | None:
        tags = {role: cell for role, cell in zip(cells, row, strict=True) if cell}
        return signs_of(_listed_tags(tags.pop("other_tags", "")) | tags)

    return np.fromiter(
        map(signs, zip(*cells.values(), strict=True) if cells else [()] * count), object, count
    )


def _listed_tags(lines: str) -> dict[str, str]:
    return dict(line.split("=", 1) for line in lines.split("\n") if line)


def _way_tags(value: Any, keys: Collection[str] = car.WAY_KEYS) -> str:
    """The tags that matter, a line each, from hstore's text (GDAL, osm2pgsql), JSON or a map."""
    if isinstance(value, str):
        value = re.findall(r'"((?:[^"\\]|\\.)+)"\s*(?:=>|:)\s*"((?:[^"\\]|\\.)*)"', value)
    pairs = value.items() if isinstance(value, dict) else value if isinstance(value, list) else ()
    wanted = (pair for pair in pairs if isinstance(pair, tuple) and pair[0] in keys and pair[1])
    return "\n".join(f"{key}={text}".replace("\\", "").replace("\n", " ") for key, text in wanted)


def _with_unit(source: str, name: str, cells: list[str], is_weight: bool) -> list[str]:
    """Bare numbers get the unit in their column's name."""
    spelled = {
        cell: f"{float(cell):f}" for cell in set(cells) if re.fullmatch(r"\d(\.\d+)?[eE][+-]?\d\d?", cell)
    }
    cells = [spelled.get(cell, cell) for cell in cells]
    bare = {
        cell for cell in set(cells) if re.fullmatch(r"\d+([.,]\d+)?", cell) and not re.fullmatch("999+", cell)
    }
    if unit := UNIT_IN_NAME.search(name):
        return [f"{cell} {unit[1].lower()}" if cell in bare else cell for cell in cells]
    if is_weight and (large := [cell for cell in bare if float(cell.replace(",", ".")) >= FEWEST_KILOGRAMS]):
        problem = f"column {name} holds {min(large)}, which is not tonnes. Call it {name}_kg or {name}_lbs."
        raise InputError.at(source, problem)
    return cells


def _as_tags(cells: dict[str, str], needs_highway: bool) -> dict[str, str]:
    states_direction = "oneway" in cells or "other_tags" in cells
    tags = _listed_tags(cells.pop("other_tags", ""))
    tags |= {
        role: cell if role.endswith((":conditional", "opening_hours")) else cell.lower()
        for role, cell in cells.items()
        if cell
    }
    for key in tags.keys() & {"bridge", "tunnel", "ferry", *car.ACCESS_KEYS[:-1]}:
        tags[key] = TAG_OF_FLAG.get(tags[key], tags[key])
    classes = [re.sub(r"_grade\d$", "", name) for name in tags.get("highway", "").split(";")]
    words = re.sub(r"[\W_]+", " ", classes[0])
    if (
        tags.get("ferry") == "yes"
        and "route" not in tags
        and not needs_highway
        and not NOT_FOR_CARS.fullmatch(classes[0])
    ):
        return tags | {
            "highway": "road",
            "route": "ferry",
            "ferry": "road",
        }  # a road that is flagged as a ferry
    if "ferry" in classes:
        tags["route"] = "ferry"
    if known := [name for name in classes if name in ROAD_CLASSES]:
        tags["highway"] = min(known, key=ROAD_CLASSES.index)
    elif known := [name for pattern, name in CLASS_OF_WORDS.items() if re.fullmatch(pattern, words)]:
        return {"oneway": "no"} | tags | {"highway": known[0]}  # only in OSM does a class imply a direction
    elif not any(map(NOT_FOR_CARS.fullmatch, classes)):
        is_other = needs_highway or not tags.keys().isdisjoint(OTHER_THEMES)
        tags["highway"] = "no" if is_other else "road"
    if not car.is_ferry(tags):
        tags.pop("duration", None)  # or each row would be read on its own
    if tags["highway"] == "motorway_link" and not states_direction:  # with nothing to go by, the safer guess
        tags["oneway"] = "yes"
    return tags
