"""What the map's own endpoints return. These classes are their OpenAPI description."""

from datetime import date, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from pathrank.serve.schemas import Line


class Version(BaseModel):
    version: str = Field(description="It changes with the roads, the closures, the trips and the models.")


class Network(Version):
    source: str = Field(description="The name of the roads' file or table.")
    time_zone: str
    bounds: tuple[float, float, float, float] = Field(description="West, south, east, north.")
    trips: int = Field(description="An estimate where there are over a million.")
    drivers: list[str] = Field(description="Up to 2,000 ids, from the 100,000 trips loaded last.")
    tiles_version: str = Field(description="It changes with the roads and with their costs.")
    has_names: bool = Field(description="Some road has a name.")


class Departure(BaseModel):
    depart_at: datetime | None
    local_time: str | None = Field(description="On the clock of the roads, as 2024-03-05T08:15.")
    slot: int
    slot_name: str


class Street(BaseModel):
    name: str | None
    point: tuple[float, float] = Field(description="A longitude and a latitude on it.")


class FoundStreet(Street):
    is_exact: bool = Field(description="The whole name was given, perhaps with a house number or a town.")
    near: str | None = Field(description="Another street close to the point.")


class ModelFigures(BaseModel):
    name: str
    kind: str
    is_active: bool
    created_at: datetime
    trips_seen: int
    figures: dict[str, Any] = Field(description="As in the column model.figures.")
    training_figures: dict[str, Any] = Field(description="Those of the full training that it comes from.")
    id: int
    answers: bool = Field(description="This server ranks with it: the active one, unless --by names another.")
    is_pinned: bool = Field(description="It was made active by hand.")
    verdict: str | None = Field(description="Why the models of its training did or did not take over.")
    fingerprint: str | None = Field(description="The same for the models of one training.")
    top1: float | None = Field(None, description="This and the rest are as in `pathrank models --json`.")
    top1_in_trial: float | None = None
    top1_in_use: float | None = None
    is_rollback_target: bool = False
    knows_forgotten_trips: bool = False


class Load(BaseModel):
    """As in `pathrank loads --json`."""

    id: int
    loaded_at: datetime
    trips: int
    sources: list[str]
    options: list[str]
    undone_sources: int
    set_aside: list[str]


class Upkeep(BaseModel):
    """As in `pathrank status --json`."""

    usable_trips: int
    problems: list[str]
    next_step: str | None
    loads: list[Load] = Field(description="The last 20, newest first.")
    load_count: int


class Area(BaseModel):
    type: Literal["Feature"]
    properties: dict[str, float]
    geometry: dict[str, Any] | None = Field(description="A Polygon; null if no open road is near.")


class DayQuality(BaseModel):
    """As in the view quality_by_day."""

    day: date
    agreement: float
    scored_trips: int
    time_error: float | None
    timed_trips: int


class ClosedRoad(BaseModel):
    road_id: str
    name: str | None
    starts_at: datetime | None
    ends_at: datetime | None
    note: str | None
    speed_factor: float | None = Field(description="Null where the road is closed, and not just slow.")


class ClosureFeature(BaseModel):
    type: Literal["Feature"]
    properties: ClosedRoad
    geometry: dict[str, Any] = Field(description="A MultiLineString.")


class Closures(BaseModel):
    type: Literal["FeatureCollection"]
    features: list[ClosureFeature]


class Vehicle(BaseModel):
    """Its last position and, as in the view journey_status, a journey of it."""

    driver_id: str
    recorded_at: datetime | None
    position: dict[str, Any] | None = Field(description="A GeoJSON Point; null until it has sent one.")
    journey_id: int | None
    status: str = Field(description="That of the journey; else `silent` or `no journey`.")
    is_late: bool = Field(description="This and is_off_route are false once it has arrived.")
    is_off_route: bool
    arrive_at: datetime | None
    arrive_p10_at: datetime | None
    arrive_p90_at: datetime | None
    delay_s: float | None
    length_m: float | None
    note: str | None
    destination: dict[str, Any] | None = Field(description="A GeoJSON Point.")
    route: dict[str, Any] | None = Field(description="What is left, as a GeoJSON LineString.")


class Fleet(BaseModel):
    vehicles: list[Vehicle] = Field(description="First those off route, then the late ones by their delay.")
    is_behind: bool = Field(description="A position of over a minute ago waits for `pathrank live`.")


class TripSummary(BaseModel):
    id: int
    name: str
    driver_id: str | None
    depart_at: datetime | None
    status: str
    reason: str | None


class Piece(BaseModel):
    length_m: float
    time_s: float | None
    confidence: float
    break_reason: str | None
    is_compared: bool = Field(description="The similarity of the candidates is to this piece.")


class Candidate(BaseModel):
    """As in the view current_ranking."""

    rank: int
    ranker: str
    length_m: float
    travel_time_s: float
    in_sample: bool = Field(description="The model that ranked it had learned from this trip.")
    score: float | None
    similarity: float = Field(description="To the path as it was driven, as in trip_comparison.")
    chance: float | None = Field(description="That a driver takes this very route; null from a baseline.")


class TripDetail(TripSummary):
    split: str | None
    fixes: dict[str, Any] | None = Field(description="A GeoJSON MultiPoint; null if the trip has none.")
    came_matched: bool = Field(description="It was loaded as a list of roads.")
    legs: int = Field(description="Those that are learned from, if it is a round; else 0.")
    pieces: list[Line[Piece]] = Field(description="The matched path.")
    candidates: list[Line[Candidate]] = Field(description="The stored ranking, if the trip has one.")
