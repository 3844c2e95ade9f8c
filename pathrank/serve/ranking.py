"""Rank one query's routes without storing anything."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import shapely

from pathrank.db import Connection, query, scalar
from pathrank.queries import Query
from pathrank.rankers.base import Prediction
from pathrank.rankers.choices import CandidateRow, Choices, choices_from, read_rows
from pathrank.rankers.offers import Offers, choose_offers
from pathrank.score.asked import Route
from pathrank.score.stored import Scorer, nan_as_none


class NoRoute(Exception):
    """The message is the reason, as `route_query.reason` would give it."""


class Path(NamedTuple):
    edge_ids: list[int]
    start_fraction: float
    end_fraction: float


class Step(NamedTuple):
    """The driven part of one edge of a path, and the turn onto it."""

    name: str | None
    road_class: str
    length_m: float
    travel_time_s: float
    cost_s: float
    turn_cost_s: float
    turn_angle_deg: float
    is_u_turn: bool
    has_choice: bool  # of another road at that turn
    trip_count: int
    line: shapely.LineString

    @property
    def is_turn(self) -> bool:
        return self.is_u_turn or (self.has_choice and abs(self.turn_angle_deg) >= 45)


@dataclass(frozen=True)
class Ranking:
    """One query's candidates, as a model judged them."""

    scorer: Scorer
    choices: Choices
    prediction: Prediction
    offers: Offers

    def paths(self, numbers: Sequence[int]) -> list[Path]:
        choices = self.choices
        return [
            Path(choices.path_edges(n), float(choices.start_fraction[n]), float(choices.end_fraction[n]))
            for n in numbers
        ]

    def offered(self) -> list[Path]:
        return self.paths(self.offers.path.tolist())

    def routes(self, conn: Connection) -> list[Route]:
        ranks, name = self.offers.rank.tolist(), self.scorer.model.name
        scores, shares = nan_as_none(self.offers.score), nan_as_none(self.offers.probability)
        totals = self.totals(conn, self.offered())
        return [
            Route(rank, name, score, share, *its_totals)
            for rank, score, share, its_totals in zip(ranks, scores, shares, totals, strict=True)
        ]

    def totals(
        self, conn: Connection, paths: list[Path]
    ) -> list[tuple[float, float, float, shapely.LineString]]:
        """Length, time, fuel and line. Times are the model's, whoever found the path."""
        rows = conn.execute(query("serve.totals"), self.as_params(paths))
        return [
            (length_m, time_s, fuel_ml, shapely.from_wkb(line)) for length_m, time_s, fuel_ml, line in rows
        ]

    def steps(self, conn: Connection, paths: list[Path]) -> list[list[Step]]:
        by_path: list[list[Step]] = [[] for _ in paths]
        for number, *values, line in conn.execute(query("serve.steps"), self.as_params(paths)):
            by_path[number - 1].append(Step._make([*values, shapely.from_wkb(line)]))
        return by_path

    def as_params(self, paths: list[Path]) -> dict[str, Any]:
        return {
            "cost_set_id": self.choices.cost_set_id,
            "slot": int(self.choices.slot[0]) + 1,
            "paths": ["{" + ",".join(map(str, path.edge_ids)) + "}" for path in paths],
            "starts": [path.start_fraction for path in paths],
            "ends": [path.end_fraction for path in paths],
        }


def fresh_candidates(conn: Connection, scorer: Scorer, asked: Query) -> list[CandidateRow]:
    params = asdict(asked) | {"candidate_set_id": scorer.model.candidate_set_id}
    if rows := read_rows(conn, "ranking.fresh_choices", params):
        return rows
    raise NoRoute(scalar(conn, query("serve.why_no_route"), params))


def rank_candidates(scorer: Scorer, rows: list[CandidateRow], k: int, *, trip_id: int = 0) -> Ranking:
    """A trip's id keeps it from counting as its own precedent."""
    choices = choices_from(scorer.graph, rows)
    choices.trip_id[:] = trip_id
    prediction = scorer.ranker.predict(choices)
    return Ranking(scorer, choices, prediction, choose_offers(choices, prediction, k))


def rank_query(conn: Connection, scorer: Scorer, asked: Query, k: int) -> Ranking:
    return rank_candidates(scorer, fresh_candidates(conn, scorer, asked), k)


def fastest_path(conn: Connection, asked: Query) -> Path | None:
    row = conn.execute(query("serve.fastest"), asdict(asked)).fetchone()
    return None if row is None else Path(*row)
