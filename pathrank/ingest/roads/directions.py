"""Which way the roads of a table run: by a column, in the conventions of many makers, or by pgRouting's costs."""

import re
from collections.abc import Mapping

import numpy as np

from pathrank.arrays import Bools, Floats
from pathrank.errors import InputError
from pathrank.ingest.roads.lines import Objects

# Columns that may as well hold a compass point, and so count only where nothing else gives the direction.
DIRECTION_NAMES = (
    "directed dir_travel travel_dir travel_direction direction_of_travel dir_of_travel trafdir traffic_dir "
    "traffic_direction traffic_flow flow_dir directionality direction dir"
)
LIKE_A_DIRECTION = re.compile(r"(one|two).?way|direct(?!or)|(^|_)dir(_|$)|(trav|traf|flow|drive)[a-z]*dir")
NO_DIRECTION = re.compile(r"pre|suf|post|bicycle|bike|cycle|foot|bus|psv|dir_flag|conditional")
_ONEWAY_WORDS = {
    "yes": "yes y true 1 ft forward ab with positive oneway indirection onewaydigitizingdirection",
    "-1": "-1 tf reverse reversed backward ba against negative inoppositedirection onewayagainstdigitizingdirection",
    "no": "no n false 0 2 b both alternating tw twoway bothways bothdirections bidirectional",
    "reversible": "reversible 3 closed",
    "": "unknown none null nan",
}
ONEWAY_OF_WORD = {"": ""} | {word: tag for tag, words in _ONEWAY_WORDS.items() for word in words.split()}


def oneway_tags(source: str, columns: Mapping[str, str], cells: list[str], rows: Objects) -> list[str]:
    """OSM's `oneway` for each cell. "reversible" closes both ways."""
    words_of = {cell: re.sub(r"(?<=.)-|[\s_()]", "", cell.lower()).split(";") for cell in set(cells)}
    words, name = set[str]().union(*words_of.values()), columns["oneway"].lower()
    meaning = dict(ONEWAY_OF_WORD)
    if "b" in words or columns.get("highway", "").lower() == "fclass":
        meaning |= {"f": "yes", "t": "-1"}  # Geofabrik and HERE: from, or toward, the line's start
    elif name == "trafdir" and not words & {"ft", "tf"}:
        meaning |= {"w": "yes", "a": "-1", "t": "no", "p": "reversible"}  # New York's LION
    if words & {"ft", "tf"}:
        meaning |= dict.fromkeys(("n", "nv"), "reversible")  # Esri: neither way
    if not re.search("one.?way", name):
        del meaning["2"], meaning["3"]  # every maker numbers directions in another way
    if re.search("two.?way|bidir", name):
        meaning |= dict.fromkeys(("yes", "y", "true", "1"), "no") | dict.fromkeys(
            ("no", "n", "false", "0"), "yes"
        )
    if unknown := words - meaning.keys():
        row = next(row for row, cell in enumerate(cells) if unknown.intersection(words_of[cell]))
        raise InputError.at(
            source,
            f"feature {rows[row]} has '{cells[row][:60]}' in column {columns['oneway']}, which does not say clearly "
            "which way it runs. Use yes, no, or -1 for against the line; or ignore the column with --column oneway=",
        )
    # A merged road is one-way if any part of it is.
    by_strictness = ["reversible", "yes", "-1", "no", ""]
    tag_of = {
        cell: min(map(meaning.__getitem__, own), key=by_strictness.index) for cell, own in words_of.items()
    }
    return [tag_of[cell] for cell in cells]


def oneway_by_cost(source: str, values: Mapping[str, Objects]) -> list[str]:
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
