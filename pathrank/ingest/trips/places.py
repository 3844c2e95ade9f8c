"""From a source's coordinates to degrees, and whether they lie where the roads do."""

from collections.abc import Callable

import numpy as np

from pathrank.arrays import Bools, Floats
from pathrank.errors import InputError
from pathrank.ingest.formats.geometries import Box, to_degrees

MARGIN_DEG = 0.01
CELL_DEG = 0.0005  # about 50 m; a sample has one fix from a cell, so that parked vehicles do not fill it
MOST_SAMPLED, SAMPLED_PER_BATCH = 200, 2000
# What loggers write in place of degrees. The numbers do not say which it is, but the map does.
UNITS: dict[str, Callable[[Floats], Floats]] = {
    "degrees and minutes (ddmm.mm)": lambda given: np.trunc(given / 100) + np.fmod(given, 100) / 60,
    "degrees × 100,000": lambda given: given / 1e5,
    "degrees × 1,000,000": lambda given: given / 1e6,
    "degrees × 10,000,000": lambda given: given / 1e7,
    "thousandths of a second of arc": lambda given: given / 3.6e6,
    "semicircles": lambda given: given * (180 / 2**31),
}


def spread_sample(lon_lat: Floats) -> Floats:
    scrambled = np.sin(lon_lat // CELL_DEG @ [12.9898, 78.233]) * 43758.5453 % 1  # a hash of the cell
    return lon_lat[np.unique(scrambled, return_index=True)[1][:MOST_SAMPLED]]


class Places:
    """Converts one source's coordinates, and counts those that fall on the map as given and if swapped."""

    def __init__(self, source: str, crs: str | None, roads: Box) -> None:
        self.source, self.roads = source, roads
        self.given = self.on_map = self.on_map_if_swapped = 0
        self.example = 0.0, 0.0
        self.crs, self.to_degrees = crs, to_degrees(source, crs)
        self.unit: str | None = None
        self.sample: Floats = np.empty((0, 2))  # of the fixes on the map

    def degrees(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Longitude and latitude; both NaN where a fix is missing, impossible, or at 0, 0."""
        is_given = np.isfinite(x) & np.isfinite(y) & ((x != 0) | (y != 0))
        if not (self.crs or self.unit or self.on_map):
            self._find_unit(x[is_given], y[is_given])
        lon, lat = self.to_degrees(x, y)
        if (lon > 180).any():  # counted eastwards, up to 360
            lon = np.where((lon > 180) & self._is_on_map(lon - 360, lat), lon - 360, lon)
        if is_given.any():
            first = int(is_given.argmax())
            self.example = self.example if self.given else (float(x[first]), float(y[first]))
            self.given += int(is_given.sum())
            on_map = np.flatnonzero(is_given & self._is_on_map(lon, lat))
            self.on_map += len(on_map)
            some = on_map[:: 1 + len(on_map) // SAMPLED_PER_BATCH]
            self.sample = spread_sample(np.r_[self.sample, np.c_[lon[some], lat[some]]])
            self.on_map_if_swapped += int((is_given & self._is_on_map(*self.to_degrees(y, x))).sum())
        is_valid = is_given & (np.abs(lon) <= 180) & (np.abs(lat) <= 90)
        return np.where(is_valid, lon, np.nan), np.where(is_valid, lat, np.nan)

    def _find_unit(self, x: Floats, y: Floats) -> None:
        if 2 * np.sum((np.abs(x) > 360) | (np.abs(y) > 180)) > len(x):
            fitting = [name for name, unit in UNITS.items() if self._is_on_map(unit(x), unit(y)).mean() > 0.1]
            if len(fitting) == 1:
                self.unit, unit = fitting[0], UNITS[fitting[0]]
                self.to_degrees = lambda x, y: (unit(x), unit(y))

    def refuse_if_swapped(self) -> None:
        if self.on_map_if_swapped > 2 * self.on_map:
            raise InputError.at(
                self.source,
                f"longitude and latitude are swapped: {self.on_map:,} of {self.given:,} fixes lie on the "
                f"map, and {self.on_map_if_swapped:,} would the other way round. Swap them in the file, or "
                "with --lon-column and --lat-column.",
            )

    @property
    def is_elsewhere(self) -> bool:
        return self.given > 0 and self.on_map == 0

    def elsewhere_error(self) -> InputError:
        (x, y), (west, south, east, north) = self.example, self.roads
        in_degrees = self.crs or (abs(x) <= 180 and abs(y) <= 180)
        advice = "Are they of another city?" if in_degrees else "If they are not degrees, give --crs."
        return InputError.at(
            self.source,
            f"none of its fixes lies on the map. The first is at {x:.9g}, {y:.9g}, and the roads span "
            f"longitude {west:.3f} to {east:.3f} and latitude {south:.3f} to {north:.3f}. {advice}",
        )

    def _is_on_map(self, lon: Floats, lat: Floats) -> Bools:
        west, south, east, north = self.roads
        is_abreast = (lon >= west - MARGIN_DEG) & (lon <= east + MARGIN_DEG)
        return is_abreast & (lat >= south - MARGIN_DEG) & (lat <= north + MARGIN_DEG)
