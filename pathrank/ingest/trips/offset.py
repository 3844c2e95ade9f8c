"""Notice fixes that are all shifted alike against the map. In a grid of streets, they would match the wrong ones."""

import numpy as np
import shapely
from scipy.spatial import KDTree

from pathrank.arrays import Floats
from pathrank.db import Connection, query, scalar
from pathrank.network.area import METRES_PER_DEGREE

FEWEST_PLACES = 40
NEAR_ROADS_M = 400  # a fix that is farther from every road lies outside the map, and says nothing
LEAST_SPREAD_M = 100  # along one straight road, any shift fits
# A fix's misfit is its distance from a road, up to the first. Fixes with a mean misfit under the second are in place.
WORST_MISFIT_M, USUAL_MISFIT_M = 30.0, 12.0
# A shift is believed if it leaves at most this share of the misfit. A few streets fit elsewhere by chance, so the
# larger share holds only for fixes that lie in many blocks.
SHARE_LEFT_OF_FEW, SHARE_LEFT_OF_MANY, BLOCK_M, MANY_BLOCKS = 0.4, 0.6, 300, 35
LEAST_OFFSET_M, MOST_OFFSET_M, COARSE_STEP_M = 40, 1400, 20


def offset_m(conn: Connection, lon_lat: Floats) -> tuple[float, float] | None:
    """How far east and north of their roads these places lie, if that is beyond doubt."""
    lon_lat = np.random.default_rng(0).permutation(lon_lat)
    if len(lon_lat) < FEWEST_PLACES:
        return None
    distances_m = np.array(scalar(conn, query("trips.road_distances"), lon_lat.T.tolist()))
    lon_lat, distances_m = lon_lat[distances_m < NEAR_ROADS_M], distances_m[distances_m < NEAR_ROADS_M]
    if (
        len(lon_lat) < FEWEST_PLACES
        or (misfit_m := distances_m.clip(max=WORST_MISFIT_M).mean()) < USUAL_MISFIT_M
    ):
        return None
    scale = METRES_PER_DEGREE * np.array([np.cos(np.radians(lon_lat[:, 1].mean())), 1])
    places_m = lon_lat * scale
    if np.linalg.eigvalsh(np.cov(places_m.T))[0] < LEAST_SPREAD_M**2:
        return None
    rows = conn.execute(query("trips.roads_near"), [*lon_lat.T.tolist(), *(MOST_OFFSET_M / scale).tolist()])
    lines = shapely.transform(shapely.from_wkb([line for (line,) in rows]), lambda degrees: degrees * scale)
    roads = KDTree(shapely.get_coordinates(shapely.segmentize(lines, 5)))

    def best_of(shifts_m: Floats, count: int, places_m: Floats) -> tuple[Floats, Floats]:
        apart_m, _ = roads.query(places_m - shifts_m[:, None], distance_upper_bound=WORST_MISFIT_M)
        misfits_m = apart_m.clip(max=WORST_MISFIT_M).mean(axis=1)
        best = np.argsort(misfits_m + 1e-4 * np.hypot(*shifts_m.T))[:count]  # of equal ones, the smallest
        return shifts_m[best], misfits_m[best]

    coarse, _ = best_of(_square(MOST_OFFSET_M, COARSE_STEP_M), 20, places_m[:FEWEST_PLACES])
    (shift_m,), (left_m,) = best_of((coarse[:, None] + _square(COARSE_STEP_M, 4)).reshape(-1, 2), 1, places_m)
    is_spread = len(np.unique(places_m // BLOCK_M, axis=0)) >= MANY_BLOCKS
    is_offset = (
        left_m <= (SHARE_LEFT_OF_MANY if is_spread else SHARE_LEFT_OF_FEW) * misfit_m
        and np.hypot(*shift_m) >= LEAST_OFFSET_M
    )
    return (float(shift_m[0]), float(shift_m[1])) if is_offset else None


def describe_offset(east_m: float, north_m: float) -> str:
    return (
        f"its fixes have an offset of {np.hypot(east_m, north_m):.0f} m against the map: they lie "
        f"{abs(east_m):.0f} m {'east' if east_m > 0 else 'west'} and {abs(north_m):.0f} m "
        f"{'north' if north_m > 0 else 'south'} of their roads. For an old datum, give its --crs. Convert GCJ-02 "
        "or BD-09 to WGS 84 first. If they are right as they are, give --crs EPSG:4326."
    )


def _square(half_m: int, step_m: int) -> Floats:
    steps_m = np.arange(-half_m, half_m + 1, step_m, dtype=float)
    return np.stack(np.meshgrid(steps_m, steps_m), axis=-1).reshape(-1, 2)
