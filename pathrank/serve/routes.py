"""The endpoint that gives ranked routes as GeoJSON."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter

from pathrank.db import Connection, scalar
from pathrank.errors import PathRankError
from pathrank.ingest.formats.times import parse_time
from pathrank.limits import MOST_ID_CHARACTERS, MOST_ROUTES
from pathrank.queries import Query
from pathrank.score.output import line_feature, route_properties
from pathrank.score.stored import DEFAULT_K
from pathrank.serve import schemas
from pathrank.serve.explain import explain
from pathrank.serve.ranking import (
    Ranking,
    fastest_path,
    rank_query,
)
from pathrank.serve.service import Served

Json = dict[str, Any]
Text = Annotated[str, fastapi.Query(max_length=MOST_ID_CHARACTERS, pattern=r"^[^\x00]*$")]

router = APIRouter()


@router.get("/api/routes", response_model=schemas.Routes, response_model_exclude_unset=True)
def routes(
    service: Served,
    origin: Annotated[str, fastapi.Query(alias="from", description="LON,LAT")],
    destination: Annotated[str, fastapi.Query(alias="to", description="LON,LAT")],
    at: Annotated[Text, fastapi.Query(description="When to leave; local unless it has an offset.")] = "",
    driver: Text = "",
    k: Annotated[int, fastapi.Query(ge=1, le=MOST_ROUTES, description="The most routes.")] = DEFAULT_K,
    why: Annotated[bool, fastapi.Query(description="Add the reasons, and the fastest route.")] = False,
) -> Json:
    """The routes that drivers are likeliest to take between two points. Nothing is stored."""
    ends = *_point(origin, "from"), *_point(destination, "to")
    with service.connection() as conn:
        asked = Query("", *ends, departure(conn, at), driver or None)
        ranking = rank_query(conn, service.scorer(conn), asked, k)
        features = [line_feature(route_properties(route), route.line) for route in ranking.routes(conn)]
        collection = {
            "type": "FeatureCollection",
            "features": features,
            "slot": int(ranking.choices.slot[0]) + 1,
        }
        if why:
            _add_reasons(conn, asked, ranking, collection)
    return collection


def _add_reasons(conn: Connection, asked: Query, ranking: Ranking, collection: Json) -> None:
    paths, features = ranking.offered(), list(collection["features"])
    if fastest := fastest_path(conn, asked):
        same = (rank for rank, path in enumerate(paths, 1) if path.edge_ids == fastest.edge_ids)
        collection["fastest"] = with_totals(
            {"same_as_rank": next(same, None)}, *ranking.totals(conn, [fastest])[0]
        )
        paths.append(fastest)
        features.append(collection["fastest"])
    for feature, why in zip(features, explain(conn, ranking, paths), strict=True):
        feature["properties"]["why"] = why


def departure(conn: Connection, text: str) -> datetime | None:
    return parse_time(text, scalar(conn, "SELECT time_zone FROM network")) if text else None


def _point(text: str, name: str) -> tuple[float, float]:
    with suppress(ValueError):
        lon, lat = map(float, text.split(","))
        if abs(lon) <= 180 and abs(lat) <= 90:
            return lon, lat
    raise PathRankError(f"{name}: give a longitude and a latitude in degrees, as LON,LAT.")


def with_totals(properties: Json, length_m: float, time_s: float, fuel_ml: float, line: Any) -> Json:
    totals = {"length_m": round(length_m, 1), "travel_time_s": round(time_s, 1), "fuel_ml": round(fuel_ml, 1)}
    return line_feature(properties | totals, line)
