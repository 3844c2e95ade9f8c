"""From a source's coordinates to degrees, and whether they lie where the roads do."""

import numpy as np

from pathrank.arrays import Bools, Floats
from pathrank.errors import InputError
from pathrank.ingest.formats.geometries import to_degrees

Box = tuple[float, float, float, float]  # west, south, east, north
MARGIN_DEG = 0.01


class Places:
    """Converts one source's coordinates, and counts those that fall on the map as given and if swapped."""

    def __init__(self, source: str, crs: str | None, roads: Box) -> None:
        self.source, self.roads = source, roads
        self.given = self.on_map = self.on_map_if_swapped = 0
        self.example = 0.0, 0.0
        self.crs, self.to_degrees = crs, to_degrees(source, crs)

    def degrees(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Longitude and latitude; both NaN where a fix is missing, impossible, or at 0, 0."""
        is_given = np.isfinite(x) & np.isfinite(y) & ((x != 0) | (y != 0))
        lon, lat = self.to_degrees(x, y)
        if is_given.any():
            first = int(is_given.argmax())
            self.example = self.example if self.given else (float(x[first]), float(y[first]))
            self.given += int(is_given.sum())
            self.on_map += int((is_given & self._is_on_map(lon, lat)).sum())
            self.on_map_if_swapped += int((is_given & self._is_on_map(*self.to_degrees(y, x))).sum())
        is_valid = is_given & (np.abs(lon) <= 180) & (np.abs(lat) <= 90)
        return np.where(is_valid, lon, np.nan), np.where(is_valid, lat, np.nan)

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
