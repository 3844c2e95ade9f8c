"""What a user can say about how to read a file. The command line imports this, so it stays light."""

from dataclasses import dataclass, field, fields
from math import inf
from typing import Any

from pathrank.errors import PathRankError
from pathrank.ingest.formats.dates import TimeFormat


def _option(help_text: str, default: Any = None) -> Any:
    return field(default=default, metadata={"help": help_text})


@dataclass(frozen=True, kw_only=True)
class TripOptions:
    """Columns by their name in the file, the spelling of times, and where to cut a log into trips."""

    trip_flag: str | None = _option("A column that is true during a trip, such as a taxi's meter.")
    trip_column: str | None = _option("The column of trip ids; '' for none.")
    driver_column: str | None = _option("The column of drivers or vehicles; '' for none.")
    time_column: str | None = _option("The column of times; '' for none.")
    lon_column: str | None = _option("The column of longitudes.")
    lat_column: str | None = _option("The column of latitudes.")
    geometry_column: str | None = _option("The column of points or lines.")
    path_column: str | None = _option("The column of road ids, for paths that are already matched.")
    header: str | None = _option("Names, between commas, for the columns of a file that has no header.")
    driver: str | None = _option("The driver of all these trips, if the files do not say.")
    time_zone: str | None = _option("The zone of local times, if it is not that of the roads.")
    time_format: TimeFormat | None = _option("For times that do not explain themselves.")  # noqa: RUF009
    encoding: str = _option("The encoding of text files.", "utf-8")
    crs: str | None = _option("The coordinate system, such as EPSG:32629, if it is not longitude, latitude.")
    fix_interval_s: float | None = _option("Seconds between the points of a line that has only a start time.")
    gap_s: float = _option("Cut a log where it has no fix for longer than this.", 600.0)
    stop_s: float = _option("Cut a log where the vehicle stands this long.", 300.0)
    include_forgotten: bool = _option("Load trips that `pathrank forget` removed.", False)

    def __post_init__(self) -> None:
        for name in "fix_interval_s", "gap_s", "stop_s":
            if (value := getattr(self, name)) is not None and not 0 < value < inf:
                raise PathRankError(f"{flag_of(name)} must be a positive number of seconds, not {value}.")
        if self.time_format not in (None, *TimeFormat):
            raise PathRankError(f"--time-format must be one of {', '.join(TimeFormat)}.")

    def as_flags(self) -> str:
        """Those that change what a file means and differ from their defaults, as they are typed."""
        changed = [option.name for option in fields(self) if getattr(self, option.name) != option.default]
        return " ".join(
            f"{flag_of(name)}={getattr(self, name)}" for name in changed if name != "include_forgotten"
        )


def flag_of(option: str) -> str:
    return "--" + option.replace("_", "-")
