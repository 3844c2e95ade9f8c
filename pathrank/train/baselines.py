"""What a trained model has to beat."""

from pathrank.candidates.stage import candidate_set, search_trips
from pathrank.db import Connection, scalar
from pathrank.evaluate.judging import similarities
from pathrank.history.plan import Plan
from pathrank.rankers.baselines.least_cost import LeastCost
from pathrank.rankers.models import BASELINES, get_model


def baseline_figures(
    conn: Connection, plan: Plan, *, workers: int | None = None
) -> dict[str, dict[str, float]]:
    """The `top1` of the fastest and the shortest route, on the plan's validation and test trips."""
    figures = {}
    for name in BASELINES:
        model = get_model(conn, name)
        strategy = scalar(conn, "SELECT strategy FROM candidate_set WHERE id = %s", [model.candidate_set_id])
        set_id = candidate_set(
            conn, model.cost_set_id, strategy | {"layers": 1}
        )  # the first route needs no more
        search_trips(conn, set_id, plan.held_out.searches_for, workers=workers)
        figures[name] = {
            split: float(similarities(conn, LeastCost(), search_trips(conn, set_id, trip_ids))[0].mean())
            for split, trip_ids in (("validation", plan.validation), ("test", plan.test))
        }
    return figures
