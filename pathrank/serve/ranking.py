"""Rank one query's routes without storing anything."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, NamedTuple

import shapely
from psycopg.types.json import Jsonb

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

    def as_json(self) -> Jsonb:
        return Jsonb(self._asdict())


class PathTotals(NamedTuple):
    length_m: float
    travel_time_s: float
    fuel_ml: float
    line: shapely.LineString
    known_share: float
    travel_time_p10_s: float | None
    travel_time_p90_s: float | None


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
    slot_time_s: float = 0  # the edge's own time in the cost set, against which its cost is judged
    source: int = 0  # the junctions; 0 where the step starts or ends between them
    target: int = 0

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
    depart_at: datetime | None

    def paths(self, numbers: Sequence[int]) -> list[Path]:
        choices = self.choices
        return [
            Path(choices.path_edges(n), float(choices.start_fraction[n]), float(choices.end_fraction[n]))
            for n in numbers
        ]

    def offered(self) -> list[Path]:
        return self.paths(self.offers.path.tolist())

    def chance_of(self, path: Path) -> float | None:
        """None if it is not among the candidates, or the model gives no chances."""
        candidates = [self.choices.path_edges(number) for number in range(len(self.choices.cost))]
        if self.prediction.chance is None or path.edge_ids not in candidates:
            return None
        return float(self.prediction.chance[candidates.index(path.edge_ids)])

    def routes(self, conn: Connection) -> list[Route]:
        ranks, name = self.offers.rank.tolist(), self.scorer.model.name
        scores, shares = nan_as_none(self.offers.score), nan_as_none(self.offers.probability)
        chances, totals = nan_as_none(self.offers.chance), self.totals(conn, self.offered())
        return [
            Route(rank, name, score, share, chance=chance, **its_totals._asdict())
            for rank, score, share, chance, its_totals in zip(
                ranks, scores, shares, chances, totals, strict=True
            )
        ]

    def totals(self, conn: Connection, paths: list[Path]) -> list[PathTotals]:
        rows = map(PathTotals._make, conn.execute(query("serve.totals"), self.as_params(paths)))
        return [row._replace(line=shapely.from_wkb(row.line)) for row in rows]

    def steps(
        self, conn: Connection, paths: list[Path], stops: tuple[bool, bool] = (True, True)
    ) -> list[list[Step]]:
        return path_steps(conn, paths, self.choices.cost_set_id, self.depart_at, stops=stops)

    def as_params(self, paths: list[Path]) -> dict[str, Any]:
        return _as_params(paths, self.choices.cost_set_id, self.depart_at) | {
            "slot": int(self.choices.slot[0]) + 1
        }


def path_steps(
    conn: Connection,
    paths: list[Path],
    cost_set_id: int,
    depart_at: datetime | None,
    *,
    stops: tuple[bool, bool],
) -> list[list[Step]]:
    """`stops` says whether the vehicle stands at the start and at the end, which takes time."""
    by_path: list[list[Step]] = [[] for _ in paths]
    params = _as_params(paths, cost_set_id, depart_at) | {"pulls_away": stops[0], "pulls_up": stops[1]}
    for number, *values in conn.execute(query("serve.steps"), params):
        step = Step._make(values)
        by_path[number - 1].append(step._replace(line=shapely.from_wkb(step.line)))
    return by_path


def _as_params(paths: list[Path], cost_set_id: int, depart_at: datetime | None) -> dict[str, Any]:
    return {
        "cost_set_id": cost_set_id,
        "depart_at": depart_at,
        "paths": ["{" + ",".join(map(str, path.edge_ids)) + "}" for path in paths],
        "starts": [path.start_fraction for path in paths],
        "ends": [path.end_fraction for path in paths],
    }


def fresh_candidates(
    conn: Connection,
    scorer: Scorer,
    asked: Query,
    *,
    closed_roads: Sequence[str] = (),
    rules: tuple[SnapRule, SnapRule] | None = None,
    is_past: bool = False,
) -> list[CandidateRow]:
    """`rules` take the place of the query's headings. No closure binds a past trip."""
    from_rule, to_rule = rules or (SnapRule(asked.from_heading), SnapRule(asked.to_heading))
    params = asdict(asked) | {
        "candidate_set_id": scorer.model.candidate_set_id,
        "closed_roads": list(closed_roads),
        "is_past": is_past,
        "from_rule": from_rule.as_json(),
        "to_rule": to_rule.as_json(),
    }
    if rows := read_rows(conn, "ranking.fresh_choices", params):
        return rows
    raise NoRoute(scalar(conn, query("serve.why_no_route"), params))


def rank_candidates(
    scorer: Scorer, rows: list[CandidateRow], k: int, depart_at: datetime | None, *, trip_id: int = 0
) -> Ranking:
    """A trip's id keeps it from counting as its own precedent."""
    choices = choices_from(scorer.graph, rows)
    choices.trip_id[:] = trip_id
    prediction = scorer.ranker.predict(choices)
    return Ranking(scorer, choices, prediction, choose_offers(choices, prediction, k), depart_at)


def fastest_path(conn: Connection, asked: Query, closed_roads: Sequence[str]) -> Path | None:
    row = conn.execute(
        query("serve.fastest"), asdict(asked) | {"closed_roads": list(closed_roads)}
    ).fetchone()
    return None if row is None else Path(*row)
