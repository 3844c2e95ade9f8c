"""What the API returns. These classes are its OpenAPI description."""

from datetime import datetime
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, Field

Properties = TypeVar("Properties", bound=BaseModel)


class Problem(BaseModel):
    code: str = Field(description="For programs: NoRoute, InvalidQuery, Unauthorized, Busy and so on.")
    message: str = Field(description="For people.")


class LineString(BaseModel):
    type: Literal["LineString"]
    coordinates: list[tuple[float, float]]


class Line(BaseModel, Generic[Properties]):
    type: Literal["Feature"]
    properties: Properties
    geometry: LineString


class RoadVerdict(BaseModel):
    name: str | None
    road_class: str
    length_m: float
    felt_ratio: float = Field(description="A minute here weighs as much as this many on the median road.")
    trips: int = Field(description="Past trips on it, as a mean over its length.")


class Why(BaseModel):
    """The model's own numbers. Those that a kind of model lacks are left out."""

    road_cost_s: float = Field(description="Learned cost of the roads: how long they feel to drivers.")
    turn_cost_s: float = Field(description="Learned cost of the junctions.")
    usual_cost_ratio: float = Field(
        description="Cost over time on the median road. Costs over this are on the scale of felt_ratio."
    )
    other_cost_s: float | None = Field(
        None,
        description="What else its search counted: the way from the points to its ends, and slowed roads.",
    )
    turns: int = Field(description="Turns of 45 degrees or more, where there was another way.")
    roads: list[RoadVerdict] = Field(description="The roads whose cost differs most from their time.")
    score: float | None = None
    cost_score: float | None = Field(None, description="The score before the network corrected it.")
    overlap: float | None = Field(
        None, description="Similarity to all candidates, weighted by their likelihood."
    )
    precedents: float | None = Field(
        None, description="Past trips that passed both ends, weighted by nearness."
    )
    precedent_similarity: float | None = Field(None, description="Their mean similarity to this route.")


class Totals(BaseModel):
    length_m: float
    travel_time_s: float = Field(description="The median time, whoever ranked the route.")
    fuel_ml: float = Field(description="An estimate.")
    known_share: float = Field(description="The share of its length that at least 3 trips drove.")
    travel_time_p10_s: float | None = Field(
        description="1 trip in 10 takes less; null until times are learned."
    )
    travel_time_p90_s: float | None = Field(description="1 trip in 10 takes more.")
    travel_time_mean_s: float = Field(description="The mean time, which is the one to add up.")


class RankedRoute(Totals):
    rank: int = Field(description="1 is the best.")
    score: float | None = Field(description="Expected similarity to the driven route; null from a baseline.")
    probability: float | None = Field(description="Share of drivers expected on it; sums to 1.")
    ranker: str = Field(description="The model's name.")
    chance: float | None = Field(description="That a driver takes this very route; null from a baseline.")
    note: str | None = Field(description="What was not done as asked, such as an end that was moved.")
    why: Why | None = None


class FastestRoute(Totals):
    same_as_rank: int | None = Field(description="The ranked route that takes the same roads, if any.")
    chance: float | None = Field(description="Null where it is not among the model's candidates.")
    why: Why


class Routes(BaseModel):
    """GeoJSON: the ranked routes, best first."""

    type: Literal["FeatureCollection"]
    features: list[Line[RankedRoute]]
    slot: int = Field(description="The time slot that was ranked for; 1 is any time.")
    note: str | None = Field(None, description="The first route's, and that the driver is unknown.")
    depart_at: datetime | None = Field(None, description="When to leave, given arrive_by.")
    fastest: Line[FastestRoute] | None = Field(
        None, description="The fastest route by the speeds from ingest."
    )
