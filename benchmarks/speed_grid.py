"""A generated network of a million edges: a skewed grid, 55 km across, that is city all the way."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pathrank.queries import Query

STREETS = 550  # each way
BLOCK_DEG = np.array([0.0012, 0.0009])  # 100 m at Porto's latitude
CORNER = np.array([-6.0, 41.0])


def write_grid(file: Path) -> Path:
    """Every 20th street is a primary road and every 5th a tertiary one. A third of the others are one-way."""
    steps = np.stack(np.meshgrid(np.arange(STREETS), np.arange(STREETS)), axis=-1)
    junctions = CORNER + BLOCK_DEG * (steps + np.random.default_rng(0).uniform(-0.25, 0.25, steps.shape))
    features = []
    for streets in junctions, junctions.transpose(1, 0, 2):
        for number, line in enumerate(streets.round(7)):
            highway = "primary" if number % 20 == 0 else "tertiary" if number % 5 == 0 else "residential"
            oneway = {1: "yes", 4: "-1"}.get(number % 6, "no") if highway == "residential" else "no"
            properties = {"id": len(features), "highway": highway, "oneway": oneway}
            geometry = {"type": "LineString", "coordinates": line.tolist()}
            features.append({"type": "Feature", "properties": properties, "geometry": geometry})
    file.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return file


def grid_queries(queries: Sequence[Query]) -> Iterator[Query]:
    """Porto's queries, each moved to a random place on the grid, with its length and direction kept."""
    random = np.random.default_rng(0)
    for one in queries:
        lon, lat = (CORNER + BLOCK_DEG * STREETS * random.uniform(0.25, 0.75, 2)).tolist()
        to_lon, to_lat = lon + one.to_lon - one.from_lon, lat + one.to_lat - one.from_lat
        yield replace(one, from_lon=lon, from_lat=lat, to_lon=to_lon, to_lat=to_lat)
