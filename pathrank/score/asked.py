"""Answer new queries."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields

import shapely
from psycopg.errors import InvalidParameterValue
from psycopg.pq import TransactionStatus
from psycopg.rows import dict_row
from psycopg.types.json import Jsonb

from pathrank.db import Connection, query, scalar
from pathrank.db.locks import Lock, holding
from pathrank.errors import PathRankError
from pathrank.queries import Query
from pathrank.rankers.models import Model, get_model
from pathrank.score.stored import DEFAULT_K, Scorer, check_k

UNKNOWN_DRIVER = "has no usable trip, so the routes are the whole fleet's"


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
    chance: float | None = None  # that a driver takes this very route; None from a baseline
    known_share: float | None = None  # of its length, that at least 3 trips drove
    travel_time_p10_s: float | None = None  # 8 trips in 10 take between these; None until times are learned
    travel_time_p90_s: float | None = None
    road_ids: Sequence[str] = ()  # your ids of its roads, in order
    travel_time_mean_s: float | None = None  # the time to add up
    note: str | None = None  # what was not done as asked, such as an end that was moved


@dataclass(frozen=True)
class Answer:
    query: Query
    routes: list[Route] = field(default_factory=list)
    reason: str | None = None  # why a route is missing
    note: str | None = None  # the first route's, and that the driver is unknown


def driver_notes(conn: Connection, driver_ids: Iterable[str | None]) -> dict[str | None, str]:
    """What to say of each of these drivers that has no usable trip."""
    given = [str(driver_id) for driver_id in set(driver_ids) if driver_id is not None]
    return {
        driver_id: f"driver {driver_id!r} {UNKNOWN_DRIVER}"
        for (driver_id,) in conn.execute(query("ranking.unknown_drivers"), [given])
    }


def joined_notes(*notes: str | None) -> str | None:
    return "; ".join(dict.fromkeys(part for note in notes if note for part in note.split("; "))) or None


def listed_roads(conn: Connection, given: Sequence[str] | None) -> list[str]:
    """Each text is the id of a road or, failing that, a list of ids with commas."""
    road_ids = scalar(conn, query("serve.listed_roads"), [list(given)]) if given and any(given) else []
    check_roads(conn, road_ids)
    return road_ids


def check_roads(conn: Connection, road_ids: Iterable[str]) -> None:
    if not (given := list(road_ids)):
        return
    try:
        conn.execute("SELECT _edges_of_roads(%s)", [given])
    except InvalidParameterValue as error:
        raise PathRankError(f"closed_roads: {error.diag.message_primary}.") from error


def rank_queries(
    conn: Connection,
    queries: Sequence[Query],
    *,
    by: str | None = None,
    k: int = DEFAULT_K,
    workers: int | None = None,
) -> list[Answer]:
    """Rank the routes for each query. Queries and routes are also stored.

    Parameters
    ----------
    conn
        From `connect`.
    queries
        One that differs from a stored query of its name replaces it.
    by
        A model's name; by default the active one.
    k
        The most routes for a query.
    workers
        Batches to work on at once; by default one a core.

    Returns
    -------
    answers
        One for each query, in order, with its `routes` or the `reason` why it has none.
    """
    check_k(k)
    check_roads(conn, {road for one in queries for road in one.closed_roads})
    # Meanwhile the map or the model may be replaced, or another command may ask under the same name.
    while True:
        model = get_model(conn, by)
        try:
            answers = _answers(conn, queries, model, k, workers)
        except Exception:
            if (
                conn.info.transaction_status != TransactionStatus.IDLE
                or get_model(conn, by).state == model.state
            ):
                raise
        else:
            if len(answers) == len(queries) and get_model(conn, by).state == model.state:
                return answers


def _answers(
    conn: Connection, queries: Sequence[Query], model: Model, k: int, workers: int | None
) -> list[Answer]:
    time_zone = scalar(conn, "SELECT time_zone FROM network")
    zoned = [one.local_to(time_zone) for one in queries]
    columns = {column.name: [getattr(one, column.name) for one in zoned] for column in fields(Query)}
    for name in "from_lon", "from_lat", "to_lon", "to_lat", "trip_count":
        columns[name] = [float(value) for value in columns[name]]
    for name in "closed_roads", "exclude":
        columns[name] = list(map(Jsonb, columns[name]))
    with holding(conn, Lock.ASKING):
        query_ids = [query_id for (query_id,) in conn.execute(query("ranking.ask"), columns)]
    Scorer(conn, model).rank(conn, sorted(set(query_ids)), k, workers)
    answers: dict[int, Answer] = {}
    notes = driver_notes(conn, columns["driver_id"])
    for row in conn.cursor(row_factory=dict_row).execute(query("ranking.answers"), [query_ids, model.id]):
        place, reason, line = row.pop("place"), row.pop("reason"), row.pop("line")
        asked = queries[place - 1]
        note = joined_notes(row["note"], notes.get(asked.driver_id))
        answer = answers.setdefault(place, Answer(asked, [], None if line else reason, note))
        if line:
            answer.routes.append(Route(**row, line=shapely.from_wkb(line)))
    return list(answers.values())
