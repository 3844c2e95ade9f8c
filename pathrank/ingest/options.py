"""What a user can say about how to read a file. The command line imports this, so it stays light."""

import re
from dataclasses import dataclass, field, fields, replace
from math import inf
from typing import Any

from pathrank.errors import PathRankError
from pathrank.ingest.formats.dates import TimeFormat

# For the options that are neither given nor taken over from an earlier load.
DEFAULTS: dict[str, Any] = {"encoding": "utf-8", "gap_s": 600.0, "stop_s": 300.0}
# These say where to find rows and which to keep, and not what they mean. None is stored.
OF_ONE_COMMAND = "include_forgotten", "from_database"
FROM_DATABASE_HELP = (
    "The PostgreSQL URL of the database that holds the tables, if it is another. It is only read."
)


def _option(help_text: str, default: Any = None, *, is_secret: bool = False) -> Any:
    return field(default=default, repr=not is_secret, metadata={"help": help_text})


@dataclass(frozen=True, kw_only=True)
class TripOptions:
    """Columns by their name in the file, the spelling of times, and where to cut a log into trips.

    An option that is None is that of the last source with the same name or columns, or else its default.
    """

    trip_flag: str | None = _option("A column that is true during a trip, such as a taxi's meter.")
    trip_column: str | None = _option("The column of trip ids; '' for none.")
    driver_column: str | None = _option("The column of drivers or vehicles; '' for none.")
    time_column: str | None = _option("The column of times; '' for none.")
    lon_column: str | None = _option("The column of longitudes.")
    lat_column: str | None = _option("The column of latitudes.")
    geometry_column: str | None = _option("The column of points or lines.")
    path_column: str | None = _option("The column of road ids, for paths that are already matched.")
    valid_column: str | None = _option(
        "The column that is false for a fix with no true position; '' for none."
    )
    header: str | None = _option("Names, between commas, for the columns of a file that has no header.")
    driver: str | None = _option("The driver of all these trips, if the files do not say.")
    time_zone: str | None = _option("The zone of local times, if it is not that of the roads.")
    time_format: TimeFormat | None = _option("For times that do not explain themselves.")  # noqa: RUF009
    encoding: str | None = _option("The encoding of text files, if it is not UTF-8.")
    crs: str | None = _option("The coordinate system, such as EPSG:32629, if it is not longitude, latitude.")
    fix_interval_s: float | None = _option("Seconds between the points of a line that has only a start time.")
    gap_s: float | None = _option("Cut a log where it has no fix for longer than this; at first 600.")
    stop_s: float | None = _option("Cut a log where the vehicle stands this long; at first 300.")
    include_forgotten: bool = _option("Load trips that `pathrank forget` removed.", False)
    from_database: str | None = _option(FROM_DATABASE_HELP, is_secret=True)

    def __post_init__(self) -> None:
        for name in "fix_interval_s", "gap_s", "stop_s":
            if (value := getattr(self, name)) is not None and not 0 < value < inf:
                raise PathRankError(f"{flag_of(name)} must be a positive number of seconds, not {value}.")
        if self.time_format not in (None, *TimeFormat):
            raise PathRankError(f"--time-format must be one of {', '.join(TimeFormat)}.")

    def value(self, option: str) -> Any:
        return DEFAULTS.get(option) if getattr(self, option) is None else getattr(self, option)

    def as_flags(self) -> str:
        """Those that change what a file means and differ from their defaults, as they are typed."""
        names = [option.name for option in fields(self) if option.name not in OF_ONE_COMMAND]
        return " ".join(
            f"{flag_of(name)}={self.value(name)}" for name in names if self.value(name) != DEFAULTS.get(name)
        )

    @classmethod
    def from_flags(cls, flags: str) -> "TripOptions":
        names = {flag_of(option.name): option.name for option in fields(cls)}
        _, *parts = re.split(f"(?:^| )({'|'.join(names)})=", flags)
        given: dict[str, Any] = {
            names[flag]: text for flag, text in zip(parts[::2], parts[1::2], strict=True)
        }
        given |= {name: float(text) for name, text in given.items() if name.endswith("_s")}
        return cls(**given)

    def completed_by(self, earlier: "TripOptions") -> "TripOptions":
        open_ones = [option.name for option in fields(self) if getattr(self, option.name) is None]
        return replace(self, **{name: getattr(earlier, name) for name in open_ones})


def flag_of(option: str) -> str:
    return "--" + option.replace("_", "-")
