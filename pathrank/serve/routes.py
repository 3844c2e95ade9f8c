"""The endpoint that gives ranked routes as GeoJSON."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, Request
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from pathrank.db import Connection, query, scalar
from pathrank.errors import PathRankError
from pathrank.ingest.formats.times import parse_time
from pathrank.limits import MOST_ID_CHARACTERS, MOST_ROUTES
from pathrank.queries import Query
from pathrank.score.asked import driver_notes, joined_notes, listed_roads
from pathrank.score.fresh import Path, Ranking, as_question, rank_fresh
from pathrank.score.output import line_feature, rounded, route_properties
from pathrank.score.stored import DEFAULT_K
from pathrank.score.tours import latest_departures
from pathrank.serve import schemas
from pathrank.serve.explain import explain
from pathrank.serve.service import Served, Service

Json = dict[str, Any]
NO_NUL = r"^[^\x00]*$"
Text = Annotated[str, fastapi.Query(max_length=MOST_ID_CHARACTERS, pattern=NO_NUL)]
Words = Annotated[str, Field(max_length=MOST_ID_CHARACTERS, pattern=NO_NUL)]
Heading = Annotated[
    Annotated[float, Field(ge=0, le=360)] | None,
    BeforeValidator(lambda given: None if given == "" else given),
]
# The names that SQL, Python and files have for the same things.
OTHER_NAMES = {"origin": "from", "destination": "to", "depart_at": "at", "driver_id": "driver"}

router = APIRouter()


class RoutesQuestion(BaseModel):
    model_config = ConfigDict(extra="forbid")

    start: Words = Field("", alias="from", description="LON,LAT")
    end: Words = Field("", alias="to", description="LON,LAT")
    at: Words = Field("", description="When to leave; local unless it has an offset.")
    driver: Words = ""
    k: int = Field(DEFAULT_K, ge=1, le=MOST_ROUTES, description="The most routes.")
    why: bool = Field(False, description="Add the reasons, and the fastest route.")
    from_heading: Heading = Field(
        None, description="The direction of travel, in degrees clockwise from north."
    )
    to_heading: Heading = Field(None, description="The same, on arrival.")
    closed_roads: list[Annotated[str, Field(pattern=NO_NUL)]] = Field(
        [], description="Ids of roads to avoid, repeated or with commas."
    )
    exclude: list[Words] = Field(
        [], description="Kinds of road to avoid, with commas: toll, ferry, motorway."
    )
    arrive_by: Words = Field("", description="In place of at: leave so as to be there by then 9 times in 10.")
    origin: Words = Field("", description="Another name for from.")
    destination: Words = Field("", description="Another name for to.")
    depart_at: Words = Field("", description="Another name for at.")
    driver_id: Words = Field("", description="Another name for driver.")
    from_lon: Words = Field("", description="With from_lat, in place of from.")
    from_lat: Words = ""
    to_lon: Words = Field("", description="With to_lat, in place of to.")
    to_lat: Words = ""

    def point(self, name: str, *spellings: str) -> tuple[float, float]:
        axes = getattr(self, f"{name}_lon"), getattr(self, f"{name}_lat")
        given = [text for text in (*spellings, any(axes) and ",".join(axes)) if text]
        if len(given) > 1:
            raise PathRankError(f"{name}: it is given twice.")
        return read_point("".join(given), name)


@router.get("/api/routes", response_model=schemas.Routes, response_model_exclude_unset=True)
def routes(service: Served, request: Request, question: Annotated[RoutesQuestion, fastapi.Query()]) -> Json:
    """The routes that drivers are likeliest to take between two points. Nothing is stored."""
    refuse_repeats(request)
    return answer(service, question)


def refuse_repeats(request: Request) -> None:
    counts = Counter(OTHER_NAMES.get(name, name) for name, _ in request.query_params.multi_items())
    if twice := [
        name for name, count in counts.items() if count > 1 and name not in ("closed_roads", "exclude")
    ]:
        raise PathRankError(f"{twice[0]}: it is given twice.")


def answer(service: Service, question: RoutesQuestion) -> Json:
    ends = (
        *question.point("from", question.start, question.origin),
        *question.point("to", question.end, question.destination),
    )
    with service.connection() as conn:
        depart_at = departure(conn, question.at or question.depart_at)
        driver_id = question.driver or question.driver_id or None
        headings, closed_roads = (
            (question.from_heading, question.to_heading),
            listed_roads(conn, question.closed_roads),
        )
        asked = Query("", *ends, depart_at, driver_id, 1, *headings, closed_roads, question.exclude)
        if arrive_by := departure(conn, question.arrive_by):
            if depart_at:
                raise PathRankError("Give at or arrive_by, and not both.")
            asked = replace(asked, depart_at=latest_departures(conn, [asked], arrive_by)[0] or arrive_by)
        ranking = rank_fresh(conn, service.scorer(conn), as_question(asked), question.k)
        found = ranking.routes(conn)
        collection = {
            "type": "FeatureCollection",
            "features": [line_feature(route_properties(route), route.line) for route in found],
            "slot": int(ranking.choices.slot[0]) + 1,
            **({"depart_at": asked.depart_at} if arrive_by else {}),
            **note_of(conn, driver_id, found[0].note),
        }
        if question.why:
            _add_reasons(conn, ranking, collection)
    return collection


def note_of(conn: Connection, driver_id: str | None, *notes: str | None) -> Json:
    """The member `note` of a reply, if there is anything to say."""
    note = joined_notes(*notes, driver_id and driver_notes(conn, [driver_id]).get(driver_id))
    return {"note": note} if note else {}


def _add_reasons(conn: Connection, ranking: Ranking, collection: Json) -> None:
    paths, features = ranking.paths(ranking.offers.offered), list(collection["features"])
    for fastest in map(Path._make, conn.execute(query("serve.fastest"), [ranking.question])):
        number = ranking.number_of(fastest)
        figures = ranking.offers.figures([] if number is None else [number])
        properties = {
            "same_as_rank": min(figures["rank"], default=0) or None,
            "chance": min(figures["chance"], default=None),
        }
        collection["fastest"] = with_totals(properties, ranking.totals(conn, [fastest])[0])
        paths.append(fastest)
        features.append(collection["fastest"])
    for feature, why in zip(features, explain(conn, ranking, paths), strict=True):
        feature["properties"]["why"] = why


def departure(conn: Connection, text: str) -> datetime | None:
    try:
        return parse_time(text, scalar(conn, "SELECT time_zone FROM network")) if text else None
    except PathRankError as error:
        # The advice after the first sentence is for files, and names options that no request has.
        fault = re.split(r"\. (?=[A-Z])", re.sub(r" \(--.*?\)", "", str(error)))[0].rstrip(".")
        raise PathRankError(f"{fault}. Write it like 2024-03-05T08:15.") from error


def read_point(text: str, name: str) -> tuple[float, float]:
    with suppress(ValueError):
        lon, lat = map(float, text.split(","))
        if abs(lon) <= 180 and abs(lat) <= 90:
            return lon, lat
    raise PathRankError(f"{name}: give a longitude and a latitude in degrees, as LON,LAT.")


def with_totals(properties: Json, totals: Json) -> Json:
    return line_feature(properties | rounded(totals), totals["line"])
