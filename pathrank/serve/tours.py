"""The endpoint that gives a tour's legs as GeoJSON."""

from typing import Annotated, Literal
from zoneinfo import ZoneInfo

import fastapi
from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from pathrank.export.tour_file import leg_rows
from pathrank.limits import MOST_WAYPOINTS
from pathrank.network.local_time import roads_time_zone
from pathrank.score.asked import listed_roads
from pathrank.score.output import line_feature
from pathrank.score.tours import tour_legs
from pathrank.serve.routes import NO_NUL, Json, Words, departure, read_point
from pathrank.serve.schemas import Line
from pathrank.serve.service import Served

router = APIRouter()


class TourQuestion(BaseModel):
    model_config = ConfigDict(extra="forbid")

    stops: str = Field(
        pattern=rf"^[^;]*(;[^;]*){{1,{MOST_WAYPOINTS - 1}}}$", description="LON,LAT;LON,LAT and so on."
    )
    at: Words = Field(
        "", description="When to leave the first; local unless it has an offset. By default now."
    )
    service_s: str = Field(
        "",
        pattern=r"^([0-9]+(\.[0-9]+)?)?(;([0-9]+(\.[0-9]+)?)?)*$",
        description="The seconds at each stop, as 0;300;0.",
    )
    closed_roads: list[Annotated[str, Field(pattern=NO_NUL)]] = []
    exclude: list[Words] = []


class TourLeg(BaseModel):
    """As from tour_legs() in SQL, with a route's other figures."""

    model_config = ConfigDict(extra="allow")

    leg: int
    depart_at: str | None
    arrive_at: str | None = Field(description="Null from the first leg that has no route.")
    arrive_p10_at: str | None
    arrive_p90_at: str | None
    note: str | None


class Tour(BaseModel):
    type: Literal["FeatureCollection"]
    features: list[Line[TourLeg]]


@router.get("/api/tour", response_model=Tour)
def tour(service: Served, question: Annotated[TourQuestion, fastapi.Query()]) -> Json:
    """Each leg between stops, routed and timed at its own hour."""
    stops = [read_point(text, "stops") for text in question.stops.split(";")]
    service_s = [float(text or 0) for text in question.service_s.split(";")] if question.service_s else None
    with service.connection() as conn:
        closed_roads = listed_roads(conn, question.closed_roads)
        legs = tour_legs(
            conn,
            stops,
            departure(conn, question.at),
            service_s,
            closed_roads=closed_roads,
            exclude=question.exclude,
        )
        rows = leg_rows(
            legs, [str(number) for number in range(1, len(stops) + 1)], ZoneInfo(roads_time_zone(conn))
        )
    return {"type": "FeatureCollection", "features": [line_feature(*row) for row in rows]}
