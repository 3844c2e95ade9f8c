"""What a road's signs say, which directions quote."""

import re
import unicodedata
from typing import NamedTuple

from pathrank.ingest.roads.car import SIDES
from pathrank.ingest.roads.sizes import Tags

DESTINATION_KEYS = "destination:ref", "destination", "destination:street"
SIGN_KEYS = frozenset(["ref", "junction", *(key + side for key in DESTINATION_KEYS for side in ("", *SIDES))])
# The key `destination` also says whether local traffic may enter, and in a table it may be a junction's id.
NO_PLACE = re.compile(r"yes|no|true|false|-?[\d.]*", re.IGNORECASE)


class Signs(NamedTuple):
    ref: str | None = None
    forward_destinations: str | None = None
    backward_destinations: str | None = None
    is_roundabout: bool = False


NO_SIGNS = Signs()


def signs_of(tags: Tags) -> Signs | None:
    if SIGN_KEYS.isdisjoint(tags):
        return None
    forward, backward = (_destinations(tags, side) for side in SIDES)
    is_roundabout = tags.get("junction", "").lower() in ("roundabout", "circular")
    signs = Signs(_listed(tags.get("ref", ""), "; ") or None, forward, backward, is_roundabout)
    return None if signs == NO_SIGNS else signs


def _destinations(tags: Tags, side: str) -> str | None:
    """As OSRM writes them: `A1: North, Airport`. With no side in their key, they stand at the way's start."""
    is_usual_side = (side == SIDES[1]) == (tags.get("oneway") == "-1")
    ref, places, street = (
        _listed(tags.get(key + side) or tags.get(key, "") * is_usual_side, ", ") for key in DESTINATION_KEYS
    )
    return ": ".join(filter(None, [ref, "" if NO_PLACE.fullmatch(places) else places])) or street or None


def _listed(value: str, separator: str) -> str:
    return unicodedata.normalize("NFC", separator.join(filter(None, map(str.strip, value.split(";")))))
