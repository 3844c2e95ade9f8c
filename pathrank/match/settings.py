"""What can be set about matching, and the reasons that it gives."""

from dataclasses import dataclass, fields
from math import isfinite

from pathrank.errors import PathRankError

# Why a piece ends before its trip does. Compiled code refers to them by position.
BREAK_REASONS = (None, "off the map", "no route", "impossible speed", "gap in the fixes", "unknown road")
UNBROKEN, OFF_MAP, NO_ROUTE, JUMP, GAP, UNKNOWN_ROAD = range(len(BREAK_REASONS))


@dataclass(frozen=True, kw_only=True)
class MatchSettings:
    """The defaults suit a fix every 1 to 120 seconds."""

    gps_error_m: float = 10.0  # how far a typical fix lies from its road
    radius_m: float = 80.0  # how far from a fix its road may be
    max_speed_m_s: float = 55.0  # on any road; less is believed on a minor one
    max_gap_s: float = 300.0  # no route is guessed across a longer silence
    min_length_m: float = 300.0  # a shorter trip holds no choice of route
    # A loop up to this long, there and back, is erased; a longer one makes a round.
    max_spur_m: float = 1000.0
    min_confidence: float = 0.5

    def __post_init__(self) -> None:
        may_be_zero = "min_length_m", "max_spur_m", "min_confidence"
        for field in fields(self):
            value = getattr(self, field.name)
            if not isfinite(value) or value < 0 or (value == 0 and field.name not in may_be_zero):
                raise PathRankError(f"{field.name} must be a positive number, not {value}.")
        if not self.gps_error_m <= self.radius_m <= 1000:
            raise PathRankError("radius_m must be at least gps_error_m, and at most 1,000.")
        if self.min_confidence > 1:
            raise PathRankError("min_confidence must lie between 0 and 1.")
