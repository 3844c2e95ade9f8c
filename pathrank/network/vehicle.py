"""The vehicle that a network is built for."""

from dataclasses import astuple, dataclass
from enum import IntEnum

from pathrank.errors import PathRankError
from pathrank.limits import MOST_VEHICLE_SIZES

HEAVY_ABOVE_T = 3.5
CAR_MODES = ("motorcar", "motor_vehicle", "vehicle")


class Ban(IntEnum):
    """What keeps the vehicle off a road that is open to cars."""

    NONE = 0
    HEIGHT = 1
    WIDTH = 2
    LENGTH = 3
    WEIGHT = 4
    ACCESS = 5

    def __str__(self) -> str:
        return self.name.lower()


CAR_SIZES = {Ban.HEIGHT: 2.0, Ban.WIDTH: 1.9, Ban.LENGTH: 4.8, Ban.WEIGHT: 2.0}  # as in OSRM's car profile
UNIT_OF = {Ban.HEIGHT: "m", Ban.WIDTH: "m", Ban.LENGTH: "m", Ban.WEIGHT: "t"}


@dataclass(frozen=True)
class Vehicle:
    """A measure that is None is a car's."""

    height_m: float | None = None
    width_m: float | None = None
    length_m: float | None = None
    weight_t: float | None = None  # laden

    def __post_init__(self) -> None:
        for dimension, size in self.stated().items():
            most, unit = MOST_VEHICLE_SIZES[str(dimension)], UNIT_OF[dimension]
            if not 0 < size <= most:
                raise PathRankError(f"--{dimension}-{unit} must be above 0 and at most {most}, not {size:g}.")

    def stated(self) -> dict[Ban, float]:
        sizes = zip(CAR_SIZES, astuple(self), strict=True)
        return {dimension: size for dimension, size in sizes if size is not None}

    def completed_by(self, other: "Vehicle") -> "Vehicle":
        pairs = zip(astuple(self), astuple(other), strict=True)
        return Vehicle(*(otherwise if own is None else own for own, otherwise in pairs))

    def size(self, dimension: Ban) -> float:
        """In metres or tonnes."""
        size = getattr(self, f"{dimension}_{UNIT_OF[dimension]}")
        return CAR_SIZES[dimension] if size is None else size

    @property
    def is_heavy(self) -> bool:
        """Whether the rules for heavy goods vehicles bind it."""
        return self.size(Ban.WEIGHT) > HEAVY_ABOVE_T

    @property
    def carries_goods(self) -> bool:
        """Whether it is a van or a truck: anything that is larger than a car."""
        return any(size > CAR_SIZES[dimension] for dimension, size in self.stated().items())

    @property
    def mode_chains(self) -> list[tuple[str, ...]]:
        """OSM's names for it, each list from the most specific. The strictest list decides.

        So a sign against cars or vans keeps trucks out too, but one that admits them does not admit trucks.
        """
        if self.is_heavy:
            return [("hgv", *CAR_MODES), ("hgv", "goods", *CAR_MODES[1:]), ("hgv", *CAR_MODES[1:])]
        return [("goods", *CAR_MODES)] if self.carries_goods else [CAR_MODES]

    def __str__(self) -> str:
        stated = [f"{dimension} {size:g} {UNIT_OF[dimension]}" for dimension, size in self.stated().items()]
        others = [str(dimension) for dimension in CAR_SIZES if dimension not in self.stated()]
        if not stated:
            return "a car"
        return ", ".join(stated) + (f"; a car's {', '.join(others)}" if others else "")


CAR = Vehicle()
