"""Columns that were flattened from a nested feed, as GTFS-realtime's `vehicle.position.latitude`."""

import re
from collections.abc import Sequence

from pathrank.ingest.formats.tables import Vocabulary, plain_name

NESTED_ROLES = "trip", "driver", "time", "lon", "lat"
LEVELS = re.compile(r"[./:_]+")
FEWEST_LETTERS = 3  # a name may end in `x` or `t` for any reason


def with_nested_names(header: Sequence[str], vocabulary: Vocabulary, roles: Sequence[str]) -> Vocabulary:
    """The vocabulary, in which these roles also go by the names that end in one of theirs.

    It is unchanged unless just one column ends like a longitude and one like a latitude: a row with two places, such
    as a pickup and a drop-off, is no fix.
    """
    nested = {role: _ending_in(header, vocabulary.get(role, ())) for role in NESTED_ROLES}
    if len(nested["lon"]) != 1 or len(nested["lat"]) != 1:
        return vocabulary
    words = set(LEVELS.split(next(iter(nested["lon"]))))

    def in_order(ranks: dict[str, int]) -> list[str]:
        """A feed's header has a timestamp too, but the vehicle's lies nearer to its position."""
        return sorted(ranks, key=lambda name: (ranks[name], -len(words & set(LEVELS.split(name)))))

    return {**vocabulary} | {
        role: [*vocabulary[role], *in_order(nested[role])] for role in roles if role in nested
    }


def _ending_in(header: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """The columns that end in one of the names, each with the place of the most telling one."""
    places = {plain_name(name): place for place, name in enumerate(names) if len(name) >= FEWEST_LETTERS}
    found = {}
    for column in header:
        endings = (plain_name(column[mark.end() :]) for mark in LEVELS.finditer(column[:200]))
        if ranks := [places[ending] for ending in endings if ending in places]:
            found[column] = min(ranks)
    return found
