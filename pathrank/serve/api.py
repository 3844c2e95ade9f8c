"""What the map shows besides routes: the network and its streets, the fleet, the models, the trips and the tiles."""

import re
from pathlib import PurePath
from typing import Annotated, Any

import fastapi
import shapely
from fastapi import APIRouter, HTTPException, Response
from psycopg.rows import dict_row

from pathrank.db import Connection, query, scalar
from pathrank.rankers.models import get_model
from pathrank.score.matrix import reachable_area
from pathrank.serve import page_schemas
from pathrank.serve.routes import Json, Text, departure, read_point
from pathrank.serve.service import Served
from pathrank.upkeep.status import find_problems, load_records, model_records

TRIPS_LISTED = 50
STREETS_LISTED = 10
DAYS_LISTED = 90
LOADS_LISTED = 20
BETWEEN_STREETS = re.compile(r"[&@]|\s(?:and|at|/)\s", re.IGNORECASE)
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
        return found | {
            "source": PurePath(found["source"]).name,
            "version": scalar(conn, query("page.version")),
        }


@router.get("/api/version", response_model=page_schemas.Version)
def version(service: Served) -> Json:
    """Cheap to ask. While it stays the same, so does what the map shows, but for positions and traffic."""
    with service.connection() as conn:
        return {"version": scalar(conn, query("page.version"))}


@router.get("/api/departure", response_model=page_schemas.Departure)
def departure_time(service: Served, at: Text = "") -> Json:
    """How `at` is understood, and its time slot."""
    with service.connection() as conn:
        return _records(conn, "page.departure", {"at": departure(conn, at)})[0]


@router.get("/api/streets", response_model=list[page_schemas.FoundStreet])
def streets(service: Served, search: Text) -> list[Json]:
    """Up to 10 streets that fit a name or an address; or, for `ONE & OTHER` or `ONE and OTHER`, their crossings."""
    one, *others = BETWEEN_STREETS.split(search, maxsplit=1)
    params = {"search": search, "one": one, "other": "".join(others), "most": STREETS_LISTED}
    with service.connection() as conn:
        found = _records(conn, "page.streets", params)
        if others and not any(street["is_exact"] for street in found):
            return _records(conn, "page.crossings", params) or found
    return found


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


@router.get("/api/area", response_model=page_schemas.Area)
def area(
    service: Served,
    start: Annotated[Text, fastapi.Query(alias="from", description="LON,LAT")],
    seconds: float,
    at: Text = "",
    exclude: Text = "",
) -> Json:
    """Where a driver can be within so many seconds, as by reachable_area() in SQL."""
    with service.connection() as conn:
        found = reachable_area(
            conn, read_point(start, "from"), seconds, depart_at=departure(conn, at), exclude=[exclude]
        )
    geometry = None if found is None else shapely.geometry.mapping(found)
    return {"type": "Feature", "properties": {"seconds": seconds}, "geometry": geometry}


@router.get("/api/fleet", response_model=page_schemas.Fleet)
def fleet(service: Served) -> Json:
    """Where each vehicle is now, and how its journey goes."""
    with service.connection() as conn:
        return {
            "vehicles": _records(conn, "page.fleet"),
            "is_behind": scalar(conn, query("page.is_live_behind")),
        }


@router.get("/api/models", response_model=list[page_schemas.ModelFigures])
def models(
    service: Served, versions: Annotated[bool, fastapi.Query(description="Add the older ones.")] = False
) -> list[Json]:
    """The models, with their figures on held-out trips."""
    with service.connection() as conn:
        answering = get_model(conn, service.by).id
        found = _records(conn, "page.models", {"answering": answering, "versions": versions})
        listed = {model["id"]: model for model in model_records(conn)}
    # The first fit of a refitted model is not listed, but can answer.
    return [listed.get(model["id"], {}) | model for model in found]


@router.get("/api/upkeep", response_model=page_schemas.Upkeep)
def upkeep(service: Served) -> Json:
    """What needs looking into, what to run next, and the loads."""
    with service.connection() as conn:
        loads = load_records(conn)
        return {
            "usable_trips": scalar(conn, "SELECT count(*) FROM trip WHERE status = 'usable'"),
            "problems": find_problems(conn),
            "next_step": scalar(conn, query("status.next_step")),
            "loads": loads[::-1][:LOADS_LISTED],
            "load_count": len(loads),
        }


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
    """A trip's fixes, its matched path, and its stored ranking."""
    with service.connection() as conn:
        if not (found := _records(conn, "page.trip", [trip_id])):
            raise HTTPException(404, f"No trip has the id {trip_id}.")
    return found[0]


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
