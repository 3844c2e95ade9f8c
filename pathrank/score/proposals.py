"""Rank routes that another router proposed.

They are scored beside our own candidates, so a score does not depend on how good the other proposals are.
"""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import shapely

from pathrank.db import Connection, query, scalar
from pathrank.ingest.proposals import Proposal
from pathrank.match import MatchedRoute, match_line
from pathrank.network.forbidden import FORBIDDEN_ROAD, is_forbidden, load_matching_graph
from pathrank.network.graph import RoadGraph, load_graph
from pathrank.network.local_time import on_local_clock
from pathrank.progress import progress
from pathrank.queries import Query
from pathrank.rankers.base import Ranker
from pathrank.rankers.choices import choices_from, read_rows
from pathrank.rankers.models import Model, get_model
from pathrank.rankers.registry import load_ranker
from pathrank.score.asked import Answer, Route, driver_notes
from pathrank.score.stored import nan_as_none


def rank_proposals(conn: Connection, proposals: Sequence[Proposal], *, by: str | None = None) -> list[Answer]:
    """Rank routes that another router proposed. Nothing is stored.

    Parameters
    ----------
    conn
        From `connect`.
    proposals
        From `read_proposals`.
    by
        A model's name; by default the active one.

    Returns
    -------
    answers
        One for each query_id, with every proposal that lies on the roads.
    """
    model = get_model(conn, by)
    graph, ranker = load_graph(conn), load_ranker(conn, model)
    by_query: dict[str, list[Proposal]] = {}
    for proposal in proposals:
        by_query.setdefault(proposal.query_id, []).append(proposal)
    answers = []
    with progress("Ranking", len(by_query)) as advance:
        for rivals in by_query.values():
            answers.append(_answer(conn, graph, model, ranker, rivals))
            advance(1)
    return answers


def _permitted_path(conn: Connection, proposal: Proposal) -> MatchedRoute | str:
    graph = load_matching_graph(conn)
    path = match_line(graph, proposal.lon_lat)
    if isinstance(path, str):
        return path
    if is_forbidden(graph, path.edge_ids):
        return FORBIDDEN_ROAD
    params = [path.edge_ids, path.start_fraction, path.end_fraction, on_local_clock(conn, proposal.depart_at)]
    closed = scalar(conn, query("closures.on_path"), params)
    return path if closed is None else f"road {closed} is closed"


def _answer(
    conn: Connection, graph: RoadGraph, model: Model, ranker: Ranker, proposals: list[Proposal]
) -> Answer:
    matches = [(proposal, _permitted_path(conn, proposal)) for proposal in proposals]
    matched = [(proposal, path) for proposal, path in matches if not isinstance(path, str)]
    reason = (
        "; ".join(f"{one.name} is left out ({why})" for one, why in matches if isinstance(why, str)) or None
    )
    first = matched[0][0] if matched else proposals[0]
    (from_lon, from_lat), (to_lon, to_lat) = first.lon_lat[[0, -1]].tolist()
    asked = Query(first.query_id, from_lon, from_lat, to_lon, to_lat, first.depart_at, first.driver_id)
    if not matched:
        return Answer(asked, reason=reason)

    params = asdict(asked.local_to(scalar(conn, "SELECT time_zone FROM network"))) | {
        "candidate_set_id": model.candidate_set_id,
        "paths": ["{" + ",".join(map(str, path.edge_ids)) + "}" for _, path in matched],
        "starts": [float(path.start_fraction) for _, path in matched],
        "ends": [float(path.end_fraction) for _, path in matched],
    }
    rows = read_rows(conn, "proposals.choices", params)
    choices = choices_from(graph, rows)
    prediction = ranker.predict(choices)
    path_of = {number - 1: path for path, row in enumerate(rows) for number in row.numbers}
    paths = np.array([path_of[index] for index in range(len(matched))])
    merit, probability = prediction.merit[paths], np.full(len(paths), np.nan)
    if prediction.weight is not None:
        nearest = choices.similarity[0][:, paths].argmax(axis=1)
        probability = np.bincount(nearest, prediction.weight, len(paths)) / prediction.weight.sum()
    scores = nan_as_none(merit if prediction.is_score else np.full(len(paths), np.nan))
    shares, totals = nan_as_none(probability), conn.execute(query("proposals.totals"), params).fetchall()
    chances = nan_as_none(
        np.full(len(paths), np.nan) if prediction.chance is None else prediction.chance[paths]
    )
    routes = []
    for rank, index in enumerate(np.argsort(-merit, kind="stable"), 1):
        proposal, (length_m, time_s, fuel_ml, *figures) = matched[index][0], totals[index]
        line = shapely.LineString(proposal.lon_lat)
        routes.append(
            Route(
                rank,
                model.name,
                scores[index],
                shares[index],
                length_m,
                time_s,
                fuel_ml,
                line,
                proposal.name,
                chances[index],
                *figures,
            )
        )
    return Answer(asked, routes, reason, driver_notes(conn, [asked.driver_id]).get(asked.driver_id))
