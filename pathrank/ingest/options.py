"""What a user can say about how to read a file. The command line imports this, so it stays light."""

from dataclasses import dataclass
from enum import StrEnum


class TimeFormat(StrEnum):
    """For times that do not explain themselves."""

    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"
    ELAPSED = "elapsed"  # seconds from an unknown start
    SPREADSHEET = "spreadsheet"  # days since 1899-12-30


@dataclass(frozen=True, kw_only=True)
class TripOptions:
    """Columns by their name in the file, the spelling of times, and where to cut a log into trips."""

    trip_flag: str | None = None
    trip_column: str | None = None
    driver_column: str | None = None
    time_column: str | None = None
    lon_column: str | None = None
    lat_column: str | None = None
    geometry_column: str | None = None
    header: str | None = None
    driver: str | None = None
    time_zone: str | None = None
    time_format: TimeFormat | None = None
    encoding: str = "utf-8"
    fix_interval_s: float | None = None
    gap_s: float = 600
    stop_s: float = 300
    include_forgotten: bool = False
