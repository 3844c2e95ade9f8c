"""PathRank's own endpoints: ranked routes as GeoJSON, and what else the map shows."""

from contextlib import suppress
from datetime import datetime
from pathlib import PurePath
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, HTTPException, Response
from psycopg.rows import dict_row

from pathrank.db import Connection, query, scalar
from pathrank.errors import PathRankError
from pathrank.ingest.formats.times import parse_time
from pathrank.limits import MOST_ID_CHARACTERS, MOST_ROUTES
from pathrank.queries import Query
from pathrank.rankers.choices import fetch_rows
from pathrank.score.output import line_feature, route_properties
from pathrank.score.stored import DEFAULT_K, Scorer
from pathrank.serve import schemas
from pathrank.serve.explain import explain
from pathrank.serve.ranking import (
    NoRoute,
    Ranking,
    fastest_path,
    fresh_candidates,
    rank_candidates,
    rank_query,
)
from pathrank.serve.service import Served

TRIPS_LISTED = 50
MOST_ZOOM = 22
TILE_TYPE = "application/vnd.mapbox-vector-tile"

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
        collection["fastest"] = _with_totals(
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


def _with_totals(properties: Json, length_m: float, time_s: float, fuel_ml: float, line: Any) -> Json:
    totals = {"length_m": round(length_m, 1), "travel_time_s": round(time_s, 1), "fuel_ml": round(fuel_ml, 1)}
    return line_feature(properties | totals, line)


def _records(conn: Connection, name: str, params: Any = None) -> list[Json]:
    return conn.cursor(row_factory=dict_row).execute(query(name), params).fetchall()


@router.get("/api/network", response_model=schemas.Network)
def network(service: Served) -> Json:
    """Where the roads lie, and who drove them."""
    with service.connection() as conn:
        (found,) = _records(conn, "serve.network")
    return found | {"source": PurePath(found["source"]).name}


@router.get("/api/models", response_model=list[schemas.ModelFigures])
def models(service: Served) -> list[Json]:
    """The models, with their figures on held-out trips."""
    with service.connection() as conn:
        return _records(conn, "serve.models")


@router.get("/api/trips", response_model=list[schemas.TripSummary])
def trips(service: Served, search: Text = "") -> list[Json]:
    """The 50 trips loaded last with `search` in their name, or as their driver, status or reason."""
    with service.connection() as conn:
        return _records(conn, "serve.trips", {"search": search, "most": TRIPS_LISTED})


@router.get("/api/trips/{trip_id}", response_model=schemas.TripDetail)
def trip(service: Served, trip_id: Annotated[int, fastapi.Path(ge=0, lt=2**63)]) -> Json:
    """A trip's fixes, its matched path, and the model's candidates between its ends."""
    with service.connection() as conn:
        if not (found := _records(conn, "serve.trip", [trip_id])):
            raise HTTPException(404, f"No trip has the id {trip_id}.")
        scorer, candidates = service.scorer(conn), []
        with suppress(NoRoute):
            candidates = _candidates(conn, scorer, trip_id)
    return found[0] | {"candidates": candidates, "in_sample": trip_id in scorer.trips_seen}


def _candidates(conn: Connection, scorer: Scorer, trip_id: int) -> list[Json]:
    if (found := conn.execute(query("serve.trip_query"), [trip_id]).fetchone()) is None:
        return []
    query_id, *asked = found
    stored = fetch_rows(conn, scorer.model.candidate_set_id, [query_id] if query_id else [])
    rows = stored or fresh_candidates(conn, scorer, Query(*asked))
    ranking = rank_candidates(scorer, rows, DEFAULT_K, trip_id=trip_id)
    best_first = (-ranking.prediction.merit).argsort(kind="stable").tolist()
    paths = ranking.paths(best_first)
    similarities = conn.execute(query("serve.similarities"), ranking.as_params(paths) | {"trip_id": trip_id})
    ranks = dict(zip(ranking.offers.path.tolist(), ranking.offers.rank.tolist(), strict=True))
    scores = ranking.prediction.merit.tolist() if ranking.prediction.is_score else [None] * len(paths)
    return [
        _with_totals({"rank": ranks.get(number), "score": scores[number], "similarity": similarity}, *totals)
        for number, (similarity,), totals in zip(
            best_first, similarities, ranking.totals(conn, paths), strict=True
        )
    ]


@router.get("/tiles/{z}/{x}/{y}.mvt", response_class=Response, responses={200: {"content": {TILE_TYPE: {}}}})
def tile(
    service: Served,
    z: Annotated[int, fastapi.Path(ge=0, le=MOST_ZOOM)],
    x: int,
    y: int,
    slot: Annotated[int, fastapi.Query(ge=1, le=6, description="As in pathrank.time_slot_name.")] = 1,
) -> Response:
    """The roads as a vector tile, with how drivers feel about each."""
    if not (0 <= x < 2**z and 0 <= y < 2**z):
        raise HTTPException(404, "There is no such tile.")
    with service.connection() as conn:
        return Response(
            scalar(conn, "SELECT _road_tile(%s, %s, %s, %s)", [z, x, y, slot]), media_type=TILE_TYPE
        )
