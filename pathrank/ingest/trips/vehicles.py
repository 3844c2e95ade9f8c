"""Files that name no driver, but are each of one vehicle and called after it: van1.csv, van2/2024-07-15.csv.

A name alone proves nothing, as a file may be a day, a trip or a part of a fleet's log. So the trips are cut
first, and get their driver only if their times bear the name out.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from pathrank.db import Connection, query, scalar
from pathrank.ingest.formats.dates import MONTHS
from pathrank.ingest.formats.files import COMPRESSIONS
from pathrank.ingest.formats.values import plain_id

DATE = re.compile(
    r"(?<![a-z\d])(?:(?:19|20)\d\d([-_. ]?)[01]\d(?:\1[0-3]\d(?:[t_ -]?\d\d(?:[-_.:h]?\d\d){1,2}z?)?)?"
    r"|\d\d?[-_.]\d\d?[-_.](?:19|20)\d\d)(?!\d)",
    re.IGNORECASE,
)
CALENDAR_WORDS = "|".join([*MONTHS, "(?:mon|tues|wednes|thurs|fri|satur|sun)day", "day|week|month|year"])
# Names that say what a file holds, or which part of it, and not whose it is.
NO_VEHICLE = re.compile(
    r"(?:(?:gps|raw|data|logs?|fixes|points|positions|tracks?|trips?|traj|trajectory|trajectories|rides?|routes?"
    rf"|exports?|batch|chunk|{CALENDAR_WORDS})[\W\d_]*)*|part[\W\d_].*",
    re.IGNORECASE,
)
NUMBERED_VEHICLE = re.compile(r"(van|bus|truck|lorry|car|taxi|cab|shuttle|vehicle|driver)[\W_]?\d{1,3}", re.I)
MOST_OVERLAP_SHARE = 0.02  # of one vehicle's trips, for a clock that was reset


def vehicle_in_name(file: Path) -> str:
    """What is left of the file's name without its date, or else of the nearest folder's that has more to say."""
    stem = Path(file.stem if file.suffix.lower() in COMPRESSIONS else file.name).stem
    is_day_in_folders = re.search(r"/(19|20)\d\d/\d\d?(/\d\d?)?$", (file.parent / stem).as_posix())
    names = [stem, *reversed(file.parent.parts)][
        is_day_in_folders[0].count("/") if is_day_in_folders else 0 :
    ]
    undated = (plain_id(DATE.sub("", name).strip("-_. ")) for name in names)
    return next((name for name in undated if not NO_VEHICLE.fullmatch(name)), "")


class FileVehicles:
    """For the files of one load that have no column of drivers."""

    def __init__(self, conn: Connection) -> None:
        self.conn = conn
        self.names: set[str] = set()

    def known_driver(self, file: Path) -> str | None:
        """The vehicle in the file's name, if an earlier load took it for one."""
        self.names.add(name := vehicle_in_name(file))
        is_known = name in self._known or scalar(self.conn, query("trips.is_forgotten_driver"), [name])
        return name if is_known else None

    @cached_property
    def _known(self) -> set[str]:
        return {name for name, has_driver in self._sources().values() if has_driver}

    def name_drivers(self) -> list[str]:
        """Give a driver to the trips of the files that prove to be vehicles, earlier ones too. Returns those."""
        if not self.names or self.names <= self._known:
            return []
        sources = {key: name for key, (name, _) in self._sources().items()}
        params = {"sources": list(sources), "names": list(sources.values())}
        rows = self.conn.execute(query("trips.vehicle_evidence"), params).fetchall()
        vehicles = self._vehicles(row for row in rows if row[0] in self.names or row[3])
        self.conn.execute(query("trips.name_drivers"), params | {"vehicles": vehicles})
        return vehicles

    def _vehicles(self, evidence: Iterable[tuple[str, int, float, bool]]) -> list[str]:
        """One vehicle is never on two trips at once. Different ones are, and days or parts of one log are not."""
        names = list(evidence)
        single = [row for row in names if row[2] <= MOST_OVERLAP_SHARE]
        are_side_by_side = (
            2 * sum(meets_others for *_, meets_others in single) > len(names)
            and sum(trip_count for _, trip_count, *_ in single) >= 2 * len(single)  # else, a file a trip
        )
        return sorted(
            name
            for name, *_ in single
            if are_side_by_side or NUMBERED_VEHICLE.fullmatch(name) or self.names & self._known
        )

    def _sources(self) -> dict[int, tuple[str, bool]]:
        """By id, the files whose trips have no driver or the one in their name: that name, and which it is."""
        rows = self.conn.execute(query("trips.source_drivers"))
        named = ((key, vehicle_in_name(Path(file)), driver) for key, file, driver in rows)
        return {key: (name, driver == name) for key, name, driver in named if name and driver in (None, name)}
