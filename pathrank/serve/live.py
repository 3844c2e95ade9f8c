"""The endpoints of the present: a vehicle's remaining routes, the traffic and the journeys."""

from datetime import datetime
from typing import Annotated, Literal

import fastapi
from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from pathrank.db import query
from pathrank.limits import MOST_ROUTES
from pathrank.live.remaining import remaining_routes
from pathrank.score.asked import listed_roads
from pathrank.score.fresh import NoRoute
from pathrank.score.output import line_feature, route_properties
from pathrank.score.stored import DEFAULT_K
from pathrank.serve.routes import NO_NUL, Json, Text, Words, departure, read_point, refuse_repeats
from pathrank.serve.schemas import Line, RankedRoute
from pathrank.serve.service import Served

router = APIRouter()


class RemainingQuestion(BaseModel):
    model_config = ConfigDict(extra="forbid")

    driver: Words = Field("", description="As in vehicle_position.")
    to: Words = Field("", description="LON,LAT")
    at: Words = Field(
        "", description="No later position counts; local unless it has an offset. By default now."
    )
    k: int = Field(DEFAULT_K, ge=1, le=MOST_ROUTES, description="The most routes.")
    closed_roads: list[Annotated[str, Field(pattern=NO_NUL)]] = []
    exclude: list[Words] = []
    driver_id: Words = Field("", description="Another name for driver.")
    destination: Words = Field("", description="Another name for to.")


class RemainingRoutes(BaseModel):
    type: Literal["FeatureCollection"]
    features: list[Line[RankedRoute]]
    note: str | None = None


class RoadTraffic(BaseModel):
    """As in the view road_traffic."""

    road_id: str
    name: str | None
    time_factor: float
    is_jammed: bool


class Traffic(BaseModel):
    type: Literal["FeatureCollection"]
    features: list[Line[RoadTraffic]]


class JourneyStatus(BaseModel):
    """As in the view journey_status."""

    journey_id: int
    driver_id: str
    arrive_at: datetime
    arrive_p10_at: datetime | None
    arrive_p90_at: datetime | None
    delay_s: float
    is_late: bool
    is_off_route: bool


class Journeys(BaseModel):
    type: Literal["FeatureCollection"]
    features: list[Line[JourneyStatus]]


@router.get("/api/remaining_routes", response_model=RemainingRoutes, response_model_exclude_unset=True)
def remaining(
    service: Served, request: fastapi.Request, question: Annotated[RemainingQuestion, fastapi.Query()]
) -> Json:
    """The routes from a vehicle's last position, in its direction and at its pace."""
    refuse_repeats(request)
    destination = read_point(question.to or question.destination, "to")
    with service.connection() as conn:
        answer = remaining_routes(
            conn,
            question.driver or question.driver_id,
            destination,
            departure(conn, question.at),
            k=question.k,
            closed_roads=listed_roads(conn, question.closed_roads),
            exclude=question.exclude,
        )
    if not answer.routes:
        raise NoRoute(answer.reason)
    features = [line_feature(route_properties(route), route.line) for route in answer.routes]
    return {
        "type": "FeatureCollection",
        "features": features,
        **({"note": answer.note} if answer.note else {}),
    }


@router.get("/api/traffic", response_model=Traffic)
def traffic(service: Served, at: Text = "") -> Json:
    """The roads that are slower or faster than usual at that time, or now, as GeoJSON."""
    with service.connection() as conn:
        found = conn.execute(query("live.traffic_features"), [departure(conn, at)])
        return {"type": "FeatureCollection", "features": [feature for (feature,) in found]}


@router.get("/api/journeys", response_model=Journeys)
def journeys(service: Served) -> Json:
    """The journeys that are under way, each with its remaining route, as GeoJSON."""
    with service.connection() as conn:
        return {
            "type": "FeatureCollection",
            "features": [one for (one,) in conn.execute(query("live.journey_features"))],
        }
