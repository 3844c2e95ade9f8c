"""Write answers to a file."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import shapely

from pathrank.errors import InputError
from pathrank.rank import Answer, Route


def _properties(answer: Answer, route: Route) -> dict[str, Any]:
    return {
        "query_id": answer.query.name,
        "rank": route.rank,
        **({} if route.name is None else {"name": route.name}),
        "score": route.score,
        "probability": route.probability,
        "length_m": round(route.length_m, 1),
        "travel_time_s": round(route.travel_time_s, 1),
        "fuel_ml": round(route.fuel_ml, 1),
        "ranker": route.ranker,
    }


def as_geojson(answers: Sequence[Answer]) -> dict[str, Any]:
    features = [
        {
            "type": "Feature",
            "properties": _properties(answer, route),
            "geometry": {"type": "LineString", "coordinates": shapely.get_coordinates(route.line).round(7).tolist()},
        }
        for answer in answers
        for route in answer.routes
    ]
    return {"type": "FeatureCollection", "features": features}


def check_output(file: Path) -> None:
    """Fail before the work rather than after it."""
    if not file.parent.is_dir():
        raise InputError.at(file, "its folder does not exist")


def write_answers(answers: Sequence[Answer], file: Path) -> None:
    file.write_text(json.dumps(as_geojson(answers)), encoding="utf-8")
