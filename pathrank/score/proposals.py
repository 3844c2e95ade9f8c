"""Rank routes that another router proposed.

They are scored beside our own candidates, so a score does not depend on how good the other proposals are.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import shapely

from pathrank.arrays import Ints
from pathrank.candidates.stage import search_groups
from pathrank.db import Connection, query
from pathrank.db.workers import in_batches, run_on_threads
from pathrank.ingest.proposals import Proposal
from pathrank.match import match_line
from pathrank.network.forbidden import FORBIDDEN_ROAD, is_forbidden, load_matching_graph
from pathrank.network.graph import RoadGraph
from pathrank.network.local_time import roads_time_zone
from pathrank.queries import Query
from pathrank.rankers.choices import choices_from
from pathrank.rankers.models import get_model
from pathrank.rankers.offers import choose_offers
from pathrank.score.asked import Answer, Route, check_roads, driver_notes, joined_notes
from pathrank.score.fresh import Path, as_question, path_params, path_totals, routes_of, search_fresh
from pathrank.score.stored import QUERIES_PER_COMMIT, Scorer

LINES_PER_BATCH = 250


class Rivals(NamedTuple):
    """The proposals for one query that lie on permitted roads, with their paths."""

    asked: Query  # with its departure's zone
    proposals: list[Proposal]
    paths: list[Path]


def rank_proposals(
    conn: Connection,
    proposals: Sequence[Proposal],
    *,
    by: str | None = None,
    closed_roads: Sequence[str] = (),
    exclude: Sequence[str] = (),
    workers: int | None = None,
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
    workers
        Batches to work on at once; by default one a core.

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
    time_zone = roads_time_zone(conn)
    lay = partial(_permitted_paths, load_matching_graph(conn), avoided, time_zone)
    laid = run_on_threads(
        conn, lay, in_batches(proposals, LINES_PER_BATCH), label="Matching", workers=workers
    )
    by_query: dict[str, list[tuple[Proposal, Path | str]]] = {}
    for proposal, path in zip(proposals, chain.from_iterable(laid), strict=True):
        by_query.setdefault(proposal.query_id, []).append((proposal, path))

    answers, wanted = {}, []
    for name, matches in by_query.items():
        kept = [one for one, path in matches if isinstance(path, Path)]
        reasons = [f"{one.name} is left out ({why})" for one, why in matches if isinstance(why, str)]
        asked = _query_of(kept[0] if kept else matches[0][0], avoided)
        answers[name] = Answer(asked, reason="; ".join(reasons) or None)
        if kept:
            wanted.append(
                Rivals(
                    asked.local_to(time_zone), kept, [path for _, path in matches if isinstance(path, Path)]
                )
            )

    groups = search_groups(conn, scorer.model.candidate_set_id, [one.asked.depart_at for one in wanted])
    batches = [[wanted[place] for place in group] for group in groups]
    ranked = run_on_threads(conn, partial(_rank_batch, scorer), batches, label="Ranking", workers=workers)
    notes = driver_notes(conn, [one.asked.driver_id for one in wanted])
    for (asked, *_), routes in zip(chain.from_iterable(batches), chain.from_iterable(ranked), strict=True):
        note = joined_notes(routes[0].note, notes.get(asked.driver_id))
        answers[asked.name] = replace(answers[asked.name], routes=routes, note=note)
    return list(answers.values())


def _query_of(proposal: Proposal, avoided: Query) -> Query:
    (from_lon, from_lat), (to_lon, to_lat) = proposal.lon_lat[[0, -1]].tolist()
    asked = Query(
        proposal.query_id, from_lon, from_lat, to_lon, to_lat, proposal.depart_at, proposal.driver_id
    )
    return replace(asked, closed_roads=avoided.closed_roads, exclude=avoided.exclude)


def _permitted_paths(
    graph: RoadGraph, avoided: Query, time_zone: str, conn: Connection, proposals: list[Proposal]
) -> list[Path | str]:
    """For each proposal, its path or why it is left out."""
    results = [_path_of(graph, proposal) for proposal in proposals]
    paths = {place: path for place, path in enumerate(results) if isinstance(path, Path)}
    params = path_params(list(paths.values())) | {
        "questions": [
            as_question(_query_of(proposals[place], avoided).local_to(time_zone)) for place in paths
        ],
        "closed_roads": list(avoided.closed_roads),
        "exclude": list(avoided.exclude),
    }
    for place, (closed,) in zip(paths, conn.execute(query("closures.on_paths"), params), strict=True):
        if closed is not None:
            results[place] = f"road {closed} is closed"
    return results


def _path_of(graph: RoadGraph, proposal: Proposal) -> Path | str:
    path = match_line(graph, proposal.lon_lat)
    if isinstance(path, str):
        return path
    if is_forbidden(graph, path.edge_ids):
        return FORBIDDEN_ROAD
    return Path(path.edge_ids, path.start_fraction, path.end_fraction)


def _rank_batch(scorer: Scorer, conn: Connection, batch: list[Rivals]) -> list[list[Route]]:
    """One search serves all the queries. They are judged a few at a time, which bounds a network's memory."""
    questions, paths = [as_question(one.asked) for one in batch], [one.paths for one in batch]
    found = [
        list(rows)
        for _, rows in groupby(search_fresh(conn, scorer, questions, paths), attrgetter("query_id"))
    ]
    totals = iter(path_totals(conn, scorer.model.cost_set_id, questions, paths, is_route_known=True))
    ranked = []
    for part in in_batches(list(zip(batch, found, strict=True)), QUERIES_PER_COMMIT):
        choices = choices_from(scorer.graph, [row for _, rows in part for row in rows])
        offers, first = choose_offers(conn, scorer.ranker, choices, 1), 0
        for (rivals, rows), similarity in zip(part, choices.similarity, strict=True):
            places, weight = _places(rows), offers.weight[first : first + len(rows)]
            nearest = similarity[: len(rows), places].argmax(axis=1)
            shares = np.bincount(nearest, weight, len(places)) / weight.sum()
            routes = routes_of(scorer, offers, first + places, list(islice(totals, len(places))))
            best_first = np.argsort(-offers.merit[first + places], kind="stable")
            ranked.append(
                [
                    replace(
                        routes[index],
                        rank=rank,
                        name=rivals.proposals[index].name,
                        line=shapely.LineString(rivals.proposals[index].lon_lat),
                        probability=None if np.isnan(shares[index]) else float(shares[index]),
                    )
                    for rank, index in enumerate(best_first, 1)
                ]
            )
            first += len(rows)
    return ranked


def _places(rows: Sequence[Any]) -> Ints:
    """For each of a query's proposals, the place of its path among the candidates."""
    place_of = {number: place for place, row in enumerate(rows) for number in row.numbers}
    return np.array([place_of[number] for number in sorted(place_of)])
