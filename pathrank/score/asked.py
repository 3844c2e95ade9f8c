"""Answer new queries."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

import shapely

from pathrank.db import Connection, query
from pathrank.db.connection import WRITER_LOCK
from pathrank.queries import Query
from pathrank.rankers.models import get_model
from pathrank.score.stored import DEFAULT_K, Scorer, check_k

ASKING_LOCK = WRITER_LOCK + 2


@dataclass(frozen=True)
class Route:
    rank: int
    ranker: str
    score: float | None  # expected similarity to the driven route; None from a baseline
    probability: float | None
    length_m: float
    travel_time_s: float
    fuel_ml: float
    line: shapely.LineString  # in WGS 84 degrees
    name: str | None = None  # of a route that another router proposed


@dataclass(frozen=True)
class Answer:
    query: Query
    routes: list[Route] = field(default_factory=list)
    reason: str | None = None  # why a route is missing


def rank_queries(
    conn: Connection,
    queries: Sequence[Query],
    *,
    by: str | None = None,
    k: int = DEFAULT_K,
    workers: int | None = None,
) -> list[Answer]:
    """Up to k routes for each query, by the active model or the one named. They are also stored."""
    check_k(k)
    model = get_model(conn, by)
    columns = {column.name: [getattr(one, column.name) for one in queries] for column in fields(Query)}
    for name in "from_lon", "from_lat", "to_lon", "to_lat", "trip_count":
        columns[name] = [float(value) for value in columns[name]]
    with conn.transaction():
        conn.execute("SELECT pg_advisory_xact_lock(%s)", [ASKING_LOCK])
        query_ids = [query_id for (query_id,) in conn.execute(query("ranking.ask"), columns)]
    Scorer(conn, model).rank(conn, sorted(set(query_ids)), k, workers)
    answers: dict[int, Answer] = {}
    for place, reason, *numbers, line in conn.execute(query("ranking.answers"), [query_ids, model.id]):
        answer = answers.setdefault(place, Answer(queries[place - 1], reason=None if line else reason))
        if line:
            answer.routes.append(Route(*numbers, line=shapely.from_wkb(line)))  # type: ignore[misc]
    return list(answers.values())
