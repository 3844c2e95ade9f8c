"""The trips that began or ended at a query's ends."""

from types import SimpleNamespace

import numpy as np
import pytest

from pathrank.history.routes import load_history
from pathrank.network.graph import load_graph
from pathrank.rankers.default.end_trips import SAME_END_M, EndTrips


@pytest.fixture
def trips(town_conn):
    return EndTrips(load_graph(town_conn), load_history(town_conn))


def weights_of(trips, route, origin_m, destination_m, own_trip_id=0):
    """By end."""
    asked = SimpleNamespace(
        origin_xy_m=origin_m[None], destination_xy_m=destination_m[None], trip_id=np.array([own_trip_id])
    )
    routes, weights = trips.near(asked)
    return (weights[0] * (routes[0] == route)).sum(axis=1)


def test_a_trip_counts_at_the_end_that_it_shares(trips):
    route = np.linalg.norm(np.diff(trips.ends_m, axis=1), axis=(1, 2)).argmax()
    origin_m, destination_m = trips.ends_m[route]
    aside_m = np.array([5 * SAME_END_M, 0])
    assert weights_of(trips, route, origin_m, destination_m) == pytest.approx([1, 1])
    began, ended = weights_of(trips, route, origin_m, destination_m + aside_m)
    assert began > 0.5 > ended == 0
    began, ended = weights_of(trips, route, origin_m + aside_m, destination_m)
    assert ended > 0.5 > began == 0
    assert not weights_of(trips, route, destination_m, origin_m).any()
    assert not weights_of(trips, route, origin_m, destination_m, trips.trip_id[route]).any()


def test_an_empty_history_has_no_such_trips(town_conn):
    trips = EndTrips(load_graph(town_conn), load_history(town_conn, []))
    assert not weights_of(trips, 0, np.zeros(2), np.ones(2)).any()
