"""Rank routes that another router proposed.

They are scored beside our own candidates, so a score does not depend on how good the other proposals are.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from pathrank.db import Connection, query, scalar
from pathrank.ingest.proposals import Proposal
from pathrank.match import match_line
from pathrank.network.forbidden import FORBIDDEN_ROAD, is_forbidden, load_matching_graph
from pathrank.network.local_time import roads_time_zone
from pathrank.progress import progress
from pathrank.queries import Query
from pathrank.rankers.models import get_model
from pathrank.score.asked import Answer, check_roads, driver_notes, joined_notes
from pathrank.score.fresh import Path, Ranking, as_question, fresh_candidates
from pathrank.score.stored import Scorer


def rank_proposals(
    conn: Connection,
    proposals: Sequence[Proposal],
    *,
    by: str | None = None,
    closed_roads: Sequence[str] = (),
    exclude: Sequence[str] = (),
) -> list[Answer]:
    """Rank routes that another router proposed. Nothing is stored.

    Parameters
    ----------
    conn
        From `connect`.
    proposals
        From `read_proposals`.
    by
        A model's name; by default the active one.
    closed_roads, exclude
        As in a `Query`. A proposal over such a road is left out.

    Returns
    -------
    answers
        One for each query_id, with every proposal that lies on the roads.
    """
    scorer, avoided = (
        Scorer(conn, get_model(conn, by)),
        Query("", 0, 0, 0, 0, closed_roads=closed_roads, exclude=exclude),
    )
    check_roads(conn, avoided.closed_roads)
    by_query: dict[str, list[Proposal]] = {}
    for proposal in proposals:
        by_query.setdefault(proposal.query_id, []).append(proposal)
    answers = []
    with progress("Ranking", len(by_query)) as advance:
        for rivals in by_query.values():
            answers.append(_answer(conn, scorer, rivals, avoided))
            advance(1)
    return answers


def _query_of(proposal: Proposal, avoided: Query) -> Query:
    (from_lon, from_lat), (to_lon, to_lat) = proposal.lon_lat[[0, -1]].tolist()
    asked = Query(
        proposal.query_id, from_lon, from_lat, to_lon, to_lat, proposal.depart_at, proposal.driver_id
    )
    return replace(asked, closed_roads=avoided.closed_roads, exclude=avoided.exclude)


def _permitted_path(conn: Connection, proposal: Proposal, avoided: Query) -> Path | str:
    graph = load_matching_graph(conn)
    path = match_line(graph, proposal.lon_lat)
    if isinstance(path, str):
        return path
    if is_forbidden(graph, path.edge_ids):
        return FORBIDDEN_ROAD
    question = as_question(_query_of(proposal, avoided).local_to(roads_time_zone(conn)))
    params = [question, path.edge_ids, path.start_fraction, path.end_fraction]
    closed = scalar(conn, query("closures.on_path"), params)
    return (
        Path(path.edge_ids, path.start_fraction, path.end_fraction)
        if closed is None
        else f"road {closed} is closed"
    )


def _answer(conn: Connection, scorer: Scorer, proposals: list[Proposal], avoided: Query) -> Answer:
    matches = [(proposal, _permitted_path(conn, proposal, avoided)) for proposal in proposals]
    matched = [(proposal, path) for proposal, path in matches if not isinstance(path, str)]
    reason = (
        "; ".join(f"{one.name} is left out ({why})" for one, why in matches if isinstance(why, str)) or None
    )
    asked = _query_of(matched[0][0] if matched else proposals[0], avoided)
    if not matched:
        return Answer(asked, reason=reason)

    question, paths = as_question(asked.local_to(roads_time_zone(conn))), [path for _, path in matched]
    rows = fresh_candidates(conn, scorer, question, paths)
    ranking = Ranking.of(conn, scorer, rows, 1, question)
    place_of = {number: place for place, row in enumerate(rows) for number in row.numbers}
    places, weight = np.array([place_of[number] for number in sorted(place_of)]), ranking.offers.weight
    shares = np.bincount(ranking.choices.similarity[0][:, places].argmax(axis=1), weight, len(places))
    routes = [
        replace(
            route,
            name=one.name,
            line=shapely.LineString(one.lon_lat),
            probability=None if np.isnan(share) else share,
        )
        for route, (one, _), share in zip(
            ranking.routes(conn, places, paths), matched, (shares / weight.sum()).tolist(), strict=True
        )
    ]
    best_first = np.argsort(-ranking.offers.merit[places], kind="stable")
    routes = [replace(routes[index], rank=rank) for rank, index in enumerate(best_first, 1)]
    return Answer(
        asked, routes, reason, joined_notes(routes[0].note, *driver_notes(conn, [asked.driver_id]).values())
    )
