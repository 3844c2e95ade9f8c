"""Away from the trips, costs fall back to the map. The shuttle here is simulated."""

import numpy as np

from pathrank.costs import preferences
from pathrank.costs.map_prior import MapPrior
from pathrank.costs.search import cheapest_steps, new_router
from pathrank.costs.sets import SLOT_COUNT
from pathrank.history.routes import load_history
from pathrank.match import match_trips
from pathrank.network.graph import load_graph
from pathrank.rankers.default.trust import fewest_precedents, trust
from tests.match.drives import add_trip, drive
from tests.networks import grid, store_roads

SHUTTLE_M = [(400, 600), (400, 1000), (2000, 1000), (2000, 600)]  # half as long again as the straight way


def test_a_shuttle_keeps_its_habit_and_bends_few_other_routes(conn, monkeypatch):
    store_roads(conn, grid(13, 9, 200))
    for number in range(60):
        add_trip(conn, drive(SHUTTLE_M), name=str(number))
    match_trips(conn, workers=1)
    conn.execute("UPDATE trip SET split = 'training'")
    graph, history = load_graph(conn), load_history(conn)
    router, driven = new_router(graph, 0, np.random.default_rng(0)), history.edge_ids[: history.starts[1]]

    def fit():
        edge_s, turn_s = preferences.fit_preferences(
            graph, history, np.tile(graph.travel_time_s, (SLOT_COUNT, 1))
        )
        own = cheapest_steps(
            router, edge_s, turn_s[0], history.slot[:1], driven[:1], driven[-1:], np.zeros(1, int), 0.0
        )
        others = MapPrior(graph, history)
        odd = np.mean([others.journeys(edge_s, turn_s[0], 0.0).detour_weight > 0.5 for _ in range(20)])
        return {*own.first_edge, *graph.turn_to[own.turn]} == set(driven), odd

    keeps_habit, odd_share = fit()
    monkeypatch.setattr(preferences, "MAP_PRIOR", 0)
    assert keeps_habit
    assert odd_share < fit()[1] / 2


def test_a_network_is_trusted_with_few_precedents_only_if_it_trained_on_few():
    asked = np.array([0.0, 20.0])
    shuttles, taxis = np.linspace(10, 30, 1000), np.r_[np.zeros(500), np.linspace(0, 30, 500)]
    assert trust(asked, fewest_precedents(shuttles)).tolist() == [0, 1]
    assert trust(asked, fewest_precedents(taxis)).tolist() == [1, 1]
