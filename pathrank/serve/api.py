"""What the map shows besides routes: the network and its streets, the models, the trips and the tiles."""

from contextlib import suppress
from pathlib import PurePath
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, HTTPException, Response
from psycopg.rows import dict_row

from pathrank.db import Connection, query, scalar
from pathrank.queries import Query
from pathrank.rankers.choices import fetch_rows
from pathrank.rankers.models import get_model
from pathrank.score.fresh import NoRoute, Ranking, as_question, fresh_candidates
from pathrank.score.stored import DEFAULT_K, Scorer
from pathrank.serve import page_schemas
from pathrank.serve.routes import Json, Text, departure, with_totals
from pathrank.serve.service import Served

TRIPS_LISTED = 50
STREETS_LISTED = 10
DAYS_LISTED = 90
MOST_ZOOM = 22
TILE_TYPE = "application/vnd.mapbox-vector-tile"

Degrees = Annotated[float, fastapi.Query(allow_inf_nan=False)]

router = APIRouter()


def _records(conn: Connection, name: str, params: Any = None) -> list[Json]:
    return conn.cursor(row_factory=dict_row).execute(query(name), params).fetchall()


@router.get("/api/network", response_model=page_schemas.Network)
def network(service: Served) -> Json:
    """Where the roads lie, and who drove them."""
    with service.connection() as conn:
        (found,) = _records(conn, "page.network")
    return found | {"source": PurePath(found["source"]).name}


@router.get("/api/departure", response_model=page_schemas.Departure)
def departure_time(service: Served, at: Text = "") -> Json:
    """How `at` is understood, and its time slot."""
    with service.connection() as conn:
        return _records(conn, "page.departure", {"at": departure(conn, at)})[0]


@router.get("/api/streets", response_model=list[page_schemas.FoundStreet])
def streets(service: Served, search: Text) -> list[Json]:
    """Up to 10 streets whose name holds the words of `search`; or, for `ONE & OTHER`, their crossings."""
    one, _, other = search.partition("&")
    params = {"search": search, "one": one, "other": other, "most": STREETS_LISTED}
    with service.connection() as conn:
        crossings = _records(conn, "page.crossings", params) if other else []
        return crossings or _records(conn, "page.streets", params)


@router.get("/api/streets/nearest", response_model=page_schemas.Street | None)
def nearest_street(service: Served, lon: Degrees, lat: Degrees) -> Json | None:
    """The street on which a route from this point would start; null where none is near enough."""
    with service.connection() as conn:
        return next(iter(_records(conn, "page.nearest_street", {"lon": lon, "lat": lat})), None)


@router.get("/api/closures", response_model=page_schemas.Closures)
def closures(service: Served, at: Text = "") -> Json:
    """The roads that are closed at that time, or now, as GeoJSON."""
    with service.connection() as conn:
        found = conn.execute(query("page.closures"), {"at": departure(conn, at)})
        return {"type": "FeatureCollection", "features": [feature for (feature,) in found]}


@router.get("/api/models", response_model=list[page_schemas.ModelFigures])
def models(
    service: Served, versions: Annotated[bool, fastapi.Query(description="Add the older ones.")] = False
) -> list[Json]:
    """The models, with their figures on held-out trips."""
    with service.connection() as conn:
        answering = get_model(conn, service.by).id
        return _records(conn, "page.models", {"answering": answering, "versions": versions})


@router.get("/api/quality", response_model=list[page_schemas.DayQuality])
def quality(service: Served) -> list[Json]:
    """How the active model did on new trips, on the last 90 days that had any."""
    with service.connection() as conn:
        return _records(conn, "page.quality", {"most": DAYS_LISTED})


@router.get("/api/trips", response_model=list[page_schemas.TripSummary])
def trips(
    service: Served,
    response: Response,
    search: Text = "",
    offset: Annotated[int, fastapi.Query(ge=0, lt=2**63, description="Trips to skip.")] = 0,
) -> list[Json]:
    """50 trips with `search` in their driver, name, status or reason. X-Total-Count says how many fit."""
    params = {"search": search, "offset": offset, "most": TRIPS_LISTED}
    with service.connection() as conn:
        ((total, found),) = conn.execute(query("page.found_trips" if search else "page.latest_trips"), params)
    response.headers["X-Total-Count"] = str(total)
    return found


@router.get("/api/trips/{trip_id}", response_model=page_schemas.TripDetail)
def trip(service: Served, trip_id: Annotated[int, fastapi.Path(ge=0, lt=2**63)]) -> Json:
    """A trip's fixes, its matched path, and the model's candidates between its ends."""
    with service.connection() as conn:
        if not (found := _records(conn, "page.trip", [trip_id])):
            raise HTTPException(404, f"No trip has the id {trip_id}.")
        scorer, candidates = service.scorer(conn), []
        with suppress(NoRoute):
            candidates = _candidates(conn, scorer, trip_id)
    return found[0] | {"candidates": candidates, "in_sample": trip_id in scorer.trips_seen}


def _candidates(conn: Connection, scorer: Scorer, trip_id: int) -> list[Json]:
    if (found := conn.execute(query("page.trip_query"), [trip_id]).fetchone()) is None:
        return []
    query_id, asked = found[0], Query(*found[1:])
    stored = fetch_rows(conn, scorer.model.candidate_set_id, [query_id] if query_id else [])
    question = as_question(asked, is_past=True, trip_id=trip_id)
    ranking = Ranking.of(
        conn, scorer, stored or fresh_candidates(conn, scorer, question), DEFAULT_K, question
    )
    best_first = (-ranking.offers.merit).argsort(kind="stable")
    paths, figures = ranking.paths(best_first), ranking.offers.figures(best_first)
    similarities = conn.execute(query("page.similarities"), ranking.as_params(paths) | {"trip_id": trip_id})
    return [
        with_totals(
            {"rank": rank or None, "score": score, "chance": chance, "similarity": similarity}, totals
        )
        for (similarity,), totals, rank, score, _, chance in zip(
            similarities, ranking.totals(conn, paths), *figures.values(), strict=True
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
