"""From a request's coordinates to places on the roads. A search looks 500 m around; a radius may allow more."""

from typing import NamedTuple

import numpy as np
from psycopg.types.json import Jsonb

from pathrank.db import Connection, query
from pathrank.score.fresh import SnapRule
from pathrank.serve.osrm.maneuvers import EARTH
from pathrank.serve.osrm.requests import OsrmError, Place

SEARCH_REACH_M = 500  # as in pathrank._snap()
BESIDE_ROAD_M = 3  # a far point is brought this near, so that it keeps its side of the road

Point = tuple[float, float]


class Placed(NamedTuple):
    points: list[Point]  # to search from: as given, or brought near a road
    rules: list[SnapRule]
    places: list[Place]  # a point that is `off_road` stands for itself
    off_road: list[int]
    moved: dict[int, float]  # by position, how many metres

    @property
    def note(self) -> str | None:
        if not self.moved:
            return None
        farthest = max(self.moved, key=self.moved.__getitem__)
        others = f", and {len(self.moved) - 1:,} more by over {SEARCH_REACH_M} m" * (len(self.moved) > 1)
        return f"coordinate {farthest} was moved {self.moved[farthest]:,.0f} m to the nearest road{others}"


def place_points(
    conn: Connection,
    given: list[Point],
    rules: list[SnapRule],
    question: Jsonb,
    *,
    may_be_off_road: bool = False,
) -> Placed:
    points, rules = list(given), list(rules)
    places = dict(enumerate(_nearest(conn, points, rules, question)))
    far = [at for at, place in places.items() if place is None and (rules[at].radius_m or 0) > SEARCH_REACH_M]
    moved_m = {}
    if far:
        lon, lat = np.transpose([given[at] for at in far]).tolist()
        rows = conn.execute(query("serve.far_roads"), {"lon": lon, "lat": lat, "question": question})
        for at, (road_lon, road_lat) in zip(far, rows, strict=True):
            if road_lon is None:
                continue
            bearing, _, gap_m = EARTH.inv(road_lon, road_lat, *given[at])
            if (spare_m := (rules[at].radius_m or 0) - gap_m) >= 0:
                points[at], moved_m[at] = EARTH.fwd(road_lon, road_lat, bearing, BESIDE_ROAD_M)[:2], gap_m
                rules[at] = rules[at]._replace(radius_m=max(spare_m, 1) + BESIDE_ROAD_M)
    if moved_m:
        found = _nearest(conn, [points[at] for at in moved_m], [rules[at] for at in moved_m], question)
        places |= dict(zip(moved_m, found, strict=True))
    off_road = [at for at, place in places.items() if place is None]
    if off_road and not may_be_off_road:
        raise no_segment(off_road[0])
    on_roads = [place or Place(*given[at], None) for at, place in places.items()]
    return Placed(points, rules, on_roads, off_road, moved_m)


def no_segment(position: int) -> OsrmError:
    return OsrmError("NoSegment", f"Could not find a matching segment for coordinate {position}.")


def _nearest(
    conn: Connection, points: list[Point], rules: list[SnapRule], question: Jsonb
) -> list[Place | None]:
    params = [*np.transpose(points).tolist(), [Jsonb(rule._asdict()) for rule in rules], question]
    return [
        None if row[0] is None else Place(*row) for row in conn.execute(query("serve.nearest_roads"), params)
    ]
