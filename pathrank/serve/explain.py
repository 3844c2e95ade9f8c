"""Why a route ranks where it does, in the numbers that the model itself used."""

from collections import defaultdict
from typing import cast

import numpy as np

from pathrank.db import Connection, scalar
from pathrank.score.fresh import Path, Ranking
from pathrank.score.steps import Step, path_steps
from pathrank.serve.schemas import RoadVerdict, Why

ROADS_NAMED = 3


def explain(conn: Connection, ranking: Ranking, paths: list[Path]) -> list[Why]:
    """Any path has its costs. One that is among the candidates also has the model's view of it."""
    usual_ratio = scalar(conn, "SELECT _usual_cost_ratio(%(cost_set_id)s, %(slot)s)", ranking.as_params([]))
    views = _views_of_candidates(ranking)
    result = []
    for path, steps in zip(
        paths, path_steps(conn, paths, ranking.choices.cost_set_id, ranking.question), strict=True
    ):
        road_cost_s, turn_cost_s = sum(step.cost_s for step in steps), sum(step.turn_cost_s for step in steps)
        view = {}
        if (number := ranking.number_of(path)) is not None:
            view = views[number] | {
                "other_cost_s": float(ranking.choices.cost[number]) - road_cost_s - turn_cost_s
            }
        costs = {
            "road_cost_s": road_cost_s,
            "turn_cost_s": turn_cost_s,
            "usual_cost_ratio": usual_ratio,
            "turns": sum(step.is_turn for step in steps),
            "roads": _telling_roads(steps, usual_ratio),
        }
        result.append(Why.model_validate(costs | view))
    return result


def _telling_roads(steps: list[Step], usual_ratio: float) -> list[RoadVerdict]:
    """The roads whose cost differs most from what their time would give; none, if costs are not learned."""
    by_road: dict[tuple[str | None, str], list[Step]] = defaultdict(list)
    for step in steps:
        if step.slot_time_s > 0:
            by_road[step.name, "" if step.name else step.road_class].append(step)
    roads = []
    for parts in by_road.values():
        length_m = sum(part.length_m for part in parts)
        usual_cost_s = usual_ratio * sum(part.slot_time_s for part in parts)
        cost_s = sum(part.cost_s for part in parts)
        verdict = RoadVerdict(
            name=parts[0].name,
            road_class=parts[0].road_class,
            length_m=length_m,
            felt_ratio=cost_s / usual_cost_s,
            trips=round(sum(part.trip_count * part.length_m for part in parts) / length_m),
        )
        if abs(verdict.felt_ratio - 1) > 1e-4:
            roads.append((abs(cost_s - usual_cost_s), verdict))
    return [verdict for _, verdict in sorted(roads, key=lambda road: -road[0])[:ROADS_NAMED]]


def _views_of_candidates(ranking: Ranking) -> list[dict[str, float]]:
    choices, offers = ranking.choices, ranking.offers
    columns = {"score": offers.score, "overlap": choices.similarity[0] @ offers.weight / offers.weight.sum()}
    columns = {name: values for name, values in columns.items() if not np.isnan(values[0])}
    if ranking.scorer.model.kind == "sequence":
        from pathrank.rankers.default.precedents import WIDE
        from pathrank.rankers.default.sequence import SequenceRanker  # imports torch

        features = cast(SequenceRanker, ranking.scorer.ranker).features
        columns["cost_score"] = features.prior.predict(choices).merit
        evidence = features.precedents.evidence(choices, np.full(len(choices.edge_id), -1, np.int32))
        columns["precedents"] = np.full(len(choices.cost), count := evidence.weight[0, WIDE])
        if count > 0:
            columns["precedent_similarity"] = evidence.similarity[:, WIDE, 0] / count
    return [
        {name: float(values[path]) for name, values in columns.items()} for path in range(len(choices.cost))
    ]
