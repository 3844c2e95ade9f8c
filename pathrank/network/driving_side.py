"""On which side of the road traffic keeps."""

from functools import cache
from importlib.resources import files
from typing import Literal

DrivingSide = Literal["left", "right"]

# By their codes in ISO 3166, the countries and territories that keep left.
KEEP_LEFT = (
    "AG AI AU BB BD BM BN BS BT BW CC CK CX CY DM FJ FK GB GD GG GS GY HK ID IE IM IN JE JM JP KE KI KN KY LC LK "
    "LS MO MS MT MU MV MW MY MZ NA NF NP NR NU NZ PG PK PN SB SC SG SH SR SZ TC TH TK TL TO TT TV TZ UG VC VG VI "
    "WS ZA ZM ZW"
)


@cache
def driving_side(time_zone: str) -> DrivingSide:
    """That of the country which has this time zone."""
    table = (files("tzdata") / "zoneinfo" / "zone.tab").read_text(encoding="utf-8")
    rows = (line.split("\t") for line in table.splitlines() if not line.startswith("#"))
    country = next((row[0] for row in rows if row[2] == time_zone), None)
    return "left" if country in KEEP_LEFT.split() else "right"
