"""Rank one query's routes without storing anything."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

import shapely
from psycopg.rows import dict_row
from psycopg.types.json import Jsonb

from pathrank.arrays import Ints
from pathrank.db import Connection, query, scalar
from pathrank.queries import Query
from pathrank.rankers.choices import Choices, choices_from, read_rows
from pathrank.rankers.offers import Offers, choose_offers
from pathrank.score.asked import Route
from pathrank.score.stored import Scorer


class NoRoute(Exception):
    """The message is the reason, as `route_query.reason` would give it."""


class Path(NamedTuple):
    edge_ids: list[int]
    start_fraction: float
    end_fraction: float


class SnapRule(NamedTuple):
    """What is known of one end of a route besides its point, as in the SQL type pathrank.snap_rule."""

    heading: float | None = None
    within_deg: float | None = None
    radius_m: float | None = None
    side: int | None = None
    is_passed: bool = False
    edge_id: int | None = None
    fraction: float | None = None
    may_turn_round: bool = False


@dataclass(frozen=True)
class Ranking:
    """One query's candidates, as a model judged them."""

    scorer: Scorer
    choices: Choices
    offers: Offers
    question: Jsonb

    @classmethod
    def of(cls, conn: Connection, scorer: Scorer, rows: Sequence[Any], k: int, question: Jsonb) -> "Ranking":
        choices = choices_from(scorer.graph, rows)
        return cls(scorer, choices, choose_offers(conn, scorer.ranker, choices, k), question)

    def paths(self, numbers: Ints | Sequence[int]) -> list[Path]:
        choices = self.choices
        return [
            Path(choices.path_edges(n), float(choices.start_fraction[n]), float(choices.end_fraction[n]))
            for n in numbers
        ]

    def number_of(self, path: Path) -> int | None:
        """Its place among the candidates."""
        return next(
            (n for n in range(len(self.choices.cost)) if self.choices.path_edges(n) == path.edge_ids), None
        )

    def routes(self, conn: Connection) -> list[Route]:
        """The offered candidates."""
        return routes_of(
            self.scorer, self.offers, self.offers.offered, self.totals(conn, self.paths(self.offers.offered))
        )

    def totals(self, conn: Connection, paths: Sequence[Path]) -> list[dict[str, Any]]:
        return path_totals(conn, self.choices.cost_set_id, [self.question], [paths])

    def as_params(self, paths: Sequence[Path]) -> dict[str, Any]:
        slot = int(self.choices.slot[0]) + 1
        return path_params(paths) | {
            "cost_set_id": self.choices.cost_set_id,
            "question": self.question,
            "slot": slot,
        }


def routes_of(scorer: Scorer, offers: Offers, numbers: Ints, totals: Sequence[dict[str, Any]]) -> list[Route]:
    figures = offers.figures(numbers)
    return [
        Route(ranker=scorer.model.name, **dict(zip(figures, values, strict=True)), **its_totals)
        for its_totals, *values in zip(totals, *figures.values(), strict=True)
    ]


def path_totals(
    conn: Connection,
    cost_set_id: int,
    questions: Sequence[Jsonb],
    paths: Sequence[Sequence[Path]],
    *,
    is_route_known: bool = False,
) -> list[dict[str, Any]]:
    """Of each path of each question in turn."""
    params = _batch_params(questions, paths) | {"cost_set_id": cost_set_id, "is_route_known": is_route_known}
    rows = conn.cursor(row_factory=dict_row).execute(query("ranking.path_totals"), params)
    return [row | {"line": shapely.from_wkb(row["line"])} for row in rows]


def _batch_params(questions: Sequence[Jsonb], paths: Sequence[Sequence[Path]]) -> dict[str, Any]:
    places = [place for place, its_paths in enumerate(paths, 1) for _ in its_paths]
    return {"questions": list(questions), "places": places, **path_params(list(chain.from_iterable(paths)))}


def path_params(paths: Sequence[Path]) -> dict[str, Any]:
    return {
        "paths": ["{" + ",".join(map(str, path.edge_ids)) + "}" for path in paths],
        "starts": [float(path.start_fraction) for path in paths],
        "ends": [float(path.end_fraction) for path in paths],
    }


def as_question(asked: Query, rules: tuple[SnapRule, SnapRule] | None = None, **others: Any) -> Jsonb:
    """The SQL type pathrank.question. `rules` take the place of the query's headings."""
    from_rule, to_rule = rules or (SnapRule(asked.from_heading), SnapRule(asked.to_heading))
    return conditions(
        asked.depart_at,
        asked.closed_roads,
        asked.exclude,
        origin=f"SRID=4326;POINT({asked.from_lon} {asked.from_lat})",
        destination=f"SRID=4326;POINT({asked.to_lon} {asked.to_lat})",
        driver_id=asked.driver_id,
        from_rule=from_rule._asdict(),
        to_rule=to_rule._asdict(),
        **others,
    )


def conditions(
    depart_at: datetime | None, closed_roads: Sequence[str] = (), exclude: Sequence[str] = (), **others: Any
) -> Jsonb:
    """A question that may have no ends: what holds for all the legs of a tour, or the pairs of a matrix."""
    when = depart_at and depart_at.isoformat()
    return Jsonb({"depart_at": when, "closed_roads": closed_roads, "exclude": exclude, **others})


def search_fresh(
    conn: Connection, scorer: Scorer, questions: Sequence[Jsonb], proposed: Sequence[Sequence[Path]] = ()
) -> list[Any]:
    """The candidates of each question in turn, among them the paths proposed for it."""
    params = _batch_params(questions, proposed) | {"candidate_set_id": scorer.model.candidate_set_id}
    return read_rows(conn, "ranking.fresh_choices", params)


def fresh_candidates(conn: Connection, scorer: Scorer, question: Jsonb) -> list[Any]:
    if rows := search_fresh(conn, scorer, [question]):
        return rows
    raise NoRoute(scalar(conn, query("ranking.why_no_route"), {"question": question}))


def rank_fresh(conn: Connection, scorer: Scorer, question: Jsonb, k: int) -> Ranking:
    return Ranking.of(conn, scorer, fresh_candidates(conn, scorer, question), k, question)
