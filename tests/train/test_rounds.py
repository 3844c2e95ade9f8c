"""A simulated fleet that drives nothing but rounds."""

import numpy as np

from pathrank.db import scalar
from pathrank.evaluate import evaluate
from pathrank.history.plan import make_plan
from pathrank.history.routes import load_history
from pathrank.network.graph import load_graph
from pathrank.rankers.choices import choices_from, fetch_rows
from pathrank.rankers.default.features import FeatureMaker
from pathrank.rankers.models import get_model
from pathrank.rankers.registry import load_ranker
from pathrank.score.asked import rank_queries
from pathrank.upkeep.forget import forget
from pathrank.upkeep.status import describe
from pathrank.upkeep.update import update
from tests.candidates.test_routing import ask
from tests.match.drives import add_trip, drive
from tests.networks import grid, store_roads


def add_rounds(conn, numbers):
    """Out along the south and up a side street to a call, and home the same way, twice over."""
    for number in numbers:
        x, y = 600 + 200 * (number % 4), 400 + 200 * (number % 3)
        lap = [(x, 0), (x, y), (x, 0), (0, 0)]
        add_trip(conn, drive([(0, 0), *lap, *lap]), name=f"round {number}")
    conn.execute("UPDATE trip SET driver_id = name WHERE driver_id IS NULL")


def test_rounds_are_learned_judged_updated_and_forgotten_by_their_legs(conn):
    store_roads(conn, grid(7, 5, 200))
    add_rounds(conn, range(30))
    assert update(conn, workers=1).active.name != "fastest"
    assert scalar(conn, "SELECT array_agg(DISTINCT leg) FROM driven_route") == [1, 2, 3, 4]
    assert scalar(conn, "SELECT max(trip_count) FROM active_edge_cost") == 30
    (first, *_) = rank_queries(conn, [ask("q", (0, 0), (1000, 600))])[0].routes
    assert first.known_share == 1
    assert first.line.bounds[2:] == first.line.coords[-1]
    # A round has no one expected route to be compared with.
    assert scalar(conn, "SELECT count(expected_length_m) FROM trip_comparison") == 0
    assert "Next:" not in describe(conn)

    plan, evaluation = make_plan(conn), evaluate(conn, ["costs"], workers=1)
    assert evaluation.heading()["trips"]["all"] == 4 * len(plan.test)
    assert evaluation.estimate("costs", "top1", less="fastest").low > 0

    model, history = get_model(conn, "default-held-out"), load_history(conn)
    query_id = scalar(conn, "SELECT id FROM route_query WHERE trip_id = %s AND leg = 1", [int(plan.test[0])])
    choices = choices_from(load_graph(conn), fetch_rows(conn, model.candidate_set_id, [query_id]))
    with_its_legs, without = (
        FeatureMaker(conn, past, [model.cost_set_id], load_ranker(conn, model).features.prior)(choices)
        for past in (history, history.subset(history.trip_id != plan.test[0]))
    )
    np.testing.assert_allclose(with_its_legs.paths, without.paths, atol=1e-5)

    add_rounds(conn, range(30, 35))
    assert "5 trips are new" in str(update(conn, workers=1))
    assert scalar(conn, "SELECT count(*) FROM trip_score WHERE similarity > 0.8") == 5
    assert scalar(conn, "SELECT cardinality(trip_ids) FROM model WHERE is_active") == 35
    assert scalar(conn, "SELECT count(*) FROM current_ranking WHERE trip_id IS NOT NULL") == 0

    store_roads(conn, [road for road in grid(7, 5, 200) if road["properties"]["id"] != "h4"], replace=True)
    assert scalar(conn, "SELECT count(*) FROM driven_route") == 4 * 35
    forget(conn, driver="round 3")
    assert scalar(conn, "SELECT count(*) FROM driven_route") == 4 * 34
