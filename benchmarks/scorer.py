"""Score a file of ranked routes against what was really driven, by geometry alone.

    python -m benchmarks.scorer TRUTH.geojson ROUTES.geojson

ROUTES is what `pathrank rank --queries` writes. TRUTH has a feature for each `query_id`: the driven line, or the GPS
fixes as a MultiPoint, and optionally `duration_s`. docs/accuracy.md explains the figures.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyproj
import shapely

FIX_ON_ROUTE_M = 40
LINE_ON_ROUTE_M = 2
END_IN_PLACE_M = 250
LONGEST_FREE_RATIO = 1.5  # a route could pass every fix by wandering, so length beyond this costs
SAME_ROUTE = 0.9


class Shape(NamedTuple):
    properties: dict[str, Any]
    geometry: shapely.Geometry  # in metres

    def points(self) -> np.ndarray:
        return shapely.get_coordinates(self.geometry)


def read_shapes(*files: Path) -> list[list[Shape]]:
    """The features of each file, all on the plane around the first one's first point."""
    features = [json.loads(file.read_text(encoding="utf-8"))["features"] for file in files]
    lon, lat = features[0][0]["geometry"]["coordinates"][0][:2]
    plane = pyproj.Proj(proj="aeqd", lon_0=lon, lat_0=lat)

    def flat(feature: dict[str, Any]) -> Shape:
        degrees = shapely.geometry.shape(feature["geometry"])
        return Shape(feature["properties"], shapely.transform(degrees, plane, interleaved=False))

    return [[flat(feature) for feature in some if feature["geometry"]] for some in features]


def agreement(trip: Shape, route: Shape) -> float:
    """0 to 1."""
    line, points = route.geometry, trip.points()
    if not line.length or np.hypot(*(points[[0, -1]] - route.points()[[0, -1]]).T).max() > END_IN_PLACE_M:
        return 0.0
    if isinstance(trip.geometry, shapely.LineString):
        both_m = min(line.buffer(LINE_ON_ROUTE_M).intersection(trip.geometry).length, line.length)
        return both_m / (trip.geometry.length + line.length - both_m)
    passed = shapely.dwithin(line, shapely.points(points[1:-1]), FIX_ON_ROUTE_M).mean()
    return passed * min(1, LONGEST_FREE_RATIO * shapely.LineString(points).length / line.length)


def score(truth_file: Path, routes_file: Path) -> dict[str, float]:
    trips, routes = read_shapes(truth_file, routes_file)
    by_query = defaultdict(list)
    for route in sorted(routes, key=lambda route: route.properties["rank"]):
        by_query[route.properties["query_id"]].append(route)
    answered = [(trip, offered) for trip in trips if (offered := by_query[trip.properties["query_id"]])]
    agreements = [np.array([agreement(trip, route) for route in offered]) for trip, offered in answered]
    top1 = np.pad([each[0] for each in agreements], (0, len(trips) - len(answered)))
    figures = {
        "queries": len(trips),
        "answered": len(answered) / len(trips),
        "top1": top1.mean(),
        "top1_standard_error": top1.std() / len(trips) ** 0.5,
        "best_of_3": sum(each[:3].max() for each in agreements) / len(trips),
    }
    if answered:
        driven_m = sum(shapely.LineString(trip.points()).length for trip, _ in answered)
        figures["length_ratio"] = sum(offered[0].geometry.length for _, offered in answered) / driven_m
        figures |= _time_figures([(trip.properties, offered[0].properties) for trip, offered in answered])
    # Fixes often cannot tell two routes apart.
    if answered and isinstance(trips[0].geometry, shapely.LineString):
        outcomes = {
            "probability": [(each == each.max()) / (each == each.max()).sum() for each in agreements],
            "chance": [each >= SAME_ROUTE for each in agreements],
        }
        for name, outcome in outcomes.items():
            claimed = np.array([route.properties.get(name) for _, some in answered for route in some], float)
            if len(claimed) >= 5 and not np.isnan(claimed).any():
                error = (claimed - np.concatenate(outcome))[claimed.argsort(kind="stable")]
                figures[f"{name}_gap"] = max(abs(fifth.mean()) for fifth in np.array_split(error, 5))
    return {name: round(float(value), 4) for name, value in figures.items()} | {"queries": len(trips)}


def _time_figures(firsts: list[tuple[dict[str, Any], dict[str, Any]]]) -> dict[str, float]:
    names = "travel_time_s", "travel_time_p10_s", "travel_time_p90_s"
    rows = [[trip["duration_s"], *map(route.get, names)] for trip, route in firsts if "duration_s" in trip]
    if not rows:
        return {}
    taken_s, expected_s, low_s, high_s = np.array(rows, float).T
    figures = {
        "time_error": np.abs(expected_s / taken_s - 1).mean(),
        "time_bias": expected_s.sum() / taken_s.sum(),
    }
    if not np.isnan(low_s).all():
        figures["time_covered"] = ((low_s <= taken_s) & (taken_s <= high_s)).mean()
        figures["time_width"] = np.nanmedian((high_s - low_s) / expected_s)
    return figures


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print(json.dumps(score(*map(Path, sys.argv[1:]))))
